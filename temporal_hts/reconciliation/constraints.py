"""The coherent forecasts nearest to the base ones that also respect pins and bounds.

With V the covariance of reconciled errors, the answer is `y + V m`, for multipliers m that are
positive on a lower bound, negative on an upper one, and zero elsewhere. They minimise a convex
function with a kink at each zero. Projected Newton steps find them, with products by V alone.
"""

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.hierarchy import CrossHierarchy, Hierarchy
from temporal_hts.reconciliation.cross import CrossProjection
from temporal_hts.reconciliation.projection import Projection
from temporal_hts.reconciliation.solvers import conjugate_gradients

_TOLERANCE = 1e-11  # by which a value may miss its bound, as a share of its size
_MOST_STEPS = 400
_SUSPICIOUS = 25  # steps, after which a linear program checks that the bounds can hold at all
_ROUGHLY, _MOST_INNER_STEPS = 0.02, 60  # a Newton direction need not be exact
_ENOUGH_DESCENT, _MOST_BACKTRACKS = 1e-4, 30  # of Armijo's rule for the length of a step


class Conflict(InputError):
    """Pins or bounds that cannot all hold. `nodes` are those that prove it."""

    def __init__(self, message: str, nodes: Ints | None = None) -> None:
        super().__init__(message)
        self.nodes = np.arange(0) if nodes is None else nodes


def constrained(
    projection: Projection | CrossProjection, coherent: Floats, lower: Floats, upper: Floats
) -> Floats:
    """Move the projection's `coherent` values inside the bounds, which have their shape."""
    hierarchy, axes = projection.hierarchy, projection.axes
    if (crossed := lower > upper).any():
        node = _cell_nodes(hierarchy, crossed.shape)[crossed][0]
        raise InputError(
            f"The pin or bounds of {hierarchy.name(node)} cannot hold: it must be at least "
            f"{lower[crossed][0]:g} and at most {upper[crossed][0]:g}"
        )
    scale = projection.posterior_variances[:, :, None]
    values, multipliers = coherent.copy(), np.zeros_like(coherent)
    largest = np.maximum(np.abs(coherent), np.abs(np.clip(coherent, lower, upper)))
    allowed = _TOLERANCE * (largest + 1e-3 * largest.max(axis=axes, keepdims=True))
    damping = np.full_like(largest.max(axis=axes, keepdims=True), 1e-3)
    for count in range(_MOST_STEPS):
        aim = np.where(
            multipliers > 0, lower, np.where(multipliers < 0, upper, np.clip(values, lower, upper))
        )
        slope = values - aim
        unsolved = (np.abs(slope) > allowed).any(axis=axes, keepdims=True)
        if not unsolved.any():
            inside = np.where(multipliers != 0, aim, np.clip(values, lower, upper))
            return hierarchy.spread(hierarchy.bottom(inside))
        if count == _SUSPICIOUS:
            _refuse_conflict(hierarchy, slope / np.maximum(allowed, 1e-300), lower, upper)
        live = slice(None) if unsolved.any(axis=(0, 1)).all() else unsolved.any(axis=(0, 1))
        arrays = (a[:, :, live] for a in (multipliers, slope * unsolved, lower == upper, damping))
        step, image, damping[:, :, live] = _newton_step(projection, scale, *arrays)
        multipliers[:, :, live] += step
        values[:, :, live] += image
    raise InputError(
        "Reconciliation with these pins and bounds did not converge. They may be only just "
        "feasible, or the covariance may be nearly singular"
    )


