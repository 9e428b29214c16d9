"""The stated limits, each in a new process that may not take more than 4 GB. It needs no data."""

import resource

import numpy as np
import pandas as pd
from harness import apart, grid_table, main, report, synthetic, timed
from speed import QUANTILES, sales

import temporal_hts as th

CAP = 4 * 2**30


def hours():
    return grid_table(synthetic(1, 60 * 24, 24), "h")


def kinds():
    frame = grid_table(synthetic(200, 730, 7), "D")
    frame["kind"] = np.char.add(
        "k", np.random.default_rng(0).integers(0, 50, len(frame)).astype(str)
    )
    return th.forecast(frame, 28, regressors=["kind"], quantiles=QUANTILES)


def twelve_keys():
    keys = pd.DataFrame({f"key{i}": np.arange(500) % (i + 2) for i in range(12)}).astype(str)
    structure = "*".join("/".join(keys.columns[i : i + 4]) for i in (0, 4, 8))
    return th.forecast(grid_table(synthetic(500, 48), "MS", keys), 12, structure=structure)


JOBS = {
    "a plan of 99,999 hours": lambda: th.forecast(hours(), 99_999, quantiles=QUANTILES),
    "Auto's own 99,999 hours": lambda: th.Auto().fit(hours()).forecast(99_999).quantile(0.9),
    "THieF's own 99,999 hours": lambda: th.THieF().fit(hours()).forecast(99_999).quantile(0.9),
    "quantiles of 100,000 paths": lambda: th.forecast(
        sales(250), 12, structure="family/item", quantiles=0.9, paths=100_000, distribution="paths"
    ),
    "a sample of 100,000 paths, 1.7 GB": lambda: th.forecast(sales(125), 12).sample(100_000),
    "the same in a structure": lambda: th.forecast(sales(125), 12, structure="family/item").sample(
        100_000
    ),
    "a regressor of 50 values": kinds,
    "12 keys": twelve_keys,
}


def capped(name):
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    return timed(JOBS[name], cores=2)[0]


def limits():
    """Seconds and peak memory on two cores."""
    for name in JOBS:
        seconds, peak = apart(capped, name)
        report(f"{name}: seconds", seconds)
        report(f"{name}: GB", peak)


if __name__ == "__main__":
    main(limits)
