"""By how much a plan's ranges should be wider or narrower, going by its errors at earlier origins.

For each series and band of rows, the mean absolute error that was found is set against the one that
the plan's distribution states. The logarithm of that ratio is noisy, so it is shrunk: a band's
toward its level's, a series' toward its group's, and a group's toward the model.
"""

from dataclasses import dataclass

import numpy as np

from temporal_hts.arrays import Array, Floats
from temporal_hts.planning.earlier import BIN_WIDTH, BINS, EarlierErrors, bands_of
from temporal_hts.planning.specification import Specification

# Standard deviations of logarithms, chosen on development windows: how wrong a group's ranges tend
# to be, how far a series departs from its group and a band from its level, and how far the stand-in
# misleads however long the history is.
_GROUP, _SERIES, _BAND, _STAND_IN = 0.45, 0.15, 0.25, 0.1
_OUTLYING = 0.3  # the share of a squared departure that is added to its prior variance
_SHARED_LUCK = 0.3  # the share of its noise that averaging over a group's series cannot remove
_MOST = np.log(4.0)
_EIGHTY = 1.606  # half of a normal 80% range, in mean absolute errors


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a block's earlier errors showed.

    Attributes:
        logs: Series by `Bands`: the logarithm of the factor on the errors.
        sums: Groups by levels by three: over the series that were calibrated, their number, the
            share of earlier errors within the model's 80% range, and the mean of `logs`.
    """

    logs: Array
    sums: Floats

    @classmethod
    def of(cls, spec: Specification, earlier: EarlierErrors, stated: Floats) -> "Calibration":
        """`stated` is the mean absolute error by the model, as series by rows."""
        bands = bands_of(spec.timeline)
        with np.errstate(all="ignore"):
            found = np.log(earlier.size / (bands.means @ stated.T).T)
        known = np.isfinite(found) & np.isfinite(earlier.noise)
        found = np.where(known, np.clip(found, -2 * _MOST, 2 * _MOST), 0.0)
        noise = np.where(known, earlier.noise.astype(np.float64), np.inf)
        groups = [slice(None)] if spec.structure is None else spec.structure.spans
        logs, sums = np.zeros(found.shape), np.zeros((len(groups), len(spec.timeline.levels), 3))
        for level in np.unique(bands.level):
            for group, rows in enumerate(groups):
                own = rows, slice(*np.searchsorted(bands.level, [level, level + 1]))
                seen = known[own].any(axis=1)
                if not seen.any():
                    continue
                shrunk = _shrunk(found[own][seen], noise[own][seen], spec.structure is not None)
                logs[own][seen] = shrunk = np.clip(shrunk, -_MOST, _MOST)
                weights = (known[own] * bands.sizes[own[1]])[seen]
                bins = _EIGHTY / BIN_WIDTH / np.exp(_mean(found[own][seen], weights, 1))
                covered = _share_under(earlier.percents[rows, level][seen], bins[:, 0])
                sums[group, level] = seen.sum(), covered.sum(), _mean(shrunk, weights, 1).sum()
        return cls(logs.astype(np.float32), sums)

    def factors(self, spec: Specification) -> Floats:
        """Series by rows."""
        return np.asarray(
            np.exp(bands_of(spec.timeline).between @ self.logs.T.astype(np.float64)).T
        )


def _shrunk(found: Floats, noise: Floats, pooled: bool) -> Floats:
    """The logarithms of one group and level, as series by bands.

    Series that no structure links are not `pooled`, so that none depends on those planned with it.
    """
    weights = 1 / (noise + _BAND**2)
    level, level_noise = _mean(found, weights, 1), noise.min(axis=1, keepdims=True)
    if not pooled:
        trusted = _toward_zero(level, _SERIES, level_noise + _STAND_IN**2)
        return trusted + _toward_zero(found - level, _BAND, noise)
    luck = _SHARED_LUCK + (1 - _SHARED_LUCK) / len(found)
    level_weights = 1 / (level_noise + _SERIES**2)
    group, group_noise = _mean(level, level_weights, 0), _mean(level_noise, level_weights, 0) * luck
    trusted = _toward_zero(group, _GROUP, group_noise + _STAND_IN**2)
    trusted = trusted + _toward_zero(level - group, _SERIES, level_noise + _STAND_IN**2)
    band_noise = len(found) * luck / np.maximum((1 / noise).sum(axis=0), 1e-300)
    return trusted + _toward_zero(_mean(found - level, weights, 0), _BAND, band_noise)


def _toward_zero(value: Floats, spread: float, noise: Floats) -> Floats:
    """The posterior mean under a prior with heavy tails, which believes a large value more."""
    prior = spread**2 + _OUTLYING * value**2
    return np.asarray(value * prior / (prior + noise))


def _mean(values: Floats, weights: Floats, axis: int) -> Floats:
    total = np.maximum(weights.sum(axis=axis, keepdims=True), 1e-300)
    return np.asarray((values * weights).sum(axis=axis, keepdims=True) / total)


def _share_under(percents: Array, bins: Floats) -> Floats:
    """Interpolate each series' cumulative `percents`. Past the last bin, the rest follows."""
    curve = np.column_stack([np.zeros(len(bins)), percents / 100, np.ones(len(bins))])
    place = np.where(bins > BINS, BINS + 1 - (BINS / np.maximum(bins, BINS)) ** 2, bins)
    lower, series = np.minimum(place.astype(np.int64), BINS), np.arange(len(bins))
    below, above = curve[series, lower], curve[series, lower + 1]
    return np.asarray(below + (place - lower) * (above - below))
