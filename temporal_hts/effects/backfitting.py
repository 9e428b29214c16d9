"""The effects on each series, by backfitting.

The mean of a series is

    local level * short season * exp(features @ slopes) * calendar

The level is a two-sided moving ratio of demand to the other factors, so it takes up trends, steps
and the smooth part of the yearly season. The short season is that of weekdays, hours or months.
Both are estimated only so that the effects do not claim them, and are left in the series.

Slopes take Newton steps on a quasi-likelihood under a normal prior. Each calendar term has a prior
that is a mixture of normals, most of it at zero, and is set in turn to its posterior mean (Kim,
Wang, Carbonetto and Stephens, 2024, "A flexible empirical Bayes approach to multiple linear
regression"). Its likelihood is Student's, so that a few occurrences need a large effect.
"""

import math
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.tuning.effects import (
    CLEAR,
    GROSS,
    LEAST_CHANCE,
    OWN_WAY,
    POOLED_SCATTER,
    PRIOR_DEGREES,
)

# The deviations of the mixture's components, as shares of the mean.
SCALES = np.array([0.0, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0])

_LOWEST = -0.97  # of a term's effect; days that are always shut are found apart
_FLOOR = 0.02  # of the calendar's multiplier
_LONGEST_STEP = 1.5  # by which a Newton step may move the logarithm of any mean
_WIDEST_PRIOR = 25.0

Entries = tuple[Ints, Ints, Floats, Mask]


class Settings(NamedTuple):
    """How series of one frequency are fitted.

    Attributes:
        window: The periods over which the level's weights fall by a factor of e.
        additive: Whether terms add up, as the days of a week do. Otherwise they multiply.
        rounds, sweeps: The rounds of backfitting, and how many of the last ones fit the terms.
    """

    season: int
    window: float
    additive: bool
    rounds: int
    sweeps: int


class TermPrior(NamedTuple):
    """For each term: its family, that family's `least` and `degrees`, and weights on `SCALES`."""

    families: Ints
    least: Ints
    degrees: Floats
    weights: Floats


class Estimates(NamedTuple):
    """What backfitting finds. The first axis is the series.

    Attributes:
        slopes, precisions: The posterior of the features' slopes, and the data's part of its
            precision matrix.
        prior_variances: Those of the slopes, widened where a series goes its own way.
        effects: The posterior mean of each term, as a share of the mean.
        own_effects, own_variances: Each term as the series alone shows it, given the others.
        ratios, weights: Demand over its mean without the calendar's terms, and its precision.
    """

    slopes: Floats
    precisions: Floats
    prior_variances: Floats
    effects: Floats
    own_effects: Floats
    own_variances: Floats
    ratios: Floats
    weights: Floats


def backfit(
    y: Floats,
    trust: Floats,
    features: Floats,
    slope_prior: tuple[Floats, Floats],
    entries: Entries,
    term_prior: TermPrior,
    settings: Settings,
) -> Estimates:
    """Fit `y`, given `features` as series by features by periods. `trust` weighs the periods."""
    (count, size, length), terms = features.shape, len(term_prior.families)
    means, variances = (np.array(np.broadcast_to(x, (count, size)), order="C") for x in slope_prior)
    found = Estimates(
        means.copy(),
        np.zeros((count, size, size)),
        variances.copy(),
        np.zeros((count, terms)),
        np.zeros((count, terms)),
        np.full((count, terms), np.inf),
        np.ones((count, length)),
        np.zeros((count, length)),
    )
    y, features = np.array(y, order="C"), np.ascontiguousarray(features)
    _backfit(y, trust, features, means, variances, entries, term_prior, settings, found)
    return found


def calendar_multipliers(effects: Floats, entries: Entries, length: int, additive: bool) -> Floats:
    """Series by periods."""
    result = np.ones((len(effects), length))
    _multiply_out(np.ascontiguousarray(effects), entries, additive, result)
    return np.maximum(result, _FLOOR, out=result)


