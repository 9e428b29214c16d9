"""The multiple aggregation prediction algorithm (Kourentzes, Petropoulos and Trapero, 2014)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from temporal_hts.arrays import Floats, Mask
from temporal_hts.distributions.forecast import SEASON, TREND, ForecastDistribution
from temporal_hts.errors import check_choice
from temporal_hts.metrics import known_mean
from temporal_hts.models.fit import Fit
from temporal_hts.multilevel.factors import FactorFits, OverFactors
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Ahead, Batch

Combining: TypeAlias = Literal["w.mean", "w.median", "mean", "median", "wght"]
COMBINATIONS = get_args(Combining)

_LEAST_BUCKETS = 4
_LEVEL, _TREND, _SEASON, _EFFECT = range(4)  # rows of components. Each regressor has one


@dataclass(frozen=True, kw_only=True, repr=False)
class MAPA(OverFactors):
    """Fit ETS at every factor up to the season, and combine level, trend and season apart.

    Attributes:
        combination: "mean" or "median" across factors; "wght" for weights of 1 / factor; "w.mean"
            or "w.median" for those weights on the season alone.
        hybrid: Average the result with the forecast of factor 1.

    Examples:
        >>> th.MAPA(season_length=4).fit([10, 10, 30, 30] * 6).forecast(4).mean.round()
        array([10., 10., 30., 30.])
    """

    combination: Combining = "w.mean"
    hybrid: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("combination", self.combination, COMBINATIONS)
        check_choice("hybrid", self.hybrid, (False, True))

    def factors_for(self, batch: Batch) -> Sequence[int]:
        most = min(max(batch.season_length, 2), max(batch.values.shape[1] // _LEAST_BUCKETS, 1))
        return self.factors or range(1, most + 1)

    def estimate(self, batch: Batch) -> Fit:
        return _MAPAFit(self, batch, self.factors_for(batch))


def combine(
    components: Floats, sizes: ArrayLike, seasonal: Mask, combination: str, finest: Floats | None
) -> Floats:
    """Combine levels by components by series by steps, in which NaN marks a level that is absent.

    `sizes` says how many cells each level aggregates, and `seasonal` which levels carry a season.
    `finest` holds the components that a hybrid averages the result with.
    """
    weights = 1 / np.reshape(sizes, (len(components), -1, 1))
    result = np.zeros(components.shape[1:])
    for component in range(components.shape[1]):
        values = components[:, component]
        if component == _SEASON:
            values = np.where(seasonal[:, None, None], values, np.nan)
        elif component >= _EFFECT:  # a level at which a regressor never varies says nothing of it
            values = np.where(values.any(axis=2, keepdims=True), values, np.nan)
        if combination == "wght" or (component >= _SEASON and combination.startswith("w.")):
            result[component] = known_mean(values, 0, weights)
        elif combination.endswith("mean"):
            result[component] = known_mean(values, 0)
        else:
            ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0, keepdims=True)
            result[component] = np.take_along_axis(
                ordered, np.concatenate([(count - 1) // 2, count // 2]), 0
            ).mean(axis=0)
    result = np.nan_to_num(result)
    return result if finest is None else (result + finest) / 2


class _MAPAFit(FactorFits):
    def __init__(self, model: MAPA, batch: Batch, factors: Sequence[int]) -> None:
        super().__init__(model, batch, factors, _LEAST_BUCKETS)
        self.model, sizes = model, np.array(factors)
        self.seasonal = (batch.season_length % sizes == 0) & (sizes < batch.season_length)
        if 1 not in factors:
            self.notes = [*self.finest.notes, *self.notes]
        elif model.factors is None:
            short = np.full(len(batch), factors[-1] < batch.season_length)
            self.notes = [
                *self.notes,
                *noted("fallback", f"too short for factors over {factors[-1]}", short),
            ]

    def by_factor(self, ahead: Ahead) -> dict[int, Floats]:
        return {
            k: np.concatenate([own[:_EFFECT], own[_EFFECT:].sum(axis=0, keepdims=True)])
            for k, own in self._with_effects(ahead).items()
        }

    def _with_effects(self, ahead: Ahead) -> dict[int, Floats]:
        """Each level's coefficients act on the periods' own regressors."""
        levels = {}
        for k, own in super().by_factor(ahead).items():
            direct = self.phases[k][0].fit.predict(ahead).components if ahead.regressors else {}
            effects = [direct.get(name, 0.0) / k + 0 * own[_LEVEL] for name in ahead.regressors]
            levels[k] = np.stack([*own[:_EFFECT], *effects])
        return levels

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        finest, levels = self.finest.predict(ahead), self._with_effects(ahead)
        stack, names = np.stack(list(levels.values())), [TREND, SEASON, *ahead.regressors]
        own = as_rows(finest, names)
        hybrid = own if self.model.hybrid else None
        rows = combine(stack, list(levels), self.seasonal, self.model.combination, hybrid)
        rows = np.where(np.isnan(stack).all(axis=0), own, rows)
        paths = stack[:, _LEVEL] + stack[:, _TREND]
        disagreement = np.sqrt(np.nan_to_num(known_mean((paths - known_mean(paths, 0)) ** 2, 0)))
        errors = finest.errors.widened(0.5 * disagreement)
        return with_rows(replace(finest, errors=errors), names, rows)


def as_rows(distribution: ForecastDistribution, names: Sequence[Hashable]) -> Floats:
    """The level and the named components by series by steps, as `combine` takes them."""
    mean = distribution.mean
    named = [distribution.components.get(name, 0.0) + 0 * mean for name in names]
    return np.stack([mean - sum(named), *named])


def with_rows(
    distribution: ForecastDistribution, names: Sequence[Hashable], rows: Floats
) -> ForecastDistribution:
    components = dict(zip(names, rows[1:], strict=True))
    return replace(distribution, mean=rows.sum(axis=0), components=components)
