"""Split forecasts along a dimension that the plan did not have, and leave the plan as it is."""

import re
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.apportioning.portions import Portions, read_portions
from temporal_hts.apportioning.shares import Recipe, ShareMethod, Shares
from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.errors import MAX_HORIZON, InputError, check_choice, check_count
from temporal_hts.hierarchy.members import members
from temporal_hts.hierarchy.periods import overlap
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.keys import match_keys, series_name
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.table import Sheet, as_given, as_list, as_sheet, find_column, need_column
from temporal_hts.models.adapters import ModelLike
from temporal_hts.notes import Note, warn_once
from temporal_hts.panel.dated import DatedRows
from temporal_hts.panel.layout import Layout
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.panel.regressors import future_regressors
from temporal_hts.planning.plan import Plan
from temporal_hts.reconciliation.shares import RECENT_PERIODS, shares_of
from temporal_hts.typing import Columns, Table

_OF_THE_TOTAL = r"(?i)\s*(base|actual|statistical|y|share|q0?\.\d+)\s*"  # and of no portion
_LABELS = ("ds", "end", "level", "group", "forecast")


def apportion(
    totals: Plan | Table,
    history: Table | Panel,
    *,
    by: Hashable,
    method: ShareMethod = "auto",
    covariates: Columns = (),
    future: Table | None = None,
    whole: bool = False,
    recent: int = RECENT_PERIODS,
    trend: bool | None = None,
    season: bool | None = None,
    model: ModelLike | None = None,
    holdout: int | None = None,
    **reading: Unpack[PanelOptions],
) -> pd.DataFrame:
    """Split forecasts along the column `by` of `history`, separately within each key.

    Args:
        totals: A `Plan`, or a table of `ds`, `forecast` and any keys.
        history, by, method, covariates, recent, trend, season, model, holdout: As in
            `th.fit_shares`.
        future: The covariates in the periods of `totals`: `history`'s columns without `y`.
        whole: Round to whole units, so that each row's portions add up to its rounded total.
        reading: `Panel`'s options, for `history`. Its keys are the columns that `totals` has too.

    Returns:
        The keys and periods of `totals`, `by`, the portion's `forecast` and its `share`. The
        portions of a plan's coarser levels and upper nodes are the sums of those below them.

    Examples:
        >>> sales = pd.DataFrame({"ds": [1, 1, 2, 2], "size": list("SLSL"), "y": [1, 3, 2, 6]})
        >>> th.apportion(pd.DataFrame({"ds": [3], "forecast": [100]}), sales, by="size")
           ds size  forecast  share
        0   3    L      75.0   0.75
        1   3    S      25.0   0.25
    """
    recipe = Recipe(
        method=method, recent=recent, trend=trend, season=season, model=model, holdout=holdout
    )
    frame, notes = split_totals(totals, history, by, recipe, covariates, future, whole, reading)
    warn_once(notes)
    return frame


def split_totals(
    totals: Plan | Table | Sheet,
    history: Table | Panel | Sheet,
    by: Hashable,
    recipe: Recipe,
    covariates: Columns,
    future: Table | Sheet | None,
    whole: bool,
    options: PanelOptions,
    expect_rows: Callable[[int], None] | None = None,
) -> tuple[pd.DataFrame, list[Note]]:
    recipe.refuse_unused()
    if "keys" in options:
        raise InputError("keys= has no use here: the keys are the columns that totals has too")
    check_choice("whole", whole, (False, True))
    sheet = as_sheet(totals.to_frame() if isinstance(totals, Plan) else totals)
    names = (*_LABELS, "actual")
    frame = sheet.frame.rename(
        columns={c: name for name in names if (c := find_column(sheet.frame, name)) is not None}
    )
    if find_column(frame, by) is not None:
        raise InputError(f"totals has the column {by!r} already")
    history = history if isinstance(history, Panel) else as_given(history)
    source = history.keys if isinstance(history, Panel) else history.frame
    others = [
        c
        for c in frame.columns
        if c not in (*_LABELS, options.get("time"), *as_list(covariates))
        and not re.fullmatch(_OF_THE_TOTAL, str(c))
    ]
    keys = [c for c in others if find_column(source, c) is not None]
    portions = Portions(read_portions(history, by, keys, covariates, options), by, covariates)
    if expect_rows is not None:  # which may refuse a result of this length before the fit
        row, portion = _members(frame, portions)
        label, labels = group_rows(portions.panel.keys, [by])
        expect_rows(len(pd.unique(row * len(labels) + label[portion])))
    shares = Shares(portions, recipe)
    amounts = read_numbers(frame[need_column(frame, "forecast", "totals'")], sheet.spelling)
    if np.isnan(amounts).any():
        raise InputError(
            f"totals has no forecast in its row {frame.index[np.isnan(amounts).argmax()]}"
        )
    actual = (
        np.nan_to_num(read_numbers(frame["actual"], sheet.spelling))
        if "actual" in frame
        else np.zeros(len(frame))
    )
    row, label, share = _shares(replace(sheet, frame=frame), amounts, actual, shares, future)
    kept = [c for c in frame.columns if c != "forecast" and not re.fullmatch(_OF_THE_TOTAL, str(c))]
    result = frame[kept].iloc[row].reset_index(drop=True)
    result[by] = shares.portions.panel.keys[by].array.take(label)
    forecast = _rounded(share, amounts, row) if whole else share * amounts[row]
    return result.assign(forecast=forecast, share=share), shares.remarks


