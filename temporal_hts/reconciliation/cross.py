"""The projection for a structure crossed with time, without its Kronecker product.

Values are series by temporal nodes by columns. There are temporal constraints on every series, and
structural ones on every bottom period. Conjugate gradients solve them jointly. The preconditioner
eliminates the temporal constraints exactly, series by series. What is left is nearly diagonal in
the singular vectors of the temporal matrix, so it splits into a few structural problems. For
nested periods and one variance to a series and level it is exact, and one step is enough.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.metrics import known_mean
from temporal_hts.reconciliation.covariance import (
    ESTIMATORS,
    MEMORY,
    WITHOUT_RESIDUALS,
    Covariance,
    made_positive,
    node_variances,
    shrunk,
    smoothed,
)
from temporal_hts.reconciliation.projection import Projection, sparse_solver
from temporal_hts.reconciliation.regression import BottomRegression, SharedCovariance, fills_in
from temporal_hts.reconciliation.solvers import (
    LinearMap,
    by_modes,
    reconciled_variances,
    solve_or_refuse,
    time_modes,
)

BLOCK_SHRINK = "mint_block_shrink"

# Links between series cost the constraints' solver dozens of steps. Up to so many bottom series
# and distinct covariances across them, dense algebra on the bottom nodes is quicker.
_FEW_SERIES, _MOST_COVARIANCES = 500, 12


@dataclass(frozen=True, eq=False)
class CrossCovariance:
    """W as a matrix for each series, plus whatever links the series.

    Attributes:
        own: Each series' W over its temporal nodes.
        whole: One W over the flattened table.
        levels: For each temporal level, loadings of series that hold at each of its nodes.
        shrinkage: The weight on the diagonal in `whole`, or in each of `levels`.
    """

    own: Covariance
    whole: Covariance | None = None
    levels: tuple[tuple[slice, Floats], ...] = ()
    shrinkage: Floats | None = None

    def times(self, table: Floats) -> Floats:
        product = self.own.times(table)
        if self.whole is not None:
            product += self.whole.times(table.reshape(1, -1, table.shape[2])).reshape(table.shape)
        for span, loadings in self.levels:
            rows = table[:, span].reshape(len(table), -1)
            product[:, span] += (loadings @ (loadings.T @ rows)).reshape(
                len(table), -1, table.shape[2]
            )
        return product

    @property
    def thin(self) -> Mask | None:
        return self.own.thin if self.whole is None else self.whole.thin

    @property
    def variances(self) -> Floats:
        total = self.by_series().variances.copy()
        for span, loadings in self.levels:
            total[:, span] += np.einsum("sr,sr->s", loadings, loadings)[:, None]
        return total

    @property
    def by_temporal_node(self) -> bool:
        """Whether errors are linked only across the series of one temporal node."""
        return self.whole is None and self.own.matrix is None and self.own.loadings is None

    def shared(self, time: Hierarchy) -> list[SharedCovariance]:
        """If so, each set of temporal nodes that share a W across the series, with that W."""
        diagonal, found = self.own.diagonal, []
        for span, loadings in self.levels or [(span, None) for span in time.spans]:
            alike: dict[bytes, list[int]] = {}
            for node in range(span.start, span.stop):
                alike.setdefault(diagonal[:, node].tobytes(), []).append(node)
            found += [
                SharedCovariance(np.array(nodes), diagonal[:, nodes[0]], loadings)
                for nodes in alike.values()
            ]
        return found

    def by_series(self) -> Covariance:
        """Each series' own W, with the variances of `whole` but none of its links."""
        diagonal = self.own.diagonal
        if self.whole is not None:
            diagonal = diagonal + self.whole.variances.reshape(diagonal.shape)
        return replace(self.own, diagonal=diagonal)


