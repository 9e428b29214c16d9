"""Seasons too long for a model to learn period by period: the year of days or weeks, and the week
of hours.

The pattern is read where it shows best, against a moving average of whole cycles. Each of its
harmonics is kept as far as it stands out from the differences between cycles (a Wiener filter), so
a slow swing stays smooth, a sharp yearly peak stays sharp, and noise is dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import kernel
from temporal_hts.errors import check_between
from temporal_hts.models.adapters import ModelLike
from temporal_hts.models.cycles import CYCLES, LEAST_CYCLES
from temporal_hts.models.decomposition import moving_average, season_means
from temporal_hts.models.fit import Fit
from temporal_hts.models.model import PlanNeeds
from temporal_hts.models.rescaling import Rescaled
from temporal_hts.models.routing import route
from temporal_hts.models.wrapper import Wrapper
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.panel.buckets import bucket_means, first_observed
from temporal_hts.panel.launch import implausible_wait
from temporal_hts.tuning.smooth import (
    CYCLE_RECENCY,
    EMPTY_EVIDENCE,
    LEAST_EMPTY_CYCLES,
    MOST_CYCLES,
    NOISE_MARGIN,
    RECENT_CYCLES,
)

SHORTEST_CYCLE = 4  # periods, that have harmonics to compare


@dataclass(frozen=True, repr=False)
class LongSeason(Wrapper):
    """Any model, fitted to what is left once a long seasonal cycle is taken out.

    Attributes:
        cycle: Its length in periods. By default a year of days or weeks, or a week of hours.

    Examples:
        >>> th.LongSeason(th.Naive(), cycle=4).fit([10, 20, 30, 20] * 4).forecast(4).mean.round()
        array([10., 20., 30., 20.])
    """

    model: ModelLike
    cycle: float | None = None

    takes_regressors = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cycle is not None:
            check_between("cycle", self.cycle, SHORTEST_CYCLE, 1e6)

    def estimate(self, batch: Batch) -> Fit:
        season, estimate = batch.season_length, self.inner.run
        if self.cycle is not None:
            season, cycle = season if season < self.cycle - 1 else 1, self.cycle
        elif season in CYCLES:
            season, cycle = CYCLES[season]
        else:
            return estimate(batch)
        seen = batch.values.shape[1] - batch.first >= LEAST_CYCLES * cycle
        return route(
            batch,
            (seen, lambda own: _LongSeasonFit(own, estimate, season, cycle)),
            (~seen, lambda own: estimate(replace(own, season_length=season))),
        )

    @property
    def plan_needs(self) -> PlanNeeds:
        return self.inner.plan_needs._replace(long_season=False)


class _LongSeasonFit(Rescaled):
    def __init__(
        self, batch: Batch, estimate: Callable[[Batch], Fit], season: int, cycle: float
    ) -> None:
        self.length, self.cycle = batch.values.shape[1], cycle
        self.ratio = batch.nonnegative[:, None]
        width = 1 if cycle % season == 0 else season  # a year is read from weeks, not from days
        self.profile = _profile(batch.values, self.ratio, cycle, width)
        super().__init__(batch, estimate, *self._at(np.arange(self.length)), season)

    def _at(self, positions: Ints) -> tuple[Floats, Floats]:
        size = self.profile.shape[1]
        pattern = self.profile[
            :, np.rint((positions - self.length) / self.cycle * size).astype(int) % size
        ]
        return np.maximum(1 + pattern * self.ratio, 0), pattern * ~self.ratio

    def future(self, ahead: Ahead) -> tuple[Floats, Floats]:
        return self._at(self.length + np.arange(ahead.horizon))


def _profile(y: Floats, ratio: Mask, cycle: float, width: int) -> Floats:
    """The pattern over one cycle from the origin, as a share of the level or as a gap from it."""
    table = _departures(y, ratio, cycle, width)
    bins = table.shape[2]
    size = round(cycle) if width > 1 else bins
    harmonics = _shrunk_harmonics(table)
    # A bin's mean belongs to its middle, and not to its first period.
    shift = np.exp(-2j * np.pi * np.arange(harmonics.shape[1]) * (size / bins - 1) / 2 / size)
    return np.asarray(np.fft.irfft(harmonics * shift, size) * size / bins)


def _departures(y: Floats, ratio: Mask, cycle: float, width: int) -> Floats:
    """Series by cycles by bins of `width` periods: how each departs from the moving average."""
    length, bins = y.shape[1], round(cycle / width)
    cycles = min(int(np.ceil(length / cycle)), MOST_CYCLES)
    starts = length + np.rint(
        (np.arange(-cycles * bins, 0) + 0.5) * cycle / bins - width / 2
    ).astype(int)
    starts = np.minimum(starts, length - width)
    means = np.full((len(y), len(starts)), np.nan)
    inside = starts >= 0
    means[:, inside] = bucket_means(y, starts[inside], starts[inside] + width)
    if width > 1 and np.isnan(y).any():  # a week that lacks its Saturday is no quiet week
        pattern = np.where(ratio, season_means(y, width), 1.0)
        usual = np.where(~np.isnan(y), pattern[:, np.arange(length) % width], np.nan)
        means[:, inside] /= np.maximum(
            bucket_means(usual, starts[inside], starts[inside] + width), 1e-9
        ) / pattern.mean(axis=1, keepdims=True)
    trend = moving_average(means, first_observed(means), bins)
    with np.errstate(all="ignore"):
        departures = (means - trend) / np.where(ratio, np.where(trend > 0, trend, np.nan), 1.0)
    return np.asarray(departures.reshape(len(y), cycles, bins))


def _shrunk_harmonics(table: Floats) -> NDArray[np.complex128]:
    """Those of the mean cycle, each times the share of its power that is not noise."""
    seen = ~np.isnan(table)
    weights = seen * CYCLE_RECENCY ** np.arange(table.shape[1])[::-1, None]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    table = np.where(seen, table, 0.0)
    mean = (table * weights).sum(axis=1)
    degrees = np.maximum(seen.sum(axis=1) - 1, 0).mean(axis=1, keepdims=True)
    scatter = _smoothed((np.abs(np.fft.rfft((table - mean[:, None]) * seen)) ** 2).sum(axis=1))
    noise = scatter * (weights**2).sum(axis=1).mean(axis=1, keepdims=True)
    noise *= (1 + NOISE_MARGIN / np.maximum(degrees, 0.1)) / np.maximum(degrees, 1e-9)
    signal = np.fft.rfft(mean)
    power = _smoothed(np.abs(signal) ** 2)
    gain = np.clip(1 - noise / np.maximum(power, 1e-300), 0, 1)
    gain[:, 0] = 0.0
    return np.asarray(signal * gain * (degrees >= 0.5))  # half of the bins must be seen twice


def _smoothed(power: Floats) -> Floats:
    """Each harmonic's power, averaged with its neighbours'."""
    padded = np.pad(power[:, 1:], ((0, 0), (2, 1)), "edge")
    return np.asarray((padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]) / 4)


def closed_seasons(batch: Batch) -> Mask:
    """Series by seasons, by position in the batch: those in which it never sells, beyond chance."""
    period = CYCLES.get(batch.season_length, (batch.season_length,))[0]
    closed = np.zeros((len(batch), period), bool)
    rows = np.flatnonzero((batch.lowest == 0) & (batch.highest > 0))
    if period > 1 and len(rows):
        closed[rows] = never_sold(batch.values[rows], period)
    return closed


def never_sold(y: Floats, period: int) -> Mask:
    """Series by seasons: those without a sale, beyond chance, while on sale or of late."""
    sales, seen = np.zeros((2, 2, len(y), period))
    _count_sales(y, RECENT_CYCLES * max(period, 7), sales, seen)
    quiet = (sales == 0) & (seen >= LEAST_EMPTY_CYCLES)
    window, row, season = np.nonzero(quiet)
    sold, open_periods = (x.sum(axis=2)[window, row] for x in (sales, seen * ~quiet))
    wait = np.floor(EMPTY_EVIDENCE * seen[quiet])
    quiet[window, row, season] = implausible_wait(wait, sold, open_periods)
    return np.asarray(quiet.any(axis=0))


@kernel
def _count_sales(y: Floats, recent: int, sales: Floats, seen: Floats) -> None:
    """By season, from about the first sale to about the last, and over the `recent` end of that."""
    period = sales.shape[2]
    for row in range(len(y)):
        first, last = 0, y.shape[1] - 1
        while first < last and not y[row, first] > 0:
            first += 1
        while first < last and not y[row, last] > 0:
            last -= 1
        stop = min(last + period, y.shape[1])
        for window in range(2):
            start = max(first - period + 1, (last - recent) * window, 0)
            season = start % period
            for t in range(start, stop):
                sales[window, row, season] += y[row, t] > 0
                seen[window, row, season] += not np.isnan(y[row, t])
                season = season + 1 if season + 1 < period else 0
