"""The options that reorder points, stock plans and replays share."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import Any, Literal, Self, TypeAlias

import pandas as pd

from temporal_hts.arrays import Array
from temporal_hts.errors import InputError
from temporal_hts.models.adapters import ModelLike
from temporal_hts.panel.layout import READ, Data, any_panel
from temporal_hts.panel.lifecycle_table import LifecycleTable
from temporal_hts.panel.panel import Panel
from temporal_hts.planning.known import Known
from temporal_hts.planning.options import FitOptions, Structure
from temporal_hts.typing import Table

# One value for all, the name of a column, a Series or mapping by key, or a value for each part.
PerPart: TypeAlias = (
    float | str | timedelta | pd.Series | Mapping[Any, Any] | Sequence[float] | Array
)
Target: TypeAlias = Literal["cycle", "fill_rate"]
Measure: TypeAlias = Literal["lines", "units", "value"]


@dataclass(frozen=True, kw_only=True, eq=False)
class StockOptions(Known):
    """`th.stock_plan` explains them."""

    lead_time: PerPart
    lead_time_sd: PerPart | None = None
    lead_time_unit: str | None = None
    review_period: PerPart = 1
    price: PerPart | None = None
    weight: PerPart | None = None
    least_service: PerPart | None = None
    pack: PerPart | None = None
    minimum_order: PerPart | None = None
    on_hand: PerPart | None = None
    on_order: PerPart | None = None
    present: PerPart | None = None
    excess_after: float | str | None = None
    attributes: Table | None = None
    defaults: Mapping[str, float | str] | None = None
    lifecycle: Table | LifecycleTable | None = None
    structure: Structure | None = None
    at: Hashable = None
    model: ModelLike | None = None

    def __post_init__(self) -> None:
        for name, needed in (
            ("on_order", "on_hand"),
            ("excess_after", "on_hand"),
            ("at", "structure"),
        ):
            if getattr(self, name) is not None and getattr(self, needed) is None:
                raise InputError(f"{name} is of no use without {needed}")

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """Those of a function's arguments that are options."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def lasting(self, horizon: PerPart) -> Self:
        """Those for one order that has to last so long."""
        unused = "lead_time_sd", "lead_time_unit", "pack", "minimum_order"
        changes: dict[str, Any] = dict.fromkeys(unused)
        defaults = {
            k: x for k, x in (self.defaults or {}).items() if k not in (*unused, "lead_time")
        }
        return replace(self, lead_time=horizon, review_period=0, defaults=defaults, **changes)

    def reading(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The options of `Panel`, whose keys are by default those of the structure."""
        if self.structure is None:
            return given
        return FitOptions(structure=self.structure, how=given.get("how")).reading(given)

    def panel(self, data: Data, given: Mapping[str, Any]) -> Panel:
        return any_panel(data, **(given if isinstance(data, READ) else self.reading(given)))
