"""Prices, promotions and other regressors."""

import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from making import counts, finest, noisy, table
from oracles import assert_adds_up, frame
from pytest import approx
from scipy.stats import poisson

import temporal_hts as th


def test_a_price_rise_beyond_the_history():
    price = np.random.default_rng(0).choice([10, 10, 10, 9, 8, 7.0], 156)
    sales = table(noisy(100 * (price / 10) ** -2.5), "W-MON", "2021-01-04", price=price)
    future = pd.DataFrame({"ds": pd.to_datetime(["2024-01-01"]), "price": 12.0})
    plan = th.forecast(sales, 1, regressors="price", future=future)
    assert finest(plan).forecast.iloc[0] == approx(63, rel=0.2)


def test_a_first_promotion_borrows_from_the_other_items():
    promo = np.random.default_rng(0).random((30, 104)) < 0.15
    promo[0] = False
    items = [
        table(counts(50 + 100 * own, i), "W-MON", "2022-01-03", item=f"i{i:02}", promo=1 * own)
        for i, own in enumerate(promo)
    ]
    future = pd.DataFrame({"ds": pd.to_datetime(["2024-01-01"]), "promo": 1})
    plan = th.forecast(pd.concat(items), 1, regressors="promo", future=future)
    assert finest(plan).forecast.iloc[0] == approx(150, rel=0.2)


@pytest.mark.parametrize("model", [None, th.ETS(), th.MAPA(), th.THieF()], ids=str)
@pytest.mark.parametrize(("days", "price", "blanks"), [(730, 7.96, 0), (1737, 1.99, 100)])
def test_a_price_that_never_moved_has_no_effect(model, days, price, blanks):
    sales = table(counts([10] * days), "D", pd.Timestamp("2025-01-01") - pd.Timedelta(days=days))
    rounded = np.where(np.arange(days) % 3, price, np.float32(price))
    history = sales.assign(price=np.where(np.arange(days) < blanks, np.nan, rounded))
    future = pd.DataFrame({"ds": pd.date_range("2025-01-01", periods=90), "price": price + 0.02})
    plan = th.forecast(history, "3M", model=model, regressors="price", future=future)
    assert finest(plan).forecast.sum() == approx(900, rel=0.12)
    assert (plan.explain()["price"] == 0).all()


WEEKS = pd.date_range("2022-01-03", periods=108, freq="W-MON")


def assortment(seed=0):
    """Eight shops by four brands, each brand with its own lift. Gives the past and the future."""
    rng, rows = np.random.default_rng(seed), []
    for shop in range(8):
        for brand, lift in zip("abcd", (1.2, 1.5, 2.0, 4.0), strict=True):
            promo = 1 * (rng.random(108) < 0.15 * (shop > 0))
            promo[-3] = 1
            price = rng.choice([5, 5, 5, 5, 4.5, 4.0], 108)
            mean = 30 * (shop + 1) * lift**promo * (price / 5) ** -2
            columns = {"promo": promo, "price": price, "mean": mean}
            rows.append(
                table(rng.poisson(mean), "W-MON", WEEKS[0], shop=f"s{shop}", brand=brand, **columns)
            )
    rows = pd.concat(rows, ignore_index=True)
    return rows[rows.ds < WEEKS[104]].drop(columns="mean"), rows[rows.ds >= WEEKS[104]]


PAST, FUTURE = assortment()
OPTIONS = {"keys": ["shop", "brand"], "regressors": ["promo", "price"], "future": FUTURE}


@pytest.fixture(scope="module")
def plan():
    return th.forecast(PAST, 4, structure="shop*brand", levels="W,M", **OPTIONS)


def cells(table):
    return table[table["level"] == "W"].merge(
        FUTURE, on=["shop", "brand", "ds"], suffixes=("", " x")
    )


def test_effects_survive_reconciliation_and_a_new_shop_borrows_from_its_brand(plan):
    rows = cells(plan.to_frame())
    assert rows["forecast"].to_numpy() == approx(rows["mean"].to_numpy(), rel=0.2)
    assert_adds_up(plan.to_frame())


def test_a_driver_is_zero_where_its_regressor_is_as_usual(plan):
    rows = cells(plan.explain())
    assert ((rows["promo"] == 0) == (rows["promo x"] == 0)).all()
    assert ((rows["price"] == 0) == (rows["price x"] == 5)).all()


