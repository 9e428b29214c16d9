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
from temporal_hts.data.batch import Batch, Regressors
from temporal_hts.models.contract import EFFECT, Adjusted, Ahead, Fit, Outlook
from temporal_hts.models.decomposition import seasonal_indices, straight_line
from temporal_hts.models.ets.kernels import ALPHA, GAMMA, LEVEL, PHI, SEASON, run_filter

_ALPHAS = (0.02, 0.15, 0.5, 0.95)
_GAMMA = 0.02
_PRIOR = 3.0  # the effect of a regressor's whole range, in the series' standard deviations


def regressed(batch: Batch, estimate: Callable[[Batch], Fit]) -> Fit:
    """Take the regressors' effect out of a batch, `estimate` the rest, and put it back."""
    seen = batch.values == batch.values
    x = np.stack(list(batch.regressors.values()), axis=1)
    known = seen[:, None] & (x == x)
    centres = np.where(known, x, 0.0).sum(axis=2) / np.maximum(known.sum(axis=2), 1)
    x = np.nan_to_num(x - centres[:, :, None])
    coefficients = _coefficients(batch, np.where(seen[:, None], x, np.nan))
    effect = (coefficients[:, None] @ x)[:, 0]
    inner = estimate(batch.holding(batch.values - effect))
    return _RegressionFit(inner, effect, list(batch.regressors), coefficients, centres)


class _RegressionFit(Adjusted):
    def __init__(self, inner: Fit, effect: Floats, names: list, coefficients: Floats, centres: Floats) -> None:
        super().__init__(inner, inner.values + effect, inner.fitted + effect)
        self.names, self.coefficients, self.centres = names, coefficients, centres

    def effect(self, regressors: Regressors) -> Floats:
        """The effect of the regressors' distance from their means. An unknown one has none."""
        x = np.stack([regressors[name] for name in self.names], axis=1)
        return np.asarray(self.coefficients[:, None] @ np.nan_to_num(x - self.centres[:, :, None]))[:, 0]

    def outlook(self, ahead: Ahead) -> Outlook:
        outlook = self.inner.outlook(Ahead(ahead.horizon, {}))
        parts = outlook.parts.copy()
        parts[EFFECT] += self.effect(ahead.regressors)
        return replace(outlook, parts=parts)

    def summary(self) -> pd.DataFrame:
        table = self.inner.summary()
        return table.assign(**{f"effect of {name}": self.coefficients[table.index, i] for i, name in enumerate(self.names)})


def _coefficients(batch: Batch, x: Floats) -> Floats:
    """Coefficients of centred regressors, shrunk toward zero where the evidence is weak."""
    count, size, length = x.shape
    y, n = batch.values, batch.observed
    ranges = np.fmax.reduce(x, axis=2) - np.fmin.reduce(x, axis=2)
    varies = ranges > 1e-10 * np.fmax.reduce(np.abs(x), axis=2)
    ranges = np.where(varies, ranges, np.inf)
    deviation = np.nanstd(y, axis=1)
    deviation = np.where(deviation > 0, deviation, 1.0)[:, None]
    time = np.where(y == y, np.arange(length) / n[:, None], np.nan)  # so that no trend is mistaken
    columns = np.concatenate([x / ranges[:, :, None], time[:, None], (y / deviation)[:, None]], axis=1)
    best, result = np.full(count, np.inf), np.zeros((count, size))
    seasons = {1, batch.season_length} if (n >= 2 * batch.season_length).any() else {1}
    for period, alpha in product(sorted(seasons), _ALPHAS):
        errors = _one_step_errors(columns, batch, period, alpha)
        gram = errors @ errors.mT
        noise = gram[:, -1, -1] / n
        for _ in range(3):  # the prior's weight depends on the noise that the fit leaves
            ridge = (noise / _PRIOR**2 + 1e-10)[:, None, None] * np.eye(size + 1)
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
        theta[:, GAMMA], theta[:, SEASON:] = _GAMMA, seasonal_indices(y, first, period, multiplicative=False)
    indices = np.ascontiguousarray(theta[:, SEASON:])
    theta[:, LEVEL] = straight_line(y, first, indices, round(1 / alpha), multiplicative=False)[0]
    fitted = np.zeros_like(y)
    run_filter(y, first, np.arange(count), theta, np.full(count, period), np.zeros(count, bool), np.ones(count), fitted)
    return np.where(y == y, y - fitted, 0.0).reshape(columns.shape)
