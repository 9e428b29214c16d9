"""From rows to series by periods: repeats, absent rows, launches and partial periods."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import is_text, row_name
from temporal_hts.io.dates import Times
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.keys import series_name
from temporal_hts.notes import Note, noted
from temporal_hts.panel.absent import ask_about_absent_rows
from temporal_hts.panel.buckets import first_observed, gather
from temporal_hts.panel.launch import launched_late
from temporal_hts.panel.records import Absent, Records
from temporal_hts.typing import How


class Unfinished(NamedTuple):
    """The period after the grid's last, when part of it has been observed."""

    actual: Floats
    share: float


class Matrix(NamedTuple):
    """Series by periods.

    Attributes:
        first_rows: If absent rows were read as zero, the period of each series' first row. It is 0
            for a series whose launch was given, since nothing before that was a guess.
    """

    values: Floats
    grid: Grid
    regressors: dict[Hashable, Floats]
    unfinished: Unfinished | None = None
    first_rows: Ints | None = None


def from_table(
    records: Records,
    grid: Grid,
    absent: Absent | None,
    named: bool,
    launch: Floats,
    notes: list[Note],
) -> Matrix:
    """A table has one row for each period of a series, unless another column splits it."""
    values, present = records.placed(grid)
    rows = np.count_nonzero(present, axis=1)
    if rows.sum() < len(records.amounts):
        cells = records.cells(grid)
        _check_repeats(records, cells, grid, named, notes)
        values = np.where(present, _total(cells, records.amounts, present.shape), np.nan)
    first_row = present.argmax(axis=1)
    gaps = grid.length - first_row - rows
    if absent is None and gaps.any():
        tally = records.whole or {"gaps": gaps.sum(), "zeros": (records.amounts == 0).sum()}
        if tally["gaps"] >= tally["zeros"]:
            raise ask_about_absent_rows(records, grid, present, gaps)
        absent = "missing"
    first_rows = None
    if absent == "zero":
        values, first_rows = _zero_filled(values, present, grid, launch, notes)
    if absent != "zero" and gaps.any():  # that they are zero is only what the caller said
        started = np.arange(grid.length) >= first_row[:, None]
        holes = started & ~present
        own = noted_periods("gaps", "no rows and {was|were} read as missing", holes, grid)
        shared = records.whole is None and len(holes) > 1 and (holes == holes[0]).all()
        notes += [Note("gaps", own[0].details()[0])] if shared else own
    if np.isnan(records.amounts).any():
        empty = (
            present & np.isnan(values) & (np.arange(grid.length) > first_observed(values)[:, None])
        )
        notes += noted_periods("gaps", "an empty value and {was|were} read as missing", empty, grid)
    return Matrix(values, grid, _means(records, grid), None, first_rows)


def from_log(
    records: Records, grid: Grid, absent: Absent | None, launch: Floats, notes: list[Note]
) -> Matrix:
    """A log has a row for each event, so that a period without one had no demand."""
    cells = records.cells(grid)
    shape = len(records.keys), grid.length
    present = np.zeros(shape, bool)
    present.ravel()[cells] = True
    values = np.where(present, _total(cells, records.amounts, shape), np.nan)
    notes.append(Note("roll-up", f"read as a transaction log, and summed by {grid.noun}"))
    repeats = records.per_series(records.repeated())
    notes += noted(
        "repeats",
        "{count} {row repeats|rows repeat} another exactly, and {was|were} counted",
        repeats,
    )
    empty = present & np.isnan(values)
    notes += noted_periods("gaps", "an empty value and {was|were} read as missing", empty, grid)
    first_rows = None
    if absent != "missing":
        values, first_rows = _zero_filled(values, present, grid, launch, notes)
    matrix = Matrix(values, grid, _means(records, grid), None, first_rows)
    return _trim_partial(matrix, *_log_coverage(records.times, grid), notes)


