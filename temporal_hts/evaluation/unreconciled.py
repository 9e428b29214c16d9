"""The distribution of base forecasts in a plan's rows, so that they can be scored as a plan is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.products import times_each
from temporal_hts.distributions.errors import Errors, Sum
from temporal_hts.distributions.marginals import Marginals
from temporal_hts.distributions.sampling import draw, generator
from temporal_hts.errors import check_cells
from temporal_hts.metrics import ratio
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.bottom import BaseBlock
from temporal_hts.planning.reconciling import floored, unreconciled_rows
from temporal_hts.planning.timeline import Timeline


@dataclass(frozen=True, eq=False)
class _InRows(Errors):
    """A fitted level's errors in the plan's rows, where `weights` is rows by its buckets."""

    inner: Errors
    weights: sparse.csr_array

    def __call__(self, shocks: Floats) -> Floats:
        return times_each(self.weights, np.nan_to_num(self.inner(shocks)))

    @property
    def shocks(self) -> int:
        return self.inner.shocks


class Unreconciled:
    """Each series at each level as its own fit has it. Arrays are series by the plan's rows."""

    def __init__(self, base: BaseForecasts) -> None:
        self._spec = spec = base.spec
        self._blocks = [floored(spec, block, None) for block in base.blocks]
        self.mean = np.vstack([unreconciled_rows(spec, block) for block in self._blocks])

    def quantiles(self, probabilities: Sequence[float]) -> dict[float, Floats]:
        if not probabilities:
            return {}
        scores = special.ndtri(probabilities)[None, None]
        values = np.empty((*self.mean.shape, len(probabilities)))
        for cells, past, errors, marginals in self._pieces():
            ahead = self.mean[cells] - past
            deviation = errors.deviations(ahead.size)
            values[cells] = past[:, :, None] + marginals.values(ahead, deviation, scores)
        return dict(zip(probabilities, np.moveaxis(values, 2, 0), strict=True))

    def sample(self, paths: int, seed: int) -> Floats:
        """Paths along a new first axis. Nothing links the fits, so each is drawn on its own."""
        check_cells("The sample", self.mean.size, paths)
        values, rng = np.empty((*self.mean.shape, paths)), generator(seed)
        for cells, past, errors, marginals in self._pieces():
            ahead = self.mean[cells] - past
            drawn = errors(rng.standard_normal((len(ahead), errors.shocks, paths)))
            deviation = errors.deviations(ahead.size)
            values[cells] = past[:, :, None] + draw(ahead, deviation, drawn, marginals)
        return np.moveaxis(values, 2, 0)

    def _pieces(self) -> Iterator[tuple[tuple[slice, Ints], Floats, Errors, Marginals]]:
        """Each block at each fitted level: its cells, their actuals, and what is to come."""
        spec, timeline = self._spec, self._spec.timeline
        for block in self._blocks:
            constraints = block.constraints
            past = spec.summed(constraints.actual + constraints.unrecorded)
            nonnegative = spec.nonnegative(constraints.nonnegative)
            whole = spec.whole(constraints.whole) & (timeline.how != "mean")
            for stage in np.unique(timeline.stage_of).tolist():
                rows = np.flatnonzero(timeline.stage_of == stage)
                cells = slice(block.first, block.first + len(past)), rows
                errors = self._errors(block, stage, rows, self.mean[cells] - past[:, rows])
                buckets = _weights(timeline, stage, rows).argmax(axis=1)
                shape = block.levels.distributions[stage].shape.take(slice(None), buckets)
                yield cells, past[:, rows], errors, Marginals(nonnegative, whole, shape)

    def _errors(self, block: BaseBlock, stage: int, rows: Ints, ahead: Floats) -> Errors:
        """A level that was too short to fit has the sum of the finest level's errors."""
        timeline, levels = self._spec.timeline, block.levels
        own = levels.distributions[stage]
        errors: Errors = _InRows(own.errors, _weights(timeline, stage, rows))
        if (unfitted := np.isnan(own.mean).any(axis=1, keepdims=True)).any():
            finest = _InRows(levels.finest.errors, _weights(timeline, -1, rows))
            errors = Sum(
                (
                    errors.scaled(np.where(unfitted, 0.0, 1.0)),
                    finest.scaled(np.where(unfitted, 1.0, 0.0)),
                )
            )
        if not block.constraints.multipliers:
            return errors
        cleaned = (timeline.ahead[rows] @ timeline.to_come(levels.by_period(stage, timeline)).T).T
        return errors.scaled(np.nan_to_num(ratio(np.abs(ahead), np.abs(cleaned)), nan=1.0))


def _weights(timeline: Timeline, stage: int, rows: Ints) -> sparse.csr_array:
    """How much of each of a fitted level's buckets is in each of these rows."""
    edges, periods = timeline.stages[stage].ahead, np.arange(timeline.horizon)
    bucket = np.searchsorted(edges, timeline.steps, "right") - 1
    shares = timeline.lengths * timeline.shares
    if timeline.how == "sum":
        shares = shares / np.diff(edges)[bucket]
    sharing = sparse.csr_array((shares, (periods, bucket)), shape=(len(periods), len(edges) - 1))
    return sparse.csr_array(timeline.ahead[rows] @ sharing)
