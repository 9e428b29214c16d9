"""Demand that comes only in every so many periods, as a standing order does."""

import math
from functools import partial

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.auto.history.closures import without_phases
from temporal_hts.auto.history.off_season import log_choose
from temporal_hts.compute.jit import kernel
from temporal_hts.models.changes.notes import periods
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import RHYTHM_EVIDENCE


def in_rhythm(batch: Batch) -> Cleaned:
    """Fit only the periods in which a sale was due, and forecast nothing for the others."""
    rows = np.flatnonzero(batch.nonnegative & (batch.lowest == 0))
    intervals, firsts = np.zeros((2, len(batch)), np.int64)
    if len(rows):
        _find(batch.values, rows, intervals, firsts)
    detail = f"sells only once in {periods(batch)}, and is forecast in that rhythm"
    cleaned = Cleaned(batch, noted("closed", detail, intervals))
    for interval in np.unique(intervals[intervals > 0]):
        own = np.flatnonzero(intervals == interval)
        closed = np.arange(interval) != firsts[own, None] % interval
        cleaned = cleaned.then(partial(without_phases, rows=own, closed=closed))
    return cleaned


@kernel
def _find(y: Floats, rows: Ints, intervals: Ints, firsts: Ints) -> None:
    """The interval is the greatest common divisor of the waits between sales."""
    for row in rows:
        first = last = interval = sales = 0
        for t in range(y.shape[1]):
            if y[row, t] > 0:
                first = first if sales else t
                interval, last, sales = math.gcd(interval, t - first), t, sales + 1
                if interval == 1:
                    break
        if interval < 2:
            continue
        seen = due = 0
        for t in range(first + 1, last):
            if not math.isnan(y[row, t]):
                seen, due = seen + 1, due + ((t - first) % interval == 0)
        # Of all the ways in which the sales in between could have fallen, few keep the rhythm.
        if log_choose(seen, sales - 2) - log_choose(due, sales - 2) > RHYTHM_EVIDENCE:
            intervals[row], firsts[row] = interval, first
