"""A time that lies in several columns: a year and a period of it, or a date and an hour."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.calendar.frequency import DAY
from temporal_hts.errors import InputError
from temporal_hts.io import names
from temporal_hts.io.cells import Cells, Spelling, row_name, sample
from temporal_hts.io.dates import read_times
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.periods import (
    not_from_january,
    number_in_year,
    period_label,
    unit_of_numbers,
    within_year,
    year_of,
)

_CLOCK = r"([01]?\d|2[0-4])(?::(\d\d)(?::(\d\d))?)?"


def find_date_columns(frame: pd.DataFrame, columns: Sequence[Hashable]) -> list[Hashable]:
    """The columns for a year, a period of it and perhaps a day. Empty without such a pair."""
    spare = [c for c in columns if not names.words(c) & (names.MEASURE | names.KEY - {"no"})]
    spare += [c for c in columns if c not in spare and names.names_time(c)]
    if len(spare) < 2:
        return []
    distinct = {c: Cells.of(sample(frame[c])).distinct[:400] for c in spare}
    years = [c for c in spare if len(distinct[c]) and all(map(year_of, distinct[c]))]
    years.sort(key=lambda column: not names.names_time(column, names.YEAR))
    if not years:
        return []
    found: dict[str, Hashable] = {}
    for column in (c for c in spare if c not in years and len(distinct[c])):
        if all(labels := [within_year(label) for label in distinct[column]]):
            units = {label[0] for label in labels if label}
            numbers = {label[1] for label in labels if label}
            unit = _unit_of_name(column) or (units.pop() if len(units) == 1 else "")
            if unit or (numbers == set(range(1, 13)) and not names.names_time(column, names.DAY)):
                found.setdefault(unit, column)
    days = [c for c in spare if names.names_time(c, names.DAY)]
    if "M" in found and days and all(map(within_year, distinct[days[0]])):
        return [years[0], found["M"], days[0]]
    if unit := next((unit for unit in names.WITHIN_YEAR if unit in found), ""):
        return [years[0], found[unit]]
    if found and names.names_time(years[0], names.YEAR):
        both = f"{years[0]},{found['']}"
        raise Doubt(
            f"Column {found['']!r} runs from 1 to 12 beside {years[0]!r}. If it is the month, pass "
            f"time={both!r}, and if not, time={years[0]!r}",
            time=both,
        )
    return []


def clock_column(frame: pd.DataFrame, columns: Sequence[Hashable]) -> Hashable | None:
    """A column that gives the hour or the time of day, beside one of dates."""
    for column in (c for c in columns if names.names_time(c, names.CLOCK)):
        text = Cells.of(sample(frame[column])).text()
        if len(text) > 1 and text.str.fullmatch(_CLOCK).all():
            return column
    return None


def join_clock(
    frame: pd.DataFrame, date: Hashable, clock: Hashable, spelling: Spelling
) -> pd.Series:
    """Dates and times of day as one column. Hours from 1 to 24 are named by their ends."""
    days, cells = read_times(frame[date], replace(spelling, timezone=None)), Cells.of(frame[clock])
    fields = cells.text().str.extract(f"^{_CLOCK}$").astype(float)
    hours = fields[0] - (fields[0].max() == 24)
    seconds = np.append(hours * 3600 + fields[1].fillna(0) * 60 + fields[2].fillna(0), np.nan)
    if (wrong := np.isnan(seconds[cells.codes])).any():
        raise InputError(f"{cells.describe_row(int(wrong.argmax()))}, is not a time of day")
    times = days.by_row // DAY * DAY + seconds[cells.codes].astype(np.int64)
    return pd.Series(times.astype("M8[s]"), frame.index, "M8[us]", f"{date} and {clock}")


def join_date_columns(frame: pd.DataFrame, columns: Sequence[Hashable]) -> pd.Series:
    """One column of labels such as "2024-M03" from those of `find_date_columns`."""
    year, period, *day = columns
    years = _numbers(frame[year], year_of, "a year")
    numbers = _numbers(frame[period], number_in_year, "a month or a week")
    labelled = within_year(frame[period].iloc[0])
    unit = (labelled and labelled[0]) or _unit_of_name(period) or "M"
    fiscal = names.words(year) & {"fiscal", "fy"} or str(frame[year].iloc[0])[0] in "Ff"
    if fiscal and str(frame[period].iloc[0]).strip().isalpha():
        raise not_from_january()
    if unit == "P" or (fiscal and unit == "M"):
        unit = unit_of_numbers(np.unique(numbers).tolist(), len(np.unique(years)), "P")
    packed = (years * 100 + numbers) * 100
    if day:
        packed += _numbers(frame[day[0]], number_in_year, "a day")
    codes, distinct = pd.factorize(packed)
    labels = [
        f"{n // 10_000}-{n // 100 % 100:02}-{n % 100:02}"
        if day
        else period_label(n // 10_000, unit, n // 100 % 100)
        for n in distinct.tolist()
    ]
    name = " and ".join(map(str, columns))
    return pd.Series(pd.Categorical.from_codes(codes, pd.Index(labels)), frame.index, name=name)


def _numbers(column: pd.Series, number_of: Callable[[object], int | None], what: str) -> Ints:
    cells = Cells.of(column)
    numbers = np.array([*(number_of(label) or 0 for label in cells.distinct), 0])[cells.codes]
    if not numbers.all():
        row = int(numbers.argmin())
        if cells.codes[row] < 0:
            raise InputError(f"Column {column.name!r} is empty in {row_name(column.index, row)}")
        raise InputError(f"{cells.describe_row(row)}, is not {what}")
    return np.asarray(numbers)


def _unit_of_name(column: Hashable) -> str:
    units = names.WITHIN_YEAR.items()
    return next((unit for unit, words in units if names.names_time(column, words)), "")
