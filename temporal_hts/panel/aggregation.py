"""A series seen at a lower frequency."""

from typing import Literal

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.calendar.frequency import Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import InputError, check_choice, check_count
from temporal_hts.panel.buckets import HOWS, gather
from temporal_hts.panel.layout import Data, as_batch, is_table
from temporal_hts.panel.panel import long_frame
from temporal_hts.typing import How


def aggregate(
    y: Data,
    factor: int | str,
    *,
    overlapping: bool = False,
    how: How = "sum",
    align: Literal["end", "start"] = "end",
) -> Floats | list[Floats] | pd.Series | pd.DataFrame:
    """Gather periods into buckets. Incomplete buckets are left out.

    Args:
        y: A series, a batch of them, or dated data.
        factor: Periods to a bucket or, for dated data, a calendar period such as "M".
        overlapping: Start a bucket at every period.
        how: "sum", "mean", "first" or "last". A missing value makes a sum or mean missing.
        align: Whether whole buckets are counted from the "end" or the "start" of a series.

    Returns:
        Arrays for arrays, a Series for a Series, and a long frame for other dated data. A bucket
        is dated by its first period.

    >>> aggregate([1, 2, 3, 4, 5], 2).tolist()
    [5.0, 9.0]
    """
    check_choice("how", how, HOWS)
    check_choice("align", align, ("end", "start"))
    batch, layout = as_batch(y)
    values, width = batch.values, layout.length
    if isinstance(factor, str):
        if layout.panel is None or not layout.panel.grid.dated or overlapping:
            raise InputError(f"factor={factor!r} needs dated data, and buckets that do not overlap")
        starts, stops = _calendar_buckets(layout.panel.grid, factor)
    else:
        size = min(check_count("factor", factor), width + 1)
        offset = width % size if align == "end" and not overlapping else 0
        starts = np.arange(offset, width - size + 1, 1 if overlapping else size)
        stops = starts + size
    begins = np.zeros(len(values), np.int64) if layout.lengths is None else width - layout.lengths
    if layout.panel is not None:
        begins = batch.first
    shift = np.zeros(len(values), np.int64)
    if align == "start" and not overlapping and not isinstance(factor, str) and begins.any():
        shift = begins % size  # each series has its own start
        ahead = np.arange(width) + shift[:, None]
        values = np.take_along_axis(values, np.minimum(ahead, width - 1), axis=1)
    buckets = gather(values, starts, stops, how)
    whole = (starts + shift[:, None] >= begins[:, None]) & (stops + shift[:, None] <= width)
    if layout.panel is None:
        if layout.lengths is None:
            return layout.future(buckets)
        return [row[keep] for row, keep in zip(buckets, whole, strict=True)]
    frame = long_frame(layout.keys, {"ds": starts}, {"y": buckets})[whole.ravel()]
    frame["ds"] = layout.panel.grid.labels((starts + shift[:, None])[whole])
    if isinstance(y, pd.Series) and is_table(y):
        return frame.set_index([*layout.keys.columns, "ds"])["y"].rename(y.name)
    return frame.reset_index(drop=True)


def _calendar_buckets(grid: Grid, name: str) -> tuple[Ints, Ints]:
    period = Frequency.parse(name)
    first, last = period.index(grid.starts(np.array([0, grid.length])))
    edges = grid.locate(period.start(np.arange(first, last + 2)))
    edges = edges[(edges >= 0) & (edges <= grid.length)]
    if (edges % 1).any():
        raise InputError(f"Periods of {grid.frequency.name} do not fit inside those of {name!r}")
    return edges[:-1].astype(np.int64), edges[1:].astype(np.int64)