def roll_up(matrix: Matrix, coarse: Grid, how: How, notes: list[Note]) -> Matrix:
    """Gather a regular table into longer periods."""
    fine = matrix.grid
    edges = fine.locate(coarse.starts(np.arange(coarse.length + 1)))
    if (edges % 1).any():
        raise InputError(
            f"Periods of {fine.frequency.name} do not fit inside those of {coarse.frequency.name}. "
            f"Leave freq out, and ask for levels={[fine.frequency.name, coarse.frequency.name]}"
        )
    inside = np.clip(edges, 0, fine.length).astype(np.int64)
    starts, stops = inside[:-1], inside[1:]
    y, seen = matrix.values, ~np.isnan(matrix.values)
    values = gather(y, starts, stops, how)
    if how in ("sum", "mean") and not seen.all():
        # Missing cells follow the series' usual pattern over a season, at the bucket's own level.
        season = np.arange(fine.length) % fine.frequency.season_length
        usual = pd.DataFrame(np.abs(y.T)).groupby(season).mean().to_numpy().T
        usual = np.nan_to_num(usual)[:, season] + np.finfo(float).tiny
        observed = gather(usual * seen, starts, stops) / gather(usual, starts, stops)
        enough = gather(seen.astype(np.float64), starts, stops, "mean") >= 0.5
        enough &= starts >= first_observed(y)[:, None]
        completed = np.isnan(values) & enough & (observed > 0)
        partial = gather(np.nan_to_num(y), starts, stops, how)
        values[completed] = partial[completed] / observed[completed]
        notes += noted_periods(
            "gaps", "gaps and {was|were} scaled up from the rest", completed, coarse
        )
    regressors = {n: gather(x, starts, stops, "mean") for n, x in matrix.regressors.items()}
    shares = np.diff(inside) / np.diff(edges)
    head = shares[0] if edges[0] < 0 else 1.0
    tail = shares[-1] if edges[-1] > fine.length else 1.0
    first_rows = (
        None if matrix.first_rows is None else np.searchsorted(stops, matrix.first_rows, "right")
    )
    rolled = _trim_partial(Matrix(values, coarse, regressors, None, first_rows), head, tail, notes)
    if rolled.unfinished is None or how == "sum":
        return rolled
    return rolled._replace(unfinished=None)  # part of a stock is nothing to add to


def noted_periods(kind: str, what: str, which: Mask, grid: Grid) -> list[Note]:
    """A note such as "27 days have `what`, the first on 2024-01-06", from series by periods."""
    if not which.any():
        return []
    noun = grid.noun
    detail = f"{{count}} {{{noun} has|{noun}s have}} {what} ({{on|the first on}} {{date}})"
    return noted(kind, detail, which.sum(axis=1), _dates(grid)[which.argmax(axis=1)])


def _dates(grid: Grid) -> Array:
    return np.asarray(grid.labels(np.arange(grid.length)).astype(str), object)


def _total(cells: Ints, amounts: Floats | Mask, shape: tuple[int, ...]) -> Floats:
    return np.asarray(np.bincount(cells, amounts, shape[0] * shape[1]), np.float64).reshape(shape)


def _means(records: Records, grid: Grid) -> dict[Hashable, Floats]:
    """Each regressor as series by periods."""
    if not records.regressors:
        return {}
    cells, shape = records.cells(grid), (len(records.keys), grid.length)
    with np.errstate(invalid="ignore"):
        return {
            name: _total(cells, np.nan_to_num(x), shape) / _total(cells, ~np.isnan(x), shape)
            for name, x in records.regressors.items()
        }