@kernel
def _multiply_out(effects: Floats, entries: Entries, additive: bool, result: Floats) -> None:
    for row in range(len(effects)):
        for term in range(effects.shape[1]):
            if effects[row, term] != 0:
                _move(result[row], entries, term, 0.0, effects[row, term], additive)


@helper
def _move(
    calendar: Floats, entries: Entries, term: int, old: float, new: float, additive: bool
) -> None:
    """Change one term's effect in the calendar's multipliers."""
    edges, periods, shares, _ = entries
    ratio = (1 + new) / (1 + old)
    for i in range(edges[term], edges[term + 1]):
        if additive:
            calendar[periods[i]] += shares[i] * (new - old)
        else:
            calendar[periods[i]] *= ratio if shares[i] == 1 else ratio ** shares[i]


@kernel
def _backfit(
    series: Floats,
    trust: Floats,
    features: Floats,
    means: Floats,
    variances: Floats,
    entries: Entries,
    prior: TermPrior,
    settings: Settings,
    found: Estimates,
) -> None:
    length, decay = series.shape[1], math.exp(-1 / settings.window)
    work = np.empty((8, length))
    capped, lifts, calendar, factors = work[0], work[1], work[2], work[3]
    level, errors, weights, sums = work[4], work[5], work[6], work[7]
    season, centred = np.empty(settings.season), np.empty((features.shape[1], length))
    boosts = np.empty((prior.families[-1] + 1 if len(prior.families) else 0, len(SCALES)))
    for row in range(len(series)):
        y, x, slopes = series[row], features[row], found.slopes[row]
        total = count = demands = 0.0
        smallest = np.inf
        for t in range(length):
            if not math.isnan(y[t]):
                total, count, demands = total + y[t], count + 1, demands + (y[t] > 0)
                smallest = y[t] if 0 < y[t] < smallest else smallest
            capped[t], calendar[t] = y[t], 1.0
        if demands < 3 or count < 6:
            continue
        mean, spent = total / count, 0.0
        season.fill(1.0)
        boosts.fill(1.0)
        for turn in range(settings.rounds):
            _lift(x, slopes, lifts)
            seasonal = 0.0
            for again in range(2 if turn == 0 and settings.season > 1 else 1):
                phase = 0
                for t in range(length):
                    factors[t] = lifts[t] * max(calendar[t], _FLOOR) * season[phase]
                    phase = phase + 1 if phase + 1 < settings.season else 0
                    seen = not math.isnan(y[t]) and factors[t] > 0
                    weights[t] = factors[t] / (1 + factors[t]) if seen else 0.0
                    errors[t] = capped[t] / factors[t] if seen else 0.0
                _local_mean(errors, weights, decay, level, sums)
                if settings.season > 1 and (turn > 0 or again == 0):
                    seasonal = _fit_season(capped, level, factors, mean, season)
            # A variance of mean * (mean + the series' mean) lies between Poisson's and a gamma's.
            squares = used = 0.0
            phase = 0
            for t in range(length):
                base = level[t] * lifts[t] * season[phase]
                phase = phase + 1 if phase + 1 < settings.season else 0
                factors[t] = fitted = base * max(calendar[t], _FLOOR)
                seen = not math.isnan(y[t]) and base > 1e-6 * mean
                weights[t] = trust[t] * fitted / (fitted + mean) if seen else 0.0
                errors[t] = capped[t] / fitted - 1 if seen else 0.0
                found.ratios[row, t] = y[t] / base if seen else 1.0
                found.weights[row, t] = trust[t] * base / (base + mean) if seen else 0.0
                squares, used = squares + weights[t] * errors[t] ** 2, used + trust[t] * seen
            estimated = 1 + spent + seasonal * (settings.season - 1)
            spare = 1 - 0.75 / settings.window - estimated / count
            noise = squares / max(used, 1e-9) / max(spare, 0.1) + 1e-8
            for t in range(length):
                if weights[t] > 0:
                    most = 1 + GROSS * math.sqrt(noise * trust[t] / weights[t])
                    # One unit of a slow seller is no outlier, however far over its mean it is.
                    capped[t] = min(y[t], max(factors[t] * most, smallest))
                    errors[t] = capped[t] / factors[t] - 1
                found.weights[row, t] /= noise
            spent = 0.0
            if len(slopes):
                for i in range(len(slopes) if turn % 3 == 0 else 0):
                    _centre(x[i], weights, decay, settings.season, seasonal, centred[i], sums)
                spent += _step_slopes(
                    centred, errors, weights, noise, means[row], variances[row], found, row
                )
            if turn >= settings.rounds - settings.sweeps and len(prior.families):
                spent += _sweep(calendar, entries, prior, boosts, settings.additive, found, row)