def estimate_cross(hierarchy: CrossHierarchy, method: str, residuals: Floats) -> CrossCovariance:
    """The estimators of Di Fonzo and Girolimetto (2023)."""
    structure, time = hierarchy.structure, hierarchy.time
    shape = hierarchy.shape
    if method in ("mint_cov", "mint_shrink"):
        flat = residuals.reshape(1, -1, residuals.shape[2])
        variances = _floored(hierarchy, node_variances(time, residuals)).reshape(1, -1)
        whole = shrunk(flat, variances, hierarchy.uppers if method == "mint_cov" else None)
        return CrossCovariance(Covariance(np.zeros(shape)), whole, shrinkage=whole.shrinkage)
    if method in (BLOCK_SHRINK, "mint_smooth"):
        return _shrunk_by_level(hierarchy, residuals, 0.0 if method == BLOCK_SHRINK else MEMORY)
    own = ESTIMATORS[method](time, residuals)
    if method == "mint_autocov" and residuals.shape[2] <= time.bottoms:  # each block is singular
        own = Covariance(node_variances(time, residuals), thin=np.ones(shape[0], bool))
    if method in WITHOUT_RESIDUALS or method == "ar1_struct":
        across = WITHOUT_RESIDUALS["wls_struct" if method == "ar1_struct" else method]
        scale = across(structure, residuals).diagonal.T
        matrix = None if own.matrix is None else own.matrix * scale[:, :, None]
        return CrossCovariance(Covariance(own.diagonal * scale, matrix=matrix))
    return CrossCovariance(replace(own, diagonal=_floored(hierarchy, own.diagonal)))


def _shrunk_by_level(
    hierarchy: CrossHierarchy, residuals: Floats, memory: float
) -> CrossCovariance:
    """A shrunk covariance across the series for each level of time, pooled over its nodes.

    `memory` is that of `smoothed` for one bottom period, or zero for the residuals as they are.
    """
    time = hierarchy.time
    memories = [memory ** (time.bottoms / (span.stop - span.start)) for span in time.spans]
    pools = [residuals[:, span].mT.reshape(1, len(residuals), -1) for span in time.spans]
    pools = [smoothed(x, own) if own else x for x, own in zip(pools, memories, strict=True)]
    variances = np.hstack([known_mean(pool[0] ** 2)[:, None] for pool in pools])[:, time.groups]
    diagonal, levels, weights = _floored(hierarchy, made_positive(variances, time.sizes)), [], []
    for span, pool, own in zip(time.spans, pools, memories, strict=True):
        recorded = pool[:, :, ~np.isnan(pool).all(axis=(0, 1))]
        level = shrunk(recorded, diagonal[None, :, span.start], memory=own)
        assert level.loadings is not None and level.shrinkage is not None
        weights.append(level.shrinkage[0])
        diagonal[:, span] = level.diagonal.T
        levels.append((span, level.loadings[0]))
    return CrossCovariance(Covariance(diagonal), None, tuple(levels), np.array(weights))


def _floored(hierarchy: CrossHierarchy, variances: Floats) -> Floats:
    """A series whose residuals are all zero needs a floor that suits the other series."""
    sizes = np.outer(hierarchy.structure.sizes, hierarchy.time.sizes).ravel()
    return made_positive(variances.reshape(1, -1), sizes).reshape(variances.shape)


