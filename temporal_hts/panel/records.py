"""The parsed rows of a long table, and what they show of the kind of table that it is."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import check_cells, listed
from temporal_hts.io.cells import decoded, sample
from temporal_hts.io.dates import Times
from temporal_hts.io.grouping import Grouping, compact
from temporal_hts.io.numbers import is_flag
from temporal_hts.io.sheet import Tally
from temporal_hts.io.spacing import positions_on

Absent: TypeAlias = Literal["zero", "missing"]

FEW_ROWS = 3  # to a series on average, under which rows are events and no record of each period
_MANY_REPEATS = 0.05  # of the rows: more than a restated last month adds to two years


@dataclass(frozen=True)
class Records:
    """The parsed rows of a long table."""

    frame: pd.DataFrame
    times: Times
    amounts: Floats
    grouping: Grouping
    regressors: dict[Hashable, Floats]
    others: list[Hashable]  # columns that are neither time, value nor key
    whole: Tally | None  # the tally of the larger table of which these rows are a partition
    categories: dict[Hashable, tuple[str, ...]]  # the values of each categorical regressor
    source: str  # where the quantities were found

    @property
    def keys(self) -> pd.DataFrame:
        return self.grouping.keys

    @property
    def series(self) -> Ints:
        return self.grouping.series

    def cells(self, grid: Grid) -> Ints:
        """Each row's place in the flattened matrix."""
        return np.concatenate([cells for _, cells in self._pieces(grid)])

    def placed(self, grid: Grid) -> tuple[Floats, Mask]:
        """The amounts as series by periods, and the cells that have a row. A repeat overwrites."""
        pieces, shape = self._pieces(grid), (len(self.keys), grid.length)
        values, present = np.full(shape, np.nan), np.zeros(shape, bool)
        for rows, cells in pieces:
            values.ravel()[cells], present.ravel()[cells] = self.amounts[rows], True
        return values, present

    def _pieces(self, grid: Grid) -> Iterator[tuple[slice, Ints]]:
        check_cells(f"A grid of {grid.frequency.name}", len(self.keys), grid.length)
        positions = positions_on(grid, self.times)
        return self.grouping.cells(self.times.cells.codes, positions, grid.length)

    def attributes(self) -> pd.DataFrame:
        """Each series' last filled entry in every other column."""
        latest, count = {}, len(self.amounts)
        ranks = np.argsort(np.argsort(self.times.local)) + 1
        for name in self.others:
            column, best = self.frame[name], np.full(len(self.keys), -1)
            filled, codes = column.notna().to_numpy(), self.times.cells.codes
            for rows, series in self.grouping.pieces():
                lateness = ranks[codes[rows]] * filled[rows]
                np.maximum.at(best, series, lateness * count + np.arange(rows.start, rows.stop))
            latest[name] = decoded(column.iloc[best % count]).array
        return pd.DataFrame(latest, index=pd.RangeIndex(len(self.keys)))

    def unused_flags(self) -> list[Hashable]:
        """The yes-or-no columns that change within a series, as a promotion does, and are idle."""
        idle = [name for name in self.others if name not in (*self.regressors, *self.categories)]
        rows, series = next(self.grouping.pieces())
        flags = [name for name in idle if _holds_flags(self.frame[name])]
        return self.differing(flags, rows, series)

    def differing(self, names: list[Hashable], rows: Ints | slice, groups: Ints) -> list[Hashable]:
        """Those of the named columns that have several values within any group of `rows`."""
        columns = (self.frame[name].iloc[rows] for name in names)
        return [x.name for x in columns if x.groupby(groups).nunique().max() > 1]

    def roles(self) -> str:
        """Which columns were taken for what, for a message."""
        keys = listed(self.keys.columns) or "no column"
        time = self.times.cells.column.name
        return f"time from {time!r}, values from {self.source}, and keys from {keys}"

    def repeated(self) -> Mask:
        """The rows that repeat an earlier one in every column."""
        amounts = pd.Series(self.amounts, self.frame.index)
        return (
            pd.concat([self.frame, amounts], axis="columns", ignore_index=True)
            .duplicated()
            .to_numpy()
        )

    def per_series(self, rows: Mask) -> Ints:
        return np.bincount(self.series[rows], minlength=len(self.keys))

    def tally(self, grid: Grid) -> Tally:
        """Counts that show what kind of table this is. Those of its partitions add up.

        Beside the named ones, there is the number of cells that have each number of rows.
        """
        position = positions_on(grid, self.times)[self.times.cells.codes]
        spans = pd.Series(position).groupby(self.series).agg(["min", "max"])
        rows = np.bincount(
            compact(self.series * grid.length + position, len(self.keys) * grid.length)[0]
        )
        counts = {
            "rows": len(position),
            "zeros": (self.amounts == 0).sum(),
            "series": len(self.keys),
            "cells": len(rows),
            "spans": (spans["max"] - spans["min"] + 1).sum(),
            "gaps": (grid.length - spans["min"]).sum() - len(rows),
        }
        return Counter(counts | dict(enumerate(np.bincount(rows))))

    def repeat_periods(self, grid: Grid) -> bool:
        """Whether rows share their period as those of a log do, if that is dated by period alone.

        In periods over a day, a table may be split by another column, or have rows pasted twice. So
        there, many of the first rows must differ from another in their value alone.
        """
        if grid.frequency.name == "D":
            tally = self.whole or self.tally(grid)
            return bool(tally["rows"] > tally["cells"])
        if not grid.dated or grid.frequency.unit == "second":
            return False
        rows, cells = next(self._pieces(grid))
        others = self.frame[self.others].iloc[rows].select_dtypes(exclude=object)
        labels = others.set_axis(range(others.shape[1]), axis="columns").assign(cell=cells)
        copies = labels.assign(amount=self.amounts[rows]).duplicated()
        return bool((labels.duplicated() & ~copies).mean() > _MANY_REPEATS)

    def look_like_log(self, grid: Grid) -> bool:
        """Whether rows on a fine grid are events: no zeros, and few or many to a period."""
        tally = self.whole or self.tally(grid)
        commonest = max(count for name, count in tally.items() if isinstance(name, int))
        sparse, uneven = tally["cells"] < 0.5 * tally["spans"], commonest < 0.8 * tally["cells"]
        sparse |= tally["cells"] < min(FEW_ROWS * tally["series"], tally["gaps"])
        return bool(tally["zeros"] <= 0.01 * tally["rows"] and (sparse or uneven))


def _holds_flags(column: pd.Series) -> bool:
    coded = isinstance(column.dtype, pd.CategoricalDtype)  # as all text is by now
    return (coded or column.dtype.kind in "biuf") and is_flag(sample(column))
