"""Theta, the naive methods, intermittent models, and outside models."""

import numpy as np
import pandas as pd
import pytest
from oracles import frame, reference, seasonal
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.forecasting.theta import ThetaModel

import temporal_hts as th

Y = seasonal(0, 96)
SPARSE = np.random.default_rng(0).poisson(0.3, 80) * np.random.default_rng(1).integers(1, 6, 80)


def test_theta_is_close_to_statsmodels():
    expected = ThetaModel(pd.Series(Y), period=12).fit().forecast(12)
    np.testing.assert_allclose(
        th.Theta(season_length=12).fit(Y).forecast(12).mean, expected, rtol=0.02
    )


def test_naive_methods():
    assert th.Naive().fit([1, 2, 3, np.nan]).forecast(2).mean.tolist() == [3, 3]
    assert th.SeasonalNaive(season_length=3).fit([1, 2, 3, 4, np.nan]).forecast(
        4
    ).mean.tolist() == [3, 4, 2, 3]


@pytest.mark.parametrize("case", reference("croston"))
@pytest.mark.parametrize("variant", ["croston", "sba", "sbj"])
def test_croston_equals_the_reference(case, variant):
    mean = th.Croston(variant=variant, alpha=case["alpha"]).fit(case["y"]).forecast(2).mean
    np.testing.assert_allclose(mean, case["expected"][variant], rtol=1e-10)


def smoothed(values, alpha):
    return pd.Series(values, dtype=float).ewm(alpha=alpha, adjust=False).mean().iloc[-1]


def test_tsb():
    expected = smoothed(SPARSE[SPARSE > 0], 0.2) * smoothed(SPARSE > 0, 0.05)
    assert th.TSB(alpha=0.2, beta=0.05).fit(SPARSE).forecast(1).mean[0] == pytest.approx(expected)


def test_optimised_smoothing_fits_no_worse():
    chosen, usual = (
        np.nanmean(th.TSB(alpha=x, beta=x).fit(SPARSE).residuals ** 2) for x in (None, 0.1)
    )
    assert chosen < usual


def test_adida_spreads_its_buckets():
    assert th.ADIDA(model=th.Naive(), factor=5).fit(SPARSE).forecast(7).mean == pytest.approx(
        SPARSE[-5:].mean()
    )
    phases = [SPARSE[len(SPARSE) - 5 - p : len(SPARSE) - p].mean() for p in range(5)]
    assert th.ADIDA(model=th.Naive(), factor=5, overlapping=True).fit(SPARSE).forecast(
        1
    ).mean == pytest.approx(np.mean(phases))
    assert th.ADIDA().fit(SPARSE).summary()["factor"][0] == round(80 / (SPARSE > 0).sum())
    seasonal_split = th.ADIDA(
        model=th.Naive(), factor=4, season_length=4, disaggregation="seasonal"
    )
    assert seasonal_split.fit([0, 6, 2, 0] * 5).forecast(4).mean == pytest.approx([0, 6, 2, 0])


def test_imapa_picks_a_method_at_each_level():
    rates = []
    for k in range(1, 7):
        y = th.aggregate(SPARSE, k)
        sizes = y[y > 0]
        plain = len(sizes) == len(y) or sizes.var(ddof=1) / sizes.mean() ** 2 <= 2 - 1.5 * len(
            y
        ) / len(sizes)
        rates.append(
            smoothed(sizes, 0.1)
            / smoothed(np.diff(np.flatnonzero(y), prepend=-1), 0.1)
            * (1 if plain else 0.95)
            / k
        )
    assert th.IMAPA(largest=6).fit(SPARSE).forecast(1).mean[0] == pytest.approx(np.mean(rates))


def test_demand_classes():
    series = [[5, 6, 5, 6] * 3, [1, 30, 2, 1] * 3, [0, 0, 5, 0] * 3, [0, 1, 0, 30] * 3]
    assert th.classify(series)["demand_class"].tolist() == [
        "smooth",
        "erratic",
        "intermittent",
        "lumpy",
    ]


def last_mean(y, h):
    return np.full(h, y[-3:].mean())


class Average:
    """The shape of statsforecast's models."""

    def fit(self, y):
        self.y = y
        return self

    def predict(self, h):
        return {"mean": np.full(h, self.y.mean())}

    def predict_in_sample(self):
        return {"fitted": np.full(len(self.y), self.y.mean())}


@pytest.mark.parametrize(
    "model",
    [last_mean, Average(), th.ARIMA(), th.Statsmodels(AutoReg, options={"lags": 1})],
    ids=str,
)
def test_outside_models_work_everywhere(model):
    y = 100 + np.random.default_rng(0).normal(size=72)
    means = [
        th.THieF(model=model, season_length=12, method="wls_var").fit(y).forecast(5).quantile(0.5),
        th.ADIDA(model=model, factor=3).fit(y).forecast(5).mean,
        th.forecast(frame(y), 5, model=model).to_frame()["forecast"][:5],
    ]
    np.testing.assert_allclose(means, 100, atol=2)


@pytest.mark.filterwarnings("ignore")
def test_arima_is_statsmodels():
    np.testing.assert_allclose(
        th.ARIMA(order=(1, 1, 0)).fit(Y).forecast(4).mean,
        ARIMA(Y, order=(1, 1, 0)).fit().forecast(4),
    )


def test_a_statsforecast_model():
    models = pytest.importorskip("statsforecast.models")
    ours, theirs = (
        th.THieF(model=m, season_length=12).fit(Y).forecast(12).mean
        for m in (th.Naive(), models.Naive())
    )
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(lambda h: np.ones(h + 1), "shape"), (lambda h: np.full(h, np.nan), "NaN")],
)
def test_a_broken_model_is_named_with_its_series(answer, cause):
    def broken(y, h):
        return answer(h)

    with pytest.raises(th.InputError, match=f"broken returned {cause}.*s000"):
        th.forecast(frame(seasonal(0, 40, count=2)), 3, model=broken)


def test_a_combination_is_the_weighted_mean():
    mean = th.Combination([th.Naive(), last_mean], [3, 1]).fit(Y).forecast(2).mean
    np.testing.assert_allclose(mean, 0.75 * Y[-1] + 0.25 * Y[-3:].mean())
