"""What callers get back: a fitted model, and its forecasts."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from temporal_hts.arrays import Floats
from temporal_hts.distributions.errors import CHUNK_CELLS, root_sum_of_squares, unit_shocks
from temporal_hts.distributions.forecast import COMPONENTS, Named
from temporal_hts.distributions.marginals import Marginals
from temporal_hts.distributions.sampling import MAX_PATHS, check_quantiles, draw, generator
from temporal_hts.errors import check_cells, check_count, check_horizon
from temporal_hts.io.keys import check_key_names
from temporal_hts.models.fit import Fit
from temporal_hts.notes import Note, notes_frame, warn_once
from temporal_hts.panel.batch import Ahead, Batch, ahead_in_even_time
from temporal_hts.panel.layout import Layout
from temporal_hts.panel.panel import long_frame
from temporal_hts.panel.regressors import Future, future_or_usual
from temporal_hts.typing import Seed, SeriesChoice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from temporal_hts.models.model import Model


class Fitted:
    """A model fitted to a batch of series.

    Attributes:
        model: The specification, with whatever it pooled across the series filled in.

    Examples:
        >>> th.Naive().fit([3, 4, 6]).residuals
        array([nan,  1.,  2.])
    """

    def __init__(self, model: "Model", fit: Fit, batch: Batch, layout: Layout) -> None:
        self.model, self.fit, self.batch, self.layout = model, fit, batch, layout
        self.remarks = [*(layout.panel.remarks if layout.panel is not None else ()), *fit.notes]

    def forecast(self, h: int, future: Future = None) -> "Forecast":
        """The next `h` periods. `future` holds the regressors' values over them."""
        h = check_horizon(h)
        check_cells("The forecast", len(self.batch), 4 * h)
        regressors, notes = future_or_usual(future, self.batch.regressors, self.layout, h)
        forecast = Forecast(self, h, ahead_in_even_time(h, regressors, self.layout.clock))
        notes += forecast.distribution.notes
        forecast.distribution = replace(forecast.distribution, notes=notes)
        warn_once(notes)
        return forecast

    @property
    def fitted(self) -> Floats | list[Floats]:
        """One-step forecasts, as long as the input. They are NaN where the model has none yet."""
        return self.layout.past(self.layout.clock.restore(self.fit.fitted))

    @property
    def residuals(self) -> Floats | list[Floats]:
        return self.layout.past(self.batch.values - self.layout.clock.restore(self.fit.fitted))

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or changed, by series."""
        return notes_frame(self.remarks, self.layout.keys)

    def summary(self) -> pd.DataFrame:
        """What was chosen for each series, and at each level if there are several."""
        table = self.fit.summary()
        keys = self.layout.keys.iloc[table.index].reset_index(drop=True)
        return pd.concat([keys, table.reset_index(drop=True)], axis="columns")

    def components(self, h: int, future: Future = None) -> pd.DataFrame:
        """The components that each aggregation level forecasts for each of the next `h` periods."""
        forecast = self.forecast(h, future)
        frames = []
        for factor, components in self.fit.by_factor(forecast.ahead).items():
            columns = dict(zip(COMPONENTS, forecast.on_calendar(components), strict=True))
            frame = long_frame(
                self.layout.keys, {"factor": np.full(h, factor), "ds": forecast.index}, columns
            )
            frames.append(frame.dropna(subset="trend"))
        return pd.concat(frames, ignore_index=True)

    def __repr__(self) -> str:
        return f"<{self.model!r} fitted to {len(self.batch):,} series>"


class Forecast:
    """The distribution of the next periods. Arrays are `(h,)`, or `(series, h)` for a batch.

    Examples:
        >>> forecast = th.Naive().fit([3, 4, 6]).forecast(2)
        >>> forecast.mean, forecast.quantile([0.1, 0.9]).shape
        (array([6., 6.]), (2, 2))
    """

    def __init__(
        self, fitted: Fitted, horizon: int, ahead: Ahead, multipliers: Named | None = None
    ) -> None:
        self.source, self.horizon, self.ahead = fitted, horizon, ahead
        steps, lengths = fitted.layout.clock.ahead(horizon)
        distribution = fitted.fit.predict(ahead).at_steps(steps)
        if (lengths != 1).any():
            distribution = distribution.scaled(lengths)
        distribution = distribution.multiplied(multipliers or {})
        # A series that has touched zero and never gone under it has shown where its floor is.
        self.distribution = distribution.floored(fitted.batch.lowest == 0)
        self.mean = fitted.layout.future(self.distribution.mean)

    def on_calendar(self, components: Floats) -> Floats:
        steps, lengths = self.source.layout.clock.ahead(self.horizon)
        return np.asarray(components[:, :, steps] * lengths)

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or changed, in fitting and in forecasting."""
        return notes_frame(self.remarks, self.source.layout.keys)

    @property
    def remarks(self) -> list[Note]:
        return [*self.source.remarks, *self.distribution.notes]

    @property
    def index(self) -> pd.Index:
        """The periods: dates, or steps from 1."""
        return self.source.layout.labels(self.source.layout.length + np.arange(self.horizon))

    @property
    def components(self) -> dict[str, Floats]:
        """Level, trend, season and, if there are any, regressors. They add up to `mean`."""
        names = COMPONENTS[: 3 + bool(self.ahead.regressors or self.distribution.effects)]
        table = self.distribution.by_component()
        return {name: self.source.layout.future(table[i]) for i, name in enumerate(names)}

    @property
    def effects(self) -> dict[Hashable, Floats]:
        """The component "regressors", with the calendar and each regressor apart."""
        effects = self.distribution.effects
        return {name: self.source.layout.future(x) for name, x in effects.items()}

    def quantile(self, q: float | Sequence[float]) -> Floats:
        """One quantile in the shape of `mean`, or several along a new first axis."""
        scores = special.ndtri(check_quantiles(q))
        values = self.marginals.values(self.distribution.mean, self._deviations, scores[None, None])
        values = np.moveaxis(self.source.layout.future(values), -1, 0)
        return values if np.ndim(q) else values[0]

    def sample(self, n: int, seed: Seed = 0) -> Floats:
        """`n` joint paths along a new first axis. Those of different series are independent."""
        n, distribution, rng = (
            check_count("n", n, most=MAX_PATHS),
            self.distribution,
            generator(seed),
        )
        count = len(distribution.mean)
        check_cells("The sample", count * n, self.horizon)
        paths = np.empty((n, count, self.horizon))
        errors = distribution.errors
        step = max(1, CHUNK_CELLS // (count * errors.shocks))
        for start in range(0, n, step):
            shocks = rng.standard_normal((min(step, n - start), count, errors.shocks))
            drawn = errors(shocks.transpose(1, 2, 0))
            values = draw(distribution.mean, self._deviations, drawn, self.marginals)
            paths[start : start + step] = values.transpose(2, 0, 1)
        return paths[:, 0] if self.source.layout.single else paths

    def totals(self, periods: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
        """For each series, the mean and the quantiles of its total over its next `periods`.

        `periods` may have fractions. `probabilities` is one list, or one for each series.
        """
        distribution, periods = self.distribution, np.asarray(periods, np.float64)[:, None]
        weights = np.clip(periods - np.arange(self.horizon), 0, 1)
        mean = (distribution.mean * weights).sum(axis=1, keepdims=True)
        inside = 1.0 * (np.arange(self.horizon) < (np.floor(periods) + np.arange(2))[:, :, None])
        errors, shape = distribution.errors, distribution.shape
        loadings = (inside @ errors(z) for z in unit_shocks(errors.shocks, inside.size))
        below, above = root_sum_of_squares(loadings).T[:, :, None]
        spread = np.sqrt(below**2 + periods % 1 * (above**2 - below**2))
        scores = special.ndtri(probabilities).reshape(-1, 1, np.shape(probabilities)[-1])
        if shape.exposure is not None:
            periods = (shape.exposure * weights).sum(axis=1, keepdims=True)
        marginals = replace(self.marginals, shape=shape.of_totals())
        return mean[:, 0], marginals.values(mean, spread, scores, periods)[:, 0]

    def to_frame(self, quantiles: Sequence[float] = ()) -> pd.DataFrame:
        """A row for each series and period: keys, `ds`, `forecast`, and any `quantiles`."""
        columns = {"forecast": self.mean} | {
            f"q{q}": self.quantile(q) for q in check_quantiles(quantiles)
        }
        check_key_names(self.source.layout.keys, list(columns))
        return long_frame(self.source.layout.keys, {"ds": self.index}, columns)

    def plot(self, series: SeriesChoice = None) -> "Figure":
        """History, forecast, and 80% and 95% intervals of the first series or those named."""
        from temporal_hts.plots.forecasts import plot_forecast

        return plot_forecast(self, series)

    @cached_property
    def marginals(self) -> Marginals:
        batch = self.source.batch
        return Marginals(batch.nonnegative, batch.whole, self.distribution.shape)

    @cached_property
    def _deviations(self) -> Floats:
        return self.distribution.deviations()

    def __repr__(self) -> str:
        return f"<Forecast of {len(self.source.batch):,} series, {self.horizon} periods ahead>"
