"""The table of life cycles, read and checked."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.grid import seconds
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import Spelling, row_name
from temporal_hts.io.dates import read_times
from temporal_hts.io.keys import key_text, match_keys
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.table import as_sheet, find_column
from temporal_hts.panel.matching import side_labels
from temporal_hts.panel.panel import Panel
from temporal_hts.typing import Table

_COLUMNS = ("start", "end", "replaces", "like", "scale")


@dataclass(frozen=True, eq=False)
class LifecycleTable:
    """The table, checked. An item is a value of its first key column.

    Attributes:
        labels: Its key columns, as text. An empty key after the first means every value.
        donors: The item that each row `replaces` or is like, if any.
        places: The data's keys in which one item has several values, such as the store. Any other,
            such as a category, belongs to its item, and may differ from a predecessor's.
        owners: For a panel in partitions, the keys of a series whose partition applies each row.
    """

    labels: pd.DataFrame
    donors: pd.Series
    replaces: Mask
    starts: Floats
    ends: Floats
    scales: Floats
    index: pd.Index
    places: list[Hashable]
    owners: pd.DataFrame | None = None

    @classmethod
    def read(cls, lifecycle: Table, panel: Panel) -> "LifecycleTable":
        sheet = as_sheet(lifecycle)
        frame, spelling = sheet.frame, panel.spelling_of(sheet.spelling)
        keys, columns = _columns(frame, list(panel.keys))
        start, end, replaces, like, scale = columns
        labels = pd.DataFrame({key: side_labels(keys[key], panel.keys[key]) for key in keys})
        replaces, like = (side_labels(x, panel.keys[labels.columns[0]]) for x in (replaces, like))
        labels, replaces, like = (x.reset_index(drop=True) for x in (labels, replaces, like))
        most = panel.keys.groupby(labels.columns[0]).nunique().max()
        rows = cls(
            labels,
            replaces.fillna(like),
            replaces.notna().to_numpy(),
            _positions(start, spelling, panel, last=False),
            _positions(end, spelling, panel, last=True),
            read_numbers(scale, spelling),
            frame.index,
            list(most.index[most > 1]),
        )
        rows.refuse(rows.items.isna(), f"has no {labels.columns[0]}")
        rows.refuse(replaces.notna() & like.notna(), "has both replaces and like. Keep one")
        rows.refuse(rows.ends <= rows.starts, "ends before it starts")
        rows.refuse(rows.scales <= 0, "has a scale that is not positive")
        scaled = np.abs(rows.scales - 1) > 0
        rows.refuse(scaled & rows.donors.isna(), "has a scale, but neither replaces nor like")
        return rows

    @property
    def items(self) -> pd.Series:
        return self.labels.iloc[:, 0]

    def for_partitions(self, keys: pd.DataFrame, neighbours: pd.DataFrame) -> "LifecycleTable":
        """The table for series that lie in partitions, with each of `item_families` in one.

        The rows of a family that is not in the data go to the partition of the first series.

        Args:
            neighbours: For each of `keys`, a series that its partition will be known by.
        """
        families = _families(self.items, self.donors)
        own = key_text(keys[self.labels.columns[0]]).map(families).reset_index(drop=True)
        own = own.dropna().drop_duplicates()
        first = self.items.map(families).map(pd.Series(own.index, own.to_numpy()))
        return replace(self, owners=neighbours.iloc[first.fillna(0).to_numpy(np.int64)])

    def of_partition(self, keys: pd.DataFrame) -> "LifecycleTable":
        """The rows that are applied where these series lie."""
        assert self.owners is not None
        own = match_keys(keys, self.owners) >= 0
        labels, donors = (x[own].reset_index(drop=True) for x in (self.labels, self.donors))
        replaces, index = self.replaces[own], self.index[own]
        starts, ends, scales = self.starts[own], self.ends[own], self.scales[own]
        return LifecycleTable(labels, donors, replaces, starts, ends, scales, index, self.places)

    def refuse(self, wrong: Mask | pd.Series, fault: str) -> None:
        if len(rows := np.flatnonzero(wrong)):
            names = [f"{row_name(self.index, row)} ({self.items[row]})" for row in rows[:8]]
            more = f" and {len(rows) - 8:,} more" * (len(rows) > 8)
            raise InputError(f"In lifecycle, {', '.join(names)}{more} {fault}")

    def in_order(self) -> Iterator[Ints]:
        """The rows that follow another item, in rounds, so that a chain is taken oldest first."""
        linked, sorter = self.donors.notna().to_numpy(), TopologicalSorter[str]()
        for item, donor in zip(self.items[linked], self.donors[linked], strict=True):
            sorter.add(item, donor)
        try:
            sorter.prepare()
        except CycleError as error:
            raise InputError(
                f"In lifecycle, {' > '.join(error.args[1])} is a cycle: each follows the one before"
            ) from None
        while ready := sorter.get_ready():
            sorter.done(*ready)
            if len(rows := np.flatnonzero(linked & self.items.isin(ready))):
                yield rows


def item_families(lifecycle: Table, keys: Sequence[Hashable]) -> pd.Series:
    """By `side_labels`, a number that linked items share. Its name is the key that holds items."""
    labels, (_, _, replaces, like, _) = _columns(
        as_sheet(lifecycle).frame.reset_index(drop=True), keys
    )
    items, replaces, like = map(side_labels, (labels.iloc[:, 0], replaces, like))
    return _families(items, replaces.fillna(like)).rename(labels.columns[0])


def _columns(frame: pd.DataFrame, keys: Sequence[Hashable]) -> tuple[pd.DataFrame, list[pd.Series]]:
    """The table's keys in its own order, and its `_COLUMNS`, of which absent ones are blank."""
    named = {name: key for key in keys if (name := find_column(frame, key)) is not None}
    found = [find_column(frame.drop(columns=list(named)), own) for own in _COLUMNS]
    if not named or all(name is None for name in found):
        raise InputError(
            f"lifecycle needs a key of the data ({listed(keys) or 'it has none'}), and "
            f"any of {listed(_COLUMNS)}. Its columns are {listed(frame, 20)}"
        )
    labels = frame[[name for name in frame if name in named]].rename(columns=named)
    blank = pd.Series(np.nan, frame.index)
    return labels, [blank if name is None else frame[name] for name in found]


