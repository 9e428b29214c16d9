"""One plan's series and options, checked and ready to fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.threads import blocks, each
from temporal_hts.data.batch import Batch, in_even_time
from temporal_hts.data.buckets import HOWS
from temporal_hts.data.calendars import Calendar
from temporal_hts.data.panel import Panel, check_key_names
from temporal_hts.errors import MAX_HORIZON, InputError, check_cells, check_choice, check_count
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.history import leaf_rows, upper_history
from temporal_hts.models.contract import Ahead
from temporal_hts.models.distribution import MAX_PATHS, check_quantiles
from temporal_hts.notes import NOTE_COLUMNS, Note, noted
from temporal_hts.planning.base import Base, Models
from temporal_hts.planning.coherent import Coherent, Setting
from temporal_hts.planning.known import (
    closed_periods,
    known_regressors,
    read_upper_rules,
    upper_regressors,
)
from temporal_hts.planning.paths import MOST_PATH_CELLS, gaussian_quantiles, path_quantiles
from temporal_hts.planning.pins import Pins
from temporal_hts.planning.timeline import Timeline
from temporal_hts.reconciliation.engine import METHODS
from temporal_hts.reconciliation.splitting import Splitting

Piece = TypeVar("Piece")

COLUMNS = ("level", "ds", "end", "forecast", "base", "actual")


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The options of `th.forecast`, which explains them."""

    levels: Any = None
    structure: Any = None
    model: Any = None
    method: str | None = None
    quantiles: Sequence[float] = ()
    fixed: Any = None
    nonnegative: bool | str | None = None
    how: str | None = None
    future: Any = None
    holidays: str | None = None
    closed: Any = None
    calendar: Any = None
    upper_regressors: Any = "mean"
    season_length: int | None = None
    distribution: str | None = None
    paths: int = 1000
    seed: int = 0
    proportions: str | None = None
    middle: Any = None
    path: Sequence[Any] | None = None
    splitting: Splitting = field(init=False)

    def __post_init__(self) -> None:
        check_choice("method", self.method, (None, *METHODS))
        check_choice("nonnegative", self.nonnegative, (None, True, False, "exact"))
        check_choice("how", self.how, (None, *HOWS))
        check_choice("distribution", self.distribution, (None, "paths", "gaussian"))
        check_count("paths", self.paths, most=MAX_PATHS)
        check_count("seed", self.seed, least=0)
        if self.season_length is not None:
            check_count("season_length", self.season_length, most=MAX_HORIZON)
        quantiles = check_quantiles(() if self.quantiles is None else self.quantiles)
        object.__setattr__(self, "quantiles", list(dict.fromkeys(quantiles)))
        object.__setattr__(
            self,
            "splitting",
            Splitting(proportions=self.proportions, middle=self.middle, path=self.path),
        )


class Rows(NamedTuple):
    """A plan's numbers by column, each as series by rows of the timeline."""

    columns: dict[str, Floats]
    notes: list[Note]


