"""A plan's columns of quantiles, from its paths or from each row's mean and variance."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats, Mask
from temporal_hts.errors import check_cells
from temporal_hts.metrics import ratio
from temporal_hts.notes import Note
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.options import QuantileSource, ReconcileOptions
from temporal_hts.planning.paths import CERTAIN, MOMENT_PATHS, path_quantiles
from temporal_hts.planning.simulation import MOST_PATH_CELLS, Simulation

_MOST_SERIES_CELLS = 2_000_000  # that one series' paths may take, since a block has dozens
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
        values, certain = _gaussian_quantiles(plan, options.quantiles, options.seed)
        notes = [] if options.distribution else [Note("quantiles", _TOO_LARGE)]
    else:
        check_cells("The paths", len(plan) * len(plan.spec.timeline), options.paths)
        values, certain = path_quantiles(plan, options.quantiles, options.paths, options.seed)
    values = _with_actuals(plan, np.moveaxis(values, 2, 0), certain)
    return {f"q{q}": own for q, own in zip(options.quantiles, values, strict=True)}, notes


def calibration_found(blocks: Sequence[CoherentForecasts], options: ReconcileOptions) -> Floats:
    """Groups by levels by two, for a plan whose quantiles were calibrated.

    The two are the share of earlier errors within the model's 80% range, and the factor that
    calibration put on the ranges. They are NaN where no series was calibrated.
    """
    source = quantile_source(blocks[0], options)
    sums = np.sum([block.uncertainty.calibrations[source].sums for block in blocks], axis=0)
    series, covered, logs = np.moveaxis(sums, 2, 0)
    return np.stack([ratio(covered, series), np.exp(ratio(logs, series))], axis=2)


def _gaussian_quantiles(
    plan: CoherentForecasts, quantiles: Sequence[float], seed: int
) -> tuple[Floats, Mask]:
    """As `path_quantiles`, but from each row's mean and variance, in far less memory."""
    mean = plan.rows(plan.cells[:, :, None])[:, :, 0]
    deviation = Simulation(plan, "gaussian", MOMENT_PATHS).row_deviations(MOMENT_PATHS, seed)
    scores, periods = special.ndtri(quantiles)[None, None], np.diff(plan.spec.timeline.ahead.indptr)
    values = plan.uncertainty.rows.values(mean, deviation, scores, periods)
    return values, deviation <= CERTAIN * np.abs(mean)


def _with_actuals(plan: CoherentForecasts, values: Floats, certain: Mask) -> Floats:
    """Counts stay whole although weeks are split or cells pinned. What pins settle is exact."""
    values = values + plan.past
    whole = plan.uncertainty.rows.whole[:, None] & (plan.spec.timeline.how != "mean")
    values = np.where(whole, np.rint(values), values)
    return np.where(plan.pinned[:, None] & certain, plan.forecasts(), values)
