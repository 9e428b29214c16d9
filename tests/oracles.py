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