def test_the_intervals_of_effects_hold_the_truth(plan):
    rows = plan.effects().query("effect in ('promo', 'price')")
    lifts = rows["brand"].map({"a": 0.2, "b": 0.5, "c": 1.0, "d": 3.0})
    truth = lifts.where(rows["effect"] == "promo", -2.0)
    assert len(rows) == 64 and truth.between(rows["low"], rows["high"]).mean() > 0.85
    assert (rows["high"] - rows["low"]).median() < 0.8


def test_the_picture_of_drivers_stacks_up_to_the_forecasts(plan):
    axes = plan.plot_drivers({"shop": "s1", "brand": "d"}, "W").axes[0]
    heights = np.array([[bar.get_height() for bar in own] for own in axes.containers])
    rows = finest(plan).query("shop == 's1' and brand == 'd'")
    assert heights.sum(axis=0) == approx(rows["forecast"].to_numpy(), rel=0.01)


def test_any_series_alone_gets_the_same_from_the_pool():
    whole = th.forecast(PAST, 4, holidays="US", **OPTIONS)
    model = th.Auto(pool=pickle.loads(pickle.dumps(whole.pool)))
    some = th.forecast(PAST[PAST.shop == "s0"], 4, holidays="US", model=model, **OPTIONS)
    expected = whole.to_frame().query("shop == 's0'")["forecast"]
    np.testing.assert_allclose(some.to_frame()["forecast"], expected, rtol=1e-6)


def test_dask_gives_the_same():
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    events = pd.DataFrame({"name": "Fair", "ds": WEEKS[[20, 70, 105]], "shop": "s2"})
    options = {**OPTIONS, "holidays": "US", "events": events}
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        apart = (
            import_module("temporal_hts.distributed")
            .forecast(dd.from_pandas(PAST, 3), 4, **options)
            .compute()
        )
    apart = apart[apart["level"] == "W"].sort_values(["shop", "brand", "ds"])
    whole = finest(th.forecast(PAST, 4, **options))
    np.testing.assert_allclose(apart["forecast"], whole["forecast"], rtol=1e-6)


def test_future_need_only_list_what_differs():
    unusual = FUTURE[(FUTURE.promo == 1) | (FUTURE.price != 5)]
    short = th.forecast(PAST, 4, **OPTIONS | {"future": unusual})
    pd.testing.assert_frame_equal(short.to_frame(), th.forecast(PAST, 4, **OPTIONS).to_frame())
    assert short.notes["detail"].str.contains("last regular price, 5,").any()
    with pytest.warns(th.DataWarning, match="shop='S1'"):
        th.forecast(PAST, 4, **OPTIONS | {"future": unusual.replace({"s1": "S1"})})
    with pytest.raises(th.InputError, match="no regressor column 'promo'"):
        th.forecast(PAST, 4, **OPTIONS | {"future": unusual.rename(columns={"promo": "offer"})})


def test_a_measure_bends_and_must_be_given():
    heat = np.random.default_rng(1).normal(15, 8, 403)
    mean = 100 * np.exp(((heat - 15) / 20) ** 2)
    rows = table(noisy(mean), "D", heat=heat)
    plan = th.forecast(rows[:400], 3, regressors="heat", future=rows[400:])
    assert finest(plan).forecast.to_numpy() == approx(mean[400:], rel=0.05)
    with pytest.raises(th.InputError, match="'heat' has no future value"):
        th.forecast(rows[:400], 3, regressors="heat", future=rows[401:])


def test_a_curve_from_one_winter_does_not_turn_down_in_summer():
    heat = np.r_[np.random.default_rng(9).normal(5, 3, 150), 35]
    rows = table(noisy(60 + 8 * heat, 0.03), "D", heat=heat)
    plan = th.forecast(rows[:150], 1, regressors="heat", future=rows[150:])
    assert 140 < finest(plan).forecast.iloc[0] < 400


def test_a_stock_out_says_nothing_of_the_price():
    spell = np.arange(700) // 50
    price = np.where(spell % 3 == 1, 4.0, 5.0)
    sales = table(counts(100 * (price / 5) ** -2 * ~np.isin(spell, [4, 10])), "D", price=price)
    effects = th.forecast(sales, 1, levels="D", regressors="price").effects()
    assert effects.query("effect == 'price'")["estimate"].item() == approx(-2, abs=0.3)


