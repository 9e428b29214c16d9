"""From a model's forecasts of the bottom series to the `Demand` of a stockroom's parts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from temporal_hts.arrays import Array, Floats, Ints
from temporal_hts.auto.model import Auto
from temporal_hts.distributions.errors import Errors, unit_shocks
from temporal_hts.distributions.forecast import LEVEL
from temporal_hts.hierarchy.history import Sums
from temporal_hts.inventory.demand import Demand
from temporal_hts.inventory.policy import Policy, is_whole
from temporal_hts.inventory.stockroom import Stockroom
from temporal_hts.models.adapters import ModelLike, as_model
from temporal_hts.models.fitted import Forecast
from temporal_hts.models.intermittent.chance import price_effect
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.models.intermittent.sizes import Sizes, SizeTerms, with_prices
from temporal_hts.models.intermittent.sparse import (
    LEAST_SERIES,
    SparsePrior,
    sparse_sample,
    typical_sizes,
)
from temporal_hts.models.model import Model
from temporal_hts.multilevel.adida import ADIDA
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Batch
from temporal_hts.planning.known import Known

_RARE_EXCESS = 0.2  # units by which the mean size may exceed the forecast's, with no fewer demands
_MOST_PERIODS = 730  # that are forecast, as the variances of totals cost their square
_FURTHEST_PRICE = 5.0  # from the usual, in its logarithm


@dataclass(frozen=True, eq=False)
class BottomDemand:
    """What is kept of the bottom series' forecasts. Arrays have a row for each series.

    Attributes:
        totals: The fields of `Demand` that come straight from a forecast.
        series: The `recorded` values that the model was given. For a structure, also its
            `estimates` of them, the totals of the `effects`, and the share of time `on_sale`.
    """

    totals: dict[str, Array]
    series: dict[str, Array]
    pool: SparsePrior
    notes: list[Note]

    @classmethod
    def fit(cls, room: Stockroom, horizon: int, protection: Floats, summed: bool) -> "BottomDemand":
        """Forecast the stockroom's panel. `summed` says whether upper nodes will be made of it."""
        options, on_sale = room.options, np.ones((len(room.panel), 1))
        forecast = options.forecast(_model(options.model, protection), room.panel, horizon)
        if room.life is not None:
            on_sale = room.life.multipliers(horizon)
            forecast.distribution = forecast.distribution.multiplied({LEVEL: on_sale})
        source, distribution = forecast.source, forecast.distribution
        series = {"recorded": source.batch.values}
        if summed:
            effects = sum(distribution.effects.values(), np.zeros_like(distribution.mean))
            series["estimates"] = source.layout.clock.restore(source.fit.estimates)
            series["effects"] = _running(effects)
            series["on_sale"] = on_sale.mean(axis=1)
        pool = getattr(source.model, "pool", None) or SparsePrior()
        return cls(_totals(forecast), series, pool, forecast.remarks)

    @classmethod
    def joined(cls, pieces: Sequence["BottomDemand"], rows: Sequence[Ints]) -> "BottomDemand":
        """Those of a panel's partitions, each at its `rows`."""
        order = np.argsort(np.concatenate(rows))
        totals, series = (
            {name: np.concatenate([own[name] for own in arrays])[order] for name in arrays[0]}
            for arrays in ([x.totals for x in pieces], [x.series for x in pieces])
        )
        notes = [note.moved(own) for x, own in zip(pieces, rows, strict=True) for note in x.notes]
        notes = [note for note in notes if note.kind != "read"]  # which is of one partition
        return cls(totals, series, pieces[0].pool, notes)

    @property
    def horizon(self) -> int:
        return int(self.totals["mean"].shape[1] - 1)


Fitter: TypeAlias = Callable[[Stockroom, int, Floats, bool], BottomDemand]  # as `BottomDemand.fit`


def forecast_demand(
    room: Stockroom, policy: Policy, price: Floats | None, fit: Fitter
) -> tuple[Demand, list[Note]]:
    """The demand of a stockroom's parts, and notes on them.

    An upper node's mean is the sum of its series', with all their effects and life cycles. Its
    errors are those of a model of its summed history, which shows how the series move together.
    """
    uppers, protection = room.sums.shape[0], np.ones(len(room.panel))
    protection[room.bottom] = policy.protection[uppers:]
    bottom = fit(room, needed_horizon(room, policy), protection, uppers > 0)
    totals = bottom.totals
    if room.groups is not None:
        totals = {name: x[room.bottom] for name, x in totals.items()}
    if uppers:
        upper = _upper_totals(room, bottom, policy.protection[:uppers])
        totals = {name: np.concatenate([upper[name], x]) for name, x in totals.items()}
    history, whole, pool = totals["history"], totals["whole"], bottom.pool
    dearness, frequency = np.zeros(len(room)), np.ones(len(room))
    terms: SizeTerms = pool
    if price is not None and (price > 0).any():
        logs = np.log(np.where(price > 0, price, np.nan))
        dearness = np.nan_to_num(logs - np.nanmean(logs)).clip(-_FURTHEST_PRICE, _FURTHEST_PRICE)
        if len(rows := _sparse_parts(room, bottom.series["recorded"])) >= LEAST_SERIES:
            terms = with_prices(history[rows], whole[rows], dearness[rows], pool)
            frequency = price_effect(history[rows], pool, dearness[rows])(dearness)
    # A forecast's size is shrunk against one huge order, so it is under the mean of a lumpy part's.
    sizes, typical = Sizes.of(history, whole, terms, dearness), typical_sizes(history)
    size = np.maximum(typical, sizes.mean * typical / (typical + _RARE_EXCESS * whole + 1e-300))
    demand = Demand(
        **totals,
        later=totals["mean"][:, -1] / bottom.horizon,
        remaining=room.remaining,
        size=np.where(typical > 0, size, sizes.mean) / frequency,
        sizes=sizes,
    )
    return demand, _on_parts(bottom.notes, room)


