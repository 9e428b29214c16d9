import numpy as np
import pytest
from scipy import linalg, sparse

from temporal_hts.compute.products import substitution, times_each


@pytest.mark.parametrize("columns", [1, 256, 600])
def test_products_and_substitution_equal_dense_algebra(columns):
    rng = np.random.default_rng(columns)
    matrix = np.tril(rng.normal(size=(30, 30)) * (rng.random((30, 30)) < 0.2), -1)
    matrix += np.diag(rng.uniform(1, 3, 30))
    stack = rng.normal(size=(2, 30, columns))
    np.testing.assert_allclose(times_each(sparse.csr_array(matrix), stack), matrix @ stack)
    expected = linalg.solve_triangular(matrix, stack[0], lower=True)
    substitution(sparse.csr_array(matrix))(stack[0])
    np.testing.assert_allclose(stack[0], expected)
