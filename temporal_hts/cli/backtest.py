"""`temporal-hts backtest`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import click

import temporal_hts as th
from temporal_hts.cli import flags, values
from temporal_hts.cli.run import Run
from temporal_hts.cli.values import Listed, SideTable
from temporal_hts.evaluation.backtest import Study
from temporal_hts.evaluation.results import TESTS, Test
from temporal_hts.io.dates import read_side_times
from temporal_hts.io.spacing import positions_on
from temporal_hts.io.table import Sheet, find_column
from temporal_hts.panel.origins import Window
from temporal_hts.planning.specification import Specification

_SCORING = ("metrics", "by", "overall", "weights")
_STUDY = ("models", "methods", "horizon", "windows", "step", "cutoffs")


@click.command()
@click.option(
    "--models",
    "--model",
    type=Listed(values.model),
    default="auto,ets,theta,seasonalnaive",
    show_default=True,
    help=f"Any of {', '.join(values.MODELS)}.",
)
@click.option("--windows", type=int, help="The number of origins.  [default: 3]")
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
@click.option(
    "--metrics", type=Listed(), help="The scores to write, such as wape,wql.  [default: all]"
)
@click.option("--by", type=Listed(), help="Keep apart the scores of each step, cutoff or key.")
@click.option("--overall", is_flag=True, help="Average the scores over a structure's groups.")
@click.option("--weights", type=SideTable(), help="Keys and a column weight, for wrmsse.")
@click.option("--joint", is_flag=True, help="Draw paths, for the energy and variogram scores.")
@click.option(
    "--outside",
    type=SideTable(),
    help="Forecasts made elsewhere, to score beside these: keys, cutoff, ds and a column for each "
    "model. Their cutoffs are used, unless others are given.",
)
@flags.plan
@flags.series
@flags.table
@flags.files
def backtest(
    show: Literal["scores", "forecasts"] | Test, metric: str, train: int | None, **given: object
) -> None:
    """Compare models on the last windows of the data.

    \b
    Examples:
      temporal-hts backtest sales.csv --horizon 6 --windows 4 --models auto,ets,thief
      temporal-hts backtest sales.csv -H 8 --structure state/store --methods base,ols,mint_shrink
      temporal-hts backtest sales.csv --horizon 6 --show wilcoxon
      temporal-hts backtest sales.csv --horizon 6 --outside theirs.csv --metrics wape,mase
    """
    run = Run(given)
    options = run.options
    scoring = {name: options.pop(name) for name in _SCORING if name in options}
    if show != "scores" and run.report is None and any(x is not False for x in scoring.values()):
        raise th.InputError("--metrics, --by, --overall and --weights are for --show scores")
    outside = options.pop("outside", None)
    models, methods, horizon, count, step, cutoffs = (options.pop(name, None) for name in _STUDY)
    study = Study(models, methods, options, read=True)
    panel = th.Panel(run.data(), **study.reading)
    if outside is not None and (count, step, cutoffs) == (None, None, None):
        cutoffs = _cutoffs(outside, panel)
    windows = study.windows(panel, horizon, count, step, train, cutoffs)
    if run.to_workbook():
        run.expect(_least_rows(study, panel, windows, show, scoring.get("by", ())))
    result = study.run(panel, windows)
    if outside is not None:
        result = result.add(outside)
    if show == "scores":
        frame = result.scores(**scoring)
    else:
        frame = result.forecasts if show == "forecasts" else result.compare(show, metric=metric)
    if run.report is not None:
        from temporal_hts.reports.backtest import backtest_report

        backtest_report(
            result, run.report, result.scores(**scoring), metric, scoring.get("weights")
        )
    run.finish(frame, result.remarks)


def _cutoffs(outside: Sheet, panel: th.Panel) -> list[object] | None:
    """Those of forecasts that were made elsewhere, if they have any."""
    if (column := find_column(outside.frame, "cutoff")) is None:
        return None
    spelling, grid = panel.spelling_of(outside.spelling), panel.grid
    times = read_side_times(outside.frame[column], spelling, "--outside", dated=grid.dated)
    return list(grid.labels(positions_on(grid, times)))


def _least_rows(
    study: Study, panel: th.Panel, windows: Sequence[Window], show: str, by: Sequence[str]
) -> int:
    """The rows that the table will have at the least, from the series of the first origin."""
    past, test = panel.window(windows[0].train)[0], windows[0].test
    keys, periods, levels = past.keys, test.stop - test.start, 1
    if study.planned and len(past):
        spec = Specification(past, periods, replace(study.fitting, whole_panel=False))
        keys, periods, levels = spec.keys, len(spec.timeline), len(set(spec.timeline.level_of))
    models = len(study.models) * len(study.variants)
    if show == "forecasts":
        return models * len(windows) * len(keys) * periods
    if show != "scores":
        return math.comb(models, 2) * (len(keys) if show == "diebold_mariano" else 0)
    apart = keys[[key for key in keys.columns if key in by]]
    series = max(len(apart.drop_duplicates()), 1) if apart.shape[1] else 1
    cutoffs = len(windows) if "cutoff" in by else 1
    return models * series * cutoffs * (periods if "step" in by else levels)
