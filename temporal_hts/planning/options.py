"""The options of a plan's two stages, checked once. `th.forecast` explains them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, Self, TypeAlias

from temporal_hts.distributions.sampling import MAX_PATHS, check_quantiles
from temporal_hts.errors import MAX_HORIZON, InputError, check_choice, check_count, listed
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.structure import parse
from temporal_hts.models.adapters import ModelLike
from temporal_hts.panel.buckets import HOWS
from temporal_hts.panel.layout import READ, Data, any_panel
from temporal_hts.panel.lifecycle_table import LifecycleTable
from temporal_hts.panel.panel import Panel
from temporal_hts.planning.known import Known
from temporal_hts.planning.weights import PLAN_METHODS, PlanMethodName
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction
from temporal_hts.reconciliation.engine import Method, read_method
from temporal_hts.reconciliation.splitting import Splitting
from temporal_hts.typing import How, Proportions, Table

Levels: TypeAlias = str | int | Sequence[str | int]
Structure: TypeAlias = str | Hierarchy
Models: TypeAlias = ModelLike | Mapping[str, ModelLike]
UpperRule: TypeAlias = Literal["mean", "sum", "drop"]
UpperRules: TypeAlias = UpperRule | Mapping[Hashable, UpperRule]
Nonnegative: TypeAlias = bool | Literal["repair", "exact"]
QuantileSource: TypeAlias = Literal["paths", "gaussian"]


@dataclass(frozen=True, kw_only=True, eq=False)
class FitOptions(Known):
    """Those that decide the base forecasts."""

    levels: Levels | None = None
    structure: Structure | None = None
    model: Models | None = None
    how: How | None = None
    lifecycle: Table | LifecycleTable | None = None
    calendar: Table | None = None
    upper_regressors: UpperRules = "mean"
    season_length: int | None = None

    def __post_init__(self) -> None:
        check_choice("how", self.how, (None, *HOWS))
        if self.season_length is not None:
            check_count("season_length", self.season_length, most=MAX_HORIZON)

    def reading(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The options of `Panel` for data that is yet to be read. It takes a structure's keys."""
        reading = {**given, "how": self.how or "sum"}
        if reading.get("keys") is None:
            if isinstance(self.structure, str):
                reading["keys"] = parse(self.structure)[0]
            elif isinstance(self.structure, Hierarchy) and len(self.structure.columns) > 1:
                reading["keys"] = list(self.structure.columns)
        return reading

    def panel(self, data: Data, given: Mapping[str, Any]) -> Panel:
        return any_panel(data, **(given if isinstance(data, READ) else self.reading(given)))


@dataclass(frozen=True, kw_only=True, eq=False)
class ReconcileOptions:
    """Those that make a plan of base forecasts."""

    method: PlanMethodName | MethodFunction | None = None
    covariance: CovarianceFunction | Matrix | None = None
    quantiles: Sequence[float] = ()
    fixed: Table | None = None
    nonnegative: Nonnegative | None = None
    distribution: QuantileSource | None = None
    calibrate: bool = True
    paths: int = 1000
    seed: int = 0
    proportions: Proportions | None = None
    middle: Hashable = None
    path: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        self.chosen_method()
        check_choice("nonnegative", self.nonnegative, (None, True, False, "repair", "exact"))
        check_choice("distribution", self.distribution, (None, "paths", "gaussian"))
        check_choice("calibrate", self.calibrate, (True, False))
        check_count("paths", self.paths, most=MAX_PATHS)
        check_count("seed", self.seed, least=0)
        quantiles = check_quantiles(() if self.quantiles is None else self.quantiles)
        object.__setattr__(self, "quantiles", list(dict.fromkeys(quantiles)))
        Splitting(proportions=self.proportions)

    def chosen_method(self) -> Method | None:
        """The method that was asked for, if one was."""
        if self.method is None and self.covariance is None:
            return None
        if isinstance(self.method, str) and self.covariance is None:
            check_choice("method", self.method, PLAN_METHODS)
            return self.method
        return read_method(self.method, self.covariance)

    def refuse_unused(self) -> None:
        """Not when they are made, since a backtest shares its options among several methods."""
        self.splitting.refuse_unused(self.method)

    def varied(self, changes: Mapping[str, Any]) -> Self:
        """The same with some options changed. A new method replaces a covariance, and so back."""
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        if unknown := [name for name in changes if name not in own]:
            raise InputError(
                f"A reconciliation cannot change {listed(unknown)}, only {listed(own, 20)}"
            )
        if {"method", "covariance"} & set(changes):
            own |= {"method": None, "covariance": None}
        return type(self)(**own | dict(changes))

    @property
    def splitting(self) -> Splitting:
        return Splitting(proportions=self.proportions, middle=self.middle, path=self.path)


def split_options(given: Mapping[str, Any]) -> tuple[FitOptions, ReconcileOptions, dict[str, Any]]:
    """The options of each stage, and the rest, which are for `Panel`."""
    rest = dict(given)
    fitting, reconciling = (
        {field.name: rest.pop(field.name) for field in fields(stage) if field.name in rest}
        for stage in (FitOptions, ReconcileOptions)
    )
    return FitOptions(**fitting), ReconcileOptions(**reconciling), rest
