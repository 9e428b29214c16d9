"""Estimate each allowed form for a batch, and weigh the forms by AICc."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.models.cycles import LEAST_CYCLES
from temporal_hts.models.decomposition import seasonal_indices, straight_line
from temporal_hts.models.ets.forms import SIMPLE, Form, problem
from temporal_hts.models.ets.kernels import (
    ALPHA,
    BETA,
    GAMMA,
    LEVEL,
    PERFECT,
    PHI,
    SEASON,
    TREND,
    minimise,
    workspace,
)
from temporal_hts.models.ets.runaway import runaway_forms
from temporal_hts.notes import Note, noted
from temporal_hts.panel.batch import Batch

# The likelihood may have several peaks. More starts find higher ones, which forecast no better.
_STARTS = {ALPHA: 0.3, BETA: 0.1, GAMMA: 0.2, PHI: 0.975}
# AICc cannot weigh a trend on fewer points. There a fixed correction lets a clear one through.
_AICC_FROM = 7
_LEAST_WEIGHT = 0.01  # beside the best form's, under which a form is left out of an average
# A damped seasonal form is not fitted if its undamped kin are this far behind in AICc. That spares
# half of those fits, the dearest, and changed the choice for 1 of 3,500 development series.
_HOPELESS = 12.0

Held: TypeAlias = Mapping[int, float | Floats]  # the values that the caller fixed, by slot


class Members(NamedTuple):
    """The forms in use: one or more for each series, whose weights add up to one."""

    rows: Ints
    forms: Ints
    weight: Floats
    theta: Floats
    loss: Floats
    aicc: Floats


class Menu(NamedTuple):
    """The forms asked for and their stand-ins, with a column of facts about each."""

    forms: tuple[Form, ...]
    tier: Ints  # 0 if asked for, and higher for each step down
    parameters: Ints
    relative: Mask
    multiplicative: Mask
    seasonal: Mask
    trended: Mask


@cache
def menu(asked: tuple[Form, ...], period: int, held: frozenset[int]) -> Menu:
    additive = [form.additive() for form in asked]
    plain = [form._replace(season="N") for form in (*asked, *additive)]
    tiers: dict[Form, int] = {}
    for tier, forms in enumerate((asked, additive, plain[: len(asked)], plain, [SIMPLE])):
        tiers |= {
            form: tier for form in forms if form not in tiers and (period > 1 or form.season == "N")
        }
    error, trend, season = np.array(list(tiers)).T
    parameters = np.array([len(form.slots(period, held)) for form in tiers])
    return Menu(
        tuple(tiers),
        np.array(list(tiers.values())),
        parameters,
        error == "M",
        season == "M",
        season != "N",
        trend != "N",
    )


def allowed_forms(
    batch: Batch, forms: Menu, asked: Sequence[Form], held: frozenset[int]
) -> tuple[Mask, list[Note]]:
    """Forms by series: those of the first tier that the series can carry."""
    n, period = batch.observed, batch.season_length
    choice = len(asked) > 1
    constant = (batch.lowest == batch.highest) & (choice or forms.parameters[0] > 0)
    long_enough = n >= forms.parameters[:, None] + np.where(choice & (n >= _AICC_FROM), 3, 1)
    cycles = (n >= LEAST_CYCLES * period) & ((n >= _AICC_FROM) | (not choice))
    long_enough &= ~forms.seasonal[:, None] | cycles | (SEASON in held)
    able = (
        long_enough
        & ~constant
        & (~(forms.relative | forms.multiplicative)[:, None] | (batch.lowest > 0))
    )
    short = ~able.any(axis=0)
    able[forms.forms.index(SIMPLE)] |= short
    tier = np.where(able, forms.tier[:, None], 9).min(axis=0)
    able &= forms.tier[:, None] == tier
    same, flat = constant & (n > 1), "so the forecast is flat"
    too_short = f"has too little history for a trend or a season, {flat}"
    notes = noted("fallback", f"has always had the same value, {flat}", same)
    notes += noted("fallback", too_short, short & ~same)
    additive = "has zeros or negative values, so its season and errors do not grow with its level"
    notes += noted("fallback", additive, ~short & (tier == 1))
    if any(form.season != "N" for form in asked):
        dropped = ~short & ~able[forms.seasonal].any(axis=0) & ((period > 1) | (tier > 0))
        reason = "is too short for a season" if period > 1 else "has no season length"
        notes += noted("fallback", f"{reason}, so no season is estimated from it", dropped)
    else:
        notes += noted("fallback", too_short, ~short & (tier > 1))
    return able, notes


def estimate(
    y: Floats,
    batch: Batch,
    forms: Menu,
    able: Mask,
    held: Held,
    scale: Floats,
    *,
    average: bool,
) -> Members:
    """Fit the scaled series `y` with each form that they are `able` to carry."""
    period, first = batch.season_length, batch.first
    slots = frozenset(held)
    by_length = np.argsort(first, kind="stable")
    width = SEASON + (period if able[forms.seasonal].any() else 1)
    theta, loss = np.zeros((*able.shape, width)), np.full(able.shape, np.inf)
    starts: dict[tuple[str, bool], Floats] = {}
    spaces, able = {}, able.copy()
    last = np.array([form.trend == "Ad" for form in forms.forms]) & forms.seasonal
    for i in np.argsort(last, kind="stable").tolist():
        form = forms.forms[i]
        if last[i]:
            able[i] &= ~_hopeless(form, forms, _aicc(loss, batch.observed, forms, able))
        if not able[i].any():
            continue
        task = problem(form, period, slots)
        if (form.season, False) not in starts:
            starts[form.season, False], starts[form.season, True] = _starts(
                y, first, form.season, task.period, held, scale
            )
        rows = by_length[able[i, by_length]]
        own, losses = starts[form.season, form.trend != "N"][rows], np.empty(len(rows))
        if form.trend != "Ad":
            own[:, PHI] = 1.0
        if (size := (task.period, len(task.free))) not in spaces:
            spaces[size] = workspace(y.shape[1], *size)
        minimise(y, first, rows, own, losses, task, spaces[size])
        theta[i, rows, : own.shape[1]], loss[i, rows] = own, losses
    if BETA not in held:
        theta[:, :, BETA] *= theta[:, :, ALPHA]
    if GAMMA not in held:
        theta[:, :, GAMMA] *= 1 - theta[:, :, ALPHA]
    periods = np.where(forms.seasonal, period, 1)
    able = able & ~runaway_forms(y, first, theta, able, periods, forms.multiplicative)
    loss = np.maximum(loss, PERFECT)
    aicc = _aicc(loss, batch.observed, forms, able)
    if average:
        weight = np.exp(0.5 * (aicc.min(axis=0) - aicc))
        weight[weight < _LEAST_WEIGHT] = 0.0
        rows, chosen = np.nonzero(weight.T)
        weight = weight[chosen, rows]
        weight /= np.bincount(rows, weight)[rows]
    else:
        rows, chosen, weight = np.arange(len(y)), aicc.argmin(axis=0), np.ones(len(y))
    best = theta[chosen, rows]
    return Members(
        np.ascontiguousarray(rows), chosen, weight, best, loss[chosen, rows], aicc[chosen, rows]
    )


def _aicc(loss: Floats, n: Ints, forms: Menu, able: Mask) -> Floats:
    """Forms by series, less a constant. It is infinite where a series cannot carry the form."""
    k = forms.parameters[:, None] + 1
    correction = np.where(n >= _AICC_FROM, 2 * k * (k + 1) / np.maximum(n - k - 1, 0.5), 3 * k)
    aicc = n * np.log(np.maximum(loss, PERFECT)) + 2 * k + correction
    return np.where(able, np.fmin(aicc, 1e300), np.inf)


def _hopeless(damped: Form, forms: Menu, aicc: Floats) -> Mask:
    """The series for which this form's error and season do badly with and without a trend."""
    kin = [damped._replace(trend=trend) for trend in ("N", "A")]
    if not set(kin) <= set(forms.forms):
        return np.zeros(aicc.shape[1], bool)
    own = aicc[[forms.forms.index(form) for form in kin]].min(axis=0)
    best = aicc[[form.trend != "Ad" for form in forms.forms]].min(axis=0)
    return np.asarray(np.isfinite(own) & (own > best + _HOPELESS))


def _starts(
    y: Floats, first: Ints, season: str, period: int, held: Held, scale: Floats
) -> tuple[Floats, Floats]:
    """Starting values without a trend and with one, from a decomposition and a straight line."""
    ratio = season == "M"
    theta = np.zeros((len(y), SEASON + period))
    theta[:, :LEVEL] = [held.get(slot, start) for slot, start in _STARTS.items()]
    if season == "N":
        theta[:, GAMMA] = 0.0
    elif SEASON in held:
        theta[:, SEASON:] = np.asarray(held[SEASON]) / (1 if ratio else scale[:, None])
    else:
        theta[:, SEASON:] = seasonal_indices(y, first, period, multiplicative=ratio)
    indices = np.ascontiguousarray(theta[:, SEASON:])
    mean, intercept, slope = straight_line(y, first, indices, y.shape[1], multiplicative=ratio)
    flat = theta.copy()
    flat[:, BETA], flat[:, LEVEL] = 0.0, held[LEVEL] / scale if LEVEL in held else mean
    theta[:, LEVEL] = flat[:, LEVEL] if LEVEL in held else intercept
    theta[:, TREND] = held[TREND] / scale if TREND in held else slope
    return flat, theta
