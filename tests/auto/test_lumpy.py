"""Lumpy demand whose mean moves, and changes that come close together."""

import numpy as np
import pytest

import temporal_hts as th
from temporal_hts.models.changes.sizes import _lasting_noise

MONTHS = np.arange(63)


def lumps(mean, count=200, chance=0.6):
    rng = np.random.default_rng(0)
    shape = count, 60
    sizes = mean[:60] / chance * rng.lognormal(-0.08, 0.4, shape)
    return np.rint(sizes * (rng.random(shape) < chance))


def quarter(y):
    return th.Auto(season_length=12).fit(y).forecast(3).mean.sum(axis=-1)


def kinds(y):
    return [note.kind for note in th.Auto(season_length=12).fit(y).remarks]


@pytest.mark.parametrize(
    "mean",
    [
        np.full(63, 100.0),
        100 * 1.35 ** (MONTHS / 12),
        100 * np.exp(0.6 * np.cos(2 * np.pi * (MONTHS - 61) / 12)),
        np.where(MONTHS < 50, 500.0, 100.0),
        np.where(MONTHS % 12 < 6, 100.0, 0.0),
        np.where(MONTHS < 36, 0.0, 100.0),
    ],
    ids=["flat", "growth", "wave", "step", "closed", "launch"],
)
def test_lumpy_demand_is_forecast_at_its_present_mean(mean):
    assert np.median(quarter(lumps(mean))) == pytest.approx(mean[60:].sum(), rel=0.2)


def test_chance_alone_is_seldom_read_as_a_step_or_a_closure():
    notes = th.Auto(season_length=12).fit(lumps(np.full(63, 100.0), 1000)).remarks
    assert sum(len(note.series) for note in notes if note.kind in ("step", "closed")) < 25


def test_ended_siblings_do_not_make_a_few_empty_months_look_like_an_end():
    rng = np.random.default_rng(1)
    ended = lumps(np.full(63, 100.0)) * (MONTHS[:60] < rng.integers(35, 60, (200, 1)))
    steady = np.r_[np.resize([170.0, 0, 150, 180, 0, 0, 0, 160, 170, 160], 57), 0, 0, 0]
    assert quarter(np.vstack([steady, ended]))[0] == pytest.approx(300, rel=0.25)


def test_the_noise_of_sizes_reads_nothing_past_them_in_its_buffer():
    assert _lasting_noise(np.array([1.0, -1, 1, -1, np.nan]), 4) == 2


def test_a_return_does_not_wipe_out_lumpy_sales():
    y = np.tile([200.0, 0, 0, 150, 0, 180, 0], 7)
    assert quarter(np.r_[y, -400]) == pytest.approx(quarter(y), rel=0.15)


def test_a_return_on_opening_does_not_end_a_closed_season():
    y = np.tile([100.0] * 6 + [0] * 6, 4)
    assert quarter(np.r_[y, -50]) == pytest.approx(300, rel=0.1)


def test_the_last_months_stand_after_a_step_and_a_burst():
    y = np.r_[np.tile([48.0, 52, 50], 15), 300, 1700, 1750, 1650, 310, 290, 300]
    assert quarter(y) == pytest.approx(900, rel=0.15)


def test_a_yearly_low_is_no_new_level():
    y = np.tile([400.0, 420, 410, 390, 400, 410, 420, 400, 390, 100, 105, 95], 3)
    assert "step" not in kinds(y) and quarter(y) == pytest.approx(1230, rel=0.1)


def test_stock_outs_that_overlap_in_two_years_are_no_closed_season():
    y = np.random.default_rng(0).poisson(2.0, 600).astype(float)
    y[30:130] = y[250:480] = 0
    assert "closed" not in [note.kind for note in th.Auto(season_length=7).fit(y).remarks]
