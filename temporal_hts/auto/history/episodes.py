"""An episode at the very end of a steady history, which is too recent to be read as a shock.

It is a stock-out or a promotion that is only just over, or demand that moved in time: a backlog
that was shipped at once, or a stockpile and the lull after it. Left in, it passes for a new level.
"""

import math
from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.compute.medians import insert, middle
from temporal_hts.metrics import known_mean
from temporal_hts.models.changes.notes import dated_note
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import week_and_year
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import (
    BRISK,
    EPISODE_ECHO,
    EPISODE_EDGE,
    EPISODE_EVIDENCE,
    EPISODE_FLOOR,
    EPISODE_MONTHS,
    EPISODE_WEEKS,
    LEAST_EPISODE,
)

_KINDS = ("a slump that has just ended", "a burst that has just ended", "demand that moved in time")
_SLUMP, _BURST, _MOVED = range(3)
_MONTHS = 12


def without_latest_episode(batch: Batch) -> Cleaned:
    """Set it aside. Something like it a year before makes it a part of the season."""
    week, year = week_and_year(batch.season_length)
    window = EPISODE_MONTHS if year == _MONTHS else EPISODE_WEEKS * week
    few = batch.whole & (known_mean(batch.values[:, -window:]) < BRISK)  # too few units to tell
    rows = np.flatnonzero(
        batch.nonnegative & ~few & (batch.values.shape[1] - batch.first >= window)
    )
    if week > 7 or year < _MONTHS or len(rows) == 0:
        return Cleaned(batch)
    found = np.zeros((3, len(batch)), np.int64)
    _find(batch.values, rows, window, week, week * round(year / week), found)
    starts, stops, kinds = found
    if not stops.any():
        return Cleaned(batch)
    periods, notes = np.arange(batch.values.shape[1]), []
    values = np.where(
        (starts[:, None] <= periods) & (periods < stops[:, None]), np.nan, batch.values
    )
    for kind, name in enumerate(_KINDS):
        own = np.flatnonzero((stops > 0) & (kinds == kind))
        detail = f"{name} is set aside: {{date}}"
        notes += dated_note(batch, "shock", detail, own, starts[own], stops[own] - 1)
    return Cleaned(replace(batch, values=values), notes)


@helper
def _read_ratios(y: Floats, week: int, scratch: Floats, ratios: Floats) -> None:
    """Each value over the median of its weekday. It is NaN if that is zero, or hardly known."""
    for day in range(week):
        seen = 0
        for t in range(day, len(y), week):
            if not math.isnan(y[t]):
                insert(scratch, seen, y[t])
                seen += 1
        usual = middle(scratch, seen) if 2 * seen * week > len(y) else 0.0
        for t in range(day, len(y), week):
            ratios[t] = y[t] / usual if usual > 0 else np.nan


@helper
def _within(ratio: float, factor: float) -> bool:
    return 1 / factor < ratio < factor


@helper
def _strongest_run(ratios: Floats, first: int, edge: float) -> tuple[int, int, int]:
    """The run in which periods beyond `edge` times the usual most outnumber the others."""
    best = start = stop = total = 0
    for t in range(first, len(ratios)):
        if not math.isnan(ratios[t]):
            first = first if total else t
            total = max(total + (-1 if _within(ratios[t], edge) else 1), 0)
            if total > best:
                best, start, stop = total, first, t + 1
    return best, start, stop


@helper
def _means(ratios: Floats, start: int, stop: int) -> tuple[float, float, int]:
    """The mean of some ratios, the mean square of their logarithms, and how many are known."""
    total = squares = 0.0
    seen = 0
    for t in range(start, stop):
        if not math.isnan(ratios[t]):
            total, seen = total + ratios[t], seen + 1
            squares += math.log(max(ratios[t], EPISODE_FLOOR)) ** 2
    return total / seen, squares / seen, seen


@helper
def _kind(ratios: Floats, start: int, stop: int, week: int, monthly: bool) -> int:
    """What a run is, against the level just before it, or -1 if it is no episode."""
    mean, size, _ = _means(ratios, start, stop)
    _, noise, before = _means(ratios, 0, start)
    if 4 * before < len(ratios) or size < EPISODE_EVIDENCE**2 * noise:
        return -1
    level = _means(ratios, max(start - 3 * week, 0), start)[0]
    low = high = False
    for t in range(start, stop):
        low, high = low or ratios[t] * EPISODE_EDGE <= 1, high or ratios[t] >= EPISODE_EDGE
    since, _, later = _means(ratios, stop, len(ratios))
    # A longer lull that is still going on may be the end, after a clearance.
    lasting = later == 0 and ratios[stop - 1] < 1 and stop - start > max(week, 3)
    if low and high and not lasting and _within(mean / level, EPISODE_EDGE):
        return _MOVED
    over = later >= min(week, 2) and _within(since / level, EPISODE_ECHO)
    if monthly or not over or _within(mean / level, LEAST_EPISODE):  # a month on, it is a shock
        return -1
    return _BURST if mean > 1 else _SLUMP


@kernel
def _find(y: Floats, rows: Ints, window: int, week: int, year: int, found: Ints) -> None:
    """`found` gets each episode's start, stop and kind."""
    slack = -(-year // _MONTHS)  # by which a feast such as Easter moves
    ratios, scratch, offset = np.empty(window), np.empty(window), y.shape[1] - window
    for row in rows:
        _read_ratios(y[row, offset:], week, scratch, ratios)
        strength, start, stop = _strongest_run(ratios, 0, EPISODE_EDGE)
        brief, recent = 2 * (stop - start) < window, window - stop < 3 * week
        if not (brief and recent and strength >= (3 if week > 1 else 2)):
            continue
        kind = _kind(ratios, start, stop, week, year == _MONTHS)
        if kind < 0:
            continue
        if offset + start > year:
            then = offset - year + slack
            known = ratios[max(-then, 0) :]
            _read_ratios(y[row, max(then, 0) : then + window], week, scratch, known)
            near = max(len(known) - (window - start) - 2 * slack, 0)
            if 2 * _strongest_run(known, near, EPISODE_ECHO)[0] >= strength:
                continue
        found[0, row], found[1, row], found[2, row] = offset + start, offset + stop, kind
