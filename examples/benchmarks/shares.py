"""Share models and group seasonality."""

from functools import partial

import numpy as np
import pandas as pd
from harness import grid_table, load, main, report, synthetic, timed

import temporal_hts as th

SUBTOTALS = [
    "Food retailing",
    "Household goods retailing",
    "Clothing, footwear and personal accessory retailing",
    "Other retailing",
    "Cafes, restaurants and takeaway food services",
]


def orange_juice():
    """Mean absolute share error of brands within 83 stores, over the last 13 weeks."""
    data = load("orange_juice").rename(columns={"share": "outcome"})
    data["log_price"] = np.log(data["price"])
    held_out = data["ds"] >= np.sort(data["ds"].unique())[-13]
    past, future = data[~held_out], data[held_out]
    totals = future.groupby(["store", "ds"], as_index=False).agg(forecast=("y", "sum"))
    explained, errors = (
        {"covariates": ["log_price", "deal", "feat"], "future": future.drop(columns="y")},
        {},
    )
    for method in (
        "historical",
        "recent",
        "forecast",
        "logodds",
        "multinomial",
        "dirichlet",
        "auto",
    ):
        options = {} if method in ("historical", "recent") else explained
        seconds, parts = timed(
            lambda m=method, o=options: th.apportion(totals, past, by="brand", method=m, **o), 2, 2
        )
        parts = parts.merge(future)
        errors[method] = (parts["share"] - parts["outcome"]).abs().mean()
        report(f"{method}: error", errors[method])
        report(f"{method}: seconds", seconds, at_most=5)
    report("auto against historical", errors["auto"] / errors["historical"], at_most=0.7)


def scale():
    """Seconds to split six months from 60 of synthetic history, on two cores."""
    for wholes, portions in (3, 4), (1, 5000), (1000, 100), (20_000, 5):
        whole, portion = np.divmod(np.arange(wholes * portions), portions)
        keys = pd.DataFrame({"whole": whole, "portion": portion})
        data = grid_table(synthetic(len(keys), 66, sparse=0.3), "MS", keys)
        data["price"] = np.random.default_rng(0).normal(5, 0.3, len(data))
        ahead = data["ds"] >= "2020"
        totals = data.loc[ahead, ["whole", "ds"]].drop_duplicates().assign(forecast=100.0)
        priced = {"covariates": "price", "future": data[ahead].drop(columns="y")}
        for name, options in {
            "auto": {},
            "auto with prices": priced,
            "multinomial with prices": priced | {"method": "multinomial"},
        }.items():
            work = partial(th.apportion, totals, data[~ahead], by="portion", **options)
            report(f"{wholes:,} wholes of {portions:,}, {name}", timed(work, cores=2)[0])


def group_season():
    """MASE of aus_retail's leaves, 12 months ahead of 24 months of history, from five origins."""
    data = load("aus_retail").query("industry not in @SUBTOTALS and ds >= '2011'")
    models = {
        "Auto": th.Auto(),
        "shrunk to the industry": th.GroupSeason(by="industry"),
        "the industry's": th.GroupSeason(by="industry", shrink=False),
    }
    scores = th.backtest(data, models, 12, windows=5, history=24, absent="missing").scores("mase")
    for row in scores.itertuples():
        report(row.model, row.mase, at_most=scores["mase"][0] if row.Index else None)


if __name__ == "__main__":
    main(orange_juice, scale, group_season)