def _shares(
    sheet: Sheet, amounts: Floats, actual: Floats, shares: Shares, future: Table | Sheet | None
) -> tuple[Ints, Ints, Floats]:
    """For each row of the result: the row of the totals, a labelled portion, and its share."""
    portions, frame = shares.portions, sheet.frame
    panel, length = portions.panel, portions.panel.grid.length
    starts = DatedRows.read(sheet, panel, "totals").positions
    stops = starts + 1
    if "end" in frame:
        ends = replace(sheet, frame=frame.assign(ds=frame["end"]))
        stops = DatedRows.read(ends, panel, "totals").positions + 1
    low = int(min(starts.min(), length))
    span = max(int(stops.max()) - low, 1)
    positions = low + np.arange(
        check_count("The periods from history to totals", span, most=MAX_HORIZON)
    )
    # What is already over of a period is split as it happened, and the rest by the model.
    begun = (actual != 0) & (starts < length) & (stops > length)
    ahead = overlap(np.where(begun, length, starts) - low, stops - low, len(positions), "mean")
    row, portion = _members(frame, portions)
    needed = sparse.csr_array((np.ones(len(row)), (portion, row)), (len(panel), len(frame))) @ ahead
    predicted = shares.predict(
        positions, _covariates(shares, future, positions, needed.toarray() > 0)
    )
    happened = np.zeros_like(predicted)
    happened[:, max(-low, 0) : length - low] = np.nan_to_num(portions.values[:, max(low, 0) :])
    volumes = _volumes(frame, amounts, portions, starts - low, stops - starts == 1, len(positions))
    label, labels = group_rows(panel.keys, [portions.by])
    pairs, pair = np.unique(row * len(labels) + label[portion], return_inverse=True)
    rows = pairs // len(labels)
    wholes = sparse.csr_array(
        (np.ones(len(pairs)), (rows, np.arange(len(pairs)))), (len(frame), len(pairs))
    )

    def spread(weights: sparse.csr_array, values: Floats) -> Floats:
        entries = weights[row].tocoo()
        sums = np.bincount(
            pair[entries.row], entries.data * values[portion[entries.row], entries.col], len(pairs)
        )
        return shares_of(wholes, np.asarray(sums, np.float64)[None, :, None])[0, :, 0]

    share = spread(ahead, predicted * volumes)
    if begun.any():
        past = overlap(starts - low, np.where(begun, length, starts) - low, len(positions))
        done = np.divide(actual, amounts, out=np.zeros_like(actual), where=begun & (amounts != 0))
        done = done.clip(0, 1)[rows]
        share = (1 - done) * share + done * spread(past, happened + 1e-30 * predicted)
    example = np.empty(len(labels), np.int64)
    example[label] = np.arange(len(label))
    return rows, example[pairs % len(labels)], np.where(share > 1e-25, share, 0.0)


def _volumes(
    frame: pd.DataFrame, amounts: Floats, portions: Portions, at: Ints, finest: Mask, periods: int
) -> Floats:
    """Portions by periods: their wholes' totals, by which shares count in a sum.

    Where the totals have no `finest` row, a whole counts by its usual size in the history.
    """
    volumes, rows = np.zeros((len(portions.keys), periods)), np.flatnonzero(finest)
    whole = match_keys(portions.keys, frame.iloc[rows])
    whole, rows = whole[whole >= 0], rows[whole >= 0]
    volumes[whole, at[rows]] = np.abs(amounts[rows])
    usual = np.nanmean(portions.totals, axis=1, keepdims=True)
    return np.asarray(volumes[portions.whole_of] + 1e-30 * usual + 1e-90)


def _members(frame: pd.DataFrame, portions: Portions) -> tuple[Ints, Ints]:
    """Pairs of a row of the totals and a portion under it. A key of "<all>" has every value."""
    keys = portions.panel.keys.drop(columns=portions.by)
    labels = frame[list(keys.columns)]
    row, portion = members(labels, keys).nonzero()
    if len(unknown := np.setdiff1d(np.arange(len(frame)), row)):
        raise InputError(f"history has no rows for {series_name(labels, int(unknown[0]))}")
    return row.astype(np.int64), portion.astype(np.int64)


def _covariates(
    shares: Shares, future: Table | Sheet | None, positions: Ints, needed: Mask
) -> Floats:
    """Portions by periods by covariates. A portion that has ended needs none."""
    portions, panel = shares.portions, shares.portions.panel
    x = np.zeros((len(panel), len(positions), len(portions.covariates)))
    if shares.uses_covariates:
        needed = needed & ~portions.ended[:, None]
        layout = Layout(panel.keys, int(positions[0]), panel=panel)
        given = future_regressors(future, portions.covariates, layout, len(positions), needed)
        x = np.stack([np.where(needed, own, 0.0) for own in given.values()], axis=2)
    elif future is not None and not portions.covariates:
        raise InputError(
            "future= gives the values of covariates, but none were named with covariates="
        )
    return x


def _rounded(shares: Floats, totals: Floats, row: Ints) -> Floats:
    """Whole units by the largest remainder. `row` is sorted."""
    units = np.rint(np.abs(totals))
    exact = shares * units[row]
    floors = np.floor(exact + 1e-9)
    order = np.lexsort((floors - exact, row))
    rank = np.empty(len(row))
    rank[order] = np.arange(len(row)) - np.searchsorted(row, row)
    return np.asarray(
        np.sign(totals)[row] * (floors + (rank < (units - np.bincount(row, floors))[row])) + 0.0
    )
