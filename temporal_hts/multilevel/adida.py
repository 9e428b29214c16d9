"""Aggregation for intermittent demand: ADIDA at one bucket size, and IMAPA at many."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.distributions.errors import Sum
from temporal_hts.distributions.forecast import SEASON, ForecastDistribution
from temporal_hts.errors import MAX_HORIZON, InputError, check_choice, check_count
from temporal_hts.metrics import ratio
from temporal_hts.models.adapters import ModelLike
from temporal_hts.models.decomposition import season_means
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.fit import Fit
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.models.intermittent.croston import CROSTON, SBA_RULE, CrostonFit, candidates
from temporal_hts.models.intermittent.rates import rate_distribution
from temporal_hts.models.model import Model
from temporal_hts.models.naive import MeanFit
from temporal_hts.models.routing import placed, route
from temporal_hts.models.wrapper import Wrapper
from temporal_hts.multilevel.buckets import LevelFit, even_edges, learned_at, level_season
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Ahead, Batch

_LEAST_DEMANDS = 4  # of a level in IMAPA


@dataclass(frozen=True, kw_only=True, repr=False)
class ADIDA(Wrapper):
    """Aggregate, forecast and disaggregate (Nikolopoulos et al., 2011).

    Attributes:
        model: The model of the buckets. By default, simple exponential smoothing.
        factor: Periods to a bucket. "auto" is each series' mean interval between demands. In
            `th.reorder_points`, "lead_time" is each part's lead time plus the review period.
        overlapping: Fit each of the phase-shifted series of buckets, and average them.
        disaggregation: "equal", or "seasonal" to follow the history's seasonal pattern.
        learned: Filled in by `learn`: the model of each bucket size, if it learns.

    Examples:
        >>> th.ADIDA(factor=3).fit([0, 0, 6, 6, 0, 0] * 4).forecast(2).mean
        array([2., 2.])
    """

    model: ModelLike = ETS(form="ANN", alpha=0.15)
    factor: int | Ints | Literal["auto", "lead_time"] = "auto"
    overlapping: bool = False
    disaggregation: Literal["equal", "seasonal"] = "equal"
    learned: Mapping[int, Model] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("overlapping", self.overlapping, (False, True))
        check_choice("disaggregation", self.disaggregation, ("equal", "seasonal"))
        if isinstance(self.factor, str):
            check_choice("factor", self.factor, ("auto", "lead_time"))
        elif not isinstance(self.factor, np.ndarray):
            check_count("factor", self.factor, most=MAX_HORIZON)

    def learn(self, batch: Batch) -> Model:
        finest = self.inner.learn(batch) if self.inner.learns else self.inner
        if not finest.learns:
            return replace(self, model=finest)
        cleaned, length = finest.clean(batch).batch, batch.values.shape[1]
        factors = np.unique(self._factors(cleaned, Demands(cleaned.values))[0]).tolist()
        season = 1 if self.disaggregation == "seasonal" else batch.season_length
        learned = {
            k: learned_at(finest, cleaned, even_edges(length, k), k, level_season(season, k))
            for k in factors
        }
        return replace(self, model=finest, learned=learned)

    @property
    def learns(self) -> bool:
        return self.inner.learns

    def _factors(self, batch: Batch, demands: Demands) -> tuple[Ints, Mask]:
        """Each series' bucket size, and whether it is too short for the one that is wanted."""
        if isinstance(self.factor, np.ndarray):  # one for each of the caller's series
            wanted = self.factor[batch.ids]
        elif self.factor == "lead_time":
            raise InputError("factor='lead_time' is for th.reorder_points. Here, give the number")
        elif self.factor == "auto":
            wanted = np.rint(np.nan_to_num(demands.interval, posinf=1))
        else:
            wanted = np.full(len(batch), self.factor)
        factors = np.clip(wanted, 1, demands.periods).astype(np.int64)
        return factors, factors < wanted

    def estimate(self, batch: Batch) -> Fit:
        demands = Demands(batch.values)
        factors, short = self._factors(batch, demands)
        sizes = {
            k: (factors == k, self.learned.get(k, self.inner)) for k in np.unique(factors).tolist()
        }
        seasonal = self.disaggregation == "seasonal"
        fit = _BucketsFit(batch, demands, sizes, self.overlapping, seasonal)
        detail = "too short for the bucket, so a smaller one is used"
        fit.notes = [*fit.notes, *noted("fallback", detail, short)]
        return fit


