"""Reorder points tried on demand that they were not set from."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.compute.threads import in_turn
from temporal_hts.distributions.sampling import generator
from temporal_hts.errors import InputError, check_count
from temporal_hts.evaluation.windows import held_out_regressors
from temporal_hts.inventory.choice import EachPart, Rule, Together
from temporal_hts.inventory.forecasts import horizon_of
from temporal_hts.inventory.options import Measure, PerPart, StockOptions, Target
from temporal_hts.inventory.parts import PartReader
from temporal_hts.inventory.policy import Policy
from temporal_hts.inventory.quantities import read_span
from temporal_hts.inventory.simulation import MEASURES, simulate
from temporal_hts.inventory.stock import Stock
from temporal_hts.inventory.stockroom import Stockroom
from temporal_hts.inventory.summaries import totals_by
from temporal_hts.io.keys import check_key_names, match_keys
from temporal_hts.io.table import as_list
from temporal_hts.metrics import ratio
from temporal_hts.models.adapters import ModelLike
from temporal_hts.panel.ignored import ignored_periods
from temporal_hts.panel.layout import Data, Layout
from temporal_hts.panel.origins import rolling_origins
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.panel.regressors import future_regressors
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import Structure
from temporal_hts.typing import Columns, FilePath, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PRESENT = "present"

Run = tuple[Rule, PerPart | None]  # a rule, and each part's own service level if it takes one

_VALUED = {"stock_value": "stock", "demand_value": "demand", "purchases": "bought"}


def replay(
    data: Data,
    lead_time: PerPart,
    *,
    holdout: int,
    refit: int | str | None = None,
    service_level: PerPart = 0.95,
    target: Target | None = None,
    measure: Measure | None = None,
    budget: float | None = None,
    present: PerPart | None = None,
    seed: int = 0,
    price: PerPart | None = None,
    weight: PerPart | None = None,
    least_service: PerPart | None = None,
    review_period: PerPart = 1,
    lead_time_sd: PerPart | None = None,
    lead_time_unit: str | None = None,
    pack: PerPart | None = None,
    minimum_order: PerPart | None = None,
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
) -> "Replay":
    """Set reorder points before the last `holdout` periods, and run the stock through those.

    Unmet demand waits. The orders on their way at the start are those that replace the demand just
    before it. `th.stock_plan` explains the other options.

    Args:
        refit: The periods, or a duration, after which the points are set anew from what is then
            known, with those in use as `present`. By default they are set once.
        service_level: A target, or a list of targets to compare.
        target: As in `th.reorder_points`, which sets the points unless the next two say otherwise.
        measure, budget: With either of these, the points are those of `th.stock_plan`.
        present: The reorder points in use, which are replayed as a rival.
        seed: That of random lead times, and of when in a period its demand comes.
        future: The regressors' values after the data's last period. Until then they are known.

    Examples:
        >>> run = th.replay("examples/synthetic_parts.csv", 2, holdout=12, refit=3, price=10)
        >>> run.summary().columns.tolist()[:4]
        ['service_level', 'parts', 'cycle_service', 'fill_rate']
    """
    options = StockOptions.among(locals())
    levels = list(service_level) if isinstance(service_level, list | tuple) else [service_level]
    runs = read_runs(options, levels, target, measure, budget)
    return replayed(Stockroom(options.panel(data, reading), options), runs, holdout, refit, seed)


def read_runs(
    options: StockOptions,
    levels: Sequence[PerPart],
    target: Target | None,
    measure: Measure | None,
    budget: float | None,
) -> list[Run]:
    if not levels or (budget is not None and len(levels) > 1):
        raise InputError("A replay needs a budget, or one or more service levels")
    if measure is None and budget is None:
        if options.weight is not None or options.least_service is not None:
            raise InputError("weight and least_service are for a stock plan. Name its measure too")
        return [(EachPart(target or "cycle"), level) for level in levels]
    if target is not None:
        raise InputError("target is for each part, and measure or budget for all. Give one kind")
    if options.price is None:
        raise InputError("Points that are chosen together need each part's price")
    return [(Together(measure or "lines", level, budget), None) for level in levels]  # type: ignore[arg-type]


def replayed(
    room: Stockroom, runs: Sequence[Run], holdout: int, refit: int | str | None, seed: int
) -> "Replay":
    grid, rng, reader = room.panel.grid, generator(seed), PartReader(room)
    start = rolling_origins(grid.length, check_count("holdout", holdout), windows=1)[0].test.start
    step = holdout if refit is None else round(read_span(refit, grid, "refit"))
    if step < 1:
        raise InputError(f"refit must be at least one period of the data, not {refit!r}")
    ignored_periods(room.options.ignore, room.panel)  # so that a wrong key is refused
    settings = [reader.read(service_level=level) for _, level in runs]
    parts, policy = settings[0], Policy.of(settings[0])
    reach = min(rule.reach(own) for (rule, _), own in zip(runs, settings, strict=True))
    points = np.full((len(runs) + (PRESENT in parts), len(room), holdout), np.nan)
    first = [pd.DataFrame(index=range(len(room))) for _ in runs]
    known = _with_future(room, math.ceil(policy.protection.max()) + 1)
    for origin in in_turn(range(0, holdout, step), "replaying"):
        stock, rows = _as_it_was(room, known, parts, start + origin, reach)
        for run, ((rule, _), own) in enumerate(zip(runs, settings, strict=True)):
            own = own.iloc[rows].drop(columns=PRESENT, errors="ignore")
            if origin:
                own = own.assign(present=points[run, rows, origin])
            chosen = stock.points(rule, own)
            points[run, rows, origin:] = chosen[:, None]
            table = stock.basics(chosen).set_axis(rows).reindex(range(len(room)))
            first[run] = first[run].fillna(table) if origin else table
    planned = ~np.isnan(points[0, :, -1])
    labels: list[dict[str, object]] = [
        {"service_level": own.get("service_level", _level(rule))}
        for (rule, _), own in zip(runs, settings, strict=True)
    ]
    if PRESENT in parts:
        present = parts[PRESENT].fillna(0.0).to_numpy()
        points[-1] = np.where(np.isnan(points[0]), np.nan, present[:, None])
        first.append(
            first[0].assign(reorder_point=present, safety_stock=present - first[0]["mean"])
        )
        labels = [{"points": "planned"} | own for own in labels]
        labels.append({"points": PRESENT, "service_level": np.nan})
    outcomes = simulate(room.recorded[planned], points[:, planned], policy.take(planned), rng)
    tables = []
    for run, (table, label) in enumerate(zip(first, labels, strict=True)):
        table = table.assign(**label)[planned].assign(
            **dict(zip(MEASURES, outcomes[:, run], strict=True)),
            changes=(np.abs(np.diff(points[run, planned], axis=1)) > 0).sum(axis=1),
        )
        if "price" in parts:
            table = table.assign(**{k: table[x] * parts["price"] for k, x in _VALUED.items()})
        check_key_names(room.keys, list(table.columns))
        tables.append(
            room.labelled(dict(table.reindex(range(len(room)))))[planned].astype(table.dtypes)
        )
    attributes = pd.concat([reader.attributes()[planned]] * len(tables), ignore_index=True)
    targets = np.repeat(np.arange(len(tables)), planned.sum())
    return Replay(pd.concat(tables, ignore_index=True), attributes, targets)


def _level(rule: Rule) -> float:
    return rule.service_level if isinstance(rule, Together) and rule.budget is None else np.nan


def _with_future(room: Stockroom, horizon: int) -> Panel:
    """The outline of the panel, with regressors that go on as far as `future` gives them."""
    panel, future = room.panel, room.options.future
    known = panel.outline(panel.keys)
    known.regressors = panel.regressors
    if future is not None:
        layout = Layout(panel.keys, panel.grid.length, panel=panel)
        ahead = future_regressors(future, list(panel.regressors), layout, horizon, needed=False)
        known.regressors = {
            name: np.hstack([x, np.broadcast_to(ahead[name], (len(x), horizon))])
            for name, x in panel.regressors.items()
        }
    return known


def _as_it_was(
    room: Stockroom, known: Panel, parts: pd.DataFrame, origin: int, reach: float
) -> tuple[Stock, Ints]:
    """The stockroom as it would have been forecast at `origin`, and its parts' rows in `room`."""
    options = replace(room.options, whole_panel=False)
    past = Stockroom(room.data.window(slice(0, origin))[0], options)
    rows = match_keys(room.keys, past.keys)
    own = parts.iloc[rows].reset_index(drop=True)
    horizon = horizon_of(Policy.of(own).protection)
    series = match_keys(room.panel.keys, past.panel.keys)
    past.options = replace(options, future=held_out_regressors(known, series, origin, horizon))
    return Stock.forecast(past, own, reach), rows


