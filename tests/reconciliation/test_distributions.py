"""Quantile columns, samples, and Gaussian and bootstrap reconciliation."""

import numpy as np
import pandas as pd
import pytest
from oracles import frame, least_squares, shrunk_covariance, summing
from pytest import approx
from scipy import stats
from small_hierarchies import TIME, TREE, linked_residuals

import temporal_hts as th
from temporal_hts.reconciliation import problem

CROSS = TREE.cross(th.Hierarchy.temporal(2))
EACH_KIND = pytest.mark.parametrize("hierarchy", [TREE, TIME, CROSS], ids=["tree", "time", "both"])
Z = stats.norm.ppf(0.9)


def inputs(hierarchy, steps=2, periods=60):
    rng, nodes = np.random.default_rng(0), len(hierarchy)
    residuals = linked_residuals(hierarchy, rng, periods, 0.5)
    return 10 * hierarchy.sizes[:, None] + rng.normal(size=(nodes, steps)), residuals


def normal_frame(hierarchy, mean, deviation, names=("forecast", "q0.1", "q0.9")):
    columns = dict(zip(names, (mean, mean - Z * deviation, mean + Z * deviation), strict=True))
    return hierarchy.nodes.assign(**columns)


def deviations(made):
    return (made["q0.9"] - made["q0.1"]).to_numpy() / (2 * Z)


@EACH_KIND
def test_gaussian_equals_the_closed_form(hierarchy):
    base, residuals = inputs(hierarchy)
    weights, s = shrunk_covariance(residuals), summing(hierarchy)
    options = {"method": "mint_shrink", "base_covariance": "mint_shrink", "residuals": residuals}
    made = th.reconcile_gaussian(base, hierarchy, **options)
    want = s @ np.linalg.inv(s.T @ np.linalg.inv(weights) @ s) @ s.T
    assert made.mean == approx(least_squares(hierarchy, weights, base))
    assert made.covariance == approx(want)
    assert made.quantile(0.9) == approx(made.mean + Z * np.sqrt(np.diag(want))[:, None])
    paths = made.sample(20_000)
    assert np.cov(paths[:, :, 1].T) == approx(want, abs=0.04 * want.max())
    np.testing.assert_allclose(paths, s @ paths[:, hierarchy.uppers :])
    plain = th.reconcile_gaussian(base, hierarchy, method="ols", base_covariance=weights)
    projection = s @ np.linalg.pinv(s)
    assert plain.covariance == approx(projection @ weights @ projection.T)


def test_gaussian_has_a_covariance_for_each_series_and_refuses_what_is_not_linear():
    base, residuals = inputs(TIME)
    both = th.reconcile_gaussian(
        [base, base], TIME, method="wls_var", residuals=[residuals, 3 * residuals]
    )
    assert both.deviation[1] == approx(3 * both.deviation[0])
    with pytest.raises(th.InputError, match="not linear"):
        th.reconcile_gaussian(base, TIME, method="top_down", residuals=residuals)
    with pytest.raises(th.InputError, match="residuals= or base_covariance="):
        th.reconcile_gaussian(base, TIME, method="ols")


@EACH_KIND
@pytest.mark.parametrize(
    "options",
    [
        {"method": "mint_shrink"},
        {"method": "top_down"},
        {"method": lambda base, *_: base.cumsum(axis=1)},
        {"method": "ols", "nonnegative": "exact", "fixed": {0: 3}},
    ],
)
def test_each_sample_is_reconciled_as_forecasts_are(hierarchy, options, monkeypatch):
    monkeypatch.setattr(problem, "_BLOCK_CELLS", 1)
    base, residuals = inputs(hierarchy)
    samples = base + np.random.default_rng(1).normal(size=(5, *base.shape))
    made = th.reconcile_samples(samples, hierarchy, residuals=residuals, **options)
    want = [th.reconcile(path, hierarchy, residuals=residuals, **options) for path in samples]
    assert made == approx(np.array(want), abs=1e-6)


def test_samples_may_be_a_frame():
    samples = np.random.default_rng(1).poisson(3 * TREE.sizes[:, None], (500, 7, 2))
    index = pd.MultiIndex.from_product(
        [range(500), TREE.labels, [1, 2]], names=["path", "unique_id", "step"]
    )
    table = pd.DataFrame({"forecast": samples.ravel()}, index).reset_index()
    for method in ("wls_struct", "conditioning"):
        made = th.reconcile_samples(table, TREE, method=method)
        assert made["forecast"].to_numpy() == approx(
            th.reconcile_samples(samples, TREE, method=method).ravel()
        )


@EACH_KIND
def test_a_bootstrap_path_is_the_forecast_plus_a_run_of_residuals(hierarchy):
    base, residuals = inputs(hierarchy, periods=12)
    residuals[:, 0] = np.nan
    options = {"method": "wls_var", "residuals": residuals}
    made = th.reconcile_bootstrap(base, hierarchy, paths=300, **options)
    want = [
        th.reconcile(base + residuals[:, t : t + 2], hierarchy, **options) for t in range(1, 11)
    ]
    distance = np.abs(made[:, None] - want).max(axis=(2, 3))
    assert distance.min(axis=1).max() < 1e-8
    assert set(distance.argmin(axis=1)) == set(range(10))
    with pytest.raises(th.InputError, match="more than 2"):
        th.reconcile_bootstrap(base, hierarchy, method="ols", residuals=residuals[:, :3])


