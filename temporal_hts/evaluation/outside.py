"""Forecasts that were made elsewhere, lined up with a backtest's outcomes."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError, check_cells, listed
from temporal_hts.evaluation.trials import Outcomes, Trial
from temporal_hts.io.cells import row_name
from temporal_hts.io.keys import key_text, match_keys, series_name
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.table import DEFAULT_KEY, Sheet, as_sheet, find_column, need_column
from temporal_hts.panel.dated import DatedRows
from temporal_hts.panel.origins import Window
from temporal_hts.panel.panel import Panel
from temporal_hts.reconciliation.quantiles import quantiles_of
from temporal_hts.reconciliation.tables import PATH, find_nodes, forecast_columns, label_columns
from temporal_hts.typing import Columns, Table


class OutsideTable:
    """A table of forecasts, with its dates as positions in a panel's grid."""

    def __init__(self, table: Table, panel: Panel, value: Columns | None) -> None:
        sheet, self.panel = as_sheet(table), panel
        labels = [*panel.keys.columns, DEFAULT_KEY, "model"]
        frame = sheet.frame.rename(columns=label_columns(sheet.frame, labels))
        if "ds" not in frame and (time := find_column(frame, panel.time)) is not None:
            frame = frame.rename(columns={time: "ds"})
        self.frame, self.spelling = frame, sheet.spelling
        self.positions = self._positions(need_column(frame, "ds", "time"))
        self.origins = self._positions("cutoff") + 1 if "cutoff" in frame else None
        points, self.quantiles = forecast_columns(frame, labels, value, "forecasts")
        self.columns = [c for c in dict.fromkeys([*points, *self.quantiles]) if c != "y"]
        if not self.columns:
            raise InputError(f"forecasts has no column of forecasts, among {listed(frame, 20)}")
        self.levels = pd.factorize(key_text(frame["level"])) if "level" in frame else None
        self.has_paths = PATH in frame and PATH not in labels

    @property
    def probabilities(self) -> list[float]:
        return sorted({p for columns in self.quantiles.values() for p in columns.values()})

    def windows(self) -> list[Window]:
        """From each cutoff to the last period that was forecast, or to the end of the data."""
        grid = self.panel.grid
        lasts = self._positions("end") if "end" in self.frame else self.positions
        origins = self.origins
        if origins is None:
            finest = self.frame["level"].iloc[0] if "level" in self.frame else None
            first = self.positions[self.frame["level"] == finest] if finest else self.positions
            origins = np.full(len(lasts), first.min())
        windows = []
        for origin in np.unique(origins).tolist():
            stop = min(int(lasts[origins == origin].max()) + 1, grid.length)
            if not 0 < origin < stop:
                raise InputError(
                    f"The forecasts from {grid.label(origin)} need data both before and after that"
                )
            windows.append(Window(slice(0, origin), slice(origin, stop)))
        return windows

    def models(self, name: str | None) -> Iterator[tuple[str, Hashable, Ints]]:
        """The name of each model, its column and its rows."""
        named = key_text(self.frame["model"]) if "model" in self.frame else None
        sets = (
            {"": np.arange(len(self.frame))}
            if named is None
            else named.groupby(named, sort=False).indices
        )
        if name is not None and len(sets) * len(self.columns) > 1:
            raise InputError("name= is for a table with one model, but this one has several")
        for label, rows in sets.items():
            for column in self.columns:
                own = [label, column] if len(self.columns) > 1 or not label else [label]
                yield name or "/".join(str(label) for label in own if label != ""), column, rows

    def numbers(self, column: Hashable) -> Floats:
        return read_numbers(self.frame[column], self.spelling)

    def cells(self, rows: Ints, outcomes: Outcomes, finest: str) -> tuple[Ints, Ints, Ints]:
        """Those of `rows` that forecast these outcomes, with the series and period of each."""
        if self.origins is not None:
            rows = rows[self.origins[rows] == outcomes.origin]
        period = np.searchsorted(outcomes.edges, self.positions[rows], "right") - 1
        kept = (period >= 0) & (period < len(outcomes.dates))
        if self.levels is None:
            kept &= outcomes.level == finest
        else:
            codes, names = self.levels
            kept &= np.append(names == outcomes.level, False).astype(bool)[codes[rows]]
        rows, period = rows[kept], period[kept]
        series = _series(self.frame.iloc[rows], outcomes) if len(rows) else rows
        return rows[series >= 0], series[series >= 0], period[series >= 0]

    def _positions(self, column: Hashable) -> Ints:
        dates = Sheet(self.frame[[column]].set_axis(["ds"], axis="columns"), self.spelling)
        return DatedRows.read(dates, self.panel, "forecasts").positions


