"""Temporal hierarchies (Athanasopoulos, Hyndman, Kourentzes and Petropoulos, 2017)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.errors import InputError
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.periods import divisors
from temporal_hts.models.fit import Fit
from temporal_hts.models.model import LEAST_BUCKETS, Model
from temporal_hts.multilevel.cycles import ReconciledErrors, in_cycles, residual_table, whole_cycles
from temporal_hts.multilevel.factors import FactorFits, OverFactors
from temporal_hts.notes import Note, noted
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.reconciliation.custom import CovarianceFunction, MethodFunction
from temporal_hts.reconciliation.engine import (
    Method,
    MethodName,
    Reconciled,
    estimate,
    method_name,
    needs_residuals,
    read_method,
)
from temporal_hts.reconciliation.splitting import SINGLE_LEVEL, Splitting
from temporal_hts.typing import Proportions

_LONGEST_CYCLE = 10_000


@dataclass(frozen=True, kw_only=True, repr=False)
class THieF(OverFactors):
    """Forecast at every factor that divides the season, and reconcile. Factor 1 is always used.

    Attributes:
        method, covariance: As in `th.reconcile`. The default method is "wls_struct".
        proportions, middle: The options of top_down and middle_out. `middle` is a factor.

    Examples:
        >>> model = th.THieF(season_length=4, method="wls_struct")
        >>> model.fit([10, 20, 30, 20] * 6).forecast(4).mean.round()
        array([10., 20., 30., 20.])
    """

    method: MethodName | MethodFunction | None = None
    covariance: CovarianceFunction | None = None
    proportions: Proportions | None = None
    middle: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.chosen_method()
        Splitting(proportions=self.proportions)

    def chosen_method(self) -> Method:
        usual = "wls_struct" if self.covariance is None else None
        return read_method(usual if self.method is None else self.method, self.covariance)

    def at(self, factor: int) -> Model:
        return super().at(factor).at_one_level()

    def estimate(self, batch: Batch) -> Fit:
        return THieFFit(self, batch, self.factors_for(batch))

    def factors_for(self, batch: Batch) -> Sequence[int]:
        season = batch.season_length
        factors = sorted({1, *(self.factors or divisors(season))})
        odd = [k for k in factors if season % k and k % season]
        if batch.factor != 1:  # a plan's coarser level, which the factors were not chosen for
            factors = [k for k in factors if k not in odd]
        elif odd:
            raise InputError(
                f"Factor {odd[0]} neither divides season_length {season} nor is a multiple of it"
            )
        if math.lcm(season, *factors) > _LONGEST_CYCLE:
            raise InputError(
                f"Factors {factors} repeat only after more than {_LONGEST_CYCLE:,} periods"
            )
        return factors


class THieFFit(FactorFits):
    def __init__(self, model: THieF, batch: Batch, factors: Sequence[int]) -> None:
        super().__init__(model, batch, factors[::-1], LEAST_BUCKETS)
        self.cycle = cycle = math.lcm(batch.season_length, *factors)
        self.hierarchy = Hierarchy.temporal(cycle, factors=factors)
        self.splitting = Splitting(proportions=model.proportions, middle=model.middle)
        self.method, self.history = model.chosen_method(), None
        if self.method in SINGLE_LEVEL:
            self.history = whole_cycles(self.values, cycle)
        elif needs_residuals(self.method):
            levels = [fits[0].residuals for fits in self.phases.values()]
            residuals = residual_table(levels, self.hierarchy, -(-self.values.shape[1] // cycle))
            name, weights = (
                method_name(self.method),
                estimate(self.hierarchy, self.method, residuals),
            )
            self.method = weights
            if weights.thin is not None:
                detail = f"too few cycles for {name}, so its correlations are shrunk"
                self.notes = [*self.notes, *noted("fallback", detail, weights.thin)]
        if len(factors) == 1 and batch.factor == 1:
            self.notes = [
                *self.notes,
                Note("model", "there is no season, so THieF is its base model"),
            ]

    def by_factor(self, ahead: Ahead) -> dict[int, Floats]:
        return dict(sorted(super().by_factor(ahead).items()))

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        horizon, cycles = ahead.horizon, -(-ahead.horizon // self.cycle)
        span = cycles * self.cycle
        levels = [
            fits[0].predict(ahead, np.arange(0, span + 1, k)) for k, fits in self.phases.items()
        ]
        if any(len(fits) > 1 for fits in self.phases.values()):
            # The phases share level and trend. A season belongs to its own buckets.
            for i, (k, shared) in enumerate(super().by_factor(ahead.extended(span)).items()):
                own = levels[i].by_component()
                smooth = shared[:2].sum(axis=0).reshape(len(own[0]), -1, k).sum(axis=2)
                levels[i] = levels[i].moved_to(smooth + own[2:].sum(axis=0))
        base = in_cycles([level.mean for level in levels], cycles)
        reconciled = Reconciled(
            self.hierarchy, base, self.method, None, self.history, self.splitting
        )
        errors = ReconciledErrors(tuple(level.errors for level in levels), reconciled, cycles)
        coherent = replace(levels[-1], mean=errors.bottom(reconciled.mean)[:, :, 0], errors=errors)
        return coherent.at_steps(np.arange(horizon))
