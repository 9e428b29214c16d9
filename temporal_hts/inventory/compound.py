"""Sparse demand over a lead time, exactly: a number of demands, each with a size.

The number is beta-binomial, and is built period by period as in Polya's urn. The sum of that many
sizes is found by convolution on a lattice. The chance that a total stays under some point depends
only on the sizes under that point, so a short lattice is exact as far as it reaches. Each part gets
a few of them, in steps of 1, 5, 20, 100 and so on, which makes large reorder points round numbers.
"""

import math

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.inventory.curves import CYCLE, LINES, POINT, STOCK, UNITS, Curves, Cycle
from temporal_hts.models.intermittent.sizes import Sizes

MOST_DEMANDS = 20.0  # expected in a lead time. A total of more is smooth enough for a formula

# A step longer than a demand adds variance to their sum, so many demands need a longer lattice.
_FEW_DEMANDS, _SHORT, _LONG = 4.0, 40, 200
_SHORT_LATTICES, _LONG_LATTICES = 7, 3
_MOST_POINTS = _LONG * _LONG_LATTICES
_MOST_COUNT = 200
_NEGLIGIBLE = 1e-3  # of the smallest chance of a shortage that is asked about

# Distributions of the number of demands since a review: to the end of its cycle, before each demand
# of the cycle, and to the end of each of the cycle's periods.
_TOTAL, _BEFORE, _HELD = range(3)
_NOVEL, _LOG_MEAN, _LOG_DEVIATION, _LEAST, _MOST, _MEAN, _VARIANCE, _SINGLE = range(8)  # `Sizes`


def compound_curves(
    values: Floats, whole: Mask, sizes: Sizes, chance: Floats, cycle: Cycle, reach: float
) -> Curves:
    """The curves of parts whose chance of demand has the two beta parameters in `chance`.

    Args:
        values: The history whose sizes may recur.
        cycle: In periods of the usual chance of demand.
        reach: The curves go on until the risk of a shortage is under this.
    """
    table, ends = np.empty((len(values) * _MOST_POINTS, 5)), np.zeros(len(values), np.int64)
    demands = np.empty(len(values))
    law = np.column_stack(sizes)
    _tabulate(values, whole, law, chance, *cycle, reach, table, ends, demands)
    smooth = np.zeros(len(values), bool)
    return Curves(table[: ends[-1]].copy(), ends, demands, demands * sizes.mean, smooth)


