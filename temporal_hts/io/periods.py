"""Labels of years and of periods within them, and the headers that are made of such labels."""

import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from temporal_hts.calendar.frequency import MONTH_NAMES, WEEKDAY_NAMES
from temporal_hts.errors import InputError
from temporal_hts.io import names
from temporal_hts.io.dates import dated_mask

_MONTHS = {name: number for number, name in enumerate(MONTH_NAMES, 1)} | {"sept": 9}
_MONTHS |= {name[:3]: n for name, n in _MONTHS.items()}
_WEEKDAYS = {name[:size] for name in WEEKDAY_NAMES for size in (3, None)}
_UNITS = {
    word: unit for unit, words in names.WITHIN_YEAR.items() for word in (*words, unit.lower())
}
_COUNTED = rf"(?i)(?:(?:{'|'.join([*_UNITS, 'day', 'd', 't'])})[ _.]?)?(\d{{1,9}})"


def year_of(label: object) -> int | None:
    match = re.fullmatch(r"(?i)(?:FY ?)?((?:19|20)\d\d)(?:\.0)?|FY ?(\d\d)", str(label).strip())
    return int(match[1] or f"20{match[2]}") if match else None


def within_year(label: object) -> tuple[str, int] | None:
    """The unit and number of a label such as "Mar", "Q1" or "Week 5". A bare "5" has no unit."""
    text = str(label).strip().lower().rstrip(".*")
    if text in _MONTHS:
        return "M", _MONTHS[text]
    match = re.fullmatch(r"([^\W\d_]*)[ _.]?0?(\d\d?)(?:\.0)?", text)
    if match and match[1] in ("", *_UNITS) and 1 <= int(match[2]) <= 53:
        return _UNITS.get(match[1], ""), int(match[2])
    return None


def names_a_period(label: object) -> bool:
    """Whether a label is a weekday, a month, or another period of a year, in words."""
    return str(label).strip().lower() in _WEEKDAYS or bool((within_year(label) or [""])[0])


def period_columns(columns: Sequence[Hashable]) -> Mapping[Hashable, Hashable]:
    """The columns that are named for periods, each with its period's label. Empty if none are."""
    present = [column for column in columns if column is not None]
    labels = {c: c.rstrip(" *†") if isinstance(c, str) else c for c in present}
    dated = dated_mask(pd.Index([str(label) for label in labels.values()]))
    if dated.sum() > 1:
        return {c: label for (c, label), keep in zip(labels.items(), dated, strict=True) if keep}
    counted = {c: int(m[1]) for c, x in labels.items() if (m := re.fullmatch(_COUNTED, str(x)))}
    steps = np.diff(list(counted.values()))
    # Numbers that rise or fall by a regular step count periods. Others are data, or products.
    if len(steps) and ((steps > 0).all() or (steps < 0).all()):
        commonest = np.unique(abs(steps), return_counts=True)[1].max()
        if (commonest > 1 and commonest >= len(steps) / 2) or abs(steps).max() == 1:
            return counted
    months = {c: label for c, label in labels.items() if str(label).lower().rstrip(".") in _MONTHS}
    return months if len(months) > 2 else {}


def join_header_rows(
    upper: Sequence[str | None], lower: Sequence[str | None]
) -> list[str | None] | None:
    """One header from a row of years, merged or repeated, above a row of months or the like."""
    year, periods = None, {}
    for place, (above, below) in enumerate(zip(upper, lower, strict=True)):
        year = year if above is None else year_of(above)
        if year is not None and (own := within_year(below)) is not None:
            periods[place] = year, *own
    rising = sum(a[0] == b[0] and a[2] + 1 == b[2] for a, b in pairwise(periods.values()))
    if rising < 2:
        return None
    years, units, numbers = zip(*periods.values(), strict=True)
    if any(a[:2] == b[:2] and a[2] > b[2] for a, b in pairwise(periods.values())):
        raise not_from_january()
    bare = unit_of_numbers(numbers, len(set(years)), "M" if max(numbers) == 12 else "P")
    joined: list[str | None] = []
    for place, (above, below) in enumerate(zip(upper, lower, strict=True)):
        year = year_of(above) if above is not None or place == 0 else year
        if place in periods:
            own_year, unit, number = periods[place]
            joined.append(period_label(own_year, unit or bare, number))
        else:
            joined.append(f"{below} {year}" if year and below else below or above)
    return joined if len(set(units) - {"Q"}) <= 1 else None


def check_month_order(labels: Sequence[Hashable]) -> None:
    """Months across a row for each year must be those of a calendar year."""
    numbers = [number_in_year(label) or 0 for label in labels]
    if any(a - b > 1 for a, b in pairwise(numbers)):
        raise not_from_january()


def number_in_year(label: object) -> int | None:
    return None if (found := within_year(label)) is None else found[1]


def unit_of_numbers(numbers: Sequence[int], years: int, otherwise: str) -> str:
    """Periods that run to 4 in each year are quarters, and to 52, weeks."""
    return "W" if max(numbers) >= 52 else "Q" if max(numbers) == 4 and years > 1 else otherwise


def period_label(year: int, unit: str, number: int) -> str:
    return f"{year}-Q{number}" if unit == "Q" else f"{year}-{unit}{number:02}"


def not_from_january() -> InputError:
    return InputError(
        "The months are named within years that may not start in January, so their dates are in "
        "doubt. Give each month with its calendar year, as in 'Apr 2024'"
    )
