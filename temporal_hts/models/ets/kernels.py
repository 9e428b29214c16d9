"""The ETS recursion, and the kernels that run it: estimation, filtering and simulation.

The equations are those of Hyndman, Koehler, Ord and Snyder (2008), tables 2.2 and 2.3. Written in
the raw error `y - mean`, they are the same for additive and multiplicative errors. A missing value
has no error, so the states move on unchanged by it.

Estimation treats the likelihood as least squares. With additive errors the residuals are
`y - mean`; with multiplicative ones they are `(y - mean) / mean` times the geometric mean of
`mean`. Levenberg-Marquardt minimises their squares inside a box, with exact derivatives carried
through the recursion. Eight series run at once, and a lane takes the next series when its own has
converged.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.compute.lanes import WIDTH, Lanes, lanes, root, scratch, spread, where

# Slots of a parameter vector. The seasonal states take SEASON and those after it.
ALPHA, BETA, GAMMA, PHI, LEVEL, TREND, SEASON = range(7)

_BLOCK = 16  # steps whose derivatives are kept at once; they fit the first-level cache
_TILE = 3
_MAX_STEPS = 60
_FIRST_DAMPING = 1e-3
PERFECT = 1e-22  # mean squared error, relative to the series' scale, that counts as none


class Problem(NamedTuple):
    """One form to estimate. A free beta is a share of alpha, and a free gamma of 1 - alpha."""

    period: int
    relative_error: bool
    multiplicative: bool
    free: Ints  # slots to estimate, bounded ones last
    column: Ints  # each slot's place in `free`, or len(free) if it is held
    lower: Floats
    upper: Floats
    tolerance: float  # stop when -2 log L is expected to fall by less


class Workspace(NamedTuple):
    """Memory for estimation. Every array's last axis is the lane."""

    data: Floats
    trial: Floats
    best: Floats
    season: Floats
    d_level: Floats
    d_trend: Floats
    d_season: Floats
    jacobian: Floats
    gram: Floats
    normal: Floats
    factor: Floats
    step: Floats
    status: Floats


# Rows of Workspace.status.
_COUNT, _LOG_MEANS, _PRODUCT, _TRIAL_LOSS, _LOSS, _DAMPING, _GAIN = range(7)


