"""The history of upper nodes whose bottom series come and go.

A parent is forecast for today's assortment, so its history should be that of one as large. Where
series that have since ended were then about as large as those still to be launched, the assortment
only turned over, and the recorded total stands, with the season that no short-lived series can
show. What is not offset so is corrected: an end without a successor is taken out of the history,
and a launch without a predecessor is carried back over it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.panel.buckets import window_means
from temporal_hts.tuning.history import LEAST_PRESENT, TURNOVER_TOLERANCE


class Lives(NamedTuple):
    """For each bottom series: when it began, when it ended, and its usual demand in a period."""

    starts: Ints
    stops: Ints
    ended: Mask
    sizes: Floats


class Turnover(NamedTuple):
    """Upper nodes by periods. Those of two sets of bottom series add up.

    Attributes:
        launches: The sizes of the series that are still on sale, at the period in which they began.
        changes: The sizes of those that have ended: added at their start, and taken off at the end.
        ended: The values of those that have ended.
    """

    launches: sparse.csr_array
    changes: sparse.csr_array
    ended: sparse.csr_array

    @classmethod
    def of(cls, matrix: sparse.csr_array, values: Floats, lives: Lives) -> "Turnover":
        def sizes_at(periods: Ints, which: Mask) -> sparse.csr_array:
            rows = np.flatnonzero(which & (periods < values.shape[1]))
            return sparse.csr_array((lives.sizes[rows], (rows, periods[rows])), values.shape)

        gone, periods = np.flatnonzero(lives.ended), np.arange(values.shape[1])
        alive = (periods >= lives.starts[gone, None]) & (periods < lives.stops[gone, None])
        filled = np.where(np.isnan(values[gone]), lives.sizes[gone, None], values[gone])
        return cls(
            matrix @ sizes_at(lives.starts, ~lives.ended),
            matrix @ (sizes_at(lives.starts, lives.ended) - sizes_at(lives.stops, lives.ended)),
            matrix[:, gone] @ sparse.csr_array(filled * alive),
        )

    def plus(self, other: "Turnover") -> "Turnover":
        return Turnover(*(own + more for own, more in zip(self, other, strict=True)))

    def changed(self) -> Mask:
        """The nodes whose assortment was ever other than it is today."""
        launched = np.diff(self.launches.indptr) > 1
        return np.asarray(launched | (np.diff(self.changes.indptr) > 0))

    def like_for_like(self, rows: Ints, living: Floats, year: int) -> Floats:
        """The history of some nodes. `living` is the sum of their series that are still on sale."""
        present, gone = (x[rows].toarray().cumsum(axis=1) for x in (self.launches, self.changes))
        today, ended = present[:, -1:], self.ended[rows].toarray()
        to_come, gone = (
            np.maximum(today - present, 0),
            np.where(gone > 1e-9 * np.abs(gone).max(), gone, 0.0),
        )
        living = np.where(present == 0, 0.0, living)
        leeway = (1 + TURNOVER_TOLERANCE) * np.minimum(to_come, gone)
        kept = np.minimum(_ratio(leeway, gone, 0.0), 1.0)
        carried = to_come - np.minimum(leeway, to_come)

        # What is carried back swings with the series of the time, but takes none of their trend.
        total, sizes = living + kept * ended, present + kept * gone
        index = _ratio(total, sizes, np.nan)
        swing = np.nan_to_num(_ratio(index, _yearly_mean(index, year), 1.0), nan=1.0)
        history = total + carried * np.where((living < 0).any(axis=1, keepdims=True), 1.0, swing)
        return np.where(np.abs(sizes) < LEAST_PRESENT * np.abs(today), np.nan, history)


def _ratio(above: Floats, below: Floats, otherwise: float) -> Floats:
    return np.divide(above, below, out=np.full(above.shape, otherwise), where=below > 0)


def _yearly_mean(values: Floats, year: int) -> Floats:
    """Over the year around each period or, near the ends of a series, the nearest whole one."""
    known, length = ~np.isnan(values), values.shape[1]
    first = known.argmax(axis=1)[:, None]
    starts = np.maximum(np.minimum(np.arange(length) - year // 2, length - year), first)
    return window_means(values, starts, np.minimum(starts + year, length))
