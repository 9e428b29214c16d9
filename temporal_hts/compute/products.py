"""Sparse matrices times stacks of dense ones."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import kernel

_TILE = 256  # columns that are taken at once, so that many rows of them stay in the cache


def times_each(matrix: sparse.csr_array, stack: Floats) -> Floats:
    """`matrix @ stack[i]` for each `i`.

    BLAS would round a series' sums differently in batches of different sizes. This does not.
    """
    result = np.empty((len(stack), matrix.shape[0], stack.shape[2]))
    _times_each(*_arrays(matrix), np.require(stack, np.float64, ["C", "W"]), result)
    return result


def add_times(matrix: sparse.csr_array, nodes: Floats, scales: Floats, cells: Floats) -> None:
    """Add `scales * (matrix.T @ nodes)` to `cells`, which is contiguous, in place.

    `nodes` and `cells` are by periods by columns, and `scales` is cells by periods.
    """
    nodes, scales = (np.require(x, np.float64, ["C", "W"]) for x in (nodes, scales))
    _add_times(*_arrays(matrix), nodes, scales, cells)


def substitution(lower: sparse.csr_array) -> Callable[[Floats], None]:
    """A function that solves a lower triangular system in place, for all the columns of a matrix.

    Forward substitution is a sparse product whose rows see the results of the rows before them.
    """
    scale = sparse.diags_array(1 / lower.diagonal())
    steps = _arrays(sparse.csr_array(scale - scale @ sparse.tril(lower, -1)))
    return lambda values: _times_each(*steps, values[None], values[None])


def _arrays(matrix: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int64), matrix.data


@kernel
def _times_each(
    starts: Ints, columns: Ints, weights: Floats, stack: Floats, result: Floats
) -> None:
    """`result` may be `stack` itself. Each row then sees the new values of the rows before it."""
    total = np.empty(_TILE)
    for i in range(len(stack)):
        for first in range(0, stack.shape[2], _TILE):
            width = min(_TILE, stack.shape[2] - first)
            for row in range(len(starts) - 1):
                for k in range(width):
                    total[k] = 0.0
                for entry in range(starts[row], starts[row + 1]):
                    weight, own = weights[entry], stack[i, columns[entry], first:]
                    for k in range(width):
                        total[k] += weight * own[k]
                own = result[i, row, first:]
                for k in range(width):
                    own[k] = total[k]


@kernel
def _add_times(
    starts: Ints, columns: Ints, weights: Floats, nodes: Floats, scales: Floats, cells: Floats
) -> None:
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            for t in range(cells.shape[1]):
                weight = weights[entry] * scales[columns[entry], t]
                own, node = cells[columns[entry], t], nodes[row, t]
                for k in range(len(own)):
                    own[k] += weight * node[k]
