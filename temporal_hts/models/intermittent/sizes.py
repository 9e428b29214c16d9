"""The size of a series' next demand: one that it has had before, or a new one.

Parts are used in sets and bought in round numbers, so sizes recur. As in a Dirichlet process
(Ferguson, 1973), the next of `n` demands is new with chance `novelty / (n + novelty)`, and
otherwise repeats an earlier one. A new size is lognormal around the earlier ones, with a variance
that is shrunk toward the panel's. It is cut off at a few times the largest so far, since an uncut
lognormal puts most of a lumpy part's units in demands larger than any on record.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from temporal_hts.arrays import Array, Floats, Mask
from temporal_hts.compute.jit import kernel
from temporal_hts.models.intermittent.likelihood import likeliest
from temporal_hts.tuning.sparse import (
    HIGHEST_LEVEL,
    MOST_FIRST_LOG_VARIANCE,
    MOST_LOG_VARIANCE,
    POOLED_SIZES,
    PRICE_LIKELIHOOD_GAIN,
    SCORED_SIZES,
    TIMES_LARGEST,
    TIMES_USUAL,
)

# The estimated terms, with the spread of the prior and the range. A positive one is logged.
_PLAIN = {
    "log_variance": (1.5, 1e-4, MOST_LOG_VARIANCE),
    "log_variance_slope": (1.5, 1e-4, 1),
    "own_variance": (0.5, 0.05, 2),
    "single": (1.5, 1e-4, 0.6),
    "novelty": (1.0, 0.01, 100),
    "novelty_slope": (0.3, -2, 2),
    "size_pull": (0.2, -1, 1),
    "size_shift": (0.3, -2, 2),
}
_PRICED = _PLAIN | {"price_shift": (0.2, -1, 1), "price_variance": (0.2, -1, 1)}


@dataclass(frozen=True, kw_only=True)
class SizeTerms:
    """What a panel shows of the sizes of demands. A series' level is the log of its usual count.

    Attributes:
        log_variance, log_variance_slope: That of new sizes at level 0, and its gain with the level.
        own_variance: A factor on the series' own variance, before it is shrunk toward that.
        single: The share of new counts that are one unit, whatever the usual size.
        novelty, novelty_slope: The number of demands after which the next is as likely to repeat a
            size as not, and its logarithm's gain with the level.
        size_pull, size_shift: After one demand, the next log size regresses to the mean: it loses
            this share of the level, and gains the shift. After `n`, a part in `n` of that.
        price_shift, price_variance: What the logarithm of a part's relative price adds to the
            shift, and to the logarithm of the variance.
        first_size, first_log_variance: The geometric mean of first demands, and their spread.
    """

    log_variance: float = 0.35
    log_variance_slope: float = 0.02
    own_variance: float = 1.0
    single: float = 0.01
    novelty: float = 5.0
    novelty_slope: float = 0.0
    size_pull: float = 0.0
    size_shift: float = 0.0
    price_shift: float = 0.0
    price_variance: float = 0.0
    first_size: float = 1.0
    first_log_variance: float = 0.35


class Sizes(NamedTuple):
    """The distribution of each series' next size.

    Attributes:
        novel: The chance of a new size, whose logarithm has `log_mean` and `log_deviation` before
            it is held between `least` and `most`.
        mean, variance: Those of the next size, whether it is new or not.
        single: The chance of a single unit, beside those of a new size and of an earlier one.
    """

    novel: Floats
    log_mean: Floats
    log_deviation: Floats
    least: Floats
    most: Floats
    mean: Floats
    variance: Floats
    single: Floats

    @classmethod
    def of(
        cls, values: Floats, whole: Mask, terms: SizeTerms, dearness: Floats | float = 0.0
    ) -> "Sizes":
        """From series by periods. `dearness` is the logarithm of each part's relative price."""
        facts = np.zeros((6, len(values)))
        _summarise(values, facts)
        count, log_mean, log_squares, mean, square, largest = facts
        sold, some = count > 0, np.maximum(count, 1)
        usual = np.where(sold, np.exp(log_mean), terms.first_size)
        novel, log_mean, spread = _new_size(some, log_mean, log_squares, whole, dearness, terms)
        first_variance = terms.first_log_variance * np.exp(terms.price_variance * dearness)
        novel = np.where(sold, novel, 1.0)
        log_mean = np.where(
            sold, log_mean, math.log(terms.first_size) + terms.price_shift * dearness
        )
        spread = np.where(sold, spread, np.sqrt(np.minimum(first_variance, MOST_LOG_VARIANCE)))
        most = np.maximum(TIMES_LARGEST * largest, TIMES_USUAL * usual)
        least = np.where(whole, 1.0, 1e-6 * most)
        most = np.maximum(most, least)
        repeat, single = 1 - novel, novel * terms.single * whole * sold
        novel = novel - single
        mean, square = (
            repeat * own + single + novel * _clipped_moment(power, log_mean, spread, least, most)
            for power, own in ((1, mean), (2, square))
        )
        return cls(
            novel, log_mean, spread, least, most, mean, np.maximum(square - mean**2, 0), single
        )

    def take(self, rows: Array | slice) -> "Sizes":
        return Sizes(*(column[rows] for column in self))


def learn_sizes(values: Floats, whole: Mask) -> SizeTerms:
    """The terms under which each series' latest sizes were likeliest, given those before them."""
    firsts = values[np.arange(len(values)), (values > 0).argmax(axis=1)]
    logs = np.log(firsts[firsts > 0])
    usual = SizeTerms(
        first_size=float(np.exp(logs.mean().round(4))),
        first_log_variance=float(np.clip(logs.var(), 0.01, MOST_FIRST_LOG_VARIANCE).round(4)),
    )
    return _likeliest_terms(values, whole, np.zeros(len(values)), usual, _PLAIN)[0]


