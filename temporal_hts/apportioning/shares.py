"""Models of the portions' shares in their wholes, and the holdout that chooses among them."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, Unpack

import numpy as np
import pandas as pd

from temporal_hts.apportioning.portions import Portions, read_portions
from temporal_hts.apportioning.regression import (
    REGRESSIONS,
    ShareRegression,
    regressed,
    regressions,
)
from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.auto.model import Auto
from temporal_hts.compute.threads import each
from temporal_hts.errors import InputError, check_choice, check_count
from temporal_hts.io.table import as_list
from temporal_hts.metrics import known_mean
from temporal_hts.models.adapters import ModelLike, as_model
from temporal_hts.notes import Note, noted, notes_frame, warn_once
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.panel.panel import Panel, PanelOptions
from temporal_hts.reconciliation.shares import RECENT_PERIODS, shares_of
from temporal_hts.typing import Columns, Table

ShareMethod: TypeAlias = Literal[
    "auto", "historical", "recent", "forecast", "logodds", "multinomial", "dirichlet"
]
METHODS = ("historical", "recent", "forecast", *REGRESSIONS)

_LEAST_PERIODS = 8  # under which "auto" has no evidence
_LEAST_GAIN = 1.5  # standard errors by which a method must beat historical shares
_ENOUGH_PORTIONS, _ENOUGH_WHOLES = 10_000, 50  # on which methods are compared


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`th.fit_shares` explains the options."""

    method: str = "auto"
    recent: int = RECENT_PERIODS
    trend: bool | None = None
    season: bool | None = None
    model: ModelLike | None = None
    holdout: int | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("auto", *METHODS))
        check_count("recent", self.recent)
        check_choice("trend", self.trend, (None, True, False))
        check_choice("season", self.season, (None, True, False))

    def refuse_unused(self) -> None:
        """For a caller that will compare no other method with this one."""
        users = {"recent": ["recent"], "trend": REGRESSIONS, "season": REGRESSIONS}
        for name, methods in (users | {"model": ["forecast"], "holdout": []}).items():
            given = getattr(self, name) not in (None, getattr(Recipe, name))
            if given and self.method not in ("auto", *methods):
                raise InputError(f"method={self.method!r} has no use for {name}=")


def fit_shares(
    history: Table | Panel,
    *,
    by: Hashable,
    method: ShareMethod = "auto",
    covariates: Columns = (),
    recent: int = RECENT_PERIODS,
    trend: bool | None = None,
    season: bool | None = None,
    model: ModelLike | None = None,
    holdout: int | None = None,
    **reading: Unpack[PanelOptions],
) -> "Shares":
    """Fit a model of how each whole divides along the column `by`.

    Args:
        history: A table of `ds`, `y`, `by`, the keys and the covariates.
        method: "historical" or "recent" averages; "forecast" for shares of the portions' own
            forecasts; the regressions "logodds", "multinomial" and "dirichlet"; or "auto" to choose
            on a holdout.
        covariates: Columns that describe a period, or a portion in a period.
        recent: The periods that recent shares cover.
        trend, season: Whether a regression has those terms. By default BIC decides.
        model: The model of "forecast". By default, `Auto`.
        holdout: The last periods on which methods are compared. By default a quarter, up to 13.
        reading: `Panel`'s options. `keys` are those that tell wholes apart, such as the store.

    Examples:
        >>> th.fit_shares("examples/synthetic_sales.csv", by="item", keys="store", method="recent")
        <Shares by 'recent' of 6 portions in 3 wholes>
    """
    recipe = Recipe(
        method=method, recent=recent, trend=trend, season=season, model=model, holdout=holdout
    )
    keys = reading.pop("keys", None)
    panel = read_portions(history, by, [] if keys is None else as_list(keys), covariates, reading)
    shares = Shares(Portions(panel, by, covariates), recipe)
    warn_once(shares.remarks)
    return shares


