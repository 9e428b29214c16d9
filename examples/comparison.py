"""A new method beside ETS, MAPA and THieF."""

from pathlib import Path

import numpy as np

import temporal_hts as th


def two_years(y, h, season_length):
    """The mean of the same season in the last two years."""
    return np.resize(y[-2 * season_length :].reshape(2, -1).mean(axis=0), h)


sales = th.read(Path(__file__).with_name("synthetic_sales.csv"))
models = {"Two years": two_years, "ETS": th.ETS(), "MAPA": th.MAPA(), "THieF": th.THieF()}
result = th.backtest(sales, models, 6, windows=4)

print(result.scores(["mase", "rmsse", "bias"]).round(3))
print(result.compare().round(3))
