"""What pictures, pages and workbooks show beside a plan: its history, last year and its range."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.calendar.levels import Periods, periods_between
from temporal_hts.calendar.years import years_earlier
from temporal_hts.compute.threads import each
from temporal_hts.hierarchy.periods import overlap
from temporal_hts.metrics import ratio
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.plan import Plan
from temporal_hts.planning.quantiles import quantile_columns
from temporal_hts.planning.specification import Specification

_LEAST_RECORDED = 0.5  # of a period, for its total to be shown. Closed days leave a month in


def recorded(
    spec: Specification, weights: sparse.csr_array, starts: Floats, stops: Floats
) -> Floats:
    """What sums of bottom series had in spans of the grid. NaN where little or nothing is known."""
    panel, how = spec.panel, spec.timeline.how
    result = np.full((weights.shape[0], len(starts)), np.nan)
    inside = (starts >= 0) & (stops <= panel.grid.length) & (starts < stops)
    if not inside.any():
        return result
    low, high = int(starts[inside].min()), int(np.ceil(stops[inside].max()))
    spans = overlap(starts[inside] - low, stops[inside] - low, high - low, how).T
    used = np.unique(weights.indices)
    # A history that a life cycle lent to another series is no sale of that one.
    values = panel.values if spec.lifecycle is None else spec.lifecycle.recorded
    values = values[np.argsort(spec.nodes)[used], low:high]
    weights = weights[:, used]
    known = (abs(weights) @ (1.0 * ~np.isnan(values)) > 0) @ spans
    totals = (weights @ np.nan_to_num(values)) @ spans
    enough = known >= _LEAST_RECORDED * spans.sum(axis=0)
    result[:, inside] = np.where(enough, ratio(totals, known) if how == "mean" else totals, np.nan)
    return result


def last_year(
    spec: Specification, weights: sparse.csr_array, starts: Floats, stops: Floats
) -> Floats:
    """The same for those spans a year earlier. NaN if the data has no dates."""
    if not spec.panel.grid.dated:
        return np.full((weights.shape[0], len(starts)), np.nan)
    return recorded(spec, weights, *years_earlier(spec.panel.grid, starts, stops))


def past_periods(spec: Specification, level: int, most: int) -> Periods:
    """The latest whole periods of a level before those of the plan."""
    grid, own = spec.panel.grid, spec.timeline.levels[level]
    low = max(0, grid.length - int(np.ceil((most + 1) * own.factor)))
    periods = periods_between(own, grid, low, grid.length)
    whole = np.flatnonzero(periods.starts >= 0)[-most:]
    return Periods(
        periods.starts[whole], periods.stops[whole], periods.first[whole], periods.last[whole]
    )


def unpinned(plan: Plan, quantiles: list[float]) -> dict[str, Floats]:
    """The forecast and its quantiles as the model has them, before any pin or override."""
    source = plan.unadjusted
    if not is_pinned(plan) and set(quantiles) <= set(plan.options.quantiles):
        return source.columns
    options = replace(plan.options, quantiles=quantiles)

    def columns(block: CoherentForecasts) -> dict[str, Floats]:
        cells = block.cells - sum(block.moves.values())
        free = replace(block, cells=cells, moves={}, pinnings=())
        return {"forecast": free.forecasts(), **quantile_columns(free, options)[0]}

    blocks = each(columns, source.blocks)
    return {name: np.concatenate([own[name] for own in blocks]) for name in blocks[0]}


def is_pinned(plan: Plan) -> bool:
    return any(block.pinnings for block in plan.unadjusted.blocks)


def set_rows(plan: Plan) -> dict[str, tuple[Ints, Ints]]:
    """The series and rows of the timeline that are "pinned", and those that are "overridden"."""
    pins = [(own.pins, block.first) for block in plan.blocks for own in block.pinnings]
    series = np.concatenate([np.arange(0), *(own.series + first for own, first in pins)])
    found = {"pinned": (series, np.concatenate([np.arange(0), *(own.rows for own, _ in pins)]))}
    if plan.applied is not None:
        named = plan.applied.pins.take(plan.applied.pins.series >= 0)
        found["overridden"] = named.series, named.rows
    return found
