"""The subcommands. Each reads its files, calls the library once, and writes what comes back."""

from dataclasses import replace
from typing import Any

import click

import temporal_hts as th
from temporal_hts.apportioning.apportion import split_totals
from temporal_hts.apportioning.shares import METHODS as SHARE_METHODS
from temporal_hts.cli import flags
from temporal_hts.cli.flags import Listed, NamedModel
from temporal_hts.cli.run import Run
from temporal_hts.data.table import Sheet
from temporal_hts.evaluation.results import TESTS
from temporal_hts.notes import Note
from temporal_hts.planning.reorder import Policy, read_service
from temporal_hts.reconciliation.inferred import hierarchy_of


def _report(run: Run, heading: str, notes: list[Note], **sections: Any) -> None:
    """A section that is a function is worked out only if there is a report."""
    if run.report is not None:
        from temporal_hts.plots.report import write_report

        shown = {name.replace("_", " "): x() if callable(x) else x for name, x in sections.items()}
        write_report(run.report, heading, notes, shown)


@click.command()
@flags.plan
@flags.model
@flags.method
@click.option("--fixed", metavar="FILE", help="Numbers to hit: keys, level, ds and forecast.")
@flags.future
@flags.series
@flags.table
@flags.files
@click.option("--notes", metavar="FILE", help="Also write what was assumed or changed, by series.")
def forecast(**given: Any) -> None:
    """Forecast at several levels, so that they add up.

    \b
    Examples:
      temporal-hts forecast sales.csv --horizon 12
      temporal-hts forecast daily.csv --horizon 3M --levels D,W,M --quantiles 0.1,0.9
      temporal-hts forecast sales.xlsx -H 8 --structure '(state/store)*item' --report plan.html
      temporal-hts forecast invoices.csv --keys sku --freq W --horizon 8 --out plan.xlsx
    """
    run = Run.of(given)
    plan = th.forecast(run.data(), **run.options)
    if run.report is not None:
        plan.report(run.report)
    if run.notes is not None:
        th.write(plan.notes, run.notes)
    run.finish(plan.to_frame(), plan.remarks, repr(plan).strip("<>").replace("Plan:", "planned"))


@click.command()
@click.option("--lead-time", required=True, help="Periods, a duration such as 45D, or a column.")
@click.option("--lead-time-unit", help="The period of plain lead times, such as D.")
@click.option(
    "--service-level",
    type=Listed(),
    default="0.95",
    show_default=True,
    help="A number or a column. With --holdout, several to compare.",
)
@click.option(
    "--review-period",
    default="1",
    show_default=True,
    help="The time between reviews. 0 is continuous review.",
)
@click.option(
    "--target",
    type=click.Choice(["cycle", "fill_rate"]),
    default="cycle",
    show_default=True,
    help="What the service level is of.",
)
@click.option(
    "--holdout",
    type=int,
    help="Also replay the last so many periods, and report the service achieved.",
)
@flags.model
@flags.future
@flags.series
@flags.table
@flags.files
@click.option("--notes", metavar="FILE", help="Also write what was assumed or changed, by series.")
def reorder(
    lead_time: str,
    lead_time_unit: str | None,
    service_level: list[str],
    review_period: str,
    target: str,
    holdout: int | None,
    model: Any,
    **given: Any,
) -> None:
    """Set reorder points that meet a service level.

    \b
    Examples:
      temporal-hts reorder parts.csv --lead-time 2
      temporal-hts reorder parts.csv --lead-time lead_days --lead-time-unit D --holdout 12
      temporal-hts reorder parts.csv --lead-time 45D --target fill_rate --service-level 0.9
    """
    run = Run.of(given)
    if len(service_level) != 1 and not (holdout and service_level):
        raise th.InputError("--service-level takes one value, or with --holdout, several")
    panel = run.panel()
    policy = Policy.read(panel, lead_time, review_period, target, lead_time_unit)
    levels = read_service(service_level[0], panel)
    demand = policy.forecast(panel, model, run.options.get("future"))
    points, notes, lines, sections = policy.table(demand, levels), demand.source.remarks, [], {}
    if holdout is not None:
        options = {
            "review_period": review_period,
            "model": model,
            "target": target,
            "lead_time_unit": lead_time_unit,
        }
        replay = th.replay(
            panel, lead_time, holdout=holdout, service_level=service_level, **options
        )
        lines = [f"replay of the last {holdout} periods:", replay.summary().to_string(index=False)]
        sections = {"Replay": replay.summary, "Stock_against_service": replay.plot}
    ranked = points.sort_values("reorder_point", ascending=False, kind="stable")
    _report(
        run,
        "Reorder points",
        notes,
        Demand_classes=lambda: th.plots.plot_classes(panel),
        **sections,
        Parts=ranked,
    )
    if run.notes is not None:
        th.write(demand.source.notes, run.notes)
    run.finish(points, notes, *lines)


