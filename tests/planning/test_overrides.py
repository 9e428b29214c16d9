"""Overrides keep a plan coherent, hit their values, and move nothing that they do not touch."""

import numpy as np
import pandas as pd
import pytest
from oracles import assert_adds_up, frame, seasonal, stores

import temporal_hts as th

KEYS = ["state", "store", "item"]
NAIVE = th.SeasonalNaive()


@pytest.fixture(scope="module")
def plans():
    options = {"model": NAIVE, "quantiles": [0.1, 0.9], "paths": 100}
    return {
        "crossed": th.forecast(stores(53), 7, structure="(state/store)*item", **options),
        "daily": th.forecast(
            stores(130, "D"), "2M", structure="state/store/item", closed="SUN", **options
        ),
        "flat": th.forecast(stores(53), 7, **options),
    }


def table(*rows):
    return pd.DataFrame(rows, columns=[*KEYS, "level", "ds", "change"])


def value(plan, level, ds, column="forecast", **keys):
    rows = plan.to_frame()
    wanted = dict.fromkeys(plan.keys, "<all>") | keys | {"level": level, "ds": pd.Timestamp(ds)}
    return rows.loc[(rows[list(wanted)] == pd.Series(wanted)).all(axis="columns"), column].item()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["crossed", "daily", "flat"])
def test_any_overrides_keep_the_promises(plans, kind, seed):
    """The targets are rows of another coherent plan, so they can all hold however they nest."""
    plan, rng = plans[kind], np.random.default_rng(seed)
    before = plan.to_frame()
    bottom = (before[KEYS] != "<all>").all(axis="columns") & (before["level"] == before["level"][0])
    cells = before[bottom].assign(rest=lambda x: x["forecast"] * rng.uniform(0.5, 1.6, len(x)))

    def under(row):
        named = ((cells[KEYS] == row[KEYS]) | (row[KEYS] == "<all>")).all(axis="columns")
        return named & cells["ds"].between(row["ds"], row["end"])

    chosen = before[before["forecast"] > 0].sample(rng.integers(1, 9), random_state=seed)
    chosen = chosen[
        ~pd.Series([tuple(under(r)) for _, r in chosen.iterrows()], chosen.index).duplicated()
    ]
    targets = np.array([r["actual"] + cells["rest"][under(r)].sum() for _, r in chosen.iterrows()])
    overrides = chosen[[*KEYS, "level", "ds"]].assign(forecast=np.nan, change=None)
    for (index, row), target, form in zip(chosen.iterrows(), targets, rng.integers(3, size=9)):  # noqa: B905
        entry = [target, target - row["forecast"], f"{100 * (target / row['forecast'] - 1):+.12f}%"]
        overrides.loc[index, "change" if form else "forecast"] = entry[form]
    adjusted = plan.adjust(overrides)
    after, drivers = adjusted.to_frame(), adjusted.explain()

    assert_adds_up(after)
    np.testing.assert_allclose(after["forecast"][chosen.index], targets, rtol=1e-9)
    assert after["statistical"].equals(before["forecast"]) and plan.to_frame().equals(before)
    touched = np.any([under(row) for _, row in chosen.iterrows()], axis=0)
    free = cells.index[~touched | (cells["forecast"] == 0)]
    assert after.loc[free, before.columns].equals(before.loc[free])
    numbers = drivers.select_dtypes("number").drop(columns="forecast")
    np.testing.assert_allclose(numbers.sum(axis="columns"), after["forecast"], atol=1e-7)
    np.testing.assert_allclose(
        drivers["override"], after["forecast"] - before["forecast"], atol=1e-7
    )
    assert (after["forecast"] >= 0).all() and (after["q0.1"] <= after["q0.9"]).all()
    again = plan.adjust(adjusted.overrides).to_frame()
    np.testing.assert_allclose(again["forecast"], after["forecast"], rtol=1e-8)


def test_a_share_moves_all_under_it_alike_and_keeps_its_range(plans):
    plan = plans["crossed"]
    adjusted = plan.adjust(
        table(("A", None, None, "month", "2023-07", "+10%")).assign(reason="fair")
    )
    before, after = plan.to_frame(), adjusted.to_frame()
    under = (after["state"] == "A") & (after["level"] == "M") & (after["ds"] == "2023-07-01")
    for column in ("forecast", "q0.1", "q0.9"):
        np.testing.assert_allclose(after[column][under], 1.1 * before[column][under])
    paths = adjusted.sample(2000)
    np.testing.assert_allclose(paths.mean(axis=0), after["forecast"], rtol=0.02)
    assert (paths.std(axis=0)[under] > 0).all()
    assert adjusted.explain().query("reason == 'fair'")["override"].item() > 0
    assert adjusted.overrides[["asked", "reason"]].to_numpy().tolist() == [["+10%", "fair"]]
    assert len(adjusted.notes) == len(plan.notes)


