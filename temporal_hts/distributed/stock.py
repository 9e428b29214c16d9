"""Reorder points, stock plans and last-time buys on Dask."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.auto.model import Auto
from temporal_hts.distributed.results import Result, lazy_frame
from temporal_hts.distributed.rows import DaskData
from temporal_hts.distributed.stages import learned, own_level
from temporal_hts.distributed.table import PartitionedTable, check_keys
from temporal_hts.distributed.tasks import shared, task
from temporal_hts.distributions.sampling import check_quantiles
from temporal_hts.inventory.choice import EachPart, Rule, Together
from temporal_hts.inventory.forecasts import BottomDemand, needed_horizon
from temporal_hts.inventory.options import Measure, PerPart, StockOptions, Target
from temporal_hts.inventory.parts import PartReader
from temporal_hts.inventory.plan import StockPlan, check_priced
from temporal_hts.inventory.policy import Policy
from temporal_hts.inventory.reorder import (
    LAST_TIME_QUANTILES,
    check_explained,
    lead_time_as_horizon,
    quantile_table,
    reorder_table,
)
from temporal_hts.inventory.stock import Stock
from temporal_hts.inventory.stockroom import Stockroom
from temporal_hts.io.keys import match_keys
from temporal_hts.models.adapters import ModelLike, as_model
from temporal_hts.models.naive import Naive
from temporal_hts.notes import warn_once
from temporal_hts.panel.batch import Batch
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import Structure
from temporal_hts.typing import Table


def reorder_points(
    data: DaskData,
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
) -> dd.DataFrame:
    """`th.reorder_points` of a Dask frame, or of the Parquet files at a path. It needs `keys`.

    Examples:
        >>> import dask.dataframe as dd
        >>> sales = dd.read_csv("examples/synthetic_sales.csv")
        >>> len(th.distributed.reorder_points(sales, 2, keys=["store", "item"]))
        6
    """
    options, rule = StockOptions.among(locals()), EachPart(target)
    check_explained(options, explain)
    make = partial(reorder_table, rule=rule, explain=explain)
    return _tables(_read(data, options, reading), options, rule, service_level, make)


def stock_plan(
    data: DaskData,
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
) -> StockPlan:
    """`th.stock_plan` of a Dask frame, or of the Parquet files at a path. It needs `keys`.

    The workers fit the series. The plan is then made in this process, and holds their history.

    Examples:
        >>> import dask.dataframe as dd
        >>> sales = dd.read_csv("examples/synthetic_sales.csv")
        >>> len(th.distributed.stock_plan(sales, 2, price=10, keys=["store", "item"]).to_frame())
        6
    """
    options, rule = StockOptions.among(locals()), Together(measure, service_level, budget)
    check_priced(options)
    plan = StockPlan(_whole_stock(_read(data, options, reading), options, rule), rule)
    warn_once(plan.remarks)
    return plan


def last_time_buy(
    data: DaskData,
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
) -> dd.DataFrame:
    """`th.last_time_buy` of a Dask frame, or of the Parquet files at a path. It needs `keys`.

    Examples:
        >>> import dask.dataframe as dd
        >>> sales = dd.read_csv("examples/synthetic_sales.csv")
        >>> len(th.distributed.last_time_buy(sales, "2Y", keys=["store", "item"]))
        6
    """
    options = StockOptions.among(locals() | {"lead_time": horizon}).lasting(horizon)
    levels, table = check_quantiles(quantiles), _read(data, options, reading)
    make = partial(quantile_table, levels=levels)
    with lead_time_as_horizon():
        return _tables(table, options, EachPart("cycle"), max(levels, default=0.5), make)


def _read(data: DaskData, options: StockOptions, reading: Mapping[str, Any]) -> PartitionedTable:
    return PartitionedTable(data, options.reading(reading), options.lifecycle)


def _tables(
    table: PartitionedTable,
    options: StockOptions,
    rule: EachPart,
    service_level: PerPart,
    make: Callable[[Stock], pd.DataFrame],
) -> dd.DataFrame:
    """A table for each partition, unless the options link parts to one another."""
    if any(x is not None for x in (options.price, options.structure, options.lifecycle)):
        frame = make(_whole_stock(table, options, rule, service_level))
        return lazy_frame([shared(Result(frame))], frame.head(0))
    room = Stockroom(table.outline, options)
    parts = PartReader(room).read(service_level=service_level)
    horizon, reach = needed_horizon(room, Policy.of(parts)), rule.reach(parts)

    def fit(room: Stockroom, _: int, protection: Floats, summed: bool) -> BottomDemand:
        return BottomDemand.fit(room, horizon, protection, summed)

    def result(panel: Panel, options: StockOptions, parts: pd.DataFrame) -> Result:
        room, parts = Stockroom(panel, options), parts.reset_index(drop=True)
        return Result(make(Stock.forecast(room, parts, reach, fit)))

    example = table.outline.outline(room.keys.head(1))  # which shows the columns
    example.values, example.regressors = np.ones((1, example.grid.length)), {}
    meta = result(example, StockOptions(lead_time=0, model=Naive()), parts.head(1)).frame.head(0)
    ready = shared(_for_partitions(table, room))
    results = [
        task(result, panel, ready, shared(parts.iloc[rows]), among=len(table))
        for panel, rows in zip(table.panels, table.rows, strict=True)
    ]
    return lazy_frame(results, meta)


def _whole_stock(
    table: PartitionedTable, options: StockOptions, rule: Rule, service_level: PerPart | None = None
) -> Stock:
    """All the parts in this process, with their series fitted where they lie."""

    def fit(room: Stockroom, horizon: int, protection: Floats, summed: bool) -> BottomDemand:
        def own_fit(
            panel: Panel, options: StockOptions, keys: pd.DataFrame, protection: Floats
        ) -> tuple[BottomDemand, Ints]:
            own = Stockroom(panel, options)
            rows = match_keys(keys, own.keys)
            return BottomDemand.fit(own, horizon, protection[rows], summed), rows

        given = map(shared, (_for_partitions(table, room), room.panel.keys, protection))
        return BottomDemand.joined(*zip(*dask.compute(*table.each(own_fit, *given)), strict=True))

    return Stock.of(table.gathered(regressors=True).compute(), options, rule, service_level, fit)


def _for_partitions(table: PartitionedTable, room: Stockroom) -> StockOptions:
    """The options with which a partition's series are fitted as those of `room` would be."""
    check_keys(room.options, room.panel)
    model = Auto() if room.options.model is None else as_model(room.options.model)
    lifecycle = table.lifecycle(table.outline)
    options = replace(room.options, structure=None, at=None, lifecycle=lifecycle, whole_panel=False)

    def seen(panel: Panel, options: StockOptions) -> Batch:
        return own_level(Stockroom(panel, options).panel, options, model, 1)

    return replace(options, model=learned(table, model, seen, shared(options)))
