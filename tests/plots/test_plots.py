import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from oracles import frame, seasonal, stores

import temporal_hts as th

matplotlib.use("agg")
HOSTILE = "<script>alert(1)</script> $x^$"
DATA = frame(seasonal(0, 53, count=3), part=["a", "b", HOSTILE])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(figure):
    figure.canvas.draw()
    return [axes for axes in figure.axes if axes.get_visible()]


def test_a_forecast_shows_its_mean():
    forecast = th.ETS().fit(DATA).forecast(6)
    assert len(drawn(forecast.plot())) == 3
    np.testing.assert_allclose(drawn(forecast.plot("b"))[0].lines[1].get_ydata(), forecast.mean[2])
    with pytest.raises(th.InputError, match="no series 'z'"):
        forecast.plot("z")


def test_a_plan_shows_base_and_reconciled_at_each_level():
    plan = th.forecast(DATA, 7, quantiles=[0.1, 0.9])
    months, _, _ = drawn(plan.plot("a"))
    expected = plan.to_frame().query("part == 'a' and level == 'M'")[["base", "forecast"]].T
    np.testing.assert_allclose([line.get_ydata() for line in months.lines[1:]], expected)


def test_the_other_pictures():
    assert len(drawn(th.plots.plot_levels(DATA))) == 6
    assert len(drawn(th.plots.plot_components(th.MAPA().fit(DATA), 12))[0].lines) == 13
    assert (
        len(
            drawn(
                th.plots.plot_structure(
                    th.forecast(stores(40), 6, structure="state/store", model=th.Naive())
                )
            )
        )
        == 6
    )
    assert sum(len(c.get_offsets()) for c in drawn(th.plots.plot_classes(DATA))[0].collections) == 3
    assert len(drawn(th.replay(DATA, 1, holdout=12, service_level=[0.8, 0.9]).plot())[0].lines) == 2
    result = th.backtest(DATA, {"ets": th.ETS(), HOSTILE: th.Naive()}, 4, windows=2)
    assert (
        len(drawn(result.plot())) == 2
        and len(drawn(th.plots.plot_ranks(result.compare()))[0].containers) == 2
    )


def test_the_report_is_self_contained_and_escaped(tmp_path):
    th.forecast(DATA, 7, model=th.Naive()).report(tmp_path / "plan.html")
    page = (tmp_path / "plan.html").read_text("utf-8")
    assert "&lt;script&gt;alert(1)" in page and HOSTILE not in page


def test_a_closed_day_leaves_its_month_and_quarter_in_the_history():
    days = frame(np.full(4 * 365 + 1, 10.0), freq="D")
    days = days[days["ds"].dt.day != 25]
    plan = th.forecast(days, "3M", levels=["M", "Q"], model=th.Naive(), absent="missing")
    months, quarters = (axes.lines[0].get_ydata() for axes in drawn(plan.plot()))
    np.testing.assert_allclose(months, days.resample("MS", on="ds")["y"].sum()[-30:])
    np.testing.assert_allclose(quarters, days.resample("QS", on="ds")["y"].sum())


def test_a_pin_is_drawn_apart_from_the_forecast_and_its_range():
    data = frame(seasonal(0, 48))
    budget = frame([300.0], "2023-02").rename(columns={"y": "forecast"})
    free, pinned = (
        th.forecast(data, 3, levels="M", quantiles=[0.1, 0.9], fixed=own) for own in (None, budget)
    )
    (axes,) = drawn(pinned.plot())
    lines = {line.get_label(): line.get_ydata() for line in axes.lines}
    np.testing.assert_allclose(lines["pinned"], [300])
    np.testing.assert_allclose(lines["statistical"], free.to_frame()["forecast"])
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    np.testing.assert_allclose(np.unique(band), np.unique(free.to_frame()[["q0.1", "q0.9"]]), 1e-3)


@pytest.mark.parametrize("series", [{"prat": "a"}, ("a", "b")])
def test_a_misnamed_series_is_not_taken_for_another(series):
    with pytest.raises(th.InputError, match="no series"):
        th.forecast(DATA, 3, structure="part", model=th.Naive()).plot(series)
