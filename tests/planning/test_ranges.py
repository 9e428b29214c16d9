"""Calibration of a plan's ranges, and the paths that carry it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import temporal_hts as th
from temporal_hts.models.rolling import rolling_errors
from temporal_hts.multilevel.cycles import ReconciledErrors
from temporal_hts.planning.stretching import Stretching

PAIR = [0.1, 0.9]
NORMAL_WIDTH = 2 * stats.norm.ppf(0.9)


def shops(values, freq="MS", start="2010-01-01"):
    count, length = values.shape
    shop = np.repeat(np.arange(count), length)
    dates = np.tile(pd.date_range(start, periods=length, freq=freq), count)
    keys = {"region": (shop % 4).astype(str), "shop": [f"s{i:02}" for i in shop]}
    return pd.DataFrame(keys | {"ds": dates, "y": values.ravel()})


def widths(plan):
    rows = plan.to_frame()
    return rows.assign(width=rows["q0.9"] - rows["q0.1"])


class StatedFit(th.Fit):
    def __init__(self, batch, times):
        self.values, self.times = batch.values, times
        self.fitted = np.broadcast_to(batch.values.mean(axis=1, keepdims=True), batch.values.shape)

    def predict(self, ahead):
        mean = np.repeat(self.fitted[:, :1], ahead.horizon, axis=1)
        spread = self.times * self.values.std(axis=1, keepdims=True)
        return th.ForecastDistribution.normal(mean, spread)


@dataclass(frozen=True, kw_only=True, repr=False)
class Stated(th.Model):
    """The mean, with independent errors that it states to be so many `times` their real size."""

    times: float = 1.0

    def estimate(self, batch):
        return StatedFit(batch, self.times)


NOISE = shops(np.random.default_rng(0).normal(1000, 10, (24, 96)))


def test_the_stand_in_errs_as_theory_says():
    rng, t = np.random.default_rng(0), np.arange(120)
    noise = rng.normal(0, 1, (200, 120))
    seasonal = 100 + 30 * np.sin(t * np.pi / 6) + noise
    for values, sizes in (seasonal, np.ones(6)), (noise.cumsum(axis=1), np.sqrt(np.arange(1, 7))):
        rolled = rolling_errors(values, noise, 12, 6)
        assert np.sqrt(np.nanmean(rolled.errors**2, axis=(0, 1))) == approx(sizes, rel=0.2)
    assert rolled.forecasts[:, 0] == approx(values[:, -1], abs=2)


def test_the_stand_in_does_not_see_a_jump_coming():
    values = np.random.default_rng(0).normal(100, 1, (1, 60))
    values[:, -3:] += 50
    errors = rolling_errors(values, np.ones((1, 60)), 12, 6).errors[0]
    assert np.isnan(errors[0, 1:]).all()
    assert np.diagonal(errors[2:8]) == approx(50, rel=0.15)


@pytest.mark.parametrize("times", [0.4, 1.0, 2.5])
@pytest.mark.parametrize("shape", [{}, {"structure": "region/shop"}])
@pytest.mark.parametrize("distribution", ["paths", "gaussian"])
def test_ranges_that_are_too_narrow_or_too_wide_are_mended(times, shape, distribution):
    base = th.base_forecasts(NOISE, 6, levels=["M", "Q"], model=Stated(times=times), **shape)
    on, off = (
        base.reconcile("bottom_up", quantiles=PAIR, distribution=distribution, calibrate=own)
        for own in (True, False)
    )
    for plan, expected, within in (on, 1.0, 0.4 if times > 2 else 0.15), (off, times, 0.1):
        rows = widths(plan)
        cells = rows["level"].map({"M": 1, "Q": 3}).astype(int)
        if shape:
            cells *= rows["group"].map({"total": 24, "region": 6}).astype(float).fillna(1)
        found = rows["width"] / (10 * NORMAL_WIDTH * np.sqrt(cells))
        assert found.groupby(rows["level"]).mean().to_numpy() == approx(expected, rel=within)
        assert found.groupby(cells).mean().to_numpy() == approx(expected, rel=2 * within + 0.12)
    assert on.to_frame()["forecast"].equals(off.to_frame()["forecast"])
    leaves = on.summary().iloc[-2:]
    held = 2 * stats.norm.cdf(times * NORMAL_WIDTH / 2) - 1
    assert leaves["coverage_found"].to_numpy() == approx(held, abs=0.09)
    assert leaves["widened"].to_numpy() == approx(1 / times, rel=0.4)
    assert "widened" not in off.summary() and "widened" not in base.reconcile().summary()


def test_a_slow_shared_swing_widens_the_total_of_a_month_and_spares_the_days():
    rng = np.random.default_rng(0)
    swing = np.convolve(rng.normal(0, 3 / np.sqrt(30), 1000), np.ones(30), "same")
    data = shops(1000 + swing + rng.normal(0, 10, (12, 1000)), "D", "2019-04-07")
    base = th.base_forecasts(data, "2M", levels=["D", "M"], structure="shop", model=Stated())
    on, off = (
        widths(base.reconcile("bottom_up", quantiles=PAIR, calibrate=own))
        .groupby(["group", "level"])["width"]
        .mean()
        for own in (True, False)
    )
    months = np.convolve(12 * swing, np.ones(30), "valid")
    assert off["total", "M"] < 0.5 * NORMAL_WIDTH * months.std()
    assert on["total", "M"] == approx(NORMAL_WIDTH * months.std(), rel=0.4)
    assert on["shop", "D"] == approx(off["shop", "D"], rel=0.15)


def test_a_short_history_moves_the_ranges_less():
    def factor(periods):
        data = shops(np.random.default_rng(0).normal(1000, 10, (40, periods)))
        plan = th.forecast(data, 3, levels="M", model=Stated(times=0.6), quantiles=PAIR)
        return plan.summary()["widened"].item()

    assert np.isnan(factor(12)) and 1 < factor(20) < factor(96)


@pytest.mark.parametrize("shape", [{}, {"structure": "region/shop"}])
def test_samples_add_up_and_agree_with_the_quantiles(shape):
    base = th.base_forecasts(NOISE, 3, levels=["M", "Q"], model=Stated(times=0.4), **shape)
    rows, paths = widths(base.reconcile(quantiles=PAIR)), base.reconcile().sample(2000, seed=5)
    assert np.ptp(np.quantile(paths, PAIR, axis=0), axis=0) == approx(rows["width"], rel=0.15)
    paths = paths.reshape(2000, -1, 4)
    assert np.allclose(paths[:, :, :3].sum(axis=2), paths[:, :, 3])
    assert not shape or np.allclose(paths[:, 0], paths[:, -24:].sum(axis=1))


def test_stretching_gives_each_row_its_factor():
    spec = th.base_forecasts(NOISE, 6, levels=["M", "Q"], structure="region/shop").spec
    errors = np.random.default_rng(0).normal(size=(24, 6, 500))
    factors = np.outer([1.6] + [1.3] * 4 + [0.9] * 24, [1.0] * 6 + [1.2] * 2)
    made = Stretching.fit(spec, errors, factors)(errors.copy())
    assert spec.rows(made).std(axis=2) / spec.rows(errors).std(axis=2) == approx(factors, rel=0.03)


@pytest.mark.parametrize("method", ["ols", "wls_struct"])
def test_errors_reconciled_in_turn_are_those_of_the_joint_projection(method):
    plan = th.forecast(NOISE, 6, levels=["M", "Q"], structure="region/shop", method=method)
    errors = plan.blocks[0].uncertainty.errors.reconciled
    assert isinstance(errors, ReconciledErrors) and errors.prepared(100) is not errors
    shocks = np.random.default_rng(0).normal(size=(29, errors.shocks, 3))
    for columns in 3, 100:
        assert errors.prepared(columns)(shocks) == approx(errors(shocks), abs=1e-6)


@pytest.mark.parametrize("shape", [{}, {"structure": "region/shop"}])
def test_quantiles_do_not_depend_on_the_threads(shape):
    data = shops(np.random.default_rng(0).poisson(20, (90, 96)))
    pin = pd.DataFrame(
        {"region": ["0"], "shop": "s00", "level": "Q", "ds": "2018-01-01", "forecast": 90}
    )
    made = []
    for count in 1, 2:
        with th.threads(count):
            made.append(th.forecast(data, 6, quantiles=PAIR, fixed=pin, paths=200, **shape))
    pd.testing.assert_frame_equal(made[0].to_frame(), made[1].to_frame())


def test_a_backtest_calibrates_on_nothing_after_its_cutoff():
    wild = NOISE.assign(y=NOISE["y"] * np.where(NOISE["ds"] >= "2017-07", 3, 1))
    one, other = (
        th.backtest(data, th.ETS(), 6, windows=1, structure="region/shop", quantiles=PAIR).forecasts
        for data in (NOISE, wild)
    )
    assert one["q0.9"].equals(other["q0.9"])


@pytest.mark.parametrize("rate", [0.15, 0.8, 30])
@pytest.mark.parametrize("share", [0.03, 0.3, 4, 30])
def test_quantiles_agree_with_the_mean_under_a_pin(rate, share):
    rng = np.random.default_rng(0)
    data = shops(rng.poisson(rate * rng.gamma(2, 0.5, (3, 730))), "D", "2022-01-01")
    target = max(1, round(share * rate * 93))
    pin = pd.DataFrame({"level": ["M"], "ds": ["2024-01-01"], "forecast": [target]})
    plan = th.forecast(
        data, "1M", levels=["D", "W", "M"], structure="shop", fixed=pin, quantiles=[0.05, 0.95]
    )
    rows, paths = plan.to_frame(), plan.sample(500)
    assert (rows["q0.05"] <= np.ceil(rows["forecast"])).all()
    assert (rows["q0.95"] >= rows["forecast"].round()).all()
    # Under a pin far over their forecasts, slow sellers' paths share it more evenly than the plan.
    tolerance = 0.3 * paths.std(axis=0) + 0.03 * rows["forecast"] + 0.02
    assert (np.abs(paths.mean(axis=0) - rows["forecast"]) <= tolerance).all()


@pytest.mark.parametrize("horizon", [500, 3000])
def test_a_long_horizon_keeps_the_ranges_of_a_random_walk(horizon):
    walk = np.random.default_rng(0).normal(size=400).cumsum() - 50
    plan = th.forecast(walk, horizon, levels=[1], model=th.Naive(), quantiles=PAIR, calibrate=False)
    expected = NORMAL_WIDTH * np.diff(walk).std() * np.sqrt(np.arange(1, horizon + 1))
    assert widths(plan)["width"].to_numpy() == approx(expected, rel=0.25)
    assert plan.notes["detail"].str.contains("too large").any() == (horizon > 2000)
    assert np.isfinite(th.forecast(walk, horizon, levels=[1, 4]).sample(3)).all()


def test_calibrate_is_true_or_false():
    with pytest.raises(th.InputError, match="calibrate"):
        th.forecast(NOISE, 3, calibrate="yes")


def test_weights_over_the_horizon_distrust_what_errs_far_ahead():
    rng = np.random.default_rng(0)
    walk, noise = rng.normal(0, 10, 96).cumsum(), rng.normal(0, 10, 96)
    data = shops(1000 + np.array([walk, noise]))
    base = th.base_forecasts(data, 12, levels="M", structure="shop", model=th.ETS(form="ANN"))
    near, far = (base.covariance(name).variances for name in ("wls_var", "wls_horizon"))
    assert near[1] / near[2] == approx(1, abs=0.5) and far[1] / far[2] > 3
    made = th.reconcile(base.forecasts, base.hierarchy, covariance=np.diag(far))
    assert base.reconcile("wls_horizon").to_frame()["forecast"].to_numpy() == approx(made.ravel())
    assert base.reconcile().method == "mint_horizon"
    both = th.backtest(data, th.ETS(), 3, structure="shop", methods=["ols", "mint_horizon"])
    assert both.forecasts["model"].nunique() == 2
