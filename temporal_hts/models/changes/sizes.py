"""How the size of lumpy demand moves: a drift, a yearly wave, and steps.

Empty periods drown all three, and the demands are too few for medians of windows. So the logarithms
of the sizes are regressed on them together, under priors that leave nothing of a weak effect.
"""

import math

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.models.changes.steps import Steps
from temporal_hts.models.changes.view import View
from temporal_hts.tuning.history import (
    FREQUENCY_EVIDENCE,
    LEAST_DEMANDS,
    LEAST_SIZE_STEP,
    LEAST_SIZES,
    OWN_SHARE,
    SIZE_DRIFT,
    SIZE_NOISE,
    SIZE_ODDS,
    SIZE_STEP,
    SIZE_STEP_EVIDENCE,
    SIZE_WAVE,
)

_TERMS = 4  # a constant, years before the end, and the wave's cosine and sine
_MOST_STEPS = 2


def size_steps(y: Floats, view: View, least_ratio: float) -> Steps:
    """The steps in a view of sizes. Each is dated by its first demand.

    Orders may have grown as they became rarer, or the other way round. That is no change in demand,
    so such a step has a ratio of 1, and the history restarts at it.
    """
    steps = Steps.of(view.rows, _fitted(view, math.log(least_ratio))[0])
    own, since = y[steps.rows], np.arange(y.shape[1]) >= steps.stops[:, None]
    before = ~since & np.logical_or.accumulate(own > 0, axis=1)
    (old, early), (new, late) = (
        [(x & own_time).sum(axis=1) for x in (own > 0, own >= 0)] for own_time in (before, since)
    )
    share, change = (old + new) / (early + late), np.log(new / late * early / old)
    variance = share * (1 - share) * (1 / early + 1 / late)
    offset = change / np.log(steps.ratios) < -OWN_SHARE
    offset &= (new / late - old / early) ** 2 > FREQUENCY_EVIDENCE**2 * variance
    return steps._replace(
        ratios=np.where(offset, 1.0, steps.ratios), restarts=steps.restarts | offset
    )


def size_trends(view: View) -> tuple[Floats, Floats]:
    """The logarithm's growth in a year, and its wave as the weights of `year_wave`."""
    _, terms = _fitted(view, np.inf)
    return terms[:, 1:2], terms[:, 2:]


def year_wave(years: Floats) -> Floats:
    return np.array([np.cos(2 * np.pi * years), np.sin(2 * np.pi * years)])


def _fitted(view: View, least: float) -> tuple[Floats, Floats]:
    found, terms = np.zeros((len(view.rows), _MOST_STEPS, 4)), np.zeros((len(view.rows), _TERMS))
    year = view.cycle * view.width
    wave = year_wave(np.arange(view.times.shape[1] * view.width + view.width) / year)
    wave *= view.cycle >= 4
    _fit(view.times, view.means, view.lengths, year, wave, least, found, terms)
    return found, terms


@helper
def _invert(matrix: Floats) -> None:
    """In place, for one that is positive definite."""
    for k in range(_TERMS):
        pivot, matrix[k, k] = matrix[k, k], 1.0
        for b in range(_TERMS):
            matrix[k, b] /= pivot
        for a in range(_TERMS):
            if a != k:
                factor, matrix[a, k] = matrix[a, k], 0.0
                for b in range(_TERMS):
                    matrix[a, b] -= factor * matrix[k, b]


@helper
def _regress(
    x: Floats, logs: Floats, n: int, noise: float, inverse: Floats, terms: Floats, left: Floats
) -> None:
    """The posterior: its mean in `terms`, its covariance over `noise` in `inverse`."""
    for a in range(_TERMS):
        terms[a] = 0.0
        for b in range(_TERMS):
            inverse[a, b] = 0.0
            for t in range(n):
                inverse[a, b] += x[t, a] * x[t, b]
        inverse[a, a] += (a > 0) * noise / (SIZE_DRIFT if a == 1 else SIZE_WAVE) ** 2
    _invert(inverse)
    for b in range(_TERMS):
        total = 0.0
        for t in range(n):
            total += x[t, b] * logs[t]
        for a in range(_TERMS):
            terms[a] += inverse[a, b] * total
    for t in range(n):
        left[t] = logs[t]
        for a in range(_TERMS):
            left[t] -= x[t, a] * terms[a]


