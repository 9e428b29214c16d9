"""What `th.forecast` returns."""

import copy
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.auto.pooling import Pool
from temporal_hts.compute.threads import each
from temporal_hts.distributions.sampling import MAX_PATHS, generator
from temporal_hts.errors import check_cells, check_count
from temporal_hts.io.keys import check_key_names
from temporal_hts.models.model import Model
from temporal_hts.notes import Note, notes_frame
from temporal_hts.panel.prices import Price
from temporal_hts.planning.adjusting import adjusted
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.drivers import driver_columns
from temporal_hts.planning.effects import plan_effects
from temporal_hts.planning.handover import OverrideTables, read_overrides
from temporal_hts.planning.options import ReconcileOptions
from temporal_hts.planning.overrides import Overrides
from temporal_hts.planning.paths import sample
from temporal_hts.planning.quantiles import calibration_found
from temporal_hts.planning.specification import Specification
from temporal_hts.reconciliation.engine import method_name
from temporal_hts.typing import FilePath, Seed, SeriesChoice, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TOTALS = ("forecast", "base", "actual")


class Plan:
    """Forecasts that add up across levels of time and, if there is one, across a structure.

    It keeps its distribution and its drivers, so nothing that it does needs a refit.

    Attributes:
        keys: A row for each series, upper ones first.
        method: The name of the method that reconciled them.
        model: The bottom series' model, with what it learned from the panel.
        columns: The numbers of `to_frame()` by column, each as series by periods of all levels.

    Examples:
        >>> plan = th.forecast("examples/synthetic_sales.csv", 1, levels="M")
        >>> plan.sample(100).shape == (100, len(plan.to_frame()))
        True
    """

    def __init__(
        self,
        spec: Specification,
        options: ReconcileOptions,
        model: Model,
        blocks: list[CoherentForecasts],
        columns: dict[str, Floats],
        notes: list[Note],
    ) -> None:
        self.spec, self.options, self.model = spec, options, model
        self.keys, self.method = spec.keys, method_name(spec.method(options))
        self.blocks, self.columns, self.remarks = blocks, columns, notes
        self.applied: Overrides | None = None
        self._unadjusted: Plan | None = None

    def to_frame(self) -> pd.DataFrame:
        """A row for each series, level and period that ends within the horizon.

        After the keys come `level`, `ds` and `end` (the period's first and last period of the
        data), `forecast`, `base` (before reconciliation), `actual` (what is already recorded), a
        column for each quantile and, with a structure, `group`. After `adjust`, `statistical`
        follows `forecast`.
        """
        return self.spec.frame(self.columns.items())

    def explain(self, *, detail: bool = False) -> pd.DataFrame:
        """The rows of `to_frame()`, with columns that add up to `forecast`.

        They are `actual`, `baseline`, `season`, `calendar`, one for each regressor,
        `reconciliation` and `override`. In `detail`, `trend` and the estimate for `unrecorded` past
        periods stand apart from the baseline, the `repair` of negative numbers from the
        reconciliation, and `pins` from `overrides`. After `adjust`, `reason` has the reason of each
        row that was overridden.
        """
        drivers = driver_columns(self.spec, self.blocks, detail=detail)
        frame = self.spec.frame([("forecast", self.columns["forecast"]), *drivers.items()])
        if self.applied is not None:
            frame["reason"] = pd.array(self.applied.reason_rows(self.spec).ravel(), str)
        return frame

    def effects(self) -> pd.DataFrame:
        """The lifts and elasticities that were estimated, for each bottom series.

        After the keys come `effect` (a regressor, holiday, event or day), `measure` ("lift",
        "lift per unit" or "elasticity"), `estimate`, and `low` and `high` of a 95% interval.
        A lift of 0.3 is 30% more than usual.
        """
        return plan_effects(self.spec, self.model)

    def adjust(self, overrides: Table | OverrideTables) -> "Plan":
        """A new plan in which the overrides hold and everything still adds up. Nothing is refitted.

        What is under an override moves in proportion to its size, and what is above it follows.
        Earlier overrides and pins still hold, unless a new one is for the same series and period.
        Ranges move with their forecasts.

        Args:
            overrides: A table with any keys, `level`, `ds`, an optional `reason`, and in each row
                either `forecast` (the period's total, actuals included) or `change` to this plan
                ("+10%", or units). A key that is empty or left out is summed over. Rows for
                periods that are over are left out. It may also be the workbook of `to_excel`,
                whose listed overrides and typed-over forecasts then replace this plan's own.

        Examples:
            >>> plan = th.forecast("examples/synthetic_sales.csv", 3, structure="state/store")
            >>> row = {"state": "North", "level": "M", "ds": "2025-07", "change": "+10%"}
            >>> final = plan.adjust(pd.DataFrame([row])).overrides
            >>> (final["forecast"] / final["statistical"]).round(2).tolist()
            [1.1]
        """
        check_key_names(self.keys, ["statistical", "change", "asked", "reason"])
        tables, source = read_overrides(overrides), self.unadjusted
        notes: list[Note] = []
        start = source if tables.complete else self
        applied = start.applied or Overrides.none(self.spec)
        for sheet in tables.sheets:
            forecasts = source.columns["forecast"], start.columns["forecast"]
            read, own_notes = Overrides.read(sheet, self.spec, *forecasts)
            applied, notes = applied.then(read), [*notes, *own_notes]
        plan = copy.copy(source)
        plan.blocks, plan.columns, forcing = adjusted(source.blocks, source.columns, applied)
        plan.applied, plan._unadjusted = applied, source
        plan.remarks = [*source.remarks, *notes, *forcing]
        return plan

    @property
    def unadjusted(self) -> "Plan":
        """The plan before any override."""
        return self._unadjusted or self

    @property
    def overrides(self) -> pd.DataFrame:
        """A row for each override in force, which `adjust` would take.

        After the keys come `level`, `ds`, `statistical`, `forecast`, the change that was `asked`
        for, if it was one, and `reason`.
        """
        return (self.applied or Overrides.none(self.spec)).to_frame(self.spec)

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or changed, by series. Keys are empty for the whole run."""
        return notes_frame(self.remarks, self.keys)

    @property
    def pool(self) -> Pool | None:
        """What `Auto` pooled across the panel. Pass it on as `model=th.Auto(pool=plan.pool)`."""
        models = [self.model]
        for model in models:
            models += model.members
        return next(filter(None, (getattr(model, "pool", None) for model in models)), None)

    def summary(self) -> pd.DataFrame:
        """Totals for each level (and group), and how far reconciliation `moved` the forecasts.

        With quantiles, `coverage_found` is the share of errors at earlier origins that the model's
        own 80% ranges would have held, and `widened` is the factor that calibration put on them.
        """
        timeline, structure, rows = self.spec.timeline, self.spec.structure, []
        groups = (
            {None: slice(None)}
            if structure is None
            else dict(zip(structure.names, structure.spans, strict=True))
        )
        for group, span in groups.items():
            for i in np.unique(timeline.level_of):
                own = np.flatnonzero(timeline.level_of == i)
                forecast, base, actual = (self.columns[c][span, own] for c in TOTALS)
                dates = timeline.columns["ds"][own[0]], timeline.columns["end"][own[-1]]
                moved = np.abs(forecast - base).sum() / (np.abs(base).sum() or 1.0)
                totals = forecast.sum(), base.sum(), actual.sum()
                rows.append(
                    (group, timeline.levels[i].name, *forecast.shape, *dates, *totals, moved)
                )
        names = ["group", "level", "series", "periods", "ds", "end", *TOTALS, "moved"]
        table = pd.DataFrame(rows, columns=names).drop(columns=["group"] * (structure is None))
        if self.options.quantiles and self.options.calibrate:
            found = calibration_found(self.blocks, self.options)[:, np.unique(timeline.level_of)]
            table[["coverage_found", "widened"]] = found.reshape(-1, 2)
        return table

    def sample(self, n: int, seed: Seed = 0) -> Floats:
        """`n` coherent paths by the rows of `to_frame()`."""
        n, root = check_count("n", n, most=MAX_PATHS), int(generator(seed).integers(2**63))
        check_cells("The sample", self.columns["forecast"].size, n)
        paths = np.empty((n, *self.columns["forecast"].shape))
        each(lambda block: sample(block, root, paths[:, block.span]), self.blocks)
        return paths.reshape(n, -1)

    def plot(self, series: SeriesChoice = None) -> "Figure":
        """History, base and reconciled forecasts at each level, for a few series or those named."""
        from temporal_hts.plots.plans import plot_plan

        return plot_plan(self, series)

    def plot_drivers(self, series: SeriesChoice = None, level: str | None = None) -> "Figure":
        """The columns of `explain()` as stacked bars, for a few series or those named."""
        from temporal_hts.plots.drivers import plot_drivers

        return plot_drivers(self, series, level)

    def report(self, path: FilePath) -> None:
        """Write one self-contained web page, in which one can find any series and its drivers."""
        from temporal_hts.reports.plan import plan_report

        plan_report(self, path)

    def to_excel(self, path: FilePath, price: Price | None = None) -> None:
        """Write the workbook that a planner hands on. `adjust` reads back what is typed into it.

        It has a sheet for each level, with series down and periods across, subtotals, recent
        actuals and last year, and sheets of overrides and notes.

        Args:
            price: Adds sheets of revenue: one number, a column of the data, a Series by key, or a
                table of keys and `price`.
        """
        from temporal_hts.reports.plan_workbook import plan_workbook

        plan_workbook(self, path, price)

    def __repr__(self) -> str:
        count = 0 if self.applied is None else len(self.applied.reasons)
        overrides = f", with {count:,} override{'s' * (count > 1)}" if count else ""
        return f"<Plan: {self.spec.describe()}, by {self.method}{overrides}>"
