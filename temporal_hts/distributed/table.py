"""A Dask table, read as one panel whose series lie in several partitions."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from temporal_hts.compute.threads import threads
from temporal_hts.errors import InputError
from temporal_hts.io.categories import commonest_first, count_categories
from temporal_hts.io.cells import Spelling
from temporal_hts.io.files import text_partitions
from temporal_hts.io.keys import group_rows, match_keys, normal_keys
from temporal_hts.io.table import DEFAULT_KEY, Sheet, as_list, need_column
from temporal_hts.io.totals import refuse_total_keys
from temporal_hts.panel.panel import Panel, as_panel, complete_options
from temporal_hts.panel.reading import PanelOptions, read_records
from temporal_hts.typing import FilePath

DaskData: TypeAlias = dd.DataFrame | FilePath  # or the Parquet files at a path


class PartitionedTable:
    """A table in partitions that each hold whole series.

    Attributes:
        outline: A panel with every series' keys and the common grid, but no values.
    """

    def __init__(self, data: DaskData, options: Mapping[str, Any]) -> None:
        self.options, reading = options, complete_options(options)
        if reading["keys"] is None:
            raise InputError("On Dask, name the columns that tell series apart with keys=")
        frame = _shuffled(data, reading)
        time = need_column(frame._meta, reading["time"], "time")
        regressors = [
            need_column(frame._meta, x, "regressor") for x in as_list(reading["regressors"])
        ]

        def distinct(rows: pd.DataFrame) -> tuple[pd.Series, dict[Hashable, Counter[str] | None]]:
            counts = {name: count_categories(rows[name], Spelling()) for name in regressors}
            return rows[time].drop_duplicates(), counts

        partitions = frame.to_delayed()
        times, counts = zip(*dask.compute(*map(dask.delayed(distinct), partitions)), strict=True)
        self.partitions = [rows for rows, own in zip(partitions, times, strict=True) if len(own)]
        if not self.partitions:
            raise InputError("The table has no rows")
        totals = {
            x: sum((own[x] or Counter() for own in counts), Counter[str]()) for x in regressors
        }
        categories = {name: commonest_first(name, total) for name, total in totals.items() if total}
        every_time = pd.concat(times).drop_duplicates()
        self.whole = Sheet(frame._meta, Spelling(), times=every_time, categories=categories)

        def survey(rows: pd.DataFrame, whole: Sheet) -> Counter[Any]:
            records, grid, *_ = read_records(replace(whole, frame=rows), reading)
            return Counter() if grid is None else records.tally(grid)

        whole = shared(self.whole)
        tallies = dask.compute(*(dask.delayed(survey)(rows, whole) for rows in self.partitions))
        self.whole = replace(self.whole, tally=sum(tallies, Counter()))
        self.outline = self.outline_of(lambda panel: panel)
        if DEFAULT_KEY not in frame.columns:  # no partition can check a total's sums
            refuse_total_keys(self.outline.keys)

    def outline_of(self, view: Callable[[Panel], Panel | None]) -> Panel:
        """The outline of what `view` makes of the partitions' panels."""

        def outline(panel: Panel) -> Panel | None:
            return None if (own := view(panel)) is None else own.outline(own.keys)

        outlines = [own for own in dask.compute(*self.each(outline)) if own is not None]
        if not outlines:
            raise InputError("No series has a value before the cutoff")
        keys = pd.concat([own.keys for own in outlines], ignore_index=True)
        return outlines[0].outline(group_rows(keys, list(keys.columns))[1])

    def each(self, work: Callable[..., Any], *more: Any) -> list[Delayed]:
        """Tasks that call `work` on each partition's panel."""
        options, whole = self.options, shared(self.whole)

        def read(rows: pd.DataFrame, whole: Sheet, *more: Any) -> Any:
            sheet = replace(whole, frame=rows.reset_index(drop=True))
            return work(as_panel(sheet, **options), *more)

        return [task(read, rows, whole, *more) for rows in self.partitions]

    def gathered(self) -> Delayed:
        """The whole panel in one task, without its regressors and attributes."""

        def joined(outline: Panel, pieces: Sequence[tuple[Any, ...]]) -> Panel:
            keys, values, first_rows = zip(*pieces, strict=True)
            order = np.argsort(match_keys(outline.keys, pd.concat(keys, ignore_index=True)))
            panel = outline.outline(outline.keys)
            panel.values, panel.regressors = np.vstack(values)[order], {}
            if any(rows is not None for rows in first_rows):
                pairs = zip(first_rows, keys, strict=True)
                firsts = [np.zeros(len(own), int) if x is None else x for x, own in pairs]
                panel.first_rows = np.concatenate(firsts)[order]
            return panel

        pieces = self.each(lambda panel: (panel.keys, panel.values, panel.first_rows))
        return task(joined, shared(self.outline), pieces)


def shared(value: object) -> Delayed:
    """A value that many tasks read, and that Dask does not look into."""
    return dask.delayed(value, traverse=False)


def task(work: Callable[..., Any], *given: Any) -> Delayed:
    """`work` on one core, since Dask runs a task on each."""

    def alone(*given: Any) -> Any:
        with threads(1):
            return work(*given)

    return dask.delayed(alone)(*given)


def _shuffled(data: DaskData, reading: PanelOptions) -> dd.DataFrame:
    if isinstance(data, str | PathLike):  # a key in a folder's name, as in sku=007, stays text
        local = {"partitioning": text_partitions(data)} if Path(data).is_dir() else {}
        frame = dd.read_parquet(data, dataset=local)
    else:
        frame = data
    frame = frame.copy() if frame.index.name is None else frame.reset_index()
    keys = [need_column(frame._meta, key, "key") for key in as_list(reading["keys"])]
    values = frame[need_column(frame._meta, reading["value"], "value")]
    if values.dtype.kind not in "iufb" and reading["decimal"] is None:
        raise InputError(
            "The values are text, which partitions might read differently. Name the decimal="
        )
    for key in keys:  # keys that are the same once read must meet in one partition
        frame[key] = frame[key].map_partitions(normal_keys)
    return frame.shuffle(keys) if keys else frame.repartition(npartitions=1)
