"""The one reading of each history, which every level, parent and entry point then uses."""

from dataclasses import replace
from functools import partial

import numpy as np

from temporal_hts.auto.history.absences import after_absence
from temporal_hts.auto.history.closures import (
    OpenSeasons,
    without_closed_weekdays,
    without_empty_seasons,
)
from temporal_hts.auto.history.episodes import without_latest_episode
from temporal_hts.auto.history.gross_errors import without_gross_errors
from temporal_hts.auto.history.life import after_pilot, chance_alive, endings, from_launch, lives_of
from temporal_hts.auto.history.lumps import at_present_size
from temporal_hts.auto.history.returns import net_returns
from temporal_hts.auto.history.rhythms import in_rhythm
from temporal_hts.auto.routing import ClassifiedFit
from temporal_hts.models.changes.cleaning import without_changes
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.intermittent.sparse import SparseFit, SparsePrior
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import LEAST_STEP


def read_history(
    batch: Batch, pool: SparsePrior | None = None, *, standing_orders: bool = True
) -> Cleaned:
    """Set aside what is no guide to the future, and bring the rest to the present level.

    Each reading rests on those before it. A winter without sales is no end once the season is
    known to close, and the zeros before a launch are no step. `pool` is for the ended series.
    """
    unrecorded = np.isnan(batch.values)
    if batch.ignored is not None:
        unrecorded &= ~batch.ignored

    cleaned = net_returns(batch).then(without_latest_episode)
    cleaned = cleaned.then(without_gross_errors).then(without_closed_weekdays)
    cleaned = cleaned.then(in_rhythm if standing_orders else Cleaned)
    seasons = OpenSeasons(cleaned.batch)
    cleaned = cleaned.then(seasons.alone).then(
        without_empty_seasons if standing_orders else Cleaned
    )
    cleaned = cleaned.then(from_launch).then(after_pilot).then(after_absence)
    ended, since, notes = endings(cleaned.batch, unrecorded)
    cleaned = cleaned.then(
        partial(without_changes, wanted=~ended, least_step=LEAST_STEP, shocks=True)
    ).then(seasons.flattened)
    cleaned = cleaned.then(partial(at_present_size, wanted=~ended))

    settled = None
    if ended.any():
        silent = batch.take(ended).holding(np.where(since, 0.0, cleaned.batch.values[ended]))
        fit = SparseFit(silent, pool or SparsePrior(), chance_alive(silent.values))
        settled = ended, ClassifiedFit(fit, silent)
    return replace(
        cleaned,
        notes=[*cleaned.notes, *notes],
        for_parents=lives_of(cleaned.batch, ended),
        settled=settled,
    )
