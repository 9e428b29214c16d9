"""A review's figures against plain pandas, from every form in which a plan is kept."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracles import frame, seasonal, stores

import temporal_hts as th
from temporal_hts.cli.main import main

STORED = Path(__file__).parent / "plans_0.1.0"  # as release 0.1.0 wrote them, from synthetic data
SALES = pd.read_csv(Path(__file__).parents[2] / "examples/synthetic_sales.csv", parse_dates=["ds"])
NAIVE = th.SeasonalNaive()


def plain_rows(plan, data, keys, step):
    """The plan's rows that are over, each with the sum of its rows of data, and last year's."""
    rows = plan[plan["end"] <= data["ds"].max()].copy()
    origin = plan["ds"].iloc[0]
    for index, row in rows.iterrows():
        own = data
        for key in keys:
            own = own if row[key] == "<all>" else own[own[key] == row[key]]
        sales = own.groupby("ds")["y"].sum()
        back = pd.DateOffset(years=1) if row["level"] in "MQY" else pd.Timedelta(weeks=52)
        if row["level"] == "D":
            back = pd.Timedelta(weeks=(row["ds"] - origin).days // 7 + 1)
        rows.loc[index, "y"] = sales[row["ds"] : row["end"]].sum()
        rows.loc[index, "naive"] = (
            sales[row["ds"] : origin - step].sum()
            + sales[max(row["ds"], origin) - back : row["end"] + step - back - step].sum()
        )
    return rows


def assert_plain(result, plan, data, keys, step):
    rows = plain_rows(plan, data, keys, step)
    by = [name for name in ("group", "level") if name in rows]
    scores = result.scores().set_index(by)
    assert len(scores) == rows.groupby(by).ngroups > 0
    for name, own in rows.groupby(by if len(by) > 1 else by[0]):
        y, row = own["y"], scores.loc[name]
        wape, statistical, naive = (
            (own.get(column, own["forecast"]) - y).abs().sum() / y.sum()
            for column in ("forecast", "statistical", "naive")
        )
        assert row["wape"] == pytest.approx(wape)
        assert row["bias"] == pytest.approx(own["forecast"].sum() / y.sum() - 1)
        assert row["model_value_added"] == pytest.approx(naive - statistical)
        assert row["override_value_added"] == pytest.approx(statistical - wape)
        if "q0.1" in own:
            assert row["coverage"] == pytest.approx(y.between(own["q0.1"], own["q0.9"]).mean())


@pytest.mark.parametrize("seed", range(2))
def test_monthly_scores_equal_plain_pandas(seed):
    rng, data = np.random.default_rng(seed), stores(50, items=1)
    cut = data["ds"].unique()[rng.integers(40, 47)]
    plan = th.forecast(
        data[data["ds"] < cut], 9, structure="(state/store)*item", model=NAIVE, quantiles=[0.1, 0.9]
    ).to_frame()
    plan["statistical"] = plan["forecast"] * rng.uniform(0.8, 1.2, len(plan))
    shuffled = data.sample(frac=1, random_state=seed)
    step = pd.DateOffset(months=1)
    assert_plain(th.review(plan, shuffled), plan, data, ["state", "store", "item"], step)


def test_daily_scores_equal_plain_pandas():
    data = frame(seasonal(2, 500, 7, count=2), freq="D")
    plan = th.forecast(data[data["ds"] < "2020-03-12"], "3M", model=NAIVE)
    assert_plain(th.review(plan, data), plan.to_frame(), data, ["unique_id"], pd.Timedelta(days=1))


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet"])
def test_plans_of_the_first_release_are_read(kind):
    data = SALES.replace({"N1": "007", "N2": "=N2"})
    plan, result = (
        pd.read_parquet(STORED / "plan.parquet"),
        th.review(STORED / f"plan.{kind}", data),
    )
    assert_plain(result, plan, data, ["state", "store"], pd.DateOffset(months=1))
    assert {"007", "=N2"} < set(result.to_frame()["store"]) and result.notes["store"].isna().all()


def test_a_table_that_a_reader_has_rearranged():
    data, plan = SALES.replace({"N1": "007", "N2": "=N2"}), pd.read_parquet(STORED / "plan.parquet")
    expected = th.review(plan, data).scores()
    for table in (plan[sorted(plan)], plan.rename(columns=str.upper), plan.assign(remark="seen")):
        pd.testing.assert_frame_equal(th.review(table, data).scores(), expected)


@pytest.mark.parametrize("absent", [None, "zero"])
def test_a_key_that_the_plan_spells_otherwise_is_never_passed_over(absent):
    plan = th.forecast(SALES[SALES["ds"] < "2025-03"], 2, model=NAIVE).to_frame()
    one_row = plan.assign(store=plan["store"].mask(plan.index == 0, "n1"))
    for table in (one_row, plan.replace("N1", "N-1"), plan.replace("N1", "0N1")):
        with pytest.raises(th.InputError, match="where the actuals have 'N1'"):
            th.review(table, SALES, absent=absent)
    with pytest.raises(th.InputError, match="The previous plan has store='n1'"):
        th.review(plan, SALES, previous=one_row, absent=absent)
    with pytest.warns(th.DataWarning, match="check the keys.*'Nord'.*'N1'"):
        th.review(plan.replace("N1", "Nord"), SALES, absent=absent)
    both = pd.concat([plan, plan[plan["store"] == "N1"].replace("N1", "N-1")])
    assert len(th.review(both, SALES, absent=absent).scores())


@pytest.fixture(scope="module", params=[None, "state/store/item"])
def table(request):
    options = {"structure": request.param, "model": NAIVE, "quantiles": [0.1, 0.9]}
    plan = th.forecast(SALES[SALES["ds"] < "2025"], 3, **options)
    return plan.to_frame().astype(dict.fromkeys(["state", "store", "item", "level"], str))


def edited(table, column, value):
    """With one cell changed, in the first row of a bottom series."""
    return table.assign(**{column: table[column].mask(table.index == len(table) - 4, value)})


@pytest.mark.parametrize("absent", [None, "zero"])
def test_a_row_that_strayed_from_its_series_is_refused(table, absent):
    with pytest.raises(th.InputError, match=r"store='Sl'.*just where it has none for.*store='S1'"):
        th.review(edited(table, "store", "Sl"), SALES, absent=absent)


@pytest.mark.parametrize("absent", ["missing", "zero"])
def test_a_key_that_the_actuals_respell_later_is_never_passed_over(table, absent):
    def renamed(name):
        later = (SALES["store"] == "N1") & (SALES["ds"] >= "2025-03")
        return SALES.assign(store=SALES["store"].mask(later, name))

    with pytest.raises(th.InputError, match=r"a new series.*'n1'.*the plan has.*'N1'"):
        th.review(table, renamed("n1"), absent=absent)
    with pytest.warns(th.DataWarning, match="store='N1' stopped selling just as 'Nord'"):
        th.review(table, renamed("Nord"), absent=absent)
    with pytest.warns(th.DataWarning, match=r"a previous plan has.*'Nord'.*lacks.*'N1'"):
        th.review(table, SALES, previous=table.replace("N1", "Nord"), absent=absent)


def test_a_catalogue_whose_codes_differ_only_in_punctuation_may_gain_another():
    data = frame(np.ones((3, 12)), part=["10.5", "105", "1.05"])
    data = data[(data["part"] != "1.05") | (data["ds"] >= "2019-11")]
    plan = th.forecast(data[data["ds"] < "2019-10"], 3, levels="M", model=th.Naive())
    assert th.review(plan, data).scores()["series"].tolist() == [2]


@pytest.mark.filterwarnings("error")
def test_a_launch_is_no_sign_of_a_new_name(table):
    launch = SALES[(SALES["store"] == "N1") & (SALES["ds"] >= "2025-03")].assign(store="N3")
    result = th.review(table, pd.concat([SALES, launch]))
    pd.testing.assert_frame_equal(result.scores(), th.review(table, SALES).scores())


def test_blank_cells_and_rows_that_were_cut(table):
    expected = th.review(table, SALES).scores()
    with pytest.raises(th.InputError, match=f"no forecast in row {len(table) - 4}"):
        th.review(edited(table, "forecast", np.nan), SALES)
    with pytest.warns(th.DataWarning, match="1 period is not scored, as the plan's table has no"):
        th.review(table.drop(len(table) - 4), SALES)
    typed = edited(table.assign(statistical=table["forecast"]), "statistical", np.nan)
    for same in (typed, edited(table, "actual", np.nan), edited(table, "level", "m")):
        pd.testing.assert_frame_equal(th.review(same, SALES).scores(), expected)
    unranged = th.review(edited(table, "q0.1", np.nan), SALES).scores()
    assert unranged["wape"].equals(expected["wape"]) and unranged["coverage"].notna().all()


@pytest.mark.parametrize("kind", ["frame", "xlsx"])
def test_totals_that_a_reader_added_are_left_out(table, kind, tmp_path):
    by_period = table.groupby(["level", "ds", "end"], as_index=False)["forecast"].sum()
    whole, expected = pd.DataFrame({"forecast": [1e4]}), th.review(table, SALES).scores()
    for rows in (
        whole,
        whole.assign(state="Grand total"),
        whole.assign(level="Total"),
        by_period.assign(state="North total"),
        by_period.assign(state="Total", store="Total", item="Total"),
    ):
        plan = pd.concat([table, rows], ignore_index=True)
        if kind != "frame":
            th.write(plan, plan := tmp_path / f"plan.{kind}")
        result = th.review(plan, SALES, absent="zero")
        pd.testing.assert_frame_equal(result.scores(), expected)
        assert "totals" in set(result.notes["note"])


def test_the_new_periods_are_enough():
    plan = th.forecast(SALES[SALES["ds"] < "2025-03"], 6, model=NAIVE)
    to_march = SALES[SALES["ds"] <= "2025-03-01"]
    whole, new = (
        th.review(plan, to_march),
        th.review(plan, to_march[to_march["ds"] == "2025-03-01"]),
    )
    assert list(new.scores()["level"]) == ["M", "Q"]
    np.testing.assert_allclose(new.scores()["wape"], whole.scores()["wape"])
    assert new.scores()["model_value_added"].isna().all()
    assert new.notes["detail"].str.contains("no naive forecast").any()


def test_finer_actuals_are_summed_and_show_the_open_month():
    days = frame(np.full(365 + 70, 10.0), freq="D")
    days.loc[days["ds"] >= "2020-03-01", "y"] = 12.0
    plan = pd.DataFrame({"level": "M", "ds": pd.to_datetime(["2020-02", "2020-03"])})
    result = th.review(plan.assign(end=plan["ds"], forecast=[300.0, 310.0]), days)
    assert result.to_frame()["actual"].tolist() == [290]
    row = result.progress().iloc[0]
    assert (row["to_date"], row["planned_to_date"], row["outlook"]) == pytest.approx(
        (120, 100, 330)
    )
    assert row["pace"] == pytest.approx(0.2)


def test_coarser_actuals_score_only_whole_periods():
    days = frame(seasonal(0, 365 + 91, 7), freq="D")
    plan = th.forecast(days[days["ds"] < "2020"], "3M", model=NAIVE)
    months = days.resample("MS", on="ds").sum().reset_index()
    scores = th.review(plan, months).scores()
    assert list(scores["level"]) == ["M"]
    assert scores["wape"][0] == pytest.approx(th.review(plan, days).scores()["wape"].iloc[-1])


def test_the_open_month_follows_the_shape_of_the_days():
    days = frame(np.tile([1.0, 1, 1, 1, 1, 20, 0], 62), freq="D")
    plan = th.forecast(days[days["ds"] < "2020-02-20"], "2M", model=NAIVE, levels=["D", "M"])
    row = th.review(plan, days).progress().iloc[0]
    assert row["to_date"] == days["y"][days["ds"] >= "2020-03"].sum()
    assert row["planned_to_date"] == pytest.approx(row["to_date"], rel=0.05)


@pytest.mark.parametrize(("freq", "periods"), [("W-MON", False), ("W-SUN", False), ("W", True)])
def test_months_cut_through_weeks(freq, periods, tmp_path):
    weeks = frame(np.full(130, 70.0), freq=freq)
    weeks["ds"] = weeks["ds"].dt.to_period(freq) if periods else weeks["ds"]
    th.write(th.forecast(weeks[:110], 15, model=th.Naive()).to_frame(), tmp_path / "plan.csv")
    rows = th.review(tmp_path / "plan.csv", weeks).to_frame()
    months = rows[rows["level"] == "M"]
    np.testing.assert_allclose(months["actual"], [280, 310, 300])
    np.testing.assert_allclose(rows["error"], 0, atol=1e-3)


def test_a_file_with_the_hour_that_clocks_repeat(tmp_path):
    hours = frame(seasonal(0, 24 * 9, 24), pd.Timestamp("2019-10-20", tz="CET"), "h")
    plan = th.forecast(hours[: 24 * 6], 49, levels=["h", "D"], model=NAIVE)
    th.write(plan.to_frame(), tmp_path / "plan.csv")
    stored, kept = th.review(tmp_path / "plan.csv", hours).scores(), th.review(plan, hours).scores()
    assert stored["periods"].tolist() == [48, 2] and kept["periods"].tolist() == [49, 2]
    assert stored["actual"][1] == pytest.approx(hours["y"][24 * 6 : 24 * 8 + 1].sum())


@pytest.mark.parametrize("how", ["mean", "last"])
def test_stocks_are_not_summed(how):
    data = frame(seasonal(0, 48))
    plan = th.forecast(data[:42], 6, levels=["M", "Q"], how=how, model=NAIVE).to_frame()
    expected = data[42:].resample("QS", on="ds")["y"].agg(how)
    np.testing.assert_allclose(th.review(plan, data).to_frame()["actual"][6:], expected)


def test_a_closed_day_leaves_its_month_in_but_a_lost_month_is_not_zero():
    days = frame(seasonal(0, 365 + 60, 7, count=2), freq="D")
    plan = th.forecast(days[days["ds"] < "2020"], "2M", levels=["D", "M"], model=NAIVE)
    lost = (days["unique_id"] == "s001") & days["ds"].between("2020-02-03", "2020-02-20")
    kept = days[(days["ds"] != "2020-01-06") & ~lost]
    result = th.review(plan, kept, absent="missing")
    months = result.to_frame().query("level == 'M'")
    expected = kept[kept["ds"] >= "2020"].groupby(["unique_id", kept["ds"].dt.month])["y"].sum()
    np.testing.assert_allclose(months["actual"], expected[:3])
    assert "no series has a value on 2020-01-06" in " ".join(result.notes["detail"])


def test_series_that_only_one_side_has():
    plan = th.forecast(SALES[SALES["ds"] < "2025-05"], 1, structure="store", model=NAIVE)
    renamed = SALES[SALES["ds"] == "2025-05-01"].replace({"N2": "N3"})
    result = th.review(plan, renamed)
    assert set(result.to_frame()["store"]) == {"N1", "S1"}
    assert "store='N3'" in " ".join(result.notes["detail"])
    zero = th.review(plan, renamed, absent="zero").to_frame().set_index("store")["actual"]
    assert zero["N2"] == 0 and zero["<all>"] == renamed["y"][renamed["store"] != "N3"].sum()


def test_a_table_cut_to_its_totals_is_scored_on_all_the_data():
    plan = th.forecast(SALES[SALES["ds"] < "2025-05"], 1, structure="store", model=NAIVE).to_frame()
    totals = th.review(plan[plan["group"] == "total"], SALES).to_frame()
    assert totals["actual"].tolist() == [SALES["y"][SALES["ds"] == "2025-05-01"].sum()]


def test_a_tree_needs_its_structure():
    tree = pd.DataFrame({"child": ["N1", "N2", "S1", "N"], "parent": ["N", "N", "top", "top"]})
    tree = th.Hierarchy.from_parents(tree)
    plan = th.forecast(SALES[SALES["ds"] < "2025-05"], 1, keys="store", structure=tree, model=NAIVE)
    data = SALES.rename(columns={"store": plan.keys.columns[0]})
    assert len(th.review(plan.to_frame(), data).to_frame()) == 3
    for result in (th.review(plan, data), th.review(plan.to_frame(), data, structure=tree)):
        assert result.to_frame()["actual"][0] == SALES["y"][SALES["ds"] == "2025-05-01"].sum()


def test_periods_that_are_only_counted():
    values = seasonal(0, 30, 6, count=2)
    plan = th.forecast(values[:, :24], 6, levels=[1, 3], season_length=6, model=NAIVE)
    rows = th.review(plan, values).to_frame().query("level == '1'")
    np.testing.assert_allclose(rows["actual"], values[:, 24:].ravel())
    np.testing.assert_allclose(rows["naive"], values[:, 18:24].ravel())


def flat_plan(start, forecasts):
    table = frame(np.array(forecasts)[:, None].repeat(4, axis=1), start, part=list("abcdef"))
    table = table.assign(level="M", end=table["ds"], forecast=table.pop("y"))
    return table.assign(**{"q0.1": 0.7 * table["forecast"], "q0.9": 1.3 * table["forecast"]})


def test_exceptions_are_found_and_ranked():
    values = np.tile([101.0, 99.0], (6, 14))[:, :27]
    values[1, -1], values[2, -3:], values[3, -2:] = 400, 80, 0
    values[5] = np.arange(27) % 4 == 3  # sparse, so that three zeros are nothing new
    data = frame(values, part=list("abcdef")).assign(price=lambda x: 1 + 49 * (x["part"] == "c"))
    plans = [flat_plan(f"2021-0{month}", [100, 100, 100, 100, 100, 0.25]) for month in (1, 2, 3)]
    plans[2].loc[plans[2]["part"] == "e", ["forecast", "q0.9"]] *= 1.2
    result = th.review(plans[2], data, previous=plans[:2])
    found = result.exceptions().query("units > 1")[["part", "exception", "units"]]
    assert found.to_numpy().tolist() == [
        ["b", "outside range", 300],
        ["d", "silent", 100],
        ["c", "biased", 60],
        ["e", "revised", 60],
    ]
    assert (
        th.review(plans[2], data, previous=plans[:2], price="price").exceptions()["money"][0]
        == 3000
    )
    changes = result.changes()
    assert len(changes) == 18 and changes["change"].sum() == pytest.approx(60)
    assert (
        th.review(plans[0], frame(np.full((6, 27), 0.0), part=list("abcdef")))
        .scores()["wape"]
        .isna()
        .all()
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda plan: plan.drop(columns="end"), "no column 'end'"),
        (lambda plan: pd.concat([plan, plan[:1]]), "two rows for one series"),
        (lambda plan: plan.assign(part=plan["part"] + "x"), "none of the plan's series"),
        (lambda plan: plan.rename(columns={"part": "sku"}), "no key column 'sku'"),
        (lambda plan: plan.assign(forecast="many"), "'many' in column 'forecast'"),
    ],
)
def test_a_wrong_table_is_refused(change, cause):
    with pytest.raises(th.InputError, match=cause):
        th.review(
            change(flat_plan("2021-01", [1] * 6)), frame(np.ones((6, 27)), part=list("abcdef"))
        )


def test_nothing_is_over_yet():
    result = th.review(th.forecast(SALES, 3, model=NAIVE), SALES)
    assert result.scores().empty and result.to_frame().empty and result.exceptions().empty
    assert "no period of the plan can be scored yet" in " ".join(result.notes["detail"])
    with pytest.raises(th.InputError, match="previous="):
        result.changes()


@pytest.mark.parametrize("show", ["scores", "exceptions", "progress", "changes", "periods"])
def test_the_command(show, tmp_path):
    SALES.replace({"N1": "007", "N2": "=N2"}).to_csv(data := tmp_path / "sales.csv", index=False)
    words = [
        "review",
        STORED / "plan.xlsx",
        data,
        "--previous",
        STORED / "plan.csv",
        "--show",
        show,
    ]
    words += ["--report", tmp_path / "review.html", "--out", tmp_path / "out.parquet"]
    assert CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).exit_code == 0
    result = th.review(STORED / "plan.xlsx", data, previous=STORED / "plan.csv")
    expected = getattr(result, "to_frame" if show == "periods" else show)()
    assert len(expected) and pd.read_parquet(tmp_path / "out.parquet").shape == expected.shape
