"""The effects on each series: divided out of its history, and multiplied into its forecasts."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.grid import Grid
from temporal_hts.distributions.forecast import CALENDAR, LEVEL, product
from temporal_hts.effects.backfitting import calendar_multipliers
from temporal_hts.effects.credibility import counts_twice, sells_rarely
from temporal_hts.effects.design import Design, by_place, has_effects
from temporal_hts.effects.estimation import Backfit, Sample, fit, shut_periods, shut_terms
from temporal_hts.effects.features import SECONDARY, Feature
from temporal_hts.effects.prior import EffectPrior
from temporal_hts.effects.terms import EVENT, OF_OCCASIONS
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.notes import Note, noted
from temporal_hts.panel.batch import Ahead, Batch, Regressors
from temporal_hts.tuning.effects import (
    CLEAR,
    FAINT,
    NEAR_ONE,
    PAST_PRECEDENT,
    PLAIN_SHARE,
    PLAUSIBLE_LIFT,
)

_WIDEST = 6.0  # the logarithm of the largest multiplier of one regressor
_OF_CALENDAR = ("event", "loading")


@dataclass(frozen=True, eq=False)
class SeriesEffects:
    """The estimates for some series of one country. The first axis of each array is the series.

    Attributes:
        slopes, covariances: The posterior of the features' slopes.
        precisions: The series' own part in the inverse of `covariances`.
        effects, variances, shut: For each of the calendar's terms.
        highest: The logarithm of the most that the regressors are known to lift demand by.
    """

    design: Design
    features: tuple[Feature, ...]
    slopes: Floats
    covariances: Floats
    precisions: Floats
    effects: Floats
    variances: Floats
    shut: Mask
    highest: Floats | float = np.inf

    @classmethod
    def of(cls, batch: Batch, place: str, prior: EffectPrior) -> tuple["SeriesEffects", Floats]:
        """The estimates, and what they multiply each period of the history by."""
        design = Design.of(batch, place, prior)
        terms, sample = design.terms(), Sample.of(batch, design)
        shut = shut_terms(batch.values > 0, design)
        closed = shut_periods(shut, terms, design.length)
        sample.values[closed] = np.nan
        fitted = fit(batch, design, sample, prior, terms)
        found, covariances = fitted.estimates, fitted.covariances
        found.effects[np.ix_(sells_rarely(batch, sample), ~terms.of_family(*OF_OCCASIONS))] = 0.0
        slopes = _with_plain_model(fitted, covariances, _in_line(fitted, covariances, prior))
        own = cls(
            design,
            tuple(fitted.features),
            slopes,
            covariances,
            found.precisions,
            design.shared(found.effects),
            found.own_variances,
            shut,
        )
        multipliers = own._multipliers(fitted.features, 0)
        lifts = product({name: multipliers[name] for name in design.regressors})
        own = replace(
            own, highest=np.log(np.maximum(lifts.max(axis=1, keepdims=True), PLAUSIBLE_LIFT))
        )
        if design.grid is not None:
            twice = counts_twice(sample.values / lifts, multipliers[CALENDAR], design.grid)
            if twice.any():  # the season alone does better, but for events that the caller named
                own.effects[np.ix_(twice, ~terms.of_family(EVENT))] = 0.0
                loadings = np.array([x.form == "loading" for x in own.features], bool)
                own.slopes[np.ix_(twice, loadings)] = 0.0
                multipliers = own._multipliers(fitted.features, 0)
        scale = np.broadcast_to(lifts * multipliers.get(CALENDAR, 1.0), closed.shape)
        return own, np.where(closed & ~(batch.values > 0), 0.0, scale)

    def ahead(self, regressors: Regressors, horizon: int) -> dict[Hashable, Floats]:
        multipliers = self._multipliers(self.design.features(regressors, horizon), horizon)
        if CALENDAR in multipliers:
            terms = self.design.terms(horizon)
            shut = self._by_term(self.shut, horizon)
            multipliers[CALENDAR][shut_periods(shut, terms, horizon)] = 0.0
        return multipliers

    def past_calendar(self) -> Floats:
        """What the calendar's terms multiply each period of the history by, local events aside."""
        return self._multipliers(self.design.loadings(), 0)[CALENDAR]

    def _multipliers(self, features: dict[Feature, Floats], horizon: int) -> dict[Hashable, Floats]:
        design, logs = self.design, dict[Hashable, Floats]()
        for feature, slopes in zip(self.features, self.slopes.T, strict=True):
            if feature in features:
                name = CALENDAR if feature.form in _OF_CALENDAR else feature.source
                logs[name] = logs.get(name, 0.0) + slopes[:, None] * features[feature]
        if horizon and (given := [name for name in logs if name != CALENDAR]):
            total = np.asarray(sum(logs[name] for name in given))
            excess = np.maximum(total - self.highest, 0)
            cut = excess - PAST_PRECEDENT * np.tanh(excess / PAST_PRECEDENT)
            kept = 1 - cut / np.maximum(total, 1.0)
            logs |= {name: logs[name] * kept for name in given}
        multipliers = {name: np.exp(np.clip(x, -_WIDEST, _WIDEST)) for name, x in logs.items()}
        if design.grid is not None:
            effects, terms = self._by_term(self.effects, horizon), design.terms(horizon)
            own = calendar_multipliers(
                effects, terms.arrays, horizon or design.length, design.additive
            )
            multipliers[CALENDAR] = own * multipliers.get(CALENDAR, 1.0)
        return multipliers

    def _by_term(self, table: Array, horizon: int) -> Array:
        """A table by the history's terms, as one by the horizon's. A new term has zeros."""
        if not horizon:
            return table
        places = self.design.terms(horizon).places_in(self.design.terms().names)
        return np.pad(table, ((0, 0), (0, 1)))[:, places]


