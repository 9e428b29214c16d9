"""Estimates of W, the covariance of base forecast errors.

Residuals are a stack of nodes-by-periods matrices, with NaN for a gap. They are not centred. The
estimators are those of Wickramasuriya, Athanasopoulos and Hyndman (2019), Athanasopoulos et al.
(2017) and Nystrup et al. (2020).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.products import times_each
from temporal_hts.hierarchy.hierarchy import Hierarchy

RIDGE = 1e-13  # share of the diagonal that keeps a singular estimate solvable
MEMORY = 0.8  # of mint_smooth, for one period
_IGNORED = 1e15  # times the largest variance, for a node that is to have no say
_ROUNDING = 1e-26  # of the largest variance, under which one is taken to be zero
_NEAR_CERTAIN = 1e-8  # of the least other variance, for a node whose residuals are all zero


@dataclass(frozen=True, eq=False)
class Covariance:
    """A stack of matrices, each `diag(diagonal) + loadings @ loadings.T + matrix`.

    Attributes:
        matrix: A dense stack, or one sparse matrix.
        thin: Where residuals were too few for the estimator, and a simpler one stands in.
        shrinkage: The weight that each matrix gave the diagonal, if it is a shrunk estimate.
    """

    diagonal: Floats
    loadings: Floats | None = None
    matrix: Floats | sparse.csr_array | None = None
    thin: Mask | None = None
    shrinkage: Floats | None = None

    def times(self, stack: Floats) -> Floats:
        product = self.diagonal[:, :, None] * stack
        if self.loadings is not None:
            product += self.loadings @ (self.loadings.mT @ stack)
        if self.matrix is not None:
            product += (
                times_each(self.matrix, stack)
                if sparse.issparse(self.matrix)
                else self.matrix @ stack
            )
        return product

    @cached_property
    def variances(self) -> Floats:
        total = self.diagonal
        if self.loadings is not None:
            total = total + np.einsum("bnr,bnr->bn", self.loadings, self.loadings)
        if self.matrix is not None:
            total = total + (
                self.matrix.diagonal()
                if sparse.issparse(self.matrix)
                else np.einsum("bnn->bn", self.matrix)
            )
        return total

    def take(self, rows: slice) -> "Covariance":
        """Those of some problems. Loadings or a matrix that all share stay as they are."""
        loadings, matrix = (
            x[rows] if isinstance(x, np.ndarray) and len(x) > 1 else x
            for x in (self.loadings, self.matrix)
        )
        return Covariance(self.diagonal[rows], loadings, matrix)

    def ignoring(self, nodes: Mask) -> "Covariance":
        """The same, except that the base forecasts of some nodes count for nothing."""
        if not nodes.any():
            return self
        vast = _IGNORED * self.variances.max(axis=1, keepdims=True)
        return replace(self, diagonal=self.diagonal + vast * nodes)


def node_variances(hierarchy: Hierarchy, residuals: Floats, *, pooled: bool = False) -> Floats:
    """Mean squared residuals, `pooled` within each level or by node. None is left at zero.

    A node without residuals takes its level's variance, or failing that, one in line with its size.
    """
    if np.isnan(squares := np.einsum("bnp,bnp->bn", residuals, residuals)).any():
        seen = ~np.isnan(residuals)
        squares, counts = (np.where(seen, residuals, 0.0) ** 2).sum(axis=2), seen.sum(axis=2)
    else:
        counts = np.full(squares.shape, residuals.shape[2])
    starts = [span.start for span in hierarchy.spans]
    with np.errstate(invalid="ignore"):
        variances = squares / counts
        if hierarchy.timed:
            totals, periods = (np.add.reduceat(x, starts, axis=1) for x in (squares, counts))
            levels = totals / periods
            variances = np.where(pooled | (counts == 0), levels[:, hierarchy.groups], variances)
    return made_positive(variances, hierarchy.sizes)


def made_positive(variances: Floats, sizes: Floats) -> Floats:
    """Put a tiny variance for each zero, and one in line with the node's size for each NaN."""
    sizes = np.where(sizes > 0, sizes, 1.0)
    per_size = variances / sizes
    largest = np.fmax.reduce(per_size, axis=1, keepdims=True)
    usable = per_size > _ROUNDING * largest
    if usable.all():
        return variances
    least = np.where(usable, per_size, np.inf).min(axis=1, keepdims=True)
    floor = _NEAR_CERTAIN * np.where(largest > 0, least, 1e-100)
    unknown = np.where(largest > 0, largest, floor)
    return np.where(usable, variances, sizes * np.where(np.isnan(variances), unknown, floor))


def _standardised(residuals: Floats, variances: Floats) -> Floats:
    """Rows of unit length, with zero for a gap, so that their products are correlations."""
    if not np.isnan(residuals.sum()):
        return residuals * (1 / np.sqrt(variances * max(residuals.shape[2], 1)))[:, :, None]
    seen = ~np.isnan(residuals)
    lengths = np.sqrt(variances * np.maximum(seen.sum(axis=2), 1))
    return np.where(seen, residuals, 0.0) / lengths[:, :, None]


def _shrinkage(unit: Floats) -> Floats:
    """Schäfer and Strimmer's (2005) weight on the diagonal, from the smaller Gram matrix."""
    gram = unit.mT @ unit if unit.shape[2] < unit.shape[1] else unit @ unit.mT
    squares = unit * unit
    periods = squares.any(axis=1).sum(axis=1)  # a late starter is padded with empty ones
    correlations = (gram * gram).sum(axis=(1, 2)) - (squares.sum(axis=2) ** 2).sum(axis=1)
    fourth = (squares.sum(axis=1) ** 2).sum(axis=1) - np.einsum("bnp,bnp->b", squares, squares)
    noise = (periods * fourth - correlations) / np.maximum(periods - 1, 1)
    weight = np.clip(noise / np.maximum(correlations, 1e-300), 0, 1)
    return np.where((periods > 2) & (correlations > 1e-12), weight, 1.0)


