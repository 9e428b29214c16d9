"""Linear algebra that the projections share."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.compute.products import times_each
from temporal_hts.errors import InputError
from temporal_hts.hierarchy.hierarchy import Hierarchy

LEAST_DIAGONAL = 1e-7  # share of the variance; Woodbury's identity loses that many digits
_MOST_STEPS = 5_000

LinearMap: TypeAlias = Callable[[Floats], Floats]


def inverted(grams: Floats) -> Floats:
    """Invert after scaling to a unit diagonal, since variances may differ by many powers of ten."""
    scale = 1 / np.sqrt(np.einsum("bii->bi", grams))
    scale = scale[:, :, None] * scale[:, None, :]
    return np.asarray(np.linalg.inv(grams * scale + 1e-15 * np.eye(grams.shape[1])) * scale)


def conjugate_gradients(
    times: LinearMap,
    precondition: LinearMap,
    target: Floats,
    axes: tuple[int, ...],
    tolerance: float,
    most: int,
) -> tuple[Floats, bool]:
    """Solve many positive definite systems that each span `axes`, and say if all converged."""

    def dot(a: Floats, b: Floats) -> Floats:
        return np.asarray((a * b).sum(axis=axes, keepdims=True))

    solution, residual = np.zeros_like(target), target.copy()
    direction = precondition(residual)
    size = dot(residual, direction)
    goal = tolerance**2 * size
    for _ in range(most):
        if not (going := size > goal).any():
            break
        image = times(direction)
        curvature = dot(direction, image)
        step = np.divide(size, curvature, out=np.zeros_like(size), where=going & (curvature > 0))
        solution += step * direction
        residual -= step * image
        preconditioned = precondition(residual)
        size, before = dot(residual, preconditioned), size
        direction = (
            preconditioned
            + np.divide(size, before, out=np.zeros_like(size), where=going) * direction
        )
    return solution, bool((size <= goal).all())


def solve_or_refuse(
    times: LinearMap,
    precondition: LinearMap,
    target: Floats,
    axes: tuple[int, ...],
    tolerance: float,
) -> Floats:
    """Conjugate gradients for a projection, which is wrong unless they converge."""
    solution, converged = conjugate_gradients(
        times, precondition, target, axes, tolerance, _MOST_STEPS
    )
    if not converged:
        raise InputError(
            "Reconciliation did not converge, as the covariance is nearly singular. Use a method "
            "that shrinks it, or wls_var"
        )
    return solution


def reconciled_variances(hierarchy: Hierarchy, variances: Floats) -> Floats:
    """Roughly those of a stack's nodes once reconciled: a sum is as sure as its terms at least."""
    below = times_each(hierarchy.summing.power(2), variances[:, hierarchy.uppers :])
    return np.where(below > 0, np.minimum(variances, below), variances)


def time_modes(time: Hierarchy) -> list[tuple[Floats | None, Floats]]:
    """Orthonormal patterns over the bottom periods, in groups that aggregation treats alike.

    Each group has a basis and one typical pattern of unit length. The last basis may be None,
    which stands for all that the others leave.
    """
    _, values, vectors = np.linalg.svd(time.aggregation.toarray(), full_matrices=False)
    kept = values > 1e-8 * values.max(initial=0)
    # Singular values within an eighth share a group. The offset keeps round ones off the edges.
    vectors, group = vectors[kept], np.round(8 * np.log(values[kept]) + 0.123)
    modes: list[tuple[Floats | None, Floats]] = [
        (vectors[group == g], vectors[group == g].sum(axis=0)) for g in np.unique(group)
    ]
    if len(vectors) < time.bottoms:
        rest = np.cos(np.arange(time.bottoms) ** 2)  # any pattern with no order to it
        modes.append((None, rest - vectors.T @ (vectors @ rest)))
    return [(basis, pattern / np.linalg.norm(pattern)) for basis, pattern in modes]


def by_modes(modes: list[tuple[Floats | None, LinearMap]], table: Floats) -> Floats:
    """Solve series by bottom periods by columns, with each mode's own solver across the series."""
    result = np.zeros_like(table)
    for basis, solve in modes:
        rows = table if basis is None else basis @ table
        own = solve(rows.reshape(len(rows), -1)).reshape(rows.shape)
        result += own if basis is None else basis.T @ own
        table = table if basis is None else table - basis.T @ rows
    return result
