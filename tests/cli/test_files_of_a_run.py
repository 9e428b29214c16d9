"""Outputs are checked before the work, and all doubts about the inputs come in one message."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, table

import temporal_hts as th
from temporal_hts.apportioning.shares import Shares
from temporal_hts.cli import run as runs
from temporal_hts.io import output

MONTHS = pd.date_range("2022-01-01", periods=24, freq="MS")
SALES = pd.DataFrame(
    {"shop": shop, "item": item, "ds": month, "y": 20 + (7 * n + len(item)) % 9}
    for shop in ("Genève", "Basel")
    for item in ("tea", "coffee", "cocoa")
    for n, month in enumerate(MONTHS)
)
BACKTEST = "backtest sales.csv -H 3 --windows 2 --models naive,seasonalnaive"
JOBS = [
    "forecast sales.csv -H 3 --model naive --out",
    "forecast sales.csv -H 3 --model naive --explain",
    f"{BACKTEST} --show forecasts --out",
    f"{BACKTEST} --show forecasts --structure shop/item --levels M --methods base,ols --out",
    f"{BACKTEST} --by item,step,cutoff --out",
    "reorder sales.csv --lead-time 1 --model naive --out",
    "stock sales.csv --lead-time 1 --price 2 --model naive --structure shop/item --at shop --out",
    "reconcile nodes.csv --structure shop/item --out",
    "reconcile nodes.csv --structure shop/item --covariance-out",
    "apportion totals.csv --history sales.csv --by item --method recent --out",
    "review nodes.csv sales.csv --show periods --report page.html --out",
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    th.write(SALES, "sales.csv")
    earlier = SALES[SALES["ds"] < MONTHS[-2]]
    plan = th.forecast(earlier, 2, model=th.Naive(), levels="M", structure="shop/item")
    th.write(plan.to_frame(), "nodes.csv")
    th.write(
        pd.DataFrame({"shop": ["Basel", "Genève"], "ds": "2024-01", "forecast": 9}), "totals.csv"
    )


def shorten_worksheets(monkeypatch, rows):
    for module in (output, runs):
        monkeypatch.setattr(module, "EXCEL_ROWS", rows)


@pytest.mark.parametrize("job", JOBS)
def test_outputs_are_checked_before_the_work(job, monkeypatch):
    run(f"{job} result.csv")
    Path("page.html").unlink(missing_ok=True)
    rows = len(pd.read_csv("result.csv"))
    shorten_worksheets(monkeypatch, rows - 1)
    for owner, work in ((th.Naive, "estimate"), (Shares, "__init__"), (th, "reconcile")):
        monkeypatch.setattr(owner, work, lambda *_, **__: pytest.fail("the work began"))
    assert f"{rows} rows do not fit" in run(f"{job} result.xlsx", 2).stderr
    assert "folder does not exist" in run(f"{job} none/result.csv", 2).stderr
    assert not Path("page.html").exists()


def test_a_workbook_that_would_be_too_wide_is_refused():
    hours = pd.DataFrame({"ds": pd.date_range("2024", periods=48, freq="h"), "y": 1})
    th.write(hours, "hours.csv")
    assert "columns do not fit" in run("forecast hours.csv -H 17000 --workbook w.xlsx", 2).stderr


def test_a_table_whose_length_only_the_work_shows_goes_on_in_further_worksheets(monkeypatch):
    th.write(SALES.assign(y=SALES["y"].mask(SALES["ds"] == MONTHS[5])), "gaps.csv")
    job = "forecast gaps.csv -H 1 --model naive --notes"
    run(f"{job} notes.csv")
    shorten_worksheets(monkeypatch, 4)
    assert "more than one worksheet" in run(f"{job} notes.xlsx").stderr
    sheets = pd.read_excel("notes.xlsx", sheet_name=None).values()
    assert list(pd.concat(sheets)["detail"]) == list(pd.read_csv("notes.csv")["detail"])


def test_a_file_of_prices_or_of_periods_to_ignore_is_not_overwritten():
    for job in ("review nodes.csv sales.csv --price", "reorder sales.csv --lead-time 1 --ignore"):
        assert "already an input" in run(f"{job} totals.csv --out totals.csv", 2).stderr


DOUBTFUL = SALES.rename(columns={"y": "qty"}).assign(sales=2.5)


@pytest.mark.parametrize(
    "job",
    [
        "forecast {} -H 2 --model naive",
        "backtest {} -H 2 --models naive",
        "reorder {} --lead-time 1 --model naive",
        "review nodes.csv {}",
        "apportion old_totals.csv --history {} --by item --method recent",
        "forecast doubtful.csv -H 2 --model naive --ignore old_totals.csv",
    ],
)
def test_the_encoding_is_asked_with_the_other_doubts(job):
    DOUBTFUL.to_csv("old.csv", index=False, encoding="cp1252")
    DOUBTFUL[DOUBTFUL["shop"] == "Basel"].assign(shop="Bern").to_csv("doubtful.csv", index=False)
    pd.read_csv("totals.csv").to_csv("old_totals.csv", index=False, encoding="cp1252")
    message = run(job.format("old.csv"), 2).stderr
    assert "2 things" in message and message.endswith("--encoding cp1252 --value qty\n")
    if "{}" in job:
        mended = table(message.splitlines()[-1].strip().removeprefix("temporal-hts "))
        assert mended.equals(table(job.format("sales.csv").replace("old_", "")))


def test_the_sheet_is_asked_with_the_other_doubts():
    with pd.ExcelWriter("book.xlsx") as book:
        SALES.head(3).to_excel(book, sheet_name="Sample", index=False)
        DOUBTFUL.to_excel(book, sheet_name="All sales", index=False)
    assert run("forecast book.xlsx -H 2", 2).stderr.endswith("--sheet 'All sales' --value qty\n")
    np.testing.assert_array_equal(
        th.read("book.xlsx", sheet="All sales", value="qty").values, th.Panel(SALES).values
    )


def test_nothing_is_made_of_a_file_that_was_opened_with_a_guess():
    SALES.to_csv("old.csv", index=False, encoding="cp1252")
    pd.read_csv("nodes.csv").to_csv("old_nodes.csv", index=False, encoding="cp1252")
    for job in ("forecast old.csv -H 1", "reconcile old_nodes.csv --structure shop/item"):
        assert run(job, 2).stderr.endswith(f"{job} --encoding cp1252\n")
    # No flag applies to a plan, which is written as UTF-8.
    assert run("review old_nodes.csv sales.csv", 2).stderr.endswith("Save it as UTF-8\n")
    SALES.to_csv("wide.csv", index=False, encoding="utf-16")
    message = run("forecast wide.csv -H 1", 2).stderr
    assert "--encoding utf-16" in message and "Most likely" not in message


@pytest.mark.parametrize(
    "side", ["--residuals", "--method top_down --proportions average --history"]
)
def test_totals_in_a_side_table(side):
    structure = th.Hierarchy.structural(SALES, "shop/item")
    past = structure.aggregate(SALES).rename(columns={"y": "value"})
    past[["shop", "item"]] = past.pop("unique_id").str.split("/", expand=True)
    past = past[["shop", "item", "ds", "value"]]
    past["value"] += np.random.default_rng(0).integers(-20, 20, len(past))
    th.write(pd.read_csv("nodes.csv").assign(forecast=7), "base.csv")
    job = f"reconcile base.csv --structure shop/item {side} past.csv"
    th.write(past, "past.csv")
    clean = table(job)
    with open("past.csv", "a") as file:
        file.write(f"Total,,,{past['value'].sum()}\n")
    assert table(job).equals(clean)
    th.write(past.replace("<all>", "Total"), "past.csv")
    assert table(job).equals(clean)


@pytest.mark.parametrize(
    ("names", "cause"),
    [({}, "Add a column 'level'"), ({"kind": "FM"}, "Call that 'level'"), ({"level": "P"}, "'P'")],
)
def test_a_calendar_that_lacks_a_level_says_so(names, cause):
    days = pd.DataFrame({"ds": pd.date_range("2024", periods=99), "y": 1})
    months = th.fiscal_calendar(2024, 2024).query("level == 'FM'")[["ds", "end"]]
    with pytest.raises(th.InputError, match=cause):
        th.forecast(days, 7, levels="D,FM", calendar=months.assign(**names))
