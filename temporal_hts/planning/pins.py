"""Numbers that a plan must hit, and the rows of the plan that they name."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats, Ints
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.grid import seconds
from temporal_hts.calendar.levels import read_level
from temporal_hts.calendar.names import as_dates, level_unit
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.io.cells import Spelling, row_name
from temporal_hts.io.dates import read_side_times
from temporal_hts.io.keys import key_text, match_keys, series_name
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.sheet import Sheet
from temporal_hts.io.table import as_sheet, find_column, need_column
from temporal_hts.notes import Note, noted
from temporal_hts.panel.matching import side_labels
from temporal_hts.panel.panel import Panel
from temporal_hts.planning.timeline import Timeline
from temporal_hts.typing import Table

OVER, LATER = -1, -2  # in place of a row of the timeline
FAR = 0.25  # the share of their forecast by which periods must be moved for it to be noted


@dataclass(frozen=True, eq=False)
class Pins:
    """For each pin: its series, its row of the timeline, its value, and its keys for a message.

    Attributes:
        word: What the caller calls them.
    """

    series: Ints
    rows: Ints
    values: Floats
    labels: pd.DataFrame
    word: str = "pin"

    @classmethod
    def read(
        cls,
        fixed: Table | Sheet,
        panel: Panel,
        keys: pd.DataFrame,
        timeline: Timeline,
        *,
        totals: bool,
    ) -> "Pins":
        """Where there are `totals`, a key that is empty or left out is summed over."""
        sheet = as_sheet(fixed)
        frame = sheet.frame
        spelling = panel.spelling_of(sheet.spelling)
        values = read_numbers(frame[need_column(frame, "forecast", "fixed")], spelling)
        frame, values = frame[~np.isnan(values)], values[~np.isnan(values)]
        if frame.empty:
            return cls(np.arange(0), np.arange(0), values, keys.iloc[:0])
        for key in () if totals else keys.columns:
            need_column(frame, key, "key of fixed")
        labels = key_labels(frame, keys)
        series = match_keys(keys, labels)
        if (series < 0).any():
            raise InputError(
                f"fixed names {series_name(labels, int(series.argmin()))}, which is not in the plan"
            )
        rows = timeline_rows(frame, spelling, timeline, "fixed")
        refuse_rows(frame, rows, rows < 0, "fixed")
        return cls(series, rows, values, labels)

    def take(self, which: Array) -> "Pins":
        series, rows, values = self.series[which], self.rows[which], self.values[which]
        return Pins(series, rows, values, self.labels.iloc[which], self.word)

    def then(self, others: "Pins") -> "Pins":
        """These, followed by the others."""
        series, rows = np.append(self.series, others.series), np.append(self.rows, others.rows)
        labels = pd.concat([self.labels, others.labels])
        return Pins(series, rows, np.append(self.values, others.values), labels, self.word)

    def among(self, block: slice) -> "Pins":
        """Those of a run of series, which are then counted from its start."""
        own = self.take((self.series >= block.start) & (self.series < block.stop))
        return replace(own, series=own.series - block.start)

    def name(self, at: int, timeline: Timeline) -> str:
        level, date = (timeline.columns[c].astype(str)[self.rows[at]] for c in ("level", "ds"))
        return f"{series_name(self.labels, at)}, {level} of {date} = {self.values[at]:.12g}"

    def forcing_notes(self, shares: Floats, timeline: Timeline) -> list[Note]:
        """Notes on the pins that moved what is under them by more than `FAR`."""
        dates, notes = timeline.columns["ds"].astype(str).to_numpy(object)[self.rows], []
        percent = np.rint(100 * np.abs(np.nan_to_num(shares)))
        for level, (sign, side) in product(timeline.levels, ((1, "above"), (-1, "below"))):
            far = (timeline.columns["level"] == level.name)[self.rows] & (sign * shares > FAR)
            detail = (
                f"the {self.word} for the {level_unit(level.name) or 'period'} of {{date}} forces "
                f"what it leaves free {{count}}% {side} the forecast"
            )
            own = noted(self.word, detail, percent * (far & (self.series >= 0)), dates)
            notes += [note.moved(self.series) for note in own]
            # A sum that is no series of the plan has no row in the notes, so it is named.
            for at in np.flatnonzero(far & (self.series < 0)).tolist():
                sentence = detail.format(date=dates[at], count=f"{percent[at]:,.0f}")
                notes.append(Note(self.word, f"{series_name(self.labels, at)}: {sentence}"))
        return notes


def key_labels(frame: pd.DataFrame, keys: pd.DataFrame) -> pd.DataFrame:
    """Each row's keys as text. One that is empty or left out is summed over."""
    labels = pd.DataFrame(index=frame.index)
    for key in keys.columns:
        column = find_column(frame, key)
        labels[key] = ALL if column is None else side_labels(frame[column], keys[key]).fillna(ALL)
    return labels


