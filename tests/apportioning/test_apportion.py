import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles import assert_adds_up, frame, stores
from scipy.special import softmax

import temporal_hts as th
from temporal_hts.apportioning.shares import METHODS

REGRESSIONS = ["logodds", "multinomial", "dirichlet"]
TOTALS = pd.DataFrame(
    {"ds": pd.date_range("2022-01-01", periods=3, freq="MS"), "forecast": [2000.0, 100, 7]}
)
SIZES = frame(np.outer([30, 50, 20], 1 + np.arange(36) % 3), size=["L", "M", "S"])


def market(periods=400):
    """Shares that follow price, a term of the period, a trend and a season."""
    rng, t = np.random.default_rng(0), np.arange(periods)
    price, heat = rng.normal(size=(3, periods)), rng.normal(20, 5, periods)
    own = np.array([[0, 0, 0, 0], [0.5, 0.03, 0.002, 0.3], [-0.2, -0.02, 0, 0]]) @ [
        1 + 0 * t,
        heat,
        t - t[-1],
        np.cos(2 * np.pi * t / 12),
    ]
    shares = np.array([rng.dirichlet(400 * p) for p in softmax(own - 0.6 * price, axis=0).T]).T
    return frame(1000 * shares, "1980-01-01", brand=list("abc")).assign(
        price=price.ravel(), heat=np.tile(heat, 3)
    )


@pytest.mark.parametrize("method", ["auto", *METHODS])
def test_steady_shares(method):
    parts = th.apportion(TOTALS, SIZES, by="size", method=method)
    assert parts.columns.tolist() == ["ds", "size", "forecast", "share"]
    np.testing.assert_allclose(parts["forecast"][:3], [600, 1000, 400], rtol=1e-4)


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize("seed", range(3))
def test_shares_add_up_whatever_the_history(method, seed):
    y = (
        np.random.default_rng(seed)
        .poisson([[20], [0.4], [10], [10], [0], [5]], (6, 36))
        .astype(float)
    )
    y[:, 7], y[2, :24], y[3, 20:], y[5, 3] = 0, 0, 0, -4
    history = frame(y, part=["busy", "slow", "new", "gone", "never", "returned"]).query(
        "y != 0 or part == 'never'"
    )
    with pytest.warns(th.DataWarning, match="negative"):
        parts = th.apportion(TOTALS, history, by="part", method=method)
    np.testing.assert_allclose(
        parts.groupby("ds")[["forecast", "share"]].sum().T, [TOTALS["forecast"], [1] * 3], rtol=1e-9
    )
    shares = parts.groupby("part")["share"].mean()
    assert (
        shares.min() >= 0 and shares["gone"] == shares["never"] == 0 and 0.15 < shares["new"] < 0.4
    )


@pytest.mark.parametrize("method", REGRESSIONS)
def test_regressions_recover_known_coefficients(method):
    table = th.fit_shares(
        market(), by="brand", method=method, covariates=["price", "heat"]
    ).coefficients
    table = table.set_index([table["brand"].fillna(""), "term"])
    truth = {
        ("", "price"): -0.6,
        ("b", "intercept"): 0.5,
        ("b", "heat"): 0.03,
        ("b", "trend"): 0.002,
        ("b", "cos 1"): 0.3,
        ("c", "heat"): -0.02,
    }
    for term, value in truth.items():
        assert table.loc[term, "coefficient"] == pytest.approx(value, rel=0.15)
        assert (
            abs(table.loc[term, "coefficient"] - value)
            < 4 * table.loc[term, "std_error"]
            < abs(value)
        )


def test_the_multinomial_and_its_clustered_errors_agree_with_statsmodels():
    data = market(60)
    table = th.fit_shares(
        data, by="brand", method="multinomial", covariates="price", trend=False, season=False
    ).coefficients
    # A Poisson regression with an effect for each period has the same slopes.
    design = np.column_stack(
        [data["brand"] == "b", data["brand"] == "c", data["price"], pd.get_dummies(data["ds"])]
    ).astype(float)
    options = {"groups": pd.factorize(data["ds"])[0], "use_correction": False}
    other = sm.GLM(data["y"] / 1000, design, sm.families.Poisson()).fit(
        cov_type="cluster", cov_kwds=options
    )
    np.testing.assert_allclose(table["coefficient"], other.params[:3], atol=1e-5)
    np.testing.assert_allclose(table["std_error"], other.bse[:3] * np.sqrt(60 / 59), rtol=1e-4)


def test_what_if_moves_the_shares_and_not_the_total():
    data = market()
    past, future = (
        data[data["ds"] < data["ds"].max()],
        data[data["ds"] == data["ds"].max()].drop(columns="y"),
    )
    totals, options = (
        future[["ds"]][:1].assign(forecast=500),
        {"by": "brand", "covariates": ["price", "heat"]},
    )
    usual, cheap = (
        th.apportion(totals, past, future=f, **options)
        for f in (future, future.assign(price=future["price"] - [1, 0, 0]))
    )
    assert cheap["share"][0] > usual["share"][0] + 0.05 and cheap[
        "forecast"
    ].sum() == pytest.approx(500)
    with pytest.raises(th.InputError, match=r"'price'.*brand='c'"):
        th.apportion(totals, past, future=future[:2], **options)


