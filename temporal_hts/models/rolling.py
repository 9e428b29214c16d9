"""A plain forecaster that is run from many earlier origins in one pass over each series.

A model's residuals say little of its errors far ahead, since its seasons and trend were fitted with
those periods in view, and refitting it at every origin would cost dozens of times the fit. This one
stands in for it: a smoothed level, perhaps with a drift, times seasonal indices from earlier cycles
alone. Only its smoothing and the strength of its seasons are chosen with hindsight and, as a fitted
model's are, by the errors one step ahead.
"""

from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.models.cycles import CYCLES
from temporal_hts.tuning.rolling import (
    DRIFT_SHARES,
    ERROR_GROWTH,
    LEAST_POWER,
    MOST_GROWTH,
    MOST_POWER,
    ORIGINS,
    ORIGINS_A_HORIZON,
    SMOOTHINGS,
    WEEK_MEMORY,
    YEAR_MEMORY,
)


class RollingErrors(NamedTuple):
    """The stand-in's errors on some series.

    Attributes:
        errors: Series by origins by steps, at the size that they would have at today's level. They
            are NaN for a gap, past the end, and where too little history came before the origin.
        forecasts: Series by steps, from the end of the history.
        spacing: The periods between origins.
        one_step: For each series, a model's mean absolute residual over the stand-in's.
    """

    errors: Floats
    forecasts: Floats
    spacing: int
    one_step: Floats


