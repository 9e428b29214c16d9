"""When a series was launched, and whether it has ended."""

from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import kernel
from temporal_hts.hierarchy.assortment import Lives
from temporal_hts.models.changes.notes import dated_note, periods
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import CYCLES, week_and_year
from temporal_hts.models.intermittent.classes import INTERVAL_CUT, Demands
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Batch
from temporal_hts.panel.launch import implausible_wait
from temporal_hts.tuning.history import (
    BRISK,
    EVEN_SIZES,
    LARGE_SIZE,
    LAUNCH_INTERVAL,
    LEAST_ABSENCE,
    LEAST_ABSENCE_IN_YEARS,
    LEAST_SILENCE,
    LEAST_SILENCE_IF_UNFAILING,
    LEAST_UNFAILING,
    ROLLOUT,
)

_LEAST_EARLY_PERIODS = 4


def from_launch(batch: Batch) -> Cleaned:
    """Set aside the zeros before the first demand, if they are too many to be chance."""
    rows = np.flatnonzero(
        batch.nonnegative & (batch.values[np.arange(len(batch)), batch.first] == 0)
    )
    if len(rows) == 0:
        return Cleaned(batch)
    own = batch.take(rows)
    demands = Demands(own.values)
    # Among rare or small counts a long wait is better read as a low rate.
    brisk = ~(own.whole & (demands.total < BRISK * demands.active))
    frequent = demands.active < LAUNCH_INTERVAL * demands.count
    rows = rows[brisk & frequent & (_too_long(own, demands, demands.leading) | _unfailing(demands))]
    detail = "first sold on {date}, so the zeros before that are read as not yet on sale"
    return _starting_at(batch, rows, (batch.values[rows] > 0).argmax(axis=1), detail)


def after_pilot(batch: Batch) -> Cleaned:
    """Set aside a time of rare and small demands, if every period since has sold far more."""
    rows = np.flatnonzero(batch.nonnegative & (batch.lowest == 0) & (batch.values[:, -1] > 0))
    if len(rows) == 0:
        return Cleaned(batch)
    rollouts = np.zeros(len(rows), np.int64)
    least = max(3, 2 * CYCLES.get(batch.season_length, (1,))[0])
    _find_rollouts(batch.values, rows, least, rollouts)
    detail = "sold in earnest from {date}, and the rare and small demands before are set aside"
    return _starting_at(batch, rows[rollouts > 0], rollouts[rollouts > 0], detail)


def _starting_at(batch: Batch, rows: Ints, starts: Ints, detail: str) -> Cleaned:
    """Set aside what came before `starts`, with a note."""
    if len(rows) == 0:
        return Cleaned(batch)
    values = batch.values.copy()
    values[rows] = np.where(np.arange(values.shape[1]) < starts[:, None], np.nan, values[rows])
    notes = dated_note(batch, "launch", detail, rows, starts)
    return Cleaned(replace(batch, values=values), notes)


@kernel
def _find_rollouts(y: Floats, rows: Ints, least: int, rollouts: Ints) -> None:
    for i in range(len(rows)):
        series, run, smallest = y[rows[i]], 0, np.inf
        largest, zeros, seen = np.empty(len(series)), 0, 0
        for t in range(len(series)):
            earlier = largest[t - 1] if t else 0.0
            largest[t] = series[t] if series[t] > earlier else earlier
            zeros, seen = zeros + (series[t] == 0), seen + (not np.isnan(series[t]))
        for t in range(len(series) - 1, 0, -1):
            if series[t] > 0:
                run, smallest = run + 1, min(smallest, series[t])
            rare = zeros >= max(0.25 * (seen - run), 3)
            if run >= least and rare and smallest > ROLLOUT * largest[t - 1] > 0:
                rollouts[i] = t
            if series[t - 1] == 0:
                break


