"""A model of sparse demand, as a chance times a size, that borrows strength across a panel."""

import math
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import kernel
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.errors import check_between
from temporal_hts.models.fit import Fit
from temporal_hts.models.intermittent.chance import ChanceTerms, learn_chance, trace_chances
from temporal_hts.models.intermittent.classes import INTERVAL_CUT, Demands
from temporal_hts.models.intermittent.rates import rate_distribution
from temporal_hts.models.intermittent.sizes import Sizes, SizeTerms, learn_sizes
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.sparse import SIZE_DISCOUNT, TYPICAL_SIZES

LEAST_SERIES = 30

_SAMPLE_CELLS, _LEAST_SAMPLE = 600_000, 1_000

_RANGES = {
    "discount": (0, 1),
    "weight": (1e-6, 1e6),
    "own": (0, 1),
    "rate": (0, 1),
    "evidence": (1, 1e6),
    "first_chance": (0, 1),
    "log_variance": (0, 10),
    "log_variance_slope": (0, 10),
    "own_variance": (0, 10),
    "single": (0, 1),
    "novelty": (1e-6, 1e6),
    "first_size": (1e-100, 1e100),
    "first_log_variance": (1e-6, 10),
}


@dataclass(frozen=True, kw_only=True)
class SparsePrior(SizeTerms, ChanceTerms):
    """What sparse series borrow from their panel: the terms of their chances and of their sizes."""

    def __post_init__(self) -> None:
        for name in asdict(SizeTerms()) | asdict(ChanceTerms()):
            check_between(name, getattr(self, name), *_RANGES.get(name, (-30, 30)))

    @classmethod
    def of(cls, batch: Batch) -> Self:
        """Estimate from `sparse_sample`. If too few series sold twice, the defaults stand."""
        if ((batch.values > 0).sum(axis=1) > 1).sum() < LEAST_SERIES:
            return cls()
        sizes = learn_sizes(batch.values, batch.whole)
        return cls(**asdict(learn_chance(batch.values)), **asdict(sizes))


def sparse_sample(batch: Batch, demands: Demands) -> Ints:
    """The sparse series that stand for a panel, whatever its order.

    The sample of a panel is also the sample of its partitions' samples.
    """
    lots = pd.util.hash_array(demands.signature)
    # Series that never sold are all alike, so only their names can tell which are in the sample.
    if len(unsold := np.flatnonzero(demands.count == 0)) and batch.keys.shape[1]:
        names = batch.keys.iloc[batch.ids[unsold]].astype(str)
        lots[unsold] = pd.util.hash_pandas_object(names, index=False).to_numpy()
    rows = np.flatnonzero((demands.interval >= INTERVAL_CUT) & batch.nonnegative)
    most = max(_SAMPLE_CELLS // batch.values.shape[1], _LEAST_SAMPLE)
    return rows[np.argsort(lots[rows], kind="stable")[:most]]


def typical_sizes(values: Floats) -> Floats:
    """The size of a demand that `SparseFit` would forecast for each series, or 0 if it has none."""
    typical, worth = np.empty((2, len(values)))
    _smooth(values, SIZE_DISCOUNT, TYPICAL_SIZES, np.zeros_like(values), typical, worth)
    return np.asarray(typical)


class SparseFit(Fit):
    """`alive` is the probability that each series has not ended."""

    def __init__(self, batch: Batch, pool: SparsePrior, alive: Floats | float = 1.0) -> None:
        self.values, self.whole, self.pool = batch.values, batch.whole, pool
        factor = float(batch.factor)
        self.fitted, chance, self.evidence = trace_chances(
            batch.values, pool, batch.values.shape[1], factor
        )
        self.size, self.sizes = np.empty((2, len(batch)))
        _smooth(
            batch.values, SIZE_DISCOUNT**factor, TYPICAL_SIZES, self.fitted, self.size, self.sizes
        )
        unsold = self.size == 0
        self.chance = alive * np.where(unsold, 1 - (1 - pool.first_chance) ** factor, chance)
        if pool.first_chance > 0:
            self.size[unsold] = Sizes.of(self.values[unsold], self.whole[unsold], pool).mean
            detail = "has never sold, so it gets the chance of a first demand that others have had"
            self.notes = noted("unsold", detail, unsold)
        else:
            self.notes = noted("fallback", "no demand, so the forecast is zero", unsold)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        sizes = Sizes.of(self.values, self.whole, self.pool)
        mean = np.repeat((self.chance * self.size)[:, None], ahead.horizon, axis=1)
        variation = sizes.variance / sizes.mean**2
        return rate_distribution(mean, self.chance, variation, self.evidence, self.sizes, np.inf)

    def summary(self) -> pd.DataFrame:
        return self.table(model="Sparse", size=self.size, chance=self.chance)


@kernel
def _smooth(
    y: Floats, discount: float, pull: float, past: Floats, typical: Floats, worth: Floats
) -> None:
    """The size to forecast is a slowly discounted mean, pulled toward the geometric mean.

    `worth` gets the demands that it rests on. The chances in `past` become one-step forecasts.
    """
    for row in range(len(y)):
        count = size = mass = mass_squares = logs = 0.0
        seen = False
        for t in range(y.shape[1]):
            past[row, t] = past[row, t] * size if seen else np.nan
            value = y[row, t]
            if math.isnan(value):
                continue
            mass, mass_squares, seen = discount * mass, discount * discount * mass_squares, True
            if value > 0:
                count, mass, mass_squares = count + 1, mass + 1, mass_squares + 1
                size, logs = size + (value - size) / mass, logs + math.log(value)
        sizes = mass * mass / mass_squares if mass_squares > 0 else 1.0
        if count:
            size += (math.exp(logs / count) - size) * pull / (sizes + pull)
        typical[row], worth[row] = size, sizes
