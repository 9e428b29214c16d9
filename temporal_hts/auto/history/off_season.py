"""Find the times of year in which a series is shut, from as few as two seasons.

The last years are laid on top of each other. An off season is an arc of the year that was quiet in
all of them, where chance could not have left it so, and whose quiet spells began and ended at
about the same time each year, as those of stock-outs do not.
"""

import math
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import (
    BRISK,
    CHANCE_WAITS,
    CLOSED_ASTRAY,
    CLOSED_EVIDENCE,
    CLOSED_EVIDENCE_IF_FREQUENT,
    CLOSED_EVIDENCE_IF_UNFAILING,
    CLOSED_SEEN_ONCE,
    CLOSED_SEEN_TWICE,
    CLOSED_YEARS,
    FREQUENT_SALES,
    FREQUENT_WAIT,
    LATEST_START,
    SECOND_SEASON,
    STRAY_SALE,
    UNFAILING_RATE,
)

_MISSING, _QUIET, _SOLD = range(3)  # the states of a period


class OffSeasons(NamedTuple):
    """The series that have one.

    Attributes:
        off: By period: the quiet spells as they were.
        closed: By phase of the year: what was quiet in every year.
    """

    rows: Ints
    off: Mask
    closed: Mask


def year_phases(positions: Ints, cycle: float) -> Ints:
    """Which of the cycle's whole number of phases each position falls in."""
    size = round(cycle)
    return np.asarray(np.rint(positions * (size / cycle)).astype(np.int64) % size)


def off_seasons(batch: Batch, year: float) -> OffSeasons:
    length, size = batch.values.shape[1], round(year)
    quiet = batch.nonnegative & (batch.lowest == 0) & (batch.highest > 0)
    rows = np.flatnonzero(quiet & (length - batch.first > year) & (size >= 4))
    off, closed = np.zeros((len(rows), length), bool), np.zeros((len(rows), size), bool)
    found = np.zeros(len(rows), bool)
    if len(rows):
        _find(batch.values, rows, year_phases(np.arange(length), year), year, off, closed, found)
    return OffSeasons(rows[found], off[found], closed[found])


