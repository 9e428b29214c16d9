import numpy as np
import pandas as pd
import pytest
from oracles import least_squares, shrunk_covariance, summing
from scipy.optimize import lsq_linear
from small_hierarchies import PAIR, TREE, linked_residuals

import temporal_hts as th
from temporal_hts.reconciliation.engine import METHODS

STRUCTURAL = ["bottom_up", "ols", "wls_struct", "wls_root", "wls_var", "mint_shrink", "mint_smooth"]


def problem(seed, leaves=14, periods=30):
    rng = np.random.default_rng(seed)
    keys = pd.DataFrame(
        {
            "a": rng.integers(0, 3, leaves),
            "b": rng.integers(0, leaves // 3, leaves),
            "c": rng.integers(0, 3, leaves),
        }
    )
    hierarchy = th.Hierarchy.structural(keys, ["a/b/c", "(a/b)*c", "a*b*c"][seed % 3])
    residuals = linked_residuals(hierarchy, rng, periods)
    return hierarchy, hierarchy.sizes[:, None] + 2 * rng.normal(size=(len(hierarchy), 3)), residuals


def assert_coherent(values, hierarchy):
    assert np.isfinite(values).all()
    np.testing.assert_allclose(hierarchy.summing @ values[hierarchy.uppers :], values, atol=1e-9)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("method", STRUCTURAL)
def test_coherent_unchanged_and_free_of_order(seed, method):
    hierarchy, base, residuals = problem(seed)
    residuals[3, :9] = residuals[-1, 4] = np.nan
    result = th.reconcile(base, hierarchy, method=method, residuals=residuals)
    assert_coherent(result, hierarchy)
    np.testing.assert_allclose(
        th.reconcile(result, hierarchy, method=method, residuals=residuals), result, atol=1e-9
    )
    frames = [
        pd.DataFrame(x, hierarchy.labels).sample(frac=1, random_state=i)
        for i, x in enumerate((base, residuals))
    ]
    shuffled = th.reconcile(frames[0], hierarchy, method=method, residuals=frames[1])
    np.testing.assert_allclose(shuffled.loc[hierarchy.labels], result, atol=1e-9)


@pytest.mark.parametrize(
    ("seed", "leaves", "periods"),
    [(0, 14, 30), (1, 14, 8), (1, 900, 20), (2, 600, 40), (0, 1500, 700)],
)
def test_agrees_with_the_dense_formula(seed, leaves, periods):
    hierarchy, base, residuals = problem(seed, leaves, periods)
    covariance = shrunk_covariance(residuals)
    expected = least_squares(hierarchy, covariance, base)
    np.testing.assert_allclose(
        th.reconcile(base, hierarchy, method="mint_shrink", residuals=residuals),
        expected,
        atol=1e-7,
    )
    np.testing.assert_allclose(
        th.reconcile(base, hierarchy, covariance=covariance), expected, atol=1e-7
    )


@pytest.mark.parametrize("seed", range(4))
def test_cross_temporal_on_a_calendar_agrees_with_the_dense_formula(seed):
    hierarchy = TREE.cross(th.Hierarchy.calendar("2024-01-01", "2024-02-29", ["D", "W", "M"]))
    rng = np.random.default_rng(seed)
    base, variances = rng.normal(size=len(hierarchy)), rng.lognormal(size=len(hierarchy))
    np.testing.assert_allclose(
        th.reconcile(base, hierarchy, covariance=variances),
        least_squares(hierarchy, np.diag(variances), base),
        atol=1e-8,
    )


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("crossed", [False, True])
def test_non_negative_is_the_exact_minimiser(seed, crossed):
    hierarchy = (
        problem(seed)[0].cross(th.Hierarchy.temporal(4)) if crossed else problem(seed, 150)[0]
    )
    base = np.sqrt(hierarchy.sizes) * np.random.default_rng(seed).normal(0.1, 1, len(hierarchy))
    weights = hierarchy.sizes**-0.5
    expected = lsq_linear(
        summing(hierarchy) * weights[:, None], base * weights, (0, np.inf), "bvls"
    ).x
    result = th.reconcile(base, hierarchy, method="wls_struct", nonnegative=True)
    assert result.min() >= 0
    np.testing.assert_allclose(result[hierarchy.uppers :], expected, atol=1e-6)


def test_pins_and_bounds():
    base = np.array([100.0, 90, 10, 89, 1, 9.5, 0.5])
    result = th.reconcile(
        base, TREE, method="ols", nonnegative=True, fixed={0: 70}, bounds={("A", "w"): (None, 60)}
    )
    assert result[0] == pytest.approx(70) and result[3] == pytest.approx(60) and result.min() >= 0
    assert_coherent(result, TREE)


def test_pins_that_contradict_are_named():
    with pytest.raises(th.InputError, match=r"\(all\).*\(a\).*cannot all hold"):
        th.reconcile([10, 5, 5], PAIR, method="ols", fixed={"all": 10, "a": 12}, nonnegative=True)


@pytest.mark.parametrize("method", ["wls_var", "mint_shrink", "mint_cov", "mint_smooth"])
@pytest.mark.parametrize("kind", ["constant leaf", "all zero", "mean zero", "one child"])
def test_degenerate_residuals(method, kind):
    hierarchy = th.Hierarchy.from_matrix([[1, 1], [1, 0]]) if kind == "one child" else PAIR
    leaves = np.random.default_rng(0).normal(size=(2, 20)) * {
        "constant leaf": [[1], [0]],
        "all zero": 0,
    }.get(kind, 1)
    residuals = hierarchy.summing @ (leaves - leaves.mean(axis=1, keepdims=True))
    base = np.array([12.0, 5, 5, 5])[: len(hierarchy)] * (kind != "all zero")
    result = th.reconcile(base, hierarchy, method=method, residuals=residuals)
    assert_coherent(result, hierarchy)
    assert result.min() >= 0 and result.max() <= base.max() + 1e-6


def test_single_level_methods():
    history = np.array([[1.0, 1, 8], [1, 3, 2]])
    shares = {
        "average": (0.5 + 0.25 + 0.8) / 3,
        "historical": 10 / 16,
        "recent": 0.8,
        "forecast": 0.25,
    }
    for proportions, share in shares.items():
        result = th.reconcile(
            [10, 1, 3], PAIR, method="top_down", history=history, proportions=proportions, recent=1
        )
        np.testing.assert_allclose(result, [10, 10 * share, 10 - 10 * share])
    assert th.reconcile([10, 0, 0], PAIR, method="top_down").tolist() == [10, 5, 5]
    assert th.reconcile([10, 1, 3], PAIR, method="middle_out").tolist() == [4, 1, 3]
    base = [100, 30, 10, 1, 2, 1, 4]
    np.testing.assert_allclose(
        th.reconcile(base, TREE, method="middle_out"), [40, 30, 10, 10, 20, 2, 8]
    )
    np.testing.assert_allclose(
        th.reconcile(base, TREE, method="top_down"), [100, 75, 25, 25, 50, 5, 20]
    )


def test_crossed_keys_need_a_path():
    hierarchy, base, _ = problem(1)
    with pytest.raises(th.InputError, match="crossed"):
        th.reconcile(base, hierarchy, method="top_down")
    result = th.reconcile(np.abs(base), hierarchy, method="top_down", path=["a", "a/b"])
    np.testing.assert_allclose(result[0], np.abs(base[0]))


@pytest.mark.parametrize("method", [m for m in METHODS if m != "mint_cov"])
def test_every_method_takes_a_cross_temporal_hierarchy(method):
    hierarchy, rng = TREE.cross(th.Hierarchy.temporal(4)), np.random.default_rng(0)
    result = th.reconcile(
        rng.random(len(hierarchy)),
        hierarchy,
        method=method,
        residuals=rng.normal(size=(len(hierarchy), 12)),
    )
    assert_coherent(result, hierarchy)


def test_a_long_frame_with_fitted_values_as_statsforecast_gives_them():
    hierarchy, base, residuals = problem(0)

    def long(start, **columns):
        dates = pd.date_range(start, periods=next(iter(columns.values())).shape[1])
        index = pd.MultiIndex.from_product([hierarchy.labels, dates], names=["unique_id", "ds"])
        return (
            pd.DataFrame({name: x.ravel() for name, x in columns.items()}, index)
            .reset_index()
            .sample(frac=1, random_state=0)
        )

    forecasts = long("2024-02-01", ETS=base, Naive=2 * base)
    fitted = long("2024-01-01", y=residuals + 5, ETS=5 + 0 * residuals, Naive=5 - residuals)
    result = th.reconcile(forecasts, hierarchy, method="mint_shrink", residuals=fitted)
    expected = th.reconcile(base, hierarchy, method="mint_shrink", residuals=residuals)
    np.testing.assert_allclose(result.sort_index()["ETS"], expected.ravel())
    assert th.incoherence(result, hierarchy)["largest"].max() < 1e-9


def test_incoherence():
    row = th.incoherence([10, 1, 3], PAIR).iloc[0]
    assert (row["largest"], row["relative"], row["worst"]) == (6, 0.6, "all")


@pytest.mark.parametrize(
    ("base", "options", "cause"),
    [
        ([1, 2], {}, "3 nodes"),
        ([1, np.nan, 2], {}, "missing"),
        ([3, 1, 2], {"method": "wls_var"}, "residuals"),
        ([3, 1, 2], {"method": "x"}, "method"),
    ],
)
def test_bad_input(base, options, cause):
    with pytest.raises(th.InputError, match=cause):
        th.reconcile(base, PAIR, **{"method": "ols"} | options)
