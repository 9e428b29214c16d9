"""A plan as its table shows it, which is all that is kept of it from one month to the next."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY, MONTHS, WEEKDAYS, Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.calendar.names import level_unit
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.io.cells import Spelling
from temporal_hts.io.dates import Times, read_times
from temporal_hts.io.keys import match_keys
from temporal_hts.io.spacing import natural_grid, period_numbers
from temporal_hts.typing import How

_MONTH = Frequency("month")
_TELLING_SERIES = 1000  # enough to show how periods combine


@dataclass(frozen=True, eq=False)
class StoredPlan:
    """A plan's table as arrays of series by periods, with NaN where it has no row.

    Attributes:
        groups: Each series' level of the structure, if the plan has one.
        periods: `level`, `ds` and `end` of each period, from the finest level to the coarsest.
        first, last: `ds` and `end` as times.
        columns: `forecast`, `statistical` and `actual` and, if there are two quantiles, the
            outermost as `lower` and `upper`.
        nominal: The share of outcomes that should lie between those.
        adjusted: Whether it has the forecasts before overrides.
        name: What messages call it.
        totals: How many rows were left out as totals that a reader had added.
    """

    keys: pd.DataFrame
    groups: pd.Series | None
    periods: pd.DataFrame
    first: Times
    last: Times
    columns: dict[str, Floats]
    nominal: float | None
    adjusted: bool
    name: str
    totals: int

    @cached_property
    def planned(self) -> Mask:
        """Series by periods: those that have a row."""
        return ~np.isnan(self.columns["forecast"])

    def without_totals(self, series: Mask) -> "StoredPlan":
        """The same less some series, which a reader added as totals."""
        keys, groups = (
            None if x is None else x[~series].reset_index(drop=True)
            for x in (self.keys, self.groups)
        )
        columns = {name: x[~series] for name, x in self.columns.items()}
        totals = self.totals + int(self.planned[series].sum())
        return replace(self, keys=keys, groups=groups, columns=columns, totals=totals)

    @cached_property
    def bottom(self) -> Mask:
        """The series that are no sum of others."""
        summed = (self.keys.astype(str) == ALL).any(axis="columns")
        if self.groups is not None:
            summed |= self.groups.str.fullmatch(r"depth \d+", na=False)
        return np.asarray(~summed)

    @cached_property
    def finest(self) -> Ints:
        """The periods of the finest level."""
        return np.flatnonzero(self.periods["level"] == self.periods["level"].iloc[0])

    @cached_property
    def has_own_level(self) -> bool:
        """Whether the finest level is that of the data."""
        return bool((self.first.by_row == self.last.by_row)[self.finest].all())

    @cached_property
    def frequency(self) -> Frequency | None:
        """That of the data, if the plan shows it."""
        if not (self.has_own_level and self.first.dated):
            return None
        try:
            frequency = Frequency.parse(self.periods["level"].iloc[0])
        except InputError:  # a factor, or a level of the caller's calendar
            own = read_times(self.periods["ds"].iloc[self.finest], Spelling(), strays=True)
            grid = natural_grid(own, weekdays=True)
            if grid is None:
                return None
            frequency = grid.frequency
        return frequency

    @property
    def freq(self) -> str | None:
        """What `Panel` needs to sum finer data into the periods of the plan's own."""
        if (frequency := self.frequency) is None:
            return None
        start = pd.Timestamp(self.first.by_row[0], unit="s")
        if frequency.name.endswith("W"):
            return f"{frequency.name}-{WEEKDAYS[start.day_of_week - 1]}"
        if frequency.name.endswith(("Q", "Y")):
            return f"{frequency.name}{'E' if start.is_month_end else 'S'}-{MONTHS[start.month - 1]}"
        return frequency.name

    def how(self) -> How:
        """How the plan's periods combine: the rule that comes nearest to its coarser rows."""
        first, last, forecast = self.first.by_row, self.last.by_row, self.columns["forecast"]
        fine, errors, forecast = self.finest, np.zeros(4), forecast[:_TELLING_SERIES]
        for period in range(len(fine), len(first)):
            inside = fine[(first[fine] >= first[period]) & (last[fine] <= last[period])]
            if len(inside) > 1 and first[period] >= first[0] and last[period] <= last[fine[-1]]:
                own = forecast[:, inside]
                rules = np.array([own.sum(axis=1), own.mean(axis=1), own[:, 0], own[:, -1]])
                errors += np.nansum(np.abs(rules - forecast[:, period]), axis=1)
        hows: tuple[How, ...] = ("sum", "mean", "first", "last")
        return hows[errors.argmin()] if self.has_own_level else "sum"

    def edges(self, grid: Grid) -> tuple[Floats, Floats]:
        """Where each period begins and ends on the grid of the actuals."""
        if self.first.dated != grid.dated:
            kinds = ("numbers", "dates")
            raise InputError(
                f"The plan's periods are {kinds[self.first.dated]}, but those of the actuals are "
                f"{kinds[grid.dated]}"
            )
        first, last, size = self.first.by_row, self.last.by_row, grid.frequency.seconds
        if (own := self.frequency) is not None and own.seconds < size:
            after = last + int(own.seconds) if own.unit == "day" else own.start(own.index(last) + 1)
            return grid.locate(first), grid.locate(after)
        starts, ends = (_positions(times, grid) for times in (self.first, self.last))
        if not grid.dated or size < 2 * DAY:
            return starts, ends + 1
        if self.first.frequency is not None and self.first.frequency.unit == "day":
            # Labels that name weeks give a month as the weeks that hold its first and last day.
            named = self.periods["level"].map(level_unit).isin(["month", "quarter", "year"])
            first = np.where(named, _MONTH.start(_MONTH.index(first + int(size) - DAY)), first)
            last = np.where(named, _MONTH.start(_MONTH.index(last) + 1) - DAY, last)
        # A level that cuts through the data's periods, as months do weeks, is dated by its days.
        months = (_MONTH.start(_MONTH.index(first)) == first) & (last > first)
        months &= _MONTH.start(_MONTH.index(last) + 1) == last + DAY
        uneven = ((last - first) % size != 0) & (grid.frequency.unit == "day")
        levels = pd.DataFrame({"months": months, "uneven": uneven}).groupby(self.periods["level"])
        by_days = levels["months"].transform("all") | levels["uneven"].transform("any")
        return (
            np.where(by_days, grid.locate(first), starts),
            np.where(by_days, grid.locate(last + DAY), ends + 1),
        )

    def forecasts_of(self, other: "StoredPlan") -> Floats:
        """Another plan's forecasts for these series and periods, with NaN where it has none."""
        rows, periods = other.rows_of(self.keys), other._periods_of(self)
        padded = np.pad(other.columns["forecast"], (0, 1), constant_values=np.nan)
        return np.asarray(padded[rows[:, None], periods])

    def rows_of(self, keys: pd.DataFrame) -> Ints:
        """This plan's row for each of `keys`, or -1."""
        if set(keys.columns) != set(self.keys.columns):
            raise InputError(
                f"The plans have different keys: {listed(keys.columns) or 'none'} and "
                f"{listed(self.keys.columns) or 'none'}"
            )
        return match_keys(self.keys, keys)

    def _periods_of(self, other: "StoredPlan") -> Ints:
        """This plan's period with the dates of each of the other's, or -1."""
        own, wanted = (
            pd.DataFrame({"first": instants(plan.first), "last": instants(plan.last)})
            for plan in (self, other)
        )
        return match_keys(own, wanted)


def instants(times: Times) -> Ints:
    """Local times, but for the hour that comes twice when clocks go back."""
    if times.real is None or not (times.local % DAY).any():
        return times.by_row
    return times.real[times.cells.codes]


def _positions(times: Times, grid: Grid) -> Floats:
    """The period of the grid that holds each time."""
    if grid.counts_real_time != (times.real is not None and grid.frequency.unit == "second"):
        return np.floor(grid.locate(times.by_row))
    return (period_numbers(times, grid.frequency) - grid.first)[times.cells.codes].astype(float)
