"""Labelled frames of forecasts or residuals, lined up with a hierarchy's nodes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError, check_cells, listed
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.io.cells import Spelling, row_name
from temporal_hts.io.dates import read_times
from temporal_hts.io.keys import key_text
from temporal_hts.io.numbers import numeric_share, read_numbers
from temporal_hts.io.table import DEFAULT_KEY, as_list, as_sheet, find_column, is_sheet, need_column
from temporal_hts.reconciliation.columns import quantiles_by_model, read_quantile_name
from temporal_hts.typing import Columns

PATH = "path"
_NOT_VALUES = ("ds", "end", "cutoff", "step", "level", "group", "actual", "base", "index", PATH)
_OTHER_NAMES = {DEFAULT_KEY: ("item_id", "id"), "ds": ("timestamp",), PATH: ("sample",)}


def is_labelled(data: object) -> bool:
    return isinstance(data, pd.Series) or is_sheet(data) or hasattr(data, "to_pandas")


@dataclass(frozen=True)
class NodeTable:
    """A labelled frame, and the cell of a stack that each of its rows stands for.

    A wide frame has a row for each node and a column for each step. A long one has a row for each
    node and step, and a column for each set of forecasts.

    Attributes:
        values: The columns of point forecasts.
        quantiles: For each model, the probability of each of its quantile columns.
        paths: How many sample paths the rows are of. Each step has a column for each.
        spelled: The caller's names for the label columns, which `frame` has under ours.
    """

    frame: pd.DataFrame
    spelling: Spelling
    cells: tuple[Ints, Ints, Ints]
    shape: tuple[int, int, int]
    values: list[Hashable]
    wide: bool
    series: pd.Index | None = None  # of a temporal hierarchy that is reconciled for each
    steps: pd.Index | None = None
    quantiles: dict[Hashable, dict[Hashable, float]] = field(default_factory=dict)
    paths: int = 1
    spelled: dict[Hashable, Hashable] = field(default_factory=dict)

    def stack(self, column: Hashable | None) -> Floats:
        """One column of a long frame, or all of a wide one. A cell without a row is NaN."""
        columns = self.values if self.wide else [column]
        stack = np.full((*self.shape, len(columns)), np.nan)
        stack[self.cells] = np.column_stack(
            [read_numbers(self.frame[c], self.spelling) for c in columns]
        )
        return stack.reshape(*self.shape[:2], -1)

    def filled(self, stacks: Mapping[Hashable, Floats]) -> pd.DataFrame:
        """The caller's frame, with these stacks in its columns."""
        frame = self.frame.copy()
        for column, stack in stacks.items():
            rows = stack.reshape(*self.shape, -1)[self.cells]
            if self.wide:
                frame[self.values] = rows
            else:
                frame[column] = rows[:, 0]
        if frame.index.name == "line":  # of a file
            frame = frame.reset_index(drop=True)
        return frame.rename(columns=self.spelled)


