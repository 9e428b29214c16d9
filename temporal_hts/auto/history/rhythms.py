"""Standing orders: demand that comes in every so many periods, or on the same days of each month.

Only the periods in which an order was due are fitted. The others are forecast at the rate of their
stray sales, which is often zero.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.auto.history.closures import Phases, divided, every
from temporal_hts.calendar.frequency import DAY, Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.compute.jit import kernel
from temporal_hts.metrics import known_mean
from temporal_hts.models.changes.notes import periods
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import week_and_year
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import (
    LEAST_ORDER_MONTHS,
    MOST_MISSED_ORDERS,
    MOST_ORDER_DAYS,
    RHYTHM_EVIDENCE,
    STRAY_SALE,
)

_DAYS = 31  # the most in a month. One more phase holds the days that are not counted
_EVERY_DAY, _WORKING = "1111111", "1111100"  # from Monday on


@dataclass(frozen=True, eq=False)
class _Rhythm:
    """The series that keep to one cycle, the phases in which each is `due`, and its note."""

    rows: Ints
    due: Mask
    phases: Phases
    detail: str
    counts: Ints

    def __call__(self, batch: Batch) -> Cleaned:
        if len(self.rows) == 0:
            return Cleaned(batch)
        y, past = batch.values[self.rows], self.phases(np.arange(batch.values.shape[1]))
        strays, ordered = (np.where(own[:, past], y, np.nan) for own in (~self.due, self.due))
        ratios = np.where(self.due, 1.0, (known_mean(strays) / known_mean(ordered))[:, None])
        cleaned = divided(batch, self.rows, ordered, ratios[:, past], ratios, self.phases)
        return replace(cleaned, notes=[Note("rhythm", self.detail, self.rows, self.counts)])


def in_rhythm(batch: Batch) -> Cleaned:
    """The rhythm is the greatest common divisor of the waits between orders."""
    rows, orders = _orders(batch, 2 / 3)
    intervals = np.zeros(len(rows), np.int64)
    if len(rows):
        _common_waits(orders, intervals)
    cleaned, positions = Cleaned(batch), np.arange(orders.shape[1])
    detail = f"is ordered once in {periods(batch)}, and is forecast for those dates"
    for interval in np.unique(intervals[intervals > 1]).tolist():
        own = np.flatnonzero(intervals == interval)
        due = np.arange(interval) == orders[own].argmax(axis=1)[:, None] % interval
        clear = _evidence(batch.values[rows[own]], orders[own], due[:, positions % interval]) > 0
        own, due = own[clear], due[clear]
        cleaned = cleaned.then(_Rhythm(rows[own], due, every(interval), detail, intervals[own]))
    return cleaned


def in_monthly_rhythm(batch: Batch) -> Cleaned:
    """For data by day. Days, or working days, are counted from either end of each month."""
    grid, by_day = batch.grid, week_and_year(batch.season_length)[0] in (5, 7)
    if grid is None or not grid.dated or not by_day or batch.regressors:
        return Cleaned(batch)
    rows, orders = _orders(batch, MOST_ORDER_DAYS / _DAYS)
    if len(rows) == 0:
        return Cleaned(batch)
    ways = [partial(_days_of_month, grid, *way) for way in product((_EVERY_DAY, _WORKING), (0, 1))]
    evidence = np.zeros((len(ways), len(rows)))
    due = np.zeros((*evidence.shape, _DAYS + 1), bool)
    series, times = np.nonzero(orders)
    for way, phases in enumerate(ways):
        days = phases(np.arange(orders.shape[1]))
        due[way, series, days[times]] = True
        own = np.flatnonzero((due[way].sum(axis=1) <= MOST_ORDER_DAYS) & ~due[way, :, _DAYS])
        evidence[way, own] = _evidence(batch.values[rows[own]], orders[own], due[way, own][:, days])
    counts, evidence = due.sum(axis=2), evidence * _at_least_quarterly(orders, grid)
    evidence -= _log_choose(_DAYS + 1, counts)  # since any set of so many days would have done
    cleaned = Cleaned(batch)
    detail = "is ordered only on {count} {day|days} of the month, and is forecast for those dates"
    for way, phases in enumerate(ways):
        best = (evidence.argmax(axis=0) == way) & (evidence[way] > 0)
        cleaned = cleaned.then(
            _Rhythm(rows[best], due[way, best], phases, detail, counts[way, best])
        )
    return cleaned


def _orders(batch: Batch, most: float) -> tuple[Ints, Mask]:
    """The series with an order in under `most` of their periods, and those periods."""
    rows = np.flatnonzero(batch.nonnegative & (batch.lowest < STRAY_SALE * batch.highest))
    y = np.fmax(batch.values[rows], 0)
    y /= batch.highest[rows, None]
    orders = y > STRAY_SALE * (np.einsum("st,st->s", y, y) / y.sum(axis=1))[:, None]
    few = orders.sum(axis=1) < most * batch.observed[rows]
    return rows[few], orders[few]


def _evidence(y: Floats, orders: Mask, due: Mask) -> Floats:
    """The logarithm of the odds against chance, less what is needed.

    Of all the ways in which the orders between the first and the last could have fallen, few keep
    to the periods that are `due`. There is none for orders that have given way to small sales.
    """
    since = ~np.logical_or.accumulate(orders[:, ::-1], axis=1)[:, ::-1]
    between = np.logical_or.accumulate(orders, axis=1) & ~since & ~np.isnan(y)
    seen, allowed, count = (
        np.maximum(x.sum(axis=1) - 2, 0) for x in (between, between & due, orders)
    )
    lapsed = (since & due).sum(axis=1) * count > MOST_MISSED_ORDERS * allowed
    lapsed &= (since & (y > 0)).any(axis=1)
    return ~lapsed * (_log_choose(seen, count) - _log_choose(allowed, count) - RHYTHM_EVIDENCE)


def _log_choose(n: Ints | int, k: Ints) -> Floats:
    return np.asarray(-np.log1p(n) - special.betaln(n - k + 1, k + 1))


def _at_least_quarterly(orders: Mask, grid: Grid) -> Mask:
    """On average. A fair that fills the same week each year is a season, and no standing order."""
    months = Frequency("month").index(grid.starts(np.arange(orders.shape[1])))
    ordered = np.logical_or.reduceat(orders, np.unique(months, return_index=True)[1], axis=1)
    ordering = Demands(ordered.astype(np.float64))
    return np.asarray(
        (ordering.count >= LEAST_ORDER_MONTHS) & (ordering.active <= 3 * ordering.count)
    )


def _days_of_month(grid: Grid, weekdays: str, end: int, positions: Ints) -> Ints:
    """How many of the `weekdays` lie between each day and its month's start (0) or `end` (1)."""
    days = (grid.starts(positions) // DAY).astype("M8[D]")
    edges = (days.astype("M8[M]") + end).astype("M8[D]")
    counts = np.busday_count(days + 1 if end else edges, edges if end else days, weekmask=weekdays)
    return np.where(np.is_busday(days, weekmask=weekdays), counts, _DAYS)


@kernel
def _common_waits(orders: Mask, intervals: Ints) -> None:
    for row in range(len(orders)):
        last = -1
        for t in range(orders.shape[1]):
            if orders[row, t] and intervals[row] != 1:
                intervals[row], last = math.gcd(intervals[row], (t - last) * (last >= 0)), t
