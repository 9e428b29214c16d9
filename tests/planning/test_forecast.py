import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import assert_adds_up, frame, odd_series, seasonal, stores

import temporal_hts as th
from temporal_hts.reconciliation.engine import METHODS

MONTHS = frame(seasonal(0, 53, count=3))
STRUCTURE = "(state/store)*item"


def test_quarters_and_years_are_the_calendars():
    y = seasonal(0, 53)
    plan = th.forecast(frame(y), 7, quantiles=[0.1, 0.9]).to_frame()
    assert plan.columns.tolist() == [
        "level",
        "ds",
        "end",
        "forecast",
        "base",
        "actual",
        "q0.1",
        "q0.9",
    ]
    assert plan["level"].tolist() == list("MMMMMMMQQQY")
    assert plan["ds"].iloc[[0, 7, 10]].astype(str).tolist() == [
        "2023-06-01",
        "2023-04-01",
        "2023-01-01",
    ]
    np.testing.assert_allclose(
        plan["actual"].iloc[[0, 7, 8, 10]], [0, y[-2:].sum(), 0, y[-5:].sum()]
    )
    assert (plan["q0.1"] < plan["forecast"]).all() and (plan["forecast"] < plan["q0.9"]).all()
    assert_adds_up(plan)


def test_a_plan_by_factors_is_thief():
    y, options = seasonal(0, 96), {"season_length": 12, "model": th.ETS(), "method": "wls_struct"}
    plan = th.forecast(pd.Series(y), 12, levels=[1, 3, 12], **options).to_frame()
    np.testing.assert_allclose(
        plan["forecast"][:12], th.THieF(factors=[1, 3, 12], **options).fit(y).forecast(12).mean
    )
    np.testing.assert_allclose(
        plan["base"][12:16], th.ETS(season_length=4).fit(th.aggregate(y, 3)).forecast(4).mean
    )


@pytest.mark.parametrize("method", [None, *METHODS])
@pytest.mark.parametrize("structure", [None, "state/store/item"])
def test_every_method_adds_up(method, structure):
    middle = "state" if structure else "Q"
    plan = th.forecast(
        stores(50),
        14,
        structure=structure,
        method=method,
        middle=middle if method == "middle_out" else None,
        quantiles=[0.9],
        paths=50,
    )
    assert_adds_up(plan.to_frame())
    assert (plan.to_frame()["q0.9"] >= plan.to_frame()["actual"]).all()


def test_a_structure_is_labelled_and_free_of_order():
    data = stores(40)
    plan = th.forecast(data, 3, structure=STRUCTURE).to_frame()
    assert plan.iloc[0][["state", "store", "item", "group"]].tolist() == [
        "<all>",
        "<all>",
        "<all>",
        "total",
    ]
    assert plan["group"].nunique() == 6
    shuffled = data.sample(frac=1, random_state=0).iloc[:, ::-1]
    pd.testing.assert_frame_equal(
        th.forecast(th.Panel(shuffled), 3, structure=STRUCTURE, levels=["Y", "M", "Q"]).to_frame(),
        plan,
        rtol=1e-7,
    )


def test_a_tree_of_parents_and_a_model_for_each_level():
    tree = th.Hierarchy.from_parents(
        pd.DataFrame(
            {"child": ["s000", "s001", "mid", "s002"], "parent": ["mid", "mid", "top", "top"]}
        )
    )
    plan = th.forecast(
        MONTHS, 1, levels="M", structure=tree, model={"depth 0": th.Naive(), "default": th.Theta()}
    ).to_frame()
    assert plan["base"][0] == pytest.approx(MONTHS.groupby("ds")["y"].sum().iloc[-1])
    assert plan["forecast"][0] == pytest.approx(plan["forecast"][2:].sum())


def test_late_starters_and_gaps_do_not_dent_the_total():
    y = np.full((4, 48), 100.0) + np.random.default_rng(0).normal(size=(4, 48))
    y[0, :6] = y[1, [30, 45, 47]] = np.nan
    plan = th.forecast(frame(y, shop=list("abcd")), 3, levels="M", structure="shop")
    np.testing.assert_allclose(plan.to_frame()[["forecast", "base"]][:3], 400, rtol=0.03)
    assert "gaps" in set(plan.notes["note"])


