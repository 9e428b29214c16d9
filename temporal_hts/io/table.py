"""A table from a frame or a file, and its columns by name."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import pandas as pd

from temporal_hts.errors import InputError, listed
from temporal_hts.io import names
from temporal_hts.io.cells import Spelling, decoded
from temporal_hts.io.dates import dated_mask, holds_dates
from temporal_hts.io.doubts import Doubt, all_doubts
from temporal_hts.io.files import open_table, read_sheet
from temporal_hts.io.sheet import Sheet, as_frame
from temporal_hts.io.totals import ends_in_total

DEFAULT_KEY = "unique_id"


def as_sheet(data: object, value: Hashable = "y") -> Sheet:
    """A frame, a Series (whose values become column `value`), or the file at a path."""
    sheet = read_sheet(data) if isinstance(data, str | PathLike) else as_given(data, value)
    if sheet.doubt is not None:
        raise all_doubts([str(sheet.doubt)], sheet.doubt.likely)
    sheet.refuse_faults()
    if not sheet.spelling.from_file:
        return sheet
    frame = sheet.frame.iloc[:-1] if ends_in_total(sheet.frame, sheet.spelling) else sheet.frame
    columns = {name: _as_text(decoded(column)).array for name, column in frame.items()}
    return replace(sheet, frame=pd.DataFrame(columns, frame.index))


def _as_text(column: pd.Series) -> pd.Series:
    """Text, unless a workbook gave fractions among it."""
    text = pd.api.types.infer_dtype(column) in ("string", "empty")
    return column.astype("string[pyarrow]") if text else column


def as_given(data: object, value: Hashable = "y") -> Sheet:
    """The same, for `Panel`: a file's columns stay categorical, and its faults and doubt wait."""
    if isinstance(data, str | PathLike):
        return open_table(data)
    return data if isinstance(data, Sheet) else Sheet(as_frame(data, value), Spelling())


def is_sheet(data: object) -> bool:
    """Whether `data` is a frame or a file's path, as opposed to numbers, a list or a mapping."""
    return isinstance(data, Sheet | str | PathLike) or hasattr(data, "columns")


def as_list(given: Any) -> list[Any]:
    """One name, or several."""
    return [given] if pd.api.types.is_scalar(given) else list(given)


def find_column(frame: pd.DataFrame, name: Hashable) -> Hashable | None:
    """The column called `name`, in any letter case and with any spaces around it."""
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if names.plain(column) == names.plain(name)]
    return matches[0] if len(matches) == 1 else None


def with_names(frame: pd.DataFrame, wanted: Iterable[Hashable]) -> pd.DataFrame:
    """The frame with those of the `wanted` columns that it has in just that spelling."""
    found = {find_column(frame, name): name for name in wanted}
    return frame.rename(columns={old: new for old, new in found.items() if old is not None})


def need_column(frame: pd.DataFrame, name: Hashable, role: str) -> Hashable:
    if (found := find_column(frame, name)) is None:
        raise InputError(f"There is no {role} column {name!r}. The columns are {listed(frame, 20)}")
    return found


def find_time(frame: pd.DataFrame, columns: Sequence[Hashable]) -> Hashable:
    """The one of `columns` that holds dates or, failing that, is named for time."""
    dated = [column for column in columns if holds_dates(frame[column])]
    dated = [c for c in dated if not names.names_key(c) or names.words(c) & names.TIME] or dated
    if len(dated) == 1 and dated_mask(pd.Index([str(dated[0])]))[0]:
        raise InputError(
            f"The table has no header: it starts with {dated[0]!r}. Put column names above it"
        )
    candidates = dated or [column for column in columns if names.names_time(column)]
    if not candidates:
        raise InputError(
            f"No column holds dates. Name the time column with time=, or add one. Periods in a "
            "header need their year, as in '2024-W05'. The columns are "
            f"{listed(frame, 20)}"
        )
    if len(candidates) == 1:
        return candidates[0]
    # A month beside a date only restates it.
    finest = max(candidates, key=lambda column: frame[column].nunique())
    coarser = names.YEAR.union(*names.WITHIN_YEAR.values())
    if dated and all(c == finest or names.names_time(c, coarser) for c in candidates):
        return finest
    raise Doubt(
        f"Several columns hold time ({listed(candidates)}). Name one with time=",
        time=next(c for c in candidates if 2 * frame[c].nunique() > frame[finest].nunique()),
    )