@helper
def _lift(x: Floats, slopes: Floats, lifts: Floats) -> None:
    lifts.fill(0.0)
    for i in range(len(slopes)):
        for t in range(len(lifts)):
            lifts[t] += slopes[i] * x[i, t]
    for t in range(len(lifts)):
        lifts[t] = math.exp(min(max(lifts[t], -20.0), 20.0)) if lifts[t] != 0 else 1.0


@helper
def _local_mean(values: Floats, weights: Floats, decay: float, means: Floats, sums: Floats) -> None:
    """The weighted mean around each period, with weights that fall off exponentially."""
    above = below = 0.0
    for t in range(len(values)):
        above, below = decay * above + weights[t] * values[t], decay * below + weights[t]
        means[t], sums[t] = above, below
    above = below = 0.0
    for t in range(len(values) - 1, -1, -1):
        above, below = decay * above, decay * below
        means[t] = (means[t] + above) / (sums[t] + below + 1e-300)
        above, below = above + weights[t] * values[t], below + weights[t]


@helper
def _fit_season(y: Floats, level: Floats, factors: Floats, mean: float, season: Floats) -> float:
    """Set the short season, shrunk as far as it is noise. Returns the share of it that is kept."""
    period = len(season)
    within = between = count = average = 0.0
    for phase in range(period):
        sums = squares = weights = 0.0
        for t in range(phase, len(y), period):
            base = level[t] * factors[t] / season[phase]
            if not math.isnan(y[t]) and base > 0:
                weight, ratio = base / (base + mean), y[t] / base
                sums, squares = sums + weight * ratio, squares + weight * ratio * ratio
                weights, count = weights + weight, count + 1
        season[phase] = sums / weights if weights > 0 else 1.0
        within += squares - sums * season[phase]
        between += weights * (season[phase] - 1) ** 2
        average += season[phase] / period
    kept = 0.0
    if count >= 1.5 * period and between > 0:
        kept = max(1 - (period - 1) * max(within, 0.0) / (count - period) / between, 0.0)
    for phase in range(period):
        season[phase] = max(1 + kept * (season[phase] / max(average, 1e-9) - 1), 1e-9)
    return kept


@helper
def _centre(
    x: Floats,
    weights: Floats,
    decay: float,
    period: int,
    seasonal: float,
    centred: Floats,
    sums: Floats,
) -> None:
    """What the level and the season leave of a feature, so that it explains neither."""
    _local_mean(x, weights, decay, centred, sums)
    for phase in range(period):
        above = below = 0.0
        for t in range(phase, len(x), period):
            centred[t] = x[t] - centred[t]
            above, below = above + weights[t] * centred[t], below + weights[t]
        for t in range(phase, len(x), period):
            centred[t] -= seasonal * above / (below + 1e-300)


@helper
def _autocorrelation(x: Floats, weighted: Floats) -> float:
    lagged = np.dot(weighted[1:], x[:-1]) / (np.dot(weighted, x) + 1e-300)
    return float(min(max(lagged, 0.0), 0.97))


