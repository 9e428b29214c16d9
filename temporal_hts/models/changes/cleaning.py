"""A history with its passing shocks set aside, and its steps taken out."""

from dataclasses import replace
from itertools import product

import numpy as np

from temporal_hts.arrays import Mask
from temporal_hts.models.changes.notes import dated_note
from temporal_hts.models.changes.shocks import Shocks, find_shocks
from temporal_hts.models.changes.sizes import size_steps
from temporal_hts.models.changes.steps import Steps, at_present_level, find_steps
from temporal_hts.models.changes.view import views
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Batch


def find_changes(batch: Batch, wanted: Mask, least_step: float) -> tuple[Shocks, Steps]:
    """The shocks of the `wanted` series, and their steps of `least_step` times or more.

    A series with a regressor that moves is left alone, since that may be the cause.
    """
    wanted = wanted & batch.nonnegative
    for x in batch.regressors.values():
        wanted = wanted & ~(np.fmax.reduce(x, axis=1) > np.fmin.reduce(x, axis=1))
    none = np.empty(0, np.int64)
    shocks, steps = (
        [Shocks(none, none, none, none > 0)],
        [Steps(none, none, none, np.empty(0), none > 0)],
    )
    lumpy = wanted & (batch.lowest == 0)
    for view in views(batch, wanted, least_step):
        passing, covered = find_shocks(batch.values, view)
        shocks.append(passing)
        steps.append(find_steps(batch.values, view, covered, least_step))
        lumpy[steps[-1].rows] = lumpy[passing.rows] = False
    for view in views(batch, lumpy, least_step, of_sizes=True):
        steps.append(size_steps(batch.values, view, least_step))
    return (
        Shocks(*map(np.concatenate, zip(*shocks, strict=True))),
        Steps(*map(np.concatenate, zip(*steps, strict=True))),
    )


def without_changes(batch: Batch, wanted: Mask, least_step: float, *, shocks: bool) -> Cleaned:
    """Bring what came before each step to the present level, and set `shocks` aside if asked."""
    passing, steps = find_changes(batch, wanted, least_step)
    if len(steps.rows) + shocks * len(passing.rows) == 0:
        return Cleaned(batch)
    values, scale = at_present_level(batch.values, steps)
    notes = _step_notes(batch, steps)
    if shocks:
        notes += _shock_notes(batch, passing, ~np.isnan(values[passing.rows, passing.starts]))
        for row, start, stop in zip(*passing[:3], strict=True):
            values[row, start:stop] = np.nan
    return Cleaned(replace(batch, values=values), notes, scale if len(steps.rows) else None)


def _step_notes(batch: Batch, steps: Steps) -> list[Note]:
    percent, same = np.rint(100 * np.abs(steps.ratios - 1)), steps.ratios == 1
    detail = "has been ordered in other lots since {date}, and what came before is set aside"
    notes = dated_note(batch, "step", detail, steps.rows[same], steps.starts[same])
    for rose, restarts in product((True, False), repeat=2):
        own = ((steps.ratios > 1) == rose) & (steps.restarts == restarts) & ~same
        detail = (
            f"demand {'rose' if rose else 'fell'} by {{count}}% from {{date}}, and what came "
            f"before is {'set aside' if restarts else 'scaled to match'}"
        )
        rows, starts = steps.rows[own], steps.starts[own]
        notes += dated_note(batch, "step", detail, rows, starts, None, percent[own])
    return notes


def _shock_notes(batch: Batch, shocks: Shocks, in_use: Mask) -> list[Note]:
    notes = []
    for burst, name in ((False, "slump"), (True, "burst")):
        rows, starts, stops = (x[in_use & (shocks.bursts == burst)] for x in shocks[:3])
        detail = f"a one-off {name} is set aside: {{date}}"
        notes += dated_note(batch, "shock", detail, rows, starts, stops - 1)
    return notes
