"""Seasons that do not repeat exactly: one opens sooner, or a year is missed."""

import numpy as np
import pandas as pd
import pytest
from making import ahead, counts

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


def test_a_year_off_the_shelf_does_not_make_a_season_of_earlier_stock_outs():
    dates = pd.date_range("2021-01-01", periods=1010)
    on_sale = np.ones(920)
    on_sale[190:205] = on_sale[235:260] = on_sale[305:340] = on_sale[412:785] = 0
    assert ahead(dates, counts(6 * on_sale)).min() > 2


@pytest.mark.parametrize("years", [3, 5])
@pytest.mark.parametrize("months", [range(5, 10), range(3, 11)])
def test_a_season_that_was_missed_once_still_closes(years, months):
    dates = pd.date_range("2018-01-01", periods=365 * (years + 1))
    open_ = dates.month.isin(months)
    plan = ahead(dates, counts(20 * (open_ & (dates.year != 2019)))[:-365])
    assert plan[~open_[-365:]].mean() < 1
    assert plan[open_[-365:]].mean() > 12
