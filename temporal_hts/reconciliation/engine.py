"""One way in to every method, for every kind of hierarchy.

Values are three-dimensional. For a cross-temporal hierarchy the axes are series, temporal nodes and
columns. For any other they are separate problems, nodes and columns.
"""

from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.errors import InputError, check_choice
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.reconciliation.constraints import constrained
from temporal_hts.reconciliation.covariance import (
    ESTIMATORS,
    OVER_TIME,
    WITHOUT_RESIDUALS,
    Covariance,
)
from temporal_hts.reconciliation.cross import (
    BLOCK_SHRINK,
    CrossCovariance,
    CrossProjection,
    estimate_cross,
)
from temporal_hts.reconciliation.projection import Projection
from temporal_hts.reconciliation.splitting import SINGLE_LEVEL, Split, Splitting

METHODS = (*SINGLE_LEVEL, *ESTIMATORS, BLOCK_SHRINK)

_NONE = np.empty((0, 0, 0))


def needs_residuals(method: str) -> bool:
    return method not in (*SINGLE_LEVEL, *WITHOUT_RESIDUALS)


class Reconciled:
    """Coherent forecasts, with the means to reconcile their errors or to bound them.

    `method` is a name, or W itself. An upper node with NaN in `base` has no forecast, and no say.

    Attributes:
        mean: The coherent forecasts, in the shape of `base`.
        thin: Where residuals were too few for `method`, and a simpler estimator stood in.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        base: Floats,
        method: str | Covariance | CrossCovariance,
        residuals: Floats | None = None,
        history: Floats | None = None,
        splitting: Splitting | None = None,
    ) -> None:
        self.hierarchy, self._split = hierarchy, None
        self._missing = np.asarray(np.isnan(base).any(axis=2))
        base = self._completed(base)
        if not isinstance(method, str):
            self._projection = _projection(hierarchy, method, self._missing)
        elif method in SINGLE_LEVEL:
            upper = np.ones(self._missing.shape, bool)
            hierarchy.bottom(upper)[:] = False
            self._projection = _projection(hierarchy, estimate(hierarchy, "ols", None), upper)
            self._split = _Single(hierarchy, method, base, history, splitting or Splitting())
        else:
            covariance = estimate(hierarchy, method, residuals)
            self._projection = _projection(hierarchy, covariance, self._missing)
        self.thin = self._projection.covariance.thin
        self.mean = self._projection.apply(base) if self._split is None else self._split.mean

    def errors(self, errors: Floats) -> Floats:
        """Pass base errors, in any number of columns, through the map that made `mean`."""
        errors = self._completed(errors)
        if self._split is not None:
            return self._split.errors(errors)
        if isinstance(self._projection, CrossProjection):
            return self._projection.unlinked.apply(
                errors, tolerance=0.02
            )  # far below sampling error
        return self._projection.apply(errors)

    def within(self, lower: Floats, upper: Floats) -> Floats:
        """The coherent forecasts nearest to `mean` that lie inside the bounds."""
        lower, upper = (np.broadcast_to(bound, self.mean.shape) for bound in (lower, upper))
        return constrained(self._projection, self.mean, lower, upper)

    def _completed(self, values: Floats) -> Floats:
        if not self._missing.any():
            return values
        summed = self.hierarchy.spread(self.hierarchy.bottom(values))
        return np.where(self._missing[:, :, None], summed, values)


class _Single:
    """A single-level method. Across time and a structure, it is the structure that is split."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        method: str,
        base: Floats,
        history: Floats | None,
        how: Splitting,
    ) -> None:
        self._hierarchy, self._time = hierarchy, None
        if isinstance(hierarchy, CrossHierarchy):
            inner = "bottom_up" if method == "bottom_up" else "wls_struct"
            self._time = Reconciled(hierarchy.time, base, inner)
            hierarchy, base = hierarchy.structure, self._flat(self._time.mean)
        self._split = Split(hierarchy, method, base, history, how)
        self.mean: Floats = self._whole(self._split.apply(base))

    def errors(self, errors: Floats) -> Floats:
        if self._time is not None:
            errors = self._flat(self._time.errors(errors))
        return self._whole(self._split.errors(errors))

    def _flat(self, table: Floats) -> Floats:
        assert self._time is not None
        return self._time.hierarchy.bottom(table).reshape(1, len(table), -1)

    def _whole(self, values: Floats) -> Floats:
        if self._time is None:
            return values
        time = self._time.hierarchy
        return time.spread(values.reshape(values.shape[1], time.bottoms, -1))


def estimate(
    hierarchy: Hierarchy, method: str, residuals: Floats | None
) -> Covariance | CrossCovariance:
    check_choice("method", method, METHODS)
    if residuals is None and needs_residuals(method):
        raise InputError(f"method={method!r} needs residuals=")
    residuals = _NONE if residuals is None else residuals
    if isinstance(hierarchy, CrossHierarchy):
        return estimate_cross(hierarchy, method, residuals)
    if method in OVER_TIME and not hierarchy.timed:
        raise InputError(f"method={method!r} links periods, but this hierarchy is not over time")
    if method == BLOCK_SHRINK:  # shrinkage across series, which is all or none of the problem
        method = "wls_var" if hierarchy.timed else "mint_shrink"
    return ESTIMATORS[method](hierarchy, residuals)


def _projection(
    hierarchy: Hierarchy, covariance: Covariance | CrossCovariance, ignored: Mask
) -> Projection | CrossProjection:
    if isinstance(covariance, Covariance) and not isinstance(hierarchy, CrossHierarchy):
        return Projection(hierarchy, covariance.ignoring(ignored))
    assert isinstance(hierarchy, CrossHierarchy)
    if isinstance(covariance, Covariance):
        covariance = CrossCovariance(covariance)
    if ignored.any():
        vast = covariance.by_series().ignoring(ignored).diagonal * ignored
        own = replace(covariance.own, diagonal=covariance.own.diagonal + vast)
        covariance = replace(covariance, own=own)
    return CrossProjection(hierarchy, covariance)