@pytest.mark.parametrize("nonnegative", [None, "exact"])
def test_many_leaves_near_zero(nonnegative):
    y = np.random.default_rng(0).poisson(np.linspace(0.4, 0.02, 40), (150, 40))
    data = frame(y, family=np.arange(150) % 5, item=np.arange(150))
    plan = th.forecast(
        data,
        8,
        structure="family/item",
        method="ols",
        nonnegative=nonnegative,
        quantiles=[0.05, 0.95],
        paths=200,
    )
    table, paths = plan.to_frame(), plan.sample(5)
    assert table[["forecast", "q0.05"]].min().min() >= 0 and paths.min() >= 0
    assert (paths % 1 == 0).all() and (table["q0.95"] % 1 == 0).all()
    assert_adds_up(table)
    assert_adds_up(table.assign(forecast=paths[0]))


@pytest.mark.parametrize("seed", range(6))
def test_odd_series_give_a_finite_and_coherent_plan(seed):
    series = [y[-60:] for y in odd_series(seed, 25) if not np.isnan(y[-60:]).all()]
    values = np.array([np.pad(y, (60 - len(y), 0), constant_values=np.nan) for y in series])
    data = frame(values, freq=["MS", "D", "h"][seed % 3], item=np.arange(len(values)))
    plan = th.forecast(
        data, 12, keys="item", structure="item" if seed > 2 else None, quantiles=[0.9], paths=50
    ).to_frame()
    assert np.isfinite(plan[["forecast", "base", "q0.9"]]).all(axis=None)
    assert_adds_up(plan)


@pytest.mark.parametrize("structure", [None, STRUCTURE])
@pytest.mark.parametrize("distribution", ["paths", "gaussian"])
def test_quantiles_cover_at_every_level(structure, distribution):
    data = stores(60, items=40, steady=True)
    result = th.backtest(
        data,
        th.ETS(form="ANN"),
        12,
        windows=2,
        levels="M,Q",
        structure=structure,
        quantiles=[0.1, 0.9],
        distribution=distribution,
        paths=400,
    )
    scores = result.scores("coverage")
    if structure:
        scores = scores[scores["group"].str.contains("item")]
    np.testing.assert_allclose(scores["coverage"], 0.8, atol=0.08)


def test_quantiles_are_not_summed():
    plan = th.forecast(stores(48), 12, structure=STRUCTURE, quantiles=[0.9]).to_frame()
    sums = plan.groupby(["group", "level"])["q0.9"].sum()
    assert sums["total", "Y"] < sums["total", "M"] < sums["state/store/item", "M"]


def pins(*rows):
    return pd.DataFrame(rows, columns=["state", "store", "item", "level", "ds", "forecast"])


@pytest.mark.parametrize("distribution", ["paths", "gaussian"])
def test_pins_are_hit_exactly(distribution):
    data = stores(53)
    free = th.forecast(data, 7, structure=STRUCTURE).to_frame()
    year = free.query("group == 'total' and level == 'Y'").iloc[0]
    target = year["actual"] + 0.7 * (year["forecast"] - year["actual"])
    fixed = pins(
        ("<all>", "<all>", "<all>", "Y", "2023-01-01", target),
        ("A", "a1", "i0", "M", "2023-08-01", 0),
        ("B", None, None, "Q", "2023-07-01", 900),
    )
    plan = th.forecast(
        data,
        7,
        structure=STRUCTURE,
        fixed=fixed,
        quantiles=[0.1, 0.9],
        distribution=distribution,
        paths=100,
    ).to_frame()
    hit = plan.merge(
        fixed.fillna("<all>").astype({"ds": plan["ds"].dtype}), on=list(fixed.columns[:-1])
    )
    for column in ("forecast_x", "q0.1", "q0.9"):
        np.testing.assert_allclose(hit[column], hit["forecast_y"], atol=1e-6)
    assert len(hit) == 3 and plan["forecast"].min() >= 0 and plan["actual"].equals(free["actual"])
    assert_adds_up(plan)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (
            [("A", None, None, "M", "2023-07-01", 10), ("A", "a1", None, "M", "2023-07-01", 20)],
            "cannot all hold.*= 10.*= 20",
        ),
        (
            [("A", None, None, "M", "2023-07-01", 10), ("A", None, None, "M", "2023-07-01", 11)],
            "cannot all hold",
        ),
        ([("A", None, None, "Y", "2023-01-01", 10)], "under its actuals"),
        ([("A", None, None, "M", "2023-01-01", 10)], "not in the plan"),
        ([("Z", None, None, "M", "2023-07-01", 10)], "state='Z'"),
    ],
)
def test_bad_pins_are_named(rows, cause):
    with pytest.raises(th.InputError, match=cause):
        th.forecast(stores(53), 7, structure=STRUCTURE, fixed=pins(*rows))


