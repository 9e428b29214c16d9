"""Croston's (1972) method, its corrections for bias, and Teunter, Syntetos and Babai's (2011)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import helper, kernel
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.errors import check_between, check_choice
from temporal_hts.models.fit import Fit
from temporal_hts.models.intermittent.classes import Demands
from temporal_hts.models.intermittent.rates import rate_distribution
from temporal_hts.models.model import Model
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Ahead, Batch

Variant: TypeAlias = Literal["croston", "sba", "sbj"]
VARIANTS = get_args(Variant)
CROSTON, SBA_RULE, SBJ_RULE, TSB_RULE = range(4)

_NAMES = np.array(["Croston", "SBA", "SBJ", "TSB"], object)
_CANDIDATES = np.array([0.02, 0.05, 0.1, 0.15, 0.2, 0.3])


@dataclass(frozen=True, kw_only=True, repr=False)
class Croston(Model):
    """Smooth the size of demands and the interval between them, and forecast their ratio.

    Attributes:
        variant: "croston", or "sba" or "sbj" for the corrections of Syntetos and Boylan (2005) and
            of Shale, Boylan and Johnston (2006).
        alpha: The smoothing of both, or None to choose each by its one-step squared error.

    Examples:
        >>> th.Croston().fit([0, 4, 0, 4]).forecast(1).mean.round(2)
        array([2.])
    """

    variant: Variant = "croston"
    alpha: float | None = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("variant", self.variant, VARIANTS)
        candidates("alpha", self.alpha)

    def estimate(self, batch: Batch) -> Fit:
        return CrostonFit(batch, VARIANTS.index(self.variant), self.alpha, self.alpha)


@dataclass(frozen=True, kw_only=True, repr=False)
class SBA(Croston):
    """Croston's method times `1 - alpha / 2`.

    Examples:
        >>> th.SBA().fit([0, 4, 0, 4]).forecast(1).mean.round(2)
        array([1.9])
    """

    variant: Variant = "sba"


@dataclass(frozen=True, kw_only=True, repr=False)
class SBJ(Croston):
    """Croston's method times `1 - alpha / (2 - alpha)`.

    Examples:
        >>> th.SBJ().fit([0, 4, 0, 4]).forecast(1).mean.round(2)
        array([1.89])
    """

    variant: Variant = "sbj"


@dataclass(frozen=True, kw_only=True, repr=False)
class TSB(Model):
    """Smooth the size of demands, and in every period the chance of one, so that it can fade.

    Attributes:
        alpha, beta: The smoothing of the size and of the chance, or None to choose.

    Examples:
        >>> th.TSB(beta=0.5).fit([4, 4, 0, 0]).forecast(1).mean
        array([1.])
    """

    alpha: float | None = 0.1
    beta: float | None = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        candidates("alpha", self.alpha)
        candidates("beta", self.beta)

    def estimate(self, batch: Batch) -> Fit:
        return CrostonFit(batch, TSB_RULE, self.alpha, self.beta)


def candidates(name: str, smoothing: float | None) -> Floats:
    return _CANDIDATES if smoothing is None else np.array([check_between(name, smoothing, 0, 1)])


class CrostonFit(Fit):
    """Each series follows one of the four `rules`. A negative value counts as no demand."""

    def __init__(
        self, batch: Batch, rules: Ints | int, alpha: float | None, beta: float | None
    ) -> None:
        self.values, self.rules = batch.values, np.zeros(len(batch), np.int64) + rules
        self.fitted, states = np.full_like(batch.values, np.nan), np.empty((5, len(batch)))
        choices = candidates("alpha", alpha), candidates("beta", beta)
        _fit(batch.values, batch.first, self.rules, *choices, self.fitted, states)
        self.rate, self.size, self.chance, self.alpha, self.beta = states
        self.notes = noted("fallback", "no demand, so the forecast is zero", self.size == 0)

    @cached_property
    def demands(self) -> Demands:
        return Demands(self.values)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        mean, demands = np.repeat(self.rate[:, None], ahead.horizon, axis=1), self.demands
        return rate_distribution(
            mean, self.chance, demands.variation, demands.periods, demands.count
        )

    def summary(self) -> pd.DataFrame:
        return self.table(
            model=_NAMES[self.rules],
            alpha=self.alpha,
            beta=self.beta,
            size=self.size,
            chance=self.chance,
        )


@helper
def _smooth(
    y: Floats, rule: int, alpha: float, beta: float, fitted: Floats
) -> tuple[float, float, float, float]:
    """The squared one-step error, and the last rate, size and chance."""
    correction = (
        1 - beta / 2 if rule == SBA_RULE else 1 - beta / (2 - beta) if rule == SBJ_RULE else 1.0
    )
    loss = rate = size = chance = interval = wait = 0.0
    for t in range(len(y)):
        fitted[t] = rate
        if math.isnan(y[t]):
            continue
        loss, wait = loss + (y[t] - rate) ** 2, wait + 1
        if rule == TSB_RULE:
            chance += (beta if t else 1.0) * ((y[t] > 0) - chance)
        if y[t] > 0:
            interval += (beta if size else 1.0) * (wait - interval)
            size += (alpha if size else 1.0) * (y[t] - size)
            chance, wait = chance if rule == TSB_RULE else 1 / interval, 0.0
        rate = correction * chance * size
    return loss, rate, size, chance


@kernel
def _fit(
    y: Floats,
    first: Ints,
    rules: Ints,
    alphas: Floats,
    betas: Floats,
    fitted: Floats,
    states: Floats,
) -> None:
    pairs = len(alphas) * len(betas)
    for row in range(len(y)):
        series, own = y[row, first[row] :], fitted[row, first[row] :]
        best, least = 0, np.inf
        for trial in range(pairs if pairs == 1 else pairs + 1):  # the last reruns the best
            pair = trial if trial < pairs else best
            alpha, beta = alphas[pair // len(betas)], betas[pair % len(betas)]
            loss, rate, size, chance = _smooth(series, rules[row], alpha, beta, own)
            if loss < least:
                best, least = pair, loss
            for i, state in enumerate((rate, size, chance, alpha, beta)):
                states[i, row] = state
        own[0] = np.nan
