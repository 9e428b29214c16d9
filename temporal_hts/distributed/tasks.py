"""How work and the values that it shares are handed to Dask."""

from collections.abc import Callable
from itertools import islice

import dask
from dask.delayed import Delayed

from temporal_hts.compute.threads import cores, threads


def shared(value: object) -> Delayed:
    """A value that many tasks read, and that Dask does not look into."""
    return dask.delayed(value, traverse=False)


def task(work: Callable[..., object], *given: Delayed | list[Delayed], among: int = 1) -> Delayed:
    """`work` as one `among` so many tasks, which share a machine's cores.

    A list is handed over item by item. Dask would rebuild the graph of a list, and a cluster would
    then let go of the partitions that it holds in memory.
    """
    lengths = [len(own) if isinstance(own, list) else None for own in given]

    def on_its_cores(*flat: object) -> object:
        values = iter(flat)
        with threads(max(1, cores() // among)):
            return work(*(next(values) if n is None else list(islice(values, n)) for n in lengths))

    flat = (x for own in given for x in (own if isinstance(own, list) else [own]))
    return dask.delayed(on_its_cores)(*flat)
