"""Other packages' frames, the weights open to view, and the ways to give way."""

import numpy as np
import pandas as pd
import pytest
from oracles import frame, least_squares, shrunk_covariance
from pytest import approx
from small_hierarchies import linked_residuals

import temporal_hts as th

KEYS = pd.DataFrame({"country": "AU", "state": list("AAB"), "town": list("xyz")})
TREE = th.Hierarchy.structural(KEYS, "state/town")
NAMES = ["AU", "AU/A", "AU/B", "AU/A/x", "AU/A/y", "AU/B/z"]
SUMMING = pd.DataFrame(TREE.summing.toarray(), columns=NAMES[3:]).assign(unique_id=NAMES)
TAGS = {"country": NAMES[:1], "country/state": NAMES[1:3], "country/state/town": NAMES[3:]}
RNG = np.random.default_rng(0)
HISTORY = TREE.summing @ RNG.poisson(30, (3, 24))
RESIDUALS = linked_residuals(TREE, RNG, 24)
BASE = 30 * TREE.sizes[:, None] + RNG.normal(size=(6, 2))


def long(values, column, start):
    frames = [frame(y, start, unique_id=name) for name, y in zip(NAMES, values, strict=True)]
    return pd.concat(frames, ignore_index=True).rename(columns={"y": column})


Y_HAT = long(BASE, "ETS", "2021-01-01")
FITTED = long(HISTORY, "y", "2019-01-01").assign(ETS=(HISTORY - RESIDUALS).ravel())


@pytest.mark.parametrize(
    "hierarchy",
    [
        {"hierarchy": SUMMING[::-1], "tags": TAGS},
        {"hierarchy": SUMMING.set_index("unique_id").astype(pd.SparseDtype(float, 0))},
        {"hierarchy": th.Hierarchy.from_matrix(SUMMING)},
        {"hierarchy": TREE},
        {"hierarchy": th.Hierarchy.structural(KEYS, "country/state/town")},
    ],
)
def test_the_frames_of_hierarchicalforecast_go_straight_in(hierarchy):
    fitted = FITTED.assign(**{"ETS-lo-80": 0.0, "Naive": 1.0})
    made = th.reconcile(Y_HAT, method="mint_shrink", residuals=fitted, **hierarchy)
    want = least_squares(TREE, shrunk_covariance(RESIDUALS), BASE)
    assert made["ETS"].to_numpy() == approx(want.ravel())
    shared = th.reconcile(Y_HAT, method="top_down", history=FITTED, **hierarchy)
    assert shared["ETS"][:2].to_numpy() == approx(BASE[0])


def test_tags_name_the_levels_and_files_are_read(tmp_path):
    SUMMING.to_csv(tmp_path / "s.csv", index=False)
    Y_HAT.to_csv(tmp_path / "base.csv", index=False)
    options = {"method": "middle_out", "middle": "state", "tags": TAGS}
    made = th.reconcile(tmp_path / "base.csv", tmp_path / "s.csv", **options)
    assert made["ETS"][2:6].to_numpy() == approx(BASE[1:3].ravel())
    with pytest.raises(th.InputError, match="'AU'"):
        th.Hierarchy.from_summing(SUMMING, tags={"rest": NAMES[1:]})


@pytest.mark.parametrize(
    "actuals",
    [
        FITTED.drop(columns="ETS"),
        FITTED.drop(columns="y"),
        FITTED.drop(columns="ETS").assign(promotion=0.0),
        pd.DataFrame(HISTORY, NAMES),
        HISTORY,
    ],
)
def test_actuals_are_not_taken_for_residuals(actuals):
    with pytest.raises(th.InputError, match="fitted values"):
        th.reconcile(Y_HAT, TREE, method="mint_shrink", residuals=actuals)


def test_residuals_that_are_all_positive_are_still_residuals():
    growth = TREE.summing @ np.random.default_rng(1).uniform(1, 3, (3, 24))
    made = th.reconcile(BASE, TREE, method="wls_var", residuals=growth)
    assert made == approx(least_squares(TREE, np.diag((growth**2).mean(axis=1)), BASE))


def test_w_is_open_to_view():
    estimate, want = th.covariance(FITTED, TREE), shrunk_covariance(RESIDUALS)
    assert estimate.to_frame().to_numpy() == approx(want)
    assert estimate.variances == approx(np.diag(want))
    assert estimate.shrinkage == approx(1 - want[0, 1] / np.mean(RESIDUALS[0] * RESIDUALS[1]))
    assert estimate.residuals == approx(RESIDUALS)
    assert th.reconcile(BASE, TREE, covariance=estimate) == approx(least_squares(TREE, want, BASE))


@pytest.mark.parametrize("method", ["wls_var", "mint_shrink", "mint_block_shrink", "ar1_var"])
def test_the_w_that_is_shown_is_the_one_that_is_used(method):
    hierarchy, rng = TREE.cross(th.Hierarchy.temporal(4)), np.random.default_rng(2)
    base, residuals = rng.normal(size=(42, 1)), rng.normal(size=(42, 9)) + rng.normal(size=9)
    estimate = th.covariance(residuals, hierarchy, method)
    made = th.reconcile(base, hierarchy, method=method, residuals=residuals)
    assert made == approx(least_squares(hierarchy, estimate.matrix, base))
    assert estimate.variances == approx(np.diag(estimate.matrix))


def test_the_ways_to_give_way_have_names():
    base, options = TREE.summing @ np.array([-2.0, 4, 8]), {"method": "ols"}
    repaired = th.reconcile(base, TREE, nonnegative="repair", **options)
    assert repaired[[0, 3, 4, 5]] == approx([10, 0, 10 / 3, 20 / 3])
    pinned = {"fixed": {"total": 20}, "nonnegative": "repair", **options}
    assert th.reconcile(base, TREE, give_way="proportional", **pinned) == approx(
        2 * repaired, abs=1e-4
    )
    with pytest.raises(th.InputError, match="would undo pins"):
        th.reconcile(base, TREE, **pinned)


def test_a_row_without_a_name_is_refused():
    with pytest.raises(th.InputError, match="no node ''"):
        th.reconcile(Y_HAT.replace("AU/B/z", None), SUMMING, method="ols")


@pytest.mark.parametrize(
    "option",
    [
        {"proportions": "average"},
        {"middle": "state"},
        {"path": ["state"]},
        {"recent": 3},
        {"value": "ETS"},
        {"paths": 100},
        {"give_way": "proportional"},
    ],
)
def test_an_option_that_would_do_nothing_is_refused(option):
    with pytest.raises(th.InputError, match=f"{next(iter(option))}="):
        th.reconcile(BASE, TREE, method="ols", **option)


def test_value_picks_a_column_of_a_frame_that_is_indexed_by_node():
    table = pd.DataFrame(BASE, TREE.labels, ["ours", "theirs"])
    made = th.reconcile(table, TREE, method="ols", value="ours")
    assert made["ours"].to_numpy() == approx(th.reconcile(BASE[:, 0], TREE, method="ols"))
    assert made["theirs"].equals(table["theirs"])


def test_a_calendar_is_found_by_its_dates_beside_a_column_of_steps():
    time = th.Hierarchy.calendar("2024-01-01", "2024-03-01", ["M", "Q"])
    table = time.nodes.assign(forecast=[10.0, 1, 2, 3], step=[1, 1, 2, 3])
    table["ds"] = table["ds"].astype(str)
    assert th.reconcile(table, time, method="ols")["forecast"].tolist() == approx([9, 2, 3, 4])
