"""Outside models: plain functions, and those of statsmodels, statsforecast, sktime and pmdarima.

They see series with no missing values, on one thread at a time. ETS fills the gaps. It also lends
the shape of its errors to a model that gives no distribution of its own.
"""

import inspect
import threading
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Protocol, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from temporal_hts.arrays import Floats, Ints
from temporal_hts.distributions.errors import Sum
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.errors import InputError, check_choice
from temporal_hts.metrics import ratio
from temporal_hts.models.answers import Answer, read_answer
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.fit import Fit
from temporal_hts.models.innovations import root_mean_square
from temporal_hts.models.model import Model
from temporal_hts.models.outside import (
    Foreign,
    Function,
    Outside,
    as_mapping,
    fit_object,
    of_result,
    own_season,
    with_season,
)
from temporal_hts.notes import Note, noted
from temporal_hts.panel.batch import Ahead, Batch

_LOCK = threading.RLock()


@dataclass(frozen=True, repr=False)
class Adapter(Model):
    """An outside model. Whatever takes a model wraps one in this by itself.

    Attributes:
        model: A function `f(y, h)`, a forecaster of statsforecast, sktime or pmdarima, or any
            object whose `fit(y)` returns something with `forecast(h)` or `predict(h)`. Its season
            is set for each level, through a parameter or attribute `season_length`. A function
            returns `h` numbers, or a mapping with "mean" and any of "quantiles" (by probability),
            "samples" (paths first) and "fitted". A model's own distribution is kept.
        batch: Call the function as `f(histories, h)`, with a list of arrays that is a block of the
            series. What it returns then has a row for each of them.

    Examples:
        >>> def last(histories, h):
        ...     mean = np.array([[y[-1]] * h for y in histories])
        ...     return {"mean": mean, "quantiles": {0.1: mean - 1, 0.9: mean + 3}}
        >>> th.Adapter(last, batch=True).fit([[4, 5], [6, 7, 8]]).forecast(1).quantile(0.9)
        array([[ 8.],
               [11.]])
    """

    model: Foreign
    _: KW_ONLY
    batch: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("batch", self.batch, (False, True))
        if self.batch and (type(self) is not Adapter or not callable(self.model)):
            raise InputError("batch=True is for a function f(histories, h) in th.Adapter")

    def estimate(self, batch: Batch) -> Fit:
        return _BatchFit(self, batch) if self.batch else _EachFit(self, batch)

    def season(self) -> int | None:
        return self.season_length or own_season(self.model)

    @property
    def name(self) -> str:
        return str(getattr(self.model, "__name__", type(self.model).__name__))

    def fit_one(self, y: Floats, batch: Batch) -> Outside:
        if hasattr(self.model, "fit"):
            return fit_object(self.model, y, batch.season_length, batch.factor)
        return Function(self.model, y, batch.season_length)


@dataclass(frozen=True, repr=False)
class Statsmodels(Adapter):
    """A statsmodels class, or a function `build(y, season_length)` that returns an unfitted model.

    Attributes:
        options: The arguments of the class.

    Examples:
        >>> from statsmodels.tsa.ar_model import AutoReg
        >>> th.Statsmodels(AutoReg, options={"lags": 1}).fit(np.arange(30.0)).forecast(2).mean
        array([30., 31.])
    """

    options: Mapping[str, object] = field(default_factory=dict, kw_only=True)

    def fit_one(self, y: Floats, batch: Batch) -> Outside:
        season_length = batch.season_length
        periods = {"period", "seasonal_periods"} & set(inspect.signature(self.model).parameters)
        options = dict.fromkeys(periods if season_length > 1 else (), season_length) | dict(
            self.options
        )
        return of_result(with_season(self.model, season_length, y, **options).fit())


@dataclass(frozen=True, kw_only=True, repr=False)
class ARIMA(Adapter):
    """statsmodels' ARIMA. `seasonal_order` is (P, D, Q), and is used if there is a season.

    Examples:
        >>> th.ARIMA(order=(0, 1, 0)).fit([3, 5, 4, 7]).forecast(2).mean
        array([7., 7.])
    """

    model: Foreign = field(default=None, init=False)
    order: tuple[int, int, int] = (0, 1, 1)
    seasonal_order: tuple[int, int, int] = (0, 0, 0)
    trend: str | None = None

    @property
    def name(self) -> str:
        return "ARIMA"

    def fit_one(self, y: Floats, batch: Batch) -> Outside:
        from statsmodels.tsa.arima.model import ARIMA as Arima

        season_length = batch.season_length
        seasonal = (
            season_length > 1 and any(self.seasonal_order[:3]) and len(y) >= 2 * season_length
        )
        season = (*self.seasonal_order[:3], season_length) if seasonal else (0, 0, 0, 0)
        return of_result(Arima(y, order=self.order, seasonal_order=season, trend=self.trend).fit())


class Fittable(Protocol):
    def fit(self, y: Floats, /) -> object: ...


ModelLike: TypeAlias = Model | Callable[..., object] | Fittable


def as_model(model: object, name: str = "model") -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, type) or not (callable(model) or hasattr(model, "fit")):
        raise InputError(
            f"{name} must be a model such as th.ETS(), or a function f(y, h), not {model!r}"
        )
    return Adapter(model)


@contextmanager
def _alone() -> Iterator[None]:
    with _LOCK, warnings.catch_warnings(action="ignore"):
        yield


