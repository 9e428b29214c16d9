"""`temporal-hts forecast`."""

import click

import temporal_hts as th
from temporal_hts.cli import flags
from temporal_hts.cli.run import Run
from temporal_hts.cli.values import Output, SideTable
from temporal_hts.planning.forecast import make_plan
from temporal_hts.planning.handover import WRITTEN_HEADER, check_workbook_name, read_overrides
from temporal_hts.planning.options import split_options
from temporal_hts.planning.specification import Specification


@click.command()
@flags.plan
@flags.model
@flags.method
@click.option("--fixed", type=SideTable(), help="Numbers to hit: keys, level, ds and forecast.")
@click.option(
    "--overrides",
    type=SideTable(read=False),
    help="Changes to the plan: keys, level, ds, forecast or change, and reason. Or a --workbook.",
)
@flags.future
@flags.series
@flags.table
@flags.files
@click.option("--workbook", type=Output(), help="Also write a formatted .xlsx to hand on.")
@flags.price(help="Add revenue to the workbook.")
@click.option("--explain", type=Output(), help="Also write each forecast's drivers.")
@click.option("--effects", type=Output(), help="Also write the estimated lifts and elasticities.")
@flags.notes
def forecast(overrides: str | None, **given: object) -> None:
    """Forecast at several levels, so that they add up.

    \b
    Examples:
      temporal-hts forecast sales.csv --horizon 12
      temporal-hts forecast daily.csv --horizon 3M --levels D,W,M --quantiles 0.1,0.9
      temporal-hts forecast sales.xlsx -H 8 --structure '(state/store)*item' --report plan.html
      temporal-hts forecast invoices.csv --keys sku --freq W --horizon 8 --out plan.xlsx
      temporal-hts forecast sales.csv -H 12 --overrides changes.csv --workbook finance.xlsx
    """
    run = Run(given)
    price = run.options.pop("price", None)
    if (workbook := run.outputs.get("workbook")) is not None:
        check_workbook_name(workbook)
    elif price is not None:
        raise th.InputError("--price is for the revenue in a --workbook")
    tables = None if overrides is None else read_overrides(overrides, encoding=run.encoding)
    fitting, options, reading = split_options(run.options)
    horizon = reading.pop("horizon")
    spec = Specification(fitting.panel(run.data(), reading), horizon, fitting)
    series, periods = len(spec.keys), len(spec.timeline)
    for name in ("out", "explain"):
        run.expect(series * periods, name=name)
    run.expect(series + WRITTEN_HEADER - 1, spec.keys.shape[1] + periods, name="workbook")
    plan = make_plan(spec, options)
    if tables is not None:
        plan = plan.adjust(tables)
    if workbook is not None:
        plan.to_excel(workbook, price)
    if run.report is not None:
        plan.report(run.report)
    run.write("explain", plan.explain)
    run.write("effects", plan.effects)
    run.write("notes", lambda: plan.notes)
    done = repr(plan).strip("<>").replace("Plan:", "planned")
    run.finish(plan.to_frame(), plan.remarks, done, keys=plan.keys)
