"""The series for which the calendar's multipliers would do harm, however well they fit."""

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.grid import Grid
from temporal_hts.effects.estimation import Sample
from temporal_hts.effects.terms import in_months
from temporal_hts.panel.batch import Batch
from temporal_hts.panel.buckets import window_means
from temporal_hts.tuning.effects import DOUBLE_COUNT, PEAK_DAYS, PEAK_LIFT, RARE_SALES


def sells_rarely(batch: Batch, sample: Sample) -> Mask:
    """Too rarely, while on sale, to bear out multipliers for dates, which would lose demand."""
    silent = batch.observed - (sample.values >= 0).sum(axis=1)
    periods = batch.values.shape[1] - batch.first - silent
    return np.asarray((sample.values > 0).sum(axis=1) < RARE_SALES * periods)


def counts_twice(y: Floats, calendar: Floats, grid: Grid) -> Mask:
    """Whether the calendar has taken some dates out of a longer peak, and left the others.

    A model's season then spreads what is left over the whole peak, and the multipliers would
    multiply that again. `y` is demand without the effects of any regressors.
    """
    twice, rows = np.zeros(len(y), bool), np.flatnonzero(calendar.max(axis=1) > PEAK_LIFT)
    if in_months(grid) or len(rows) == 0:
        return twice
    y, calendar, periods = y[rows], calendar[rows], np.arange(y.shape[1])
    reach = max(round(PEAK_DAYS * DAY / grid.frequency.seconds), 1)
    starts, stops = (np.clip(periods + k, 0, len(periods)) for k in (-reach, reach + 1))
    again = window_means(y / calendar, starts, stops) * calendar
    peaks = (calendar > PEAK_LIFT) & ~np.isnan(again + y)
    twice[rows] = again.sum(axis=1, where=peaks) > DOUBLE_COUNT * y.sum(axis=1, where=peaks)
    return twice
