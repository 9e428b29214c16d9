"""The workbook shows the plan's own numbers, and what is typed into it comes back."""

from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from oracles import frame, seasonal, stores

import temporal_hts as th

NAIVE = th.SeasonalNaive()
DATA = stores(53).replace({"i0": "007", "i1": "=1+1"})
DATA["price"] = np.where(DATA["item"] == "007", 2.0, 5.0)
FAIR = {"state": "A", "level": "M", "ds": "2023-07", "change": "+10%", "reason": "=fair"}


@pytest.fixture(scope="module")
def plan():
    plan = th.forecast(DATA, 7, structure="state/store/item", model=NAIVE)
    return plan.adjust(pd.DataFrame([FAIR]))


@pytest.fixture
def path(plan, tmp_path):
    plan.to_excel(tmp_path / "plan.xlsx", price="price")
    return tmp_path / "plan.xlsx"


def level_sheet(path, name):
    return pd.read_excel(path, name, header=3, dtype={"item": str}).replace("(all)", "<all>")


def cell(sheet, title, *keys):
    column = [own.value for own in sheet[4]].index(title)
    rows = sheet.iter_rows(min_row=5)
    return next(row[column] for row in rows if tuple(own.value for own in row[: len(keys)]) == keys)


def test_the_sheets_hold_the_plan_last_year_and_revenue(plan, path):
    keys, rows = ["state", "store", "item"], plan.to_frame()
    months = level_sheet(path, "Months").set_index(keys)
    for date, own in rows[rows["level"] == "M"].groupby("ds"):
        expected = own.set_index(keys)["forecast"]
        np.testing.assert_allclose(months.loc[expected.index, f"{date:%b %Y}"], expected)
    sales = DATA.groupby("ds")["y"].sum()
    total = months.iloc[0]
    assert (total["May 2023"], total["Jul 2022"]) == pytest.approx(
        sales[["2023-05-01", "2022-07-01"]]
    )
    assert total["Change"] == pytest.approx(total["Total"] / sales["2022-06":"2022-12"].sum() - 1)
    assert [" ".join(own).count("<all>") for own in months.index[:6]] == [3, 2, 1, 0, 0, 1]
    items = rows[(rows["level"] == "M") & (rows["item"] != "<all>")]
    revenue = (items["forecast"] * items["item"].map({"007": 2, "=1+1": 5})).sum()
    assert level_sheet(path, "Months, revenue")["Total"][0] == pytest.approx(revenue)
    assert pd.read_excel(path, "Summary")["Revenue"].sum() == pytest.approx(revenue)


def test_it_is_formatted_and_text_stays_text(path):
    book = openpyxl.load_workbook(path)
    months = book["Months"]
    forecast = cell(months, "Jun 2023", "A", "a1", "007")
    assert months.freeze_panes == "D5" and forecast.number_format == "#,##0"
    assert cell(months, "May 2023", "A", "a1", "007").fill != forecast.fill
    assert (
        cell(months, "Jul 2023", "A", "(all)").fill != cell(months, "Jun 2023", "A", "(all)").fill
    )
    assert cell(months, "Jun 2023", "A", "(all)").font.bold and not forecast.font.bold
    assert {own.data_type for sheet in book for row in sheet for own in row} <= {"s", "n", "d"}


def test_an_untouched_workbook_changes_nothing(plan, path):
    for start in (plan, plan.unadjusted):
        pd.testing.assert_frame_equal(start.adjust(path).to_frame(), plan.to_frame())
    later = pd.concat([DATA, DATA[DATA["ds"] == "2023-05-01"].assign(ds=pd.Timestamp("2023-06"))])
    pd.testing.assert_frame_equal(th.review(path, later).scores(), th.review(plan, later).scores())


