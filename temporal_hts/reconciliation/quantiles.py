"""Quantiles of coherent paths, from anybody's quantiles for each node.

Quantiles do not add up, so they cannot be projected. Each node's give it a distribution. Paths are
drawn from those, tied together by a Gaussian copula, and reconciled one by one.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats, Ints
from temporal_hts.distributions.tables import QuantileTable
from temporal_hts.errors import InputError, check_cells
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.metrics import ratio
from temporal_hts.reconciliation.problem import Problem

# So many periods of residuals count as much as what is assumed without any. With five past years
# of Australian retail trade, residuals alone gave a 10% higher quantile loss than the assumption
# alone. With 50 quarters of tourism they did as well or better.
_TELLING_PERIODS = 8
_SOBOL_ROWS = 500  # of shocks; the rest are plain random draws
_STEP_CELLS = 8_000_000  # nodes times paths, which one step should not exceed by default


def coherent_quantiles(
    problem: Problem,
    base: Floats,
    given: Mapping[float, Floats],
    wanted: Sequence[float],
    paths: int | None,
    rng: np.random.Generator,
) -> Floats:
    """A stack for each `wanted` probability, from a stack for each `given` one.

    A lone quantile is taken to be that of a normal distribution around the forecast, `base`.
    """
    paths = paths or _usual_paths(problem.hierarchy)
    if len(given) == 1:
        given = {0.5: base, **given}
    if len(given) < 2:
        raise InputError("A median alone gives no distribution. Add other quantiles, or drop it")
    result, widths = np.empty((len(wanted), *base.shape)), given[max(given)] - given[min(given)]
    widths = np.nan_to_num(np.abs(widths)).mean(axis=2, keepdims=True)
    # Each node gets every slice of its distribution once, so only their order is left to chance.
    # A value there is a weighted sum of the given quantiles, with weights that all nodes share.
    knots = QuantileTable(special.ndtri(sorted(given)), np.eye(len(given))[None])
    weights = knots.at(special.ndtri((np.arange(paths) + 0.5) / paths)[None, None])[0]
    drawn_for = None
    for piece, rows, columns in problem.blocks(base.shape, paths):
        check_cells("The paths", base[rows, :, columns].size, paths)
        if rows != drawn_for:
            drawn_for, ranks = rows, _joined_ranks(piece, widths[rows], paths, rng)
        own = np.sort(np.stack([x[rows, :, columns] for x in given.values()], axis=3))
        starts = paths * np.arange(own[..., 0].size).reshape(*own.shape[:3], 1)
        drawn = (own @ weights).take(starts + ranks[:, :, None])  # take_along_axis, but quicker
        coherent = piece.solve_paths(drawn, base[rows, :, columns])
        result[:, rows, :, columns] = quantiles_of(coherent, wanted)
    return result


def _usual_paths(hierarchy: Hierarchy) -> int:
    """A power of two, as suits a Sobol sequence."""
    return int(2 ** np.clip(np.floor(np.log2(_STEP_CELLS / len(hierarchy))), 8, 11))


def quantiles_of(paths: Floats, probabilities: Sequence[float]) -> Floats:
    """Along the last axis, with each path in the middle of its share of probability."""
    ordered, count = np.sort(paths), paths.shape[-1]
    place = np.clip(np.array(probabilities) * count - 0.5, 0, count - 1)
    low, high = (ordered[..., side(place).astype(np.int64)] for side in (np.floor, np.ceil))
    return np.moveaxis(low + (high - low) * (place % 1), -1, 0)


def _joined_ranks(problem: Problem, widths: Floats, paths: int, rng: np.random.Generator) -> Ints:
    """The rank of each path at each node of a stack, correlated as the errors are.

    The correlations are those of the normal scores of the residuals' ranks. Without residuals,
    bottom series are independent, and an upper node's error moves with the sum of its bottom
    nodes'. To make the upper nodes independent too would narrow every interval, as if their
    forecasts came from other data.
    """
    hierarchy, residuals = problem.hierarchy, problem.residuals
    bottom = hierarchy.bottom(widths)
    bottom = bottom + 1e-9 * (bottom.max() or 1.0)
    cut = 0 if residuals is None else residuals.shape[2]
    shocks = _even_shocks(cut + hierarchy.bottoms, paths, rng)  # the same for separate series
    own = shocks[cut:].reshape(-1, bottom.shape[1], paths)
    if isinstance(hierarchy, CrossHierarchy):
        own = _lasting(hierarchy.time, widths[hierarchy.structure.uppers :], own)
    elif hierarchy.timed:
        own = _lasting(hierarchy, widths, own)
    scores = hierarchy.spread(bottom * own)
    scores /= np.maximum(scores.std(axis=2, keepdims=True), 1e-300)
    if residuals is not None:
        ranked = np.nan_to_num(_normal_scores(residuals))
        lengths = np.linalg.norm(ranked, axis=2, keepdims=True)
        periods = (~np.isnan(residuals)).sum(axis=2, keepdims=True) * (lengths > 0)
        trust = periods**2 / (periods**2 + _TELLING_PERIODS**2)
        loadings = np.sqrt(trust) * ranked / np.where(lengths > 0, lengths, 1.0)
        scores = np.sqrt(1 - trust) * scores + loadings @ shocks[:cut]
    ranks = np.empty(scores.shape, np.int64)
    np.put_along_axis(ranks, np.argsort(scores), np.arange(paths), axis=2)
    return ranks


def _lasting(time: Hierarchy, widths: Floats, shocks: Floats) -> Floats:
    """The periods' shocks, with the one correlation that explains the coarsest level's widths."""
    widths = widths[:, :, 0]
    top, periods = time.spans[0], time.bottom(widths).T
    weights = abs(time.summing[top])
    apart = (weights.power(2) @ periods**2).sum(axis=0)
    together = ((weights @ periods) ** 2).sum(axis=0)
    found = ratio((widths[:, top] ** 2).sum(axis=1) - apart, together - apart)
    correlation = np.clip(np.nan_to_num(found), 0, 1)[:, None, None]
    own, shared = np.sqrt(1 - correlation), np.sqrt(1 + (time.bottoms - 1) * correlation)
    return np.asarray(own * shocks + (shared - own) * shocks.mean(axis=1, keepdims=True))


def _even_shocks(count: int, paths: int, rng: np.random.Generator) -> Floats:
    """Normal draws in opposite pairs, so that symmetric inputs give symmetric intervals.

    The first rows are from a Sobol sequence, which leaves a small hierarchy little sampling error.
    """
    from scipy.stats import qmc

    pairs, even = (paths + 1) // 2, min(count, _SOBOL_ROWS)
    points = qmc.Sobol(even, seed=rng).random_base2((pairs - 1).bit_length())[:pairs]
    half = np.vstack(
        [special.ndtri(points.T + 2.0**-31), rng.standard_normal((count - even, pairs))]
    )
    return np.hstack([half, -half])[:, :paths]


def _normal_scores(residuals: Floats) -> Floats:
    from scipy import stats

    ranks = stats.rankdata(np.where(np.isnan(residuals), np.inf, residuals), axis=2)
    seen = ~np.isnan(residuals)
    shares = np.where(seen, ranks / (seen.sum(axis=2, keepdims=True) + 1), np.nan)
    return np.asarray(special.ndtri(shares))
