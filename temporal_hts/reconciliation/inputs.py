"""What a caller gives to be reconciled, read and checked."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from temporal_hts.arrays import Floats
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.io.table import find_column, is_sheet
from temporal_hts.reconciliation.engine import Method
from temporal_hts.reconciliation.limits import Bounds, Fixed, Limits, read_bounds
from temporal_hts.reconciliation.problem import Problem
from temporal_hts.reconciliation.splitting import Splitting
from temporal_hts.reconciliation.stacks import as_stack, has_time
from temporal_hts.reconciliation.tables import NodeTable, is_labelled, read_table
from temporal_hts.typing import Columns, Table

Values: TypeAlias = ArrayLike | Table | pd.Series  # by node: an array in their order, or labelled
Tags: TypeAlias = Mapping[str, Sequence[str]]

_PLAINLY_HISTORY = 4  # periods, from which values that look like the history are taken for it


@dataclass(frozen=True, eq=False)
class Request:
    """A caller's options, which make a `Problem` of each set of forecasts.

    Attributes:
        table: That of the forecasts, if they are labelled. Other tables are lined up with it.
    """

    hierarchy: Hierarchy
    table: NodeTable | None
    method: Method
    residuals: Values | None
    history: Values | None
    splitting: Splitting
    limits: Limits = field(default_factory=Limits)
    fixed: Fixed | None = None
    bounds: Bounds | None = None

    def __post_init__(self) -> None:
        self.splitting.refuse_unused(self.method)

    def problem(self, base: Floats, column: Hashable | None) -> Problem:
        """That of the forecasts `base`, which are a `column` of the table if there is one."""
        hierarchy, table = self.hierarchy, self.table
        bounds = read_bounds(base.shape, hierarchy, table, self.fixed, self.bounds)
        residuals = read_residuals(self._residuals, hierarchy, base, table, column)
        limits = replace(self.limits, bounds=bounds)
        return Problem(hierarchy, self.method, residuals, self._history, self.splitting, limits)

    @cached_property
    def _residuals(self) -> Values | NodeTable | None:
        if not is_labelled(self.residuals):
            return self.residuals
        return read_table(self.residuals, self.hierarchy, "residuals", past=True)

    @cached_property
    def _history(self) -> Floats | None:
        return _read_history(self.history, self.hierarchy, self.table)


def read_hierarchy(hierarchy: Hierarchy | Table, tags: Tags | None = None) -> Hierarchy:
    if isinstance(hierarchy, Hierarchy):
        if tags is not None:
            raise InputError("tags= names the levels of a summing matrix, not of a th.Hierarchy")
        return hierarchy
    if not is_sheet(hierarchy):
        raise InputError(
            "hierarchy must be a th.Hierarchy or a table of its summing matrix, not "
            f"{type(hierarchy).__name__}"
        )
    return Hierarchy.from_summing(hierarchy, tags=tags)


def table_of(
    data: Values, hierarchy: Hierarchy, name: str, value: Columns | None = None
) -> NodeTable | None:
    """The table of labelled values, or None for an array."""
    if is_labelled(data):
        return read_table(data, hierarchy, name, value)
    if value is not None:
        raise InputError(f"value= names a column, but {name} is an array")
    return None


class Forecasts(NamedTuple):
    """One set of base forecasts, their table if they were labelled, and the shape for a result."""

    stack: Floats
    table: NodeTable | None
    column: Hashable | None
    shape: tuple[int, ...]

    @classmethod
    def read(
        cls, base: Values, hierarchy: Hierarchy, value: str | None, skip_missing: bool
    ) -> "Forecasts":
        if (table := table_of(base, hierarchy, "base", value)) is None:
            read = cls(as_stack(base, hierarchy, "base"), None, None, np.asarray(base).shape)
        else:
            if not table.wide and len(table.values) != 1:
                raise InputError(f"Name one column with value=, of {listed(table.values)}")
            if table.paths > 1:
                raise InputError("base has a row for each sample path. Use th.reconcile_samples")
            stack = table.stack(column := table.values[0])
            several = hierarchy.timed and len(stack) > 1
            shape = stack.shape if several else (len(hierarchy), stack.shape[2])
            read = cls(stack, table, column, shape)
        check_complete(read.stack, hierarchy, skip_missing)
        return read


def check_complete(
    stack: Floats, hierarchy: Hierarchy, skip_upper: bool, what: str = "A forecast"
) -> None:
    """Refuse NaN. An upper node may do without if another, that is the same sum, has a value."""
    if not np.isnan(stack.sum()):
        return
    absent = hierarchy.by_node(np.isnan(stack))
    missing, cut = np.asarray(absent.any(axis=1)), hierarchy.uppers
    if skip_upper:
        missing[:cut] = False
    elif not has_time(hierarchy):
        twins = hierarchy.twins
        missing[:cut] &= ~(absent[:cut].all(axis=1) & np.isin(twins, twins[~missing[:cut]]))
    if len(nodes := np.flatnonzero(missing).tolist()):
        advice = ". Pass skip_missing=True to do without" * bool(nodes[-1] < cut)
        raise InputError(f"{what} is missing for {listed(map(hierarchy.name, nodes), 4)}{advice}")


def read_residuals(
    residuals: Values | NodeTable | None,
    hierarchy: Hierarchy,
    base: Floats | None = None,
    table: NodeTable | None = None,
    column: Hashable | None = None,
) -> Floats | None:
    """The residuals of the forecasts `base`, which are a `column` of a `table` if labelled."""
    if residuals is None:
        return None
    if is_labelled(residuals):
        residuals = read_table(residuals, hierarchy, "residuals", past=True)
    if isinstance(residuals, NodeTable):
        stack = _same_series(_errors_in(residuals, column), residuals, table, "residuals")
    else:
        stack = as_stack(residuals, hierarchy, "residuals")
    if base is not None and len(stack) not in (1, len(base)):
        raise InputError(f"residuals is for {len(stack)} series, but base is for {len(base)}")
    if np.isnan(stack[:, :, -1]).all() and np.isnan(stack).all():
        raise InputError("residuals has no values")
    if base is not None and _like_history(stack, base, hierarchy):
        raise InputError(
            "residuals looks like the history itself: it is never negative, it adds up, and it is "
            "as large as the forecasts. Give the actuals less the fitted values, or a frame with "
            "the actuals as y and the fitted values beside them"
        )
    return stack


def _errors_in(table: NodeTable, column: Hashable | None) -> Floats:
    if table.wide:
        return table.stack(None)
    actual = find_column(table.frame, "y")
    fitted = [name for name in table.values if name != actual]
    if not fitted:
        raise InputError(
            "residuals has the actuals, y, but no fitted values beside them. Add a column of "
            "those, named as the forecasts are, or give the residuals themselves under another name"
        )
    own = column if column in table.frame and column != actual else fitted[0]
    if own != column and len(fitted) > 1:
        raise InputError(f"residuals has no column {column!r}, only {listed(fitted)}")
    return table.stack(own) if actual is None else table.stack(actual) - table.stack(own)


def _like_history(residuals: Floats, base: Floats, hierarchy: Hierarchy) -> bool:
    """Whether they are actuals or fitted values. Errors fall on both sides, or are small."""
    recent = residuals[:, :, -_PLAINLY_HISTORY:]
    if recent.shape[2] < _PLAINLY_HISTORY or (recent < 0).any() or (residuals < 0).any():
        return False
    recent = np.nan_to_num(recent)
    gaps = np.abs(recent - hierarchy.spread(hierarchy.bottom(recent))).sum()
    uppers = recent.sum() - hierarchy.bottom(recent).sum()
    return bool(gaps < 0.1 * uppers and recent.mean() > 0.5 * np.nanmean(np.abs(base)))


def _read_history(
    history: Values | None, hierarchy: Hierarchy, base: NodeTable | None
) -> Floats | None:
    """The history of the bottom nodes."""
    if history is None:
        return None
    own = hierarchy.structure if isinstance(hierarchy, CrossHierarchy) else hierarchy
    if is_labelled(history):
        table = read_table(history, own, "history", past=True)
        column = find_column(table.frame, "y") or table.values[0]
        return own.bottom(_same_series(table.stack(column), table, base, "history"))
    values = np.asarray(history)
    if values.shape[:1] == (own.bottoms,) and values.ndim <= 2:
        values = np.concatenate([np.zeros((own.uppers, *values.shape[1:])), values])
    return own.bottom(as_stack(values, own, "history"))


def _same_series(stack: Floats, own: NodeTable, base: NodeTable | None, name: str) -> Floats:
    """Put a table's series in the order of the base forecasts'."""
    if base is None or base.series is None or own.series is None:
        return stack
    if ((rows := own.series.get_indexer(base.series)) < 0).any():
        raise InputError(f"{name} has no rows for {listed(base.series[rows < 0])}")
    return stack[rows]
