"""The distribution of a plan: joint paths, and quantiles from them or from a Gaussian's moments.

Base errors at all levels of time are driven by the same shocks, and those of different series by
shocks that are correlated as their residuals were. They are reconciled as the means were, but
see `CrossProjection.unlinked`. Each bottom cell then takes its own distribution's value at
the score that it drew.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats, Mask
from temporal_hts.models.distribution import CHUNK_CELLS, generator, unit_shocks
from temporal_hts.planning.coherent import Coherent

MOST_PATH_CELLS = 60_000_000  # that one structure's paths may take

_LINKING_PERIODS = 120
_MOMENT_PATHS = 200


def path_quantiles(plan: Coherent, quantiles: Sequence[float], paths: int, seed: int) -> Floats:
    """Quantiles by series by rows. Series that no structure links all use the same shocks."""
    rows = plan.rows(_cells(plan, paths, seed, None))
    rows.sort(axis=2)
    values = np.moveaxis(
        rows[:, :, np.ceil(np.multiply(quantiles, paths) - 1e-9).astype(int) - 1], 2, 0
    )
    settled = plan.pinned & (rows[:, :, -1] - rows[:, :, 0] <= 1e-7 * np.abs(rows[:, :, -1]))
    return _with_actuals(plan, values, settled)


def gaussian_quantiles(plan: Coherent, quantiles: Sequence[float], seed: int) -> Floats:
    """The same from each row's mean and variance, in memory that does not grow with the paths."""
    if plan.structure is None:
        shocks, count = (
            unit_shocks(plan.shocks, plan.base.residuals[:, :, 0].size * plan.timeline.cycles),
            1,
        )
    else:
        shocks, count = _linked_shocks(plan, _MOMENT_PATHS, generator(seed)), _MOMENT_PATHS
    mean = plan.rows(plan.mean)[:, :, 0]
    squares = np.zeros_like(mean)
    for part in shocks:
        errors = plan.errors(part)
        rows = plan.rows(errors if plan.pinning is None else plan.pinning.condition(errors))
        squares += np.einsum("srn,srn->sr", rows, rows)
    deviation, periods = np.sqrt(squares / count), np.diff(plan.timeline.ahead.indptr)
    values = plan.support.values(mean, deviation, special.ndtri(quantiles)[None, None], periods)
    settled = plan.pinned & (deviation <= 1e-7 * np.abs(mean))
    return _with_actuals(plan, np.moveaxis(values, 2, 0), settled)


def sample(plan: Coherent, paths: int, seed: int, first: int) -> Floats:
    """Paths by series by rows. Unlinked series, numbered from `first`, have their own shocks."""
    return np.moveaxis(plan.rows(_cells(plan, paths, seed, first)), 2, 0) + plan.actual


def _with_actuals(plan: Coherent, values: Floats, settled: Mask) -> Floats:
    """Counts stay whole although weeks are split or cells pinned. What pins settle is exact."""
    values = values + plan.actual
    whole = plan.support.whole[:, None] & (plan.timeline.how != "mean")
    return np.where(settled, plan.forecasts(), np.where(whole, np.rint(values), values))


def _cells(plan: Coherent, paths: int, seed: int, first: int | None) -> Floats:
    count, size = len(plan.mean), plan.shocks
    if plan.structure is not None:
        errors = np.concatenate(
            [
                plan.errors(part)
                for part in _linked_shocks(plan, max(paths, _MOMENT_PATHS), generator(seed))
            ],
            axis=2,
        )
        deviation = np.sqrt(np.einsum("stn,stn->st", errors, errors) / errors.shape[2])
    else:
        columns = max(paths, _MOMENT_PATHS)
        if first is None:
            shocks = _even_shocks(size, columns, seed)
        else:
            streams = (np.random.default_rng([seed, first + i]) for i in range(count))
            shocks = np.stack([rng.standard_normal((size, columns)) for rng in streams])
        direct = size >= columns  # else it is less work to follow each shock once
        errors = plan.errors(shocks if direct else np.eye(size)[None])
        deviation = np.sqrt(np.einsum("stn,stn->st", errors, errors) / (columns if direct else 1))
        errors = errors if direct else np.asarray(errors @ shocks)
    scores = errors[:, :, :paths] / np.where(deviation > 0, deviation, 1.0)[:, :, None]
    cells = plan.support.take(slice(plan.uppers, None)).values(
        plan.mean[:, :, 0], deviation, scores
    )
    return cells if plan.pinning is None else plan.pinning.apply(cells)


@lru_cache(2)
def _even_shocks(size: int, paths: int, seed: int) -> Floats:
    """Shocks in opposite pairs, and uncorrelated exactly if there are enough of them."""
    half = np.random.default_rng(seed).standard_normal((size, -(-paths // 2)))
    if 2 * size < half.shape[1]:
        half[:] = np.linalg.solve(np.linalg.cholesky(half @ half.T / half.shape[1]), half)
    return np.stack([half, -half], axis=2).reshape(1, size, -1)[:, :, :paths]


def _linked_shocks(plan: Coherent, paths: int, rng: np.random.Generator) -> Iterator[Floats]:
    """Standard normal shocks that correlate across series as the latest residuals do."""
    time, residuals = plan.timeline.hierarchy, plan.base.residuals
    recent = time.bottom(residuals).mT.reshape(len(residuals), -1)[:, -_LINKING_PERIODS:]
    recent = np.nan_to_num(recent)
    lengths = np.sqrt(np.einsum("sp,sp->s", recent, recent))
    unit, silent = recent / np.where(lengths > 0, lengths, 1.0)[:, None], lengths == 0
    step = max(1, 2 * CHUNK_CELLS // (len(unit) * len(time) * plan.timeline.cycles))
    for start in range(0, paths, step):
        shape = plan.shocks, min(step, paths - start)
        shocks = (unit @ rng.standard_normal((unit.shape[1], shape[0] * shape[1]))).reshape(
            -1, *shape
        )
        shocks[silent] = rng.standard_normal((silent.sum(), *shape))
        yield shocks
