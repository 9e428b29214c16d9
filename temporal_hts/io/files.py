"""Tables from CSV, TSV, Excel and Parquet files."""

import csv
import zlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

from temporal_hts.errors import InputError
from temporal_hts.io.cells import Spelling
from temporal_hts.io.delimited import read_delimited
from temporal_hts.io.doubts import Doubt, Unopened
from temporal_hts.io.sheet import Sheet, as_frame
from temporal_hts.io.workbooks import read_workbook
from temporal_hts.typing import FilePath

if TYPE_CHECKING:
    from pyarrow.dataset import Partitioning

EXCEL = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xls", *EXCEL, *PARQUET)


def names_file(text: str) -> bool:
    """Whether an option that takes either dates and the like or a table was given a file."""
    return text.lower().endswith(_SUFFIXES)


def open_table(path: FilePath, encoding: str = "utf-8", sheet: str | int | None = None) -> Sheet:
    """`read_sheet`, with any doubt about the encoding or the sheet kept to ask with the others."""
    try:
        return read_sheet(path, encoding=encoding, sheet=sheet)
    except Unopened as error:
        question = f"{error}, or {error.advice}"
        try:
            table = read_sheet(path, **error.likely)  # type: ignore[arg-type]
        except InputError:
            raise Doubt(question) from error
        return replace(table, doubt=Doubt(question, **error.likely))


def read_sheet(path: FilePath, *, encoding: str = "utf-8", sheet: str | int | None = None) -> Sheet:
    """The table in a file. Text stays text, in categorical columns, and rows are named by line."""
    file = Path(path).expanduser()
    suffix = file.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods"):
        raise InputError(f"{path} is in a format that is not read. Save it as .xlsx or .csv")
    if sheet is not None and suffix not in EXCEL:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
    try:
        if suffix in PARQUET or file.is_dir():
            frame = pd.read_parquet(file, partitioning=text_partitions(file))
            return Sheet(as_frame(frame), Spelling())
        return read_workbook(file, sheet) if suffix in EXCEL else read_delimited(file, encoding)
    except InputError:
        raise
    except UnicodeError as error:
        raise Unopened(
            f"{path} is not {encoding} text. Save it as UTF-8",
            "name its encoding: encoding='cp1252' for Excel's CSV in Western languages, or "
            "encoding='utf-16' for its Unicode text",
            encoding="cp1252",
        ) from error
    except (OSError, EOFError, ValueError, LookupError, csv.Error, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"Cannot read {path}: {cause}") from error


def text_partitions(path: FilePath) -> "Partitioning":
    """The partitioning of a Parquet folder, with its keys as text, so that sku=007 is not 7."""
    from pyarrow import dataset

    found = dataset.dataset(path, format="parquet", partitioning="hive")
    folders = {folder.name for file in found.files for folder in Path(file).parents}
    own = {folder.name for folder in Path(path).resolve().parents}
    names = {folder.partition("=")[0] for folder in folders - own if "=" in folder}
    fields = [(name, pa.string()) for name in found.schema.names if name in names]
    return dataset.partitioning(pa.schema(fields), flavor="hive")
