"""Flags that several subcommands share."""

from collections.abc import Callable
from functools import partial

import click

from temporal_hts.cli import values
from temporal_hts.cli.values import MODELS, Listed, Output, SideTable
from temporal_hts.planning.weights import PLAN_METHODS

Command = Callable[..., object]

_NONNEGATIVE = {"yes": True, "no": False, "exact": "exact"}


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
        type=Output(),
        help="Write a .csv, .tsv, .csv.gz, .xlsx or .parquet file, and not CSV to standard output.",
    ),
    click.option(
        "--report", type=Output(table=False), help="Also write a self-contained web page."
    ),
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
    click.option(
        "--time", metavar="COLUMN", help="The time column if it is not clear, or year,month."
    ),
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
    "--model", type=values.model, help=f"One of {', '.join(MODELS)}.  [default: auto]"
)
future = click.option(
    "--future", type=SideTable(), help="The regressors' values in the periods ahead."
)
method = click.option(
    "--method",
    type=click.Choice(PLAN_METHODS),
    metavar="METHOD",
    help=f"One of {', '.join(PLAN_METHODS)}.",
)
known = together(
    click.option(
        "--holidays",
        type=values.one_or_by_name,
        metavar="COUNTRY",
        help="Such as IT or AU-VIC, or one for each value of a key, as in milan=IT,lyon=FR.",
    ),
    click.option("--events", type=SideTable(), help="Occasions: name, ds, any end, and any keys."),
    click.option(
        "--closed",
        type=SideTable(lambda texts: texts[0].split(",")),
        metavar="DAYS|FILE",
        help="Days with no sales, as in SUN,12-25,2025-05-02,Easter Monday or holidays for all of "
        "those, or a file of ds and keys.",
    ),
    click.option(
        "--ignore",
        type=SideTable(list),
        metavar="DATES|FILE",
        multiple=True,
        help="Past periods not to learn from, as in 2024-03 or 2024-03-04..2024-03-10. Repeatable.",
    ),
    click.option(
        "--lifecycle",
        type=SideTable(),
        help="Launches, ends and successors: keys, and start, end, replaces, like and scale.",
    ),
)
price = partial(
    click.option, "--price", type=SideTable(lambda texts: texts[0]), metavar="NUMBER|COLUMN|FILE"
)
notes = click.option(
    "--notes", type=Output(), help="Also write what was assumed or changed, by series."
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
        type=SideTable(),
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
    click.option("--quantiles", type=Listed(float), help="Such as 0.1,0.9."),
    click.option(
        "--how",
        type=click.Choice(["sum", "mean", "first", "last"]),
        help="How periods combine: sum for flows, the others for stocks.",
    ),
    click.option(
        "--nonnegative",
        type=click.Choice(list(_NONNEGATIVE)),
        callback=lambda _context, _flag, choice: _NONNEGATIVE.get(choice),
        help="By default, series that have not been negative stay so.",
    ),
    known,
    click.option(
        "--calendar",
        type=SideTable(values.fiscal_pattern),
        metavar="FILE|4-4-5",
        help="A table of further levels, or 4-4-5, 4-5-4 or 5-4-4 for levels FW, FM, FQ and FY.",
    ),
    click.option(
        "--upper-regressors",
        type=values.one_or_by_name,
        metavar="RULE",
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
    click.option(
        "--calibrate/--no-calibrate",
        default=None,
        help="Whether to correct the quantiles by the errors of earlier origins.  [default: yes]",
    ),
    click.option("--paths", type=int, help="Sample paths behind the quantiles.  [default: 1000]"),
    click.option("--seed", type=int, help="Their seed.  [default: 0]"),
)
