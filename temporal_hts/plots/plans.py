"""Pictures of a plan."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from temporal_hts.arrays import Floats, Ints
from temporal_hts.calendar.names import level_words
from temporal_hts.errors import InputError, check_count
from temporal_hts.planning.comparing import is_pinned, past_periods, recorded, set_rows, unpinned
from temporal_hts.planning.overrides import series_weights
from temporal_hts.planning.plan import Plan
from temporal_hts.plots.panels import (
    BASE,
    FORECAST,
    HISTORY,
    SET,
    chosen,
    label,
    legend,
    panels,
    times,
    title,
)
from temporal_hts.typing import SeriesChoice

_LEAST_HISTORY = 30  # periods of each level, or three horizons if that is more


def plot_plan(plan: Plan, series: SeriesChoice = None) -> Figure:
    """A row of panels for each series, and a column for each level."""
    rows, levels = chosen(plan.keys, series, 4), np.unique(plan.spec.timeline.level_of)
    (figure, grid), ranges = panels(len(rows), len(levels)), _ranges(plan)
    for line, row in zip(grid, rows, strict=True):
        for axes, level in zip(line, levels, strict=True):
            _draw(axes, plan, ranges, row, level)
    return legend(figure)


def plot_structure(plan: Plan, *, level: str | None = None, most: int = 4) -> Figure:
    """A row of panels for each group of a structure, with its `most` largest nodes at one level.

    Examples:
        >>> sales = "examples/synthetic_sales.csv"
        >>> plan = th.forecast(sales, 3, structure="state/store", model=th.Naive())
        >>> th.plots.plot_structure(plan).axes[0].get_title("left")
        'total: months'
    """
    structure, timeline = plan.spec.structure, plan.spec.timeline
    names = [own.name for own in timeline.levels]
    if structure is None or level not in (None, *names):
        raise InputError(f"The plan must have a structure, and level must be one of {names}")
    index = int(timeline.level_of[0]) if level is None else names.index(level)
    columns = min(
        check_count("most", most), max(span.stop - span.start for span in structure.spans)
    )
    figure, grid = panels(len(structure.spans), columns, 3.4, 2)
    ranges = _ranges(plan)
    for line, span in zip(grid, structure.spans, strict=True):
        rows = _largest(plan, span)[:columns]
        for axes, row in zip(line, rows, strict=False):
            _draw(axes, plan, ranges, row, index)
        for axes in line[len(rows) :]:
            axes.set_visible(False)
    return legend(figure)


def _largest(plan: Plan, span: slice) -> Ints:
    """Series from the largest forecast down."""
    return np.asarray(
        span.start + np.argsort(-np.abs(plan.columns["forecast"][span]).sum(axis=1), kind="stable")
    )


def _ranges(plan: Plan) -> dict[str, Floats]:
    """A pin is a target and not a forecast, so a pinned plan is drawn with the model's range."""
    return unpinned(plan, list(plan.options.quantiles)) if is_pinned(plan) else plan.columns


def _draw(axes: Axes, plan: Plan, ranges: dict[str, Floats], row: int, level: int) -> None:
    spec, timeline = plan.spec, plan.spec.timeline
    own = np.flatnonzero(timeline.level_of == level)
    past = past_periods(spec, level, max(_LEAST_HISTORY, 3 * len(own)))
    history = recorded(spec, series_weights(np.array([row]), spec), past.starts, past.stops)[0]
    style = ".-" if len(history) < 40 else "-"
    axes.plot(times(axes, past.first), history, style, ms=3, color=HISTORY, lw=0.9, label="history")
    ahead, few = times(axes, timeline.columns["ds"][own]), len(own) < 20
    forecast = plan.columns["forecast"][row, own]
    model = ranges["forecast"] if is_pinned(plan) else plan.unadjusted.columns["forecast"]
    base = plan.columns["base"][row, own]
    axes.plot(ahead, base, "--", marker="x" * few, ms=4, color=BASE, lw=1, label="base")
    name = "plan" if is_pinned(plan) or plan.applied else "reconciled"
    axes.plot(ahead, forecast, marker="o" * few, ms=3, color=FORECAST, lw=1.4, label=name)
    if not np.allclose(model[row, own], forecast):
        axes.plot(
            ahead, model[row, own], ":", marker="." * few, color=FORECAST, label="statistical"
        )
    for kind, (series, rows) in set_rows(plan).items():
        if (marked := np.isin(own, rows[series == row])).any():
            marker = "D" if kind == "pinned" else "^"
            axes.plot(ahead[marked], forecast[marked], marker, ms=6, color=SET, label=kind)
    quantiles = sorted(plan.options.quantiles)
    for low, high in zip(quantiles[: len(quantiles) // 2], quantiles[::-1], strict=False):
        bounds = ranges[f"q{low}"][row, own], ranges[f"q{high}"][row, own]
        name = f"{low:g} to {high:g}"
        if len(own) > 1:
            axes.fill_between(ahead, *bounds, color=FORECAST, alpha=0.18, lw=0, label=name)
        else:
            axes.vlines(ahead, *bounds, color=FORECAST, alpha=0.18, lw=6, label=name)
    if len(quantiles) == 1:
        values, name = ranges[f"q{quantiles[0]}"][row, own], f"quantile {quantiles[0]:g}"
        axes.plot(ahead, values, "-.", marker="_" * few, color=FORECAST, lw=0.8, label=name)
    title(axes, label(plan.keys, row), level_words(timeline.levels[level].name))
