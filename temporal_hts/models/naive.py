"""The benchmarks that every other method has to beat."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.distributions.forecast import SEASON, ForecastDistribution
from temporal_hts.metrics import known_mean
from temporal_hts.models.fit import Fit
from temporal_hts.models.innovations import innovations, root_mean_square
from temporal_hts.models.model import Model
from temporal_hts.models.routing import route
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Ahead, Batch


@dataclass(frozen=True, kw_only=True, repr=False)
class Naive(Model):
    """The last value.

    Examples:
        >>> th.Naive().fit([3, 5, 4]).forecast(2).mean
        array([4., 4.])
    """

    def estimate(self, batch: Batch) -> Fit:
        return _NaiveFit(batch, 1)


@dataclass(frozen=True, kw_only=True, repr=False)
class SeasonalNaive(Model):
    """The last value of the same season.

    Examples:
        >>> th.SeasonalNaive(season_length=2).fit([3, 5, 4, 6]).forecast(3).mean
        array([4., 6., 4.])
    """

    def estimate(self, batch: Batch) -> Fit:
        period = batch.season_length
        able = (batch.values.shape[1] - batch.first >= period) & (period > 1)
        reason = "too short for a season" if period > 1 else "there is no season"
        return route(
            batch,
            (able, lambda b: _NaiveFit(b, period)),
            (~able, lambda b: _naive_instead(b, reason)),
        )


def _naive_instead(batch: Batch, reason: str) -> Fit:
    fit = _NaiveFit(batch, 1)
    fit.notes = [Note("fallback", f"{reason}, so Naive is used", np.arange(len(batch)))]
    return fit


class _NaiveFit(Fit):
    def __init__(self, batch: Batch, period: int) -> None:
        self.values, self.period = batch.values, period
        length = self.values.shape[1]
        latest = carried(self.values, period)
        self.fitted = np.full_like(latest, np.nan)
        self.fitted[:, period:] = latest[:, : length - period]
        self.last = latest[:, length - period :]
        if np.isnan(self.last).any():  # a season that was never observed
            self.last = np.where(np.isnan(self.last), carried(self.values, 1)[:, -1:], self.last)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        mean = self.last[:, np.arange(ahead.horizon) % self.period]
        spread = root_mean_square(self.values - self.fitted, self.values)[:, None]
        errors = innovations(spread, np.zeros(ahead.horizon), gamma=1.0, period=self.period)
        level = self.last.mean(axis=1, keepdims=True)
        return ForecastDistribution(mean, errors, {SEASON: mean - level})

    def summary(self) -> pd.DataFrame:
        return self.table(model="Naive" if self.period == 1 else "SeasonalNaive")


class MeanFit(Fit):
    """The mean of each series."""

    def __init__(self, batch: Batch) -> None:
        self.values, self.batch = batch.values, batch

    @cached_property
    def mean(self) -> Floats:
        return known_mean(self.values)[:, None]

    @cached_property
    def fitted(self) -> Floats:  # type: ignore[override]
        return np.where(
            np.arange(self.values.shape[1]) < self.batch.first[:, None], np.nan, self.mean
        )

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        mean = np.repeat(self.mean, ahead.horizon, axis=1)
        spread = root_mean_square(self.values - self.mean, self.values)[:, None]
        lasting = np.broadcast_to(spread / np.sqrt(self.batch.observed)[:, None], mean.shape)
        return ForecastDistribution(mean, innovations(spread, lasting))

    def summary(self) -> pd.DataFrame:
        return self.table(model="Mean")


def carried(y: Floats, period: int) -> Floats:
    """Each missing value replaced by the last one of its season."""
    source = np.where(~np.isnan(y), np.arange(y.shape[1]), -1)
    for season in range(period):
        np.maximum.accumulate(source[:, season::period], axis=1, out=source[:, season::period])
    return np.where(source < 0, np.nan, np.take_along_axis(y, source, axis=1))
