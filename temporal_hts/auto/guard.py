"""The last guard: no forecast is far outside what its series' history supports.

It is for faults that nothing else foresaw. No series of the benchmarks needs it.
"""

from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Mask
from temporal_hts.distributions.forecast import ForecastDistribution
from temporal_hts.models.ets.model import ETS
from temporal_hts.models.fit import Adjusted, Fit
from temporal_hts.notes import noted
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.history import GUARD_LIMIT

_SIMPLE = ETS(form="ANN")


class Guarded(Adjusted):
    """A series whose forecasts are beyond belief gets those of simple exponential smoothing.

    Effects that `clean` divided out are put back later, so a promotion cannot trip it. Those of
    regressors that are still in the batch are not held against the forecast either.
    """

    def __init__(self, inner: Fit, batch: Batch) -> None:
        super().__init__(inner, inner.values, inner.fitted)
        self.batch = batch

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        own = self.inner.predict(ahead)
        wild = self._unsupported(own)
        if not wild.any():
            return own
        values = self.batch.take(wild)
        simple = _SIMPLE.estimate(values.holding(values.values)).predict(Ahead(ahead.horizon))
        pieces = [
            (np.arange(len(wild)), own.scaled(np.where(wild, 0.0, 1.0)[:, None])),
            (np.flatnonzero(wild), simple),
        ]
        result = ForecastDistribution.stacked(len(wild), ahead.horizon, pieces)
        detail = "the forecast was far outside the history, so the recent level is used instead"
        return replace(result, notes=[*result.notes, *noted("fallback", detail, wild)])

    def _unsupported(self, own: ForecastDistribution) -> Mask:
        batch = self.batch
        size = np.abs(own.mean - sum(own.effects.values()))
        lengths = np.arange(1, size.shape[1] + 1) / batch.observed[:, None]
        largest = np.maximum(batch.highest, -batch.lowest)[:, None]
        limit = GUARD_LIMIT * np.maximum(largest, (batch.highest - batch.lowest)[:, None] * lengths)
        return np.asarray(~(size <= limit).all(axis=1) & (largest[:, 0] > 0))
