"""Checked series on one regular grid: the one path from a table to arrays."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.calendar.frequency import Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import InputError, check_choice, listed
from temporal_hts.io.cells import Spelling, is_text
from temporal_hts.io.dates import read_times
from temporal_hts.io.doubts import Doubt, with_all_doubts
from temporal_hts.io.keys import series_name
from temporal_hts.io.numbers import numbers_if_so
from temporal_hts.io.sheet import Sheet
from temporal_hts.io.spacing import positions_on
from temporal_hts.io.table import as_given
from temporal_hts.notes import Note, joined, notes_frame
from temporal_hts.panel.buckets import HOWS, first_observed
from temporal_hts.panel.launch import launched_late
from temporal_hts.panel.matrix import Matrix, from_log, from_table, noted_periods, roll_up
from temporal_hts.panel.reading import PanelOptions, read_records
from temporal_hts.typing import How, Table

__all__ = ["Panel", "PanelOptions", "as_panel", "check_options", "complete_options", "long_frame"]


class Panel:
    """Series on one regular grid, ordered by their sorted keys.

    Args:
        data: A long or wide table (pandas or polars), a transaction log, a Series, or the path of
            a CSV, Excel or Parquet file.
        time: The time column, or those of the year and the period in it, as in "year,month". If
            there is no "ds", the one column of dates is used.
        value: The value column, or a list of columns that are each a series.
        keys: The columns that tell series apart; `[]` asks for the grand total.
        freq: The period of the grid. A log needs it, and finer data is rolled up to it.
        absent: What a period without a row means: "zero" or "missing".
        regressors: Columns that help to explain the values. One of text or categories becomes a
            flag for each value but the most common, named "column=value".
        empty: What an empty value means: "missing" or "zero". By default it is missing, but a wide
            table with many blanks and no zero is asked about.
        launch: A column with the date on which each series went on sale.
        how: How finer data is rolled up to `freq`: "sum", "mean", "first" or "last".
        decimal: The decimal mark of numbers written as text, if the column leaves it in doubt.
        dayfirst: Whether 01/02/2024 is in February, if the column leaves it in doubt.
        timezone: The zone whose days are meant, such as "Europe/Paris".

    Attributes:
        values: Series by periods. NaN is a missing value, or a time before the launch.
        keys: A row for each series.
        attributes: The latest entry of each other column, for each series. Numbers are numbers.
        categories: The values of each categorical regressor, with the most common first.
        units: The sum of the values read.

    >>> sales = pd.DataFrame({"sku": ["007", "012"], "Jan 2024": [3, 0], "Feb 2024": [1, 4]})
    >>> Panel(sales)
    <Panel: 2 series by sku, 2 months from 2024-01-01 to 2024-02-01>
    """

    recorded_periods: Ints | None = None  # for a partition, those with a value in the whole table

    def __init__(
        self,
        data: Table | pd.Series | Sheet,
        *,
        time: Hashable = "ds",
        value: Hashable | Sequence[Hashable] = "y",
        keys: Sequence[Hashable] | str | None = None,
        freq: str | pd.offsets.BaseOffset | None = None,
        absent: Literal["zero", "missing"] | None = None,
        regressors: Sequence[Hashable] | str = (),
        empty: Literal["missing", "zero"] | None = None,
        launch: Hashable | None = None,
        how: How = "sum",
        decimal: Literal[".", ","] | None = None,
        dayfirst: bool | None = None,
        timezone: str | tzinfo | None = None,
    ) -> None:
        options = {name: x for name, x in locals().items() if name in PanelOptions.__annotations__}
        sheet = as_given(data, value if isinstance(value, Hashable) else "y")
        with_all_doubts(
            lambda likely: self._read(sheet, complete_options(options | likely)), sheet.doubt
        )

    def _read(self, sheet: Sheet, options: PanelOptions) -> None:
        records, grid, target, self.spelling, notes = read_records(sheet, options)
        how, absent, launch = options["how"], options["absent"], options["launch"]
        self.keys, self.time, self.how = records.keys, records.times.cells.column.name, how
        self.categories = records.categories
        self.units = float(records.amounts.sum(where=~np.isnan(records.amounts)))
        self.attributes = records.attributes()
        for name, column in self.attributes.items():
            typed = pd.api.types.infer_dtype(column) == "decimal"
            if name != launch and (typed or (self.spelling.from_file and is_text(column))):
                self.attributes[name] = numbers_if_so(column, self.spelling)
        summed = grid is not None and options["freq"] is not None and how == "sum"
        summed = summed and (target is not grid or records.repeat_periods(target))
        if grid is None or (summed and records.look_like_log(grid)):
            if how != "sum":
                raise InputError(f"A transaction log can only be summed, so how={how!r} is no use")
            matrix = from_log(records, target, absent, self._launches(launch, target), notes)
        else:
            launches = self._launches(launch, grid)
            named = options["keys"] is not None
            matrix = from_table(records, grid, absent, named, launches, notes)
            if target is not grid:
                matrix = roll_up(matrix, target, how, notes)
        if target is not grid and how == "sum" and target.frequency.unit == "month":
            uneven = grid is None or grid.frequency.unit != "month"
            matrix = matrix._replace(grid=replace(matrix.grid, uneven=uneven))
        self._finish(matrix, self._launches(launch, matrix.grid), notes)
        units = f"{self.units:,.0f}" if abs(self.units) >= 1000 else f"{self.units:.6g}"
        read = f"read {units} units from {records.source}: {self.describe()}"
        if unused := records.unused_flags():
            read += f". The flag {listed(unused)} was not named as a regressor, so it is not used"
        self.remarks = [Note("read", read), *notes]

    @classmethod
    def of(cls, values: Floats, keys: pd.DataFrame) -> "Panel":
        """Checked series whose periods are counted from 1."""
        panel = cls.__new__(cls)
        panel.keys, panel.attributes, panel.time, panel.how = keys, keys[[]], "ds", "sum"
        panel.spelling, panel.units, panel.remarks = Spelling(), float(np.nansum(values)), []
        panel.categories = {}
        matrix = Matrix(values, Grid(Frequency("step"), 1, values.shape[1]), {})
        panel.values, panel.grid, panel.regressors, panel.unfinished, panel.first_rows = matrix
        return panel

    def spelling_of(self, other: Spelling) -> Spelling:
        """That of a side table, such as pins or future prices, which is read as the data was."""
        own = self.spelling
        return replace(other, decimal=own.decimal, dayfirst=own.dayfirst, timezone=self.grid.zone)

    def outline(self, keys: pd.DataFrame) -> "Panel":
        """A panel on this one's grid with other `keys`, and no rows of values."""
        outline, empty = copy.copy(self), np.empty((0, self.grid.length))
        outline.keys, outline.attributes = keys, keys[[]]
        outline.remarks, outline.first_rows = [], None
        outline.values, outline.regressors = empty, dict.fromkeys(self.regressors, empty)
        return outline

    def recorded_elsewhere(self) -> Mask | bool:
        """For a partition, whether each period has a value anywhere in the whole table."""
        if self.recorded_periods is None:
            return False
        return np.isin(self.grid.first + np.arange(self.grid.length), self.recorded_periods)

    def window(self, periods: slice, wanted: Mask | bool = True) -> tuple["Panel", Ints]:
        """The `wanted` series as they stood at the end of `periods`, and their rows here."""
        values = self.values[:, : periods.stop].copy()
        if (first := self.first_rows) is not None:
            waiting = np.arange(periods.stop) < first[:, None]
            late = launched_late(values, np.minimum(first, periods.stop)) | (first >= periods.stop)
            values[waiting] = np.repeat(np.where(late, np.nan, 0.0), waiting.sum(axis=1))
        rows = np.flatnonzero(wanted & ~np.isnan(values[:, periods]).all(axis=1))
        cut = copy.copy(self)
        cut.values = np.ascontiguousarray(values[rows, periods])
        cut.unfinished, cut.first_rows, cut.remarks = None, None, []
        cut.keys, cut.attributes = (
            f.iloc[rows].reset_index(drop=True) for f in (self.keys, self.attributes)
        )
        cut.grid = replace(
            self.grid, first=self.grid.first + periods.start, length=cut.values.shape[1]
        )
        cut.regressors = {name: x[rows, periods] for name, x in self.regressors.items()}
        return cut, rows

    def _launches(self, column: Hashable | None, grid: Grid) -> Floats:
        """The position of each series' launch, or NaN."""
        positions = np.full(len(self.keys), np.nan)
        if column is not None and (known := self.attributes[column].notna().to_numpy()).any():
            times = read_times(self.attributes[column][known], self.spelling, strays=True)
            positions[known] = positions_on(grid, times)[times.cells.codes]
        return positions

    def _finish(self, matrix: Matrix, launches: Floats, notes: list[Note]) -> None:
        self.values, self.grid, self.regressors, self.unfinished, self.first_rows = matrix
        if not np.isnan(launches).all():
            early = (
                np.arange(self.grid.length) < np.minimum(launches, self.grid.length - 1)[:, None]
            )
            self.values[early & (self.values == 0)] = np.nan
        if (blank := first_observed(self.values) == self.grid.length).any():
            raise Doubt(
                f"{series_name(self.keys, int(blank.argmax()))} has no values. Remove it, or pass "
                "empty='zero' if an empty value means that nothing was sold",
                empty="zero",
            )
        notes += noted_periods("returns", "a negative total", self.values < 0, self.grid)

    def describe(self) -> str:
        """The series and their periods, in words."""
        grid = self.grid
        names = [f"column {x!r}" if x == "series" else str(x) for x in self.keys.columns]
        by = f" by {joined(names)}" * bool(names)
        periods = f"{grid.length:,} {grid.noun}{'s' * (grid.length > 1)}"
        span = f"{grid.label(0)} to {grid.label(grid.length - 1)}"
        return f"{len(self):,} series{by}, {periods} from {span}"

    @property
    def index(self) -> pd.Index:
        """The periods, dated as they were in the data."""
        return self.grid.labels(np.arange(self.grid.length))

    @property
    def freq(self) -> str:
        """The period, such as "M"."""
        return self.grid.frequency.name

    @property
    def season_length(self) -> int:
        return self.grid.frequency.season_length

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or changed in reading, by series."""
        return notes_frame(self.remarks, self.keys)

    def to_frame(self) -> pd.DataFrame:
        """The series as a long table, each from its first value."""
        started = np.arange(self.grid.length) >= first_observed(self.values)[:, None]
        columns = {"y": self.values, **self.regressors}
        frame = long_frame(self.keys, {"ds": self.index}, columns)
        return frame[started.ravel()].reset_index(drop=True)

    def __len__(self) -> int:
        return len(self.keys)

    def __repr__(self) -> str:
        return f"<Panel: {self.describe()}>"


def check_options(options: Iterable[str]) -> None:
    if unknown := set(options) - set(PanelOptions.__annotations__):
        of_files = ". Give it to th.read, and pass the result" * (unknown <= {"encoding", "sheet"})
        raise InputError(f"There is no option {listed(sorted(unknown))}{of_files}")


def complete_options(given: Mapping[str, object]) -> PanelOptions:
    """The `given` options of `Panel`, checked, and its defaults for the others."""
    check_options(given)
    options = cast(PanelOptions, {**(Panel.__init__.__kwdefaults__ or {}), **given})
    check_choice("absent", options["absent"], (None, "zero", "missing"))
    check_choice("empty", options["empty"], (None, "missing", "zero"))
    check_choice("how", options["how"], HOWS)
    check_choice("decimal", options["decimal"], (None, ".", ","))
    check_choice("dayfirst", options["dayfirst"], (None, True, False))
    return options


def as_panel(data: object, **options: Any) -> Panel:
    """Read `data` with `Panel`'s options, unless it has been read."""
    check_options(options)
    if isinstance(data, Panel) and options:
        raise InputError(
            f"The data is a Panel already. Give {listed(options)} to th.Panel or th.read"
        )
    return data if isinstance(data, Panel) else Panel(data, **options)


def long_frame(
    keys: pd.DataFrame, periods: Mapping[str, pd.Index | Array], columns: Mapping[Any, Array]
) -> pd.DataFrame:
    """A row for each series and period, from arrays of series by periods."""
    count = len(next(iter(periods.values())))
    table = {name: keys[name].array.repeat(count) for name in keys.columns}
    period = np.tile(np.arange(count), len(keys))
    table |= {name: pd.Index(labels).array.take(period) for name, labels in periods.items()}
    del period  # before the numbers are copied, so that the result itself is the peak
    return pd.DataFrame(table | {name: x.flatten() for name, x in columns.items()}, copy=False)