def outside_trials(
    table: Table,
    panel: Panel,
    outcomes: Sequence[Outcomes],
    probabilities: Sequence[float],
    name: str | None,
    value: Columns | None,
) -> list[Trial]:
    """A trial for each model of `table`, at each of its levels. Paths give these quantiles."""
    outside, finest, trials = OutsideTable(table, panel, value), outcomes[0].level, []
    edges = np.concatenate([own.edges[[0, -1]] for own in outcomes if own.level == finest])
    if outside.origins is None and (np.diff(edges) < 0).any():
        raise InputError("The windows overlap, so forecasts needs a column 'cutoff'")
    for model, column, rows in outside.models(name):
        columns = outside.quantiles.get(column, {})
        numbers: dict[float | None, Floats] = {p: outside.numbers(c) for c, p in columns.items()}
        if column not in outside.frame and 0.5 not in numbers:
            raise InputError(f"forecasts has quantiles of {model!r}, but no mean or median")
        numbers[None] = outside.numbers(column) if column in outside.frame else numbers[0.5]
        found = [(own, outside.cells(rows, own, finest)) for own in outcomes]
        levels = {own.level for own, cells in found if len(cells[0])}
        if not levels:
            cutoffs = listed(dict.fromkeys(panel.grid.label(own.origin - 1) for own in outcomes))
            raise InputError(f"No row of {model!r} is for these series and the cutoffs {cutoffs}")
        for own, cells in found:
            if own.level in levels:
                tables = _tables(outside, own, cells, numbers)
                trials.append(_trial(model, own, tables, probabilities, outside))
    return trials


def _series(frame: pd.DataFrame, outcomes: Outcomes) -> Ints:
    """The series of each row, or -1 for one that had not started."""
    keys = outcomes.keys
    if outcomes.structure is not None:
        return find_nodes(frame, outcomes.structure, "forecasts")
    if all(key in frame for key in keys):
        return match_keys(keys, frame)
    if DEFAULT_KEY not in frame:
        raise InputError(f"forecasts must name its series, by {listed(keys)} or {DEFAULT_KEY!r}")
    first, *others = (key_text(keys[key]) for key in keys)
    names = first.str.cat(others, sep="/") if others else first
    return match_keys(names.to_frame(DEFAULT_KEY), frame)


def _tables(
    outside: OutsideTable,
    outcomes: Outcomes,
    cells: tuple[Ints, Ints, Ints],
    numbers: dict[float | None, Floats],
) -> dict[float | None, Floats]:
    """Each column of numbers as series by periods by paths, with NaN where there is no row."""
    rows, series, period = cells
    path = np.zeros_like(rows)
    if outside.has_paths:
        path = pd.factorize(outside.frame[PATH].iloc[rows], use_na_sentinel=False)[0]
    shape = (*outcomes.y.shape, int(path.max(initial=0)) + 1)
    check_cells("The paths", outcomes.y.size, shape[2])
    if (twice := pd.Index(np.ravel_multi_index((series, period, path), shape)).duplicated()).any():
        where = row_name(outside.frame.index, int(rows[twice.argmax()]))
        raise InputError(f"forecasts repeats a series and period in {where}")
    tables = {key: np.full(shape, np.nan) for key in numbers}
    for key, values in numbers.items():
        tables[key][series, period, path] = values[rows]
    return {key: own for key, own in tables.items() if key is None or not np.isnan(own).all()}


def _trial(
    model: str,
    outcomes: Outcomes,
    tables: dict[float | None, Floats],
    probabilities: Sequence[float],
    outside: OutsideTable,
) -> Trial:
    """Scores over other cells would not be comparable, so a group must be all there, or absent."""
    paths = tables.pop(None)
    forecast = paths.mean(axis=2)
    missing = np.isnan(forecast + sum(own.sum(axis=2) for own in tables.values()))
    missing &= ~np.isnan(outcomes.y)
    for rows in outcomes.groups.values():
        if np.isnan(forecast[rows]).all() and not np.isnan(forecast).all():
            missing[rows] = False
    if missing.any():
        series, period = np.argwhere(missing)[0].tolist()
        grid = outside.panel.grid
        raise InputError(
            f"{model!r} lacks {missing.sum():,} forecasts from cutoff "
            f"{grid.label(outcomes.origin - 1)} at level {outcomes.level}, the first for "
            f"{series_name(outcomes.keys, series)} at {grid.label(int(outcomes.edges[period]))}"
        )
    quantiles = {p: own[:, :, 0] for p, own in tables.items() if p is not None}
    if not outside.has_paths:
        return Trial.of(model, outcomes, forecast, quantiles, None)
    quantiles = dict(zip(probabilities, quantiles_of(paths, probabilities), strict=True))
    return Trial.of(model, outcomes, forecast, quantiles, np.moveaxis(paths, 2, 0))
