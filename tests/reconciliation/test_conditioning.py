"""Counts reconciled by conditioning, against exact enumeration."""

import numpy as np
import pandas as pd
import pytest
from oracles import summing
from pytest import approx
from scipy import stats
from small_hierarchies import PAIR

import temporal_hts as th

SHOPS = th.Hierarchy.structural(pd.DataFrame({"shop": ["a", "b"]}), "shop")


def enumerated(hierarchy, means, most):
    """Every coherent outcome and its chance, for independent Poisson forecasts."""
    outcomes = summing(hierarchy) @ np.indices([most] * hierarchy.bottoms).reshape(
        hierarchy.bottoms, -1
    )
    chances = stats.poisson.pmf(outcomes, means[:, None]).prod(axis=0)
    return outcomes.astype(int), chances / chances.sum()


@pytest.mark.parametrize(
    "hierarchy",
    [
        PAIR,
        th.Hierarchy.temporal(4),
        th.Hierarchy.temporal(6),
        th.Hierarchy.from_matrix([[1, 1, 0], [0, 2, 1]]),
        SHOPS.cross(th.Hierarchy.temporal(2)),
    ],
    ids=["pair", "tree", "halves and thirds", "no top", "across time"],
)
def test_equals_exact_enumeration(hierarchy):
    rng = np.random.default_rng(0)
    means = hierarchy.summing.sum(axis=1) * rng.uniform(0.5, 1.3, len(hierarchy))
    samples = np.sort(rng.poisson(means, (100_000, len(means))), axis=0)  # their order is no matter
    made = th.reconcile_samples(samples, hierarchy, method="conditioning")
    assert (made == made[:, hierarchy.uppers :] @ summing(hierarchy).T).all()
    outcomes, chances = enumerated(hierarchy, means, 6 if hierarchy.bottoms > 4 else 9)
    for drawn, values in zip(made.T, outcomes, strict=True):
        shares = np.bincount(drawn.astype(int), minlength=40) / len(drawn)
        assert shares == approx(np.bincount(values, chances, 40), abs=0.015)


def test_a_series_gets_the_same_paths_alone_and_in_a_batch():
    time = th.Hierarchy.temporal(4)
    samples = np.random.default_rng(0).poisson(time.sizes[:, None], (500, 20, 7, 2))
    together = th.reconcile_samples(samples, time, method="conditioning", seed=3)
    alone = th.reconcile_samples(samples[:, 7], time, method="conditioning", seed=3)
    assert (together[:, 7] == alone).all()
    assert (th.reconcile_samples(samples[:, 7], time, method="conditioning") != alone).any()


@pytest.mark.parametrize(("total", "message"), [(18, "hardly overlap"), (200, "left out")])
def test_collapsed_weights_warn(total, message):
    samples = np.random.default_rng(0).poisson([total, 1, 1], (2000, 3))
    with pytest.warns(th.DataWarning, match=message):
        made = th.reconcile_samples(samples, PAIR, method="conditioning")
    assert (made[:, 0] == made[:, 1] + made[:, 2]).all()


def test_a_missing_total_has_no_say():
    samples = np.random.default_rng(0).poisson([9, 1, 2], (1000, 3)) * [np.nan, 1, 1]
    made = th.reconcile_samples(samples, PAIR, method="conditioning", skip_missing=True)
    assert (np.sort(made[:, 1:], axis=0) == np.sort(samples[:, 1:], axis=0)).all()


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf, 1e12])
def test_what_is_no_count_is_refused(value):
    samples = np.ones((10, 3))
    samples[4, 2] = value
    with pytest.raises(th.InputError, match="node 2"):
        th.reconcile_samples(samples, PAIR, method="conditioning")
    with pytest.raises(th.InputError, match="takes no residuals="):
        th.reconcile_samples(samples, PAIR, method="conditioning", residuals=samples.T)