def test_a_late_starter_draws_from_its_own_residuals():
    base, residuals = inputs(TIME, steps=1, periods=8)
    late = np.where(np.arange(8) < 5, np.nan, residuals)
    late[-1, -1] = np.nan
    made = th.reconcile_bootstrap(
        [base, base], TIME, method="bottom_up", residuals=[residuals, late]
    )
    assert [len(np.unique(made[:, series, 3])) for series in (0, 1)] == [8, 3]
    assert np.isfinite(made).all()


@EACH_KIND
def test_quantiles_joined_by_residuals_equal_the_closed_form(hierarchy):
    base, residuals = inputs(hierarchy, steps=1, periods=1000)
    table = normal_frame(hierarchy, base[:, 0], residuals.std(axis=1))
    errors = pd.DataFrame(residuals, hierarchy.labels)
    made = th.reconcile(table, hierarchy, method="ols", residuals=errors)
    want = th.reconcile_gaussian(base, hierarchy, method="ols", base_covariance=np.cov(residuals))
    assert deviations(made) == approx(want.deviation[:, 0], rel=0.06)
    assert (made["q0.1"] + made["q0.9"]).to_numpy() / 2 == approx(want.mean[:, 0])
    for distribution in ("gaussian", "bootstrap"):
        options = {"quantiles": [0.1, 0.9], "distribution": distribution, "residuals": errors}
        made = th.reconcile(
            table.drop(columns=["q0.1", "q0.9"]), hierarchy, method="ols", **options
        )
        assert deviations(made) == approx(want.deviation[:, 0], rel=0.1)


@pytest.mark.parametrize("method", ["bottom_up", "top_down", "ols", "wls_struct"])
def test_without_residuals_independent_bottom_nodes_keep_their_intervals(method):
    deviation = np.sqrt(TREE.summing @ np.array([1.0, 4, 9, 16]))
    made = th.reconcile(normal_frame(TREE, 50 * TREE.sizes, deviation), TREE, method=method)
    assert deviations(made) == approx(deviation, rel=0.04)


@pytest.mark.parametrize(
    "names",
    [
        ("ETS", "ETS-lo-80", "ETS-hi-80"),
        ("ETS", "ETS-q-10", "ETS-q-90"),
        ("predictions", "0.1", "0.9"),
        ("Forecast", "Q0.1", "Q0.9"),
        ("Ets", "ETS-LO-80", "ETS-HI-80"),
        ("mean", "lo-80", "hi-80"),
    ],
)
def test_every_spelling_gives_the_same_numbers(names):
    mean, deviation = inputs(TREE)[0][:, 0], np.arange(7.0, 0, -1)
    want = th.reconcile(normal_frame(TREE, mean, deviation), TREE, method="ols")
    table = normal_frame(TREE, mean, deviation, names)[list(names)]
    table = table.assign(item_id=TREE.labels, timestamp="2024-01-01", target_name="y")
    made = th.reconcile(table, TREE, method="ols")
    assert list(made) == list(table)
    assert made[list(names)].to_numpy() == approx(want[["forecast", "q0.1", "q0.9"]].to_numpy())


def test_quantile_columns_are_neither_dropped_nor_added_up():
    sales = np.random.default_rng(0).poisson(50 + 20 * np.arange(4)[:, None], (4, 48))
    shops = pd.concat(frame(y, shop=f"s{i}") for i, y in enumerate(sales))
    hierarchy = th.Hierarchy.structural(shops, "shop")
    base = th.ETS().fit(hierarchy.aggregate(shops)).forecast(3).to_frame([0.1, 0.9])
    made = th.reconcile(base, hierarchy, method="ols")
    width = (made["q0.9"] - made["q0.1"]).groupby(made.unique_id).mean()
    assert (width > 0).all()
    assert width.max() < 0.8 * (width.sum() - width.max())


def test_quantiles_respect_limits_and_missing_totals():
    table = normal_frame(TREE, TREE.sizes, 2 * np.sqrt(TREE.sizes))
    assert th.reconcile(table, TREE, method="ols", nonnegative=True)["q0.1"].min() == 0
    pinned = th.reconcile(table, TREE, method="ols", fixed={"total": 9}, quantiles=[0.5], paths=200)
    assert pinned.loc[0, ["forecast", "q0.1", "q0.5", "q0.9"]].tolist() == approx([9] * 4)
    assert deviations(th.reconcile(table[1:], TREE, method="ols", skip_missing=True)) == approx(
        deviations(table[1:]), rel=0.05
    )
    with pytest.raises(th.InputError, match=r"'q0\.9' is empty for node 2"):
        th.reconcile(table.assign(**{"q0.9": table["q0.9"].drop(2)}), TREE, method="ols")
    with pytest.raises(th.InputError, match="any of 'a', 'b'"):
        th.reconcile(table.rename(columns={"forecast": "a"}).assign(b=1), TREE, method="ols")


def test_without_residuals_periods_are_as_correlated_as_the_year_says():
    deviation = np.sqrt(np.diag(summing(TIME) @ (0.6 + 0.4 * np.eye(4)) @ summing(TIME).T))
    made = th.reconcile(normal_frame(TIME, 50 * TIME.sizes, deviation), TIME, method="wls_struct")
    assert deviations(made) == approx(deviation, rel=0.02)


def test_quantiles_are_never_projected_as_means():
    table = normal_frame(TREE, 9 * TREE.sizes, np.arange(7.0, 0, -1))
    want = th.reconcile(table, TREE, method="ols")[["forecast", "q0.1", "q0.9"]]
    indexed = table[list(want)].set_axis(TREE.labels)
    pd.testing.assert_frame_equal(
        th.reconcile(indexed, TREE, method="ols"), want.set_axis(TREE.labels)
    )
    with pytest.raises(th.InputError, match="do not add up"):
        th.reconcile(table, TREE, method="ols", value="q0.9")
