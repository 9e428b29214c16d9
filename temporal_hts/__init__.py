"""Forecasting with temporal hierarchies: `import temporal_hts as th`."""

import temporal_hts.cli.loading  # noqa: F401  (first, so that Ctrl-C is one message at once)

# isort: split
from importlib import import_module
from typing import Any

from temporal_hts import metrics
from temporal_hts.apportioning.apportion import apportion
from temporal_hts.apportioning.shares import Shares, fit_shares
from temporal_hts.auto.model import Auto
from temporal_hts.auto.pooling import Pool
from temporal_hts.calendar.fiscal import fiscal_calendar
from temporal_hts.compute.threads import threads
from temporal_hts.cross_learning.global_model import Global
from temporal_hts.cross_learning.groups import GroupSeason, StructuralMAPA
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.errors import DataWarning, FallbackWarning, InputError
from temporal_hts.evaluation import significance
from temporal_hts.evaluation.backtest import backtest, score
from temporal_hts.evaluation.results import Backtest
from temporal_hts.evaluation.review import Review, review
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.inventory.plan import StockPlan, stock_plan
from temporal_hts.inventory.reorder import last_time_buy, reorder_points
from temporal_hts.inventory.replay import Replay, replay
from temporal_hts.io.output import write
from temporal_hts.models.adapters import ARIMA, Adapter, Statsmodels
from temporal_hts.models.autoregression import Autoregression
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.combination import Combination, Regression
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.fit import Fit
from temporal_hts.models.fitted import Fitted, Forecast
from temporal_hts.models.intermittent.classes import classify
from temporal_hts.models.intermittent.croston import SBA, SBJ, TSB, Croston
from temporal_hts.models.model import Model, PlanNeeds
from temporal_hts.models.naive import Naive, SeasonalNaive
from temporal_hts.models.seasons import LongSeason
from temporal_hts.models.theta import Drift, Theta
from temporal_hts.models.wrapper import Wrapper
from temporal_hts.multilevel.adida import ADIDA, IMAPA
from temporal_hts.multilevel.mapa import MAPA
from temporal_hts.multilevel.thief import THieF
from temporal_hts.panel.aggregation import aggregate
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.panel.files import read
from temporal_hts.panel.origins import rolling_origins
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.planning.base import BaseForecasts, base_forecasts
from temporal_hts.planning.forecast import forecast
from temporal_hts.planning.plan import Plan
from temporal_hts.reconciliation.estimates import ErrorCovariance
from temporal_hts.reconciliation.gaussian import Gaussian, reconcile_gaussian
from temporal_hts.reconciliation.reconcile import covariance, incoherence, reconcile
from temporal_hts.reconciliation.samples import reconcile_bootstrap, reconcile_samples

__all__ = [
    "ADIDA",
    "ARIMA",
    "ETS",
    "IMAPA",
    "MAPA",
    "SBA",
    "SBJ",
    "TSB",
    "Adapter",
    "Ahead",
    "Auto",
    "Autoregression",
    "Backtest",
    "BaseForecasts",
    "Batch",
    "Cleaned",
    "Combination",
    "Croston",
    "DataWarning",
    "Drift",
    "ErrorCovariance",
    "FallbackWarning",
    "Fit",
    "Fitted",
    "Forecast",
    "ForecastDistribution",
    "Gaussian",
    "Global",
    "GroupSeason",
    "Hierarchy",
    "InputError",
    "LongSeason",
    "Model",
    "Naive",
    "Panel",
    "PanelOptions",
    "Plan",
    "PlanNeeds",
    "Pool",
    "Regression",
    "Replay",
    "Review",
    "SeasonalNaive",
    "Shares",
    "Statsmodels",
    "StockPlan",
    "StructuralMAPA",
    "THieF",
    "Theta",
    "Wrapper",
    "aggregate",
    "apportion",
    "backtest",
    "base_forecasts",
    "classify",
    "covariance",
    "fiscal_calendar",
    "fit_shares",
    "forecast",
    "incoherence",
    "last_time_buy",
    "metrics",
    "read",
    "reconcile",
    "reconcile_bootstrap",
    "reconcile_gaussian",
    "reconcile_samples",
    "reorder_points",
    "replay",
    "review",
    "rolling_origins",
    "score",
    "significance",
    "stock_plan",
    "threads",
    "write",
]


def __getattr__(name: str) -> Any:
    """`th.plots` and `th.distributed` load matplotlib and Dask, so they wait until used."""
    if name in ("plots", "distributed"):
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("temporal-hts")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
