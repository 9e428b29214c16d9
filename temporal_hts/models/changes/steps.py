"""Steps: a level that changed at once, and has held since.

A step is the difference between the mean logarithms of two adjacent windows. It must be far beyond
what that difference is elsewhere in the series, happen at the edge between the windows and not
across them, as growth would, and have no like at that time of the year before or after.
"""

import math
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.compute.medians import median, ranked
from temporal_hts.models.changes.view import View, in_other_years, spread
from temporal_hts.tuning.history import (
    ABRUPT,
    LARGE_STEP,
    LEAST_NOISE,
    LOCAL_ERROR,
    MOSTLY_UNDONE,
    NOISY,
    OWN_SHARE,
    OWN_SHARE_IF_SHIFTED,
    PILOT_STEP,
    STEADY_CONTRAST,
    STEP_EVIDENCE,
    STEP_FROM_SPARSE,
    UNLIKE_NOISE,
)

_MOST, _MOST_TRIED = 3, 5

Windows = tuple[int, int, int, int]  # where the old level's begins and ends, and then the new one's


class Steps(NamedTuple):
    """A row for each step, in order of time within a series.

    Attributes:
        starts, stops: The old level held before `starts`, and the new one from `stops`.
        ratios: The new level over the old.
        restarts: Whether what came before is too unlike the new level to be rescaled to it.
    """

    rows: Ints
    starts: Ints
    stops: Ints
    ratios: Floats
    restarts: Mask

    @classmethod
    def of(cls, rows: Ints, found: Floats) -> "Steps":
        """From `rows` by slots by the other four fields. An empty slot has a ratio of zero."""
        series, slot = np.nonzero(found[:, :, 2])
        order = np.lexsort((found[series, slot, 0], series))
        starts, stops, ratios, restarts = found[series, slot][order].T
        own = rows[series[order]]
        return cls(own, starts.astype(np.int64), stops.astype(np.int64), ratios, restarts > 0)


def find_steps(y: Floats, view: View, shocks: Mask, least_ratio: float) -> Steps:
    """`shocks` marks the view's buckets that are to be left out."""
    found = np.zeros((len(view.rows), _MOST, 4))
    _find(y, view, shocks, math.log(least_ratio), found)
    return Steps.of(view.rows, found)


def at_present_level(y: Floats, steps: Steps) -> tuple[Floats, Floats]:
    """The history as if its last level had always held, and what was divided out of it."""
    values, scale = y.copy(), np.ones_like(y)
    _rescale(*steps, values, scale)
    return values, scale


@kernel
def _rescale(
    rows: Ints, starts: Ints, stops: Ints, ratios: Floats, restarts: Mask, y: Floats, scale: Floats
) -> None:
    for i in range(len(rows)):
        for t in range(stops[i]):
            y[rows[i], t] *= np.nan if restarts[i] or t >= starts[i] else ratios[i]
            scale[rows[i], t] /= ratios[i] if t < starts[i] else 1.0


@helper
def _contrasts(
    level: Floats, n: int, window: int, weights: Floats, sums: Floats, out: Floats
) -> None:
    """The difference in means at each edge, in units of one bucket's noise."""
    sums[0] = 0.0
    for t in range(n):
        sums[t + 1] = sums[t] + level[t]
    for t in range(1, n):
        left, right = min(t, window), min(n - t, window)
        difference = (sums[t + right] - sums[t]) / right - (sums[t] - sums[t - left]) / left
        out[t] = abs(difference) * weights[left, right]


@helper
def _noise(level: Floats, start: int, stop: int) -> float:
    """The standard deviation of a stretch, from its successive differences."""
    total = 0.0
    for t in range(start + 1, stop):
        total += abs(level[t] - level[t - 1])
    return max(0.886 * total / max(stop - start - 1, 1), LEAST_NOISE)


@helper
def _mean(level: Floats, start: int, stop: int) -> float:
    """The logarithm of the mean of the demands, given theirs."""
    total = 0.0
    for t in range(start, stop):
        total += math.exp(level[t] - level[start])
    return float(level[start] + math.log(total / (stop - start)))


