"""Exponential smoothing in state space form (Hyndman, Koehler, Ord and Snyder, 2008)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats
from temporal_hts.distributions.errors import Errors
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.errors import InputError, check_between, check_choice
from temporal_hts.io.numbers import LARGEST
from temporal_hts.models.changes.cleaning import without_changes
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.ets.estimation import Held, allowed_forms, estimate, menu
from temporal_hts.models.ets.forms import Form, read_forms
from temporal_hts.models.ets.kernels import (
    ALPHA,
    BETA,
    GAMMA,
    LEVEL,
    PHI,
    SEASON,
    TREND,
    project,
    run_filter,
)
from temporal_hts.models.fit import Fit
from temporal_hts.models.innovations import innovations
from temporal_hts.models.model import Model
from temporal_hts.models.regression import regressed
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.panel.layout import as_floats

_LARGE_STEP = 1.8  # times, up or down


@dataclass(frozen=True, kw_only=True, repr=False)
class ETS(Model):
    """Exponential smoothing, with the form chosen for each series.

    Attributes:
        form: Error (A, M), trend (N, A, Ad) and season (N, A, M), with Z to choose.
        selection: "aicc" takes the best form, and "average" weighs all by Akaike weights.
        alpha, beta, gamma, phi: Parameters to hold fixed, as in the state space equations.
        initial_level, initial_trend, initial_season: States before the first period to hold fixed.
            Seasons are listed from the first period's.

    Examples:
        >>> fitted = th.ETS(form="ANN", alpha=0.5, initial_level=0).fit([4, 4])
        >>> fitted.summary()["model"].item(), fitted.forecast(2).mean
        ('ETS(A,N,N)', array([3., 3.]))
    """

    form: str = "ZZZ"
    selection: Literal["aicc", "average"] = "aicc"
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    phi: float | None = None
    initial_level: float | None = None
    initial_trend: float | None = None
    initial_season: Sequence[float] | None = None

    takes_regressors = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("selection", self.selection, ("aicc", "average"))
        forms, held = self.forms, self.held
        uses = {
            "beta": BETA in held and all(form.trend == "N" for form in forms),
            "gamma": GAMMA in held and all(form.season == "N" for form in forms),
            "phi": self.phi not in (None, 1) and all(form.trend != "Ad" for form in forms),
        }
        if unused := [name for name, wrong in uses.items() if wrong]:
            raise InputError(f"form={self.form!r} has no {unused[0]} to hold fixed")

    @cached_property
    def forms(self) -> tuple[Form, ...]:
        return read_forms(self.form)

    @cached_property
    def held(self) -> Held:
        ranges = {
            ALPHA: ("alpha", 0, 1),
            BETA: ("beta", 0, 1),
            GAMMA: ("gamma", 0, 1),
            PHI: ("phi", 1e-6, 1),
            LEVEL: ("initial_level", -LARGEST, LARGEST),
            TREND: ("initial_trend", -LARGEST, LARGEST),
        }
        held: dict[int, float | Floats] = {
            slot: check_between(name, getattr(self, name), low, high)
            for slot, (name, low, high) in ranges.items()
            if getattr(self, name) is not None
        }
        if self.initial_season is not None:
            held[SEASON] = as_floats(self.initial_season, "initial_season", 1)
        return held

    def clean(self, batch: Batch) -> Cleaned:
        """Bring what came before a large step to the present level.

        No form has a term for a step, so each would take it for a trend or a season.
        """
        wide = (batch.lowest > 0) & (batch.highest > _LARGE_STEP * batch.lowest)
        return without_changes(batch, wide & self.cleans, _LARGE_STEP, shocks=False)

    @property
    def cleans(self) -> bool:
        """A model that the caller wrote out is fitted to the values as they are."""
        return type(self).clean is not ETS.clean or (len(self.forms) > 1 and not self.held)

    def estimate(self, batch: Batch) -> Fit:
        if SEASON in self.held and not np.isfinite(self.held[SEASON]).sum() == batch.season_length:
            raise InputError(
                f"initial_season must have a number for each of {batch.season_length} seasons"
            )
        return regressed(batch, self.estimate) if batch.regressors else ETSFit(self, batch)


class ETSFit(Fit):
    """Final states of the forms in use. Series are scaled to a mean absolute value of one."""

    def __init__(self, model: ETS, batch: Batch) -> None:
        self.values, self.observed = batch.values, batch.observed
        scale = np.fmax(np.abs(batch.values), 0).sum(axis=1) / batch.observed
        self.scale = np.where(scale > 0, scale, 1.0)
        y = batch.values / self.scale[:, None]
        slots = frozenset(model.held)
        self.menu = menu(model.forms, batch.season_length, slots)
        able, self.notes = allowed_forms(batch, self.menu, model.forms, slots)
        self.members = own = estimate(
            y, batch, self.menu, able, model.held, self.scale, average=model.selection == "average"
        )
        self.period = np.where(self.menu.seasonal[own.forms], batch.season_length, 1)
        self.multiplicative = self.menu.multiplicative[own.forms]
        self.fitted = np.where(np.arange(y.shape[1]) < batch.first[:, None], np.nan, 0.0)
        forms = self.period, self.multiplicative
        run_filter(y, batch.first, own.rows, own.theta, *forms, own.weight, self.fitted)
        # A multiplicative form's loss is its relative error times this geometric mean.
        self.typical = np.ones(len(y))
        if self.menu.relative[own.forms].any():
            logs = np.log(np.abs(self.fitted) + 1e-12, out=np.zeros_like(y), where=~np.isnan(y))
            self.typical = np.exp(logs.sum(axis=1) / batch.observed)
        self.fitted *= self.scale[:, None]
        self._centre_seasons()

    def _centre_seasons(self) -> None:
        """Move the seasons' mean into the level. No forecast changes."""
        theta, ratio = self.members.theta, self.multiplicative
        mean = theta[:, SEASON:].sum(axis=1) / self.period
        shift, size = np.where(ratio, 0.0, mean), np.where(ratio & (mean > 0), mean, 1.0)
        theta[:, SEASON:] = (theta[:, SEASON:] - shift[:, None]) / size[:, None]
        theta[:, LEVEL] = theta[:, LEVEL] * size + shift
        theta[:, TREND] *= size

    def average(self, values: Array) -> Floats:
        """Each series' weighted mean over its forms."""
        return np.asarray(
            np.bincount(self.members.rows, self.members.weight * values, len(self.scale)),
            np.float64,
        )

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        own, scale = self.members, self.scale[:, None]
        sums = np.zeros((4, len(scale), ahead.horizon))
        project(own.rows, own.theta, self.period, self.multiplicative, own.weight, sums)
        mean = sums[:3].sum(axis=0)
        disagreement = np.maximum(sums[3] - mean * mean * (1 + 1e-13), 0)
        size = np.abs(mean - 0.5 * np.minimum(sums[1], 0))  # errors outlive a falling trend
        components: dict[Hashable, Floats] = {"trend": sums[1] * scale}
        if (self.period > 1).any():
            components["season"] = sums[2] * scale
        return ForecastDistribution(mean * scale, self.errors(size, disagreement), components)

    def errors(self, size: Floats, disagreement: Floats) -> Errors:
        """The forms' mean error process, widened for what was estimated."""
        own, n = self.members, self.observed[:, None]
        count, estimated = self.observed[own.rows], self.menu.parameters[own.forms]
        variance = own.loss * (count + estimated) / np.maximum(count - estimated, 1)
        deviation = np.where(
            count > 1, np.sqrt(np.fmin(variance, 1e6)), 0.5 * np.abs(own.theta[:, LEVEL])
        )
        relative = self.menu.relative[own.forms]
        spread = (
            self.average(deviation * ~relative)[:, None]
            + self.average(deviation * relative)[:, None] * size / self.typical[:, None]
        )
        alpha, beta, gamma, phi = (
            self.average(own.theta[:, slot]) for slot in (ALPHA, BETA, GAMMA, PHI)
        )
        trend = self.average(self.menu.trended[own.forms] * 1.0)[:, None]
        reach = np.cumsum(phi[:, None] ** np.arange(1, size.shape[1] + 1), axis=1)
        slope = trend * reach**2 * (alpha[:, None] ** 2 / n + 12 / n**3)
        lasting = np.sqrt(spread**2 * slope + disagreement)
        period = np.where(gamma > 0, self.period.max(), 1)
        scale = self.scale[:, None]
        return innovations(spread * scale, lasting * scale, alpha, beta, gamma, phi, period)

    def summary(self) -> pd.DataFrame:
        own = self.members
        n, scale = self.observed[own.rows], self.scale[own.rows]
        constant = n * (np.log(2 * np.pi * scale**2) + 1)
        names = np.array([form.name for form in self.menu.forms])
        damped = np.array([form.trend == "Ad" for form in self.menu.forms])
        used = {
            "alpha": np.ones(len(names), bool),
            "beta": self.menu.trended,
            "gamma": self.menu.seasonal,
            "phi": damped,
        }
        columns = {
            name: np.where(on[own.forms], own.theta[:, slot], np.nan)
            for slot, (name, on) in enumerate(used.items())
        }
        likelihood = -0.5 * (n * np.log(own.loss) + constant)
        table = {
            "model": names[own.forms],
            "weight": own.weight,
            **columns,
            "log_likelihood": likelihood,
            "aicc": own.aicc + constant,
        }
        return pd.DataFrame(table, index=own.rows).iloc[np.lexsort((-own.weight, own.rows))]
