"""Quantities as people write them: 1234.5, 1,234.5, 1.234,5, 1 234, (12) or 12-."""

from decimal import Decimal

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Mask
from temporal_hts.errors import InputError
from temporal_hts.io.cells import Cells, Spelling, cell_name, fullmatch, stripped
from temporal_hts.io.doubts import Doubt

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
_DASHES = ("-", "--", "\u2013", "\u2014")
_FLAGS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_FLAGS |= {"1": 1.0, "1.0": 1.0, "0": 0.0, "0.0": 0.0}
LARGEST = 1e100  # beyond this, sums of squares overflow


def read_numbers(column: pd.Series, spelling: Spelling, *, dash: float | None = None) -> Floats:
    """The column as floats, with NaN for an empty cell. A lone dash is `dash`, or an error."""
    if column.dtype.kind in "iufb":
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        cells = Cells.of(column, narrow=True)
        values = np.append(_parse(cells, spelling, dash), np.nan)[cells.codes]
    if max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)) > LARGEST:
        huge = np.abs(values) > LARGEST
        raise InputError(
            f"{cell_name(column, int(huge.argmax()))}, is infinite or too large. Correct it, or "
            "leave the cell empty"
        )
    return values


def is_flag(column: pd.Series) -> bool:
    """Whether a column's filled cells all say yes or no, in words or as 1 and 0."""
    return bool(Cells.of(column).text().str.lower().isin(_FLAGS).all())


def numeric_share(column: pd.Series) -> float:
    """The share of a column's distinct, filled cells that could be numbers."""
    if column.dtype.kind in "iuf":
        return 1.0
    text = Cells.of(column).text()
    text = text[~missing_mask(text)]
    return float(numeric_mask(text).mean()) if len(text) else 0.0


def numeric_mask(text: pd.Series) -> Mask:
    """Which texts are numbers, with either decimal mark."""
    text = _tidy(text)
    return np.asarray(_fits(text, ".") | _fits(text, ","), bool)


def missing_mask(text: pd.Series) -> Mask:
    """Which texts stand in the place of a number, such as "n/a" and a dash."""
    return np.asarray(_tidy(text).str.lower().isin([*_MISSING, *_DASHES]), bool)


def count_dashes(column: pd.Series) -> int:
    if column.dtype.kind in "iufb":
        return 0
    cells = (
        column.array if isinstance(column.dtype, pd.CategoricalDtype) else pd.Categorical(column)
    )
    text = stripped(cells.categories)
    text = text.mask(fullmatch(text, r".*\d.*"), "0")
    if not fullmatch(text, f".*(?:{'|'.join(_DASHES)}).*").any():
        return 0
    dashes = np.append(_tidy(text).isin(_DASHES).to_numpy(bool), False)
    return int(dashes[cells.codes].sum()) if dashes.any() else 0


def numbers_if_so(column: pd.Series, spelling: Spelling) -> pd.Series:
    """The column as numbers if it plainly holds them, and not codes such as 007."""
    text = Cells.of(column).text()
    if numeric_share(text) < 1 or fullmatch(text, r"0\d+|\d{16,}").any():
        return column
    try:
        numbers = pd.Series(read_numbers(column, spelling), column.index)
    except InputError:
        return column
    whole = fullmatch(text, r"-?\d+").all() and not numbers.hasnans
    return numbers.astype(np.int64) if whole else numbers


def _tidy(text: pd.Series) -> pd.Series:
    if fullmatch(text, r"[\d.,]*").all():
        return text
    text = text.str.replace("\u2212", "-").str.replace(r"^'|\s*[$€£¥₹]\s*", "", regex=True)
    text = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    text = text.str.replace(r"^([\d.,].*)-$", r"-\1", regex=True)
    return text.str.replace("[ '\u2019\u00a0\u202f](\\d{3})", r"\1", regex=True)


def _fits(text: pd.Series, decimal: str) -> pd.Series:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}"
    number = rf"[+-]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?"
    return fullmatch(text, number)


def _parse(cells: Cells, spelling: Spelling, dash: float | None) -> Floats:
    text = _tidy(cells.text())
    lower = text.str.lower()
    empty = lower.isin(_MISSING)
    if lower.isin(_FLAGS).any() and (lower.isin(_FLAGS) | empty).all():
        return lower.map(_FLAGS).to_numpy(np.float64, na_value=np.nan)
    dashes = text.isin(_DASHES).to_numpy(bool) & (dash is not None)
    # A real number in a column of objects is no evidence of how the text beside it is spelled.
    typed = np.full(len(text), cells.distinct.dtype.kind == "f" or _holds_decimals(cells))
    if cells.distinct.dtype == object:
        typed = np.array([isinstance(cell, float | Decimal) for cell in cells.distinct], bool)
    text = text.mask(empty | typed | dashes, "0")
    decimal = spelling.decimal or _decimal_mark(cells, text, spelling)
    if (wrong := ~_fits(text, decimal)).any():
        raise InputError(
            f"{cells.describe(wrong)}, is not a number with {decimal!r} as decimal mark"
        )
    plain = text.str.replace("," if decimal == "." else ".", "").str.replace(",", ".")
    values = np.array(plain.astype("float64[pyarrow]"), np.float64)
    values[typed] = cells.distinct[typed]
    values[dashes] = dash
    values[empty.to_numpy(bool)] = np.nan
    return values


def _holds_decimals(cells: Cells) -> bool:
    return str(cells.distinct.dtype).startswith("decimal")


def _decimal_mark(cells: Cells, text: pd.Series, spelling: Spelling) -> str:
    point, comma = _fits(text, "."), _fits(text, ",")
    if (wrong := ~(point | comma)).any():
        raise InputError(f"{cells.describe(wrong)}, is not a finite number")
    if not point.all() and not comma.all():
        raise InputError(
            f"Decimal points and commas are mixed: {cells.describe(~comma)}, "
            f"but {cells.describe(~point)}"
        )
    if not (point.all() and comma.all()):
        return "." if point.all() else ","
    marked = text.str.contains("[.,]").astype(bool)
    commas = text.str.contains(",").any()
    if not marked.any() or not (commas or spelling.from_file):
        return "."
    # Fixed decimals would leave no bare 987, and free ones no trailing zero as in 1,050.
    bare = ~marked & fullmatch(text, r"[+-]?[1-9]\d{0,2}")
    grouped = bool(bare.any() and text[marked].str.endswith("0").any())
    if grouped and (commas or spelling.semicolons):
        return "." if commas else ","
    raise Doubt(
        f"{cells.describe(marked)}, could have decimals or a thousands separator. "
        "Name the decimal mark with decimal='.' or decimal=','",
        decimal="," if spelling.semicolons or grouped else ".",
    )