def endings(batch: Batch, unrecorded: Mask) -> tuple[Mask, Mask, list[Note]]:
    """The series that have ended, the periods since their last record, and the notes.

    `unrecorded` marks the cells that had no value and that the caller did not ask to ignore.
    """
    y, length = batch.values, batch.values.shape[1]
    ended, last = np.zeros(len(batch), bool), y[:, -1]
    rows = np.flatnonzero(batch.nonnegative & ~(last > 0) & (batch.highest > 0))
    if len(rows) == 0:
        return ended, unrecorded[rows], []
    own = batch.take(rows)
    demands = Demands(own.values)
    silent = _too_long(own, demands, demands.trailing)

    last_row = length - 1 - np.isnan(own.values[:, ::-1]).argmin(axis=1)
    since = unrecorded[rows] & (np.arange(length) > last_row[:, None])
    absence = since.sum(axis=1)
    year = week_and_year(batch.season_length)[1]
    stopped = ~silent & (absence >= max(LEAST_ABSENCE, LEAST_ABSENCE_IN_YEARS * year))
    if stopped.any():  # a series whose rows have paused as long before may come back again
        pauses = Demands(1.0 * ~unrecorded[rows[stopped]]).longest
        stopped[stopped] = absence[stopped] > 2 * pauses

    last_sale = length - 1 - (own.values[:, ::-1] > 0).argmax(axis=1)
    notes = []
    for which, counts, date, words in (
        (silent, demands.trailing, last_sale, "has sold nothing"),
        (stopped, absence, last_row, "has had no record"),
    ):
        detail = f"{words} for {periods(batch)}, since {{date}}, so it is read as ended"
        notes += dated_note(
            batch, "obsolete", detail, rows[which], date[which], None, counts[which]
        )
    ended[rows] = silent | stopped
    return ended, since[silent | stopped], notes


def lives_of(batch: Batch, ended: Mask) -> Lives:
    """A living series' size is its mean in its first year, which is what its launch added."""
    year = max(round(week_and_year(batch.season_length)[1]), _LEAST_EARLY_PERIODS)
    stops, sizes = np.empty(len(batch), np.int64), np.empty(len(batch))
    _measure_lives(batch.values, batch.first, ended, year, stops, sizes)
    return Lives(batch.first, stops, ended, sizes)


@kernel
def _measure_lives(
    y: Floats, first: Ints, ended: Mask, year: int, stops: Ints, sizes: Floats
) -> None:
    for row in range(len(y)):
        stop = y.shape[1]
        while ended[row] and stop > first[row] + 1 and not y[row, stop - 1] > 0:
            stop -= 1
        total = seen = 0.0
        for t in range(first[row], stop if ended[row] else min(first[row] + year, stop)):
            if not np.isnan(y[row, t]):
                total, seen = total + y[row, t], seen + 1
        stops[row], sizes[row] = stop, total / seen


def chance_alive(values: Floats) -> Floats:
    """That of series read as ended. It is less if they sold in most periods, or had faded."""
    demands = Demands(values)
    dense = demands.active < INTERVAL_CUT * demands.count
    later = np.cumsum(values[:, ::-1] > 0, axis=1)[:, ::-1]
    last_size = np.nansum(values * (later <= 3), axis=1) / np.minimum(demands.count, 3)
    faded = np.minimum(last_size * demands.count / demands.total, 1.0)
    return np.asarray(np.where(dense, faded / (1 + demands.trailing), 1.0) / (1 + demands.trailing))


def _unfailing(demands: Demands) -> Mask:
    """Whether a series sold briskly in every period from its first demand to its last."""
    long = (demands.count >= LEAST_UNFAILING) & (demands.total >= BRISK * demands.count)
    even = (demands.count >= 3) & (demands.total >= LARGE_SIZE * demands.count)
    return np.asarray((long | (even & (demands.variation < EVEN_SIZES))) & (demands.longest == 0))


def _too_long(batch: Batch, demands: Demands, run: Ints) -> Mask:
    """Whether a `run` of zeros at one end of each series is too long to be chance."""
    least = np.where(_unfailing(demands), LEAST_SILENCE_IF_UNFAILING, LEAST_SILENCE)
    if batch.season_length in CYCLES:  # a holiday or a stock-out may last a few days or weeks
        least = np.maximum(LEAST_SILENCE, 3 * CYCLES[batch.season_length][0])
    long = (run >= least / (2 if batch.season_length == 4 else 1)) & (run > 2 * demands.longest)
    rows = np.flatnonzero(long & (demands.count >= 3))
    result = np.zeros(len(batch), bool)
    # The first and last demands are no evidence of the rate: they are there by definition.
    result[rows] = implausible_wait(run[rows], demands.count[rows] - 2, demands.active[rows] - 2)
    return np.asarray(result | (long & _unfailing(demands)))
