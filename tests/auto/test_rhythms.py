"""Demand that keeps to some periods, which must arrive in a plan whole."""

import numpy as np
import pandas as pd
import pytest
from making import ahead, counts, finest, noisy, table

import temporal_hts as th


@pytest.mark.parametrize(
    ("freq", "length", "interval"),
    [("MS", 48, 2), ("MS", 30, 3), ("MS", 60, 5), ("W", 60, 2), ("W", 160, 4), ("D", 300, 14)],
)
def test_a_standing_order_keeps_its_size_and_its_dates(freq, length, interval):
    dates = pd.date_range("2020-01-01", periods=length + 2 * interval, freq=freq)
    mean = 300.0 * (np.arange(len(dates)) % interval == 1)
    history = counts(mean[:length])
    np.testing.assert_allclose(ahead(dates, history), mean[length:], rtol=0.1)
    fitted = th.Auto().fit(table(history, freq))
    assert fitted.notes["detail"].iloc[-1].startswith(f"is ordered once in {interval} ")
    np.testing.assert_allclose(fitted.forecast(2 * interval).mean.ravel(), mean[length:], rtol=0.1)


@pytest.mark.parametrize("strays", [0, 0.3])
@pytest.mark.parametrize("length", [400, 1100])
@pytest.mark.parametrize(
    "due",
    [
        lambda d: d.day.isin([1, 15]),
        lambda d: d.is_month_end,
        lambda d: d.isin(pd.date_range(d[0], d[-1], freq="BMS")),
        lambda d: d.isin(pd.date_range(d[0], d[-1], freq="BME")),
    ],
)
def test_a_monthly_order_in_data_by_day(due, length, strays):
    dates = pd.date_range("2021-02-10", periods=length + 90)
    mean = np.where(due(dates), 500, strays)
    np.testing.assert_allclose(ahead(dates, counts(mean[:length])), mean[length:], 0.3, 0.01)


@pytest.mark.parametrize("seed", range(4))
def test_a_monthly_order_on_any_day_keeps_its_total(seed):
    dates = pd.date_range("2021-01-01", periods=900 + 7 * seed + 91)
    firsts = np.flatnonzero(dates.day == 1)[:-1]
    orders = np.zeros(len(dates))
    orders[firsts + np.random.default_rng(seed).integers(0, 20, len(firsts))] = 500
    assert ahead(dates, orders[:-91]).sum() == pytest.approx(1500, rel=0.35)


@pytest.mark.parametrize("length", [60, 61, 62])
@pytest.mark.parametrize(
    "model", [None, th.LongSeason(th.Auto()), th.Combination([th.Auto(), th.Auto()])]
)
def test_a_reorder_point_covers_a_standing_order_whenever_it_is_set(length, model):
    orders = table(counts(30 * (np.arange(length) % 3 == 0)), "W")
    assert th.reorder_points(orders, 1, model=model)["reorder_point"].item() >= 30


def test_a_standing_order_that_has_stopped_has_ended():
    dates = pd.date_range("2020-01-01", periods=132, freq="W")
    weeks = np.arange(120)
    assert ahead(dates, counts(300 * (weeks % 2) * (weeks < 90))).max() < 10


@pytest.mark.parametrize("chance", [0.05, 0.15, 0.3, 0.5])
def test_chance_makes_no_rhythm(chance):
    rng = np.random.default_rng(0)
    notes = th.Auto().fit(9.0 * (rng.random((1000, 40)) < chance)).notes
    assert (notes["note"] == "rhythm").sum() <= 1
    days = pd.DataFrame(
        9.0 * (rng.random((300, 200)) < chance / 4), pd.date_range("2020", periods=300)
    )
    notes = th.Auto().fit(days.add_prefix("part ")).notes
    assert "rhythm" not in set(notes["note"])


@pytest.mark.parametrize(
    "model", [th.Croston(), th.TSB(), th.IMAPA(), th.ETS(form="ANN"), th.ETS()]
)
@pytest.mark.parametrize("structure", [None, "shop"])
@pytest.mark.parametrize(
    ("freq", "length", "is_open"),
    [("MS", 72, lambda d: d.month.isin([5, 6, 9])), ("D", 280, lambda d: d.day_of_week < 3)],
)
def test_no_model_loses_demand_to_the_periods_that_never_sell(
    model, structure, freq, length, is_open
):
    dates = pd.date_range("2020-01-01", periods=length + 12, freq=freq)
    mean = 200.0 * is_open(dates)
    shops = [table(counts(mean[:length], n), freq, dates[0], shop=str(n)) for n in range(2)]
    plan = th.forecast(pd.concat(shops), 12, model=model, structure=structure).to_frame()
    own = plan[(plan["shop"] == "0") & (plan["level"] == plan["level"].iloc[0])]
    np.testing.assert_allclose(own["forecast"], mean[length:], rtol=0.15)


@pytest.mark.parametrize("monthly", [np.arange(60) < 36, np.arange(60) > 39])
def test_a_change_between_monthly_and_quarterly_orders_is_no_change_in_demand(monthly):
    dates = pd.date_range("2020-01-01", periods=60, freq="MS")
    mean = np.where(monthly, 100, 300 * (np.arange(60) % 3 == 0))
    assert ahead(dates, counts(mean[:48])).sum() == pytest.approx(1200, rel=0.2)


@pytest.mark.parametrize(
    ("freq", "length", "due"),
    [("W", 160, lambda t: t % 3 == 0), ("MS", 48, lambda t: t % 12 < 4)],
)
def test_a_parent_does_not_seem_to_know_a_child_that_is_mostly_set_aside(freq, length, due):
    means = {"large": 3000.0 * due(np.arange(length)), "small": np.full(length, 100.0)}
    means["other"] = 3 * means["small"]
    sales = pd.concat(
        table(counts(noisy(mean, 0.2, n)), freq, item=item)
        for n, (item, mean) in enumerate(means.items())
    )
    widths = []
    for structure in None, "item":
        plan = th.forecast(sales, 12, structure=structure, quantiles=[0.1, 0.9], calibrate=False)
        rows = finest(plan)
        widths.append((rows["q0.9"] - rows["q0.1"])[rows["item"] == "large"].sum())
    assert widths[1] == pytest.approx(widths[0], rel=0.15)


def test_a_fair_in_the_same_week_of_each_year_is_no_monthly_order():
    dates = pd.date_range("2022-01-01", "2025-09-30")
    mean = 100.0 * ((dates.month == 8) & (dates.day < 8))
    assert ahead(dates, counts(mean[:-92])).sum() == pytest.approx(700, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_small_sales_outlive_the_standing_order_that_they_replaced(seed):
    dates, days = pd.date_range("2023-01-01", periods=860), np.arange(800)
    history = counts(np.where(days < 700, 500 * (days % 14 == 0), 8), seed)
    assert ahead(dates, history).mean() == pytest.approx(8, rel=0.2)
