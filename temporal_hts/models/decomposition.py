"""Classical decomposition and straight-line fits, for whole batches with missing values."""

import math

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.metrics import known_mean, ratio


def seasonal_indices(y: Floats, first: Ints, period: int, *, multiplicative: bool) -> Floats:
    """Mean ratio to (or gap from) a centred moving average, by season from each series' start.

    Ratios average one and gaps zero. A season that was never observed is neutral.
    """
    indices = np.empty((len(y), period))
    _seasonal_indices(y, first, multiplicative, indices)
    return indices


def season_means(y: Floats, period: int) -> Floats:
    """Each season's mean demand against that of the seasons with any, by position in the batch."""
    means = known_mean(by_season(np.maximum(y, 0), period))
    usual = known_mean(np.where(means > 0, means, np.nan))[:, None]
    return np.nan_to_num(ratio(means, usual), nan=1.0)


def by_season(y: Floats, period: int) -> Floats:
    """Series by seasons by cycles. The last cycle is padded with NaN."""
    padded = np.pad(y, ((0, 0), (0, -y.shape[1] % period)), constant_values=np.nan)
    return padded.reshape(len(y), -1, period).mT


def moving_average(y: Floats, first: Ints, period: int) -> Floats:
    """A centred mean over `period` periods, from each series' start to its end."""
    trend = np.full_like(y, np.nan)
    _moving_averages(y, first, period, trend)
    return trend


def straight_line(
    y: Floats, first: Ints, indices: Floats, points: int, *, multiplicative: bool
) -> tuple[Floats, Floats, Floats]:
    """Regress the first `points` seasonally adjusted observations on time.

    Returns their mean, the line's value one period before the start, and its slope.
    """
    line = np.empty((3, len(y)))
    _straight_line(y, first, indices, multiplicative, points, line)
    mean, intercept, slope = line
    return mean, intercept, slope


def autocorrelations(y: Floats, lags: int) -> Floats:
    """Series by lags from 1. A pair with a missing value counts for nothing."""
    centred = np.nan_to_num(y - np.nanmean(y, axis=1, keepdims=True))
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)
    sums = np.stack(
        [np.vecdot(centred[:, k:], centred[:, : y.shape[1] - k]) for k in range(lags + 1)], axis=1
    )
    return np.asarray(sums[:, 1:] / np.maximum(sums[:, :1], 1))


@helper
def _moving_average(y: Floats, period: int, sums: Floats, counts: Floats, trend: Floats) -> None:
    """A centred mean over one season, carried to both ends along its own slope."""
    n = len(y)
    sums[0] = counts[0] = 0.0
    for t in range(n):
        seen = not math.isnan(y[t])
        sums[t + 1], counts[t + 1] = sums[t] + (y[t] if seen else 0.0), counts[t] + seen
    half, odd = period // 2, period % 2
    if n <= 2 * half:
        for t in range(n):
            trend[t] = sums[n] / counts[n]
        return
    last = n - half - 1
    for t in range(half, last + 1):
        a, b, c, d = t - half, t + half + odd, t - half + 1 - odd, t + half + 1
        count = counts[b] - counts[a] + counts[d] - counts[c]
        trend[t] = (sums[b] - sums[a] + sums[d] - sums[c]) / count
    span = min(period, last - half)
    rise = (trend[half + span] - trend[half]) / max(span, 1)
    fall = (trend[last] - trend[last - span]) / max(span, 1)
    for t in range(1, half + 1):
        # The floor keeps a steep line from crossing zero, where ratios would explode.
        before, after = trend[half] - t * rise, trend[last] + t * fall
        trend[half - t] = max(before, trend[half] - 0.5 * abs(trend[half]))
        trend[last + t] = max(after, trend[last] - 0.5 * abs(trend[last]))


@kernel
def _moving_averages(y: Floats, first: Ints, period: int, trend: Floats) -> None:
    sums, counts = np.empty(y.shape[1] + 1), np.empty(y.shape[1] + 1)
    for row in range(len(y)):
        _moving_average(y[row, first[row] :], period, sums, counts, trend[row, first[row] :])


@kernel
def _seasonal_indices(y: Floats, first: Ints, multiplicative: bool, indices: Floats) -> None:
    period, width = indices.shape[1], y.shape[1]
    sums, counts, trend = np.empty(width + 1), np.empty(width + 1), np.empty(width + 1)
    weights = np.empty(period)
    neutral = 1.0 if multiplicative else 0.0
    for row in range(len(y)):
        series, index = y[row, first[row] :], indices[row]
        _moving_average(series, period, sums, counts, trend)
        for s in range(period):
            index[s] = weights[s] = 0.0
        half, total = period // 2, 0.0
        for s in range(period):
            for t in range(s, len(series), period):
                gap = series[t] / trend[t] if multiplicative else series[t] - trend[t]
                if math.isfinite(gap):
                    weight = 1.0 if half <= t < len(series) - half else 0.5
                    index[s] += weight * gap
                    weights[s] += weight
            index[s] = index[s] / weights[s] if weights[s] else neutral
            total += index[s]
        for s in range(period):
            if multiplicative:
                index[s] = index[s] * period / total if total > 0.0 else 1.0
            else:
                index[s] -= total / period


@kernel
def _straight_line(
    y: Floats, first: Ints, indices: Floats, multiplicative: bool, points: int, line: Floats
) -> None:
    for row in range(len(y)):
        n = sum_t = sum_tt = sum_y = sum_ty = 0.0
        for t in range(y.shape[1] - first[row]):
            value, index = y[row, first[row] + t], indices[row, t % indices.shape[1]]
            value = value / index if multiplicative else value - index
            if math.isfinite(value):
                n, sum_t, sum_tt = n + 1, sum_t + t, sum_tt + t * t
                sum_y, sum_ty = sum_y + value, sum_ty + t * value
                if n >= points:
                    break
        slope = (n * sum_ty - sum_t * sum_y) / (n * sum_tt - sum_t * sum_t) if n > 1 else 0.0
        line[0, row] = sum_y / n
        line[1, row] = (sum_y - slope * sum_t) / n - slope
        line[2, row] = slope