def read_table(
    data: object,
    hierarchy: Hierarchy,
    name: str,
    value: Columns | None = None,
    *,
    past: bool = False,
) -> NodeTable:
    """Line a frame up by its labels. Cycles of a `past` table are counted back from its end."""
    if isinstance(data, pd.Series):
        data = data.to_frame("forecast")
    labels = [*hierarchy.columns, DEFAULT_KEY]
    if isinstance(data, pd.DataFrame) and _is_wide(data, labels):
        return _wide(data, hierarchy, name, value)
    sheet = as_sheet(data)
    found = label_columns(sheet.frame, labels)
    frame = sheet.frame.rename(columns=found)
    if frame.empty:
        raise InputError(f"{name} has no rows")
    zeros, series, steps = np.zeros(len(frame), np.int64), None, None
    if isinstance(hierarchy, CrossHierarchy):
        first, count = find_nodes(frame, hierarchy.structure, name), len(hierarchy.structure)
        node, column = _periods(frame, sheet.spelling, hierarchy.time, past)
        nodes = len(hierarchy.time)
    elif hierarchy.timed:
        first, series = (
            pd.factorize(key_text(frame[DEFAULT_KEY]), sort=True)
            if DEFAULT_KEY in frame
            else (zeros, None)
        )
        node, column = _periods(frame, sheet.spelling, hierarchy, past)
        count, nodes = int(first.max()) + 1, len(hierarchy)
    else:
        first, node, count, nodes = zeros, find_nodes(frame, hierarchy, name), 1, len(hierarchy)
        column, steps = _steps(frame, sheet.spelling)
    paths = 1
    if PATH in frame and PATH not in labels:
        path, distinct = pd.factorize(frame[PATH], use_na_sentinel=False)
        paths, column = len(distinct), column * len(distinct) + path
    shape = count, nodes, (int(column.max()) // paths + 1) * paths
    check_cells(name, count * nodes, shape[2])
    if (twice := pd.Index(np.ravel_multi_index((first, node, column), shape)).duplicated()).any():
        raise InputError(
            f"{name} repeats a node and period in {row_name(frame.index, int(twice.argmax()))}"
        )
    values, quantiles = forecast_columns(frame, labels, value, name)
    cells, spelled = (first, node, column), {own: given for given, own in found.items()}
    return NodeTable(
        frame, sheet.spelling, cells, shape, values, False, series, steps, quantiles, paths, spelled
    )


def _is_wide(frame: pd.DataFrame, labels: list[Hashable]) -> bool:
    if set(label_columns(frame, labels).values()) & set(labels):
        return False
    indexed = set(label_columns(pd.DataFrame(columns=frame.index.names), labels).values())
    return not indexed & set(labels) or "ds" not in [*indexed, *frame.columns]


def label_columns(frame: pd.DataFrame, labels: list[Hashable]) -> dict[Hashable, Hashable]:
    """Our name for each column that holds no forecasts."""
    found: dict[Hashable, Hashable] = {}
    for own in [*labels, *_NOT_VALUES]:
        for name in (own, *_OTHER_NAMES.get(str(own), ())):
            if (column := find_column(frame, name)) is not None and column not in found:
                found[column] = own
                break
    return found


def _wide(frame: pd.DataFrame, hierarchy: Hierarchy, name: str, value: Columns | None) -> NodeTable:
    index = frame.index
    if index.nlevels == len(hierarchy.columns) and (
        index.nlevels > 1 or index.name in hierarchy.columns
    ):
        named = set(index.names) == set(hierarchy.columns)
        nodes = hierarchy.find(
            index.to_frame(False, index.names if named else list(hierarchy.columns))
        )
    else:
        nodes = hierarchy.named(pd.Series(index))
    if (twice := pd.Index(nodes).duplicated()).any():
        raise InputError(f"{name} has {hierarchy.name(nodes[twice][0])} twice")
    zeros = np.zeros(len(nodes), np.int64)
    cells, shape = (zeros, nodes, zeros), (1, len(hierarchy), 1)
    if isinstance(hierarchy, CrossHierarchy):
        series, period = np.divmod(hierarchy.order[nodes], len(hierarchy.time))
        cells, shape = (series, period, zeros), (*hierarchy.shape, 1)
    if value is not None or any(map(read_quantile_name, frame.columns)):  # so they are not steps
        values, quantiles = forecast_columns(frame, [], value, name)
        return NodeTable(frame, Spelling(), cells, shape, values, False, quantiles=quantiles)
    steps = frame.columns
    return NodeTable(frame, Spelling(), cells, shape, list(steps), True, steps=steps)


def find_nodes(frame: pd.DataFrame, structure: Hierarchy, name: str) -> Ints:
    if all(column in frame for column in structure.columns):
        return structure.find(frame)
    if DEFAULT_KEY in frame:
        return structure.named(frame[DEFAULT_KEY])
    raise InputError(
        f"{name} must label its nodes, by {listed(structure.columns)} or {DEFAULT_KEY!r}"
    )


def _times(frame: pd.DataFrame, column: str, spelling: Spelling) -> Ints:
    times = read_times(frame[column], spelling, strays=True)
    return (times.local if times.real is None else times.real)[times.cells.codes]


def _steps(frame: pd.DataFrame, spelling: Spelling) -> tuple[Ints, pd.Index]:
    """A column for each date, and for each cutoff and level if the frame has them."""
    labels = [_times(frame, c, spelling) for c in ("cutoff", "ds", "step") if c in frame]
    labels += [pd.factorize(frame["level"])[0]] if "level" in frame else []
    column = np.zeros(len(frame), np.int64)
    for own in labels:
        ranks, distinct = pd.factorize(own, sort=True)
        column = pd.factorize(column * len(distinct) + ranks, sort=True)[0]
    example = np.empty(column.max() + 1, np.int64)
    example[column] = np.arange(len(frame))
    return column, pd.Index(labels[0][example] if len(labels) == 1 else np.arange(len(example)))


def _periods(
    frame: pd.DataFrame, spelling: Spelling, time: Hierarchy, past: bool
) -> tuple[Ints, Ints]:
    """Each row's temporal node and cycle."""
    level = key_text(frame[need_column(frame, "level", "level")])
    dated = "ds" in time.columns and not past
    when = "step" if "step" in frame and not dated else need_column(frame, "ds", "time")
    times = _times(frame, str(when), spelling)
    if dated:
        dates = frame["ds"] if frame["ds"].dtype.kind == "M" else times.astype("M8[s]")
        nodes = time.find(pd.DataFrame({"level": level, "ds": dates}))
        return nodes, np.zeros(len(frame), np.int64)
    group = pd.Index(time.names).get_indexer(level)
    if (group < 0).any():
        raise InputError(
            f"The hierarchy has no level {listed(level[group < 0].unique())}, only "
            f"{listed(time.names, 20)}"
        )
    counts, starts = np.bincount(time.groups), np.array([span.start for span in time.spans])
    if when == "step" and not past:
        rank = times - 1
    else:  # dates are ranked within a level, over all series, so that a missing row leaves a hole
        rank = (
            pd.Series(times).groupby(group).rank("dense", ascending=not past).to_numpy(np.int64) - 1
        )
    if (rank < 0).any():
        raise InputError("Column 'step' must count from 1")
    cycle, place = np.divmod(rank, counts[group])
    if past:
        return starts[group] + counts[group] - 1 - place, cycle.max() - cycle
    return starts[group] + place, cycle


def forecast_columns(
    frame: pd.DataFrame, labels: list[Hashable], value: Columns | None, name: str
) -> tuple[list[Hashable], dict[Hashable, dict[Hashable, float]]]:
    """The columns of point forecasts that `value` names or that there are, and their quantiles."""
    others = [c for c in frame.columns if c not in (*labels, *_NOT_VALUES)]
    points = [c for c in others if read_quantile_name(c) is None]
    own = find_column(frame, "forecast")
    if value is not None:
        values = [need_column(frame, column, "value") for column in as_list(value)]
        if named := [column for column in values if read_quantile_name(column)]:
            raise InputError(
                f"value= names {listed(named)}, but quantiles do not add up. Name their forecasts, "
                "and they come too"
            )
        quantiles = quantiles_by_model(others, values if own is None else [own])
        return values, {model: quantiles[model] for model in values if model in quantiles}
    values = [c for c in points if numeric_share(frame[c]) > 0.5] if own is None else [own]
    forecasts = [c for c in values if c != find_column(frame, "y")]
    quantiles = quantiles_by_model(others, forecasts)
    if own is not None:
        quantiles = {model: columns for model, columns in quantiles.items() if model == own}
    if not values and not quantiles:
        raise InputError(f"{name} has no column of numbers, among {listed(frame, 20)}")
    return forecasts if forecasts or quantiles else values, quantiles
