"""Many crossed keys are solved for the bottom nodes, with the same answer."""

import numpy as np
import pandas as pd
import pytest
from oracles import least_squares, shrunk_covariance
from pytest import approx
from small_hierarchies import TREE, linked_residuals

import temporal_hts as th
from temporal_hts.reconciliation import cross, regression


def crossed(keys, rows):
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (rows, keys))).add_prefix("k")
    return th.Hierarchy.structural(table, "*".join(table.columns))


@pytest.fixture(params=["dense", "iterative"])
def solver(request, monkeypatch):
    if request.param == "iterative":
        monkeypatch.setattr(regression, "_MOST_DENSE_SERIES", 0)


def test_a_structure_equals_the_dense_formula(solver):
    hierarchy, rng = crossed(6, 40), np.random.default_rng(1)
    assert regression.fills_in(hierarchy) and len(hierarchy) > 1000
    base = hierarchy.sizes[:, None] + rng.normal(size=(len(hierarchy), 3))
    residuals = linked_residuals(hierarchy, rng, 30)
    made = th.reconcile(base, hierarchy, method="mint_shrink", residuals=residuals)
    assert made == approx(least_squares(hierarchy, shrunk_covariance(residuals), base), abs=1e-7)
    limited = th.reconcile(base - 1, hierarchy, method="ols", nonnegative=True, fixed={0: 9})
    assert limited[0] == approx(9) and limited.min() >= 0


@pytest.mark.parametrize("method", ["wls_struct", "wls_node", "mint_smooth"])
@pytest.mark.parametrize(
    "time",
    [th.Hierarchy.temporal(6), th.Hierarchy.calendar("2024-01-01", "2024-01-31", ["D", "W", "M"])],
)
def test_across_time_it_equals_the_constraints_solution(time, method, solver, monkeypatch):
    hierarchy, rng = crossed(3, 12).cross(time), np.random.default_rng(2)
    base = hierarchy.sizes[:, None] + rng.normal(size=(len(hierarchy), 2))
    base[[0, 40]] = np.nan
    residuals = rng.normal(size=(len(hierarchy), 6)) + rng.normal(size=6)
    residuals[-len(time) :] = 0.0
    options = {"method": method, "residuals": residuals, "skip_missing": True}
    made = th.reconcile(base, hierarchy, **options)
    monkeypatch.setattr(cross.CrossProjection, "_regression", None)
    assert made == approx(th.reconcile(base, hierarchy, **options), abs=1e-5)


def test_a_total_that_never_erred_is_kept(monkeypatch):
    monkeypatch.setattr(regression, "_MOST_DENSE_SERIES", 0)
    hierarchy, rng = crossed(6, 40), np.random.default_rng(1)
    base = hierarchy.sizes[:, None] + rng.normal(size=(len(hierarchy), 1))
    residuals = rng.normal(size=(len(hierarchy), 30))
    residuals[0] = 0.0
    made = th.reconcile(base, hierarchy, method="wls_var", residuals=residuals)
    variances = np.maximum((residuals**2).mean(axis=1), 1e-8)
    assert made == approx(least_squares(hierarchy, np.diag(variances), base), abs=1e-5)


@pytest.mark.parametrize("hierarchy", [TREE, crossed(2, 8)])
def test_many_columns_equal_the_dense_formula(hierarchy):
    rng = np.random.default_rng(3)
    base, residuals = rng.normal(size=(len(hierarchy), 120)), linked_residuals(hierarchy, rng, 30)
    made = th.reconcile(base, hierarchy, method="mint_shrink", residuals=residuals)
    assert made == approx(least_squares(hierarchy, shrunk_covariance(residuals), base))


def test_crossings_and_twins():
    keys = pd.DataFrame({"a": list("xxyy"), "b": list("ppqq"), "c": list("1212")})
    counts = [th.Hierarchy.structural(keys, s).crossings for s in ("a/b/c", "(a/b)*c", "a*b*c")]
    assert counts == [1, 2, 3]
    hierarchy = crossed(5, 20)
    rows = [tuple(row) for row in hierarchy.aggregation.toarray()]
    assert hierarchy.twins.tolist() == [rows.index(row) for row in rows]


def test_too_many_totals_are_refused():
    with pytest.raises(th.InputError, match="4,096 levels over 200 series"):
        crossed(12, 200)