def test_single_units_of_slow_sellers_are_not_capped_as_outliers():
    rng = np.random.default_rng(0)
    promo = 1 * (rng.random((40, 730)) < 0.15)
    items = [
        table(y, "D", item=f"i{i}", promo=promo[i])
        for i, y in enumerate(rng.poisson(0.02 * 3.0**promo))
    ]
    future = pd.DataFrame({"ds": [items[0].ds.iloc[-1] + pd.Timedelta(days=2)], "promo": 1})
    plan = th.forecast(pd.concat(items), 2, levels="D", regressors="promo", future=future)
    assert finest(plan).groupby("ds").forecast.mean().tolist() == approx([0.02, 0.06], rel=0.5)


def test_each_category_has_its_lift():
    offer = np.random.default_rng(0).choice(["none", "none", "none", "shelf", "leaflet"], 104)
    mean = pd.Series(offer).map({"none": 100, "shelf": 130, "leaflet": 250})
    future = pd.DataFrame({"ds": WEEKS[[104, 106]], "offer": ["leaflet", "shelf"]})
    sales = table(noisy(mean), "W-MON", WEEKS[0], offer=offer)
    plan = th.forecast(sales, 3, keys=[], regressors="offer", future=future)
    assert finest(plan).forecast.to_numpy() == approx([250, 100, 130], rel=0.08)


def test_regressors_that_carry_nothing_do_no_harm():
    rng = np.random.default_rng(0)
    noise = {
        "flag": 1 * (rng.random(1440) < 0.2),
        "price": rng.choice([4, 5.0], 1440),
        "heat": rng.normal(size=1440),
    }
    rows = frame(noisy([100.0] * 1440, 0.2).reshape(30, 48), item=list(range(30))).assign(**noise)
    past, options = rows[rows.ds < "2022-01-01"], {"keys": "item", "levels": "M"}
    plain = finest(th.forecast(past, 12, **options)).forecast
    made = finest(th.forecast(past, 12, regressors=list(noise), future=rows, **options)).forecast
    outcome = rows.y[rows.ds >= "2022-01-01"].to_numpy()
    assert (made - outcome).abs().mean() < 1.015 * (plain - outcome).abs().mean()


@pytest.mark.parametrize(("usual", "lift", "share"), [(0.4, 4, 0.15), (0.05, 40, 0.9)])
def test_counts_keep_their_distribution(usual, lift, share):
    promo = 1 * (np.random.default_rng(0).random(1000) < share)
    sales = table(counts(usual * lift**promo), "D", promo=promo)
    future = pd.DataFrame({"ds": [sales.ds.iloc[-1] + pd.Timedelta(days=1)], "promo": 1})
    levels = [0.1, 0.5, 0.9]
    plan = th.forecast(sales, 1, levels="D", regressors="promo", future=future, quantiles=levels)
    made = finest(plan)[[f"q{q}" for q in levels]].to_numpy()[0]
    assert (made % 1 == 0).all() and made == approx(poisson.ppf(levels, usual * lift), abs=1)


def test_reorder_points_rise_ahead_of_a_promotion():
    past, options = PAST[PAST.brand == "d"], OPTIONS | {"future": FUTURE[FUTURE.brand == "d"]}
    panel = th.Panel(past, keys=options["keys"], regressors=options["regressors"])
    lifted, usual = (th.reorder_points(panel, 2, future=own) for own in (options["future"], None))
    assert (lifted["reorder_point"] > 1.5 * usual["reorder_point"]).all()


def test_no_selling_cell_is_pushed_to_zero_by_its_siblings():
    rng = np.random.default_rng(0)
    faded = np.r_[rng.poisson(200 * rng.lognormal(0, 0.6, 330)), rng.poisson(2, 70)]
    busy = [rng.poisson(np.resize([90, 100, 100, 100, 150, 250, 60], 400)) for _ in range(3)]
    sales = frame(np.array([faded, *busy], float), freq="D", item=list("abcd"))
    rows = finest(th.forecast(sales, 28, structure="item", model=th.ETS()))
    assert (rows["forecast"] > 0.09 * rows["base"]).all()
