"""What a backtest keeps: the outcomes after each cutoff, and each model's forecasts of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from temporal_hts import metrics
from temporal_hts.arrays import Floats, Ints
from temporal_hts.hierarchy.hierarchy import Hierarchy

JOINT_METRICS: dict[str, Callable[[Floats, Floats], float]] = {
    "energy": metrics.energy_score,
    "variogram": metrics.variogram_score,
}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What happened at one level after one cutoff. Arrays are series by periods.

    Attributes:
        origin: The position, in the data, of the first period after the cutoff.
        keys: A row for each series, with its `group` if there is a structure.
        edges: The positions at which the periods begin, and at which the last one ends.
        history: The values before the cutoff, at this level.
    """

    cutoff: pd.Timestamp | int
    origin: int
    level: str
    keys: pd.DataFrame
    structure: Hierarchy | None
    dates: pd.Index
    edges: Ints
    y: Floats
    history: Floats
    season_length: int

    def scales(self, *, seasonal: bool) -> Floats:
        """The naive MAE and RMSE of each series before the cutoff, at lag 1 or the season's."""
        return self._seasonal_scales if seasonal else self._plain_scales

    @cached_property
    def _plain_scales(self) -> Floats:
        return np.array(metrics.naive_scales(self.history))

    @cached_property
    def _seasonal_scales(self) -> Floats:
        scales = np.array(metrics.naive_scales(self.history, self.season_length))
        short = np.isnan(scales[0])
        scales[:, short] = metrics.naive_scales(self.history[short])
        return scales

    @property
    def groups(self) -> dict[str, slice]:
        """The series of each level of the structure."""
        spans = [] if self.structure is None else self.structure.spans
        return {self.keys["group"].iloc[span.start]: span for span in spans}


@dataclass(frozen=True, eq=False)
class Trial:
    """One model's forecasts of some outcomes. An outside model has NaN for a group that it lacks.

    Attributes:
        joint: The energy and variogram scores of each group, and under None, of all the series.
    """

    model: str
    outcomes: Outcomes
    forecast: Floats
    quantiles: Mapping[float, Floats]
    joint: Mapping[str | None, Mapping[str, float]]

    @classmethod
    def of(
        cls,
        model: str,
        outcomes: Outcomes,
        forecast: Floats,
        quantiles: Mapping[float, Floats],
        paths: Floats | None,
    ) -> "Trial":
        """`paths` are too large to keep, so they are scored at once."""
        joint: dict[str | None, dict[str, float]] = {}
        if paths is not None:
            y, paths = outcomes.y, paths.reshape(-1, *forecast.shape)
            for group, rows in [(None, slice(None)), *outcomes.groups.items()]:
                if not np.isnan(forecast[rows][~np.isnan(y[rows])]).any():
                    joint[group] = {
                        name: score(y[rows], paths[:, rows])
                        for name, score in JOINT_METRICS.items()
                    }
        return cls(model, outcomes, forecast, quantiles, joint)
