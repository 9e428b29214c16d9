"""Times as people write them: dates, months, quarters, ISO weeks and plain counts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints, Mask
from temporal_hts.calendar.frequency import DAY, MONTHS, YEAR, Frequency
from temporal_hts.calendar.grid import LabelType, seconds
from temporal_hts.errors import InputError
from temporal_hts.io.cells import Cells, Spelling, fullmatch, row_name, sample, stripped
from temporal_hts.io.doubts import Doubt

_EXCEL_1970 = 25_569
_EXCEL_2100 = 73_051
_NAME = f"(?:{'|'.join(MONTHS)})[A-Z]*\\.?"
_OFFSET = r"(:\d\d(?:\.\d+)?)\s?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
_FISCAL = r"(?:FY ?)?((?:19|20)\d\d)(?:[-/. ]?0(\d\d)|[-/. ]?P ?(\d\d?))|0(\d\d)[/.]((?:19|20)\d\d)"
_WEEK_SPAN = r"\d{4}-\d\d-\d\d/\d{4}-\d\d-\d\d"  # as pandas writes a weekly period
_DAY_AND_MONTH = r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)((?:[ T,].*)?)"


@dataclass(frozen=True)
class Times:
    """The distinct times of a column, in seconds since 1970 if they are dates."""

    cells: Cells
    local: Ints
    dated: bool = True
    real: Ints | None = None  # in UTC, if there is a zone
    zone: tzinfo | None = None
    dtype: LabelType = "M8[us]"
    frequency: Frequency | None = None  # if the labels name their period
    fiscal: bool = False  # numbered periods of a year, which were taken for its months

    @property
    def by_row(self) -> Ints:
        """Each row's local time."""
        return self.local[self.cells.codes]


def read_times(column: pd.Series, spelling: Spelling, *, strays: bool = False) -> Times:
    """Parse a column with a time in every row. Unless `strays`, none may be far from the rest."""
    cells = Cells.of(column, narrow=True)
    if cells.codes.min(initial=0) < 0:
        row = row_name(column.index, int(np.argmax(cells.codes < 0)))
        raise InputError(f"Column {column.name!r} has no time in {row}")
    times = _parse(cells, spelling)
    if times.dated and not strays:
        _refuse_strays(times)
    return times


def read_side_times(column: pd.Series, spelling: Spelling, table: str, *, dated: bool) -> Times:
    """Times of a side `table`, such as pins. They are `dated` or counted, as the data's are."""
    times = read_times(column, spelling, strays=True)
    if times.dated != dated:
        kind = "dates" if dated else "whole numbers"
        raise InputError(f"Column {column.name!r} of {table} must hold {kind}, as the data does")
    return times


