"""The projection as a regression on the bottom nodes: `(S' W^-1 S)^-1 S' W^-1 y`.

Many crossed keys make more upper nodes than bottom ones, and link them all, so that `C W C'` is
large and its factors are dense. This form has a row for each bottom node only. Across time too,
its matrix is a sum of Kronecker products, one for each set of temporal nodes that share a W.
Conjugate gradients solve that, in one step where the bottom series are few and the periods nest.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.products import times_each
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.reconciliation.solvers import (
    LEAST_DIAGONAL,
    LinearMap,
    by_modes,
    inverted,
    solve_or_refuse,
    time_modes,
)

_MOST_DENSE_SERIES = 800  # past this, products through S beat a dense inverse
_MOST_DENSE_CELLS = 50_000_000  # of all the precisions' matrices together
_MANY_ANCESTORS = 40  # of a bottom node: more than any two crossed lists of keys give it


class SharedCovariance(NamedTuple):
    """Some temporal nodes, and the W across the series that holds at each of them."""

    nodes: Ints
    diagonal: Floats
    loadings: Floats | None


def fills_in(structure: Hierarchy) -> bool:
    """Whether the bottom nodes are quicker to solve for than the constraints."""
    if structure.timed:
        return False
    few = structure.bottoms <= min(structure.uppers, _MOST_DENSE_SERIES)
    ancestors = structure.aggregation.nnz / structure.bottoms
    return few or structure.crossings >= 3 or ancestors > _MANY_ANCESTORS


class _Precision:
    """`S' W^-1` and `S' W^-1 S`, for `W = diag(diagonal) + loadings @ loadings.T`."""

    def __init__(
        self, structure: Hierarchy, diagonal: Floats, loadings: Floats | None, *, dense: bool
    ) -> None:
        self._summing, self._loadings = structure.summing, loadings
        if loadings is not None:
            variances = diagonal + np.einsum("nr,nr->n", loadings, loadings)
            diagonal = np.maximum(diagonal, LEAST_DIAGONAL * variances)
        self._inverse = 1 / diagonal[:, None]
        self._scaled = sparse.csr_array(self._summing.multiply(self._inverse).T)
        self.matrix: Floats | None = (self._scaled @ self._summing).toarray() if dense else None
        self.diagonal = self._summing.power(2).T @ self._inverse[:, 0]
        if loadings is not None:  # Woodbury's identity
            core = np.eye(loadings.shape[1]) + loadings.T @ (self._inverse * loadings)
            self._linked = self._scaled @ loadings
            self._correction = np.linalg.solve(core, self._linked.T).T
            if self.matrix is not None:
                self.matrix -= self._correction @ self._linked.T

    def weigh(self, values: Floats) -> Floats:
        weighed = times_each(self._scaled, values[None])[0]
        if self._loadings is not None:
            weighed -= self._correction @ (self._loadings.T @ (self._inverse * values))
        return weighed

    def times(self, bottom: Floats) -> Floats:
        if self.matrix is not None:
            return self.matrix @ bottom
        product = times_each(self._scaled, times_each(self._summing, bottom[None]))[0]
        if self._loadings is not None:
            product -= self._correction @ (self._linked.T @ bottom)
        return product


class BottomRegression:
    """Reconciles a table of series by temporal nodes by columns. Without `time` it has one node."""

    def __init__(
        self, structure: Hierarchy, time: Hierarchy | None, covariances: Sequence[SharedCovariance]
    ) -> None:
        self._structure = structure
        self._time = sparse.eye_array(1, format="csr") if time is None else time.summing
        self._transposed = sparse.csr_array(self._time.T)
        series = structure.bottoms
        dense = series <= _MOST_DENSE_SERIES and len(covariances) * series**2 <= _MOST_DENSE_CELLS
        self._precisions = [
            (nodes, _Precision(structure, diagonal, loadings, dense=dense))
            for nodes, diagonal, loadings in covariances
        ]
        modes = [(None, np.ones(1))] if time is None else time_modes(time)
        self._modes = [(basis, self._solver(pattern)) for basis, pattern in modes]

    def bottom(self, table: Floats, tolerance: float = 1e-12) -> Floats:
        """The reconciled bottom series by bottom periods by columns."""
        start = table[self._structure.uppers :, -self._time.shape[1] :]
        periods = times_each(self._time, start)
        summed = self._structure.spread(periods.reshape(1, len(periods), -1)).reshape(table.shape)
        target = self._over_time(_Precision.weigh, np.subtract(table, summed, out=summed))
        return start + solve_or_refuse(
            lambda bottom: self._over_time(_Precision.times, times_each(self._time, bottom)),
            lambda residual: by_modes(self._modes, residual),
            target,
            (0, 1),
            tolerance,
        )

    def _over_time(self, act: Callable[[_Precision, Floats], Floats], table: Floats) -> Floats:
        """Act across the series at each temporal node, and sum the results into bottom periods."""
        result = np.empty((self._structure.bottoms, *table.shape[1:]))
        for nodes, precision in self._precisions:
            made = act(precision, table.take(nodes, axis=1).reshape(len(table), -1))
            result[:, nodes] = made.reshape(len(made), len(nodes), -1)
        return times_each(self._transposed, result)

    def _solver(self, pattern: Floats) -> LinearMap:
        """The inverse across the series, or that of its diagonal, for one pattern over time."""
        squares = (self._time @ pattern) ** 2
        terms = [(squares[nodes].sum(), precision) for nodes, precision in self._precisions]
        matrices = [weight * own.matrix for weight, own in terms if own.matrix is not None]
        if matrices:
            return inverted(np.sum(matrices, axis=0)[None])[0].dot
        diagonal = np.sum([weight * own.diagonal for weight, own in terms], axis=0)
        return lambda values: values / diagonal[:, None]
