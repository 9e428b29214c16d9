import numpy as np
import pytest
from oracles import frame, seasonal

import temporal_hts as th

NOISE = np.random.default_rng(0).normal(size=2000)


def auto(y, h=6, season=12):
    fitted = th.Auto(season_length=season).fit(y)
    return fitted.forecast(h).mean, set(fitted.notes["note"])


def test_follows_obsolescence():
    mean, notes = auto(np.append(100 + 8 * NOISE[:36], np.zeros(18)))
    assert mean.max() < 3 and "obsolete" in notes


def test_follows_a_launch():
    mean, notes = auto(np.append(np.zeros(24), 100 + 8 * NOISE[:6]))
    assert np.abs(mean - 100).max() < 12 and "launch" in notes


@pytest.mark.parametrize("at", [0, 20, 46, 47])
@pytest.mark.parametrize("spike", [1e6, 1200, -1e6])
def test_is_not_thrown_by_a_gross_error(at, spike):
    y = 120 + 8 * NOISE[:48]
    y[at] = spike
    mean, notes = auto(y)
    assert np.abs(mean - 120).max() < 10 and "outliers" in notes
    plan = th.forecast(frame(y), 12).to_frame()
    assert plan["forecast"].iloc[-1] == pytest.approx(1440, rel=0.08)


def test_three_points_make_no_trend():
    assert auto([2.0, 5.0, 9.0], 12)[0].max() <= 9


def test_keeps_a_step():
    mean, notes = auto(np.append(100 + 3 * NOISE[:44], 500 + 3 * NOISE[44:48]))
    assert mean.min() > 400 and "outliers" not in notes


@pytest.mark.parametrize("years", [2, 3, 5])
def test_keeps_a_yearly_peak(years):
    mean, notes = auto(100 + 3 * NOISE[: 12 * years] + 900 * (np.arange(12 * years) % 12 == 10), 12)
    assert mean[10] > 800 and mean[:10].max() < 150 and "outliers" not in notes


def test_keeps_lumpy_demand():
    rng = np.random.default_rng(0)
    y = (rng.random((300, 60)) < 0.25) * np.ceil(rng.lognormal(2, 1, (300, 60)))
    mean, notes = auto(y)
    assert mean.mean() == pytest.approx(y.mean(), rel=0.12) and "outliers" not in notes


def test_sparse_demand_with_a_clear_season_keeps_it():
    saturdays = np.resize([0.3] * 5 + [20, 0.3], 350)
    mean, _ = auto(np.random.default_rng(0).poisson(saturdays), 7, 7)
    assert mean == pytest.approx(saturdays[:7], rel=0.15, abs=0.6)


def test_a_part_that_sells_in_summer_only_has_not_ended():
    mean, _ = auto(
        np.tile([0, 0, 0, 0, 40, 80, 90, 50, 0, 0, 0, 0], 5)[:52] * (1 + 0.05 * NOISE[:52]), 8
    )
    np.testing.assert_allclose(mean, [40, 80, 90, 50, 0, 0, 0, 0], rtol=0.15, atol=1e-9)


def test_is_never_negative_for_demand_but_may_be_for_signed_series():
    falling = 100 - 2.0 * np.arange(48) + NOISE[:48]
    assert auto(falling, 36)[0].min() >= 0
    assert auto(np.where(np.arange(48) == 20, -3, falling), 36)[0].min() >= 0
    assert auto(falling - 50, 6)[0].max() < 0


def test_the_weekly_pattern_reaches_hours():
    t = np.arange(168 * 6)
    y = (100 + 40 * np.sin(2 * np.pi * t / 24)) * np.where(t // 24 % 7 >= 5, 0.5, 1) + NOISE[
        : len(t)
    ]
    assert th.metrics.smape(y[-168:], auto(y[:-168], 168, 24)[0]) < 4


def test_uses_the_season_of_156_weeks():
    y = seasonal(0, 169, 52, noise=0.02)
    assert th.metrics.smape(y[156:], auto(y[:156], 13, 52)[0]) < 5


def test_a_pool_makes_any_part_of_a_panel_agree_with_the_whole():
    y = np.vstack(
        [
            np.random.default_rng(0).poisson(np.linspace(0.5, 0.05, 48), (80, 48)),
            seasonal(0, 48, count=40),
        ]
    )
    whole = th.Auto(season_length=12).fit(y)
    assert whole.model.pool.rate != th.Pool().rate and whole.model.pool.width != 1
    assert th.Auto(season_length=12).fit(y[::-1]).model.pool == whole.model.pool
    part = th.Auto(season_length=12, pool=whole.model.pool).fit(y[75:85])
    np.testing.assert_allclose(
        part.forecast(3).quantile(0.9), whole.forecast(3).quantile(0.9)[75:85]
    )
    assert whole.summary().groupby("series")["model"].first()[:80].eq("Sparse").mean() > 0.95


def test_intervals_cover():
    y = seasonal(5, 84, count=300)
    low, high = th.Auto(season_length=12).fit(y[:, :72]).forecast(12).quantile([0.1, 0.9])
    assert th.metrics.coverage(y[:, 72:], low, high).mean() == pytest.approx(0.8, abs=0.06)


def children(periods, noise):
    rng = np.random.default_rng(0)
    wave = 1 + 0.4 * np.sin(
        2 * np.pi * (np.arange(periods) / 12 + np.repeat([[0], [0.5]], 15, axis=0))
    )
    y = 50 * wave * rng.lognormal(0, noise, wave.shape)
    return (
        y,
        50 * wave,
        {"family": np.repeat(["a", "b"], 15), "item": [f"i{n:02}" for n in range(30)]},
    )


@pytest.mark.parametrize("shrink", [False, True])
def test_group_seasonality_helps_short_and_noisy_children(shrink):
    y, truth, keys = children(36, 0.3)
    y[::3, :18] = np.nan
    data = frame(y[:, :24], **keys).dropna()
    pooled, alone = (
        np.abs(m.fit(data).forecast(12).mean - truth[:, 24:]).mean()
        for m in (th.GroupSeason(by="family", shrink=shrink), th.Auto())
    )
    assert pooled < 0.6 * alone


def test_structural_mapa_refuses_a_hybrid_that_is_not_a_bool():
    with pytest.raises(th.InputError, match="hybrid"):
        th.StructuralMAPA(structure="item", hybrid="no")


def test_structural_mapa_averages_the_parents_components():
    y, _, keys = children(48, 0.1)
    mean = (
        th.StructuralMAPA(structure="family/item", combination="mean", hybrid=False)
        .fit(frame(y, **keys))
        .forecast(3)
        .mean
    )
    sources = [y[0], y[:15].sum(axis=0), y.sum(axis=0)]
    expected = [
        th.ETS(season_length=12).fit(s).forecast(3).mean * y[0, -24:].sum() / s[-24:].sum()
        for s in sources
    ]
    np.testing.assert_allclose(mean[0], np.mean(expected, axis=0), rtol=1e-6)
