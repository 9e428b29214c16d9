import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles import frame, seasonal, stores
from scipy import stats
from statsmodels.stats.multitest import multipletests

import temporal_hts as th

Y = seasonal(0, 60, count=12)
MODELS = {"ets": th.ETS(), "naive": th.Naive(), "seasonal": th.SeasonalNaive()}
LOSSES = pd.DataFrame(
    np.random.default_rng(0).normal([0, 0.2, 0.9], 1, (40, 3)).round(1), columns=list("abc")
)


@pytest.mark.parametrize("history", [None, 30])
def test_forecasts_and_scores_equal_a_loop(history):
    result = th.backtest(frame(Y), MODELS, 6, windows=3, step=4, history=history)
    assert result.forecasts.columns.tolist() == [
        "unique_id",
        "model",
        "cutoff",
        "level",
        "ds",
        "y",
        "forecast",
    ]
    assert result.forecasts["ds"].max() == frame(Y)["ds"].max()
    errors = []
    for origin, (cutoff, own) in zip(
        (46, 50, 54), result.forecasts.query("model == 'ets'").groupby("cutoff"), strict=True
    ):
        train, test = Y[:, :origin][:, -(history or 60) :], Y[:, origin : origin + 6]
        mean = th.ETS(season_length=12).fit(train).forecast(6).mean
        assert cutoff == frame(Y)["ds"][origin - 1]
        np.testing.assert_allclose(own[["y", "forecast"]].T, [test.ravel(), mean.ravel()])
        errors.append(
            np.abs(test - mean) / np.abs(train[:, 12:] - train[:, :-12]).mean(axis=1, keepdims=True)
        )
    assert result.scores()["mase"][0] == pytest.approx(np.mean(errors))
    np.testing.assert_allclose(
        result.scores("mase", by="step")["mase"][:6], np.mean(errors, axis=(0, 1))
    )


@pytest.mark.parametrize("options", [{}, {"structure": "unique_id", "levels": "M,Q"}])
def test_nothing_after_the_cutoff_reaches_a_forecast(options):
    rng = np.random.default_rng(0)
    y = rng.poisson(0.25, (60, 48)) * (np.arange(48) > rng.integers(0, 44, (60, 1)))
    y[0] = 1
    changed = np.hstack([y[:, :42], 9 * y[:, 42:] + 1])
    a, b = (
        th.backtest(
            frame(v).query("y > 0"),
            th.Auto(),
            6,
            windows=1,
            absent="zero",
            quantiles=[0.9],
            **options,
        ).forecasts
        for v in (y, changed)
    )
    pd.testing.assert_frame_equal(a.drop(columns="y"), b.drop(columns="y"))


def test_methods_and_structures_are_scored_at_every_level():
    data, structures = stores(55), {"places": "state/store/item", "items": "item/state/store"}
    methods = {"base": "base", "ols": "ols", "middle": {"method": "middle_out", "middle": "state"}}
    result = th.backtest(
        data, {"ets": th.ETS()}, 5, windows=1, structure=structures, levels="M,Q", methods=methods
    )
    assert len(result.scores()) == 2 * 3 * 4 * 2
    plan = th.forecast(
        data[data["ds"] < "2023-03"],
        5,
        structure="state/store/item",
        levels="M,Q",
        model=th.ETS(),
        method="ols",
    ).to_frame()
    for name, column in (("ols", "forecast"), ("base", "base")):
        own = result.forecasts[result.forecasts["model"] == f"ets/places/{name}"].merge(
            plan, on=["state", "store", "item", "level", "ds"]
        )
        np.testing.assert_allclose(own["forecast_x"], own[column.replace("forecast", "forecast_y")])
    quarter = result.forecasts.query("group == 'total' and level == 'Q' and ds == '2023-01-01'")
    np.testing.assert_allclose(
        quarter["y"], data.loc[data["ds"].between("2023-01", "2023-03"), "y"].sum()
    )


def test_a_zero_scale_is_counted():
    y = Y.copy()
    y[0, :54] = 5
    scores = th.backtest(y, MODELS, 6, windows=1).scores()
    assert scores["zero_scales"].tolist() == [1, 1, 1] and np.isfinite(scores["mase"]).all()


def test_comparisons_take_the_series_as_the_unit():
    result = th.backtest(frame(Y), MODELS, 3, windows=8)
    table = result.compare()
    assert (
        table["model"].tolist() == ["ets", "seasonal", "naive"]
        and table["series"][0] == 12
        and table["worse"][2]
    )
    means = result.scores("mase", by="unique_id").pivot(
        index="unique_id", columns="model", values="mase"
    )
    assert result.compare("wilcoxon")["p_value"][0] == pytest.approx(
        stats.wilcoxon(means["ets"], means["naive"]).pvalue
    )
    assert len(result.compare("diebold_mariano")) == 3 * 12 and len(result.compare("nemenyi")) == 3


