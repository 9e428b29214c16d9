"""Distributions and scores through the command line, against the same calls in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, table
from oracles import stores
from pytest import approx

import temporal_hts as th

SALES = stores(40).groupby(["store", "ds"], as_index=False)["y"].sum()
TREE = th.Hierarchy.structural(SALES, "store")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_quantiles_and_w_from_a_summing_matrix():
    history = TREE.aggregate(SALES)
    base = th.ETS().fit(history).forecast(2).to_frame([0.1, 0.9])
    fitted = history.assign(forecast=history.groupby("unique_id")["y"].shift(12))
    summing = pd.DataFrame(TREE.summing.toarray(), TREE.labels, TREE.labels[1:])
    base.to_csv("base.csv", index=False)
    fitted.to_csv("fitted.csv", index=False)
    summing.to_csv("s.csv", index_label="unique_id")
    line = "reconcile base.csv --summing s.csv --residuals fitted.csv"
    for flags, options in (
        ("--covariance-out w.csv --repair", {"nonnegative": "repair"}),
        ("--distribution bootstrap", {"distribution": "bootstrap"}),
        (
            "--distribution gaussian --quantiles 0.5",
            {"distribution": "gaussian", "quantiles": [0.5]},
        ),
    ):
        want = th.reconcile(base, TREE, method="mint_shrink", residuals=fitted, **options)
        assert table(f"{line} {flags}").iloc[:, 2:].to_numpy() == approx(
            want.iloc[:, 2:].to_numpy()
        )
    assert pd.read_csv("w.csv", index_col=0).to_numpy() == approx(
        th.covariance(fitted, TREE).matrix
    )
    assert "column 'path'" in run(f"{line} --method conditioning", 2).stderr


def test_sample_paths_of_counts():
    time = th.Hierarchy.temporal(4)
    samples = np.random.default_rng(0).poisson(time.sizes, (300, 7))
    paths = pd.concat(time.nodes.assign(path=i, forecast=own) for i, own in enumerate(samples))
    paths.to_csv("paths.csv", index=False)
    for method in ("conditioning", "ols"):
        made = table(f"reconcile paths.csv --levels 1,2,4 --method {method}")["forecast"]
        assert made.to_numpy() == approx(th.reconcile_samples(samples, time, method=method).ravel())


def test_scores_and_outside_forecasts():
    SALES.to_csv("sales.csv", index=False)
    SALES.groupby("store")["y"].sum().rename("weight").to_csv("weights.csv")
    options = {"structure": "store", "levels": "M", "windows": 2, "joint": True, "paths": 50}
    ours = th.backtest(SALES, th.SeasonalNaive(), 3, **options)
    ours.forecasts.assign(model="theirs", forecast=100.0).to_csv("theirs.csv", index=False)
    made = table(
        "backtest sales.csv -H 3 --models seasonalnaive --structure store --levels M --joint "
        "--paths 50 --outside theirs.csv --metrics wape,wrmsse,energy --weights weights.csv "
        "--metric wrmsse --overall --report page.html"
    )
    names = ["wape", "wrmsse", "energy"]
    want = ours.add("theirs.csv").scores(names, weights="weights.csv", overall=True)
    assert made[names].to_numpy() == approx(want[names].to_numpy(), nan_ok=True)
    assert "Best model" in Path("page.html").read_text("utf-8")
