"""Checked series on one regular grid: the one path from a table to arrays."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.data.buckets import HOWS, first_observed
from temporal_hts.data.dates import Times, read_times
from temporal_hts.data.frequency import Frequency
from temporal_hts.data.grid import Grid
from temporal_hts.data.keys import default_keys, group_rows, series_name
from temporal_hts.data.numbers import read_numbers
from temporal_hts.data.records import Matrix, Records, from_log, from_table, roll_up
from temporal_hts.data.spacing import grid_over, irregular, natural_grid, period_numbers
from temporal_hts.data.table import as_sheet, long_table
from temporal_hts.errors import InputError, check_choice, listed
from temporal_hts.notes import NOTE_COLUMNS, Note, noted, notes_frame


class Panel:
    """Series on one regular grid, ordered by their sorted keys.

    Args:
        data: A long or wide table (pandas or polars), a transaction log, or a Series.
        time: The time column. If there is no "ds", the one column of dates is used.
        value: The value column, or a list of columns that are each a series.
        keys: The columns that tell series apart; `[]` asks for the grand total.
        freq: The period of the grid. A log needs it, and finer data is rolled up to it.
        absent: What a period without a row means: "zero" or "missing".
        regressors: Columns that help to explain the values.
        empty: What an empty value means: "missing" or "zero".
        launch: A column with the date on which each series went on sale.
        how: How finer data is rolled up to `freq`: "sum", "mean", "first" or "last".
        decimal: The decimal mark of numbers written as text, if the column leaves it in doubt.
        dayfirst: Whether 01/02/2024 is in February, if the column leaves it in doubt.
        timezone: The zone whose days are meant, such as "Europe/Paris".

    Attributes:
        values: Series by periods. NaN is a missing value, or a time before the launch.
        keys: A row for each series.
        attributes: The latest entry of each other column, for each series.
        units: The sum of the values read.
    """

    def __init__(
        self,
        data: Any,
        *,
        time: Hashable = "ds",
        value: Hashable | Sequence[Hashable] = "y",
        keys: Sequence[Hashable] | str | None = None,
        freq: Any = None,
        absent: str | None = None,
        regressors: Sequence[Hashable] | str = (),
        empty: str = "missing",
        launch: Hashable | None = None,
        how: str = "sum",
        decimal: str | None = None,
        dayfirst: bool | None = None,
        timezone: Any = None,
    ) -> None:
        check_choice("absent", absent, (None, "zero", "missing"))
        check_choice("empty", empty, ("missing", "zero"))
        check_choice("how", how, HOWS)
        check_choice("decimal", decimal, (None, ".", ","))
        check_choice("dayfirst", dayfirst, (None, True, False))
        wanted = None if freq is None else Frequency.parse(freq)
        data = as_sheet(data, "y" if isinstance(value, list) else value)
        spelling = replace(data.spelling, decimal=decimal, dayfirst=dayfirst, timezone=timezone)
        regressors = as_list(regressors)
        reserved = [*regressors, *([] if launch is None else [launch])]
        table = long_table(
            data.frame, time, value, None if keys is None else as_list(keys), reserved
        )
        frame, notes = table.frame, [*data.notes, *table.notes]

        times = read_times(frame[table.time], spelling)
        amounts = read_numbers(frame[table.value], spelling)
        if empty == "zero":
            amounts = np.nan_to_num(amounts)
        grid, target = _grids(times, wanted, absent)
        spare = [c for c in frame.columns if c not in (table.time, table.value, *reserved)]
        chosen = table.keys
        if chosen is None:
            chosen = default_keys(frame, spare, times.cells.codes, spelling, log=grid is None)
        series, self.keys = group_rows(frame, chosen)
        check_key_names(self.keys, ("ds", "y", *NOTE_COLUMNS))
        others = [c for c in frame.columns if c not in (table.time, table.value, *chosen)]
        explaining = {name: read_numbers(frame[name], spelling) for name in regressors}
        records = Records(frame, times, amounts, series, self.keys, explaining, others)
        self.attributes = _latest(frame[others], series, times)
        self.spelling, self.time = spelling, table.time

        if grid is None or (target is not grid and how == "sum" and records.look_like_log(grid)):
            if how != "sum":
                raise InputError(f"A transaction log can only be summed, so how={how!r} is no use")
            matrix = from_log(records, target, absent, self._launches(launch, target), notes)
        else:
            launches = self._launches(launch, grid)
            matrix = from_table(records, grid, absent, keys is not None, launches, notes)
            if target is not grid:
                matrix = roll_up(matrix, target, how, notes)
        if target is not grid and how == "sum" and target.frequency.unit == "month":
            uneven = grid is None or grid.frequency.unit != "month"
            matrix = matrix._replace(grid=replace(matrix.grid, uneven=uneven))
        self.how = how
        self.units = float(np.nansum(amounts))
        self._finish(matrix, self._launches(launch, matrix.grid), notes)
        read = f"read {len(frame):,} rows and {self.units:,.12g} units: {self._extent()}"
        self.remarks = [Note("read", read), *notes]

    def _launches(self, column: Hashable | None, grid: Grid) -> Floats:
        """The position of each series' launch, or NaN."""
        positions = np.full(len(self.keys), np.nan)
        if column is not None and (known := self.attributes[column].notna().to_numpy()).any():
            times = read_times(self.attributes[column][known], self.spelling, strays=True)
            positions[known] = period_numbers(times, grid.frequency)[times.cells.codes] - grid.first
        return positions

    def _finish(self, matrix: Matrix, launches: Floats, notes: list[Note]) -> None:
        self.values, self.grid, self.regressors, self.unfinished = matrix
        if not np.isnan(launches).all():
            early = (
                np.arange(self.grid.length) < np.minimum(launches, self.grid.length - 1)[:, None]
            )
            self.values[early & (self.values == 0)] = np.nan
        if (blank := first_observed(self.values) == self.grid.length).any():
            raise InputError(
                f"{series_name(self.keys, int(blank.argmax()))} has no values. Remove it, or pass "
                "empty='zero' if an empty value means that nothing was sold"
            )
        notes += noted("returns", "periods with a negative total", (self.values < 0).sum(axis=1))

    def _extent(self) -> str:
        grid = self.grid
        by = f" by {listed(self.keys.columns)}" if self.keys.shape[1] else ""
        step = f" ({grid.frequency.name})" if grid.dated else ""
        span = f"{grid.label(0)} to {grid.label(grid.length - 1)}"
        return f"{len(self):,} series{by}, {grid.length:,} periods{step} from {span}"

    @property
    def index(self) -> pd.Index:
        """The periods, dated as they were in the data."""
        return self.grid.labels(np.arange(self.grid.length))

    @property
    def freq(self) -> str:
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
        return f"<Panel: {self._extent()}>"


