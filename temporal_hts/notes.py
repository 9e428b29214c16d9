"""What a run assumed or changed, series by series."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Ints
from temporal_hts.errors import DataWarning, FallbackWarning

NOTE_COLUMNS = ("note", "detail")

_WARNINGS = {
    DataWarning: ("gaps", "repeats", "outliers", "negative", "keys"),
    FallbackWarning: ("fallback",),
}


@dataclass(frozen=True, eq=False)
class Note:
    """One remark about some series, or about the whole run if `series` is None."""

    kind: str
    detail: str
    series: Ints | None = None
    counts: Array | None = None  # one for each of `series`, shown after the detail

    def moved(self, rows: Ints) -> "Note":
        """The same note, where series `i` is now `rows[i]`."""
        return self if self.series is None else replace(self, series=rows[self.series])

    def at(self, place: str) -> "Note":
        return replace(self, detail=f"{place}: {self.detail}")


def noted(kind: str, detail: str, which: Array) -> list[Note]:
    """A note on the series where `which` is true or, with its count, not zero. None if no such."""
    series = np.flatnonzero(which)
    counts = None if which.dtype == bool else which[series]
    return [Note(kind, detail, series, counts)] if len(series) else []


def notes_frame(notes: Sequence[Note], keys: pd.DataFrame) -> pd.DataFrame:
    """A row for each note and series. Keys are empty where a note is about the whole run."""
    rows = [np.array([-1]) if note.series is None else note.series for note in notes]
    details: list[str] = []
    for note, series in zip(notes, rows, strict=True):
        if note.counts is None:
            details += [note.detail] * len(series)
        else:
            details += [f"{note.detail}: {count:,.12g}" for count in note.counts.tolist()]
    every = np.concatenate([np.empty(0, np.int64), *rows])
    frame = keys.convert_dtypes().reindex(every).reset_index(drop=True)
    kinds = np.repeat([note.kind for note in notes], [len(series) for series in rows])
    frame["note"], frame["detail"] = pd.Series(kinds, dtype=str), pd.Series(details, dtype=str)
    return frame.iloc[np.argsort(every, kind="stable")].reset_index(drop=True)


def digest(notes: Sequence[Note]) -> list[str]:
    """A line for each remark on the run, and for each kind of remark on series."""
    lines = list(dict.fromkeys(note.detail for note in notes if note.series is None))
    for kind in dict.fromkeys(note.kind for note in notes if note.series is not None):
        same = [note for note in notes if note.kind == kind and note.series is not None]
        series = np.unique(np.concatenate([n.series for n in same if n.series is not None]))
        others = len({note.detail for note in same}) - 1
        more = f", and {others} more" if others else ""
        lines.append(f"{kind} in {len(series):,} series ({same[0].detail}{more})")
    return lines


def warn_once(notes: Sequence[Note]) -> None:
    """Give at most one warning of each category, attributed to the caller's caller."""
    for category, kinds in _WARNINGS.items():
        if lines := digest([note for note in notes if note.kind in kinds]):
            warnings.warn(f"{'; '.join(lines)}. See .notes", category, stacklevel=3)
