"""The past periods that the caller says are no guide to demand, such as stock-outs and strikes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints, Mask
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import InputError
from temporal_hts.io.cells import Spelling
from temporal_hts.io.files import names_file
from temporal_hts.io.table import Sheet, as_sheet, is_sheet
from temporal_hts.panel.panel import Panel
from temporal_hts.panel.spans import SpanTable

_RANGE_MARK = ".."


def ignored_periods(ignore: object, panel: Panel, *, every_series: bool = True) -> Mask:
    """Series by periods: those that `ignore` touches, even in part.

    A series that would be left with no value keeps all of its own.

    Args:
        ignore: A date; a range, as `(first, last)` or "first..last"; a list of those; or a table
            or file with `ds`, an optional `end` and any keys. An empty key means every value.
        every_series: False if `panel` is a piece of the data, so that keys may name other series.
    """
    if ignore is None or (sheet := _as_table(ignore)).frame.empty:
        return np.zeros(panel.values.shape, bool)
    table = SpanTable.read(sheet, panel, "ignore")
    starts, stops = _positions(*table.spans(), panel.grid)
    row, series = table.rows_and_series(every_series=every_series)
    changes = np.zeros((len(panel), panel.grid.length + 1), np.int32)
    np.add.at(changes, (series, starts[row]), 1)
    np.add.at(changes, (series, stops[row]), -1)
    ignored = changes.cumsum(axis=1, dtype=np.int32)[:, :-1] > 0
    emptied = np.asarray((ignored | np.isnan(panel.values)).all(axis=1))
    if every_series and emptied.all():
        raise InputError("ignore covers the whole history, so nothing is left to forecast from")
    return np.asarray(ignored & ~emptied[:, None])


def _as_table(ignore: object) -> Sheet:
    is_date = isinstance(ignore, str) and not names_file(ignore)
    if is_sheet(ignore) and not is_date:
        return as_sheet(ignore)
    several = isinstance(ignore, Iterable) and not isinstance(ignore, str)
    items = list(ignore) if several else [ignore]  # type: ignore[call-overload]
    if isinstance(ignore, tuple) and len(items) == 2 and not any(map(_is_range, items)):
        items = [ignore]
    return Sheet(pd.DataFrame(map(_first_and_last, items), columns=["ds", "end"]), Spelling())


def _is_range(item: object) -> bool:
    return isinstance(item, tuple | list) or (isinstance(item, str) and _RANGE_MARK in item)


def _first_and_last(item: object) -> tuple[str, str]:
    ends = item if isinstance(item, tuple | list) else str(item).split(_RANGE_MARK)
    if len(ends) not in (1, 2) or not all(str(end).strip() for end in ends):
        raise InputError(f"A range in ignore must have a first and a last date, not {item!r}")
    first, last = ends[0], ends[-1]
    if isinstance(item, pd.Period):
        first, last = item.start_time, item.end_time.floor("s")
    return str(first).strip(), str(last).strip()


def _positions(starts: Ints, stops: Ints, grid: Grid) -> tuple[Ints, Ints]:
    """The first position that each span touches, and the one after its last."""
    if grid.dated:
        first, stop = np.floor(grid.locate(starts)), np.ceil(grid.locate(stops))
    else:
        first = grid.frequency.index(starts) - grid.first
        stop = grid.frequency.index(stops - 1) - grid.first + 1
    starts, stops = np.clip([first, stop], 0, grid.length).astype(np.int64)
    return starts, stops