def test_the_holdout_tells_stable_shares_from_moving_ones():
    rng = np.random.default_rng(0)
    stable, moving = (
        frame(rng.poisson([200 + slope * np.arange(60), np.full(60, 300)]), size=["L", "S"])
        for slope in (0, 6)
    )
    assert th.fit_shares(stable, by="size").method == "historical"
    assert th.fit_shares(moving, by="size").compare().query("chosen")["gain"].iloc[0] > 0.5


def test_a_sample_of_the_wholes_chooses_as_all_of_them_do(monkeypatch):
    rng, t = np.random.default_rng(0), np.arange(24)
    history = pd.concat(
        frame(rng.poisson([200 + rng.uniform(2, 9) * t, 300 + 0 * t]), size=["L", "S"]).assign(
            store=n
        )
        for n in range(120)
    )
    shares = th.fit_shares(history, by="size", keys="store", method="recent", model=th.Naive())
    every = shares.compare()
    monkeypatch.setattr("temporal_hts.apportioning.shares._ENOUGH_PORTIONS", 100)
    some = shares.compare()
    assert some["error"][some["chosen"]].item() < 1.02 * some["error"][every["chosen"]].item()
    assert (some["error"] != every["error"]).all()
    np.testing.assert_allclose(some["error"], every["error"], rtol=0.1)


def test_views_of_a_plan_add_up_at_every_level_and_node():
    history = stores(53)
    plan = th.forecast(history, 7, structure="state/store")
    parts = th.apportion(plan, history, by="item", method="forecast")
    keys = ["state", "store", "level", "ds"]
    np.testing.assert_allclose(
        parts.groupby(keys, sort=False)["forecast"].sum(), plan.to_frame()["forecast"], rtol=1e-9
    )
    one = parts[parts["item"] == "i0"].drop(columns="item")
    past = history[history["item"] == "i0"]
    actual = [
        past["y"][
            (past["ds"] >= r.ds)
            & ((past["state"] == r.state) | (r.state == "<all>"))
            & ((past["store"] == r.store) | (r.store == "<all>"))
        ].sum()
        for r in one.itertuples()
    ]
    assert_adds_up(one.assign(actual=actual))


def test_whole_units_keep_the_totals():
    parts = th.apportion(TOTALS, SIZES, by="size", whole=True)
    assert parts["forecast"].tolist() == [600, 1000, 400, 30, 50, 20, 2, 4, 1]


def test_a_key_with_no_history():
    with pytest.raises(th.InputError, match="store='nowhere'"):
        th.apportion(TOTALS.assign(store="nowhere"), stores(36), by="item")


def channels(**sales):
    dates = pd.date_range("2019-01-01", periods=36, freq="MS")
    rng = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"ds": dates, "channel": name, "y": rng.poisson(mean, 36)})
        for name, mean in sales.items()
    ]
    return pd.concat(tables), pd.DataFrame({"ds": pd.to_datetime(["2022-01-01"]), "forecast": 200})


@pytest.mark.parametrize("months", [2, 3, 6, 20])
@pytest.mark.parametrize("method", ["auto", "historical", "recent"])
def test_a_new_channel_gets_its_present_share(months, method):
    history, totals = channels(a=100, b=100 * (np.arange(36) >= 36 - months))
    for rows in (history, history[history.y > 0]):
        split = th.apportion(totals, rows, by="channel", method=method)
        assert split["forecast"].iloc[1] == pytest.approx(100, rel=0.15)


def test_a_channel_that_replaced_another_leaves_the_rest_alone():
    later = np.arange(36) >= 28
    history, totals = channels(a=300, b=900 * ~later, c=100 * later)
    split = th.apportion(totals, history, by="channel", method="historical")
    np.testing.assert_allclose(split["share"], [0.75, 0, 0.25], atol=0.03)


def test_a_share_that_stepped_during_the_holdout_is_followed():
    history, totals = channels(a=1000, b=np.where(np.arange(36) < 32, 100, 1000))
    assert th.apportion(totals, history, by="channel")["share"][1] == pytest.approx(0.5, abs=0.03)


def test_a_rare_channel_is_not_taken_for_a_new_one():
    history, totals = channels(a=100, b=np.isin(np.arange(36), [20, 35]) * 50)
    assert th.apportion(totals, history, by="channel", method="historical")["share"][1] < 0.05


@pytest.mark.parametrize("method", ["logodds", "multinomial", "dirichlet"])
def test_a_price_that_never_moved_moves_no_share(method):
    history, totals = channels(a=100, b=300)
    history["price"] = np.resize([7.96, 7.96 * 3.3 / 3.3, np.nextafter(7.96, 8)], len(history))
    future = pd.DataFrame({"ds": totals["ds"][0], "channel": ["a", "b"], "price": [7.98, 7.94]})
    split = th.apportion(
        totals, history, by="channel", method=method, covariates="price", future=future
    )
    np.testing.assert_allclose(split["share"], [0.25, 0.75], atol=0.02)


@pytest.mark.parametrize(
    "options", [{"method": "recent", "trend": True}, {"keys": "channel"}, {"regressors": "y"}]
)
def test_an_option_without_a_use_is_refused(options):
    history, totals = channels(a=100, b=300)
    with pytest.raises(th.InputError, match=list(options)[-1]):
        th.apportion(totals, history, by="channel", **options)
