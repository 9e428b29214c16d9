"""The base of models that are made of other models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from temporal_hts.arrays import Ints
from temporal_hts.models.adapters import as_model
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.model import Model
from temporal_hts.panel.batch import Batch


@dataclass(frozen=True, kw_only=True, repr=False)
class Wrapper(Model):
    """A model that passes `learn` and `clean` on to those that it wraps.

    A subclass has a field `model`, or else writes `members` and `with_members`. All the members
    fit the same history, as it is read by the one that reads it most closely: `Auto`, or else the
    first that cleans.

    Examples:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True)
        ... class NoSeason(th.Wrapper):
        ...     model: th.Model
        ...
        ...     def estimate(self, batch):
        ...         return self.inner.run(batch.holding(batch.values, season_length=1))
        >>> NoSeason(th.Auto()).fit([9, 10, 11] * 4 + [5000, 10, 10]).forecast(1).mean.round()
        array([10.])
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, checked in self.checked_members().items():
            object.__setattr__(self, name, checked)

    def checked_members(self) -> dict[str, object]:
        """The fields that hold models, with each outside model in an `Adapter`."""
        return {"model": as_model(vars(self)["model"])}

    @property
    def inner(self) -> Model:
        """The model of the data's own level."""
        return self.members[0]

    @property
    def members(self) -> tuple[Model, ...]:
        return (vars(self)["model"],)

    def with_members(self, members: Sequence[Model]) -> Self:
        return replace(self, model=members[0])  # type: ignore[call-arg]  # the subclass's field

    def learn(self, batch: Batch) -> Model:
        return self.with_members([m.learn(batch) if m.learns else m for m in self.members])

    def clean(self, batch: Batch) -> Cleaned:
        return max(self.members, key=lambda m: (m.reads_closely, m.cleans)).clean(batch)

    @property
    def reads_closely(self) -> bool:
        return any(member.reads_closely for member in self.members)

    @property
    def learns(self) -> bool:
        return type(self).learn is not Wrapper.learn or any(m.learns for m in self.members)

    @property
    def cleans(self) -> bool:
        return type(self).clean is not Wrapper.clean or any(m.cleans for m in self.members)

    def sample(self, batch: Batch) -> Ints:
        rows = [member.sample(batch) for member in self.members if member.learns]
        return np.unique(np.concatenate(rows)) if rows else super().sample(batch)

    def at_one_level(self) -> Model:
        return self.with_members([member.at_one_level() for member in self.members])

    def for_stock(self) -> Model:
        return self.with_members([member.for_stock() for member in self.members])
