"""The distribution of a plan: joint paths, and quantiles from them or from each row's moments.

In a path, each bottom cell takes its own distribution's value at the score that its normal error
drew, and every other row is a sum of cells.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.products import add_times, times_each
from temporal_hts.compute.threads import each
from temporal_hts.distributions.errors import root_sum_of_squares
from temporal_hts.distributions.sampling import as_scores, draw
from temporal_hts.errors import check_cells
from temporal_hts.metrics import ratio
from temporal_hts.notes import Note
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.options import QuantileSource, ReconcileOptions
from temporal_hts.planning.shocks import even_shocks
from temporal_hts.planning.simulation import MOST_PATH_CELLS, Simulation

_MOMENT_PATHS = 200  # the fewest from which a variance is estimated
_MOST_SERIES_CELLS = 2_000_000  # that one series' paths may take, since a block has dozens
_RUNS_AT_ONCE = 8
_CACHED_CELLS = 250_000  # of the paths that are drawn, summed and sorted in one go
_TOO_LARGE = (
    "the plan is too large for sample paths, so its ranges come from each forecast's mean and "
    "variance"
)


def quantile_source(plan: CoherentForecasts, options: ReconcileOptions) -> QuantileSource:
    """That which was asked for, or paths if they fit in memory."""
    cells = len(plan.spec.timeline) * options.paths
    if plan.spec.structure is None:
        large = cells > _MOST_SERIES_CELLS
    else:
        large = len(plan) * cells > MOST_PATH_CELLS
    return options.distribution or ("gaussian" if large else "paths")


def quantile_columns(
    plan: CoherentForecasts, options: ReconcileOptions
) -> tuple[dict[str, Floats], list[Note]]:
    """A column of series by rows for each of the quantiles that were asked for."""
    if not options.quantiles:
        return {}, []
    notes = []
    if quantile_source(plan, options) == "gaussian":
        values = _gaussian_quantiles(plan, options.quantiles, options.seed)
        notes = [] if options.distribution else [Note("quantiles", _TOO_LARGE)]
    else:
        check_cells("The paths", len(plan) * len(plan.spec.timeline), options.paths)
        values = _path_quantiles(plan, options.quantiles, options.paths, options.seed)
    return {f"q{q}": own for q, own in zip(options.quantiles, values, strict=True)}, notes


def calibration_found(blocks: Sequence[CoherentForecasts], options: ReconcileOptions) -> Floats:
    """Tiers by levels by two, for a plan whose quantiles were calibrated.

    The two are the share of earlier errors within the model's 80% range, and the factor that
    calibration put on the ranges. They are NaN where no series was calibrated.
    """
    source = quantile_source(blocks[0], options)
    sums = np.sum([block.uncertainty.calibrations[source].sums for block in blocks], axis=0)
    series, covered, logs = np.moveaxis(sums, 2, 0)
    return np.stack([ratio(covered, series), np.exp(ratio(logs, series))], axis=2)


def sample(plan: CoherentForecasts, paths: int, seed: int) -> Floats:
    """Paths by series by rows. Series that no structure links have shocks of their own."""
    simulation = Simulation(plan, "paths", paths)
    columns = max(paths, _MOMENT_PATHS)
    if plan.uncertainty.links is not None:
        errors = np.concatenate(list(simulation.chunks(simulation.errors, columns, seed)), 2)
        deviation, errors = root_sum_of_squares([errors]) / np.sqrt(columns), errors[:, :, :paths]
    else:
        streams = (np.random.default_rng([seed, plan.first + i]) for i in range(len(plan)))
        shocks = np.stack([rng.standard_normal((paths, simulation.size)).T for rng in streams])
        errors = simulation.errors(shocks)
        deviation = simulation.deviations(simulation.errors, columns, seed)
    cells = _pinned(plan, draw(plan.cells, deviation, errors, simulation.marginals))
    return np.moveaxis(plan.rows(cells), 2, 0) + plan.past


def _path_quantiles(
    plan: CoherentForecasts, quantiles: Sequence[float], paths: int, seed: int
) -> Floats:
    """Quantiles by series by rows.

    A row that is one cell has that cell's distribution, so unless there are pins it needs no paths.
    Series that no structure links all use the same shocks.
    """
    simulation, spec = Simulation(plan, "paths", paths), plan.spec
    ranks = np.ceil(np.multiply(quantiles, paths) - 1e-9).astype(int) - 1
    deviation, scores_of = _scores(plan, simulation, paths, seed)
    functions = simulation.marginals.quantile_functions(plan.cells, deviation)
    ahead, scores = spec.timeline.ahead, special.ndtri(quantiles)[None, None]
    values = np.empty((len(plan), ahead.shape[0], len(quantiles)))
    bottom = values[spec.uppers :]
    bottom[:] = times_each(ahead, functions.at(scores))
    sums = np.flatnonzero(np.diff(ahead.indptr) > 1)
    summing, keep = ahead[sums], spec.structure is not None or bool(plan.pinnings)

    def drawn(series: slice) -> Floats:
        cells = functions.take(series).at(scores_of(series))
        bottom[series, sums] = _ranked(times_each(summing, cells), ranks)
        return cells if keep else np.empty(0)

    step = max(1, _CACHED_CELLS // (plan.cells.shape[1] * paths))
    runs = [slice(start, start + step) for start in range(0, len(bottom), step)]
    certain = np.zeros(values.shape[:2], bool)
    if plan.pinnings:
        rows = plan.rows(_pinned(plan, np.concatenate(each(drawn, runs))))[plan.pinned]
        values[plan.pinned] = _ranked(rows, ranks)
        certain[plan.pinned] = rows[:, :, -1] - rows[:, :, 0] <= 1e-7 * np.abs(rows[:, :, -1])
    elif spec.structure is not None and spec.uppers:
        totals = np.zeros((spec.uppers, plan.cells.shape[1], paths))
        parents, ones = spec.structure.aggregation.T.tocsr(), np.ones(totals.shape[:2])
        for start in range(0, len(runs), _RUNS_AT_ONCE):  # added in order, whatever the threads
            own = runs[start : start + _RUNS_AT_ONCE]
            for series, cells in zip(own, each(drawn, own), strict=True):
                add_times(parents[series], cells, ones, totals)
        uppers = [slice(start, start + step) for start in range(0, spec.uppers, step)]
        ranked = each(lambda nodes: _ranked(times_each(ahead, totals[nodes]), ranks), uppers)
        values[: spec.uppers] = np.concatenate(ranked)
    elif len(sums):
        each(drawn, runs)
    return _with_actuals(plan, np.moveaxis(values, 2, 0), certain)


def _scores(
    plan: CoherentForecasts, simulation: Simulation, paths: int, seed: int
) -> tuple[Floats, Callable[[slice], Floats]]:
    """The deviation of each cell, and a function that gives the scores of a run of series.

    Scores come in opposite pairs, which tell as much about a quantile for half the work.
    """
    if simulation.exact:
        weights, shocks = simulation.loadings().weights, even_shocks(simulation.size, paths, seed)
        deviation = root_sum_of_squares([weights])
        weights = as_scores(weights, deviation)
        return deviation, lambda series: weights[series] @ shocks
    pairs = -(-paths // 2)
    columns = max(pairs, _MOMENT_PATHS)
    check_cells("The paths", plan.cells.size, columns)
    chunks = list(simulation.chunks(simulation.errors, columns, seed))
    deviation = root_sum_of_squares(chunks) / np.sqrt(columns)

    def scores_of(series: slice) -> Floats:
        errors = np.concatenate([chunk[series] for chunk in chunks], axis=2)
        half = as_scores(errors, deviation[series])
        return np.concatenate([half[:, :, :pairs], -half[:, :, : paths - pairs]], axis=2)

    return deviation, scores_of


def _ranked(rows: Floats, ranks: Ints) -> Floats:
    """The values of these ranks along the last axis, which is sorted in place."""
    rows.sort(axis=2)
    return rows[:, :, ranks]


def _pinned(plan: CoherentForecasts, cells: Floats) -> Floats:
    for pinning in plan.pinnings:
        cells = pinning.apply(cells)
    return cells


def _gaussian_quantiles(plan: CoherentForecasts, quantiles: Sequence[float], seed: int) -> Floats:
    """The same from each row's mean and variance, in memory that does not grow with the paths."""
    mean = plan.rows(plan.cells[:, :, None])[:, :, 0]
    deviation = Simulation(plan, "gaussian", _MOMENT_PATHS).row_deviations(_MOMENT_PATHS, seed)
    scores, periods = special.ndtri(quantiles)[None, None], np.diff(plan.spec.timeline.ahead.indptr)
    values = plan.uncertainty.rows.values(mean, deviation, scores, periods)
    return _with_actuals(plan, np.moveaxis(values, 2, 0), deviation <= 1e-7 * np.abs(mean))


def _with_actuals(plan: CoherentForecasts, values: Floats, certain: Mask) -> Floats:
    """Counts stay whole although weeks are split or cells pinned. What pins settle is exact."""
    values = values + plan.past
    whole = plan.uncertainty.rows.whole[:, None] & (plan.spec.timeline.how != "mean")
    values = np.where(whole, np.rint(values), values)
    return np.where(plan.pinned[:, None] & certain, plan.forecasts(), values)
