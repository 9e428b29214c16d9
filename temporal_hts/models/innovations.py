"""The error process that every single model ends in: that of an additive ETS model."""

from dataclasses import dataclass, replace

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.distributions.errors import Errors
from temporal_hts.models.ets.kernels import propagate


@dataclass(frozen=True, eq=False)
class Innovations(Errors):
    """Errors whose shocks pass through the states of an additive ETS model.

    Attributes:
        spread: The standard deviation of one shock, as series by steps.
        lasting: That of the error in the model itself, which all the steps share.
        smoothing: Each series' alpha, beta, gamma and phi.
        period: Each series' season length.
    """

    spread: Floats
    lasting: Floats
    smoothing: Floats
    period: Ints

    def __call__(self, shocks: Floats) -> Floats:
        count, horizon = self.spread.shape
        result = np.empty((count, horizon, shocks.shape[2]))
        steps = np.require(shocks[:, 1 : 1 + horizon], requirements=["C", "W"])
        propagate(self.smoothing, self.period, steps, result)
        result *= self.spread[:, :, None]
        result += self.lasting[:, :, None] * shocks[:, :1]
        return result

    @property
    def shocks(self) -> int:
        return int(1 + self.spread.shape[1])

    def scaled(self, factors: Floats) -> Errors:
        return replace(self, spread=self.spread * factors, lasting=self.lasting * factors)

    def widened(self, lasting: Floats) -> Errors:
        return replace(self, lasting=self.lasting + lasting)


def innovations(
    spread: Floats,
    lasting: Floats,
    alpha: Floats | float = 0.0,
    beta: Floats | float = 0.0,
    gamma: Floats | float = 0.0,
    phi: Floats | float = 1.0,
    period: Ints | int = 1,
) -> Innovations:
    """`spread` and `lasting` broadcast to series by steps, and the others to series."""
    spread, lasting = np.broadcast_arrays(spread, lasting)
    smoothing = np.empty((len(spread), 4))
    for slot, parameter in enumerate((alpha, beta, gamma, phi)):
        smoothing[:, slot] = parameter
    return Innovations(spread, lasting, smoothing, np.zeros(len(spread), np.int64) + period)


def root_mean_square(residuals: Floats, values: Floats) -> Floats:
    """The size of each series' residuals. With none to go by, half that of its largest value."""
    seen = ~np.isnan(residuals)
    squares, counts = (np.where(seen, residuals, 0.0) ** 2).sum(axis=1), seen.sum(axis=1)
    guess = 0.5 * np.fmax.reduce(np.abs(values), axis=1) if (counts == 0).any() else 0.0
    return np.where(counts > 0, np.sqrt(squares / np.maximum(counts, 1)), guess)
