"""Which of its models `Auto` fits to each series."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from temporal_hts.arrays import Mask
from temporal_hts.auto.guard import Guarded
from temporal_hts.auto.pooling import Pool
from temporal_hts.auto.smooth import smooth_fit
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.models.cycles import CYCLES, LEAST_CYCLES
from temporal_hts.models.fit import Adjusted, Fit
from temporal_hts.models.intermittent.chance import trace_chances
from temporal_hts.models.intermittent.classes import INTERVAL_CUT, Demands
from temporal_hts.models.intermittent.sparse import SparseFit
from temporal_hts.models.regression import regressed
from temporal_hts.models.routing import route
from temporal_hts.models.theta import has_season
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.history import (
    BRISK,
    SPARSE_SEASON_SCORE,
    STEADY_DEMANDS,
    STEADY_DISCOUNT,
    STEADY_EVIDENCE,
    STEADY_INTERVAL,
)


def auto_fit(batch: Batch, pool: Pool, aggregate: bool) -> Fit:
    """Fit series whose histories have been read, or sums of them."""
    return Guarded(ClassifiedFit(_routed_fit(batch, pool, aggregate), batch), batch)


class ClassifiedFit(Adjusted):
    """Its summary has each series' demand class, and its forecasts of demand are not negative."""

    def __init__(self, inner: Fit, batch: Batch) -> None:
        super().__init__(inner, inner.values, inner.fitted)
        self.nonnegative = batch.nonnegative

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        return self.inner.predict(ahead).floored(self.nonnegative)

    def summary(self) -> pd.DataFrame:
        table = self.inner.summary()
        table.insert(0, "demand_class", Demands(self.values).classes[table.index])
        return table


class _Widened(Adjusted):
    def __init__(self, inner: Fit, width: float) -> None:
        super().__init__(inner, inner.values, inner.fitted)
        self.width = width

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        own = self.inner.predict(ahead)
        return replace(own, errors=own.errors.scaled(np.array(self.width)))


def _slow(pool: Pool) -> Pool:
    return replace(pool, discount=max(pool.discount, STEADY_DISCOUNT), own=1.0)


def _has_steady_chance(batch: Batch, pool: Pool) -> Mask:
    """Whether a series' waits look like chance alone, though its panel's may foretell a decline."""
    y = batch.values
    scored, odds = ~np.isnan(y) & (np.cumsum(y > 0, axis=1) - (y > 0) > 1), np.zeros(len(y))
    for sign, terms in ((1, _slow(pool)), (-1, pool)):
        chances = trace_chances(y, terms, y.shape[1], float(batch.factor))[0]
        likelihoods = np.where(scored, np.where(y > 0, chances, 1 - chances), 1.0)
        odds += sign * np.log(likelihoods + 1e-12).sum(axis=1)
    return odds > STEADY_EVIDENCE


def _routed_fit(batch: Batch, pool: Pool, aggregate: bool) -> Fit:
    if batch.regressors:
        return regressed(
            batch, partial(_routed_fit, pool=pool, aggregate=aggregate), proportional=True
        )
    demands = Demands(batch.values)
    sparse = (demands.interval >= INTERVAL_CUT) & batch.nonnegative
    if sparse.any():
        sparse[sparse] = ~has_season(batch.take(sparse), SPARSE_SEASON_SCORE)
    frequent = (demands.interval <= STEADY_INTERVAL) & (demands.count >= STEADY_DEMANDS)
    regular = sparse & frequent & (demands.total >= BRISK * demands.periods)
    if batch.season_length in CYCLES:  # a few quiet days or weeks say little of a monthly order
        regular |= sparse & (demands.interval > STEADY_INTERVAL) & (demands.count >= 3)
    if regular.any():
        regular[regular] = _has_steady_chance(batch.take(regular), pool)
    # A long history with few values has had a closed season divided out, and shows no other.
    least = LEAST_CYCLES * batch.season_length * (batch.season_length not in CYCLES)
    plain = ~sparse & (batch.observed < least) & (batch.values.shape[1] - batch.first >= least)

    def smooth(own: Batch) -> Fit:
        return _Widened(smooth_fit(own, aggregate), pool.width)

    return route(
        batch,
        (sparse & ~regular, lambda own: SparseFit(own, pool)),
        (regular, lambda own: SparseFit(own, _slow(pool))),
        (plain, lambda own: smooth(replace(own, season_length=1))),
        (~sparse & ~plain, smooth),
    )