def _check_repeats(
    records: Records, cells: Ints, grid: Grid, named: bool, notes: list[Note]
) -> None:
    shared = pd.Series(cells).duplicated(keep=False).to_numpy()
    rows = np.flatnonzero(shared)
    sharing = records.frame[records.others if named else []].iloc[rows].reset_index(drop=True)
    sharing.columns = pd.RangeIndex(sharing.shape[1])
    same = rows[sharing.assign(cell=cells[rows]).duplicated(keep=False).to_numpy()]
    if len(same) == 0:
        apart = records.differing(records.others, rows, cells[rows])
        labels = [name for name in apart if is_text(records.frame[name])] or apart
        over = listed(labels, 3) or "other columns"
        detail = f"{{count}} rows were summed over {over}, to give one for each {grid.noun}"
        notes += noted("roll-up", detail, records.per_series(shared))
        return
    twins = same[cells[same] == cells[same[0]]]
    series, position = divmod(int(cells[same[0]]), grid.length)
    names = " and ".join(row_name(records.frame.index, row) for row in twins[:2])
    clock = ", or name the timezone= if clocks changed" * (grid.frequency.unit == "second")
    is_log = records.repeat_periods(grid) and records.look_like_log(grid)
    raise Doubt(
        f"{series_name(records.keys, series)} has {len(twins)} rows for {grid.label(position)}: "
        f"{names}. Remove the repeat, or name a column that tells them apart with keys={clock}. "
        f"If they are sales to be summed, name the period with freq=. It was read with "
        f"{records.roles()}",
        **({"freq": grid.frequency.name} if is_log else {}),
    )


def _zero_filled(
    values: Floats, present: Mask, grid: Grid, launch: Floats, notes: list[Note]
) -> tuple[Floats, Ints]:
    """Absent rows are zero from the launch, or from the start if the first row may be chance."""
    first_rows = present.argmax(axis=1) * np.isnan(launch)
    late = launched_late(values, first_rows)
    detail = "read as not yet on sale before its first row, on {date}"
    notes += noted("launch", detail, late & (first_rows > 0), _dates(grid)[first_rows])
    start = np.where(np.isnan(launch), first_rows * late, launch)
    return np.where(
        ~present & (np.arange(values.shape[1]) >= start[:, None]), 0.0, values
    ), first_rows


def _log_coverage(times: Times, grid: Grid) -> tuple[float, float]:
    """The shares of a log's first and last periods that it covers.

    A period is whole if the part not covered is no longer than the log's usual pauses.
    """
    begin, second, last, end = grid.starts(np.array([0, 1, grid.length - 1, grid.length]))
    tick = DAY if grid.frequency.seconds > DAY or not (times.local % DAY).any() else 60
    active = np.unique(times.local // tick) * tick
    pause = np.quantile(np.diff(active), 0.95, method="lower") - tick if len(active) > 1 else 0
    if tick < DAY <= grid.frequency.seconds:  # the pauses that matter are the nights
        nights = np.diff(active)[np.diff(active // DAY) > 0]
        pause = max(pause, np.median(nights) if len(nights) else 0, DAY / 24)
    before, after = active[0] - begin, end - active[-1] - tick
    head = 1 - before / (second - begin) if before > pause else 1.0
    tail = 1 - after / (end - last) if after > pause else 1.0
    return float(head), float(tail)


def _trim_partial(matrix: Matrix, head: float, tail: float, notes: list[Note]) -> Matrix:
    """Leave out a first period of which only `head` was observed, and set aside such a last one."""
    values, grid, regressors, _, first_rows = matrix
    start, stop = int(head < 1), grid.length - int(tail < 1)
    if start >= stop:
        raise InputError(f"The data covers no whole period of {grid.frequency.name}")
    unfinished = None
    if start:
        units = np.nansum(values[:, 0])
        detail = (
            f"the data starts within the {grid.noun} of {grid.label(0)}, so its "
            f"{units:,.12g} units were left out"
        )
        notes.append(Note("partial", detail))
    if tail < 1:
        unfinished = Unfinished(np.nan_to_num(values[:, -1]), tail)
        detail = (
            f"the {grid.noun} of {grid.label(stop)} is {tail:.0%} over, and the rest "
            "of it is forecast"
        )
        notes.append(Note("partial", detail))
    whole = np.array(values[:, start:stop], order="C")
    # A series seen only in a partial period had no demand in the whole ones.
    whole[np.isnan(whole).all(axis=1) & ~np.isnan(values).all(axis=1), -1] = 0.0
    return Matrix(
        whole,
        replace(grid, first=grid.first + start, length=stop - start),
        {name: np.ascontiguousarray(x[:, start:stop]) for name, x in regressors.items()},
        unfinished,
        None if first_rows is None else np.maximum(first_rows - start, 0),
    )
