"""Estimate the effects on some series of one country, given a prior."""

from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.calendar.frequency import DAY, MONDAY, YEAR
from temporal_hts.effects.backfitting import Estimates, Settings, TermPrior, backfit
from temporal_hts.effects.closures import find_shut, without_silences
from temporal_hts.effects.design import Design
from temporal_hts.effects.features import Feature
from temporal_hts.effects.prior import EffectPrior
from temporal_hts.effects.siblings import groups_of
from temporal_hts.effects.terms import (
    DATE,
    DATE_SPAN,
    DAY_OFF,
    EVENT,
    FAMILIES,
    HOLIDAY,
    NEAR,
    Terms,
    in_months,
)
from temporal_hts.models.cycles import CYCLES
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.effects import (
    LEAST_OWN_DATES,
    LEAST_SILENCE,
    SHUT_DATE,
    SHUT_HOLIDAY,
    SILENT_DAYS,
    WINDOW_DAYS,
    WINDOW_PERIODS,
    WINDOW_WEEKS,
)


class Sample(NamedTuple):
    """Series as backfitting takes them."""

    values: Floats
    settings: Settings

    @classmethod
    def of(cls, batch: Batch, design: Design) -> "Sample":
        length, season, seconds = design.length, batch.season_length, _period_seconds(batch)
        short, cycle = CYCLES.get(season, (season, season))
        if seconds < DAY and length >= 3 * cycle:  # the hours of the week
            short = round(cycle)
        window = float(WINDOW_WEEKS if seconds < 20 * DAY else WINDOW_PERIODS)
        if seconds < 2 * DAY:
            window = WINDOW_DAYS * DAY / seconds
        rounds, sweeps = (6, 4) if design.regressors or design.occasions.local else (4, 3)
        if design.grid is not None and (design.additive or in_months(design.grid)):
            rounds, sweeps = rounds + 3, sweeps + 3  # their terms overlap, and settle slowly
        values = without_silences(
            batch.values, max(round(SILENT_DAYS * DAY / seconds), LEAST_SILENCE)
        )
        settings = Settings(short, window, design.additive, rounds, sweeps)
        return cls(np.maximum(values, 0, out=values), settings)


def _period_seconds(batch: Batch) -> float:
    """The length of a period. Without dates the season suggests it, and else it is a month."""
    if batch.grid is not None and batch.grid.dated:
        return batch.grid.frequency.seconds * batch.factor
    if batch.season_length not in CYCLES:
        return YEAR / 12
    season, cycle = CYCLES[batch.season_length]
    return YEAR / cycle if season <= 7 else DAY / season


class Backfit(NamedTuple):
    """The estimates, with the features that the slopes are of and their priors' means."""

    features: dict[Feature, Floats]
    means: Floats
    estimates: Estimates

    @property
    def covariances(self) -> Floats:
        """Those of the slopes' posterior: series by features by features."""
        found = self.estimates
        diagonal = 1 / found.prior_variances + 1e-9 * np.diagonal(
            found.precisions, axis1=1, axis2=2
        )
        whole = found.precisions + diagonal[:, :, None] * np.eye(len(self.features))
        return np.asarray(np.linalg.inv(whole))


def fit(batch: Batch, design: Design, sample: Sample, prior: EffectPrior, terms: Terms) -> Backfit:
    features, count = design.features(batch.regressors), len(batch)
    priors = [prior.slope(feature) for feature in features]
    groups = groups_of(design.keys) if any(own.offsets for own in priors) else {}
    means = np.empty((count, len(features)))
    stacked = np.empty((count, len(features), design.length))
    for i, x in enumerate(features.values()):
        seen = np.count_nonzero((x != 0) & ~np.isnan(sample.values), axis=1)
        stacked[:, i], means[:, i] = x, priors[i].means(groups, seen)
    estimates = backfit(
        sample.values,
        np.ones(design.length),
        stacked,
        (means, np.array([own.variance for own in priors])),
        terms.arrays,
        term_prior(terms, design.panel_calendar(terms).weights, in_panel=design.panel is not None),
        sample.settings,
    )
    return Backfit(features, means, estimates)


def term_prior(terms: Terms, weights: Floats, *, in_panel: bool = False) -> TermPrior:
    """A series `in_panel` starts from its panel's effects, so these are of its departures."""
    least = np.array([family.least for family in FAMILIES])[terms.families]
    degrees = np.array([family.degrees for family in FAMILIES])[terms.families]
    if in_panel:
        least[terms.of_family(DATE, DATE_SPAN)] = LEAST_OWN_DATES
    return TermPrior(terms.families, least, degrees, np.ascontiguousarray(weights))


def shut_terms(selling: Mask, design: Design) -> Mask:
    """Series by terms: the holidays and dates on which each is always shut.

    A day without a record counts as shut, since most shops record nothing then.
    """
    terms, grid = design.terms(), design.grid
    shut = np.zeros((len(selling), len(terms.names)), bool)
    if grid is None or grid.frequency.seconds >= 2 * DAY:
        return shut
    days = grid.starts(np.arange(design.length)) // DAY
    firsts = np.flatnonzero(np.diff(days, prepend=days[0] - 1))
    day = np.unique(days, return_inverse=True)[1]
    if len(firsts) < len(days):
        selling = np.logical_or.reduceat(selling, firsts, axis=1)
    ordinary = np.ones(len(firsts), bool)
    ordinary[day[terms.periods[terms.of_family(DAY_OFF, EVENT)[terms.owners]]]] = False
    kinds = [terms.of_family(EVENT, HOLIDAY), terms.of_family(DATE, NEAR)]
    limits = np.select(kinds, [SHUT_HOLIDAY, SHUT_DATE], 0.0)
    entries = terms.edges, day[terms.periods], terms.shares, terms.closes
    weekdays = (days[firsts] - MONDAY) % 7
    find_shut(selling, weekdays, ordinary, entries, limits, design.panel_calendar(terms).shut, shut)
    return shut


def shut_periods(shut: Mask, terms: Terms, length: int) -> Mask:
    """Series by periods."""
    periods = np.zeros((len(shut), length), bool)
    for term in np.flatnonzero(shut.any(axis=0)):
        own = terms.periods[terms.edges[term] : terms.edges[term + 1]]
        periods[np.ix_(shut[:, term], own)] = True
    return periods
