"""Error measures on arrays whose last axis is time. Each returns a number for each series.

A period in which `y` is NaN is left out. Where a scale is zero the measure is NaN, never infinite,
and a `DataWarning` says for how many series. For one figure over many series, as papers report
WAPE and the quantile losses, flatten the arrays.

Examples:
    >>> th.metrics.wape([[10, 30], [1, 1]], [[12, 28], [0, 1]])
    array([0.1, 0.5])
"""

import warnings
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from temporal_hts.arrays import Array, Floats
from temporal_hts.errors import DataWarning, InputError, check_between, check_count
from temporal_hts.panel.layout import as_floats

__all__ = [
    "bias",
    "coverage",
    "crps",
    "cumulative_error",
    "energy_score",
    "from_first_sale",
    "mae",
    "mase",
    "naive_scales",
    "pinball",
    "relative_mae",
    "rmse",
    "rmsse",
    "scaled_crps",
    "smape",
    "variogram_score",
    "wape",
    "weighted_quantile_loss",
    "wrmsse",
]

LEAST_QUANTILES = 3  # for CRPS. Two only say how well one interval did.
_MOST_PAIRS = 10_000  # in a variogram score, past which it is estimated from so many


def mae(y: ArrayLike, forecast: ArrayLike) -> Floats:
    """Mean absolute error.

    Examples:
        >>> print(th.metrics.mae([10, 20], [13, 19]))
        2.0
    """
    return known_mean(np.abs(_errors(y, forecast)))


def rmse(y: ArrayLike, forecast: ArrayLike) -> Floats:
    """Root mean squared error.

    Examples:
        >>> print(th.metrics.rmse([10, 20], [13, 17]))
        3.0
    """
    return np.sqrt(known_mean(_errors(y, forecast) ** 2))


def bias(y: ArrayLike, forecast: ArrayLike) -> Floats:
    """Mean of the forecast less the outcome: positive if forecasts were too high.

    Examples:
        >>> print(th.metrics.bias([10, 20], [13, 19]))
        1.0
    """
    return known_mean(_errors(y, forecast))


def cumulative_error(y: ArrayLike, forecast: ArrayLike) -> Floats:
    """The absolute error of the total. Unlike MAE, it does not favour zero for sparse demand.

    Examples:
        >>> print(th.metrics.cumulative_error([0, 0, 3], [1, 1, 1]))
        0.0
    """
    errors = _errors(y, forecast)
    return np.abs(known_mean(errors)) * (~np.isnan(errors)).sum(axis=-1)


def smape(y: ArrayLike, forecast: ArrayLike) -> Floats:
    """Mean of `200 |y - f| / (|y| + |f|)`, which is zero where both are.

    Examples:
        >>> print(th.metrics.smape([0, 30], [0, 10]))
        50.0
    """
    errors = np.abs(_errors(y, forecast))
    size = np.abs(_array(y, "y")) + np.abs(_array(forecast, "forecast"))
    return known_mean(200 * errors / np.where(size > 0, size, 1.0))


def wape(y: ArrayLike, forecast: ArrayLike) -> Floats:
    """The absolute errors as a share of the outcomes.

    Examples:
        >>> print(th.metrics.wape([10, 30], [12, 28]))
        0.1
    """
    return _scaled(mae(y, forecast), _size(y))


def mase(y: ArrayLike, forecast: ArrayLike, history: ArrayLike, season_length: int = 1) -> Floats:
    """MAE over that of the seasonal naive method on `history` (Hyndman and Koehler, 2006).

    Examples:
        >>> print(th.metrics.mase([10, 20], [13, 19], history=[2, 6, 10]))
        0.5
    """
    return _scaled(mae(y, forecast), naive_scales(history, season_length)[0])


def rmsse(y: ArrayLike, forecast: ArrayLike, history: ArrayLike, season_length: int = 1) -> Floats:
    """RMSE over that of the seasonal naive method on `history`.

    Examples:
        >>> print(th.metrics.rmsse([10, 20], [13, 17], history=[2, 6, 10]))
        0.75
    """
    return _scaled(rmse(y, forecast), naive_scales(history, season_length)[1])


def wrmsse(y: ArrayLike, forecast: ArrayLike, history: ArrayLike, weights: ArrayLike) -> float:
    """M5's measure for one level of a structure: the series' RMSSE, averaged with `weights`.

    The scale is at lag 1, from each series' first sale. M5's score is the mean over its levels.

    Examples:
        >>> th.metrics.wrmsse([[5], [5]], [[6], [5]], [[1, 3], [1, 3]], weights=[3, 1])
        0.375
    """
    errors, shares = rmsse(y, forecast, from_first_sale(history)), _array(weights, "weights")
    if shares.shape != errors.shape or not (shares >= 0).all():
        raise InputError(f"weights must be {errors.size:,} numbers, none missing or negative")
    return float(known_mean(errors.ravel(), weights=shares.ravel()))


