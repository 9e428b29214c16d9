"""Days of the month, dates of the year, holidays and events."""

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from making import ahead, finest, noisy, table
from pytest import approx

import temporal_hts as th
from temporal_hts.calendar.holidays import public_holidays
from temporal_hts.effects.terms import Terms


def test_the_first_day_of_each_month():
    dates = pd.date_range("2021-01-01", "2024-02-20")
    peak = dates.day == 1
    made = ahead(dates, noisy(100 + 200 * peak)[:-35])
    assert made == approx(100 + 200 * peak[-35:], rel=0.12)


def test_the_last_working_day_of_each_month():
    dates = pd.bdate_range("2021-01-01", "2024-02-20")
    peak = dates.month != (dates + pd.offsets.BDay()).month
    made = ahead(dates, noisy(100 + 200 * peak)[:-25])
    assert made == approx(100 + 200 * peak[-25:], rel=0.12)


def test_one_day_a_year():
    dates = pd.date_range("2019-01-01", "2024-12-31")
    peak = (dates.month == 12) & (dates.day == 31)
    made = ahead(dates, noisy(100 + 400 * peak)[:-61])
    assert made == approx(100 + 400 * peak[-61:], rel=0.15)


def test_the_day_after_a_holiday():
    dates = pd.date_range("2019-01-01", "2024-12-31")
    peak = (dates.month == 11) & (dates.day_of_week == 4) & (dates.day >= 23) & (dates.day <= 29)
    made = ahead(dates, noisy(100 + 400 * peak)[:-61], holidays="US")
    assert made == approx(100 + 400 * peak[-61:], rel=0.15)


@pytest.mark.parametrize("freq, start", [("W-SAT", "2019-01-05"), ("MS", "2012-01-01")])
def test_easter_moves(freq, start):
    dates = pd.date_range(start, "2024-06-01", freq=freq)
    if freq == "MS":
        peak = np.array([easter(d.year).month == d.month for d in dates])
    else:
        peak = np.array([(easter(d.year) - d.date()).days == 1 for d in dates])
    past = dates < "2024-02-01"
    made = ahead(dates, noisy(100 + 100 * peak)[past], holidays="DE")
    assert made == approx(100 + 100 * peak[~past], rel=0.15)


def test_the_week_of_a_lunar_new_year():
    dates = pd.date_range("2019-01-01", "2025-02-28")
    firsts = ["2019-02-05", "2020-01-25", "2021-02-12", "2022-02-01", "2023-01-22", "2024-02-10"]
    starts = pd.to_datetime([*firsts, "2025-01-29"])
    dip = dates.isin([day + pd.Timedelta(days=k) for day in starts for k in range(-1, 6)])
    made = ahead(dates, noisy(100 - 80 * dip)[:-59], holidays="CN")
    assert made[dip[-59:]].mean() < 30


@pytest.mark.parametrize("start, cut", [("2014-01-06", "2020-10-01"), ("2016-01-04", "2021-10-01")])
def test_the_run_up_to_christmas_follows_the_dates_in_weekly_data(start, cut):
    days = pd.date_range(start, periods=420 * 7)
    rush = (days.month == 12) & (days.day >= 18) & (days.day <= 24)
    mean, n = (100.0 + 200 * rush).reshape(-1, 7).sum(axis=1), (days[::7] < cut).sum()
    made = ahead(days[::7][: n + 15], noisy(mean, 0.03)[:n], holidays="US")
    assert made == approx(mean[n : n + 15], rel=0.15)


@pytest.mark.parametrize(
    "country, name, start, end",
    [
        ("AE", "Eid al-Fitr", "2023-01-01", "2027-04-09"),
        ("IN", "Dussehra", "2021-01-01", "2025-10-20"),
    ],
)
def test_a_holiday_whose_name_is_estimated_or_joined(country, name, start, end):
    dates = pd.date_range(start, end)
    known = holidays.country_holidays(country, years=set(dates.year), language="en_US")
    hit = np.array([any(own.startswith(name) for own in known.get_list(d)) for d in dates])
    made = ahead(dates, noisy(100 + 200 * hit, 0.03)[:-40], holidays=country)
    assert made[hit[-40:]].mean() == approx(300, rel=0.15)


