"""Models made of other models: a weighted mean, and regression around any one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.errors import InputError
from temporal_hts.models.adapters import ModelLike, as_model
from temporal_hts.models.fit import Fit
from temporal_hts.models.model import Model
from temporal_hts.models.regression import regressed
from temporal_hts.models.wrapper import Wrapper
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.panel.layout import as_floats


@dataclass(frozen=True, repr=False)
class Combination(Wrapper):
    """The weighted mean of several models' forecasts. By default the weights are equal.

    Examples:
        >>> both = th.Combination([th.Naive(), th.SeasonalNaive(season_length=2)], [3, 1])
        >>> both.fit([0, 8, 0, 8]).forecast(2).mean
        array([6., 8.])
    """

    models: Sequence[ModelLike]
    weights: Sequence[float] | None = None

    takes_regressors = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None:
            weights = as_floats(self.weights, "weights", 1)
            if len(weights) != len(self.models) or not (
                (weights >= 0).all() and 0 < weights.sum() < np.inf
            ):
                raise InputError(
                    "weights must have a number for each model, none negative and not all zero"
                )
            object.__setattr__(self, "weights", tuple(weights.tolist()))

    def checked_members(self) -> dict[str, object]:
        if not isinstance(self.models, Sequence) or not self.models:
            raise InputError("models must be a list of one or more models")
        return {"models": tuple(as_model(model) for model in self.models)}

    @property
    def members(self) -> tuple[Model, ...]:
        return cast(tuple[Model, ...], self.models)

    def with_members(self, members: Sequence[Model]) -> Self:
        return replace(self, models=members)

    def estimate(self, batch: Batch) -> Fit:
        fits = [model.run(batch) for model in self.members]
        return Blend(fits, self.weights_of(fits, batch))

    def weights_of(self, fits: Sequence[Fit], batch: Batch) -> Floats:
        """Members by series, or members by one. They need not add up to one."""
        return np.array(self.weights or [1.0] * len(fits))[:, None]


@dataclass(frozen=True, repr=False)
class Regression(Wrapper):
    """Any model, fitted to what is left once the regressors' effect is taken out.

    Examples:
        >>> promo = np.tile([0, 0, 1], 10)
        >>> fitted = th.Regression(th.Theta()).fit(100 + 50 * promo, {"promo": promo})
        >>> fitted.forecast(2, {"promo": [1, 0]}).mean.round()
        array([150., 100.])
    """

    model: ModelLike

    takes_regressors = True

    def learn(self, batch: Batch) -> Model:
        return super().learn(batch.holding(batch.values))

    @property
    def learns(self) -> bool:
        return self.inner.learns

    def estimate(self, batch: Batch) -> Fit:
        return regressed(batch, self.inner.run) if batch.regressors else self.inner.run(batch)


class Blend(Fit):
    """The weighted mean of fits to one batch. Weights are fits by series, or fits by one."""

    def __init__(self, fits: Sequence[Fit], weights: Floats, tails: float = 0.0) -> None:
        self.fits, self.values = fits, fits[0].values
        self.weights = (weights / weights.sum(axis=0))[:, :, None]
        self.fitted, self.tails = self._mean([fit.fitted for fit in fits]), tails
        self.notes = [note for fit in fits for note in fit.notes]

    @property
    def estimates(self) -> Floats:
        return self._mean([fit.estimates for fit in self.fits])

    def _mean(self, arrays: Sequence[Floats]) -> Floats:
        return np.asarray(sum(w * array for w, array in zip(self.weights, arrays, strict=True)))

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        members = [fit.predict(ahead) for fit in self.fits]
        average = ForecastDistribution.average(members, self.weights)
        tails = np.maximum(average.shape.tails, self.tails)
        return replace(average, shape=replace(average.shape, tails=tails))

    def summary(self) -> pd.DataFrame:
        tables = []
        for weight, fit in zip(self.weights, self.fits, strict=True):
            table = fit.summary()
            share = np.broadcast_to(weight[:, 0], len(self.values))[table.index]
            tables.append(table.assign(weight=table.get("weight", 1.0) * share))
        return pd.concat(tables).sort_index(kind="stable")
