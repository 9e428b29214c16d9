import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import run, table
from oracles import assert_adds_up, frame, seasonal, shared, stores

import temporal_hts as th

SALES = stores(53)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SALES.to_csv("sales.csv", index=False)


def test_forecast_equals_the_library():
    result = run(
        "forecast sales.csv --horizon 3M --structure '(state/store)*item' --quantiles 0.1,0.9"
    )
    expected = th.forecast(
        SALES, "3M", structure="(state/store)*item", quantiles=[0.1, 0.9]
    ).to_frame()
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(result.stdout))[["forecast", "q0.9"]],
        expected[["forecast", "q0.9"]],
        rtol=1e-6,
    )
    assert "6 series" in result.stderr


def test_standard_input_and_files_out():
    run(
        "forecast - -H 3 --out plan.xlsx --notes notes.csv --report plan.html",
        input=SALES.to_csv(index=False, sep=";", decimal=","),
    )
    np.testing.assert_allclose(
        pd.read_excel("plan.xlsx")["forecast"], table("forecast sales.csv -H 3")["forecast"]
    )
    assert sorted(os.listdir()) == ["notes.csv", "plan.html", "plan.xlsx", "sales.csv"]


def test_calendar_flags():
    daily = (
        frame(seasonal(0, 430, 7), "2023-01-01", "D")
        .assign(promo=np.arange(430) % 5 == 0)
        .astype({"promo": int})
    )
    daily[:380].to_csv("daily.csv", index=False)
    daily[380:].drop(columns="y").to_csv("future.csv", index=False)
    pd.DataFrame({"level": ["M"], "ds": ["2024-02-01"], "forecast": [2500]}).to_csv(
        "pins.csv", index=False
    )
    plan = table(
        "forecast daily.csv -H 2M --levels D,W,M,FM --calendar 4-4-5 --closed SUN --holidays US "
        "--regressors promo --future future.csv --fixed pins.csv --model ets"
    )
    assert_adds_up(plan)
    assert (
        plan.query("level == 'M'")["forecast"].iloc[1] == 2500
        and plan.query("ds == '2024-01-21'")["forecast"].iloc[0] == 0
    )


@pytest.mark.parametrize(
    ("name", "flags", "count"),
    [
        ("online_retail_log", "--keys sku --freq W --model naive", 4070),
        ("oil", "--empty zero", 14523),
        ("oil", "--model naive", 14523),
        ("aus_retail", "--absent missing", 152),
    ],
)
def test_real_files_take_one_command(name, flags, count):
    plan = table(f"forecast {shared(name)} -H 4 {flags}")
    assert plan.groupby("level").size().max() == 4 * count and plan["forecast"].notna().all()


def test_reorder():
    SALES.assign(lead="45 days").to_csv("parts.csv", index=False)
    result = run(
        "reorder parts.csv --keys store,item --lead-time lead --service-level 0.9,0.99 --holdout "
        "12 --report r.html"
    )
    expected = th.reorder_points(SALES, "45D", service_level=0.9)
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(result.stdout))["reorder_point"], expected["reorder_point"]
    )
    assert "fill_rate" in result.stderr


def test_backtest():
    scores = table("backtest sales.csv -H 3 --windows 2 --models ets,naive --report b.html")
    np.testing.assert_allclose(
        scores["mase"], th.backtest(SALES, [th.ETS(), th.Naive()], 3, windows=2).scores()["mase"]
    )
    assert (
        len(
            table(
                "backtest sales.csv -H 3 --models ets --structure state/store --methods base,ols "
                "--show wilcoxon"
            )
        )
        == 1
    )


@pytest.mark.parametrize(
    "flags", ["--structure state/store --levels M,Q", "--structure state/store", "--levels M,Q"]
)
def test_reconcile(flags):
    options = {"structure": "state/store"} if "state" in flags else {"keys": []}
    plan = th.forecast(stores(48), 6, levels="M,Q" if "Q" in flags else "M", **options).to_frame()
    plan.assign(forecast=plan["base"] * np.linspace(1, 1.1, len(plan))).replace("<all>", "").to_csv(
        "base.csv", index=False
    )
    assert table(f"reconcile base.csv {flags} --check")["largest"].max() > 1
    assert_adds_up(table(f"reconcile base.csv {flags} --nonnegative").fillna("<all>"))


