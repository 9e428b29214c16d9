"""MAPA and THieF."""

import numpy as np
import pytest
from oracles import least_squares, reference, seasonal

import temporal_hts as th
from temporal_hts.multilevel.mapa import combine
from temporal_hts.reconciliation.engine import METHODS

Y = seasonal(0, 100)
CASES = reference("mapa")


@pytest.mark.parametrize(
    ("name", "key"), [(name, key) for name, case in CASES.items() for key in case["expected"]]
)
def test_mapa_combines_as_the_reference(name, key):
    case, (combination, _, hybrid) = CASES[name], key.partition("_")
    parts = np.stack(
        [case["level"], case["trend"], case["season"], np.zeros_like(case["level"])], axis=1
    )[:, :, None]
    factors, season = np.array(case["factors"]), case["season_length"]
    result = combine(
        parts,
        factors,
        (season % factors == 0) & (factors < season),
        combination,
        parts[0] if hybrid else None,
    )
    np.testing.assert_allclose(result.sum(axis=0)[0], case["expected"][key], rtol=0, atol=1e-8)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_mapa_from_the_series_is_close_to_the_reference(case):
    fitted = th.MAPA(season_length=case["season_length"]).fit(case["y"])
    np.testing.assert_allclose(
        fitted.forecast(case["horizon"]).mean, case["expected"]["w.mean_hybrid"], rtol=0.02
    )
    assert (
        fitted.summary()["factor"].tolist()
        == fitted.components(3)["factor"].unique().tolist()
        == case["factors"]
    )


def test_thief_is_its_base_forecasts_reconciled():
    factors, hierarchy = (12, 6, 4, 3, 2, 1), th.Hierarchy.temporal(12)
    base = np.concatenate(
        [
            th.ETS(season_length=12 // k).fit(th.aggregate(Y, k)).forecast(12 // k).mean
            for k in factors
        ]
    )
    expected = least_squares(hierarchy, np.diag(hierarchy.nodes["level"]), base)[-12:]
    np.testing.assert_allclose(th.THieF(season_length=12).fit(Y).forecast(12).mean, expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("length", "season"), [(100, 12), (23, 4), (13, 12)])
def test_thief_takes_every_method_at_any_length(method, length, season):
    y = seasonal(0, length + 5, season)
    middle = 2 if method == "middle_out" else None
    forecast = th.THieF(season_length=season, method=method, middle=middle).fit(y[:-5]).forecast(5)
    assert th.metrics.smape(y[-5:], forecast.mean) < (10 if length > 13 else 100)
    assert (forecast.quantile(0.9) > forecast.mean).all()


def test_a_level_that_is_too_short_is_noted():
    assert "factor 12: too short, so left out" in set(
        th.THieF(season_length=12).fit(Y[:13]).notes["detail"]
    )


def test_a_model_for_each_level():
    fitted = th.THieF(
        season_length=12, model={1: th.ETS(), 3: th.Theta(), 12: th.SeasonalNaive()}
    ).fit(Y)
    assert fitted.summary()["model"].tolist()[:2] == ["Naive", "Theta"]
    assert fitted.notes["detail"].tolist() == ["factor 12: there is no season, so Naive is used"]


def test_levels_that_cannot_carry_a_forced_season_drop_it():
    models = (
        th.MAPA(season_length=12, model=th.ETS(form="AAA"))
        .fit(Y[:36])
        .summary()
        .set_index("factor")["model"]
    )
    assert models[1] == "ETS(A,A,A)" and models[5].endswith("N)")


def test_top_down_splits_the_second_year_like_the_first():
    years = th.THieF(season_length=12, method="top_down").fit(Y).forecast(24).mean.reshape(2, 12)
    np.testing.assert_allclose(years[0] / years[0].sum(), years[1] / years[1].sum())


@pytest.mark.parametrize("kind", [th.MAPA, th.THieF])
def test_overlapping_phases_line_up_in_time(kind):
    line = 10.0 + np.arange(96)
    mean = kind(season_length=12, overlapping=True).fit(line[:84]).forecast(12).mean
    assert mean.sum() == pytest.approx(line[84:].sum(), rel=0.01)
    assert not np.allclose(
        *(kind(season_length=12, overlapping=x).fit(Y).forecast(12).mean for x in (False, True))
    )
