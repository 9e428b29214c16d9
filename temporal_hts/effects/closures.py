"""Runs of silence, and days of the year on which a series is always shut."""

import math

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import kernel
from temporal_hts.effects.backfitting import Entries
from temporal_hts.tuning.effects import LONGEST_CLOSURE, OFTEN_QUIET, SILENCE_BY_CHANCE


def without_silences(y: Floats, least: int) -> Floats:
    """The values with NaN for each long run of zeros that is no chance, and before the first sale.

    A stock-out, an off season or an end says nothing of prices or of the calendar.
    """
    result = np.array(y, order="C")
    _drop_silences(result, least)
    return result


@kernel
def _drop_silences(series: Floats, least: int) -> None:
    for y in series:
        sales = repeats = 0.0
        sold = False
        for value in y:
            if not math.isnan(value):
                sales, repeats = sales + (value > 0), repeats + (sold and value > 0)
                sold = value > 0
        # The chance of a zero is taken just after a sale, where no silence dilutes it.
        longest = max(
            least, math.log(SILENCE_BY_CHANCE) / math.log(1 - (repeats + 0.5) / (sales + 2))
        )
        start = zeros = 0
        for t in range(len(y) + 1):
            if t == len(y) or y[t] > 0:
                if zeros >= longest or (start == 0 and zeros >= least):
                    y[start:t] = np.nan
                start, zeros = t + 1, 0
            elif y[t] == 0:
                zeros += 1


@kernel
def find_shut(
    selling: Mask,
    weekdays: Ints,
    ordinary: Mask,
    entries: Entries,
    limits: Floats,
    shut_in_panel: Mask,
    shut: Mask,
) -> None:
    """Mark the terms on whose latest occurrences, two at least, a series was quiet beyond chance.

    Arrays are by day. A day is quiet if it had no sale or no record, in a short run of such days.
    `limits` is the probability under which each term counts as shut. A series is also shut when
    the panel is, unless it sold on the latest occurrence.
    """
    edges, days, _, closes = entries
    quiets, counts = np.empty(7), np.empty(7)
    quiet = np.empty(len(weekdays), np.bool_)
    for row in range(len(selling)):
        latest = -LONGEST_CLOSURE - 2
        for t in range(len(quiet)):
            quiet[t] = False
            if selling[row, t]:
                for before in range(latest + 1 if t - latest <= LONGEST_CLOSURE + 1 else t, t):
                    quiet[before] = True
                latest = t
        quiets.fill(0.0)
        counts.fill(1e-9)
        for t in range(len(weekdays)):
            quiets[weekdays[t]] += quiet[t] and ordinary[t]
            counts[weekdays[t]] += (quiet[t] or selling[row, t]) and ordinary[t]
        rare, open_days = 0.5, 1.0
        for weekday in range(7):
            if quiets[weekday] < OFTEN_QUIET * counts[weekday]:
                rare, open_days = rare + quiets[weekday], open_days + counts[weekday]
        for term in range(len(limits)):
            chance, own, times, sold = 1.0, 1.0, 0, False
            for i in range(edges[term + 1] - 1, edges[term] - 1, -1):
                if limits[term] == 0 or selling[row, days[i]]:
                    sold = True
                    break
                if quiet[days[i]]:
                    rate = quiets[weekdays[days[i]]] / counts[weekdays[days[i]]]
                    own = min(own, rate if rate >= OFTEN_QUIET else rare / open_days)
                if i == edges[term] or closes[i - 1]:
                    chance, times, own = chance * own, times + (own < 0.9), 1.0
            shut[row, term] = (times >= 2 and chance < limits[term]) or (
                shut_in_panel[term] and (times > 0 or not sold)
            )