def test_keys_pick_series_with_no_structure(plans):
    adjusted = plans["flat"].adjust(
        pd.DataFrame(
            [{"item": "i1", "level": "M", "ds": "2023-06", "change": "-20 %", "reason": "rival"}]
        )
    )
    rows = adjusted.to_frame().query("level == 'M'")
    expected = np.where((rows["item"] == "i1") & (rows["ds"] == "2023-06-01"), 0.8, 1.0)
    np.testing.assert_allclose(rows["forecast"] / rows["statistical"], expected)
    drivers = adjusted.explain().query("level == 'M'")
    assert (drivers["reason"] == "rival").equals(drivers["override"] < 0)


def test_later_overrides_build_on_earlier_ones(plans):
    plan = plans["crossed"]
    july = ("M", "2023-07-01")
    first = plan.adjust(table(("A", None, None, *july, "+10%"), ("B", None, None, *july, 5)))
    second = first.adjust(table(("A", None, None, *july, "+10%"), ("B", "b1", "i0", *july, 3)))
    assert value(second, *july, state="A") == pytest.approx(1.21 * value(plan, *july, state="A"))
    assert value(second, *july, state="B") == pytest.approx(5 + value(plan, *july, state="B"))
    assert second.to_frame()["statistical"].equals(plan.to_frame()["forecast"])
    assert len(second.overrides) == 3


def test_changes_for_different_reasons_add_up(plans):
    rows = table(*[("A", None, None, "M", "2023-07", change) for change in (30, "+10%")])
    row = plans["crossed"].adjust(rows.assign(reason=["order", "fair"])).overrides.iloc[0]
    assert row["forecast"] == pytest.approx(1.1 * row["statistical"] + 30)
    assert row["reason"] == "order; fair"


def test_a_budget_still_holds_and_what_it_forces_is_noted():
    data = frame(np.full(48, 100.0))
    budget = pd.DataFrame({"level": ["Q"], "ds": ["2023-01-01"], "forecast": [330]})
    plan = th.forecast(data, 3, levels=["M", "Q"], fixed=budget, model=th.Naive())
    assert "pin" not in set(plan.notes["note"])
    adjusted = plan.adjust(pd.DataFrame({"level": ["M"], "ds": ["2023-01"], "forecast": [250]}))
    np.testing.assert_allclose(adjusted.to_frame()["forecast"], [250, 40, 40, 330])
    np.testing.assert_allclose(adjusted.sample(5)[:, 3], 330)
    assert "pin for the quarter of 2023-01-01 forces what it leaves free 64% below" in " ".join(
        adjusted.notes["detail"]
    )
    replaced = plan.adjust(budget.assign(forecast=360))
    np.testing.assert_allclose(replaced.to_frame()["forecast"], [120, 120, 120, 360])
    late = th.forecast(
        data[:-1],
        1,
        levels=["M", "Q"],
        fixed=budget.assign(ds="2022-10", forecast=400),
        model=th.Naive(),
    )
    assert "100% above" in " ".join(late.notes["detail"])


def test_last_months_file_still_works(plans, tmp_path):
    path = tmp_path / "overrides.csv"
    path.write_text(
        "state;store;level;ds;change\nZ;;M;2023-05;+50%\nA;a1;M;2023-06;+2,5%\nB;;M;2023-06;\n"
    )
    adjusted = plans["crossed"].adjust(path)
    row = adjusted.overrides.iloc[0]
    assert len(adjusted.overrides) == 1 and row["forecast"] == pytest.approx(
        1.025 * row["statistical"]
    )
    assert "1 override is for a period that is over" in " ".join(adjusted.notes["detail"])
    assert "no forecast or change in line 4" in " ".join(adjusted.notes["detail"])
    for lines in ("A,M,2023-05,+50%\n", ""):
        path.write_text(f"state,level,ds,change\n{lines}")
        rows = plans["crossed"].adjust(path).to_frame()
        assert rows["forecast"].equals(rows["statistical"])


