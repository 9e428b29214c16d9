"""The default forecaster: it routes each series to the combination of models that suits it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from temporal_hts.arrays import Ints
from temporal_hts.auto.history.reading import read_history
from temporal_hts.auto.history.returns import net_returns
from temporal_hts.auto.history.rhythms import in_monthly_rhythm
from temporal_hts.auto.pooling import Pool, pool_of, pooled_rows
from temporal_hts.auto.routing import auto_fit
from temporal_hts.effects.design import has_effects
from temporal_hts.effects.pattern import without_effects
from temporal_hts.errors import InputError
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.fit import Fit
from temporal_hts.models.model import Model, PlanNeeds
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.smooth import LEAST_SPARSE_BUCKETS


@dataclass(frozen=True, kw_only=True, repr=False)
class Auto(Model):
    """The best that the library offers, for any series.

    It reads each history first: returns, the effects of prices, promotions and the calendar, gross
    errors, closed seasons, a launch or an end, steps and passing shocks. Sparse and ended series
    then get a model of chance and size that borrows from the panel. The others get a combination
    of ETS at several levels, a drift and, if they are long, an autoregression.

    Attributes:
        pool: What to borrow. By default it is estimated from the series being fitted. Pass
            `fitted.model.pool` to get the same results from any subset of that panel.
        aggregate: Whether it fits a temporal hierarchy of its own. Plans and `THieF` turn this
            off, since they fit the coarser levels themselves and reconcile once.
        standing_orders: Whether demand that keeps to a rhythm is forecast on its dates, or spread
            evenly. Reorder points turn this off, since a point stays in use after its dates.

    Examples:
        >>> sales = [10, 20, 30, 20] * 4 + [10, 2000, 30, 20]  # with a typing error
        >>> th.Auto(season_length=4).fit(sales).forecast(4).mean.round()
        array([10., 20., 30., 20.])
    """

    pool: Pool | None = None
    aggregate: bool = True
    standing_orders: bool = True

    takes_regressors = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.pool, Pool | None):
            raise InputError(
                f"pool must be a th.Pool, such as fitted.model.pool, not {self.pool!r}"
            )

    def learn(self, batch: Batch) -> Model:
        return replace(self, pool=self.pool or pool_of(batch, self._cleaned))

    @property
    def learns(self) -> bool:
        return self.pool is None

    def sample(self, batch: Batch) -> Ints:
        return np.unique(np.concatenate(pooled_rows(batch)))

    def clean(self, batch: Batch) -> Cleaned:
        return self._cleaned(batch, self.pool or Pool())

    def estimate(self, batch: Batch) -> Fit:
        return auto_fit(batch, self.pool or Pool(), self.aggregate)

    @property
    def plan_needs(self) -> PlanNeeds:
        return PlanNeeds(
            long_season=False,
            least_sparse_buckets=LEAST_SPARSE_BUCKETS,
            level_notes=False,
            occasion_regressors=False,
        )

    def at_one_level(self) -> Model:
        return replace(self, aggregate=False)

    def for_stock(self) -> Model:
        return replace(self, standing_orders=False)

    def _cleaned(self, batch: Batch, pool: Pool) -> Cleaned:
        """Effects go before the rest, so that a promotion is taken for no gross error or shock."""
        read = partial(read_history, pool=pool, standing_orders=self.standing_orders)
        if not has_effects(batch):
            return read(batch)
        plain = net_returns(batch).then(in_monthly_rhythm if self.standing_orders else Cleaned)
        return plain.then(lambda own: without_effects(own, pool.effects)).then(read)
