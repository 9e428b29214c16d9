"""Reorder points chosen together, so that each unit of money meets as much demand as it can."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError
from temporal_hts.inventory.choice import Together
from temporal_hts.inventory.curves import LINES, STOCK, UNITS
from temporal_hts.inventory.options import Measure, PerPart, StockOptions
from temporal_hts.inventory.parts import PartReader
from temporal_hts.inventory.replay import Replay, replayed
from temporal_hts.inventory.stock import Stock
from temporal_hts.inventory.summaries import totals_by
from temporal_hts.metrics import ratio
from temporal_hts.models.adapters import ModelLike
from temporal_hts.notes import noted, notes_frame, warn_once
from temporal_hts.panel.layout import Data
from temporal_hts.panel.panel import PanelOptions
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import Structure
from temporal_hts.typing import Columns, FilePath, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def stock_plan(
    data: Data,
    lead_time: PerPart,
    *,
    price: PerPart,
    service_level: float = 0.95,
    budget: float | None = None,
    measure: Measure = "lines",
    weight: PerPart | None = None,
    least_service: PerPart | None = None,
    review_period: PerPart = 1,
    lead_time_sd: PerPart | None = None,
    lead_time_unit: str | None = None,
    pack: PerPart | None = None,
    minimum_order: PerPart | None = None,
    on_hand: PerPart | None = None,
    on_order: PerPart | None = None,
    present: PerPart | None = None,
    excess_after: float | str | None = None,
    attributes: Table | None = None,
    defaults: Mapping[str, float | str] | None = None,
    lifecycle: Table | None = None,
    structure: Structure | None = None,
    at: Hashable = None,
    model: ModelLike | None = None,
    future: Table | None = None,
    holidays: Holidays | None = None,
    events: Table | None = None,
    closed: Closed | None = None,
    ignore: Ignored | None = None,
    **reading: Unpack[PanelOptions],
) -> "StockPlan":
    """Choose all reorder points together, for the least value of stock on hand.

    Args:
        data: A `Panel`, bare numbers, or a table or file that `Panel` reads.
        lead_time: Periods of the data or a duration such as "45D". Like every number of a part, it
            is one for all, the name of a column, or a Series or mapping by key.
        price: Of a unit. It also informs the forecast, where a panel shows that dear parts differ.
        service_level: The share of all demand that is to be met from stock.
        budget: In place of that target, the most for the sum of price times reorder point.
        measure: "lines" counts the periods with demand that are met in full, "units" the units
            met, and "value" their value.
        weight: Criticality: how many times a part's demand counts in the service.
        least_service: A floor under a part's own service.
        review_period: The time between reviews. Zero is continuous review.
        lead_time_sd: The standard deviation of the lead time.
        lead_time_unit: The period, such as "D", of plain numbers for those two.
        pack, minimum_order: An order is at least the minimum, and a whole number of packs.
        on_hand, on_order: Today's stock, less backorders, and open orders. They give each `order`.
        present: The reorder points in use. A part keeps its own unless a change is worth making.
        excess_after: Stock that would outlast this time is in excess. By default it is "3Y".
        attributes: A second table with keys, whose columns the options may name.
        defaults: What fills the blanks of an option, as in `{"lead_time": "60D", "price": 10}`.
        lifecycle: A table of keys and any of `start`, `end`, `replaces`, `like` and `scale`.
        structure: Sums over keys, as in "part/site". Each level is planned as if it alone held the
            stock. Stock at several levels at once is not optimised.
        at: The one level of the structure to plan, such as "part".
        model: By default, `Auto`.
        future, holidays, events, closed, ignore: As in `th.forecast`.
        reading: The options of `Panel`.

    Examples:
        >>> usage, stock = "examples/synthetic_parts.csv", "examples/synthetic_stock.csv"
        >>> plan = th.stock_plan(usage, "45D", price="price", attributes=stock)
        >>> plan.summary()["service"].round(2).tolist()
        [0.95]
    """
    options, rule = StockOptions.among(locals()), Together(measure, service_level, budget)
    check_priced(options)
    plan = StockPlan(Stock.of(options.panel(data, reading), options, rule), rule)
    warn_once(plan.remarks)
    return plan


def check_priced(options: StockOptions) -> None:
    if options.price is None:
        raise InputError("A stock plan needs each part's price. For the fewest units, pass price=1")


class StockPlan:
    """Reorder points for all parts, with what they cost and what they are expected to give.

    Examples:
        >>> plan = th.stock_plan("examples/synthetic_parts.csv", 2, price=10, budget=5000)
        >>> bool(plan.summary()["point_value"][0] <= 5000)
        True
    """

    def __init__(self, stock: Stock, rule: Together) -> None:
        self.stock, self.rule, self.points = stock, rule, stock.points(rule)
        free = (stock.parts["price"] == 0).to_numpy()
        detail = "has a price of zero, so it is stocked as if it cost nothing"
        self.remarks = [*stock.remarks, *noted("price", detail, free)]

    def to_frame(self) -> pd.DataFrame:
        """A row for each part: the columns of `th.reorder_points`, and those that explain them."""
        return self._frame.copy()

    def summary(self, by: Columns = ()) -> pd.DataFrame:
        """Service and money for all parts, and before that for each value of the columns `by`.

        `service` is the one that was asked for, with any weights. `line_fill`, `fill_rate` and
        `value_fill` are the unweighted shares of lines, units and value that are met.
        """
        frame, curves, price = self._frame, self.stock.curves, self.stock.parts["price"].to_numpy()
        amounts = {"parts": 1, "stocked": self.points > 0}
        expected = curves.at(self.points)
        kinds = {
            "service": (self._shares, self.rule.column),
            "line_fill": (curves.lines, LINES),
            "fill_rate": (curves.units, UNITS),
            "value_fill": (curves.units * price, UNITS),
        }
        for name, (demand, column) in kinds.items():
            amounts |= {name: demand * expected[:, column], f"all {name}": demand}
        amounts |= {"stock_value": frame["stock_value"], "point_value": price * self.points}
        if "order" in frame:
            amounts |= {"on_hand_value": price * frame["on_hand"].clip(lower=0)}
            amounts |= {"orders": frame["order"] > 0} | dict(frame[["order_value", "excess_value"]])
        if "present" in frame:
            now = curves.at(np.nan_to_num(frame["present"].to_numpy()))
            amounts |= {
                "present_service": self._shares * now[:, self.rule.column],
                "all present_service": self._shares,
                "present_stock_value": price * now[:, STOCK],
            }
        within = ["group"] * (self.stock.room.groups is not None)
        labels = [frame, PartReader(self.stock.room).attributes]
        table = totals_by(pd.DataFrame(amounts), labels, within, by)
        for name in [name for name in amounts if f"all {name}" in amounts]:
            table[name] = ratio(table[name], table.pop(f"all {name}"))
        return table

    def curve(self) -> pd.DataFrame:
        """What other targets would cost: `service`, `stock_value` and `point_value`, rising."""
        stock = self.stock

        def curve(rows: Ints) -> pd.DataFrame:
            table = self.rule.curve(stock.curves.take(rows), stock.parts.iloc[rows])
            groups = stock.room.groups
            return table if groups is None else table.assign(group=groups[rows[0]])

        return pd.concat(map(curve, stock.room.levels), ignore_index=True)

    def nearby_curve(self) -> pd.DataFrame:
        """The stretch of the curve that pictures show. Its far end would flatten all the rest."""
        curve, risk = self.curve(), 1 - self.summary()["service"].fillna(1).max()
        near = curve["service"].between(min(0.5, 1 - 2 * risk), 1 - risk / 8)
        return curve[near] if near.sum() > 2 else curve

    def replay(self, holdout: int, *, refit: int | str | None = None, seed: int = 0) -> Replay:
        """What plans made in this way would have achieved in the last periods. See `th.replay`."""
        return replayed(self.stock.room, [(self.rule, None)], holdout, refit, seed)

    def plot(self) -> "Figure":
        """The curve of service against the value of stock, with this plan on it."""
        from temporal_hts.plots.stock import plot_stock_plan

        return plot_stock_plan(self)

    def report(self, path: FilePath, replay: Replay | None = None) -> None:
        """Write a web page that opens with the money, service, today's orders and excess."""
        from temporal_hts.reports.stock import stock_report

        stock_report(self, path, replay)

    def to_excel(self, path: FilePath, replay: Replay | None = None) -> None:
        """Write a workbook of the parts, summary, orders, excess, curve, any replay, and notes."""
        from temporal_hts.reports.stock import stock_workbook

        stock_workbook(self, path, replay)

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or changed, by part."""
        return notes_frame(self.remarks, self.stock.room.keys)

    @cached_property
    def _frame(self) -> pd.DataFrame:
        return self.stock.table(self.points, self.rule, explain=True)

    @cached_property
    def _shares(self) -> Floats:
        return self.rule.shares(self.stock.curves, self.stock.parts)

    def __repr__(self) -> str:
        return f"<StockPlan>\n{self.summary().round(3).to_string(index=False)}"
