"""The calendar as sparse terms: each is a set of days, summed into the periods of a grid.

A term occurs many times, such as once a year. Its effect is believed as far as its occurrences
agree, so the entries of each occurrence are kept together.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import MONDAY, MONTHS, WEEKDAYS
from temporal_hts.calendar.grid import Grid
from temporal_hts.calendar.holidays import Occasion
from temporal_hts.panel.occasions import days_of
from temporal_hts.tuning.effects import DATE_ALIAS, TERM_PRIORS


class Family(NamedTuple):
    """Terms that are alike before the data is seen.

    Attributes:
        chance: That one of them has an effect.
        least: The occurrences that one must have had to be given an effect.
        degrees: The degrees of freedom of its error, for each occurrence.
        monthly: Whether they recur each month, as opposed to each year or at the user's dates.
    """

    name: str
    chance: float
    least: int
    degrees: float
    monthly: bool = False


def _family(name: str, *, monthly: bool = False) -> Family:
    return Family(name, *TERM_PRIORS[name], monthly)


EVENT = _family("event")
DAY_OFF = _family("any holiday")
HOLIDAY = _family("holiday")
NEAR = _family("day near a holiday")
AROUND = _family("day in the week around a holiday")
SPAN = _family("week around a holiday")
MONTH_EDGE = _family("turn of the month", monthly=True)
MONTH_DAY = _family("day of the month", monthly=True)
MONTH_SPAN = _family("days of the month", monthly=True)
DATE = _family("date")
DATE_SPAN = _family("week of dates")
WEEKDAY = _family("weekday of a month")
OF_OCCASIONS = EVENT, DAY_OFF, HOLIDAY, NEAR, AROUND, SPAN
FAMILIES = *OF_OCCASIONS, MONTH_EDGE, MONTH_DAY, MONTH_SPAN, DATE, DATE_SPAN, WEEKDAY

_NEAR = range(-3, 3)
_AROUND = range(-7, 8)
_SPANS = {
    "the 3 days before": range(-3, 0),
    "the week before": range(-7, 0),
    "the second week before": range(-14, -7),
    "the week from": range(7),
    "the week after": range(1, 8),
}
_EVENT_ALIAS = 1e6  # an event that the caller named gets all of an effect that it could explain
_MARGIN = 45  # days around the periods, so that windows and months are whole


class _Days(NamedTuple):
    """Some terms of one family. The arrays have an entry for each day of each term."""

    family: Family
    names: Sequence[str]
    terms: Ints
    days: Ints
    occurrences: Ints


@dataclass(frozen=True, eq=False)
class Terms:
    """Terms by periods, in compressed rows.

    Attributes:
        families: Each term's place in `FAMILIES`.
        edges: Where each term's entries begin.
        periods, shares: For each entry, its period, and how much of it the term's days make up.
            The most that a term can make up counts as 1.
        closes: Whether each entry is the last of an occurrence.
        lengths: The days in one occurrence of each term.
    """

    names: pd.Index
    families: Ints
    edges: Ints
    periods: Ints
    shares: Floats
    closes: Mask
    lengths: Floats

    @classmethod
    def of(cls, grid: Grid, positions: Ints, occasions: Sequence[Occasion] = ()) -> "Terms":
        """The terms of some consecutive periods."""
        if in_months(grid):
            return _of_months(grid, positions, occasions)
        return cls.of_days(*days_of(grid, positions), occasions)

    @classmethod
    def of_days(cls, starts: Ints, stops: Ints, occasions: Sequence[Occasion]) -> "Terms":
        """The terms of periods that are shorter than months, given the days that bound them."""
        days = np.arange(starts.min() - _MARGIN, stops.max() + _MARGIN)
        days_off = [own.days for own in occasions if own.kind in ("holiday", "day in lieu")]
        by_day = bool((stops - starts).max() == 1)
        sets = [
            # Which day of a week a holiday falls on, or is moved to, is lost in the week's total.
            *list(_days_off(occasions))[: None if by_day else 1],
            *_occasion_days([own for own in occasions if by_day or own.kind != "day in lieu"]),
            *_month_days(days, np.concatenate([days[:0], *days_off])),
            *_year_days(days, by_day=by_day),
        ]
        return _summed(sets, starts, stops)

    @classmethod
    def none(cls) -> "Terms":
        return _summed([], np.zeros(1, np.int64), np.ones(1, np.int64))

    def places_in(self, names: pd.Index) -> Ints:
        """Where each term is among other terms' names, or -1."""
        firsts = np.flatnonzero(~names.duplicated())
        return np.asarray(np.append(firsts, -1)[names[firsts].get_indexer(self.names)])

    @cached_property
    def owners(self) -> Ints:
        """The term of each entry."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.edges))

    def shared(self, effects: Floats) -> Floats:
        """Series by terms, with each effect shared among the terms that no history tells apart.

        A week that peaked once may have owed that to any of its days, and next year they fall in
        two weeks. Sharing averages over those explanations, where a fit would commit to one.
        """
        groups, weights = self._aliases
        terms = np.arange(len(groups))
        totals = effects @ sparse.csr_array((np.ones(len(groups)), (terms, groups)))
        return np.asarray(totals[:, groups] * weights / np.bincount(groups, weights)[groups])

    @cached_property
    def _aliases(self) -> tuple[Ints, Floats]:
        """A number for each set of terms with the same entries, and each term's weight in it."""
        entries = pd.util.hash_array(self.periods + self.shares.round(6) / 2)
        digests = np.zeros(len(self.names), np.uint64)
        np.add.at(digests, self.owners, entries)
        kinds = [self.of_family(EVENT), self.of_family(DATE, DATE_SPAN)]
        return pd.factorize(digests)[0], self.lengths * np.select(
            kinds, [_EVENT_ALIAS, DATE_ALIAS], 1.0
        )

    def of_family(self, *families: Family) -> Mask:
        return np.isin(self.families, [FAMILIES.index(family) for family in families])

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats, Mask]:
        """What kernels take."""
        return self.edges, self.periods, self.shares, self.closes