def relative_mae(y: ArrayLike, forecast: ArrayLike, benchmark: ArrayLike) -> Floats:
    """MAE over that of a benchmark's forecasts.

    Examples:
        >>> print(th.metrics.relative_mae([10, 20], [13, 19], benchmark=[14, 16]))
        0.5
    """
    return _scaled(mae(y, forecast), mae(y, benchmark))


def pinball(y: ArrayLike, forecast: ArrayLike, quantile: float) -> Floats:
    """Mean pinball loss of a forecast of one quantile.

    Examples:
        >>> print(th.metrics.pinball([10], [6], 0.75))
        3.0
    """
    errors, quantile = _errors(y, forecast), check_between("quantile", quantile, 0, 1)
    return known_mean(np.maximum(-quantile * errors, (1 - quantile) * errors))


def weighted_quantile_loss(y: ArrayLike, quantiles: Mapping[float, ArrayLike]) -> Floats:
    """Twice the mean pinball loss of some quantiles, by probability, as a share of the outcomes.

    Examples:
        >>> print(th.metrics.weighted_quantile_loss([10], {0.25: [6], 0.75: [14]}))
        0.2
    """
    if not quantiles:
        raise InputError("quantiles is empty")
    losses = [pinball(y, forecast, q) for q, forecast in quantiles.items()]
    return _scaled(2 * np.mean(losses, axis=0), _size(y))


def crps(y: ArrayLike, paths: ArrayLike | Mapping[float, ArrayLike]) -> Floats:
    """Mean continuous ranked probability score of sample paths, which lie along the first axis.

    Given quantiles by probability, it is twice the integral of their pinball loss. That needs at
    least three, and is close from nine.

    Examples:
        >>> print(th.metrics.crps([10], [[8], [12]]))
        1.0
    """
    if isinstance(paths, Mapping):
        if len(paths) < LEAST_QUANTILES:
            raise InputError(
                f"CRPS needs paths or at least {LEAST_QUANTILES} quantiles, and is close from 9, "
                f"but there are {len(paths)}. Ask for more, or score these by pinball loss"
            )
        probabilities = sorted(paths)
        widths = np.diff([0, *np.convolve(probabilities, [0.5, 0.5])[1:-1], 1])
        return 2 * np.tensordot(widths, [pinball(y, paths[q], q) for q in probabilities], 1)
    ordered = np.sort(_array(paths, "paths"), axis=0)
    weights = (2 * np.arange(len(ordered)) + 1 - len(ordered)) / len(ordered) ** 2
    return known_mean(np.abs(_errors(y, ordered)).mean(axis=0) - np.tensordot(weights, ordered, 1))


def scaled_crps(y: ArrayLike, paths: ArrayLike | Mapping[float, ArrayLike]) -> Floats:
    """CRPS as a share of the outcomes.

    Examples:
        >>> print(th.metrics.scaled_crps([10], [[8], [12]]))
        0.1
    """
    return _scaled(crps(y, paths), _size(y))


def energy_score(y: ArrayLike, paths: ArrayLike) -> float:
    """`E|X - y| - E|X - X'| / 2`, with all of `y` as one vector (Gneiting and Raftery, 2007).

    It is CRPS for several values at once. `paths` lie along the first axis.

    Examples:
        >>> th.metrics.energy_score([0, 0], [[3, 4], [-3, -4]])
        2.5
    """
    outcome, drawn = _vectors(y, paths)
    if not len(outcome):
        return np.nan
    centred = drawn - drawn.mean(axis=0)
    squares, spread = np.einsum("pk,pk->p", centred, centred), 0.0
    for start in range(0, len(drawn), 1000):
        own = slice(start, start + 1000)
        apart = squares[own, None] + squares - 2 * centred[own] @ centred.T
        spread += np.sqrt(np.maximum(apart, 0)).sum()
    return float(np.linalg.norm(drawn - outcome, axis=1).mean() - spread / len(drawn) ** 2 / 2)


