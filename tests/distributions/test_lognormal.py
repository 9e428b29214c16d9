import numpy as np
import pytest
from scipy import stats

import temporal_hts as th
from temporal_hts.distributions.lognormal import ShiftedLognormal


@pytest.mark.parametrize("shape", [(1, 1, 50), (40, 1, 50), (40, 3, 50)])
def test_it_equals_the_quantiles_of_a_lognormal_with_a_chance_of_zero(shape):
    rng = np.random.default_rng(0)
    normal, width = rng.normal(0, 1.8, shape), rng.uniform(0.01, 3, (40, 3))
    mean, chance = rng.lognormal(2, 2, (40, 3)), rng.choice([0, 0.01, 0.4, 0.99, 1], (40, 3))
    none, counts = np.zeros((40, 3)), np.arange(40) < 10
    values = ShiftedLognormal.of(mean, mean, width, none, chance, none, counts).at(normal)
    with np.errstate(divide="ignore"):
        above = stats.norm.sf(normal) / chance[..., None]
    law = stats.lognorm(width[..., None], scale=(mean * np.exp(-(width**2) / 2))[..., None])
    expected = np.where(above < 1, law.isf(np.minimum(above, 1)), 0)
    expected[counts] = expected[counts].round()
    np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-9)


def test_quantiles_of_counts_that_may_be_negative_are_ordered():
    values = np.random.default_rng(1).poisson(0.3, (8, 36)) * np.arange(1, 9)[:, None]
    plan = th.forecast(values, 6, nonnegative=False, quantiles=[0.1, 0.5, 0.9]).to_frame()
    assert (np.diff(plan[["q0.1", "q0.5", "q0.9"]], axis=1) >= 0).all()
