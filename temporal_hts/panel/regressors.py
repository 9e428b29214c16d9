"""Regressors over the history and the horizon, from arrays and tables."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from temporal_hts.arrays import Mask
from temporal_hts.errors import InputError, listed
from temporal_hts.io.categories import EMPTY, indicators
from temporal_hts.io.keys import match_keys, series_name
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.table import Sheet, as_sheet, find_column, is_sheet, need_column
from temporal_hts.notes import Note, noted
from temporal_hts.panel.batch import Regressors
from temporal_hts.panel.dated import DatedRows
from temporal_hts.panel.layout import Layout, as_floats
from temporal_hts.panel.matching import by_keys_given, unmatched_notes
from temporal_hts.panel.panel import Panel
from temporal_hts.panel.usual import kinds, usual_values
from temporal_hts.typing import Table

Future: TypeAlias = Table | ArrayLike | Mapping[str, ArrayLike] | None


def read_regressors(
    data: ArrayLike | Mapping[Any, ArrayLike], layout: Layout, periods: int, name: str
) -> Regressors:
    """Regressors that are bare numbers, each for one series or for all.

    `data` maps names to arrays of `periods` or of series by `periods`, or is one such array, or is
    periods by regressors.
    """
    shape = len(layout.keys), periods
    if isinstance(data, pd.DataFrame):
        data = {column: data[column] for column in data.columns}
    if not isinstance(data, Mapping):
        array = as_floats(data, name, 3)
        if array.ndim == 1 or array.shape == shape:
            array = array[..., None]
        data = {f"x{i + 1}": array[..., i] for i in range(array.shape[-1])}
    regressors = {}
    for key, column in data.items():
        x = as_floats(column, f"{name} {key!r}", 2)
        if x.shape not in (shape, shape[1:]) or np.isinf(x).any():
            raise InputError(
                f"{name} {key!r} must have {periods} finite values for each series, but has shape "
                f"{x.shape}"
            )
        regressors[key] = np.broadcast_to(x, shape)
    return regressors


def future_regressors(
    future: Future,
    names: Sequence[Hashable],
    layout: Layout,
    horizon: int,
    needed: Mask | bool = True,
) -> Regressors:
    """The values of `names` over the horizon. Those that are `needed` must be given."""
    regressors = _given(future, names, layout, horizon)[0]
    for name, x in regressors.items():
        _refuse_missing(name, np.isnan(x) & needed, layout)
    return regressors


def future_or_usual(
    future: Future, past: Regressors, layout: Layout, horizon: int, *, every_series: bool = True
) -> tuple[Regressors, list[Note]]:
    """The regressors over the horizon. Where `future` is silent, each is at its usual value.

    That is zero for a flag, and the last regular price. A measure has none, and must be given.
    `every_series` is false if these are only some of the series that `future` is for.
    """
    regressors, notes = _given(future, list(past), layout, horizon)
    notes, grid = notes if every_series else [], None if layout.panel is None else layout.panel.grid
    for name, x in regressors.items():
        if not (missing := np.isnan(x)).any():
            continue
        kind = kinds(name, past[name])
        _refuse_missing(name, missing & kind["measure"][:, None], layout)
        usual = usual_values(name, past[name], grid)
        regressors[name] = np.where(missing, usual[:, None], x)
        label, lacking = str(name).replace("{", "(").replace("}", ")"), missing.any(axis=1)
        detail = f"has its last regular {label}, {{count}}, wherever no future value was given"
        notes += noted("future", detail, np.nan_to_num(usual) * (lacking & kind["price"]))
        if (lacking & kind["flag"]).any():
            notes.append(
                Note("future", f"{name} is taken to be 0 wherever no future value was given")
            )
    return regressors, notes


def _given(
    future: Future, names: Sequence[Hashable], layout: Layout, horizon: int
) -> tuple[Regressors, list[Note]]:
    """What `future` says, with NaN where it is silent."""
    if future is not None and not names:
        raise InputError(
            "future= gives the values of regressors, but none were fitted. Name them with "
            "regressors="
        )
    blank = {name: np.full((len(layout.keys), horizon), np.nan) for name in names}
    if future is None:
        return blank, []
    if layout.panel is not None and is_sheet(future):
        sheet = as_sheet(future)
        return (blank, []) if sheet.frame.empty else _from_table(sheet, blank, layout.panel)
    regressors = read_regressors(future, layout, horizon, "future")  # type: ignore[arg-type]
    if not isinstance(future, Mapping | pd.DataFrame) and len(regressors) == len(names):
        regressors = dict(zip(names, regressors.values(), strict=True))
    unused = [name for name in regressors if name not in names]
    if unused and (absent := [name for name in names if name not in regressors]):
        raise InputError(f"future has no regressor {listed(absent)}")
    return {name: regressors.get(name, x) for name, x in blank.items()}, []


def _from_table(sheet: Sheet, blank: Regressors, panel: Panel) -> tuple[Regressors, list[Note]]:
    """A key that the table leaves out or empty means every value, and a fuller row wins."""
    rows, regressors = DatedRows.read(sheet, panel, "future"), dict(blank)
    numbers, matched = _columns(rows, list(blank), panel), np.zeros(len(rows.frame), bool)
    start, horizon = panel.grid.length, next(iter(blank.values())).shape[1]
    for own, keys in by_keys_given(rows.frame, rows.keys):
        some = replace(rows, frame=rows.frame.iloc[own], keys=keys, positions=rows.positions[own])
        matched[own] = match_keys(keys, some.frame) >= 0
        for name, values in numbers.items():
            x = some.matrix(values[own], start, horizon)
            regressors[name] = np.where(np.isnan(x), regressors[name], x)
    notes = unmatched_notes("future", rows.frame[rows.keys.columns], matched)
    if not ((rows.positions >= start) & (rows.positions < start + horizon)).any():
        span = f"{panel.grid.label(start)} to {panel.grid.label(start + horizon - 1)}"
        notes.append(Note("unmatched", f"no row of future is for the periods ahead, {span}"))
    return regressors, notes


def _columns(rows: DatedRows, names: list[Hashable], panel: Panel) -> Regressors:
    """A value for each row of each regressor that the table has, with categories as flags."""
    flags = {f"{name}={value}" for name, values in panel.categories.items() for value in values}
    wanted = [*panel.categories, *(name for name in names if name not in flags)]
    frame, numbers = rows.frame, Regressors()
    found = {name: c for name in wanted if (c := find_column(frame, name)) is not None}
    others = [c for c in frame.columns if c not in (*found.values(), *rows.keys.columns)]
    # Beside the dates, a spare column may be a misspelt regressor.
    for name in wanted if not found or len(others) > 1 else ():
        need_column(frame, name, "regressor")
    for name, column in found.items():
        if name not in panel.categories:
            numbers[name] = read_numbers(frame[column], rows.spelling)
            continue
        values = panel.categories[name]
        filled = frame[column].notna().to_numpy() | (EMPTY in values)
        for flag, x in indicators(frame[column][filled], name, values).items():
            numbers[flag] = np.full(len(frame), np.nan)
            numbers[flag][filled] = x
    return numbers


def _refuse_missing(name: Hashable, missing: Mask, layout: Layout) -> None:
    if missing.any():
        row = int(missing.any(axis=1).argmax())
        dates = layout.labels(layout.length + np.flatnonzero(missing[row])).astype(str)
        raise InputError(
            f"Regressor {name!r} has no future value for {series_name(layout.keys, row)} at "
            f"{listed(dates, 4)}. Give it in future="
        )