def needed_horizon(room: Stockroom, policy: Policy) -> int:
    """It covers a late order too, but regressors are asked for only over the usual lead time."""
    return horizon_of(policy.protection + 3 * policy.lead_sd * (not room.panel.regressors))


def _sparse_parts(room: Stockroom, recorded: Floats) -> Ints:
    """The parts from which the effect of prices is learned."""
    panel, place = room.panel, np.full(len(room.panel), -1)
    place[room.bottom] = room.sums.shape[0] + np.arange(len(room.bottom))
    batch = Batch(recorded, panel.season_length, panel.keys, np.arange(len(panel)))
    rows = place[sparse_sample(batch, Demands(recorded))]
    return np.asarray(rows[rows >= 0])


def horizon_of(times: Floats) -> int:
    """The periods to forecast. Beyond them, their mean rate is carried on."""
    return min(max(1, math.ceil(times.max())), _MOST_PERIODS)


def _model(given: ModelLike | None, protection: Floats) -> Model:
    model = (Auto() if given is None else as_model(given)).for_stock()
    if isinstance(model, ADIDA) and isinstance(model.factor, str) and model.factor == "lead_time":
        return replace(model, factor=np.maximum(np.ceil(protection), 1))
    return model


def _totals(forecast: Forecast) -> dict[str, Array]:
    """The fields of `Demand` that come straight from a forecast."""
    source, distribution = forecast.source, forecast.distribution
    count, recorded = len(source.batch), source.batch.values
    whole = is_whole(recorded)
    history = np.maximum(source.layout.clock.restore(source.fit.values), 0)
    np.rint(history, out=history, where=whole[:, None])
    return {
        "history": history,
        "whole": whole,
        "mean": _running(np.maximum(distribution.mean, 0)),
        "deviation": _deviations(distribution.errors, *distribution.mean.shape),
        "chance": np.broadcast_to(distribution.shape.chance, (count, 2)),
        "tails": np.broadcast_to(distribution.shape.tails, (count, 1))[:, 0],
    }


def _upper_totals(room: Stockroom, bottom: BottomDemand, protection: Floats) -> dict[str, Array]:
    totals, series = bottom.totals, bottom.series
    # A predecessor's history is also its successor's, and must count once.
    sums = room.sums.multiply(series["on_sale"]).tocsr()
    panel = room.panel.outline(room.keys.iloc[: sums.shape[0]])
    values = np.nan_to_num(Sums.of(sums, totals["history"], series["estimates"]).totals)
    values[room.sums @ ~np.isnan(totals["history"]) == 0] = np.nan
    counts = abs(room.sums) @ ~totals["whole"] + (room.sums != room.sums.rint()).sum(axis=1) == 0
    panel.values, panel.regressors = np.where(counts[:, None], np.rint(values), values), {}
    own = _totals(Known().forecast(_model(room.options.model, protection), panel, bottom.horizon))
    mean = np.maximum(room.sums @ totals["mean"], 0)
    disagreement = own["mean"] - mean + room.sums @ series["effects"]
    return own | {"mean": mean, "deviation": np.hypot(own["deviation"], disagreement)}


def _running(values: Floats) -> Floats:
    """The totals over 0, 1, 2... periods."""
    return np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))


def _deviations(errors: Errors, count: int, horizon: int) -> Floats:
    """Those of the totals over 0, 1, 2... periods."""
    variances = np.zeros((count, horizon + 1))
    for shocks in unit_shocks(errors.shocks, 8 * count * horizon):
        loadings = errors(shocks)
        for step in range(1, horizon):
            loadings[:, step] += loadings[:, step - 1]
        variances[:, 1:] += np.einsum("sik,sik->si", loadings, loadings)
    return np.sqrt(variances)


def _on_parts(notes: list[Note], room: Stockroom) -> list[Note]:
    """Notes on the bottom series, as notes on those of them that are parts."""
    if room.groups is None:
        return notes
    if len(room.bottom):
        return [note.moved(room.sums.shape[0] + np.argsort(room.bottom)) for note in notes]
    return [note for note in notes if note.series is None]
