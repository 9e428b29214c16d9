"""A model fitted to a batch's buckets at one level of time."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.distributions.errors import Bucketed
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.hierarchy.periods import overlap
from temporal_hts.models.cycles import CYCLES
from temporal_hts.models.decomposition import season_means
from temporal_hts.models.fit import Fit
from temporal_hts.models.model import LEAST_BUCKETS, Model
from temporal_hts.models.naive import MeanFit
from temporal_hts.models.routing import route
from temporal_hts.notes import Note, noted
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.panel.buckets import bucket_means, gather_completed


def level_season(season_length: int, factor: int) -> int:
    return season_length // factor if season_length % factor == 0 else 1


def even_edges(length: int, factor: int, phase: int = 0) -> Ints:
    """Edges of whole buckets, the last of which ends `phase` periods before the end."""
    return np.arange((length - phase) % factor, length - phase + 1, factor)


class Buckets:
    """A batch at a coarser level of time.

    Sums are kept as if every bucket had `factor` usual periods, and `sizes` scales them back.

    Args:
        batch: The series by period.
        finest: Their fit, whose values are bucketed and whose estimates fill the gaps.
        edges: Where the buckets begin and end.

    Attributes:
        batch: The series by bucket.
        completed: How many buckets of each series had a gap filled.
    """

    def __init__(
        self, batch: Batch, finest: Fit, edges: Ints, factor: float, season_length: int, how: str
    ) -> None:
        self.factor, self.how, self.pattern = factor, how, np.ones((1, 1))
        self.length = batch.values.shape[1]
        values, self.completed = gather_completed(
            finest.values, lambda: finest.estimates, edges, how
        )
        season = CYCLES.get(batch.season_length, (1,))[0]
        if factor > season and (np.diff(edges) % season).any():  # some months have five Saturdays
            pattern = np.where(batch.nonnegative[:, None], season_means(finest.values, season), 1.0)
            self.pattern = pattern / pattern.mean(axis=1, keepdims=True)
        self.batch = replace(
            batch,
            values=values / self.sizes(edges),
            season_length=season_length,
            regressors={
                name: bucket_means(x, edges[:-1], edges[1:]) for name, x in batch.regressors.items()
            },
            factor=batch.factor * factor,
            ignored=None,
            positions=edges[:-1] if batch.positions is None else batch.positions[edges[:-1]],
        )

    def sizes(self, edges: Ints) -> Floats:
        if self.how != "sum":
            return np.ones(max(len(edges) - 1, 0))
        cycles, rest = np.divmod(edges, self.pattern.shape[1])
        before = (
            cycles * self.pattern.shape[1] + (self.pattern.cumsum(axis=1) - self.pattern)[:, rest]
        )
        return np.asarray(np.diff(before, axis=1) / self.factor)

    def ahead(self, ahead: Ahead, edges: Ints) -> Ahead:
        """The buckets between `edges`, counted from the origin."""
        regressors = {}
        for name, x in ahead.regressors.items():
            known = np.full((len(x), max(int(edges[-1]), ahead.horizon)), np.nan)
            known[:, : ahead.horizon] = x
            regressors[name] = bucket_means(known, np.maximum(edges[:-1], 0), edges[1:])
        step = self.batch.factor / self.factor
        origin = 0 if ahead.grid is None else ahead.grid.length
        positions = origin + np.rint(edges[:-1] * step).astype(np.int64)
        return Ahead(len(edges) - 1, regressors, ahead.grid, positions)


def learned_at(
    model: Model, batch: Batch, edges: Ints, factor: float, season_length: int, how: str = "sum"
) -> Model:
    """The model once it has learned from a cleaned batch's buckets, if any series has enough."""
    coarse = Buckets(batch, MeanFit(batch), edges, factor, season_length, how).batch
    able = coarse.observed >= LEAST_BUCKETS
    return model.learn(coarse.take(able)) if able.any() else model


class LevelFit:
    """A model's fit to the `Buckets` of one level, or at factor 1, the `finest` fit itself.

    Series with fewer than `least` buckets get NaN for a forecast.
    """

    def __init__(
        self,
        model: Model,
        batch: Batch,
        finest: Fit,
        edges: Ints,
        factor: float,
        season_length: int,
        *,
        least: Ints | int,
        label: str,
        how: str = "sum",
    ) -> None:
        self.factor, self.edges, self.label = factor, edges, label
        self.fit, self.notes = finest, list(finest.notes)
        if factor == 1:
            return
        self.buckets = Buckets(batch, finest, edges, factor, season_length, how)
        able = self.buckets.batch.observed >= least
        self.fit = route(self.buckets.batch, (able, model.run))
        notes: list[Note] = [*self.fit.notes, *noted("fallback", "too short, so left out", ~able)]
        completed = self.buckets.completed * able
        notes += noted("gaps", "periods completed from the finer level's estimates", completed)
        self.notes = [note.at(label) for note in notes]

    @property
    def residuals(self) -> Floats:
        residuals = self.fit.values - self.fit.estimates
        return residuals if self.factor == 1 else residuals * self.buckets.sizes(self.edges)

    def predict(self, ahead: Ahead, edges: Ints) -> ForecastDistribution:
        """The buckets between `edges`, counted from the origin. Errors take shocks by period."""
        count, reach = len(edges) - 1, int(edges[-1])
        if self.factor == 1:
            return self.fit.predict(ahead.extended(count))
        own = self.fit.predict(self.buckets.ahead(ahead, edges))
        own = own.scaled(self.buckets.sizes(self.buckets.length + edges))
        beyond = reach + round(self.factor) * np.arange(1, own.errors.shocks - count)
        gathering = _bucket_shocks(np.maximum(np.append(edges, beyond), 0) + 1)
        notes = [note.at(self.label) for note in own.notes]
        return replace(own, errors=Bucketed(own.errors, gathering), notes=notes)

    def per_period(self, ahead: Ahead, phase: int = 0, *, components: bool = True) -> Floats:
        """Each bucket's mean, or its components, shared equally among its periods."""
        factor = int(self.factor)
        distribution = self.predict(ahead, np.arange(-phase, ahead.horizon + factor, factor))
        shared = (distribution.by_component() if components else distribution.mean) / factor
        return np.asarray(shared[..., (np.arange(ahead.horizon) + phase) // factor])

    def summary(self) -> pd.DataFrame:
        table = self.fit.summary()
        table["factor"] = table.get("factor", 1) * self.factor
        return table[["factor", *table.columns.drop("factor")]]


def _bucket_shocks(edges: Ints) -> sparse.csr_array:
    """A bucket's shock is the standardised sum of its periods', so that levels err together."""
    matrix = overlap(np.append(0, edges[:-1]), np.append(1, edges[1:]), int(edges[-1]))
    counts = np.diff(matrix.indptr)
    matrix.data /= np.sqrt(np.repeat(counts, counts))
    return matrix
