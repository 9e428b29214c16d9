"""The bottom series of a plan: what is known of them, and their base forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.auto.history.closures import without_empty_seasons
from temporal_hts.compute.threads import blocks
from temporal_hts.distributions.forecast import LEVEL, Named
from temporal_hts.models.cleaning import Cleaned, combined
from temporal_hts.models.fit import Fit
from temporal_hts.notes import Note, noted
from temporal_hts.panel.batch import Ahead, ahead_in_even_time, in_even_time
from temporal_hts.panel.panel import Panel
from temporal_hts.planning.levels import LevelForecasts, fit_levels, in_rows
from temporal_hts.planning.specification import Specification


@dataclass(frozen=True, eq=False)
class Constraints:
    """What reconciliation must respect, for each bottom series.

    Attributes:
        actual: What was recorded of each row of the timeline.
        unrecorded: For a stock, the estimate for each row's past periods that have no record.
        settled: The series whose own forecasts stand.
        multipliers: What the cleaned series' forecasts are multiplied by, in each period of the
            horizon. A closed period has zero.
    """

    actual: Floats
    unrecorded: Floats
    nonnegative: Mask
    whole: Mask
    settled: Mask
    multipliers: Named

    @classmethod
    def stacked(cls, rows: Sequence[Ints], sets: Sequence["Constraints"]) -> "Constraints":
        """Those of several sets of series, each at its `rows`."""
        names = [field.name for field in fields(cls) if field.name != "multipliers"]
        arrays = {name: in_rows(rows, [getattr(own, name) for own in sets]) for name in names}
        multipliers = {}
        for own, piece in zip(rows, sets, strict=True):
            for name, x in piece.multipliers.items():
                if name not in multipliers:
                    multipliers[name] = np.ones((sum(map(len, rows)), x.shape[1]))
                multipliers[name][own] = x
        return cls(**arrays, multipliers=combined(multipliers))


class BottomFit(NamedTuple):
    """A block of bottom series, with the histories that a structure's upper nodes are sums of."""

    levels: LevelForecasts
    constraints: Constraints
    cleaned: Cleaned
    finest: Fit
    ahead: Ahead


