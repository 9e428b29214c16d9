"""A normal prior for one slope, from the estimates of a panel's series.

    slope = the panel's mean + an offset for each of the series' keys + its own deviation

so a series borrows from the same item in other stores, from other items in its store, and from all.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.io.keys import key_text
from temporal_hts.tuning.effects import (
    CLEAR,
    DIFFERENCE_EVIDENCE,
    LEAST_ABSOLUTE,
    LEAST_RELATIVE,
    SIBLING_PERIODS,
    STANDS_OUT,
)

_DEVIATIONS = np.r_[0, np.geomspace(0.005, 1.5, 24)]  # that are tried, in the slope's scale


@dataclass(frozen=True, eq=False)
class SlopePrior:
    """The `offsets` of each key are by its values, as text. A `clear` mean stood out."""

    mean: float
    variance: float
    offsets: dict[Hashable, pd.Series] = field(default_factory=dict)
    clear: bool = False

    @classmethod
    def of(
        cls,
        slopes: Floats,
        variances: Floats,
        groups: dict[Hashable, pd.Series],
        centre: float,
        scale: float,
    ) -> "SlopePrior":
        """From each series' own estimate and its variance, which is infinite if it has none.

        The panel's mean is shrunk toward `centre` unless it stands out, and `scale` bounds it.
        """
        known = np.flatnonzero(variances < 1e4 * scale**2)
        if len(known) == 0:
            return cls(centre, (LEAST_ABSOLUTE * scale) ** 2)
        rest, variances = slopes[known] - centre, variances[known]
        between = _variance_between(rest, variances, scale)
        weights = 1 / (variances + between)
        mean, doubt = weights @ rest / weights.sum(), 1 / weights.sum()
        clear = bool(mean**2 > CLEAR**2 * doubt)
        chance = STANDS_OUT**2 * doubt  # the square of a mean that noise could give
        kept = 1 - (chance / mean**2) ** 2 if mean**2 > chance else 0.0
        mean *= kept * scale**2 / (scale**2 + doubt)
        rest, offsets = rest - mean, {}
        coded = {key: pd.factorize(values.iloc[known]) for key, values in groups.items()}
        # Coarse keys first, so that an item's offset is from its category's.
        for key, (codes, labels) in sorted(coded.items(), key=lambda pair: len(pair[1][1])):
            if 1 < len(labels) < len(known) and between > 0:
                offset = _group_offsets(rest, variances, codes, scale)
                if offset.any():
                    rest, offsets[key] = rest - offset[codes], pd.Series(offset, labels)
        least = (LEAST_RELATIVE * mean) ** 2 + (LEAST_ABSOLUTE * scale) ** 2
        return cls(centre + float(mean), float(max(between, least)), offsets, clear)

    def means(self, groups: dict[Hashable, pd.Series], seen: Ints) -> Floats:
        """For series that have `seen` so many periods of the feature.

        Siblings share their prices and their errors, so they say far less than their number
        suggests. Their offsets give way as soon as a series has evidence of its own.
        """
        offset = np.zeros(len(seen))
        for key, offsets in self.offsets.items():
            if key in groups:
                offset += offsets.reindex(groups[key], fill_value=0.0).to_numpy()
        return np.asarray(self.mean + offset * SIBLING_PERIODS / (SIBLING_PERIODS + seen))


def groups_of(keys: pd.DataFrame) -> dict[Hashable, pd.Series]:
    return {key: key_text(keys[key]) for key in keys.columns}


def _variance_between(estimates: Floats, variances: Floats, scale: float) -> float:
    """The variance of the true values, by restricted maximum likelihood on a grid."""
    tried = (scale * _DEVIATIONS[:, None]) ** 2
    weights = 1 / (variances + tried)
    total = weights.sum(axis=1)
    squares = weights * (estimates - (weights @ estimates / total)[:, None]) ** 2
    likelihoods = ((np.log(weights) - squares).sum(axis=1) - np.log(total)) / 2
    likelihoods[0] += DIFFERENCE_EVIDENCE
    return float(tried[likelihoods.argmax(), 0])


def _group_offsets(estimates: Floats, variances: Floats, codes: Ints, scale: float) -> Floats:
    """Each group's mean, shrunk toward zero by the variance that there is between groups."""
    sizes = np.bincount(codes)
    within = scale**2
    for _ in range(2):
        weights = 1 / (variances + within)
        totals = np.bincount(codes, weights)
        means = np.bincount(codes, weights * estimates) / totals
        shared = sizes[codes] > 1
        unbiased = np.sqrt(sizes / np.maximum(sizes - 1, 1))[codes]
        deviations = (estimates - means[codes]) * unbiased
        within = _variance_between(deviations[shared], variances[shared], scale)
    between = _variance_between(means, 1 / totals, scale)
    return np.asarray(means * between / (between + 1 / totals))