def workspace(length: int, period: int, free: int) -> Workspace:
    slots, columns = SEASON + period, free + 1
    tiled = -(-(free + 2) // _TILE) * _TILE
    shapes = {
        "data": (length,),
        "trial": (slots,),
        "best": (slots,),
        "season": (period,),
        "d_level": (columns,),
        "d_trend": (columns,),
        "d_season": (period, columns),
        "jacobian": (_BLOCK, tiled),
        "gram": (tiled, tiled),
        "normal": (columns, columns),
        "factor": (columns, columns),
        "step": (columns,),
        "status": (_GAIN + 1,),
    }
    return Workspace(**dict(zip(shapes, scratch(*shapes.values()), strict=True)))


@helper
def _expect(level: Any, trend: Any, season: Any, phi: Any, multiplicative: bool) -> Any:
    """The one-step forecast without its season, and with it."""
    base = level + phi * trend
    return base, base * season if multiplicative else base + season


@helper
def _surprise(error: Any, base: Any, season: Any, multiplicative: bool) -> Any:
    """The error in the units of the level, and in those of the season."""
    return (error / season, error / base) if multiplicative else (error, error)


@helper
def _update(base: Any, trend: Any, season: Any, surprise: Any, smoothing: Any) -> Any:
    alpha, beta, gamma, phi = smoothing
    in_level, in_season = surprise
    return base + alpha * in_level, phi * trend + beta * in_level, season + gamma * in_season


@helper
def _add_products(jacobian: Any, gram: Any, steps: int, size: int) -> None:
    """Add J'J to the lower triangle of `gram`, in tiles whose nine sums stay in registers."""
    for i in range(0, size, _TILE):
        for j in range(0, i + 1, _TILE):
            ap, aq, ar = gram[i, j], gram[i, j + 1], gram[i, j + 2]
            bp, bq, br = gram[i + 1, j], gram[i + 1, j + 1], gram[i + 1, j + 2]
            cp, cq, cr = gram[i + 2, j], gram[i + 2, j + 1], gram[i + 2, j + 2]
            for t in range(steps):
                a, b, c = jacobian[t, i], jacobian[t, i + 1], jacobian[t, i + 2]
                p, q, r = jacobian[t, j], jacobian[t, j + 1], jacobian[t, j + 2]
                ap, aq, ar = ap + a * p, aq + a * q, ar + a * r
                bp, bq, br = bp + b * p, bq + b * q, br + b * r
                cp, cq, cr = cp + c * p, cq + c * q, cr + c * r
            gram[i, j], gram[i, j + 1], gram[i, j + 2] = ap, aq, ar
            gram[i + 1, j], gram[i + 1, j + 1], gram[i + 1, j + 2] = bp, bq, br
            gram[i + 2, j], gram[i + 2, j + 1], gram[i + 2, j + 2] = cp, cq, cr


@helper
def _evaluate(problem: Problem, work: Workspace, length: int) -> None:
    """Run the trial parameters through the data, leaving the loss and the products of derivatives.

    The Jacobian has a column for each free slot, then the residuals, then the column whose product
    with the others is the derivative of the sum of log means.
    """
    data, theta, seasons = lanes(work.data), lanes(work.trial), lanes(work.season)
    d_level, d_trend, d_season = lanes(work.d_level), lanes(work.d_trend), lanes(work.d_season)
    jacobian, gram, status = lanes(work.jacobian), lanes(work.gram), lanes(work.status)
    free, period, multiplicative = len(problem.free), problem.period, problem.multiplicative
    at_alpha, at_beta = problem.column[ALPHA], problem.column[BETA]
    at_gamma, at_phi = problem.column[GAMMA], problem.column[PHI]
    zero, one = spread(0.0), spread(1.0)

    alpha, phi, level, trend = theta[ALPHA], theta[PHI], theta[LEVEL], theta[TREND]
    beta_share = theta[BETA] if at_beta < free else zero
    gamma_share = theta[GAMMA] if at_gamma < free else zero
    beta = alpha * beta_share if at_beta < free else theta[BETA]
    gamma = (1.0 - alpha) * gamma_share if at_gamma < free else theta[GAMMA]
    per_phi = 1.0 / phi
    for p in range(free + 1):
        d_level[p] = 1.0 if p == problem.column[LEVEL] else 0.0
        d_trend[p] = 1.0 if p == problem.column[TREND] else 0.0
    for s in range(period):
        seasons[s] = theta[SEASON + s]
        for p in range(free + 1):
            d_season[s, p] = 0.0
        d_season[s, problem.column[SEASON + s]] = 1.0
    for i in range(work.gram.shape[0]):
        for j in range(work.gram.shape[0]):
            gram[i, j] = 0.0
    status[_LOG_MEANS], status[_PRODUCT] = 0.0, 1.0

    s = 0
    for start in range(0, length, _BLOCK):
        steps = min(_BLOCK, length - start)
        product = status[_PRODUCT]
        for t in range(steps):
            y, season = data[start + t], seasons[s]
            seen = y == y  # lanes have no isnan
            base, mean = _expect(level, trend, season, phi, multiplicative)
            error = where(seen, y - mean, zero)
            in_level, in_season = _surprise(error, base, season, multiplicative)

            # How the surprises and the residual move with `base` and with `season`.
            level_by_base = where(seen, -1.0, zero)
            level_by_season = season_by_base = season_by_season = level_by_base
            residual, slope = error, level_by_base
            if problem.relative_error:
                per_mean = where(seen, 1.0 / mean, zero)
                residual = error * per_mean
                slope = -(1.0 + residual) * per_mean
                jacobian[t, free + 1] = where(seen, -mean / y, zero)
                product *= where(seen, mean, one)
            residual_by_base = residual_by_season = slope
            if multiplicative:
                level_by_season = where(seen, -(base + in_level) / season, zero)
                season_by_base = where(seen, -(season + in_season) / base, zero)
                residual_by_base, residual_by_season = slope * season, slope * base

            d_trend[at_phi] += trend * per_phi
            for p in range(free):
                dt, ds = d_trend[p], d_season[s, p]
                db = d_level[p] + phi * dt
                jacobian[t, p] = where(seen, residual_by_base * db + residual_by_season * ds, zero)
                d_in_level = level_by_base * db + level_by_season * ds
                d_in_season = season_by_base * db + season_by_season * ds
                d_level[p], d_trend[p], d_season[s, p] = _update(
                    db, dt, ds, (d_in_level, d_in_season), (alpha, beta, gamma, phi)
                )
            jacobian[t, free] = residual
            d_level[at_alpha] += in_level
            d_trend[at_alpha] += beta_share * in_level
            d_season[s, at_alpha] -= gamma_share * in_season
            d_trend[at_beta] += alpha * in_level
            d_season[s, at_gamma] += (1.0 - alpha) * in_season

            level, trend, seasons[s] = _update(
                base, trend, season, (in_level, in_season), (alpha, beta, gamma, phi)
            )
            s = s + 1 if s + 1 < period else 0
        _add_products(jacobian, gram, steps, free + 1 + problem.relative_error)
        status[_PRODUCT] = abs(product)
        if problem.relative_error:  # logarithms are slow, so take one only before an overflow
            for lane in range(WIDTH):
                if not 1e-60 < work.status[_PRODUCT, lane] < 1e60:
                    work.status[_LOG_MEANS, lane] += math.log(work.status[_PRODUCT, lane])
                    work.status[_PRODUCT, lane] = 1.0

    status[_TRIAL_LOSS] = gram[free, free]
    if problem.relative_error:
        for lane in range(WIDTH):
            log_means = work.status[_LOG_MEANS, lane] + math.log(work.status[_PRODUCT, lane])
            size = math.exp(2.0 * log_means / work.status[_COUNT, lane])
            work.status[_TRIAL_LOSS, lane] *= size if size > 0.0 else np.inf


@helper
def _accept(problem: Problem, work: Workspace) -> None:
    """Where the trial is better, keep it with its normal equations, scaled to a unit loss."""
    trial, best, status = lanes(work.trial), lanes(work.best), lanes(work.status)
    gram, normal, drift = lanes(work.gram), lanes(work.normal), lanes(work.step)
    free = len(problem.free)
    better = status[_TRIAL_LOSS] < status[_LOSS]
    status[_LOSS] = where(better, status[_TRIAL_LOSS], status[_LOSS])
    damping = status[_DAMPING]
    status[_DAMPING] = where(better, 0.2 * damping, 8.0 * damping + 0.02)
    for slot in problem.free:
        best[slot] = where(better, trial[slot], best[slot])
    squares = gram[free, free]
    per_squares, per_count = 1.0 / squares, 1.0 / status[_COUNT]
    for i in range(free):
        # The geometric mean moves too: each residual gains `residual * drift`.
        drift[i] = gram[free + 1, i] * per_count if problem.relative_error else spread(0.0)
        gradient = gram[free, i] + drift[i] * squares
        normal[free, i] = where(better, -gradient * per_squares, normal[free, i])
        for j in range(i + 1):
            entry = gram[i, j] + drift[i] * gram[free, j] + drift[j] * gradient
            normal[i, j] = where(better, entry * per_squares, normal[i, j])


@helper
def _propose(problem: Problem, work: Workspace) -> None:
    """Solve the damped normal equations by Cholesky's method, and set the next trial.

    A parameter on a bound and pushed outward is held. The bounded ones come last, so back
    substitution clips them first and the states then adapt to the clipped values.
    """
    trial, best, status = lanes(work.trial), lanes(work.best), lanes(work.status)
    normal, factor, step = lanes(work.normal), lanes(work.factor), lanes(work.step)
    free = len(problem.free)
    gain = spread(0.0)
    for j in range(free):
        value, push = best[problem.free[j]], normal[free, j]
        low, high = problem.lower[j], problem.upper[j]
        held = ((value <= low) & (push < 0.0)) | ((value >= high) & (push > 0.0))
        pivot = normal[j, j] * (1.0 + 1e-10 + status[_DAMPING]) + 1e-12
        for k in range(j):
            pivot -= factor[j, k] * factor[j, k]
        inverse = where(held | (pivot <= 0.0), spread(0.0), 1.0 / root(pivot))
        factor[j, j] = inverse
        for i in range(j + 1, free + 1):
            entry: Lanes = normal[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry * inverse
        gain += factor[free, j] * factor[free, j]
    status[_GAIN] = gain * status[_COUNT]
    for j in range(free - 1, -1, -1):
        entry = factor[free, j]
        for i in range(j + 1, free):
            entry -= factor[i, j] * step[i]
        value = best[problem.free[j]]
        moved = value + entry * factor[j, j]
        moved = where(moved < problem.lower[j], problem.lower[j], moved)
        moved = where(moved > problem.upper[j], problem.upper[j], moved)
        trial[problem.free[j]], step[j] = moved, moved - value


@kernel
def minimise(
    y: Floats,
    first: Ints,
    rows: Ints,
    theta: Floats,
    loss: Floats,
    problem: Problem,
    work: Workspace,
) -> None:
    """Improve `theta[i]` for the series `y[rows[i], first[rows[i]]:]`.

    `loss[i]` is left as the mean squared residual. Lanes idle least when `rows` go by length.
    """
    task = np.empty(WIDTH, np.int64)
    length = np.empty(WIDTH, np.int64)
    steps = np.empty(WIDTH, np.int64)
    status, slots = work.status, work.best.shape[0]
    for lane in range(WIDTH):
        task[lane], length[lane] = -1, len(work.data)
    waiting = 0
    while True:
        longest = 0
        for lane in range(WIDTH):
            if task[lane] < 0 and waiting < len(rows):
                row, count = rows[waiting], 0
                size = y.shape[1] - first[row]
                for t in range(size):
                    value = y[row, first[row] + t]
                    work.data[t, lane] = value
                    count += not np.isnan(value)
                for t in range(size, length[lane]):
                    work.data[t, lane] = np.nan
                for slot in range(slots):
                    work.trial[slot, lane] = work.best[slot, lane] = theta[waiting, slot]
                status[_COUNT, lane], status[_LOSS, lane] = count, np.inf
                status[_DAMPING, lane] = _FIRST_DAMPING
                task[lane], length[lane], steps[lane] = waiting, size, 0
                waiting += 1
            if task[lane] >= 0:
                longest = max(longest, length[lane])
        if longest == 0:
            return
        _evaluate(problem, work, longest)
        _accept(problem, work)
        _propose(problem, work)
        for lane in range(WIDTH):
            if task[lane] < 0:
                continue
            steps[lane] += 1
            mean_square = status[_LOSS, lane] / status[_COUNT, lane]
            promising = status[_GAIN, lane] > problem.tolerance
            if not (promising and PERFECT < mean_square < np.inf and steps[lane] < _MAX_STEPS):
                for slot in range(slots):
                    theta[task[lane], slot] = work.best[slot, lane]
                loss[task[lane]], task[lane] = mean_square, -1


@kernel
def run_filter(
    y: Floats,
    first: Ints,
    rows: Ints,
    theta: Floats,
    period: Ints,
    multiplicative: Mask,
    weight: Floats,
    fitted: Floats,
) -> None:
    """Add `weight[i]` times the one-step forecasts of `theta[i]` to `fitted[rows[i]]`.

    The states of `theta` become the last ones, with the next period's season first.
    """
    seasons = np.empty(theta.shape[1] - SEASON)
    for i in range(len(rows)):
        row, m = rows[i], period[i]
        smoothing = theta[i, ALPHA], theta[i, BETA], theta[i, GAMMA], theta[i, PHI]
        level, trend = theta[i, LEVEL], theta[i, TREND]
        for s in range(m):
            seasons[s] = theta[i, SEASON + s]
        s = 0
        for t in range(first[row], y.shape[1]):
            base, mean = _expect(level, trend, seasons[s], theta[i, PHI], multiplicative[i])
            fitted[row, t] += weight[i] * mean
            error = 0.0 if math.isnan(y[row, t]) else y[row, t] - mean
            surprise = _surprise(error, base, seasons[s], multiplicative[i])
            level, trend, seasons[s] = _update(base, trend, seasons[s], surprise, smoothing)
            s = s + 1 if s + 1 < m else 0
        theta[i, LEVEL], theta[i, TREND] = level, trend
        for ahead in range(m):
            theta[i, SEASON + ahead] = seasons[(s + ahead) % m]


@kernel
def project(
    rows: Ints, theta: Floats, period: Ints, multiplicative: Mask, weight: Floats, totals: Floats
) -> None:
    """Add each forecast's weighted level, trend, season and square to `totals[:, rows[i]]`."""
    for i in range(len(rows)):
        level, trend, phi = theta[i, LEVEL], theta[i, TREND], theta[i, PHI]
        base = level
        for ahead in range(totals.shape[2]):
            season = theta[i, SEASON + ahead % period[i]]
            base, mean = _expect(base, trend, season, phi, multiplicative[i])
            trend *= phi
            totals[0, rows[i], ahead] += weight[i] * level
            totals[1, rows[i], ahead] += weight[i] * (base - level)
            totals[2, rows[i], ahead] += weight[i] * (mean - base)
            totals[3, rows[i], ahead] += weight[i] * mean * mean


@kernel
def propagate(smoothing: Floats, period: Ints, shocks: Floats, errors: Floats) -> None:
    """The errors of an additive model's next steps, for each column of unit `shocks`.

    `shocks` is steps by columns, for each series or once for all.
    """
    columns = errors.shape[2]
    states = np.empty((2 + errors.shape[1], columns))  # level, trend, then the seasons
    for i in range(len(errors)):
        parameters = smoothing[i, ALPHA], smoothing[i, BETA], smoothing[i, GAMMA], smoothing[i, PHI]
        own = shocks[i % len(shocks)]
        for s in range(2 + min(period[i], errors.shape[1])):
            for k in range(columns):
                states[s, k] = 0.0
        for t in range(errors.shape[1]):
            level, trend, season = states[0], states[1], states[2 + t % period[i]]
            for k in range(columns):
                shock = own[t, k]
                base, mean = _expect(level[k], trend[k], season[k], parameters[PHI], False)
                errors[i, t, k] = mean + shock
                level[k], trend[k], season[k] = _update(
                    base, trend[k], season[k], (shock, shock), parameters
                )
