"""The second stage of a plan, for one block of series after another."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.calendar.names import level_unit
from temporal_hts.compute.threads import each
from temporal_hts.io.keys import check_key_names
from temporal_hts.models.model import Model
from temporal_hts.notes import Note
from temporal_hts.planning.bottom import BaseBlock
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.drivers import PINS
from temporal_hts.planning.options import ReconcileOptions
from temporal_hts.planning.pins import Pins
from temporal_hts.planning.plan import TOTALS, Plan
from temporal_hts.planning.quantiles import quantile_columns
from temporal_hts.planning.reconciling import floored, reconciled, unreconciled_rows
from temporal_hts.planning.specification import Specification
from temporal_hts.reconciliation.splitting import SINGLE_LEVEL

Run = TypeVar("Run")


class Planner:
    """The options of a reconciliation, checked against a specification before any work is done."""

    def __init__(self, spec: Specification, options: ReconcileOptions) -> None:
        self._quantile_names = [f"q{q}" for q in options.quantiles]
        check_key_names(spec.keys, self._quantile_names)
        self.spec, self.options, self.pins = spec, options, None
        if options.fixed is not None:
            totals = spec.structure is not None
            self.pins = Pins.read(
                options.fixed, spec.panel, spec.keys, spec.timeline, totals=totals
            )

    @property
    def needs_history(self) -> bool:
        return self.spec.method(self.options) in SINGLE_LEVEL

    def plan(
        self,
        base_of: Callable[[Run], BaseBlock],
        runs: Sequence[Run],
        model: Model,
        notes: Sequence[Note],
    ) -> Plan:
        """`base_of` gives a run's base forecasts, which are let go once they are reconciled."""
        shape = len(self.spec.keys), len(self.spec.timeline)
        columns = {name: np.zeros(shape) for name in (*TOTALS, *self._quantile_names)}
        done = each(lambda run: self._block(base_of(run), columns), runs, "forecasting")
        notes = [*notes, *self._partial_notes(), *(note for _, own in done for note in own)]
        return Plan(self.spec, self.options, model, [block for block, _ in done], columns, notes)

    def _block(
        self, base: BaseBlock, columns: dict[str, Floats]
    ) -> tuple[CoherentForecasts, list[Note]]:
        """Reconcile a block, and fill in its rows of the columns."""
        spec, base = self.spec, floored(self.spec, base, self.options.nonnegative)
        coherent = reconciled(spec, base, self.options)
        rows = coherent.span
        if self.pins is not None:
            coherent = coherent.with_pins(self.pins.among(rows), PINS)
        quantiles, notes = quantile_columns(coherent, self.options)
        own = {"forecast": coherent.forecasts(), "base": unreconciled_rows(spec, base)}
        if base.constraints.actual.any():  # zeros that are never written take no memory
            own["actual"] = spec.summed(base.constraints.actual)
        for name, values in (own | quantiles).items():
            columns[name][rows] = values
        # A plan keeps its blocks, so each shares its actuals with the column.
        actual = columns["actual"][rows][spec.uppers :]
        kept = replace(
            coherent,
            constraints=replace(coherent.constraints, actual=actual),
            uncertainty=replace(coherent.uncertainty, errors=coherent.uncertainty.errors.compact()),
        )
        series = np.arange(rows.start, rows.stop)
        return kept, [note.moved(series) for note in (*coherent.notes, *notes)]

    def _partial_notes(self) -> list[Note]:
        timeline = self.spec.timeline
        if not (early := timeline.starts < 0).any():
            return []
        unit = level_unit(timeline.columns["level"][early][0]) or "period"
        detail = f"the first {unit} began before the data did, so its total is short"
        return [Note("partial", detail)]
