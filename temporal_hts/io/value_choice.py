"""The quantities of a table whose caller named no value column."""

from collections.abc import Hashable

import pandas as pd

from temporal_hts.errors import InputError, listed
from temporal_hts.io import names
from temporal_hts.io.cells import sample
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.numbers import numeric_share
from temporal_hts.io.totals import is_total


def find_values(frame: pd.DataFrame, columns: list[Hashable], time: Hashable) -> list[Hashable]:
    """The one column of quantities, or several if the table has a column for each series."""
    columns = [column for column in columns if not names.names_time(column, names.CALENDAR)]
    numeric = [column for column in columns if numeric_share(sample(frame[column])) > 0.5]
    words = {column: names.words(column) for column in columns}
    repeating = bool(frame[time].duplicated().any())
    unlikely = {c for c in columns if words[c] & (names.EXPLAINING | {"id", "code", "no"})}
    unlikely |= {c for c in columns if repeating and words[c] and words[c] <= names.KEY}
    named = [c for c in columns if words[c] & names.QUANTITY and c not in unlikely]
    named = [column for column in named if column in numeric] or named
    likely = [column for column in numeric if column not in unlikely]
    if len(named) == 1 and (named[0] in numeric or not numeric):
        return named
    if len(columns) == 1 and not (repeating and unlikely):
        return columns
    if len(likely) == 1 and not named and (len(numeric) == 1 or repeating):
        return likely
    series = [column for column in numeric if not is_total(column)]
    alike = len(named) in (0, len(series)) and not unlikely
    alike &= sum(bool(words[column] & names.MEASURE) for column in series) in (0, len(series))
    if series and alike and not repeating and len(numeric) == len(columns):
        return series
    if not likely:
        raise InputError(
            f"No column clearly holds quantities. Name one of {listed(frame, 20)} with value="
        )
    several = "" if repeating else ", or several that are each a series"
    counts = [c for c in named if words[c] & names.COUNT]
    counted = [c for c in likely if words[c] & {"count", "cnt", "total", "amount"}]
    raise Doubt(
        f"Name the value column with value={several}. It could be {listed(numeric, 20)}",
        value=next(c for c in (*counts, *named, *counted, *likely) if c in numeric),
    )
