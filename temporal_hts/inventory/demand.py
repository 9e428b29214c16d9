"""The distribution of each part's demand over any time ahead, and the curves that it gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.compute.threads import blocks, each
from temporal_hts.distributions.marginals import Marginals, Shape
from temporal_hts.inventory.compound import MOST_DEMANDS, compound_curves
from temporal_hts.inventory.curves import CYCLE, POINT, STOCK, UNITS, Curves, Cycle
from temporal_hts.inventory.frequent import frequent_curves
from temporal_hts.inventory.policy import Policy
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.models.intermittent.sizes import Sizes

Used = TypeVar("Used")

# Until a year's worth of periods have been seen, demand is taken to vary at least so much.
_SHORT_HISTORY, _USUAL_VARIATION = 12, 0.3
_SILENT_EVIDENCE = 4.0  # periods' worth, of the chance that a steady seller will sell again
# The share of its usual sales under which a steady seller counts as silent. On daily shop sales
# that took a fifth off the stock for a fill rate, and a fifth of a point off the fill.
_COLLAPSED = 0.1
_TIMES_MEAN, _TIMES_LARGEST = 4.0, 2.0  # no total exceeds both its mean and its record by so much
_LEAST_DRIFT = 0.15  # the relative error of a rate that is carried past the forecast


@dataclass(frozen=True, eq=False)
class Demand:
    """What is expected of each part. Totals are parts by 0, 1, 2... periods ahead.

    Attributes:
        history: The values that the model fitted, from which sizes may recur.
        mean, deviation: Those of the totals.
        later: The mean of a period beyond the last total, until the part has no time `remaining`.
        chance: The beta parameters of a sparse part's chance of demand, or NaN.
        tails: As in `Shape`.
        size: The units of the forecast that stand for one demand.
    """

    history: Floats
    whole: Mask
    mean: Floats
    deviation: Floats
    later: Floats
    remaining: Floats
    chance: Floats
    tails: Floats
    size: Floats
    sizes: Sizes

    def take(self, rows: Array | slice) -> "Demand":
        arrays = {
            f.name: np.ascontiguousarray(getattr(self, f.name)[rows]) for f in fields(self)[:-1]
        }
        return Demand(**arrays, sizes=self.sizes.take(rows))

    def means(self, times: Floats) -> Floats:
        """Those of the totals up to `times`, whose first axis is the parts."""
        return _between(self.mean, times) + self._beyond(times)

    def variances(self, times: Floats) -> Floats:
        """Past the last total, errors are taken to last, and to keep their relative size."""
        relative = self.deviation[:, -1] / np.maximum(self.mean[:, -1], 1e-300)
        relative = np.clip(np.where(self.mean[:, -1] > 0, relative, 1), _LEAST_DRIFT, 1)
        within = np.sqrt(_between(self.deviation**2, times))
        return np.asarray((within + self._beyond(times) * _by_part(relative, times)) ** 2)

    def _beyond(self, times: Floats) -> Floats:
        times = np.minimum(times, _by_part(self.remaining, times))
        return np.maximum(times - (self.mean.shape[1] - 1), 0) * _by_part(self.later, times)

    def curves(self, policy: Policy, reach: float) -> Curves:
        """With demand for each period. They go on until the risk of a shortage is under `reach`."""
        return Curves.joined(self.by_block(policy, reach, lambda _, curves: curves))

    def by_block(
        self, policy: Policy, reach: float, use: Callable[[slice, Curves], Used]
    ) -> list[Used]:
        """What `use` makes of each block of parts and their curves."""
        cells = len(policy.lead) * 60 * min(math.ceil(policy.cycle_length.max()) + 1, 30)
        return each(
            lambda rows: use(rows, self.take(rows)._curves(policy.take(rows), reach)),
            blocks(len(policy.lead), cells),
        )

    def _curves(self, policy: Policy, reach: float) -> Curves:
        instant = policy.protection == 0  # each demand is ordered as it comes, and none is missed
        policy = policy._replace(review=np.where(instant, 1.0, policy.review))
        cycle = policy.cycle()
        chance, pieces = self._chances(cycle), []
        counted, frequent = (np.flatnonzero(np.isnan(chance[:, 0]) == x) for x in (False, True))
        if len(counted):
            pieces.append(self.take(counted)._counted(chance[counted], cycle.take(counted), reach))
        if len(frequent):
            pieces.append(self.take(frequent)._frequent(cycle.take(frequent)))
        curves = Curves.joined(pieces).take(np.argsort(np.append(counted, frequent)))
        if instant.any():
            rows = np.repeat(instant, curves.counts)
            curves.table[rows, CYCLE : UNITS + 1] = 1.0
            curves.table[rows, STOCK] = curves.table[rows, POINT]
        curves = policy.in_lots(curves, self.whole, self.sizes.variance / self.sizes.mean**2)
        length = policy.cycle_length
        return replace(curves, lines=curves.lines / length, units=curves.units / length)

    def _chances(self, cycle: Cycle) -> Floats:
        """The beta parameters of the parts whose demands are few enough to count, and else NaN.

        Those are sparse parts, and steady sellers that have fallen silent. A model of a level gives
        the latter a small mean with a vast spread, where the doubt is only whether they will sell.
        """
        time = cycle.times[:, :, -1] @ cycle.weights
        count = self.means(time) / self.size
        rate, evidence = count / time, self.chance.sum(axis=1)
        chance = np.maximum(self.chance[:, 0] / evidence, rate / 4)
        spread = count * (1 - rate) * (_SILENT_EVIDENCE + time) / (_SILENT_EVIDENCE + 1)
        past = Demands(self.history)
        silent = (rate < _COLLAPSED) | ((past.trailing > past.longest) & (rate < 1))
        silent &= np.isnan(evidence)
        silent &= self.variances(time) > spread * self.sizes.mean**2 + count * self.sizes.variance
        chance = np.clip(np.where(silent, rate, chance), 1e-9, 1 - 1e-9)
        evidence = np.where(silent, _SILENT_EVIDENCE, evidence)
        evidence[count > MOST_DEMANDS] = np.nan
        return np.column_stack([chance, 1 - chance]) * evidence[:, None]

    def _counted(self, chance: Floats, cycle: Cycle, reach: float) -> Curves:
        """Time is stretched so that demands come as often as the forecast says, season and all."""
        usual = chance[:, 0] / chance.sum(axis=1) * self.size
        stretched = cycle._replace(
            times=np.round(self.means(cycle.times) / usual[:, None, None], 9)
        )
        return compound_curves(self.history, self.whole, self.sizes, chance, stretched, reach)

    def _frequent(self, cycle: Cycle) -> Curves:
        means, seen = self.means(cycle.times), (~np.isnan(self.history)).sum(axis=1)
        mean, time = (np.einsum("plm,l->pm", x, cycle.weights) for x in (means, cycle.times))
        # A few equal values are not certainty.
        doubt = np.maximum(1 - (seen[:, None] - 1) / _SHORT_HISTORY, 0) ** 2
        usual = np.maximum(
            self.whole[:, None] * mean, (_USUAL_VARIATION * mean) ** 2 / np.maximum(time, 1)
        )
        least = doubt * usual * (1 + time / np.maximum(seen[:, None], 1))
        variances = np.maximum(self.variances(cycle.times), least[:, None])
        variance = np.einsum("plm,l->pm", variances + (means - mean[:, None]) ** 2, cycle.weights)
        longest, largest = np.ceil(cycle.times[:, -1, -1]), np.fmax.reduce(self.history, axis=1)
        most = np.fmax(_TIMES_MEAN * means[:, -1, -1], _TIMES_LARGEST * longest * largest)
        most = np.where(
            seen > _SHORT_HISTORY, most, np.maximum(most, 3 * _TIMES_MEAN * mean[:, -1])
        )
        # The periods with demand, among those that are not in a closed season or before a launch.
        share = np.clip((self.history > 0).sum(axis=1) / np.maximum(seen, 1), 1e-9, 1)
        share = np.maximum(share, np.minimum(mean[:, -1] / time[:, -1] / self.sizes.mean, 1))
        shape = Shape(self.chance, self.tails[:, None])
        marginals = Marginals(np.ones(len(seen), bool), self.whole, shape)
        return frequent_curves(mean, np.sqrt(variance), most, marginals, share, cycle)


def _by_part(values: Floats, like: Floats) -> Floats:
    return values.reshape(-1, *[1] * (like.ndim - 1))


def _between(totals: Floats, times: Floats) -> Floats:
    """Each part's totals at times that may have fractions. They stay level after the last."""
    flat = np.minimum(times, totals.shape[1] - 1).reshape(len(totals), -1)
    below: Ints = np.minimum(flat.astype(np.int64), totals.shape[1] - 2)
    low, high = (np.take_along_axis(totals, below + i, axis=1) for i in (0, 1))
    return np.asarray((low + (flat - below) * (high - low)).reshape(times.shape))
