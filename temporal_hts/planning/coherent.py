"""From base forecasts to the rows of a plan: reconcile, repair, pin, and add the actuals."""

from functools import cached_property

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats
from temporal_hts.compute.products import times_each
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.metrics import ratio
from temporal_hts.models.distribution import Support
from temporal_hts.multilevel.buckets import by_cycle
from temporal_hts.multilevel.thief import in_cycles, in_time
from temporal_hts.notes import Note, noted
from temporal_hts.planning.base import Base
from temporal_hts.planning.leaves import Facts
from temporal_hts.planning.options import Options
from temporal_hts.planning.pins import Pinning, Pins
from temporal_hts.planning.timeline import Timeline
from temporal_hts.reconciliation.cross import BLOCK_SHRINK
from temporal_hts.reconciliation.engine import Reconciled
from temporal_hts.reconciliation.splitting import SINGLE_LEVEL


class Coherent:
    """A reconciled plan. Its cells are bottom series by periods of the horizon by columns."""

    def __init__(
        self,
        base: Base,
        facts: Facts,
        timeline: Timeline,
        structure: Hierarchy | None,
        pins: Pins | None,
        method: str,
        options: Options,
    ) -> None:
        self.base, self.facts, self.timeline, self.structure, self.pins = (
            base,
            facts,
            timeline,
            structure,
            pins,
        )
        time, cycles = timeline.hierarchy, timeline.cycles
        self.uppers = 0 if structure is None else structure.uppers
        self.flat = structure is not None and time.uppers == 0  # so periods are only columns
        hierarchy = time if structure is None else structure if self.flat else structure.cross(time)
        if method == "mint_shrink" and structure is not None:
            method = BLOCK_SHRINK  # a plan has too few past cycles to link its temporal nodes
        history = None
        if method in SINGLE_LEVEL and structure is not None:
            history = base.history[None]
        elif method in SINGLE_LEVEL:
            history = by_cycle(
                base.history,
                self.timeline.cycle,
                max(1, base.history.shape[1] // self.timeline.cycle),
            )
        self.reconciled = Reconciled(
            hierarchy,
            self._stack(base.table(cycles)),
            method,
            self._stack(base.residuals),
            history,
            options.splitting,
        )
        self.notes: list[Note] = []
        if (thin := self.reconciled.thin) is not None and thin.any():
            detail = f"too few periods for {method}, so its correlations are shrunk"
            self.notes = (
                noted("fallback", detail, thin) if structure is None else [Note("fallback", detail)]
            )
        self.closed = facts.closed | base.closed[self.uppers :]
        mean = self.reconciled.mean
        if options.nonnegative == "exact":
            lower = np.full((len(base.closed), len(time), 1), -np.inf)
            lower[self.uppers :, time.uppers :][facts.nonnegative] = 0.0
            mean = self.reconciled.within(self._stack(lower), np.array(np.inf))
        self.mean = self._unpinned = self._repaired(
            self._cells(mean) * self.timeline.shares[:, None]
        )
        self.actual = self._summed(facts.actual[:, :, None])[:, :, 0]
        self.pinning, self.pinned = None, np.zeros((len(self.actual), 1), bool)
        if pins is not None and len(pins.rows):
            summing = (
                sparse.eye_array(len(self.mean), format="csr")
                if structure is None
                else structure.summing
            )
            self.pinning = Pinning(
                pins,
                summing,
                self.timeline,
                self.actual,
                self.mean[:, :, 0],
                facts.nonnegative,
                self.closed,
            )
            self.mean = self.pinning.apply(self.mean)
            self.pinned[pins.series if structure is None else slice(None)] = True

    def _stack(self, table: Floats) -> Floats:
        return table.swapaxes(0, 1) if self.flat else table

    def _cells(self, stack: Floats) -> Floats:
        bottom = self._stack(self.reconciled.hierarchy.bottom(stack))
        cells = self.timeline.on_calendar(in_time(bottom, self.timeline.cycles))
        return np.multiply(cells, ~self.closed[:, :, None], out=cells)

    def _repaired(self, cells: Floats) -> Floats:
        """Raise negative cells to zero. In a structure the others give way, to keep the total."""
        floored = self.facts.nonnegative
        total, raised = cells[floored].sum(axis=0), np.maximum(cells[floored], 0)
        if self.structure is not None:
            raised *= np.divide(
                np.maximum(total, 0),
                raised.sum(axis=0),
                out=np.zeros_like(total),
                where=raised.any(axis=0),
            )
        cells[floored] = raised + 0.0  # and not minus zero
        return cells

    def _summed(self, bottom: Floats) -> Floats:
        if self.structure is None:
            return bottom
        flat = self.structure.spread(bottom.reshape(1, len(bottom), -1))
        return flat.reshape(-1, *bottom.shape[1:])

    def rows(self, cells: Floats) -> Floats:
        """Every series by the timeline's rows by columns, without the actuals."""
        return self._summed(times_each(self.timeline.ahead, cells))

    def forecasts(self) -> Floats:
        forecasts = self.actual + self.rows(self.mean)[:, :, 0]
        if (pins := self.pins) is not None:
            forecasts[pins.series, pins.rows] = pins.values  # which they are, but for rounding
        return forecasts

    def unreconciled(self) -> Floats:
        """The rows as each series' own fit at each level has them."""
        timeline, result = self.timeline, self.actual.copy()
        shut = self.facts.closed
        if self.structure is not None:
            shut = (self.structure.summing != 0) @ (1.0 * ~shut) == 0
        for stage in np.unique(timeline.stage_of):
            cells = timeline.on_calendar(self.base.by_period(stage, timeline)[:, :, None])
            rows = np.flatnonzero(timeline.stage_of == stage)
            result[:, rows] += times_each(
                timeline.ahead[rows], cells * (self.timeline.shares * ~shut)[:, :, None]
            )[:, :, 0]
        return result

    @property
    def shocks(self) -> int:
        return max(outlook.shocks for outlook in self.base.outlooks)

    def errors(self, shocks: Floats) -> Floats:
        """The cells' errors, once the base errors that `shocks` give have been reconciled."""
        table = in_cycles(
            [outlook.errors(shocks) for outlook in self.base.outlooks], self.timeline.cycles
        )
        cells = self._cells(self.reconciled.errors(self._stack(table)))
        stretch, doubt = self._widening
        return np.asarray(cells * stretch + doubt * shocks[-len(cells) :, :1])

    @cached_property
    def _widening(self) -> tuple[Floats, Floats]:
        """What reconciliation moved is doubt that lasts, since the base models disagreed by it.

        Sparse demand that is moved comes in other sizes, so its errors stretch with it.
        """
        finest, shares = self.base.outlooks[-1], self.timeline.shares[:, None]
        base = self.timeline.on_calendar(finest.mean[self.uppers :, :, None]) * shares
        sparse = finest.sparse[self.uppers :, None, None] & (base > 0)
        stretch = np.where(sparse, np.clip(ratio(self.mean, base), 0.2, 5), 1.0) * np.sqrt(shares)
        return stretch, np.abs(self._unpinned - base) * ~self.closed[:, :, None]

    @cached_property
    def support(self) -> Support:
        """That of every series. A sum is non-negative, or whole, if its parts and weights are."""
        nonnegative, whole = self.facts.nonnegative, self.facts.whole
        if (structure := self.structure) is not None:
            weights = structure.summing.data
            nonnegative, whole = (
                structure.all_of(nonnegative, weights > 0),
                structure.all_of(whole, weights % 1 == 0),
            )
        return Support(nonnegative, whole, self.base.outlooks[-1].shape)