@dataclass(frozen=True, eq=False)
class Effects:
    """The pattern of a batch's effects.

    Attributes:
        typical: In one column, the multiplier that each cleaned series was left with.
        pieces: For each country, its rows and their estimates.
    """

    typical: Floats
    pieces: list[tuple[Ints, SeriesEffects]]

    def ahead(self, ahead: Ahead) -> dict[Hashable, Floats]:
        multipliers, shape = dict[Hashable, Floats](), (len(self.typical), ahead.horizon)
        if (self.typical != 1).any():
            multipliers[LEVEL] = np.broadcast_to(1 / self.typical, shape)
        for rows, own in self.pieces:
            regressors = {name: ahead.regressors[name][rows] for name in own.design.regressors}
            for name, x in own.ahead(regressors, ahead.horizon).items():
                multipliers.setdefault(name, np.ones(shape))[rows] = x
        if CALENDAR in multipliers and (multipliers[CALENDAR] == 1).all():
            del multipliers[CALENDAR]
        return multipliers


def without_effects(batch: Batch, prior: EffectPrior) -> Cleaned:
    """Divide the effects of regressors and of the calendar out of each series of demand.

    A series that can be negative has no multiples, so it keeps its regressors for a regression.
    """
    if not has_effects(batch) or not (places := by_place(batch)):
        return Cleaned(batch)
    scale, pieces, notes = np.ones(batch.values.shape), [], list[Note]()
    for place, rows in places.items():
        own, scale[rows] = SeriesEffects.of(batch.take(rows), place, prior)
        pieces.append((rows, own))
        notes += [note.moved(rows) for note in _closure_notes(scale[rows] == 0, own.design.grid)]
    typical = _typical(scale, batch)
    scale /= typical
    faint = scale < FAINT
    faint &= (~faint & ~np.isnan(batch.values)).any(axis=1, keepdims=True)
    values = np.where(faint, np.nan, batch.values / np.maximum(scale, FAINT))
    signed, regressors = ~batch.nonnegative[:, None], Regressors()
    if signed.any():
        regressors = {name: np.where(signed, x, np.nan) for name, x in batch.regressors.items()}
    ignored = batch.ignored
    if faint.any():
        ignored = faint if ignored is None else ignored | faint
    rest = replace(batch, values=values, regressors=regressors, ignored=ignored, counts=batch.whole)
    return Cleaned(rest, notes, scale, (Effects(typical, pieces),))


def _typical(scale: Floats, batch: Batch) -> Floats:
    """Each series' mean multiplier of late, in one column, or 1 if it is near that.

    The cleaned series is left with it. An item that is mostly on promotion then keeps its weight
    in its parents, and counts keep the size and the share of zeros that go together.
    """
    length = scale.shape[1]
    recency = np.exp(-np.arange(length)[::-1] / max(length / 4, 12))
    seen = ~np.isnan(batch.values) & (scale > 0)
    means = ((scale * seen) @ recency + 1e-12) / (seen @ recency + 1e-12)
    return np.where(np.abs(np.log(means)) > NEAR_ONE, means, 1.0)[:, None]


def _in_line(fitted: Backfit, covariances: Floats, prior: EffectPrior) -> Floats:
    """The slopes, with zero where one goes the wrong way.

    Demand rises with a price only if the panel shows that clearly, as it may of a rival's price.
    A series needs clear evidence to go against its panel's promotions or calendar.
    """
    slopes, covariances = fitted.estimates.slopes.copy(), covariances.copy()
    signs = np.zeros(len(fitted.features))
    for i, (name, form) in enumerate(fitted.features):
        own = slopes[:, i]
        if form in ("elasticity", "fresh", "bargain"):
            panel = prior.slope(Feature(name, "elasticity"))
            signs[i] = 1 if panel.clear and panel.mean > 0 else -1
            wrong = own * signs[i] < 0
        elif form in ("lift", "loading"):
            wrong = (own * fitted.means[:, i] < 0) & (own**2 < CLEAR**2 * covariances[:, i, i])
        else:
            continue
        # The other slopes made up for this one, so they become what they would be without it.
        gains = covariances[wrong, :, i] / covariances[wrong, i, i, None]
        slopes[wrong] -= gains * slopes[wrong, i, None]
        covariances[wrong] -= gains[:, :, None] * covariances[wrong, i, None]
    return np.where(slopes * signs < 0, 0.0, slopes)


def _with_plain_model(fitted: Backfit, covariances: Floats, slopes: Floats) -> Floats:
    """The slopes, averaged with those of a model that has only a lift or an elasticity for each."""
    extra = np.flatnonzero([own.form in SECONDARY for own in fitted.features])
    if len(extra) == 0:
        return slopes
    among = covariances[:, extra][:, :, extra]
    moves = (covariances[:, :, extra] @ np.linalg.solve(among, slopes[:, extra, None]))[:, :, 0]
    averaged = slopes - PLAIN_SHARE * moves
    return np.where(averaged * slopes > 0, averaged, 0.0)


def _closure_notes(closed: Mask, grid: Grid | None) -> list[Note]:
    """`closed` is series by the periods of the history."""
    if grid is None or not closed.any():
        return []
    days = grid.starts(np.arange(closed.shape[1])) // DAY
    last_year = np.flatnonzero((np.diff(days, prepend=days[0] - 1) > 0) & (days > days[-1] - 365))
    latest = days[::-1][closed[:, ::-1].argmax(axis=1)].astype("M8[D]").astype(str)
    detail = (
        "has been shut on {count} {day|days} of each year, last on {date}, so "
        "{that day is|those days are} planned at zero"
    )
    return noted("closed", detail, closed[:, last_year].sum(axis=1), latest)