def test_friedman_and_wilcoxon_agree_with_scipy():
    assert th.significance.friedman(LOSSES) == pytest.approx(
        tuple(stats.friedmanchisquare(*LOSSES.T.to_numpy()))
    )
    table = th.significance.wilcoxon(LOSSES)
    np.testing.assert_allclose(
        table["p_adjusted"],
        multipletests(
            [stats.wilcoxon(LOSSES[a] - LOSSES[b]).pvalue for a, b in ("ab", "ac", "bc")],
            method="holm",
        )[1],
    )


def test_the_critical_distance_is_that_of_demsars_table():
    distance = th.significance.mcb(LOSSES)["critical_distance"][0]
    assert distance == pytest.approx(2.343 * np.sqrt(12 / (6 * 40)), rel=1e-3)
    pairs = th.significance.nemenyi(LOSSES)
    assert (
        pairs["significant"].tolist()
        == (pairs["difference"].abs() > distance).tolist()
        != [False] * 3
    )


@pytest.mark.parametrize("horizon", [1, 4])
def test_diebold_mariano_agrees_with_statsmodels(horizon):
    d, n = LOSSES["b"].to_numpy(), 40
    plain = sm.OLS(d, np.ones(n)).fit(cov_type="HAC", cov_kwds={"maxlags": horizon - 1}).tvalues[0]
    statistic, p_value = th.significance.diebold_mariano(d, horizon=horizon)
    assert statistic == pytest.approx(
        plain * np.sqrt((n + 1 - 2 * horizon + horizon * (horizon - 1) / n) / n)
    )
    assert horizon > 1 or p_value == pytest.approx(stats.ttest_1samp(d, 0).pvalue)


def test_errors_name_the_model_and_the_series():
    with pytest.raises(th.InputError, match=r"'ets'.*12 series.*need 121 periods"):
        th.backtest(frame(Y), MODELS, 6, windows=20)
    with pytest.raises(th.InputError, match=r"'mine'.*NaN.*s000"):
        th.backtest(frame(Y), {"mine": lambda y, h: [np.nan] * h}, 6, windows=2)


@pytest.mark.parametrize("structure", [None, "item"])
def test_a_life_cycle_adds_series_that_launch_after_the_cutoff(structure):
    old = frame(np.full((2, 30), 100.0), item=["old", "other"])
    new = old[(old["item"] == "old") & (old["ds"] >= "2021-05")].assign(item="new", y=40.0)
    data = pd.concat([old, new]).assign(promo=lambda x: 1.0 * (x["ds"].dt.month == 2))
    life = pd.DataFrame({"item": ["new", "never"], "like": "old", "scale": [0.5, 0.1]})
    options = {"windows": 1, "lifecycle": life, "regressors": "promo"}
    result = th.backtest(data, th.ETS(), 3, levels="M", structure=structure, **options)
    rows = result.forecasts.set_index("item")
    np.testing.assert_allclose(rows.loc["new", "forecast"], 50, rtol=0.01)
    assert rows.loc["new", "y"].tolist() == [0, 40, 40] and rows.loc["never", "y"].isna().all()
    assert structure is None or rows.loc["<all>", "y"].tolist() == [200, 240, 240]
    with pytest.raises(th.InputError, match="lifecycle= is for plans"):
        th.backtest(data, th.ETS(), 3, **options)


def test_cutoffs_take_no_other_choice_of_origins():
    with pytest.raises(th.InputError, match="drop windows= and step="):
        th.backtest(Y, th.Naive(), 3, cutoffs=[40], step=2)


@pytest.mark.parametrize("history", [None, 20, 2])
@pytest.mark.parametrize("levels", [None, "M"])
def test_each_origin_is_scaled_by_its_own_history(history, levels):
    values = seasonal(0, 60, count=3)
    values[0, :49], values[1, 30] = np.nan, np.nan
    options = {"windows": 5, "history": history, "levels": levels}
    result = th.backtest(frame(values), th.Naive(), 3, **options)
    for trial, origin in zip(result.trials, range(45, 60, 3), strict=True):
        past = values[int(origin < 50) :, origin - (history or origin) : origin]
        np.testing.assert_array_equal(trial.outcomes.history, past)
    last, before = (trial.outcomes.history for trial in result.trials[:-3:-1])
    assert np.shares_memory(last, before) == (history != 2)
