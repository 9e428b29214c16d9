"""`th.backtest` on Dask."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import product
from typing import Unpack

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from temporal_hts.distributed.results import Result, lazy_frame, lazy_notes
from temporal_hts.distributed.rows import DaskData
from temporal_hts.distributed.stages import learned, learned_spec, own_level, structure_forecasts
from temporal_hts.distributed.table import PartitionedTable
from temporal_hts.distributed.tasks import shared, task
from temporal_hts.evaluation.backtest import Compared, Study, Variants
from temporal_hts.evaluation.trials import JOINT_METRICS
from temporal_hts.evaluation.windows import Origin
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.structure import parse
from temporal_hts.models.adapters import as_model
from temporal_hts.models.model import Model
from temporal_hts.panel.batch import Batch
from temporal_hts.panel.lifecycle import Lifecycle
from temporal_hts.panel.origins import Window
from temporal_hts.panel.panel import Panel, PanelOptions, check_options
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import (
    FitOptions,
    Levels,
    Nonnegative,
    QuantileSource,
    Structure,
    UpperRules,
)
from temporal_hts.planning.weights import PlanMethodName
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction
from temporal_hts.typing import Proportions, Table

_OWN = ("data", "models", "horizon", "windows", "step", "history", "cutoffs", "methods", "notes")


def backtest(
    data: DaskData,
    models: Compared,
    horizon: int | str,
    *,
    notes: bool = False,
    windows: int | None = None,
    step: int | None = None,
    history: int | None = None,
    cutoffs: Sequence[str | date | int] | None = None,
    methods: Variants | None = None,
    joint: bool = False,
    levels: Levels | None = None,
    structure: Structure | Mapping[str, Structure] | None = None,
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
    nonnegative: Nonnegative | None = None,
    distribution: QuantileSource | None = None,
    calibrate: bool = True,
    paths: int = 1000,
    seed: int = 0,
    proportions: Proportions | None = None,
    middle: Hashable = None,
    path: Sequence[Hashable] | None = None,
    **reading: Unpack[PanelOptions],
) -> dd.DataFrame | tuple[dd.DataFrame, ...]:
    """`th.backtest(...).forecasts` of a Dask frame, or of the Parquet files at a path.

    It needs `keys`. With a structure, the task that reconciles a window holds all the outcomes.

    Args:
        notes: Return the notes too, as a further lazy frame. Compute the frames together.
        joint: Return, as the last frame, the energy and variogram scores of each model, level,
            group and cutoff. They need all series' paths in one task. Without a structure, that
            task fits them too.

    Examples:
        >>> import dask.dataframe as dd
        >>> sales = dd.read_csv("examples/synthetic_sales.csv")
        >>> len(th.distributed.backtest(sales, th.ETS(), 3, windows=2, keys=["store", "item"]))
        36
    """
    given = {name: x for name, x in locals().items() if name not in (*_OWN, "reading")}
    check_options(reading)
    study = Study(models, methods, given | reading, read=True)
    table = PartitionedTable(data, study.reading, lifecycle)
    origins = study.windows(table.outline, horizon, windows, step, history, cutoffs)
    whole = table.gathered(regressors=None in study.structures.values())
    results = []
    for window, name, label in product(origins, study.models, study.structures):
        one = copy.copy(study)
        one.models, one.structures = {name: study.models[name]}, {label: study.structures[label]}
        results += _results(table, whole, one, window, notes)
    frames = [lazy_frame(results, _columns(table.outline, study))]
    if notes:
        frames.append(lazy_notes(results, table.outline.keys))
    if joint:
        frames.append(lazy_frame(results, _score_columns(table.outline, study), "scores"))
    return tuple(frames) if frames[1:] else frames[0]


def _results(
    table: PartitionedTable, whole: Delayed, study: Study, window: Window, notes: bool
) -> list[Delayed]:
    """The tasks of one window, for a `study` of one model under one structure."""
    [(name, model)], [structure] = study.models.items(), study.structures.values()
    fitting = replace(study.fitting, model=model, structure=structure)
    view = partial(_before, window)

    def run(panel: Panel, study: Study, base: BaseForecasts | None = None) -> Result | None:
        if base is not None and fitting.lifecycle is not None:  # which says what was recorded
            spec, past = copy.copy(base.spec), panel.window(window.train)[0]
            spec.lifecycle = Lifecycle.read(fitting.lifecycle, past, every_series=False)
            base = replace(base, spec=spec)
        if not (made := study.run(panel, [window], base=base)).trials:
            return None
        scores = made.scores(list(JOINT_METRICS), by="cutoff") if study.joint else None
        return Result(made.forecasts, made.notes if notes else None, scores)

    if study.joint and structure is None:
        return [task(run, whole, shared(study), among=len(table))]
    outline = table.outline_of(lambda panel: panel.window(window.train)[0] or None)
    if study.planned:
        spec = learned_spec(table, outline, _horizon(window), fitting, view)
        if structure is not None:
            base = structure_forecasts(table, spec, view, history=True)
            return [task(run, whole, shared(study), base, among=len(table))]
        ready = spec.options.model or model
    else:
        ready = _learned(table, as_model(model), fitting, window)
    study.models = {name: ready}
    study.fitting = replace(fitting, lifecycle=table.lifecycle(outline))
    return table.each(run, shared(study))


def _learned(table: PartitionedTable, model: Model, fitting: FitOptions, window: Window) -> Model:
    """A model for forecasts at the data's own level."""
    if fitting.season_length is not None and model.season() is None:
        model = replace(model, season_length=fitting.season_length)

    def seen(panel: Panel, fitting: FitOptions) -> Batch | None:
        before = _before(window, panel, fitting)
        return None if before is None else own_level(*before, model, _horizon(window))

    return learned(table, model, seen, shared(fitting))


def _before(window: Window, panel: Panel, fitting: FitOptions) -> tuple[Panel, FitOptions] | None:
    origin = Origin(panel, window)
    return (origin.past, origin.known(fitting)) if len(origin.past) else None


def _horizon(window: Window) -> int:
    return int(window.test.stop - window.test.start)


def _columns(outline: Panel, study: Study) -> pd.DataFrame:
    variants = [own or study.options for own in study.variants.values()]
    quantiles = [f"q{q}" for own in variants for q in own.quantiles]
    dates, keys = outline.grid.labels(np.arange(1)), outline.keys.head(1)
    columns = {"model": "", "cutoff": dates, "level": "", "ds": dates}
    columns |= dict.fromkeys(["y", "forecast", *quantiles], 0.0)
    if structures := [own for own in study.structures.values() if own is not None]:
        named = (x.columns if isinstance(x, Hierarchy) else parse(x)[0] for x in structures)
        keys = pd.DataFrame({key: [""] for own in named for key in own})
        columns["group"] = ""
    return keys.assign(**columns).head(0)


def _score_columns(outline: Panel, study: Study) -> pd.DataFrame:
    labels = _columns(outline, study).filter(["model", "group", "level", "cutoff"])
    return labels.assign(**dict.fromkeys(JOINT_METRICS, 0.0))
