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
    totals = np.lib.stride_tricks.sliding_window_view(train, lead, axis=1).sum(axis=2)

    def negative_binomial(mean):
        chance = mean / np.maximum(variance, 1.05 * mean)
        return stats.nbinom.ppf(QUANTILES, mean * chance / (1 - chance), chance)

    return {
        "empirical": np.quantile(totals, QUANTILES, axis=1).T,
        "SBA, normal": np.ceil(stats.norm.ppf(QUANTILES, mean, np.sqrt(variance))),
        "SBA, negative binomial": negative_binomial(mean),
        "mean, negative binomial": negative_binomial(lead * train.mean(axis=1)[:, None]),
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


def parts(name):
    """The panel and its options. Parts with no price or no lead time are left out."""
    data = load(name).query("price > 0")
    if name == "raf":
        return th.Panel(data, keys="item"), {"lead_time": "lead_time_months"}
    data = data.dropna(subset="lead_time_days")
    data = data.assign(y=data["y"].fillna(0).mask(data["ds"] == "1997-11-01"))
    return th.Panel(data, keys="item"), {"lead_time": "lead_time_days", "lead_time_unit": "D"}


def stock():
    """raf with each part's own lead time and service level, replayed over its last 24 months."""
    panel, lead = parts("raf")
    for model in (th.Auto(), th.SBA()):
        replay = th.replay(panel, **lead, holdout=24, service_level=list(QUANTILES), model=model)
        print(model.name, replay.summary().round(3).to_string(index=False), sep="\n")
    # The points are set without the prices, which here only value the stock.
    replay = th.replay(panel, **lead, holdout=24, target="fill_rate")
    price = replay.parts["item"].map(
        dict(zip(panel.keys["item"], panel.attributes["price"], strict=True))
    )
    report("fill rate of 95%: stock, millions", replay.parts["stock"] @ price / 1e6, at_most=11.9)
    report("fill rate of 95%: achieved", replay.summary()["fill_rate"][0], at_least=0.94)


def money():
    """Points chosen together, beside one service level for all. Never-sold parts are included."""
    for name, holdout in ("raf", 24), ("oil", 12):
        panel, lead = parts(name)
        options = lead | {"holdout": holdout, "price": "price"}
        even = th.replay(
            panel, **options, service_level=[0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 0.9999]
        )
        targets = [0.9, 0.92, 0.93, 0.94, 0.95, 0.96, 0.97, 0.98]
        planned = th.replay(panel, **options, service_level=targets, measure="lines").summary()
        for label, own in ("one level", even.summary()), ("stock plan", planned):
            value = np.exp(
                np.interp(0.94, own["line_fill"], np.log(own["stock_value"] + 1), np.nan, np.nan)
            )
            report(f"{name}, {label}: millions that meet 94% of lines", value / 1e6)
        report(f"{name}: lines met when 95% is asked", planned["line_fill"][targets.index(0.95)])


def steadiness():
    """raf over its last 24 months, with the points set anew in each."""
    panel, lead = parts("raf")
    price, length = panel.attributes["price"].to_numpy(), panel.grid.length
    months = [panel.window(slice(0, end))[0] for end in range(length - 24, length + 1)]
    quiet = panel.values[:, -24:].T == 0
    for target in ("cycle", "fill_rate"):
        points = np.array(
            [th.reorder_points(own, **lead, target=target)["reorder_point"] for own in months]
        )
        moves, changed = np.abs(np.diff(np.log(points @ price))), np.diff(points, axis=0) != 0
        report(
            f"{target}: the largest monthly move of their value",
            np.expm1(moves.max()),
            at_most=0.05,
        )
        report(f"{target}: share changed among parts with no demand", changed[quiet].mean())
    for choice in ({"target": "cycle"}, {"target": "fill_rate"}, {"measure": "lines"}):
        replay = th.replay(panel, **lead, holdout=24, refit=1, price="price", **choice)
        total, name = replay.summary().iloc[0], next(iter(choice.values()))
        report(
            f"{name}, refitted: purchases over demand",
            total["purchases"] / total["demand_value"],
            at_most=1.5,
        )
        report(f"{name}, refitted: share changed in a month", replay.parts["changes"].mean() / 23)
        report(f"{name}, refitted: lines met", total["line_fill"])


def shops():
    """A year of daily sales, with a lead time of a week and a fill-rate target of 95%."""
    for name, keys in ("m5_tiny", ["store_id", "item_id"]), ("pasta", ["brand", "item"]):
        data = load(name)[[*keys, "ds", "y"]]
        panel = th.Panel(data, keys=keys, absent="missing")
        past = panel.window(slice(0, panel.grid.length - 140))[0]
        for refit in 7, 28:
            replay = th.replay(past, 7, holdout=364, refit=refit, target="fill_rate")
            filled = replay.summary()["fill_rate"][0]
            report(f"{name}, points set every {refit} days: fill rate", filled, at_least=0.94)


def plan_many():
    table, rng = grid_table(synthetic(100_000, 60, sparse=0.8), "MS"), np.random.default_rng(0)
    lead, price = rng.integers(0, 13, 100_000), rng.lognormal(3, 2, 100_000)

    def planned():
        plan = th.stock_plan(table, lead, price=price)
        return len(plan.to_frame()), len(plan.curve())

    return timed(planned, cores=2)[0]


def scale():
    """100,000 synthetic parts by 60 months, a fifth of them fast, from a frame, on two cores."""
    for name, work, most in (
        ("reorder points", reorder_many, 20),
        ("stock plan and curve", plan_many, 10),
    ):
        seconds, memory = apart(work)
        report(f"{name}: seconds", seconds, at_most=most)
        report(f"{name}: GB", memory, at_most=2)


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


if __name__ == "__main__":
    main(accuracy, stock, money, steadiness, shops, speed, scale)
