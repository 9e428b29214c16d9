"""A season that opens sooner than it did in other years."""

import numpy as np
import pandas as pd
import pytest

import temporal_hts as th

DAYS = pd.date_range("2020-01-01", "2025-12-31")


def forecast(first_days, last_day, origin, horizon):
    """Of a shop that sells 20 a day from each year's first day to its last."""
    is_open = (DAYS.day_of_year >= np.resize(first_days, 6)[DAYS.year - 2020]) & (
        DAYS.day_of_year <= last_day
    )
    sales = pd.Series(np.random.default_rng(0).poisson(20 * is_open), DAYS)
    return pd.Series(
        th.Auto().fit(sales[:origin]).forecast(horizon).mean, sales[origin:].index[1 : horizon + 1]
    )


@pytest.mark.parametrize("first_days", [(100, 125, 130, 95), (120, 121, 120, 95)])
def test_it_stays_open_but_next_year_opens_as_usual(first_days):
    mean = forecast(first_days, 260, "2023-04-09", 400)
    assert mean[:"2023-05-15"].to_numpy() == pytest.approx(20, rel=0.25)
    assert mean["2024-04-10":"2024-04-25"].mean() < 13


def test_a_shutdown_that_is_about_to_begin_is_kept():
    assert forecast([1], 345, "2023-12-11", 14).iloc[1:].max() < 1  # leap years move it by a day
