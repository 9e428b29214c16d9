"""The keys of a table whose caller named none."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import listed
from temporal_hts.io import names
from temporal_hts.io.cells import Cells, Spelling
from temporal_hts.io.dates import Times, holds_dates
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.grouping import Grouping, group_rows
from temporal_hts.io.numbers import missing_mask, numeric_mask
from temporal_hts.io.periods import names_a_period, year_of
from temporal_hts.io.spacing import positions_on
from temporal_hts.io.table import DEFAULT_KEY

# "label" is text, "remark" is text under a name such as "promo", and "number" may be a code.
Role = Literal["label", "remark", "number"] | None

# Different series that fill so much of one grid would meet in some period. Six days in seven do.
_UNBROKEN = 0.8
_LETTERS = re.compile(r"(?i)^(?!na|n/a|#|null|none|<na>)[^\W\d_]")  # at the start of no number
_DIGITS = re.compile(r"\d\d")


def likeliest_keys(columns: Sequence[Hashable], *, log: bool) -> list[Hashable]:
    """Those that are named like keys. In a log, the one that names the product most exactly."""
    keys = [column for column in columns if names.names_key(column)]
    products = [key for key in keys if names.words(key) & names.PRODUCT]
    exact = [key for key in products if names.words(key) <= names.PRODUCT | names.CODE]
    return (exact or products or keys)[:1] if log else keys


@dataclass(frozen=True)
class Candidates:
    """Columns that may tell series apart. The `grid` is None for a log."""

    frame: pd.DataFrame
    columns: Sequence[Hashable]
    times: Times
    grid: Grid | None
    spelling: Spelling

    def choose(self) -> list[Hashable]:
        if DEFAULT_KEY in self.columns:
            return [DEFAULT_KEY]
        frame, roles = self.frame, {column: self._role(column) for column in self.columns}
        possible = [column for column, role in roles.items() if role]
        filled = [column for column in possible if not frame[column].hasnans]
        labels = [c for c in filled if roles[c] == "label" and not names.names_event(c)]
        codes = [c for c in filled if roles[c] == "number" and not names.names_event(c)]
        named = [column for column in codes if names.names_key(column)]
        if self.grid is None:
            # Rows of a log are always distinct, so that says nothing. An invoice is not a series.
            if all(roles[column] == "remark" for column in possible):
                return []
            text = [column for column in possible if roles[column] == "label"]
            if len(text) == 1 and not named and 3 * frame[text[0]].nunique() <= self._periods:
                return text
        else:
            few = [column for column in codes if 3 * frame[column].nunique() <= len(frame)]
            sure = [*labels, *(column for column in named if column in few)]
            remarks = [column for column in filled if roles[column] == "remark"]
            # In a file, part numbers are text like everything else. A frame has its own types.
            for keys in (sure if self.spelling.from_file else labels, sure):
                if self.count_series(keys):
                    return self._needed(keys)
            others = [*remarks, *(c for c in few if c not in sure and self.spelling.from_file)]
            enough = [c for c in others if self.count_series([*sure, c])]
            enough = [
                c for c in enough if c in (*remarks, frame.columns[0]) or self.unbroken([*sure, c])
            ]
            if len(enough) == 1:
                return self._needed([*sure, *enough])
            if set(self.columns) == set(sure) or self._only_repeats(sure):
                return self._in_order(sure)  # so that the error names the rows
        likely = likeliest_keys([*labels, *named], log=self.grid is None) or labels or codes[:1]
        likely = likely[:1] if self.grid is None else likely
        raise Doubt(
            "Rows share a period, and no keys were named. Name the columns that tell series apart "
            f"with keys=, from {listed(possible or self.columns, 20)}, or pass keys=[] for the "
            "grand total",
            keys=self._in_order(likely),
        )

    def for_stacked(self) -> list[Hashable]:
        """The labels beside the names of the columns that were each a series."""
        others = [c for c in self.columns if c != DEFAULT_KEY and self._role(c) == "label"]
        return self._needed([c for c in others if not self.frame[c].hasnans] + [DEFAULT_KEY])

    def count_series(self, keys: Sequence[Hashable]) -> int:
        """The number of series if `keys` and the time identify each row, and otherwise 0."""
        grouping = Grouping.of(self.frame, keys)
        count, rows = len(grouping.keys), len(self.frame)
        pieces = grouping.cells(self.times.cells.codes, self._positions, self._periods)
        if count * self._periods > 8 * rows:  # a mask of every cell would be the larger
            filled = len(pd.unique(np.concatenate([cells for _, cells in pieces])))
        else:
            present = np.zeros(count * self._periods, bool)
            for _, cells in pieces:
                present[cells] = True
            filled = int(np.count_nonzero(present))
        return count if filled == rows else 0

    def unbroken(self, keys: Sequence[Hashable]) -> bool:
        """Whether series by `keys` have a row in most periods from their first to their last."""
        spans = pd.Series(self._time).groupby(group_rows(self.frame, keys)[0]).agg(["min", "max"])
        lengths = spans["max"] - spans["min"] + 1
        return bool(lengths.mean() >= 3 and len(self.frame) >= _UNBROKEN * lengths.sum())

    @cached_property
    def _positions(self) -> Ints:
        """The period of each distinct time or, in a log, its place among them."""
        if self.grid is None:
            return np.arange(len(self.times.local))
        return positions_on(self.grid, self.times)

    @cached_property
    def _time(self) -> Ints:
        return self._positions[self.times.cells.codes]

    @cached_property
    def _periods(self) -> int:
        return int(self._positions.max()) + 1

    def _in_order(self, keys: Sequence[Hashable]) -> list[Hashable]:
        return [column for column in self.columns if column in keys]

    def _only_repeats(self, keys: Sequence[Hashable]) -> bool:
        """Whether the rows that share keys and a period are too few to be other series."""
        series = group_rows(self.frame, keys)[0]
        repeats = pd.Series(series * self._periods + self._time).duplicated()
        return bool(repeats.sum() <= max(1, 0.01 * len(repeats)))

    def _needed(self, keys: Sequence[Hashable]) -> list[Hashable]:
        """Leave out what only cuts whole series into pieces, as a remark or the weather does."""
        keys, rows = self._in_order(keys), len(self.frame)
        count = self.count_series(keys)
        for key in keys[::-1]:
            if self._periods < 4 or count * self._periods == rows:
                break
            others = [other for other in keys if other != key]
            if key == DEFAULT_KEY or names.names_key(key):
                continue
            if not 0 < (fewer := self.count_series(others)) < count:
                continue
            if others:
                needless = 3 * count > rows or self.unbroken(others)
            else:  # a sole key whose labels follow one another may be a product and its successor
                needless = count == rows or (self.unbroken([]) and not self.unbroken(keys))
            if needless:
                keys, count = others, fewer
        return keys

    def _role(self, name: Hashable) -> Role:
        """None for a column that restates the time or measures something."""
        column, words = self.frame[name], names.words(name)
        is_coded = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_coded and column.dtype.kind not in "iu":
            return None
        cells = Cells.of(column, narrow=True)
        if len(cells.distinct) == 0 or self._restates_time(name, cells):
            return None
        keyed = names.names_key(name)
        measures = bool(words & names.MEASURE) and not words & {"code", "id"}
        if is_coded and all(_LETTERS.search(str(label)) for label in cells.distinct[:60]):
            return "remark" if measures and not keyed else "label"
        if is_coded:
            text = cells.text()
            known = text[~missing_mask(text)]
            numeric = numeric_mask(known.str.removesuffix("%"))
            whole = known.str.fullmatch(r"\d+").to_numpy(bool)
            if len(known) and (numeric & ~whole).mean() > 0.5:
                return "label" if keyed and not measures else None
            padded = known.str.fullmatch(r"0\d+").any()
            if padded or not numeric.all() or not len(known) or not self.spelling.from_file:
                return "remark" if measures and not keyed else "label"
        return None if measures or names.names_time(name, names.CALENDAR) else "number"

    def _restates_time(self, name: Hashable, cells: Cells) -> bool:
        """Whether a column is about the calendar, and has one value at each time."""
        labels = cells.distinct[:60]
        about = names.names_time(name, names.CALENDAR) or (
            not names.names_key(name)
            and (
                all(map(names_a_period, labels))
                or all(map(year_of, labels))
                or (_DIGITS.search(str(labels[0])) and holds_dates(cells.column))
            )
        )
        if not about:
            return False
        at_time = np.empty(self._periods, np.int64)
        at_time[self._time] = cells.codes
        return bool((at_time[self._time] == cells.codes).all())