@helper
def _step(level: int) -> float:
    """1, 5, 20, 100, 500, 2000 and so on, and likewise below 1."""
    return (1.0, 5.0, 20.0)[level % 3] * 100.0 ** (level // 3)


@helper
def _mark(marks: Floats, time: float, weight: float) -> None:
    """Share a weight between the whole numbers of periods on either side of `time`."""
    below = int(time)
    marks[below] += weight * (1 - (time - below))
    marks[below + 1] += weight * (time - below)


@helper
def _count_demands(
    a: float, b: float, marks: Floats, negligible: float, urn: Floats, counts: Floats
) -> int:
    """Mix the distributions of the number of demands in 0, 1, 2... periods, weighted by `marks`."""
    for n in range(len(urn)):
        urn[n] = counts[_TOTAL, n] = counts[_BEFORE, n] = counts[_HELD, n] = 0.0
    urn[0], top = 1.0, 0
    for period in range(marks.shape[1]):
        for n in range(top, -1, -1):
            rising = urn[n] * (a + n) / (a + b + period)
            counts[_TOTAL, n] += marks[_TOTAL, period] * urn[n]
            counts[_HELD, n] += marks[_HELD, period] * urn[n]
            counts[_BEFORE, n] += marks[_BEFORE, period] * rising
            if n + 2 < len(urn):
                urn[n], urn[n + 1] = urn[n] - rising, urn[n + 1] + rising
        top += top + 2 < len(urn) and urn[top + 1] > negligible * (1 - urn[0]) * 1e-3
    while top > 0 and counts[_TOTAL, top] <= negligible * (1 - counts[_TOTAL, 0]):
        top -= 1
    return top + 1


@helper
def _lay_size(place: float, weight: float, length: int, split: Floats, raised: Floats) -> None:
    if place < length:
        below, above = int(place), math.ceil(place - 1e-9)
        split[below] += weight * (1 - (place - below))
        if below + 1 < length:
            split[below + 1] += weight * (place - below)
        if above < length:
            raised[above] += weight


@helper
def _lay_sizes(y: Floats, law: Floats, step: float, split: Floats, raised: Floats) -> int:
    """The next size on a lattice: split between neighbours so as to keep its mean, and rounded up.

    Returns the number of lattice points that it can reach.
    """
    novel, log_mean, spread = law[_NOVEL], law[_LOG_MEAN], law[_LOG_DEVIATION]
    least, most = law[_LEAST], law[_MOST]
    mean, length = math.exp(log_mean + spread * spread / 2), int(min(len(split), most / step + 2))
    under = room = share = 0.0  # at the last edge: the cdf, its integral, and its mean up to there
    floor = 0.0
    for k in range(len(split)):
        split[k] = raised[k] = 0.0
    for k in range(-1, length):
        edge = least if k < 0 else (k + 1) * step
        x = min(max(edge, least), most)
        score = (math.log(x) - log_mean) / spread
        cdf = 0.5 * math.erfc(-score / math.sqrt(2.0))
        integral = x * cdf - mean * 0.5 * math.erfc((spread - score) / math.sqrt(2.0))
        if k < 0:
            floor = integral
            continue
        integral += max(edge - most, 0.0) - floor
        cdf = 1.0 if edge >= most else cdf if edge >= least else 0.0
        split[k] = novel * ((integral - room) / step - share)
        if k + 1 < length:
            raised[k + 1] = novel * (cdf - under)
        under, room, share = cdf, integral, (integral - room) / step
    sold = 0
    for t in range(len(y)):
        sold += y[t] > 0
    for t in range(len(y)):
        if y[t] > 0:
            _lay_size(y[t] / step, (1 - novel - law[_SINGLE]) / sold, length, split, raised)
    _lay_size(1 / step, law[_SINGLE], length, split, raised)
    return length


@helper
def _add_size(total: Floats, size: Floats, length: int, result: Floats) -> None:
    for k in range(len(result)):
        result[k] = 0.0
    for i in range(length):
        chance, shifted = size[i], result[i:]
        for k in range(len(shifted)):
            shifted[k] += chance * total[k]


@kernel
def _tabulate(
    values: Floats,
    whole: Mask,
    laws: Floats,
    chance: Floats,
    times: Floats,
    weights: Floats,
    period_ends: Floats,
    reach: float,
    table: Floats,
    ends: Ints,
    demands: Floats,
) -> None:
    urn, counts = np.empty(_MOST_COUNT), np.empty((3, _MOST_COUNT))
    work, filled = np.empty((9, _LONG)), 0
    for row in range(len(values)):
        a, b, law = chance[row, 0], chance[row, 1], laws[row]
        last = times.shape[2] - 1
        marks = np.zeros((3, int(times[row, -1, last]) + 2))
        for lead in range(len(weights)):
            start, stop = times[row, lead, 0], times[row, lead, last]
            _mark(marks[_TOTAL], stop, weights[lead])
            for period in range(int(start), int(stop) + 1):
                overlap = min(stop, period + 1.0) - max(start, float(period))
                marks[_BEFORE, period] += weights[lead] * overlap
            for j in range(last + 1):
                _mark(marks[_HELD], times[row, lead, j], weights[lead] * period_ends[row, j])
        most = _count_demands(a, b, marks, _NEGLIGIBLE * reach, urn, counts)
        expected = demands[row] = 0.0
        for n in range(most + 1):
            expected += n * counts[_TOTAL, n]
            demands[row] += counts[_BEFORE, n]
        points, lattices = (
            (_SHORT, _SHORT_LATTICES) if expected <= _FEW_DEMANDS else (_LONG, _LONG_LATTICES)
        )
        bound = most * law[_MEAN] + law[_MOST] + 6 * math.sqrt(most * law[_VARIANCE])
        highest = math.ceil(1.5 * math.log10(bound / (points - 1)) + 0.05)
        lowest = max(highest - lattices + 1, 0) if whole[row] else highest - min(lattices, 4) + 1
        split, raised, power = work[0, :points], work[1, :points], work[2, :points]
        spare, earlier, before = work[3, :points], work[4, :points], work[5, :points]
        held, total, after = work[6, :points], work[7, :points], work[8, :points]
        covered, done = -1.0, False
        for level in range(lowest, max(highest, lowest) + 1):
            step = _step(level)
            length = _lay_sizes(values[row], law, step, split, raised)
            for k in range(points):
                if whole[row] and level == 0:  # every count is on this lattice already
                    raised[k] = split[k]
                power[k], earlier[k], before[k], held[k] = 1.0 * (k == 0), 0.0, 0.0, 0.0
            for n in range(most):
                for k in range(points):
                    earlier[k] += counts[_TOTAL, n + 1] * power[k]
                    before[k] += counts[_BEFORE, n] * power[k]
                    held[k] += counts[_HELD, n] * power[k]
                _add_size(power, split, length, spare)
                power, spare = spare, power
            # The last demand is rounded up, so that a point just under a usual size gets no credit.
            _add_size(earlier, raised, length, total)
            _add_size(before, raised, length, after)
            _add_size(before, split, length, spare)
            safe, met, reached, gap, served, stock = counts[_TOTAL, 0], 0.0, 0.0, 0.0, 0.0, 0.0
            for k in range(points):
                safe, met = safe + total[k], met + after[k]
                if k * step > covered * (1 + 1e-9) and not done:
                    covered, entry, filled = k * step, table[filled], filled + 1
                    entry[POINT], entry[CYCLE], entry[STOCK] = covered, safe, stock
                    entry[LINES] = met / demands[row] if demands[row] > 0 else 1.0
                    entry[UNITS] = served / demands[row] / law[_MEAN] if demands[row] > 0 else 1.0
                    done = min(entry[CYCLE], entry[LINES], entry[UNITS]) >= 1 - reach
                gap, reached = gap + before[k] - spare[k], reached + held[k]
                served, stock = served + step * gap, stock + step * reached
            if done:
                break
        ends[row] = filled
