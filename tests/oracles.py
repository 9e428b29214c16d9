"""Slow, obvious versions of what the package computes, and the R packages' outputs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"


def reference(name):
    return json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text())


def shared(name):
    """The path of a real data set. The test is skipped where those are absent."""
    if not (path := SHARED / f"{name}.csv.gz").exists():
        pytest.skip(f"{path.name} is not here")
    return path


def summing(hierarchy):
    return np.vstack([hierarchy.aggregation.toarray(), np.eye(hierarchy.bottoms)])


def least_squares(hierarchy, covariance, base):
    s = summing(hierarchy)
    weighted = s.T @ np.linalg.inv(covariance)
    return s @ np.linalg.solve(weighted @ s, weighted @ base)


def shrunk_covariance(residuals):
    periods = residuals.shape[1]
    sample = residuals @ residuals.T / periods
    x = residuals / np.sqrt(np.diag(sample))[:, None]
    r = x @ x.T / periods
    noise = ((x * x) @ (x * x).T - periods * r * r) / (periods * (periods - 1))
    off = ~np.eye(len(r), dtype=bool)
    weight = np.clip(noise[off].sum() / (r * r)[off].sum(), 0, 1)
    return weight * np.diag(np.diag(sample)) + (1 - weight) * sample


def seasonal(seed, periods, season=12, count=None, noise=0.05):
    """Positive series with a trend and a season."""
    rng = np.random.default_rng(seed)
    t, rows = np.arange(periods), count or 1
    wave = 1 + 0.3 * np.sin(2 * np.pi * (t / season + rng.random((rows, 1))))
    y = (
        (100 + rng.uniform(0, 0.5, (rows, 1)) * t)
        * wave
        * (1 + noise * rng.normal(size=(rows, periods)))
    )
    return y if count else y[0]


def frame(values, start="2019-01-01", freq="MS", **keys):
    """A long table of one series, or of several with a list of labels for each key."""
    values = np.atleast_2d(values)
    dates = pd.date_range(start, periods=values.shape[1], freq=freq)
    if len(values) > 1 and not keys:
        keys = {"unique_id": [f"s{i:03}" for i in range(len(values))]}
    columns = {name: np.repeat(labels, len(dates)) for name, labels in keys.items()}
    return pd.DataFrame(
        columns
        | {"ds": dates.take(np.tile(np.arange(len(dates)), len(values))), "y": values.ravel()}
    )


def odd_series(seed, count):
    """Series of any length and scale: sparse, signed, stepped, spiked, exploding or gappy."""
    rng, result = np.random.default_rng(seed), []
    for _ in range(count):
        n = int(rng.choice([1, 2, 3, 5, 11, 13, 24, 25, 50, 120, 400]))
        t, noise = np.arange(n), rng.normal(size=n)
        kinds = [
            noise,
            noise.cumsum(),
            np.full(n, rng.choice([0.0, 3.0, -3.0])),
            rng.poisson(0.1, n) * rng.integers(1, 500, n),
            1.0 * t,
            n - 1.0 * t,
            np.exp(20 * t / n),
            np.exp(4 * noise),
            100.0 * (t > rng.integers(n)),
            50.0 * (t % 12 == 3),
            np.where(t == rng.integers(n), 1e6, 100 + noise),
        ]
        y = kinds[rng.integers(len(kinds))] * rng.choice([1.0, 1.0, 1e-9, 1e12])
        y[(rng.random(n) < rng.choice([0, 0, 0.1, 0.7])) & (t != rng.integers(n))] = np.nan
        result.append(y)
    return result


def stores(periods, freq="MS", items=2, steady=False):
    """Items in three stores of two states."""
    keys = pd.MultiIndex.from_product([["a1", "a2", "b1"], [f"i{n}" for n in range(items)]])
    store, item = keys.get_level_values(0), keys.get_level_values(1)
    values = seasonal(1, periods, count=len(keys))
    if steady:
        values = 100 + 10 * np.random.default_rng(0).normal(size=values.shape)
    return frame(values, freq=freq, state=store.str[0].str.upper(), store=store, item=item)


def assert_adds_up(plan):
    """Each row is its actual plus the rest of the finest periods, and bottom series, under it."""
    keys = list(plan.columns[: plan.columns.get_loc("level")])
    finest = plan[plan["level"] == plan["level"].iloc[0]]
    finest = finest[(finest[keys] != "<all>").all(axis="columns")]
    labels, dates = finest[keys].to_numpy(object), finest["ds"].to_numpy()
    rest = (finest["forecast"] - finest["actual"]).to_numpy()
    rows = plan.sample(min(len(plan), 300), random_state=0)
    columns = (
        rows[c].to_numpy(object if c == keys else None)
        for c in (keys, "ds", "end", "forecast", "actual")
    )
    for own, start, end, forecast, actual in zip(*columns, strict=True):
        under = ((labels == own) | (own == "<all>")).all(axis=1) & (dates >= start) & (dates <= end)
        assert under.any()
        assert abs(forecast - actual - rest[under].sum()) <= 1e-9 * (
            abs(actual) + np.abs(rest[under]).sum()
        )
