"""Regression with exponential smoothing errors.

An additive ETS filter is linear, so the one-step errors of `y - X b` are those of `y` less those of
`X` times `b`. Regressing the first on the second is generalised least squares. A few filters are
tried, and AIC picks one. The model proper is then fitted to what the regressors leave.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.models.decomposition import seasonal_indices, straight_line
from temporal_hts.models.ets.kernels import ALPHA, GAMMA, LEVEL, PHI, SEASON, run_filter
from temporal_hts.models.fit import Fit
from temporal_hts.models.rescaling import Rescaled
from temporal_hts.panel.batch import Ahead, Batch, Regressors
from temporal_hts.panel.usual import ROUNDING, usual_values
from temporal_hts.tuning.smooth import FILTER_ALPHAS, FILTER_GAMMA, REGRESSOR_PRIOR, REGRESSOR_REACH


class _LinearEffects:
    """The effect on each series of the regressors' distance from their usual values.

    A regressor that did not vary, beyond what rounding leaves, has none. One that goes far outside
    its history has the effect that it would have at `REGRESSOR_REACH` times its range.
    """

    def __init__(self, batch: Batch) -> None:
        self.names, seen = list(batch.regressors), ~np.isnan(batch.values)[:, None]
        x = np.where(seen, np.stack(list(batch.regressors.values()), axis=1), np.nan)
        low, high = np.fmin.reduce(x, axis=2), np.fmax.reduce(x, axis=2)
        varies = high - low > ROUNDING * np.maximum(np.abs(low), np.abs(high))
        ranges = np.where(varies, high - low, 0.0)
        self.low, self.high = low - REGRESSOR_REACH * ranges, high + REGRESSOR_REACH * ranges
        usual = [usual_values(name, own, batch.grid) for name, own in batch.regressors.items()]
        self.usual = np.clip(np.column_stack(usual), self.low, self.high)
        distances = np.nan_to_num(x - self.usual[:, :, None]) * varies[:, :, None]
        self.coefficients = _coefficients(batch, np.where(seen, distances, np.nan))

    def each(self, regressors: Regressors) -> Regressors:
        """Each regressor's effect, as series by periods. An unknown value has none."""
        effects = {}
        for i, name in enumerate(self.names):
            x = np.clip(regressors[name], self.low[:, [i]], self.high[:, [i]])
            effects[name] = self.coefficients[:, [i]] * np.nan_to_num(x - self.usual[:, [i]])
        return effects


def regressed(batch: Batch, estimate: Callable[[Batch], Fit], *, proportional: bool = False) -> Fit:
    """Take the regressors' effect out of a batch, `estimate` the rest, and put it back.

    A `proportional` effect on demand is a multiple of its level, so that zeros stay zeros.
    """
    return _RegressionFit(batch, estimate, proportional)


class _RegressionFit(Rescaled):
    def __init__(self, batch: Batch, estimate: Callable[[Batch], Fit], proportional: bool) -> None:
        self.effects, mean = _LinearEffects(batch), np.nanmean(batch.values, axis=1, keepdims=True)
        self.mean = np.where(proportional & batch.nonnegative[:, None] & (mean > 0), mean, np.inf)
        past = self.future(Ahead(0, batch.regressors))
        super().__init__(batch.holding(batch.values), estimate, *past)

    def future(self, ahead: Ahead) -> tuple[Floats, Floats]:
        effect = np.asarray(sum(self.effects.each(ahead.regressors).values()))
        return np.maximum(1 + effect / self.mean, 0), effect * np.isinf(self.mean)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        plain, (ratios, gaps) = self.inner.predict(ahead.only(())), self.future(ahead)
        mean, effects = plain.mean * ratios + gaps, self.effects.each(ahead.regressors)
        total = np.asarray(sum(effects.values()))
        share = np.divide(mean - plain.mean, total, out=np.ones_like(mean), where=total != 0)
        components = {**plain.components, **{name: x * share for name, x in effects.items()}}
        return replace(plain, mean=mean, errors=plain.errors.scaled(ratios), components=components)

    def summary(self) -> pd.DataFrame:
        table = self.inner.summary()
        effects = zip(self.effects.names, self.effects.coefficients[table.index].T, strict=True)
        return table.assign(**{f"effect of {name}": column for name, column in effects})


def _coefficients(batch: Batch, x: Floats) -> Floats:
    """The regressors' coefficients, shrunk toward zero where the evidence is weak."""
    count, size, length = x.shape
    y, n = batch.values, batch.observed
    ranges = np.fmax.reduce(x, axis=2) - np.fmin.reduce(x, axis=2)
    varies = ranges > 0
    ranges = np.where(varies, ranges, np.inf)
    deviation = np.nanstd(y, axis=1)
    deviation = np.where(deviation > 0, deviation, 1.0)[:, None]
    time = np.where(np.isnan(y), np.nan, np.arange(length) / n[:, None])  # lest a trend mislead
    columns = np.concatenate(
        [x / ranges[:, :, None], time[:, None], (y / deviation)[:, None]], axis=1
    )
    best, result = np.full(count, np.inf), np.zeros((count, size))
    seasons = {1, batch.season_length} if (n >= 2 * batch.season_length).any() else {1}
    for period, alpha in product(sorted(seasons), FILTER_ALPHAS):
        errors = _one_step_errors(columns, batch, period, alpha)
        gram = errors @ errors.mT
        noise = gram[:, -1, -1] / n
        for _ in range(3):  # the prior's weight depends on the noise that the fit leaves
            ridge = (noise / REGRESSOR_PRIOR**2 + 1e-10)[:, None, None] * np.eye(size + 1)
            solved = np.linalg.solve(gram[:, :-1, :-1] + ridge, gram[:, :-1, -1:])
            left = errors[:, -1] - (solved.mT @ errors[:, :-1])[:, 0]
            noise = (left * left).sum(axis=1) / n
        used = np.maximum(varies.sum(axis=1), 1)
        spare = n - used - period - 2
        without = gram[:, -1, -1] - gram[:, -2, -1] ** 2 / (gram[:, -2, -2] + 1e-10)
        explained = np.maximum(without - n * noise, 1e-300)
        trust = np.clip(1 - used * n * noise / np.maximum(spare, 1) / explained, 0, 1)  # 1 - 1/F
        score = n * np.log(noise + 1e-12) + 2 * period * n / np.maximum(spare, 1)
        better = (score < best) & (spare > 1) & (n >= 2 * period)
        best[better], result[better] = score[better], (solved[:, :-1, 0] * trust[:, None])[better]
    return np.asarray(result * deviation / ranges)


def _one_step_errors(columns: Floats, batch: Batch, period: int, alpha: float) -> Floats:
    """Pass every column of every series through the same additive filter."""
    y = columns.reshape(-1, columns.shape[2])
    first, count = np.repeat(batch.first, columns.shape[1]), len(y)
    theta = np.zeros((count, SEASON + period))
    theta[:, ALPHA], theta[:, PHI] = alpha, 1.0
    if period > 1:
        theta[:, GAMMA], theta[:, SEASON:] = (
            FILTER_GAMMA,
            seasonal_indices(y, first, period, multiplicative=False),
        )
    indices = np.ascontiguousarray(theta[:, SEASON:])
    theta[:, LEVEL] = straight_line(y, first, indices, round(1 / alpha), multiplicative=False)[0]
    fitted = np.zeros_like(y)
    periods, additive = np.full(count, period), np.zeros(count, bool)
    run_filter(y, first, np.arange(count), theta, periods, additive, np.ones(count), fitted)
    return np.where(np.isnan(y), 0.0, y - fitted).reshape(columns.shape)
