import numpy as np
import pandas as pd
import pytest

import temporal_hts as th
from temporal_hts.reconciliation.covariance import Covariance
from temporal_hts.reconciliation.projection import sparse_solver


@pytest.mark.parametrize("columns", [3, 300])
def test_the_sparse_solver_equals_dense_algebra_for_few_columns_and_for_many(columns):
    rng = np.random.default_rng(0)
    item, store = np.divmod(np.arange(120), 6)
    keys = pd.DataFrame({"state": store % 2, "store": store, "family": item % 3, "item": item})
    tree = th.Hierarchy.structural(keys, "(state/store)*(family/item)")
    variances, gaps = rng.lognormal(0, 2, len(tree)), rng.normal(size=(tree.uppers, columns))
    constraints = tree.constraints.toarray()
    expected = np.linalg.solve(constraints * variances @ constraints.T, gaps)
    solved = sparse_solver(tree, Covariance(variances[None]))(gaps)
    np.testing.assert_allclose(solved, expected, atol=1e-9)
