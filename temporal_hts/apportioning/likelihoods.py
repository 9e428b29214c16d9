"""Three regressions of shares, each fitted to many wholes at once.

`shares` is wholes by portions by periods, with zero for a portion that was not on sale.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from temporal_hts.apportioning.design import Design, Equations, centred, in_proportion
from temporal_hts.arrays import Floats, Ints

_MOST_STEPS, _MOST_HALVINGS = 100, 25
_TOLERANCE = 1e-12  # of the gain that a step promises in the log-likelihood, for each period
_MOST_LOG_PRECISION = 18


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """`observed` is what it needs of the shares."""

    design: Design
    observed: Floats

    @abstractmethod
    def value(self, parameters: Floats) -> Floats:
        """Each whole's log-likelihood."""

    @abstractmethod
    def equations(self, parameters: Floats) -> Equations: ...

    def take(self, wholes: Ints) -> Self:
        if len(wholes) == len(self.observed):
            return self
        return type(self)(self.design.take(wholes), self.observed[wholes])

    def step(self, parameters: Floats) -> tuple[Floats, Floats]:
        """That of Fisher scoring, and twice the gain that it promises."""
        slope = (equations := self.equations(parameters)).slope()
        step = equations.solve(slope[:, :, None])[:, :, 0]
        return step, (step * slope).sum(axis=1)

    def maximised(self, start: Floats) -> Floats:
        """By Fisher scoring with step halving. Each whole stops when it has converged."""
        parameters, values, going = start.copy(), self.value(start), np.arange(len(start))
        tolerance = _TOLERANCE * self.design.period_counts
        for _ in range(_MOST_STEPS):
            step, gain = self.take(going).step(parameters[going])
            improved = np.zeros(len(going), bool)
            for size in 0.5 ** np.arange(_MOST_HALVINGS):
                if not (trying := ~improved & (size * gain >= tolerance[going])).any():
                    break
                wholes = going[trying]
                trial = parameters[wholes] + size * step[trying]
                value = self.take(wholes).value(trial)
                improved[trying] = better = value > values[wholes]
                parameters[wholes[better]], values[wholes[better]] = trial[better], value[better]
            if not len(going := going[improved]):
                break
        return parameters

    def influences(self, parameters: Floats) -> Floats:
        """Wholes by parameters by periods, whose products are the parameters' covariance.

        That is clustered by period, since the units sold in one are not independent trials.
        """
        equations, counts = self.equations(parameters), self.design.period_counts
        scale = np.sqrt(counts / (counts - 1))[:, None, None]
        return np.asarray(equations.solve(equations.period_slopes()) * scale)


class LogOdds(Likelihood):
    """Least squares on the empirical log-odds (Berkson, 1953). It observes the log shares."""

    @classmethod
    def fit(cls, design: Design, shares: Floats) -> tuple[Self, Floats]:
        own = cls(design, _logs(_positive(shares), design))
        logs = own.errors(design.level(np.zeros(shares.shape[:2])))
        start = design.level(logs.sum(axis=2) / np.maximum(design.offered.sum(axis=2), 1))
        return own, start + own.step(start)[0]

    @cached_property
    def centre(self) -> Floats:
        return in_proportion(self.design.offered.astype(float))

    def errors(self, parameters: Floats) -> Floats:
        errors = self.observed - self.design.utilities(parameters)
        return centred(errors[:, None], self.centre)[:, 0] * self.design.offered

    def value(self, parameters: Floats) -> Floats:
        return np.asarray(-(self.errors(parameters) ** 2).sum(axis=(1, 2)) / 2)

    def equations(self, parameters: Floats) -> Equations:
        terms, shared, offered = self.design
        errors, columns = self.errors(parameters), centred(shared, self.centre)
        return Equations(terms, self.centre, errors, offered.astype(float), columns)


class Multinomial(Likelihood):
    """The fractional multinomial logit (Mullahy, 2015). statsmodels' has no terms by portion."""

    @classmethod
    def fit(cls, design: Design, shares: Floats) -> tuple[Self, Floats]:
        means = shares.sum(axis=2) / np.maximum(design.offered.sum(axis=2), 1)
        own = cls(design, shares)
        return own, own.maximised(design.level(np.log(_positive(means[:, :, None])[:, :, 0])))

    def value(self, parameters: Floats) -> Floats:
        logs = np.log(self.design.shares(parameters) + 1e-300)
        return np.asarray((self.observed * logs).sum(axis=(1, 2)))

    def equations(self, parameters: Floats) -> Equations:
        p = self.design.shares(parameters)
        return Equations(self.design.terms, p, self.observed, p, centred(self.design.shared, p))


class Dirichlet(Likelihood):
    """Dirichlet regression on the mean (Maier, 2014). It observes the log shares.

    Its last parameter is the logarithm of the one precision.
    """

    @classmethod
    def fit(cls, design: Design, shares: Floats, start: Floats) -> tuple[Self, Floats]:
        observed, p = in_proportion(_positive(shares) * design.offered), design.shares(start)
        spread, squares = (x.sum(axis=(1, 2)) for x in (p * (1 - p), (observed - p) ** 2))
        precision = np.clip(spread / np.maximum(squares, 1e-290) - 1, 1, 1e7)
        own = cls(design, _logs(observed, design))
        return own, own.maximised(np.column_stack([start, np.log(precision)]))

    def value(self, parameters: Floats) -> Floats:
        _, precision, alpha = self._terms(parameters)
        own = ((alpha - 1) * self.observed - special.gammaln(alpha)).sum(axis=(1, 2))
        return np.asarray(self.design.period_counts * special.gammaln(precision) + own)

    def equations(self, parameters: Floats) -> Equations:
        (p, precision, alpha), (terms, shared, offered) = self._terms(parameters), self.design
        slopes = special.digamma(precision)[:, None, None] - special.digamma(alpha) + self.observed
        return Equations(
            terms,
            p,
            slopes * alpha * offered,
            _trigamma(alpha) * alpha**2 * offered,
            np.concatenate([centred(shared, p), np.ones_like(p)[:, None]], axis=1),
            proportional=False,
            corner=-self.design.period_counts * precision**2 * _trigamma(precision),
        )

    def _terms(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        p = self.design.shares(parameters[:, :-1])
        precision = np.exp(parameters[:, -1].clip(-_MOST_LOG_PRECISION, _MOST_LOG_PRECISION))
        alpha = np.maximum(precision[:, None, None] * p, 1e-12)
        return p, precision, np.where(self.design.offered, alpha, 1.0)


def _positive(shares: Floats) -> Floats:
    """A zero has no logarithm, so it becomes half of the least share seen in its whole."""
    least = shares.min(axis=(1, 2), where=shares > 0, initial=1, keepdims=True)
    return np.asarray(np.maximum(shares, least / 2))


def _logs(shares: Floats, design: Design) -> Floats:
    return np.log(np.where(design.offered, shares, 1.0))


def _trigamma(x: Floats) -> Floats:
    """To eight digits, by its recurrence and asymptotic series. SciPy's is several times slower."""
    inverse = 1 / (x + 6)
    square = inverse**2
    series = 1 + inverse / 2 + square * (1 / 6 - square * (1 / 30 - square / 42))
    return np.asarray(inverse * series + sum(1 / (x + i) ** 2 for i in range(6)))
