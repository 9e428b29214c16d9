"""A Dask table's rows, brought together by series and surveyed as a whole."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from temporal_hts.arrays import Array
from temporal_hts.distributed.tasks import shared
from temporal_hts.errors import InputError
from temporal_hts.io.categories import commonest_first, count_categories
from temporal_hts.io.cells import Cells, Spelling, decoded
from temporal_hts.io.files import text_partitions
from temporal_hts.io.shapes import Shape
from temporal_hts.io.sheet import Sheet, Tally, as_frame
from temporal_hts.io.table import DEFAULT_KEY, as_list, find_column, need_column
from temporal_hts.io.totals import total_labels
from temporal_hts.notes import Note
from temporal_hts.panel.lifecycle_table import item_families
from temporal_hts.panel.matching import side_labels
from temporal_hts.panel.reading import PanelOptions, read_records
from temporal_hts.typing import FilePath, Table

DaskData: TypeAlias = dd.DataFrame | FilePath  # or the Parquet files at a path
Labels: TypeAlias = dict[Hashable, set[object]]  # some of each column's

_HASH = "<hash of the keys>"
_MOST_ROWS = 5_000_000  # that one process looks at, to tell totals from series


class _Survey(NamedTuple):
    """What one partition has.

    Attributes:
        times: The number of rows at each time.
        categories: The counts of each categorical regressor's values.
        suspects, suspect_times: The labels that may mark totals, and the times of their rows.
    """

    times: pd.Series
    categories: dict[Hashable, Counter[str]]
    suspects: Labels
    suspect_times: pd.Series

    @classmethod
    def of(cls, rows: pd.DataFrame, time: Hashable, regressors: Sequence[Hashable]) -> "_Survey":
        times = decoded(rows[time])
        counts = {x: count_categories(rows[x], Spelling()) or Counter() for x in regressors}
        marks = {x: total_labels(rows[x]) for x in rows if x not in (time, *regressors)}
        suspects = {x: set(rows[x][marked].unique()) for x, marked in marks.items() if marked.any()}
        suspect_times = times[np.logical_or.reduce(list(marks.values()))].drop_duplicates()
        return cls(times.value_counts(sort=False, dropna=False), counts, suspects, suspect_times)


def partitioned_rows(
    data: DaskData, reading: PanelOptions, lifecycle: Table | None
) -> tuple[list[Delayed], Sheet]:
    """Partitions that each hold whole series, and a sheet that says what all of them show."""
    frame = _opened(data, reading)
    time = need_column(frame._meta, reading["time"], "time")
    regressors = [need_column(frame._meta, x, "regressor") for x in as_list(reading["regressors"])]
    shuffled = _shuffled(frame, reading, lifecycle).to_delayed()
    partitions = dask.persist(*(dask.delayed(_coded)(rows, regressors) for rows in shuffled))

    def surveyed() -> tuple[_Survey, ...]:
        return dask.compute(*(dask.delayed(_Survey.of)(x, time, regressors) for x in partitions))

    surveys, notes = surveyed(), list[Note]()
    by_design = find_column(frame._meta, DEFAULT_KEY) is not None
    if any(own.suspects for own in surveys) and not by_design:
        totals, notes = _totals(frame, time, reading, surveys)
        partitions = [dask.delayed(_without)(rows, shared(totals)) for rows in partitions]
        surveys = surveyed()
    partitions = [rows for rows, own in zip(partitions, surveys, strict=True) if len(own.times)]
    if not partitions:
        raise InputError("The table has no rows")
    counts = {x: sum((own.categories[x] for own in surveys), Counter[str]()) for x in regressors}
    categories = {name: commonest_first(name, total) for name, total in counts.items() if total}
    times = _row_counts(surveys).index.to_series().reset_index(drop=True)
    whole = Sheet(frame._meta, Spelling(), notes, times=times, categories=categories)

    def tally(rows: pd.DataFrame, whole: Sheet) -> Tally:
        records, grid, *_ = read_records(replace(whole, frame=rows), reading)
        return Counter() if grid is None else records.tally(grid)

    sheet = shared(whole)
    tallies = dask.compute(*(dask.delayed(tally)(rows, sheet) for rows in partitions))
    return partitions, replace(whole, tally=sum(tallies, Counter()))


def _opened(data: DaskData, reading: PanelOptions) -> dd.DataFrame:
    if reading["keys"] is None:
        raise InputError("On Dask, name the columns that tell series apart with keys=")
    if isinstance(data, str | PathLike):  # a key in a folder's name, as in sku=007, stays text
        local = {"partitioning": text_partitions(data)} if Path(data).is_dir() else {}
        frame = dd.read_parquet(data, dataset=local)
    else:
        frame = data
    frame = frame if frame.index.name is None else frame.reset_index()
    values = frame[need_column(frame._meta, reading["value"], "value")]
    if values.dtype.kind not in "iufb" and reading["decimal"] is None:
        raise InputError(
            "The values are text, which partitions might read differently. Name the decimal="
        )
    return frame


def _shuffled(frame: dd.DataFrame, reading: PanelOptions, lifecycle: Table | None) -> dd.DataFrame:
    """The series of items that a life cycle links meet in one partition too."""
    names = as_list(reading["keys"])
    columns = {name: need_column(frame._meta, name, "key") for name in names}
    if frame.npartitions == 1 or not names:
        return frame.repartition(npartitions=1)
    families = None if lifecycle is None else item_families(lifecycle, names)

    def hashed(rows: pd.DataFrame) -> pd.DataFrame:
        rows, hashes = as_frame(rows).copy(deep=False), np.zeros(len(rows), np.uint64)
        family = np.full(len(rows), np.nan)
        for name, column in columns.items():
            cells = Cells.of(rows[column])
            labels = side_labels(pd.Series(cells.distinct))  # keys that are the same once read
            hashes = 31 * hashes + _by_row(cells, pd.util.hash_array(labels.to_numpy(object)), 0)
            if families is not None and name == families.name:
                family = _by_row(cells, labels.map(families).to_numpy(float), np.nan)
            rows[column] = decoded(rows[column])  # as partitions may differ in their categories
        linked = ~np.isnan(family)
        hashes[linked] = family[linked]
        rows[_HASH] = hashes
        return rows

    return frame.map_partitions(hashed, meta=hashed(frame._meta)).shuffle(_HASH)


def _by_row(cells: Cells, values: Array, empty: float) -> Array:
    return np.append(values, np.array(empty, values.dtype))[cells.codes]


def _coded(rows: pd.DataFrame, regressors: Sequence[Hashable]) -> pd.DataFrame:
    """Text as categories, which take less memory and are quicker to read again."""
    rows = as_frame(rows).drop(columns=_HASH, errors="ignore").reset_index(drop=True)
    text = [x for x in rows if x not in regressors and pd.api.types.is_string_dtype(rows[x])]
    return rows.astype(dict.fromkeys(text, "category"))


def _row_counts(surveys: Sequence[_Survey]) -> pd.Series:
    counts = pd.concat([own.times for own in surveys if len(own.times)])
    return counts.groupby(level=0, sort=False, dropna=False).sum()


def _totals(
    frame: dd.DataFrame, time: Hashable, reading: PanelOptions, surveys: Sequence[_Survey]
) -> tuple[Labels, list[Note]]:
    """The labels of totals, as one process finds them. A large table is judged by some periods."""
    times = pd.concat([own.suspect_times for own in surveys]).drop_duplicates()
    times = times.sort_values().sample(frac=1, random_state=0)
    sizes = _row_counts(surveys).reindex(times).to_numpy()
    rows = frame[frame[time].isin(list(times[sizes.cumsum() - sizes < _MOST_ROWS]))].compute()
    rows = as_frame(rows).reset_index(drop=True)
    reserved = [*as_list(reading["regressors"]), *filter(None, [reading["launch"]])]
    spelling = Spelling(reading["decimal"], reading["dayfirst"], reading["timezone"])
    shape = Shape(reading["time"], reading["value"], as_list(reading["keys"]), reserved, spelling)
    kept = rows.index.isin(shape.long_table(rows).frame.index)
    totals: Labels = {}
    for name in dict.fromkeys(name for own in surveys for name in own.suspects):
        suspects = set().union(*(own.suspects.get(name, ()) for own in surveys))
        totals[name] = suspects & set(rows[name][~kept].unique()) - set(rows[name][kept].unique())
    return totals, [note for note in shape.notes if note.kind in ("totals", "keys")]


def _without(rows: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    return rows[~np.logical_or.reduce([rows[name].isin(own) for name, own in labels.items()])]