class Job:
    """Fits the series of a panel, in blocks, and reconciles them.

    Attributes:
        keys: A row for each series of the plan, upper ones first.
        rows: The panel's row of each bottom series.
        batch: The bottom series as models see them.
    """

    def __init__(self, panel: Panel, horizon: Any, options: Options) -> None:
        self.panel, self.options = panel, options
        self._name_series(options.structure)
        check_key_names(self.keys, [*COLUMNS, *NOTE_COLUMNS, *(f"q{q}" for q in options.quantiles)])
        named = options.model.season() if hasattr(options.model, "season") else None
        season = options.season_length or named or panel.season_length
        calendar = None if options.calendar is None else Calendar(options.calendar)
        self.timeline = timeline = Timeline(
            panel.grid, season, horizon, options.levels, calendar, options.how or panel.how
        )
        check_cells("The plan", len(self.keys), 4 * int(timeline.stages[-1].ahead[-1]))
        groups = [] if self.structure is None else self.structure.names
        self.models = Models(options.model, groups, [stage.name for stage in timeline.stages])
        self.pins = None
        if options.fixed is not None:
            self.pins = Pins.read(options.fixed, panel, self.keys, timeline, totals=bool(groups))
        self.rules = read_upper_rules(options.upper_regressors, list(panel.regressors))
        self.closed = closed_periods(options.closed, panel, timeline.horizon)[self.rows]
        past, ahead = known_regressors(panel, timeline.horizon, options.future, options.holidays)
        length, clock = panel.grid.length, timeline.clock
        even = {name: clock.even(x, length, flow=False) for name, x in ahead.items()}
        self.ahead = Ahead(int(timeline.steps.max()) + 1, even).take(self.rows)
        ids = self.uppers + np.arange(len(panel))
        raw = Batch(
            panel.values[self.rows],
            season,
            self.keys,
            ids,
            {name: x[self.rows] for name, x in past.items()},
        )
        self.whole = raw.whole
        self.nonnegative = (
            raw.nonnegative
            if options.nonnegative in (None, "exact")
            else np.full(len(raw), options.nonnegative)
        )
        if options.closed is not None:
            values = np.where(self.closed[:, :length], np.nan, raw.values)
            raw = replace(
                raw,
                values=np.where(np.isnan(values).all(axis=1, keepdims=True), raw.values, values),
            )
        self.batch, notes = self.models.prepare(in_even_time(raw, clock))
        node = ids if isinstance(self.rows, slice) else ids[np.argsort(self.rows)]
        self.notes = [
            *(note.moved(node) for note in panel.remarks),
            *(note.moved(ids) for note in notes),
        ]
        if (early := timeline.starts < 0).any():
            self.notes.append(
                Note(
                    "partial",
                    f"the first period of level {timeline.columns['level'][early][0]} began before the data",
                )
            )

    def _name_series(self, structure: Any) -> None:
        self.rows: Ints | slice = slice(None)
        self.structure, self.keys, self.uppers = None, self.panel.keys, 0
        if structure is None:
            return
        hierarchy = (
            structure
            if isinstance(structure, Hierarchy)
            else Hierarchy.structural(self.panel.keys, structure)
        )
        if hierarchy.timed or type(hierarchy) is not Hierarchy:
            raise InputError(
                "structure must be over products or places. Name the periods with levels="
            )
        self.structure, self.keys, self.uppers = (
            hierarchy,
            pd.DataFrame(hierarchy.columns),
            hierarchy.uppers,
        )
        check_key_names(self.keys, ["group"])
        rows = leaf_rows(self.keys.iloc[self.uppers :], self.panel.keys)
        self.rows = slice(None) if (np.diff(rows) == 1).all() else rows

    @property
    def method(self) -> str:
        """The method asked for, or the default. `docs/methods.md` has the evidence for it."""
        if self.options.method is not None:
            return self.options.method
        by_month = self.panel.grid.frequency.unit in ("month", "step")
        return "wls_var" if by_month and self.structure is None else "wls_struct"

    def solve(self, methods: Sequence[str]) -> list[Rows]:
        """Fit once, and reconcile by each method."""
        pieces = self.reconcile(
            methods, self._rows, self.options.paths * bool(self.options.quantiles)
        )
        results = []
        for own in zip(*pieces, strict=True):
            columns = {
                name: np.concatenate([rows.columns[name] for rows in own])
                for name in own[0].columns
            }
            results.append(
                Rows(columns, [*self.notes, *(note for rows in own for note in rows.notes)])
            )
        return results

    def reconcile(
        self, methods: Sequence[str], use: Callable[[Coherent, slice], Piece], paths: int
    ) -> list[list[Piece]]:
        """For each block of series that can be planned apart, `use` its plan by each method."""
        count, length = self.batch.values.shape
        if self.structure is not None:
            base, setting = self._fit_structure(self.structure)
            return [[use(Coherent(base, setting, method), slice(0, count)) for method in methods]]

        def work(block: slice) -> list[Piece]:
            base = self._fit_bottom(block)
            setting = self._setting(block, self._actual(block, base))
            return [use(Coherent(base, setting, method), block) for method in methods]

        cells = max(length, self.timeline.horizon, len(self.timeline) * paths // 20)
        return each(work, blocks(count, count * cells), "forecasting")

    def _rows(self, plan: Coherent, block: slice) -> Rows:
        options, notes = self.options, [*plan.base.notes, *plan.notes]
        columns = {"forecast": plan.forecasts(), "base": plan.unreconciled(), "actual": plan.actual}
        if options.quantiles:
            large = (
                self.structure is not None and plan.actual.size * options.paths > MOST_PATH_CELLS
            )
            if options.distribution == "gaussian" or (large and options.distribution is None):
                values = gaussian_quantiles(plan, options.quantiles, options.seed)
                notes.append(Note("quantiles", "quantiles are from each row's mean and variance"))
            else:
                check_cells("The paths", plan.actual.size, options.paths)
                values = path_quantiles(plan, options.quantiles, options.paths, options.seed)
            columns |= {f"q{q}": own for q, own in zip(options.quantiles, values, strict=True)}
        return Rows(
            columns, [note.moved(block.start + np.arange(len(plan.actual))) for note in notes]
        )

    def _fit_bottom(self, block: slice) -> Base:
        group = None if self.structure is None else self.structure.names[-1]
        return Base.fit(
            self.models, group, self.batch.take(block), self.ahead.take(block), self.timeline
        )

    def _fit_structure(self, structure: Hierarchy) -> tuple[Base, Setting]:
        """The bottom series come first, since their estimates fill the gaps in the upper ones."""
        batch, every = self.batch, slice(0, len(self.batch))
        bottom = Base.joined(
            each(self._fit_bottom, blocks(len(batch), batch.values.size), "fitting")
        )
        values, completed = upper_history(structure.aggregation, bottom.history, bottom.estimates)
        past, future = (
            upper_regressors(x, structure.aggregation, self.rules)
            for x in (batch.regressors, self.ahead.regressors)
        )
        upper = Batch(values, batch.season_length, self.keys, np.arange(self.uppers), past)
        ahead = Ahead(self.ahead.horizon, future)

        def work(task: tuple[str, slice]) -> Base:
            group, block = task
            return Base.fit(
                self.models, group, upper.take(block), ahead.take(block), self.timeline
            ).without_history()

        # Groups are fitted together unless they have models of their own.
        groups = list(zip(structure.names[:-1], structure.spans, strict=False))
        if not set(structure.names[:-1]) & set(self.models.named):
            groups = [("", slice(0, self.uppers))][: self.uppers]
        tasks = [
            (group, slice(span.start + block.start, span.start + block.stop))
            for group, span in groups
            for block in blocks(span.stop - span.start, values[span].size)
        ]
        setting = self._setting(every, self._actual(every, bottom))
        base = Base.joined([*each(work, tasks, "fitting totals"), bottom.without_history()])
        notes = [
            *base.notes,
            *noted("gaps", "periods completed from the children's estimates", completed),
        ]
        return replace(base, history=bottom.history, notes=notes), setting

    def _actual(self, block: slice, base: Base) -> Floats:
        """What is already observed of each row. Estimates stand in for missing cells."""
        timeline, panel = self.timeline, self.panel
        rows, recent = (
            np.arange(len(panel))[self.rows][block],
            slice(panel.grid.length - timeline.back, panel.grid.length),
        )
        values = panel.values[rows, recent]
        if (missing := np.isnan(values) & ~self.closed[block, recent]).any():
            estimates = timeline.clock.restore(base.estimates)[:, recent]
            estimates = np.maximum(estimates, np.where(self.nonnegative[block, None], 0, -np.inf))
            values = np.where(missing, estimates, values)
            detail = "missing cells of the current period, whose estimates count as actual"
            base.notes.extend(noted("gaps", detail, (missing & (values == values)).sum(axis=1)))
        actual = (timeline.past @ np.nan_to_num(values).T).T
        if panel.unfinished is not None:
            actual = actual + np.outer(
                panel.unfinished.actual[rows], timeline.ahead[:, [0]].toarray()
            )
        return np.ascontiguousarray(actual)

    def _setting(self, block: slice, actual: Floats) -> Setting:
        unfinished, pins = self.panel.unfinished, self.pins
        return Setting(
            timeline=self.timeline,
            structure=self.structure,
            actual=actual,
            closed=self.closed[block, self.panel.grid.length :],
            nonnegative=self.nonnegative[block],
            whole=self.whole[block],
            pins=pins.among(block) if pins is not None and self.structure is None else pins,
            rest=1.0 if unfinished is None else 1 - unfinished.share,
            exact=self.options.nonnegative == "exact",
            splitting=self.options.splitting,
        )
