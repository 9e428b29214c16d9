"""Methods that users bring: a reconciling function, a function that estimates W, or W itself.

A user's function is always called on one problem at a time, with nodes down the rows in the
hierarchy's order, and with arrays that it is free to change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from temporal_hts.arrays import Floats
from temporal_hts.errors import InputError
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.reconciliation.covariance import RIDGE, Covariance, made_positive
from temporal_hts.reconciliation.cross import CrossCovariance
from temporal_hts.reconciliation.stacks import as_problems, as_stack, from_problems
from temporal_hts.reconciliation.tables import is_labelled, read_table

MethodFunction = Callable[[Floats, Hierarchy, Floats | None], ArrayLike]
CovarianceFunction = Callable[[Floats | None, Hierarchy], ArrayLike | sparse.sparray]
Matrix: TypeAlias = ArrayLike | sparse.sparray | pd.DataFrame | pd.Series

_MOST_NODES_TO_DECOMPOSE = 3_000  # past this, a check of W's eigenvalues outlasts the projection


@dataclass(frozen=True, eq=False)
class OwnMethod:
    """A function `f(base, hierarchy, residuals)`, and the stack of residuals to call it with."""

    function: MethodFunction
    residuals: Floats | None = None
    thin = None  # as of a covariance: no simpler method ever stands in

    def apply(self, hierarchy: Hierarchy, base: Floats) -> Floats:
        problems = as_problems(hierarchy, base)
        residuals = _each_residuals(hierarchy, self.residuals, len(problems))
        made = [self._call(hierarchy, *pair) for pair in zip(problems, residuals, strict=True)]
        return from_problems(hierarchy, np.stack(made))

    def on_paths(self, hierarchy: Hierarchy, paths: Floats) -> Floats:
        """The same for a stack with a last axis of paths, each of which is a set of forecasts."""
        problems = as_problems(hierarchy, paths.reshape(*paths.shape[:2], -1))
        problems = problems.reshape(*problems.shape[:2], *paths.shape[2:])
        residuals = _each_residuals(hierarchy, self.residuals, len(problems))
        made = [self._paths(hierarchy, *pair) for pair in zip(problems, residuals, strict=True)]
        return from_problems(hierarchy, np.stack(made).reshape(*problems.shape[:2], -1))

    def _paths(self, hierarchy: Hierarchy, paths: Floats, residuals: Floats | None) -> Floats:
        """Most functions treat columns alike and apart, so one call serves all paths.

        That is checked on the first and last path. Any other function is called for each path.
        """

        def alone(path: int) -> Floats:
            return self._call(hierarchy, paths[:, :, path], residuals)

        ends = np.stack([alone(0), alone(-1)], axis=2)
        try:
            together = self._call(hierarchy, paths.reshape(len(paths), -1), residuals)
        except (ValueError, IndexError, AssertionError):  # it needs the columns that it had
            pass
        else:
            together = together.reshape(paths.shape)
            if np.abs(together[:, :, [0, -1]] - ends).max() <= 1e-9 * np.abs(ends).max():
                return together
        return np.stack([alone(path) for path in range(paths.shape[2])], axis=2)

    def _call(self, hierarchy: Hierarchy, base: Floats, residuals: Floats | None) -> Floats:
        made = self.function(
            base.copy(), hierarchy, None if residuals is None else residuals.copy()
        )
        name = function_name(self.function)
        try:
            result = np.asarray(made, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"The method {name} must return numbers: {error}") from error
        if result.shape != base.shape:
            raise InputError(
                f"The method {name} must return an array shaped as base, {base.shape}, "
                f"not {result.shape}"
            )
        if not np.isfinite(result[hierarchy.uppers :]).all():
            raise InputError(f"The method {name} returned a missing or infinite forecast")
        return result


@dataclass(frozen=True, eq=False)
class OwnCovariance:
    """W as a matrix or its diagonal, or a function `g(residuals, hierarchy)` that makes it."""

    source: CovarianceFunction | Matrix

    def estimate(
        self, hierarchy: Hierarchy, residuals: Floats | None
    ) -> Covariance | CrossCovariance:
        if not callable(self.source):
            return _given(self.source, hierarchy, "covariance")
        name = f"The result of covariance {function_name(self.source)}"
        each = [
            _given(self.source(own, hierarchy), hierarchy, name)
            for own in _each_residuals(hierarchy, residuals, 1)
        ]
        return each[0] if len(each) == 1 else _stacked(each)


def function_name(function: object) -> str:
    function = getattr(function, "func", function)  # of a partial
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def _without_gaps(residuals: Floats) -> Floats | None:
    """Nodes by periods with no NaN, or None if there is no residual at all.

    Periods that no node has are dropped. Any other gap is zero, and its row is scaled to keep its
    mean square, which gives the sample covariance that the built-in estimators use. A node without
    residuals gets noise as large as the largest node's, so that its forecast has little say.
    """
    seen = ~np.isnan(residuals)
    if not seen.any():
        return None
    residuals, seen = residuals[:, seen.any(axis=0)], seen[:, seen.any(axis=0)]
    counts = seen.sum(axis=1, keepdims=True)
    filled = np.where(seen, residuals, 0.0) * np.sqrt(seen.shape[1] / np.maximum(counts, 1))
    if (empty := counts[:, 0] == 0).any():
        signs = np.random.default_rng(0).choice([-1.0, 1.0], filled[empty].shape)
        filled[empty] = signs * np.sqrt((filled**2).mean(axis=1).max())
    return filled


def _each_residuals(
    hierarchy: Hierarchy, residuals: Floats | None, count: int
) -> list[Floats | None]:
    """Those of each problem. One set, or none, serves `count` problems."""
    if residuals is None:
        return [None] * count
    each = [_without_gaps(own) for own in as_problems(hierarchy, residuals)]
    return each * count if len(each) == 1 else each


def _given(covariance: Matrix, hierarchy: Hierarchy, name: str) -> Covariance | CrossCovariance:
    """A matrix in the order of the nodes, or its diagonal."""
    nodes = len(hierarchy)
    if isinstance(covariance, pd.DataFrame) and covariance.shape == (nodes, nodes):
        if all(axis.equals(pd.RangeIndex(nodes)) for axis in covariance.axes):
            covariance = covariance.to_numpy()
        else:
            order = (np.argsort(hierarchy.named(pd.Series(axis))) for axis in covariance.axes)
            covariance = covariance.to_numpy()[np.ix_(*order)]
    elif is_labelled(covariance):
        table = read_table(covariance, hierarchy, name)
        covariance = hierarchy.by_node(table.stack(table.values[0]))[:, 0]
    matrix = None
    if np.shape(covariance) == (nodes, nodes):
        covariance, matrix = _diagonal_apart(covariance, name)
    diagonal = as_stack(covariance, hierarchy, name)
    if diagonal.shape[2] > 1 or not (diagonal >= 0).all():
        raise InputError(f"{name} must be {nodes} by {nodes}, or a variance for each node")
    flat = made_positive(diagonal.reshape(1, -1), np.ones(diagonal.size))
    if isinstance(hierarchy, CrossHierarchy) and matrix is not None:
        place = np.argsort(hierarchy.order)
        matrix = matrix[place][:, place]
    if isinstance(matrix, np.ndarray):
        matrix = matrix[None]
    if not isinstance(hierarchy, CrossHierarchy):
        return Covariance(flat.reshape(diagonal.shape[:2]), matrix=matrix)
    if matrix is None:
        return Covariance(flat.reshape(hierarchy.shape))
    return CrossCovariance(Covariance(np.zeros(hierarchy.shape)), Covariance(flat, matrix=matrix))


def _diagonal_apart(covariance: Matrix, name: str) -> tuple[Floats, Floats | sparse.csr_array]:
    """The diagonal of a valid covariance, and the rest with a ridge that keeps it solvable."""
    if sparse.issparse(covariance):
        matrix = sparse.csr_array(covariance, dtype=np.float64)
        rest = sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal() * (1 - RIDGE)))
    else:
        matrix = np.asarray(covariance, np.float64)
        rest = matrix - np.diag(matrix.diagonal() * (1 - RIDGE))
    slack = 1e-8 * abs(matrix).max()
    valid = np.isfinite(slack) and abs(matrix - matrix.T).max() <= slack
    if valid and matrix.shape[0] <= _MOST_NODES_TO_DECOMPOSE:
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        valid = np.linalg.eigvalsh(dense)[0] >= -slack
    if not valid:
        raise InputError(f"{name} must be finite, symmetric and positive semi-definite")
    return matrix.diagonal(), rest


def _stacked(each: list[Covariance | CrossCovariance]) -> Covariance:
    """One covariance for each series of a temporal hierarchy, as a stack."""
    own = [covariance for covariance in each if isinstance(covariance, Covariance)]
    diagonal = np.concatenate([covariance.diagonal for covariance in own])
    if all(covariance.matrix is None for covariance in own):
        return Covariance(diagonal)
    matrix = np.zeros((*diagonal.shape, diagonal.shape[1]))
    for row, covariance in enumerate(own):
        if (given := covariance.matrix) is not None:
            matrix[row] = given[0] if isinstance(given, np.ndarray) else given.toarray()
    return Covariance(diagonal, matrix=matrix)
