"""What happened in the last few periods of a steady history."""

import numpy as np
import pandas as pd
import pytest
from making import ahead, counts, noisy, table

import temporal_hts as th

LENGTHS = {"MS": 48, "W": 160, "D": 500}


def planned(freq, last, seed=0):
    """The mean plan of a seller of 100 whose `last` periods were these multiples of that."""
    mean = np.full(LENGTHS[freq], 100.0)
    mean[-len(last) :] *= last
    dates = pd.date_range("2020-03-01", periods=len(mean) + 8, freq=freq)
    return ahead(dates, counts(noisy(mean, 0.08, seed), seed)).mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("freq", "last"),
    [
        ("MS", [0, 0, 3]),
        ("MS", [3, 0.2, 0.2]),
        ("MS", [0] * 14 + [1] * 3),
        ("W", [0, 0, 0, 4]),
        ("W", [3, 0.2, 0.2]),
        ("W", [0, 0, 0, 1]),
        ("D", [0] * 30 + [1] * 4),
        ("D", [4] * 7 + [1] * 2),
        ("D", [0] * 4 + [5]),
    ],
)
def test_a_backlog_a_stockpile_or_what_is_just_over_leaves_the_level(freq, last, seed):
    assert planned(freq, last, seed) == pytest.approx(100, rel=0.12)


@pytest.mark.parametrize(
    ("freq", "last", "level"),
    [
        ("MS", [5, 0.05, 0.05, 0.05, 0.05], 5),
        ("MS", [0, 0, 3, 3, 3], 300),
        ("W", [0.2] * 5, 20),
        ("D", [3] * 28, 300),
    ],
)
def test_a_change_that_has_held_is_followed(freq, last, level):
    assert level / 2 < planned(freq, last) < 1.2 * level + 20


def test_two_weeks_of_a_promotion_are_no_step():
    assert max(planned("W", [3, 3], seed) for seed in range(4)) < 150


def test_a_peak_and_its_lull_that_come_each_year_are_the_season():
    season = np.tile([1] * 10 + [2.5, 0.3], 2)
    fitted = th.Auto().fit(table(counts(200 * season)))
    assert "shock" not in set(fitted.notes["note"])
    assert fitted.forecast(12).mean.ravel()[10] > 400
