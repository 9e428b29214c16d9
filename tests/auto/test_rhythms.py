"""Demand that keeps to some periods, which must arrive in a plan whole."""

import numpy as np
import pandas as pd
import pytest
from making import ahead, counts, table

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
    alone = th.Auto().fit(table(history, freq)).forecast(2 * interval).mean
    np.testing.assert_allclose(alone.ravel(), mean[length:], rtol=0.1)


def test_a_standing_order_that_has_stopped_has_ended():
    dates = pd.date_range("2020-01-01", periods=132, freq="W")
    weeks = np.arange(120)
    assert ahead(dates, counts(300 * (weeks % 2) * (weeks < 90))).max() < 10


@pytest.mark.parametrize("chance", [0.05, 0.15, 0.3, 0.5])
def test_chance_makes_no_rhythm(chance):
    rng = np.random.default_rng(0)
    notes = th.Auto().fit(9.0 * (rng.random((1000, 40)) < chance)).notes
    assert notes["detail"].str.contains("rhythm").sum() <= 1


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
