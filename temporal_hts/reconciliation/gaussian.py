"""Gaussian reconciliation: a linear method `M` takes `N(base, V)` to `N(M base, M V M')`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats
from temporal_hts.distributions.sampling import MAX_PATHS, check_quantiles, generator
from temporal_hts.errors import InputError, check_cells, check_count
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.reconciliation.custom import (
    CovarianceFunction,
    Matrix,
    MethodFunction,
    OwnCovariance,
)
from temporal_hts.reconciliation.engine import Method, MethodName, needs_residuals, read_method
from temporal_hts.reconciliation.inputs import Forecasts, Request, Values, read_hierarchy
from temporal_hts.reconciliation.problem import Problem
from temporal_hts.reconciliation.splitting import Splitting
from temporal_hts.reconciliation.stacks import as_problems, as_stack, paths_like
from temporal_hts.typing import Proportions, Seed, Table


@dataclass(frozen=True, eq=False)
class Gaussian:
    """What `th.reconcile_gaussian` returns: a coherent normal distribution for each step.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]])
        >>> made = th.reconcile_gaussian([9, 2, 4], pair, covariance=[8, 4, 4])
        >>> made.quantile(0.9).round(2)
        array([10.06,  4.97,  6.97])
    """

    hierarchy: Hierarchy
    _mean: Floats  # as a stack
    _loadings: Floats  # a stack of coherent columns, whose products make the covariance
    _shape: tuple[int, ...]

    @property
    def mean(self) -> Floats:
        """In the shape of `base`. For a frame that is nodes, in their order, by steps."""
        return self._like(self._mean)

    @property
    def covariance(self) -> Floats:
        """Nodes by nodes, in the hierarchy's order, with a first axis for any separate series."""
        loadings = as_problems(self.hierarchy, self._loadings)
        check_cells("The covariance", loadings[:, :, 0].size, len(self.hierarchy))
        matrices = loadings @ loadings.mT
        return matrices[0] if len(matrices) == 1 else matrices

    @property
    def deviation(self) -> Floats:
        """The standard deviation of each forecast, in the shape of `mean`."""
        lengths = np.linalg.norm(self._loadings, axis=2, keepdims=True)
        return self._like(np.repeat(lengths, self._mean.shape[2], axis=2))

    def quantile(self, probability: float) -> Floats:
        """In the shape of `mean`."""
        score = special.ndtri(check_quantiles(probability)[0])
        return np.asarray(self.mean + score * self.deviation)

    def sample(self, paths: int = 1000, seed: Seed = 0) -> Floats:
        """Coherent paths by the shape of `mean`. Steps, or cycles, are drawn independently."""
        hierarchy, steps = self.hierarchy, self._mean.shape[2]
        check_cells("The paths", self._mean.size, check_count("paths", paths, most=MAX_PATHS))
        count = 1 if isinstance(hierarchy, CrossHierarchy) else len(self._mean)
        shocks = generator(seed).standard_normal((count, self._loadings.shape[2], steps * paths))
        errors = (self._loadings @ shocks).reshape(*self._mean.shape, paths)
        drawn = np.moveaxis(errors, 3, 0) + self._mean
        return paths_like(drawn, self._shape, hierarchy)

    def _like(self, stack: Floats) -> Floats:
        return np.asarray(paths_like(stack[None], self._shape, self.hierarchy)[0])

    def __repr__(self) -> str:
        return f"<Gaussian forecasts of {len(self.hierarchy):,} nodes, in shape {self._shape}>"


def reconcile_gaussian(
    base: Values,
    hierarchy: Hierarchy | Table,
    *,
    method: MethodName | MethodFunction | None = None,
    residuals: Values | None = None,
    covariance: CovarianceFunction | Matrix | None = None,
    base_covariance: MethodName | CovarianceFunction | Matrix | None = None,
    history: Values | None = None,
    proportions: Proportions | None = None,
    middle: str | int | None = None,
    path: Sequence[str | int] | None = None,
    value: str | None = None,
    skip_missing: bool = False,
) -> Gaussian:
    """Reconcile normal forecasts in closed form (Panagiotelis et al., 2023).

    The method must be linear. Its other options mean what they do in `th.reconcile`.

    Args:
        base_covariance: The covariance of the base forecasts' errors, which holds at every step: a
            matrix, variances, a function, or the name of an estimator. By default it is
            `covariance` if that is given in numbers, and else the residuals' sample covariance.
            Name `method` here for the usual closed form, which understates the doubt in totals.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]])
        >>> made = th.reconcile_gaussian([9, 2, 4], pair, covariance=[8, 4, 4])
        >>> made.mean, made.deviation.round(2)
        (array([7.5 , 2.75, 4.75]), array([2.  , 1.73, 1.73]))
    """
    hierarchy = read_hierarchy(hierarchy)
    given = Forecasts.read(base, hierarchy, value, skip_missing)
    splitting = Splitting(proportions=proportions, middle=middle, path=path)
    request = Request(
        hierarchy, given.table, read_method(method, covariance), residuals, history, splitting
    )
    problem = request.problem(given.stack, given.column)
    spread = None
    if isinstance(base_covariance, str):
        spread = read_method(base_covariance)
    elif base_covariance is not None:
        spread = read_method(None, base_covariance)
    return gaussian(problem, given.stack, given.shape, spread)


def gaussian(
    problem: Problem, base: Floats, shape: tuple[int, ...], spread: Method | None = None
) -> Gaussian:
    """`spread` estimates the covariance of the base forecasts' errors."""
    if problem.limits.nonnegative or problem.limits.bounds:
        raise InputError(
            "A Gaussian distribution has no pins, bounds or floor. Use distribution='bootstrap'"
        )
    absent = np.isnan(base.sum(axis=2, keepdims=True))
    loadings = np.where(absent, np.nan, _loadings(problem, base, spread))
    mean, coherent = problem.solve(base), problem.solve(loadings)
    miss = problem.solve(base - loadings[:, :, -1:]) + coherent[:, :, -1:] - mean
    if np.abs(miss).max() > 1e-6 * (np.abs(mean).max() + np.abs(coherent).max()):
        raise InputError(
            "This method is not linear in the forecasts, so its result is not Gaussian. Use a "
            "bootstrap or samples, or for top_down and middle_out, proportions from history"
        )
    return Gaussian(problem.hierarchy, mean, coherent, shape)


def _loadings(problem: Problem, base: Floats, spread: Method | None) -> Floats:
    """A stack `L` of which `L L'` is the covariance of the base forecasts' errors.

    By default it is not shrunk, as weights are. Errors that seem independent cancel when they are
    reconciled: on tourism data a total's 80% interval then covered 10%, against 50% without.
    """
    hierarchy, method = problem.hierarchy, problem.method
    if spread is None and isinstance(method, OwnCovariance) and not needs_residuals(method):
        spread = method
    if spread is not None:
        values, vectors = np.linalg.eigh(replace(problem, method=spread).covariance().matrix)
        return as_stack(vectors * np.sqrt(np.maximum(values, 0))[..., None, :], hierarchy, "V")
    if problem.residuals is None:
        raise InputError("A Gaussian distribution needs residuals= or base_covariance=")
    residuals = problem.residuals_of(base, "A Gaussian distribution")
    periods = (~np.isnan(residuals)).sum(axis=2, keepdims=True)
    return np.asarray(np.nan_to_num(residuals) / np.sqrt(np.maximum(periods, 1)))
