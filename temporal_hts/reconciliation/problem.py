"""A reconciliation with its inputs read, which solves any forecasts or paths."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.reconciliation.custom import OwnCovariance, OwnMethod
from temporal_hts.reconciliation.engine import (
    Method,
    Reconciled,
    estimate,
    method_name,
    needs_residuals,
)
from temporal_hts.reconciliation.estimates import ErrorCovariance
from temporal_hts.reconciliation.limits import Limits
from temporal_hts.reconciliation.splitting import SINGLE_LEVEL, Splitting

_BLOCK_CELLS = 4_000_000  # of the paths that are reconciled together


@dataclass(frozen=True, eq=False)
class Problem:
    """All that reconciliation needs but the forecasts. Arrays are stacks."""

    hierarchy: Hierarchy
    method: Method
    residuals: Floats | None = None
    history: Floats | None = None
    splitting: Splitting = field(default_factory=Splitting)
    limits: Limits = field(default_factory=Limits)

    @cached_property
    def estimated(self) -> Method:
        if self.method in SINGLE_LEVEL:
            return self.method
        estimated = estimate(self.hierarchy, self.method, self.residuals)
        if estimated.thin is not None and estimated.thin.any():
            raise InputError(
                f"There are too few periods of residuals for {method_name(self.method)}. "
                "Use mint_shrink"
            )
        return estimated

    def covariance(self) -> ErrorCovariance:
        estimated = estimate(self.hierarchy, self.estimated, None)
        assert not isinstance(estimated, OwnMethod)
        return ErrorCovariance(self.hierarchy, estimated, self.residuals)

    def residuals_of(self, base: Floats, purpose: str) -> Floats:
        """Those of every series of `base`, for a `purpose` that needs some at each node."""
        if self.residuals is None:
            raise InputError(f"{purpose} needs residuals=")
        residuals = np.broadcast_to(self.residuals, (*base.shape[:2], self.residuals.shape[2]))
        none = np.isnan(residuals).all(axis=2) & ~np.isnan(base.sum(axis=2))
        if nodes := np.flatnonzero(self.hierarchy.by_node(none).any(axis=1)).tolist():
            names = listed(map(self.hierarchy.name, nodes), 4)
            raise InputError(f"{purpose} needs residuals, but has none for {names}")
        return residuals

    def reconciled(self, base: Floats) -> Reconciled:
        return Reconciled(self.hierarchy, base, self.estimated, None, self.history, self.splitting)

    def solve(self, base: Floats) -> Floats:
        return self.limits.apply(self.reconciled(base))

    def solve_paths(self, paths: Floats, around: Floats | None = None) -> Floats:
        """Reconcile each path, along the last axis, as a set of forecasts.

        With the forecasts that they lie `around`, a single-level method leaves the bottom nodes
        their own errors, as it does in a plan, in place of only a share of the trusted level's.
        """
        hierarchy, flat = self.hierarchy, paths.reshape(*paths.shape[:2], -1)
        own = isinstance(self.method, OwnMethod)
        if own or (around is not None and self.method in SINGLE_LEVEL):
            around = paths.mean(axis=3) if around is None else around
            centre = self.reconciled(around)
            errors = centre.errors((paths - around[..., None]).reshape(flat.shape))
            moved = errors + np.repeat(centre.mean, paths.shape[3], axis=2)
            reconciled = Reconciled(hierarchy, moved, "bottom_up")
        else:
            reconciled = self.reconciled(flat)
        return self.limits.for_paths().apply(reconciled, paths.shape[3]).reshape(paths.shape)

    def blocks(self, shape: tuple[int, ...], paths: int) -> list[tuple["Problem", slice, slice]]:
        """The problem in pieces whose paths fit in memory, each with its rows and columns."""
        rows, nodes, columns = shape
        every, pieces = slice(None), []
        given = isinstance(self.method, OwnCovariance) and not needs_residuals(self.method)
        if self.hierarchy.timed and not (given and self.covariance().variances.ndim > 1):
            step = max(1, _BLOCK_CELLS // (nodes * columns * paths))
            for own in (slice(i, i + step) for i in range(0, rows, step)):
                residuals, history = (
                    x if x is None or len(x) == 1 else x[own]
                    for x in (self.residuals, self.history)
                )
                limits = self.limits.take(own, every)
                piece = replace(self, residuals=residuals, history=history, limits=limits)
                pieces.append((piece, own, every))
            return pieces
        step = max(1, _BLOCK_CELLS // (rows * nodes * paths))
        if isinstance(self.method, OwnMethod):  # which may treat each step in its own way
            step = columns
        for own in (slice(i, i + step) for i in range(0, columns, step)):
            piece = replace(self, method=self.estimated, limits=self.limits.take(every, own))
            pieces.append((piece, every, own))
        return pieces
