"""Months, quarters and years that add up, for every store and item."""

from pathlib import Path

import temporal_hts as th

sales = th.read(Path(__file__).with_name("synthetic_sales.csv"))
plan = th.forecast(sales, 7, structure="(state/store)*item", quantiles=[0.1, 0.9])

print(plan.summary().round({"forecast": 0, "base": 0, "moved": 3}).to_string(index=False))
totals = plan.to_frame().query("group == 'total'")
print(totals.to_string(index=False, float_format="{:.0f}".format))
