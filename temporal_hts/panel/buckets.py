"""The kernel that gathers periods into buckets."""

import math
from collections.abc import Callable

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import kernel
from temporal_hts.compute.threads import blocks, each

HOWS = ("sum", "mean", "first", "last")


def gather(y: Floats, starts: Ints, stops: Ints, how: str = "sum") -> Floats:
    """Reduce each `y[:, start:stop]` to one column. A missing cell makes a sum or mean missing."""
    if how in ("first", "last"):
        return np.ascontiguousarray(y[:, starts if how == "first" else stops - 1])
    y, (starts, stops) = np.require(y, np.float64, ["C", "W"]), np.array([starts, stops], np.int64)
    sums = np.empty((len(y), len(starts)))
    # Adding is so cheap that threads pay only on far more cells than a fit needs.
    each(lambda rows: _sums(y[rows], starts, stops, sums[rows]), blocks(len(y), y.size // 100))
    if how == "mean":
        sums /= stops - starts
    return sums


def gather_completed(
    y: Floats, estimates: Callable[[], Floats], edges: Ints, how: str
) -> tuple[Floats, Ints]:
    """Reduce the buckets between `edges`, taking `estimates` for missing cells.

    A bucket is missing if it lacks an estimate, or has under half as much observed as the series'
    fullest, so that a shop that is open ten hours a day keeps its days. Also returns how many
    buckets of each series were completed.
    """
    starts, stops = edges[:-1], edges[1:]
    missing = np.isnan(y)
    if not missing.any() or not (missing[:, 1:] > missing[:, :-1]).any():  # but before a launch
        return gather(y, starts, stops, how), np.zeros(len(y), np.int64)
    buckets = gather(np.where(missing, estimates(), y), starts, stops, how)
    share = gather(missing.astype(np.float64), starts, stops, "mean")
    seen = 1 - share
    buckets[(seen < 0.5 * seen.max(axis=1, keepdims=True, initial=0)) | (seen == 0)] = np.nan
    return buckets, ((share > 0) & ~np.isnan(buckets)).sum(axis=1)


def bucket_means(x: Floats, starts: Ints, stops: Ints) -> Floats:
    """Each bucket's mean of the values that are known."""
    totals, counts = (gather(a, starts, stops) for a in (np.nan_to_num(x), 1.0 * ~np.isnan(x)))
    return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


def window_means(x: Floats, starts: Ints, stops: Ints) -> Floats:
    """The same for windows that overlap, from running sums. Their edges may differ by row."""
    starts, stops = np.atleast_2d(starts, stops)
    totals, counts = (
        np.take_along_axis(running, stops, axis=1) - np.take_along_axis(running, starts, axis=1)
        for a in (np.nan_to_num(x), ~np.isnan(x))
        for running in [np.pad(a.cumsum(axis=1, dtype=np.float64), ((0, 0), (1, 0)))]
    )
    return np.divide(totals, counts, out=np.full_like(totals, np.nan), where=counts > 0)


def first_observed(y: Floats) -> Ints:
    """The position of each row's first value, or the row's length if it has none."""
    first = np.empty(len(y), np.int64)
    _first_observed(y, first)
    return first


@kernel
def _sums(y: Floats, starts: Ints, stops: Ints, sums: Floats) -> None:
    for row in range(len(y)):
        for bucket in range(len(starts)):
            total = 0.0
            for t in range(starts[bucket], stops[bucket]):
                total += y[row, t]
            sums[row, bucket] = total


@kernel
def _first_observed(y: Floats, first: Ints) -> None:
    for row in range(len(y)):
        t = 0
        while t < y.shape[1] and math.isnan(y[row, t]):
            t += 1
        first[row] = t
