"""Methods and covariances that users bring."""

import pickle
from typing import get_args

import numpy as np
import pytest
from pytest import approx
from small_hierarchies import TIME, TREE

import temporal_hts as th
from temporal_hts.reconciliation.engine import (
    METHODS,
    MethodName,
    Reconciled,
    estimate,
    method_name,
    read_method,
)

CROSS = TREE.cross(TIME)
SHAPES = [(TREE, 1, 7), (TIME, 3, 7), (CROSS, 7, 7)]


def variances(residuals, hierarchy):
    return np.diag((residuals**2).mean(axis=1))


def weighted(base, hierarchy, residuals):
    summing = hierarchy.summing.toarray()
    scaled = summing.T / (residuals**2).mean(axis=1)
    return summing @ np.linalg.solve(scaled @ summing, scaled @ base)


def problem(series, nodes):
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=(series, nodes, 20)) * rng.uniform(1, 3, (series, nodes, 1))
    residuals[:, -1, :5] = residuals[:, :, 7] = np.nan
    return rng.uniform(5, 9, (series, nodes, 2)), residuals


def test_the_type_lists_every_method():
    assert get_args(MethodName) == METHODS


@pytest.mark.parametrize("own", [{"method": weighted}, {"method": None, "covariance": variances}])
@pytest.mark.parametrize(("hierarchy", "series", "nodes"), SHAPES)
def test_a_function_equals_the_name_that_it_spells_out(hierarchy, series, nodes, own):
    base, residuals = problem(series, nodes)
    want = Reconciled(hierarchy, base, "wls_node", residuals)
    method = estimate(hierarchy, read_method(**own), residuals)
    made = pickle.loads(pickle.dumps(Reconciled(hierarchy, base, method)))
    errors = np.random.default_rng(1).normal(size=(series, nodes, 2 * 5))
    assert made.mean == approx(want.mean)
    assert made.errors(errors) == approx(want.errors(errors), abs=0.1 if series == 7 else 1e-8)
    capped = made.within(np.array(0.0), np.array(8.0))
    assert capped.max() == approx(8)
    assert capped == approx(hierarchy.spread(hierarchy.bottom(capped)))


@pytest.mark.parametrize(
    "function",
    [
        lambda base, *_: np.maximum(base, 7),
        lambda base, *_: base * [1, 2],
        lambda base, *_: base.cumsum(axis=1),
    ],
)
def test_errors_are_what_the_function_makes_of_each_path(function):
    base, _ = problem(1, 7)
    errors = np.random.default_rng(1).normal(size=(7, 2, 4))
    made = Reconciled(TREE, base, read_method(function)).errors(errors.reshape(1, 7, -1))
    for path in range(4):
        moved = function(base[0] + errors[:, :, path]) - function(base[0])
        assert made.reshape(errors.shape)[:, :, path] == approx(TREE.summing @ moved[3:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": lambda base, *_: base[3:]}, "shaped as base"),
        ({"method": lambda base, *_: base * np.nan}, "missing or infinite"),
        ({"covariance": lambda *_: -np.eye(7)}, "semi-definite"),
        ({"covariance": lambda *_: np.eye(3)}, "7 nodes"),
        ({"covariance": "ols"}, "use method="),
        ({"method": weighted, "covariance": variances}, "not both"),
    ],
)
def test_a_wrong_function_is_named(options, message):
    with pytest.raises(th.InputError, match=message):
        th.reconcile(np.ones((7, 2)), TREE, **options)


def test_names():
    methods = [("ols",), (weighted,), (None, variances), (None, np.ones(7))]
    names = [method_name(read_method(*given)) for given in methods]
    assert names == ["ols", "weighted", "variances", "given covariance"]
