"""Results written as CSV, TSV, Excel or Parquet, without ever leaving half a file."""

import gzip
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path

import pandas as pd
import pyarrow as pa

from temporal_hts.errors import InputError
from temporal_hts.io.csv_text import as_written, csv_bytes
from temporal_hts.io.files import EXCEL, PARQUET
from temporal_hts.io.sheet import with_index_columns
from temporal_hts.typing import FilePath

_TEXT = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz")
EXCEL_ROWS, EXCEL_COLUMNS = 1_048_575, 16_384  # of a worksheet, below its header
EXCEL_WHOLE = 10**15  # Excel keeps 15 digits of a number


def write(frame: pd.DataFrame, path: FilePath) -> None:
    """Write a table in the format that `path` ends in, or as CSV to standard output for "-".

    The file is replaced in one step. An index that does more than number the rows is written as
    columns. Text that a spreadsheet would run as a formula stays text. In CSV, computed numbers
    have ten significant digits.

    >>> write(pd.DataFrame({"sku": ["007", "=A1"], "forecast": [1 / 3, 2.0]}), "-")
    sku,forecast
    007,0.3333333333
    '=A1,2
    """
    check_size(path, *frame.shape)
    write_any_length(frame, path)


def write_any_length(frame: pd.DataFrame, path: FilePath) -> None:
    """As `write`, except that rows which do not fit in a worksheet go on in further ones."""
    if frame.columns.nlevels > 1:
        names = [" ".join(map(str, name)).strip() for name in frame.columns]
        frame = frame.set_axis(pd.Index(names), axis="columns")
    frame = with_index_columns(frame)
    if path == "-":
        _print(frame)
        return
    name = check_format(path)
    with replacing(path) as draft:
        if name.endswith(PARQUET):
            _write_parquet(frame, draft)
        elif name.endswith(EXCEL):
            _write_excel(frame, draft)
        else:
            with gzip.open(draft, "wb", 2) if name.endswith(".gz") else draft.open("wb") as file:
                file.writelines(csv_bytes(frame, "\t" if ".tsv" in name[-7:] else ","))


def check_format(path: FilePath) -> str:
    """The file's name in lower case, if its ending is one that is written."""
    name = Path(path).name.lower()
    if not name.endswith((*_TEXT, ".xlsx", *PARQUET)):
        raise InputError(f"{path} must end in .csv, .tsv, .csv.gz, .tsv.gz, .xlsx or .parquet")
    return name


def is_workbook(path: FilePath | None) -> bool:
    return str(path).lower().endswith(EXCEL)


def check_size(path: FilePath | None, rows: int, columns: int = 1) -> None:
    """Refuse a table that is too large for its format."""
    for count, what, most in ((rows, "rows", EXCEL_ROWS), (columns, "columns", EXCEL_COLUMNS)):
        if count > most and is_workbook(path):
            raise InputError(
                f"{count:,} {what} do not fit in a worksheet of {path}, which holds {most:,}. "
                "Write .csv or .parquet"
            )


def check_writable(path: FilePath) -> None:
    """Refuse a file that could not be written, by trying a byte beside it."""
    target = Path(path).expanduser().resolve()
    with _drafting(path) as draft:
        if target.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder")
        if target.exists():
            target.open("ab").close()  # it may be read-only, or open in a spreadsheet
        draft.write_bytes(b"\n")


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a draft's path, and move the draft over `path` once the block has succeeded."""
    target = Path(path).expanduser().resolve()
    with _drafting(path) as draft:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)


@contextmanager
def _drafting(path: FilePath) -> Iterator[Path]:
    beside = Path(path).expanduser().resolve().parent
    if not beside.is_dir():
        raise InputError(f"Cannot write {path}: its folder does not exist")
    try:
        with tempfile.TemporaryDirectory(dir=beside, prefix=".draft-") as folder:
            yield Path(folder) / Path(path).name
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}") from error


def _print(frame: pd.DataFrame) -> None:
    try:
        for piece in csv_bytes(frame, ","):
            sys.stdout.write(str(piece, "utf-8"))
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        raise
    except OSError as error:
        with suppress(OSError):  # or Python would try the rest again as it exits
            sys.stdout.close()
        raise InputError(f"Cannot write the results: {error.strerror or error}") from error


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    try:
        frame.rename(columns=str).to_parquet(path, index=False)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"A Parquet column holds one type of value: {error}") from error


def _write_excel(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = Workbook(write_only=True)

    def cell(value: object) -> object:
        if isinstance(value, float):
            return value if math.isfinite(value) else None if math.isnan(value) else str(value)
        if isinstance(value, pd.Timestamp):
            local = value.tz_localize(None)
            return local.date() if local == local.normalize() else local
        too_long = isinstance(value, Integral) and abs(int(value)) >= EXCEL_WHOLE
        if too_long or isinstance(value, str | pd.Period):
            text = WriteOnlyCell(sheet, str(value))
            text.data_type = "s"
            return text
        return None if pd.isna(value) else value

    try:
        for number, start in enumerate(range(0, max(len(frame), 1), EXCEL_ROWS), 1):
            sheet, rows = (
                book.create_sheet(f"Sheet{number}"),
                frame.iloc[start : start + EXCEL_ROWS],
            )
            sheet.append([cell(name) for name in frame.columns])
            for row in zip(*(as_written(column) for _, column in rows.items()), strict=True):
                sheet.append([cell(value) for value in row])
        book.save(path)
    except IllegalCharacterError as error:
        raise InputError(f"A key has a character that Excel cannot hold: {error}") from error
    finally:
        for sheet in (own for own in book.worksheets if not own.closed):
            with suppress(OSError, ValueError, StopIteration):
                sheet.close()
