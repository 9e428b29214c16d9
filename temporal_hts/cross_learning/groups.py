"""Models that learn from a series' parents: group seasonality, and MAPA over a structure.

Both learn from the panel at each level of time. A series that they did not learn from, such as a
plan's upper node, gets the base model alone.
"""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.auto.model import Auto
from temporal_hts.distributions.forecast import SEASON, TREND, ForecastDistribution
from temporal_hts.errors import check_choice
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.history import Sums, leaf_rows
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.table import as_list, need_column
from temporal_hts.metrics import known_mean, ratio
from temporal_hts.models.adapters import ModelLike
from temporal_hts.models.decomposition import by_season, moving_average
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.fit import Adjusted, Fit
from temporal_hts.models.model import Model
from temporal_hts.models.naive import MeanFit
from temporal_hts.models.rescaling import Periodic
from temporal_hts.models.routing import in_blocks, route
from temporal_hts.models.wrapper import Wrapper
from temporal_hts.multilevel.mapa import COMBINATIONS, Combining, as_rows, combine, with_rows
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.reconciliation.shares import shares_from_history
from temporal_hts.typing import Columns

Learned = TypeVar("Learned")


@dataclass(frozen=True, kw_only=True, repr=False)
class AcrossSeries(Wrapper, Generic[Learned]):
    """Attributes that `learn` fills in: the `ids` that it saw, and what it `learned` of them."""

    model: ModelLike
    ids: Ints | None = field(default=None, repr=False)
    learned: Learned | None = field(default=None, repr=False)

    def learn(self, batch: Batch) -> Model:
        model = self.inner.learn(batch) if self.inner.learns else self.inner
        learned = self.from_panel(model, model.clean(batch).batch if batch.factor == 1 else batch)
        return replace(self, model=model, ids=batch.ids, learned=learned)

    @abstractmethod
    def from_panel(self, model: Model, batch: Batch) -> Learned: ...

    def sample(self, batch: Batch) -> Ints:
        return Model.sample(self, batch)

    def places(self, batch: Batch) -> Ints:
        """Each series' place among those that were learned from, or -1."""
        return np.asarray(pd.Index([] if self.ids is None else self.ids).get_indexer(batch.ids))


@dataclass(frozen=True, kw_only=True, repr=False)
class GroupSeason(AcrossSeries[Floats]):
    """Seasonal indices from a parent (Withycombe, 1989), for short or noisy children.

    Attributes:
        model: The model of the seasonally adjusted series.
        by: The keys that name the parent. By default, all series have one.
        shrink: Move each child's indices toward its own, as far as the children are seen to differ.

    Examples:
        >>> sales = th.read("examples/synthetic_sales.csv")
        >>> th.GroupSeason(by="item").fit(sales).forecast(12).mean.shape
        (6, 12)
    """

    model: ModelLike = Auto()
    by: Columns = ()
    shrink: bool = True

    takes_regressors = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("shrink", self.shrink, (False, True))

    def from_panel(self, model: Model, batch: Batch) -> Floats:
        keys = batch.keys.iloc[batch.ids]
        group = group_rows(keys, [need_column(keys, key, "key") for key in as_list(self.by)])[0]
        return _indices(batch, group, self.shrink)

    def estimate(self, batch: Batch) -> Fit:
        places, indices = self.places(batch), self.learned
        if indices is None or (places < 0).all() or indices.shape[1] != batch.season_length:
            return self.inner.run(batch)
        known = (places >= 0) & ~np.isnan(indices[places, 0])
        adjusted = partial(
            Periodic, estimate=self.inner.run, ratios=indices[places[known]], season_length=1
        )
        fit = route(batch, (known, adjusted), (~known, self.inner.run))
        alone = (places >= 0) & ~known & (batch.factor == 1)
        detail = "its group shows no season, so it has its own"
        fit.notes = [*fit.notes, *noted("fallback", detail, alone)]
        return fit


