"""A sparse matrix times each matrix of a stack."""

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import kernel


def times_each(matrix: sparse.csr_array, stack: Floats) -> Floats:
    """`matrix @ stack[i]` for each `i`.

    BLAS would round a series' sums differently in batches of different sizes. This does not.
    """
    result = np.zeros((len(stack), matrix.shape[0], stack.shape[2]))
    starts, columns = (np.asarray(a, np.int64) for a in (matrix.indptr, matrix.indices))
    _times_each(starts, columns, matrix.data, np.require(stack, np.float64, ["C", "W"]), result)
    return result


@kernel
def _times_each(
    starts: Ints, columns: Ints, weights: Floats, stack: Floats, result: Floats
) -> None:
    for i in range(len(stack)):
        for row in range(len(starts) - 1):
            for entry in range(starts[row], starts[row + 1]):
                weight, column = weights[entry], columns[entry]
                for k in range(stack.shape[2]):
                    result[i, row, k] += weight * stack[i, column, k]
