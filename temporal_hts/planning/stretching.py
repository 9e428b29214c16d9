"""Errors of the bottom cells whose sums are wider or narrower, row by row and group by group.

A total's range cannot be widened alone, or paths would stop adding up. So the change in a total's
error is handed down to its cells, in proportion to their spread. That scales the part of their
errors that they share and that lasts, and leaves the rest. Groups and levels go from fine to
coarse, so each coarse one meets its aim, and the finer ones' aims allow for what is handed down.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.jit import kernel
from temporal_hts.compute.products import add_times, times_each
from temporal_hts.distributions.errors import root_sum_of_squares
from temporal_hts.planning.specification import Specification

_SWEEPS = 3
_MOST_ALLOWANCE = 1.5  # by which an aim may depart from its factor
_MOST_GROUPS = 16  # many crossed keys make thousands, and the others then follow these


@dataclass(frozen=True, eq=False)
class _Group:
    """One group of a structure's nodes, or with no `summing`, the bottom series.

    Attributes:
        gains: Nodes by entries of the timeline's matrix: what a period gets of its row's error.
        spreads: Nodes by periods: the sum of the cells' spreads, which a change is divided by.
    """

    summing: sparse.csr_array | None
    gains: Floats
    spreads: Floats


@dataclass(frozen=True, eq=False)
class Stretching:
    """A linear map of cells by columns. `spreads` are those of the cells before it."""

    ahead: sparse.csr_array
    order: Ints
    spreads: Floats
    groups: Sequence[_Group]

    @classmethod
    def fit(cls, spec: Specification, errors: Floats, factors: Floats) -> "Stretching":
        """That which multiplies each row's spread in `errors` by its factor, or nearly."""
        timeline, aims = spec.timeline, factors
        sizes = np.array([level.factor for level in timeline.levels])[timeline.level_of]
        order, spreads = np.argsort(sizes, kind="stable"), _lengths(errors)
        before, summings = _lengths(spec.rows(errors)), _summing_matrices(spec)
        sweeps = _SWEEPS if len(summings) * len(timeline.levels) > 1 else 1
        for sweep in range(sweeps):
            made, groups = errors.copy(), list[_Group]()
            stretching = cls(timeline.ahead, order, spreads, groups)
            for rows, summing in summings:
                summed = spreads if summing is None else summing.power(2) @ spreads
                gains = np.zeros((len(summed), timeline.ahead.nnz))
                groups.append(_Group(summing, gains, summed))
                stretching._stretch(groups[-1], made, aims[rows] * before[rows])
            if sweep + 1 < sweeps:
                after = _lengths(spec.rows(made))
                aims = aims * np.divide(
                    factors * before, after, out=np.ones_like(after), where=after > 0
                )
                aims = np.clip(aims, factors / _MOST_ALLOWANCE, factors * _MOST_ALLOWANCE)
        return stretching

    def __call__(self, errors: Floats) -> Floats:
        """In place, where `errors` allow it."""
        errors = np.require(errors, np.float64, ["C", "W"])
        for group in self.groups:
            self._stretch(group, errors, np.empty((0, 0)))
        return errors

    def _stretch(self, group: _Group, errors: Floats, aims: Floats) -> None:
        """With `aims` for the length of each row's errors, this also sets the group's gains."""
        own = errors
        if group.summing is not None:
            summed = times_each(group.summing, errors.reshape(1, len(errors), -1))
            summed = summed.reshape(-1, *errors.shape[1:])
            own = summed.copy()
        starts, periods = (np.asarray(x, np.int64) for x in (self.ahead.indptr, self.ahead.indices))
        spreads, aims = np.ascontiguousarray(group.spreads), np.ascontiguousarray(aims)
        _stretch_rows(starts, periods, self.ahead.data, self.order, spreads, aims, group.gains, own)
        if group.summing is not None:
            own -= summed
            own /= np.where(group.spreads > 0, group.spreads, np.inf)[:, :, None]
            add_times(group.summing, own, self.spreads, errors)


def _summing_matrices(spec: Specification) -> list[tuple[slice, sparse.csr_array | None]]:
    """The rows and the summing matrix of each group, from the one with most nodes."""
    if (structure := spec.structure) is None:
        return [(slice(None), None)]
    upper = sorted(structure.spans[:-1], key=lambda span: span.start - span.stop)
    picks = np.unique(np.linspace(0, len(upper) - 1, min(len(upper), _MOST_GROUPS)).astype(int))
    return [(structure.spans[-1], None), *((upper[i], structure.summing[upper[i]]) for i in picks)]


def _lengths(errors: Floats) -> Floats:
    return root_sum_of_squares([errors])


@kernel
def _stretch_rows(
    starts: Ints,
    periods: Ints,
    weights: Floats,
    order: Ints,
    spreads: Floats,
    aims: Floats,
    gains: Floats,
    errors: Floats,
) -> None:
    total = np.empty(errors.shape[2])
    for i in range(len(errors)):
        for row in order:
            for k in range(len(total)):
                total[k] = 0.0
            for entry in range(starts[row], starts[row + 1]):
                weight, own = weights[entry], errors[i, periods[entry]]
                for k in range(len(total)):
                    total[k] += weight * own[k]
            if len(aims):
                squares = spread = 0.0
                for k in range(len(total)):
                    squares += total[k] * total[k]
                for entry in range(starts[row], starts[row + 1]):
                    spread += weights[entry] ** 2 * spreads[i, periods[entry]]
                if squares > 0 and spread > 0:
                    change = min(aims[i, row] / np.sqrt(squares), 10.0) - 1
                    for entry in range(starts[row], starts[row + 1]):
                        share = weights[entry] * spreads[i, periods[entry]] / spread
                        gains[i, entry] = change * share
            for entry in range(starts[row], starts[row + 1]):
                gain, own = gains[i, entry], errors[i, periods[entry]]
                for k in range(len(total)):
                    own[k] += gain * total[k]
