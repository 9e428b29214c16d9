"""Expected service and stock, against plain simulations of the same demand."""

import numpy as np
import pandas as pd
import pytest
from oracles import frame

import temporal_hts as th
from temporal_hts.inventory.compound import compound_curves
from temporal_hts.inventory.curves import CYCLE, LINES, STOCK, UNITS
from temporal_hts.inventory.policy import Policy
from temporal_hts.models.intermittent.sizes import Sizes, SizeTerms


def day_by_day(days, point, lead_times, review, pack=1, minimum=0, period=30):
    """The fill rate, the line fill and the stock at the ends of periods."""
    net = position = point
    due, served, stock = np.zeros(len(days) + max(lead_times) + 1), [], []
    for day, asked in enumerate(days.tolist()):
        if day % review == 0 and position < point:
            order = -(-max(point - position, minimum) // pack) * pack
            due[day + lead_times[day // review % len(lead_times)]] += order
            position += order
        net += due[day]
        served.append(min(asked, max(net, 0)))
        net, position = net - asked, position - asked
        stock.append(max(net, 0))
    asked, met = (np.reshape(x, (-1, period)).sum(axis=1) for x in (days, served))
    return (
        met.sum() / asked.sum(),
        (met == asked)[asked > 0].mean(),
        np.mean(stock[period - 1 :: period]),
    )


@pytest.mark.parametrize("scale", [1, 37, 0.125])
def test_a_compound_total_equals_its_draws(scale):
    rng, draws = np.random.default_rng(0), 200_000
    history = np.array([[0, 4, 0, 1, 0, 0, 12, 4, 0, 0]]) * float(scale)
    whole = np.array([scale >= 1])
    sizes = Sizes.of(history, whole, SizeTerms(single=0.2))
    new = np.clip(
        rng.lognormal(sizes.log_mean, sizes.log_deviation, (draws, 7)), sizes.least, sizes.most
    )
    new = np.floor(new + rng.random(new.shape)) if scale >= 1 else new
    old = rng.choice(history[history > 0], new.shape)
    kind = rng.random(new.shape)
    demand = np.select([kind < sizes.novel, kind < sizes.novel + sizes.single], [new, 1], old)
    assert (demand.mean(), demand.var()) == pytest.approx((*sizes.mean, *sizes.variance), rel=0.02)
    demand *= rng.random(new.shape) < rng.beta(3, 9, (draws, 1))
    policy = Policy(*np.array([[6.0, 0, 1, 0, 0]]).T)
    curves = compound_curves(history, whole, sizes, np.array([[3.0, 9]]), policy.cycle(), 1e-3)
    total, last = demand.sum(axis=1), demand[:, -1]
    for row in curves.table[:: len(curves.table) // 8]:
        served = np.clip(row[0] - (total - last), 0, last)
        expected = (
            (total <= row[0]).mean(),
            (served == last)[last > 0].mean(),
            served.sum() / last.sum(),
        )
        assert row[[CYCLE, LINES, UNITS]] == pytest.approx(expected, abs=0.012)
        assert row[STOCK] == pytest.approx(np.maximum(row[0] - total, 0).mean(), rel=0.01)


CASES = [
    {"lead": 45},
    {"lead": 7, "review": 90},
    {"lead": 75, "sd": 12},
    {"lead": 40, "pack": 24},
    {"lead": 60, "minimum": 70, "pack": 5},
    {"lead": 100, "sd": 15, "pack": 12, "review": 60},
]


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("kind", ["steady", "sparse"])
def test_expected_and_replayed_service_agree_with_a_day_by_day_simulation(kind, case):
    rng, months = np.random.default_rng(1), 3000
    lead, sd, review = case["lead"], case.get("sd", 0), case.get("review", 30)
    lots = {"pack": case.get("pack", 1), "minimum": case.get("minimum", 0)}
    days = rng.poisson(20 / 30, (months, 30))
    if kind == "sparse":
        sizes = (rng.random((months, 1)) < 0.3) * (1 + rng.poisson(5, (months, 1)))
        days = sizes * (rng.integers(30, size=(months, 1)) == np.arange(30))
    leads = np.rint(rng.gamma((lead / sd) ** 2, sd**2 / lead, 3000) if sd else [lead]).astype(int)
    known = th.Pool(discount=1, evidence=1e4, novelty=0.01)
    options = {
        "lead_time": lead / 30,
        "lead_time_sd": sd / 30,
        "review_period": review / 30,
        "pack": lots["pack"],
        "minimum_order": lots["minimum"],
        "model": th.ETS(form="ANN") if kind == "steady" else th.Auto(pool=known),
    }
    y = days.sum(axis=1).astype(float)
    if kind == "sparse":
        # Sizes are expected to be like the latest few dozen, so those must be a fair sample.
        sizes = rng.choice([6, 3, 9, 5, 7], (y > 0).sum())
        y[y > 0] = np.append(sizes[:-60], [6, 3, 9, 5, 7] * 12)
        days = (days > 0) * y[:, None].astype(int)
    plan = (
        th.stock_plan(y, price=1, service_level=0.9, measure="units", **options).summary().iloc[0]
    )
    fill, lines, stock = day_by_day(days.ravel(), plan["point_value"], leads, review, **lots)
    replay = th.replay(y, holdout=2900, present=plan["point_value"], **options).summary().iloc[-1]
    for own, held in (plan, "stock_value"), (replay, "stock"):
        assert own["fill_rate"] == pytest.approx(fill, abs=0.025)
        assert 1 - own["line_fill"] == pytest.approx(1 - lines, rel=0.2)
        assert own[held] == pytest.approx(stock, rel=0.07)


def test_an_uncertain_lead_time_gives_the_quantile_of_the_mixture():
    rng = np.random.default_rng(2)
    y, demand = rng.poisson(20, 1500), rng.poisson(20 * (rng.gamma(16, 0.25, 100_000) + 1))
    point = th.reorder_points(y, 4, lead_time_sd=1, model=th.ETS(form="ANN"))["reorder_point"][0]
    assert point == pytest.approx(np.quantile(demand, 0.95), rel=0.025)


def test_a_last_time_buy_covers_the_years_that_follow():
    rng = np.random.default_rng(3)
    values = (rng.random((600, 120)) < rng.uniform(0.05, 0.4, (600, 1))) * rng.integers(
        1, 6, (600, 120)
    )
    table = th.last_time_buy(frame(values[:, :60]), "5Y", quantiles=[0.5, 0.9])
    covered = (values[:, 60:].sum(axis=1, keepdims=True) <= table[["q0.5", "q0.9"]]).mean()
    assert covered.tolist() == pytest.approx([0.5, 0.9], abs=0.07)


@pytest.mark.parametrize("together", [0.0, 0.3])
def test_a_central_point_comes_from_the_distribution_of_the_sum(together):
    rng = np.random.default_rng(4)
    values = rng.poisson(30 * (1 + together * rng.uniform(-1, 1, 4200)), (8, 4200))
    data = frame(values[:, :200], part=["a"] * 8, site=list("stuvwxyz"))
    points = th.reorder_points(data, 2, structure="part/site")
    central, sites = points.query("group == 'part'").iloc[0], points.query("site != '<all>'")
    assert central["mean"] == pytest.approx(sites["mean"].sum())
    totals = values.sum(axis=0).reshape(-1, 3).sum(axis=1)
    assert 0.9 < (totals <= central["reorder_point"]).mean() < 0.995
    assert central["reorder_point"] < sites["reorder_point"].sum()


def test_points_rise_ahead_of_a_season():
    months = pd.date_range("2019-01-01", "2024-12-01", freq="MS").month
    y = np.random.default_rng(5).poisson(80 * months.isin([5, 6, 7, 8]))
    december, march = (th.reorder_points(frame(y[:n]), 2)["reorder_point"][0] for n in (60, 63))
    assert december == 0 and 160 < march < 230


def test_what_is_known_reaches_the_points():
    rng = np.random.default_rng(6)
    promo = (rng.random(200) < 0.2).astype(int)
    data = frame(rng.poisson(50 * (1 + promo)), freq="W-MON").assign(promo=promo)
    weeks = pd.date_range(data["ds"].max(), periods=3, freq="W-MON")[1:]
    means = [
        th.reorder_points(
            data, 1, regressors="promo", future=pd.DataFrame({"ds": weeks, "promo": on})
        )["mean"][0]
        for on in (0, 1)
    ]
    assert means == pytest.approx([100, 200], rel=0.1)
    assert (
        th.replay(data, 1, holdout=12, refit=1, regressors="promo").summary()["fill_rate"][0] > 0.96
    )
    out = frame([50] * 30 + [0] * 6)
    assert th.reorder_points(out, 1, ignore="2021-07..2021-12")["mean"][0] == pytest.approx(
        100, rel=0.02
    )
