"""Every entry point on synthetic series, from one to a million. It needs no peer and no data."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import apart, grid_table, main, peak_memory, report, synthetic, timed

import temporal_hts as th

QUANTILES = [0.1, 0.9]
MODELS = (th.SBA, th.IMAPA, th.Theta, th.ETS, th.THieF, th.MAPA, th.Auto)


def sales(count, length=60):
    """Monthly counts, a third of them slow, for items within groups."""
    keys = pd.DataFrame(
        {"family": np.arange(count) % max(1, count // 100), "item": np.arange(count)}
    )
    return grid_table(
        synthetic(count, length, sparse=0.3 * (count > 1), seed=1),
        "MS",
        keys.astype(str).astype("category"),
    )


def calls(frame, folder):
    """Each function. `reading.py commands` times the subcommands."""
    panel, file = th.Panel(frame), str(folder / "sales.csv")
    th.write(frame, file)
    simple = th.forecast(
        panel.window(slice(0, -3))[0], 12, levels="M", structure="family/item", model=th.Naive()
    )
    plan = simple.to_frame()
    frame.to_parquet(folder / "sales.parquet", row_group_size=1_500_000)
    override = pd.DataFrame({"family": ["0"], "level": "M", "ds": "2020-03", "change": "+10%"})
    base = plan[["family", "item", "ds", "base"]].rename(columns={"base": "forecast"})
    totals = plan.loc[plan["group"] == "family", ["family", "ds", "forecast"]]
    prices = np.random.default_rng(0).lognormal(3, 1, len(panel))
    tree = th.Hierarchy.structural(panel.keys, "family/item")
    functions = {
        "read": lambda: th.read(file, keys=["family", "item"]),
        "Panel": lambda: th.Panel(frame),
        "aggregate": lambda: th.aggregate(panel, "Q"),
        "classify": lambda: th.classify(panel),
    }
    for model in MODELS:
        functions[model.__name__] = lambda m=model: m().fit(frame).forecast(12).to_frame()
    functions["Auto, quantiles"] = lambda: th.Auto().fit(frame).forecast(12).to_frame(QUANTILES)
    for name, options in {
        "forecast": {},
        "forecast, structure": {"structure": "family/item"},
    }.items():
        functions[name] = lambda o=options: th.forecast(frame, 12, **o).to_frame()
        functions[f"{name}, quantiles"] = lambda o=options: th.forecast(
            frame, 12, quantiles=QUANTILES, **o
        ).to_frame()
    functions |= {
        "reconcile": lambda: th.reconcile(base, tree, method="wls_struct"),
        "incoherence": lambda: th.incoherence(base, tree),
        "reorder_points": lambda: th.reorder_points(frame, 3),
        "replay": lambda: th.replay(frame, 3, holdout=12).summary(),
        "backtest": lambda: th.backtest(frame, th.ETS(), 6, windows=3).scores(),
        "stock_plan": lambda: th.stock_plan(frame, 3, price=prices).to_frame(),
        "Plan.explain": simple.explain,
        "Plan.adjust": lambda: simple.adjust(override),
        "Plan.report": lambda: simple.report(folder / "plan.html"),
        "review": lambda: th.review(plan, frame).scores(),
        "forecast on Dask": lambda: th.distributed.forecast(
            folder / "sales.parquet", 12, keys=["family", "item"]
        ).compute(),
        "apportion": lambda: th.apportion(totals, frame, by="item"),
    }
    return functions


def command(*arguments, **environment):
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # an installed copy has its bytecode
    subprocess.run(
        [sys.executable, "-m", "temporal_hts", *arguments], check=True, env=os.environ | environment
    )


def table():
    """Seconds for 60 months of history on two cores, frame in and frame out."""
    with tempfile.TemporaryDirectory() as folder:
        sizes = [calls(sales(n), Path(tempfile.mkdtemp(dir=folder))) for n in (1, 1000, 100_000)]
        print(f"{'series':<34}{1:>9}{1000:>9,}{100_000:>9,}")
        for name in sizes[0]:
            seconds = [timed(own[name], n, 2)[0] for own, n in zip(sizes, (2, 2, 1), strict=True)]
            print(f"{name:<34}", *(f"{s:8.3g}" for s in seconds), flush=True)


def latency():
    """One monthly series of 120 points."""
    frame = sales(1, 120)
    report(
        "th.forecast once warm: ms",
        1000 * timed(lambda: th.forecast(frame, 12).to_frame(), 30, 2)[0],
        at_most=20,
    )
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(f"{folder}/sales.csv", index=False)
        arguments = (
            "forecast",
            f"{folder}/sales.csv",
            "-H",
            "12",
            "-q",
            "--out",
            f"{folder}/plan.csv",
        )
        for name, limit, repeats in (("first run ever", 25, 1), ("command once compiled", 2, 3)):
            report(
                f"{name}: seconds",
                timed(lambda: command(*arguments, NUMBA_CACHE_DIR=folder), repeats)[0],
                at_most=limit,
            )


def growth(kind, count, length):
    """Seconds, and GB beyond what the imports and the frame had taken."""
    work = th.Panel if kind == "Panel" else lambda frame: th.forecast(frame, 12).to_frame()
    work(sales(100))
    frame = sales(count, length)
    before = peak_memory()
    if Path("/proc/self/clear_refs").exists():  # forget the peak of making the frame
        Path("/proc/self/clear_refs").write_text("5")
        before = peak_memory()
    return timed(lambda: len(work(frame)), 3 if kind == "Panel" else 1, 2)[
        0
    ], peak_memory() - before


def scaling():
    """Ten times the series or the length, on two cores."""
    steps = {
        "Panel, 1 to 10 million rows": ("Panel", (10_000, 100), (100_000, 100)),
        "forecast, 60 to 600 months": ("forecast", (5_000, 60), (5_000, 600)),
    }
    for name, (kind, small, large) in steps.items():
        (before, _), (after, peak) = (apart(growth, kind, *size) for size in (small, large))
        report(f"{name}: seconds", after[0], at_most=3 if kind == "Panel" else 1200)
        report(f"{name}: peak GB", peak, at_most=8)
        report(f"{name}: times the time", after[0] / before[0], at_most=12)
        report(f"{name}: times the memory", after[1] / before[1], at_most=12)


if __name__ == "__main__":
    main(table, latency, scaling)
