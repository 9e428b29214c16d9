"""A calendar that no frequency describes, from a table of the caller's own."""

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.calendar.frequency import DAY
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import Spelling
from temporal_hts.io.dates import read_times
from temporal_hts.io.sheet import Sheet
from temporal_hts.io.table import as_sheet, find_column, find_time
from temporal_hts.typing import Table


class CalendarTable:
    """A table with a row for each period (`level`, `ds`, `end`), or for each day.

    A table by day has a date column, and a column for each level that names the day's period.
    """

    def __init__(self, table: Table | Sheet) -> None:
        sheet = as_sheet(table)
        self._frame, self._spelling = sheet.frame, sheet.spelling
        if self._frame.empty:
            raise InputError("The calendar has no rows")
        frame, self._end = self._frame, find_column(self._frame, "end")
        start = find_column(frame, "ds") or find_column(frame, "start")
        self._start = start or find_time(frame, [c for c in frame.columns if c != self._end])
        if not self.levels:
            raise InputError(
                f"The calendar has only {listed(frame)}. Add a column 'level' that gives each "
                "row's level a name, such as 'FM', and use that name in levels="
            )

    @property
    def levels(self) -> list[str]:
        frame = self._frame
        if self._end is not None and (names := find_column(frame, "level")) is not None:
            return list(frame[names].dropna().astype(str).unique())
        return [str(column) for column in frame.columns if column not in (self._start, self._end)]

    def get(self, level: str) -> Ints | None:
        """The times at which a level's periods begin, and at which the last one ends."""
        frame, start, end = self._frame, self._start, self._end
        if end is not None and (names := find_column(frame, "level")) is not None:
            frame = frame[_is_named(frame[names], level)]
            if frame.empty:
                return None
            return _edges(
                level, _days(frame[start], self._spelling), _days(frame[end], self._spelling)
            )
        if (column := find_column(frame, level)) is None or column in (start, end):
            for other in frame.columns if end is not None else ():
                if _is_named(frame[other], level).any():
                    raise InputError(
                        f"The calendar names level {level!r} in column {other!r}. Call that 'level'"
                    )
            return None
        days = _days(frame[start], self._spelling)
        edges = _edges(level, days, days if end is None else _days(frame[end], self._spelling))
        period = pd.factorize(frame[column])[0][np.argsort(days)]
        if (period < 0).any():
            raise InputError(f"The calendar gives no {level!r} for {_date(edges[period.argmin()])}")
        return edges[np.diff(period, prepend=-1, append=-1) != 0]


def _is_named(levels: pd.Series, level: str) -> pd.Series:
    return levels.astype(str).str.strip().str.casefold() == level.casefold()


def _days(column: pd.Series, spelling: Spelling) -> Ints:
    times = read_times(column, spelling, strays=True)
    if not times.dated:
        raise InputError(f"Column {column.name!r} of the calendar must hold dates")
    return times.by_row // DAY * DAY


def _edges(level: str, first: Ints, last: Ints) -> Ints:
    order = np.argsort(first)
    first, stop = first[order], last[order] + DAY
    if (stop <= first).any():
        raise InputError(
            f"The calendar's {level!r} of {_date(first[stop <= first][0])} ends before it starts"
        )
    if (wrong := first[1:] != stop[:-1]).any():
        at = int(wrong.argmax())
        fault = "a gap" if first[at + 1] > stop[at] else "an overlap"
        day = _date(min(first[at + 1], stop[at]))
        raise InputError(f"The calendar has {fault} in level {level!r} at {day}")
    return np.append(first, stop[-1])


def _date(time: int) -> str:
    return str(np.datetime64(int(time) // DAY, "D"))