def _indices(batch: Batch, group: Ints, shrink: bool) -> Floats:
    """Series by seasons, by position in the batch. They are NaN where a group shows none."""
    period = batch.season_length
    trend = moving_average(batch.values, batch.first, period)
    usable = (
        (trend > 0)
        & ~np.isnan(batch.values)
        & (batch.nonnegative & (batch.observed >= period))[:, None]
        & (period > 1)
    )

    def by_group(x: Floats) -> Floats:
        return np.asarray(pd.DataFrame(x).groupby(group).transform("sum"))

    y, trend = (
        by_season(np.where(usable, x, np.nan), period) for x in (np.maximum(batch.values, 0), trend)
    )
    parent = ratio(by_group(np.nansum(y, axis=2)), by_group(np.nansum(trend, axis=2)))
    indices = parent = ratio(parent, parent.mean(axis=1, keepdims=True))
    if shrink:
        gaps = y / trend - parent[:, :, None]
        own, cycles = known_mean(gaps), (~np.isnan(gaps)).sum(axis=2)
        noise = ratio(
            np.nansum((gaps - own[:, :, None]) ** 2, axis=(1, 2)),
            np.maximum(cycles - 1, 0).sum(axis=1),
        )
        error = ratio(noise[:, None], cycles)
        # How far true indices lie from the parent's, on the group's evidence and the child's.
        excess = known_mean(own**2 - error)
        apart = np.maximum(excess, 0) + np.maximum(
            pd.Series(excess).groupby(group).transform("median").to_numpy(), 0
        )
        indices = parent + np.nan_to_num(own * ratio(apart[:, None], apart[:, None] + 2 * error))
    return np.where(
        batch.nonnegative[:, None], ratio(indices, indices.mean(axis=1, keepdims=True)), np.nan
    )


class _Parents(NamedTuple):
    """The upper nodes' fit, and by level and leaf: its node, that node's size, its share."""

    fit: Fit
    nodes: Ints
    sizes: Floats
    shares: Floats


@dataclass(frozen=True, kw_only=True, repr=False)
class StructuralMAPA(AcrossSeries[_Parents]):
    """MAPA with the levels of a structure in place of those of time.

    The components of every node above a series are scaled by its recent share of that node, and
    combined with its own. A node's number of leaves stands where MAPA has the factor.

    Attributes:
        structure: Sums over the panel's keys, as in "state/region".
        combination, hybrid: As in `MAPA`.

    Examples:
        >>> sales = th.read("examples/synthetic_sales.csv")
        >>> th.StructuralMAPA(structure="state/store/item").fit(sales).forecast(12).mean.shape
        (6, 12)
    """

    structure: str
    model: ModelLike = ETS()
    combination: Combining = "w.mean"
    hybrid: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("combination", self.combination, COMBINATIONS)
        check_choice("hybrid", self.hybrid, (False, True))

    def from_panel(self, model: Model, batch: Batch) -> _Parents:
        keys = batch.keys.iloc[batch.ids].reset_index(drop=True)
        tree = Hierarchy.structural(keys, self.structure)
        labels = pd.DataFrame(tree.columns)
        matrix = tree.aggregation[:, np.argsort(leaf_rows(labels.iloc[tree.uppers :], keys))]
        values = Sums.of(matrix, batch.values, MeanFit(batch).fitted).history()
        upper = replace(batch.holding(values), keys=labels, ids=np.arange(tree.uppers), static=None)
        fit = in_blocks(upper, model.run)
        nodes = np.stack([span.start + matrix[span].tocsc().indices for span in tree.spans[:-1]])
        recent = max(2 * batch.season_length, 6)
        shares = np.stack(
            [
                shares_from_history(matrix[span], batch.values[None], "recent", recent)[0]
                for span in tree.spans[:-1]
            ]
        )
        return _Parents(fit, nodes, tree.sizes[nodes], shares)

    def estimate(self, batch: Batch) -> Fit:
        places, parents = self.places(batch), self.learned
        if parents is None:
            return self.inner.run(batch)
        known: Mask = places >= 0
        return route(
            batch,
            (known, lambda own: _StructuralFit(self, parents, own, places[known])),
            (~known, self.inner.run),
        )


class _StructuralFit(Adjusted):
    def __init__(
        self, model: StructuralMAPA, parents: _Parents, batch: Batch, places: Ints
    ) -> None:
        inner = model.inner.run(batch)
        super().__init__(inner, inner.values, inner.fitted)
        self.model, self.parents, self.places = model, parents, places

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        own, model, parents = self.inner.predict(ahead), self.model, self.parents
        nodes, sizes = parents.nodes[:, self.places], parents.sizes[:, self.places]
        shares = parents.shares[:, self.places]
        names = [TREND, SEASON]
        rows, upper = as_rows(own, names), as_rows(parents.fit.predict(ahead), names)
        stack = np.concatenate([rows[None], upper[:, nodes].swapaxes(0, 1) * shares[:, None]])
        sizes, seasonal = np.vstack([np.ones(len(self.places)), sizes]), np.ones(len(stack), bool)
        hybrid = rows if model.hybrid else None
        return with_rows(own, names, combine(stack, sizes, seasonal, model.combination, hybrid))
