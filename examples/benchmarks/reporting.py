"""What follows a plan: backtests, tests, reviews, pages, workbooks, pictures and outside forecasts.

The data is synthetic: two years of days, for items within families and across shops.
"""

import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from harness import grid_table, main, synthetic, timed

import temporal_hts as th

STRUCTURE, QUANTILES, HORIZON = "(family/item)*shop", [0.1, 0.5, 0.9], 56


def sales(count):
    item, shop = np.divmod(np.arange(count), 5)
    keys = pd.DataFrame({"family": item // 20, "item": item, "shop": shop})
    return grid_table(synthetic(count, 730, sparse=0.3, seed=2), "D", keys.astype(str))


def drawn(figure):
    figure.canvas.draw()
    plt.close(figure)


def calls(count, folder):
    """Each job on so many series. The models are simple, so that the rest shows."""
    panel, simple = th.Panel(sales(count)), th.SeasonalNaive()
    past = panel.window(slice(0, -HORIZON))[0]
    options = {"structure": STRUCTURE, "levels": "D,W,M", "model": simple, "method": "wls_struct"}
    plan = th.forecast(past, HORIZON, **options)
    th.write(table := plan.to_frame(), folder / "plan.parquet")
    review = th.review(table, panel)
    models, origins = {"naive": th.Naive(), "seasonal": simple}, {"windows": 40, "step": 7}
    result = th.backtest(panel, models, 14, quantiles=QUANTILES, **origins)
    outside = result.forecasts.query("model == 'naive'").drop(columns="model")
    tree = th.Hierarchy.structural(panel.keys, STRUCTURE)
    fitted = simple.fit(tree.aggregate(past))
    ranged = fitted.forecast(14).to_frame(QUANTILES)
    residuals = pd.DataFrame(fitted.residuals[:, -200:], ranged["unique_id"].unique())
    paths = np.random.default_rng(0).poisson(tree.sizes[:, None], (200, len(tree), 14))
    mint = {"method": "mint_shrink", "residuals": residuals}
    return {
        "backtest, 40 origins": lambda: th.backtest(panel, models, 14, **origins),
        "backtest, structure, 10 origins": lambda: th.backtest(
            panel, simple, 14, windows=10, structure=STRUCTURE, methods=["base", "ols", "wls_var"]
        ),
        "Backtest.scores": result.scores,
        "Backtest.scores, by step": lambda: result.scores("mase", by="step"),
        "Backtest.add": lambda: result.add(outside, "theirs"),
        "Backtest.compare": result.compare,
        "Backtest.compare, Diebold-Mariano": lambda: result.compare("diebold_mariano"),
        "Backtest.plot": lambda: drawn(result.plot()),
        "review": lambda: th.review(folder / "plan.parquet", panel).scores(),
        "Review.report": lambda: review.report(folder / "review.html"),
        "Plan.report": lambda: plan.report(folder / "plan.html"),
        "Plan.to_excel": lambda: plan.to_excel(folder / "plan.xlsx"),
        "Plan.plot": lambda: drawn(plan.plot()),
        "Plan.plot_drivers": lambda: drawn(plan.plot_drivers()),
        "Forecast.plot": lambda: drawn(fitted.forecast(HORIZON).plot()),
        "reconcile, quantiles": lambda: th.reconcile(ranged, tree, **mint),
        "reconcile_samples": lambda: th.reconcile_samples(paths, tree, **mint),
    }


def table():
    """Seconds on one core."""
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        sizes = [calls(n, Path(tempfile.mkdtemp(dir=folder))) for n in (20, 5000)]
        print(f"{'series':<36}{20:>8}{5000:>9,}")
        for name in sizes[0]:
            seconds = [timed(own[name], n)[0] for own, n in zip(sizes, (2, 1), strict=True)]
            print(f"{name:<36}", *(f"{s:8.3g}" for s in seconds), flush=True)


if __name__ == "__main__":
    main(table)
