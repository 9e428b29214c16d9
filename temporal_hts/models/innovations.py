"""The error process that every single model ends in: that of an additive ETS model."""

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.models.contract import Errors
from temporal_hts.models.ets.kernels import propagate


def innovations(
    spread: Floats,
    doubt: Floats,
    alpha: Floats | float = 0.0,
    beta: Floats | float = 0.0,
    gamma: Floats | float = 0.0,
    phi: Floats | float = 1.0,
    period: Ints | int = 1,
) -> Errors:
    """Errors whose shocks pass through the states with these smoothing parameters.

    `spread` is the standard deviation of one shock, and `doubt` that of the error in the model
    itself. Both broadcast to series by steps.
    """
    spread, doubt = np.broadcast_arrays(spread, doubt)

    def errors(shocks: Floats) -> Floats:
        count, horizon = spread.shape
        smoothing = np.empty((count, 4))
        for slot, parameter in enumerate((alpha, beta, gamma, phi)):
            smoothing[:, slot] = parameter
        result = np.empty((count, horizon, shocks.shape[2]))
        steps = np.require(shocks[:, 1 : 1 + horizon], requirements=["C", "W"])
        propagate(smoothing, np.zeros(count, np.int64) + period, steps, result)
        result *= spread[:, :, None]
        result += doubt[:, :, None] * shocks[:, :1]
        return result

    return errors


def with_doubt(errors: Errors, doubt: Floats) -> Errors:
    """Add the disagreement between models, which is series by steps."""
    return lambda shocks: errors(shocks) + doubt[:, :, None] * shocks[:, :1]


def root_mean_square(residuals: Floats, values: Floats) -> Floats:
    """The size of each series' residuals. With none to go by, half that of its last value."""
    seen = residuals == residuals
    squares, counts = (np.where(seen, residuals, 0.0) ** 2).sum(axis=1), seen.sum(axis=1)
    guess = 0.5 * np.fmax.reduce(np.abs(values), axis=1) if (counts == 0).any() else 0.0
    return np.where(counts > 0, np.sqrt(squares / np.maximum(counts, 1)), guess)
