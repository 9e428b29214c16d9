"""`temporal-hts apportion`."""

from dataclasses import replace
from typing import cast

import click

from temporal_hts.apportioning.apportion import split_totals
from temporal_hts.apportioning.shares import METHODS as SHARE_METHODS
from temporal_hts.apportioning.shares import Recipe, ShareMethod
from temporal_hts.cli import flags
from temporal_hts.cli.run import Run
from temporal_hts.cli.values import Listed, SideTable
from temporal_hts.panel.panel import PanelOptions


@click.command()
@click.option(
    "--history", type=SideTable(read=False), required=True, help="Past sales with the new column."
)
@click.option("--by", metavar="COLUMN", required=True, help="The column to split along.")
@click.option(
    "--method", type=click.Choice(["auto", *SHARE_METHODS]), default="auto", show_default=True
)
@click.option(
    "--covariates",
    type=Listed(),
    default="",
    help="Columns of a period or of a portion, such as price.",
)
@click.option("--future", type=SideTable(), help="The covariates in the periods of FILE.")
@click.option("--whole", is_flag=True, help="Round to whole units that keep the totals.")
@click.option("--recent", type=int, help="The periods that recent shares cover.  [default: 6]")
@click.option(
    "--trend/--no-trend",
    default=None,
    help="Whether a regression has a trend. By default the data decides.",
)
@click.option("--season/--no-season", default=None, help="The same for a season.")
@flags.table
@flags.files
def apportion(
    history: str, by: str, method: ShareMethod, covariates: list[str], whole: bool, **given: object
) -> None:
    """Split the forecasts in FILE along a new column, and keep their totals.

    \b
    Examples:
      temporal-hts apportion plan.csv --history sales.csv --by channel
      temporal-hts apportion plan.csv --history sales.csv --by brand --method multinomial \\
          --covariates price --future prices.csv --whole
    """
    run = Run(given)
    future = run.options.pop("future", None)
    named = [name for name in ("recent", "trend", "season") if name in run.options]
    recipe = Recipe(method=method, **{name: run.options.pop(name) for name in named})
    totals = replace(run.data(), doubt=None)  # any doubt is asked with those about the history
    past, reading = run.table(history), cast(PanelOptions, run.options)
    expect = run.expect if run.to_workbook() else None
    frame, notes = split_totals(
        totals, run.doubted(past), by, recipe, covariates, future, whole, reading, expect
    )
    run.write_report("Apportioned forecasts", notes, Portions=frame)
    run.finish(frame, notes)
