"""Regressions of each whole's shares on trend, season and covariates.

Wholes that have as many portions and the same terms are fitted together.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from temporal_hts.apportioning.design import Design, in_proportion
from temporal_hts.apportioning.likelihoods import Dirichlet, Likelihood, LogOdds, Multinomial
from temporal_hts.apportioning.portions import Portions
from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.compute.threads import each
from temporal_hts.errors import InputError
from temporal_hts.io.keys import series_name

REGRESSIONS = ("logodds", "multinomial", "dirichlet")

_MOST_CELLS = 20_000_000  # portions times terms times periods, of one whole
_BLOCK_CELLS = 60_000  # portions times periods that are fitted at once, which fit in the cache
_MOST_HARMONICS = 6
_LEAST_FOR_TREND = 8  # periods
_ROUNDING = 1e-6  # of a covariate's size, under which it did not vary, even in single precision


@dataclass(frozen=True, eq=False)
class Terms:
    """What the shares of some wholes are regressed on.

    Attributes:
        of_portion: The covariates that differ between portions. The others describe the period.
        centres, sizes: Wholes by covariates: their means and deviations.
        last: The history's last period, from which the trend counts.
    """

    covariates: Sequence[Hashable]
    of_portion: Mask
    centres: Floats
    sizes: Floats
    last: int
    season_length: int
    trend: bool = False
    season: bool = False

    def of_period(self, periods: Ints) -> dict[Hashable, Floats]:
        """Those that need no covariate."""
        terms: dict[Hashable, Floats] = {"intercept": np.ones(periods.shape)}
        if self.trend:
            terms["trend"] = (periods - self.last).astype(float)
        length = self.season_length
        for k in range(1, min(length // 2, _MOST_HARMONICS) + 1) if self.season else ():
            angles = 2 * np.pi * k * np.arange(length) / length
            terms[f"cos {k}"] = np.cos(angles)[periods % length]
            if 2 * k < length:
                terms[f"sin {k}"] = np.sin(angles)[periods % length]
        return terms

    def names(self) -> tuple[list[Hashable], list[Hashable]]:
        """Those that each portion has a coefficient of, and those with one for all."""
        pairs = list(zip(self.covariates, self.of_portion, strict=True))
        own = [*self.of_period(np.arange(0)), *(name for name, shared in pairs if not shared)]
        return own, [name for name, shared in pairs if shared]

    def design(self, periods: Ints, x: Floats, offered: Mask) -> Design:
        """`periods` is wholes by periods, and `x` wholes by covariates by portions by periods."""
        x = (x - self.centres[:, :, None, None]) / self.sizes[:, :, None, None]
        timed = np.stack(list(self.of_period(periods).values()), axis=1)
        others = np.nan_to_num(np.fmax.reduce(x[:, ~self.of_portion], axis=2))
        terms = np.concatenate([timed, others], axis=1)
        return Design(terms, np.nan_to_num(x[:, self.of_portion]), offered)

    def in_own_units(self, values: Floats) -> Floats:
        """Wholes by coefficients by columns, for the covariates as they were given."""
        own_names, shared_names = self.names()
        own, shared = np.split(values, [values.shape[1] - len(shared_names)], axis=1)
        own = own.reshape(len(values), -1, len(own_names), values.shape[2]).copy()
        centres, sizes = (x[:, ~self.of_portion] for x in (self.centres, self.sizes))
        slopes = own[:, :, len(own_names) - sizes.shape[1] :]
        slopes /= sizes[:, None, :, None]
        own[:, :, 0] -= np.einsum("wc,wkcn->wkn", centres, slopes)
        shared = shared / self.sizes[:, self.of_portion, None]
        return np.concatenate([own.reshape(len(values), -1, values.shape[2]), shared], axis=1)


@dataclass(frozen=True, eq=False)
class ShareRegression:
    """That of some wholes. In its history, the periods that count come first.

    Attributes:
        members: Wholes by portions: their rows in the panel.
        periods: Wholes by periods: their positions in the panel.
        x: Wholes by covariates by portions by periods.
        shares, offered: Wholes by portions by periods.
    """

    members: Ints
    periods: Ints
    x: Floats
    shares: Floats
    offered: Mask
    terms: Terms
    _fits: dict[str, tuple[Likelihood, Floats]] = field(default_factory=dict, init=False)

    def take(self, wholes: Array) -> "ShareRegression":
        terms = self.terms
        terms = replace(terms, centres=terms.centres[wholes], sizes=terms.sizes[wholes])
        members, periods, offered = self.members[wholes], self.periods[wholes], self.offered[wholes]
        x, shares = self.x[wholes], self.shares[wholes]
        return ShareRegression(members, periods, x, shares, offered, terms)

    def having(self, trend: bool, season: bool) -> "ShareRegression":
        return replace(self, terms=replace(self.terms, trend=trend, season=season))

    @cached_property
    def design(self) -> Design:
        return self.terms.design(self.periods, self.x, self.offered)

    @property
    def too_large(self) -> bool:
        return bool(self.shares[0].size * len(self.terms.names()[0]) > _MOST_CELLS)

    def fitted(self, method: str) -> tuple[Likelihood, Floats]:
        """The likelihood of one of `REGRESSIONS`, and the parameters that maximise it."""
        if method in self._fits:
            return self._fits[method]
        if method == "dirichlet":
            self._fits[method] = Dirichlet.fit(
                self.design, self.shares, self.fitted("multinomial")[1]
            )
        else:
            kind = LogOdds if method == "logodds" else Multinomial
            self._fits[method] = kind.fit(self.design, self.shares)
        return self._fits[method]

    def criterion(self) -> Floats:
        """BIC of the log-odds fit, once the persistence of its errors is taken out."""
        likelihood, parameters = LogOdds.fit(self.design, self.shares)
        errors, count = likelihood.errors(parameters), self.offered.sum(axis=(1, 2))
        squares = (errors**2).sum(axis=(1, 2)) + 1e-12 * count
        lagged = (errors[:, :, 1:] * errors[:, :, :-1]).sum(axis=(1, 2))
        persistence, free = np.clip(lagged / squares, 0, 0.95), count - self.design.period_counts
        fit = free * np.log(squares * (1 - persistence**2))
        return np.asarray(fit + parameters.shape[1] * np.log(free))

    def predict(self, method: str, positions: Ints, x: Floats) -> Floats:
        """Wholes by portions by periods. `x` is the panel's portions by periods by covariates."""
        periods = np.broadcast_to(positions, (len(self.members), len(positions)))
        offered = np.ones((*self.members.shape, len(positions)), bool)
        design = self.terms.design(periods, np.moveaxis(x[self.members], 3, 1), offered)
        return design.shares(self.fitted(method)[1][:, : self._count])

    def coefficients(self, method: str) -> pd.DataFrame:
        """`portion` is a row of the panel: for a `shared` coefficient, any of its whole."""
        (likelihood, parameters), (own, shared) = self.fitted(method), self.terms.names()
        values = np.dstack([parameters, likelihood.influences(parameters)])
        values = self.terms.in_own_units(values[:, : self._count])
        wholes, portions = self.members.shape
        place = np.append(np.arange(1, portions).repeat(len(own)), np.zeros(len(shared), int))
        columns = {
            "portion": self.members[:, place].ravel(),
            "shared": np.tile(place == 0, wholes),
            "term": (own * (portions - 1) + shared) * wholes,
            "coefficient": values[:, :, 0].ravel(),
            "std_error": np.linalg.norm(values[:, :, 1:], axis=2).ravel(),
        }
        return pd.DataFrame(columns)

    @property
    def _count(self) -> int:
        """That of each whole's coefficients."""
        return self.design.own_count + self.design.shared.shape[1]


