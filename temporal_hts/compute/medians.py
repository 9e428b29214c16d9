"""Order statistics for kernels. numba's own allocate on every call, and are slow to compile."""

from temporal_hts.arrays import Floats
from temporal_hts.compute.jit import helper


@helper
def ranked(values: Floats, count: int, rank: int) -> float:
    """The value of that rank among the first `count`, which are partitioned around it (Hoare)."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < rank:
            low = left
        if rank < left:
            high = right
    return float(values[rank])


@helper
def insert(ordered: Floats, count: int, value: float) -> None:
    """Add a value to the `count` that are in order."""
    place = count
    while place > 0 and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value


@helper
def middle(ordered: Floats, count: int) -> float:
    return float(0.5 * (ordered[(count - 1) // 2] + ordered[count // 2]))


@helper
def median(values: Floats, start: int, stop: int, scratch: Floats) -> float:
    """The median of a short stretch."""
    for i in range(stop - start):
        insert(scratch, i, values[start + i])
    return middle(scratch, stop - start)


@helper
def running_median(
    values: Floats, count: int, half: int, least: int, ordered: Floats, medians: Floats
) -> None:
    """Medians of windows that reach `half` each way, and have `least` values even at the ends."""
    start = stop = 0
    for t in range(count):
        while stop < min(max(t + half + 1, least), count):
            insert(ordered, stop - start, values[stop])
            stop += 1
        while start < min(t - half, count - least):
            leaving = values[start]
            start += 1
            for i in range(stop - start):
                ordered[i] = ordered[i] if ordered[i] < leaving else ordered[i + 1]
        medians[t] = middle(ordered, stop - start)
