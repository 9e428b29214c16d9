"""Forms whose forecasts run away from the series, though they may have the best likelihood.

They are left out of the choice. One kind takes a jump in a series for a trend or a season, and so
repeats it. The other has a trend that the series never had: where errors are relative, forecasts
that are always too high make those of a spiky series small.
"""

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import kernel
from temporal_hts.models.ets.kernels import BETA, PHI, TREND, project, run_filter

_JUMP = 0.4  # of the largest value: the least change in one period that is a jump
_RARE = 4.0  # times the mean change
_BEYOND = 1.4  # times the largest value
_STEPS = 12
_DEVIATIONS = 6.0  # of a series, that a form's trend may cross in its history. A line crosses 3.5


def runaway_forms(
    y: Floats, first: Ints, theta: Floats, able: Mask, periods: Ints, multiplicative: Mask
) -> Mask:
    """Forms by series. `theta` has the estimates of those that are `able`. One is always left."""
    runaway = able & _false_trends(y, first, theta)
    runaway |= _repeated_jumps(y, first, theta, able, periods, multiplicative)
    return np.asarray(runaway & (able & ~runaway).any(axis=0))


def _false_trends(y: Floats, first: Ints, theta: Floats) -> Mask:
    """Judged by what damping and smoothing leave of the initial trend."""
    length, most = y.shape[1] - first, _DEVIATIONS * np.nanstd(y, axis=1) + 1e-6
    left = theta[:, :, TREND] * (theta[:, :, PHI] * (1 - theta[:, :, BETA])) ** length
    return np.asarray(np.abs(left) * length > most)


def _repeated_jumps(
    y: Floats, first: Ints, theta: Floats, able: Mask, periods: Ints, multiplicative: Mask
) -> Mask:
    """Only for a series with a jump, and only if the forecasts do run away."""
    runaway, (lowest, largest) = np.zeros_like(able), np.full((2, len(y)), np.nan)
    _ranges_if_jumped(y, first, lowest, largest)
    forms, rows = np.nonzero(able & ~np.isnan(largest))
    if len(rows) == 0:
        return runaway
    states, each, weights = theta[forms, rows], np.arange(len(rows)), np.ones(len(rows))
    period, ratio, rows = periods[forms], multiplicative[forms], np.ascontiguousarray(rows)
    run_filter(y, first, rows, states, period, ratio, weights, np.zeros_like(y))
    components = np.zeros((4, len(rows), max(_STEPS, int(periods.max()))))
    project(each, states, period, ratio, weights, components)
    trend = components[:2].sum(axis=0)
    too_high = ~(np.abs(trend + components[2]).max(axis=1) <= _BEYOND * largest[rows])
    too_low = (trend[:, _STEPS - 1] < 0) & (lowest[rows] > 0)
    runaway[forms, rows] = too_high | too_low
    return runaway


@kernel
def _ranges_if_jumped(y: Floats, first: Ints, lowest: Floats, largest: Floats) -> None:
    for row in range(len(y)):
        low = before = y[row, first[row]]
        size, jump, total, count = abs(low), 0.0, 0.0, 0.0
        for value in y[row, first[row] + 1 :]:
            if not np.isnan(value):
                change, before = abs(value - before), value
                jump, total, count = max(jump, change), total + change, count + 1
                low, size = min(low, value), max(size, abs(value))
        if jump > _JUMP * size and jump * count > _RARE * total:
            lowest[row], largest[row] = low, size