def in_months(grid: Grid) -> bool:
    """Whether the periods are months or longer, so that their season holds every fixed date."""
    return grid.frequency.unit == "month"


def _of_months(grid: Grid, positions: Ints, occasions: Sequence[Occasion]) -> Terms:
    """Events, and the holidays that move between months.

    As in X-13, a holiday's term is its departure from the share that is usual in each month, which
    leaves the season what it was.
    """
    every, period = np.arange(max(positions[-1] + 1, grid.length)), grid.frequency.season_length
    moving = [own for own in occasions if own.kind == "event" or _moves(own)]
    terms = _summed(list(_occasion_days(moving)), *days_of(grid, every))
    shares = np.zeros((len(terms.names), len(every)))
    shares[terms.owners, terms.periods] = terms.shares
    holidays = ~terms.of_family(EVENT)
    for phase in range(min(period, grid.length)):
        usual = shares[holidays, phase : grid.length : period].mean(axis=1, keepdims=True)
        shares[holidays, phase::period] -= usual
    shares = shares[:, positions]
    term, periods = (np.array(own) for own in np.nonzero(np.abs(shares) > 1e-9))
    closes = (np.diff(term, append=-1) != 0) | (np.diff(periods, append=-1) != 1)
    edges = np.searchsorted(term, np.arange(len(shares) + 1))
    return replace(terms, edges=edges, periods=periods, shares=shares[term, periods], closes=closes)