def test_reconcile_asks_all_its_doubts_at_once():
    rows = {"Île": ("3.100", "3.200"), "a": ("1.100", "1.200"), "b": ("1.900", "1.800")}
    lines = [f"{node};01/0{m}/2025;{y}" for node, own in rows.items() for m, y in enumerate(own, 2)]
    Path("base.csv").write_text("\n".join(["child;ds;forecast", *lines]), "cp1252")
    Path("tree.csv").write_text("child,parent\na,Île\nb,Île\n", "cp1252")
    message = run("reconcile base.csv --parents tree.csv --out done.csv", 2).stderr
    assert "3 things" in message
    assert not Path("done.csv").exists()
    run(message.splitlines()[-1].strip().removeprefix("temporal-hts "))
    assert pd.read_csv("done.csv")["forecast"].tolist() == [3050, 3100, 1125, 1250, 1925, 1850]


def test_apportion():
    run("forecast sales.csv -H 3 --keys store --out plan.csv")
    parts = table("apportion plan.csv --history sales.csv --by item --whole")
    assert (
        parts.groupby(["store", "level", "ds"], sort=False)["forecast"].sum().tolist()
        == pd.read_csv("plan.csv")["forecast"].round().tolist()
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("forecast nowhere.csv -H 3", "nowhere.csv"),
        ("forecast sales.csv -H 0", "horizon"),
        ("forecast sales.csv -H 3 --out ./sales.csv", "already an input"),
        ("forecast sales.csv -H 3 --out plan.doc", "must end in"),
        ("forecast sales.csv -H 3 --model best", "'best'"),
        ("forecast gaps.csv -H 3", "--absent zero"),
        ("reorder sales.csv --lead-time -1", "--lead-time"),
        ("reconcile sales.csv", "--structure"),
    ],
)
def test_bad_input_is_one_message(line, cause):
    SALES.drop(5).to_csv("gaps.csv", index=False)
    result = run(line, 2)
    assert cause in result.stderr and not result.stdout
    assert len(pd.read_csv("sales.csv")) == len(SALES)


def test_doubts_end_in_a_command_that_can_be_pasted():
    sales = SALES.drop(5).rename(columns={"y": "Units sold"}).assign(Sales=2.5)
    sales.to_csv("my sales.csv", index=False)
    message = run("forecast 'my sales.csv' -H 3 --model naive", 2).stderr
    assert "2 things" in message and "store='" in message
    command = message.splitlines()[-1].strip()
    assert command.endswith("--value 'Units sold' --absent missing")
    assert len(table(command.removeprefix("temporal-hts "))) > 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("-H 3 --out none/plan.csv", "folder"), ("-H 99000 --out plan.xlsx", "worksheet")],
)
def test_an_output_is_checked_before_the_work(flags, cause, monkeypatch):
    monkeypatch.setattr(th.Naive, "estimate", lambda *_: pytest.fail("a model was fitted"))
    frame(np.ones((12, 9)), freq="h").to_csv("hours.csv", index=False)
    assert cause in run(f"forecast hours.csv --levels h --model naive {flags}", 2).stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_message():
    code = "import sys, pandas, temporal_hts as th\ntry: th.write(pandas.DataFrame([1]), '-')\n"
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [sys.executable, "-c", code + "except th.InputError as error: sys.exit(str(error))"],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert done.stderr == "Cannot write the results: No space left on device\n"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_while_loading_is_one_message():
    with subprocess.Popen(
        [sys.executable, "-X", "importtime", "-m", "temporal_hts", "forecast", "-", "-H", "3"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "numpy" in line)
        process.send_signal(signal.SIGINT)
        said = [line for line in process.stderr if not line.startswith("import time")]
    assert (process.returncode, said) == (130, ["Interrupted\n"])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_an_empty_cache_says_so_and_ctrl_c_leaves_nothing(tmp_path_factory):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("cache"))}
    line = [
        sys.executable,
        "-m",
        "temporal_hts",
        "forecast",
        "sales.csv",
        "-H",
        "3",
        "--out",
        "plan.csv",
    ]
    # A shell that runs the tests in the background would have the signal ignored.
    with subprocess.Popen(
        line,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "compiling" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130 and "Traceback" not in process.stderr.read()
    assert os.listdir() == ["sales.csv"]
