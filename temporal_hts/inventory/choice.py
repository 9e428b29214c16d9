"""Choosing reorder points on the curves: each part to its own level, or all parts together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.errors import InputError, check_between, check_choice
from temporal_hts.inventory.allocation import Knapsack
from temporal_hts.inventory.curves import CYCLE, LINES, POINT, STOCK, UNITS, Curves
from temporal_hts.inventory.options import Measure, Target

# A present point is kept while its risk of a shortage is between these multiples of the target's.
_LEAST_RISK, _MOST_RISK = 0.6, 1.2
# When points are chosen together, moving one by a unit must save this share of the unit's price.
_COST_OF_CHANGE = 0.3
_USUAL_REACH = 1e-3  # no part is stocked against a smaller risk, unless the target calls for it
_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class EachPart:
    """Every part reaches its own `service_level`, which is a column of the parts."""

    target: Target

    def __post_init__(self) -> None:
        check_choice("target", self.target, ("cycle", "fill_rate"))

    @property
    def column(self) -> int:
        return CYCLE if self.target == "cycle" else UNITS

    def reach(self, parts: pd.DataFrame) -> float:
        return float(min(_USUAL_REACH, _LEAST_RISK * (1 - parts["service_level"].max())))

    def points(self, curves: Curves, parts: pd.DataFrame, whole: Mask) -> Floats:
        levels = parts["service_level"].to_numpy()
        points = curves.points(self.column, levels, whole)
        if "present" not in parts:
            return points
        low, high = (
            curves.points(self.column, 1 - risk * (1 - levels), whole)
            for risk in (_MOST_RISK, _LEAST_RISK)
        )
        present = parts["present"].to_numpy()
        return np.where((low <= present) & (present <= high), present, points)


@dataclass(frozen=True, eq=False)
class Together:
    """All parts reach one `service_level` for the least stock, or the most within a `budget`."""

    measure: Measure
    service_level: float
    budget: float | None = None

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, ("lines", "units", "value"))
        if self.budget is not None:
            check_between("budget", self.budget, 0, np.inf)
        elif (
            not isinstance(self.service_level, float | np.floating)
            or not 0 < self.service_level < 1
        ):
            raise InputError(
                "service_level= is for all parts together, so it must be one number between 0 and "
                f"1, as in 0.95, not {self.service_level!r:.60}. For each part, see least_service="
            )

    @property
    def column(self) -> int:
        return LINES if self.measure == "lines" else UNITS

    def reach(self, parts: pd.DataFrame) -> float:
        risk = (1 - self.service_level) / 20 if self.budget is None else _USUAL_REACH
        floor = parts["least_service"].max() if "least_service" in parts else 0.0
        return float(min(_USUAL_REACH, risk, 1 - floor))

    def shares(self, curves: Curves, parts: pd.DataFrame) -> Floats:
        """How much each part counts in the service of all."""
        demand = curves.lines if self.measure == "lines" else curves.units
        demand = demand * np.asarray(parts.get("weight", 1.0))
        demand = demand * parts["price"].to_numpy() if self.measure == "value" else demand
        return np.asarray(demand / max(demand.sum(), 1e-300))

    def points(self, curves: Curves, parts: pd.DataFrame, whole: Mask) -> Floats:
        present = parts["present"].to_numpy() if "present" in parts else None
        curves = curves if present is None else curves.including(present)
        knapsack, limit = self._knapsack(curves, parts, present)
        if self.budget is not None and (least := knapsack.loads[0]) > limit * (1 + 1e-12):
            raise InputError(
                f"least_service alone needs {least:,.2f}, over the budget of {limit:,.2f}"
            )
        if present is not None:
            moved = np.nan_to_num(np.abs(curves.table[:, POINT] - curves.spread(present)))
            change = _COST_OF_CHANGE * moved * curves.spread(parts["price"].to_numpy())
            # Under a budget the cost is in service, which is what money buys at the margin.
            change *= 1.0 if self.budget is None else min(knapsack.rate(limit), 1e100)
            knapsack = replace(knapsack, cost=knapsack.cost + change)
        return np.asarray(curves.table[knapsack.solve(limit), POINT])

    def curve(self, curves: Curves, parts: pd.DataFrame) -> pd.DataFrame:
        """The least stock for each service, from that of the floors up."""
        knapsack, _ = self._knapsack(curves, parts, None)
        price = curves.spread(parts["price"].to_numpy())
        missed = knapsack.path(knapsack.load if self.budget is None else knapsack.cost)
        columns = {"service": 1 - missed} | {
            name: knapsack.path(price * curves.table[:, column])
            for name, column in (("stock_value", STOCK), ("point_value", POINT))
        }
        order = slice(None, None, -1 if self.budget is None else 1)
        service = columns["service"][order]
        # Even steps of service, and as many again toward the top, where the money goes.
        risks = np.geomspace(
            max(1 - service[0], 1e-9), max(1 - service[-1], 1e-9), _CURVE_POINTS // 2
        )
        wanted = np.append(np.linspace(service[0], service[-1], _CURVE_POINTS // 2), 1 - risks)
        shown = np.unique(np.minimum(np.searchsorted(service, wanted), len(service) - 1))
        return pd.DataFrame({name: np.maximum(x[order][shown], 0) for name, x in columns.items()})

    def _knapsack(
        self, curves: Curves, parts: pd.DataFrame, present: Floats | None
    ) -> tuple[Knapsack, float]:
        count, price = len(parts), curves.spread(parts["price"].to_numpy())
        floors = np.broadcast_to(parts.get("least_service", 0.0), count)
        lowest = curves.first_reaching(self.column, floors)
        highest: Ints = curves.first_reaching(self.column, np.full(count, 1 - self.reach(parts)))
        if present is not None:  # a point that is a little higher than is of any use may stay
            own = curves.first_reaching(POINT, np.nan_to_num(present))
            near = curves.table[own, POINT] <= 1.5 * curves.table[highest, POINT]
            highest = np.where(near, np.maximum(own, highest), highest)
        shares = self.shares(curves, parts)
        highest = np.where(shares > 0, np.maximum(highest, lowest), lowest)
        missed = curves.spread(shares) * np.maximum(1 - curves.table[:, self.column], 0)
        if self.budget is None:
            stock = price * curves.table[:, STOCK]
            return Knapsack(stock, missed, highest, lowest), 1 - self.service_level
        return Knapsack(missed, price * curves.table[:, POINT], lowest, highest), self.budget


Rule = EachPart | Together