def timeline_rows(frame: pd.DataFrame, spelling: Spelling, timeline: Timeline, name: str) -> Ints:
    """The row with each date as its `ds`, or else whose span holds it, or `OVER` or `LATER`."""
    grid, names = timeline.grid, [level.name for level in timeline.levels]
    dates = frame[need_column(frame, "ds", name)]
    times = read_side_times(dates, spelling, name, dated=grid.dated).by_row
    column = find_column(frame, "level") if len(names) == 1 else need_column(frame, "level", name)
    spelled = pd.Series(names[0], frame.index) if column is None else key_text(frame[column])
    if spelled.hasnans:
        where = row_name(frame.index, int(spelled.isna().argmax()))
        raise InputError(f"{name} has no level in {where}. The plan has {listed(names)}")
    first = as_dates(timeline.columns["ds"])
    first = seconds(first) if grid.dated else np.asarray(first)
    positions = grid.locate(times + grid.dated * int(min(grid.frequency.seconds, DAY)) // 2)
    rows = np.where(positions < grid.length, OVER, LATER)
    for level in spelled.unique():
        own = np.flatnonzero(timeline.columns["level"] == _level_name(level, timeline, name))
        pins = np.flatnonzero(spelled == level)
        if not len(own):
            continue
        last, position = len(own) - 1, positions[pins]
        holding = own[np.minimum(np.searchsorted(timeline.stops[own], position, "right"), last)]
        inside = (timeline.starts[holding] <= position) & (position < timeline.stops[holding])
        exact = own[np.minimum(np.searchsorted(first[own], times[pins]), last)]
        outside = np.where(position < timeline.starts[holding], OVER, LATER)
        rows[pins] = np.where(
            first[exact] == times[pins], exact, np.where(inside, holding, outside)
        )
    return rows


def refuse_rows(frame: pd.DataFrame, rows: Ints, wrong: Array, name: str) -> None:
    if wrong.any():
        at = int(wrong.argmax())
        date = frame[need_column(frame, "ds", name)].astype(str).iloc[at]
        cause = "A later period needs a longer horizon"
        if rows[at] == OVER:
            cause = "A period that is over keeps its actuals"
        raise InputError(
            f"{name} has {date} in {row_name(frame.index, at)}, which is not in the plan. {cause}"
        )


def _level_name(spelled: str, timeline: Timeline, name: str) -> str:
    """The plan's own name for a level, such as "M" for "month"."""
    names = [level.name for level in timeline.levels]
    if spelled in names:
        return spelled
    other = read_level(spelled, timeline.grid)
    alike = [x for x in timeline.levels if x.factor == other.factor]
    same = [x for x in alike if x.frequency == other.frequency]
    # "week" means the plan's weeks, whichever day they end on.
    unanchored = other.frequency is not None and not other.frequency.anchored
    if not same and not (unanchored and len(alike) == 1 and alike[0].frequency is not None):
        raise InputError(f"{name} has level {spelled!r}, but the plan has {listed(names)}")
    return (same or alike)[0].name
