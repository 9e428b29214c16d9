"""A panel from a file."""

from typing import Unpack

from temporal_hts.io.files import open_table
from temporal_hts.panel.panel import Panel, PanelOptions, as_panel
from temporal_hts.typing import FilePath


def read(
    path: FilePath,
    *,
    encoding: str = "utf-8",
    sheet: str | int | None = None,
    **reading: Unpack[PanelOptions],
) -> Panel:
    """Read a file into a `Panel`, whose options it takes.

    Args:
        path: A CSV or TSV file (gzipped or not), an Excel workbook, a Parquet file or folder, or
            "-" for standard input.
        encoding: That of a text file. It is never guessed.
        sheet: The worksheet, by name or place, if a workbook has several with a table.

    >>> read("examples/synthetic_sales.csv").freq
    'M'
    """
    return as_panel(open_table(path, encoding, sheet), **reading)
