"""What happened, summed over a stored plan's own series and periods."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage, sparse

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY, YEAR
from temporal_hts.calendar.years import years_earlier
from temporal_hts.errors import InputError
from temporal_hts.evaluation.stored import StoredPlan
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.members import members, selection
from temporal_hts.hierarchy.periods import overlap
from temporal_hts.io.keys import match_keys, series_name
from temporal_hts.metrics import known_mean, ratio
from temporal_hts.panel.panel import Panel

# A sum is scored if what is missing from it is at most this share of what was expected. So one
# lost day leaves a month in, but not a week.
_MOST_MISSING = 0.05
_LONGEST_CLOSURE = 4 * DAY  # Good Friday to Easter Monday. Longer, and rows were lost


class AlignedActuals:
    """The actuals, lined up with a plan.

    Attributes:
        starts, stops: The edges of the plan's periods on the grid of the actuals.
        origin: Where the forecasts begin.
        values: Leaves by periods. The leaves are the series of the actuals, followed by those of
            the plan's bottom series that the actuals lack.
        leaf: Each plan series' row in `values`, or -1 if it is a sum.
        unknown: The plan's bottom series that the actuals lack.
        absent: The same, or none of them where an absent row means that nothing was sold.
        summing: Plan series by leaves.
    """

    def __init__(
        self, plan: StoredPlan, panel: Panel, how: str, structure: Hierarchy | None
    ) -> None:
        self.plan, self.panel, self.grid, self.how = plan, panel, panel.grid, how
        self.starts, self.stops = plan.edges(panel.grid)
        self.origin = float(pd.Series(self.starts).groupby(plan.periods["level"]).min().max())
        if plan.has_own_level:
            self.origin = float(self.starts[0])
        self.leaf = np.where(plan.bottom, match_keys(panel.keys, plan.keys), -1)
        self.unknown = self.absent = plan.bottom & (self.leaf < 0)
        if plan.bottom.any() and self.absent.sum() == plan.bottom.sum():
            raise InputError(
                "The actuals have none of the plan's series. The plan has "
                f"{series_name(plan.keys, int(self.absent.argmax()))}, and the actuals have "
                f"{series_name(panel.keys, 0)}"
            )
        self.leaf[self.absent] = len(panel) + np.arange(self.absent.sum())
        self.values = np.vstack(
            [panel.values, np.full((self.absent.sum(), self.grid.length), np.nan)]
        )
        # Where absent rows mean zero, they do so for all of the plan's series, which were on sale.
        if panel.first_rows is not None:
            since = max(int(self.origin), 0)
            before_first_row = np.isnan(self.values).cumprod(axis=1, dtype=np.int8)[:, since:] > 0
            self.values[:, since:][before_first_row] = 0.0
            self.absent = np.zeros_like(self.unknown)
        self.summing = self._summing(structure)

    def _summing(self, structure: Hierarchy | None) -> sparse.csr_array:
        plan = self.plan
        leaves = pd.concat([self.panel.keys, plan.keys[self.unknown]])
        if structure is not None:
            labels = pd.DataFrame(structure.columns).set_axis(plan.keys.columns, axis="columns")
            nodes = selection(match_keys(labels, plan.keys), len(structure))
            bottoms = selection(match_keys(leaves, labels[structure.uppers :]), len(leaves))
            return sparse.csr_array(nodes @ structure.summing @ bottoms)
        own = selection(self.leaf, len(leaves))
        sums = np.flatnonzero(~plan.bottom)
        uppers = selection(sums, len(plan.keys)).T @ members(plan.keys.iloc[sums], leaves)
        # A total is over the series that were planned, unless rows were cut from the plan's table.
        planned = uppers @ own.T @ own
        forecast = np.nan_to_num(plan.columns["forecast"][:, plan.finest]).sum(axis=1)
        complete = np.isclose(planned @ (own.T @ forecast), forecast, rtol=0.01)
        return sparse.csr_array(own + planned * complete[:, None] + uppers * ~complete[:, None])

    @cached_property
    def unplanned(self) -> Ints:
        """The series of the actuals that count toward nothing in the plan."""
        return np.flatnonzero(abs(self.summing).sum(axis=0)[: len(self.panel)] == 0)

    @cached_property
    def childless(self) -> Mask:
        """The plan's sums under which no series is known."""
        return np.asarray(np.diff(self.summing.indptr) == 0)

    @cached_property
    def closed(self) -> Mask:
        """Short runs of periods for which no series has a value, such as public holidays."""
        empty, grid = np.isnan(self.panel.values).all(axis=0), self.grid
        if not grid.dated or grid.frequency.seconds >= 2 * DAY:
            return np.zeros_like(empty)
        longer = np.ones(int(_LONGEST_CLOSURE / grid.frequency.seconds) + 1)
        return np.asarray(empty & ~ndimage.binary_opening(empty, longer))

    @cached_property
    def _sizes(self) -> Floats:
        """What each leaf was expected to sell in a period."""
        plan, sizes = self.plan, np.zeros(len(self.values))
        others = np.isin(np.arange(len(sizes)), self.leaf, invert=True, kind="table")
        sizes[others] = np.nan_to_num(known_mean(np.abs(self.values[others])))
        forecast = known_mean(np.abs(plan.columns["forecast"][plan.bottom][:, plan.finest]))
        length = (self.stops - self.starts)[plan.finest].mean() if self.how == "sum" else 1.0
        sizes[self.leaf[plan.bottom]] = np.nan_to_num(ratio(forecast, length))
        return np.asarray(sizes + 1e-9 * (sizes.max() or 1.0))

    def between(self, starts: Floats, stops: Floats) -> Floats:
        """Plan series by spans of the grid. NaN where too little of a span was recorded."""
        result = np.full((len(self.plan.keys), len(starts)), np.nan)
        inside = (starts >= 0) & (stops <= self.grid.length) & (starts < stops)
        if (own := self.plan.frequency) is not None and own.seconds < self.grid.frequency.seconds:
            inside &= (starts % 1 == 0) & (stops % 1 == 0)  # a month says nothing of its days
        if not inside.any():
            return result
        low, high = int(starts[inside].min()), int(np.ceil(stops[inside].max()))
        weights = overlap(starts[inside] - low, stops[inside] - low, high - low, self.how).T
        values, trading = self.values[:, low:high], ~self.closed[low:high]
        totals, recorded = np.nan_to_num(values) @ weights, 1.0 * ~np.isnan(values) @ weights
        if self.how == "mean":
            totals = np.nan_to_num(ratio(totals, recorded))
        sizes = abs(self.summing) * self._sizes
        share = ratio(sizes @ recorded, sizes.sum(axis=1)[:, None] * (1.0 * trading @ weights))
        result[:, inside] = np.where(share >= 1 - _MOST_MISSING, self.summing @ totals, np.nan)
        return result

    def until(self, stops: Floats) -> Floats:
        """What each of the plan's periods had by `stops`, which are not before the origin.

        For the time before the actuals begin, the plan's own column `actual` stands in.
        """
        totals = self.between(self.starts, stops)
        totals[:, stops == self.starts] = 0.0
        if self.how == "sum" and self.plan.has_own_level and self.origin >= 0:
            actual, early = self.plan.columns["actual"], self.starts < 0
            since = self.between(np.full(early.sum(), self.origin), stops[early])
            since[:, stops[early] == self.origin] = 0.0
            totals[:, early] = actual[:, early] - actual[:, :1] + since
        return totals

    @cached_property
    def over(self) -> Mask:
        """The plan's periods that have ended."""
        return self.stops <= self.grid.length

    @cached_property
    def actual(self) -> Floats:
        """Plan series by periods, with NaN for a period that is not over or not recorded."""
        known = self.plan.planned & (self.starts < self.stops)
        return np.where(known, self.until(self.stops), np.nan)

    def naive(self, season_length: int | None) -> Floats:
        """The seasonal naive forecast from the plan's origin, or the naive one if history is short.

        Hours repeat the last day, days the last week, and anything longer the last year.
        """
        starts, stops, grid = self.starts, self.stops, self.grid
        length, ahead = stops - starts, np.maximum(stops - self.origin, 1e-9)
        seconds = length * grid.frequency.seconds
        cycle = np.where(seconds < DAY / 2, DAY, 7 * DAY) / grid.frequency.seconds
        season = np.round(cycle, 9) if season_length is None else season_length
        shift = np.ceil(np.round(ahead / season, 9)) * season
        earlier = np.array([starts - shift, stops - shift])
        if grid.dated and season_length is None:
            years = np.ceil(ahead * grid.frequency.seconds / YEAR - 0.005).astype(np.int64)
            yearly = years_earlier(grid, starts, stops, np.maximum(years, 1))
            earlier = np.where(seconds > 6 * DAY, yearly, earlier)
        past = np.clip(self.origin - starts, 0, None) * (self.how == "sum")
        rest = self.between(earlier[0] + past, np.minimum(earlier[1], self.origin))
        if not grid.dated and season_length is None:
            rest[:] = np.nan
        latest = self.between(
            self.origin - np.minimum(length, ahead), np.full(len(stops), self.origin)
        )
        known = np.where(past > 0, self.until(starts + past), 0.0)
        return np.asarray(known + np.where(np.isnan(rest), latest, rest))

    def to_date(self) -> tuple[Mask, Floats, Floats]:
        """The open periods, what each has had so far, and how much of its forecast is to come."""
        plan, length, unfinished = self.plan, self.grid.length, self.panel.unfinished
        now = length + (0.0 if unfinished is None else unfinished.share)
        running = (self.starts < now) & ~self.over & (self.how == "sum") & (now >= self.origin)
        so_far = self.until(np.maximum(np.minimum(self.stops, length), self.starts))[:, running]
        if unfinished is not None:
            begun = self.summing[:, : len(self.panel)] @ unfinished.actual
            inside = (now - np.maximum(self.starts[running], length)) / unfinished.share
            so_far += begun[:, None] * inside
        # The finest rows give the shape of what is left. Where they stop short, it is even.
        fine, forecast, stops = plan.finest, plan.columns["forecast"], self.stops[running]
        lows, highs = self.starts[fine, None], self.stops[fine, None]
        left = np.clip(np.minimum(highs, stops) - np.maximum(lows, now), 0, None)
        shaped = forecast[:, fine] @ np.nan_to_num(ratio(left, highs - lows))
        even = forecast[:, running] * (stops - now) / (stops - self.starts[running])
        covered = np.isclose(left.sum(axis=0), stops - now) & ~np.isnan(shaped)
        return running, so_far, np.where(covered, shaped, even)
