"""The model of each structural group and temporal level of a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from temporal_hts.auto.model import Auto
from temporal_hts.errors import InputError, listed
from temporal_hts.models.adapters import as_model
from temporal_hts.models.model import Model
from temporal_hts.models.seasons import LongSeason
from temporal_hts.multilevel.buckets import learned_at
from temporal_hts.panel.batch import Batch
from temporal_hts.planning.options import Models
from temporal_hts.planning.timeline import Timeline


@dataclass(frozen=True, eq=False)
class LevelModels:
    """Models by the name of a group or level, or "default". A group's wins over a level's.

    Attributes:
        levels: The names of the fitted levels, from the coarsest to the data's own.
        learned: By name and level, the models that have learned from a coarser level.
    """

    named: dict[str, Model]
    bottom_group: str | None
    levels: Sequence[str]
    learned: dict[tuple[str, str], Model] = field(default_factory=dict)

    @classmethod
    def read(cls, model: Models | None, groups: Sequence[str], timeline: Timeline) -> "LevelModels":
        named, levels = named_models(model), [stage.name for stage in timeline.stages]
        if unknown := set(named) - {"default", *groups, *levels}:
            raise InputError(
                f"model names {listed(sorted(unknown))}, but the levels are "
                f"{listed([*groups, *levels, 'default'], 30)}"
            )
        return cls(named, groups[-1] if groups else None, levels)

    @property
    def bottom(self) -> Model:
        """That of the bottom series at the data's own level, which reads their histories."""
        return self.named[self._name(self.bottom_group, self.levels[-1])]

    def at(self, group: str | None, level: str) -> Model:
        """A plan with several levels reconciles them itself, so no model does that inside."""
        name = self._name(group, level)
        model = self.learned.get((name, level), self.named[name])
        if len(self.levels) == 1:
            return model
        model = model.at_one_level()
        return LongSeason(model) if model.plan_needs.long_season else model

    def _name(self, group: str | None, level: str) -> str:
        return next(
            name for name in (group, level, "default") if name is not None and name in self.named
        )

    def learn(self, batch: Batch, timeline: Timeline) -> "LevelModels":
        """Let each model learn from the bottom series, at each level that it serves."""
        named = {name: m.learn(batch) if m.learns else m for name, m in self.named.items()}
        models, learned = replace(self, named=named), {}
        waiting = [
            (name, stage)
            for stage in timeline.stages[:-1]
            for name, model in named.items()
            if model.learns and (name == stage.name or name not in self.levels)
        ]
        if waiting:
            cleaned = models.bottom.clean(batch).batch
            for name, stage in waiting:
                learned[name, stage.name] = learned_at(
                    named[name],
                    cleaned,
                    stage.past,
                    stage.factor,
                    stage.season_length,
                    timeline.how,
                )
        return replace(models, learned=learned)


def named_models(model: Models | None) -> dict[str, Model]:
    given = model if isinstance(model, Mapping) else {} if model is None else {"default": model}
    return {"default": Auto()} | {str(name): as_model(own) for name, own in given.items()}
