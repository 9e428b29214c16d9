"""Pictures of a series and its forecast."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from temporal_hts.distributions.forecast import COMPONENTS
from temporal_hts.hierarchy.periods import divisors, read_factors
from temporal_hts.models.fitted import Fitted, Forecast
from temporal_hts.multilevel.buckets import even_edges
from temporal_hts.panel.batch import Regressors
from temporal_hts.panel.buckets import gather
from temporal_hts.panel.layout import Data, as_batch
from temporal_hts.plots.panels import FORECAST, HISTORY, chosen, label, legend, panels, times, title
from temporal_hts.typing import SeriesChoice, Table


def plot_forecast(forecast: Forecast, series: SeriesChoice = None) -> Figure:
    layout, values = forecast.source.layout, forecast.source.batch.values
    rows = chosen(layout.keys, series, 4)
    figure, grid = panels(len(rows), 1, 8)
    past = np.arange(max(0, layout.length - max(5 * forecast.horizon, 60)), layout.length)
    bounds = forecast.quantile([0.025, 0.975, 0.1, 0.9]).reshape(2, 2, len(values), -1)
    for axes, row in zip(grid.flat, rows, strict=True):
        ahead = times(axes, forecast.index)
        axes.plot(
            times(axes, layout.labels(past)),
            values[row, past],
            color=HISTORY,
            lw=1,
            label="history",
        )
        axes.plot(
            ahead, forecast.distribution.mean[row], ".-", ms=3, color=FORECAST, label="forecast"
        )
        for (low, high), name, alpha in zip(
            bounds[:, :, row], ("95%", "80%"), (0.12, 0.25), strict=True
        ):
            axes.fill_between(ahead, low, high, color=FORECAST, alpha=alpha, lw=0, label=name)
        title(axes, label(layout.keys, row))
    return legend(figure)


def plot_levels(
    data: Data, factors: Sequence[int] | None = None, *, series: SeriesChoice = None
) -> Figure:
    """One series at each aggregation level. By default, the factors that divide its season.

    Examples:
        >>> len(th.plots.plot_levels(np.arange(48.0), [1, 3, 12]).axes)
        3
    """
    batch, layout = as_batch(data)
    row = chosen(layout.keys, series, 1)[0]
    usual = divisors(batch.season_length) if batch.season_length > 1 else (1, 2, 4, 12)
    sizes = [k for k in read_factors(usual if factors is None else factors) if k <= layout.length]
    figure, grid = panels(max(len(sizes), 1), 1, 8, 1.4, sharex=True)
    for axes, k in zip(grid.flat, sizes, strict=False):
        edges = even_edges(layout.length, k)
        sums = gather(batch.values[row : row + 1], edges[:-1], edges[1:])[0]
        axes.stairs(sums, times(axes, layout.labels(edges)), baseline=None, color=HISTORY)
        title(axes, label(layout.keys, row), f"factor {k}")
    return figure


def plot_components(
    fitted: Fitted, h: int, *, series: SeriesChoice = None, future: Table | Regressors | None = None
) -> Figure:
    """The components that each aggregation level forecasts, and their combination.

    Examples:
        >>> fitted = th.MAPA(season_length=4).fit([10, 20, 30, 20] * 6)
        >>> figure = th.plots.plot_components(fitted, 4)
        >>> figure.axes[0].get_title("left")
        'level'
    """
    forecast, row = fitted.forecast(h, future), chosen(fitted.layout.keys, series, 1)[0]
    levels, names = fitted.fit.by_factor(forecast.ahead), COMPONENTS[: len(forecast.components)]
    figure, grid = panels(1, len(names), 3.6, 2.8)
    colours = colormaps["viridis"](np.linspace(0, 0.92, len(levels)))
    for i, (axes, name) in enumerate(zip(grid.flat, names, strict=True)):
        ahead = times(axes, forecast.index)
        for colour, (factor, components) in zip(colours, levels.items(), strict=True):
            axes.plot(
                ahead,
                forecast.on_calendar(components)[i, row],
                color=colour,
                lw=1,
                label=f"factor {factor}",
            )
        axes.plot(
            ahead,
            forecast.distribution.by_component()[i, row],
            color="black",
            lw=2.2,
            label="combined",
        )
        title(axes, name, label(fitted.layout.keys, row) * (i == 0))
    return legend(figure)
