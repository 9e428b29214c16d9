"""Isolated values that are far beyond anything else in a series, such as typing slips."""

import math
from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.models.changes.notes import dated_note
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import CYCLES
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import (
    ECHO,
    GROSS,
    GROSS_DIP,
    GROSS_IF_LUMPY,
    GROSS_OVER_RIVAL,
    MOST_SUSPECT_SHARE,
    MOST_SUSPECTS,
    SUSPECT,
)

_LEAST_PERIODS = 6


def without_gross_errors(batch: Batch) -> Cleaned:
    """Make each gross error missing. A peak that recurs, or that a regressor explains, is none."""
    y = batch.values.copy()
    season, cycle = CYCLES.get(batch.season_length, (batch.season_length, batch.season_length))
    # Feasts move by a week or a month from year to year.
    lags = np.array(
        [[season, season in (4, 12)], [round(cycle), max(1, round(cycle / 52))]], np.int64
    )
    explained = np.zeros((len(y) if batch.regressors else 0, y.shape[1]), bool)
    for x in batch.regressors.values():
        explained[:, 1:] |= np.abs(x[:, 1:] - x[:, :-1]) > 0
    found = np.zeros(len(y), np.int64)
    _screen(y, lags[lags[:, 0] > 1], explained, found)
    rows = np.flatnonzero(found)
    if len(rows) == 0:
        return Cleaned(batch)
    first = (np.isnan(y[rows]) & ~np.isnan(batch.values[rows])).argmax(axis=1)
    detail = (
        "{count} isolated {value is|values are} far out of line and set aside, "
        "{on|the first on} {date}"
    )
    notes = dated_note(batch, "outliers", detail, rows, first, None, found[rows])
    return Cleaned(replace(batch, values=y), notes)


@helper
def _excess(value: float, a: float, b: float) -> float:
    """How far a value lies outside the range of its two neighbours. A step has no excess."""
    return value - min(max(value, min(a, b)), max(a, b))


@helper
def _recurs(excess: Floats, t: int, lags: Ints) -> bool:
    for i in range(len(lags)):
        for centre in (t - lags[i, 0], t + lags[i, 0], t - 2 * lags[i, 0], t + 2 * lags[i, 0]):
            for other in range(
                max(centre - lags[i, 1], 0), min(centre + lags[i, 1] + 1, len(excess))
            ):
                if other != t and excess[other] / excess[t] > ECHO:
                    return True
    return False


@kernel
def _screen(y: Floats, lags: Ints, explained: Mask, found: Ints) -> None:
    length = y.shape[1]
    times, excess = np.empty(length, np.int64), np.empty(length)
    suspect = np.empty(length, np.bool_)
    for row in range(len(y)):
        series = y[row]
        n = zeros = 0
        steps = 0.0
        for t in range(length):
            excess[t], suspect[t] = 0.0, False
            if not math.isnan(series[t]) and (n or series[t] != 0):  # from the first demand on
                steps += abs(series[t] - series[times[n - 1]]) if n else 0.0
                times[n], n, zeros = t, n + 1, zeros + (series[t] == 0)
        if n - zeros < _LEAST_PERIODS:
            continue
        suspects = 0
        for i in range(n):
            t = times[i]
            a, b = times[i - 1 if i else 2], times[i + 1 if i + 1 < n else n - 3]
            excess[t] = _excess(series[t], series[a], series[b])
            level = abs(series[t] - excess[t])
            large = excess[t] > level or excess[t] < -GROSS_DIP * level
            suspect[t] = large and abs(excess[t]) * (n - 1) > SUSPECT * steps
            suspects += suspect[t]
        if not 0 < suspects <= max(MOST_SUSPECTS, MOST_SUSPECT_SHARE * n):
            continue
        steps = count = rival = highest = 0.0
        for i in range(n):
            t = times[i]
            if not suspect[t]:
                rival, highest = max(rival, abs(excess[t])), max(highest, abs(series[t]))
                if i and not suspect[times[i - 1]]:
                    steps, count = steps + abs(series[t] - series[times[i - 1]]), count + 1
        limit = max(GROSS * steps / max(count, 1.0), GROSS_OVER_RIVAL * rival)
        for t in range(length):
            doubtful = 4 * zeros > n or (len(explained) > 0 and explained[row, t])
            gross = abs(excess[t]) > (GROSS_IF_LUMPY * highest if doubtful else limit)
            if suspect[t] and gross and not _recurs(excess, t, lags):
                series[t] = np.nan
                found[row] += 1
