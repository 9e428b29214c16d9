"""The drift and the yearly wave of lumpy weeks and months, which the sparse model lacks."""

import numpy as np

from temporal_hts.arrays import Mask
from temporal_hts.auto.history.closures import divided, every
from temporal_hts.models.changes.sizes import size_trends, year_wave
from temporal_hts.models.changes.view import views
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import week_and_year
from temporal_hts.models.intermittent.classes import INTERVAL_CUT, Demands
from temporal_hts.panel.batch import Batch
from temporal_hts.tuning.history import BRISK, LEAST_SIZE_MOVE


def at_present_size(batch: Batch, wanted: Mask) -> Cleaned:
    """Divide both out of the `wanted` series. In forecasts the wave goes on, the drift not."""
    week, year = week_and_year(batch.season_length)
    wanted = wanted & batch.nonnegative & (batch.lowest == 0)
    if week > 1 or year < 4 or batch.regressors or not wanted.any():
        return Cleaned(batch)
    demands = Demands(batch.values[wanted])
    slow = batch.whole[wanted] & (demands.total < BRISK * demands.periods)
    wanted[wanted] = (demands.interval >= INTERVAL_CUT) & ~slow
    view = next(views(batch, wanted, 1.0, of_sizes=True), None)
    if view is None:
        return Cleaned(batch)
    drift, wave = size_trends(view)
    length, size = batch.values.shape[1], round(year)
    ages = (length - batch.first[view.rows]) / year
    drift = drift * (np.abs(drift) * ages[:, None] / 2 > LEAST_SIZE_MOVE)
    wave = wave * (np.hypot(*wave.T) > LEAST_SIZE_MOVE)[:, None]
    moves = drift.any(axis=1) | wave.any(axis=1)
    if not moves.any():
        return Cleaned(batch)
    rows, years = view.rows[moves], np.arange(length) / year
    past = np.exp(drift[moves] * (years - years[-1]) + wave[moves] @ year_wave(years))
    ratios = np.exp(wave[moves] @ year_wave(np.arange(size) / size))
    return divided(batch, rows, batch.values[rows], past, ratios, every(year))
