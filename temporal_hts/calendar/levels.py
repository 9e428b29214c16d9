"""Levels of time, and where their periods begin and end on a grid."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date
from numbers import Integral
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.calendar.frequency import DAY, YEAR, Frequency
from temporal_hts.calendar.grid import Grid, seconds
from temporal_hts.errors import MAX_HORIZON, InputError, check_count, listed

Moment: TypeAlias = str | date | np.datetime64

_USUAL = {"second": "DW", "day": "WM", "weekday": "WM", "month": "QY"}


class Calendar(Protocol):
    """Levels of time whose periods are listed."""

    @property
    def levels(self) -> list[str]:
        """Their names."""

    def get(self, level: str) -> Ints | None:
        """The times at which a level's periods begin, and at which the last one ends."""


@dataclass(frozen=True, eq=False)
class Level:
    """Periods of a `frequency`, or between listed `times`, or else of `factor` grid periods.

    Attributes:
        name: The level as the caller spelled it.
        factor: The mean number of grid periods in one of this level's.
    """

    name: str
    factor: float
    frequency: Frequency | None = None
    times: Ints | None = None

    @property
    def counted(self) -> bool:
        """Whether periods are counted from the end of the data, and not read from a calendar."""
        return self.frequency is None and self.times is None

    def boundaries(self, grid: Grid, low: int, high: int) -> Ints:
        """The local times of the edges that `edges` places."""
        begin, end = grid.starts(np.array([low, high]))
        if self.frequency is not None:
            first, last = self.frequency.index(np.array([begin, end - 1]))
            return self.frequency.start(np.arange(first, last + 2))
        assert self.times is not None
        needed = grid.length if high > grid.length else low  # history may go back further
        if self.times[-1] < end or self.times[0] > grid.starts(np.array([needed]))[0]:
            span = " to ".join(
                str(np.datetime64(int(t), "s"))[:10] for t in self.times[[0, -1]] - [0, 1]
            )
            raise InputError(
                f"The calendar has level {self.name!r} from {span}, which does not cover "
                f"{grid.label(needed)} to {grid.label(high - 1)}"
            )
        first = max(int(np.searchsorted(self.times, begin, "right")) - 1, 0)
        return self.times[first : np.searchsorted(self.times, end) + 1]

    def edges(self, grid: Grid, low: int, high: int) -> Floats:
        """The edges of every period that overlaps positions `low` to `high`, as positions."""
        if not self.counted:
            return np.unique(grid.locate(self.boundaries(grid, low, high)))
        first = math.floor((low - grid.length) / self.factor)
        last = math.ceil((high - grid.length) / self.factor)
        return grid.length + np.arange(first, last + 1) * float(self.factor)

    def season_length(self, grid: Grid, season: int) -> int:
        """The season of this level, where the grid's own is `season`."""
        if self.factor > 1 and grid.dated and not season % self.factor == 0 < season - self.factor:
            for cycle in (7 * DAY, YEAR):
                count = cycle / (self.factor * grid.frequency.seconds)
                if 1.5 < count < 60 and abs(count / round(count) - 1) < 0.01:
                    return round(count)
        return int(season // self.factor) if season % self.factor == 0 else 1


def read_level(name: object, grid: Grid, calendar: Calendar | None = None) -> Level:
    """A period name, a level of the caller's calendar, or a whole factor."""
    text = str(getattr(name, "freqstr", name)).strip()
    times = None if calendar is None else calendar.get(text)
    if times is None and (isinstance(name, Integral) or text.lstrip("-").isdigit()):
        factor = name if isinstance(name, Integral) else int(text)
        return Level(text, check_count("A level's factor", factor, most=MAX_HORIZON))
    if not grid.dated:
        raise InputError(f"Level {text!r} needs dated data. Use whole factors, as in [1, 3, 12]")
    own = grid.frequency
    if times is not None:
        level = Level(text, float(np.diff(times).mean()) / own.seconds, times=times)
    else:
        frequency = _frequency(name, calendar)
        if frequency.same_length(own) and (not frequency.anchored or frequency == own):
            return Level(text, 1)
        if own.unit == "weekday" and frequency == Frequency("day"):
            return Level(text, 1)
        if frequency.unit == own.unit == "day" and own.size % 7 == 0 and not frequency.anchored:
            frequency = Frequency("day", frequency.size, own.phase)  # as the data's own weeks
        level = Level(text, round(frequency.seconds / own.seconds, 9), frequency)
    if level.factor < 1:
        raise InputError(f"Level {text!r} is finer than the data, which is by {own.name}")
    return level


def _frequency(name: object, calendar: Calendar | None) -> Frequency:
    try:
        return Frequency.parse(name)
    except InputError as error:
        if calendar is None:
            raise
        raise InputError(
            f"The calendar has no level {name!r}, only {listed(calendar.levels)}, and {error}"
        ) from None


def read_levels(names: object, grid: Grid, calendar: Calendar | None = None) -> list[Level]:
    """Levels from the finest to the coarsest."""
    levels = [read_level(name, grid, calendar) for name in _one_by_one(names)]
    levels.sort(key=lambda level: level.factor)
    if not levels:
        raise InputError("levels is empty")
    seen: dict[Hashable, str] = {}
    for level in levels:
        identity = (level.factor, level.frequency, None if level.times is None else level.name)
        if identity in seen:
            raise InputError(f"Levels {seen[identity]!r} and {level.name!r} are the same")
        seen[identity] = level.name
    return levels


def _one_by_one(names: object) -> list[object]:
    """The names in "D,W,M" or in a list, or the one name."""
    if isinstance(names, str):
        return list(names.split(","))
    return list(names) if isinstance(names, Sequence | np.ndarray) else [names]


def usual_levels(grid: Grid, season: int) -> list[Level]:
    """The grid's own level, and the usual coarser ones of which it holds three periods."""
    own = grid.frequency
    names: Sequence[str | int] = [season] if not grid.dated else _USUAL[own.unit]
    if own.unit == "day" and own.size > 1:
        names = "MQ"
    coarser = [
        name for name in names if not grid.dated or Frequency.parse(name).seconds > own.seconds
    ]
    levels = [read_level(name, grid) for name in coarser]
    return [Level(own.name, 1), *(x for x in levels if 1 < x.factor <= grid.length / 3)]


class Periods(NamedTuple):
    """Periods of one level: their edges as positions, and their first and last dates."""

    starts: Floats
    stops: Floats
    first: pd.Index
    last: pd.Index


def periods_between(level: Level, grid: Grid, low: int, high: int) -> Periods:
    """The periods that end after position `low` and by `high`.

    They are dated by their first and last period of the grid or, if they cut through those (as
    months do through weeks), by their own first and last day.
    """
    edges = level.edges(grid, low, high)
    count = int((edges[1:] <= high).sum())
    starts, stops = edges[:count], edges[1 : count + 1]
    weekly = grid.frequency.unit == "day" and grid.frequency.size > 1
    by_month = level.frequency is not None and level.frequency.unit == "month"
    if not ((edges % 1).any() or (weekly and by_month)):
        dates = grid.labels(starts.astype(np.int64)), grid.labels(stops.astype(np.int64) - 1)
        return Periods(starts, stops, *dates)
    times = level.boundaries(grid, low, high)
    return Periods(starts, stops, grid.dates(times[:count]), grid.dates(times[1 : count + 1] - DAY))


def span_grid(start: Moment, end: Moment, names: object, calendar: Calendar | None) -> Grid:
    """The periods of the finest of the named levels, from the one at `start` to that at `end`."""
    named = [
        n
        for n in _one_by_one(names)
        if not isinstance(n, Integral) and (calendar is None or calendar.get(str(n)) is None)
    ]
    if not named:
        raise InputError("levels must name the finest period, as in ['D', 'W', 'M']")
    frequency = min((_frequency(name, calendar) for name in named), key=lambda f: f.seconds)
    try:
        dates = pd.DatetimeIndex([pd.Timestamp(start), pd.Timestamp(end)])
    except (TypeError, ValueError) as error:
        raise InputError(f"start and end must be dates: {error}") from error
    if dates.hasnans or dates[0] > dates[1]:
        raise InputError(f"start must not be after end, but they are {start!r} and {end!r}")
    times = seconds(dates if frequency.unit == "second" else dates.tz_localize(None))
    first, last = (int(number) for number in frequency.index(times))
    check_count("The number of periods", last - first + 1, most=MAX_HORIZON)
    return Grid(frequency, first, last - first + 1, zone=dates.tz)