def test_a_series_that_sells_nothing_moves_only_if_it_must():
    values = np.vstack([seasonal(0, 36, count=2), np.zeros(36)])
    plan = th.forecast(
        frame(values, part=list("abc")), 3, structure="part", levels=["M", "Q"], model=NAIVE
    )
    rows = [
        {"level": "Q", "ds": "2022-01", "change": "+50%"},
        {"level": "M", "ds": "2022-01", "change": 9},
    ]
    assert (plan.adjust(pd.DataFrame(rows)).to_frame().query("part == 'c'")["forecast"] == 0).all()
    order = pd.DataFrame([{"part": "c", "level": "Q", "ds": "2022-01", "forecast": 30}])
    np.testing.assert_allclose(
        plan.adjust(order).to_frame().query("part == 'c'")["forecast"], [10, 10, 10, 30]
    )
    held = [{"part": part, "level": "M", "ds": "2022-01", "change": 0} for part in "ab"]
    assert value(
        plan.adjust(pd.DataFrame([*held, rows[1]])), "M", "2022-01", part="c"
    ) == pytest.approx(9)


def test_a_percentage_in_a_spreadsheet_is_not_a_tenth_of_a_unit(plans, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in (
        ["state", "level", "ds", "change"],
        ["A", "M", "2023-07", 0.1],
        ["B", "M", "2023-07", 0.5],
    ):
        book.active.append(row)
    book.active["D2"].number_format = "0%"
    book.save(tmp_path / "typed.xlsx")
    assert plans["crossed"].adjust(tmp_path / "typed.xlsx").overrides["asked"].tolist() == [
        "+10%",
        "+0.5",
    ]


JULY = {"state": "A", "level": "M", "ds": "2023-07"}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([JULY], "needs a column 'forecast' or 'change'"),
        ([JULY | {"forecast": 5, "change": 1}], "both a forecast and a change in row 0"),
        ([JULY | {"change": "a lot"}], "'a lot' in column 'change'"),
        ([JULY | {"change": "-150%"}], "no value may be negative"),
        ([JULY | {"change": 1, "state": "Z"}], "state='Z' in row 0, which is not in the plan"),
        ([JULY | {"change": 1, "ds": "2025-07"}], "longer horizon"),
        ([JULY | {"change": 1, "level": "2M"}], "has level '2M'"),
        ([JULY | {"change": 1, "level": None}], "no level in row 0"),
        ([JULY | {"change": 1, "shop": "a1"}], "Column 'shop' of overrides seems to pick series"),
        ([JULY | {"change": 1}] * 2, "2 rows for series"),
        ([JULY | {"forecast": 1}, JULY | {"forecast": 2}], "2 rows for series"),
        ([JULY | {"forecast": 1}, JULY | {"forecast": 2, "store": "a1"}], "cannot all hold"),
        ([JULY | {"forecast": 1, "level": "Y"}], "under its actuals"),
    ],
)
def test_bad_overrides_are_named(plans, rows, cause):
    with pytest.raises(th.InputError, match=cause):
        plans["crossed"].adjust(pd.DataFrame(rows))


def test_a_forgotten_key_is_not_taken_for_the_total(plans):
    with pytest.raises(th.InputError, match="no key in row 0"):
        plans["flat"].adjust(pd.DataFrame([JULY | {"state": None, "forecast": 5}]))
    total = (
        plans["flat"].adjust(pd.DataFrame([JULY | {"state": "<all>", "forecast": 5}])).to_frame()
    )
    assert total["forecast"][total["end"] == "2023-07-01"].sum() == pytest.approx(5)


def test_a_pin_or_override_on_one_cell_forces_nothing():
    row = pd.DataFrame({"level": ["M"], "ds": ["2023-01"], "forecast": [250]})
    plan = th.forecast(frame(np.full(48, 100.0)), 3, levels="M", fixed=row, model=th.Naive())
    assert not {"pin", "override"} & set(plan.adjust(row.assign(ds="2023-02")).notes["note"])


def test_a_numbered_key_that_was_saved_with_a_decimal_point(tmp_path):
    data = frame(np.full((2, 48), 100.0), store=[7, 8], item=["a", "b"])
    rows = {"store": [8, None], "item": ["b", "a"], "level": "M", "ds": "2023-01", "change": [5, 9]}
    pd.DataFrame(rows).to_csv(tmp_path / "changes.csv", index=False)  # which writes 8.0
    plan = th.forecast(data, 1, keys=["store", "item"], levels="M", model=th.Naive())
    assert plan.adjust(tmp_path / "changes.csv").to_frame()["forecast"].tolist() == [109, 105]
