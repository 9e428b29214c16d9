"""The Theta method (Assimakopoulos and Nikolopoulos, 2000), as Hyndman and Billah (2003) wrote it.

It is simple exponential smoothing of the seasonally adjusted series, plus a drift of half the slope
of a straight line through it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Mask
from temporal_hts.distributions.forecast import SEASON, TREND, ForecastDistribution
from temporal_hts.errors import check_between
from temporal_hts.metrics import ratio
from temporal_hts.models.decomposition import autocorrelations, seasonal_indices, straight_line
from temporal_hts.models.ets.kernels import ALPHA
from temporal_hts.models.ets.model import ETS, ETSFit
from temporal_hts.models.fit import Fit
from temporal_hts.models.model import Model
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.smooth import CLEAR_SLOPE, FALL, LEAST_DRIFT_PERIODS, RISE

_SMOOTHING = ETS(form="ANN")


@dataclass(frozen=True, kw_only=True, repr=False)
class Theta(Model):
    """The Theta method.

    Attributes:
        theta: The drift is `1 - 1 / theta` of the long-run slope.

    Examples:
        >>> th.Theta().fit(range(10, 110, 10)).forecast(3).mean.round()
        array([105., 110., 115.])
    """

    theta: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between("theta", self.theta, 1, np.inf)

    def estimate(self, batch: Batch) -> Fit:
        return _ThetaFit(batch, lambda slope, _: (1 - 1 / self.theta) * slope)


@dataclass(frozen=True, kw_only=True, repr=False)
class Drift(Model):
    """Theta with nearly all of a clear rise, and little of a fall or of a slope within the noise.

    Demand grows by a share of itself and cannot fall below zero, so a rise lasts and a fall slows.

    Examples:
        >>> th.Drift().fit([range(20, 220, 20), range(200, 0, -20)]).forecast(2).mean.round()
        array([[219., 238.],
               [ 15.,  10.]])
    """

    def estimate(self, batch: Batch) -> Fit:
        return _ThetaFit(batch, _lasting_slope)


def _lasting_slope(slope: Floats, adjusted: Batch) -> Floats:
    n, variance = adjusted.observed, np.nanvar(adjusted.values, axis=1)
    explained = slope**2 * (n * n - 1) / 12
    noise = CLEAR_SLOPE * np.maximum(variance - explained, 0) / np.maximum(n - 2, 1)
    clear = np.nan_to_num(ratio(explained, explained + noise))
    clear *= n * adjusted.factor >= LEAST_DRIFT_PERIODS
    return np.asarray(slope * clear * np.where(slope > 0, RISE, FALL))


def has_season(batch: Batch, score: float = 1.645) -> Mask:
    """Whether the autocorrelation at the seasonal lag is over `score` standard errors.

    The default is the Theta method's own test, at 90%.
    """
    period, n = batch.season_length, batch.observed
    if period == 1 or (n < 2 * period).all():
        return np.zeros(len(batch), bool)
    r = autocorrelations(batch.values, period)
    limit = score * np.sqrt((1 + 2 * (r[:, :-1] ** 2).sum(axis=1)) / n)
    return np.asarray((np.abs(r[:, -1]) > limit) & (n >= 2 * period))


class _ThetaFit(Fit):
    def __init__(self, batch: Batch, drift: Callable[[Floats, Batch], Floats]) -> None:
        y, first = batch.values, batch.first
        self.values, self.seasonal = y, has_season(batch)
        period = batch.season_length if self.seasonal.any() else 1
        # Seasons by position in the batch: ratios for positive series, and gaps for the others.
        self.ratios, self.gaps = np.ones((len(y), period)), np.zeros((len(y), period))
        for positive, indices in ((True, self.ratios), (False, self.gaps)):
            if (rows := self.seasonal & ((batch.lowest > 0) == positive)).any():
                own = seasonal_indices(y[rows], first[rows], period, multiplicative=positive)
                indices[rows] = np.take_along_axis(
                    own, (np.arange(period) - first[rows, None]) % period, axis=1
                )
        ratios, gaps = self._seasons(0, y.shape[1])
        adjusted = batch.holding((y - gaps) / ratios, 1)
        self.smoothing = ETSFit(_SMOOTHING, adjusted)
        self.notes = self.smoothing.notes
        self.alpha = self.smoothing.members.theta[:, ALPHA, None]
        slope = straight_line(
            adjusted.values, first, np.zeros((len(y), 1)), y.shape[1], multiplicative=False
        )[2]
        self.drift = (drift(slope, adjusted) * (batch.observed > 2))[:, None]
        # The smoothed level lags a steady drift by this many periods.
        age = np.maximum(np.arange(y.shape[1] + 1) - first[:, None], 0)
        lag = -np.expm1(np.log1p(-self.alpha) * age) / self.alpha
        self.fitted = (self.smoothing.fitted + self.drift * lag[:, :-1]) * ratios + gaps
        self.lag = lag[:, -1:].copy()

    def _seasons(self, start: int, stop: int) -> tuple[Floats, Floats]:
        if self.ratios.shape[1] == 1:
            return self.ratios, self.gaps
        season = np.arange(start, stop) % self.ratios.shape[1]
        return self.ratios[:, season], self.gaps[:, season]

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        length, smooth = self.values.shape[1], self.smoothing.predict(ahead)
        ratios, gaps = self._seasons(length, length + ahead.horizon)
        trend = self.drift * (np.arange(ahead.horizon) + self.lag)
        mean = (smooth.mean + trend) * ratios + gaps
        # The drift might as well be none, or the whole slope.
        errors = smooth.errors.scaled(ratios).widened(np.abs(trend) * ratios)
        season = mean - smooth.mean - trend
        return ForecastDistribution(mean, errors, {TREND: trend, SEASON: season})

    def summary(self) -> pd.DataFrame:
        return self.table(
            model="Theta", alpha=self.alpha[:, 0], drift=self.drift[:, 0], seasonal=self.seasonal
        )
