"""`th.forecast` on Dask."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Unpack

import dask.dataframe as dd
import numpy as np
import pandas as pd

from temporal_hts.distributed.results import Result, lazy_frame, lazy_notes
from temporal_hts.distributed.rows import DaskData
from temporal_hts.distributed.stages import as_it_is, learned_spec, structure_forecasts
from temporal_hts.distributed.table import PartitionedTable, check_keys
from temporal_hts.distributed.tasks import shared, task
from temporal_hts.io.keys import match_keys
from temporal_hts.io.table import as_sheet
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.drivers import driver_columns
from temporal_hts.planning.forecast import make_plan
from temporal_hts.planning.handover import OverrideTables, read_overrides
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import (
    FitOptions,
    Levels,
    Models,
    Nonnegative,
    QuantileSource,
    ReconcileOptions,
    Structure,
    UpperRules,
    split_options,
)
from temporal_hts.planning.pins import key_labels
from temporal_hts.planning.plan import Plan
from temporal_hts.planning.planner import Planner
from temporal_hts.planning.specification import Specification
from temporal_hts.planning.weights import PlanMethodName
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction
from temporal_hts.typing import Proportions, Table

_OWN = ("data", "horizon", "notes", "explain", "overrides", "reading")


def forecast(
    data: DaskData,
    horizon: int | str,
    *,
    notes: bool = False,
    explain: bool = False,
    overrides: Table | None = None,
    levels: Levels | None = None,
    structure: Structure | None = None,
    model: Models | None = None,
    future: Table | None = None,
    holidays: Holidays | None = None,
    events: Table | None = None,
    closed: Closed | None = None,
    ignore: Ignored | None = None,
    lifecycle: Table | None = None,
    calendar: Table | None = None,
    upper_regressors: UpperRules = "mean",
    season_length: int | None = None,
    method: PlanMethodName | MethodFunction | None = None,
    covariance: CovarianceFunction | Matrix | None = None,
    quantiles: Sequence[float] = (),
    fixed: Table | None = None,
    nonnegative: Nonnegative | None = None,
    distribution: QuantileSource | None = None,
    calibrate: bool = True,
    paths: int = 1000,
    seed: int = 0,
    proportions: Proportions | None = None,
    middle: Hashable = None,
    path: Sequence[Hashable] | None = None,
    **reading: Unpack[PanelOptions],
) -> dd.DataFrame | tuple[dd.DataFrame, dd.DataFrame]:
    """`th.forecast(...).to_frame()` of a Dask frame, or of the Parquet files at a path.

    It needs `keys`. With a structure, the fits are spread over the workers and one task reconciles.

    Args:
        notes: Return the plan's notes too, as a second lazy frame. Compute the two together.
        explain: Give `plan.explain()` in place of `plan.to_frame()`.
        overrides: As in `Plan.adjust`. One task applies them to the whole plan.

    Examples:
        >>> import dask.dataframe as dd
        >>> sales = dd.read_csv("examples/synthetic_sales.csv")
        >>> len(th.distributed.forecast(sales, 3, levels="M", keys=["store", "item"]))
        18
    """
    given = {name: x for name, x in locals().items() if name not in _OWN}
    fitting, options, rest = split_options(given | reading)
    options.refuse_unused()
    changes = None if overrides is None else read_overrides(overrides)
    table = PartitionedTable(data, fitting.reading(rest), lifecycle)
    spec = learned_spec(table, table.outline, horizon, fitting, as_it_is)
    check_keys(fitting, spec.panel)
    planner = Planner(spec, options)

    def result(plan: Plan, changes: OverrideTables | None) -> Result:
        plan = plan if changes is None else plan.adjust(changes)
        return Result(plan.explain() if explain else plan.to_frame(), plan.notes if notes else None)

    if spec.structure is not None:
        base = structure_forecasts(table, spec, as_it_is, history=planner.needs_history)
        plans = [task(BaseForecasts.planned, base, shared(planner))]
    else:
        plans = table.each(_own_plan, shared(horizon), shared(spec.options), shared(options))
        if changes is not None:  # an override may be for a sum of series in any partitions
            plans = [task(_joined, shared(spec), plans)]
    tables = shared(changes)
    results = [task(result, plan, tables, among=len(plans)) for plan in plans]
    frame = lazy_frame(results, _columns(planner, explain, adjusted=changes is not None))
    return (frame, lazy_notes(results, spec.keys)) if notes else frame


def _own_plan(
    panel: Panel, horizon: int | str, fitting: FitOptions, options: ReconcileOptions
) -> Plan:
    """That of one partition, with the pins of its series."""
    spec = Specification(panel, horizon, fitting)
    if options.fixed is not None:
        sheet = as_sheet(options.fixed)
        own = match_keys(spec.keys, key_labels(sheet.frame, spec.keys)) >= 0
        options = options.varied({"fixed": replace(sheet, frame=sheet.frame[own])})
    return make_plan(spec, options)


def _joined(whole: Specification, plans: Sequence[Plan]) -> Plan:
    """The partitions' plans as one, in their own order."""
    spec, first = copy.copy(whole), plans[0]
    spec.keys = pd.concat([plan.keys for plan in plans], ignore_index=True)
    blocks, notes, offset = [], [], 0
    for plan in plans:
        blocks += [replace(own, spec=spec, first=offset + own.first) for own in plan.blocks]
        rows = offset + np.arange(len(plan.keys))
        notes += [note.moved(rows) for note in plan.remarks]
        offset += len(rows)
    columns = {name: np.vstack([plan.columns[name] for plan in plans]) for name in first.columns}
    return Plan(spec, first.options, first.model, blocks, columns, notes)


def _columns(planner: Planner, explain: bool, *, adjusted: bool) -> pd.DataFrame:
    spec, quantiles = planner.spec, [f"q{q}" for q in planner.options.quantiles]
    numbers = [*["statistical"] * adjusted, "base", "actual", *quantiles]
    names = ["forecast", *(driver_columns(spec, [], detail=False) if explain else numbers)]
    labels = ["group"] * (spec.structure is not None) + ["reason"] * (explain and adjusted)
    periods = pd.DataFrame(spec.timeline.columns)
    periods[names] = 0.0
    periods = periods.assign(**dict.fromkeys(labels, ""))
    return pd.concat([spec.keys.head(0), periods.head(0)], axis="columns")
