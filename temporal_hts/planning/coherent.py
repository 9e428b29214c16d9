"""The reconciled forecasts of a block of series, and the rows of a plan that they add up to."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Mask
from temporal_hts.distributions.forecast import LEVEL, Named, product
from temporal_hts.notes import Note
from temporal_hts.planning.bottom import Constraints
from temporal_hts.planning.pinning import Pinning
from temporal_hts.planning.pins import Pins
from temporal_hts.planning.specification import Specification
from temporal_hts.planning.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class CoherentForecasts:
    """A block of a plan. Its cells are the bottom series by the periods of the horizon.

    Attributes:
        first: The row of its first series in the plan's keys.
        cells: The forecasts.
        cleaned: Those of the cleaned series, before the multipliers and any pins.
        components: What the trend, the season, regressors, "reconciliation" and "repair" add to
            `cleaned`. The rest of it is the level.
        moves: By name, what each set of pins then added to the cells.
        pinnings: Those sets, in order.
    """

    spec: Specification
    first: int
    constraints: Constraints
    cells: Floats
    cleaned: Floats
    components: Named
    uncertainty: Uncertainty
    notes: list[Note]
    moves: Named = field(default_factory=dict)
    pinnings: tuple[Pinning, ...] = ()

    def __len__(self) -> int:
        """The number of its series, upper ones included."""
        return self.spec.uppers + len(self.cells)

    @property
    def span(self) -> slice:
        """Its series' rows in the plan's keys."""
        return slice(self.first, self.first + len(self))

    @property
    def past(self) -> Floats:
        """What each series' rows hold already: the actuals, and estimates for their gaps."""
        return self.spec.summed(self.constraints.actual + self.constraints.unrecorded)

    @property
    def closed(self) -> Mask:
        return np.broadcast_to(product(self.constraints.multipliers) == 0, self.cells.shape)

    @property
    def pinned(self) -> Mask:
        """The series that a pin may have moved."""
        pinned = np.zeros(len(self), bool)
        for pinning in self.pinnings:
            pinned[pinning.pins.series if self.spec.structure is None else slice(None)] = True
        return pinned

    def rows(self, cells: Floats) -> Floats:
        """Every series by the timeline's rows by columns, from cells by columns."""
        return self.spec.rows(cells)

    def forecasts(self) -> Floats:
        forecasts = self.past + self.rows(self.cells[:, :, None])[:, :, 0]
        for pinning in self.pinnings[-1:]:  # which they are, but for rounding
            forecasts[pinning.pins.series, pinning.pins.rows] = pinning.pins.values
        return forecasts

    def with_pins(self, pins: Pins, name: str) -> "CoherentForecasts":
        """The same with the cells moved so that `pins`, counted from its first series, are hit."""
        if not len(pins.rows):
            return self
        structure, nonnegative = self.spec.structure, self.constraints.nonnegative
        summing = (
            sparse.eye_array(len(self), format="csr") if structure is None else structure.summing
        )
        pinning = Pinning(
            pins, summing, self.spec.timeline, self.past, self.cells, nonnegative, self.closed
        )
        cells = pinning.hit(self.cells)
        notes = pins.forcing_notes(pinning.forced(self.cells, cells), self.spec.timeline)
        moves = {**self.moves, name: self.moves.get(name, 0.0) + cells - self.cells}
        pinnings = (*self.pinnings, pinning)
        return replace(
            self, cells=cells, moves=moves, pinnings=pinnings, notes=[*self.notes, *notes]
        )

    def drivers(self) -> dict[Hashable, Floats]:
        """What each component adds to the cells. Each multiplier acts on all that is before it."""
        running = self.cleaned
        drivers = {LEVEL: running - sum(self.components.values()), **self.components}
        for name, multiplier in self.constraints.multipliers.items():
            if name == LEVEL:  # the other components are shares of it
                drivers = {own: x * multiplier for own, x in drivers.items()}
            else:
                drivers[name] = drivers.get(name, 0.0) + running * (multiplier - 1)
            running = running * multiplier
        return drivers | dict(self.moves)
