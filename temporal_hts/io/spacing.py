"""The grid that a column of times lies on."""

from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Ints
from temporal_hts.calendar.frequency import DAY, MONDAY, Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.io.dates import Times
from temporal_hts.io.doubts import Doubt

_MONTH = Frequency("month")
_FRIDAY = 4


def natural_grid(times: Times, *, weekdays: bool) -> Grid | None:
    """The regular grid that the times show, or None if they show none.

    With `weekdays`, dates that never fall on a weekend are business days.
    """
    local = np.unique(times.local)
    if times.frequency is not None:
        return grid_over(times, times.frequency)
    if not times.dated:
        size = _common_step(local)
        return grid_over(times, Frequency("step", size, int(local[0] % size)))
    if len(local) < 2:
        return None
    clock = int(local[0] % DAY)
    if (local % DAY != clock).any():
        return _clock_grid(times)
    days = local // DAY
    grid = _month_grid(times, days)
    if grid is not None:
        return replace(grid, offset=grid.offset + clock)
    size = _common_step(days)
    if size == 1 and _odd_date(days) is not None:
        return None
    weekday = (days - MONDAY) % 7
    if size == 1 and weekdays and weekday.max() <= _FRIDAY and len(days) >= 10:
        grid = grid_over(times, Frequency("weekday"))
        if len(days) > 0.7 * grid.length:
            return replace(grid, offset=clock)
    # Weeks are dated by their last day if that is a Friday, Saturday or Sunday.
    at_end = size % 7 == 0 and bool(weekday[0] >= _FRIDAY)
    grid = grid_over(times, Frequency("day", size, int(days[0] + at_end) % size))
    return replace(grid, dated_at_end=at_end, offset=clock)


def grid_over(times: Times, frequency: Frequency) -> Grid:
    """The periods of `frequency` from the first time to the last, dated by their starts."""
    if times.real is not None and frequency.unit == "second":
        shift = int(times.real[0] - times.local[0])
        frequency = replace(frequency, phase=(frequency.phase + shift) % frequency.size)
    index = period_numbers(times, frequency)
    first = int(index.min())
    return Grid(frequency, first, int(index.max()) - first + 1, zone=times.zone, dtype=times.dtype)


def period_numbers(times: Times, frequency: Frequency) -> Ints:
    real = times.real if frequency.unit == "second" else None
    return frequency.index(times.local if real is None else real)


def positions_on(grid: Grid, times: Times) -> Ints:
    """The position of each distinct time."""
    return period_numbers(times, grid.frequency) - grid.first


def irregular(times: Times) -> Doubt:
    """The error for times that show no grid."""
    advice = "pass freq='D', freq='W' or freq='M' to sum the rows by period"
    name = times.cells.column.name
    days = np.unique(times.local // DAY)
    if len(times.local) == 1:
        return Doubt(f"Column {name!r} has one date, which shows no frequency: {advice}", freq="D")
    likely = usual_period(times)
    if len(days) == len(times.local) and (odd := _odd_date(days)) is not None:
        cell = times.cells.describe(times.local // DAY == odd)
        return Doubt(
            f"{cell}, is out of step with the other dates. Correct it, or {advice}", freq=likely
        )
    return Doubt(
        f"Column {name!r} has irregular times, like a transaction log: {advice}", freq=likely
    )


def usual_period(times: Times) -> str:
    """The shortest of a day, a week and a month in which there is usually a row."""
    steps = np.diff(np.unique(times.local // DAY))
    usual = np.median(steps) if len(steps) else 1
    return "D" if usual < 2 else "W" if usual < 11 else "M"


def _common_step(ordered: Ints) -> int:
    """The step of which all others are multiples, if it is no accident of a few sparse rows."""
    steps = np.diff(ordered)
    if len(steps) == 0:
        return 1
    step = int(np.gcd.reduce(steps))
    return step if (steps == step).mean() >= 0.75 else 7 if step % 7 == 0 else 1


def _clock_grid(times: Times) -> Grid | None:
    steps = np.diff(np.unique(times.local if times.real is None else times.real))
    step = int(np.gcd.reduce(steps))
    if DAY % step or (steps == step).mean() < (0.5 if step >= 900 else 0.9):
        return None
    return grid_over(times, Frequency("second", step, int(times.local[0] % step)))


def _month_grid(times: Times, days: Ints) -> Grid | None:
    months = _MONTH.index(days * DAY)
    into = days - _MONTH.start(months) // DAY
    left = _MONTH.start(months + 1) // DAY - 1 - days
    steps = np.diff(days)
    same_day = bool((into == into[0]).all())
    # Else they may be first or last working days, which wander by a few.
    near_edge = (into.max() <= 4 or left.max() <= 4) and bool((steps % 7).any() or not left.any())
    if not (same_day or near_edge) or (np.diff(months) == 0).any():
        return None
    at_end = not left.any() or (not same_day and bool(left.max() <= 4))
    size = _common_step(months)
    size = size if 12 % size == 0 or size % 12 == 0 else 1
    grid = grid_over(times, Frequency("month", size, int(months[0] + at_end) % size))
    offset = min(int(into[0]), 27) * DAY if same_day and not at_end else 0
    return replace(grid, dated_at_end=at_end, offset=offset)


def _odd_date(days: Ints) -> int | None:
    """A date that breaks an otherwise weekly or monthly pattern."""
    months = _MONTH.index(days * DAY)
    into, left = days - _MONTH.start(months) // DAY, _MONTH.start(months + 1) // DAY - days
    for phase in (days % 7, into, left):
        odd = phase != np.bincount(phase).argmax()
        if len(days) >= 6 and 0 < odd.mean() <= 0.2:
            return int(days[odd][0])
    return None
