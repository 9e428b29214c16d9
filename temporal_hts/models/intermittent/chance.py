"""The chance of demand in a period: a discounted share of periods with demand, shrunk to a prior.

    chance = (demands + weight * prior) / (periods + weight)
    prior = own * (the series' undiscounted share) + (1 - own) * rate

One series is too short to show how fast to discount or how far to shrink, so the panel chooses, by
the likelihood of its last periods.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats
from temporal_hts.compute.jit import kernel
from temporal_hts.models.intermittent.likelihood import likeliest
from temporal_hts.tuning.sparse import (
    LEAST_WAIT,
    OLDEST_WEIGHT,
    POOLED_EVIDENCE,
    PRICE_STANDARD_ERRORS,
    USUAL_EVIDENCE,
)


@dataclass(frozen=True, kw_only=True)
class ChanceTerms:
    """What a panel shows of the chance of demand, in one period of its data.

    Attributes:
        discount, weight, own, rate: The terms of the formula.
        evidence: The most periods' worth of evidence that a chance can rest on, as chances drift.
        first_chance: That of a series that has never sold.
    """

    discount: float = 0.85
    weight: float = 5.0
    own: float = 1.0
    rate: float = 0.0
    evidence: float = USUAL_EVIDENCE
    first_chance: float = 0.0


def trace_chances(
    values: Floats, terms: ChanceTerms, periods: int, factor: float = 1
) -> tuple[Floats, Floats, Floats]:
    """The chance as it stood before each of the last `periods`, the chance now, and its evidence.

    A period holds `factor` of those that the terms are for. Until a first demand the chance is 0.
    """
    weight, rate = terms.weight / factor, 1 - (1 - terms.rate) ** factor
    past, now = np.empty((len(values), periods)), np.empty((2, len(values)))
    _trace(values, float(terms.discount**factor), weight, float(terms.own), float(rate), past, now)
    most = max(terms.evidence / factor, min(terms.evidence, USUAL_EVIDENCE))
    return past, now[0], np.minimum(now[1] + weight, most)


def scored_periods(values: Floats) -> int:
    return min(int(np.clip(values.shape[1] // 4, 24, 120)), values.shape[1])


def learn_chance(values: Floats) -> ChanceTerms:
    """The terms under which the last periods were likeliest, the latest counting most.

    Parts are often listed because they sold, so the first two demands mislead, and are not scored.
    """
    window, sold = scored_periods(values), values[(values > 0).sum(axis=1) > 1]
    recency = OLDEST_WEIGHT ** (np.arange(window)[::-1] / window)
    rate = float(np.clip((sold > 0).sum() / (~np.isnan(sold)).sum(), 1e-6, 1 - 1e-6))
    recent = sold[:, -window:]
    scored = ((sold > 0).cumsum(axis=1) - (sold > 0) > 1)[:, -window:]
    hits, misses = (x * recency * scored for x in (recent > 0, recent <= 0))

    def terms_at(free: Floats) -> ChanceTerms:
        discount, own, prior = special.expit(free[:3]).tolist()
        return ChanceTerms(
            discount=discount, own=own, rate=prior, weight=math.exp(min(max(free[3], -5), 10))
        )

    def log_likelihoods(free: Floats) -> Floats:
        chances = trace_chances(sold, terms_at(free), window)[0]
        return np.asarray(
            (hits * np.log(chances + 1e-12) + misses * np.log(1 + 1e-12 - chances)).sum(axis=1)
        )

    usual = np.array([*special.logit([0.9, 0.5, rate]), math.log(10)])
    terms = terms_at(likeliest(log_likelihoods, usual, np.array([1.5, 2.0, 1.5, 2.0]))[0])
    first_chance = min(_first_chance(values, recency), rate)
    return replace(terms, evidence=POOLED_EVIDENCE, first_chance=first_chance)


def price_effect(
    values: Floats, terms: ChanceTerms, dearness: Floats
) -> Callable[[Floats], Floats]:
    """The factor on the chance by dearness, if dear parts have sold more or less than expected.

    It is a Poisson regression on `dearness`, the logarithm of the relative price, after one Newton
    step from no effect. The slope is shrunk to zero unless it stands out.
    """
    chances = trace_chances(values, terms, scored_periods(values))[0]
    recent = values[:, -chances.shape[1] :]
    expected = np.where(np.isnan(recent), 0.0, chances).sum(axis=1)
    demands = ((recent > 0) & (chances > 0)).sum(axis=1)
    if not demands.any():
        return np.ones_like
    expected *= demands.sum() / expected.sum()
    centred = dearness - dearness @ expected / expected.sum()
    score, information = float(centred @ demands), float(centred**2 @ expected)
    if score**2 <= PRICE_STANDARD_ERRORS**2 * information or information < 1:
        return np.ones_like
    slope = score / information - PRICE_STANDARD_ERRORS**2 / score
    usual = np.exp(slope * dearness) @ expected / expected.sum()
    return lambda own: np.exp(slope * own) / usual


def _first_chance(values: Floats, recency: Floats) -> float:
    """How often a series that had long been listed without a sale had its first."""
    sales, known = values > 0, ~np.isnan(values)
    waiting = known & (sales.cumsum(axis=1) == sales) & (known.cumsum(axis=1) > LEAST_WAIT)
    firsts, waits = (
        x[:, -len(recency) :].sum(axis=0) @ recency for x in (waiting & sales, waiting)
    )
    return float(firsts / (waits + 1))


@kernel
def _trace(
    y: Floats, discount: float, weight: float, own: float, rate: float, past: Floats, now: Floats
) -> None:
    start = y.shape[1] - past.shape[1]
    for row in range(len(y)):
        demands = periods = count = seen = 0.0
        for t in range(y.shape[1] + 1):
            if t >= start:
                prior = own * (count + 0.5) / (seen + 1) + (1 - own) * rate
                chance = (demands + weight * prior) / (periods + weight) * (count > 0)
                if t == y.shape[1]:
                    now[0, row], now[1, row] = chance, periods
                    break
                past[row, t - start] = chance
            if not math.isnan(y[row, t]):
                hit = 1.0 * (y[row, t] > 0)
                demands, periods = discount * demands + hit, discount * periods + 1
                count, seen = count + hit, seen + 1
