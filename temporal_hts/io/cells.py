"""Columns of a table as their distinct cells, which is all that needs parsing."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from temporal_hts.arrays import Array, Ints
from temporal_hts.errors import InputError

# What a spreadsheet may take for the start of a formula, in plain and full-width signs.
FORMULA = "\\s*[=+\\-@\uff1d\uff0b\uff0d\uff20]|[\\t\\r\\n\\x00]"
STACKED = "column"  # the index level that names each cell's column, where several are joined
ROWS_AT_ONCE = 1 << 19  # of a long table, so that no step needs a working copy of all of it

_SAMPLE = 2_000
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


Rows = TypeVar("Rows", pd.Series, pd.DataFrame)


@dataclass(frozen=True)
class Spelling:
    """How text in a table is to be read. None means: as the whole column shows."""

    decimal: str | None = None
    dayfirst: bool | None = None
    timezone: str | tzinfo | None = None
    from_file: bool = False  # so every column is text, whatever it means
    semicolons: bool = False  # so a point may well separate thousands


@dataclass(frozen=True)
class Cells:
    """A column, its distinct values, and the place of each row among them (-1 if empty)."""

    column: pd.Series
    codes: Ints
    distinct: pd.Index

    @classmethod
    def of(cls, column: pd.Series, *, narrow: bool = False) -> "Cells":
        """`narrow` codes may be of a small type, which will do to index with but not for sums."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes, distinct = column.array.codes, column.array.categories
            used = np.zeros(len(distinct) + 1, bool)
            used[codes] = True
            places = np.append(np.cumsum(used[:-1]) - 1, -1)
            places = places.astype(codes.dtype) if narrow else places
            return cls(column, places[codes], distinct[used[:-1]])
        try:
            codes, distinct = _narrow_codes(column) if narrow else pd.factorize(column)
        except TypeError as error:
            raise InputError(f"Column {column.name!r} holds lists or the like: {error}") from error
        return cls(column, codes, distinct)

    def text(self) -> pd.Series:
        """The distinct values, with full-width digits and signs as plain ones."""
        text = stripped(self.distinct)
        return (
            text.str.translate(_FULL_WIDTH) if text.str.contains("[\uff01-\uff5e]").any() else text
        )

    def describe(self, which: Array | pd.Series) -> str:
        """Name the first row whose distinct value is marked in `which`, and quote its cell."""
        marked = np.append(np.asarray(which, bool), False)[self.codes]
        return self.describe_row(int(marked.argmax()))

    def describe_row(self, row: int) -> str:
        return cell_name(self.column, row)


def _narrow_codes(column: pd.Series) -> tuple[Ints, pd.Index]:
    """`pd.factorize` in a few pieces, whose codes have the smallest type that holds them."""
    if len(column) <= ROWS_AT_ONCE:
        codes, distinct = pd.factorize(column)
        return codes, distinct
    size, pieces, labels = max(ROWS_AT_ONCE, len(column) // 16), [], []
    for start in range(0, len(column), size):
        codes, distinct = pd.factorize(column.iloc[start : start + size])
        pieces.append(codes.astype(np.min_scalar_type(-len(distinct) - 1)))
        labels.append(pd.Series(distinct, dtype=column.dtype))
    places, distinct = pd.factorize(pd.concat(labels))
    places = places.astype(np.min_scalar_type(-len(distinct) - 1))
    owns = np.split(places, np.cumsum([len(own) for own in labels])[:-1])
    pairs = zip(owns, pieces, strict=True)
    return np.concatenate([np.insert(own, len(own), -1)[codes] for own, codes in pairs]), distinct


def cell_name(column: pd.Series, row: int) -> str:
    """Quote a cell, and say where it is."""
    name, index = column.name, column.index
    if index.nlevels > 1 and index.names[0] == STACKED:
        name, index = index[row][0], index.droplevel(0)
    return f"{str(column.iloc[row])[:60]!r} in column {name!r}, {row_name(index, row)}"


def row_name(index: pd.Index, position: int) -> str:
    """A row as the user would find it: by line in a file, and by label in a frame."""
    return f"{'line' if index.name == 'line' else 'row'} {index[position]}"


def stripped(labels: pd.Index | pd.Series) -> pd.Series:
    """Any labels as text, without the spaces around them."""
    return pd.Series(labels.astype(str), dtype="string[pyarrow]").str.strip()


def fullmatch(text: pd.Series, pattern: str) -> pd.Series:
    """As `text.str.fullmatch`, which spends milliseconds on each pattern before it starts."""
    found = pc.match_substring_regex(pa.array(text, pa.large_string()), f"^(?:{pattern})$")
    return pd.Series(np.array(found.fill_null(False), bool), text.index)


def sample(rows: Rows) -> Rows:
    """Enough rows to show what a column holds. They are not evenly spaced, as periods are."""
    if len(rows) <= _SAMPLE:
        return rows
    return rows.iloc[np.sort(np.random.default_rng(0).integers(len(rows), size=_SAMPLE))]


def decoded(column: pd.Series) -> pd.Series:
    """A categorical column as plain values."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    values = column.array.categories.array.take(column.array.codes, allow_fill=True)
    return pd.Series(values, column.index, name=column.name)


def is_text(column: pd.Series | pd.Index) -> bool:
    """Whether a column holds labels, as opposed to numbers, flags or dates."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    return pd.api.types.infer_dtype(column) in ("string", "mixed", "mixed-integer")
