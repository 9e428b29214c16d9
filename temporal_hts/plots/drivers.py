"""A picture of why a plan's forecasts are what they are."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from temporal_hts.calendar.names import level_words
from temporal_hts.errors import check_choice
from temporal_hts.planning.plan import Plan
from temporal_hts.plots.panels import chosen, label, legend, panels, plain, times, title
from temporal_hts.typing import SeriesChoice

_GREYS = {"actual": "#6b6b6b", "baseline": "#d0d0d0"}
_VISIBLE = 1e-3  # of the largest forecast, under which a driver is not drawn


def plot_drivers(plan: Plan, series: SeriesChoice = None, level: str | None = None) -> Figure:
    """A row of panels for each series, and a column for each level or for the one named."""
    table, rows = plan.explain(), chosen(plan.keys, series, 3)
    levels = list(table["level"].unique())
    if level is not None:
        check_choice("level", level, levels)
        levels = [level]
    drivers = list(table.loc[:, "actual":"override"].columns)
    others = [name for name in drivers if name not in _GREYS]
    palette = colormaps["tab10" if len(others) <= 10 else "tab20"]
    colours = _GREYS | {name: palette(i % palette.N) for i, name in enumerate(others)}
    (figure, grid), periods = panels(len(rows), len(levels)), len(table) // len(plan.keys)
    for line, row in zip(grid, rows, strict=True):
        own = table.iloc[row * periods : (row + 1) * periods]
        for axes, name in zip(line, levels, strict=True):
            _draw(axes, own[own["level"] == name], {name: colours[name] for name in drivers})
            title(axes, label(plan.keys, row), level_words(name))
    return legend(figure)


def _draw(axes: Axes, rows: pd.DataFrame, colours: dict[str, object]) -> None:
    """Bars that stack up from zero, with what lowers the forecast hanging below it."""
    ahead, forecast = times(axes, pd.Index(rows["ds"])), rows["forecast"].to_numpy()
    width = 0.8 * np.diff(ahead).min() if len(ahead) > 1 else 0.8
    above, below = np.zeros((2, len(rows)))
    for name, colour in colours.items():
        values = rows[name].to_numpy()
        if np.abs(values).max() > _VISIBLE * np.abs(forecast).max():
            bottom = np.where(values >= 0, above, below)
            axes.bar(ahead, values, width, bottom, color=colour, lw=0, label=plain(name, 30))
            above, below = above + np.maximum(values, 0), below + np.minimum(values, 0)
    size = 4 if len(rows) < 40 else 2
    axes.plot(ahead, forecast, "o", ms=size, color="black", label="forecast")
    axes.axhline(0, color="black", lw=0.6)
    axes.use_sticky_edges = False