@click.command()
@click.option(
    "--models",
    "--model",
    type=Listed(NamedModel()),
    default="auto,ets,theta,seasonalnaive",
    show_default=True,
    help=f"Any of {', '.join(flags.MODELS)}.",
)
@click.option("--windows", type=int, default=3, show_default=True, help="The number of origins.")
@click.option("--step", type=int, help="Periods between origins.  [default: the horizon]")
@click.option("--train", type=int, help="Train on only so many periods before each origin.")
@click.option("--cutoffs", type=Listed(), help="The last training periods, in place of --windows.")
@click.option(
    "--methods", "--method", type=Listed(), help="Reconciliation methods to compare. base is none."
)
@click.option(
    "--show",
    type=click.Choice(["scores", "forecasts", *TESTS]),
    default="scores",
    show_default=True,
    help="The table to write.",
)
@click.option("--metric", default="mase", show_default=True, help="That of tests and pictures.")
@flags.plan
@flags.series
@flags.table
@flags.files
def backtest(show: str, metric: str, train: int | None, **given: Any) -> None:
    """Compare models on the last windows of the data.

    \b
    Examples:
      temporal-hts backtest sales.csv --horizon 6 --windows 4 --models auto,ets,thief
      temporal-hts backtest sales.csv -H 8 --structure state/store --methods base,ols,mint_shrink
      temporal-hts backtest sales.csv --horizon 6 --show wilcoxon
    """
    run = Run.of(given)
    result = th.backtest(run.data(), history=train, **run.options)
    frame = (
        result.scores()
        if show == "scores"
        else result.forecasts
        if show == "forecasts"
        else result.compare(show, metric=metric)
    )
    _report(
        run,
        "Backtest",
        list(result.remarks),
        Scores=result.scores,
        By_step_and_rank=lambda: result.plot(metric),
    )
    run.finish(frame, list(result.remarks))


@click.command()
@flags.structure
@click.option(
    "--levels",
    type=Listed(),
    help="Temporal levels: factors such as 1,3,12, or periods such as D,W,M.",
)
@flags.method
@click.option(
    "--residuals", metavar="FILE", help="Past errors by node, or fitted values beside a column y."
)
@click.option("--history", metavar="FILE", help="Past values, for proportions from history.")
@flags.splitting
@click.option("--nonnegative", is_flag=True, help="Leave no bottom node negative.")
@click.option("--fixed", metavar="FILE", help="Forecasts to hit, in the same columns.")
@click.option(
    "--value", type=Listed(), help="The columns to reconcile.  [default: forecast, or all numbers]"
)
@click.option("--skip-missing", is_flag=True, help="Do without upper nodes that have no forecast.")
@click.option("--check", is_flag=True, help="Only report how far the forecasts are from adding up.")
@flags.files
def reconcile(check: bool, decimal: str | None, dayfirst: bool | None, **given: Any) -> None:
    """Make anybody's forecasts add up.

    FILE has a row for each node and period: its keys, ds and forecast. A key that is summed over
    is empty or <all>. With --levels it has a column level too. The default method is wls_struct,
    or with --residuals, mint_shrink.

    \b
    Examples:
      temporal-hts reconcile forecasts.csv --structure state/store --check
      temporal-hts reconcile forecasts.csv --structure state/store --residuals fitted.csv
      temporal-hts reconcile forecasts.csv --levels M,Q,Y
    """
    run = Run.of(given)
    options: dict[str, Any] = run.options | {"base": run.data()}
    for name, x in options.items():
        if isinstance(x, Sheet):
            options[name] = replace(
                x, spelling=replace(x.spelling, decimal=decimal, dayfirst=dayfirst)
            )
    base = options.pop("base")
    hierarchy = hierarchy_of(base, options.pop("structure", None), options.pop("levels", None))
    gaps = (
        None
        if options["skip_missing"] and not check
        else th.incoherence(base, hierarchy, value=options.get("value"))
    )
    options.setdefault("method", "mint_shrink" if "residuals" in options else "wls_struct")
    frame = gaps if check else th.reconcile(base, hierarchy, **options)
    _report(
        run,
        "Reconciliation",
        [],
        **({} if gaps is None else {"Gaps_before": gaps}),
        **({} if check else {"Forecasts": frame}),
    )
    largest = (
        "" if gaps is None or gaps.empty else f"; the largest gap was {gaps['largest'].max():.6g}"
    )
    run.finish(
        frame,
        [],
        f"{'checked' if check else 'reconciled by ' + options['method']}: {len(hierarchy):,} "
        f"nodes{largest}",
    )


@click.command()
@click.option("--history", metavar="FILE", required=True, help="Past sales with the new column.")
@click.option("--by", metavar="COLUMN", required=True, help="The column to split along.")
@click.option(
    "--method", type=click.Choice(["auto", *SHARE_METHODS]), default="auto", show_default=True
)
@click.option(
    "--covariates",
    type=Listed(),
    default="",
    help="Columns of a period or of a part, such as price.",
)
@click.option("--future", metavar="FILE", help="The covariates in the periods of FILE.")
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
def apportion(by: str, method: str, covariates: list[str], whole: bool, **given: Any) -> None:
    """Split the forecasts in FILE along a new column, and keep their totals.

    \b
    Examples:
      temporal-hts apportion plan.csv --history sales.csv --by channel
      temporal-hts apportion plan.csv --history sales.csv --by brand --method multinomial \\
          --covariates price --future prices.csv --whole
    """
    run = Run.of(given)
    history, future = run.options.pop("history"), run.options.pop("future", None)
    frame, notes = split_totals(
        run.data(), history, by, method, covariates, future, whole, run.options
    )
    _report(run, "Apportioned forecasts", notes, Parts=frame)
    run.finish(frame, notes)


COMMANDS = [forecast, reorder, backtest, reconcile, apportion]
