"""From a table and `Panel`'s options to parsed rows, and the grids that they lie on."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Literal, NamedTuple, TypedDict

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.calendar.frequency import DAY, Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import InputError
from temporal_hts.io.categories import commonest_first, count_categories, indicators
from temporal_hts.io.cells import Spelling
from temporal_hts.io.dates import Times, read_times
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.grouping import Grouping
from temporal_hts.io.key_choice import Candidates
from temporal_hts.io.keys import check_key_names, same_but_for_case
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.shapes import LongTable, Shape
from temporal_hts.io.spacing import grid_over, irregular, natural_grid, period_numbers
from temporal_hts.io.table import DEFAULT_KEY, Sheet, as_list
from temporal_hts.notes import NOTE_COLUMNS, Note, noted
from temporal_hts.panel.records import Absent, Records
from temporal_hts.typing import How


class PanelOptions(TypedDict, total=False):
    """`Panel`'s options, which every function that takes a table of history takes too.

    >>> options: PanelOptions = {"keys": ["sku"], "absent": "zero"}
    """

    time: Hashable
    value: Hashable | Sequence[Hashable]
    keys: Sequence[Hashable] | str | None
    freq: str | pd.offsets.BaseOffset | None
    absent: Literal["zero", "missing"] | None
    regressors: Sequence[Hashable] | str
    empty: Literal["missing", "zero"] | None
    launch: Hashable | None
    how: How
    decimal: Literal[".", ","] | None
    dayfirst: bool | None
    timezone: str | tzinfo | None


class Reading(NamedTuple):
    """A table's parsed rows, with their own `grid` (None for a log) and the panel's, `target`."""

    records: Records
    grid: Grid | None
    target: Grid
    spelling: Spelling
    notes: list[Note]


def read_records(sheet: Sheet, options: PanelOptions) -> Reading:
    """`options` has a value for every one of `Panel`'s."""
    wanted = None if options["freq"] is None else Frequency.parse(options["freq"])
    spelling = replace(
        sheet.spelling,
        decimal=options["decimal"],
        dayfirst=options["dayfirst"],
        timezone=options["timezone"],
    )
    regressors, launch = as_list(options["regressors"]), options["launch"]
    reserved = regressors if launch is None else [*regressors, launch]
    keys = None if options["keys"] is None else as_list(options["keys"])
    whole = sheet.times is None
    shape = Shape(options["time"], options["value"], keys or (), reserved, spelling, whole)
    try:
        table = shape.long_table(sheet.frame)
        times = _times(table.frame[table.time], sheet.times, spelling)
    except InputError:
        sheet.refuse_faults()
        raise
    frame, notes = table.frame, [*sheet.notes, *shape.notes]
    amounts = _amounts(table, options["empty"], options["absent"], notes)
    grid, target = _grids(times, wanted, options["absent"])
    spare = [column for column in frame.columns if column not in (table.time, *reserved)]
    candidates = Candidates(frame, spare, times, grid, spelling)
    if keys is None:
        keys = candidates.for_stacked() if table.stacked else candidates.choose()
    elif table.stacked:
        keys = [*keys, DEFAULT_KEY]
    others = [column for column in frame.columns if column not in (table.time, *keys)]
    sheet.refuse_faults(unused=[column for column in others if column not in reserved])
    grouping = Grouping.of(frame, keys)
    check_key_names(grouping.keys, ("ds", "y", *NOTE_COLUMNS))
    explaining, categories = _regressors(frame[regressors], spelling, sheet.categories)
    records = Records(
        frame, times, amounts, grouping, explaining, others, sheet.tally, categories, table.source
    )
    if times.fiscal:
        notes.append(Note("columns", "periods 1 to 12 were dated as January to December"))
    alike = "differs from another series only in upper and lower case, and is kept apart"
    notes += noted("keys", alike, same_but_for_case(grouping.keys))
    return Reading(records, grid, target, spelling, notes)


def _amounts(
    table: LongTable, empty: Absent | None, absent: Absent | None, notes: list[Note]
) -> Floats:
    """The quantities, with empty cells as zeros if that is what they mean."""
    if empty is None and table.sparse:
        blanks = f"{np.isnan(table.amounts).sum():,} cells are blank and none is zero"
        if (empty := absent) is None:
            raise Doubt(
                f"{blanks}, as in a pivot table. Pass empty='zero' if nothing was sold then, "
                "or empty='missing' if nothing was recorded",
                empty="zero",
            )
        notes.append(Note("columns", f"{blanks}: like absent rows, they were read as {empty}"))
    return np.nan_to_num(table.amounts) if empty == "zero" else table.amounts


def _regressors(
    columns: pd.DataFrame, spelling: Spelling, known: Mapping[Hashable, tuple[str, ...]] | None
) -> tuple[dict[Hashable, Floats], dict[Hashable, tuple[str, ...]]]:
    """The regressors as numbers, and the values of those that are categories."""
    numbers: dict[Hashable, Floats] = {}
    categories = dict(known or {})
    for name, column in columns.items():
        if known is None and (counts := count_categories(column, spelling)):
            categories[name] = commonest_first(name, counts)
        if name in categories:
            numbers |= indicators(column, name, categories[name])
        else:
            numbers[name] = read_numbers(column, spelling)
    return numbers, categories


def _times(column: pd.Series, others: pd.Series | None, spelling: Spelling) -> Times:
    """A column's times, read in the light of those in the rest of a larger table."""
    if others is None:
        return read_times(column, spelling)
    times = read_times(pd.concat([column, others.rename(column.name)]), spelling)
    return replace(
        times, cells=replace(times.cells, column=column, codes=times.cells.codes[: len(column)])
    )


def _grids(
    times: Times, wanted: Frequency | None, absent: Absent | None
) -> tuple[Grid | None, Grid]:
    if wanted is not None and not times.dated:
        raise InputError(f"freq needs dates, but column {times.cells.column.name!r} has numbers")
    weekdays = absent != "zero" if wanted is None else wanted.seconds > Frequency("day").seconds
    grid = natural_grid(times, weekdays=weekdays)
    if wanted is None:
        if grid is None:
            raise irregular(times)
        return grid, grid
    if grid is not None and grid.frequency.same_length(wanted):
        if wanted.anchored and wanted.unit == "day" and grid.frequency != wanted:
            redated = replace(grid_over(times, wanted), dated_at_end=True, offset=grid.offset)
            next_start = wanted.start(wanted.index(times.local[:1]) + 1)[0]
            on_last_day = (times.local[0] - next_start) // DAY == -1
            if on_last_day and grid.frequency != Frequency.parse("W"):
                return redated, redated
        return grid, grid
    target = grid_over(times, wanted)
    numbers = period_numbers(times, wanted)
    if len(np.unique(numbers)) == len(numbers) and (grid is not None or wanted.seconds > DAY):
        return target, target  # one date to a period, wherever in it
    return grid, target