class Shares:
    """A fitted model of shares.

    Attributes:
        method: The one asked for, or that "auto" chose.

    Examples:
        >>> sales = pd.read_csv("examples/synthetic_sales.csv")
        >>> shares = th.fit_shares(sales, by="item", keys="store", method="logodds")
        >>> list(shares.compare().columns)
        ['method', 'error', 'gain', 'score', 'chosen']
    """

    def __init__(
        self, portions: Portions, recipe: Recipe, chosen: list[ShareRegression] | None = None
    ) -> None:
        """`chosen` are the regressions' terms, if another method has found them already."""
        self.portions, self.recipe, self.method = portions, recipe, recipe.method
        self.remarks = [*portions.notes]
        if self.method == "auto":
            enough = portions.values.shape[1] >= _LEAST_PERIODS
            self.method = (
                self.compare().query("chosen")["method"].iloc[0] if enough else "historical"
            )
            self.remarks.append(Note("model", f"shares are by the method {self.method!r}"))
        elif portions.covariates and self.method in ("historical", "recent"):
            raise InputError(
                f"method={self.method!r} cannot use covariates. Use a regression, such as "
                "'multinomial'"
            )
        self.regressions: list[ShareRegression] = []
        if self.method in REGRESSIONS:
            self.regressions = chosen or regressions(portions, recipe.trend, recipe.season)
            each(lambda own: own.fitted(self.method), self.regressions)
            detail = "too short for a regression, so historical shares are used"
            self.remarks += noted("fallback", detail, regressed(portions)[1])

    @property
    def uses_covariates(self) -> bool:
        return bool(self.portions.covariates) and self.method not in ("historical", "recent")

    def predict(self, positions: Ints, x: Floats) -> Floats:
        """Portions by periods. `x` holds their covariates, as portions by periods by columns."""
        portions = self.portions
        weights = self._averages.repeat(len(positions), axis=1)
        if self.method == "forecast":
            weights = self._forecast(positions, x) + 1e-12 * weights
        for own in self.regressions:
            weights[own.members] = own.predict(self.method, positions, x)
        shares = shares_of(portions.wholes, (weights * ~portions.ended[:, None])[None])[0]
        return np.where(shares > 1e-100, shares, 0.0)

    @cached_property
    def _averages(self) -> Floats:
        """A column of shares. A portion with no record in the counted periods keeps its old one."""
        portions = self.portions
        counted = np.ones(portions.values.shape, bool)
        if self.method == "recent":
            counted[:, : -self.recipe.recent] = False
        elif self.recipe.method == "auto":  # the holdout cannot show a step that came during it
            counted = portions.since_last_step()
        unseen = ~(counted & ~np.isnan(portions.values)).any(axis=1, keepdims=True)
        shares = portions.like_for_like(counted)
        if unseen.any():
            older = portions.like_for_like(np.ones_like(counted)) * unseen
            shares = shares * (1 - (portions.wholes @ older)[portions.whole_of]) * ~unseen + older
        return shares

    def _forecast(self, positions: Ints, x: Floats) -> Floats:
        portions, panel = self.portions, self.portions.panel
        steps = np.maximum(positions - panel.grid.length, 0)
        ahead = np.full((len(x), int(steps.max()) + 1, x.shape[2]), np.nan)
        ahead[:, steps] = x
        values = np.where(
            np.isnan(portions.values).all(axis=1, keepdims=True), 0.0, portions.values
        )
        regressors = {name: panel.regressors[name] for name in portions.covariates}
        batch = Batch(values, panel.season_length, panel.keys, np.arange(len(panel)), regressors)
        fit = as_model(self.recipe.model or Auto()).all_steps(batch)[1]
        future = Ahead(
            ahead.shape[1], {name: ahead[:, :, i] for i, name in enumerate(portions.covariates)}
        )
        return np.maximum(fit.predict(future).mean[:, steps], 0)

    def compare(self) -> pd.DataFrame:
        """Each method's mean absolute share error on the last periods, when fitted before them.

        `gain` is the share of the error of historical shares that a method removes, and `score`
        that in standard errors over periods. Shares are stable enough for averages unless a score
        is over 1.5. Otherwise the method with the least error is `chosen`. A history of over 10,000
        portions is judged on a sample of its wholes.
        """
        portions, length = self.portions, self.portions.values.shape[1]
        holdout = check_count(
            "holdout",
            self.recipe.holdout or int(np.clip(length // 4, 2, 13)),
            least=2,
            most=max(length - 2, 0),
        )
        past, rows = portions.panel.window(slice(0, length - holdout), _sample(portions))
        earlier, x = Portions(past, portions.by, portions.covariates), portions.regressors()[rows]
        x = np.where(
            ~np.isnan(x), x, np.nan_to_num(known_mean(x.swapaxes(1, 2)[:, :, :-holdout]))[:, None]
        )[:, -holdout:]
        outcomes = np.where(
            np.isnan(portions.values),
            np.nan,
            portions.values / np.where(portions.totals > 0, portions.totals, 1),
        )[rows, -holdout:]
        plain, errors, terms = Portions(past, portions.by, ()), {}, None
        with suppress(InputError):  # regressions that this history cannot carry are no candidates
            terms = regressions(earlier, self.recipe.trend, self.recipe.season)
        for method in (x for x in METHODS if terms is not None or x not in REGRESSIONS):
            own = plain if method in ("historical", "recent") else earlier
            fit = Shares(own, replace(self.recipe, method=method), terms)
            shares = fit.predict(np.arange(length - holdout, length), x)
            errors[method] = known_mean(np.abs(shares - outcomes).T)
        table = pd.DataFrame(errors).dropna()
        gains = table.rsub(table["historical"], axis="index")
        result = pd.DataFrame(
            {
                "error": table.mean(),
                "gain": gains.mean() / max(table["historical"].mean(), 1e-12),
                "score": gains.mean() / (gains.sem() + 1e-12),
            }
        )
        better = result[result["score"] > _LEAST_GAIN]
        chosen = better["error"].idxmin() if len(better) else "historical"
        return result.assign(chosen=result.index == chosen).rename_axis("method").reset_index()

    @property
    def coefficients(self) -> pd.DataFrame:
        """A regression's `coefficient` and `std_error` for each whole, portion and `term`.

        A portion's are against the first of its whole. `by` is empty for a shared coefficient.
        """
        if not self.regressions:
            raise InputError(
                f"Shares by {self.method!r} have no coefficients here. Use a regression, such as "
                "'multinomial'"
            )
        portions = self.portions
        table = pd.concat([own.coefficients(self.method) for own in self.regressions])
        table = table.iloc[np.argsort(portions.whole_of[table["portion"]], kind="stable")]
        table = table.reset_index(drop=True)
        keys = (
            portions.panel.keys.iloc[table.pop("portion")].reset_index(drop=True).convert_dtypes()
        )
        keys[portions.by] = keys[portions.by].mask(table.pop("shared"))
        return pd.concat([keys, table], axis="columns")

    @property
    def notes(self) -> pd.DataFrame:
        return notes_frame(self.remarks, self.portions.panel.keys)

    def __repr__(self) -> str:
        return (
            f"<Shares by {self.method!r} of {len(self.portions.values):,} portions in "
            f"{len(self.portions.keys):,} wholes>"
        )


def _sample(portions: Portions) -> Mask:
    """All the portions of enough wholes to tell the methods apart."""
    wholes = len(portions.keys)
    enough = max(wholes * _ENOUGH_PORTIONS / len(portions.values), _ENOUGH_WHOLES)
    return np.asarray(np.random.default_rng(0).permutation(wholes)[portions.whole_of] < enough)
