"""Fits to sets of a batch's series, seen as one."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.threads import blocks, each
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.models.fit import Fit
from temporal_hts.panel.batch import Ahead, Batch


class Routed(Fit):
    """Each fit covers some rows. A row that none covers has NaN for a forecast."""

    def __init__(self, shape: tuple[int, ...], pieces: Sequence[tuple[Ints, Fit]]) -> None:
        self.shape, self.pieces = shape, pieces
        self.notes = [note.moved(rows) for rows, fit in pieces for note in fit.notes]

    @cached_property
    def values(self) -> Floats:  # type: ignore[override]
        return self._merged([fit.values for _, fit in self.pieces])

    @cached_property
    def fitted(self) -> Floats:  # type: ignore[override]
        return self._merged([fit.fitted for _, fit in self.pieces])

    @property
    def estimates(self) -> Floats:
        return self._merged([fit.estimates for _, fit in self.pieces])

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        def predict(piece: tuple[Ints, Fit]) -> tuple[Ints, ForecastDistribution]:
            rows, fit = piece
            return rows, fit.predict(ahead.take(rows))

        pieces = each(predict, self.pieces)
        return ForecastDistribution.stacked(self.shape[0], ahead.horizon, pieces)

    def summary(self) -> pd.DataFrame:
        return placed([(rows, fit.summary()) for rows, fit in self.pieces])

    def by_factor(self, ahead: Ahead) -> dict[int, Floats]:
        levels: dict[int, Floats] = {}
        for rows, fit in self.pieces:
            for factor, components in fit.by_factor(ahead.take(rows)).items():
                empty = np.full((len(components), self.shape[0], ahead.horizon), np.nan)
                levels.setdefault(factor, empty)[:, rows] = components
        return dict(sorted(levels.items()))

    def _merged(self, arrays: list[Floats]) -> Floats:
        whole = np.full(self.shape, np.nan)
        for (rows, _), array in zip(self.pieces, arrays, strict=True):
            whole[rows] = array
        return whole


def placed(tables: Sequence[tuple[Ints, pd.DataFrame]]) -> pd.DataFrame:
    """One summary from those of some rows."""
    moved = [table.set_axis(pd.Index(rows[table.index])) for rows, table in tables if len(table)]
    return pd.concat(moved).sort_index(kind="stable") if moved else pd.DataFrame()


def in_blocks(batch: Batch, estimate: Callable[[Batch], Fit]) -> Fit:
    """Fit a batch in blocks of series, on all the threads."""
    slices = blocks(len(batch), batch.values.size, interleaved=True)
    fits = each(lambda rows: estimate(batch.take(rows)), slices, "fitting")
    if len(fits) == 1:
        return fits[0]
    rows = [np.arange(len(batch))[own] for own in slices]
    return Routed(batch.values.shape, list(zip(rows, fits, strict=True)))


def route(batch: Batch, *routes: tuple[Mask, Callable[[Batch], Fit]]) -> Fit:
    """Fit each marked set of series in its own way."""
    pieces = [(np.flatnonzero(mask), fit(batch.take(mask))) for mask, fit in routes if mask.any()]
    if len(pieces) == 1 and len(pieces[0][0]) == len(batch):
        return pieces[0][1]
    return Routed(batch.values.shape, pieces)
