"""What tasks have made, as lazy frames."""

from collections.abc import Sequence
from typing import NamedTuple

import dask
import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed

from temporal_hts.distributed.tasks import shared, task
from temporal_hts.notes import NOTE_COLUMNS


class Result(NamedTuple):
    """What a task gives, unless it has nothing and gives None."""

    frame: pd.DataFrame
    notes: pd.DataFrame | None = None
    scores: pd.DataFrame | None = None


def lazy_frame(
    results: Sequence[Delayed], meta: pd.DataFrame, field: str = "frame"
) -> dd.DataFrame:
    """One field of the results, with the columns and types of `meta`."""

    def frame(result: Result | None, meta: pd.DataFrame) -> pd.DataFrame:
        if result is None:
            return meta
        return getattr(result, field).reindex(columns=meta.columns).astype(meta.dtypes)

    empty = shared(meta)
    frames = [dask.delayed(frame)(result, empty) for result in results]
    return dd.from_delayed(frames, meta=meta, verify_meta=False)


def lazy_notes(results: Sequence[Delayed], keys: pd.DataFrame) -> dd.DataFrame:
    """Their notes in one table, without those that count the rows of one partition."""
    meta = keys.head(0).convert_dtypes().assign(**dict.fromkeys(NOTE_COLUMNS, ""))

    def joined(tables: Sequence[pd.DataFrame | None]) -> pd.DataFrame:
        notes = pd.concat([table for table in tables if table is not None], ignore_index=True)
        return notes[notes["note"] != "read"].drop_duplicates(ignore_index=True)

    notes = dask.delayed(lambda result: None if result is None else result.notes)
    whole = task(joined, [notes(result) for result in results])
    return dd.from_delayed([whole], meta=meta, verify_meta=False)
