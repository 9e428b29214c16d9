"""Plans, stock and backtests on Dask, equal to those of one process.

Rows are shuffled so that each series lies in one partition. What depends on the whole table is then
settled by small passes over it: its dates, whether it is a log, what an absent row means, and what
a model learns. Each partition is read once in that light, and kept as arrays.
"""

from importlib.util import find_spec

if find_spec("dask") is None:
    raise ImportError("temporal_hts.distributed needs Dask: install temporal-hts[dask]")

from temporal_hts.distributed.backtests import backtest
from temporal_hts.distributed.plans import forecast
from temporal_hts.distributed.stock import last_time_buy, reorder_points, stock_plan

__all__ = ["backtest", "forecast", "last_time_buy", "reorder_points", "stock_plan"]
