"""Flags that several subcommands share, and the library's values for what they spell."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click
import pandas as pd

import temporal_hts as th
from temporal_hts.cli.console import say
from temporal_hts.data.files import read_sheet
from temporal_hts.data.output import check_format
from temporal_hts.data.reading import Reading
from temporal_hts.data.table import Sheet
from temporal_hts.notes import Note, digest
from temporal_hts.reconciliation.engine import METHODS

MODELS = {
    model.__name__.lower(): model
    for model in (
        th.Auto,
        th.ETS,
        th.Theta,
        th.Naive,
        th.SeasonalNaive,
        th.Croston,
        th.SBA,
        th.SBJ,
        th.TSB,
        th.ADIDA,
        th.IMAPA,
        th.MAPA,
        th.THieF,
        th.ARIMA,
    )
}

Command = Callable[..., Any]


class Listed(click.ParamType):
    """Items with commas between them."""

    name = "a,b,..."

    def __init__(self, item: Any = click.STRING) -> None:
        self.item = item

    def convert(self, value: Any, param: Any, ctx: Any) -> list[Any]:
        return [
            self.item.convert(x.strip(), param, ctx) for x in str(value).split(",") if x.strip()
        ]


class NamedModel(click.ParamType):
    name = "model"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if (name := re.sub("[-_ ]", "", value).lower()) not in MODELS:
            self.fail(f"{value!r} is not one of {', '.join(MODELS)}", param, ctx)
        return MODELS[name]()


def together(*flags: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return decorate


files = together(
    click.argument("file"),
    click.option(
        "--out",
        "-o",
        metavar="FILE",
        help="Write a .csv, .tsv, .csv.gz, .xlsx or .parquet file, and not CSV to standard output.",
    ),
    click.option("--report", metavar="FILE", help="Also write a self-contained web page."),
    click.option("--quiet", "-q", is_flag=True, help="Show no notes or progress."),
    click.option("--encoding", default="utf-8", show_default=True, help="That of text files."),
    click.option("--sheet", help="The worksheet, if a workbook has several."),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, if the column leaves it in doubt.",
    ),
    click.option(
        "--dayfirst/--monthfirst",
        default=None,
        help="How to read 01/02/2024, if the column leaves it in doubt.",
    ),
)
table = together(
    click.option("--time", metavar="COLUMN", help="The time column, if it is not clear."),
    click.option(
        "--value", type=Listed(), help="The value column, or several that are each a series."
    ),
    click.option("--freq", help="Sum a log, or finer data, by this period: h, D, B, W, M, Q or Y."),
    click.option(
        "--absent",
        type=click.Choice(["zero", "missing"]),
        help="What a period without a row means.",
    ),
    click.option(
        "--empty",
        type=click.Choice(["zero", "missing"]),
        help="What an empty value means.  [default: missing]",
    ),
    click.option("--launch", metavar="COLUMN", help="The date on which each series went on sale."),
    click.option("--timezone", help="The zone whose days are meant, such as Europe/Paris."),
)
series = together(
    click.option(
        "--keys",
        type=Listed(),
        help='The columns that tell series apart. "" gives the grand total.',
    ),
    click.option(
        "--regressors", type=Listed(), help="Columns that explain the values, such as promo,price."
    ),
)
model = click.option(
    "--model", type=NamedModel(), help=f"One of {', '.join(MODELS)}.  [default: auto]"
)
future = click.option(
    "--future", metavar="FILE", help="The regressors' values in the periods ahead."
)
method = click.option(
    "--method", type=click.Choice(METHODS), metavar="METHOD", help=f"One of {', '.join(METHODS)}."
)
splitting = together(
    click.option(
        "--proportions",
        type=click.Choice(["forecast", "average", "historical", "recent"]),
        help="For top_down and middle_out.",
    ),
    click.option("--middle", help="The level that middle_out trusts."),
    click.option(
        "--path",
        type=Listed(),
        help="The levels that forecast proportions pass through, if keys are crossed.",
    ),
)
structure = together(
    click.option("--structure", help="Sums over keys, as in '(state/store)*item'."),
    click.option(
        "--parents",
        metavar="FILE",
        help="A tree as columns child and parent, in place of --structure.",
    ),
)
plan = together(
    click.option(
        "--horizon", "-H", required=True, help="Periods of the data, or a span such as 3M."
    ),
    click.option(
        "--levels", type=Listed(), help="Periods such as D,W,M, or factors such as 1,3,12."
    ),
    structure,
    splitting,
    click.option("--quantiles", type=Listed(click.FLOAT), help="Such as 0.1,0.9."),
    click.option(
        "--how",
        type=click.Choice(["sum", "mean", "first", "last"]),
        help="How periods combine: sum for flows, the others for stocks.",
    ),
    click.option(
        "--nonnegative",
        type=click.Choice(["yes", "no", "exact"]),
        help="By default, series that have not been negative stay so.",
    ),
    click.option(
        "--holidays", metavar="COUNTRY", help="Public holidays as regressors, such as IT or AU-VIC."
    ),
    click.option(
        "--closed",
        metavar="DAYS|FILE",
        help="Weekdays and dates with no sales, as in SUN,2025-12-25, or a file of ds and keys.",
    ),
    click.option(
        "--calendar",
        metavar="FILE|4-4-5",
        help="A table of further levels, or 4-4-5, 4-5-4 or 5-4-4 for levels FW, FM, FQ and FY.",
    ),
    click.option(
        "--upper-regressors",
        type=Listed(),
        help="mean, sum or drop at upper nodes, or by name as in promo=sum,price=mean.",
    ),
    click.option(
        "--season-length", type=int, help="Periods in a season, if the dates do not show it."
    ),
    click.option(
        "--distribution",
        type=click.Choice(["paths", "gaussian"]),
        help="Where quantiles come from.",
    ),
    click.option("--paths", type=int, help="Sample paths behind the quantiles.  [default: 1000]"),
    click.option("--seed", type=int, help="Their seed.  [default: 0]"),
)

_TABLES = ("future", "fixed", "residuals", "history", "totals")


@dataclass
class Run:
    """One run's files. `options` holds the other flags given, as the library takes them."""

    file: str
    out: str | None
    report: str | None
    notes: str | None
    quiet: bool
    encoding: str
    sheet: str | None
    options: dict[str, Any]

    @classmethod
    def of(cls, flags: dict[str, Any]) -> "Run":
        own: dict[str, Any] = {field.name: flags.pop(field.name, None) for field in fields(cls)}
        own["options"] = {name: x for name, x in flags.items() if x is not None}
        run = cls(**own)
        run._check_outputs()
        run._translate()
        return run

    def _check_outputs(self) -> None:
        """Before any work is done, so that none is lost."""
        taken = [
            self.file,
            *(self.options.get(name) for name in (*_TABLES, "parents", "calendar", "closed")),
        ]
        for path in (self.out, self.notes, self.report):
            if path is None or (path == "-" and path is self.out):
                continue
            if path is not self.report:
                check_format(path)
            target = Path(path).expanduser()
            for other in (Path(x).expanduser() for x in taken if x is not None):
                if target.resolve() == other.resolve() or (
                    target.exists() and other.exists() and target.samefile(other)
                ):
                    raise th.InputError(
                        f"{path} is already an input or output of this run. Write to another file"
                    )
            if target.is_dir() or not target.resolve().parent.is_dir():
                raise th.InputError(
                    f"Cannot write {path}: it is a folder, or its folder does not exist"
                )
            taken.append(path)

    def _translate(self) -> None:
        options = self.options
        options |= {name: self.read(options[name]) for name in _TABLES if name in options}
        if len(options.get("value", ())) == 1:
            options["value"] = options["value"][0]
        if "parents" in options:
            if "structure" in options:
                raise th.InputError("Give --structure or --parents, not both")
            options["structure"] = th.Hierarchy.from_parents(self.read(options.pop("parents")))
        if isinstance(options.get("nonnegative"), str):
            options["nonnegative"] = {"yes": True, "no": False}.get(options["nonnegative"], "exact")
        if (closed := options.get("closed")) is not None:
            options["closed"] = self.read(closed) if Path(closed).is_file() else closed.split(",")
        if (calendar := options.get("calendar")) is not None:
            fiscal = re.fullmatch(r"\d-\d-\d", calendar)
            options["calendar"] = (
                th.fiscal_calendar(1950, 2150, pattern=calendar) if fiscal else self.read(calendar)
            )
        if rules := options.pop("upper_regressors", None):
            options["upper_regressors"] = (
                dict(rule.partition("=")[::2] for rule in rules) if "=" in rules[0] else rules[0]
            )

    def read(self, path: str) -> Sheet:
        return read_sheet(path, encoding=self.encoding)

    def data(self) -> Sheet:
        return read_sheet(self.file, encoding=self.encoding, sheet=self.sheet)

    def panel(self) -> th.Panel:
        """The data, read with those of the options that are `Panel`'s."""
        reading = {
            f.name: self.options.pop(f.name) for f in fields(Reading) if f.name in self.options
        }
        return th.Panel(self.data(), **reading)

    def finish(self, frame: pd.DataFrame, notes: list[Note], *lines: str) -> None:
        th.write(frame, self.out or "-")
        if not self.quiet:
            say(
                *digest(notes),
                *lines,
                *[f"wrote {len(frame):,} rows to {self.out}"] * bool(self.out),
            )
