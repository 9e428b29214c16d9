"""The cells of an Excel worksheet. What was typed as a number stays that number."""

import re
import warnings
from collections.abc import Collection, Hashable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import Spelling
from temporal_hts.io.doubts import Unopened
from temporal_hts.io.header import below_header
from temporal_hts.io.sheet import Sheet

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet

_UNCOMPUTED = "#UNCOMPUTED"

Place = tuple[int, int]  # a cell's row and column, from 0


def read_workbook(path: Path, sheet: str | int | None) -> Sheet:
    """The table on the named worksheet, or on the only one that has a table."""
    with opened(path, results=False) as book:
        title = _choose(book, path, sheet)
        cells = _Contents(book[title])
    formulas, uncomputed = cells.formulas, []
    if formulas:
        del cells
        with opened(path, results=True) as book:
            cells = _Contents(book[title], formulas)
        # A program that cannot compute saves no result for a formula, or 0 for every one.
        none_computed = len(formulas) > 1 and cells.zeros == formulas
        uncomputed = sorted(formulas if none_computed else cells.unsaved)
    faults = {
        place: f"Cell {_address(place)} of sheet {title!r} holds the error {error}. "
        "Correct it, or clear it"
        for place, error in cells.errors.items()
    }
    for row, column in uncomputed:
        cells.rows[row][column] = _UNCOMPUTED
        faults[row, column] = (
            f"Cell {_address((row, column))} of sheet {title!r} holds a formula that was never "
            "computed. Open the workbook in a spreadsheet, recalculate it, and save it"
        )
    return _with_faults(pd.DataFrame(cells.rows, dtype=object), faults)


class _Contents:
    """What a worksheet's cells hold, read row by row so that no cell object is kept.

    Attributes:
        zeros, unsaved: Those of the `watched` cells that are 0, and that have no saved value.
    """

    def __init__(self, page: "Worksheet", watched: Collection[Place] = ()) -> None:
        self.rows: list[list[str | float | None]] = []
        self.errors: dict[Place, str] = {}
        self.formulas: set[Place] = set()
        self.zeros: set[Place] = set()
        self.unsaved: set[Place] = set()
        seen: dict[str | float | None, str | float | None] = {}  # one copy of each label and date
        page.reset_dimensions()  # some programs state them wrongly
        for row, cells in enumerate(page.rows):
            self.rows.append([seen.setdefault(x, x) for x in map(_content, cells)])
            for column, cell in enumerate(cells):
                place = row, column
                if cell.data_type == "f":
                    self.formulas.add(place)
                elif cell.data_type == "e":
                    self.errors[place] = cell.value
                elif place in watched and cell.value == 0:
                    self.zeros.add(place)
                elif place in watched and cell.value is None and cell.data_type == "n":
                    self.unsaved.add(place)
        width = max(map(len, self.rows), default=0)
        for contents in self.rows:
            contents += [None] * (width - len(contents))


def _address(place: Place) -> str:
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(place[1] + 1)}{place[0] + 1}"


def _with_faults(cells: pd.DataFrame, faults: dict[Place, str]) -> Sheet:
    """The table, with the first faulty cell of each of its columns. Those outside it are let be."""
    try:
        table = below_header(cells, Spelling(from_file=True))
    except InputError as error:
        if faults:
            raise InputError(f"{error}. {next(iter(faults.values()))}") from error
        raise
    frame = table.frame
    found: dict[Hashable, str] = {}
    for (r, c), message in faults.items():
        if cells.iat[r, c] in frame.columns:
            raise InputError(message)
        if r + 1 in frame.index and (name := table.places.get(c)) is not None:
            found.setdefault(name, message)
    return replace(table, faults=found)


@contextmanager
def opened(path: Path, *, results: bool) -> Iterator["Workbook"]:
    """The workbook with its formulas, or with their saved `results`."""
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of styles and charts, not of cells
        try:
            with closing(load_workbook(file, read_only=True, data_only=results)) as book:
                yield book
        except (InputError, MemoryError):
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise InputError(
                f"{path} cannot be opened as a workbook: it may be damaged, protected by a "
                "password, or in another format under this name. Open it in a spreadsheet, and "
                "save it as .xlsx or .csv"
            ) from error


def _choose(book: "Workbook", path: Path, sheet: str | int | None) -> str:
    titles: list[str] = [page.title for page in book.worksheets]
    if isinstance(sheet, int) and -len(titles) <= sheet < len(titles):
        return titles[sheet]
    if sheet is not None:
        if sheet not in titles:
            raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {listed(titles, 20)}")
        return str(sheet)
    shown = [page for page in book.worksheets if page.sheet_state == "visible"]
    sizes = {page.title: (page.max_row or 0) * (page.max_column or 0) for page in shown}
    tables: list[str] = [page.title for page in shown if _has_table(page)]
    if len(tables) > 1:
        raise Unopened(
            f"{path} has tables on sheets {listed(tables, 20)}. Keep one",
            "name it with sheet=",
            sheet=max(tables, key=lambda title: sizes[title]),
        )
    return next(iter(tables), titles[0])


def _has_table(page: "Worksheet") -> bool:
    """Whether two rows have two cells each."""
    page.reset_dimensions()
    wide = (row for row in page.values if sum(cell is not None for cell in row) > 1)
    return next(wide, None) is not None and next(wide, None) is not None


def _content(cell: "Cell") -> str | float | None:
    """A cell as text, but for a fraction, whose text could be taken for thousands."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None if value is None else str(value)
    if value % 1:
        return float(value)
    padding = cell.number_format if re.fullmatch("0+", cell.number_format) else ""
    return str(int(value)).zfill(len(padding))
