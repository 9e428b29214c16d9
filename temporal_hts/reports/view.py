"""A plan laid out for people, which its page and its workbook both show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.calendar.frequency import YEAR
from temporal_hts.calendar.levels import Periods
from temporal_hts.calendar.names import as_dates, level_title, level_unit, period_names
from temporal_hts.hierarchy.names import series_names
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.metrics import ratio
from temporal_hts.panel.panel import Panel
from temporal_hts.planning.adjusting import moved_quantiles
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.comparing import is_pinned, last_year, past_periods, recorded, unpinned
from temporal_hts.planning.options import FitOptions, ReconcileOptions
from temporal_hts.planning.overrides import series_weights
from temporal_hts.planning.plan import Plan
from temporal_hts.planning.planner import Planner
from temporal_hts.planning.specification import Specification

_USUAL_RANGE = [0.1, 0.9]  # for a plan that has no pair of quantiles


@dataclass(frozen=True, eq=False)
class LevelView:
    """One level of time. `rows` are its periods' places in the timeline."""

    index: int
    name: str
    rows: Ints
    ahead: Periods

    @property
    def title(self) -> str:
        return level_title(self.name)

    @property
    def unit(self) -> str:
        return level_unit(self.name) or "period"

    def names(self, periods: Periods) -> list[str]:
        return period_names(self.name, periods.first, periods.last)

    def names_last_year(self) -> list[str]:
        """Those of the periods that `years_earlier` finds for the plan's."""
        by_month = self.unit in ("month", "quarter", "year")
        back = pd.DateOffset(years=1) if by_month else pd.Timedelta(weeks=52)
        first, last = as_dates(self.ahead.first) - back, as_dates(self.ahead.last) - back
        return period_names(self.name, first, last)


