"""Days, weeks and months from the middle of a month, with a promotion and a budget."""

from pathlib import Path

import pandas as pd

import temporal_hts as th

shop = th.read(Path(__file__).with_name("synthetic_daily.csv"), regressors="promo")
promotion = pd.DataFrame({"ds": pd.date_range("2025-04-07", "2025-04-13"), "promo": 1})
budget = pd.DataFrame({"level": ["M"], "ds": ["2025-05-01"], "forecast": [1500]})

plan = th.forecast(
    shop,
    "3M",
    levels=["D", "W", "M"],
    future=promotion,
    closed=["SUN", "2025-05-01"],
    fixed=budget,
    quantiles=[0.1, 0.9],
)
print(plan.to_frame().query("level != 'D'").to_string(index=False, float_format="{:.0f}".format))
