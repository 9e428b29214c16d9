"""Where the table is among a file's cells: its header, and the titles and remarks around it."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Mask
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import FORMULA, Spelling, decoded
from temporal_hts.io.dates import dated_mask
from temporal_hts.io.names import names_time
from temporal_hts.io.numbers import missing_mask, numeric_mask
from temporal_hts.io.periods import join_header_rows, period_columns
from temporal_hts.io.sheet import Sheet, as_frame
from temporal_hts.notes import Note

HEAD = 100  # lines in which the delimiter and the header are sought

_EMPTY, _WORD, _NUMBER, _DATE = range(4)


class NoRows(InputError):
    """The file has at most a header."""


def below_header(cells: pd.DataFrame, spelling: Spelling) -> Sheet:
    """Find the header, and leave out what is above it, blank, or a remark below the table."""
    columns = {place: _clean(column) for place, column in cells.items()}
    columns = {place: column for place, column in columns.items() if column.codes.max() >= 0}
    cells = pd.DataFrame(columns, pd.RangeIndex(1, len(cells) + 1, name="line"), copy=False)
    if columns and min(column.codes.min() for column in columns.values()) < 0:
        cells = cells.dropna(how="all")
    if len(cells) < 2 or not columns:
        raise NoRows("The file has no rows of data")
    head = np.column_stack([_objects(column) for _, column in cells.head(HEAD).items()])
    kinds = _kinds(head)
    names, last = _header(head, kinds, cells.index)
    header = pd.Series(names, cells.columns, object)
    body = _without_repeats(cells.iloc[last + 1 :], pd.Series(head[last], cells.columns))
    notes = []
    while len(body) > 1 and _ends_in_remark(body, kinds[last + 1 :]):
        text = _last_row(body)[0]
        notes.append(Note("columns", f"line {body.index[-1]}, {text[:40]!r}, was left out"))
        body = body.iloc[:-1]
    places = _named(header, body, kinds[last + 1 :])
    body = body[list(places)].set_axis(pd.Index(list(places.values())), axis="columns")
    return Sheet(as_frame(body), spelling, notes, places=places)


def _clean(column: pd.Series) -> pd.Categorical:
    """Strip spaces, and the apostrophe that keeps a spreadsheet from running text as a formula."""
    cells = column.astype("category").array
    distinct = pd.Series(cells.categories)
    text = distinct.astype("string[pyarrow]")
    clean = text.str.strip()
    if clean.str.match("['\ufeff]").any():
        clean = clean.str.replace('^\ufeff(?:"(.*)"$)?', r"\1", regex=True).str.strip()
        clean = clean.str.replace(f"^'('*(?:{FORMULA}))", r"\1", regex=True)
    if ((clean == text) & (text != "")).all():
        return cells
    clean = clean.mask(clean == "")
    if not pd.api.types.is_string_dtype(distinct):
        clean = clean.astype(object).mask(distinct.map(type).eq(float), distinct)
    places, labels = pd.factorize(clean)
    codes = np.append(places, -1).astype(cells.codes.dtype)[cells.codes]
    return pd.Categorical.from_codes(codes, labels, validate=False)


def _objects(column: pd.Series) -> Array:
    return decoded(column).to_numpy(object, na_value=None)


def _kinds(head: Array) -> Array:
    """Whether each cell is empty, a word, a number or a date."""
    codes, distinct = pd.factorize(head.ravel())
    text = pd.Series([str(cell) for cell in distinct], dtype="string[pyarrow]")
    kinds = np.select(
        [dated_mask(text), numeric_mask(text) | missing_mask(text)], [_DATE, _NUMBER], _WORD
    )
    return np.append(kinds, _EMPTY)[codes].reshape(head.shape)


def _data_columns(kinds: Array) -> Mask:
    """The columns that hold mostly numbers or dates."""
    return np.asarray((kinds > _WORD).sum(axis=0) > (kinds == _WORD).sum(axis=0))


def _header(head: Array, kinds: Array, lines: pd.Index) -> tuple[Sequence[Hashable], int]:
    """The columns' names, and the last row that they take up."""
    rows = [[None if cell is None else str(cell) for cell in row] for row in head[:12].tolist()]
    counts = (kinds != _EMPTY).sum(axis=1)
    for row in range(len(rows) - 2):
        if row and 2 * counts[row - 1] > head.shape[1]:  # that was no title, so this is data
            break
        if joined := join_header_rows(rows[row], rows[row + 1]):
            # pandas puts the keys' names in a third row, under the names of the two levels.
            third = [name for name in rows[row + 2] if name]
            if 0 < len(third) <= len(joined) - len(period_columns(joined)) and any(
                names_time(name) for name in joined[: len(third)]
            ):
                return [*third, *joined[len(third) :]], row + 2
            return joined, row + 1
    top = _header_row(head, kinds)
    names = head[top].tolist()
    data = _data_columns(kinds[top + 1 :])
    if data.any() and (kinds[top, data] > _WORD).all() and len(period_columns(names)) < 2:
        above = top and f". If line {lines[top - 1]} is one, it has too few cells for the rows"
        raise InputError(
            f"The table has no header: line {lines[top]} starts with "
            f"{listed((name for name in names if name is not None), 4)}, which is data. Put a "
            "line of column names above it, such as sku,date,quantity"
            f"{above or ''}"
        )
    return names, top


