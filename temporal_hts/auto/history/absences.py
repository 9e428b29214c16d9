"""Months in which a steady seller was off the shelf, now that it is back."""

from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import kernel
from temporal_hts.models.changes.notes import dated_note
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import week_and_year
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.panel.batch import Batch
from temporal_hts.panel.launch import implausible_wait
from temporal_hts.tuning.history import (
    BRISK,
    LEAST_ABSENCE_IN_YEARS,
    LEAST_SALES_SINCE,
    LEAST_SILENCE,
    RETURN_INTERVAL,
)

_MONTHS, _WEEKS, _DAYS = 12, 52, 366  # periods in a year


def after_absence(batch: Batch) -> Cleaned:
    """Set aside the long runs of zeros of a series that has sold often since the last of them.

    They show that it was not on sale, and say nothing of its demand while it is.
    """
    year = week_and_year(batch.season_length)[1]
    rows = np.flatnonzero((batch.lowest == 0) & (_WEEKS <= year <= _DAYS or year == _MONTHS))
    if len(rows) == 0:
        return Cleaned(batch)
    values, found = batch.values[rows], np.zeros((4, len(rows)), np.int64)
    _set_aside(values, max(round(LEAST_ABSENCE_IN_YEARS * year), LEAST_SILENCE), found)
    back, zeros, sales, periods = found
    able = (sales >= LEAST_SALES_SINCE) & (periods <= RETURN_INTERVAL * sales) & (zeros > 0)
    able[able] = implausible_wait(zeros[able], sales[able] - 1, periods[able] - 1)
    if year == _MONTHS:  # slow parts do that by chance, so it must be a brisk seller's only pause
        left = Demands(values)
        able = (left.count == left.periods) & (left.total >= BRISK * left.count) & (sales >= 2)
        able &= (left.count > year + sales) & (left.periods + zeros == batch.observed[rows])
    if not able.any():
        return Cleaned(batch)
    cleaned = batch.values.copy()
    cleaned[rows[able]] = values[able]
    detail = "has been back on sale since {date}, so its long spells without a sale are set aside"
    notes = dated_note(batch, "launch", detail, rows[able], back[able])
    return Cleaned(replace(batch, values=cleaned), notes)


@kernel
def _set_aside(y: Floats, least: int, found: Ints) -> None:
    """Blank each run of `least` zeros or more that a sale ends.

    Of the last, `found` gets its end, its length, and the sales and periods since.
    """
    for row in range(len(y)):
        start = zeros = 0
        for t in range(y.shape[1]):
            if y[row, t] > 0:
                if zeros >= least:
                    for earlier in range(start, t):
                        y[row, earlier] = np.nan
                    found[0, row], found[1, row], found[2, row], found[3, row] = t, zeros, 0, 0
                start, zeros = t + 1, 0
            zeros += y[row, t] == 0
            found[2, row] += y[row, t] > 0
            found[3, row] += not np.isnan(y[row, t])