def rolling_errors(
    values: Floats, residuals: Floats, season_length: int, horizon: int
) -> RollingErrors:
    """From origins that go back from the end in even steps. Days keep to one day of the week."""
    count, length = values.shape
    season, cycle = CYCLES.get(season_length, (season_length, 0.0))
    spacing = -(-min(horizon, length) // ORIGINS_A_HORIZON)
    if cycle and horizon >= season:
        spacing = -(-spacing // season) * season
    origins = np.arange(length, 0, -spacing)[: ORIGINS + 1].copy()
    errors = np.full((count, len(origins) - 1, min(horizon, length)), np.nan)
    forecasts, one_step = np.full((count, horizon), np.nan), np.full(count, np.nan)
    values, residuals = (np.require(x, np.float64, ["C", "W"]) for x in (values, residuals))
    cycle = season * round(cycle / season)
    _roll(values, residuals, season, cycle, origins, errors, forecasts, one_step)
    return RollingErrors(errors, forecasts, spacing, one_step)


@kernel
def _roll(
    values: Floats,
    residuals: Floats,
    season: int,
    cycle: int,
    origins: Ints,
    errors: Floats,
    forecasts: Floats,
    one_step: Floats,
) -> None:
    """The first of the `origins` is the end of the history."""
    length, ways = values.shape[1], len(SMOOTHINGS)
    y, running = np.empty(length), np.zeros((2, length + 1))
    short, long = np.ones(length + season), np.ones(length + max(cycle, 1))
    work, levels = np.empty((2, length + max(season, cycle))), np.empty((len(origins), ways))
    slopes, missed = np.empty(len(origins)), np.empty(ways)
    totals, weights = np.empty(ways), np.empty(ways)
    for i in range(len(values)):
        first, shift = _positive(values[i], y, running)
        year = cycle if 0 < 2 * cycle <= length - first else max(4, season * (4 if cycle else 1))
        earliest, used = first + max(3 * season // 2, 6, (length - first) // 4), 0
        while used < len(origins) and origins[used] >= earliest:
            used += 1
        if used < 2:
            continue
        _indices(running, first, season, 1, WEEK_MEMORY if cycle else YEAR_MEMORY, work, short)
        _indices(running, first, cycle, season, YEAR_MEMORY, work, long)

        for way in range(ways):
            totals[way] = weights[way] = missed[way] = 0.0
        start, k, model_missed, slope = _mean(running, first, first + year), used - 1, 0.0, 0.0
        for t in range(first, length + 1):
            if t == origins[k]:
                rise = _mean(running, t - year, t) - start
                slope = rise / (t - first - year) if t > first + year and np.isfinite(rise) else 0.0
                for way in range(ways):  # a smoothed level lags a drift by 1 / alpha periods
                    lag = DRIFT_SHARES[way] * slope / SMOOTHINGS[way]
                    levels[k, way] = totals[way] / weights[way] + lag
                slopes[k], k = slope, k - 1
            if t == length or np.isnan(y[t]):
                continue
            index = short[t] * long[t]
            if k < used - 1 and not np.isnan(residuals[i, t]):
                model_missed += abs(residuals[i, t])
                for way in range(ways):
                    level = totals[way] / weights[way] + DRIFT_SHARES[way] * slope / SMOOTHINGS[way]
                    missed[way] += abs(y[t] - level * index)
            for way in range(ways):
                totals[way] = (1 - SMOOTHINGS[way]) * totals[way] + y[t]
                weights[way] = (1 - SMOOTHINGS[way]) * weights[way] + index + 1e-12

        least, total, drift = np.inf, 0.0, 0.0
        power = min(max((length - origins[used - 1]) / 2, LEAST_POWER), MOST_POWER)
        for way in range(ways):
            least = min(least, missed[way])
        for way in range(ways):
            weights[way] = (least / missed[way]) ** power if missed[way] > least else 1.0
            total, drift = total + weights[way], drift + weights[way] * DRIFT_SHARES[way]
        one_step[i], today = model_missed / least, _mean(running, length - year, length)

        for k in range(used):
            origin, level, slope = origins[k], 0.0, drift / total * slopes[k]
            for way in range(ways):
                level += weights[way] / total * levels[k, way]
            middle = min(origin + errors.shape[2] // 2, length)
            then = _mean(running, middle - year, middle)
            growth = 1.0
            if then * today > 0:
                growth = min(max(today / then, 1 / MOST_GROWTH), MOST_GROWTH) ** ERROR_GROWTH
            phase = place = 0
            for h in range(min(errors.shape[2], length - origin) if k else forecasts.shape[1]):
                value = max(level + h * slope, 0.0) * short[origin + phase] * long[origin + place]
                if k:
                    errors[i, k - 1, h] = (y[origin + h] - value) * growth
                else:
                    forecasts[i, h] = value - shift
                phase = phase + 1 if phase + 1 < season else 0
                place = place + 1 if place + 1 < cycle else 0


@helper
def _positive(values: Floats, y: Floats, running: Floats) -> tuple[int, float]:
    """Fill `y` and its `running` sums and counts, and give its first position and its shift.

    A series with negative values is raised so far that its seasons add, in effect.
    """
    first, low, high = len(values), 0.0, 0.0
    for t in range(len(values)):
        if not np.isnan(values[t]):
            first, low, high = min(first, t), min(low, values[t]), max(high, values[t])
    shift = 20 * (high - low) if low < 0 else 0.0
    for t in range(len(values)):
        y[t], seen = values[t] + shift, not np.isnan(values[t])
        running[0, t + 1] = running[0, t] + (y[t] if seen else 0.0)
        running[1, t + 1] = running[1, t] + seen
    return first, shift


@helper
def _mean(running: Floats, start: int, stop: int) -> float:
    start, stop = max(start, 0), min(stop, running.shape[1] - 1)
    start = min(start, stop)
    return float((running[0, stop] - running[0, start]) / (running[1, stop] - running[1, start]))


@helper
def _indices(
    running: Floats, first: int, lag: int, width: int, memory: float, work: Floats, indices: Floats
) -> None:
    """Each period's seasonal index, from means of `width` periods at whole multiples of `lag` back.

    They are shrunk by the slope of each period's own ratio on its index.
    """
    length = running.shape[1] - 1
    for t in range(len(indices)):
        indices[t] = 1.0
    if lag < 2 or length - first <= lag:
        return
    n = x = z = xx = xz = 0.0
    for t in range(first, length):
        own = _mean(running, t - width // 2, t - width // 2 + width)
        stop = max(t + 1, first + lag)
        usual = _mean(running, stop - lag, stop)
        above, below = (work[0, t], work[1, t]) if t >= first + lag else (0.0, 0.0)
        if usual > 0 and not np.isnan(own):
            if below > 0:
                index, ratio = above / below, own / usual
                n, x, z = n + 1, x + index, z + ratio
                xx, xz = xx + index * index, xz + index * ratio
            above, below = memory * above + own, memory * below + usual
        work[0, t + lag], work[1, t + lag] = above, below
    if not (x > 0 and n * xx - x * x > 1e-12 * x * x):
        return
    slope = min(max((n * xz - x * z) / (n * xx - x * x), 0.0), 1.0)
    strength = (n * slope + 0.05 * lag) / (n + 0.1 * lag)  # a half, where there is little to go by
    for t in range(first + lag, length + lag):
        if work[1, t] > 0:
            indices[t] = 1 + strength * (work[0, t] / work[1, t] * n / x - 1)