def test_a_day_on_which_the_shop_has_always_been_shut():
    dates = pd.date_range("2019-01-01", "2023-12-31")
    christmas = (dates.month == 12) & (dates.day == 25)
    sales = pd.DataFrame({"ds": dates, "y": noisy([100.0] * len(dates))})[~christmas]
    plan = th.forecast(sales[sales.ds < "2023-12-01"], 31, absent="missing", holidays="IT")
    assert finest(plan).forecast.iloc[24] < 5


DAYS = pd.date_range("2021-01-01", "2024-12-31")


def shops(mean, names="abcd", spread=0.05):
    """Daily sales from 2021, with a row of `mean` for each shop or one for all."""
    mean = np.broadcast_to(mean, (len(names), np.shape(mean)[-1]))
    rows = [
        table(noisy(mean[i], spread, i), "D", "2021-01-01", shop=n) for i, n in enumerate(names)
    ]
    return pd.concat(rows)


def by_shop(plan):
    return finest(plan).pivot(index="ds", columns="shop", values="forecast")


@pytest.mark.parametrize("seed", range(6))
def test_noise_and_single_peaks_get_no_calendar(seed):
    rng = np.random.default_rng(seed)
    y = rng.poisson(40 * rng.lognormal(0, 0.1, 1200)).astype(float)
    y[rng.integers(1200, size=3)] *= 6
    drivers = th.forecast(table(y, "D"), 365, levels="D").explain()
    assert (drivers["calendar"].abs() < 0.05 * drivers["baseline"]).all()


def test_one_steady_series_does_not_hide_the_panels_calendar_from_a_new_one():
    busy = shops((100 + 100 * (DAYS.day == 1))[:-20], "abcdefghi", 0.4)
    contract = table([100.0] * (len(DAYS) - 20), "D", DAYS[0], shop="contract")
    sales = pd.concat([busy[(busy.shop != "i") | (busy.ds > "2024-10-10")], contract])
    made = by_shop(th.forecast(sales, 25, levels="D"))["i"]
    assert made["2025-01-01"] > 1.5 * made.median()


@pytest.mark.parametrize("at", [300, 500, 700])
def test_the_days_around_a_step_get_no_calendar(at):
    sales = table(noisy(np.where(np.arange(900) < at, 100, 1000)), "D")
    made = finest(th.forecast(sales, 365, levels="D", holidays="US")).forecast
    assert made.to_numpy() == approx(1000, rel=0.1)


def test_a_christmas_seen_once_by_week_is_not_put_in_the_week_after():
    days = pd.date_range("2010-01-30", periods=104 * 7)
    rush = (days.month == 12) & (days.day >= 18) & (days.day <= 24)
    mean = (100.0 + 100 * rush).reshape(-1, 7).sum(axis=1)
    made = ahead(days[6::7], noisy(mean, 0.02)[:91], holidays="US")
    assert made == approx(mean[91:], rel=0.2)


def test_each_shop_has_the_holidays_of_its_country():
    french, american = ((DAYS.month == 7) & (DAYS.day == day) for day in (14, 4))
    sales = shops([100 - 60 * french, 100 - 60 * american], ["lyon", "reno"])
    countries = {"lyon": "FR", "reno": "US"}
    for model in (None, th.ETS()):
        plan = th.forecast(sales[sales.ds < "2024-07-01"], 14, holidays=countries, model=model)
        made = by_shop(plan).iloc[[3, 13]].to_numpy()
        assert made == approx(np.array([[100, 40], [40, 100]]), abs=15)
    with pytest.raises(th.InputError, match="no country for shop 'reno'"):
        th.forecast(sales, 7, holidays={"lyon": "FR"})


