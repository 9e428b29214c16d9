import numpy as np

import temporal_hts as th


def test_deviations_of_a_long_horizon_follow_those_of_a_random_walk():
    walk = np.random.default_rng(0).normal(size=200).cumsum()
    deviations = th.Naive().fit(walk).forecast(6000).distribution.deviations()[0]
    ratios = deviations / (deviations[0] * np.sqrt(np.arange(1, 6001)))
    np.testing.assert_allclose(ratios[:1023], 1)
    np.testing.assert_allclose(ratios, 1, atol=0.06)
