"""Dask equals one process. Some tests run on a real cluster of two worker processes."""

import inspect
import os
import unicodedata
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from oracles import frame, seasonal

import temporal_hts as th

dd = pytest.importorskip("dask.dataframe")
dask = pytest.importorskip("dask")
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


@pytest.fixture(autouse=True)
def in_this_process():
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield


@pytest.fixture
def on_a_cluster(client):
    with dask.config.set({"scheduler": client, "dataframe.shuffle.method": "p2p"}):
        yield


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    cluster = distributed.LocalCluster(**options)
    with distributed.Client(cluster, set_as_default=False) as client:
        yield client
    with suppress(TimeoutError):  # Dask can wait for ever on a worker that has already gone
        cluster.close(timeout=20)


def scattered(data, partitions=3):
    rows = data.sample(frac=1, random_state=0).reset_index(drop=True)
    return dd.from_pandas(rows, npartitions=partitions)


def assert_same(result, expected):
    assert list(result) == list(expected)
    labels = [name for name in expected if expected[name].dtype.kind != "f"]
    a, b = (
        x.astype(dict.fromkeys(labels, str)).sort_values(labels, ignore_index=True)
        for x in (result, expected)
    )
    pd.testing.assert_frame_equal(a, b, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("structure", [None, "family/item"])
def test_plans_from_parquet_to_parquet(structure, tmp_path, on_a_cluster):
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
    log = SALES.query("y > 0 and item in ['i020', 'i105']")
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


@pytest.mark.parametrize("structure", [None, "family/item"])
def test_notes_are_gathered(structure):
    options = {"keys": KEYS, "structure": structure, "absent": "missing"}
    spiked = SALES.assign(y=SALES["y"].mask(np.arange(len(SALES)) == 4000, 1e6))
    notes = dask.compute(*th.distributed.forecast(scattered(spiked), 3, notes=True, **options))[1]
    expected = th.forecast(spiked, 3, **options).notes.query("note != 'read'")
    assert "outliers" in set(expected["note"])
    assert_same(notes, expected)


def test_a_structure_is_backtested():
    options = {"keys": KEYS, "windows": 2, "step": 35, "quantiles": [0.9], "paths": 200}
    options |= {"structure": "family/item", "levels": ["M", "Q"], "methods": ["base", "top_down"]}
    assert_same(
        th.distributed.backtest(scattered(SALES), th.Auto(), 3, **options).compute(),
        th.backtest(SALES, th.Auto(), 3, **options).forecasts,
    )


@pytest.mark.parametrize("structure", [None, "shop*item"])
def test_effects_and_the_calendar_are_learned_from_the_whole_table(structure):
    rng, days = np.random.default_rng(1), pd.date_range("2022-01-01", periods=760)
    index = pd.MultiIndex.from_product([[1, 2], range(6), days], names=["shop", "item", "ds"])
    sales = index.to_frame(index=False).assign(
        offer=rng.choice(["none", "flyer", "stand"], len(index), p=[0.8, 0.1, 0.1])
    )
    sales.loc[sales["item"] < 3, "offer"] = "none"
    lift = sales["offer"].map({"none": 1, "flyer": 1.5, "stand": 3}) * (
        1 + (sales["ds"].dt.day == 1)
    )
    sales["y"] = rng.poisson(20 * lift)
    options = {
        "keys": ["shop", "item"],
        "structure": structure,
        "regressors": "offer",
        "future": pd.DataFrame({"item": [0, 4], "ds": "2024-02-03", "offer": "stand"}),
        "holidays": {1: "IT", 2: "FR"},
        "events": pd.DataFrame({"name": "fair", "ds": ["2023-02-10", "2024-02-10"], "item": 5}),
        "closed": ["2024-02-06"],
        "ignore": pd.DataFrame({"ds": ["2023-12-01"], "end": "2023-12-20", "item": 2}),
    }
    assert_same(
        th.distributed.forecast(scattered(sales), 14, explain=True, **options).compute(),
        th.forecast(sales, 14, **options).explain(),
    )


def test_orders_and_last_time_buys():
    stock = pd.DataFrame({"item": SALES["item"].unique(), "held": 2, "pack": 5})
    options = {"keys": "item", "attributes": stock, "on_hand": "held", "pack": "pack"}
    options |= {"lead_time_sd": 0.5, "target": "fill_rate", "explain": True}
    assert_same(
        th.distributed.reorder_points(scattered(SALES), 2, **options).compute(),
        th.reorder_points(SALES, 2, **options),
    )
    assert_same(
        th.distributed.last_time_buy(scattered(SALES), 36, keys=KEYS).compute(),
        th.last_time_buy(SALES, 36),
    )


def test_a_key_is_one_series_however_it_is_spelled(tmp_path):
    spellings = [unicodedata.normalize(form, "café") for form in ("NFC", "NFD")]
    sales = frame(np.ones((1, 40)), item=["x"]).assign(item=spellings * 20, sku="007")
    scattered(sales).to_parquet(tmp_path, partition_on="sku", write_index=False)
    plan = th.distributed.forecast(tmp_path, 1, keys=["sku", "item"], levels="M").compute()
    assert plan[["sku", "item"]].to_numpy().tolist() == [["007", spellings[0]]]


@pytest.mark.parametrize("name", th.distributed.__all__)
def test_it_has_every_option_of_one_process(name):
    own, spread = (inspect.signature(getattr(x, name)).parameters for x in (th, th.distributed))
    assert all(own[x].default == spread[x].default for x in own)
    assert all(own[x].annotation == spread[x].annotation for x in set(own) - {"data"})


FEW = SALES[SALES["item"].isin(SALES["item"].unique()[2::9])]
# Items 65 and 74 are in two shops, so that the shop is a place although most items have one.
SHOPS = pd.concat([FEW.assign(shop=1), FEW.query("item in ['i065', 'i074']").assign(shop=2)])
SHOP_KEYS = ["family", "item", "shop"]
LIFECYCLE = pd.DataFrame(
    [
        {"item": "i083", "replaces": "i074", "start": "2023-02-01"},
        {"item": "next", "replaces": "i083", "start": "2023-04-01", "scale": 0.5},
        {"item": "i002", "like": "i092"},
        {"item": "twin", "like": "i020", "family": "f9", "scale": 2},
        {"item": "i065", "shop": 2, "end": "2023-02-14"},
        {"item": "novel", "shop": 1, "family": "f0", "start": "2023-03-01"},
    ]
)
PARTITIONINGS = pytest.mark.parametrize("partitions", [2, 5])
WITH_STRUCTURES = pytest.mark.parametrize(
    "structure, partitions",
    [(None, 2), (None, 5), ("family/item/shop", 1), ("family/item/shop", 5)],
)


@WITH_STRUCTURES
def test_life_cycles_and_overrides(structure, partitions):
    pin = {"family": "f9", "item": "twin", "shop": 1, "level": "M", "ds": "2023-02", "forecast": 4}
    overrides = pd.DataFrame(
        [
            {"item": "i092", "level": "M", "ds": "2023-01", "forecast": 500, "reason": "fair"},
            {"family": "f2", "level": "Q", "ds": "2023-04", "change": "+40%"},
            {"item": "<all>", "level": "M", "ds": "2023-02", "change": "-20"},
        ]
    )
    options = {"keys": SHOP_KEYS, "structure": structure, "lifecycle": LIFECYCLE, "paths": 100}
    options |= {
        "fixed": pd.DataFrame([pin]),
        "quantiles": [0.9],
        "levels": ["M", "Q"],
    }
    options["model"] = th.Auto() if partitions == 2 else th.SeasonalNaive()
    plan, data = th.forecast(SHOPS, 6, **options), scattered(SHOPS, partitions)
    assert {"next", "twin", "novel"} < set(plan.keys["item"])
    if partitions == 5:
        assert_same(th.distributed.forecast(data, 6, **options).compute(), plan.to_frame())
    final, explain = plan.adjust(overrides), partitions == 2
    options |= {"overrides": overrides, "explain": explain, "notes": True}
    result, notes = dask.compute(*th.distributed.forecast(data, 6, **options))
    assert_same(result, final.explain() if explain else final.to_frame())
    assert_same(notes, final.notes.query("note != 'read'").drop_duplicates())


@pytest.mark.parametrize(
    "options, message",
    [
        ({"lifecycle": pd.DataFrame({"item": ["new"], "like": "lost"})}, "follows 'lost'"),
        ({"lifecycle": pd.DataFrame({"item": ["lost"], "end": "2023-01"})}, "not in the data"),
        ({"ignore": pd.DataFrame({"item": ["lost"], "ds": "2021-01"})}, "names no series"),
    ],
)
def test_a_row_for_no_series_is_refused(options, message):
    with pytest.raises(th.InputError, match=message):
        th.distributed.forecast(scattered(FEW), 3, keys=KEYS, **options)


@WITH_STRUCTURES
def test_backtests_with_life_cycles(structure, partitions):
    sales = SHOPS.query("item not in ['i092', 'i083'] or ds >= '2022-11'")
    links = pd.DataFrame(
        [
            {"item": "i083", "replaces": "i074", "start": "2022-11"},
            {"item": "i092", "family": "f0", "shop": 1, "start": "2022-11"},
            {"item": "twin", "like": "i020"},
        ]
    )
    options = {"keys": SHOP_KEYS, "structure": structure, "lifecycle": links, "levels": "M"}
    options |= {"models": th.SBA(), "horizon": 3, "windows": 1, "history": 40}
    expected = th.backtest(sales, **options).forecasts
    assert expected.query("item == 'i092'")["y"].sum() > 0
    assert_same(
        th.distributed.backtest(scattered(sales, partitions), **options).compute(), expected
    )


@pytest.mark.parametrize("structure, partitions", [(None, 3), ("family/item", 2)])
def test_joint_scores(structure, partitions):
    options = {"keys": KEYS, "structure": structure, "joint": True, "paths": 50}
    options |= {"models": th.ETS(), "horizon": 2, "windows": 2, "step": 9}
    frames = dask.compute(*th.distributed.backtest(scattered(FEW, partitions), **options))
    expected = th.backtest(FEW, **options)
    assert_same(frames[0], expected.forecasts)
    scores = expected.scores(["energy", "variogram"], by="cutoff").drop(columns="zero_scales")
    assert scores["energy"].notna().all()
    assert_same(frames[1], scores)


@PARTITIONINGS
def test_each_part_has_its_own_numbers(partitions):
    rng, count = np.random.default_rng(2), FEW["item"].nunique()
    options = {"keys": "item", "explain": True, "on_hand": 900, "excess_after": 30}
    options |= {"lead_time": rng.uniform(0.5, 14, count), "lead_time_sd": np.eye(count)[3]}
    options["service_level"] = np.where(np.arange(count) == 0, 0.99999, 0.9)
    assert_same(
        th.distributed.reorder_points(scattered(FEW, partitions), **options).compute(),
        th.reorder_points(FEW, **options),
    )


@PARTITIONINGS
def test_stock_with_prices_structures_and_life_cycles(partitions):
    prices = 1 / SALES.groupby("item")["y"].mean()
    options = {"keys": KEYS, "price": prices, "structure": "family/item"}
    plan = th.distributed.stock_plan(scattered(SALES, partitions), 2, budget=3000, **options)
    expected = th.stock_plan(SALES, 2, budget=3000, **options)
    assert_same(plan.to_frame(), expected.to_frame())
    assert_same(*(x.notes.query("note != 'read'") for x in (plan, expected)))
    options = {"structure": "family/item/shop", "at": "family", "lifecycle": LIFECYCLE}
    name = "last_time_buy" if partitions == 2 else "reorder_points"
    assert_same(
        getattr(th.distributed, name)(scattered(SHOPS, partitions), 4, **options).compute(),
        getattr(th, name)(SHOPS, 4, **options),
    )


@pytest.mark.parametrize(
    "label, y, keys, total, most_rows",
    [
        ("Total", 3, "shop", 3, 1000),
        ("All shops", 3, "shop", 3, 9),
        ("Grand total", 3, "item", 3, 9),
        ("Total", 2, "shop", 5, 1000),
        ("Total Care", 4, "shop", 7, 1000),
    ],
)
def test_totals_are_told_from_series_by_their_sums(label, y, keys, total, most_rows, monkeypatch):
    monkeypatch.setattr("temporal_hts.distributed.rows._MOST_ROWS", most_rows)
    values = np.repeat([[1.0], [2], [y]], 6, axis=1)
    sales = frame(values, shop=["North", "South", label]).assign(item="fan")
    options = {"keys": keys, "levels": "M", "model": th.Naive()}
    plan, notes = dask.compute(*th.distributed.forecast(scattered(sales), 1, notes=True, **options))
    expected = th.forecast(sales, 1, **options)
    assert plan["forecast"].sum() == total
    assert_same(plan, expected.to_frame())
    assert_same(notes, expected.notes.query("note != 'read'"))


def test_a_partition_whose_series_have_all_stopped():
    sales = SALES.query("item in ['i090', 'i104', 'i105']")
    assert_same(
        th.distributed.forecast(scattered(sales, 8), 3, keys="item", absent="missing").compute(),
        th.forecast(sales, 3, keys="item", absent="missing").to_frame(),
    )


@pytest.mark.parametrize("structure", [None, "family/item"])
def test_the_table_is_read_once_and_no_fit_is_repeated(structure):
    reads, fits = [], []

    def model(y, h):
        fits.append(y.sum())
        return np.zeros(h)

    sales = frame(
        np.repeat([[1.0], [2], [4]], 5, axis=1), family=[str(structure)] * 3, item=list("xyz")
    )
    data = scattered(sales).map_partitions(lambda rows: reads.append(len(rows)) or rows, meta=sales)
    options = {"keys": KEYS, "structure": structure, "levels": "M", "method": "ols"}
    th.forecast(sales, 1, model=model, **options)
    needed = list(fits)
    dask.compute(*th.distributed.forecast(data, 1, model=model, notes=True, **options))
    assert sum(reads) == len(sales)
    assert [fits.count(y) for y in (5, 10, 20)] == [2 * needed.count(y) for y in (5, 10, 20)]


def test_a_worker_that_dies_mid_run(tmp_path, on_a_cluster):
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
