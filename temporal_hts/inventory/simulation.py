"""A stockroom run through recorded demand, in ticks that are short enough for its lead times."""

import math

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import kernel
from temporal_hts.inventory.policy import Policy, is_whole
from temporal_hts.models.intermittent.classes import INTERVAL_CUT, Demands

MEASURES = (
    "cycles",
    "served_cycles",
    "lines",
    "served_lines",
    "demand",
    "served",
    "stock",
    "orders",
    "bought",
)
_CYCLES, _SERVED_CYCLES, _LINES, _SERVED_LINES = range(4)
_DEMAND, _SERVED, _STOCK, _ORDERS, _BOUGHT = range(4, len(MEASURES))

_MOST_TICKS = 30  # in a period
_TICKS_IN_SD = 10  # of a lead time
_BLOCK_CELLS = 2_000_000


def simulate(values: Floats, points: Floats, policy: Policy, rng: np.random.Generator) -> Floats:
    """`MEASURES` by runs by parts, over the last periods of `values`.

    The orders on their way at the start are those that the first points would have placed.

    Args:
        points: Runs by parts by periods. All runs meet the same demands and lead times. A part
            does not count while its point is NaN.
    """
    runs, count, periods = points.shape
    ticks = _ticks(policy)
    warm_up = math.ceil((policy.protection + policy.cycle_length + 4 * policy.lead_sd).max())
    length, result = warm_up + periods, np.zeros((runs, count, len(MEASURES)))
    step = max(1, _BLOCK_CELLS // (length * ticks))
    for block in (slice(start, start + step) for start in range(0, count, step)):
        own, history = policy.take(block), values[block]
        recent = np.pad(history, ((0, 0), (max(length - values.shape[1], 0), 0)))[:, -length:]
        whole = is_whole(history)
        lumpy = Demands(history).interval >= INTERVAL_CUT
        demand = _by_tick(np.maximum(np.nan_to_num(recent), 0), ticks, whole, lumpy, rng)
        cycle = np.rint(own.cycle_length * ticks).astype(np.int64)
        cycle = np.maximum(cycle, own.protection > 0)
        times = _lead_times(own, length * ticks // max(cycle.min(), 1) + 2, rng)
        leads = np.rint((times + own.review[:, None]) * ticks).astype(np.int64) - cycle[:, None]
        # In the long run, the stock position is anywhere within a lot of the reorder point.
        spare = rng.random(len(cycle)) * own.least_order * (own.least_order > 1e-5)
        spare = np.where(whole, np.floor(spare), spare)
        known, leads = ~np.isnan(recent[:, warm_up:]), np.maximum(leads, 0)
        lots = np.column_stack([own.pack, own.minimum, spare])
        for run in range(runs):
            _run(demand, known, points[run, block], cycle, leads, lots, result[run, block])
    return result.transpose(2, 0, 1)


def _ticks(policy: Policy) -> int:
    """The fewest ticks to a period on which all the times nearly fall."""
    times = np.unique(np.append(policy.lead, policy.review) % 1)
    least = math.ceil(_TICKS_IN_SD / policy.lead_sd.min(where=policy.lead_sd > 0, initial=1e9))
    for ticks in range(least, _MOST_TICKS):
        if (np.abs(times - np.rint(times * ticks) / ticks) < 0.5 / _MOST_TICKS).all():
            return ticks
    return _MOST_TICKS


def _by_tick(
    demand: Floats, ticks: int, whole: Mask, lumpy: Mask, rng: np.random.Generator
) -> Floats:
    """A sparse part's demand comes at one moment of its period. Other counts come unit by unit."""
    split = np.repeat(demand[:, :, None] / ticks, ticks, axis=2)
    if ticks > 1:
        counted = whole & ~lumpy & (demand.max(axis=1) < 1e15)
        split[counted] = rng.multinomial(demand[counted].astype(np.int64), [1 / ticks] * ticks)
        moment = rng.integers(ticks, size=(*demand[lumpy].shape, 1))
        split[lumpy] = demand[lumpy][:, :, None] * (moment == np.arange(ticks))
    return split


def _lead_times(policy: Policy, reviews: int, rng: np.random.Generator) -> Floats:
    """One for each review. A supplier's delays last, so orders seldom overtake each other."""
    if not policy.lead_sd.any():
        return policy.lead[:, None]
    change = policy.cycle_length / 2 / np.maximum(policy.lead_sd, 1e-9)
    memory = np.maximum(1 - change**2 / 2, 0)
    scores = rng.standard_normal((reviews, len(memory)))
    for review in range(1, reviews):
        scores[review] = memory * scores[review - 1] + np.sqrt(1 - memory**2) * scores[review]
    return policy.lead_times(np.ascontiguousarray(scores.T))


@kernel
def _run(
    demand: Floats,
    known: Mask,
    points: Floats,
    cycles: Ints,
    leads: Ints,
    lots: Floats,
    result: Floats,
) -> None:
    _, length, ticks = demand.shape
    warm_up = length - points.shape[1]
    due, closing = np.empty(length * ticks + 1), np.empty(length * ticks + 1)
    for part in range(len(demand)):
        pack, minimum, cycle, sums = lots[part, 0], lots[part, 1], cycles[part], result[part]
        first = 0
        while first + 1 < points.shape[1] and math.isnan(points[part, first]):
            first += 1
        position = net = points[part, first] + lots[part, 2]
        for t in range(len(due)):
            due[t] = closing[t] = 0.0
        reviews, counted, periods, wanted, served = 0, False, 0.0, 0.0, 0.0
        for t in range(length * ticks + 1):
            period, tick = t // ticks, t % ticks
            step = min(max(period - warm_up, first), points.shape[1] - 1)
            asked = demand[part, period, tick] if period < length else 0.0
            if cycle == 0 or (t - warm_up * ticks) % cycle == 0:
                # With no lead time and no wait for a review, a demand's own order is in time.
                order = points[part, step] - position + asked * (cycle == 0)
                order = max(order, minimum) if order > 1e-9 else 0.0
                order = math.ceil(order / pack - 1e-9) * pack if pack > 0 else order
                arrival = t + leads[part, min(reviews, leads.shape[1] - 1)]
                position, reviews = position + order, reviews + 1
                if arrival < len(due):
                    due[arrival], closing[arrival] = due[arrival] + order, closing[arrival] + 1
                if warm_up + first <= period < length:
                    sums[_ORDERS] += order > 0
                    sums[_BOUGHT] += order
            if counted:
                sums[_CYCLES] += closing[t]
                sums[_SERVED_CYCLES] += closing[t] * (net >= -1e-9)
            if period == length:
                break
            if tick == 0:
                counted, wanted, served = period >= warm_up + first and known[part, step], 0.0, 0.0
            net += due[t]
            wanted, served = wanted + asked, served + min(asked, max(net, 0.0))
            net, position = net - asked, position - asked
            if counted and tick == ticks - 1:
                sums[_LINES] += wanted > 0
                sums[_SERVED_LINES] += wanted > 0 and served >= wanted * (1 - 1e-9)
                sums[_DEMAND], sums[_SERVED] = sums[_DEMAND] + wanted, sums[_SERVED] + served
                sums[_STOCK], periods = sums[_STOCK] + max(net, 0.0), periods + 1
        sums[_STOCK] /= periods
