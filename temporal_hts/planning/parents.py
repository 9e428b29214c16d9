"""What bottom series add to the histories of a structure's upper nodes."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.threads import blocks
from temporal_hts.hierarchy.assortment import Turnover
from temporal_hts.hierarchy.history import Sums
from temporal_hts.metrics import known_mean
from temporal_hts.models.cycles import week_and_year
from temporal_hts.panel.buckets import first_observed
from temporal_hts.planning.bottom import BottomFit

_LATEST_PERIODS = 120  # over which the noise of children and parents is compared


@dataclass(eq=False)
class ParentSums:
    """What some bottom series add to the upper `nodes` that they belong to.

    Attributes:
        unseen: By the latest periods: the variance of the noise that estimates for gaps lack.
        regressors: For each, its sums and its counts over the history and then the horizon.
        turnover: That of every upper node, if the model says when series began and ended.
    """

    nodes: Ints
    sums: Sums
    unseen: Floats
    regressors: dict[Hashable, tuple[Floats, Floats]]
    turnover: Turnover | None = None

    @classmethod
    def of(cls, fit: BottomFit, aggregation: sparse.csc_array) -> "ParentSums":
        """A bottom series' estimates fill its gaps, so that they leave no dent in a parent."""
        cleaned, batch = fit.cleaned, fit.cleaned.batch
        matrix = aggregation[:, batch.ids - aggregation.shape[0]].tocsr()
        nodes = np.flatnonzero(np.diff(matrix.indptr))
        weights, estimates = matrix[nodes], fit.finest.estimates
        members, regressors = (weights != 0).astype(np.float64), {}
        for name, past in batch.regressors.items():
            # Every child counts alike: weights from sales would let the future leak in.
            x = np.hstack([past, fit.ahead.regressors[name]])
            regressors[name] = members @ np.nan_to_num(x), members @ ~np.isnan(x)
        values, turnover = fit.finest.values, None
        if cleaned.for_parents is not None:
            turnover = Turnover.of(matrix, values, cleaned.for_parents)
        if cleaned.is_settled.any():
            values = np.where(cleaned.is_settled[:, None], np.nan, values)
        unseen = weights.power(2) @ _unseen_noise(values, estimates)
        return cls(nodes, Sums.of(weights, values, estimates), unseen, regressors, turnover)

    @classmethod
    def empty(cls, nodes: Ints, length: int) -> "ParentSums":
        shape = len(nodes), length
        sums = Sums(np.zeros(shape), *np.zeros((2, *shape), np.float32))
        return cls(nodes, sums, np.zeros((len(nodes), min(length, _LATEST_PERIODS))), {})

    def add(self, other: "ParentSums") -> None:
        """Add, in place, the sums of other series, whose nodes are among these."""
        rows = np.searchsorted(self.nodes, other.nodes)
        pairs = [*zip(self.sums, other.sums, strict=True), (self.unseen, other.unseen)]
        for name, (sums, counts) in other.regressors.items():
            if name not in self.regressors:
                shape = len(self.nodes), sums.shape[1]
                self.regressors[name] = np.zeros(shape), np.zeros(shape)
            pairs += zip(self.regressors[name], (sums, counts), strict=True)
        for total, more in pairs:
            total[rows] += more
        if other.turnover is not None:
            own = self.turnover
            self.turnover = other.turnover if own is None else own.plus(other.turnover)

    def history(self, season_length: int) -> Floats:
        """Upper nodes by periods, once the sums are of all of them."""
        values = self.sums.history()
        if self.turnover is not None:
            changed = np.flatnonzero(self.turnover.changed())
            year = max(round(week_and_year(season_length)[1]), 1)
            for block in (
                blocks(len(changed), len(changed) * values.shape[1]) if len(changed) else ()
            ):
                rows = changed[block]
                values[rows] = self.turnover.like_for_like(rows, values[rows], year)
        return values

    def usual_unseen(self, history: Floats) -> Floats:
        """For each node, the mean of `unseen` over the periods that its `history` has."""
        known = ~np.isnan(history[:, -_LATEST_PERIODS:])
        return np.nan_to_num(known_mean(np.where(known, self.unseen, np.nan)))


def latest_noise(values: Floats, estimates: Floats) -> Floats:
    """The variance of each series' latest residuals, or zero if it has none."""
    latest = slice(-_LATEST_PERIODS, None)
    return np.nan_to_num(known_mean((values[:, latest] - estimates[:, latest]) ** 2))


def _unseen_noise(values: Floats, estimates: Floats) -> Floats:
    """That variance, in each of the latest periods that an estimate fills.

    A child that sells once a month is nearly all estimates. Its parent would otherwise seem to
    know its orders far better than it does itself.
    """
    periods = np.arange(values.shape[1])[-_LATEST_PERIODS:]
    gaps = np.isnan(values[:, periods]) & (periods >= first_observed(values)[:, None])
    return np.asarray(gaps * latest_noise(values, estimates)[:, None])
