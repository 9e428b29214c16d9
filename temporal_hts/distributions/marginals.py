"""From Gaussian errors to the values that a series can take.

Errors give each period a variance, and tie periods together. Each value then follows a distribution
with the forecast as its mean and that variance. It is normal for a series that may be negative.
Otherwise it is zero with some chance, and else a shifted lognormal that is nearly normal while the
spread is small beside the mean. Counts are rounded. An outside model's own quantiles take the
place of all that.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.distributions.lognormal import ShiftedLognormal
from temporal_hts.distributions.tables import QuantileTable

_FULL_SKEW = 0.7  # the coefficient of variation from which the lognormal is not shifted


@dataclass(frozen=True, eq=False)
class Shape:
    """What a model says of its values beyond their mean and variance.

    Arrays have a row for each series, or one for all.

    Attributes:
        chance: The two parameters of a beta distribution for the chance of demand in a period,
            or NaN if the model has none.
        tails: In one column, how much heavier than the normal's the errors' tails are.
        exposure: By step, how many usual periods' chances of demand it holds, if not one.
        table: An outside model's own quantiles, in deviations from the mean.
    """

    chance: Floats = field(default_factory=lambda: np.full((1, 2), np.nan))
    tails: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    exposure: Floats | None = None
    table: QuantileTable | None = None

    @classmethod
    def stacked(cls, count: int, horizon: int, pieces: Sequence[tuple[Ints, "Shape"]]) -> "Shape":
        """One for `count` series, from those of some rows."""

        def placed(name: str, columns: int, usual: float) -> Floats:
            whole = np.full((count, columns), usual)
            for rows, shape in pieces:
                if (own := getattr(shape, name)) is not None:
                    whole[rows] = own
            return whole

        tables = [(rows, shape.table) for rows, shape in pieces if shape.table is not None]
        exposed = any(shape.exposure is not None for _, shape in pieces)
        return cls(
            placed("chance", 2, np.nan),
            placed("tails", 1, 0.0),
            placed("exposure", horizon, 1.0) if exposed else None,
            QuantileTable.stacked(count, tables) if tables else None,
        )

    @classmethod
    def average(cls, shapes: Sequence["Shape"], weights: Floats) -> "Shape":
        """That of a combination. Its chance of demand is from the members that have one."""
        if len(shapes) == 1:
            return shapes[0]
        pairs = list(zip(weights, shapes, strict=True))
        known = sum(w * shape.sparse[:, None] for w, shape in pairs)
        chance = sum(w * np.nan_to_num(shape.chance) for w, shape in pairs)
        tails = np.asarray(sum(w * shape.tails for w, shape in pairs))
        return cls(chance / np.where(known > 0, known, np.nan), tails)

    @property
    def sparse(self) -> Mask:
        return np.asarray(self.chance[:, 0] > 0)

    def take(self, rows: Array | slice, steps: Array | slice = slice(None)) -> "Shape":
        chance, tails = (x if len(x) == 1 else x[rows] for x in (self.chance, self.tails))
        return Shape(
            chance,
            tails,
            None if self.exposure is None else self.exposure[rows][:, steps],
            None if self.table is None else self.table.take(rows, steps),
        )

    def exposed(self, multiplier: Floats) -> "Shape":
        """That of demand whose mean is multiplied. Sparse demand then comes more or less often."""
        if not self.sparse.any():
            return self
        before = 1.0 if self.exposure is None else self.exposure
        return replace(self, exposure=multiplier * before)

    def stretch(self, multiplier: Floats) -> Floats:
        """The factor on its errors. The variance of a number of demands grows as their mean."""
        return np.where(self.sparse[:, None], np.sqrt(np.abs(multiplier)), multiplier)

    def of_totals(self) -> "Shape":
        """That of totals over several steps, to which nothing that is given by step applies."""
        return replace(self, exposure=None, table=None)


@dataclass(frozen=True, eq=False)
class Marginals:
    """For each series: whether it can be negative, whether it counts, and its model's `Shape`."""

    nonnegative: Mask
    whole: Mask
    shape: Shape

    def take(self, rows: Array | slice) -> "Marginals":
        return Marginals(self.nonnegative[rows], self.whole[rows], self.shape.take(rows))

    def quantile_functions(
        self,
        mean: Floats,
        deviation: Floats,
        periods: Floats | Ints | float = 1,
        *,
        rounded: bool = True,
    ) -> "QuantileFunctions":
        """Those with this `mean` and `deviation`, which are series by steps.

        Each step is a total over `periods`. Unless `rounded`, counts are left as the values that
        would round to them.
        """
        if self.shape.exposure is not None:
            periods = periods * self.shape.exposure
        lognormal = self._lognormal(mean, deviation, periods, rounded)
        return QuantileFunctions(mean, deviation, self.nonnegative, lognormal, self.shape.table)

    def values(
        self,
        mean: Floats,
        deviation: Floats,
        scores: Floats,
        periods: Floats | Ints | float = 1,
        *,
        rounded: bool = True,
    ) -> Floats:
        """The values of those quantile functions at some normal scores."""
        return self.quantile_functions(mean, deviation, periods, rounded=rounded).at(scores)

    def _lognormal(
        self, mean: Floats, deviation: Floats, periods: Floats | Ints | float, rounded: bool
    ) -> ShiftedLognormal:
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
        tails = self.shape.tails * (1 - skew) * (chance == 1)

        # Heavier tails are stretched scores, whose variance is made up for.
        width, deviation = (x / np.sqrt(1 + tails * (6 + 15 * tails)) for x in (width, deviation))
        least = np.where(floored, 1.0 * (self.whole[:, None] & (chance < 1)), -np.inf)
        scale = deviation / np.sqrt(np.expm1(width * width))
        return ShiftedLognormal.of(mean, scale, width, tails, chance, least, rounded & self.whole)

    def _chance(self, mean: Floats, variation: Floats, periods: Floats | Ints | float) -> Floats:
        """The chance of any demand: the model's own, or for counts, a negative binomial's."""
        excess = np.where(np.abs(variation * mean - 1) < 1e-9, 1e-9, variation * mean - 1)
        chance = np.where(self.whole[:, None], -np.expm1(-mean * np.log1p(excess) / excess), 1.0)
        a, b = self.shape.chance[:, :1], self.shape.chance[:, 1:]
        if self.shape.sparse.any():
            own = -np.expm1(special.betaln(a, b + periods) - special.betaln(a, b))
            chance = np.where(~np.isnan(a) & self.nonnegative[:, None], own, chance)
        chance = np.where(self.whole[:, None], np.fmin(chance, mean), chance)
        return np.where((chance > 1 - 1e-6) | ~self.nonnegative[:, None], 1.0, chance)


@dataclass(frozen=True, eq=False)
class QuantileFunctions:
    """Each series' value at each step, as a function of a standard normal score."""

    mean: Floats
    deviation: Floats
    nonnegative: Mask
    lognormal: ShiftedLognormal
    table: QuantileTable | None

    def take(self, rows: slice) -> "QuantileFunctions":
        return QuantileFunctions(
            self.mean[rows],
            self.deviation[rows],
            self.nonnegative[rows],
            self.lognormal.take(rows),
            None if self.table is None else self.table.take(rows),
        )

    def at(self, scores: Floats) -> Floats:
        """Values as series by steps by columns, to which the scores broadcast."""
        values = self.lognormal.at(scores)
        if self.table is None:
            return values
        own = self.mean[:, :, None] + self.deviation[:, :, None] * self.table.at(scores)
        own = np.maximum(own, np.where(self.nonnegative, 0, -np.inf)[:, None, None])
        return np.where(np.isnan(own), values, np.rint(own) if self.table.whole else own)
