"""The days on which the caller says that nothing is sold."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints, Mask
from temporal_hts.calendar.frequency import DAY, MONDAY, WEEKDAY_NAMES
from temporal_hts.calendar.holidays import holidays_by_any_name, public_holidays, years_of
from temporal_hts.errors import InputError, listed
from temporal_hts.io.files import names_file
from temporal_hts.io.table import Sheet, as_list, as_sheet, is_sheet
from temporal_hts.panel.occasions import Occasions
from temporal_hts.panel.panel import Panel
from temporal_hts.panel.spans import SpanTable

_EVERY_YEAR = re.compile(r"(\d\d?)-(\d\d?)")
_EVERY_HOLIDAY = "holidays"


def closed_periods(
    closed: object,
    panel: Panel,
    horizon: int,
    occasions: Occasions | None,
    *,
    every_series: bool = True,
) -> Mask:
    """Series by the periods of the history and the horizon.

    `closed` lists dates, weekdays such as "SUN", dates of every year such as "12-25", and names of
    holidays or events. Or it is a table with those in `ds`, an optional `end` and any keys.
    """
    grid, shape = panel.grid, (len(panel), panel.grid.length + horizon)
    if closed is None:
        return np.broadcast_to(False, shape)
    if not grid.dated or grid.frequency.seconds >= 2 * DAY:
        raise InputError(f"closed needs data by day or finer, not by {grid.frequency.name}")
    if (sheet := _as_table(closed)).frame.empty:
        return np.broadcast_to(False, shape)
    table = SpanTable.read(sheet, panel, "closed")
    days, day = np.unique(grid.starts(np.arange(shape[1])) // DAY, return_inverse=True)
    entries = table.frame[table.first].astype(str).str.strip()
    is_rule = entries.str.fullmatch(rf"(?:{_EVERY_YEAR.pattern}|\D+)").to_numpy(
        bool, na_value=False
    )
    rules = _Rules(panel.keys, days, occasions or Occasions())
    is_rule = is_rule | entries.str.casefold().isin(rules.named).to_numpy()  # a name with digits
    row, series = table.rows_and_series(every_series=every_series)
    changes = np.zeros((len(panel), len(days) + 1), np.int32)
    if not is_rule.all():
        spans = np.zeros((2, len(entries)), np.int64)
        starts, stops = replace(table, frame=table.frame[~is_rule]).spans()
        spans[:, ~is_rule] = np.searchsorted(days, [starts // DAY, -(-stops // DAY)])
        np.add.at(changes, (series, spans[0, row]), 1)
        np.add.at(changes, (series, spans[1, row]), -1)
    shut = changes.cumsum(axis=1, dtype=np.int32)[:, :-1] > 0
    for rule in entries[is_rule].unique():
        named = series[(entries == rule).to_numpy()[row]]
        shut[named] |= rules.days_of(rule)[named]
    return np.asarray(shut[:, day])


def _as_table(closed: object) -> Sheet:
    if is_sheet(closed) and (not isinstance(closed, str) or names_file(closed)):
        return as_sheet(closed)
    return as_sheet(pd.DataFrame({"ds": [str(item) for item in as_list(closed)]}))


class _Rules:
    """Closures that recur.

    Attributes:
        named: For each holiday and event, in lower case: the series that have it, and its days.
    """

    def __init__(self, keys: pd.DataFrame, days: Ints, occasions: Occasions) -> None:
        self.shape, self.days = (len(keys), len(days)), days
        self.named: dict[str, list[tuple[Ints, Ints]]] = {}
        self.spellings: list[str] = []
        first, last = years_of(days[[0, -1]]).tolist()
        present = occasions.places_of(keys)
        places = (
            {occasions.places}
            if isinstance(occasions.places, str)
            else set(occasions.places.values())
        )
        for place in sorted(places):
            named = {own.name: own.days for own in occasions.events}
            if place:
                off = [
                    own for own in public_holidays(place, first, last) if own.kind != "observance"
                ]
                self.spellings += [own.name for own in off if own.kind == "holiday"]
                every = np.concatenate([days[:0], *(own.days for own in off)])
                named = holidays_by_any_name(place, first, last) | named | {_EVERY_HOLIDAY: every}
            for name, own in named.items():
                self.named.setdefault(name.casefold(), []).append(
                    (present.get(place, days[:0]), own)
                )

    def days_of(self, rule: str) -> Mask:
        """Series by days."""
        plain = rule.casefold()
        weekdays = [
            i for i, name in enumerate(WEEKDAY_NAMES) if plain[2:] and f"{name}s".startswith(plain)
        ]
        if weekdays:
            return np.broadcast_to((self.days - MONDAY) % 7 == weekdays[0], self.shape)
        if found := _EVERY_YEAR.fullmatch(rule):
            return np.broadcast_to(self._every_year(rule, int(found[1]), int(found[2])), self.shape)
        # "Christmas" stands for "Christmas Day", and the other way round.
        spellings = plain, f"{plain} day", plain.removesuffix(" day")
        if not any(name in self.named for name in spellings):
            known = f"The holidays are {listed(dict.fromkeys(self.spellings), 30)}"
            raise InputError(
                f"closed has {rule!r}, which is no date, weekday or holiday. "
                + (known if self.spellings else "To name a holiday, give the country in holidays=")
            )
        shut = np.zeros(self.shape, bool)
        for rows, days in (pair for name in spellings for pair in self.named.get(name, ())):
            shut[rows] |= np.isin(self.days, days)
        return shut

    def _every_year(self, rule: str, month: int, day: int) -> Mask:
        if not (1 <= month <= 12 and 1 <= day <= pd.Timestamp(2000, month, 1).days_in_month):
            raise InputError(
                f"closed has {rule!r}, but a date of every year is month-day, as in '12-25'"
            )
        dates = pd.DatetimeIndex(self.days.astype("M8[D]"))
        return np.asarray((dates.month == month) & (dates.day == day))