def shrunk(
    residuals: Floats, variances: Floats, enough: int | None = None, memory: float = 0.0
) -> Covariance:
    """The sample covariance, shrunk toward its diagonal unless there are `enough` periods.

    Residuals that were `smoothed` with some `memory` are fewer than they seem, and shrink further.
    """
    unit = _standardised(residuals, variances)
    overlap = np.sqrt((1 + memory**2) / (1 - memory**2))
    weight, thin = np.minimum(_shrinkage(unit) * overlap, 1), None
    if enough is not None:
        thin = _periods(residuals) < enough
        weight = np.where(thin, weight, 0.0)
    kept = (1 - weight[:, None]) * variances
    explained = kept * np.einsum("bnp,bnp->bn", unit, unit)
    unit *= np.sqrt(kept)[:, :, None]
    return Covariance(
        np.maximum(variances - explained, RIDGE * variances), unit, thin=thin, shrinkage=weight
    )


def smoothed(residuals: Floats, memory: float) -> Floats:
    """Discounted sums along the last axis, scaled so that white noise keeps its variance.

    What lasts in one-step errors, such as a trend that all series miss, is what adds up over a
    horizon. These sums bring it out.
    """
    sums = np.nan_to_num(np.moveaxis(residuals, -1, 0).copy(), copy=False)
    for t in range(1, len(sums)):
        sums[t] += memory * sums[t - 1]
    return np.where(np.isnan(residuals), np.nan, np.moveaxis(sums, 0, -1) * np.sqrt(1 - memory**2))


def _periods(residuals: Floats) -> Ints:
    """For each problem, the number of periods in which any node has a residual."""
    return np.asarray((~np.isnan(residuals)).any(axis=1).sum(axis=1))


def _identity(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    return Covariance(np.ones((1, len(hierarchy))))


def _structural(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    return Covariance(made_positive(hierarchy.sizes[None], hierarchy.sizes))


def _root(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    """Halfway between ols and wls_struct, for upper nodes that are forecast relatively well."""
    return Covariance(np.sqrt(_structural(hierarchy, residuals).diagonal))


def _by_level(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    return Covariance(node_variances(hierarchy, residuals, pooled=True))


def _by_node(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    return Covariance(node_variances(hierarchy, residuals))


def _sample(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    return shrunk(residuals, node_variances(hierarchy, residuals), hierarchy.uppers)


def _shrunk(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    return shrunk(residuals, node_variances(hierarchy, residuals))


def _smooth(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    sums = smoothed(residuals, MEMORY)
    return shrunk(sums, node_variances(hierarchy, sums), memory=MEMORY)


def _autocovariance(hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    """The sample covariance within each level, and none between levels."""
    variances = node_variances(hierarchy, residuals)
    unit = _standardised(residuals, variances)
    rank = np.minimum(_periods(residuals)[:, None], np.bincount(hierarchy.groups)).sum(axis=1)
    thin = rank <= hierarchy.uppers
    correlation = (unit @ unit.mT) * ~thin[:, None, None]
    return replace(_within_levels(hierarchy, variances, correlation), thin=thin)


def _markov(scale: "Estimator", hierarchy: Hierarchy, residuals: Floats) -> Covariance:
    """First-order autocorrelation within each level, over the variances that `scale` gives."""
    rho = np.empty(residuals.shape[:2])
    for span in hierarchy.spans:
        series = residuals[:, span].mT.reshape(len(residuals), -1)
        seen = ~np.isnan(series)
        series = np.where(seen, series, 0.0)
        mean = series.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
        series = (series - mean[:, None]) * seen
        lagged, squares = (series[:, 1:] * series[:, :-1]).sum(axis=1), (series**2).sum(axis=1)
        rho[:, span] = (lagged / np.where(squares > 0, squares, 1.0))[:, None]
    position = np.arange(len(hierarchy))
    correlation = rho[:, :, None] ** np.abs(position[:, None] - position)
    variances = np.broadcast_to(scale(hierarchy, residuals).diagonal, rho.shape)
    return _within_levels(hierarchy, variances, correlation)


def _within_levels(hierarchy: Hierarchy, variances: Floats, correlation: Floats) -> Covariance:
    linked = (hierarchy.groups[:, None] == hierarchy.groups) & ~np.eye(len(hierarchy), dtype=bool)
    deviations = np.sqrt(variances)
    matrix = correlation * linked * deviations[:, :, None] * deviations[:, None, :]
    return Covariance(variances * (1 + RIDGE), matrix=matrix)


Estimator = Callable[[Hierarchy, Floats], Covariance]

WITHOUT_RESIDUALS: dict[str, Estimator] = {
    "ols": _identity,
    "wls_struct": _structural,
    "wls_root": _root,
}
OVER_TIME: dict[str, Estimator] = {
    "mint_autocov": _autocovariance,
    "ar1_struct": partial(_markov, _structural),
    "ar1_var": partial(_markov, _by_level),
    "ar1_node": partial(_markov, _by_node),
}
ESTIMATORS: dict[str, Estimator] = {
    **WITHOUT_RESIDUALS,
    "wls_var": _by_level,
    "wls_node": _by_node,
    "mint_cov": _sample,
    "mint_shrink": _shrunk,
    "mint_smooth": _smooth,
    **OVER_TIME,
}
