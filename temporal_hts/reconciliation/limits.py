"""Pins, bounds and non-negativity: how they are given, and how the forecasts give way to them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from temporal_hts.arrays import Floats
from temporal_hts.errors import InputError, check_choice
from temporal_hts.hierarchy.hierarchy import Hierarchy, Node
from temporal_hts.reconciliation.covariance import Covariance
from temporal_hts.reconciliation.engine import Reconciled
from temporal_hts.reconciliation.repair import repaired
from temporal_hts.reconciliation.stacks import as_stack, has_time
from temporal_hts.reconciliation.tables import NodeTable, is_labelled, read_table
from temporal_hts.typing import Table

Nonnegative: TypeAlias = bool | Literal["exact", "repair"]
GiveWay: TypeAlias = Literal["covariance", "proportional"]
# A mapping is invariant in its keys, so with `Node` for them a dict[str, float] would not pass.
Fixed: TypeAlias = Mapping[Any, ArrayLike] | Table
Pair: TypeAlias = tuple[ArrayLike | None, ArrayLike | None]
Bounds: TypeAlias = Pair | Mapping[Any, Pair]


@dataclass(frozen=True, eq=False)
class Limits:
    """What reconciled values must respect.

    Attributes:
        bounds: The lower and upper bound of each cell, if there are pins or bounds.
    """

    nonnegative: Nonnegative = False
    give_way: GiveWay = "covariance"
    bounds: tuple[Floats, Floats] | None = None

    def __post_init__(self) -> None:
        check_choice("nonnegative", self.nonnegative, (False, True, "exact", "repair"))
        check_choice("give_way", self.give_way, ("covariance", "proportional"))
        if self.nonnegative == "repair" and self.bounds and self.give_way == "covariance":
            raise InputError(
                "nonnegative='repair' would undo pins and bounds. Use nonnegative='exact', or "
                "give_way='proportional', which applies them after the repair as a plan does"
            )

    def take(self, rows: slice, columns: slice) -> "Limits":
        if self.bounds is None:
            return self
        lower, upper = (side[rows, :, columns] for side in self.bounds)
        return replace(self, bounds=(lower, upper))

    def for_paths(self) -> "Limits":
        """Paths are too many for a quadratic program each, unless it is asked for by name."""
        repair = self.nonnegative is True and self.bounds is None
        return replace(self, nonnegative="repair") if repair else self

    def apply(self, reconciled: Reconciled, paths: int = 1) -> Floats:
        """The forecasts within the limits, where each of their columns stands for `paths`."""
        hierarchy, values = reconciled.hierarchy, reconciled.mean
        if self.bounds is None and not self.nonnegative:
            return values
        if self.nonnegative == "repair":
            values = _repaired(hierarchy, values)
            if self.bounds is None:
                return values
        if self.bounds is None:
            lower, upper = np.full(values.shape, -np.inf), np.full(values.shape, np.inf)
        else:
            lower, upper = (np.repeat(side, paths, axis=2) for side in self.bounds)
        if self.nonnegative:
            np.maximum(hierarchy.bottom(lower), 0.0, out=hierarchy.bottom(lower))
        if self.give_way == "covariance":
            return reconciled.within(lower, upper)
        columns = [np.s_[:, :, i : i + paths] for i in range(0, values.shape[2], paths)]
        moved = [_in_proportion(hierarchy, values[c]).within(lower[c], upper[c]) for c in columns]
        return np.concatenate(moved, axis=2)


def _repaired(hierarchy: Hierarchy, values: Floats) -> Floats:
    """As in a plan: series give way to one another at each period, and periods do not."""
    axis = 0 if has_time(hierarchy) else 1
    series = hierarchy.bottom(values).swapaxes(0, axis)
    raised = repaired(series, np.ones(len(series), bool), keep_total=not hierarchy.timed)
    return hierarchy.spread(raised.swapaxes(0, axis))


def _in_proportion(hierarchy: Hierarchy, coherent: Floats) -> Reconciled:
    """Coherent values under a W that moves each bottom node in proportion to its size."""
    sizes = np.abs(coherent).mean(axis=2)
    sizes += 1e-6 * (hierarchy.bottom(sizes).mean() or 1.0)
    alone = np.full_like(coherent, np.nan)
    hierarchy.bottom(alone)[:] = hierarchy.bottom(coherent)
    return Reconciled(hierarchy, alone, Covariance(sizes))


def read_bounds(
    shape: tuple[int, ...],
    hierarchy: Hierarchy,
    base: NodeTable | None,
    fixed: Fixed | None,
    bounds: Bounds | None,
) -> tuple[Floats, Floats] | None:
    """The lower and upper bound of each cell. A pin is both."""
    if fixed is None and bounds is None:
        return None
    lower, upper = np.full(shape, -np.inf), np.full(shape, np.inf)

    def limit(node: Node, pair: Pair, name: str) -> None:
        cells = np.s_[:] if node is None else hierarchy.cell(hierarchy.position(node))
        try:
            low, high = (np.asarray(np.nan if side is None else side, np.float64) for side in pair)
            if node is None:
                low, high = (
                    as_stack(side, hierarchy, name) if side.ndim else side for side in (low, high)
                )
            lower[cells], upper[cells] = np.fmax(lower[cells], low), np.fmin(upper[cells], high)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} of {node!r} must be numbers, one for each column: {error}"
            ) from error

    if isinstance(bounds, Mapping):
        for node, pair in bounds.items():
            limit(node, pair, "bounds")
    elif bounds is not None:
        limit(None, bounds, "bounds")
    if isinstance(fixed, Mapping):
        for node, values in fixed.items():
            limit(node, (values, values), "fixed")
    elif is_labelled(fixed):
        pins = _pins(read_table(fixed, hierarchy, "fixed"), base, shape)
        lower, upper = np.fmax(lower, pins), np.fmin(upper, pins)
    elif fixed is not None:
        raise InputError("fixed must map nodes to their values, or be a labelled frame")
    if np.isposinf(lower).any() or np.isneginf(upper).any():
        raise InputError("fixed has an infinite value, or bounds has one on the wrong side")
    return lower, upper


def _pins(table: NodeTable, base: NodeTable | None, shape: tuple[int, ...]) -> Floats:
    """A frame of pins in the base forecasts' shape, with NaN where there is none."""
    stack = table.stack(table.values[0])
    rows, columns = np.arange(len(stack)), np.arange(stack.shape[2])
    if base is not None and base.series is not None and table.series is not None:
        rows = base.series.get_indexer(table.series)
    if base is not None and base.steps is not None and table.steps is not None:
        columns = base.steps.get_indexer(table.steps)
    if (
        (rows < 0).any()
        or (columns < 0).any()
        or rows.max() >= shape[0]
        or columns.max() >= shape[2]
    ):
        raise InputError("fixed has a series or a period that base does not")
    pins = np.full(shape, np.nan)
    pins[np.ix_(rows, np.arange(shape[1]), columns)] = stack
    return pins
