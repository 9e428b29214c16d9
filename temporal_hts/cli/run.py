"""One run of a subcommand: its files, and the library's values for what its flags spell."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import click
import pandas as pd

import temporal_hts as th
from temporal_hts.cli.console import follow_work, say
from temporal_hts.cli.loading import loaded
from temporal_hts.cli.values import Output, SideTable
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.files import open_table, read_sheet
from temporal_hts.io.output import (
    EXCEL_ROWS,
    check_format,
    check_size,
    check_writable,
    is_workbook,
    write_any_length,
)
from temporal_hts.io.table import Sheet, as_list, as_sheet
from temporal_hts.notes import Note, digest

Options: TypeAlias = dict[str, Any]  # flags by name, each of the type that click gives it
Kind = TypeVar("Kind", bound=click.ParamType)


class Run:
    """The files of a run. Its outputs are checked and its side tables read before any work.

    Attributes:
        options: The other flags that were given, as the library takes them.
        outputs: The files to write, by the names of their flags.
    """

    def __init__(self, flags: Options) -> None:
        given = {name: x for name, x in flags.items() if x is not None and x != ()}
        self.file, self.quiet = given.pop("file"), given.pop("quiet")
        self.encoding, self.sheet = given.pop("encoding"), given.pop("sheet", None)
        self.outputs = {name: given.pop(name) for name in _declared(Output) if name in given}
        self.options: Options = given
        self.report: str | None = self.outputs.get("report")
        self._doubt: Doubt | None = None
        loaded()
        if not self.quiet:
            follow_work(click.get_current_context())
        self._check_outputs()
        self._translate()

    def _check_outputs(self) -> None:
        given, kinds = click.get_current_context().params, _declared(Output)
        inputs = [given[name] or () for name in ("file", *_declared(SideTable))]
        taken = [Path(path).expanduser() for paths in inputs for path in as_list(paths)]
        for name, path in self.outputs.items():
            if (name, path) == ("out", "-"):
                continue
            if kinds[name].table:
                check_format(path)
            target = Path(path).expanduser()
            if any(_same_file(target, other) for other in taken):
                raise th.InputError(
                    f"{path} is already an input or output of this run. Write to another file"
                )
            check_writable(path)
            taken.append(target)

    def _translate(self) -> None:
        options = self.options
        for name, kind in _declared(SideTable).items():
            if name in options:
                options[name] = kind.value(options[name], self.read)
        if len(options.get("value", ())) == 1:
            options["value"] = options["value"][0]
        if "parents" in options:
            if "structure" in options:
                raise th.InputError("Give --structure or --parents, not both")
            options["structure"] = th.Hierarchy.from_parents(options.pop("parents"))

    def table(self, path: str) -> Sheet:
        """A second file's table, to which --sheet does not apply."""
        sheet = read_sheet(path) if is_workbook(path) else open_table(path, self.encoding)
        if sheet.doubt is None:
            return sheet
        every = f"{sheet.doubt}. That flag is for every text file, so they must all be alike"
        return replace(sheet, doubt=Doubt(every, **sheet.doubt.likely))

    def read(self, path: str) -> Sheet:
        """A side table. A doubt about its encoding is asked with those about the data."""
        return as_sheet(replace(self.doubted(self.table(path)), doubt=None))

    def data(self) -> Sheet:
        """The table in FILE. Every subcommand needs it before its work, and so meets any doubt."""
        return self.doubted(open_table(self.file, self.encoding, self.sheet))

    def doubted(self, sheet: Sheet) -> Sheet:
        """The table with any doubt about the files that were opened before it."""
        if (earlier := self._doubt) is not None and sheet.doubt is not None:
            same = earlier.likely == sheet.doubt.likely
            question = str(sheet.doubt) if same else f"{sheet.doubt}. {earlier}"
            earlier = Doubt(question, **earlier.likely | sheet.doubt.likely)
        self._doubt = earlier or sheet.doubt
        return replace(sheet, doubt=self._doubt)

    def to_workbook(self) -> bool:
        return is_workbook(self.outputs.get("out"))

    def expect(self, rows: int, columns: int = 1, *, name: str = "out") -> None:
        """Refuse work whose result would be too large for the file of the flag `name`."""
        check_size(self.outputs.get(name), rows, columns)

    def write(self, name: str, table: Callable[[], pd.DataFrame]) -> None:
        """Write a table if its flag was given. If only the work showed its length, none is lost."""
        if (path := self.outputs.get(name)) is not None:
            write_any_length(frame := table(), path)
            if len(frame) > EXCEL_ROWS and is_workbook(path):
                say(f"the {len(frame):,} rows of {path} take more than one worksheet")

    def write_report(self, heading: str, notes: list[Note], **tables: pd.DataFrame) -> None:
        """A page of tables under their names, if a report was asked for."""
        if self.report is not None:
            from temporal_hts.reports.page import write_report

            shown = {name.replace("_", " "): table for name, table in tables.items()}
            write_report(self.report, heading, notes, shown)

    def finish(
        self,
        frame: pd.DataFrame,
        notes: Sequence[Note],
        *lines: str,
        keys: pd.DataFrame | None = None,
        workbook: Callable[[str], None] | None = None,
    ) -> None:
        """Write the result, and say what was done.

        Args:
            keys: Those of the series, so that a note about one of them names it.
            workbook: Writes an .xlsx file that has more than the one table.
        """
        out = self.outputs.setdefault("out", "-")
        if workbook is not None and is_workbook(out):
            workbook(out)
        else:
            self.write("out", lambda: frame)
        if not self.quiet:
            wrote = [] if out == "-" else [f"wrote {len(frame):,} rows to {out}"]
            say(*digest(notes, keys), *lines, *wrote)


def _declared(kind: type[Kind]) -> dict[str, Kind]:
    """The types of the running subcommand's flags that are of `kind`, by name."""
    flags = click.get_current_context().command.params
    return {str(flag.name): flag.type for flag in flags if isinstance(flag.type, kind)}


def _same_file(one: Path, other: Path) -> bool:
    linked = one.exists() and other.exists() and one.samefile(other)
    return linked or one.resolve() == other.resolve()
