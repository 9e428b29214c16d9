"""`temporal-hts reorder`."""

import click

import temporal_hts as th
from temporal_hts.cli.run import Run
from temporal_hts.cli.stock import lead_line, parts, read_parts, replay_lines
from temporal_hts.cli.values import Listed
from temporal_hts.inventory.choice import EachPart
from temporal_hts.inventory.options import StockOptions, Target
from temporal_hts.inventory.reorder import LAST_TIME_QUANTILES, last_time_table
from temporal_hts.inventory.replay import replayed
from temporal_hts.inventory.stock import Stock
from temporal_hts.notes import notes_frame


@click.command()
@click.option(
    "--service-level",
    type=Listed(),
    default="0.95",
    show_default=True,
    help="A number or a column. With --holdout, several to compare.",
)
@click.option(
    "--target",
    type=click.Choice(["cycle", "fill_rate"]),
    default="cycle",
    show_default=True,
    help="What the service level is of.",
)
@click.option("--price", help="A number or a column, with which the stock is valued.")
@click.option("--explain", is_flag=True, help="Add the columns that explain each point.")
@click.option(
    "--last-time-buy",
    metavar="TIME",
    help="Add quantiles of the total demand over a long time, such as 5Y.",
)
@parts
def reorder(
    service_level: list[str],
    target: Target,
    explain: bool,
    last_time_buy: str | None,
    holdout: int | None,
    refit: str | None,
    **given: object,
) -> None:
    """Set reorder points that give each part its own service level.

    \b
    Examples:
      temporal-hts reorder parts.csv --lead-time 2
      temporal-hts reorder parts.csv --lead-time lead_days --lead-time-unit D --holdout 12
      temporal-hts reorder parts.csv --lead-time 45D --target fill_rate --service-level 0.9
    """
    run = Run(given)
    if len(service_level) != 1 and not (holdout and service_level):
        raise th.InputError("--service-level takes one value, or with --holdout, several")
    panel, rule = read_parts(run, holdout, refit), EachPart(target)
    options = StockOptions(**run.options)
    stock = Stock.of(panel, options, rule, service_level[0])
    points = stock.points(rule)
    table = stock.table(points, rule, explain=explain or options.excess_after is not None)
    if last_time_buy is not None:
        columns = last_time_table(panel, options.lasting(last_time_buy), LAST_TIME_QUANTILES)
        columns = columns.drop(columns=[*stock.room.keys, "group"], errors="ignore")
        table = table.join(columns.add_prefix("last_time_"))
    replay = None
    if holdout is not None:
        replay = replayed(stock.room, [(rule, level) for level in service_level], holdout, refit, 0)
    if run.report is not None or run.to_workbook():
        from temporal_hts.reports.stock import reorder_report, reorder_workbook
    if run.report is not None:
        reorder_report(stock, stock.table(points, rule, explain=True), run.report, replay)
    run.write("notes", lambda: notes_frame(stock.remarks, stock.room.keys))
    run.finish(
        table,
        stock.remarks,
        lead_line(stock),
        *replay_lines(replay, holdout),
        keys=stock.room.keys,
        workbook=lambda path: reorder_workbook(table, path, replay),
    )
