"""Reading a plan's table, as it was written or as a planner has edited it since."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY
from temporal_hts.errors import InputError, check_cells, listed
from temporal_hts.evaluation.stored import StoredPlan, instants
from temporal_hts.hierarchy.structure import TOTAL
from temporal_hts.io.cells import Spelling, is_text, row_name
from temporal_hts.io.dates import Times, read_times
from temporal_hts.io.files import EXCEL, read_sheet
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.keys import key_text
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.sheet import Sheet
from temporal_hts.io.table import as_sheet, with_names
from temporal_hts.io.totals import is_total, mentions_total
from temporal_hts.planning.handover import TABLE_SHEET, sheet_names
from temporal_hts.planning.plan import Plan
from temporal_hts.typing import Table

_NEEDED = ("level", "ds", "end", "forecast")
_OPTIONAL = ("statistical", "base", "actual", "group")
_QUANTILE = r"[qQ](0\.\d+|\d(\.\d+)?e-\d+)"
_HOUR = 3600


def read_plan(plan: Plan | Table, spelling: Spelling, name: str = "The plan") -> StoredPlan:
    """From a `Plan`, its frame or its file. `spelling` is that of the actuals."""
    sheet = _plan_sheet(plan)
    frame = with_names(sheet.frame, (*_NEEDED, *_OPTIONAL))
    if missing := [column for column in _NEEDED if column not in frame]:
        raise InputError(
            f"{name} has no column {listed(missing)}, so it is not the table of a plan. Its "
            f"columns are {listed(frame, 20)}"
        )
    totals = _added_totals(frame)
    frame = frame[~totals] if totals.any() else frame
    if frame.empty:
        raise InputError(f"{name} has no rows")
    quantiles = {float(c[1:]): c for c in frame.columns if re.fullmatch(_QUANTILE, str(c))}
    keys, grouped = _key_columns(frame, list(quantiles.values()))
    series, labels = group_rows(frame, keys)
    order = pd.unique(series)  # the plan's own, which has upper nodes first
    series, labels = np.argsort(order)[series], labels.iloc[order].reset_index(drop=True)
    own = replace(sheet.spelling, dayfirst=spelling.dayfirst, timezone=spelling.timezone)
    period, periods, first, last = _periods(frame, own)
    check_cells(name, len(labels), len(periods))
    twice = pd.Index(series * len(periods) + period).duplicated()
    if twice.any() and not _clocks_went_back(first.by_row[period[twice]]):
        where = row_name(frame.index, int(twice.argmax()))
        raise InputError(f"{name} has two rows for one series and period, as in {where}")

    def numbers(column: str) -> Floats:
        try:
            return read_numbers(frame[column], own)
        except InputError:  # the actuals' decimal mark counts only where the plan's is in doubt
            return read_numbers(frame[column], replace(own, decimal=spelling.decimal))

    forecast, adjusted = numbers("forecast"), "statistical" in frame
    if (blank := np.isnan(forecast)).any():
        raise InputError(
            f"{name} has no forecast in {row_name(frame.index, int(blank.argmax()))}. Type one, "
            "which may be 0, or delete the row to leave it unscored"
        )

    def matrix(values: Floats, blank: Floats | float = np.nan) -> Floats:
        result = np.full((len(labels), len(periods)), np.nan)
        result[series[~twice], period[~twice]] = np.where(np.isnan(values), blank, values)[~twice]
        return result

    # A row that was typed in has only its forecast: no override, and nothing recorded yet.
    columns = dict.fromkeys(("forecast", "statistical"), matrix(forecast))
    if adjusted:
        columns["statistical"] = matrix(numbers("statistical"), forecast)
    columns["actual"] = matrix(numbers("actual") if "actual" in frame else 0 * forecast, 0.0)
    nominal = None
    if len(quantiles) > 1:
        low, high = min(quantiles), max(quantiles)
        columns |= {
            "lower": matrix(numbers(quantiles[low])),
            "upper": matrix(numbers(quantiles[high])),
        }
        nominal = high - low
    example = np.unique(series, return_index=True)[1]
    groups = frame["group"].iloc[example].astype(str).reset_index(drop=True) if grouped else None
    return StoredPlan(
        labels, groups, periods, first, last, columns, nominal, adjusted, name, int(totals.sum())
    )


def _plan_sheet(plan: Plan | Table) -> Sheet:
    if isinstance(plan, Plan):
        return as_sheet(plan.to_frame())
    if isinstance(plan, str | PathLike) and Path(plan).suffix.lower() in EXCEL:
        sheets = sheet_names(plan)
        if TABLE_SHEET in sheets:
            return read_sheet(plan, sheet=TABLE_SHEET)
        if len(sheets) > 1:  # the table, and what a planner has added after it
            return read_sheet(plan, sheet=0)
    return as_sheet(plan)


def _added_totals(frame: pd.DataFrame) -> Mask:
    """Rows that lack a key, a level or a date, and either say "Total" or have no label at all."""
    names = [*frame.columns[: frame.columns.get_loc("level")], "level", "ds", "end"]
    labels = frame[[name for name in dict.fromkeys(names) if name not in ("forecast", *_OPTIONAL)]]
    blank = labels.isna().to_numpy()
    totals, partial = blank.all(axis=1), blank.any(axis=1)
    for _, column in labels.items() if partial.any() else ():
        own = set(column[partial].dropna())
        series = set(column[~partial & column.isin(own)])  # such as a product "Total Care"
        named = [x for x in own if is_total(x) or (mentions_total(x) and x not in series)]
        totals |= partial & column.isin(named).to_numpy()
    return np.asarray(totals)


def _key_columns(frame: pd.DataFrame, quantiles: list[str]) -> tuple[list[str], bool]:
    """The keys, and whether `group` is the plan's own column and not one of them.

    They come before `level`, unless columns were moved. Any after it are a reader's remarks.
    """
    results = {*_NEEDED, *_OPTIONAL, *quantiles}
    others = [column for column in frame.columns if column not in results]
    before = frame.columns[: frame.columns.get_loc("level")]
    if "group" in before and not set(str(frame["group"].iloc[-1]).split("/")) <= {*others, TOTAL}:
        others = [column for column in frame.columns if column in (*others, "group")]
    keys = [column for column in others if column in before]
    if keys != others and frame.duplicated([*keys, "level", "ds"]).any():
        keys = others
    return keys, "group" in frame and "group" not in keys


def _periods(frame: pd.DataFrame, spelling: Spelling) -> tuple[Ints, pd.DataFrame, Times, Times]:
    """Each row's period, the distinct periods in order, and their first and last times."""
    dates = pd.concat([frame["ds"], frame["end"].rename("ds")])
    times = read_times(dates, spelling, strays=True)  # together, as they are spelled alike
    first, last = np.split(instants(times), 2)
    level, names = pd.factorize(key_text(frame["level"]))
    if (level < 0).any():
        raise InputError(f"Column 'level' is empty in {row_name(frame.index, int(level.argmin()))}")
    usual = {names[i].casefold(): i for i in np.argsort(np.bincount(level))}  # "m" among "M"s
    level, used = pd.factorize(np.array([usual[name.casefold()] for name in names])[level])
    names = names[used]
    lengths = pd.Series(last - first).groupby(level).mean().to_numpy()
    rank = np.argsort(np.argsort(lengths, kind="stable"))[level]
    period = group_rows(pd.DataFrame({"level": rank, "ds": first}), ["level", "ds"])[0]
    example = np.unique(period, return_index=True)[1]
    periods = pd.DataFrame({"level": names[level[example]].astype(str)})
    parsed = []
    for name, rows in (("ds", example), ("end", example + len(frame))):
        parsed.append(
            own := replace(times, cells=replace(times.cells, codes=times.cells.codes[rows]))
        )
        if not is_text(dates):
            periods[name] = dates.array.take(rows)
        else:
            periods[name] = own.by_row.astype("M8[s]" if own.dated else np.int64)
    return period, periods, parsed[0], parsed[1]


def _clocks_went_back(repeated: Ints) -> bool:
    """Whether times that a file has twice are one hour of a night. Only the first is scored."""
    return bool(np.ptp(repeated) < _HOUR and 0 < repeated[0] % DAY < 4 * _HOUR)
