"""A stockroom with its parts' numbers and forecasts, and the rows that explain its points."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import Frequency
from temporal_hts.inventory.choice import EachPart, Rule
from temporal_hts.inventory.curves import CYCLE, STOCK, Curves
from temporal_hts.inventory.demand import Demand
from temporal_hts.inventory.forecasts import BottomDemand, Fitter, forecast_demand
from temporal_hts.inventory.options import PerPart, StockOptions
from temporal_hts.inventory.parts import PartReader
from temporal_hts.inventory.policy import Policy
from temporal_hts.inventory.quantities import read_span
from temporal_hts.inventory.stockroom import Stockroom
from temporal_hts.io.keys import check_key_names
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.notes import Note
from temporal_hts.panel.launch import implausible_wait
from temporal_hts.panel.panel import Panel

_PLAUSIBLE = 0.95  # the quantile of the coming years' demand, beyond which stock is in excess
_COMING_YEARS = 3
_DORMANT = 0.05  # demands a year
_LEAST_SILENCE = 0.5  # years without demand, before a part can look obsolete


@dataclass(frozen=True, eq=False)
class Stock:
    """All that reorder points are chosen from.

    Attributes:
        parts: A row for each part, and a column for each of its options that was given.
        reach: The least risk of a shortage that will be asked about.
    """

    room: Stockroom
    parts: pd.DataFrame
    demand: Demand
    remarks: list[Note]
    reach: float

    @classmethod
    def of(
        cls,
        panel: Panel,
        options: StockOptions,
        rule: Rule,
        service_level: PerPart | None = None,
        fit: Fitter = BottomDemand.fit,
    ) -> "Stock":
        """`service_level` is each part's own."""
        reader = PartReader(Stockroom(panel, options))
        parts = reader.read(service_level=service_level)
        stock = cls.forecast(reader.room, parts, rule.reach(parts), fit)
        return replace(stock, remarks=[*stock.remarks, *reader.notes])

    @classmethod
    def forecast(
        cls, room: Stockroom, parts: pd.DataFrame, reach: float, fit: Fitter = BottomDemand.fit
    ) -> "Stock":
        price = parts["price"].to_numpy() if "price" in parts else None
        return cls(room, parts, *forecast_demand(room, Policy.of(parts), price, fit), reach)

    @cached_property
    def policy(self) -> Policy:
        return Policy.of(self.parts)

    @cached_property
    def curves(self) -> Curves:
        return self.demand.curves(self.policy, self.reach)

    @cached_property
    def demands(self) -> Demands:
        return Demands(self.room.recorded)

    def points(self, rule: Rule, parts: pd.DataFrame | None = None) -> Floats:
        """Each level of a structure is chosen by itself. `parts` may change what the rule reads."""
        parts = self.parts if parts is None else parts
        levels = self.room.levels
        return np.concatenate([self._chosen(rule, parts, x, self.curves.take(x)) for x in levels])

    def points_alone(self, rule: EachPart) -> Floats:
        """The same without keeping the curves, which take more memory than the history."""
        choose = partial(self._chosen, rule, self.parts)
        return np.concatenate(self.demand.by_block(self.policy, self.reach, choose))

    def _chosen(
        self, rule: Rule, parts: pd.DataFrame, rows: Ints | slice, curves: Curves
    ) -> Floats:
        points = rule.points(curves, parts.iloc[rows], self.demand.whole[rows])
        if isinstance(rule, EachPart) and rule.target == "fill_rate":
            # A share of demand is no aim where hardly any is expected.
            periods = np.maximum(self.policy.take(rows).protection, self.year)
            points[curves.lines * periods < _DORMANT] = 0
        return points

    def basics(self, points: Floats) -> pd.DataFrame:
        times, weights = self.policy.protections()
        mean = self.demand.means(times) @ weights
        classes, new = self.demands.classes, self.demands.periods == 0
        classes[new] = Demands(self.demand.history[new]).classes
        return pd.DataFrame({"demand_class": classes}).assign(
            mean=mean, reorder_point=points, safety_stock=points - mean
        )

    def table(self, points: Floats, rule: Rule, *, explain: bool) -> pd.DataFrame:
        """A row for each part."""
        columns: dict[str, object] = dict(self.basics(points))
        if "on_hand" in self.parts:
            position = self.parts["on_hand"] + self.parts.get("on_order", 0.0)
            columns["order"] = self.policy.orders(points - position.to_numpy())
        if explain:
            columns |= self._reasons(points, rule, columns)
        check_key_names(self.room.keys, list(columns))
        return self.room.labelled(columns)

    def _reasons(self, points: Floats, rule: Rule, known: dict[str, object]) -> dict[str, object]:
        expected, values = self.curves.at(points), self.room.recorded
        last = values.shape[1] - 1 - (values[:, ::-1] > 0).argmax(axis=1)
        dates = pd.Series(self.room.panel.index.take(last)).convert_dtypes()
        given = self.parts.drop(columns=["review_period", "service_level"], errors="ignore")
        columns: dict[str, object] = {
            "expected_service": expected[:, rule.column],
            "expected_stock": expected[:, STOCK],
            "last_demand": dates.where(self.demands.count > 0),
            "obsolete": self.obsolete,
            **{str(name): column for name, column in given.items() if name not in self.room.keys},
        }
        amounts = {"stock_value": expected[:, STOCK]}
        if "on_hand" in self.parts:
            columns["excess"] = excess = self._excess(points)
            amounts |= {"order_value": np.asarray(known["order"]), "excess_value": excess}
        if "price" in self.parts:
            columns |= {name: x * self.parts["price"].to_numpy() for name, x in amounts.items()}
        return columns

    @property
    def year(self) -> float:
        """In periods. Those of undated data are taken for months."""
        grid = self.room.panel.grid
        return Frequency.parse("Y").seconds / grid.frequency.seconds if grid.dated else 12.0

    @cached_property
    def obsolete(self) -> Mask:
        """Whether each part has ended, or has been silent for too long to be chance or a season."""
        own = self.demands
        long = (own.trailing >= _LEAST_SILENCE * self.year) & (own.trailing > 1.5 * own.longest)
        rows = np.flatnonzero(long & (own.count >= 3))
        silent = (own.count > 0) & (own.trailing >= _COMING_YEARS * self.year)
        silent[rows] |= implausible_wait(
            own.trailing[rows], own.count[rows] - 2, own.active[rows] - 2
        )
        return np.asarray(silent | (self.room.remaining == 0))

    def _excess(self, points: Floats) -> Floats:
        """The stock on hand beyond both the coming years' demand and what the policy would hold."""
        span = self.room.options.excess_after
        periods = (
            _COMING_YEARS * self.year
            if span is None
            else read_span(span, self.room.panel.grid, "excess_after")
        )
        excess = self.parts["on_hand"].to_numpy() - points - self.policy.least_order.round(5)
        if not len(rows := np.flatnonzero(excess > 0)):
            return np.zeros(len(points))
        # The lead time may fall in a low season, so later demand is at least the last year's.
        demand, recent = self.demand.take(rows), self.demand.history[rows, -math.ceil(self.year) :]
        usual = np.nansum(recent, axis=1) / np.maximum((~np.isnan(recent)).sum(axis=1), 1)
        seasonal = ~self.obsolete[rows] & (np.isnan(demand.chance[:, 0]) | (demand.later == 0))
        demand = replace(demand, later=np.maximum(demand.later, usual * seasonal))
        curves = demand.curves(Policy.lasting(np.full(len(rows), periods)), 0.01)
        use = curves.points(CYCLE, np.full(len(rows), _PLAUSIBLE), demand.whole)
        result = np.zeros(len(points))
        result[rows] = np.clip(self.parts["on_hand"].to_numpy()[rows] - use, 0, excess[rows])
        return result
