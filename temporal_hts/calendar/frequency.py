"""Periods of the calendar, numbered so that arithmetic on them is arithmetic on integers."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from temporal_hts.arrays import Array, Ints
from temporal_hts.errors import InputError

Unit = Literal["step", "second", "day", "weekday", "month"]

DAY = 86_400
YEAR = 365.25 * DAY
MONDAY = 4  # day 0, 1 January 1970, was a Thursday
# In English, whatever the locale.
WEEKDAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
WEEKDAYS = tuple(name[:3].upper() for name in WEEKDAY_NAMES)
MONTHS = tuple(name[:3].upper() for name in MONTH_NAMES)

_SECONDS = {"step": 1.0, "second": 1.0, "day": DAY, "weekday": DAY * 7 / 5, "month": YEAR / 12}
_SPELLINGS: dict[str, tuple[Unit, int]] = {
    "S|SECONDS?": ("second", 1),
    "MIN|T|MINUTES?": ("second", 60),
    "H|HOURS?|HOURLY": ("second", 3600),
    "D|DAYS?|DAILY": ("day", 1),
    "B": ("weekday", 1),
    "W|WEEKS?|WEEKLY": ("day", 7),
    "M[SE]?|MONTHS?|MONTHLY": ("month", 1),
    "Q[SE]?|QUARTERS?|QUARTERLY": ("month", 3),
    "[YA][SE]?|YEARS?|YEARLY|ANNUAL": ("month", 12),
}


@dataclass(frozen=True)
class Frequency:
    """Periods of `size` units, one of which starts `phase` units after 1970 began.

    The unit "step" is for time that is only counted. Dated time is in seconds since 1970.
    """

    unit: Unit
    size: int = 1
    phase: int = 0
    anchored: bool = field(default=False, compare=False)  # the caller chose the phase

    @classmethod
    def parse(cls, name: object) -> "Frequency":
        """Read a name such as "D", "2W", "W-SAT", "MS", "QE-MAR" or "YS-APR".

        As in pandas, an anchor is the period's last day or month, except after an "S".
        """
        text = str(getattr(name, "freqstr", name)).strip().upper()
        match = re.fullmatch(r"([1-9]\d{0,5})?\s*([A-Z]+)(?:-([A-Z]{3}))?", text)
        for pattern, (unit, size) in _SPELLINGS.items():
            if not (match and re.fullmatch(pattern, match[2])):
                continue
            total, anchor = size * int(match[1] or 1), match[3]
            if size == 7 and anchor in (None, *WEEKDAYS):
                first_day = WEEKDAYS.index(anchor or "SUN") + 1
                return cls(unit, total, (MONDAY + first_day) % 7, bool(anchor))
            if anchor is None:
                return cls("day", total // DAY) if total % DAY == 0 else cls(unit, total)
            if unit == "month" and size > 1 and anchor in MONTHS:
                first_month = MONTHS.index(anchor) + (match[2] not in ("QS", "YS", "AS"))
                return cls(unit, total, first_month % size, True)
        raise InputError(
            f"{name!r} is not a period. Use h, D, B, W, M, Q or Y, with a multiple or an anchor "
            "if needed, as in '30min', 'W-SAT' or 'Y-MAR'"
        )

    @property
    def name(self) -> str:
        if self.unit == "step":
            return "1"
        units = {
            "second": ((3600, "h"), (60, "min"), (1, "s")),
            "day": ((7, "W"), (1, "D")),
            "weekday": ((1, "B"),),
            "month": ((12, "Y"), (3, "Q"), (1, "M")),
        }[self.unit]
        size, letter = next(pair for pair in units if self.size % pair[0] == 0)
        return letter if size == self.size else f"{self.size // size}{letter}"

    @property
    def seconds(self) -> float:
        """The mean length of a period."""
        return _SECONDS[self.unit] * self.size

    @property
    def season_length(self) -> int:
        """Periods in the shortest natural cycle: a day, a week or a year."""
        cycle = {"step": 1, "second": DAY, "day": 7, "weekday": 5, "month": 12}[self.unit]
        if self.unit == "day" and self.size > 1:
            cycle = 364
        return cycle // self.size if cycle % self.size == 0 else 1

    def starting_at(self, time: int) -> "Frequency":
        """Periods of this length, one of which begins at `time`."""
        units = int(Frequency(self.unit).index(np.array([time]))[0])
        return replace(self, phase=units % self.size)

    def same_length(self, other: "Frequency") -> bool:
        return (self.unit, self.size) == (other.unit, other.size)

    def index(self, times: Array) -> Ints:
        """The period that holds each time. A weekend belongs to the Friday before it."""
        count = np.asarray(times, np.int64)
        if self.unit == "month":
            count = count.astype("M8[s]").astype("M8[M]").astype(np.int64)
        elif self.unit == "day":
            count = count // DAY
        elif self.unit == "weekday":
            weeks, day = np.divmod(count // DAY - MONDAY, 7)
            count = 5 * weeks + np.minimum(day, 4)
        return (count - self.phase) // self.size

    def start(self, index: Array | int) -> Ints:
        """The time at which each period begins."""
        count = np.asarray(np.asarray(index, np.int64) * self.size + self.phase)
        if self.unit == "month":
            return count.astype("M8[M]").astype("M8[s]").astype(np.int64)
        if self.unit == "weekday":
            return np.asarray((count // 5 * 7 + count % 5 + MONDAY) * DAY)
        return count * (DAY if self.unit == "day" else 1)
