"""The normal errors of a block's cells, once they are calibrated and follow any moved forecast.

Base errors at all levels of time are driven by the same shocks, and those of different series by
shocks that are correlated as their residuals were. They are reconciled as the means were.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from temporal_hts.arrays import Floats
from temporal_hts.compute.threads import each
from temporal_hts.distributions.errors import Errors, Loadings, root_sum_of_squares, sum_of_squares
from temporal_hts.distributions.sampling import draw
from temporal_hts.metrics import ratio
from temporal_hts.planning.calibration import Calibration
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.options import QuantileSource
from temporal_hts.planning.shocks import RandomShocks
from temporal_hts.planning.stretching import Stretching
from temporal_hts.planning.uncertainty import growth

MOST_PATH_CELLS = 60_000_000  # that the paths of a structure may take

_CHUNKS_AT_ONCE, _CELLS_AT_ONCE = 8, 60_000_000  # of the shocks that threads share
_FOLLOWED_SHOCKS = 400  # up to which it is less work to follow each once than to follow paths
_TRIAL_PATHS, _FEWEST_TRIAL_PATHS = 128, 32
_TRIAL_SEED = 2**40  # one for all seeds and numbers of paths, so that samples agree with quantiles
_SCORES = special.ndtri((np.arange(16) + 0.5) / 16)[None, None]


class Simulation:
    """The errors of one block, for about so many `columns` of shocks.

    Paths take their calibration as a `Stretching` of the cells' errors, which keeps them coherent.
    Quantiles from moments need no paths, so they multiply each row's deviation by its factor.

    Attributes:
        marginals: Those of the cells.
        exact: Whether each shock is followed once, so that variances are exact.
    """

    def __init__(self, plan: CoherentForecasts, source: QuantileSource, columns: int) -> None:
        self._plan, self._source, own = plan, source, plan.uncertainty
        self.exact = own.links is None and own.errors.shocks <= _FOLLOWED_SHOCKS
        self._errors: Errors = own.errors.in_full() if self.exact else own.errors.prepared(columns)
        self._stretching, self._growth, self.marginals = None, None, own.cells
        if source == "paths" and own.earlier is not None:
            self._stretching = self._fit_stretching()
        if plan.moves:  # sparse demand that is moved comes more or less often, without limit
            shape, factor = own.cells.shape, growth(own.mean, plan.cells, own.cells.nonnegative)
            moved = np.nan_to_num(ratio(plan.cells, own.mean), nan=1.0).clip(0)
            # Doubt about its rate grows faster than its chance variation does.
            doubt = np.where(shape.sparse[:, None], np.sqrt(factor.clip(1)), 1.0)
            factor = np.where(shape.sparse[:, None], moved, factor)
            self._growth = (shape.stretch(factor) * doubt)[:, :, None]
            self.marginals = replace(own.cells, shape=shape.exposed(factor))

    @property
    def size(self) -> int:
        """The rows of shocks that it reads."""
        return self._errors.shocks

    def errors(self, shocks: Floats) -> Floats:
        return self._calibrated(self._errors(shocks))

    def loadings(self) -> Loadings:
        """The errors in full, if it is `exact`."""
        return Loadings(self._calibrated(self._errors.in_full().weights.copy()))

    def _calibrated(self, errors: Floats) -> Floats:
        """In place."""
        if self._stretching is not None:
            errors = self._stretching(errors)
        return errors if self._growth is None else np.multiply(errors, self._growth, out=errors)

    def chunks(self, work: Callable[[Floats], Floats], paths: int, seed: int) -> Iterator[Floats]:
        """What `work` makes of each chunk of random shocks. Threads share them if memory allows."""
        shocks = RandomShocks(self._plan.uncertainty.links, self.size, paths, seed)
        cells = len(self._plan) * self.size * len(shocks.chunks[0])
        at_once = min(max(1, _CELLS_AT_ONCE // cells), _CHUNKS_AT_ONCE)
        for start in range(0, len(shocks.chunks), at_once):
            own = shocks.chunks[start : start + at_once]
            yield from each(lambda chunk: work(shocks.draw(chunk)), own)

    def deviations(self, errors: Callable[[Floats], Floats], paths: int, seed: int) -> Floats:
        """Those of the `errors` that shocks give: exactly, or else over so many paths."""
        if self.exact:
            return root_sum_of_squares([errors(np.eye(self.size)[None])])
        chunks = self.chunks(lambda shocks: sum_of_squares(errors(shocks)), paths, seed)
        return np.asarray(np.sqrt(sum(chunks) / paths))

    def row_deviations(self, paths: int, seed: int) -> Floats:
        """The calibrated deviation of every series' rows, given the pins."""
        plan, own = self._plan, self._plan.uncertainty

        def pinned_rows(shocks: Floats) -> Floats:
            errors = self.errors(shocks)
            for pinning in plan.pinnings:
                errors = pinning.condition(errors)
            return plan.rows(errors)

        def unmoved_rows(shocks: Floats) -> Floats:
            return plan.rows(self._errors(shocks))

        deviation = self.deviations(pinned_rows, paths, seed)
        if own.earlier is None:
            return deviation
        if "gaussian" not in own.calibrations:
            unmoved = self.deviations(unmoved_rows, paths, seed) if plan.moves else deviation
            stated = self._stated(unmoved)
            own.calibrations["gaussian"] = Calibration.of(plan.spec, own.earlier, stated)
        return deviation * own.calibrations["gaussian"].factors(plan.spec)

    def _fit_stretching(self) -> Stretching:
        """On a few trial paths, or on each shock."""
        spec, own = self._plan.spec, self._plan.uncertainty
        assert own.earlier is not None
        paths = int(np.clip(MOST_PATH_CELLS // own.mean.size, _FEWEST_TRIAL_PATHS, _TRIAL_PATHS))
        if self.exact:
            trial, paths = self._errors.in_full().weights, 1
        else:
            paths = _FEWEST_TRIAL_PATHS if own.links is None else paths
            trial = np.concatenate(list(self.chunks(self._errors, paths, _TRIAL_SEED)), 2)
        if "paths" not in own.calibrations:
            if own.links is None:
                stated = self._stated(root_sum_of_squares([spec.rows(trial)]) / np.sqrt(paths))
            else:  # skewed cells are less correlated than their scores, so their totals vary less
                deviation = root_sum_of_squares([trial]) / np.sqrt(paths)
                drawn = draw(own.mean, deviation, trial, own.cells) - own.mean[:, :, None]
                stated = np.abs(spec.rows(drawn)).mean(axis=2)
            own.calibrations["paths"] = Calibration.of(spec, own.earlier, stated)
        return Stretching.fit(spec, trial, own.calibrations["paths"].factors(spec))

    def _stated(self, deviation: Floats) -> Floats:
        """The mean absolute error of rows that have this deviation."""
        spec, own = self._plan.spec, self._plan.uncertainty
        mean = spec.rows(own.mean[:, :, None])
        values = own.rows.values(
            mean[:, :, 0], deviation, _SCORES, np.diff(spec.timeline.ahead.indptr)
        )
        return np.asarray(np.abs(values - mean).mean(axis=2))