def regressed(portions: Portions) -> tuple[Mask, Mask]:
    """The portions that a regression is of, and those whose wholes sold too seldom for one."""
    live, wholes = ~portions.ended, portions.wholes
    several = wholes @ live > 1
    long = ((wholes @ ((portions.values > 0) & live[:, None])) > 0).sum(axis=1) > 1
    return live & (several & long)[portions.whole_of], live & (several & ~long)[portions.whole_of]


def regressions(
    portions: Portions, trend: bool | None, season: bool | None
) -> list[ShareRegression]:
    """Not yet fitted. `trend` and `season` are True, False, or None to let the evidence decide."""
    rows, x = np.flatnonzero(regressed(portions)[0]), portions.regressors()
    rows = rows[np.argsort(portions.whole_of[rows], kind="stable")]
    sizes, blocks = np.bincount(portions.whole_of[rows])[portions.whole_of[rows]], []
    for size in np.unique(sizes).tolist():
        members = rows[sizes == size].reshape(-1, size)
        step = max(1, _BLOCK_CELLS // (size * x.shape[1]))
        blocks += np.split(members, range(step, len(members), step))

    def chosen(members: Ints) -> list[ShareRegression]:
        plain = _without_time(portions, members, x)
        result = [own for one in plain for own in _with_best_terms(one, trend, season)]
        if any(own.too_large for own in result):
            fault = f"has too many portions for a regression, {members.shape[1]:,}"
            raise _refusal(portions, members[0], f"{fault}. Use method='forecast'")
        return result

    return [own for block in each(chosen, blocks) for own in block]


def _without_time(portions: Portions, members: Ints, x: Floats) -> Iterator[ShareRegression]:
    """Regressions with no trend or season, apart by which covariates differ between portions."""
    x, values = np.moveaxis(x[members], 3, 1), portions.values[members]
    offered = ~np.isnan(values) & ~np.isnan(x).any(axis=1)
    counted = ((values > 0) & offered).any(axis=1) & (offered.sum(axis=1) > 1)
    if (few := counted.sum(axis=1) < 2).any():
        fault = "has under two periods in which two portions were on sale"
        raise _refusal(portions, members[few.argmax()], fault)
    periods = np.argsort(~counted, axis=1, kind="stable")
    offered = np.take_along_axis(offered & counted[:, None], periods[:, None], 2)
    shares = in_proportion(np.where(offered, np.take_along_axis(values, periods[:, None], 2), 0))
    x = np.take_along_axis(np.where(counted[:, None, None], x, np.nan), periods[:, None, None], 3)
    rounding, deviations = _ROUNDING * np.nanmax(np.abs(x), (2, 3)), np.nanstd(x, (2, 3))
    spread = np.fmax.reduce(x, axis=2) - np.fmin.reduce(x, axis=2)
    kinds, kind = np.unique(
        (spread > rounding[:, :, None]).any(axis=2), return_inverse=True, axis=0
    )
    centres, sizes = np.nanmean(x, (2, 3)), np.where(deviations > rounding, deviations, np.inf)
    last, season_length = values.shape[2] - 1, portions.panel.season_length
    for i, of_portion in enumerate(kinds):
        terms = Terms(portions.covariates, of_portion, centres, sizes, last, season_length)
        yield ShareRegression(members, periods, x, shares, offered, terms).take(kind.ravel() == i)


def _with_best_terms(
    plain: ShareRegression, trend: bool | None, season: bool | None
) -> list[ShareRegression]:
    length, counts = plain.terms.season_length, plain.design.period_counts
    trends = [False, True] if trend is None else [trend]
    seasons = [False] if length == 1 else [False, True] if season is None else [season]
    choices = [plain.having(a, b) for a in trends for b in seasons]
    scores = np.full((len(choices), len(counts)), np.inf)
    for score, own in zip(scores, choices, strict=True) if choices[1:] else ():
        short = (counts < _LEAST_FOR_TREND) & (own.terms.trend and trend is None)
        short |= (counts < 2 * length) & (own.terms.season and season is None)
        if not (own.too_large or short.all()):
            score[~short] = own.take(~short).criterion()
    best = scores.argmin(axis=0)
    return [choices[i].take(best == i) for i in np.unique(best)]


def _refusal(portions: Portions, members: Ints, fault: str) -> InputError:
    whole = series_name(portions.keys, int(portions.whole_of[members[0]]))
    return InputError(f"The whole of {whole} {fault}")
