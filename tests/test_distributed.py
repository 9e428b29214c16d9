"""On a real cluster of two worker processes."""

import os

import numpy as np
import pandas as pd
import pytest
from oracles import frame, seasonal

import temporal_hts as th

dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

RNG = np.random.default_rng(0)
VALUES = np.vstack(
    [RNG.poisson(np.linspace(0.6, 0.1, 48), (70, 48)), np.rint(seasonal(0, 48, count=40))]
).astype(float)
VALUES[:9, :11] = VALUES[100:, -5:] = np.nan  # late starters, and series that stop early
SALES = frame(
    VALUES, family=[f"f{n % 4}" for n in range(110)], item=[f"i{n:03}" for n in range(110)]
).dropna()
KEYS = ["family", "item"]


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def scattered(data):
    return dd.from_pandas(data.sample(frac=1, random_state=0).reset_index(drop=True), npartitions=5)


def assert_same(result, expected):
    labels = [name for name in expected if expected[name].dtype.kind != "f"]
    a, b = (
        x.astype(dict.fromkeys(labels, str)).sort_values(labels, ignore_index=True)
        for x in (result, expected)
    )
    pd.testing.assert_frame_equal(a, b, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("structure", [None, "family/item"])
def test_plans_from_parquet_to_parquet(structure, tmp_path):
    scattered(SALES).to_parquet(tmp_path / "in", write_index=False)
    fixed = pd.DataFrame(
        {"family": ["f1"], "item": ["i081"], "level": ["Q"], "ds": ["2023-01-01"], "forecast": [99]}
    )
    options = {
        "keys": KEYS,
        "structure": structure,
        "quantiles": [0.9],
        "paths": 200,
        "fixed": fixed,
    }
    th.distributed.forecast(tmp_path / "in", 6, **options).to_parquet(
        tmp_path / "out", write_index=False
    )
    assert_same(pd.read_parquet(tmp_path / "out"), th.forecast(SALES, 6, **options).to_frame())


def test_a_log_with_more_partitions_than_series():
    log = SALES.query("y > 0 and item in ['i020', 'i021', 'i105']")
    log = log.assign(ds=log["ds"] + pd.to_timedelta(RNG.integers(0, 2_000_000, len(log)), "s"))
    options = {"keys": "item", "freq": "M"}
    assert_same(
        th.distributed.forecast(scattered(log), 3, **options).compute(),
        th.forecast(log, 3, **options).to_frame(),
    )


def test_reorder_points_and_backtests():
    assert_same(
        th.distributed.reorder_points(scattered(SALES), 2, keys=KEYS).compute(),
        th.reorder_points(SALES, 2),
    )
    options = {
        "models": {"auto": th.Auto(), "sba": th.SBA()},
        "horizon": 3,
        "windows": 2,
        "keys": KEYS,
        "quantiles": [0.9],
    }
    assert_same(
        th.distributed.backtest(scattered(SALES), **options).compute(),
        th.backtest(SALES, **options).forecasts,
    )


def test_a_worker_that_dies_mid_run(tmp_path):
    armed = tmp_path / "armed"

    def model(y, h):
        try:
            armed.unlink()
        except FileNotFoundError:
            return np.full(h, y[-6:].mean())
        os._exit(1)

    plan = th.distributed.forecast(scattered(SALES), 3, keys=KEYS, levels="M", model=model)
    armed.touch()
    result = plan.compute()
    assert not armed.exists()
    assert_same(result, th.forecast(SALES, 3, levels="M", model=model).to_frame())


def test_bad_input_is_raised_at_once():
    with pytest.raises(th.InputError, match="absent="):
        th.distributed.forecast(scattered(SALES.query("y > 0")), 3, keys=KEYS)