def _newton_step(
    projection: Projection | CrossProjection,
    scale: Floats,
    multipliers: Floats,
    slope: Floats,
    pinned: Floats,
    damping: Floats,
) -> tuple[Floats, Floats, Floats]:
    """A change of the multipliers that lowers the objective, V times it, and the next damping."""
    axes = projection.axes
    sign = np.where(multipliers != 0, np.sign(multipliers), -np.sign(slope)) * (pinned == 0)
    # One that a plain gradient step would take to zero is let go, and the rest take Newton's.
    leaving = (sign * (multipliers - 0.1 * slope / scale) <= 0) & (sign != 0)
    free = ((multipliers != 0) | (slope != 0) | (pinned != 0)) & ~leaving
    ridge, inverse = damping * scale, free / scale
    direction, _ = conjugate_gradients(
        lambda v: free * projection.posterior(v) + ridge * v,
        lambda v: inverse * v,
        -slope * free,
        axes,
        _ROUGHLY,
        _MOST_INNER_STEPS,
    )
    direction = np.where(leaving, -10 * slope / scale, direction)
    length = np.ones_like(damping)
    for _ in range(_MOST_BACKTRACKS):
        trial = multipliers + length * direction
        step = np.where(sign * trial < 0, -multipliers, length * direction)
        image = projection.posterior(step)
        linear = (slope * step).sum(axis=axes, keepdims=True)
        change = linear + 0.5 * (step * image).sum(axis=axes, keepdims=True)
        worse = change > np.minimum(_ENOUGH_DESCENT * linear, 0)
        if not worse.any():
            break
        length = np.where(worse, 0.25 * length, length)
    # Damp more after a step that had to be shortened, and far less after one that did not.
    damping = np.clip(damping * np.where(length < 1, 10, 0.03), 1e-12, 1)
    return step * ~worse, image * ~worse, damping


def _cell_nodes(hierarchy: Hierarchy, shape: tuple[int, ...]) -> Ints:
    """The node of each cell."""
    if isinstance(hierarchy, CrossHierarchy):
        return np.broadcast_to(np.argsort(hierarchy.order).reshape(*shape[:2], 1), shape)
    return np.broadcast_to(np.arange(shape[1])[:, None], shape)


def _refuse_conflict(hierarchy: Hierarchy, miss: Floats, lower: Floats, upper: Floats) -> None:
    """If the worst problem has no solution, name the bounds whose prices prove it."""
    from scipy.optimize import linprog

    stack, _, column = np.unravel_index(np.abs(miss).argmax(), miss.shape)
    if isinstance(hierarchy, CrossHierarchy):
        low, high = (bound[:, :, column].ravel()[hierarchy.order] for bound in (lower, upper))
    else:
        low, high = lower[stack, :, column], upper[stack, :, column]
    if (low <= 0).all() and (high >= 0).all():
        return
    size = max(np.abs(bound[np.isfinite(bound)]).max(initial=0) for bound in (low, high))
    cut = hierarchy.uppers
    below, above = np.flatnonzero(low[:cut] > -np.inf), np.flatnonzero(high[:cut] < np.inf)
    nodes = np.concatenate([below, above])
    rows = sparse.vstack([-hierarchy.aggregation[below], hierarchy.aggregation[above]])
    result = linprog(
        np.repeat([0.0, 1.0], [hierarchy.bottoms, len(nodes)]),
        sparse.hstack([rows, -sparse.eye_array(len(nodes))]),
        np.concatenate([-low[below], high[above]]) / size,
        bounds=np.vstack(
            [np.c_[low[cut:], high[cut:]] / size, np.tile([0, np.inf], (len(nodes), 1))]
        ),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    if result.success and result.fun > 1e-9:
        prices = np.abs(result.lower.marginals + result.upper.marginals)[: hierarchy.bottoms]
        involved = np.union1d(
            nodes[np.abs(result.ineqlin.marginals) > 1e-9], cut + np.flatnonzero(prices > 1e-9)
        )
        plain = (low[involved] == 0) & (high[involved] == np.inf)
        names = listed(map(hierarchy.name, involved[~plain]), 12)
        raise Conflict(
            f"The pins or bounds of {names} cannot all hold"
            + (", as no value may be negative" if plain.any() else "")
            + (f" (column {column})" if miss.shape[2] > 1 else ""),
            involved,
        )