def _occasion_days(occasions: Sequence[Occasion]) -> Iterator[_Days]:
    for own in occasions:
        if len(own.days) == 0:
            continue
        begins = np.diff(own.days, prepend=own.days[0] - 2) > 1
        family = EVENT if own.kind == "event" else HOLIDAY
        yield _Days(family, [own.name], 0 * own.days, own.days, np.cumsum(begins))
        if own.kind == "day in lieu":
            continue
        firsts = own.days[begins]
        if not begins.all() and own.kind == "event":  # its days after the first are its own
            lasts = own.days[np.roll(begins, -1)]
            yield _windows(NEAR, {f"the day before {own.name}": [-1]}, firsts)
            yield _windows(NEAR, {f"the day after {own.name}": [1]}, lasts)
            continue
        offsets = {
            f"{own.name} {offset:+}": [offset] for offset in _AROUND if offset or not begins.all()
        }
        yield _windows(NEAR, {n: at for n, at in offsets.items() if at[0] in _NEAR}, firsts)
        yield _windows(AROUND, {n: at for n, at in offsets.items() if at[0] not in _NEAR}, firsts)
        yield _windows(SPAN, {f"{words} {own.name}": at for words, at in _SPANS.items()}, firsts)


def _moves(holiday: Occasion) -> bool:
    """Whether a holiday follows the moon, as opposed to a date or a weekday near one."""
    firsts = holiday.days[np.diff(holiday.days, prepend=holiday.days[:1] - 2) > 1]
    gaps = np.diff(firsts)
    return holiday.kind != "day in lieu" and bool((np.abs(gaps[gaps > 300] - 365) > 8).any())


def _days_off(occasions: Sequence[Occasion]) -> Iterator[_Days]:
    """What all holidays have in common, which is all there is to go by for a new one."""
    holidays, in_lieu = (
        np.unique(
            np.concatenate([np.empty(0, np.int64), *(o.days for o in occasions if o.kind == kind)])
        )
        for kind in ("holiday", "day in lieu")
    )
    off = np.union1d(holidays, in_lieu)
    weekday = (off - MONDAY) % 7
    moved = np.isin(off, (in_lieu[:, None] + np.arange(-3, 4))) & ~np.isin(off, in_lieu)
    mondays, fridays = off[weekday == 0], off[weekday == 4]
    working = off[(weekday < 5) & ~moved]
    sets = {
        "a holiday on a working day": working,
        "a holiday on a Saturday": off[weekday == 5],
        "a holiday on a Sunday": off[weekday == 6],
        "a holiday that was moved": off[(weekday < 5) & moved],
        "the day before a holiday": np.setdiff1d(working - 1, off),
        "the day after a holiday": np.setdiff1d(working + 1, off),
        "a day between a holiday and a weekend": np.setdiff1d(
            np.r_[off[weekday == 1] - 1, off[weekday == 3] + 1], off
        ),
        "a long weekend": np.setdiff1d(
            np.r_[mondays - 2, mondays - 1, fridays + 1, fridays + 2], off
        ),
    }
    for name, days in sets.items() if len(off) else ():
        yield _Days(DAY_OFF, [name], 0 * days, days, np.cumsum(np.diff(days, prepend=0) > 1))


def _month_days(days: Ints, days_off: Ints) -> Iterator[_Days]:
    dates = pd.DatetimeIndex(days.astype("M8[D]"))
    day, month = dates.day.to_numpy(np.int64), np.cumsum(dates.day == 1)
    names = [f"day {n} of the month" for n in range(1, 31)]
    yield _Days(MONTH_DAY, names, day[day < 31] - 1, days[day < 31], month[day < 31])
    firsts = days[day == 1]
    edges = {"the last day of the month": [-1], "the day before the month's last": [-2]}
    yield _windows(MONTH_EDGE, edges, firsts)
    working = days[((days - MONDAY) % 7 < 5) & ~np.isin(days, days_off)]
    for name, before, steps in (
        ("the first working day of the month", 0, 0),
        ("the last working day of the month", 0, -1),
        ("the working day before the month's last", 0, -2),
        ("the last working day by the 15th", 15, -1),
        ("the last working day by the 25th", 25, -1),
    ):
        places = np.searchsorted(working, firsts + before) + steps
        yield _windows(
            MONTH_EDGE, {name: [0]}, working[places[(places >= 0) & (places < len(working))]]
        )
    spans = {f"days {n + 1} to {n + 5} of the month": range(n, n + 5) for n in range(0, 25, 2)}
    spans |= {f"the last {n} days of the month": range(-n, 0) for n in (3, 5)}
    spans |= {f"the first {n} days of the month": range(n) for n in (3, 10, 15)}
    yield _windows(MONTH_SPAN, spans, firsts)


