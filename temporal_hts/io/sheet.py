"""A table as it was given: a pandas frame, and how its text is spelled."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import Spelling
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.periods import join_header_rows
from temporal_hts.notes import Note

# Counts of a table's rows, which `Records.tally` explains.
Tally: TypeAlias = Counter[str | int]


@dataclass(frozen=True)
class Sheet:
    """A table read from a file, with what the file shows of its spelling.

    Attributes:
        times, tally, categories: If it is one partition of a larger table, that table's distinct
            times, its counts of rows, and the values of its categorical regressors.
        places: The name of each column, by its place in the file.
        faults: For each column with an error cell or an uncomputed formula, what to say of it.
        doubt: If the file was opened with a guess, the question. Such a table serves only to find
            further questions.
    """

    frame: pd.DataFrame
    spelling: Spelling
    notes: Sequence[Note] = ()
    times: pd.Series | None = None
    tally: Tally | None = None
    categories: Mapping[Hashable, tuple[str, ...]] | None = None
    places: Mapping[Hashable, Hashable] = field(default_factory=dict)
    faults: Mapping[Hashable, str] = field(default_factory=dict)
    doubt: Doubt | None = None

    def refuse_faults(self, unused: Collection[Hashable] = ()) -> None:
        for column, message in self.faults.items():
            if column not in unused:
                raise InputError(message)


def as_frame(data: object, value: Hashable = "y") -> pd.DataFrame:
    """A pandas frame whose meaningful index levels have become columns."""
    frame = _in_pandas(data, value)
    if frame.columns.nlevels > 1:
        frame = _with_one_header(frame, value)
    if frame.columns.has_duplicates:
        twice = listed(frame.columns[frame.columns.duplicated()].unique())
        raise InputError(f"Column {twice} appears twice. Give each column one name of its own")
    frame = with_index_columns(frame)
    if arrow := [name for name, kind in frame.dtypes.items() if isinstance(kind, pd.ArrowDtype)]:
        frame = frame.copy(deep=False)
        for name in arrow:
            frame[name] = without_views(frame[name])
    return frame


def _with_one_header(frame: pd.DataFrame, value: Hashable) -> pd.DataFrame:
    """A frame with several levels of columns, as `pivot_table` gives, as a wide or a long one."""
    # `reset_index` leaves the keys as first columns, with a name in the first level only.
    if labels := list(takewhile(lambda name: set(name[1:]) <= {"", pd.NaT}, frame.columns)):
        keys = [frame.iloc[:, place].rename(name[0]) for place, name in enumerate(labels)]
        frame = frame.iloc[:, len(labels) :].set_index(keys)
    columns = frame.columns
    alike = [n for n in range(columns.nlevels) if columns.get_level_values(n).nunique() == 1]
    frame = frame.droplevel(alike[: columns.nlevels - 1], axis="columns")
    if (columns := frame.columns).nlevels == 1:
        return frame
    rows = [[str(label) or None for label in row] for row in zip(*columns, strict=True)]
    if len(rows) == 2 and (joined := join_header_rows(*rows)):
        return frame.set_axis(pd.Index(joined), axis="columns")
    # A first level with no name holds the measures, which stay side by side.
    measures = columns.names[0] is None and all(columns.names[1:])
    if not measures and not all(columns.names):
        raise InputError(
            "The table has several levels of columns. Name each, as in "
            "frame.rename_axis(columns=['store', 'item']), or keep one"
        )
    long = frame.stack(list(range(measures, columns.nlevels)), future_stack=True).dropna(how="all")
    return long.to_frame(value) if isinstance(long, pd.Series) else long


def _in_pandas(data: object, value: Hashable) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        index = data.index
        counted = index.nlevels == 1 and index.name is None and index.dtype.kind in "iu"
        return (data.rename_axis("ds") if counted else data).to_frame(value)
    if not isinstance(data, pd.DataFrame) and hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"A table must be a DataFrame, a Series or a file's path, not {type(data).__name__}"
        )
    return data


def with_index_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its index as columns, unless that only numbers the rows or repeats them."""
    names = list(frame.index.names)
    positional = frame.index.dtype.kind in "iu" and names in ([None], ["line"])
    return frame if positional or set(names) & set(frame.columns) else frame.reset_index()


def without_views(column: pd.Series) -> pd.Series:
    """Arrow's dictionaries and string views as the plain types, which pandas can compute with."""
    cells = pa.chunked_array(pa.array(column.array))
    if pa.types.is_dictionary(cells.type):
        pieces = [_no_view(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks]
        cells = pa.chunked_array(pieces) if pieces else pa.chunked_array([], pa.string())
    return pd.Series(pd.arrays.ArrowExtensionArray(_no_view(cells)), column.index, name=column.name)


def _no_view(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells
