"""The series of a review that deserve a look. Each rule gives a row for each thing that it finds.

The limits are conventions of what is worth a planner's time, not fitted numbers.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats, Ints
from temporal_hts.calendar.frequency import DAY, YEAR
from temporal_hts.evaluation.actuals import AlignedActuals
from temporal_hts.evaluation.stored import StoredPlan
from temporal_hts.metrics import ratio

LARGE_MISS = 0.2  # of the forecast, where the plan has no range
LEAST_BIAS = 0.1  # of the forecast, over the run
LEAST_REVISION = 0.15  # of the previous forecast
SILENCE_CHANCE = 0.025  # of so long a pause, given how often the series used to sell


def misses(actuals: AlignedActuals, periods: Ints) -> pd.DataFrame:
    """Periods whose actual is outside the range or, if there is none, far from the forecast."""
    plan, actual = actuals.plan, actuals.actual[:, periods]
    forecast = plan.columns["forecast"][:, periods]
    if plan.nominal is None:
        kind, margin = "large miss", LARGE_MISS * np.abs(forecast)
        lower, upper = forecast - margin, forecast + margin
    else:
        kind = "outside range"
        lower, upper = (plan.columns[name][:, periods] for name in ("lower", "upper"))
    series, column = found = np.nonzero((actual < lower) | (actual > upper))
    details = [
        f"{_rounded(y)} against a plan of {_rounded(f)}"
        + ("" if plan.nominal is None else f" and a range of {_rounded(low)} to {_rounded(high)}")
        for y, f, low, high in zip(
            *(x[found].tolist() for x in (actual, forecast, lower, upper)), strict=True
        )
    ]
    dates = plan.periods.iloc[periods[column]]
    return _rows(kind, series, dates, dates, forecast[found], actual[found], details)


def biased(actuals: AlignedActuals, earlier: Sequence[AlignedActuals], level: str) -> pd.DataFrame:
    """Series whose latest errors at a level all have one sign, with earlier plans' counted too.

    A run of zeros is no bias, since that is how sparse demand looks.
    """
    periods, forecast, actual, days = _track_record(actuals, earlier, level)
    least = 3 if days > 27 else 4 if days > 6 else 7  # a quarter, four weeks or a week
    if len(periods) < least:
        return pd.DataFrame()
    signs = np.sign(forecast - actual)
    in_run = (signs == signs[:, -1:])[:, ::-1].cumprod(axis=1)[:, ::-1] > 0
    run, planned, sold = (np.where(in_run, x, 0).sum(axis=1) for x in (1, forecast, actual))
    selling = 2 * (in_run & (actual != 0)).sum(axis=1) >= run
    large = np.abs(planned - sold) > LEAST_BIAS * np.abs(planned)
    series = np.flatnonzero((run >= least) & selling & large)
    details = [
        f"the plan was too {'high' if f > y else 'low'} {n} times running: {_rounded(f)} against "
        f"{_rounded(y)}"
        for n, f, y in zip(run[series], planned[series], sold[series], strict=True)
    ]
    first, last = periods.iloc[-run[series]], periods.iloc[np.full(len(series), -1)]
    return _rows("biased", series, first, last, planned[series], sold[series], details)


def _track_record(
    actuals: AlignedActuals, earlier: Sequence[AlignedActuals], level: str
) -> tuple[pd.DataFrame, Floats, Floats, float]:
    """A level's periods that are over, the latest forecast of each, its actual, and their days."""
    runs, until, days = [], np.inf, 28.0
    for own in [actuals, *earlier]:
        plan, grid = own.plan, own.grid
        kept = np.flatnonzero((plan.periods["level"] == level) & own.over & (own.stops <= until))
        if len(kept):
            rows, until = plan.rows_of(actuals.plan.keys), own.starts[kept].min()
            pair = np.array([plan.columns["forecast"][:, kept], own.actual[:, kept]])[:, rows]
            pair[:, rows < 0] = np.nan
            runs.append((plan.periods.iloc[kept], pair))
            if grid.dated:
                days = (own.stops - own.starts)[kept].mean() * grid.frequency.seconds / DAY
    if not runs:
        return pd.DataFrame(), np.empty(0), np.empty(0), days
    tables, pairs = zip(*runs[::-1], strict=True)
    forecast, actual = np.concatenate(pairs, axis=2)
    return pd.concat(tables), forecast, actual, days


