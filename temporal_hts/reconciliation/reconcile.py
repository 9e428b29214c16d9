"""Reconcile anybody's forecasts, look at the weights, or measure how far they are from agreeing."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.distributions.sampling import MAX_PATHS, check_quantiles, generator
from temporal_hts.errors import InputError, check_choice, check_count
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.reconciliation.columns import quantile_name
from temporal_hts.reconciliation.custom import CovarianceFunction, Matrix, MethodFunction
from temporal_hts.reconciliation.engine import MethodName, needs_residuals, read_method
from temporal_hts.reconciliation.estimates import ErrorCovariance
from temporal_hts.reconciliation.gaussian import gaussian
from temporal_hts.reconciliation.inputs import (
    Request,
    Tags,
    Values,
    check_complete,
    read_hierarchy,
    read_residuals,
    table_of,
)
from temporal_hts.reconciliation.limits import Bounds, Fixed, GiveWay, Limits, Nonnegative
from temporal_hts.reconciliation.problem import Problem
from temporal_hts.reconciliation.quantiles import coherent_quantiles
from temporal_hts.reconciliation.samples import bootstrap_quantiles
from temporal_hts.reconciliation.shares import RECENT_PERIODS
from temporal_hts.reconciliation.splitting import Splitting
from temporal_hts.reconciliation.stacks import as_stack, shaped_like
from temporal_hts.reconciliation.tables import NodeTable
from temporal_hts.typing import Columns, Proportions, Seed, Table

DISTRIBUTIONS = ("gaussian", "bootstrap")


def reconcile(
    base: Values,
    hierarchy: Hierarchy | Table,
    *,
    method: MethodName | MethodFunction | None = None,
    residuals: Values | None = None,
    nonnegative: Nonnegative = False,
    fixed: Fixed | None = None,
    bounds: Bounds | None = None,
    give_way: GiveWay = "covariance",
    covariance: CovarianceFunction | Matrix | None = None,
    history: Values | None = None,
    proportions: Proportions | None = None,
    middle: str | int | None = None,
    path: Sequence[str | int] | None = None,
    recent: int = RECENT_PERIODS,
    value: Columns | None = None,
    skip_missing: bool = False,
    tags: Tags | None = None,
    quantiles: Sequence[float] | None = None,
    distribution: Literal["gaussian", "bootstrap"] | None = None,
    paths: int | None = None,
    seed: Seed = 0,
) -> Floats | pd.DataFrame | pd.Series:
    """Make forecasts agree with a hierarchy. The result has the shape and labels of `base`.

    A frame's quantile and interval columns ("q0.9", "0.9", "ETS-hi-80") come back too, read from
    coherent paths. The nodes' errors are tied by the ranks of the `residuals`. Without any, bottom
    series are taken as independent, their periods as correlated enough to explain the coarsest
    level's interval, and an upper node's error as moving with the sum of its bottom nodes'.

    Args:
        base: Nodes by horizon, a stack of such arrays, or a labelled frame or its file. For a
            cross-temporal hierarchy it may also be series by temporal nodes.
        hierarchy: What must add up, or hierarchicalforecast's `S_df`.
        method: A single-level method or an estimator of the error covariance, by name. Or a
            function `f(base, hierarchy, residuals)` that returns an array shaped as `base`.
        residuals: Nodes by periods, with NaN for gaps, or a labelled frame. A frame with a column
            `y` holds fitted values beside those actuals.
        nonnegative: Leave no bottom node negative. "exact", or True, solves for the nearest such
            forecasts. "repair", which plans do by default, raises them to zero and scales the
            other series to keep the total. For paths, True is "repair".
        fixed: A mapping from nodes (by position or label) to values to hit, or a labelled frame.
        bounds: A pair (lower, upper) for all nodes, or a mapping from nodes to such pairs.
        give_way: How the other nodes make room for those limits. "covariance" moves the least
            certain most. "proportional", as in plans, moves bottom nodes in proportion to size.
        covariance: In place of `method`: the error covariance W or its diagonal, or a function
            `g(residuals, hierarchy)` that returns it.
        history: Past values of all nodes or the bottom ones, for proportions from history.
        proportions: For top_down and middle_out: "forecast", "average" (of each period's
            proportions), "historical" (proportions of the averages) or "recent". The default is
            "historical" if there is `history`, and otherwise "forecast".
        middle: The level that middle_out trusts.
        path: The levels that forecast proportions pass through, where keys are crossed.
        recent: The periods that recent proportions cover.
        value: The columns of a long frame to reconcile. By default, "forecast" or all numbers.
        skip_missing: Let upper nodes without a forecast have no say, and do not refuse them.
        tags: hierarchicalforecast's names for the levels of `S_df`.
        quantiles: More quantiles to add to a long frame.
        distribution: Make the quantiles from the residuals, as `th.reconcile_gaussian` or
            `th.reconcile_bootstrap` does, and not from the frame's own. A frame that has none
            gets "gaussian" ones.
        paths, seed: Of the paths that the frame's own quantiles are read from. By default there
            are 2,048, or down to 256 for a hierarchy of many thousands of nodes.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]], labels=["all", "a", "b"])
        >>> th.reconcile([9, 2, 4], pair, method="ols").round(6)
        array([8., 3., 5.])
    """
    hierarchy, chosen = read_hierarchy(hierarchy, tags), read_method(method, covariance)
    check_choice("distribution", distribution, (None, *DISTRIBUTIONS))
    if paths is not None:
        check_count("paths", paths, least=2, most=MAX_PATHS)
    added = check_quantiles(() if quantiles is None else quantiles)
    table = table_of(base, hierarchy, "base", value)
    if (added or distribution) and (table is None or table.wide):
        raise InputError(
            "quantiles= and distribution= add columns to a long frame. For an array, use "
            "th.reconcile_gaussian or th.reconcile_bootstrap"
        )
    if table is not None and table.paths > 1:
        raise InputError("base has a row for each sample path. Use th.reconcile_samples")
    ranged = bool(added or (table and table.quantiles))
    if distribution and not ranged:
        raise InputError(f"distribution={distribution!r} needs quantiles=")
    if paths is not None and (distribution or not (table and table.quantiles)):
        raise InputError("paths= is for reading a frame's own quantile columns, and none is read")
    if give_way == "proportional" and not nonnegative and fixed is None and bounds is None:
        raise InputError("give_way= is for fixed=, bounds= or nonnegative=")
    splitting = Splitting(proportions=proportions, middle=middle, path=path, recent=recent)
    errors = residuals if ranged or needs_residuals(chosen) else None
    limits = Limits(nonnegative, give_way)
    request = Request(hierarchy, table, chosen, errors, history, splitting, limits, fixed, bounds)
    if table is None:
        check_complete(stack := as_stack(base, hierarchy, "base"), hierarchy, skip_missing)
        return shaped_like(request.problem(stack, None).solve(stack), base, hierarchy)
    made: dict[Hashable, Floats] = {}
    for model in [None] if table.wide else dict.fromkeys([*table.values, *table.quantiles]):
        mean, given = _model_of(table, model, hierarchy, skip_missing)
        problem = request.problem(mean, model)
        if table.wide or model in table.values:
            made[model] = problem.solve(mean)
        wanted = table.quantiles.get(model, {}) | {quantile_name(model, p): p for p in added}
        if not wanted:
            continue
        probabilities, rng = list(wanted.values()), generator(seed)
        if given and distribution is None:
            stacks = coherent_quantiles(problem, mean, given, probabilities, paths, rng)
        elif distribution == "bootstrap":
            stacks = bootstrap_quantiles(problem, mean, probabilities, rng)
        else:
            normal = gaussian(problem, mean, mean.shape)
            stacks = np.stack([normal.quantile(p) for p in probabilities])
        made |= dict(zip(wanted, stacks, strict=True))
    frame = table.filled(made)
    return frame.iloc[:, 0].rename(base.name) if isinstance(base, pd.Series) else frame


def _model_of(
    table: NodeTable, model: Hashable | None, hierarchy: Hierarchy, skip_missing: bool
) -> tuple[Floats, dict[float, Floats]]:
    """A model's forecasts, or else its most central quantile, and its quantiles by probability."""
    columns = table.quantiles.get(model, {})
    given = {p: table.stack(column) for column, p in columns.items()}
    pointed = table.wide or model in table.values
    mean = table.stack(model) if pointed else given[min(given, key=lambda p: abs(p - 0.5))]
    check_complete(mean, hierarchy, skip_missing)
    for column, p in columns.items():
        if (gaps := np.isnan(given[p]) & ~np.isnan(mean)).any():
            node = hierarchy.name(int(hierarchy.by_node(gaps).any(axis=1).argmax()))
            raise InputError(f"Column {column!r} is empty for {node}. Fill it, or drop the column")
        given[p][np.isnan(mean)] = np.nan
    return mean, given


