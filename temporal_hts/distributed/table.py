"""A Dask table, read as one panel whose series lie in several partitions."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os.path import isfile
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from temporal_hts.arrays import Array, Ints
from temporal_hts.distributed.rows import DaskData, partitioned_rows
from temporal_hts.distributed.tasks import shared, task
from temporal_hts.errors import InputError
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.keys import match_keys
from temporal_hts.io.sheet import Sheet
from temporal_hts.io.table import as_sheet, is_sheet
from temporal_hts.panel.lifecycle_table import LifecycleTable
from temporal_hts.panel.panel import Panel, as_panel, complete_options
from temporal_hts.panel.spans import SpanTable
from temporal_hts.planning.known import Known
from temporal_hts.typing import Table


class PartitionedTable:
    """A panel in partitions, which Dask keeps until they are no longer needed.

    Attributes:
        outline: A panel with every series' keys and attributes and the common grid, but no values.
        rows: The rows in `outline` of each partition's series.
    """

    def __init__(
        self, data: DaskData, options: Mapping[str, Any], lifecycle: Table | None = None
    ) -> None:
        partitions, whole = partitioned_rows(data, complete_options(options), lifecycle)

        def read(rows: pd.DataFrame, whole: Sheet) -> Panel:
            return as_panel(replace(whole, frame=rows), **options)

        sheet, self._lifecycle = shared(whole), lifecycle
        self.panels = dask.persist(*(dask.delayed(read)(rows, sheet) for rows in partitions))
        outlines, periods = dask.compute(self.each(_outline), self.each(_recorded_periods))
        self.outline, self.rows = _joined_outline(outlines)
        recorded = shared(np.unique(np.concatenate(periods)))
        self.panels = self.each(_among_others, recorded)

    def __len__(self) -> int:
        return len(self.panels)

    def each(self, work: Callable[..., object], *more: Delayed) -> list[Delayed]:
        """Tasks that call `work` on each partition's panel."""
        return [task(work, panel, *more, among=len(self)) for panel in self.panels]

    def outline_of(self, view: Callable[..., Panel | None], *more: Delayed) -> Panel:
        """The outline of what `view` makes of the partitions' panels."""

        def outline(panel: Panel, *more: object) -> Panel | None:
            return None if (own := view(panel, *more)) is None else _outline(own)

        outlines = [own for own in dask.compute(*self.each(outline, *more)) if own is not None]
        if not outlines:
            raise InputError("No series has a value before the cutoff")
        return _joined_outline(outlines)[0]

    def lifecycle(self, outline: Panel) -> LifecycleTable | None:
        """The table of life cycles, for the partitions of this outline or of an earlier one."""
        if self._lifecycle is None:
            return None
        # An item that had not sold by then still belongs where its later rows lie.
        place = match_keys(outline.keys, self.outline.keys)
        for rows in self.rows:
            place[rows] = max(place[rows].max(), 0)
        table = LifecycleTable.read(self._lifecycle, outline)
        return table.for_partitions(self.outline.keys, outline.keys.iloc[place])

    def gathered(self, *, regressors: bool) -> Delayed:
        """The whole panel in one task."""

        def lightened(panel: Panel) -> Panel:
            panel = copy.copy(panel)
            panel.regressors = panel.regressors if regressors else {}
            return panel

        return task(_joined, shared(self.outline), shared(self.rows), self.each(lightened))


def check_keys(known: Known, outline: Panel) -> None:
    """Refuse a row that names no series, which no partition can tell by itself."""
    for name, given in (("closed", known.closed), ("ignore", known.ignore)):
        is_table = isfile(given) if isinstance(given, str) else is_sheet(given)
        if is_table and not (sheet := as_sheet(given)).frame.empty:
            SpanTable.read(sheet, outline, name).rows_and_series(every_series=True)


def _outline(panel: Panel) -> Panel:
    outline = panel.outline(panel.keys)
    outline.attributes = panel.attributes
    return outline


def _recorded_periods(panel: Panel) -> Ints:
    return panel.grid.first + np.flatnonzero(~np.isnan(panel.values).all(axis=0))


def _among_others(panel: Panel, recorded: Ints) -> Panel:
    panel = copy.copy(panel)
    panel.recorded_periods = recorded
    return panel


def _joined_outline(outlines: Sequence[Panel]) -> tuple[Panel, list[Ints]]:
    keys = pd.concat([own.keys for own in outlines], ignore_index=True)
    places, keys = group_rows(keys, list(keys.columns))
    outline = outlines[0].outline(keys)
    attributes = pd.concat([own.attributes for own in outlines])
    outline.attributes = attributes.iloc[np.argsort(places)].reset_index(drop=True)
    return outline, np.split(places, np.cumsum([len(own) for own in outlines])[:-1])


def _joined(outline: Panel, rows: Sequence[Ints], panels: Sequence[Panel]) -> Panel:
    order, panel = np.argsort(np.concatenate(rows)), copy.copy(outline)

    def stacked(arrays: Sequence[Array]) -> Array:
        return np.concatenate(arrays)[order]

    panel.values, panel.units = stacked([x.values for x in panels]), sum(x.units for x in panels)
    panel.regressors = {
        name: stacked([x.regressors[name] for x in panels]) for name in panels[0].regressors
    }
    if any(x.first_rows is not None for x in panels):
        firsts = [np.zeros(len(x), int) if x.first_rows is None else x.first_rows for x in panels]
        panel.first_rows = stacked(firsts)
    if panel.unfinished is not None:
        actuals = [x.unfinished.actual for x in panels if x.unfinished is not None]
        panel.unfinished = panel.unfinished._replace(actual=stacked(actuals))
    notes = (note.moved(own) for x, own in zip(panels, rows, strict=True) for note in x.remarks)
    panel.remarks = [note for note in notes if note.kind != "read"]
    return panel