def _families(items: pd.Series, donors: pd.Series) -> pd.Series:
    codes, names = pd.factorize(pd.concat([items, donors]))
    pairs = codes.reshape(2, -1)
    item, donor = pairs[:, (pairs >= 0).all(axis=0)]
    links = sparse.csr_array((np.ones(len(item)), (item, donor)), (len(names), len(names)))
    return pd.Series(connected_components(links, directed=False)[1], names)


def _positions(column: pd.Series, spelling: Spelling, panel: Panel, *, last: bool) -> Floats:
    """Where each date begins or, as a `last` one, ends. A period's label means all of it."""
    positions, grid = np.full(len(column), np.nan), panel.grid
    filled = (column.notna() & (column.astype(str).str.strip() != "")).to_numpy()
    if not filled.any():
        return positions
    times = read_times(column[filled].convert_dtypes(), spelling, strays=True)
    if times.dated != grid.dated:
        kind = "dates" if grid.dated else "whole numbers"
        raise InputError(f"Column {column.name!r} of lifecycle must hold {kind}, as the data does")
    moments = times.local[times.cells.codes]
    if not grid.dated:
        positions[filled] = grid.frequency.index(moments) - grid.first + last
        return positions
    period = np.floor(grid.locate(moments))
    labels = replace(grid, zone=None, dtype="M8[s]").labels(period.astype(np.int64))
    is_label = (seconds(pd.DatetimeIndex(labels)) == moments) & (times.frequency is None)
    if last and times.frequency is not None:
        moments = times.frequency.start(times.frequency.index(moments) + 1)
    elif last:
        moments = moments + DAY * (moments % DAY == 0)
    whole = is_label & (grid.frequency.seconds > DAY)
    positions[filled] = np.where(whole, period + last, grid.locate(moments))
    return positions
