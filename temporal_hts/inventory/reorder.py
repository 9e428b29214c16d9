"""Reorder points that give each part its own service, and quantities for a last-time buy."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Unpack

import numpy as np
import pandas as pd

from temporal_hts.distributions.sampling import check_quantiles
from temporal_hts.errors import InputError
from temporal_hts.inventory.choice import EachPart
from temporal_hts.inventory.curves import CYCLE
from temporal_hts.inventory.options import PerPart, StockOptions, Target
from temporal_hts.inventory.stock import Stock
from temporal_hts.io.keys import check_key_names
from temporal_hts.models.adapters import ModelLike
from temporal_hts.notes import warn_once
from temporal_hts.panel.layout import Data
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import Structure
from temporal_hts.typing import Table

LAST_TIME_QUANTILES = (0.5, 0.8, 0.9, 0.95, 0.99)


def reorder_points(
    data: Data,
    lead_time: PerPart,
    *,
    service_level: PerPart = 0.95,
    target: Target = "cycle",
    explain: bool = False,
    review_period: PerPart = 1,
    lead_time_sd: PerPart | None = None,
    lead_time_unit: str | None = None,
    price: PerPart | None = None,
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
) -> pd.DataFrame:
    """The stock position to which each part should be brought up, for its own service level.

    `th.stock_plan` explains the other options. It gives the same overall service for less money.

    Args:
        service_level: Each part's target, given as `lead_time` is.
        target: "cycle" for the chance of no shortage before an order arrives, or "fill_rate" for
            the share of units met from stock.
        explain: Whether to add the other columns of a stock plan.

    Returns:
        A row for each part: keys, `demand_class`, `mean` (demand over the lead time plus the review
        period), `reorder_point`, `safety_stock` (their difference) and, with `on_hand`, `order`.

    Examples:
        >>> points = th.reorder_points([3, 0, 0] * 20, 2, on_hand=4)
        >>> points[["reorder_point", "order"]]
           reorder_point  order
        0            7.0    3.0
    """
    options, rule = StockOptions.among(locals()), EachPart(target)
    check_explained(options, explain)
    stock = Stock.of(options.panel(data, reading), options, rule, service_level)
    return reorder_table(stock, rule, explain)


def check_explained(options: StockOptions, explain: bool) -> None:
    if options.excess_after is not None and not explain:
        raise InputError("excess_after is of no use without explain=True")


def reorder_table(stock: Stock, rule: EachPart, explain: bool) -> pd.DataFrame:
    warn_once(stock.remarks)
    points = stock.points(rule) if explain else stock.points_alone(rule)
    return stock.table(points, rule, explain=explain)


def last_time_buy(
    data: Data,
    horizon: PerPart,
    *,
    quantiles: Sequence[float] = LAST_TIME_QUANTILES,
    price: PerPart | None = None,
    attributes: Table | None = None,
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
) -> pd.DataFrame:
    """Quantiles of each part's total demand over a long time, for an order that must last it.

    `th.stock_plan` explains the other options.

    Args:
        horizon: Periods of the data or a duration such as "5Y", given as a lead time is.

    Returns:
        A row for each part: keys, `mean`, and a column such as `q0.9` for each quantile.

    Examples:
        >>> th.last_time_buy([1, 0, 0, 1] * 9, 60, quantiles=[0.5, 0.95]).round()
           mean  q0.5  q0.95
        0  30.0  30.0   46.0
    """
    options = StockOptions.among(locals() | {"lead_time": horizon}).lasting(horizon)
    return last_time_table(options.panel(data, reading), options, quantiles)


def last_time_table(
    panel: Panel, options: StockOptions, quantiles: Sequence[float]
) -> pd.DataFrame:
    """The same for data that has been read, and options that are `lasting` the horizon."""
    levels = check_quantiles(quantiles)
    with lead_time_as_horizon():
        stock = Stock.of(panel, options, EachPart("cycle"), max(levels, default=0.5))
    return quantile_table(stock, levels)


@contextmanager
def lead_time_as_horizon() -> Iterator[None]:
    """Errors name the option as the caller of a last-time buy knows it."""
    try:
        yield
    except InputError as error:
        error.args = (re.sub(r"lead_time\b", "horizon", str(error)),)
        raise


def quantile_table(stock: Stock, levels: Sequence[float]) -> pd.DataFrame:
    warn_once(stock.remarks)
    columns = {"mean": stock.demand.means(stock.policy.protection)} | {
        f"q{q}": stock.curves.points(CYCLE, np.full(len(stock.parts), q), stock.demand.whole)
        for q in levels
    }
    check_key_names(stock.room.keys, list(columns))
    return stock.room.labelled(columns)