@helper
def _best_step(
    x: Floats, left: Floats, n: int, noise: float, inverse: Floats, sums: Floats
) -> tuple[int, float, float]:
    """The first demand of the likeliest new level, the step, and the log odds on any step."""
    edge, step, best, odds, total = 0, 0.0, -np.inf, 0.0, 0.0
    for a in range(_TERMS):
        sums[a] = 0.0
    for t in range(n - 1, 0, -1):
        total += left[t]
        for a in range(_TERMS):
            sums[a] += x[t, a]
        information = n - t + noise / SIZE_STEP**2
        for a in range(_TERMS):
            for b in range(_TERMS):
                information -= sums[a] * inverse[a, b] * sums[b]
        own = total**2 / information / noise - math.log(information * SIZE_STEP**2 / noise)
        if min(t, n - t) >= LEAST_SIZES:
            odds += math.exp(min(own / 2, 500.0)) / n
            if own > best:
                edge, step, best = t, total / information, own
    return edge, step, math.log(odds + 1e-300)


@helper
def _lasting_noise(left: Floats, n: int) -> float:
    """A variance that is larger if errors run together, as they do where a level wanders."""
    squares = products = 0.0
    for t in range(n):
        squares += left[t] ** 2
        products += left[t] * left[t - 1] if t else 0.0
    together = min(max(products / (squares + 1e-12), 0.0), 0.9)
    return max(squares / (n - 2), SIZE_NOISE**2) * (1 + together) / (1 - together)


@helper
def _belief(terms: Floats, inverse: Floats, noise: float, start: int, stop: int) -> float:
    """The probability that some terms are not zero, by the ratio of Savage and Dickey."""
    odds = math.log(SIZE_ODDS)
    for a in range(start, stop):
        variance, prior = inverse[a, a] * noise, SIZE_DRIFT if a == 1 else SIZE_WAVE
        odds += (terms[a] ** 2 / variance + math.log(variance / prior**2)) / 2
    return 1 / (1 + math.exp(-odds))


@kernel
def _fit(
    times: Ints,
    sizes: Floats,
    count: Ints,
    year: float,
    wave: Floats,
    least: float,
    found: Floats,
    terms: Floats,
) -> None:
    size = times.shape[1]
    x, logs, left, trial = np.ones((size, _TERMS)), np.empty(size), np.empty(size), np.empty(size)
    inverse, sums = np.empty((_TERMS, _TERMS)), np.empty(_TERMS)
    for i in range(len(count)):
        n, own = count[i], terms[i]
        if n < LEAST_DEMANDS:
            continue
        for t in range(n):
            logs[t], x[t, 1] = math.log(sizes[i, t]), (times[i, t] - times[i, n - 1]) / year
            x[t, 2], x[t, 3] = wave[0, times[i, t]], wave[1, times[i, t]]
        for k in range(_MOST_STEPS + 1):
            _regress(x, logs, n, 2 * SIZE_NOISE**2, inverse, own, left)
            if k == _MOST_STEPS or least == np.inf:
                break
            # The noise is that which the step would leave.
            edge, step, _ = _best_step(x, left, n, 2 * SIZE_NOISE**2, inverse, sums)
            for t in range(n):
                trial[t] = logs[t] + step * (t < edge)
            _regress(x, trial, n, 2 * SIZE_NOISE**2, inverse, own, left)
            noise = _lasting_noise(left, n)
            _regress(x, logs, n, noise, inverse, own, left)
            edge, step, odds = _best_step(x, left, n, noise, inverse, sums)
            if odds < SIZE_STEP_EVIDENCE or abs(step) < max(least, LEAST_SIZE_STEP):
                break
            found[i, k, 0] = found[i, k, 1] = times[i, edge]
            found[i, k, 2] = math.exp(step)
            for t in range(edge):
                logs[t] += step
        noise = _lasting_noise(left, n)
        _regress(x, logs, n, noise, inverse, own, left)
        drifts, waves = _belief(own, inverse, noise, 1, 2), _belief(own, inverse, noise, 2, 4)
        own[1], own[2], own[3] = drifts * own[1], waves * own[2], waves * own[3]
