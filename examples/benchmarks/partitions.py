"""Dask beside one process, from the same Parquet files of synthetic monthly series."""

import tempfile
import time

import dask
import dask.dataframe as dd
import pandas as pd
from harness import main, report, timed
from speed import sales

import temporal_hts as th

KEYS = ["family", "item"]
JOBS = {
    "forecast": ("forecast", {"horizon": 12}),
    "forecast, structure": ("forecast", {"horizon": 12, "structure": "family/item"}),
    "reorder_points": ("reorder_points", {"lead_time": 3}),
    "backtest": ("backtest", {"models": th.Auto(), "horizon": 6, "windows": 2}),
}


def alone(folder, name, options):
    result = getattr(th, name)(pd.read_parquet(folder), keys=KEYS, **options)
    if name == "forecast":
        return len(result.to_frame())
    return len(result.forecasts if name == "backtest" else result)


def on_dask(folder, name, options):
    return len(getattr(th.distributed, name)(folder, keys=KEYS, **options).compute())


def compare(count, seconds, repeats):
    """The keys are text, and the rows are by date, so that every series lies in all four files."""
    with tempfile.TemporaryDirectory() as folder:
        for size, rounds in (300, 1), (count, repeats):  # the first only loads the kernels
            rows = sales(size).astype(dict.fromkeys(KEYS, str)).sort_values("ds", ignore_index=True)
            dd.from_pandas(rows, npartitions=4).to_parquet(folder, write_index=False)
            for label, job in JOBS.items():
                runs = [
                    [seconds(lambda w=work, j=job: w(folder, *j)) for work in (alone, on_dask)]
                    for _ in range(rounds)
                ]
                one, spread = map(min, zip(*runs, strict=True))
                if size == count:
                    name = f"{label}: {spread:.1f} s on Dask over {one:.1f} s in one process"
                    report(name, spread / one, at_most=1.5)


def cpu():
    """20,000 series, in seconds of CPU on one thread."""

    def seconds(work):
        start = time.process_time()
        timed(work)
        return time.process_time() - start

    with dask.config.set(scheduler="synchronous"):
        compare(20_000, seconds, 2)


def wall():
    """100,000 series on two cores, with Dask's threads."""
    compare(100_000, lambda work: timed(work, cores=2)[0], 1)


if __name__ == "__main__":
    main(cpu, wall)
