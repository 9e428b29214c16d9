"""`temporal-hts reconcile`."""

from dataclasses import replace
from typing import NamedTuple

import click
import pandas as pd

import temporal_hts as th
from temporal_hts.cli import flags
from temporal_hts.cli.run import Options, Run
from temporal_hts.cli.values import Listed, Output, SideTable
from temporal_hts.io.doubts import with_all_doubts
from temporal_hts.io.table import DEFAULT_KEY, Sheet, as_sheet
from temporal_hts.reconciliation.conditioning import CONDITIONING
from temporal_hts.reconciliation.engine import METHODS
from temporal_hts.reconciliation.inferred import hierarchy_of
from temporal_hts.reconciliation.reconcile import DISTRIBUTIONS
from temporal_hts.reconciliation.tables import PATH, label_columns


class _Outcome(NamedTuple):
    """The table to write, with the options that made it and the gaps that there were before."""

    options: Options
    hierarchy: th.Hierarchy
    gaps: pd.DataFrame | None
    frame: pd.DataFrame


@click.command()
@flags.structure
@click.option(
    "--levels",
    type=Listed(),
    help="Temporal levels: factors such as 1,3,12, or periods such as D,W,M.",
)
@click.option(
    "--summing",
    type=SideTable(),
    help="A summing matrix, such as hierarchicalforecast's S_df, in place of --structure.",
)
@click.option(
    "--method",
    type=click.Choice([*METHODS, CONDITIONING]),
    metavar="METHOD",
    help=f"One of {', '.join(METHODS)}. For sample paths of counts, also {CONDITIONING}.",
)
@click.option(
    "--residuals", type=SideTable(), help="Past errors by node, or fitted values beside a column y."
)
@click.option("--history", type=SideTable(), help="Past values, for proportions from history.")
@flags.splitting
@click.option("--nonnegative", is_flag=True, help="Leave no bottom node negative.")
@click.option("--repair", is_flag=True, help="The same, quickly, by raising them to zero.")
@click.option("--fixed", type=SideTable(), help="Forecasts to hit, in the same columns.")
@click.option(
    "--give-way",
    type=click.Choice(["covariance", "proportional"]),
    help="How other nodes make room for those.  [default: covariance]",
)
@click.option("--quantiles", type=Listed(float), help="Quantiles to add, such as 0.1,0.9.")
@click.option(
    "--distribution",
    type=click.Choice(DISTRIBUTIONS),
    help="Make the quantiles from the residuals, and not from the file's own.",
)
@click.option("--paths", type=int, help="Paths behind the file's own quantiles.  [default: 2048]")
@click.option("--seed", type=int, help="Their seed, or that of conditioning.  [default: 0]")
@click.option("--covariance-out", type=Output(), help="Also write W, which weighs the forecasts.")
@click.option(
    "--value", type=Listed(), help="The columns to reconcile.  [default: forecast, or all numbers]"
)
@click.option("--skip-missing", is_flag=True, help="Do without upper nodes that have no forecast.")
@click.option("--check", is_flag=True, help="Only report how far the forecasts are from adding up.")
@flags.files
def reconcile(check: bool, decimal: str | None, dayfirst: bool | None, **given: object) -> None:
    """Make anybody's forecasts add up.

    FILE has a row for each node and period: its keys, ds and forecast. A key that is summed over
    is empty or <all>. With --levels it has a column level too. The default method is wls_struct,
    or with --residuals, mint_shrink. Quantile and interval columns are reconciled too. A file
    with a column path holds sample paths, and each is reconciled.

    \b
    Examples:
      temporal-hts reconcile forecasts.csv --structure state/store --check
      temporal-hts reconcile forecasts.csv --structure state/store --residuals fitted.csv
      temporal-hts reconcile forecasts.csv --levels M,Q,Y
      temporal-hts reconcile paths.csv --levels M,Q,Y --method conditioning
    """
    run = Run(given)
    data = run.data()
    base = as_sheet(replace(data, doubt=None))

    def with_answers(likely: Options) -> _Outcome:
        mark, order = likely.get("decimal", decimal), likely.get("dayfirst", dayfirst)
        options: Options = run.options | {"base": base}
        for name, x in options.items():
            if isinstance(x, Sheet):
                spelling = replace(x.spelling, decimal=mark, dayfirst=order)
                options[name] = replace(x, spelling=spelling)
        return _outcome(run, options, check)

    options, hierarchy, gaps, frame = with_all_doubts(with_answers, data.doubt)
    run.write("covariance_out", lambda: _covariance(hierarchy, options))
    run.write_report(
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


def _outcome(run: Run, options: Options, check: bool) -> _Outcome:
    """It writes nothing, since it is also run on likely answers, to find the next doubt."""
    base = options.pop("base")
    structure = options.pop("structure", None)
    if (summing := options.pop("summing", None)) is not None:
        if structure is not None:
            raise th.InputError("Give only one of --structure, --parents and --summing")
        structure = th.Hierarchy.from_summing(summing)
    hierarchy = hierarchy_of(base, structure, options.pop("levels", None))
    run.expect(0 if check else len(base.frame))
    run.expect(len(hierarchy), len(hierarchy) + 1, name="covariance_out")
    if "covariance_out" in run.outputs and isinstance(options.get("value"), list):
        raise th.InputError("--covariance-out is for one model. Name its column with --value")
    gaps = (
        None
        if options["skip_missing"] and not check
        else th.incoherence(base, hierarchy, value=options.get("value"))
    )
    options.setdefault("method", "mint_shrink" if "residuals" in options else "wls_struct")
    if options.pop("repair"):
        options["nonnegative"] = "repair"
    frame = gaps if check else _reconciled(base, hierarchy, options)
    return _Outcome(options, hierarchy, gaps, frame)


def _covariance(hierarchy: th.Hierarchy, options: Options) -> pd.DataFrame:
    residuals, value = options.get("residuals"), options.get("value")
    weights = th.covariance(residuals, hierarchy, options["method"], value=value)
    return weights.to_frame().reset_index(names=DEFAULT_KEY)


def _reconciled(base: Sheet, hierarchy: th.Hierarchy, options: Options) -> pd.DataFrame:
    if PATH in hierarchy.columns or PATH not in label_columns(base.frame, []).values():
        if options["method"] == CONDITIONING:
            raise th.InputError(f"Conditioning needs sample paths, numbered in a column {PATH!r}")
        return th.reconcile(base, hierarchy, **options)
    for name in ("give_way", "quantiles", "distribution", "paths", "value"):
        if name in options:
            raise th.InputError(f"--{name.replace('_', '-')} is not for a file of sample paths")
    return th.reconcile_samples(base, hierarchy, **options)
