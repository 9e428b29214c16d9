"""The projection onto coherent forecasts: `y - W C' (C W C')^-1 C y`, with `C = [I, -A]`.

This form needs no inverse of W, and its system has only a row for each upper node.
"""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats
from temporal_hts.compute.products import substitution, times_each
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.reconciliation.covariance import Covariance
from temporal_hts.reconciliation.regression import BottomRegression, SharedCovariance, fills_in
from temporal_hts.reconciliation.solvers import (
    LEAST_DIAGONAL,
    LinearMap,
    inverted,
    reconciled_variances,
)

_DENSE_CELLS = 500_000  # of C', up to which dense algebra is the quicker
_CHUNK_CELLS = 2_000_000
_CACHED_CELLS, _LEAST_ROWS = 100_000, 64
_MANY_COLUMNS = 100  # from which SuperLU, which solves a column at a time, is the slower
_MOST_FILLED_IN = 5_000  # upper nodes, whose factors fit in memory even if they are dense
_CERTAIN = 1e-6  # a sum's variance, as a share of its terms'


class Projection:
    """Reconciles a stack of nodes-by-columns matrices, each with its own W or all with one."""

    axes: tuple[int, ...] = (1,)  # those that one problem spans

    def __init__(self, hierarchy: Hierarchy, covariance: Covariance) -> None:
        self.hierarchy, self.covariance = hierarchy, covariance

    def apply(self, stack: Floats) -> Floats:
        """The coherent values nearest to `stack`. Upper nodes are rebuilt, so sums are exact."""
        hierarchy = self.hierarchy
        if hierarchy.uppers == 0:
            return stack
        if self._regression is not None:
            bottom = self._regression.bottom(hierarchy.by_node(stack)[:, None])
            return hierarchy.spread(bottom.reshape(len(bottom), len(stack), -1).swapaxes(0, 1))
        multipliers = self.solve(self.gaps(stack))
        if stack.shape[2] >= _MANY_COLUMNS and self.covariance.matrix is None:
            return self._moved(stack, multipliers)
        moved = stack - self.covariance.times(self.pull(multipliers))
        return hierarchy.spread(hierarchy.bottom(moved))

    def _moved(self, stack: Floats, multipliers: Floats) -> Floats:
        """The same for many columns: only the bottom nodes, a few at a time, within the cache."""
        hierarchy, loadings = self.hierarchy, self.covariance.loadings
        common = None if loadings is None else self.gaps(loadings).mT @ multipliers
        result = np.empty(stack.shape)
        step = max(_LEAST_ROWS, _CACHED_CELLS // result[:, 0].size)
        for rows in (slice(i, i + step) for i in range(hierarchy.uppers, len(hierarchy), step)):
            move = times_each(hierarchy.transposed[rows], multipliers)
            move *= self.covariance.diagonal[:, rows, None]
            if loadings is not None and common is not None:
                move += loadings[:, rows] @ common
            np.subtract(stack[:, rows], move, out=result[:, rows])
        result[:, : hierarchy.uppers] = times_each(hierarchy.aggregation, hierarchy.bottom(result))
        return result

    def posterior(self, stack: Floats) -> Floats:
        """The covariance of reconciled errors, times `stack`."""
        return self.apply(self.covariance.times(stack))

    @cached_property
    def posterior_variances(self) -> Floats:
        """Roughly the diagonal of that covariance."""
        return reconciled_variances(self.hierarchy, self.covariance.variances[:, :, None])[:, :, 0]

    def gaps(self, stack: Floats) -> Floats:
        """`C stack`: each upper node less the sum of its bottom nodes."""
        return times_each(self.hierarchy.constraints, stack)

    def pull(self, multipliers: Floats) -> Floats:
        """`C' multipliers`: what the constraints do to each node."""
        return times_each(self.hierarchy.transposed, multipliers)

    def solve(self, gaps: Floats) -> Floats:
        """`(C W C')^-1 gaps`."""
        if isinstance(self._inverse, np.ndarray):
            return np.asarray(self._inverse @ gaps)
        solvers = self._inverse * (len(gaps) // len(self._inverse))
        return np.stack([solve(gap) for solve, gap in zip(solvers, gaps, strict=True)])

    @cached_property
    def _regression(self) -> BottomRegression | None:
        """The solver for the bottom nodes, where that for the upper ones would be the slower."""
        hierarchy, covariance = self.hierarchy, self.covariance
        if (
            len(hierarchy) * hierarchy.uppers <= _DENSE_CELLS
            or len(covariance.diagonal) > 1
            or covariance.matrix is not None
            or not fills_in(hierarchy)
            or (hierarchy.uppers <= _MOST_FILLED_IN and self._has_certain_sum())
        ):
            return None
        loadings = None if covariance.loadings is None else covariance.loadings[0]
        shared = SharedCovariance(np.arange(1), covariance.diagonal[0], loadings)
        return BottomRegression(hierarchy, None, [shared])

    def _has_certain_sum(self) -> bool:
        """Whether an upper node is so much surer than its terms that a regression would stall."""
        hierarchy, variances = self.hierarchy, self.covariance.variances[0]
        terms = hierarchy.aggregation.power(2) @ variances[hierarchy.uppers :]
        return bool((variances[: hierarchy.uppers] < _CERTAIN * terms).any())

    @cached_property
    def _inverse(self) -> Floats | list[LinearMap]:
        hierarchy, covariance = self.hierarchy, self.covariance
        count, cells = len(covariance.diagonal), len(hierarchy) * hierarchy.uppers
        if cells > _DENSE_CELLS and not isinstance(covariance.matrix, np.ndarray):
            return [
                sparse_solver(hierarchy, covariance.take(slice(i, i + 1))) for i in range(count)
            ]
        columns = hierarchy.transposed.toarray()[None]
        inverse = np.empty((count, hierarchy.uppers, hierarchy.uppers))
        step = max(1, _CHUNK_CELLS // max(cells, 1))
        for start in range(0, count, step):
            rows = slice(start, start + step)
            inverse[rows] = inverted(self.gaps(covariance.take(rows).times(columns)))
        return inverse

    def __getstate__(self) -> dict[str, object]:
        return {
            name: x for name, x in vars(self).items() if name not in ("_inverse", "_regression")
        }


def sparse_solver(hierarchy: Hierarchy, covariance: Covariance) -> LinearMap:
    """Factor one `C W C'`: its sparse term by LU, and its low-rank term by Woodbury's identity."""
    from scipy.sparse.linalg import splu

    constraints, diagonal = hierarchy.constraints, covariance.diagonal[0]
    loadings = None if covariance.loadings is None else constraints @ covariance.loadings[0]
    woodbury = loadings is not None and loadings.shape[1] < hierarchy.uppers
    if woodbury:
        diagonal = np.maximum(diagonal, LEAST_DIAGONAL * covariance.variances[0])
    own = sparse.diags_array(diagonal, format="csr")
    gram = constraints @ (own if covariance.matrix is None else own + covariance.matrix)
    gram = gram @ hierarchy.transposed
    if loadings is not None and not woodbury:
        return inverted((gram.toarray() + loadings @ loadings.T)[None])[0].dot
    # Nodes with the fewest links go first. That fills in no more than SuperLU's own ordering, which
    # takes longer to find than the factors do.
    order = np.argsort(np.diff(gram.indptr), kind="stable")
    options = {"SymmetricMode": True, "Equil": False}
    factor = splu(gram[order][:, order].tocsc(), "NATURAL", 0.0, 1, 1, options)

    unknowns, equations = np.argsort(order), order[np.argsort(factor.perm_r)]

    @cache
    def substitutions() -> tuple[Callable[[Floats], None], ...]:
        return substitution(factor.L.tocsr()), substitution(factor.U[::-1, ::-1].tocsr())

    def solve(gaps: Floats) -> Floats:
        if gaps.shape[1] < _MANY_COLUMNS:
            return np.asarray(factor.solve(gaps[order])[unknowns])
        forward, backward = substitutions()
        forward(values := np.ascontiguousarray(gaps[equations]))
        backward(values := values[::-1].copy())
        return np.asarray(values[::-1][factor.perm_c[unknowns]])

    if loadings is None:
        return solve
    solved = solve(loadings)
    core = np.linalg.inv(np.eye(loadings.shape[1]) + loadings.T @ solved)
    return lambda gaps: solve(gaps) - solved @ (core @ (solved.T @ gaps))
