"""The design of a regression of shares, and its normal equations, for many wholes at once.

A portion's share is proportional to the exponential of its utility. Each portion but the first has
its own coefficients of the period's terms. A covariate that differs between the portions, such as
price, has one coefficient for all.

The design is never written out, as it would grow with the square of the portions. The information
on the portions' own coefficients is a small block for each portion, less a term of rank one or two
for each period. Woodbury's identity solves that in time that is linear in the portions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from temporal_hts.arrays import Array, Floats, Mask

_RIDGE = 1e-9  # which holds a coefficient that the history cannot tell at its starting value


class Design(NamedTuple):
    """Coefficients are a row for each whole: those of each portion in turn, and then the shared.

    Attributes:
        terms: Wholes by terms by periods. The first is the intercept.
        shared: Wholes by covariates by portions by periods.
        offered: Wholes by portions by periods: those that were on sale, in a period that counts.
    """

    terms: Floats
    shared: Floats
    offered: Mask

    def take(self, wholes: Array) -> "Design":
        return Design(self.terms[wholes], self.shared[wholes], self.offered[wholes])

    @property
    def own_count(self) -> int:
        return int((self.offered.shape[1] - 1) * self.terms.shape[1])

    @property
    def period_counts(self) -> Array:
        return np.asarray(self.offered.any(axis=1).sum(axis=1))

    def level(self, utilities: Floats) -> Floats:
        """The coefficients that give each portion one of these utilities in every period."""
        coefficients = np.zeros((len(utilities), self.own_count + self.shared.shape[1]))
        coefficients[:, : self.own_count : self.terms.shape[1]] = (
            utilities[:, 1:] - utilities[:, :1]
        )
        return coefficients

    def utilities(self, coefficients: Floats) -> Floats:
        own, shared = np.hsplit(coefficients, [self.own_count])
        result = np.einsum("ws,wskt->wkt", shared, self.shared)
        result[:, 1:] += own.reshape(len(own), -1, self.terms.shape[1]) @ self.terms
        return np.asarray(result)

    def shares(self, coefficients: Floats) -> Floats:
        utilities = np.where(self.offered, self.utilities(coefficients), -1e300)
        return in_proportion(
            np.exp(utilities - utilities.max(axis=1, keepdims=True)) * self.offered
        )


@dataclass(frozen=True, eq=False)
class Equations:
    """A likelihood's slope and information at some coefficients.

    Only differences between utilities matter, so the design is taken less its mean in each period.

    Attributes:
        centre: The weights of that mean.
        residuals, weights: The slope and the information of each utility.
        columns: The design of the parameters that are no portion's own, centred already.
        proportional: Whether each period's `weights` are in proportion to `centre`.
        corner: What is added to the information on the last parameter.
    """

    terms: Floats
    centre: Floats
    residuals: Floats
    weights: Floats
    columns: Floats
    proportional: bool = True
    corner: Floats | float = 0.0

    def slope(self) -> Floats:
        shared = np.einsum("wkt,wskt->ws", self.residuals, self.columns)
        return np.hstack([self._own_sums(self.residuals), shared])

    def period_slopes(self) -> Floats:
        """Wholes by parameters by periods."""
        own = self._by_period(self._balanced(self.residuals))
        shared = np.einsum("wkt,wskt->wst", self.residuals, self.columns)
        return np.concatenate([own.reshape(len(own), -1, own.shape[3]), shared], axis=1)

    def solve(self, right: Floats) -> Floats:
        """The inverse of the information, times wholes by parameters by columns."""
        if not (count := self.columns.shape[1]):
            return self._solve_own(right)
        weighted = self.weights[:, None] * self.columns
        border = np.stack([self._own_sums(x) for x in weighted.swapaxes(0, 1)], axis=2)
        inner = np.einsum("wakt,wbkt->wab", weighted, self.columns)
        inner[:, -1, -1] += self.corner
        solved = self._solve_own(np.concatenate([border, right[:, :-count]], axis=2))
        through, own = solved[:, :, :count], solved[:, :, count:]
        complement = _with_ridge(inner) - border.mT @ through
        shared = np.linalg.solve(complement, right[:, -count:] - border.mT @ own)
        return np.concatenate([own - through @ shared, shared], axis=1)

    def _solve_own(self, right: Floats) -> Floats:
        terms, count = self.terms, len(self.terms)
        size, portions = terms.shape[1], self.weights.shape[1] - 1
        products = (terms[:, :, None] * terms[:, None]).reshape(count, size * size, -1)
        blocks = _with_ridge((self.weights[:, 1:] @ products.mT).reshape(count, -1, size, size))
        totals, own = self.weights.sum(axis=1, keepdims=True), in_proportion(self.weights)
        factors = [own] if self.proportional else [own, own - self.centre]
        signs = np.repeat([-1.0, 1.0][: len(factors)], terms.shape[2])
        links = np.concatenate([self._by_period(np.sqrt(totals) * x) for x in factors], axis=3)
        if portions * size <= len(signs):
            links, each = links.reshape(count, -1, len(signs)), np.arange(portions)
            information = (links * signs @ links.mT).reshape(count, portions, size, portions, size)
            information[:, each, :, each] += blocks.swapaxes(0, 1)
            return np.asarray(np.linalg.solve(information.reshape(count, -1, len(right[0])), right))
        roots = np.linalg.inv(np.linalg.cholesky(blocks))
        links = (roots @ links).reshape(count, -1, len(signs))
        white = (roots @ right.reshape(count, portions, size, -1)).reshape(right.shape)
        white -= links @ np.linalg.solve(np.diag(signs) + links.mT @ links, links.mT @ white)
        return np.asarray(roots.mT @ white.reshape(count, portions, size, -1)).reshape(right.shape)

    def _balanced(self, values: Floats) -> Floats:
        """What gives, with the design as it is, the sums that `values` give with it centred."""
        return np.asarray(values - self.centre * values.sum(axis=1, keepdims=True))

    def _own_sums(self, values: Floats) -> Floats:
        return np.asarray(self._balanced(values)[:, 1:] @ self.terms.mT).reshape(len(values), -1)

    def _by_period(self, values: Floats) -> Floats:
        """Wholes by the portions but the first by terms by periods."""
        return values[:, 1:, None] * self.terms[:, None]


def in_proportion(weights: Floats) -> Floats:
    """Each portion's share of its period's weights, which is zero if they all are."""
    totals = weights.sum(axis=1, keepdims=True)
    return np.asarray(weights / np.where(totals > 0, totals, 1))


def centred(columns: Floats, centre: Floats) -> Floats:
    """Wholes by columns by portions by periods, less their weighted means over the portions."""
    return np.asarray(columns - np.einsum("wkt,wskt->wst", centre, columns)[:, :, None])


def _with_ridge(matrices: Floats) -> Floats:
    diagonal = np.einsum("...ii->...i", matrices)  # a view
    diagonal += _RIDGE * (np.abs(diagonal) + 1)
    return matrices
