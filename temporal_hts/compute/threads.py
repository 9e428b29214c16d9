"""Run serial kernels on blocks of a batch, one thread to a core.

A plain thread pool is used because numba's own parallel layer is not safe across `fork`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar

import numba

from temporal_hts.errors import check_count

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in cells (one period of one series). Under the least, a thread costs more than
# it saves. The most keeps a block short enough for Ctrl-C to be prompt.
_LEAST_CELLS = 4_000
_MOST_CELLS = 300_000
_LEAST_ROWS = 32

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_progress: ContextVar[Callable[..., Iterable[Any]] | None] = ContextVar("progress", default=None)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` threads inside the block. The default is one for each core.

    Examples:
        >>> with th.threads(1):
        ...     th.Naive().fit([1, 2]).forecast(1).mean
        array([2.])
    """
    token = _limit.set(check_count("threads", count))
    try:
        yield
    finally:
        _limit.reset(token)


def blocks(rows: int, cells: int, *, interleaved: bool = False) -> list[slice]:
    """Slices that share out `rows` rows. Interleaving evens out work that varies along them."""
    workers = max(1, min(cores(), cells // _LEAST_CELLS, rows // 8))
    rounds = max(1, min(cells // _MOST_CELLS, rows // _LEAST_ROWS) // workers)
    count = workers * rounds
    if interleaved:
        return [slice(i, None, count) for i in range(count)]
    return [slice(a, b) for a, b in pairwise(rows * i // count for i in range(count + 1))]


def each(work: Callable[[Item], Result], items: Sequence[Item], label: str = "") -> list[Result]:
    """Call `work` on every item, and return its results in order. A `label` shows progress.

    Work that is already on one of the pool's threads does not start more.
    """
    show = _progress.get() if label and len(items) > 1 else None
    workers = min(cores(), len(items))
    pool = (
        None if workers <= 1 else ThreadPoolExecutor(workers, initializer=_limit.set, initargs=(1,))
    )
    try:
        results = map(work, items) if pool is None else pool.map(work, items)
        return list(results if show is None else show(results, desc=label, total=len(items)))
    finally:
        if pool is not None:
            pool.shutdown(wait=False, cancel_futures=True)


def in_turn(items: Sequence[Item], label: str) -> Iterable[Item]:
    """The items one after another, with progress shown."""
    show = _progress.get()
    return items if show is None else show(items, desc=label, total=len(items))


def show_progress(bar: Callable[..., Iterable[Any]] | None) -> None:
    """Have long work in this thread pass its results through `bar`, which is called like tqdm."""
    _progress.set(bar)


def cores() -> int:
    """The number of threads that may be used here."""
    return int(_limit.get() or numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