def as_panel(data: Any, **options: Any) -> Panel:
    """Read `data` with `Panel`'s options, unless it has been read."""
    if unknown := [name for name in options if name not in Panel.__init__.__kwdefaults__]:
        raise InputError(f"There is no option {listed(unknown)}")
    if isinstance(data, Panel) and options:
        raise InputError(
            f"The data is a Panel already. Give {listed(options)} to th.Panel or th.read"
        )
    return data if isinstance(data, Panel) else Panel(data, **options)


def as_list(names: Any) -> list[Any]:
    """One name, or several."""
    return [names] if isinstance(names, str | int) else list(names)


def long_frame(
    keys: pd.DataFrame, periods: dict[str, Any], columns: dict[Any, Any]
) -> pd.DataFrame:
    """A row for each series and period, from arrays of series by periods."""
    count = len(next(iter(periods.values())))
    series, period = np.divmod(np.arange(len(keys) * count), count)
    parts = {name: keys[name].array.take(series) for name in keys.columns}
    parts |= {name: pd.Index(labels).array.take(period) for name, labels in periods.items()}
    return pd.DataFrame(parts | {name: x.ravel() for name, x in columns.items()})


def check_key_names(keys: pd.DataFrame, outputs: Sequence[str]) -> None:
    if clash := [name for name in keys.columns if name in outputs]:
        raise InputError(f"Key column {listed(clash)} has the name of a result column. Rename it")


def _grids(times: Times, wanted: Frequency | None, absent: str | None) -> tuple[Grid | None, Grid]:
    """The grid of the rows (None for a log), and the grid of the panel."""
    if wanted is not None and not times.dated:
        raise InputError(f"freq needs dates, but column {times.cells.column.name!r} has numbers")
    weekdays = absent != "zero" if wanted is None else wanted.seconds > Frequency("day").seconds
    grid = natural_grid(times, weekdays=weekdays)
    if wanted is None:
        if grid is None:
            raise irregular(times)
        return grid, grid
    if grid is not None and grid.frequency.same_length(wanted):
        if wanted.anchored and wanted.unit == "day" and grid.frequency != wanted:
            redated = replace(grid_over(times, wanted), dated_at_end=True, offset=grid.offset)
            last_day = (
                times.local[0] - wanted.start(wanted.index(times.local[:1]) + 1)[0]
            ) // 86_400
            if last_day == -1 and grid.frequency != Frequency.parse("W"):
                return redated, redated
        return grid, grid
    target = grid_over(times, wanted)
    numbers = period_numbers(times, wanted)
    if len(np.unique(numbers)) == len(numbers) and (grid is not None or wanted.seconds > 86_400):
        return target, target  # one date to a period, wherever in it
    return grid, target


def _latest(others: pd.DataFrame, series: Ints, times: Times) -> pd.DataFrame:
    """Each series' last filled entry in every column."""
    count, rows = int(series.max()) + 1, len(series)
    latest = {}
    order = np.argsort(np.argsort(times.local))[times.cells.codes] if others.shape[1] else series
    for name in others.columns:
        best = np.full(count, -1)
        np.maximum.at(
            best, series, (order + 1) * others[name].notna().to_numpy() * rows + np.arange(rows)
        )
        latest[name] = others[name].array.take(best % rows)
    return pd.DataFrame(latest, index=pd.RangeIndex(count))
