"""What `Auto` estimates once from a whole panel, on a sample that does not depend on its order."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.auto.history.returns import net_returns
from temporal_hts.auto.smooth import smooth_fit
from temporal_hts.compute.threads import blocks, each
from temporal_hts.effects.design import has_effects
from temporal_hts.effects.learning import learn_effects
from temporal_hts.effects.prior import EffectPrior
from temporal_hts.errors import check_between
from temporal_hts.metrics import ratio
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.intermittent.classes import INTERVAL_CUT, Demands
from temporal_hts.models.intermittent.sparse import LEAST_SERIES, SparsePrior, sparse_sample
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.smooth import (
    WIDTH_EXPECTED,
    WIDTH_HISTORY,
    WIDTH_HOLDOUT,
    WIDTH_LIMITS,
    WIDTH_QUANTILE,
    WIDTH_SERIES,
    WIDTH_TRUST,
)

# Limits on the sample from which effects are learned, which bound the time that it takes.
_MOST_FOR_EFFECTS, _MOST_EFFECT_CELLS, _LEAST_FOR_EFFECTS = 5_000, 2_000_000, 100


@dataclass(frozen=True, kw_only=True)
class Pool(SparsePrior):
    """What `Auto` estimates once from a whole panel. It is `fitted.model.pool`, or `plan.pool`.

    Attributes:
        width: A factor on the errors of the series that are not sparse.
        effects: The prior of the effects of regressors and of the calendar.

    Examples:
        >>> panel = np.random.default_rng(0).poisson(0.3, (40, 36))
        >>> fitted = th.Auto().fit(panel)
        >>> alone = th.Auto(pool=fitted.model.pool).fit(panel[0])
        >>> np.allclose(alone.forecast(1).mean, fitted.forecast(1).mean[0])
        True
    """

    width: float = 1.0
    effects: EffectPrior = field(default=EffectPrior(), repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between("width", self.width, 0, 100)


def pooled_rows(batch: Batch) -> tuple[Ints, Ints, Ints]:
    """The series that stand for a panel: sparse ones, others, and those for effects.

    The sample of a panel is also the sample of its partitions' samples.
    """
    demands = Demands(batch.values)
    order = np.argsort(pd.util.hash_array(demands.signature), kind="stable")
    rare = (demands.interval >= INTERVAL_CUT) & batch.nonnegative

    def first(marked: Mask, most: int) -> Ints:
        return order[marked[order]][:most]

    most = np.clip(
        _MOST_EFFECT_CELLS // batch.values.shape[1], _LEAST_FOR_EFFECTS, _MOST_FOR_EFFECTS
    )
    return (
        sparse_sample(batch, demands),
        first(~rare, WIDTH_SERIES),
        first(batch.nonnegative & (demands.count > 2), int(most) * has_effects(batch)),
    )


def pool_of(raw: Batch, clean: Callable[[Batch, Pool], Cleaned]) -> Pool:
    """With too few series of a kind, its defaults stand."""
    if len(raw) < LEAST_SERIES and not has_effects(raw):
        return Pool()
    sparse_rows, smooth_rows, effect_rows = pooled_rows(raw)
    pool = Pool()
    if len(effect_rows):
        pool = Pool(effects=learn_effects(net_returns(raw.take(effect_rows)).batch))
    if len(raw) < LEAST_SERIES:
        return pool

    def cleaned(rows: Ints) -> Batch:
        """In blocks, since cleaning holds about ten copies of what it is given."""

        def values_of(block: slice) -> tuple[Floats, Mask]:
            own = clean(raw.take(rows[block]), pool).batch
            return own.values, own.whole

        pieces = each(values_of, blocks(len(rows), len(rows) * raw.values.shape[1]))
        values, whole = map(np.concatenate, zip(*pieces, strict=True))
        return replace(
            raw, values=values, ids=raw.ids[rows], regressors={}, ignored=None, counts=whole
        )

    width = _width(cleaned(smooth_rows))
    return replace(Pool.of(cleaned(sparse_rows)), width=width, effects=pool.effects)


def _width(batch: Batch) -> float:
    """How much wider than they were stated the errors of the last window turned out."""
    holdout = int(np.clip(batch.season_length, *WIDTH_HOLDOUT))
    past = batch.values[:, :-holdout]
    least = np.clip(2 * batch.season_length, *WIDTH_HISTORY)
    rows = np.flatnonzero((~np.isnan(past)).sum(axis=1) >= least)
    if len(rows) < LEAST_SERIES:
        return 1.0
    earlier = batch.holding(past)

    def scores(block: slice) -> Floats:
        distribution = smooth_fit(earlier.take(rows[block])).predict(Ahead(holdout))
        errors = np.abs(batch.values[rows[block], -holdout:] - distribution.mean)
        return ratio(errors, distribution.deviations())

    every = np.concatenate(each(scores, blocks(len(rows), len(rows) * past.shape[1])))
    if np.isnan(every).all():
        return 1.0
    excess = np.nanquantile(every, WIDTH_QUANTILE) / WIDTH_EXPECTED
    return float(np.clip(excess**WIDTH_TRUST, *WIDTH_LIMITS))
