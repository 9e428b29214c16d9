"""Regressors as the features on which the logarithm of demand depends in a straight line.

Every feature is exactly zero where its regressor is at its usual value, or is not known.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.grid import Grid
from temporal_hts.compute.jit import kernel
from temporal_hts.panel.batch import Regressors
from temporal_hts.panel.usual import ROUNDING, Kind, kinds, regular_prices
from temporal_hts.tuning.effects import LEAST_MEMORY, MEMORY_DAYS, RANGE_MARGIN


class Feature(NamedTuple):
    """One way in which a regressor, an event or the panel's calendar acts."""

    source: Hashable
    form: str


# A flag lifts demand, and less so if it was on a period ago or has been often of late. A price has
# an elasticity, and a cut from the last price or from the remembered one adds to it.
_FORMS: dict[Kind, tuple[str, ...]] = {
    "flag": ("lift", "repeat", "fatigue"),
    "price": ("elasticity", "fresh", "bargain"),
    "measure": ("slope", "curve"),
}
SECONDARY = ("repeat", "fatigue", "fresh", "bargain")


class Reading(NamedTuple):
    """How a regressor is read in every series of a panel.

    Attributes:
        unit: A flag's typical value when it is on.
        low, high: The range of its distance from the usual that the panel has seen.
    """

    kind: Kind
    unit: float = 1.0
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def of(cls, name: Hashable, x: Floats, grid: Grid | None) -> "Reading":
        """The kind that most of the series in which it varies show."""
        varies = np.fmax.reduce(x, axis=1) > np.fmin.reduce(x, axis=1)
        votes = {kind: (own * (varies + 1e-6)).sum() for kind, own in kinds(name, x).items()}
        kind = max(votes, key=lambda own: votes[own])
        on = np.abs(x[(x != 0) & ~np.isnan(x)]) if kind == "flag" else np.empty(0)
        plain = cls(kind, float(np.quantile(on, 0.75)) if len(on) else 1.0)
        distances = _distances(kind, x, *_usual_and_unit(plain, x, grid))
        low, high = (
            np.quantile(distances.min(axis=1), 0.25),
            np.quantile(distances.max(axis=1), 0.75),
        )
        return plain._replace(low=float(low), high=float(high))


@dataclass(frozen=True, eq=False)
class Regressor:
    """One regressor in some series. Arrays have a row for each, and one column.

    Attributes:
        low, high: The range of distances from the usual value that has been seen.
        memory: The periods for which buyers remember a price or a promotion.
        last, remembered: The distance in the history's last period, and its recent mean.
    """

    kind: Kind
    usual: Floats
    unit: Floats
    low: Floats
    high: Floats
    memory: float
    last: Floats
    remembered: Floats

    @classmethod
    def of(cls, reading: Reading, x: Floats, grid: Grid | None) -> "Regressor":
        usual, unit = _usual_and_unit(reading, x, grid)
        seen = _distances(reading.kind, x, usual, unit)
        low = np.minimum(seen.min(axis=1, keepdims=True), reading.low)
        high = np.maximum(seen.max(axis=1, keepdims=True), reading.high)
        memory = float(LEAST_MEMORY)
        if grid is not None and grid.dated:
            memory = max(MEMORY_DAYS * DAY / grid.frequency.seconds, memory)
        remembered = _remembered(seen, seen[:, :1], memory)[:, -1:].copy()
        return cls(reading.kind, usual, unit, low, high, memory, seen[:, -1:].copy(), remembered)

    def features(self, x: Floats, *, ahead: bool) -> list[Floats]:
        """Those of its forms, over the history or the periods that follow it."""
        now = _distances(self.kind, x, self.usual, self.unit)
        if ahead and self.kind != "price":  # a line or a curve is not trusted far past its range
            inside = np.clip(now, self.low, self.high)
            margin = RANGE_MARGIN * (self.high - self.low) + ROUNDING
            now = inside + margin * np.tanh((now - inside) / margin)
        if self.kind == "measure":
            return [now, now * now]
        last, start = (self.last, self.remembered) if ahead else (now[:, :1], now[:, :1])
        before = np.hstack([last, now[:, :-1]])
        recent = _remembered(now, start, self.memory)[:, :-1]
        if self.kind == "flag":  # a promotion that goes on, or comes often, lifts less
            return [now, now * (before != 0), now * np.minimum(np.abs(recent), 1)]
        moved = now != 0
        return [now, np.minimum(now - before, 0) * moved, (now - recent) * moved]


def _usual_and_unit(reading: Reading, x: Floats, grid: Grid | None) -> tuple[Floats, Floats]:
    unit = np.full((len(x), 1), reading.unit)
    if reading.kind == "flag":
        return np.zeros_like(unit), unit
    if reading.kind == "price":
        return regular_prices(x, grid)[:, None], unit
    known = np.maximum((~np.isnan(x)).sum(axis=1, keepdims=True), 1)
    usual = np.nansum(x, axis=1, keepdims=True) / known
    unit = np.sqrt(np.nansum((x - usual) ** 2, axis=1, keepdims=True) / known)
    return usual, np.where(unit > ROUNDING * np.abs(usual), unit, np.inf)


def _distances(kind: Kind, x: Floats, usual: Floats, unit: Floats) -> Floats:
    """From the usual value: in logarithms for a price, and otherwise in units."""
    distances = (
        np.log(np.where(x > 0, x, np.nan) / usual) if kind == "price" else (x - usual) / unit
    )
    return np.where(np.abs(distances) > ROUNDING, distances, 0.0)


def _remembered(x: Floats, start: Floats, memory: float) -> Floats:
    """The exponentially weighted mean before each period, and after the last."""
    means = np.hstack([start, x])
    _smooth(means, 1 / memory)
    return means


@kernel
def _smooth(values: Floats, weight: float) -> None:
    for row in values:
        for t in range(1, len(row)):
            row[t] = row[t - 1] + weight * (row[t] - row[t - 1])


def regressor_features(
    regressors: Mapping[Hashable, Regressor], values: Regressors, *, ahead: bool
) -> dict[Feature, Floats]:
    """Series by periods, for each feature."""
    return {
        Feature(name, form): x
        for name, own in regressors.items()
        for form, x in zip(_FORMS[own.kind], own.features(values[name], ahead=ahead), strict=True)
    }