class BottomSeries:
    """A panel as a plan's models see it.

    Args:
        panel: The specification's own, or a partition of it.
        ids: Its series' rows in the specification's keys.
        learn: Whether the models learn from it. They cannot from a partition.
    """

    def __init__(self, spec: Specification, panel: Panel, ids: Ints, *, learn: bool = True) -> None:
        self.panel, self.ids, self.timeline = panel, ids, spec.timeline
        self.lifecycle = spec.lifecycle
        clock, horizon = spec.timeline.clock, spec.timeline.horizon
        self.inputs = spec.options.inputs(panel, horizon, spec.models.bottom)
        self.recorded = replace(
            self.inputs.batch,
            season_length=spec.timeline.stages[-1].season_length,
            keys=spec.keys,
            ids=ids,
            static=panel.attributes.set_axis(ids).reindex(range(len(spec.keys))),
        )
        self.on_sale = None if spec.lifecycle is None else spec.lifecycle.multipliers(horizon)
        self.batch = in_even_time(self.recorded, clock)
        self.ahead = ahead_in_even_time(horizon, self.inputs.future, clock)
        self.models = spec.models.learn(self.batch, spec.timeline) if learn else spec.models
        self.notes = [note.moved(ids) for note in (*panel.remarks, *self.inputs.notes)]

    def blocks(self, paths: int = 0) -> list[slice]:
        """Runs of series that are few enough to plan at once, with so many paths."""
        count, length = self.panel.values.shape
        cells = max(length, self.timeline.horizon, len(self.timeline) * paths // 20)
        return blocks(count, count * cells)

    def fit(self, block: slice) -> BottomFit:
        recorded, ahead = self.recorded.take(block), self.ahead.take(block)
        cleaned = self.models.bottom.clean(self.batch.take(block)).then(without_empty_seasons)
        levels, finest = fit_levels(
            self.models, self.models.bottom_group, cleaned, ahead, self.timeline
        )
        actual, unrecorded, notes = self._past(block, cleaned, finest, recorded.nonnegative)
        constraints = Constraints(
            actual,
            unrecorded,
            recorded.nonnegative,
            recorded.whole,
            cleaned.is_settled,
            self._multipliers(block, cleaned, ahead),
        )
        levels = replace(levels, notes=[*cleaned.notes, *levels.notes, *notes])
        return BottomFit(levels, constraints, cleaned, finest, ahead)

    def _multipliers(self, block: slice, cleaned: Cleaned, ahead: Ahead) -> Named:
        steps, count = self.timeline.steps, len(cleaned.batch)
        patterns = {name: x[:, steps] for name, x in cleaned.multipliers(ahead).items()}
        given = {name: x[block] for name, x in self.inputs.multipliers.items()}
        if self.on_sale is not None:
            given = combined(given, {LEVEL: self.on_sale[block]})
        every = combined(patterns, given)
        return {name: np.broadcast_to(x, (count, len(steps))) for name, x in every.items()}

    def _past(
        self, block: slice, cleaned: Cleaned, finest: Fit, nonnegative: Mask
    ) -> tuple[Floats, Floats, list[Note]]:
        """What was recorded of the rows that have begun, and what their gaps add.

        A gap adds nothing to a sum, since nothing may have been sold. A mean needs an estimate.
        """
        timeline, panel = self.timeline, self.panel
        recent = slice(panel.grid.length - timeline.back, panel.grid.length)
        values = (panel.values if self.lifecycle is None else self.lifecycle.recorded)[
            block, recent
        ]
        actual = np.ascontiguousarray((timeline.past @ np.nan_to_num(values).T).T)
        if panel.unfinished is not None:
            actual += np.outer(panel.unfinished.actual[block], timeline.ahead[:, [0]].toarray())
        missing = np.isnan(values) & ~self.inputs.closed[block, recent]
        if self.lifecycle is not None:  # a history that was taken over or borrowed is no gap
            missing &= np.isnan(panel.values[block, recent]) & ~self.lifecycle.added[block, None]
        nothing = np.broadcast_to(0.0, actual.shape)
        if not missing.any():
            return actual, nothing, []
        estimates = timeline.clock.restore(cleaned.recorded(finest.estimates))[:, recent]
        estimates = np.maximum(estimates, np.where(nonnegative[:, None], 0, -np.inf))
        estimates = np.where(missing & ~cleaned.is_settled[:, None], np.nan_to_num(estimates), 0.0)
        gaps = estimates != 0
        dates = np.asarray(panel.grid.labels(recent.start + gaps.argmax(axis=1)).astype(str))
        if timeline.how == "sum":
            detail = (
                "has no record for some of the period under way, from {date}. Its total leaves "
                "that out, where about {count} would be usual"
            )
            return actual, nothing, noted("gaps", detail, np.ceil(estimates.sum(axis=1)), dates)
        detail = "the period under way has {count} {gap|gaps} from {date}, filled by estimates"
        unrecorded = np.ascontiguousarray((timeline.past @ estimates.T).T)
        return actual, unrecorded, noted("gaps", detail, gaps.sum(axis=1), dates)


@dataclass(frozen=True, eq=False)
class BaseBlock:
    """The base forecasts of series that are reconciled together: a structure, or a run of series.

    Attributes:
        first: The row of its first series in the specification's keys.
        levels: Of all its series.
        constraints, history: Of its bottom series. The history is cleaned, and is kept only for
            methods that take proportions from it.
    """

    first: int
    levels: LevelForecasts
    constraints: Constraints
    history: Floats | None

    @classmethod
    def fit(cls, series: BottomSeries, block: slice, *, history: bool) -> "BaseBlock":
        fit = series.fit(block)
        return cls(block.start, fit.levels, fit.constraints, fit.finest.values if history else None)
