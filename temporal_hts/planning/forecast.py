"""Both stages of a plan in one call."""

from collections.abc import Hashable, Sequence
from typing import Unpack

from temporal_hts.notes import warn_once
from temporal_hts.panel.layout import Data
from temporal_hts.panel.panel import PanelOptions
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.bottom import BaseBlock, BottomSeries
from temporal_hts.planning.known import Closed, Holidays, Ignored
from temporal_hts.planning.options import (
    Levels,
    Models,
    Nonnegative,
    QuantileSource,
    ReconcileOptions,
    Structure,
    UpperRules,
    split_options,
)
from temporal_hts.planning.plan import Plan
from temporal_hts.planning.planner import Planner
from temporal_hts.planning.specification import Specification
from temporal_hts.planning.weights import PlanMethodName
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction
from temporal_hts.typing import Proportions, Table


def forecast(
    data: Data,
    horizon: int | str,
    *,
    levels: Levels | None = None,
    structure: Structure | None = None,
    model: Models | None = None,
    future: Table | None = None,
    holidays: Holidays | None = None,
    events: Table | None = None,
    closed: Closed | None = None,
    ignore: Ignored | None = None,
    lifecycle: Table | None = None,
    calendar: Table | None = None,
    upper_regressors: UpperRules = "mean",
    season_length: int | None = None,
    method: PlanMethodName | MethodFunction | None = None,
    covariance: CovarianceFunction | Matrix | None = None,
    quantiles: Sequence[float] = (),
    fixed: Table | None = None,
    nonnegative: Nonnegative | None = None,
    distribution: QuantileSource | None = None,
    calibrate: bool = True,
    paths: int = 1000,
    seed: int = 0,
    proportions: Proportions | None = None,
    middle: Hashable = None,
    path: Sequence[Hashable] | None = None,
    **reading: Unpack[PanelOptions],
) -> Plan:
    """Forecast at several levels of time, and over a structure, so that everything adds up.

    It gives the numbers of `th.base_forecasts(...).reconcile(...)`, in less memory. The options
    down to `season_length` are the first stage's, and those from `method` on are the second's.

    Args:
        data: A `Panel`, bare numbers, or a table or file that `Panel` reads.
        horizon: Periods of the data, or a span such as "3M", which runs to the end of the third
            month. An unfinished current month is the first.
        levels: Period names such as "D", "W-SAT" or "Y-MAR", or whole factors. By default, the
            data's own level and the usual coarser ones that its history supports.
        structure: Sums over keys, as in "(state/store)*item", or a structural `Hierarchy`.
        model: The base model, by default `Auto`. A mapping gives one for some groups or levels by
            name, and for "default".
        future: A table of the regressors over the horizon. Give only what differs from usual.
        holidays: A country such as "IT" or "DE-Augsburg", or a mapping from a key's values to
            countries.
        events: A table of `name`, `ds`, an optional `end` and any keys.
        closed: Days with no sales: dates, weekdays such as "SUN", yearly dates such as "12-25",
            holidays' names or "holidays", or a table of `ds` and keys.
        ignore: Past dates, ranges, or a table of `ds`, `end` and keys, that are not to be fitted.
        lifecycle: A table of keys and any of `start`, `end`, `replaces`, `like` and `scale`.
        calendar: A table that defines further levels, such as `th.fiscal_calendar` gives.
        upper_regressors: "mean", "sum" or "drop" at a structure's upper nodes, or a mapping from
            regressors to those, for models that fit their regressors at each node.
        season_length: Periods in a season, if the dates do not show it.
        method, covariance, proportions, middle, path: As in `th.reconcile`. A plan also takes
            "mint_horizon", the default for a structure, and "wls_horizon". They are "mint_smooth"
            and "wls_var" with the variances of errors over the horizon, from earlier origins.
        quantiles: Probabilities, each of which gets a column.
        fixed: A table of keys, `level`, `ds` and `forecast`: numbers to hit, actuals included. The
            cells under them give way in proportion to their size.
        nonnegative: By default, series that have had no negative value, or only occasional
            returns, get none. True or False decides for all. "repair", the usual way, raises
            negative cells to zero and lets the others give way. "exact" solves a quadratic program.
        distribution: "paths" reads quantiles from joint paths, and "gaussian" from the reconciled
            mean and variance, which is faster. The default is paths if they fit in memory.
        calibrate: Whether ranges are widened or narrowed by the errors found at earlier origins.
            With False, they are the models' own, reconciled.
        paths, seed: The number of paths, and the seed of their shocks.
        reading: The options of `Panel`. Its `how` also says how periods combine in the plan: "sum"
            for flows, and "mean", "first" or "last" for stocks.

    Examples:
        >>> plan = th.forecast("examples/synthetic_sales.csv", 7, structure="(state/store)*item")
        >>> plan.to_frame()["level"].unique().tolist()
        ['M', 'Q', 'Y']
    """
    given = {name: x for name, x in locals().items() if name not in ("data", "horizon", "reading")}
    fitting, options, rest = split_options(given | reading)
    plan = make_plan(Specification(fitting.panel(data, rest), horizon, fitting), options)
    warn_once(plan.remarks)
    return plan


def make_plan(spec: Specification, options: ReconcileOptions) -> Plan:
    """Series that no structure links go through both stages a block at a time."""
    options.refuse_unused()
    planner = Planner(spec, options)
    if spec.structure is not None:
        return BaseForecasts.fit(spec, history=planner.needs_history).planned(planner)
    series = BottomSeries(spec, spec.panel, spec.nodes)
    # Quantiles follow each step's shock through the whole block, and pins need all of its paths.
    columns = 2 * spec.timeline.reach if options.fixed is None else options.paths
    return planner.plan(
        lambda rows: BaseBlock.fit(series, rows, history=planner.needs_history),
        series.blocks(columns if options.quantiles else 0),
        series.models.bottom,
        series.notes,
    )
