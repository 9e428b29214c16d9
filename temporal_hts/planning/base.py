"""Base forecasts of some series at every level of a plan's timeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.data.batch import Batch
from temporal_hts.data.regressors import NAMED_HOLIDAY
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.periods import overlap
from temporal_hts.models.adapters import as_model
from temporal_hts.models.contract import TREND, Ahead, Outlook
from temporal_hts.models.model import Model
from temporal_hts.models.routing import merged
from temporal_hts.models.seasons import LongSeason, closed_seasons
from temporal_hts.multilevel.auto import Auto
from temporal_hts.multilevel.buckets import LevelFit, by_cycle
from temporal_hts.multilevel.thief import LEAST_BUCKETS, in_cycles
from temporal_hts.notes import Note
from temporal_hts.planning.timeline import Timeline

_RECENT_PERIODS = 365  # of residuals, or four cycles if that is more


class Models:
    """The model of each structural group and temporal level. The more specific name wins."""

    def __init__(self, model: Any, groups: Sequence[str], levels: Sequence[str]) -> None:
        named = model if isinstance(model, Mapping) else {} if model is None else {"default": model}
        self.named = {"default": Auto()} | {
            str(k): as_model(own, f"The model of {k!r}") for k, own in named.items()
        }
        if unknown := set(self.named) - {"default", *groups, *levels}:
            raise InputError(
                f"model names {listed(sorted(unknown))}, but the levels are {listed([*groups, *levels, 'default'], 30)}"
            )
        self.bottom = next(
            name for name in (*groups[-1:], levels[-1], "default") if name in self.named
        )

    def at(self, group: str | None, level: str) -> Model:
        return self.named[next(name for name in (group, level, "default") if name in self.named)]

    def prepare(self, batch: Batch) -> tuple[Batch, list[Note]]:
        """Let each model pool across the bottom series, and their own model screen them."""
        used = self.named if len(self.named) > 1 else [self.bottom]
        prepared = {name: self.named[name].prepare(batch) for name in used}
        self.named |= {name: parts[0] for name, parts in prepared.items()}
        return prepared[self.bottom][1:]


@dataclass(frozen=True, eq=False)
class Base:
    """What is kept of the fits.

    Attributes:
        outlooks: One for each stage of the timeline.
        residuals: Series by the nodes of the timeline's hierarchy by past cycles.
        history, estimates: The finest level's cleaned values, and its estimates of them.
        closed: Series by steps, where a series never sells in that season.
    """

    outlooks: list[Outlook]
    residuals: Floats
    history: Floats
    estimates: Floats
    closed: Mask
    notes: list[Note]

    @classmethod
    def fit(
        cls, models: Models, group: str | None, batch: Batch, ahead: Ahead, timeline: Timeline
    ) -> "Base":
        chosen = [models.at(group, stage.name) for stage in timeline.stages]
        if len(chosen) > 1:  # fine levels must see the yearly season, or they drag the months down
            chosen = [m if isinstance(m, Auto | LongSeason) else LongSeason(m) for m in chosen]
        finest = chosen[-1].run(batch)
        general = [name for name in batch.regressors if not str(name).startswith(NAMED_HOLIDAY)]
        coarse = replace(batch, regressors={name: batch.regressors[name] for name in general})
        length, outlooks, residuals, notes = batch.values.shape[1], [], [], []
        cycles = -(-min(length, max(_RECENT_PERIODS, 4 * timeline.cycle)) // timeline.cycle)
        for model, stage, span in zip(
            chosen, timeline.stages, timeline.hierarchy.spans, strict=True
        ):
            fit = LevelFit(
                model,
                coarse,
                finest,
                stage.past,
                stage.factor,
                stage.season_length,
                least=LEAST_BUCKETS,
                label=f"level {stage.name}",
                how=timeline.how,
            )
            known = (
                ahead
                if stage.factor == 1
                else Ahead(ahead.horizon, {name: ahead.regressors[name] for name in general})
            )
            outlook = fit.outlook(known, stage.ahead)
            low = batch.nonnegative[:, None] & (outlook.mean < 0)
            outlooks.append(
                outlook.moved_to(np.where(low, 0.0, outlook.mean), TREND) if low.any() else outlook
            )
            residuals.append(by_cycle(fit.residuals, span.stop - span.start, cycles))
            notes = [*fit.notes, *notes]
        closed = closed_seasons(batch)
        closed = closed[:, (length + timeline.steps) % closed.shape[1]]
        return cls(
            outlooks,
            np.concatenate(residuals, axis=1),
            finest.values,
            finest.estimates,
            closed,
            notes,
        )

    @classmethod
    def joined(cls, parts: Sequence["Base"]) -> "Base":
        """Those of several runs of series, one after another."""
        edges = np.cumsum([0, *(len(part.closed) for part in parts)])
        rows = [np.arange(*edges[i : i + 2]) for i in range(len(parts))]
        outlooks = [
            merged(int(edges[-1]), stage[0].mean.shape[1], list(zip(rows, stage, strict=True)))
            for stage in zip(*(part.outlooks for part in parts), strict=True)
        ]
        arrays = (
            [getattr(part, name) for part in parts]
            for name in ("residuals", "history", "estimates", "closed")
        )
        residuals, history, estimates, closed = map(np.concatenate, arrays)
        notes = [
            note.moved(own) for part, own in zip(parts, rows, strict=True) for note in part.notes
        ]
        return cls(outlooks, residuals, history, estimates, closed, notes)

    def without_history(self) -> "Base":
        return replace(self, history=np.empty(0), estimates=np.empty(0))

    def table(self, cycles: int) -> Floats:
        """The means, as series by temporal nodes by cycles."""
        return in_cycles([outlook.mean for outlook in self.outlooks], cycles)

    def by_period(self, stage: int, timeline: Timeline) -> Floats:
        """A stage's forecasts, shared among their periods as the finest forecasts are."""
        finest, edges = self.outlooks[-1].mean, timeline.stages[stage].ahead
        if timeline.stages[stage].factor == 1:
            return finest
        own = (overlap(edges[:-1], edges[1:], finest.shape[1], timeline.how) @ finest.T).T
        gaps = np.nan_to_num(self.outlooks[stage].mean - own)
        bucket = np.minimum(
            np.searchsorted(edges, np.arange(finest.shape[1]), "right") - 1, len(edges) - 2
        )
        equal = 1 / np.diff(edges)[bucket] if timeline.how == "sum" else 1.0
        positive = (own > 0)[:, bucket] & (finest >= 0).all(axis=1, keepdims=True)
        shares = np.where(positive, finest / np.where(positive, own[:, bucket], 1.0), equal)
        return np.asarray(finest + gaps[:, bucket] * shares)