@helper
def _read_states(y: Floats, quarter: int, peaks: Floats, states: Ints) -> None:
    """A sale is a stray one only beside the years on both sides, so that a step makes none."""
    count = -(-len(y) // quarter)
    for block in range(count):
        peak = 0.0
        for t in range(block * quarter, min((block + 1) * quarter, len(y))):
            peak = y[t] if y[t] > peak else peak
        peaks[block] = peak
    for block in range(count):
        before = after = 0.0
        for k in range(5):
            before = max(before, peaks[max(block - k, 0)])
            after = max(after, peaks[min(block + k, count - 1)])
        stray = STRAY_SALE * (
            after if block < 3 else before if block > count - 5 else min(before, after)
        )
        for t in range(block * quarter, min((block + 1) * quarter, len(y))):
            states[t] = (y[t] > stray) + (not math.isnan(y[t]))


@helper
def _fold(states: Ints, phases: Ints, start: int, first: int, sales: Ints, seen: Ints) -> None:
    """The zeros before the `first` sale count only where they may be an off season."""
    for phase in range(len(sales)):
        sales[phase] = seen[phase] = 0
    for t in range(len(states) - 1, start - 1, -1):
        if t < first and sales[phases[t]] > 0:
            break
        sales[phases[t]] += states[t] == _SOLD
        seen[phases[t]] += states[t] != _MISSING


@helper
def _quiet_arcs(sales: Ints, seen: Ints, arcs: Ints) -> int:
    """Fill `arcs` with the start, length, periods and repeats of each run without a sale."""
    size, busy, count, length, periods, repeats = len(sales), 0, 0, 0, 0, 0
    while sales[busy] == 0:
        busy += 1
    for step in range(1, size + 1):
        phase = busy + step - (size if busy + step >= size else 0)
        if sales[phase] == 0:
            length, periods = length + 1, periods + seen[phase]
            repeats += seen[phase] > 1
        elif length:
            arc = arcs[count]
            arc[0], arc[1], arc[2], arc[3] = phase + size - length, length, periods, repeats
            count, length, periods, repeats = count + 1, 0, 0, 0
    return count


@helper
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


@helper
def _close_arcs(sales: Ints, seen: Ints, arcs: Ints, closed: Mask) -> tuple[float, int, int]:
    """Mark the arcs that are too long for chance.

    Returns the evidence for them together, and the other phases' periods with a sale and without.
    """
    size, count = len(sales), _quiet_arcs(sales, seen, arcs)
    hits = periods = longest = shut = 0
    for phase in range(size):
        hits, periods = hits + sales[phase], periods + seen[phase]
    for k in range(count):
        longest = max(longest, arcs[k, 2])
    surprise = -math.log(1 - (hits + 0.5) / (periods - longest + 1))  # of one quiet period
    cost, evidence = math.log(size) + 1, 0.0  # of naming one arc among all
    for k in range(count):
        begin, length, observed, repeats = arcs[k, 0], arcs[k, 1], arcs[k, 2], arcs[k, 3]
        yearly = (
            repeats >= min(CLOSED_SEEN_TWICE * length, size / 12)
            or length >= CLOSED_SEEN_ONCE * size
        )
        if yearly and length >= size // 53 and observed * surprise > cost + 1:
            shut, evidence = shut + observed, evidence - cost
            for phase in range(begin, begin + length):
                closed[phase % size] = True
    if shut:
        evidence += _log_choose(periods, hits) - _log_choose(periods - shut, hits)
    return evidence, hits, periods - shut - hits


@helper
def _mark_spells(
    states: Ints, phases: Ints, closed: Mask, first: int, wait: float, off: Mask
) -> bool:
    """Mark the quiet spells that hold a closed phase.

    Returns whether those between two sales from the `first` on keep to the same dates. A spell of
    over a year is a season that was missed. `wait` is the usual one for a sale in the open season.
    """
    size, begin, shared, own = len(closed), 0, 0, 0
    spells = shut = astray = selling = run = skipped = missed = 0
    for t in range(len(states) + 1):
        if t < len(states) and states[t] != _SOLD:
            if states[t] == _QUIET:
                shared, own = shared + closed[phases[t]], own + 1
                skipped = max(skipped, run * closed[phases[t]] * (first < begin) * (own <= size))
                run = 0 if closed[phases[t]] or not shared else run + 1
            continue
        for earlier in range(begin, t if shared else begin):
            off[earlier] = states[earlier] == _QUIET
        if first < begin and t < len(states):
            if not shared:
                selling += own + 1
            elif t - begin <= size:
                spells, shut, astray = spells + 1, shut + shared, astray + own - shared
            else:
                missed += t - begin
        elif t == len(states) and shared and missed and not spells:
            # A missed year lies between the only two seasons, and the second has closed in turn.
            spells, shut = 1, closed.sum()
            astray, missed = max(missed % size - shut, 0), 0
        begin, shared, own, run = t + 1, 0, 0, 0
    # Of two years, neither may skip a stretch in which the other sold between two closures.
    if len(states) - first < 2 * size and skipped > size / 26 + CHANCE_WAITS * wait:
        return False
    # A year off the shelf is quiet at every date, so it cannot confirm another year's stock-outs.
    seen_once = missed > 0 and len(states) - first - missed < 2 * size
    if seen_once and closed.sum() < CLOSED_SEEN_ONCE * size:
        return False
    # A shutdown moves with the weekdays, and a season with feasts such as Easter.
    most = min(
        CLOSED_ASTRAY * shut + spells * size / 52, CLOSED_ASTRAY * selling + spells * size / 12
    )
    return spells > 0 and astray <= most + CHANCE_WAITS * wait * spells


@helper
def _often_zero(y: Floats, phases: Ints, closed: Mask, start: int) -> bool:
    """Steady sales between two huge yearly promotions are no stray ones."""
    zeros = seen = 0
    for t in range(start, len(y)):
        if closed[phases[t]] and not math.isnan(y[t]):
            zeros, seen = zeros + (y[t] == 0), seen + 1
    return 4 * zeros >= seen


@helper
def _sold_twice(states: Ints, phases: Ints, closed: Mask, start: int, year: float) -> bool:
    """Whether two seasons sold in earnest. A sample order a year before a launch is no season."""
    origin = start
    while not closed[phases[origin]]:
        origin += 1
    best = second = 0.0
    for season in range(-1, CLOSED_YEARS + 1):
        sold = seen = 0
        begin, end = origin + int(season * year), origin + int((season + 1) * year)
        for t in range(max(begin, start), min(end, len(states))):
            sold += states[t] == _SOLD
            seen += states[t] != _MISSING and not closed[phases[t]]
        share = sold / max(seen, 1)
        best, second = max(best, share), max(second, min(best, share))
    return second >= SECOND_SEASON * best


@helper
def _reopen_if_overdue(
    phases: Ints, closed: Mask, sales: Ints, seen: Ints, last: int, off: Mask
) -> None:
    """If the season has not come since the `last` sale, its zeros count, as a sign of an end."""
    due, missed, usual = last, 0, 0
    while due < len(off) and not closed[phases[due]]:
        due += 1
    for phase in range(len(closed)):
        usual += 2 * sales[phase] >= seen[phase] > 0
    for t in range(due, len(off)):
        missed += 2 * sales[phases[t]] >= seen[phases[t]] > 0
    late = due + len(closed) < len(off) or missed >= max(min(LATEST_START * len(closed), usual), 1)
    for t in range(due, len(off) if late else due):
        off[t] &= closed[phases[t]]


@kernel
def _find(
    y: Floats, rows: Ints, phases: Ints, year: float, off: Mask, closed: Mask, found: Mask
) -> None:
    length, size = y.shape[1], closed.shape[1]
    sales, seen = np.empty(size, np.int64), np.empty(size, np.int64)
    states, arcs = np.empty(length, np.int64), np.empty((size, 4), np.int64)
    peaks = np.empty(length)
    start = max(length - int(CLOSED_YEARS * year), 0)
    for i in range(len(rows)):
        _read_states(y[rows[i]], size // 4, peaks, states)
        first, last, total = length, 0, 0.0
        for t in range(start, length):
            if states[t] == _SOLD:
                first, last, total = min(first, t), t, total + y[rows[i], t]
        if last - first < 0.96 * year:
            continue
        _fold(states, phases, start, first, sales, seen)
        evidence, hits, misses = _close_arcs(sales, seen, arcs, closed[i])
        wait, needed = misses / hits, CLOSED_EVIDENCE
        if wait <= FREQUENT_WAIT and total >= BRISK * (hits + misses) and hits >= FREQUENT_SALES:
            needed = CLOSED_EVIDENCE_IF_FREQUENT
        else:
            wait = 0.0
        if misses == 0 and total >= UNFAILING_RATE * hits and (hits >= 4 or first - start < year):
            needed = CLOSED_EVIDENCE_IF_UNFAILING
        found[i] = (
            evidence > needed
            and _often_zero(y[rows[i]], phases, closed[i], start)
            and _sold_twice(states, phases, closed[i], start, year)
            and _mark_spells(states, phases, closed[i], first, wait, off[i])
        )
        if found[i]:
            _reopen_if_overdue(phases, closed[i], sales, seen, last, off[i])