@helper
def _step_slopes(
    x: Floats,
    errors: Floats,
    weights: Floats,
    noise: float,
    means: Floats,
    variances: Floats,
    found: Estimates,
    row: int,
) -> float:
    """One Newton step. Returns the degrees of freedom that the slopes use."""
    slopes, precision, size = found.slopes[row], found.precisions[row], len(means)
    system, step, units = np.empty((size, size)), np.empty(size), np.empty(size)
    weighted, spent = np.empty(len(errors)), 0.0
    for t in range(len(errors)):
        weighted[t] = weights[t] * errors[t]
    persistence = _autocorrelation(errors, weighted)
    for i in range(size):
        for t in range(len(errors)):
            weighted[t] = weights[t] * x[i, t]
        both = persistence * _autocorrelation(x[i], weighted)
        units[i] = math.sqrt((1 - both) / (1 + both) / noise)  # runs of errors are less evidence
        for j in range(i + 1):
            product = np.dot(weighted, x[j]) * units[i] * units[j]
            system[i, j] = precision[i, j] = precision[j, i] = product
        score, variance = np.dot(weighted, errors) * units[i] ** 2, variances[i]
        if precision[i, i] > 1e-9:
            distance = slopes[i] + score / precision[i, i] - means[i]
            variance += max(distance**2 - OWN_WAY**2 * (variance + 1 / precision[i, i]), 0.0)
        found.prior_variances[row, i] = variance = min(variance, _WIDEST_PRIOR)
        system[i, i] += 1 / variance + 1e-9 * precision[i, i]
        step[i] = score - (slopes[i] - means[i]) / variance
        spent += precision[i, i] / system[i, i]
    _solve(system, step)
    longest, moves = _LONGEST_STEP, np.dot(step, x)
    for t in range(len(errors)):
        longest = max(longest, abs(moves[t]) if weights[t] > 0 else 0.0)
    for i in range(size):
        slopes[i] += step[i] * _LONGEST_STEP / longest
    return spent


