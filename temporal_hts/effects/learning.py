"""Learn the prior of effects from a panel.

The calendar is read from an index of all the series together. A shock that hits them all on one
day is then noise in that index, and is not mistaken for evidence however many series there are.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats
from temporal_hts.compute.threads import blocks, each
from temporal_hts.effects.backfitting import SCALES, backfit, calendar_multipliers
from temporal_hts.effects.design import Design, by_place, given_regressors
from temporal_hts.effects.estimation import Sample, fit, shut_periods, shut_terms, term_prior
from temporal_hts.effects.features import Feature, Reading
from temporal_hts.effects.prior import EffectPrior, PanelCalendar, centre_of
from temporal_hts.effects.siblings import SlopePrior, groups_of
from temporal_hts.effects.terms import Terms
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.effects import (
    FAMILY_SERIES,
    LEAST_INDEX_SERIES,
    MOST_SAY,
    SLOPE_SCALES,
    START_SHARE,
    WIDEST_SHOCK,
)

_INDEX_ROUNDS = 20
_MOST_FOR_WEIGHTS = 200  # series
_UNKNOWN = np.array([[0.0], [np.inf]])  # a slope and its variance

Result = TypeVar("Result")


def _in_blocks(batch: Batch, work: Callable[[Batch], Result]) -> list[Result]:
    return each(lambda rows: work(batch.take(rows)), blocks(len(batch), batch.values.size))


def _against_level(batch: Batch, place: str, prior: EffectPrior) -> tuple[Floats, Floats]:
    """Demand over its mean without the calendar's terms, and the precision of that ratio."""
    design = Design.of(batch, place, prior)
    sample, rounds = (
        Sample.of(batch, design),
        5 if design.regressors or design.occasions.local else 2,
    )
    sample = sample._replace(settings=sample.settings._replace(rounds=rounds))
    found = fit(batch, design, sample, prior, Terms.none()).estimates
    return found.ratios, found.weights


class _Own(NamedTuple):
    """What some series show by themselves, with their priors taken out.

    Attributes:
        slopes: For each feature, a row of the series' estimates and a row of their variances.
        effects, variances: Series by terms.
    """

    slopes: dict[Feature, Floats]
    effects: Floats
    variances: Floats

    @classmethod
    def of(cls, batch: Batch, place: str, prior: EffectPrior, shocks: Floats) -> "_Own":
        """`shocks` are the multipliers that hit the whole panel, and that no term explains."""
        design = Design.of(batch, place, prior)
        sample, terms = Sample.of(batch, design), design.terms()
        np.divide(sample.values, shocks, out=sample.values)
        shut = shut_terms(batch.values > 0, design)
        sample.values[shut_periods(shut, terms, design.length)] = np.nan
        fitted = fit(batch, design, sample, prior, terms)
        found, posterior = fitted.estimates, np.diagonal(fitted.covariances, axis1=1, axis2=2)
        precisions = 1 / posterior - 1 / found.prior_variances
        variances = 1 / np.where(precisions > 1e-7 / found.prior_variances, precisions, np.nan)
        own = fitted.means + (found.slopes - fitted.means) / posterior * variances
        pairs = np.array([np.nan_to_num(own), np.nan_to_num(variances, nan=np.inf)])
        slopes = {feature: pairs[:, :, i] for i, feature in enumerate(fitted.features)}
        return cls(slopes, found.own_effects, found.own_variances)


def learn_effects(batch: Batch) -> EffectPrior:
    """The prior that a batch of series gives, once their returns are netted."""
    places = by_place(batch)
    if not places:
        return EffectPrior()
    demand = batch.take(batch.nonnegative)
    readings = {
        name: Reading.of(name, x, batch.grid) for name, x in given_regressors(demand).items()
    }
    calendars, fitted_rows, fits = {}, [], list[_Own]()
    for place, rows in places.items():
        own, prior = batch.take(rows), EffectPrior(readings)
        design, shocks = Design.of(own.take(slice(1)), place, prior), np.ones(batch.values.shape[1])
        if design.grid is not None and len(own) >= LEAST_INDEX_SERIES:
            calendar, shocks = _panel_calendar(own, design, prior)
            prior = EffectPrior(readings, calendars={(design.grid.frequency.name, place): calendar})
        elif not (readings or design.occasions.local):
            continue
        found = _in_blocks(own, partial(_Own.of, place=place, prior=prior, shocks=shocks))
        for key, calendar in prior.calendars.items():
            weights = _departures(found, design.terms(), calendar.weights)
            calendars[key] = replace(calendar, weights=weights)
        fitted_rows += rows.tolist()
        fits += found
    keys = batch.keys.iloc[batch.ids[fitted_rows]]
    return EffectPrior(readings, _slope_priors(keys, fits), calendars)