@pytest.mark.parametrize("keys", [{}, {"shop": "b"}])
def test_an_event_is_learned_from_its_earlier_dates(keys, tmp_path):
    starts = pd.to_datetime(["2021-05-07", "2022-08-19", "2023-03-03", "2024-10-11"])
    events = pd.DataFrame(
        {"name": "Fair", "ds": starts, "end": starts + pd.Timedelta(days=2), **keys}
    )
    events.to_csv(tmp_path / "events.csv", index=False)
    on = DAYS.isin([day + pd.Timedelta(days=k) for day in starts for k in range(3)])
    mean = np.array([100 + 150 * on * (keys.get("shop", name) == name) for name in "abcd"])
    sales = shops(mean)
    plan = th.forecast(sales[sales.ds < "2024-10-01"], 92, events=tmp_path / "events.csv")
    assert by_shop(plan).to_numpy() == approx(mean[:, -92:].T, rel=0.12)
    fair = plan.effects().query("effect == 'Fair' and shop == 'b'").iloc[0]
    assert fair["low"] < fair["estimate"] == approx(1.5, abs=0.15)


def test_events_that_can_have_no_effect_are_warned_of():
    events = pd.DataFrame({"name": ["Gala", "Fair"], "ds": "2025-01-03", "shop": ["a", "z"]})
    with pytest.warns(th.DataWarning, match=r"(?s)shop='z'.*'Gala'"):
        th.forecast(shops([100.0] * len(DAYS)), 7, events=events)


@pytest.mark.parametrize(
    ("closed", "day"),
    [("12-25", "2025-12-25"), ("good friday", "2025-04-18"), ("Karfreitag", "2025-04-18")],
)
def test_closed_on_a_date_or_a_holiday_of_every_year(closed, day):
    sales = shops([100.0] * len(DAYS), "a")
    made = by_shop(th.forecast(sales, 365, levels="D", holidays="DE", closed=closed))["a"]
    assert made.index[made == 0].tolist() == [pd.Timestamp(day)]


@pytest.mark.parametrize(
    ("closed", "cause"),
    [
        ("25-12", "month-day"),
        ("Easter Monday", "give the country"),
        (pd.DataFrame({"shop": ["A"], "ds": "12-25"}), "no series shop='A'"),
    ],
)
def test_closures_that_cannot_be_read(closed, cause):
    with pytest.raises(th.InputError, match=cause):
        th.forecast(shops([100.0] * 30, "a"), 7, closed=closed)


def test_holidays_keep_their_names_in_any_locale(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "uk")
    names = {own.name for own in public_holidays("de-augsburg", 2003, 2004)}
    assert {"Good Friday", "Augsburg Peace Festival"} <= names


def test_a_table_of_holidays_that_ends_too_soon_is_warned_of():
    sales = table([100.0] * 60, "D", "2099-10-01")
    with pytest.warns(th.DataWarning, match="no dates from 2100"):
        th.forecast(sales, 60, holidays="JP")


@pytest.mark.parametrize("freq", ["D", "W-TUE", "B", "6h"])
def test_terms_are_their_days_summed_into_periods(freq):
    grid = th.Panel(table([1.0] * 400, freq, "2021-03-02")).grid
    terms = Terms.of(grid, np.arange(400))
    own = terms.owners == terms.names.get_loc("day 15 of the month")
    starts = pd.to_datetime(grid.starts(np.arange(400)), unit="s").normalize()
    days = 7 if freq == "W-TUE" else 1
    expected = [i for i, at in enumerate(starts) if 15 in pd.date_range(at, periods=days).day]
    assert terms.periods[own].tolist() == expected


@pytest.mark.parametrize("years", [2.3, 3, 4.2])
@pytest.mark.parametrize("month", [8, 12])
def test_the_dates_of_a_long_peak_do_not_multiply_its_season(month, years):
    days = pd.date_range(end="2026-06-28", periods=7 * round(52.18 * years) + 364)
    mean = pd.Series(np.where(days.month == month, 90.0, 3.0), days).resample("W").sum()
    plan = ahead(mean.index, noisy(mean[:-52], 0.1))
    assert plan.sum() == approx(mean[-52:].sum(), rel=0.3)
    assert plan.max() < 2 * mean.max()
