"""CSV and TSV: the dialect is settled on the first lines, and a library parses the rest."""

import csv
import io
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from temporal_hts.errors import InputError
from temporal_hts.io.cells import Spelling
from temporal_hts.io.header import HEAD, below_header
from temporal_hts.io.sheet import Sheet

_DELIMITERS = "\t;|,"  # commas last: on a tie they are decimal marks
_BLOCK_BYTES = 1 << 22  # no row may be longer


def read_delimited(path: Path, encoding: str) -> Sheet:
    opened = _opener(path)
    with io.TextIOWrapper(opened(), encoding) as text:
        head = list(islice(text, HEAD))
    if not "".join(head).strip():
        raise InputError("The file is empty: it has no table")
    if "\0" in head[0]:
        raise UnicodeError("Text has no null character")

    def rows(delimiter: str) -> list[list[str]]:
        return list(csv.reader(head, delimiter=delimiter, skipinitialspace=True))

    def agreeing_lines(delimiter: str) -> int:
        widths = Counter(len(row) for row in rows(delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    delimiter = max(_DELIMITERS, key=agreeing_lines)
    first_rows = rows(delimiter)
    cells = None
    if len(first_rows) == HEAD and f'{delimiter} "' not in "".join(head):
        cells = _even_rows(opened, encoding, delimiter, first_rows)
    if cells is None:
        cells = pd.read_csv(
            io.TextIOWrapper(opened(), encoding),
            sep=delimiter,
            header=None,
            names=range(max(map(len, first_rows))),
            index_col=False,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    return below_header(cells, Spelling(from_file=True, semicolons=delimiter == ";"))


def _opener(path: Path) -> Callable[[], pa.NativeFile]:
    """A function that opens the bytes at their start. Those of a pipe are kept for that."""
    piped = str(path) == "-"
    source: Path | pa.Buffer = path
    if piped or not path.is_file():
        source = pa.py_buffer(sys.stdin.buffer.read() if piped else path.read_bytes())
    with pa.input_stream(source, compression=None) as start:
        gzipped = start.read(2) == b"\x1f\x8b"
    return lambda: pa.input_stream(source, compression="gzip" if gzipped else None)


def _even_rows(
    opened: Callable[[], pa.NativeFile], encoding: str, delimiter: str, first_rows: list[list[str]]
) -> pd.DataFrame | None:
    """The cells by Arrow's fast parser. None unless all rows but a few are as wide."""
    width = max(map(len, first_rows))
    titles = max((n for n, row in enumerate(first_rows, 1) if 0 < len(row) < width), default=0)
    names = [str(column) for column in range(width)]
    text = pa.dictionary(pa.int32(), pa.string())
    short: dict[int, list[str]] = {}  # by line, such as those of a footer

    def keep_short(row: pyarrow.csv.InvalidRow) -> str:
        if row.actual_columns > width or len(short) == HEAD or row.text.count('"') % 2:
            return "error"
        short[row.number] = next(csv.reader([row.text], delimiter=delimiter))
        return "skip"

    for handler in (None, keep_short):  # Arrow knows a row's line only on one thread
        with suppress(pa.ArrowInvalid):  # uneven rows, or a quoted line break between two blocks
            table = pyarrow.csv.read_csv(
                opened(),
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=titles,
                    block_size=_BLOCK_BYTES,
                    encoding=encoding,
                    use_threads=handler is None,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    newlines_in_values=False,
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, text)),
            )
            break
    else:
        return None
    # A quote that is never closed would take the rest of its block into one cell, unseen.
    breaks = (pc.match_substring_regex(chunk.dictionary, "[\r\n]") for chunk in table[-1].chunks)
    if len(table) == 0 or any(pc.any(found).as_py() for found in breaks):
        return None
    for line, row in (dict(enumerate(first_rows[:titles], 1)) | short).items():
        cells = [pa.array([cell], text) for cell in row + [""] * (width - len(row))]
        table = pa.concat_tables([table[: line - 1], pa.table(cells, names), table[line - 1 :]])
    return pd.DataFrame(table.to_pandas()).set_axis(range(width), axis="columns")