def silent(actuals: AlignedActuals, first_origin: float) -> pd.DataFrame:
    """Bottom series that were planned to sell, and have paused for longer than chance explains.

    One whose pause was already that long at `first_origin`, that of the first plan, is no news.
    """
    plan, grid = actuals.plan, actuals.grid
    periods = plan.finest[actuals.over[plan.finest]]
    if not len(periods) or actuals.how != "sum":
        return pd.DataFrame()
    memory = max(36, int(YEAR / grid.frequency.seconds) if grid.dated else 0)
    since = max(int(actuals.origin) - memory, 0)
    trading = since + np.flatnonzero(~actuals.closed[since:])
    bottom = np.flatnonzero(plan.bottom)
    values = actuals.values[actuals.leaf[bottom][:, None], trading]
    sold = np.nan_to_num(values) != 0
    pause = (~sold)[:, ::-1].cumprod(axis=1).sum(axis=1)
    before = np.arange(len(trading)) < len(trading) - pause[:, None]
    rate = (sold.sum(axis=1) + 0.5) / ((before & ~np.isnan(values)).sum(axis=1) + 1)
    last_sale = trading[len(trading) - pause - 1]
    quiet = actuals.starts[periods] > last_sale[:, None]
    planned = np.nansum(plan.columns["forecast"][bottom][:, periods] * quiet, axis=1)
    longest = np.log(SILENCE_CHANCE) / np.log1p(-rate)
    new = pause - (trading >= first_origin).sum() <= longest
    found = sold.any(axis=1) & (pause > longest) & new & (planned > 0)
    details = [
        f"nothing sold after {date}, against a plan of {_rounded(f)}"
        for date, f in zip(grid.labels(last_sale[found]).astype(str), planned[found], strict=True)
    ]
    first = plan.periods.iloc[periods[quiet[found].argmax(axis=1)]]
    last = plan.periods.iloc[np.full(found.sum(), periods[-1])]
    return _rows("silent", bottom[found], first, last, planned[found], 0 * planned[found], details)


def revised(plan: StoredPlan, previous: Floats, periods: Ints) -> pd.DataFrame:
    """Series whose forecasts moved far since the previous plan, over the periods that did."""
    new, old = plan.columns["forecast"][:, periods], previous[:, periods]
    moved = np.abs(new - old) > LEAST_REVISION * np.abs(old)
    series = np.flatnonzero(moved.any(axis=1))
    if not len(series):
        return pd.DataFrame()
    moved, new, old = moved[series], new[series], old[series]
    now, then, size = (np.where(moved, x, 0).sum(axis=1) for x in (new, old, np.abs(new - old)))
    details = [
        f"{n} {'period' if n == 1 else 'periods'} went from {_rounded(a)} to {_rounded(b)}"
        + (f" ({share:+.0%})" if np.isfinite(share) else "")
        for n, a, b, share in zip(
            moved.sum(axis=1), then, now, ratio(now - then, then), strict=True
        )
    ]
    first = plan.periods.iloc[periods[moved.argmax(axis=1)]]
    last = plan.periods.iloc[periods[::-1][moved[:, ::-1].argmax(axis=1)]]
    return _rows("revised", series, first, last, now, np.nan * now, details).assign(units=size)


def _rows(
    kind: str,
    series: Array,
    first: pd.DataFrame,
    last: pd.DataFrame,
    forecast: Floats,
    actual: Floats,
    details: list[str],
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "series": series,
            "exception": kind,
            "level": first["level"].array,
            "ds": first["ds"].array,
            "end": last["end"].array,
            "forecast": forecast,
            "actual": actual,
            "units": np.abs(forecast - actual),
            "detail": details,
        }
    )


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
