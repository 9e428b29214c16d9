"""From Gaussian errors to the values that a series can take.

Errors give each period a variance, and tie periods together. Each value then follows a distribution
with the forecast as its mean and that variance. It is normal for a series that may be negative.
Otherwise it is zero with some chance, and else a shifted lognormal that is nearly normal while the
spread is small beside the mean. Counts are rounded.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.errors import InputError, check_between, check_count

MAX_PATHS = 100_000
CHUNK_CELLS = 4_000_000

_FULL_SKEW = 0.7  # the coefficient of variation from which the lognormal is not shifted


def check_quantiles(quantiles: Any) -> list[float]:
    checked = [
        check_between("A quantile", q, 0, 1)
        for q in np.atleast_1d(np.array(quantiles, object)).ravel()
    ]
    if any(q in (0, 1) for q in checked):
        raise InputError("A quantile must lie strictly between 0 and 1")
    return checked


def generator(seed: Any) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(0 if seed is None else check_count("seed", seed, least=0))


def unit_shocks(shocks: int, cells: int) -> Iterator[Floats]:
    """The identity matrix, a few columns at a time, where each column costs `cells` of memory.

    The errors that it gives are the loadings of each shock, whose squares add up to the variance.
    """
    step = max(1, 8 * CHUNK_CELLS // cells)
    for start in range(0, shocks, step):
        yield np.eye(shocks, min(step, shocks - start), -start)[None]


def deviations(errors: Callable[[Floats], Floats], shocks: int, cells: int) -> Floats:
    squares = (np.einsum("...k,...k->...", e, e) for e in map(errors, unit_shocks(shocks, cells)))
    return np.asarray(np.sqrt(sum(squares)))


@dataclass(frozen=True, eq=False)
class Support:
    """For each series: whether it can be negative, whether it counts, and `Outlook.shape`."""

    nonnegative: Mask
    whole: Mask
    shape: Floats

    def take(self, rows: Any) -> "Support":
        shape = self.shape if len(self.shape) == 1 else self.shape[rows]
        return Support(self.nonnegative[rows], self.whole[rows], shape)

    def values(
        self, mean: Floats, deviation: Floats, normal: Floats, periods: Floats | Ints | float = 1
    ) -> Floats:
        """The values at standard `normal` scores, as series by steps by columns.

        `mean` and `deviation` are series by steps, each step being a total over `periods`.
        """
        floored = np.broadcast_to(self.nonnegative[:, None], mean.shape)
        mean = np.where(floored, np.maximum(mean, 0), mean)
        with np.errstate(all="ignore"):
            variation = np.where(floored & (mean > 0), np.minimum(deviation / mean, 1e4) ** 2, 0.0)
            chance = self._chance(mean, variation, periods)
            variation = np.maximum((1 + variation) * chance - 1, 0)
            mean = np.where(chance > 0, mean / chance, 0.0)
        deviation = np.where(floored, mean * np.sqrt(variation), deviation)
        skew = np.minimum(np.sqrt(variation) / _FULL_SKEW, 1)
        width = np.maximum(skew * np.sqrt(np.log1p(variation)), 1e-7)
        tails = self.shape[:, 2:] * (1 - skew) * (chance == 1)

        scores = np.array(np.broadcast_to(normal, (*mean.shape, normal.shape[2])))
        some = None
        if (chance < 1).any():
            some = scores > -special.ndtri(chance)[:, :, None]
            redo = some & (chance < 1)[:, :, None]
            above = (
                special.ndtr(-scores[redo]) / np.broadcast_to(chance[:, :, None], redo.shape)[redo]
            )
            scores[redo] = -special.ndtri(np.minimum(above, 1 - 1e-12))
        if tails.any():
            scores *= 1 + tails[:, :, None] * np.minimum(scores * scores, 16)
            width, deviation = (
                x / np.sqrt(1 + tails * (6 + 15 * tails)) for x in (width, deviation)
            )
        scores -= width[:, :, None] / 2
        scores *= width[:, :, None]
        values = np.expm1(scores, out=scores)
        values *= (deviation / np.sqrt(np.expm1(width * width)))[:, :, None]
        values += mean[:, :, None]
        least = np.where(floored, 1.0 * (self.whole[:, None] & (chance < 1)), -np.inf)
        np.maximum(values, least[:, :, None], out=values)
        if self.whole.any():
            np.rint(values, out=values, where=self.whole[:, None, None])
        return values if some is None else np.multiply(values, some, out=values)

    def _chance(self, mean: Floats, variation: Floats, periods: Floats | Ints | float) -> Floats:
        """The chance of any demand: the model's own, or for counts, a negative binomial's."""
        excess = np.where(np.abs(variation * mean - 1) < 1e-9, 1e-9, variation * mean - 1)
        chance = np.where(self.whole[:, None], -np.expm1(-mean * np.log1p(excess) / excess), 1.0)
        a, b = self.shape[:, :1], self.shape[:, 1:2]
        if (a == a).any():
            own = -np.expm1(special.betaln(a, b + periods) - special.betaln(a, b))
            chance = np.where((a == a) & self.nonnegative[:, None], own, chance)
        chance = np.where(self.whole[:, None], np.fmin(chance, mean), chance)
        return np.where(chance > 1 - 1e-6, 1.0, chance)