@helper
def _came_and_went(level: Floats, n: int, length: int, window: int, step: float) -> bool:
    """Whether the first `n` buckets have a spell as long and nearly as large as a recent step."""
    for t in range(1, n - length):
        start, stop = max(t - window, 0), min(t + length + 2 * window, n)
        outside = inside = 0.0
        for k in range(start, t + length):
            if k < t:
                outside += level[k] / (t - start)
            else:
                inside += level[k] / length
        for k in range(t + length, stop if (inside - outside) / step > OWN_SHARE else 0):
            if (level[k] - outside) / step < 1 - OWN_SHARE:
                return True
    return False


@helper
def _exact_edge(y: Floats, weekly: Floats, start: int, stop: int, old: float, new: float) -> int:
    """The likeliest first period of the new level, for Poisson demand."""
    old, new = max(old, 1e-3 * new), max(new, 1e-3 * old)
    width, edge, best, total = len(weekly), start, 0.0, 0.0
    for t in range(start, stop):
        if not math.isnan(y[t]):
            total += y[t] * math.log(old / new) - (old - new) * weekly[(t - len(y)) % width]
        if total > best:
            best, edge = total, t + 1
    return edge


@helper
def _transition(
    level: Floats, n: int, edge: int, window: int, white: float, scratch: Floats
) -> tuple[float, Windows]:
    """The step at an edge, or zero if the change there is gradual, and the windows around it."""
    low, high, inner = max(edge - window, 0), min(edge + window, n), window // 2
    old, new = median(level, low, edge, scratch), median(level, edge, high, scratch)
    step, start, stop = new - old, edge, edge
    jump = median(level, edge, min(edge + inner, n), scratch)
    jump -= median(level, max(edge - inner, 0), edge, scratch)
    astray = max(3 * white / abs(step), 0.05)
    while start > max(edge - inner, low + 2) and (level[start - 1] - old) / step > astray:
        start -= 1
    while stop < min(edge + inner, high - 2) and (new - level[stop]) / step > astray:
        stop += 1
    # Where a window is cut short, only a flat one shows that the level had settled.
    moving = abs(level[high - 1] - level[stop]) * (high - edge < window)
    moving = max(moving, abs(level[start - 1] - level[low]) * (edge - low < window))
    abrupt = jump / step >= ABRUPT and moving <= max(abs(step) / 3, 3 * white)
    return step * abrupt, (low, start, stop, high)