@dataclass(frozen=True, kw_only=True, repr=False)
class IMAPA(Model):
    """The mean of forecasts from many bucket sizes (Petropoulos and Kourentzes, 2015).

    At each size the demand class picks the method: simple exponential smoothing if every bucket has
    demand, Croston's if `cv2 <= 2 - 1.5 * adi`, and otherwise SBA. A size needs four demands.

    Attributes:
        largest: The largest bucket. By default, each series' longest interval between demands.
        alpha: The smoothing, or None to choose it.

    Examples:
        >>> th.IMAPA().fit([0, 0, 6] * 8).forecast(2).mean.round()
        array([2., 2.])
    """

    largest: int | None = None
    alpha: float | None = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        candidates("alpha", self.alpha)
        if self.largest is not None:
            check_count("largest", self.largest)

    def estimate(self, batch: Batch) -> Fit:
        demands = Demands(batch.values)
        largest = self.largest or np.maximum(demands.longest, demands.leading) + 1
        largest = np.minimum(largest, demands.periods // _LEAST_DEMANDS) * (
            demands.count >= _LEAST_DEMANDS
        )
        model, largest = _ByClass(alpha=self.alpha, factor=batch.factor), np.maximum(largest, 1)
        sizes = {k: (largest >= k, model) for k in range(1, largest.max() + 1)}
        return _BucketsFit(batch, demands, sizes, False, False)


@dataclass(frozen=True, kw_only=True, repr=False)
class _ByClass(Model):
    alpha: float | None
    factor: float  # of the finest level, which is fitted however few its demands

    def estimate(self, batch: Batch) -> Fit:
        demands = Demands(batch.values)
        # With a demand in every period, Croston's method is simple exponential smoothing.
        plain = (demands.interval == 1) | (demands.variation <= 2 - 1.5 * demands.interval)
        used = (demands.count >= _LEAST_DEMANDS) | (batch.factor == self.factor)
        rules = np.where(plain, CROSTON, SBA_RULE)[used]
        return route(batch, (used, lambda own: CrostonFit(own, rules, self.alpha, self.alpha)))


class _BucketsFit(Fit):
    """The mean, over the bucket sizes of which a series is a member, of forecasts per period."""

    def __init__(
        self,
        batch: Batch,
        demands: Demands,
        sizes: Mapping[int, tuple[Mask, Model]],
        overlapping: bool,
        seasonal: bool,
    ) -> None:
        self.values, length = batch.values, batch.values.shape[1]
        self.plain, self.demands = MeanFit(batch), demands
        # A seasonal profile takes the place of the base model's season, which would count twice.
        self.profile = (
            season_means(batch.values, batch.season_length) if seasonal else np.ones((1, 1))
        )
        self.profile /= self.profile.mean(axis=1, keepdims=True)
        self.levels: list[tuple[Ints, int, LevelFit]] = []
        for k, (member, model) in sizes.items():
            own = batch.take(member)
            own = replace(own, season_length=1) if seasonal else own
            finest = model.run(own) if k == 1 else MeanFit(own)
            for phase in range(k if overlapping else 1):
                edges, season = even_edges(length, k, phase), level_season(own.season_length, k)
                fit = LevelFit(model, own, finest, edges, k, season, least=1, label=f"factor {k}")
                self.levels.append((np.flatnonzero(member), phase, fit))
        self.notes = [
            note.moved(rows) for rows, phase, fit in self.levels if phase == 0 for note in fit.notes
        ]

    def _mean(self, pieces: list[Floats]) -> Floats:
        rows, stack = np.concatenate([rows for rows, _, _ in self.levels]), np.concatenate(pieces)
        summing = sparse.csc_array(
            (np.ones(len(rows)), rows, np.arange(len(rows) + 1)), (len(self.values), len(rows))
        )
        known = ~np.isnan(stack)
        return ratio(summing @ np.where(known, stack, 0.0), summing @ known)

    def _season(self, start: int, stop: int) -> Floats:
        return self.profile[:, np.arange(start, stop) % self.profile.shape[1]]

    @cached_property
    def fitted(self) -> Floats:  # type: ignore[override]
        length, pieces = self.values.shape[1], []
        for rows, phase, level in self.levels:
            spread = np.repeat(level.fit.fitted / level.factor, int(level.factor), axis=1)
            pieces.append(np.full((len(rows), length), np.nan))
            pieces[-1][:, length - phase - spread.shape[1] : length - phase] = spread
        return self._mean(pieces) * self._season(0, length)

    @property
    def estimates(self) -> Floats:
        return np.where(np.isnan(self.fitted), self.plain.fitted, self.fitted)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        length, demands = self.values.shape[1], self.demands
        pieces = [
            level.per_period(ahead, phase, components=False) for _, phase, level in self.levels
        ]
        flat, plain = self._mean(pieces), self.plain
        if np.isnan(flat).any():  # gaps left no bucket
            flat = np.where(np.isnan(flat), plain.mean, flat)
        mean = flat * self._season(length, length + ahead.horizon)
        distribution = rate_distribution(
            mean, 1 / demands.interval, demands.variation, demands.periods, demands.count
        )
        # A series with negative values is not made of sizes and chances.
        if (signed := (plain.batch.lowest < 0)[:, None]).any():
            errors = distribution.errors.scaled(np.where(signed, 0.0, 1.0))
            errors = Sum((errors, plain.predict(ahead).errors.scaled(np.where(signed, 1.0, 0.0))))
            distribution = replace(distribution, errors=errors)
        return replace(distribution, components={SEASON: mean - flat})

    def summary(self) -> pd.DataFrame:
        table = placed([(rows, fit.summary()) for rows, phase, fit in self.levels if phase == 0])
        return table if len(table) else self.plain.summary()
