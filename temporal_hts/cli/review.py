"""`temporal-hts review`."""

import click
import pandas as pd

import temporal_hts as th
from temporal_hts.cli import flags
from temporal_hts.cli.run import Run
from temporal_hts.cli.values import SideTable

_TABLES = ("scores", "exceptions", "progress", "changes", "periods")


@click.command()
@click.argument("plan", type=SideTable(read=False))
@click.option(
    "--previous",
    type=SideTable(read=False),
    multiple=True,
    help="The plan before this one. Repeat it for earlier ones.",
)
@click.option(
    "--show",
    type=click.Choice(_TABLES),
    default="scores",
    show_default=True,
    help="The table to write. progress is for open periods, and periods has every error.",
)
@flags.price(help="Rank exceptions by money.")
@click.option("--level", help="The level of time of the exceptions.  [default: up to a month]")
@click.option("--group", help="Their level of the structure.  [default: the bottom]")
@click.option("--parents", type=SideTable(), help="The plan's tree, if it was made with --parents.")
@click.option("--season-length", type=int, help="Periods in a season, if the dates do not show it.")
@click.option(
    "--how",
    type=click.Choice(["sum", "mean", "first", "last"]),
    help="How periods combine.  [default: as they do in the plan]",
)
@flags.table
@flags.files
@flags.notes
def review(
    plan: str,
    previous: tuple[str, ...],
    show: str,
    level: str | None,
    group: str | None,
    **given: object,
) -> None:
    """Compare the table that `forecast` wrote, PLAN, with the data as it is now, FILE.

    \b
    Examples:
      temporal-hts review may.csv sales.csv --report review.html
      temporal-hts review may.csv sales.csv --previous april.csv --show exceptions --price price
    """
    if show != "exceptions" and (level, group) != (None, None):
        raise th.InputError("--level and --group are for --show exceptions")
    run = Run(given)
    result = th.review(plan, run.data(), previous=previous, **run.options)
    frame: pd.DataFrame
    if show == "exceptions":
        frame = result.exceptions(level=level, group=group)
    else:
        frame = getattr(result, "to_frame" if show == "periods" else show)()
    run.expect(len(frame))
    if run.report is not None:
        result.report(run.report)
    run.write("notes", lambda: result.notes)
    done = repr(result).strip("<>").replace("Review:", "reviewed")
    run.finish(frame, result.remarks, done, keys=result.plan.keys)
