"""What is known of a plan's periods in advance: regressors, holidays and closed days."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Mask
from temporal_hts.data.batch import Layout, Regressors
from temporal_hts.data.dated import DatedRows
from temporal_hts.data.frequency import DAY, MONDAY, WEEKDAYS
from temporal_hts.data.keys import match_keys
from temporal_hts.data.panel import Panel, as_list
from temporal_hts.data.regressors import NAMED_HOLIDAY, future_regressors, holiday_regressors
from temporal_hts.data.table import Sheet, as_sheet
from temporal_hts.errors import InputError, check_choice, listed


def known_regressors(
    panel: Panel, horizon: int, future: Any, holidays: str | None
) -> tuple[Regressors, Regressors]:
    """The regressors over the history and over the horizon, as series by periods."""
    grid, length = panel.grid, panel.grid.length
    past = dict(panel.regressors)
    ahead = future_regressors(future, list(past), Layout(panel.keys, length, panel=panel), horizon)
    if holidays is not None:
        for name, x in holiday_regressors(holidays, grid, np.arange(length + horizon)).items():
            # A holiday gets an effect of its own once two have been seen, day by day.
            own = grid.frequency.seconds < 2 * DAY and (np.diff(x[0, :length]) > 0).sum() >= 2
            if own or not str(name).startswith(NAMED_HOLIDAY):
                every = np.broadcast_to(x, (len(panel), x.shape[1]))
                past[name], ahead[name] = every[:, :length], every[:, length:]
    return past, ahead


def read_upper_rules(rules: Any, names: list[Hashable]) -> dict[Hashable, str | None]:
    """How each regressor is taken to upper nodes: "mean" (the default), "sum", or None."""
    if not isinstance(rules, Mapping):
        rules = dict.fromkeys(names, rules)
    if unknown := [name for name in rules if name not in names]:
        raise InputError(
            f"upper_regressors names {listed(unknown)}, but the regressors are {listed(names) or 'none'}"
        )
    for name, rule in rules.items():
        check_choice(f"upper_regressors of {name!r}", rule, ("mean", "sum", "drop", None))
    return dict(rules)


def upper_regressors(
    regressors: Regressors, aggregation: sparse.csr_array, rules: Mapping[Hashable, str | None]
) -> Regressors:
    """Every child counts alike. Weights from sales would let the future leak into the regressor."""
    members, result = (aggregation != 0).astype(np.float64), {}
    for name, x in regressors.items():
        if (rule := rules.get(name, "mean")) not in ("mean", "sum"):
            continue
        if x.strides[0] == 0 and rule == "mean":  # the same for all
            result[name] = np.broadcast_to(x[0], (members.shape[0], x.shape[1]))
            continue
        totals, counts = members @ np.nan_to_num(x), members @ (x == x)
        result[name] = np.where(
            counts > 0, totals / (np.maximum(counts, 1) if rule == "mean" else 1), np.nan
        )
    return result


def closed_periods(closed: Any, panel: Panel, horizon: int) -> Mask:
    """Series by the periods of the history and the horizon.

    `closed` lists dates and weekdays such as "SUN", or is a frame of `ds` and any of the keys.
    """
    grid, shape = panel.grid, (len(panel), panel.grid.length + horizon)
    if closed is None:
        return np.broadcast_to(False, shape)
    if not grid.dated or grid.frequency.seconds >= 2 * DAY:
        raise InputError(f"closed needs data by day or finer, not by {grid.frequency.name}")
    days, day = np.unique(grid.starts(np.arange(shape[1])) // DAY, return_inverse=True)
    weekly = np.zeros(len(days), bool)
    if not (isinstance(closed, Sheet) or hasattr(closed, "columns")):
        items = [closed] if pd.api.types.is_scalar(closed) else as_list(closed)
        named = [
            str(item).strip()[:3].upper() if str(item).strip().isalpha() else "" for item in items
        ]
        weekly = np.isin((days - MONDAY) % 7, [WEEKDAYS.index(n) for n in named if n in WEEKDAYS])
        closed = pd.DataFrame(
            {"ds": [str(x) for x, n in zip(items, named, strict=True) if n not in WEEKDAYS]}
        )
    if (sheet := as_sheet(closed)).frame.empty:
        return np.broadcast_to(weekly[day], shape)
    rows = DatedRows.read(sheet, panel, "closed")
    own, series = match_keys(rows.keys, rows.keys), match_keys(rows.keys, rows.frame)
    place = pd.Index(days).get_indexer(rows.times // DAY)
    table = np.tile(weekly, (len(panel), 1))
    table[series[(series >= 0) & (place >= 0)], place[(series >= 0) & (place >= 0)]] = True
    return np.asarray(table[own][:, day])
