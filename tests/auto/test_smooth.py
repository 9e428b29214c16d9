"""The smooth models: their place in a plan, and limits that no benchmark's data reaches."""

import numpy as np
import pytest
from making import counts, table

import temporal_hts as th
from temporal_hts.multilevel.thief import THieFFit


@pytest.mark.parametrize(("freq", "length"), [("h", 900), ("D", 1200), ("W", 200), ("MS", 60)])
def test_a_plan_of_several_levels_reconciles_once(freq, length, monkeypatch):
    sales = table(counts([100] * length), freq)
    monkeypatch.setattr(THieFFit, "predict", lambda *_: pytest.fail("a level was reconciled"))
    assert th.forecast(sales, 48).to_frame()["level"].nunique() > 1


def test_a_first_few_periods_that_line_up_set_no_drift():
    assert np.ptp(th.Drift().fit([2, 10, 19, 30]).forecast(24).mean) == 0
    assert np.ptp(th.Drift().fit([2, 10, 19, 30, 41]).forecast(24).mean) > 100


def test_one_odd_window_moves_the_ranges_only_so_far():
    noisy = np.random.default_rng(0).normal(100, 10, (40, 48))
    late = np.arange(48) >= 36
    calmed, woken = (np.where(calm, 100.0, noisy) for calm in (late, ~late))
    widths = [th.Auto(season_length=12).fit(y).model.pool.width for y in (calmed, woken)]
    assert 0.5 < widths[0] < 1 < widths[1] < 2
