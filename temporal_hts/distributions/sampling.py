"""The one sampler, and the checks on what it is asked for."""

from collections.abc import Iterable

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.distributions.marginals import Marginals
from temporal_hts.errors import InputError, check_between, check_count
from temporal_hts.typing import Seed

MAX_PATHS = 100_000


def draw(mean: Floats, deviation: Floats, errors: Floats, marginals: Marginals) -> Floats:
    """Paths as series by steps by columns, from normal `errors` that have this `deviation`.

    Each value is that of its own marginal distribution at the score that its error drew (a
    Gaussian copula), so the paths keep the errors' ties between steps and between series.
    """
    return marginals.values(mean, deviation, as_scores(errors, deviation))


def as_scores(errors: Floats, deviation: Floats) -> Floats:
    """Errors, or their loadings, in units of their deviation."""
    return np.asarray(errors / np.where(deviation > 0, deviation, 1.0)[:, :, None])


def check_quantiles(quantiles: float | Iterable[float]) -> list[float]:
    checked = [
        check_between("A quantile", q, 0, 1)
        for q in np.atleast_1d(np.array(quantiles, object)).ravel()
    ]
    if any(q in (0, 1) for q in checked):
        raise InputError("A quantile must lie strictly between 0 and 1")
    return checked


def generator(seed: Seed) -> np.random.Generator:
    if isinstance(seed, np.random.Generator):
        return seed
    return np.random.default_rng(0 if seed is None else check_count("seed", seed, least=0))
