"""What the pictures share: the grid of panels, colours, and the choice of series."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from temporal_hts.arrays import Array, Ints
from temporal_hts.calendar.names import as_dates
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.io.keys import match_keys
from temporal_hts.typing import SeriesChoice

HISTORY, FORECAST, BASE, SET = "#333333", "#0072b2", "#d55e00", "#7a5195"

_MOST_SERIES = 40


def panels(
    rows: int, columns: int, width: float = 4.2, height: float = 2.3, *, sharex: bool = False
) -> tuple[Figure, Array]:
    figure, axes = plt.subplots(
        rows,
        columns,
        figsize=(max(width * columns, 7), height * rows + 0.5),
        squeeze=False,
        layout="constrained",
        sharex=sharex,
    )
    for own in axes.flat:
        own.spines[["top", "right"]].set_visible(False)
        own.tick_params(labelsize=8)
    return figure, axes


def plain(text: object, most: int = 60) -> str:
    """Users' text as a label: cut short, and never read as mathematics."""
    text = str(text)
    return (text if len(text) <= most else f"{text[: most - 1]}…").replace("$", r"\$")


def title(axes: Axes, *texts: object) -> None:
    axes.set_title(
        ": ".join(plain(text, 45) for text in texts if text != ""), fontsize=9, loc="left"
    )


def legend(figure: Figure) -> Figure:
    """One legend above all panels."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(),
        entries,
        loc="outside upper right",
        ncols=min(len(entries), 6),
        frameon=False,
        fontsize=8,
    )
    return figure


def times(axes: Axes, labels: pd.Index) -> Array:
    """Periods as positions on a time axis."""
    labels = as_dates(labels)
    if not isinstance(labels, pd.DatetimeIndex):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        return np.asarray(labels)
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return np.asarray(labels)


def label(keys: pd.DataFrame, row: int) -> str:
    name = " / ".join(str(key) for key in keys.iloc[row] if key != ALL)
    return name or ("total" if keys.shape[1] else "")


def chosen(keys: pd.DataFrame, series: SeriesChoice, default: int) -> Ints:
    """Rows of `keys`: the first few, or those named by key, tuple of keys, mapping or position."""
    if series is None:
        return np.arange(min(len(keys), default))
    rows = []
    for item in series if isinstance(series, list | np.ndarray) else [series]:
        labels = item if isinstance(item, tuple) else [item]
        named = item if isinstance(item, Mapping) else dict(zip(keys.columns, labels, strict=False))
        row = match_keys(keys, pd.DataFrame([{key: named.get(key, ALL) for key in keys}]))[0]
        if not set(named) <= set(keys.columns) or len(labels) > max(keys.shape[1], 1):
            row = -1
        if row < 0 and not (isinstance(item, int | np.integer) and 0 <= item < len(keys)):
            raise InputError(f"There is no series {item!r}. The keys are {listed(keys.columns)}")
        rows.append(item if row < 0 else row)
    if not 0 < len(rows) <= _MOST_SERIES:
        raise InputError(f"A picture takes from 1 to {_MOST_SERIES} series, not {len(rows)}")
    return np.array(rows)
