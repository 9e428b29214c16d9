"""How `Auto` forecasts a series that has demand in most periods.

It averages models that err in different ways: a temporal hierarchy of averaged ETS, a drift under
a season that is shrunk harmonic by harmonic and, for long series of hours, days or weeks, an
autoregression.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.hierarchy.periods import divisors
from temporal_hts.models.autoregression import Autoregression
from temporal_hts.models.combination import Blend, Combination
from temporal_hts.models.cycles import CYCLES
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.fit import Fit
from temporal_hts.models.innovations import root_mean_square
from temporal_hts.models.model import Model
from temporal_hts.models.routing import route
from temporal_hts.models.seasons import SHORTEST_CYCLE, LongSeason
from temporal_hts.models.theta import Drift
from temporal_hts.models.wrapper import Wrapper
from temporal_hts.multilevel.thief import THieF, THieFFit
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.smooth import (
    ERROR_DAYS,
    ERROR_POWER,
    LONG_HISTORY,
    LONG_HISTORY_SEASONS,
    SLOW_SMOOTHING,
    TAILS,
)

_ETS = ETS(selection="average")
_ADDITIVE = ETS(form="AZZ", selection="average")  # as good on long series, at a third of the cost
# A plan of days seldom has quarters, so this gives its weeks the long memory that they would.
_SLOW_LEVEL = LongSeason(ETS(form="ANN", alpha=SLOW_SMOOTHING))


def smooth_fit(batch: Batch, aggregate: bool = True) -> Fit:
    """Without `aggregate`, ETS is fitted at the batch's own level alone."""
    short, long = _models(batch.season_length, aggregate, summed=batch.factor > 1)
    if batch.season_length not in CYCLES:
        return short.run(batch)
    season = CYCLES[batch.season_length][0]
    is_long = batch.observed >= max(LONG_HISTORY, LONG_HISTORY_SEASONS * season)
    return route(batch, (is_long, long.run), (~is_long, short.run))


@cache
def _models(season_length: int, aggregate: bool, *, summed: bool) -> list[Model]:
    """The model of a short history, and that of a long one."""
    season = CYCLES[season_length][0] if season_length in CYCLES else None
    if season is None:
        models = _months(season_length), _months(season_length)
    else:
        models = _weeks() if season == 1 else _days(season) if season <= 7 else _hours(season)
    if aggregate:
        return list(models)
    alone = [model.at_one_level() for model in models]
    return [_Average([model, _SLOW_LEVEL]) for model in alone] if summed and season == 1 else alone


def _months(season: int) -> Model:
    """Also quarters, years, and any other season with no longer cycle around it."""
    smoothing = _Hierarchy(model=_ETS, factors=divisors(season), method="wls_var")
    drift = LongSeason(Drift(), cycle=season) if season >= SHORTEST_CYCLE else Drift()
    return _Average([smoothing, drift])


def _weeks() -> tuple[Model, Model]:
    smoothing = LongSeason(_Hierarchy(model=_ETS, factors=[1, 2, 4, 12], method="wls_var"))
    seasonal = _InSeason(_Hierarchy(model=_ETS, factors=[1, 4, 13], method="wls_var"), 52)
    return smoothing, _Average([smoothing, LongSeason(Autoregression()), seasonal])


def _days(week: int) -> tuple[Model, Model]:
    smoothing = _Hierarchy(model=_ADDITIVE, factors=[1, week, 4 * week], method="wls_struct")
    return LongSeason(smoothing), LongSeason(_Average([smoothing, Autoregression()]))


def _hours(day: int) -> tuple[Model, Model]:
    factors = [1, day // 6, day]
    smoothing = LongSeason(_Hierarchy(model=_ADDITIVE, factors=factors, method="wls_struct"))
    return smoothing, _ByRecentErrors([smoothing, _InSeason(Autoregression(), day)])


class _Hierarchy(THieF):
    """A temporal hierarchy that gives way to a plan's, and does not report its coarser levels."""

    def estimate(self, batch: Batch) -> Fit:
        if self.factors == (1,):
            return self.inner.run(batch)
        fit = THieFFit(self, batch, self.factors_for(batch))
        fit.notes = fit.finest.notes
        return fit

    def at_one_level(self) -> Model:
        return self.inner


@dataclass(frozen=True, repr=False)
class _InSeason(Wrapper):
    """A model that is fitted with another season than the batch's."""

    model: Model
    periods: int

    def estimate(self, batch: Batch) -> Fit:
        return self.inner.run(replace(batch, season_length=self.periods))


class _Average(Combination):
    """A combination with heavy tails. Its members see one history, so the first's notes will do."""

    def estimate(self, batch: Batch) -> Fit:
        fits = [model.run(batch) for model in self.members]
        blend = Blend(fits, self.weights_of(fits, batch), TAILS)
        blend.notes = fits[0].notes
        return blend


class _ByRecentErrors(_Average):
    """Hours range from noise to clockwork, and on clockwork the better model is far better."""

    def weights_of(self, fits: Sequence[Fit], batch: Batch) -> Floats:
        recent = ERROR_DAYS * CYCLES[batch.season_length][0]
        errors = np.array(
            [
                root_mean_square((batch.values - fit.fitted)[:, -recent:], batch.values)
                for fit in fits
            ]
        )
        # Each of the two members is weighted by the other's error.
        shares = (errors[::-1] / np.maximum(errors.max(axis=0), 1e-300)) ** ERROR_POWER + 1e-12
        return np.asarray(super().weights_of(fits, batch) * shares)
