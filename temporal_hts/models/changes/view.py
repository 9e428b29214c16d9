"""A history at the level of time that shows its changes best, with its drift and season out.

Days and hours are seen by the week, once there are enough weeks. Everything is estimated by
medians, so that a step or a shock stays whole in what is left, and does not leak into the season.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.compute.medians import insert, middle, ranked, running_median
from temporal_hts.models.cycles import WEEKS_A_YEAR, week_and_year
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import (
    CHANGE_SCREEN,
    LEAST_NOISE,
    LEAST_SEEN,
    LEAST_WEEKS,
    LUMPY,
    OWN_SHARE,
    RARE,
    ZERO_STAND_IN,
)

Span = tuple[int, int, int]  # the positions at which two adjacent stretches begin, meet and end


class View(NamedTuple):
    """Some series by their observed buckets. Each row holds its `lengths` of them, from the left.

    Attributes:
        rows: The series' rows in the batch.
        width: Periods in a bucket. The last bucket ends where the history does.
        cycle: Buckets in a seasonal cycle, or 1.
        window: The buckets that show a level: half a year of months, or a quarter of weeks.
        slack: The buckets by which a feast such as Easter moves from year to year.
        weekly: Series by the periods of a bucket: what each usually has of the bucket's mean.
        times: The position of each bucket's first period.
        means: The mean demand in a period of each bucket.
        logs: Their logarithms, less a steady drift.
        adjusted: Those less the season.
        baseline: The running median of `adjusted`, over about two cycles.
    """

    rows: Ints
    width: int
    cycle: float
    window: int
    slack: int
    weekly: Floats
    lengths: Ints
    times: Ints
    means: Floats
    logs: Floats
    adjusted: Floats
    baseline: Floats


def views(
    batch: Batch, wanted: Mask, least_ratio: float, *, of_sizes: bool = False
) -> Iterator[View]:
    """The `wanted` series that may have changed by `least_ratio`, by level of time.

    Empty buckets drown a change in the size of lumpy demand, so a view `of_sizes` leaves them out.
    It has only `times` and `means`.
    """
    week, year = week_and_year(batch.season_length)
    young = batch.values.shape[1] - batch.first < LEAST_WEEKS * week
    if week == 1:
        levels = [(wanted, 1, year)]
    else:
        days = 5 if week == 5 else 7
        levels = [
            (wanted & ~young, week, WEEKS_A_YEAR),
            (wanted & young & (not of_sizes), week // days, days),
        ]
    for marked, width, cycle in levels:
        if marked.any() and batch.values.shape[1] >= LEAST_SEEN * width:
            rows, cycle = np.flatnonzero(marked), float(cycle)
            view = _view(batch.values, rows, width, cycle, math.log(least_ratio), of_sizes)
            if view.lengths.any():
                yield view


def _view(y: Floats, rows: Ints, width: int, cycle: float, least: float, of_sizes: bool) -> View:
    shape = len(rows), y.shape[1] // width
    weekly, lengths = np.ones((len(rows), width)), np.zeros(len(rows), np.int64)
    times, (means, *rest) = np.empty(shape, np.int64), np.empty((4, *shape))
    window = 7 if cycle == 7 else int(np.clip(cycle // 2, 4, 13))
    slack = 0 if cycle in (1, 7) else math.ceil(cycle / 12)
    view = View(rows, width, cycle, window, slack, weekly, lengths, times, means, *rest)
    _buckets(y, rows, of_sizes, weekly, lengths, times, means)
    if not of_sizes:
        _adjust(view, least)
    return view


@kernel
def _buckets(
    y: Floats, rows: Ints, of_sizes: bool, weekly: Floats, count: Ints, times: Ints, means: Floats
) -> None:
    """A week that lacks its Saturday is no quiet one, so each day counts by its usual share."""
    width, length = weekly.shape[1], y.shape[1]
    for i in range(len(rows)):
        series, usual, whole = y[rows[i]], weekly[i], 1.0
        if width > 1:
            whole = 0.0
            for k in range(width):
                total = seen = 0.0
                for t in range(length % width + k, length, width):
                    if not math.isnan(series[t]):
                        total, seen = total + series[t], seen + 1
                usual[k] = total / max(seen, 1.0)
                whole += usual[k]
            for k in range(width):
                usual[k] *= width / max(whole, 1e-300)
            whole = width
        n = empty = 0
        for start in range(length % width, length, width):
            total = seen = 0.0
            for k in range(width):
                if not math.isnan(series[start + k]):
                    total, seen = total + series[start + k], seen + usual[k]
            if seen >= 0.5 * whole and of_sizes and total == 0:
                empty += 1
            elif seen >= 0.5 * whole:
                times[i, n], means[i, n], n = start, total / seen, n + 1
        count[i] = n if LUMPY * n * of_sizes <= empty <= RARE * n else 0


@helper
def _may_have_changed(logs: Floats, times: Ints, n: int, lag: int, least: float) -> bool:
    """Most series repeat last year but for noise. Saying so here saves them the medians."""
    if lag == 1 or n < 2.5 * lag or times[n - 1] - times[0] != (n - 1) * (times[1] - times[0]):
        return True
    low = high = total = before = logs[lag] - logs[0]
    steps = 0.0
    for t in range(lag + 1, n):
        change = logs[t] - logs[t - lag]
        low, high, total = min(low, change), max(high, change), total + change
        steps, before = steps + abs(change - before), change
    usual, deviation = total / (n - lag), 0.886 * steps / (n - lag - 1) / math.sqrt(2)
    return max(high - usual, usual - low) > max(CHANGE_SCREEN * deviation, 0.45 * least)


@helper
def _drift(logs: Floats, times: Ints, n: int, lag: int, scratch: Floats) -> float:
    """The growth in a period that three quarters of the history show, which a step cannot fake."""
    pairs = n - lag
    for t in range(pairs):
        scratch[t] = (logs[t + lag] - logs[t]) / (times[t + lag] - times[t])
    low = ranked(scratch, pairs, pairs // 4)
    return low if low > 0 else min(ranked(scratch, pairs, pairs - 1 - pairs // 4), 0.0)


@helper
def _without_season(
    logs: Floats, baseline: Floats, seasons: Ints, n: int, table: Floats, seen: Ints, out: Floats
) -> None:
    """A season has what most of its years agree on. Where they tie, none is the casting vote."""
    for season in range(len(seen)):
        seen[season] = 0
    for t in range(n):
        insert(table[seasons[t]], seen[seasons[t]], logs[t] - baseline[t])
        seen[seasons[t]] += 1
    for season in range(len(seen)):
        if seen[season] % 2 == 0:
            insert(table[season], seen[season], 0.0)
            seen[season] += 1
        elif seen[season] == 1:
            table[season, 0] = 0.0
    for t in range(n):
        out[t] = logs[t] - middle(table[seasons[t]], seen[seasons[t]])


@kernel
def _adjust(view: View, least: float) -> None:
    """Fill in the logarithms. Series that cannot have changed get a length of zero."""
    count, times, means, width, cycle = view.lengths, view.times, view.means, view.width, view.cycle
    logs, adjusted, baseline = view.logs, view.adjusted, view.baseline
    size, lag = means.shape[1], round(cycle)
    scratch, seasons = np.empty(size + 2), np.empty(size, np.int64)
    table, seen = np.empty((lag, 2 * (size // lag) + 4)), np.empty(lag, np.int64)
    for i in range(len(count)):
        n, own, smallest, demands = count[i], logs[i], np.inf, 0
        for t in range(n):
            if means[i, t] > 0:
                smallest, demands = min(smallest, means[i, t]), demands + 1
        count[i] = 0
        if n < LEAST_SEEN or demands < LEAST_SEEN // 2:
            continue
        for t in range(n):
            own[t] = math.log(max(means[i, t], ZERO_STAND_IN * smallest))
        if not _may_have_changed(own, times[i], n, lag, least):
            continue
        count[i] = n
        drift = _drift(own, times[i], n, lag if 3 < 3 * lag <= n else n // 4, scratch)
        for t in range(n):
            age = times[i, n - 1] - times[i, t]
            own[t] += drift * age
            adjusted[i, t], seasons[t] = own[t], int(age / width / cycle * lag + 0.5) % lag
        seasonal = lag > 1 and times[i, n - 1] - times[i, 0] >= cycle * width
        wide = max(lag, 6)
        for last in range(0 if seasonal else 1, 2):
            half, fewest = (wide, wide + 1) if last else (lag // 2, lag)
            running_median(adjusted[i], n, half, fewest, scratch, baseline[i])
            if seasonal:
                _without_season(own, baseline[i], seasons, n, table, seen, adjusted[i])


@helper
def spread(scratch: Floats, n: int) -> float:
    """A standard deviation from `n` absolute values, of which a quarter may be anything."""
    return max(ranked(scratch, n, 3 * (n - 1) // 4) / 1.15, LEAST_NOISE)


@helper
def mean_between(values: Floats, times: Ints, n: int, start: float, stop: float) -> float:
    """The mean of the buckets that begin between two positions, or NaN if there are none."""
    low, high = 0, n
    while low < high:
        centre = (low + high) // 2
        low, high = (centre + 1, high) if times[centre] < start else (low, centre)
    total = seen = 0.0
    while low < n and times[low] < stop:
        total, seen, low = total + values[low], seen + 1, low + 1
    return total / seen


@helper
def change_over(values: Floats, times: Ints, n: int, span: Span, lag: float) -> float:
    """The mean of a span's second stretch, less that of its first if it has one, `lag` later."""
    change = mean_between(values, times, n, span[1] + lag, span[2] + lag)
    if span[0] < span[1]:
        change -= mean_between(values, times, n, span[0] + lag, span[1] + lag)
    return change


@helper
def in_other_years(
    values: Floats,
    times: Ints,
    n: int,
    span: Span,
    size: float,
    year: float,
    width: int,
    slack: int,
    own_if_shifted: float,
) -> tuple[bool, bool]:
    """Whether a change of `size` has a like a year before or after, and whether either was seen."""
    own, compared = change_over(values, times, n, span, -width / 2), False
    for direction in range(-1, 2, 2):
        for shift in range(-slack, slack + 1):
            other = change_over(values, times, n, span, direction * year + (shift - 0.5) * width)
            if (own - other) / size < (own_if_shifted if shift else OWN_SHARE):
                return True, True
            compared |= shift == 0 and not math.isnan(other)
    return False, compared
