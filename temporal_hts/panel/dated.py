"""Side tables, such as pins and future prices, whose rows refer to a panel's series and periods."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError
from temporal_hts.io.categories import indicators
from temporal_hts.io.cells import Spelling, row_name
from temporal_hts.io.dates import read_side_times
from temporal_hts.io.keys import match_keys
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.spacing import positions_on
from temporal_hts.io.table import Sheet, find_column, find_time, need_column, with_names
from temporal_hts.panel.panel import Panel


@dataclass(frozen=True)
class DatedRows:
    """A table with a time column and any of a panel's key columns, spelled as the panel does."""

    frame: pd.DataFrame
    spelling: Spelling
    name: str
    keys: pd.DataFrame  # the panel's, in those columns that the table has
    times: Ints  # local, for each row
    positions: Ints
    repeats: bool  # whether rows may be finer than the grid

    @classmethod
    def read(cls, sheet: Sheet, panel: Panel, name: str) -> "DatedRows":
        spelling = panel.spelling_of(sheet.spelling)
        frame = sheet.frame
        if frame.empty:
            raise InputError(f"{name} has no rows")
        frame = with_names(frame, panel.keys)
        column = find_column(frame, "ds") or find_column(frame, panel.time)
        column = column or find_time(frame, [c for c in frame.columns if c not in panel.keys])
        times = read_side_times(frame[column], spelling, name, dated=panel.grid.dated)
        positions = positions_on(panel.grid, times)
        keys = panel.keys[[key for key in panel.keys if key in frame]]
        repeats = len(np.unique(positions)) < len(positions)
        return cls(frame, spelling, name, keys, times.by_row, positions[times.cells.codes], repeats)

    def regressors(self, panel: Panel) -> dict[Hashable, Floats]:
        """A value for each row of each of the panel's regressors, with categories as flags."""
        numbers: dict[Hashable, Floats] = {}
        for name, values in panel.categories.items():
            column = self.frame[need_column(self.frame, name, "regressor")]
            numbers |= indicators(column, name, values)
        for name in panel.regressors:
            if name not in numbers:
                column = self.frame[need_column(self.frame, name, "regressor")]
                numbers[name] = read_numbers(column, self.spelling)
        return {name: numbers[name] for name in panel.regressors}

    def matrix(self, values: Floats, start: int, periods: int) -> Floats:
        """A value for each row, as series by `periods` from position `start`. The rest is NaN."""
        own, row = match_keys(self.keys, self.keys), match_keys(self.keys, self.frame)
        column = self.positions - start
        kept = np.flatnonzero((row >= 0) & (column >= 0) & (column < periods) & ~np.isnan(values))
        cells, values = row[kept] * periods + column[kept], values[kept]
        size = len(own) * periods
        with np.errstate(invalid="ignore"):
            means = np.bincount(cells, values, size) / np.bincount(cells, minlength=size)
        if not self.repeats and not (same := np.isclose(means[cells], values)).all():
            where = row_name(self.frame.index, int(kept[same.argmin()]))
            raise InputError(
                f"{self.name} gives different values for one series and period, as in {where}"
            )
        return np.asarray(means.reshape(-1, periods)[own])
