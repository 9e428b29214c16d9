"""Which rows of a table belong to which series."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.errors import InputError
from temporal_hts.io.cells import ROWS_AT_ONCE, Cells, is_text, row_name
from temporal_hts.io.keys import tidy_labels

_MANY_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Grouping:
    """The observed combinations of some keys, in sorted order, and the one that each row has.

    Attributes:
        codes: The place in `keys` of each run of rows.
        edges: Where the runs begin and the last one ends, or None if each row is a run.
    """

    keys: pd.DataFrame
    codes: Ints
    edges: Ints | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, keys: Sequence[Hashable]) -> "Grouping":
        starts = _run_starts(frame, keys)
        codes, labels = _group(frame if starts is None else frame[list(keys)].iloc[starts], keys)
        return cls(labels, codes, None if starts is None else np.append(starts, len(frame)))

    @cached_property
    def series(self) -> Ints:
        """Each row's place in `keys`."""
        return self.codes if self.edges is None else self.codes.repeat(np.diff(self.edges))

    def pieces(self) -> Iterator[tuple[slice, Ints]]:
        """`series` for some rows at a time."""
        count = len(self.codes) if self.edges is None else int(self.edges[-1])
        for start in range(0, count, ROWS_AT_ONCE):
            rows = slice(start, min(start + ROWS_AT_ONCE, count))
            if self.edges is None:
                yield rows, self.codes[rows]
            else:
                first, last = np.searchsorted(self.edges, [start, rows.stop - 1], "right") - 1
                lengths = np.diff(self.edges[first : last + 2].clip(start, rows.stop))
                yield rows, self.codes[first : last + 1].repeat(lengths)

    def cells(self, times: Ints, positions: Ints, periods: int) -> Iterator[tuple[slice, Ints]]:
        """Some rows at a time, and their places in a flattened matrix of series by `periods`.

        `times` has a code for each row, and `positions` the period of each code.
        """
        for rows, series in self.pieces():
            yield rows, series * periods + positions[times[rows]]


def group_rows(frame: pd.DataFrame, keys: Sequence[Hashable]) -> tuple[Ints, pd.DataFrame]:
    """Each row's place among the sorted combinations of `keys`, and a frame of those."""
    grouping = Grouping.of(frame, keys)
    return grouping.series, grouping.keys


def _run_starts(frame: pd.DataFrame, keys: Sequence[Hashable]) -> Ints | None:
    """The rows at which any key changes, if that is quick to see and they are few."""
    if len(frame) < _MANY_ROWS or len(set(keys)) < max(1, len(keys)):
        return None
    changes = np.zeros(len(frame), bool)
    changes[0] = True
    for key in keys:
        kind = frame[key].dtype
        if not isinstance(kind, pd.CategoricalDtype) and kind not in (np.int32, np.int64):
            return None
        labels = frame[key].array.codes if kind.kind == "O" else frame[key].to_numpy()
        changes[1:] |= labels[1:] != labels[:-1]
    return np.flatnonzero(changes) if 4 * np.count_nonzero(changes) < len(frame) else None


def _group(frame: pd.DataFrame, keys: Sequence[Hashable]) -> tuple[Ints, pd.DataFrame]:
    codes, count = np.zeros(len(frame), np.int64), 1
    columns: dict[Hashable, pd.Index] = {}
    for key in keys:
        ranks, labels = _ranked(frame[key])
        if columns:
            codes, kept = _pairs(codes, count, ranks, len(labels))
        else:
            codes, kept = ranks, np.arange(len(labels))
        earlier, own = np.divmod(kept, len(labels))
        columns = {name: column.take(earlier) for name, column in columns.items()}
        columns[key], count = labels.take(own), len(kept)
    return codes, pd.DataFrame(columns, index=pd.RangeIndex(count))


def _pairs(outer: Ints, outers: int, inner: Ints, inners: int) -> tuple[Ints, Ints]:
    """`compact` of two keys' codes. Where the inner implies the outer, that needs no hashing."""
    if outers * inners > len(outer) > _MANY_ROWS:
        owner = np.empty(inners, np.int64)
        owner[inner] = outer
        if np.array_equal(owner[inner], outer):
            kept, places = np.unique(owner * inners + np.arange(inners), return_inverse=True)
            return places[inner], kept
    return compact(outer * inners + inner, outers * inners)


def compact(codes: Ints, size: int) -> tuple[Ints, Ints]:
    """Renumber codes under `size` without holes, keeping their order. Also returns those used."""
    if size > 4 * len(codes) + 1000:
        dense, kept = pd.factorize(codes, sort=True)
        return dense, np.asarray(kept)
    used = np.zeros(size, bool)
    used[codes] = True
    return codes if used.all() else (np.cumsum(used) - 1)[codes], np.flatnonzero(used)


def _ranked(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Each row's place among the sorted distinct labels."""
    cells = Cells.of(column)
    labels = cells.distinct
    if cells.codes.min(initial=0) < 0:
        row = row_name(column.index, int(np.argmax(cells.codes < 0)))
        raise InputError(f"Key column {column.name!r} is empty in {row}")
    if is_text(labels):
        labels = tidy_labels(labels.astype(str))
    ranks, ordered = pd.factorize(labels, sort=True)
    in_order = (ranks == np.arange(len(ranks))).all()
    return cells.codes if in_order else ranks[cells.codes], pd.Index(ordered)
