"""Forecasts at several levels of time, laid out in cycles for the reconciliation engine.

A table is series by the nodes of one cycle by cycles. THieF and plans both take these steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.distributions.errors import CHUNK_CELLS, Errors, Loadings
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.reconciliation.covariance import Covariance
from temporal_hts.reconciliation.engine import Reconciled
from temporal_hts.reconciliation.projection import Projection

_MOST_LOADINGS = 60_000_000


@dataclass(frozen=True, eq=False)
class ReconciledErrors(Errors):
    """The errors of the bottom series and periods, from those of each level's base forecasts.

    Attributes:
        by_period: Whether the hierarchy is a structure alone, so that it reconciles each period.
    """

    levels: tuple[Errors, ...]
    reconciled: Reconciled
    cycles: int
    by_period: bool = False

    def __call__(self, shocks: Floats) -> Floats:
        table = in_cycles([level(shocks) for level in self.levels], self.cycles)
        return self.bottom(self.reconciled.errors(for_engine(table, self.by_period)))

    @property
    def shocks(self) -> int:
        return max(level.shocks for level in self.levels)

    def prepared(self, columns: int) -> Errors:
        hierarchy = self.reconciled.hierarchy
        weights = self.reconciled.weights_by_series()
        if weights is None or not isinstance(hierarchy, CrossHierarchy):
            return self
        time = hierarchy.time
        own = Reconciled(time, np.zeros((*weights.diagonal.shape, 1)), weights)
        over_time: Errors = ReconciledErrors(self.levels, own, self.cycles)
        cells = len(weights.diagonal) * time.bottoms * self.cycles
        if self.shocks < columns and cells * self.shocks <= _MOST_LOADINGS:
            step = max(1, CHUNK_CELLS // cells)  # it is less work to follow each shock once
            pieces = np.array_split(np.eye(self.shocks)[None], -(-self.shocks // step), axis=2)
            over_time = Loadings(np.concatenate([over_time(piece) for piece in pieces], axis=2))
        variances = weights.variances[None, :, time.uppers :].mean(axis=2)
        return _InTurn(over_time, Projection(hierarchy.structure, Covariance(variances)))

    def bottom(self, stack: Floats) -> Floats:
        """Values in the engine's layout, as bottom series by periods by columns."""
        table = for_engine(self.reconciled.hierarchy.bottom(stack), self.by_period)
        split = table.reshape(*table.shape[:2], self.cycles, -1).swapaxes(1, 2)
        return split.reshape(len(table), self.cycles * table.shape[1], -1)


@dataclass(frozen=True, eq=False)
class _InTurn(Errors):
    """Errors that are reconciled over time, series by series, and then across the structure.

    That is the joint projection wherever the series weigh their levels alike, and near enough to it
    otherwise, at a fifth of the cost. It leaves out the links between series in W: they were fitted
    to the residuals that paths are drawn from, and would cancel more of those than of new errors.
    """

    over_time: Errors
    across: Projection

    def __call__(self, shocks: Floats) -> Floats:
        errors = self.over_time(shocks)
        made = self.across.apply(errors.reshape(1, len(errors), -1))
        return made[0, self.across.hierarchy.uppers :].reshape(-1, *errors.shape[1:])

    @property
    def shocks(self) -> int:
        return self.over_time.shocks


def for_engine(table: Floats, by_period: bool) -> Floats:
    """For a structure alone the series are the nodes. This is its own inverse."""
    return table.swapaxes(0, 1) if by_period else table


def in_cycles(values: Sequence[Floats], cycles: int) -> Floats:
    """Levels of series by buckets (by columns), as series by nodes by cycles (times columns)."""
    tables = [v.reshape(len(v), cycles, v.shape[1] // cycles, -1).swapaxes(1, 2) for v in values]
    joined = np.concatenate(tables, axis=1) if tables[1:] else tables[0]
    return joined.reshape(*joined.shape[:2], -1)


def residual_table(levels: Sequence[Floats], time: Hierarchy, cycles: int) -> Floats:
    """The last residuals of each level of a temporal hierarchy, as one table."""
    counts = np.bincount(time.groups).tolist()
    tables = [_last_cycles(own, n, cycles) for own, n in zip(levels, counts, strict=True)]
    return np.concatenate(tables, axis=1)


def whole_cycles(history: Floats, cycle: int) -> Floats:
    """The finest level's history as a table, for proportions."""
    return _last_cycles(history, cycle, max(1, history.shape[1] // cycle))


def _last_cycles(values: Floats, count: int, cycles: int) -> Floats:
    """The last values of each series, as `count` nodes by `cycles`, padded with NaN."""
    kept = min(values.shape[1], count * cycles)
    table = np.full((len(values), cycles * count), np.nan)
    table[:, cycles * count - kept :] = values[:, values.shape[1] - kept :]
    return table.reshape(len(values), cycles, count).mT