@pytest.mark.parametrize(("how", "reduce"), [("mean", np.mean), ("last", lambda x: x[-1])])
def test_stocks(how, reduce):
    y = seasonal(0, 52)
    plan = th.forecast(frame(y), 8, how=how).to_frame()
    path = np.append(y[-4:], plan["forecast"][:8])
    np.testing.assert_allclose(
        plan["forecast"][8:], [*map(reduce, path.reshape(4, 3)[1:]), reduce(path)]
    )
    np.testing.assert_allclose(plan["base"], plan["forecast"], rtol=0.15)


@pytest.mark.parametrize("rule", ["mean", "sum", "drop"])
def test_promotions_through_a_structure(rule):
    rng = np.random.default_rng(0)
    promo = 1.0 * (rng.random((3, 314)) < 0.2)
    data = frame(50 + 60 * promo + rng.normal(size=promo.shape), freq="D", item=list("abc")).assign(
        promo=promo.ravel()
    )
    past, future = data[data["ds"] < "2019-10-28"], data[data["ds"] >= "2019-10-28"]
    options = {"structure": "item", "regressors": "promo", "upper_regressors": rule}
    plan = (
        th.forecast(past, 14, future=future.drop(columns="y"), **options)
        .to_frame()
        .query("level == 'D'")
    )
    np.testing.assert_allclose(plan["forecast"][14:], future["y"], rtol=0.1)
    lacking = th.forecast(past, 14, future=future[:-1], **options)
    assert lacking.to_frame().query("level == 'D'")["forecast"].iloc[-1] == pytest.approx(50, 0.05)


@pytest.mark.parametrize("value", [0, 5])
def test_a_structure_that_never_varies(value):
    plan = th.forecast(
        stores(53).assign(y=value), 3, levels="M,Y", structure=STRUCTURE, quantiles=[0.9]
    )
    np.testing.assert_allclose(plan.to_frame()[["forecast", "q0.9"]][:3], 6 * value)


def test_a_plan_pickles():
    plan = th.forecast(stores(40), 3, structure=STRUCTURE)
    copy = pickle.loads(pickle.dumps(plan))
    assert copy.to_frame().equals(plan.to_frame()) and copy.summary().equals(plan.summary())
    np.testing.assert_array_equal(copy.sample(2), plan.sample(2))


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (MONTHS, {"levels": ["W", "M"]}, "'W' is finer"),
        (MONTHS, {"levels": ["fortnight"]}, "not a period"),
        (MONTHS, {"horizon": 0}, "horizon"),
        (MONTHS, {"horizon": "soon"}, "horizon"),
        (MONTHS, {"quantiles": [90]}, "quantile"),
        (MONTHS, {"colour": 1}, "no option 'colour'"),
        (MONTHS, {"model": {"state": th.ETS()}}, "'state'"),
        (MONTHS.rename(columns={"unique_id": "level"}), {}, "'level'"),
        (MONTHS.replace({"unique_id": {"s000": "<all>"}}), {"structure": "unique_id"}, "<all>"),
    ],
)
def test_bad_input(data, options, cause):
    with pytest.raises(th.InputError, match=cause):
        th.forecast(data, **{"horizon": 3} | options)


def test_proportions_without_a_method_that_shares_out_are_refused():
    base = th.base_forecasts(stores(50), 2, structure="state/store", model=th.Naive())
    with pytest.raises(th.InputError, match="proportions= is for method='top_down'"):
        base.reconcile(proportions="recent")
    with pytest.raises(th.InputError, match="middle= is for"):
        th.forecast(stores(50), 2, structure="state/store", method="ols", middle="state")


def test_a_few_weekly_totals_do_not_overrule_steadily_growing_hours():
    hours = np.arange(24 * 30)
    mean = (100 + 0.05 * hours) * (1 + 0.3 * np.sin(2 * np.pi * hours / 24))
    noisy = mean + np.random.default_rng(0).normal(0, 0.5, len(hours))
    sales = pd.Series(noisy, pd.date_range("2024-01-01", periods=len(hours), freq="h"))[:-48]
    plans = [th.forecast(sales, 48, method=method).to_frame() for method in (None, "wls_root")]
    default, root = (np.abs(plan["forecast"][:48] - mean[-48:]).mean() for plan in plans)
    assert default < 0.8 * root