@helper
def _usual_contrast(
    contrasts: Floats, n: int, windows: Windows, window: int, scratch: Floats
) -> float:
    """The standard deviation of the contrasts away from a step, or zero if they are too few."""
    others = 0
    for t in range(1, n):
        if not windows[1] - window < t < windows[2] + window:
            scratch[others], others = contrasts[t], others + 1
    return ranked(scratch, others, others // 2) / 0.6745 if others >= window else 0.0


@helper
def _widened(contrasts: Floats, n: int, windows: Windows, window: int, limit: float) -> Windows:
    """Windows of twice the length, but that reach no other change."""
    _, start, stop, _ = windows
    low, high = max(start - 2 * window, 0), min(stop + 2 * window, n)
    for t in range(max(low, 1), high):
        if contrasts[t] > limit:
            low = t if t <= start - window else low
            high = min(t, high) if t >= stop + window else high
    return low, start, stop, high


@helper
def _demand(means: Floats, start: int, stop: int) -> tuple[float, int]:
    """The mean of some buckets, and how many of them are empty."""
    total, empty = 0.0, 0
    for t in range(start, stop):
        total, empty = total + means[t], empty + (means[t] == 0)
    return total / (stop - start), empty


@helper
def _ratio(level: Floats, means: Floats, windows: Windows, window: int) -> tuple[float, bool]:
    """The new level over the old, or zero if that is unclear, and whether the history restarts."""
    low, start, stop, high = windows
    (old, old_empty), (new, new_empty) = _demand(means, low, start), _demand(means, stop, high)
    if old_empty + new_empty > 0:
        ratio = new / max(old, 1e-3 * new)
        rose = ratio > STEP_FROM_SPARSE and new_empty == 0 and high - stop >= window
        fell = ratio < 1 / STEP_FROM_SPARSE and old_empty == 0 and start - low >= window
        return ratio * (rose or (fell and high - stop - new_empty >= 2)), True
    step = _mean(level, stop, high) - _mean(level, low, start)
    before, after = _noise(level, low, start), _noise(level, stop, high)
    unlike = before > max(UNLIKE_NOISE * after, NOISY)
    # A slump that has just begun is noisy too, and may pass.
    unlike |= after > max(UNLIKE_NOISE * before, NOISY) and high - stop >= 2 * window
    return math.exp(step), unlike and abs(step) > math.log(PILOT_STEP)


@kernel
def _find(y: Floats, view: View, shocks: Mask, least: float, found: Floats) -> None:
    rows, weekly, count, adjusted = view.rows, view.weekly, view.lengths, view.adjusted
    cycle, window, slack = view.cycle, view.window, view.slack
    size, width, inner = view.times.shape[1], view.width, window // 2
    shortest = 3 if window > 6 else 2
    level, logs, means = np.empty(size), np.empty(size), np.empty(size)
    contrasts, scratch, sums = np.empty(size), np.empty(size), np.empty(size + 1)
    times, tried = np.empty(size, np.int64), np.empty(size, np.bool_)
    edges, weights = np.empty(_MOST, np.int64), np.empty((window + 1, window + 1))
    for left in range(1, window + 1):
        for right in range(1, window + 1):
            weights[left, right] = math.sqrt(left * right / (left + right))
    for i in range(len(rows)):
        n = steps = 0
        for t in range(count[i]):
            if not shocks[i, t]:
                level[n], logs[n], means[n] = adjusted[i, t], view.logs[i, t], view.means[i, t]
                times[n], tried[n], n = view.times[i, t], False, n + 1
        if n < shortest + 4:
            continue
        for t in range(n - 1):
            scratch[t] = abs(level[t + 1] - level[t]) / math.sqrt(2)
        white = spread(scratch, n - 1)
        for _ in range(_MOST_TRIED):
            _contrasts(level, n, window, weights, sums, contrasts)
            edge, best = 0, STEP_EVIDENCE * white
            for t in range(2, n - shortest + 1):
                if contrasts[t] > best and not tried[t]:
                    edge, best = t, contrasts[t]
            if edge == 0 or steps == _MOST:
                break
            for t in range(max(edge - inner, 0), min(edge + inner + 1, n)):
                tried[t] = True

            step, windows = _transition(level, n, edge, window, white, scratch)
            low, start, stop, high = windows
            if n - stop < shortest or not abs(step) >= max(least, LARGE_STEP * (n - edge < 3)):
                continue
            usual = max(_usual_contrast(contrasts, n, windows, window, scratch), white)
            local = _noise(level, low, start) ** 2 / (start - low)
            local += _noise(level, stop, high) ** 2 / (high - stop)
            error = max(usual / weights[edge - low, high - edge], LOCAL_ERROR * math.sqrt(local))
            if abs(step) < STEP_EVIDENCE * error:
                continue
            span = times[low], times[edge], times[high - 1] + width
            if cycle > 1:
                recurs, compared = in_other_years(
                    logs, times, n, span, step, cycle * width, width, slack, OWN_SHARE_IF_SHIFTED
                )
                if recurs or (not compared and abs(step) < LARGE_STEP):
                    continue
            earlier = count[i] - (n - start)
            if high - edge < window and _came_and_went(
                adjusted[i], earlier, high - edge, window, step
            ):
                continue

            if usual < STEADY_CONTRAST * white:  # more buckets then show the level better
                windows = _widened(contrasts, n, windows, window, 0.5 * STEP_EVIDENCE * usual)
            ratio, restarts = _ratio(level, means, windows, window)
            # A run of sales in demand that is mostly empty before and since is no rise.
            if not ratio > 0 or (ratio > 1 and 2 * _demand(means, stop, n)[1] > n - stop):
                continue
            first, last = times[start - 1] + width, times[stop]
            if width > 1 and stop - start <= 1:
                old, new = _demand(means, low, start)[0], _demand(means, stop, high)[0]
                first = last = _exact_edge(
                    y[rows[i]], weekly[i], first - width, last + width, old, new
                )
            own = found[i, steps]
            own[0], own[1], own[2], own[3] = first, last, ratio, restarts
            edges[steps], steps = stop, steps + 1
            for t in range(stop):
                moved = step if t < start else level[stop] - level[t]
                level[t], logs[t] = level[t] + moved, logs[t] + moved

        # A level that has since drifted most of the way back was no step.
        for k in range(steps):
            stop, later = edges[k], min(edges[k] + 3 * window, n)
            back = median(level, max(later - inner, stop), later, scratch)
            back -= median(level, stop, min(stop + inner, n), scratch)
            if back / math.log(found[i, k, 2]) < -MOSTLY_UNDONE:
                found[i, k, 2] = 0.0
