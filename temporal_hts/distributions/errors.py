"""Forecast errors as linear maps of standard normal shocks.

The map gives each step its variance, and ties the steps together. Because it is linear, errors can
be scaled, added and reconciled before any value is drawn.

Shocks are series (or one row for all) by 1 + steps by columns. Their first row stands for what is
wrong about the model itself, and acts on every step. Errors are series by steps by columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.products import times_each
from temporal_hts.compute.threads import each

CHUNK_CELLS = 4_000_000  # the numbers that one pass over some of the paths may hold

_USUAL_COLUMNS, _MOST_COLUMNS = 32, 1024  # of unit shocks: in one pass, and in all


class Errors(ABC):
    """The errors of some series' forecasts. Every kind is a dataclass of arrays, and pickles."""

    @abstractmethod
    def __call__(self, shocks: Floats) -> Floats:
        """The errors that each column of `shocks` gives, in a new array."""

    @property
    @abstractmethod
    def shocks(self) -> int:
        """The rows of shocks that it reads."""

    def scaled(self, factors: Floats) -> "Errors":
        """The errors times `factors`, which broadcast to series by steps."""
        return Scaled(self, factors)

    def widened(self, lasting: Floats) -> "Errors":
        """With a further error of this size, series by steps, which all the steps share."""
        return Sum((self, Loadings(lasting[:, :, None])))

    def prepared(self, columns: int) -> "Errors":
        """The same errors, in the form that is quickest for so many columns of shocks in all."""
        return self

    def compact(self) -> "Errors":
        """The same errors, precise enough to draw samples from, in less memory if they can be."""
        return self

    def in_full(self) -> "Loadings":
        """The same as a weight for each series, step and shock."""
        return Loadings(self(np.eye(self.shocks)[None]))

    def deviations(self, cells: int) -> Floats:
        """The standard deviation of each error. `cells` is their number."""
        return root_sum_of_squares(map(self, unit_shocks(self.shocks, cells)))


@dataclass(frozen=True, eq=False)
class Loadings(Errors):
    """Errors given in full, as series by steps by the weight of each shock."""

    weights: Floats

    def __call__(self, shocks: Floats) -> Floats:
        return np.asarray(self.weights, np.float64) @ shocks[:, : self.shocks]

    @property
    def shocks(self) -> int:
        return int(self.weights.shape[2])

    def in_full(self) -> "Loadings":
        return self

    def compact(self) -> Errors:
        """The same in a quarter of the memory, to three digits whatever a series' units."""
        scale = np.abs(self.weights).max(axis=(1, 2), initial=np.finfo(np.float64).tiny)[:, None]
        return Scaled(Loadings((self.weights / scale[:, :, None]).astype(np.float16)), scale)

    @classmethod
    def of_samples(cls, samples: Floats) -> "Loadings":
        """Those with the covariance of `samples`, which are paths by series by steps."""
        centred = (samples - samples.mean(axis=0)).swapaxes(0, 1) / np.sqrt(len(samples))
        upper = np.asarray(np.linalg.qr(centred, mode="r"))
        upper *= np.where(np.einsum("sii->si", upper[:, :, : upper.shape[1]]) < 0, -1, 1)[..., None]
        return cls(np.pad(upper.mT, ((0, 0), (0, 0), (1, 0))))

    @classmethod
    def of_deviations(cls, deviations: Floats) -> "Loadings":
        """Those with these deviations, where a shock lasts as far as the variance keeps growing.

        That is exact for an ARIMA or ETS model whose impulse response is never negative.
        """
        variances = np.maximum.accumulate(deviations**2, axis=1)
        response = np.sqrt(np.diff(variances, axis=1, prepend=0))
        lag = np.subtract.outer(*[np.arange(deviations.shape[1])] * 2)
        exact = deviations / np.sqrt(np.where(variances > 0, variances, 1.0))
        weights = response[:, np.maximum(lag, 0)] * (lag >= 0) * exact[:, :, None]
        return cls(np.pad(weights, ((0, 0), (0, 0), (1, 0))))


