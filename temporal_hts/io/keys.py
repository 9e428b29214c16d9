"""The labels that name a series: their spelling, and how those of two tables are matched."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints, Mask
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import Cells, decoded, is_text

_FIXED_SPACE = "[\u00a0\u202f]"  # as text that was pasted from a web page has

Labels = TypeVar("Labels", pd.Series, pd.Index)


def series_name(keys: pd.DataFrame, row: int) -> str:
    """A series, for a message."""
    if keys.shape[1] == 0:
        return "the series"
    return "series " + ", ".join(f"{name}={str(keys[name].iloc[row])!r}" for name in keys.columns)


def check_key_names(keys: pd.DataFrame, outputs: Sequence[str]) -> None:
    if clash := [name for name in keys.columns if name in outputs]:
        raise InputError(f"Key column {listed(clash)} has the name of a result column. Rename it")


def tidy_labels(text: Labels) -> Labels:
    """Spaces around a label do not count, nor does the way its spaces and accents are stored."""
    text = text.str.strip("\0").str.strip()  # fixed-width exports pad with nulls
    if text.str.contains(_FIXED_SPACE).any():
        text = text.str.replace(_FIXED_SPACE, " ", regex=True)
    return (
        text.str.normalize("NFC")
        if text.str.contains("[\u0300-\u036f\u1100-\u11ff\u3099\u309a]").any()
        else text
    )


def same_but_for_case(keys: pd.DataFrame) -> Mask:
    """The series that may be one, typed in two ways."""
    folded = {name: keys[name].str.lower() if is_text(keys[name]) else keys[name] for name in keys}
    return (
        np.asarray(pd.DataFrame(folded, keys.index).duplicated(keep=False))
        if folded
        else np.zeros(len(keys), bool)
    )


def bare_labels(column: pd.Series) -> pd.Series:
    """Labels without what retyping or a spreadsheet changes: case, punctuation, leading zeros."""
    cells = Cells.of(key_text(column))
    bare = ["".join(filter(str.isalnum, label)).casefold() or label for label in cells.text()]
    bare = [label.lstrip("0") or "0" for label in bare]
    return pd.Series(np.array([*bare, ""], object)[cells.codes], column.index)


def spelled_alike(keys: pd.DataFrame, row: int) -> list[int]:
    """The other series whose keys have the same letters and digits as those of `row`."""
    same = np.arange(len(keys)) != row
    for name in keys.columns:
        bare = bare_labels(keys[name]).to_numpy(object)
        same &= bare == bare[row]
    return np.flatnonzero(same).tolist()


def key_text(column: pd.Series) -> pd.Series:
    """Keys as text, so that 7, 7.0 and "7" are the same key."""
    return tidy_labels(decoded(column).convert_dtypes().astype("string"))


def match_keys(keys: pd.DataFrame, frame: pd.DataFrame) -> Ints:
    """For each row of `frame`, the row of `keys` that has its labels, or -1."""
    own, given = np.zeros(len(keys), np.int64), np.zeros(len(frame), np.int64)
    for name in keys.columns:
        ranks, labels = pd.factorize(key_text(keys[name]))
        cells = Cells.of(frame[name])
        found = np.append(labels.get_indexer(key_text(pd.Series(cells.distinct))), -1)[cells.codes]
        own, seen = pd.factorize(own * len(labels) + ranks)
        given = pd.Index(seen).get_indexer(np.where(found < 0, -1, given * len(labels) + found))
    rows = np.full(len(keys) + 1, -1)
    rows[own] = np.arange(len(keys))
    return np.asarray(rows[given])
