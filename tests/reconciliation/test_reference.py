"""Every reconciliation that FoReco and thief computed."""

import numpy as np
import pandas as pd
import pytest
from oracles import reference

import temporal_hts as th

NAMES = {
    "ols": "ols",
    "str": "wls_struct",
    "wls": "wls_var",
    "wlsv": "wls_var",
    "wlsh": "wls_node",
    "acov": "mint_autocov",
    "strar1": "ar1_struct",
    "sar1": "ar1_var",
    "har1": "ar1_node",
    "shr": "mint_shrink",
    "sam": "mint_cov",
    "bdshr": "mint_block_shrink",
}


def cases(file):
    return [
        pytest.param(case, key, id=f"{name}-{key}")
        for name, case in reference(file).items()
        for key in case["expected"]
    ]


@pytest.mark.parametrize(("case", "key"), cases("temporal"))
def test_temporal(case, key):
    hierarchy = th.Hierarchy.temporal(case["season_length"])
    assert hierarchy.nodes["level"].tolist() == case["node_factor"]
    result = th.reconcile(case["base"], hierarchy, method=NAMES[key], residuals=case["residuals"])
    np.testing.assert_allclose(result, case["expected"][key], rtol=0, atol=1e-8)


@pytest.mark.parametrize(("case", "key"), cases("structural"))
def test_structural(case, key):
    name, _, variant = key.partition("_")
    base = np.array(case["base"])
    result = th.reconcile(
        base,
        th.Hierarchy.from_matrix(case["aggregation_matrix"]),
        method=NAMES[name],
        residuals=case["residuals"],
        nonnegative=variant == "nonnegative",
        fixed={0: base[0], 5: base[5]} if variant.startswith("fixed") else None,
    )
    np.testing.assert_allclose(
        result, case["expected"][key], rtol=0, atol=1e-6 if variant else 1e-8
    )


@pytest.mark.parametrize("key", reference("cross_temporal")["expected"])
def test_cross_temporal(key):
    case = reference("cross_temporal")
    hierarchy = th.Hierarchy.from_matrix(case["aggregation_matrix"]).cross(th.Hierarchy.temporal(4))
    result = th.reconcile(case["base"], hierarchy, method=NAMES[key], residuals=case["residuals"])
    np.testing.assert_allclose(result, case["expected"][key], rtol=0, atol=1e-8)


def test_structure_builds_the_reference_matrix():
    case = reference("structural")["grouped"]
    keys = pd.DataFrame(case["keys"])
    hierarchy = th.Hierarchy.structural(keys, "(state/region)*purpose")
    expected = np.array(case["aggregation_matrix"])[:, keys.sort_values(list(keys)).index]
    assert sorted(hierarchy.aggregation.toarray().tolist()) == sorted(expected.tolist())