def _panel_calendar(
    batch: Batch, design: Design, prior: EffectPrior
) -> tuple[PanelCalendar, Floats]:
    """The terms of the panel's index, and the shocks that they leave in it."""
    terms, length = design.terms(), design.length
    pieces = _in_blocks(batch, partial(_against_level, place=design.place, prior=prior))
    says = np.concatenate([weights.max(axis=1) for _, weights in pieces])
    blank = PanelCalendar.blank(terms)
    if not says.any():
        return blank, np.ones(length)
    most, index, total = MOST_SAY * np.median(says[says > 0]), np.zeros(length), np.zeros(length)
    for ratios, weights in pieces:
        weights *= most / np.maximum(weights.max(axis=1, keepdims=True), most)
        index, total = index + (weights * ratios).sum(axis=0), total + weights.sum(axis=0)
    index /= np.where(total > 0, total, np.nan)
    settings = Sample.of(batch.take(slice(1)), design).settings
    shut = shut_terms((batch.values > 0).sum(axis=0, keepdims=True) > 0, design)
    index[shut_periods(shut, terms, length)[0]] = np.nan
    trust = np.minimum(2 * total / np.median(total[total > 0]), 1)
    found = backfit(
        index[None],
        trust,
        np.empty((1, 0, length)),
        (np.empty(0), np.empty(0)),
        terms.arrays,
        term_prior(terms, blank.weights),
        settings._replace(rounds=_INDEX_ROUNDS, sweeps=_INDEX_ROUNDS),
    )
    pattern = calendar_multipliers(found.effects, terms.arrays, length, design.additive)[0]
    shocks = np.clip(found.ratios[0] / pattern, 1 / WIDEST_SHOCK, WIDEST_SHOCK)
    calendar = replace(
        blank,
        effects=design.shared(found.effects)[0],
        variances=found.own_variances[0],
        shut=shut[0],
    )
    return calendar, shocks


def _departures(fits: list[_Own], terms: Terms, start: Floats) -> Floats:
    """For each term, the weights of the sizes by which series depart from the panel, by EM."""
    effects = np.concatenate([own.effects for own in fits])[:_MOST_FOR_WEIGHTS].copy()
    variances = np.concatenate([own.variances for own in fits])[:_MOST_FOR_WEIGHTS].copy()
    known = np.isfinite(variances)
    spreads = np.where(known, variances, 1.0).T[:, :, None] + SCALES**2
    occurrences = np.bincount(terms.owners, terms.closes, len(terms.names))[:, None, None]
    freedom = term_prior(terms, start).degrees[:, None, None] * np.maximum(occurrences, 1)
    misses = (freedom + 1) * np.log1p(effects.T[:, :, None] ** 2 / spreads / freedom)
    scores = -(misses + np.log(spreads)) / 2
    likelihoods = np.exp(scores - scores.max(axis=2, keepdims=True)).astype(np.float32)
    members = 1.0 * (terms.families == np.unique(terms.families)[:, None])
    family = np.unique(terms.families, return_inverse=True)[1]
    weights, counts = start, known.sum(axis=0)[:, None]
    for _ in range(20):
        totals = likelihoods @ weights[:, :, None].astype(np.float32)
        shown = weights * ((known.T[:, None] / (totals.mT + 1e-30)) @ likelihoods)[:, 0]
        usual = ((members @ shown)[family] + FAMILY_SERIES * start) / (
            (members @ counts)[family] + FAMILY_SERIES
        )
        weights = (shown + FAMILY_SERIES * usual) / (counts + FAMILY_SERIES)
    return np.asarray(weights + START_SHARE * (start - weights))


def _slope_priors(keys: pd.DataFrame, fits: list[_Own]) -> dict[Feature, SlopePrior]:
    """`keys` has a row for each series of the `fits`."""
    features = dict.fromkeys(feature for own in fits for feature in own.slopes)
    groups, priors = groups_of(keys) if features else {}, {}
    for feature in features:
        slopes, variances = np.hstack(
            [own.slopes.get(feature, _UNKNOWN.repeat(len(own.effects), axis=1)) for own in fits]
        )
        priors[feature] = SlopePrior.of(
            slopes, variances, groups, centre_of(feature), SLOPE_SCALES[feature.form]
        )
    return priors
