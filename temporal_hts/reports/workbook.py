"""Workbooks for people to read: formatted sheets, in which users' text is never a formula."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.format import Format as Style
from xlsxwriter.worksheet import Worksheet

from temporal_hts.errors import InputError
from temporal_hts.io.output import EXCEL_COLUMNS, EXCEL_ROWS, EXCEL_WHOLE, replacing
from temporal_hts.planning.handover import check_workbook_name
from temporal_hts.reports.content import COLOURS, Format, Table, decimals
from temporal_hts.typing import FilePath

HEADER = {"bold": True, "font_color": "#ffffff", "bg_color": COLOURS["actual"], "valign": "top"}
TEXT = "@"  # the number format under which Excel keeps what is typed, such as 007 or +10%

_NAME_LENGTH = 31
_WIDEST = 90  # characters


def write_workbook(path: FilePath, sheets: Mapping[str, Table]) -> None:
    """Write each table to a sheet, under a frozen header with filters. Captions are not shown."""
    with open_workbook(path) as book:
        for name, table in sheets.items():
            book.add_table(name, table)


@contextmanager
def open_workbook(path: FilePath) -> Iterator["Workbook"]:
    """A new workbook, which replaces `path` once the block has succeeded."""
    check_workbook_name(path)
    with replacing(path) as draft:
        options = {"constant_memory": True, "tmpdir": draft.parent}
        try:
            with xlsxwriter.Workbook(draft, options) as file:
                yield Workbook(file)
        except FileCreateError as error:
            raise OSError(str(error)) from error


class Workbook:
    """Sheets in the shared look. Each must be written from its first row to its last."""

    def __init__(self, file: xlsxwriter.Workbook) -> None:
        self.file = file
        self._styles: dict[frozenset[tuple[str, object]], Style] = {}

    def style(self, **properties: object) -> Style:
        """The one cell format with these of XlsxWriter's properties."""
        if (key := frozenset(properties.items())) not in self._styles:
            self._styles[key] = self.file.add_format(properties)
        return self._styles[key]

    def add_sheet(self, name: str, rows: int, columns: int) -> Worksheet:
        """An empty sheet that will hold so many cells, under the nearest name that Excel allows."""
        if rows > EXCEL_ROWS + 1 or columns > EXCEL_COLUMNS:
            raise InputError(
                f"Sheet {name!r} would have {rows:,} rows and {columns:,} columns, and a worksheet "
                f"holds {EXCEL_ROWS + 1:,} by {EXCEL_COLUMNS:,}. Write .csv or .parquet"
            )
        allowed = name.translate(dict.fromkeys(map(ord, "[]:*?/\\'"), " "))[:_NAME_LENGTH]
        taken = [sheet.name.lower() for sheet in self.file.worksheets()]
        if allowed.lower() in taken:
            allowed = f"{allowed[: _NAME_LENGTH - 4]} {len(taken) + 1}"
        sheet = self.file.add_worksheet(allowed)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def add_table(self, name: str, table: Table) -> Worksheet:
        """A sheet with the table's header in its first row. Rows typed under it get its formats."""
        frame = table.frame
        sheet = self.add_sheet(name, len(frame) + 1, frame.shape[1])
        columns = []
        for place, (title, column) in enumerate(frame.items()):
            form = table.format_of(title)
            cells, code, width = _cells(column, form)
            style = self.style(num_format=code)
            sheet.set_column(place, place, min(max(width, len(str(title)) + 4) + 2, _WIDEST), style)
            # The indent leaves room for the filter's button.
            side = {"align": "left"} if code == TEXT else {"align": "right", "indent": 2}
            header = self.style(**HEADER, **side)
            sheet.write_string(0, place, str(title), header)
            write = sheet.write_string if code == TEXT else sheet.write
            columns.append((place, write, cells, style))
        for row in range(len(frame)):
            for place, write, cells, style in columns:
                if cells[row] is not None:
                    write(row + 1, place, cells[row], style)
        sheet.freeze_panes(1, 0)
        sheet.repeat_rows(0)
        sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)
        return sheet


def number_format(form: Format, places: int) -> str:
    """Excel's code for a format."""
    digits = "0." + "0" * places if places else "0"
    if form == "change":
        return f"+{digits}%;-{digits}%;{digits}%"
    return {"share": f"{digits}%", "code": digits}.get(form, f"#,##{digits}")


def _cells(column: pd.Series, form: Format | None) -> tuple[list[object], str, int]:
    """A column's cells with None for an empty one, their number format, and their width."""
    known = column.notna()
    if form is not None and not (form == "code" and (column.abs() >= EXCEL_WHOLE).any()):
        values = column.to_numpy(np.float64, na_value=np.nan)
        known, places = np.isfinite(values), decimals(values, form)
        width = len(f"{np.abs(values[known]).max(initial=0):,.{places}f}") + 3
        cells = pd.Series(values, dtype=object).where(known, None).tolist()
        return cells, number_format(form, places), width
    if column.dtype.kind == "M":
        local = column.dt.tz_localize(None)
        code = "yyyy-mm-dd" if local.dt.normalize().equals(local) else "yyyy-mm-dd hh:mm"
        return local.astype(object).where(known, None).tolist(), code, len(code)
    cells = column.astype(str).astype(object).where(known, None).tolist()
    return cells, TEXT, max((len(cell) for cell in cells if cell is not None), default=0)