@dataclass(frozen=True, eq=False)
class Scaled(Errors):
    inner: Errors
    factors: Floats

    def __call__(self, shocks: Floats) -> Floats:
        errors = self.inner(shocks)
        return np.multiply(errors, self.factors[..., None], out=errors)

    @property
    def shocks(self) -> int:
        return self.inner.shocks

    def scaled(self, factors: Floats) -> Errors:
        return Scaled(self.inner, self.factors * factors)


@dataclass(frozen=True, eq=False)
class Sum(Errors):
    """The errors of several forecasts of the same series, which the same shocks drive."""

    terms: tuple[Errors, ...]

    def __call__(self, shocks: Floats) -> Floats:
        total = self.terms[0](shocks)
        for term in self.terms[1:]:
            total += term(shocks)
        return total

    @property
    def shocks(self) -> int:
        return max(term.shocks for term in self.terms)

    def scaled(self, factors: Floats) -> Errors:
        return Sum(tuple(term.scaled(factors) for term in self.terms))

    def widened(self, lasting: Floats) -> Errors:
        return Sum((*self.terms[:-1], self.terms[-1].widened(lasting)))


@dataclass(frozen=True, eq=False)
class Stacked(Errors):
    """Each piece covers some of `count` series. A series that none covers has no error."""

    count: int
    horizon: int
    pieces: Sequence[tuple[Ints, Errors]]

    def __call__(self, shocks: Floats) -> Floats:
        result = np.zeros((self.count, self.horizon, shocks.shape[2]))

        def fill(piece: tuple[Ints, Errors]) -> None:
            rows, errors = piece
            result[rows] = errors(shocks if len(shocks) == 1 else shocks[rows])

        each(fill, self.pieces)
        return result

    @property
    def shocks(self) -> int:
        return max((errors.shocks for _, errors in self.pieces), default=1)


@dataclass(frozen=True, eq=False)
class Selected(Errors):
    """The errors at some of the `steps`."""

    inner: Errors
    steps: Ints

    def __call__(self, shocks: Floats) -> Floats:
        return np.take(self.inner(shocks), self.steps, axis=1)

    @property
    def shocks(self) -> int:
        return self.inner.shocks


@dataclass(frozen=True, eq=False)
class Bucketed(Errors):
    """The errors of a coarser level, whose shocks `gathering` makes from those of the periods."""

    inner: Errors
    gathering: sparse.csr_array

    def __call__(self, shocks: Floats) -> Floats:
        return self.inner(times_each(self.gathering, shocks))

    @property
    def shocks(self) -> int:
        return int(self.gathering.shape[1])


def unit_shocks(shocks: int, cells: int) -> Iterator[Floats]:
    """The identity matrix, a few columns at a time, where each column costs `cells` of memory.

    The errors that it gives are the loadings of each shock, whose squares add up to the variance.
    Following every shock takes time in the square of the horizon. So past `_MOST_COLUMNS`, shocks
    share columns, with random signs (Bekas, Kokiopoulou and Saad, 2007). The variances of the
    steps up to there stay exact, and later deviations are right to about 2%.
    """
    columns, later = np.arange(shocks), slice(_MOST_COLUMNS, None)
    columns[later] = 1 + (columns[later] - 1) % (_MOST_COLUMNS - 1)
    signs = np.ones(shocks)
    signs[later] = np.random.default_rng(0).choice([-1.0, 1.0], len(signs[later]))
    step = max(1, CHUNK_CELLS // cells, min(8 * CHUNK_CELLS // cells, _USUAL_COLUMNS))
    for own in np.split(np.arange(count := min(shocks, _MOST_COLUMNS)), range(step, count, step)):
        yield (signs[:, None] * (columns[:, None] == own))[None]


def sum_of_squares(errors: Floats) -> Floats:
    """Over the last axis."""
    return np.asarray(np.einsum("...k,...k->...", errors, errors))


def root_sum_of_squares(chunks: Iterable[Floats]) -> Floats:
    """Over the last axis of all the chunks."""
    return np.asarray(np.sqrt(sum(map(sum_of_squares, chunks))))
