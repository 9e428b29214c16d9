"""Run serial kernels on blocks of a batch, one thread to a core.

A plain thread pool is used because numba's own parallel layer is not safe across `fork`.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import TypeVar

import numba

from temporal_hts.errors import check_count

Result = TypeVar("Result")

# Work is counted in cells (one period of one series). Under the least, a thread costs more than
# it saves. The most keeps a block short enough for Ctrl-C to be prompt.
_LEAST_CELLS = 4_000
_MOST_CELLS = 200_000
_LEAST_ROWS = 32

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` threads inside the block. The default is one for each core."""
    token = _limit.set(check_count("threads", count))
    try:
        yield
    finally:
        _limit.reset(token)


def over_blocks(work: Callable[[slice], Result], rows: int, cells: int) -> list[Result]:
    """Call `work` on consecutive slices of `rows` rows, and return its results in order.

    Work that is already on one of the pool's threads does not start more.
    """
    cores = _limit.get() or numba.config.NUMBA_NUM_THREADS
    workers = max(1, min(cores, cells // _LEAST_CELLS, rows // 8))
    rounds = max(1, min(cells // _MOST_CELLS, rows // _LEAST_ROWS) // workers)
    count = workers * rounds
    blocks = [slice(a, b) for a, b in pairwise(rows * i // count for i in range(count + 1))]
    if workers == 1:
        return [work(block) for block in blocks]
    pool = ThreadPoolExecutor(workers, initializer=_limit.set, initargs=(1,))
    try:
        return list(pool.map(work, blocks))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
