"""A plan by store, split afterwards by item."""

from pathlib import Path

import pandas as pd

import temporal_hts as th

sales = pd.read_csv(Path(__file__).with_name("synthetic_sales.csv"))
plan = th.forecast(sales, 4, keys="store", levels=["M", "Q"])

print(th.fit_shares(sales, by="item", keys="store").compare().round(3))
print(th.apportion(plan, sales, by="item", whole=True).query("store == 'N1'"))
