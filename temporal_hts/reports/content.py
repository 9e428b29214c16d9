"""What pages and workbooks are made of: headline figures, tables and charts, as plain data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array
from temporal_hts.calendar.names import period_names

# "number" has the decimals that its column's size calls for, "count" none, and "money" two unless
# the amounts are large. A "share" of 0.123 is shown as 12.3%, and a "change" as +12.3%.
# A "code" is a whole number without separators, since it may be a part's or a supplier's.
Format = Literal["number", "count", "code", "money", "share", "change"]
Colour = Literal["forecast", "actual", "comparison", "override", "good", "bad"]
Values: TypeAlias = Array | pd.Series | pd.Index | Sequence[float] | Sequence[str]

COLOURS: dict[Colour, str] = {
    "forecast": "#0b6cb0",
    "actual": "#26303a",
    "comparison": "#97a1ab",
    "override": "#d55e00",
    "good": "#00845f",
    "bad": "#b3261e",
}


@dataclass(frozen=True)
class Headline:
    """A figure at the top of a page, as in Headline("Fill rate", "95.2%", "the target is 95%")."""

    label: str
    value: str
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, whose index is not shown. With no format, numbers are a "number" or a "code"."""

    frame: pd.DataFrame
    formats: Mapping[Hashable, Format] = field(default_factory=dict)
    caption: str = ""

    def format_of(self, column: Hashable) -> Format | None:
        """None for a column of text or dates."""
        kind = self.frame[column].dtype.kind
        if kind not in "iuf":
            return None
        return self.formats.get(column, "number" if kind == "f" else "code")


@dataclass(frozen=True, eq=False)
class Trace:
    """One entry of a chart's legend.

    Attributes:
        x: Numbers, dates or names.
        upper: For the kind "range", which is shaded from `y` to here.
        colour: By its meaning. Traces with none take the next colour of a palette.
    """

    name: str
    x: Values
    y: Values
    kind: Literal["line", "dashed", "points", "bars", "range"] = "line"
    colour: Colour | None = None
    upper: Values | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    """Traces on one pair of axes. At most one of them is of bars."""

    traces: Sequence[Trace]
    x_title: str = ""
    y_title: str = ""
    x_format: Format = "number"
    y_format: Format = "number"
    caption: str = ""


def decimals(values: Values | float, form: Format = "number") -> int:
    """Enough decimals to show three digits of the larger values, and none for whole numbers."""
    if form != "number" and form != "money":
        return int(form in ("share", "change"))
    sizes = np.abs(np.asarray(values, np.float64)).ravel()
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if form == "money":
        return 0 if len(sizes) and np.median(sizes) >= 1000 else 2
    if not (sizes % 1).any():
        return 0
    return int(np.clip(2 - np.floor(np.log10(np.quantile(sizes, 0.9))), 0, 6))


def number_text(value: float, form: Format = "number", places: int | None = None) -> str:
    """A number as people read it. NaN is empty.

    >>> number_text(352.0761), number_text(0.123, "change"), number_text(1234.5, "count")
    ('352', '+12.3%', '1,234')
    """
    if not np.isfinite(value):
        return ""
    places = decimals(value, form) if places is None else places
    sign = "+" if form == "change" else ""
    return f"{value:{sign}z,.{places}{'%' if form in ('share', 'change') else 'f'}}"


def counted(count: float, noun: str) -> str:
    """Such as "1 part" or "1,200 parts"."""
    return f"{count:,.0f} {noun}{'s' * int(count != 1)}"


def periods_in_words(levels: pd.Series, first: pd.Series, last: pd.Series | pd.Index) -> pd.Series:
    """The name of each row's period, where the rows are of any levels."""
    names = pd.Series("", levels.index)
    for level, rows in levels.groupby(levels).indices.items():
        names.iloc[rows] = period_names(str(level), first.take(rows), last.take(rows))
    return names
