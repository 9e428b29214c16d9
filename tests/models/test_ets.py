from itertools import product

import numpy as np
import pandas as pd
import pytest
from oracles import seasonal
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

import temporal_hts as th

Y = seasonal(1, 60, season=4)
FORMS = list(product("AM", ["N", "A", "Ad"], "NAM"))


def fixed(error, trend, season):
    options = {"alpha": 0.3, "initial_level": 100.0}
    if trend != "N":
        options |= {"beta": 0.05, "initial_trend": 0.4} | ({"phi": 0.9} if trend == "Ad" else {})
    if season != "N":
        options |= {
            "gamma": 0.2,
            "initial_season": [1.1, 1.2, 0.9, 0.8] if season == "M" else [10, 20, -10, -20],
        }
    return th.ETS(form=error + trend + season, season_length=4, **options), options


def textbook(
    y,
    error,
    season,
    steps,
    alpha,
    initial_level,
    beta=0,
    initial_trend=0,
    phi=1,
    gamma=0,
    initial_season=(0,) * 4,
):
    """Hyndman et al. (2008), tables 2.2 and 2.3, each in its own error."""
    level, trend, seasons, means, errors = (
        initial_level,
        initial_trend,
        list(initial_season),
        [],
        [],
    )
    for value in [*y, *[np.nan] * steps]:
        base, s = level + phi * trend, seasons.pop(0)
        mean = base * s if season == "M" else base + s
        e = 0 if np.isnan(value) else (value - mean) / (mean if error == "M" else 1)
        to_level, to_season = {
            "AA": (1, 1),
            "AM": (1 / (s or 1), 1 / base),
            "MA": (mean, mean),
            "MM": (base, s),
        }[error + season.replace("N", "A")]
        level, trend = base + alpha * to_level * e, phi * trend + beta * to_level * e
        seasons.append(s + gamma * to_season * e)
        means.append(mean)
        errors.append(e)
    seen = np.flatnonzero(~np.isnan(y))
    likelihood = -len(seen) / 2 * (np.log(2 * np.pi * np.mean(np.square(errors)[seen])) + 1)
    return np.array(means), likelihood - (np.log(np.abs(means))[seen].sum() if error == "M" else 0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("gaps", [[], [7, 30, 31, 59]])
def test_every_form_agrees_with_the_textbook(form, gaps):
    model, options = fixed(*form)
    y = Y.copy()
    y[gaps] = np.nan
    means, likelihood = textbook(y, form[0], form[2], 9, **options)
    fitted = model.fit(y)
    np.testing.assert_allclose(np.append(fitted.fitted, fitted.forecast(9).mean), means, rtol=1e-10)
    assert fitted.summary()["log_likelihood"][0] == pytest.approx(likelihood)


@pytest.mark.parametrize("form", [form for form in FORMS if form[2] != "M"])
def test_agrees_with_statsmodels(form):
    (model, options), (error, trend, season) = fixed(*form), form
    names = {"A": "add", "Ad": "add", "M": "mul", "N": None}
    starts = {
        name.replace("season", "seasonal"): x
        for name, x in options.items()
        if name.startswith("initial")
    }
    other = ETSModel(
        pd.Series(Y), names[error], names[trend], trend == "Ad", names[season], 4, "known", **starts
    )
    result = other.smooth(
        [options[name] for name in ("alpha", "beta", "gamma", "phi") if name in options]
    )
    fitted = model.fit(Y)
    np.testing.assert_allclose(fitted.fitted, result.fittedvalues, rtol=1e-9)
    assert fitted.summary()["log_likelihood"][0] == pytest.approx(result.llf)


@pytest.mark.filterwarnings("ignore")
def test_the_optimum_is_mostly_as_good_as_statsmodels():
    """Both search locally, so either may stop at a lower peak."""
    series = seasonal(0, 80, 4, 20) + np.random.default_rng(0).normal(0, 3, (20, 80)).cumsum(axis=1)
    theirs = [
        ETSModel(pd.Series(y), "add", "add", True, "add", 4).fit(disp=False).llf for y in series
    ]
    gains = th.ETS(form="AAdA", season_length=4).fit(series).summary()["log_likelihood"] - theirs
    assert (gains > -0.05).mean() >= 0.75 and gains.min() > -2


def test_selection_takes_the_least_aicc_and_averaging_its_weights():
    every = {
        "".join(f): th.ETS(form="".join(f), season_length=4).fit(Y)
        for f in FORMS
        if (f[0], f[2]) != ("A", "M")
    }
    aicc = np.array([fitted.summary()["aicc"][0] for fitted in every.values()])
    means = np.array([fitted.forecast(6).mean for fitted in every.values()])
    np.testing.assert_allclose(
        th.ETS(season_length=4).fit(Y).forecast(6).mean, means[aicc.argmin()]
    )
    average = th.ETS(season_length=4, selection="average").fit(Y).forecast(6).mean
    np.testing.assert_allclose(
        average, np.average(means, 0, np.exp((aicc.min() - aicc) / 2)), rtol=1e-3
    )


def test_intervals_follow_the_formula():
    y = 1000 + np.random.default_rng(0).normal(size=3000).cumsum()
    fitted = th.ETS(form="ANN", alpha=0.6).fit(y)
    forecast = fitted.forecast(10)
    expected = 1.2816 * fitted.residuals.std() * np.sqrt(1 + 0.36 * np.arange(10))
    np.testing.assert_allclose(forecast.quantile(0.9) - forecast.mean, expected, rtol=0.01)


@pytest.mark.parametrize("season", [52, 168, 365])
def test_a_long_season_is_used(season):
    y = seasonal(0, 3 * season + 20, season, noise=0.01)
    assert (
        th.metrics.smape(y[-20:], th.ETS(season_length=season).fit(y[:-20]).forecast(20).mean) < 5
    )


@pytest.mark.parametrize("model", [th.ETS, th.MAPA, th.THieF, th.Auto])
def test_a_regressor_that_is_constant_at_coarse_levels(model):
    x = 1.0 * (np.arange(72) % 3 == 0)
    y = 100 + 30 * x + np.random.default_rng(0).normal(size=72)
    mean = model(season_length=12).fit(y, x).forecast(6, x[:6]).mean
    np.testing.assert_allclose(mean, 100 + 30 * x[:6], atol=4)


@pytest.mark.parametrize(
    "model", [th.ETS(), th.MAPA(), th.THieF(), th.Auto(), th.Regression(th.Theta())]
)
def test_a_promotion_is_recovered(model):
    rng = np.random.default_rng(0)
    x = 1.0 * (rng.random(120) < 0.25)
    forecast = model.fit(100 + 40 * x + rng.normal(size=120), {"promo": x}).forecast(
        4, {"promo": [0, 1, 0, 1]}
    )
    np.testing.assert_allclose(forecast.mean, [100, 140, 100, 140], atol=3)
    assert np.diff(forecast.components["regressors"])[0] == pytest.approx(40, abs=3)


def test_a_model_that_cannot_use_a_regressor_says_so():
    with pytest.raises(th.InputError, match="Theta cannot use regressors"):
        th.Theta().fit(Y, Y)


@pytest.mark.parametrize("seed", range(4))
def test_spikes_are_no_trend_but_steady_growth_is(seed):
    rng = np.random.default_rng(seed)
    promoted = 100 * np.tile([1, 1, 1, 1, 3, 0.3, 0.3], 23)[1:] * rng.normal(1, 0.1, 160)
    growing = np.cumsum(rng.normal(3, 4, 160)) + 50
    flat, grown = th.ETS().fit([promoted, growing]).forecast(52).mean[:, -1]
    assert flat < 200
    assert grown == pytest.approx(growing[-1] + 3 * 52, rel=0.1)
