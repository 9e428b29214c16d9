"""Share models and group seasonality."""

import numpy as np
from harness import load, main, report, timed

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
    main(orange_juice, group_season)