def with_prices(values: Floats, whole: Mask, dearness: Floats, terms: SizeTerms) -> SizeTerms:
    """The terms anew with those of the price, if it clearly says something of the sizes.

    A dear part that has been used one at a time tends to stay so, and a cheap one does not.
    """
    plain, priced = (
        _likeliest_terms(values, whole, dearness, terms, free) for free in (_PLAIN, _PRICED)
    )
    return priced[0] if priced[1] - plain[1] > PRICE_LIKELIHOOD_GAIN else terms


def _likeliest_terms(
    values: Floats,
    whole: Mask,
    dearness: Floats,
    usual: SizeTerms,
    priors: dict[str, tuple[float, float, float]],
) -> tuple[SizeTerms, float]:
    cases = np.zeros((5, len(values), SCORED_SIZES))
    _latest_sizes(values, cases)
    series = np.nonzero(cases[0] > 0)[0]
    count, log_mean, log_squares, size, repeats = cases[:, cases[0] > 0]
    whole, dearness = whole[series], dearness[series]
    half_step = np.where(whole, np.minimum(size / 2, 0.5), 0.02 * size)
    upper = np.log(size + half_step)
    lower = np.where(whole & (size < 1.5), -np.inf, np.log(size - half_step))
    spread, lowest, highest = np.array(list(priors.values())).T
    logged = lowest > 0

    def terms_at(free: Floats) -> SizeTerms:
        plain = np.clip(np.where(logged, np.exp(free), free), lowest, highest).tolist()
        return replace(usual, **dict(zip(priors, plain, strict=True)))

    def log_likelihoods(free: Floats) -> Floats:
        terms = terms_at(free)
        novel, centre, width = _new_size(count, log_mean, log_squares, whole, dearness, terms)
        new = special.ndtr((upper - centre) / width) - special.ndtr((lower - centre) / width)
        new += terms.single * whole * ((size < 1.5) - new)
        return np.asarray(np.log((1 - novel) * repeats + novel * new + 1e-5))

    start = np.array([getattr(usual, name) for name in priors], np.float64)
    start = np.clip(start, lowest, highest)
    start[logged] = np.log(start[logged])
    best, height = likeliest(log_likelihoods, start, spread)
    return terms_at(best), height


def _new_size(
    count: Floats,
    log_mean: Floats,
    log_squares: Floats,
    whole: Mask,
    dearness: Floats | float,
    terms: SizeTerms,
) -> tuple[Floats, Floats, Floats]:
    """The chance of a new size after `count` demands, and the mean and deviation of its log."""
    level = np.clip(log_mean, 0, HIGHEST_LEVEL) * whole
    pooled = terms.log_variance + terms.log_variance_slope * level
    pooled *= np.exp(terms.price_variance * dearness)
    shrunk = (terms.own_variance * log_squares + POOLED_SIZES * pooled) / (count - 1 + POOLED_SIZES)
    variance = np.clip(shrunk * (1 + 1 / count), 1e-6, MOST_LOG_VARIANCE)
    novelty = terms.novelty * np.exp(terms.novelty_slope * level)
    shift = terms.size_shift + terms.price_shift * dearness - terms.size_pull * level
    return novelty / (count + novelty), log_mean + shift / count, np.sqrt(variance)


def _clipped_moment(
    power: int, log_mean: Floats, spread: Floats, least: Floats, most: Floats
) -> Floats:
    """The mean of a power of a lognormal that is held between `least` and `most`."""
    low, high = ((np.log(bound) - log_mean) / spread for bound in (least, most))
    between = special.ndtr(high - power * spread) - special.ndtr(low - power * spread)
    return np.asarray(
        np.exp(power * log_mean + (power * spread) ** 2 / 2) * between
        + least**power * special.ndtr(low)
        + most**power * special.ndtr(-high)
    )


@kernel
def _summarise(y: Floats, facts: Floats) -> None:
    for row in range(len(y)):
        count = log_mean = log_squares = mean = square = largest = 0.0
        for size in y[row]:
            if size > 0:
                count, log, largest = count + 1, math.log(size), max(largest, size)
                mean, square = mean + (size - mean) / count, square + (size * size - square) / count
                log_squares += (log - log_mean) ** 2 * (1 - 1 / count)
                log_mean += (log - log_mean) / count
        for slot, x in enumerate((count, log_mean, log_squares, mean, square, largest)):
            facts[slot, row] = x


@kernel
def _latest_sizes(y: Floats, cases: Floats) -> None:
    """For each of the last few demands: what came before it, its size, and that size's share."""
    sizes = np.empty(y.shape[1])
    for row in range(len(y)):
        found, log_mean, log_squares = 0, 0.0, 0.0
        for size in y[row]:
            if size > 0:
                sizes[found], found = size, found + 1
        for i in range(found):
            size, log = sizes[i], math.log(sizes[i])
            if 0 < i >= found - cases.shape[2]:
                same = 0.0
                for earlier in range(i):
                    same += sizes[earlier] == size
                for slot, x in enumerate((float(i), log_mean, log_squares, size, same / i)):
                    cases[slot, row, found - 1 - i] = x
            log_squares += (log - log_mean) ** 2 * i / (i + 1)
            log_mean += (log - log_mean) / (i + 1)