def test_what_is_typed_is_read_back(plan, path):
    book = openpyxl.load_workbook(path)
    book["Overrides"].append(["B", None, None, "M", datetime(2023, 8, 15), None, 0.2, "listed"])
    book["Overrides"]["G3"].number_format = "0%"
    months = book["Months"]
    cell(months, "Sep 2023", "A", "a2", "007").value = 500
    cell(months, "Reason", "A", "a2", "007").value = "typed"
    cell(months, "Jul 2023", "A", "(all)").value = "-50%"
    months.insert_cols(4)
    months.insert_rows(1)
    book.save(path)
    found = plan.adjust(path).overrides.set_index("reason")
    assert len(found) == 3 and found.loc["typed", "forecast"] == 500
    np.testing.assert_allclose(
        (found["forecast"] / found["statistical"])[["listed", ""]], [1.2, 0.55]
    )
    next_month = pd.concat(
        [
            DATA,
            *(
                DATA[DATA["ds"] == "2023-05-01"].assign(ds=pd.Timestamp(ds))
                for ds in ("2023-06", "2023-07")
            ),
        ]
    )
    later = th.forecast(next_month, 3, structure="state/store/item", model=NAIVE).adjust(path)
    assert set(later.overrides["reason"]) == {"listed", "typed"}


def test_a_share_typed_as_a_bare_number_is_refused(plan, path):
    book = openpyxl.load_workbook(path)
    cell(book["Months"], "Sep 2023", "B", "(all)").value = 0.1
    book.save(path)
    with pytest.raises(th.InputError, match=r"sheet Months, under Sep 2023 has 0\.1 in place of"):
        plan.adjust(path)


@pytest.mark.parametrize(
    "data",
    [
        frame(seasonal(0, 40)),
        frame(seasonal(0, 120, 7, count=2), freq="D"),
        frame(seasonal(0, 120, 52), freq="W-SUN"),
        frame(seasonal(0, 600, 24), freq="h").assign(ds=lambda x: x["ds"].dt.tz_localize("CET")),
        frame(seasonal(0, 40)).assign(ds=lambda x: x["ds"].dt.to_period("M")),
        seasonal(0, 30, count=2),
    ],
)
def test_any_plan_makes_the_round_trip(data, tmp_path):
    plan = th.forecast(data, 26, model=NAIVE)
    plan.report(tmp_path / "plan.html")
    plan.to_excel(path := tmp_path / "plan.xlsx", price=2)
    book = openpyxl.load_workbook(path)
    sheet = book.worksheets[1]
    column = next(own.column for own in sheet[3] if str(own.value).startswith("Plan"))
    target = sheet.cell(5, column).value = 2 * sheet.cell(5, column).value
    book.save(path)
    adjusted = plan.adjust(path)
    assert adjusted.overrides["forecast"].tolist() == pytest.approx([target])
    assert adjusted.overrides["statistical"].tolist() == pytest.approx([target / 2])
    adjusted.to_excel(path)
    pd.testing.assert_frame_equal(plan.adjust(path).to_frame(), adjusted.to_frame())


@pytest.mark.parametrize(
    ("price", "cause"),
    [
        ("cost", "no number, column or file"),
        (pd.DataFrame({"item": ["007"], "price": [1]}), "item='=1\\+1' has no price"),
        (pd.DataFrame({"state": ["A", "A"], "price": [1, 2]}), "two values for series state='A'"),
        ({"007": 1}, "index of price must be named"),
        (-1, "negative price"),
    ],
)
def test_a_bad_price_is_named(plan, tmp_path, price, cause):
    with pytest.raises(th.InputError, match=cause):
        plan.to_excel(tmp_path / "plan.xlsx", price)
    assert not list(tmp_path.iterdir())


def test_numbered_parts_keep_their_digits(tmp_path):
    for numbers in ([100234, 100235], [2**60 + 1, 7]):
        plan = th.stock_plan(frame(np.ones((2, 24)), part=numbers), 1, price=1, keys="part")
        plan.to_excel(tmp_path / "stock.xlsx")
        plan.report(tmp_path / "stock.html")
        cells = openpyxl.load_workbook(tmp_path / "stock.xlsx")["Parts"]["A"][1:]
        assert {str(cell.value) for cell in cells} == set(map(str, numbers))
        assert "," not in cells[0].number_format
        assert f">{numbers[0]}<" in (tmp_path / "stock.html").read_text("utf-8")


def test_a_history_that_was_lent_is_not_shown_as_sales(tmp_path):
    life = pd.DataFrame({"item": ["new"], "like": "old"})
    plan = th.forecast(frame(np.full((1, 24), 10.0), item=["old"]), 3, lifecycle=life, model=NAIVE)
    plan.to_excel(tmp_path / "plan.xlsx")
    summary = pd.read_excel(tmp_path / "plan.xlsx", "Summary")
    assert summary["Plan"].tolist() == pytest.approx([20] * 3)
    assert summary["Last year"].tolist() == [10] * 3
