"""Base forecasts of some series at every level of a plan's timeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.hierarchy.periods import overlap
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.fit import Fit
from temporal_hts.models.model import LEAST_BUCKETS
from temporal_hts.multilevel.buckets import LevelFit
from temporal_hts.multilevel.cycles import residual_table
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Ahead
from temporal_hts.panel.occasions import NAMED_HOLIDAY
from temporal_hts.planning.earlier import EarlierErrors
from temporal_hts.planning.models import LevelModels
from temporal_hts.planning.timeline import Timeline

_RECENT_PERIODS = 365  # of residuals, or four cycles if that is more


@dataclass(frozen=True, eq=False)
class LevelForecasts:
    """What is kept of the fits. All of it is of the cleaned series, in even time.

    Attributes:
        distributions: One for each stage of the timeline.
        residuals: Series by the nodes of the timeline's hierarchy by past cycles.
    """

    distributions: tuple[ForecastDistribution, ...]
    residuals: Floats
    notes: list[Note]
    earlier: EarlierErrors

    @classmethod
    def stacked(cls, pieces: Sequence[tuple[Ints, "LevelForecasts"]]) -> "LevelForecasts":
        """Those of several sets of series, each at its rows."""
        rows, sets = zip(*pieces, strict=True)
        distributions = tuple(
            ForecastDistribution.stacked(
                sum(map(len, rows)), own[0].mean.shape[1], list(zip(rows, own, strict=True))
            )
            for own in zip(*(levels.distributions for levels in sets), strict=True)
        )
        notes = [note.moved(own) for own, levels in pieces for note in levels.notes]
        residuals = in_rows(rows, [levels.residuals for levels in sets])
        earlier = EarlierErrors.stacked(rows, [levels.earlier for levels in sets])
        return cls(distributions, residuals, notes, earlier)

    @property
    def finest(self) -> ForecastDistribution:
        return self.distributions[-1]

    def floored(self, series: Mask) -> "LevelForecasts":
        return replace(self, distributions=tuple(d.floored(series) for d in self.distributions))

    def noisier(self, factors: Floats, timeline: Timeline) -> "LevelForecasts":
        """The same if each series' errors at the finest level were so many times as large."""
        *coarser, finest = self.distributions
        finest = replace(finest, errors=finest.errors.scaled(factors[:, None]))
        residuals = self.residuals.copy()
        residuals[:, timeline.hierarchy.uppers :] *= factors[:, None, None]
        size = (self.earlier.size * factors[:, None]).astype(np.float32)
        earlier = replace(self.earlier, size=size)
        return LevelForecasts((*coarser, finest), residuals, self.notes, earlier)

    def by_period(self, stage: int, timeline: Timeline) -> Floats:
        """A stage's forecasts, shared among their periods as the finest forecasts are."""
        finest, edges = self.finest.mean, timeline.stages[stage].ahead
        if timeline.stages[stage].factor == 1:
            return finest
        own = (overlap(edges[:-1], edges[1:], finest.shape[1], timeline.how) @ finest.T).T
        gaps = np.nan_to_num(self.distributions[stage].mean - own)
        bucket = np.minimum(
            np.searchsorted(edges, np.arange(finest.shape[1]), "right") - 1, len(edges) - 2
        )
        equal = 1 / np.diff(edges)[bucket] if timeline.how == "sum" else 1.0
        positive = (own > 0)[:, bucket] & (finest >= 0).all(axis=1, keepdims=True)
        shares = np.where(positive, finest / np.where(positive, own[:, bucket], 1.0), equal)
        return np.asarray(finest + gaps[:, bucket] * shares)


def in_rows(rows: Sequence[Ints], arrays: Sequence[Array]) -> Array:
    """One array from several, each of which goes to its rows."""
    whole = np.empty((sum(map(len, rows)), *arrays[0].shape[1:]), arrays[0].dtype)
    for own, array in zip(rows, arrays, strict=True):
        whole[own] = array
    return whole


def fit_levels(
    models: LevelModels, group: str | None, cleaned: Cleaned, ahead: Ahead, timeline: Timeline
) -> tuple[LevelForecasts, Fit]:
    """The forecasts of every stage, and the fit at the data's own level."""
    batch, stages = cleaned.batch, timeline.stages
    finest, ahead = cleaned.fit(models.at(group, stages[-1].name).run), ahead.only(batch.regressors)
    distributions = [finest.predict(ahead.extended(len(stages[-1].ahead) - 1))]
    residuals, notes = [finest.values - finest.estimates], [*finest.notes, *distributions[0].notes]
    # A named holiday has an effect on its day, and is lost in the noise of a week.
    ahead = ahead.only(n for n in batch.regressors if not str(n).startswith(NAMED_HOLIDAY))
    batch = replace(batch, regressors={name: batch.regressors[name] for name in ahead.regressors})
    for stage in reversed(stages[:-1]):
        model = models.at(group, stage.name)
        needs = model.plan_needs
        least = np.where(distributions[-1].sparse, needs.least_sparse_buckets, LEAST_BUCKETS)
        fit = LevelFit(
            model,
            batch,
            finest,
            stage.past,
            stage.factor,
            stage.season_length,
            least=np.where(cleaned.is_settled, len(stage.past), least),
            label=f"level {stage.name}",
            how=timeline.how,
        )
        distributions.insert(0, fit.predict(ahead, stage.ahead))
        residuals.insert(0, fit.residuals)
        notes += [*fit.notes, *distributions[0].notes] if needs.level_notes else []
    recent = min(batch.values.shape[1], max(_RECENT_PERIODS, 4 * timeline.cycle))
    table = residual_table(residuals, timeline.hierarchy, -(-recent // timeline.cycle))
    earlier = EarlierErrors.of(finest.values, residuals[-1], distributions[-1], timeline)
    return LevelForecasts(tuple(distributions), table, notes, earlier), finest