class _AdapterFit(Fit):
    def __init__(self, model: Adapter, batch: Batch) -> None:
        self.model, self.batch, self.values = model, batch, batch.values
        self.stand_in = ETS().estimate(batch)

    def histories(self) -> list[Floats]:
        filled = np.where(np.isnan(self.values), self.stand_in.fitted, self.values)
        return [y[first:].copy() for y, first in zip(filled, self.batch.first, strict=True)]

    @abstractmethod
    def own_fitted(self) -> Sequence[ArrayLike | None]:
        """Each series' fitted values as the model gave them, or None."""

    @abstractmethod
    def answers(self, horizon: int) -> Iterator[tuple[Ints, ForecastDistribution | Floats]]:
        """Some rows, and their distribution or their mean. ETS forecasts any other row."""

    @cached_property
    def fitted(self) -> Floats:  # type: ignore[override]
        fitted = np.full_like(self.values, np.nan)
        for row, given in enumerate(self.own_fitted()):
            if given is not None:
                own = np.asarray(given, np.float64)
                if own.ndim != 1 or len(own) > fitted.shape[1] - self.batch.first[row]:
                    fault = f"gave fitted values of shape {own.shape} {self.where(row)}"
                    raise InputError(f"{self.model.name} {fault}")
                fitted[row, fitted.shape[1] - len(own) :] = np.where(np.isinf(own), np.nan, own)
        return fitted

    @property
    def estimates(self) -> Floats:
        silent = np.isnan(self.fitted).all(axis=1, keepdims=True)
        return np.where(silent, self.stand_in.fitted, self.fitted)

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        lent, pieces = self.stand_in.predict(ahead), []
        mean, borrows = lent.mean.copy(), np.ones(len(self.values), bool)
        for rows, answer in self.answers(ahead.horizon):
            if isinstance(answer, ForecastDistribution):
                pieces.append((rows, answer))
                mean[rows], borrows[rows] = answer.mean, False
            else:
                mean[rows] = answer
        own = ForecastDistribution.stacked(len(mean), ahead.horizon, pieces)
        if not borrows.any():
            return own
        sizes = [
            root_mean_square(self.values - f, self.values)
            for f in (self.estimates, self.stand_in.fitted)
        ]
        errors = lent.errors.scaled((np.nan_to_num(ratio(*sizes), nan=1.0) * borrows)[:, None])
        return ForecastDistribution(
            mean, Sum((errors, own.errors)) if pieces else errors, shape=own.shape
        )

    def where(self, row: int) -> str:
        factor = self.batch.factor
        return f"for {self.batch.name(row)}" + (f" at factor {factor:g}" if factor != 1 else "")

    @contextmanager
    def blamed(self, where: str) -> Iterator[None]:
        try:
            with _alone():
                yield
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            raise InputError(f"{self.model.name} failed {where}: {reason}") from error


class _EachFit(_AdapterFit):
    def __init__(self, model: Adapter, batch: Batch) -> None:
        super().__init__(model, batch)
        self.results, self.given, self.notes = dict[int, Outside](), [], list[Note]()
        for row, y in enumerate(self.histories()):
            try:
                with _alone():
                    result = model.fit_one(y, batch)
                    self.given.append(result.fitted())
                self.results[row] = result
            except Exception as error:
                reason = f"{type(error).__name__}: {error}"
                # Little data excuses a failure. Otherwise the model is broken, and that must show.
                ample = batch.observed[row] >= max(24, 3 * batch.season_length)
                if ample and batch.factor == 1 and batch.lowest[row] < batch.highest[row]:
                    raise InputError(
                        f"{model.name} failed on {batch.name(row)}: {reason}"
                    ) from error
                detail = f"{model.name} failed ({reason}), so ETS is used"
                self.notes.append(Note("fallback", detail, np.array([row])))
                self.given.append(self.stand_in.fitted[row, batch.first[row] :])
        silent = np.asarray(np.isnan(self.fitted).all(axis=1))
        self.notes += noted(
            "model", f"{model.name} has no fitted values, so ETS's stand in", silent
        )

    def own_fitted(self) -> Sequence[ArrayLike | None]:
        return self.given

    def answers(self, horizon: int) -> Iterator[tuple[Ints, ForecastDistribution | Floats]]:
        for row, result in self.results.items():
            where = self.where(row)
            with self.blamed(where):
                answer = result.forecast(horizon)
            yield (
                np.array([row]),
                read_answer(answer, (horizon,), self.model.name, [where].__getitem__),
            )

    def summary(self) -> pd.DataFrame:
        rows = range(len(self.values))
        return self.table(model=[self.model.name if row in self.results else "ETS" for row in rows])


class _BatchFit(_AdapterFit):
    """The function is called when a forecast is wanted, or earlier for its fitted values."""

    answer: Answer | None = None

    def call(self, horizon: int) -> Answer:
        with self.blamed(f"on {len(self.values):,} series"):
            made = with_season(
                self.model.model, self.batch.season_length, self.histories(), horizon
            )
        self.answer = as_mapping(made)
        return self.answer

    def own_fitted(self) -> Sequence[ArrayLike | None]:
        given = cast(Sequence[ArrayLike] | None, (self.answer or self.call(1)).get("fitted"))
        if given is not None and len(given) != len(self.values):
            raise InputError(f"{self.model.name} must give fitted values for each of its series")
        return [] if given is None else list(given)

    def answers(self, horizon: int) -> Iterator[tuple[Ints, ForecastDistribution | Floats]]:
        count = len(self.values)
        answer = read_answer(self.call(horizon), (count, horizon), self.model.name, self.where)
        yield np.arange(count), answer

    def summary(self) -> pd.DataFrame:
        return self.table(model=self.model.name)