def covariance(
    residuals: Values | None,
    hierarchy: Hierarchy | Table,
    method: MethodName | CovarianceFunction = "mint_shrink",
    *,
    value: str | None = None,
) -> ErrorCovariance:
    """The W that `th.reconcile` would weigh the forecasts by, with its shrinkage and residuals.

    Args:
        residuals: As for `th.reconcile`, or None for a method that needs none.
        method: The name of an estimator, or a function `g(residuals, hierarchy)`.
        value: The column of a long frame that holds the residuals or the fitted values.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]])
        >>> errors = [[2, -2, 1, -1, 3], [1, -1, 0, -1, 2], [1, -1, 1, 0, 1]]
        >>> estimate = th.covariance(errors, pair)
        >>> estimate.variances.round(6), round(estimate.shrinkage, 2)
        (array([3.8, 1.4, 0.8]), 0.17)
    """
    hierarchy = read_hierarchy(hierarchy)
    chosen = read_method(None, method) if callable(method) else read_method(method)
    errors = read_residuals(residuals, hierarchy, column=value)
    return Problem(hierarchy, chosen, errors).covariance()


def incoherence(
    forecasts: Values, hierarchy: Hierarchy | Table, *, value: Columns | None = None
) -> pd.DataFrame:
    """How far each level's forecasts are from what the bottom ones add up to.

    Returns a row for each set of forecasts and level: the `largest` and `mean` absolute gap, the
    gaps `relative` to the forecasts, and the `worst` node. Quantiles need not add up, and are left
    out.

    Examples:
        >>> pair = th.Hierarchy.from_matrix([[1, 1]], labels=["all", "a", "b"])
        >>> th.incoherence([9, 2, 4], pair)[["largest", "worst"]]
           largest worst
        0      3.0   all
    """
    hierarchy = read_hierarchy(hierarchy)
    if (table := table_of(forecasts, hierarchy, "forecasts", value)) is not None:
        if not table.values:
            raise InputError("forecasts has only quantiles, which need not add up")
        stacks = {c: table.stack(c) for c in (["forecast"] if table.wide else table.values)}
    else:
        stacks = {"forecast": as_stack(forecasts, hierarchy, "forecasts")}
    rows = []
    for column, given in stacks.items():
        check_complete(given, hierarchy, False)
        summed = hierarchy.spread(hierarchy.bottom(given))
        stack = np.where(np.isnan(given), summed, given)
        gaps = np.abs(stack - summed)
        gaps, sizes = (hierarchy.by_node(array) for array in (gaps, np.abs(stack)))
        for group in np.unique(hierarchy.groups[: hierarchy.uppers]):
            nodes = np.flatnonzero(hierarchy.groups == group)
            own = gaps[nodes]
            relative = own.sum() / sizes[nodes].sum() if sizes[nodes].any() else float(own.any())
            worst = hierarchy.labels[nodes[own.max(axis=1).argmax()]]
            rows.append((column, hierarchy.names[group], own.max(), own.mean(), relative, worst))
    return pd.DataFrame(
        rows, columns=["forecasts", "group", "largest", "mean", "relative", "worst"]
    )
