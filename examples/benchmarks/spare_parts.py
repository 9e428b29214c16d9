"""Intermittent demand, beside the textbook methods and statsforecast."""

import numpy as np
import pandas as pd
from harness import apart, grid_table, load, main, report, synthetic, timed
from scipy import stats

import temporal_hts as th

QUANTILES = np.array([0.8, 0.9, 0.95, 0.99])
SETS = {"carparts": (3, 0.92), "raf": (6, 0.95), "oil": (3, 1.0)}  # lead time, and target


def demand(name):
    """Series with no missing value and two demands before the last 12 months."""
    data = load(name)
    values = data.pivot(index=data.columns[0], columns="ds", values="y")
    values = (values.fillna(0).clip(lower=0) if name == "oil" else values.dropna()).to_numpy(float)
    return values[(values[:, :-12] > 0).sum(axis=1) >= 2]


def peers():
    from statsforecast import models

    return {
        "Croston": models.CrostonClassic(),
        "SBA": models.CrostonSBA(),
        "TSB": models.TSB(0.1, 0.1),
        "ADIDA": models.ADIDA(),
        "IMAPA": models.IMAPA(),
    }


def textbook(train, lead, rate):
    """Series by quantiles of lead-time demand."""
    mean, variance = lead * rate[:, None], lead * train.var(axis=1, ddof=1)[:, None]
    chance = mean / np.maximum(variance, 1.05 * mean)
    totals = np.lib.stride_tricks.sliding_window_view(train, lead, axis=1).sum(axis=2)
    return {
        "empirical": np.quantile(totals, QUANTILES, axis=1).T,
        "SBA, normal": np.ceil(stats.norm.ppf(QUANTILES, mean, np.sqrt(variance))),
        "SBA, negative binomial": stats.nbinom.ppf(QUANTILES, mean * chance / (1 - chance), chance),
    }


def accuracy():
    """The last 12 months are held out."""
    for name, (lead, target) in SETS.items():
        values = demand(name)
        train, test = values[:, :-12], values[:, -12:]
        means = {
            own: np.array([model.forecast(y, 12)["mean"] for y in train])
            for own, model in peers().items()
            if own != "Croston"
        }
        points, total = textbook(train, lead, means["SBA"][:, 0]), test[:, :lead].sum(axis=1)
        table = grid_table(train, "MS")
        points["Auto"] = np.column_stack(
            [
                th.reorder_points(table, lead, service_level=q, review_period=0)["reorder_point"]
                for q in QUANTILES
            ]
        )
        losses = {}
        for method, own in points.items():
            loss = [
                th.metrics.pinball(total[:, None], own[:, [i]], q) for i, q in enumerate(QUANTILES)
            ]
            losses[method] = np.mean(loss / (lead * train.mean(axis=1)))
            report(f"{name}, {method}: scaled pinball", losses[method])
        report(
            f"{name}: against the best textbook method",
            losses.pop("Auto") / min(losses.values()),
            at_most=target,
        )
        report(
            f"{name}: service of the 95% reorder point",
            np.mean(total <= points["Auto"][:, 2]),
            at_least=0.935,
        )
        means["Auto"] = th.Auto().fit(table).forecast(12).mean
        errors = {own: th.metrics.rmsse(test, mean, train).mean() for own, mean in means.items()}
        for own, mean in means.items():
            report(
                f"{name}, {own}: RMSSE (forecast over demand {mean.sum() / test.sum():.2f})",
                errors[own],
            )
        report(
            f"{name}: RMSSE against the best peer",
            errors.pop("Auto") / min(errors.values()),
            at_most=1.01,
        )


def stock():
    """raf with each part's own lead time, replayed over its last 24 months."""
    panel = th.Panel(load("raf"), keys="item")
    for model in (th.Auto(), th.SBA()):
        replay = th.replay(
            panel, "lead_time_months", holdout=24, service_level=list(QUANTILES), model=model
        )
        print(model.name, replay.summary().round(3).to_string(index=False), sep="\n")


def reorder_many():
    table = grid_table(synthetic(100_000, 60, sparse=0.8), "MS")
    lead = pd.Series(
        np.random.default_rng(0).integers(0, 13, 100_000), table["unique_id"].cat.categories
    )
    return timed(lambda: len(th.reorder_points(table, lead)), cores=2)[0]


def speed():
    """raf, frame in and frame out, one core each."""
    from statsforecast import StatsForecast

    table = load("raf").rename(columns={"item": "unique_id"})[["unique_id", "ds", "y"]]
    for name, peer in peers().items():
        theirs = timed(lambda p=peer: StatsForecast([p], "MS", n_jobs=1).forecast(12, table), 4)[0]
        ours = timed(lambda n=name: getattr(th, n)().fit(table).forecast(12).to_frame(), 10)[0]
        report(f"{name}: times as fast", theirs / ours, at_least=5)
    seconds, memory = apart(reorder_many)
    report("reorder points of 100,000 synthetic parts, two cores: seconds", seconds, at_most=20)
    report("reorder points of 100,000 synthetic parts: GB", memory, at_most=2)


if __name__ == "__main__":
    main(accuracy, stock, speed)
