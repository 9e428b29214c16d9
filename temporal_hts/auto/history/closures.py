"""Seasons that close: the hours, weekdays and times of year in which a series does not sell.

The pattern of the open periods is divided out with them. The open periods may be too few for a
model to learn it, and a coarser level would otherwise see each opening as a step.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.auto.history.off_season import off_seasons, year_phases
from temporal_hts.auto.history.season_shape import season_shapes
from temporal_hts.distributions.forecast import SEASON
from temporal_hts.metrics import known_mean
from temporal_hts.models.changes.notes import dated_note
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import CYCLES, week_and_year
from temporal_hts.models.decomposition import season_means
from temporal_hts.models.seasons import closed_seasons, never_sold
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.history import LATEST_START, LEAST_OPEN_RATIO

Phases: TypeAlias = Callable[[Ints], Ints]  # where in a cycle each position lies


@dataclass(frozen=True, eq=False)
class Opening:
    """A pattern with a ratio for each phase of a cycle, for some `rows` of `count` series.

    Attributes:
        coming: The ratios of the next cycle's steps, where those are not the usual ones.
    """

    count: int
    rows: Ints
    ratios: Floats
    phases: Phases
    length: int
    coming: Floats | None = None

    def ahead(self, ahead: Ahead) -> dict[Hashable, Floats]:
        multipliers = np.ones((self.count, ahead.horizon))
        phases = self.phases(self.length + np.arange(ahead.horizon))
        multipliers[self.rows] = self.ratios[:, phases]
        if self.coming is not None:
            multipliers[self.rows, : self.coming.shape[1]] = self.coming[:, : ahead.horizon]
        return {SEASON: multipliers}


def every(cycle: float) -> Phases:
    """Those of a cycle of so many periods, which starts with the history."""
    return partial(year_phases, cycle=cycle)


def without_closed_weekdays(batch: Batch) -> Cleaned:
    """The same goes for hours of the day and of the week."""
    week, _ = week_and_year(batch.season_length)
    rows = np.flatnonzero(batch.nonnegative & (batch.lowest == 0) & (batch.highest > 0))
    if week == 1 or len(rows) == 0:
        return Cleaned(batch)
    y, day = batch.values[rows], CYCLES[batch.season_length][0]
    closed = never_sold(y, week)
    if day < week:  # nights show within days, long before each hour of the week has
        closed |= np.tile(never_sold(y, day), week // day)
    some = closed.any(axis=1)
    if not some.any():
        return Cleaned(batch)
    y, rows, closed = y[some], rows[some], closed[some]
    phases = np.arange(y.shape[1]) % week
    y = np.where(closed[:, phases], np.nan, y)
    ratios = np.maximum(np.tile(season_means(y, day), week // day), LEAST_OPEN_RATIO) * ~closed
    return divided(batch, rows, y, ratios[:, phases], ratios, every(week))


def without_empty_seasons(batch: Batch) -> Cleaned:
    """Set aside the months, weekdays or hours in which a series never sells.

    A model without seasons would spread the demand over those too, and a plan would then lose it.
    """
    closed = closed_seasons(batch)
    rows = np.flatnonzero(closed.any(axis=1))
    if len(rows) == 0:
        return Cleaned(batch)
    ratios, phases = np.where(closed[rows], 0.0, 1.0), every(closed.shape[1])
    past = ratios[:, phases(np.arange(batch.values.shape[1]))]
    return divided(batch, rows, batch.values[rows], past, ratios, phases)


class OpenSeasons:
    """The off seasons of a batch, taken out in two steps.

    Steps and shocks are sought between the two, so that they do not pass for the season's shape.
    """

    def __init__(self, batch: Batch) -> None:
        _, self.year = week_and_year(batch.season_length)
        self.found = found = off_seasons(batch, self.year)
        self.phases = year_phases(np.arange(batch.values.shape[1]), self.year)
        self.off = found.off | found.closed[:, self.phases]
        y = batch.values[found.rows]
        quiet, busy = (known_mean(np.where(own, y, np.nan)) for own in (self.off, ~self.off))
        self.strays = np.nan_to_num(quiet / busy)[:, None]

    def alone(self, batch: Batch) -> Cleaned:
        """Set the off seasons aside."""
        rows = self.found.rows
        if len(rows) == 0:
            return Cleaned(batch)
        values = batch.values.copy()
        values[rows] = np.where(self.off, np.nan, values[rows])
        notes = _off_season_notes(batch, rows, self.found.closed, self.year)
        return Cleaned(replace(batch, values=values), notes)

    def flattened(self, batch: Batch) -> Cleaned:
        """Divide out the shape of what is left."""
        rows = self.found.rows
        if len(rows) == 0:
            return Cleaned(batch)
        y = batch.values[rows]
        shape, chance = season_shapes(y, self.found, self.year)
        ratios = shape * chance + self.strays * (1 - chance)
        past = np.where(self.off, ratios[:, self.phases], shape[:, self.phases])
        ahead = year_phases(y.shape[1] + np.arange(chance.shape[1]), self.year)
        early = self._opened_early(y, chance[:, self.phases[-1]], chance[:, ahead])
        coming = np.where(early, shape[:, ahead], ratios[:, ahead])
        return divided(batch, rows, y, past, ratios, every(self.year), coming)

    def _opened_early(self, y: Floats, now: Floats, chance: Floats) -> Mask:
        """The steps from now to the height of a season that has begun sooner than in other years.

        It stays open through them. `now` and `chance` are how often those times were open.
        """
        steps, reach = np.arange(chance.shape[1]), max(round(LATEST_START * self.year), 1)
        just_opened = self.off[:, -1 - reach :].any(axis=1, keepdims=True)
        crossed = (chance > 0) | (just_opened & (steps < reach))
        chance = chance * np.logical_and.accumulate(crossed, axis=1)
        rising = ~np.isnan(y[:, -1]) & (chance.max(axis=1) > now)
        return np.asarray(rising[:, None] & (steps < chance.argmax(axis=1)[:, None]))


def divided(
    batch: Batch,
    rows: Ints,
    y: Floats,
    past: Floats,
    ratios: Floats,
    phases: Phases,
    coming: Floats | None = None,
) -> Cleaned:
    """The batch with `y / past` at its `rows`, whose forecasts are multiplied by `ratios`."""
    values, scale = batch.values.copy(), np.ones_like(batch.values)
    values[rows], scale[rows] = y / np.where(past > 0, past, np.nan), past
    opening = Opening(len(batch), rows, ratios, phases, values.shape[1], coming)
    return Cleaned(replace(batch, values=values), scale=scale, patterns=(opening,))


def _off_season_notes(batch: Batch, rows: Ints, closed: Mask, year: float) -> list[Note]:
    """Each series' longest closure, by its dates in the year ahead."""
    length, size = batch.values.shape[1], round(year)
    ahead = closed[:, year_phases(length + np.arange(2 * size), year)]
    positions = np.arange(2 * size)
    begun = np.maximum.accumulate(np.where(ahead, -1, positions), axis=1) + 1
    last = (positions - begun).argmax(axis=1)
    first = begun[np.arange(len(rows)), last]
    detail = "closes for part of each year, so next to nothing is forecast for {date}"
    return dated_note(batch, "closed", detail, rows, length + first, length + last)
