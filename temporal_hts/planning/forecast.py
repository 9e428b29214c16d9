"""The whole job in one call."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from temporal_hts.data.panel import Panel, as_panel
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.structure import parse
from temporal_hts.notes import warn_once
from temporal_hts.planning.job import Job, Options
from temporal_hts.planning.plan import Plan


def forecast(
    data: Any,
    horizon: int | str,
    *,
    levels: Any = None,
    structure: Any = None,
    model: Any = None,
    method: str | None = None,
    quantiles: Sequence[float] = (),
    fixed: Any = None,
    **options: Any,
) -> Plan:
    """Forecast at several levels of time, and over a structure, so that everything adds up.

    Args:
        data: A `Panel`, or what `Panel` takes. Its options may be given here.
        horizon: Periods of the data, or a span such as "3M", which runs to the end of the third
            month. An unfinished current month is the first.
        levels: Period names such as "D", "W-SAT" or "Y-MAR", or whole factors. By default, the
            data's own level and the usual coarser ones that its history supports.
        structure: Sums over keys, as in "(state/store)*item", or a structural `Hierarchy`.
        model: The base model, by default `Auto`. A mapping gives one for some groups or levels by
            name, and for "default".
        method: Any method of `th.reconcile`, whose `proportions`, `middle` and `path` apply too.
        quantiles: Probabilities, each of which gets a column.
        fixed: A frame of keys, `level`, `ds` and `forecast`: numbers to hit, actuals included.
        nonnegative: By default, series that have had no negative value, or only occasional
            returns, get none. True or False decides for all, and "exact" solves the quadratic
            program in place of a fast repair.
        how: "sum" for flows, and "mean", "first" or "last" for stocks.
        future: A frame of the regressors' values over the horizon.
        upper_regressors: "mean", "sum" or "drop" at a structure's upper nodes, or a mapping from
            regressors to those.
        holidays: A country such as "IT" or "AU-VIC", whose public holidays become regressors.
        closed: Dates, weekdays such as "SUN", or a frame of `ds` and keys, on which nothing is sold.
        calendar: A table that defines further levels, such as `th.fiscal_calendar` gives.
        season_length: Periods in a season, if the dates do not show it.
        distribution: "paths" reads quantiles from joint paths, and "gaussian" from the reconciled
            mean and variance, which is faster. The default is paths if they fit in memory.
        paths, seed: The number of paths, and the seed of their shocks.
    """
    given = {
        "levels": levels,
        "structure": structure,
        "model": model,
        "method": method,
        "quantiles": quantiles,
        "fixed": fixed,
    }
    panel, chosen = read_request(data, given | options)
    job = Job(panel, horizon, chosen)
    plan = Plan(job, job.method, job.solve([job.method])[0])
    warn_once(plan.remarks)
    return plan


def read_request(data: Any, options: dict[str, Any]) -> tuple[Panel, Options]:
    """Share out keyword options between the panel and the plan."""
    own = {field.name for field in fields(Options) if field.init}
    chosen = Options(**{name: value for name, value in options.items() if name in own})
    reading = {name: value for name, value in options.items() if name not in own}
    if isinstance(data, Panel):
        return as_panel(data, **reading), chosen
    if reading.get("keys") is None and isinstance(chosen.structure, str):
        reading["keys"] = parse(chosen.structure)[0]
    elif (
        reading.get("keys") is None
        and isinstance(chosen.structure, Hierarchy)
        and len(chosen.structure.columns) > 1
    ):
        reading["keys"] = list(chosen.structure.columns)
    return as_panel(data, how=chosen.how or "sum", **reading), chosen