def _year_days(days: Ints, *, by_day: bool) -> Iterator[_Days]:
    dates = pd.DatetimeIndex(days.astype("M8[D]"))
    year, month, day = (part.to_numpy(np.int64) for part in (dates.year, dates.month, dates.day))
    leap_year = pd.date_range("2000-01-01", "2000-12-31")
    names = [f"{own.day} {MONTHS[own.month - 1].title()}" for own in leap_year]
    date = np.searchsorted(32 * leap_year.month + leap_year.day, 32 * month + day)
    yield _Days(DATE, names, date, days, year)
    if by_day:
        ordinals = ("first", "second", "third", "fourth")
        names = [
            f"the {ordinal} {weekday.title()} of {name.title()}"
            for name in MONTHS
            for ordinal in ordinals
            for weekday in WEEKDAYS
        ]
        term = 28 * (month - 1) + (day - 1) // 7 * 7 + (days - MONDAY) % 7
        yield _Days(WEEKDAY, names, term[day <= 28], days[day <= 28], year[day <= 28])
    else:
        names = [f"the week from {name}" for name in names]
        week = (days[:, None] + np.arange(7)).ravel()
        yield _Days(DATE_SPAN, names, date.repeat(7), week, year.repeat(7))


def _windows(family: Family, windows: Mapping[str, Sequence[int]], anchors: Ints) -> _Days:
    """A term for each named set of offsets, which occurs once at each anchor."""
    offsets = np.concatenate([np.asarray(own) for own in windows.values()])
    terms = np.repeat(np.arange(len(windows)), [len(own) for own in windows.values()])
    days = (offsets[:, None] + anchors).ravel()
    occurrences = np.tile(np.arange(len(anchors)), len(offsets))
    return _Days(family, list(windows), terms.repeat(len(anchors)), days, occurrences)


def _summed(sets: list[_Days], starts: Ints, stops: Ints) -> Terms:
    """Terms by day as terms by period. A day may lie in no period, in one, or in many."""
    sets = sorted(sets, key=lambda own: FAMILIES.index(own.family))
    sizes, none = [len(own.names) for own in sets], np.empty(0, np.int64)
    offsets = np.cumsum([0, *sizes])
    term = np.concatenate([none, *(own.terms + offsets[i] for i, own in enumerate(sets))])
    day = np.concatenate([none, *(own.days for own in sets)])
    occurrence = np.concatenate([none, *(own.occurrences for own in sets)])
    longest = np.ones(offsets[-1])
    if len(term):
        kinds, lengths = np.unique(term * 2**32 + occurrence, return_counts=True)
        np.maximum.at(longest, kinds >> 32, lengths)
    first = np.searchsorted(stops, day, "right")
    count = np.maximum(np.searchsorted(starts, day, "right") - first, 0)
    period = np.repeat(first - np.cumsum(count) + count, count) + np.arange(count.sum())
    cells, at, days = np.unique(
        term.repeat(count) * len(starts) + period, return_index=True, return_counts=True
    )
    (term, period), occurrence = np.divmod(cells, len(starts)), occurrence.repeat(count)[at]
    closes = (np.diff(term, append=-1) != 0) | (np.diff(occurrence, append=-1) != 0)
    most = np.minimum(longest[term], (stops - starts)[period])
    return Terms(
        names=pd.Index([name for own in sets for name in own.names], dtype=object),
        families=np.repeat(np.array([FAMILIES.index(own.family) for own in sets], np.int64), sizes),
        edges=np.searchsorted(term, np.arange(offsets[-1] + 1)),
        periods=period,
        shares=np.minimum(days / most, 1.0),
        closes=closes,
        lengths=longest,
    )
