"""Passing shocks: a slump or a burst that came once, and ended.

A spell is a run of buckets on one side of the baseline. It is a shock if it is far beyond the
noise, if the series came back from it, if it has no rival among the series' other spells, as a
promotion would have, and if nothing like it happened at that time of the year before or after.
"""

import math
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.compute.medians import median
from temporal_hts.models.changes.view import View, change_over, in_other_years, mean_between, spread
from temporal_hts.models.cycles import LEAST_CYCLES
from temporal_hts.tuning.history import (
    LEAST_SHOCK,
    OWN_SHARE,
    SHOCK_EDGE,
    SHOCK_EVIDENCE,
    SHOCK_EVIDENCE_IN_WEEKS,
    SHOCK_RIVAL,
    SURE_CYCLES,
)

_MOST = 2  # shocks in each direction, as with two lockdowns


class Shocks(NamedTuple):
    """A row for each: the series, the positions that it spans, and whether it was a burst."""

    rows: Ints
    starts: Ints
    stops: Ints
    bursts: Mask


def find_shocks(y: Floats, view: View) -> tuple[Shocks, Mask]:
    """The shocks, and the view's buckets that they cover."""
    found = np.zeros((len(view.rows), 2 * _MOST, 2), np.int64)
    covered = np.zeros(view.times.shape, bool)
    _find(y, view, found, covered)
    series, slot = np.nonzero(found[:, :, 1])
    starts, stops = found[series, slot].T
    return Shocks(view.rows[series], starts, stops, slot >= _MOST), covered


@helper
def _strongest_spells(gaps: Floats, n: int, edge: float, spells: Floats) -> None:
    """Fill `spells` with the evidence, start and stop of each. One calm bucket ends none."""
    for k in range(len(spells)):
        spells[k, 0] = 0.0
    t = 0
    while t < n:
        start, evidence = t, 0.0
        while t < n and (
            gaps[t] > edge or (start < t < n - 1 and min(gaps[t] * 3, gaps[t + 1]) > edge)
        ):
            evidence, t = evidence + gaps[t] - edge, t + 1
        k = len(spells)
        while k > 0 and evidence > spells[k - 1, 0]:
            k -= 1
            for column in range(3 if k + 1 < len(spells) else 0):
                spells[k + 1, column] = spells[k, column]
        if k < len(spells):
            spells[k, 0], spells[k, 1], spells[k, 2] = evidence, start, t
        t += 1


@helper
def _noise_around(gaps: Floats, n: int, start: int, stop: int, window: int) -> float:
    """A series that has shrunk to a few units is noisier there than it used to be."""
    total = seen = 0.0
    for t in range(max(start - window, 0), min(stop + window, n)):
        if not start <= t < stop:
            total, seen = total + abs(gaps[t]), seen + 1
    return total / seen


@helper
def _recurs(
    raw: Floats,
    times: Ints,
    n: int,
    start: int,
    stop: int,
    size: float,
    year: float,
    width: int,
    slack: int,
) -> bool:
    """Whether the season may explain a spell. `raw` has the gaps with the season left in."""
    span, age = (times[start], times[start], times[stop - 1] + width), times[n - 1] - times[0]
    if age < SURE_CYCLES * year and change_over(raw, times, n, span, 0.0) < OWN_SHARE * size:
        return True  # it shows only against a season that is itself in doubt
    recurs, compared = in_other_years(raw, times, n, span, size, year, width, slack, OWN_SHARE)
    # A time of year that was seen once counts toward the season as soon as models learn one.
    return recurs or (not compared and age >= LEAST_CYCLES * year)


@helper
def _exact_span(
    y: Floats, weekly: Floats, start: int, stop: int, limit: float, sign: float
) -> tuple[int, int]:
    """The periods in and around some buckets that lie furthest beyond `limit`, in sum."""
    width, best, total = len(weekly), 0.0, 0.0
    begin, span = max(start - width, 0), (start, stop)
    for t in range(begin, min(stop + width, len(y))):
        if not math.isnan(y[t]):
            total += sign * (y[t] - limit * weekly[(t - len(y)) % width])
        if total <= 0:
            begin, total = t + 1, 0.0
        elif total > best:
            best, span = total, (begin, t + 1)
    return span


@kernel
def _find(y: Floats, view: View, found: Ints, covered: Mask) -> None:
    rows, weekly, times, means, logs = view.rows, view.weekly, view.times, view.means, view.logs
    baseline, cycle, window, slack = view.baseline, view.cycle, view.window, view.slack
    size, width = times.shape[1], weekly.shape[1]
    gaps, raw, scratch = np.empty(size), np.empty(size), np.empty(size)
    spells, near = np.empty((_MOST + 1, 3)), max(window // 2, 3)
    evidence = SHOCK_EVIDENCE_IN_WEEKS if window > 7 else SHOCK_EVIDENCE
    for i in range(len(rows)):
        n, level, zeros = view.lengths[i], view.adjusted[i], 0
        if n == 0:
            continue
        for t in range(n):
            scratch[t], zeros = abs(level[t] - baseline[i, t]), zeros + (means[i, t] == 0)
        noise = spread(scratch, n)
        for side in range(2 if 4 * zeros <= n else 0):
            sign = 2.0 * side - 1
            for t in range(n):
                gaps[t] = sign * (level[t] - baseline[i, t])
                raw[t] = sign * (logs[i, t] - baseline[i, t])
            _strongest_spells(gaps, n, SHOCK_EDGE * noise, spells)
            unrivalled = 0
            for k in range(_MOST if n >= 6 * window else 1):
                if (
                    spells[k, 0] > evidence * noise
                    and spells[k + 1, 0] < SHOCK_RIVAL * spells[k, 0]
                ):
                    unrivalled = k + 1
            for k in range(unrivalled):
                start, stop = int(spells[k, 1]), int(spells[k, 2])
                if start == 0 or n - stop < (2 if window > 6 else 1):
                    continue
                peak = mean = 0.0
                for t in range(start, stop):
                    peak, mean = max(peak, gaps[t]), mean + gaps[t] / (stop - start)
                # A step is beyond the level on one side only.
                before = median(level, max(start - near, 0), start, scratch)
                after = median(level, stop, min(stop + near, n), scratch)
                inside = mean_between(level, times[i], n, times[i, start], times[i, stop])
                apart = min(sign * (inside - before), sign * (inside - after))
                around = _noise_around(gaps, n, start, stop, window)
                if peak < LEAST_SHOCK or apart < OWN_SHARE * mean:
                    continue
                if (mean - SHOCK_EDGE * around) * (stop - start) < SHOCK_EVIDENCE * around:
                    continue
                year = cycle * width
                if cycle > 1 and _recurs(raw, times[i], n, start, stop, mean, year, width, slack):
                    continue
                first, last = times[i, start], times[i, stop - 1] + width
                if width > 1:
                    usual = 0.5 * (means[i, start - 1] + means[i, stop])
                    limit = usual * math.exp(sign * min(mean / 2, LEAST_SHOCK))
                    first, last = _exact_span(y[rows[i]], weekly[i], first, last, limit, sign)
                found[i, side * _MOST + k, 0], found[i, side * _MOST + k, 1] = first, last
                for t in range(start, stop):
                    covered[i, t] = True
