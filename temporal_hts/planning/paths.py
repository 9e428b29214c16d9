"""The joint paths of a plan, and their quantiles.

In a path, each bottom cell takes its own distribution's value at the score that its normal error
drew, and every other row is a sum of cells.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.products import add_times, times_each
from temporal_hts.compute.threads import each
from temporal_hts.distributions.errors import root_sum_of_squares
from temporal_hts.distributions.sampling import as_scores
from temporal_hts.errors import check_cells
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.shocks import even_shocks, own_shocks
from temporal_hts.planning.simulation import Simulation

MOMENT_PATHS = 200  # the fewest from which a variance is estimated
CERTAIN = 1e-7  # a spread under this share of a value is only rounding

_ENOUGH_PATHS = 10_000  # to know a deviation within 1%. Later ones need not be kept
_RUNS_AT_ONCE = 8
_CACHED_CELLS = 250_000  # of the paths that are drawn, summed and sorted in one go


def sample(plan: CoherentForecasts, seed: int, result: Floats) -> None:
    """Fill in `result`, which is paths by series by rows, a few paths at a time."""
    simulation, paths = Simulation(plan, "paths", len(result)), len(result)
    columns, past, done = max(paths, MOMENT_PATHS), plan.past, 0
    chunks: Iterable[Floats]
    if plan.uncertainty.links is None:
        chunks = map(simulation.errors, own_shocks(plan.span, simulation.size, paths, seed))
        deviation = simulation.deviations(simulation.errors, columns, seed)
    else:
        later = simulation.chunks(simulation.errors, columns, seed)
        first = [next(later)]
        first += islice(later, _ENOUGH_PATHS // first[0].shape[2])
        deviation = root_sum_of_squares(first) / np.sqrt(sum(own.shape[2] for own in first))
        chunks = chain(first, later)
    functions = simulation.marginals.quantile_functions(plan.cells, deviation)
    for errors in chunks:
        if done < paths:
            cells = functions.at(as_scores(errors[:, :, : paths - done], deviation))
            rows = np.moveaxis(plan.rows(_pinned(plan, cells)), 2, 0)
            np.add(rows, past, out=result[done : done + len(rows)])
            done += len(rows)


def path_quantiles(
    plan: CoherentForecasts, quantiles: Sequence[float], paths: int, seed: int
) -> tuple[Floats, Mask]:
    """What is to come, as series by rows by quantiles, and the rows that pins leave in no doubt.

    A row that is one cell has that cell's distribution, so unless there are pins it needs no paths.
    Series that no structure links all use the same shocks.
    """
    simulation, spec, ahead = Simulation(plan, "paths", paths), plan.spec, plan.spec.timeline.ahead
    ranks = np.ceil(np.multiply(quantiles, paths) - 1e-9).astype(int) - 1
    deviation, scores_of = _scores(plan, simulation, paths, seed)
    functions = simulation.marginals.quantile_functions(plan.cells, deviation)
    values = np.empty((len(plan), ahead.shape[0], len(quantiles)))
    bottom = values[spec.uppers :]
    bottom[:] = times_each(ahead, functions.at(special.ndtri(quantiles)[None, None]))
    sums = np.flatnonzero(np.diff(ahead.indptr) > 1)
    summing = ahead[sums]

    def drawn(series: slice) -> Floats:
        """The paths of some bottom series' cells. The quantiles of their sums are filled in."""
        cells = functions.take(series).at(scores_of(series))
        bottom[series, sums] = _ranked(times_each(summing, cells), ranks)
        return cells

    runs, certain = _runs(plan, len(bottom), paths), np.zeros(values.shape[:2], bool)
    if plan.pinnings:
        rows = plan.rows(_pinned(plan, np.concatenate(each(drawn, runs))))[plan.pinned]
        values[plan.pinned] = _ranked(rows, ranks)
        certain[plan.pinned] = rows[:, :, -1] - rows[:, :, 0] <= CERTAIN * np.abs(rows[:, :, -1])
    elif spec.uppers:
        totals = _upper_paths(plan, drawn, paths)
        upper_runs = _runs(plan, spec.uppers, paths)
        ranked = each(lambda nodes: _ranked(times_each(ahead, totals[nodes]), ranks), upper_runs)
        values[: spec.uppers] = np.concatenate(ranked)
    elif len(sums):
        each(lambda series: len(drawn(series)), runs)  # the paths themselves are not kept
    return values, certain


def _runs(plan: CoherentForecasts, series: int, paths: int) -> list[slice]:
    step = max(1, _CACHED_CELLS // (plan.cells.shape[1] * paths))
    return [slice(start, start + step) for start in range(0, series, step)]


def _upper_paths(plan: CoherentForecasts, drawn: Callable[[slice], Floats], paths: int) -> Floats:
    """Upper nodes by periods by paths. Bottom series are added in order, whatever the threads."""
    assert plan.spec.structure is not None
    totals = np.zeros((plan.spec.uppers, plan.cells.shape[1], paths))
    parents, ones = plan.spec.structure.aggregation.T.tocsr(), np.ones(totals.shape[:2])
    runs = _runs(plan, len(plan.cells), paths)
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        own = runs[start : start + _RUNS_AT_ONCE]
        for series, cells in zip(own, each(drawn, own), strict=True):
            add_times(parents[series], cells, ones, totals)
    return totals


def _scores(
    plan: CoherentForecasts, simulation: Simulation, paths: int, seed: int
) -> tuple[Floats, Callable[[slice], Floats]]:
    """The deviation of each cell, and a function that gives the scores of a run of series.

    Scores come in opposite pairs, which tell as much about a quantile for half the work.
    """
    pairs = -(-paths // 2)
    if simulation.exact:
        weights, shocks = simulation.loadings().weights, even_shocks(simulation.size, pairs, seed)
        deviation = root_sum_of_squares([weights])
        weights = as_scores(weights, deviation)
    else:
        columns = max(pairs, MOMENT_PATHS)
        check_cells("The paths", plan.cells.size, columns)
        chunks = list(simulation.chunks(simulation.errors, columns, seed))
        deviation = root_sum_of_squares(chunks) / np.sqrt(columns)

    def scores_of(series: slice) -> Floats:
        scores = np.empty((*deviation[series].shape, paths))
        if simulation.exact:
            np.matmul(weights[series], shocks, out=scores[:, :, :pairs])
        else:
            errors = np.concatenate([chunk[series] for chunk in chunks], axis=2)
            scores[:, :, :pairs] = as_scores(errors[:, :, :pairs], deviation[series])
        np.negative(scores[:, :, : paths - pairs], out=scores[:, :, pairs:])
        return scores

    return deviation, scores_of


def _ranked(rows: Floats, ranks: Ints) -> Floats:
    """The values of these ranks along the last axis, which is sorted in place."""
    rows.sort(axis=2)
    return rows[:, :, ranks]


def _pinned(plan: CoherentForecasts, cells: Floats) -> Floats:
    for pinning in plan.pinnings:
        cells = pinning.apply(cells)
    return cells
