"""Models and methods tried at many origins."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
import pandas as pd

from temporal_hts.compute.threads import in_turn
from temporal_hts.errors import InputError, check_count, listed
from temporal_hts.evaluation.outside import OutsideTable
from temporal_hts.evaluation.results import Backtest
from temporal_hts.evaluation.trials import Trial
from temporal_hts.evaluation.windows import BASE, Histories, Origin
from temporal_hts.io.keys import check_key_names
from temporal_hts.io.table import as_list, as_sheet
from temporal_hts.models.adapters import ModelLike, as_model
from temporal_hts.models.naive import SeasonalNaive
from temporal_hts.notes import warn_once
from temporal_hts.panel.dated import DatedRows
from temporal_hts.panel.layout import READ, Data, any_panel
from temporal_hts.panel.origins import Window, rolling_origins
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import (
    Levels,
    Models,
    Nonnegative,
    QuantileSource,
    ReconcileOptions,
    Structure,
    UpperRules,
    split_options,
)
from temporal_hts.planning.timeline import read_horizon
from temporal_hts.planning.weights import OVER_HORIZON, PlanMethodName
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction
from temporal_hts.reconciliation.engine import method_name, read_method
from temporal_hts.typing import Columns, Proportions, Table

Variant: TypeAlias = PlanMethodName | Literal["base"] | MethodFunction | Mapping[str, object]
Variants: TypeAlias = Variant | Sequence[Variant] | Mapping[str, Variant]
Compared: TypeAlias = ModelLike | Sequence[ModelLike] | Mapping[str, Models]

_OWN = ("data", "models", "horizon", "windows", "step", "history", "cutoffs", "methods", "reading")
_PLAN_ONLY = (
    "method",
    "covariance",
    "calendar",
    "lifecycle",
    "nonnegative",
    "distribution",
    "proportions",
    "middle",
    "path",
)
_WINDOWS = 3  # by default, or as many as the data allows


def backtest(
    data: Data,
    models: Compared,
    horizon: int | str,
    *,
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
) -> Backtest:
    """Forecast from several origins with what was known at each, and keep what then happened.

    The options from `levels` on are those of `th.forecast`. Without `levels` or `structure`,
    forecasts are each model's own.

    Args:
        data: A `Panel`, what `Panel` takes, or bare numbers as `Model.fit` takes them.
        models: A mapping from names to models.
        horizon: Periods of the data, or a span such as "3M".
        windows: The number of origins. The last window ends with the data. By default there are
            three, or as many as leave half of the data to train on.
        step: Periods between origins. By default, `horizon`.
        history: Train on only this many periods before each origin, and not on all.
        cutoffs: The last training periods, in place of `windows`.
        methods: Reconciliation methods to compare, which share their base fits. "base" is none.
            A mapping gives each a name and options, as in
            `{"by state": {"method": "middle_out", "middle": "state"}}`.
        joint: Draw `paths` of every forecast, for the energy and variogram scores.
        structure: As in `th.forecast`, or a mapping from names to alternatives.
        reading: The options of `Panel`.

    Examples:
        >>> sales, models = "examples/synthetic_sales.csv", {"ETS": th.ETS()}
        >>> th.backtest(sales, models, 6, structure="state/store", methods=["base", "ols"]).models
        ['ETS/base', 'ETS/ols']
    """
    given = {name: x for name, x in locals().items() if name not in _OWN}
    study = Study(models, methods, given | reading, read=not isinstance(data, READ))
    panel = any_panel(data, **study.reading)
    result = study.run(panel, study.windows(panel, horizon, windows, step, history, cutoffs))
    warn_once(result.remarks)
    return result


def score(
    forecasts: Table,
    data: Data,
    *,
    name: str | None = None,
    columns: Columns | None = None,
    levels: Levels | None = None,
    structure: Structure | None = None,
    season_length: int | None = None,
    quantiles: Sequence[float] = (),
    **reading: Unpack[PanelOptions],
) -> Backtest:
    """Score forecasts that were made elsewhere, beside the seasonal naive method's.

    To have other models beside them, use `th.backtest(...).add(forecasts)`.

    Args:
        forecasts, name: As in `Backtest.add`. Without a column `cutoff`, the forecasts were made
            just before the first `ds`.
        data: The history and the outcomes, as `th.backtest` takes them.
        columns: Those that hold forecasts. By default, "forecast" or all numbers but `y`.
        levels, structure, season_length, reading: As in `th.forecast`.
        quantiles: Those to read from sample paths. Other forecasts have their own.

    Examples:
        >>> sales = pd.read_csv("examples/synthetic_sales.csv")
        >>> guesses = sales[sales["ds"] >= "2025"].assign(forecast=150)
        >>> th.score(guesses, sales, name="guess").models
        ['SeasonalNaive', 'guess']
    """
    how = reading.pop("how", None)
    fitting = {"levels": levels, "structure": structure, "season_length": season_length, "how": how}
    panel = split_options(fitting)[0].panel(data, reading)
    outside = OutsideTable(forecasts, panel, columns)
    options = {"quantiles": list(quantiles) or outside.probabilities, "joint": outside.has_paths}
    study = Study(SeasonalNaive(), None, {**fitting, **options}, read=False)
    result = study.run(panel, outside.windows()).add(forecasts, name, value=columns)
    warn_once(panel.remarks)
    return result


class Study:
    """What is compared: every model, under every structure, reconciled in every way."""

    def __init__(
        self, models: Compared, methods: Variants | None, options: dict[str, Any], *, read: bool
    ) -> None:
        self.models = _named_models(models)
        if refused := [
            name for name in ("model", "fixed", "future") if options.get(name) is not None
        ]:
            raise InputError(f"A backtest takes no {refused[0]}=")
        structure = options.get("structure")
        self.structures = dict(structure) if isinstance(structure, Mapping) else {"": structure}
        first = next(iter(self.structures.values()), None)
        self.fitting, self.options, rest = split_options(options | {"structure": first})
        self.joint = bool(rest.pop("joint", False))
        self.reading = self.fitting.reading(rest) if read else rest
        self.planned = any(x is not None for x in (self.fitting.levels, structure))
        given = {name: options.get(name) for name in _PLAN_ONLY} | {"methods": methods}
        if self.fitting.upper_regressors != "mean":
            given["upper_regressors"] = self.fitting.upper_regressors
        for name, option in given.items():
            if option is not None and not self.planned:
                raise InputError(f"{name}= is for plans. Give levels= or structure= too")
        self.variants: dict[str, ReconcileOptions | None] = {
            name: None
            if variant == BASE
            else self.options.varied(
                variant if isinstance(variant, Mapping) else {"method": variant}
            )
            for name, variant in _named_variants(methods).items()
        }
        if any(own is not None and own.fixed is not None for own in self.variants.values()):
            raise InputError("A backtest takes no fixed=")

    def windows(
        self,
        panel: Panel,
        horizon: int | str,
        count: int | None,
        step: int | None,
        history: int | None,
        cutoffs: Sequence[str | date | int] | None,
    ) -> list[Window]:
        grid = panel.grid
        check_key_names(panel.keys, ("model", "cutoff", "level", "forecast", "step"))
        if cutoffs is None:
            try:
                periods = read_horizon(horizon, grid, [], None)
                if count is None:
                    spare = grid.length // 2 - periods
                    count = min(_WINDOWS, max(1, 1 + spare // check_count("step", step or periods)))
                return rolling_origins(
                    grid.length,
                    periods,
                    windows=check_count("windows", count),
                    step=step,
                    history=history,
                )
            except InputError as error:
                raise InputError(
                    f"Cannot test {listed(self.models)} on {panel.describe()}: {error}"
                ) from None
        if count is not None or step is not None:
            raise InputError("cutoffs= gives the origins themselves, so drop windows= and step=")
        windows = []
        dates = DatedRows.read(as_sheet(pd.DataFrame({"ds": as_list(cutoffs)})), panel, "cutoffs")
        for last in np.unique(dates.positions).tolist():
            stop = last + 1 + read_horizon(horizon, replace(grid, length=last + 1), [], None)
            if last < 0 or stop > grid.length:
                raise InputError(
                    f"The horizon after cutoff {grid.label(last)} is not within the data"
                )
            windows += rolling_origins(stop, stop - last - 1, windows=1, history=history)
        return windows

    def run(
        self, panel: Panel, windows: Sequence[Window], base: BaseForecasts | None = None
    ) -> Backtest:
        """Forecast in every window. For one window, model and structure, `base` may be given."""
        trials, notes = list[Trial](), [*panel.remarks]
        histories = Histories(max((window.train.stop for window in windows), default=0))
        for window in in_turn(windows, "backtesting"):
            origin = Origin(panel, window, histories, joint=self.joint)
            for name, model in self.models.items() if len(origin.past) else ():
                try:
                    trials += self._trials(origin, name, model, base)
                except InputError as error:
                    raise InputError(
                        f"Model {name!r}, from cutoff {panel.grid.label(window.train.stop - 1)}: "
                        f"{error}"
                    ) from error
            notes += origin.notes
        return Backtest(trials, notes, panel)

    def _trials(
        self, origin: Origin, name: str, model: Models, base: BaseForecasts | None
    ) -> Iterator[Trial]:
        if not self.planned:
            yield origin.own(name, as_model(model), self.fitting, self.options)
            return
        for label, structure in self.structures.items():
            variants = {
                "/".join(filter(None, (name, label, variant))): own
                for variant, own in self.variants.items()
            }
            fitting = replace(self.fitting, model=model, structure=structure)
            yield from origin.planned(fitting, self.options, variants, base)


def _named_models(models: Compared) -> dict[str, Models]:
    if not isinstance(models, Mapping):
        given = [as_model(x) for x in (models if isinstance(models, list | tuple) else [models])]
        models = {model.name: model for model in given}
        if len(models) < len(given):
            raise InputError("Two models have the same name. Give them in a mapping from names")
    if not models:
        raise InputError("models is empty")
    return {
        str(name): own if isinstance(own, Mapping) else as_model(own, f"Model {name!r}")
        for name, own in models.items()
    }


def _named_variants(methods: Variants | None) -> Mapping[str, object]:
    """Without any, there is one that has no name and changes no option."""
    if isinstance(methods, Mapping):
        return methods
    given = [] if methods is None else [methods] if callable(methods) else as_list(methods)
    named = {x if x in (BASE, *OVER_HORIZON) else method_name(read_method(x)): x for x in given}
    if len(named) < len(given):
        raise InputError("Two methods have the same name. Give them in a mapping from names")
    return named or {"": {}}