def variogram_score(y: ArrayLike, paths: ArrayLike, power: float = 0.5) -> float:
    """The sum over pairs of `(|y_i - y_j|^p - E|X_i - X_j|^p)^2` (Scheuerer and Hamill, 2015).

    It shows wrong correlations more plainly than the energy score. All of `y` is one vector, and
    pairs count in both orders. Past 10,000 pairs the sum is estimated from so many, which are the
    same for every model.

    Examples:
        >>> th.metrics.variogram_score([0, 4], [[0, 1], [1, 0]])
        2.0
    """
    (outcome, drawn), power = _vectors(y, paths), check_between("power", power, 1e-3, 2)
    count = len(outcome)
    if count < 2:
        return np.nan
    if count * (count - 1) // 2 <= _MOST_PAIRS:
        first, second = np.triu_indices(count, 1)
    else:
        rng = np.random.default_rng(0)
        first = rng.integers(count, size=_MOST_PAIRS)
        second = (first + rng.integers(1, count, _MOST_PAIRS)) % count
    expected = sum(np.abs(path[first] - path[second]) ** power for path in drawn) / len(drawn)
    misses = np.abs(outcome[first] - outcome[second]) ** power - expected
    return float(np.mean(misses**2) * count * (count - 1))


def coverage(y: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Floats:
    """The share of outcomes from `lower` to `upper`.

    Examples:
        >>> print(th.metrics.coverage([1, 9], lower=[0, 0], upper=[5, 5]))
        0.5
    """
    below, above = _errors(y, lower), _errors(y, upper)
    return known_mean(np.where(~np.isnan(below), (below <= 0) & (above >= 0), np.nan))


def naive_scales(history: ArrayLike, season_length: int = 1) -> tuple[Floats, Floats]:
    """MAE and RMSE of the seasonal naive method. `history` may be a list of unequal series.

    Examples:
        >>> print(*th.metrics.naive_scales([2, 6, 10]))
        4.0 4.0
    """
    lag = check_count("season_length", season_length)
    if isinstance(history, list) and len(history) and np.ndim(history[0]):
        absolute, squared = np.array([naive_scales(row, lag) for row in history]).T
        return absolute, squared
    history = _array(history, "history")
    steps = history[..., lag:] - history[..., :-lag]
    gaps = np.isnan(steps)
    steps[gaps], count = 0.0, steps.shape[-1] - np.count_nonzero(gaps, axis=-1)
    absolute = np.abs(steps, out=steps).sum(axis=-1)  # in place, as histories are large
    return ratio(absolute, count), np.sqrt(ratio(np.square(steps, out=steps).sum(axis=-1), count))


def from_first_sale(history: ArrayLike) -> Floats:
    """The history with NaN for the zeros that it begins with.

    Examples:
        >>> th.metrics.from_first_sale([0, 2, 0]).tolist()
        [nan, 2.0, 0.0]
    """
    values = _array(history, "history")
    return np.where(np.logical_or.accumulate(np.abs(values) > 0, axis=-1), values, np.nan)


def known_mean(values: Floats, axis: int = -1, weights: Floats | float = 1.0) -> Floats:
    """The weighted mean of what is not NaN, or NaN if there is nothing."""
    return ratio(np.nansum(values * weights, axis), (~np.isnan(values) * weights).sum(axis))


def ratio(values: Array | float, scales: Array | float) -> Floats:
    """NaN where the scale is zero or unknown."""
    return np.divide(values, np.where(scales > 0, scales, np.nan))


def _scaled(values: Floats, scales: Floats) -> Floats:
    if count := int(np.sum(~(scales > 0))):
        warnings.warn(
            f"{count:,} series have a zero or unknown scale, and get NaN", DataWarning, stacklevel=3
        )
    return ratio(values, scales)


def _size(y: ArrayLike) -> Floats:
    return known_mean(np.abs(_array(y, "y")))


def _vectors(y: ArrayLike, paths: ArrayLike) -> tuple[Floats, Floats]:
    """The known outcomes, and each path's values for them."""
    outcome, drawn = _array(y, "y"), _array(paths, "paths")
    if drawn.shape[1:] != outcome.shape:
        raise InputError(f"y has shape {outcome.shape}, but each path has {drawn.shape[1:]}")
    known = ~np.isnan(outcome)
    if np.isnan(drawn := np.ascontiguousarray(drawn[:, known])).any():
        raise InputError("A path has NaN where y is known")
    return outcome[known], drawn


def _array(values: ArrayLike, name: str) -> Floats:
    return as_floats(values, name, 8)


def _errors(y: ArrayLike, forecast: ArrayLike) -> Floats:
    y, forecast = _array(y, "y"), _array(forecast, "forecast")
    try:
        errors = forecast - y
    except ValueError as error:
        raise InputError(f"y has shape {y.shape}, but the forecast has {forecast.shape}") from error
    if (np.isnan(forecast) & ~np.isnan(y)).any():
        raise InputError("The forecast has NaN where y is known")
    return errors
