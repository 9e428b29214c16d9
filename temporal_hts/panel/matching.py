"""Which series the rows of a side table are for. An empty key stands for every value."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints, Mask
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.keys import key_text, match_keys, series_name
from temporal_hts.notes import Note


def side_labels(column: pd.Series, own: pd.Series | None = None) -> pd.Series:
    """A side table's keys as text, which is missing where it is empty.

    A number is saved as 8.0 beside an empty cell. That is 8, unless the data's `own` labels end so.
    """
    text = key_text(column)
    if text.str.endswith(".0").any() and (
        own is None or not key_text(own.drop_duplicates()).str.endswith(".0").any()
    ):
        text = text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return text.mask(text == "")


def rows_and_series(labels: pd.DataFrame, keys: pd.DataFrame) -> tuple[Ints, Ints]:
    """Pairs of a row of `labels` and a row of `keys` that has all the labels that it gives."""
    pairs = [pd.DataFrame({"row": np.arange(0), "series": np.arange(0)})]
    for rows, named in by_keys_given(labels, keys) if len(labels) else ():
        given = labels[named.columns].iloc[rows]
        asked = pd.DataFrame({"label": match_keys(given, given), "row": rows})
        own = pd.DataFrame({"label": match_keys(given, named), "series": np.arange(len(keys))})
        pairs.append(asked.merge(own))
    table = pd.concat(pairs, join="inner")
    return table["row"].to_numpy(), table["series"].to_numpy()


def by_keys_given(frame: pd.DataFrame, keys: pd.DataFrame) -> Iterator[tuple[Ints, pd.DataFrame]]:
    """The rows that fill in the same keys, and those columns of `keys`. The fewest come first."""
    kind, kinds = group_rows(frame[keys.columns].notna(), list(keys.columns))
    for i in np.argsort(kinds.to_numpy(bool).sum(axis=1), kind="stable"):
        yield np.flatnonzero(kind == i), keys[[key for key in keys if kinds[key].iloc[i]]]


def unmatched_notes(table: str, keys: pd.DataFrame, matched: Mask) -> list[Note]:
    """A warning of the rows that name no series, since a misspelt key would lose their effect."""
    if matched.all():
        return []
    first, count = series_name(keys.iloc[[matched.argmin()]].dropna(axis=1), 0), (~matched).sum()
    rows = f"1 row of {table} is" if count == 1 else f"{count:,} rows of {table} are"
    return [Note("unmatched", f"{rows} for no series of the data, such as {first}")]
