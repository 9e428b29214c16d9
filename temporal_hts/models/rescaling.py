"""A fit to a series from which a known pattern was taken out."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.distributions.forecast import SEASON, ForecastDistribution
from temporal_hts.models.fit import Adjusted, Fit
from temporal_hts.panel.batch import Ahead, Batch
from temporal_hts.tuning.smooth import LEAST_RATIO


class Rescaled(Adjusted):
    """Fits `(y - gaps) / ratios`. Subclasses say what those are in the periods ahead."""

    def __init__(
        self,
        batch: Batch,
        estimate: Callable[[Batch], Fit],
        ratios: Floats,
        gaps: Floats | float = 0.0,
        season_length: int | None = None,
    ) -> None:
        plain = (batch.values - gaps) / np.maximum(ratios, LEAST_RATIO)
        faint = (ratios < LEAST_RATIO) & ~np.isnan(plain)
        faint &= (~np.isnan(plain) & ~faint).any(axis=1, keepdims=True)
        plain[faint] = np.nan
        inner = estimate(replace(batch.holding(plain, season_length), regressors=batch.regressors))
        estimates = inner.estimates
        self.guess = estimates * ratios + gaps
        cleaned = np.where(np.isnan(inner.values) & ~faint, np.nan, batch.values)
        fitted = self.guess if estimates is inner.fitted else inner.fitted * ratios + gaps
        super().__init__(inner, cleaned, fitted)

    @abstractmethod
    def future(self, ahead: Ahead) -> tuple[Floats, Floats | float]:
        """The ratios and gaps, as series by steps."""

    @property
    def estimates(self) -> Floats:
        return self.guess

    def predict(self, ahead: Ahead) -> ForecastDistribution:
        ratios, gaps = self.future(ahead)
        plain = self.inner.predict(ahead)
        scaled = replace(plain, errors=plain.errors.scaled(ratios))
        return scaled.moved_to(plain.mean * ratios + gaps, SEASON)


class Periodic(Rescaled):
    """The `ratios` repeat: they are series by seasons, by position in the batch."""

    def __init__(
        self,
        batch: Batch,
        estimate: Callable[[Batch], Fit],
        ratios: Floats,
        season_length: int | None = None,
    ) -> None:
        self.ratios, self.length = ratios, batch.values.shape[1]
        super().__init__(
            batch, estimate, ratios[:, np.arange(self.length) % ratios.shape[1]], 0.0, season_length
        )

    def future(self, ahead: Ahead) -> tuple[Floats, float]:
        return self.ratios[:, (self.length + np.arange(ahead.horizon)) % self.ratios.shape[1]], 0.0
