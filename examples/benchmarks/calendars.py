"""Daily, weekly and monthly plans, beside a separate AutoETS at each level."""

from functools import partial

import numpy as np
import pandas as pd
from harness import M5, apart, grid_table, load, m5_keys, main, report, synthetic, timed

import temporal_hts as th

SETS = {
    "pasta": (["brand", "item"], ["2017-09-30", "2018-03-31", "2018-09-30"]),
    "m5_tiny": (["store_id", "item_id"], ["2014-12-31", "2015-06-30", "2015-12-31"]),
    "favorita_transactions": (["store"], ["2016-03-31", "2016-09-30", "2017-03-31"]),
}
LEVELS = {"D": ("D", 7), "W": ("W-SUN", 1), "M": ("M", 12)}


def cut(data, keys, origin):
    """Days by series, to three months past the origin. Each starts at its first sale."""
    end = pd.Timestamp(origin) + pd.offsets.MonthEnd(3)
    sales = data.pivot(index="ds", columns=keys, values="y").asfreq("D").fillna(0)[:end]
    sales = sales.loc[:, (sales[:origin] > 0).sum() >= 100]
    return sales.where(sales.cumsum() > 0)


def buckets(sales, level):
    """Sums over whole periods, dated by their first day."""
    periods = sales.index.to_period(LEVELS[level][0])
    sums, days = sales.groupby(periods).sum(), sales.groupby(periods).count()
    lengths = (sums.index.end_time - sums.index.start_time).days + 1
    return sums.where(days.eq(lengths, axis="index")), sums.index


def score(sales, origin, level, forecasts):
    """`forecasts` is periods by series, indexed by the period's first day."""
    sums, periods = buckets(sales, level)
    past = sums[periods.end_time.normalize() <= origin]
    ahead = sums[periods.start_time > origin].dropna()
    forecast = forecasts.loc[ahead.index.start_time].to_numpy().T
    return th.metrics.rmsse(ahead.to_numpy().T, forecast, past.to_numpy().T)


def ours(data, keys, sales, origin, regressors=(), **options):
    table = sales.set_axis(range(sales.shape[1]), axis="columns").rename_axis(columns="unique_id")
    table = table.stack().dropna().rename("y").reset_index()
    for name in regressors:
        x = (
            data.pivot(index="ds", columns=keys, values=name)
            .reindex_like(sales)
            .fillna(0)
            .to_numpy()
        )
        table[name] = x[sales.index.get_indexer(table["ds"]), table["unique_id"]]
    past, future = table[table["ds"] <= origin], table[table["ds"] > origin].drop(columns="y")
    options |= {"regressors": regressors, "future": future} if regressors else {}
    seconds, plan = timed(
        lambda: th.forecast(past, "3M", levels=list(LEVELS), **options).to_frame()
    )
    return seconds, {
        level: own.pivot(index="ds", columns="unique_id", values="forecast")
        for level, own in plan.groupby("level")
    }


def auto_ets(series, season, horizon):
    from statsforecast.models import AutoETS

    return np.array(
        [
            AutoETS(season_length=season).forecast(y, horizon)["mean"]
            if len(y) > 6
            else np.full(horizon, y.mean())
            for y in series
        ]
    )


def peer(sales, origin, forecaster=auto_ets):
    seconds, forecasts = 0.0, {}
    for level, (_, season) in LEVELS.items():
        sums, periods = buckets(sales, level)
        past = periods.end_time.normalize() <= origin
        series = [sums[past][name].dropna().to_numpy() for name in sums]
        own, mean = timed(partial(forecaster, series, season, int((~past).sum())))
        seconds += own
        forecasts[level] = pd.DataFrame(np.maximum(mean, 0).T, periods[~past].start_time)
    return seconds, forecasts


def accuracy():
    """RMSSE three months ahead from three origins, and time on one core."""
    ratios, seconds = [], {"ours": 0.0, "peer": 0.0}
    for name, (keys, origins) in SETS.items():
        data, scores = load(name), {}
        for origin in origins:
            sales = cut(data, keys, origin)
            ours(data, keys, sales.iloc[:, :2], origin)  # so that loading is not timed
            runs = {"ours": ours(data, keys, sales, origin), "peer": peer(sales, origin)}
            if name == "pasta":
                runs["with promotions"] = ours(data, keys, sales, origin, ["promo"])
            for who, (took, forecasts) in runs.items():
                seconds[who] = seconds.get(who, 0) + took
                for level in LEVELS:
                    scores.setdefault((who, level), []).extend(
                        score(sales, origin, level, forecasts[level])
                    )
        means = pd.Series({key: np.nanmean(values) for key, values in scores.items()})
        print(name, means.unstack().round(3), sep="\n")
        for level in LEVELS:
            ratios.append(means["ours", level] / means["peer", level])
            report(f"{name}, {level}: RMSSE against the peer's", ratios[-1], at_most=1.03)
        if name == "pasta":
            report(
                "pasta, D: with promotions against without",
                means["with promotions", "D"] / means["ours", "D"],
                at_most=0.85,
            )
    report("mean ratio over sets and levels", np.mean(ratios), at_most=0.93)
    report(
        "times as fast as the three AutoETS fits", seconds["peer"] / seconds["ours"], at_least=20
    )


def m4():
    """Auto on the competition's hourly and weekly series, one core."""
    for name, season, lag, target in (("m4_hourly", 24, 24, 0.90), ("m4_weekly", 52, 1, 2.30)):
        groups = load(name).groupby(["split", "series"])["y"].apply(np.asarray)
        train, test = list(groups["train"]), np.stack(groups["test"])
        model = th.Auto(season_length=season)
        seconds, mean = timed(
            lambda m=model, y=train, h=test.shape[1]: m.fit(y).forecast(h).mean, 2
        )
        report(f"{name}: sMAPE", th.metrics.smape(test, mean).mean())
        report(f"{name}: MASE", th.metrics.mase(test, mean, train, lag).mean(), at_most=target)
        report(f"{name}: ms a series", 1000 * seconds / len(train), at_most=30)


def plan_retailer():
    keys = m5_keys()
    frame = grid_table(synthetic(len(keys), 1913, 7, sparse=0.6), "D", keys)
    return timed(
        lambda: len(th.forecast(frame, "3M", levels=list(LEVELS), structure=M5).to_frame()), cores=2
    )


def retailer():
    """30,490 synthetic series of 1,913 days in M5's structure, frame to frame on two cores."""
    (seconds, _), memory = apart(plan_retailer)
    report("seconds", seconds, at_most=300)
    report("GB, the frame included", memory, at_most=8)


if __name__ == "__main__":
    main(accuracy, m4, retailer)
