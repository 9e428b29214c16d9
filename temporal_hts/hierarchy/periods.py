"""Aggregation matrices over time."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Array
from temporal_hts.errors import MAX_HORIZON, InputError, check_count


def overlap(starts: Array, stops: Array, periods: int, how: str = "sum") -> sparse.csr_array:
    """The weight of each of `periods` periods in each bucket from a start to a stop.

    A period that straddles an edge counts by the share of it that is inside. Whatever part of a
    bucket lies before period 0 has no weight here, but does count in the divisor of a mean.
    """
    first = np.clip(np.floor(starts), 0, None).astype(np.int64)
    last = np.ceil(stops).astype(np.int64)
    if how == "last":
        first = last - 1
    elif how == "first":
        last = np.where(starts < 0, first, first + 1)
    counts = last - first
    pointers = np.concatenate([[0], np.cumsum(counts)])
    row = np.repeat(np.arange(len(counts)), counts)
    column = np.arange(pointers[-1]) - pointers[row] + first[row]
    weights = np.ones(len(row))
    if how in ("sum", "mean"):
        weights *= np.minimum(column + 1, stops[row]) - np.maximum(column, starts[row])
    if how == "mean":
        weights /= (stops - starts)[row]
    return sparse.csr_array((weights, column, pointers), shape=(len(counts), periods))


def divisors(number: int) -> list[int]:
    candidates = np.arange(1, number + 1)
    return list(candidates[number % candidates == 0].tolist())


def read_factors(factors: object) -> tuple[int, ...]:
    """Distinct aggregation sizes in rising order."""
    if not isinstance(factors, Iterable) or isinstance(factors, str):
        raise InputError(f"factors must be a list of whole numbers, not {factors!r}")
    checked = [check_count("A factor", k, most=MAX_HORIZON) for k in factors]
    if not checked:
        raise InputError("factors is empty")
    return tuple(sorted(set(checked)))