@helper
def _solve(lower: Floats, vector: Floats) -> None:
    """Solve in place by Cholesky's method. numba's own solver takes seconds more to compile."""
    for i in range(len(vector)):
        for j in range(i + 1):
            rest = lower[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = math.sqrt(max(rest, 1e-12)) if i == j else rest / lower[j, j]
        for k in range(i):
            vector[i] -= lower[i, k] * vector[k]
        vector[i] /= lower[i, i]
    for i in range(len(vector) - 1, -1, -1):
        for k in range(i + 1, len(vector)):
            vector[i] -= lower[k, i] * vector[k]
        vector[i] /= lower[i, i]


@helper
def _evidence(
    calendar: Floats, entries: Entries, term: int, additive: bool, found: Estimates, row: int
) -> tuple[float, float, float, float, int]:
    """What the series shows of one term, given all the others.

    That is its least-squares effect, how far that moves without its most telling occurrence, its
    precision, the scatter of its occurrences, and their number.
    """
    edges, periods, shares, closes = entries
    effect, count = found.effects[row, term], 0
    score = precision = squares = own_score = own_precision = 0.0
    top = top_score = top_precision = 0.0
    inverse = 1 / (1 + effect)
    for i in range(edges[term], edges[term + 1]):
        t = periods[i]
        others = 1.0 if additive else calendar[t] * inverse
        slope = shares[i] * others
        weight = found.weights[row, t] * slope
        if others > 1:
            weight /= others
        own_score += weight * (found.ratios[row, t] - calendar[t] + effect * slope)
        own_precision += weight * slope
        if closes[i] and own_precision > 0:
            score, precision, count = score + own_score, precision + own_precision, count + 1
            square = own_score * own_score / own_precision
            if square > top:
                top, top_score, top_precision = square, own_score, own_precision
            squares, own_score, own_precision = squares + square, 0.0, 0.0
    if count == 0:
        return 0.0, 0.0, 0.0, 0.0, 0
    own, rest = score / precision, max(precision - top_precision, 1e-12 * precision)
    moved = own - (score - top_score) / rest if count > 1 else 0.0
    return own, moved, precision, max(squares - score * own, 0.0), count


@helper
def _sweep(
    calendar: Floats,
    entries: Entries,
    prior: TermPrior,
    boosts: Floats,
    additive: bool,
    found: Estimates,
    row: int,
) -> float:
    """Update every term that shows something, the clearest first.

    `boosts` are factors on each family's prior weights, which follow what this series has shown.
    Returns the degrees of freedom that the terms use.
    """
    effects, edges, families = found.effects[row], entries[0], len(boosts)
    clarity, order = np.empty(len(effects)), np.empty(len(effects), np.int64)
    scatters, degrees = np.full(families, PRIOR_DEGREES), np.full(families, PRIOR_DEGREES)
    expected, shown = np.full(boosts.shape, 1.0), np.full(boosts.shape, 1.0)
    posterior, candidates, spent = np.empty(len(SCALES)), 0, 0.0
    for term in range(len(effects)):
        own, moved, precision, scatter, count = _evidence(
            calendar, entries, term, additive, found, row
        )
        if count < prior.least[term]:
            continue
        family, periods = prior.families[term], (edges[term + 1] - edges[term]) / count
        scatters[family] += min(scatter, CLEAR**2 * periods * (count - 1))
        degrees[family] += count - 1
        variance = _variance(moved, precision, scatter, count, 1.0)
        found.own_effects[row, term], found.own_variances[row, term] = own, variance
        chance = 0.0
        for j in range(1, len(SCALES)):
            expected[family, j] += prior.weights[term, j]
            chance += prior.weights[term, j] * boosts[family, j]
        clear = own * own / variance + 2 * math.log(chance / LEAST_CHANCE)
        if clear > 0 or effects[term] != 0:
            place, candidates = candidates, candidates + 1
            while place > 0 and clarity[place - 1] < clear:
                clarity[place], order[place] = clarity[place - 1], order[place - 1]
                place -= 1
            clarity[place], order[place] = clear, term
    for term in order[:candidates]:
        own, moved, precision, scatter, count = _evidence(
            calendar, entries, term, additive, found, row
        )
        family = prior.families[term]
        usual = max(scatters[family] / degrees[family], 1.0)
        variance = _variance(moved, precision, scatter, count, usual)
        found.own_effects[row, term], found.own_variances[row, term] = own, variance
        total, kept, freedom = 1e-300, 0.0, prior.degrees[term] * count
        widest = 1 + own * own / (variance + SCALES[-1] ** 2) / freedom
        for j in range(len(SCALES)):
            spread = variance + SCALES[j] ** 2
            likelihood = (widest / (1 + own * own / spread / freedom)) ** ((freedom + 1) / 2)
            likelihood /= math.sqrt(spread)
            posterior[j] = prior.weights[term, j] * (boosts[family, j] if j else 1.0) * likelihood
            total, kept = total + posterior[j], kept + posterior[j] * SCALES[j] ** 2 / spread
        for j in range(len(SCALES)):
            shown[family, j] += posterior[j] / total
        new = max(own * kept / total, _LOWEST)
        _move(calendar, entries, term, effects[term], new, additive)
        effects[term], spent = new, spent + kept / total
    for family in range(families):
        for j in range(len(SCALES)):
            boosts[family, j] = shown[family, j] / expected[family, j]
    return spent


@helper
def _variance(moved: float, precision: float, scatter: float, count: int, usual: float) -> float:
    """That of a term's effect. Occurrences that disagree widen it, so one outlier shows nothing."""
    own = (POOLED_SCATTER * usual + scatter) / (POOLED_SCATTER + count - 1)
    return max(max(own, usual) / precision, moved * moved)
