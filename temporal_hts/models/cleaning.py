"""A history as a model wants to fit it, and the way back to what was recorded."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.distributions.forecast import CALENDAR, LEVEL, SEASON, ForecastDistribution
from temporal_hts.hierarchy.assortment import Lives
from temporal_hts.models.fit import Adjusted, Fit
from temporal_hts.models.routing import Routed
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Ahead, Batch

_FIRST = (LEVEL, SEASON, CALENDAR)  # so that a regressor's effect is on the period as it then is


class Pattern(Protocol):
    """Something that was divided out of a history, and multiplies its forecasts."""

    def ahead(self, ahead: Ahead) -> dict[Hashable, Floats]:
        """Multipliers as series by steps, for "level", "season", "calendar" or a regressor."""


@dataclass(frozen=True, eq=False)
class Cleaned:
    """What `Model.clean` returns: the one reading of each history, which every level then uses.

    Attributes:
        batch: The values to fit, with NaN for what was set aside. It has the regressors whose
            effects are still in it.
        notes: What was set aside or assumed.
        scale: Series by periods. The values to fit, times this, are in the recorded units.
        patterns: What the forecasts are multiplied by.
        for_parents: When each series began and ended, if a structure's upper nodes are to have
            the history of today's assortment, and not the plain sum of these values.
        settled: Series, such as ended ones, whose forecasts no model, coarser level or parent
            may move, and the fit of just those. Their forecasts count as zero in upper nodes.

    Examples:
        >>> class Capped(th.ETS):
        ...     def clean(self, batch):
        ...         return th.Cleaned(batch.holding(np.minimum(batch.values, 10)))
        >>> Capped().fit([10, 10, 10, 900]).forecast(1).mean.round()
        array([10.])
    """

    batch: Batch
    notes: Sequence[Note] = ()
    scale: Floats | None = None
    patterns: tuple[Pattern, ...] = ()
    for_parents: Lives | None = None
    settled: tuple[Mask, Fit] | None = None

    def then(self, step: Callable[[Batch], "Cleaned"]) -> "Cleaned":
        """Clean further. The last `for_parents` and `settled` that a step gives are kept."""
        later = step(self.batch)
        return Cleaned(
            later.batch,
            [*self.notes, *later.notes],
            self.scale if later.scale is None else self.recorded(later.scale),
            (*self.patterns, *later.patterns),
            later.for_parents or self.for_parents,
            later.settled or self.settled,
        )

    @property
    def is_settled(self) -> Mask:
        return np.zeros(len(self.batch), bool) if self.settled is None else self.settled[0]

    def recorded(self, values: Floats) -> Floats:
        """Values over the history, in the recorded units."""
        return values if self.scale is None else values * self.scale

    def multipliers(self, ahead: Ahead) -> dict[Hashable, Floats]:
        return combined(*(pattern.ahead(ahead) for pattern in self.patterns))

    def fit(self, estimate: Callable[[Batch], Fit]) -> Fit:
        """`estimate` the series that are not settled. The fit is to the cleaned values."""
        if self.settled is None or not self.settled[0].any():
            return estimate(self.batch)
        settled, own = self.settled
        pieces = [(np.flatnonzero(settled), own)]
        if not settled.all():
            pieces.append((np.flatnonzero(~settled), estimate(self.batch.take(~settled))))
        return Routed(self.batch.values.shape, pieces)

    def restored(self, estimate: Callable[[Batch], Fit]) -> Fit:
        """The same in the recorded units, with the patterns put back into its forecasts."""
        return _Restored(self, self.fit(estimate))


def combined(*multipliers: dict[Hashable, Floats]) -> dict[Hashable, Floats]:
    """One multiplier for each name, in the order in which they are applied."""
    result: dict[Hashable, Floats] = {}
    for own in multipliers:
        result |= {name: result[name] * x if name in result else x for name, x in own.items()}
    return {name: result[name] for name in _FIRST if name in result} | result


class _Restored(Adjusted):
    def __init__(self, cleaned: Cleaned, inner: Fit) -> None:
        values, fitted = cleaned.recorded(inner.values), cleaned.recorded(inner.fitted)
        super().__init__(inner, values, fitted, cleaned.notes)
        self.cleaned = cleaned

    @property
    def estimates(self) -> Floats:
        return self.cleaned.recorded(self.inner.estimates)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        plain = self.inner.predict(ahead.only(self.cleaned.batch.regressors))
        return plain.multiplied(self.cleaned.multipliers(ahead))

    def by_factor(self, ahead: Ahead) -> dict[int, Floats]:
        levels = self.inner.by_factor(ahead.only(self.cleaned.batch.regressors))
        return levels if len(levels) > 1 else Fit.by_factor(self, ahead)