class PlanView:
    """A plan's series, under a total if they have none of their own and can be summed.

    Attributes:
        added: 1 if that total was added as the first series, and else 0.
        weights: Series by bottom series.
        main: The level nearest to a month, of those that reach over half of the horizon.
        span: Its periods that end within a year, which are those that last year has too.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.spec = plan, plan.spec
        spec, timeline = plan.spec, plan.spec.timeline
        self.weights = series_weights(np.arange(len(plan.keys)), spec)
        bottoms, self.keys = self.weights.shape[1], plan.keys.astype(str)
        self.added = int(spec.structure is None and bottoms > 1 and timeline.how == "sum")
        if self.added:
            total = pd.DataFrame(ALL, [0], self.keys.columns)
            self.keys = pd.concat([total, self.keys], ignore_index=True)
            self.weights = sparse.vstack([np.ones((1, bottoms)), self.weights], format="csr")
        self.names = series_names(self.keys)
        self.levels = []
        for index in np.unique(timeline.level_of).tolist():
            rows = np.flatnonzero(timeline.level_of == index)
            first, last = timeline.columns["ds"][rows], timeline.columns["end"][rows]
            ahead = Periods(timeline.starts[rows], timeline.stops[rows], first, last)
            self.levels.append(LevelView(index, timeline.levels[index].name, rows, ahead))
        grid = timeline.grid
        self._year = year = YEAR / grid.frequency.seconds if grid.dated else np.inf  # in periods
        months = np.array([12 * timeline.levels[own.index].factor / year for own in self.levels])
        reach = np.array([own.ahead.stops[-1] - grid.length for own in self.levels])
        distance = np.abs(np.log(months)) if grid.dated else np.arange(len(months))
        self.main = self.levels[np.where(2 * reach > reach.max(), distance, np.inf).argmin()]
        self.span = self.within_a_year(self.main)

    def within_a_year(self, level: LevelView) -> Ints:
        """The places among a level's periods of those that end within a year, or the first."""
        within = level.ahead.stops - level.ahead.starts[0] <= 1.005 * self._year  # or a leap year
        return np.arange(max(1, within.sum()))

    def with_total(self, values: Floats) -> Floats:
        """The plan's own series by columns, under their sum if that was added."""
        return np.vstack([values.sum(axis=0), values]) if self.added else values

    @cached_property
    def forecast(self) -> Floats:
        return self.with_total(self.plan.columns["forecast"])

    @cached_property
    def statistical(self) -> Floats:
        return self.with_total(self.plan.unadjusted.columns["forecast"])

    @property
    def last_recorded(self) -> str:
        """The data's last whole period, by name."""
        grid = self.spec.panel.grid
        label = grid.labels(np.array([grid.length - 1]))
        name = period_names(grid.frequency.name, label, label)[0]
        return f"the week of {name}" if level_unit(grid.frequency.name) == "week" else name

    def history(self, level: LevelView, most: int) -> tuple[Periods, Floats]:
        periods = past_periods(self.spec, level.index, most)
        return periods, recorded(self.spec, self.weights, periods.starts, periods.stops)

    def last_year(self, periods: Periods) -> Floats:
        return last_year(self.spec, self.weights, periods.starts, periods.stops)

    def combined(self, values: Floats) -> Floats:
        """Series by periods as one figure for each series: the total or, of a stock, the mean."""
        return np.asarray(
            values.sum(axis=1) if self.spec.timeline.how == "sum" else values.mean(axis=1)
        )

    def span_name(self, level: LevelView) -> str:
        last = self.within_a_year(level)[-1:]
        return period_names(level.name, level.ahead.first[:1], level.ahead.last[last])[0]

    @property
    def quantiles(self) -> list[float]:
        own = self.plan.options.quantiles
        return [min(own), max(own)] if len(own) > 1 else _USUAL_RANGE

    @property
    def range_name(self) -> str:
        share = f"{self.quantiles[1] - self.quantiles[0]:.0%} range"
        return f"{share} before pins" if is_pinned(self.plan) else share

    @cached_property
    def ranges(self) -> tuple[Floats, Floats, Floats]:
        """The forecasts that the range is about, and its lower and upper ends.

        A pin is a target and not a forecast, so a pinned plan is shown with the model's own range.
        """
        plan, names = self.plan, [f"q{q}" for q in self.quantiles]
        columns = plan.columns
        if is_pinned(plan):
            columns = unpinned(plan, self.quantiles)
        elif not set(names) <= set(columns):
            columns = unpinned(plan, self.quantiles)
            moved = moved_quantiles(plan.blocks, columns, plan.columns["forecast"])
            columns = plan.columns | moved
        centre, ends = self.with_total(columns["forecast"]), [columns[name] for name in names]
        if self.added:
            ends = [
                np.vstack(pair) for pair in zip(self._total_range(centre[0]), ends, strict=True)
            ]
        return centre, ends[0], ends[1]

    def _total_range(self, centre: Floats) -> list[Floats]:
        """A plan with no structure does not know how its series move together.

        So their sum is forecast on its own, and lends the width of its range.
        """
        spec = self.spec
        levels = [level.name for level in spec.timeline.levels]
        own = spec.options
        options = FitOptions(levels=levels, calendar=own.calendar, season_length=own.season_length)
        base = BaseForecasts.fit(Specification(_summed(spec.panel), spec.timeline.horizon, options))
        planner = Planner(base.spec, ReconcileOptions(quantiles=self.quantiles))
        total = base.planned(planner).columns  # which does not warn, as `reconcile` would
        past = self.plan.columns["actual"].sum(axis=0)
        scale = np.nan_to_num(
            ratio(np.abs(centre - past), np.abs(total["forecast"][0] - past)), nan=1
        )
        return [
            centre + np.minimum(scale, 1) * (total[f"q{q}"][0] - total["forecast"][0])
            for q in self.quantiles
        ]


def _summed(panel: Panel) -> Panel:
    """The sum of all the series, without regressors."""
    total, unknown = panel.outline(pd.DataFrame(index=[0])), np.isnan(panel.values).all(axis=0)
    total.values = np.where(unknown, np.nan, np.nansum(panel.values, axis=0))[None]
    total.regressors = {}
    if (unfinished := panel.unfinished) is not None:
        total.unfinished = unfinished._replace(actual=unfinished.actual.sum(keepdims=True))
    return total