class CrossProjection:
    """Reconciles one table of series by temporal nodes, for each of its columns."""

    axes = (0, 1)

    def __init__(self, hierarchy: CrossHierarchy, covariance: CrossCovariance) -> None:
        self.hierarchy, self.covariance = hierarchy, covariance
        self._time = Projection(hierarchy.time, covariance.by_series())
        self._bottom = slice(hierarchy.time.uppers, None)

    def apply(self, table: Floats, tolerance: float = 1e-12) -> Floats:
        if self._regression is not None:
            return self.hierarchy.spread(self._regression.bottom(table, tolerance))
        multipliers = solve_or_refuse(
            lambda m: self._gaps(self.covariance.times(self._pull(m))),
            self._precondition,
            self._gaps(table),
            (0,),
            tolerance,
        )
        moved = table - self.covariance.times(self._pull(multipliers))
        return self.hierarchy.spread(self.hierarchy.bottom(moved))

    def posterior(self, table: Floats) -> Floats:
        return self.apply(self.covariance.times(table))

    @cached_property
    def unlinked(self) -> "CrossProjection":
        """The same without the links between series, for the many columns of sample paths.

        It takes a step or two, where the links take dozens. They were also fitted to the residuals
        that paths are drawn from, and would cancel more of those than of the errors to come.
        """
        if not self.covariance.levels:
            return self
        return CrossProjection(
            self.hierarchy, CrossCovariance(Covariance(self.covariance.variances))
        )

    @cached_property
    def posterior_variances(self) -> Floats:
        own = self._time.posterior_variances
        return reconciled_variances(self.hierarchy.structure, own[None])[0]

    @cached_property
    def _regression(self) -> BottomRegression | None:
        """The solver for the bottom nodes, where it is the quicker and W is simple enough."""
        structure, covariance = self.hierarchy.structure, self.covariance
        linked = bool(covariance.levels) and structure.bottoms <= _FEW_SERIES
        if not (linked or fills_in(structure)) or not covariance.by_temporal_node:
            return None
        shared = covariance.shared(self.hierarchy.time)
        if len(shared) > _MOST_COVARIANCES and not fills_in(structure):
            return None
        return BottomRegression(structure, self.hierarchy.time, shared)

    def _across(self, table: Floats) -> Floats:
        """The structural gaps of each bottom period."""
        bottom = table[:, self._bottom]
        gaps = self.hierarchy.structure.constraints @ bottom.reshape(len(table), -1)
        return np.asarray(gaps.reshape(-1, *bottom.shape[1:]))

    def _pull_across(self, multipliers: Floats, table: Floats) -> Floats:
        """Add the structural constraints' pull to `table`."""
        flat = multipliers.reshape(len(multipliers), table[0, self._bottom].size)
        table[:, self._bottom] += (self.hierarchy.structure.transposed @ flat).reshape(
            len(table), -1, table.shape[2]
        )
        return table

    def _unpack(self, packed: Floats) -> tuple[Floats, Floats]:
        structure, time = self.hierarchy.structure, self.hierarchy.time
        cut, columns = len(structure) * time.uppers, packed.shape[1]
        return (
            packed[:cut].reshape(len(structure), time.uppers, columns),
            packed[cut:].reshape(structure.uppers, time.bottoms, columns),
        )

    def _gaps(self, table: Floats) -> Floats:
        return _pack(self._time.gaps(table), self._across(table))

    def _pull(self, packed: Floats) -> Floats:
        temporal, structural = self._unpack(packed)
        return self._pull_across(structural, self._time.pull(temporal))

    def _precondition(self, packed: Floats) -> Floats:
        time = self._time
        temporal, structural = self._unpack(packed)
        temporal = time.solve(temporal)
        moved = time.covariance.times(time.pull(temporal))
        structural = by_modes(self._modes, structural - self._across(moved))
        pulled = time.covariance.times(self._pull_across(structural, np.zeros_like(moved)))
        return _pack(temporal - time.solve(time.gaps(pulled)), structural)

    @cached_property
    def _modes(self) -> list[tuple[Floats | None, LinearMap]]:
        """A structural solver for each group of patterns over the bottom periods."""
        structure, time = self.hierarchy.structure, self.hierarchy.time
        modes = []
        for basis, pattern in time_modes(time):
            table = np.zeros((len(structure), len(time), 1))
            table[:, self._bottom, 0] = pattern
            variances = self._time.posterior(table)[:, self._bottom, 0] @ pattern
            floor = 1e-12 * self._time.posterior_variances[:, self._bottom].mean(axis=1)
            modes.append(
                (basis, sparse_solver(structure, Covariance(np.maximum(variances, floor)[None])))
            )
        return modes

    def __getstate__(self) -> dict[str, object]:
        return {name: x for name, x in vars(self).items() if name not in ("_modes", "_regression")}


def _pack(temporal: Floats, structural: Floats) -> Floats:
    return np.concatenate([rows.reshape(-1, rows.shape[2]) for rows in (temporal, structural)])