def dated_mask(labels: pd.Series | pd.Index) -> Mask:
    """Which labels are spelled as dates, in either order of day and month."""
    text = _tidy(stripped(labels).fillna(""))
    packed = fullmatch(text, r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")
    packed |= fullmatch(text, _WEEK_SPAN)
    if fullmatch(text, _FISCAL).any():
        packed |= (_year_and_period(text)[1] <= 16).fillna(False)
    return np.asarray(packed | fullmatch(text, _DAY_AND_MONTH) | _spelled(text)[0].notna(), bool)


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    distinct = Cells.of(sample(column)).distinct
    return len(distinct) > 0 and bool(dated_mask(_spelled_out(distinct)).mean() > 0.8)


def _spelled_out(distinct: pd.Index) -> pd.Index:
    """Periods such as 2024.010 that are held as numbers, with the zeros that those drop."""
    if pd.api.types.infer_dtype(distinct) != "floating" or len(distinct) == 0:
        return distinct
    numbers = distinct.to_numpy(np.float64)
    for digits in (2, 3):
        period = numbers % 1 * 10**digits
        if np.allclose(period, np.clip(period.round(), 1, 12), atol=1e-6):
            return pd.Index([f"{number:.{digits}f}" for number in numbers])
    return distinct


def _parse(cells: Cells, spelling: Spelling) -> Times:
    distinct = cells.distinct
    if isinstance(distinct, pd.PeriodIndex):
        starts = seconds(distinct.start_time)
        named = Frequency.parse(distinct.freqstr).starting_at(int(starts.min()))
        return Times(cells, starts, dtype=distinct.dtype, frequency=named)
    if pd.api.types.infer_dtype(distinct) in ("datetime64", "datetime", "date"):
        try:
            return _from_dates(cells, pd.DatetimeIndex(distinct), spelling)
        except ValueError:  # mixed offsets, or beyond pandas' range: their text says which
            pass
    text = _tidy(replace(cells, distinct=_spelled_out(distinct)).text())
    if fullmatch(text, _FISCAL).all():
        return _from_fiscal(cells, text, spelling)
    if fullmatch(text, _WEEK_SPAN).all():
        return _from_spans(cells, text, spelling)
    if (whole := fullmatch(text, r"-?\d{1,18}(\.0*)?")).all():
        numbers = text.str.replace(r"\.0*$", "", regex=True).astype(np.int64).to_numpy()
        return _from_integers(cells, numbers, spelling)
    if spelling.timezone is not None and text.str.count(_OFFSET).all():
        instants = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        return _from_dates(cells, pd.DatetimeIndex(instants), spelling)
    if whole.mean() > 0.5:
        raise InputError(f"{cells.describe(~whole)}, is not a whole number like the other times")
    if fullmatch(text, rf"[0-3]\d[-/ ]{_NAME}").all() and text.str[:2].nunique() >= 28:
        raise InputError(f"{cells.describe_row(0)}, is a day with no year. Add the year to each")
    dates, frequency = _spelled(text)
    if (numeric := fullmatch(text, _DAY_AND_MONTH)).any():
        dates = _order_day_and_month(cells, text.where(numeric), dates, spelling.dayfirst)
    return _from_dates(cells, pd.DatetimeIndex(dates), spelling, frequency)


def _tidy(text: pd.Series) -> pd.Series:
    return text.str.replace("[\u00a0\u202f]", " ", regex=True).str.strip(" '").str.upper()


def _from_dates(
    cells: Cells, dates: pd.DatetimeIndex, spelling: Spelling, frequency: Frequency | None = None
) -> Times:
    if dates.hasnans:
        weekly = frequency is not None and frequency.name == "W"
        advice = (
            "Weeks are numbered as in ISO 8601: for others, give a date in each"
            if weekly
            else "Write each with its whole year, as in 2024-09-30, 2024-09 or Sep 2024, or number "
            "the periods from 1"
        )
        raise InputError(f"{cells.describe(dates.isna())}, is not a date. {advice}")
    if spelling.timezone is not None:
        try:
            if dates.tz is None:
                earlier = np.ones(len(dates), bool)
                dates = dates.tz_localize(spelling.timezone, earlier, "shift_forward")
            dates = dates.tz_convert(spelling.timezone)
        except (KeyError, ValueError) as error:
            raise InputError(f"timezone {spelling.timezone!r} is not known") from error
    local = dates.tz_localize(None)
    real = None if dates.tz is None else seconds(dates)
    return Times(cells, seconds(local), True, real, dates.tz, local.dtype, frequency)


def _year_and_period(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The year and the number in labels such as 2024001, 2024.001, 001.2024 and 2024-P01."""
    fields = text.where(fullmatch(text, _FISCAL)).dropna().str.extract(f"^(?:{_FISCAL})$")
    number = fields[1].fillna(fields[2]).fillna(fields[3]).astype("Int64").reindex(text.index)
    return fields[0].fillna(fields[4]), number.mask((number == 0).fillna(False))


def _from_fiscal(cells: Cells, text: pd.Series, spelling: Spelling) -> Times:
    year, number = _year_and_period(text)
    if (beyond := ~(number <= 12).fillna(False)).any():
        raise InputError(
            f"{cells.describe(beyond)}, is not one of a year's 12 periods. Give each period's "
            "first day, or number the periods straight through"
        )
    dates = _to_dates(year + "-" + number.astype("string"), "%Y-%m")
    times = _from_dates(cells, pd.DatetimeIndex(dates), spelling, Frequency("month"))
    return replace(times, fiscal=True)


def _from_spans(cells: Cells, text: pd.Series, spelling: Spelling) -> Times:
    first, last = (_to_dates(days, "ISO8601") for days in (text.str[:10], text.str[11:]))
    times = _from_dates(cells, pd.DatetimeIndex(first), spelling)
    if not (last - first == pd.Timedelta(days=6)).all():
        return times
    return replace(times, frequency=Frequency("day", 7).starting_at(int(times.local[0])))


def _from_integers(cells: Cells, numbers: Ints, spelling: Spelling) -> Times:
    """Counts of periods, unless they are packed dates such as 20240131 or 202401."""
    low, high = numbers.min(), numbers.max()
    text = pd.Series(numbers.astype(str), dtype="string[pyarrow]")
    frequency = None
    if low >= 1900_01_01 and high <= 2999_12_31:
        dates = _to_dates(text, "%Y%m%d")
    elif low >= 1900_01 and high <= 2999_53 and ((numbers - 1) % 100 < 53).all():
        mark = "M" if (numbers % 100 <= 12).mean() > 0.9 else "W"
        dates, frequency = _spelled(text.str[:4] + mark + text.str[4:])
    elif spelling.from_file and low >= _EXCEL_1970 and high < _EXCEL_2100:
        dates = pd.Series(((numbers - _EXCEL_1970) * DAY).astype("M8[s]"), dtype="M8[us]")
    elif spelling.from_file and low >= 5e8 and high < 4e9:
        dates = pd.Series(numbers.astype("M8[s]"), dtype="M8[us]")
    else:
        return Times(cells, numbers, dated=False)
    return _from_dates(cells, pd.DatetimeIndex(dates), spelling, frequency)


def _to_dates(text: pd.Series, form: str) -> pd.Series:
    dates = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    return dates.dt.tz_localize(None).astype("M8[us]")


def _full_year(year: pd.Series) -> pd.Series:
    """Two digits are 1969 to 2068, as in C's strptime."""
    return year.mask(year.str.len() == 2, ("20" + year).mask(year >= "69", "19" + year))


def _month(fields: pd.DataFrame) -> pd.Series:
    numbers = {name: str(number) for number, name in enumerate(MONTHS, 1)}
    return _to_dates(_full_year(fields["y"]) + "-" + fields["n"].str[:3].replace(numbers), "%Y-%m")


def _quarter(fields: pd.DataFrame) -> pd.Series:
    return _month(fields.assign(n=fields["n"].replace({"2": "4", "3": "7", "4": "10"})))


def _week(fields: pd.DataFrame) -> pd.Series:
    return _to_dates(fields["y"] + "-" + fields["n"].str.zfill(2) + "-1", "%G-%V-%u")


_PERIODS: tuple[tuple[str, str, Callable[[pd.DataFrame], pd.Series]], ...] = (
    ("M", r"(?P<y>\d{4})(?:[-/. ]|[- ]?M)(?P<n>\d\d?)", _month),
    ("M", r"(?P<n>\d\d?)[-/.](?P<y>\d{4})", _month),
    ("M", rf"(?P<n>{_NAME})[-/ ',]*(?P<y>\d{{4}}|\d\d)", _month),
    ("M", rf"(?P<y>\d{{4}}|\d\d)[-/ ](?P<n>{_NAME})", _month),
    ("Q", r"(?P<y>\d{4})[-/ ]?Q(?P<n>[1-4])", _quarter),
    ("Q", r"Q(?P<n>[1-4])[-/ ']*(?P<y>\d{4}|\d\d)", _quarter),
    ("W", r"(?P<y>\d{4})[-/ ]?W(?P<n>\d\d?)", _week),
    ("W", r"W(?P<n>\d\d?)[-/ ](?P<y>\d{4})", _week),
)


def _spelled(text: pd.Series) -> tuple[pd.Series, Frequency | None]:
    """The dates whose spelling is not in doubt, and the period that all of them name, if any."""
    dates = pd.Series(pd.NaT, index=text.index, dtype="M8[us]")
    text = text.str.replace(_OFFSET, r"\1", regex=True)  # keep the local time
    iso = text.str.match(r"\d{4}[-/.]\d\d?[-/.]\d").astype(bool)
    dates[iso] = _to_dates(text[iso], "ISO8601")
    if dates.notna().all():
        return dates, None
    names = {"D"} if iso.any() else set()
    for name, pattern, read in _PERIODS:
        if (match := fullmatch(text, pattern)).any():
            dates[match] = read(text[match].str.extract(f"^{pattern}$"))
            names.add(name)
    # Day, month and year must all be there, or the parser would take some from today.
    worded = text.str.contains(_NAME) & text.str.contains(r"\d\D+\d")
    if (rest := dates.isna() & (iso | worded).astype(bool)).any():
        dates[rest] = _to_dates(text[rest].str.title(), "mixed")
        names.add("D")
    return dates, Frequency.parse(*names) if len(names) == 1 and "D" not in names else None


def _order_day_and_month(
    cells: Cells, text: pd.Series, others: pd.Series, dayfirst: bool | None
) -> pd.Series:
    """Read dates such as 01/02/2024 in the one order that makes sense of the whole column."""
    fields = text.dropna().str.extract(f"^{_DAY_AND_MONTH}$")
    year, clock = _full_year(fields[2]), fields[3].str.lstrip("T, ")
    clocks = {c: pd.to_datetime(f"1970-01-01 {c}", errors="coerce") for c in clock.unique()}
    time = pd.to_datetime(clock.map(clocks)) - pd.Timestamp(0)
    day_first, month_first = (
        others.fillna(_to_dates(year + "-" + fields[m] + "-" + fields[1 - m], "%Y-%m-%d") + time)
        for m in (1, 0)
    )
    if dayfirst is not None:
        return day_first if dayfirst else month_first
    only_day, only_month = (
        day_first.notna() & month_first.isna(),
        month_first.notna() & day_first.isna(),
    )
    if only_day.any() and only_month.any():
        raise InputError(
            f"Day and month change places: {cells.describe(only_day)}, "
            f"but {cells.describe(only_month)}"
        )
    if only_month.any():
        return month_first
    if only_day.any() or day_first.isna().any() or day_first.equals(month_first):
        return day_first
    if _evenly_spaced(day_first) != _evenly_spaced(month_first):
        return day_first if _evenly_spaced(day_first) else month_first
    firsts = [(dates.dt.day == 1).all() for dates in (day_first, month_first)]
    raise Doubt(
        f"{cells.describe(day_first != month_first)}, could have the day or the month first. "
        "Say which with dayfirst=True or dayfirst=False",
        dayfirst=bool(firsts[0] or (not firsts[1] and np.ptp(day_first) <= np.ptp(month_first))),
    )


def _evenly_spaced(dates: pd.Series) -> bool:
    """Whether no step between dates is many times the shortest. A few gaps are allowed."""
    steps = np.diff(np.unique(seconds(pd.DatetimeIndex(dates)) // DAY))
    return bool(len(steps) == 0 or steps.max() <= 5 * steps.min())


def _refuse_strays(times: Times) -> None:
    """A few dates years from all the others are a typing slip, which would shift the whole plan."""
    ordered = np.unique(times.local)
    if len(ordered) < 3:
        return
    steps = np.diff(ordered)
    at = int(np.argmax(steps))
    late = at + 1 >= len(ordered) / 2
    body, strays = (ordered[: at + 1], ordered[at + 1 :])[:: 1 if late else -1]
    far = steps[at] > max(20 * np.median(np.diff(body)), min(np.ptp(body), 5 * YEAR), 1.5 * YEAR)
    if far and (len(strays) <= max(2, 0.05 * len(ordered)) or steps[at] > 50 * YEAR):
        raise InputError(
            f"{times.cells.describe(np.isin(times.local, strays))}, is {steps[at] / YEAR:.0f} "
            "years from the other dates. Correct the year, or remove the row"
        )