class Replay:
    """What the reorder points achieved.

    Attributes:
        parts: A row for each part and target. It has the first reorder point and the number of its
            `changes`; the `cycles`, `lines` and `demand`, and how much of each was served from
            stock; the mean `stock` at the end of a period; and the `orders` and the units `bought`.
            With prices, it has `stock_value`, `demand_value` and `purchases`.

    Examples:
        >>> run = th.replay("examples/synthetic_parts.csv", 2, holdout=12)
        >>> run.summary("demand_class")["demand_class"].iloc[-1]
        '<all>'
    """

    def __init__(self, parts: pd.DataFrame, attributes: pd.DataFrame, targets: Ints) -> None:
        self.parts, self._attributes = parts, attributes
        # Where each part has its own level, the run is known by their mean.
        own = parts["service_level"].groupby(targets)
        self._levels = own.transform("mean").where(
            own.transform("nunique") > 1, own.transform("first")
        )

    def summary(self, by: Columns = ()) -> pd.DataFrame:
        """Service, stock and buying for each target, and before that for each value of `by`.

        `by` names keys, columns of `parts`, or other columns of the data or of `attributes`.
        """
        parts, valued = self.parts, [name for name in _VALUED if name in self.parts]
        within = [name for name in ("points", "service_level", "group") if name in parts]
        amounts = parts[[*MEASURES, "changes", *valued]].assign(parts=1)
        labels = (
            parts if "service_level" in as_list(by) else parts.assign(service_level=self._levels)
        )
        sums = totals_by(amounts, [labels, self._attributes], within, by)
        table = sums.drop(columns=amounts.columns).assign(
            parts=sums["parts"],
            cycle_service=ratio(sums["served_cycles"], sums["cycles"]),
            fill_rate=ratio(sums["served"], sums["demand"]),
            stock=sums["stock"],
            line_fill=ratio(sums["served_lines"], sums["lines"]),
            orders=sums["orders"].astype(np.int64),
        )
        return table.join(sums[valued])

    def plot(self) -> "Figure":
        """Stock held against service achieved."""
        from temporal_hts.plots.stock import plot_service

        return plot_service(self)

    def to_excel(self, path: FilePath) -> None:
        """Write a workbook of the summary and of each part's outcome."""
        from temporal_hts.reports.stock import replay_workbook

        replay_workbook(self, path)

    def __repr__(self) -> str:
        return f"<Replay>\n{self.summary().round(3).to_string(index=False)}"
