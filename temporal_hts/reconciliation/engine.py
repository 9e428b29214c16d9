"""One way in to every method, for every kind of hierarchy. Values are stacks."""

from dataclasses import replace
from typing import Literal, get_args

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
from temporal_hts.reconciliation.custom import (
    CovarianceFunction,
    Matrix,
    MethodFunction,
    OwnCovariance,
    OwnMethod,
    function_name,
)
from temporal_hts.reconciliation.projection import Projection
from temporal_hts.reconciliation.splitting import SINGLE_LEVEL, Split, Splitting
from temporal_hts.reconciliation.stacks import has_time

MethodName = Literal[
    "bottom_up",
    "top_down",
    "middle_out",
    "ols",
    "wls_struct",
    "wls_root",
    "wls_var",
    "wls_node",
    "mint_cov",
    "mint_shrink",
    "mint_smooth",
    "mint_autocov",
    "ar1_struct",
    "ar1_var",
    "ar1_node",
    "mint_block_shrink",
]
METHODS: tuple[str, ...] = get_args(MethodName)

Estimate = Covariance | CrossCovariance | OwnMethod  # a method that has seen its residuals
Method = str | OwnCovariance | Estimate

_NO_RESIDUALS = np.empty((0, 0, 0))
_PATH_TOLERANCE = 0.02  # far below sampling error


def read_method(
    method: Method | MethodFunction | None, covariance: CovarianceFunction | Matrix | None = None
) -> Method:
    """A caller's `method=` and `covariance=` as one value. A `Method` comes back as it is."""
    if covariance is not None:
        if method is not None:
            raise InputError("Give method= or covariance=, not both")
        if isinstance(covariance, str):
            raise InputError(
                f"covariance must be a matrix or a function. For a name, use method={covariance!r}"
            )
        return OwnCovariance(covariance)
    if isinstance(method, OwnCovariance | Estimate):
        return method
    if callable(method):
        return OwnMethod(method)
    check_choice("method", method, METHODS)
    return str(method)


def method_name(method: Method) -> str:
    """What to call a method in a summary or a note."""
    if isinstance(method, OwnMethod):
        return function_name(method.function)
    if isinstance(method, OwnCovariance) and callable(method.source):
        return function_name(method.source)
    return method if isinstance(method, str) else "given covariance"


def needs_residuals(method: Method) -> bool:
    """Whether a method reads residuals. A user's function gets None where there are none."""
    if isinstance(method, OwnCovariance):
        return callable(method.source)
    if isinstance(method, str):
        return method not in (*SINGLE_LEVEL, *WITHOUT_RESIDUALS)
    return isinstance(method, OwnMethod)


class Reconciled:
    """Coherent forecasts, with the means to reconcile their errors or to bound them.

    `method` comes from `read_method` or `estimate`. An upper node with NaN in `base` has no
    forecast, and no say. A user's function sees the sum of the node's bottom forecasts there.

    Attributes:
        mean: The coherent forecasts, in the shape of `base`.
        thin: Where residuals were too few for `method`, and a simpler estimator stood in.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        base: Floats,
        method: Method,
        residuals: Floats | None = None,
        history: Floats | None = None,
        splitting: Splitting | None = None,
    ) -> None:
        self.hierarchy = hierarchy
        self._direct: _SingleLevel | _OwnFunction | None = None  # a method that has no W
        self._missing = ignored = np.asarray(np.isnan(base).any(axis=2))
        base = self._completed(base)
        if isinstance(method, str) and method in SINGLE_LEVEL:
            self._direct = _SingleLevel(hierarchy, method, base, history, splitting or Splitting())
        elif isinstance(estimated := estimate(hierarchy, method, residuals), OwnMethod):
            self._direct = _OwnFunction(hierarchy, estimated, base)
        else:
            covariance = estimated
        if self._direct is not None:  # there is no W, so bounds move the bottom nodes alike
            covariance, ignored = _by_name(hierarchy, "ols", None), np.ones(ignored.shape, bool)
            hierarchy.bottom(ignored)[:] = False
        self._projection = _projection(hierarchy, covariance, ignored)
        self.thin = self._projection.covariance.thin
        self.mean = self._projection.apply(base) if self._direct is None else self._direct.mean

    def errors(self, errors: Floats) -> Floats:
        """Pass base errors through the map that made `mean`.

        The columns are those of `base`, each repeated for every path before the next begins.
        """
        errors = self._completed(errors)
        if self._direct is not None:
            return self._direct.errors(errors)
        if isinstance(self._projection, CrossProjection):
            return self._projection.unlinked.apply(errors, _PATH_TOLERANCE)
        return self._projection.apply(errors)

    def within(self, lower: Floats, upper: Floats) -> Floats:
        """The coherent forecasts nearest to `mean` that lie inside the bounds."""
        lower, upper = (np.broadcast_to(bound, self.mean.shape) for bound in (lower, upper))
        return constrained(self._projection, self.mean, lower, upper)

    def weights_by_series(self) -> Covariance | None:
        """For a structure crossed with time, each series' own W, unless W is one full matrix."""
        own = self._projection
        if self._direct is not None or not isinstance(own, CrossProjection):
            return None
        return own.unlinked.covariance.own if own.covariance.whole is None else None

    def _completed(self, values: Floats) -> Floats:
        if not self._missing.any():
            return values
        hierarchy = self.hierarchy
        summed = hierarchy.spread(hierarchy.bottom(values))
        if not has_time(hierarchy):
            present = np.flatnonzero(~self._missing[:, : hierarchy.uppers].any(axis=0))
            summed[:, hierarchy.twins[present]] = values[:, present]  # the same sum's forecast
            summed[:, : hierarchy.uppers] = summed[:, hierarchy.twins]
        return np.where(self._missing[:, :, None], summed, values)


class _OwnFunction:
    """A user's function. It need not be linear, so errors are what it makes of each path."""

    def __init__(self, hierarchy: Hierarchy, method: OwnMethod, base: Floats) -> None:
        self._hierarchy, self._method, self._base = hierarchy, method, base
        self.mean = method.apply(hierarchy, base)

    def errors(self, errors: Floats) -> Floats:
        paths = self._base[..., None] + errors.reshape(*self._base.shape, -1)
        made = self._method.on_paths(self._hierarchy, paths).reshape(paths.shape)
        return (made - self.mean[..., None]).reshape(errors.shape)


class _SingleLevel:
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


def estimate(hierarchy: Hierarchy, method: Method, residuals: Floats | None) -> Estimate:
    """What a method makes of residuals, so that `Reconciled` needs them no more.

    That is W, or a user's function bound to them. The single-level methods have no estimate.
    """
    if isinstance(method, OwnMethod):
        return method if residuals is None else replace(method, residuals=residuals)
    if isinstance(method, OwnCovariance):
        return method.estimate(hierarchy, residuals)
    return _by_name(hierarchy, method, residuals) if isinstance(method, str) else method


def _by_name(
    hierarchy: Hierarchy, method: str, residuals: Floats | None
) -> Covariance | CrossCovariance:
    if method in SINGLE_LEVEL:
        raise InputError(f"method={method!r} trusts one level, and has no covariance")
    check_choice("method", method, METHODS)
    if residuals is None and needs_residuals(method):
        raise InputError(f"method={method!r} needs residuals=")
    residuals = _NO_RESIDUALS if residuals is None else residuals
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
