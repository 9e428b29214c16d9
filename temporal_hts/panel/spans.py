"""Side tables whose rows are spans of time for some series: events, closures, times to ignore."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.calendar.frequency import DAY
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import Spelling, is_text, row_name
from temporal_hts.io.dates import read_times
from temporal_hts.io.keys import key_text, series_name
from temporal_hts.io.table import Sheet, find_column, find_time
from temporal_hts.panel.matching import rows_and_series, side_labels
from temporal_hts.panel.panel import Panel

_END_NAMES = ("end", "end date", "to", "until")


@dataclass(frozen=True, eq=False)
class SpanTable:
    """A table with `ds`, an optional `end` and any keys. An empty key means every value.

    Attributes:
        name: The option that it was given as.
        keys: The panel's, in those columns that the table has.
        first, last: The columns of the dates.
    """

    name: str
    frame: pd.DataFrame
    spelling: Spelling
    keys: pd.DataFrame
    first: Hashable
    last: Hashable | None
    dated: bool

    @classmethod
    def read(cls, sheet: Sheet, panel: Panel, name: str, *own: Hashable) -> "SpanTable":
        """`own` are the columns that have a meaning to the caller."""
        found = {c: key for key in panel.keys if (c := find_column(sheet.frame, key)) is not None}
        frame, keys = sheet.frame.rename(columns=found), panel.keys[list(found.values())]
        for key in keys.columns:
            frame[key] = side_labels(frame[key], keys[key])
        first, last = _date_columns(frame.drop(columns=list(own)), panel)
        others = [column for column in frame.columns if column not in (first, last, *keys, *own)]
        _refuse_misnamed_keys(frame[others], panel.keys.drop(columns=keys.columns), name)
        return cls(
            name, frame, panel.spelling_of(sheet.spelling), keys, first, last, panel.grid.dated
        )

    def spans(self) -> tuple[Ints, Ints]:
        """The local times at which each row begins and ends."""
        frame, first, last = self.frame, self.first, self.last
        starts, stops = self._covered(frame[first])
        if last is not None and (ranged := frame[last].notna().to_numpy()).any():
            stops[ranged] = self._covered(frame[last][ranged])[1]
        if (backward := stops <= starts).any():
            row = int(backward.argmax())
            raise InputError(
                f"A range in {self.name} ends before it starts: "
                f"{listed(frame[[first, last]].iloc[row])} in {row_name(frame.index, row)}"
            )
        return starts, stops

    def rows_and_series(self, *, every_series: bool) -> tuple[Ints, Ints]:
        """Pairs of a row and a series that it names. Given `every_series`, each must name one."""
        rows, series = rows_and_series(self.frame, self.keys)
        if every_series and len(unknown := np.setdiff1d(np.arange(len(self.frame)), rows)):
            row = int(unknown[0])
            raise InputError(
                f"In {row_name(self.frame.index, row)}, {self.name} names no series of the data: "
                f"there is no {series_name(self.frame[self.keys.columns], row)}. Correct that row, "
                "or remove it"
            )
        return rows, series

    def _covered(self, column: pd.Series) -> tuple[Ints, Ints]:
        """When each entry begins and ends. A date is a whole day, and "2020-04" a whole month."""
        starts, stops = np.empty((2, len(column)), np.int64)
        # A list may mix months with days, and a column is read as one kind of period.
        months = column.astype(str).str.fullmatch(r"\d{4}(?:-\d\d|-?[QW]\d\d?)").to_numpy(bool)
        for rows in (months, ~months):
            if not rows.any():
                continue
            times = read_times(column[rows], self.spelling, strays=True)
            if times.dated != self.dated:
                kind = "dates" if self.dated else "whole numbers"
                raise InputError(f"{self.name} must hold {kind}, as the data does")
            begin = times.local[times.cells.codes]
            if times.frequency is not None:
                end = times.frequency.start(times.frequency.index(begin) + 1)
            else:
                end = begin + (DAY if times.dated and not (begin % DAY).any() else 1)
            starts[rows], stops[rows] = begin, end
        return starts, stops


def _date_columns(frame: pd.DataFrame, panel: Panel) -> tuple[Hashable, Hashable | None]:
    def named(*names: Hashable) -> Hashable | None:
        columns = (find_column(frame, name) for name in names)
        return next((c for c in columns if c is not None and c not in panel.keys), None)

    last = named(*_END_NAMES)
    first = named("ds", panel.time, "start", "from")
    return first or find_time(frame, [c for c in frame if c != last and c not in panel.keys]), last


def _refuse_misnamed_keys(others: pd.DataFrame, unnamed: pd.DataFrame, table: str) -> None:
    """A key under another name would pass for a remark, and its rows would hit every series."""
    for name in others.columns:
        labels = key_text(others[name].dropna())
        for key in unnamed.columns:
            alike = is_text(others[name]) or not is_text(unnamed[key])
            if alike and len(labels) and labels.isin(key_text(unnamed[key])).all():
                raise InputError(
                    f"Column {name!r} of {table} holds values of the key {key!r}. Name it {key!r}, "
                    "or remove it"
                )
