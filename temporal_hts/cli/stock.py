"""`temporal-hts stock`, and the flags that it shares with `temporal-hts reorder`."""

import click

import temporal_hts as th
from temporal_hts.cli import flags
from temporal_hts.cli.run import Run
from temporal_hts.cli.values import SideTable
from temporal_hts.inventory.options import StockOptions
from temporal_hts.inventory.stock import Stock
from temporal_hts.inventory.stockroom import Stockroom
from temporal_hts.panel.panel import PanelOptions

_ONE_OR_COLUMN = "A number or a column"

parts = flags.together(
    click.option(
        "--lead-time", required=True, help="Periods, a duration such as 45D, or a column."
    ),
    click.option("--lead-time-sd", help="Its standard deviation, in the same ways."),
    click.option("--lead-time-unit", help="The period of plain lead times, such as D."),
    click.option(
        "--review-period",
        default="1",
        show_default=True,
        help="The time between reviews. 0 is continuous review.",
    ),
    click.option("--pack", help=f"{_ONE_OR_COLUMN}: orders are whole packs."),
    click.option("--minimum-order", help=f"{_ONE_OR_COLUMN}: no order is smaller."),
    click.option("--on-hand", help=f"{_ONE_OR_COLUMN}: today's stock, which gives today's orders."),
    click.option("--on-order", help=f"{_ONE_OR_COLUMN}: open orders."),
    click.option(
        "--present",
        help="The reorder points in use: kept unless a change pays, and the rival in a replay.",
    ),
    click.option(
        "--excess-after", help="Stock that would outlast this time is in excess.  [default: 3Y]"
    ),
    click.option(
        "--attributes",
        type=SideTable(),
        help="A second table of the parts, whose columns the flags may name.",
    ),
    click.option(
        "--default",
        "defaults",
        multiple=True,
        metavar="NAME=VALUE",
        help="What fills blanks, as in lead_time=60D. May be repeated.",
    ),
    flags.structure,
    click.option(
        "--at", metavar="LEVEL", help="The one level of the structure that holds the stock."
    ),
    click.option(
        "--holdout",
        type=int,
        help="Also replay the last so many periods, and report what was achieved.",
    ),
    click.option("--refit", help="In the replay, set the points anew after this time."),
    flags.model,
    flags.future,
    flags.known,
    flags.series,
    flags.table,
    flags.files,
    flags.notes,
)


def read_parts(run: Run, holdout: int | None, refit: str | None) -> th.Panel:
    """The data. What is then left in `run.options` are the library's options for stock."""
    options = run.options
    if refit is not None and holdout is None:
        raise th.InputError("--refit is for a replay. Give --holdout too")
    pairs = [text.partition("=") for text in options.pop("defaults", ())]
    if not all(value for _, _, value in pairs):
        raise th.InputError("--default takes a name and a value, as in 'lead_time=60D'")
    if pairs:
        options["defaults"] = {name.strip(" -").replace("-", "_"): x for name, _, x in pairs}
    reading = {name: options.pop(name) for name in PanelOptions.__annotations__ if name in options}
    stocking = StockOptions.among(options)
    panel = stocking.panel(run.data(), reading)
    if run.to_workbook():
        run.expect(len(Stockroom(panel, stocking)))
    return panel


def lead_line(stock: Stock) -> str:
    """The lead times as they were understood."""
    lead, grid = stock.policy.lead, stock.room.panel.grid
    ends = dict.fromkeys(f"{x:,.3g}" for x in (lead.min(), lead.max()))
    unit = f" ({grid.frequency.name})" if grid.dated else ""
    return f"lead times: {' to '.join(ends)} periods of the data{unit}"


def replay_lines(replay: th.Replay | None, holdout: int | None) -> list[str]:
    if replay is None:
        return []
    return [f"replay of the last {holdout} periods:", repr(replay).partition("\n")[2]]


def _headline_lines(plan: th.StockPlan) -> list[str]:
    from temporal_hts.reports.stock import headlines

    return [f"{own.label.lower()}: {own.value} ({own.remark})" for own in headlines(plan)]


@click.command()
@click.option("--price", required=True, help=f"{_ONE_OR_COLUMN}: that of a unit.")
@click.option(
    "--service-level",
    type=float,
    help="The share of all demand to meet from stock.  [default: 0.95]",
)
@click.option(
    "--budget",
    type=float,
    help="In place of that, the most for the sum of price times reorder point.",
)
@click.option(
    "--measure",
    type=click.Choice(["lines", "units", "value"]),
    help="What the service counts. A line is a period's demand, met in full.  [default: lines]",
)
@click.option("--weight", help=f"{_ONE_OR_COLUMN}: how many times a part's demand counts.")
@click.option("--least-service", help=f"{_ONE_OR_COLUMN}: a floor under each part's service.")
@parts
def stock(holdout: int | None, refit: str | None, **given: object) -> None:
    """Choose all reorder points together, for the least stock, and list today's orders.

    An .xlsx file gets the parts, and then the summary, orders, excess, curve and any replay.

    \b
    Examples:
      temporal-hts stock parts.csv --lead-time lead --price price --report stock.html
      temporal-hts stock parts.csv --lead-time 45D --price price --budget 250000
      temporal-hts stock usage.csv --attributes master.xlsx --lead-time lead --price cost \\
          --on-hand stock --pack pack --holdout 12 --refit 1 --out stock.xlsx
    """
    run = Run(given)
    if {"budget", "service_level"} <= set(run.options):
        raise th.InputError("Give --service-level or --budget, not both")
    plan = th.stock_plan(read_parts(run, holdout, refit), **run.options)
    replay = None if holdout is None else plan.replay(holdout, refit=refit)
    if run.report is not None:
        plan.report(run.report, replay)
    run.write("notes", lambda: plan.notes)
    run.finish(
        plan.to_frame(),
        plan.remarks,
        lead_line(plan.stock),
        *([] if run.quiet else _headline_lines(plan)),
        *replay_lines(replay, holdout),
        keys=plan.stock.room.keys,
        workbook=lambda path: plan.to_excel(path, replay),
    )
