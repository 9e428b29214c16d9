"""Seasonal autoregression, for long series of hours or weeks.

A value is the one a season before, plus a ridge regression on how other recent values differ from
that. The coefficients thus add up to one, so the forecast follows the level. Lags are the last few
periods, and those around one, two and more seasons and long cycles back.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import kernel
from temporal_hts.distributions.errors import Errors
from temporal_hts.distributions.forecast import SEASON, ForecastDistribution
from temporal_hts.models.fit import Fit
from temporal_hts.models.innovations import root_mean_square
from temporal_hts.models.model import Model
from temporal_hts.models.naive import carried
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.smooth import HISTORY_PER_LAG, LEAST_FOR_LOGS, RIDGE

_ROUNDS = 3  # of reweighting


@dataclass(frozen=True, kw_only=True, repr=False)
class Autoregression(Model):
    """A seasonal autoregression, for long series of hours, days or weeks.

    It needs three seasons and more of history, and is fitted to logarithms where it can be.

    Examples:
        >>> th.Autoregression(season_length=3).fit([10, 20, 60] * 20).forecast(3).mean.round()
        array([10., 20., 60.])
    """

    def estimate(self, batch: Batch) -> Fit:
        return _AutoregressionFit(batch)


@cache
def _terms(m: int) -> tuple[Ints, Floats, Floats]:
    """The lags in use, the weights of the base on them, and those of each term less the base."""
    seasons_back = [k * m + i for k in (2, 3, 6, 7) for i in (0, 1)]
    single = [1, 2, 3, m - 1, m + 1, m + 2, *seasons_back, 7 * m - 1]
    means = [range(1, m + 1), range(m + 1, 2 * m + 1)]
    means += [
        range(step + i, last + i + 1, step)
        for step, last in ((m, 7 * m), (7 * m, 14 * m))
        for i in (0, 1)
    ]
    if m == 1:
        single, means = list(range(2, 15)), [range(1, 27), range(1, 53)]
    sets = [[m], *([lag] for lag in single if lag > 0), *map(list, means)]
    lags = np.unique(np.concatenate(sets))
    weights = np.array([np.isin(lags, own) / len(own) for own in sets])
    return lags, weights[0], weights[1:] - weights[0]


@dataclass(frozen=True, eq=False)
class _AutoregressiveErrors(Errors):
    coefficients: Floats
    lags: Ints
    horizon: int

    def __call__(self, shocks: Floats) -> Floats:
        count = len(self.coefficients)
        result = np.zeros((count, self.horizon, shocks.shape[2])) + shocks[:, 1 : self.shocks]
        _recur(self.coefficients, self.lags, np.tile([-1e3, 1e3], (count, 1)), 0, result)
        return result

    @property
    def shocks(self) -> int:
        return 1 + self.horizon


class _AutoregressionFit(Fit):
    def __init__(self, batch: Batch) -> None:
        self.values, self.period, length = batch.values, batch.season_length, batch.values.shape[1]
        least = np.maximum(LEAST_FOR_LOGS * np.nanmean(batch.values, axis=1), 0)
        self.logs = (batch.lowest > least)[:, None]
        z = np.log(batch.values, out=batch.values.copy(), where=self.logs)
        self.lags, base, terms = _terms(self.period)
        reach = (self.lags * (terms != 0)).max(axis=1)
        usable = reach * HISTORY_PER_LAG < batch.observed[:, None]
        filled = carried(z, self.period)
        filled = np.where(np.isnan(filled), np.nanmean(z, axis=1, keepdims=True), filled)
        padded = np.pad(filled, ((0, 0), (self.lags[-1], 0)), "edge")
        start = batch.first + np.maximum((reach * usable).max(axis=1), self.period)
        target = np.where(np.arange(length) >= start[:, None], z, np.nan)
        solved, fitted = _robust_ridge(padded, self.lags, np.vstack([base, terms]), usable, target)
        self.coefficients = base + solved @ terms
        self.spread = root_mean_square(target - fitted, z)[:, None]
        self.recent = padded[:, -self.lags[-1] :].copy()
        low, high = filled.min(axis=1), filled.max(axis=1)
        self.bounds = np.column_stack([2 * low - high, 2 * high - low])
        fitted = self._restored(fitted)
        # Until a season has passed there is nothing to go back to, so the values stand in.
        age = np.arange(length) - batch.first[:, None]
        self.fitted = np.where(age >= self.period, fitted, np.nan)
        self.guess = np.where(age >= 0, fitted, np.nan)

    @property
    def estimates(self) -> Floats:
        return self.guess

    def _restored(self, z: Floats) -> Floats:
        return np.exp(z + np.minimum(self.spread, 1) ** 2 / 2, out=z.copy(), where=self.logs)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        horizon, coefficients, lags = ahead.horizon, self.coefficients, self.lags
        path = np.pad(self.recent, ((0, 0), (0, horizon)))[:, :, None].copy()
        _recur(coefficients, lags, self.bounds, len(self.recent[0]), path)
        mean = self._restored(path[:, -horizon:, 0])
        size = self.spread * np.where(self.logs, mean, 1.0)
        level = np.nanmean(self._restored(self.recent[:, -self.period :]), axis=1, keepdims=True)
        errors = _AutoregressiveErrors(coefficients, lags, horizon).scaled(size)
        return ForecastDistribution(mean, errors, {SEASON: mean - level})

    def summary(self) -> pd.DataFrame:
        return self.table(model="Autoregression")


def _robust_ridge(
    padded: Floats, lags: Ints, terms: Floats, usable: Mask, target: Floats
) -> tuple[Floats, Floats]:
    """The coefficients of all `terms` but the first, which has one, and the fitted values.

    Huber's weights keep holidays from setting the coefficients.
    """
    count, size = usable.shape
    known, fitted = ~np.isnan(target), np.empty_like(target)
    solved, products = np.zeros((count, size)), np.empty((count, size + 1, size + 1))
    n = np.maximum(known.sum(axis=1), 1)
    for step in range(_ROUNDS + 1):
        _products(padded, lags, terms, usable, target, solved, step, fitted, products)
        if step == 0:
            floor = 1e-12 * np.einsum("sii->s", products[:, 1:, 1:]) + 1e-300
        if step < _ROUNDS:
            ridge = (RIDGE * products[:, 0, 0] / n + floor)[:, None, None] * np.eye(size)
            gram = products[:, 1:, 1:]
            moments = products[:, 1:, :1] + gram @ solved[:, :, None]
            solved = np.linalg.solve(gram + ridge, moments)[:, :, 0].copy()
    return solved, fitted


@kernel
def _products(
    padded: Floats,
    lags: Ints,
    terms: Floats,
    usable: Mask,
    target: Floats,
    solved: Floats,
    step: int,
    fitted: Floats,
    products: Floats,
) -> None:
    """The fitted values, and the weighted products of the errors and the terms with each other.

    One series' terms fit in the cache, so it is quicker to make them again in each round.
    """
    length = target.shape[1]
    design, root = np.empty((len(terms), length)), np.empty(length)
    for row in range(len(target)):
        for term in range(len(terms)):
            own, weight = design[term], solved[row, term - 1] if term else 1.0
            for t in range(length):
                own[t] = 0.0
            for i in range(len(lags) if term == 0 or usable[row, term - 1] else 0):
                if terms[term, i] != 0:
                    source, share = padded[row, lags[-1] - lags[i] :], terms[term, i]
                    for t in range(length):
                        own[t] += share * source[t]
            for t in range(length):
                fitted[row, t] = fitted[row, t] + weight * own[t] if term else own[t]
        if step == _ROUNDS:
            continue
        total = count = 0.0
        for t in range(length):
            known = not np.isnan(target[row, t])
            design[0, t] = target[row, t] - fitted[row, t] if known else 0.0
            root[t], total, count = known, total + abs(design[0, t]), count + known
        limit = total / max(count, 1.0) + 1e-300
        for t in range(length if step else 0):
            root[t] *= np.sqrt(limit / max(abs(design[0, t]), limit))
        for term in range(len(terms)):
            for t in range(length):
                design[term, t] *= root[t]
        np.dot(design, design.T, products[row])


@kernel
def _recur(coefficients: Floats, lags: Ints, bounds: Floats, start: int, values: Floats) -> None:
    """From `start` on, add to each value what the earlier ones give. Bounds stop a runaway."""
    for row in range(len(values)):
        for t in range(start, values.shape[1]):
            own = values[row, t]
            for i in range(len(lags)):
                if lags[i] <= t:
                    earlier = values[row, t - lags[i]]
                    for k in range(len(own)):
                        own[k] += coefficients[row, i] * earlier[k]
            for k in range(len(own)):
                own[k] = min(max(own[k], bounds[row, 0]), bounds[row, 1])
