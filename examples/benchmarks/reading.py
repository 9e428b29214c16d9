"""Reading and writing large files, beside release 0.1.0. It needs no peer and no data.

TEMPORAL_HTS_RELEASE names a folder with that release's `temporal_hts` package in it. Without it,
the comparisons with the release are left out.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import RELEASE, main, report, timed
from speed import command, sales

import temporal_hts as th

KEYS = ["family", "item"]


def seconds(call, folder, package):
    """The least time of three calls, in a new process that imports the package in `package`."""
    code = (
        "import timeit, temporal_hts as th; "
        f"assert th.__file__.startswith({str(package)!r}); "
        f"print(min(timeit.repeat(lambda: {call}, number=1, repeat=3)))"
    )
    environment = os.environ | {"PYTHONPATH": str(package)}
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=folder, env=environment))


def read():
    """100,000 series by 60 months: a CSV file of 6 million rows, on two cores."""
    frame = sales(100_000).astype({"y": int})
    wide = frame.pivot(index=KEYS, columns="ds", values="y").rename(columns=lambda d: f"{d:%Y-%m}")
    cases = {
        "long": (frame, f"keys={KEYS}", 5),
        "long, keys not named": (frame, "", None),
        "long, by month": (frame.sort_values("ds", kind="stable"), f"keys={KEYS}", None),
        "wide": (wide, f"keys={KEYS}", None),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (table, options, target) in cases.items():
            th.write(table, Path(folder) / "sales.csv")
            call = f"th.read('sales.csv', {options})"
            own = seconds(call, folder, Path(th.__file__).parents[1])
            report(f"{name}: seconds", own)
            if RELEASE and options:  # the release cannot find two numeric keys
                before = seconds(call, folder, Path(RELEASE).resolve())
                report(f"{name}: times as fast as 0.1.0", before / own, at_least=target)


def write():
    """A year's plan for 100,000 series, to a CSV file."""
    plan = th.forecast(sales(100_000), 12, model=th.Naive()).to_frame()
    with tempfile.TemporaryDirectory() as folder:
        out = f"{folder}/plan.csv"
        report("th.write to CSV: seconds", timed(lambda: th.write(plan, out), 3, 2)[0])
        report("pandas' to_csv: seconds", timed(lambda: plan.to_csv(out), 1, 2)[0])


def jobs(count):
    """Write the files of `count` series here. Returns each subcommand's flags and Python call."""
    frame = sales(count)
    earlier = frame[frame["ds"] < frame["ds"].unique()[-3]]
    naive = {"model": th.Naive(), "keys": KEYS}
    nodes = th.forecast(earlier, 6, structure="family/item", levels="M", method="ols", **naive)
    nodes = nodes.to_frame()
    tables = {
        "sales": frame,
        "plan": th.forecast(earlier, 12, **naive).to_frame(),
        "base": nodes[[*KEYS, "ds", "base"]].rename(columns={"base": "forecast"}),
        "totals": th.forecast(frame, 6, levels="M", model=th.Naive(), keys="family").to_frame(),
    }
    for name, table in tables.items():
        th.write(table, f"{name}.csv")
    history, structure = "sales.csv --keys family,item", "family/item"
    return {
        f"forecast {history} -H 12": lambda: th.forecast("sales.csv", 12, keys=KEYS).to_frame(),
        f"reorder {history} --lead-time 2": lambda: th.reorder_points("sales.csv", 2, keys=KEYS),
        f"stock {history} --lead-time 2 --price 5": lambda: th.stock_plan(
            "sales.csv", 2, price=5, keys=KEYS
        ).to_frame(),
        f"backtest {history} -H 6 --windows 2 --models theta": lambda: th.backtest(
            "sales.csv", th.Theta(), 6, windows=2, keys=KEYS
        ).scores(),
        "review plan.csv sales.csv": lambda: th.review("plan.csv", "sales.csv").scores(),
        f"reconcile base.csv --structure {structure}": lambda: th.reconcile(
            "base.csv",
            th.Hierarchy.structural(frame[KEYS].drop_duplicates(), structure),
            method="wls_struct",
        ),
        "apportion totals.csv --history sales.csv --by item --method recent": lambda: th.apportion(
            "totals.csv", "sales.csv", by="item", method="recent"
        ),
    }


def commands():
    """Each subcommand on 100,000 series, CSV to CSV, beside the same job in a running Python."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        report("start, to --version: seconds", timed(lambda: command("--version"), 3)[0])
        for line, call in jobs(100_000).items():
            name, words = line.split()[0], [*line.split(), "--quiet", "--out", "out.csv"]
            python = timed(lambda call=call: th.write(call(), "out.csv"), 2, 2)[0]
            whole = timed(lambda words=words: command(*words), 2)[0]
            report(f"{name} in Python: seconds", python)
            report(f"{name} by the command: seconds more", whole - python, at_most=2)


if __name__ == "__main__":
    main(read, write, commands)