def _header_row(head: Array, kinds: Array) -> int:
    """The first row that names the columns in use, unless another row of names follows it."""
    filled = kinds != _EMPTY
    counts = filled.sum(axis=1)
    used = filled[len(head) // 2 :].mean(axis=0) > 0.5
    used[used.argmax()] &= used.sum() < 2  # an index column has no name
    full = filled[:, used].all(axis=1) & (2 * counts >= counts.max())
    full &= [not str(cell).startswith("#") for cell in head[:, 0]]
    if (full & (counts > 1)).any() and head.shape[1] > 2:
        full &= counts > 1
    top = int(full.argmax())
    data = _data_columns(kinds[len(head) // 2 :])
    for row in range(top + 1, min(top + 10, len(head) - 1)):
        if not full[row] or counts[row] < counts[top] or (head[row] == head[top]).all():
            continue
        titled = (kinds[top, data] == _WORD).any()
        named = (kinds[row, data] == _WORD).all() and not re.search(r"\d", str(head[row, data]))
        periods = ((kinds[row] == _DATE) & (kinds[row + 1] != _DATE)).sum() > 4
        if data.any() and (named or (titled and periods)):
            top = row
    return top


def _without_repeats(body: pd.DataFrame, header: pd.Series) -> pd.DataFrame:
    """Drop the header where it comes again, as it does on each page of a report."""
    first = header.first_valid_index()
    again = body[body[first] == header[first]]
    if again.empty:
        return body
    same = (again.astype(object).fillna("") == header.astype(object).fillna("")).all(axis="columns")
    return body.drop(again.index[same]) if same.any() else body


def _last_row(body: pd.DataFrame) -> list[str]:
    return [str(cell) for _, column in body.items() if pd.notna(cell := column.array[-1])]


def _ends_in_remark(body: pd.DataFrame, kinds: Array) -> bool:
    """Whether the last row is a lone text, and not the name of a product that has no entries."""
    cells = _last_row(body)
    if len(cells) > 1 or body.shape[1] == 1 or _kinds(np.array(cells, object))[0] != _WORD:
        return False
    text, data = cells[0], _data_columns(kinds)
    set_apart = body.index[-1] - body.index[-2] > 1 or ":" in text or len(text.split()) > 4
    return bool(data.any() and (set_apart or (" " in text and kinds[:-1, data].all(0).any())))


def _named(header: pd.Series, body: pd.DataFrame, kinds: Array) -> dict[Hashable, Hashable]:
    """The name of each column that belongs to the table, by its place in the file."""
    kept = [place for place in body if header[place] is not None or body[place].notna().any()]
    for place in kept[1:]:
        if header[place] is None:
            raise InputError(
                f"Line {body[place].first_valid_index()} has a cell under no column name. "
                "Is a comma in a number or a name not in quotes?"
            )
    if len(kept) > 2 and header[kept[0]] is None:
        first = pd.Series(body[kept[0]].unique()).astype("string")
        # Row numbers, as pandas and R write them, unless nothing else could be a key or the time.
        others = [body.columns.get_loc(place) for place in kept[1:]]
        labelled = np.isin(kinds[:, others], (_WORD, _DATE)).any()
        if first.str.fullmatch(r"(?:0|[1-9]\d*)").all() and (labelled or first.iloc[0] == "0"):
            kept = kept[1:]
    return {place: _name(header[place]) for place in kept}


def _name(cell: object) -> str:
    if isinstance(cell, float) and 1900 < cell < 2100:
        return f"{cell:.3f}"  # a period such as 2024.010, whose last zero a workbook drops
    return "index" if cell is None else str(cell)
