"""Demand classes (Syntetos, Boylan and Croston, 2005), and the counts that they rest on."""

import math

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats
from temporal_hts.compute.jit import kernel
from temporal_hts.panel.layout import Data, as_batch

INTERVAL_CUT, VARIATION_CUT = 1.32, 0.49
CLASSES = ("smooth", "erratic", "intermittent", "lumpy")


class Demands:
    """Facts about each series' demands, which are its positive values. Gaps count for nothing.

    Attributes:
        leading, trailing, longest: Periods without demand before the first demand, after the last,
            and in the longest wait between two.
        active: Periods from the first demand to the last.
        interval: Periods to a demand, on average.
        variation: The squared coefficient of variation of the demands' sizes.
        signature: A number that follows from the values alone, and looks random.
    """

    def __init__(self, values: Floats) -> None:
        facts = np.zeros((8, len(values)))
        _count(values, facts)
        self.periods, self.count, self.leading, self.trailing, self.longest = facts[:5].astype(int)
        self.total, squares, self.signature = facts[5:]
        self.active = self.periods - self.leading - self.trailing
        with np.errstate(all="ignore"):
            self.interval = self.periods / self.count
            spread = (self.count * squares / self.total**2 - 1) * self.count / (self.count - 1)
        self.variation = np.where(self.count > 1, np.maximum(spread, 0), 0.0)

    @property
    def classes(self) -> Array:
        rare, varied = self.interval >= INTERVAL_CUT, self.variation >= VARIATION_CUT
        return np.asarray(np.array(CLASSES, object)[2 * rare + varied])


def classify(data: Data) -> pd.DataFrame:
    """Each series' `demand_class`, with the two measures that decide it.

    `adi` is the mean number of periods to a demand, and `cv2` the squared coefficient of variation
    of the demands' sizes. The cuts are 1.32 and 0.49.

    Examples:
        >>> th.classify([[5, 6, 5, 6], [0, 1, 0, 40]])["demand_class"].tolist()
        ['smooth', 'lumpy']
    """
    batch, layout = as_batch(data)
    demands = Demands(batch.values)
    return layout.keys.assign(
        demand_class=demands.classes, adi=demands.interval, cv2=demands.variation
    )


@kernel
def _count(y: Floats, facts: Floats) -> None:
    for row in range(len(y)):
        periods = count = leading = wait = longest = total = squares = signature = 0.0
        for t in range(y.shape[1]):
            value = y[row, t]
            if math.isnan(value):
                continue
            periods += 1
            signature = 0.9973 * signature + value + 0.618
            hit = 1.0 * (value > 0)  # arithmetic, since a branch on it could not be predicted
            leading += hit * wait * (count == 0)
            longest = max(longest, hit * wait * (count > 0))
            count, total, squares = count + hit, total + hit * value, squares + hit * value * value
            wait = (1 - hit) * (wait + 1)
        own = periods, count, leading, wait, longest, total, squares, signature
        for i in range(len(own)):
            facts[i, row] = own[i]
