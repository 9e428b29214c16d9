"""Coherent sample paths, from anybody's paths or from a bootstrap of their residuals."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from temporal_hts.arrays import Floats, Mask
from temporal_hts.distributions.sampling import MAX_PATHS, generator
from temporal_hts.errors import InputError, check_cells, check_count
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.reconciliation.conditioning import CONDITIONING, conditioned
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction
from temporal_hts.reconciliation.engine import MethodName, read_method
from temporal_hts.reconciliation.inputs import (
    Forecasts,
    Request,
    Values,
    check_complete,
    read_hierarchy,
    table_of,
)
from temporal_hts.reconciliation.limits import Bounds, Fixed, Limits, Nonnegative
from temporal_hts.reconciliation.problem import Problem
from temporal_hts.reconciliation.quantiles import quantiles_of
from temporal_hts.reconciliation.splitting import Splitting
from temporal_hts.reconciliation.stacks import as_path_stacks, as_stack, has_time, paths_like
from temporal_hts.reconciliation.tables import PATH
from temporal_hts.typing import Proportions, Seed, Table


def reconcile_samples(
    samples: ArrayLike | Table,
    hierarchy: Hierarchy | Table,
    *,
    method: MethodName | Literal["conditioning"] | MethodFunction | None = None,
    residuals: Values | None = None,
    seed: Seed = 0,
    covariance: CovarianceFunction | Matrix | None = None,
    nonnegative: Nonnegative = False,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
    history: Values | None = None,
    proportions: Proportions | None = None,
    middle: str | int | None = None,
    path: Sequence[str | int] | None = None,
    skip_missing: bool = False,
) -> Floats | pd.DataFrame:
    """Make every sample path add up. The result has the shape and labels of `samples`.

    Its other options mean what they do in `th.reconcile`.

    Args:
        samples: Paths by nodes by steps, each path being an array that `th.reconcile` takes. Or a
            long frame that numbers them in a column `path`.
        method: Any method of `th.reconcile`, which reconciles each path as a set of forecasts and
            so keeps whatever ties the nodes together. Or "conditioning", for counts, which takes
            the nodes as independent and keeps the values whole. It warns if its weights collapse.
        seed: For conditioning, which alone draws anything.
        nonnegative: True is "repair" here, unless there are pins or bounds.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]])
        >>> counts = np.random.default_rng(0).poisson([[9], [2], [4]], (20_000, 3, 1))
        >>> paths = th.reconcile_samples(counts, pair, method="conditioning")
        >>> paths.mean(axis=0).round().ravel()
        array([7., 2., 5.])
    """
    hierarchy, rng = read_hierarchy(hierarchy), generator(seed)
    conditioning = isinstance(method, str) and method == CONDITIONING
    if conditioning:
        unused = {
            "residuals": residuals,
            "covariance": covariance,
            "fixed": fixed,
            "bounds": bounds,
            "history": history,
            "proportions": proportions,
            "middle": middle,
            "path": path,
            "nonnegative": nonnegative or None,
        }
        if given := [name for name, option in unused.items() if option is not None]:
            raise InputError(f"Conditioning reads the samples alone, and takes no {given[0]}=")
    table = table_of(samples, hierarchy, "samples")
    if table is None:
        stacks: dict[Hashable, Floats] = {None: as_path_stacks(samples, hierarchy)}
    elif PATH not in table.frame or table.quantiles:
        raise InputError(f"A frame of samples needs a column {PATH!r}, and has no quantiles")
    else:
        shape = (*table.shape[:2], -1, table.paths)
        stacks = {c: np.moveaxis(table.stack(c).reshape(shape), 3, 0) for c in table.values}
    if conditioning:
        for column, paths in stacks.items():  # the kernel checks each value as it reads it
            check_complete(paths[0], hierarchy, skip_missing, "A sample")
            stacks[column] = _conditioned(paths, hierarchy, rng)
    else:
        chosen, limits = read_method(method, covariance), Limits(nonnegative)
        splitting = Splitting(proportions=proportions, middle=middle, path=path)
        request = Request(
            hierarchy, table, chosen, residuals, history, splitting, limits, fixed, bounds
        )
        for column, paths in stacks.items():
            mean = as_stack(paths.mean(axis=0), hierarchy, "samples")
            check_complete(mean, hierarchy, skip_missing, "A sample")
            stacks[column] = _projected(request.problem(mean, column), paths)
    if table is not None:
        return table.filled({c: np.moveaxis(paths, 0, 3) for c, paths in stacks.items()})
    return paths_like(stacks[None], np.asarray(samples).shape[1:], hierarchy)


def reconcile_bootstrap(
    base: Values,
    hierarchy: Hierarchy | Table,
    *,
    residuals: Values,
    method: MethodName | MethodFunction | None = None,
    covariance: CovarianceFunction | Matrix | None = None,
    paths: int = 1000,
    seed: Seed = 0,
    nonnegative: Nonnegative = False,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
    history: Values | None = None,
    proportions: Proportions | None = None,
    middle: str | int | None = None,
    path: Sequence[str | int] | None = None,
    value: str | None = None,
    skip_missing: bool = False,
) -> Floats:
    """Coherent paths by a joint block bootstrap (Panagiotelis et al., 2023).

    Each path is `base` plus a run of consecutive residuals, from the same periods at every node,
    and is then reconciled. Over time, the runs are of whole cycles. The errors are thus as large
    as the residuals at every step. The options are those of `th.reconcile`.

    Returns:
        Paths by the shape of `base`. For a frame that is nodes, in the hierarchy's order, by steps.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]])
        >>> errors = np.random.default_rng(0).normal(size=(3, 50))
        >>> th.reconcile_bootstrap([[9], [2], [4]], pair, residuals=errors, method="ols").shape
        (1000, 3, 1)
    """
    hierarchy = read_hierarchy(hierarchy)
    stack, table, column, shape = Forecasts.read(base, hierarchy, value, skip_missing)
    chosen, limits = read_method(method, covariance), Limits(nonnegative)
    splitting = Splitting(proportions=proportions, middle=middle, path=path)
    request = Request(
        hierarchy, table, chosen, residuals, history, splitting, limits, fixed, bounds
    )
    problem = request.problem(stack, column)
    check_cells("The paths", stack.size, check_count("paths", paths, most=MAX_PATHS))
    rng = generator(seed)
    distinct, usable = _bootstrap_paths(problem, stack, rng)
    ordered = np.argsort(~usable, axis=1, kind="stable")
    draws = (rng.random((paths, 1)) * usable.sum(axis=1)).astype(np.int64)
    starts = ordered[np.arange(len(usable)), draws]
    if hierarchy.timed:  # each series has its own runs
        return distinct[starts, np.arange(len(stack))].reshape(paths, *shape)
    return paths_like(distinct, shape, hierarchy)[starts[:, 0]]


def _bootstrap_paths(
    problem: Problem, base: Floats, rng: np.random.Generator
) -> tuple[Floats, Mask]:
    """The coherent path of each run of residuals, which is all that a bootstrap can draw.

    Also returns which runs each separate problem can use: those in which it has residuals for every
    period. Where only some nodes lack one, they draw another of their own.
    """
    hierarchy, steps = problem.hierarchy, base.shape[2]
    residuals = problem.residuals_of(base, "A bootstrap")
    seen = ~np.isnan(residuals)
    periods = (seen.sum(axis=1) if hierarchy.timed else seen.sum(axis=(0, 1))[None]) > 0
    padded = np.pad(periods, ((0, 0), (0, max(0, steps - periods.shape[1]))))
    usable = np.asarray(sliding_window_view(padded, steps, axis=1).all(axis=2))
    if usable.sum(axis=1).min() < 2:
        unit = "cycles" if has_time(hierarchy) else "periods"
        raise InputError(f"A bootstrap needs residuals for more than {steps} {unit} in a row")
    if not seen.all():
        other = (rng.random(seen.shape) * seen.sum(axis=2, keepdims=True)).astype(np.int64)
        residuals = np.where(seen, residuals, np.take_along_axis(np.sort(residuals), other, 2))
    runs = np.moveaxis(sliding_window_view(residuals, steps, axis=2), 2, 0)
    check_cells("The paths", base.size, len(runs))
    return _projected(problem, base + runs, base), usable


def bootstrap_quantiles(
    problem: Problem, base: Floats, probabilities: Sequence[float], rng: np.random.Generator
) -> Floats:
    """A stack for each probability, from every run of residuals once."""
    distinct, usable = _bootstrap_paths(problem, base, rng)
    paths, result = np.moveaxis(distinct, 0, 3), np.empty((len(probabilities), *base.shape))
    patterns, kind = np.unique(usable, axis=0, return_inverse=True)
    for i, runs in enumerate(patterns):
        rows = np.broadcast_to(kind.ravel() == i, len(base))
        result[:, rows] = quantiles_of(paths[rows][..., runs], probabilities)
    return result


def _projected(problem: Problem, paths: Floats, around: Floats | None = None) -> Floats:
    """Paths along the first axis, reconciled block by block."""
    result = np.empty(paths.shape)
    for piece, rows, columns in problem.blocks(paths.shape[1:], len(paths)):
        own = np.ascontiguousarray(np.moveaxis(paths[:, rows, :, columns], 0, 3))
        made = piece.solve_paths(own, None if around is None else around[rows, :, columns])
        result[:, rows, :, columns] = np.moveaxis(made, 3, 0)
    return result


def _conditioned(paths: Floats, hierarchy: Hierarchy, rng: np.random.Generator) -> Floats:
    if not isinstance(hierarchy, CrossHierarchy):
        return conditioned(paths, hierarchy, rng)
    ordered = paths_like(paths, (len(hierarchy), paths.shape[3]), hierarchy)
    return as_path_stacks(conditioned(ordered[:, None], hierarchy, rng)[:, 0], hierarchy)
