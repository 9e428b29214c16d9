"""The standard normal shocks behind a plan's paths, a few columns at a time."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from temporal_hts.arrays import Floats

_CHUNK_CELLS = 2_000_000  # few enough for the cache, and enough columns for quick matrix products
_LEAST_COLUMNS = 16
_COMMON_COLUMNS = 20  # the same for any number of series, so that sums round alike in any block


class RandomShocks:
    """Series by `size` by `paths`, in chunks of columns that can be drawn in any order.

    Args:
        links: A row for each series, whose products are the correlations of their shocks. Without
            them, one row of shocks serves all series.
    """

    def __init__(self, links: Floats | None, size: int, paths: int, seed: int) -> None:
        self._size, self._seed, step = size, seed, _COMMON_COLUMNS
        if links is not None:
            step = max(_LEAST_COLUMNS, _CHUNK_CELLS // (len(links) * size))
            self._silent = ~links.any(axis=1)
            if len(links) < links.shape[1]:  # the same products, from fewer random numbers
                # The symmetric root does not turn on rounding where series are alike.
                vectors, values, _ = np.linalg.svd(links, full_matrices=False)
                links = vectors * values @ vectors.T
        self._links = links
        self.chunks = [range(start, min(start + step, paths)) for start in range(0, paths, step)]

    def draw(self, chunk: range) -> Floats:
        rng, shape = np.random.default_rng([self._seed, chunk.start]), (self._size, len(chunk))
        if self._links is None:
            return rng.standard_normal((1, *shape))
        shocks = self._links @ rng.standard_normal((self._links.shape[1], shape[0] * shape[1]))
        shocks = shocks.reshape(-1, *shape)
        shocks[self._silent] = rng.standard_normal((self._silent.sum(), *shape))
        return shocks


def own_shocks(series: slice, size: int, paths: int, seed: int) -> Iterator[Floats]:
    """Chunks of independent shocks. Each series has a stream of its own, whatever its block."""
    streams = [np.random.default_rng([seed, i]) for i in range(series.start, series.stop)]
    step = max(_LEAST_COLUMNS, _CHUNK_CELLS // (len(streams) * size))
    for start in range(0, paths, step):
        yield np.stack([rng.standard_normal((min(step, paths - start), size)).T for rng in streams])


@lru_cache(2)
def even_shocks(size: int, columns: int, seed: int) -> Floats:
    """Shocks by columns for all series, uncorrelated exactly if there are enough columns."""
    shocks = np.random.default_rng(seed).standard_normal((size, columns))
    if 2 * size < columns:
        shocks[:] = np.linalg.solve(np.linalg.cholesky(shocks @ shocks.T / columns), shocks)
    return shocks
