"""The scores of a backtest's trials, window by window.

Each metric gives every series' window an amount and a weight, and its score over many windows is
the sum of the amounts over that of the weights. A plain mean has weights of one. WAPE has the
outcomes, so that it is pooled as papers report it.
"""

import inspect
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd

from temporal_hts import metrics
from temporal_hts.arrays import Floats
from temporal_hts.errors import InputError, check_choice, listed
from temporal_hts.evaluation.trials import JOINT_METRICS, Outcomes, Trial
from temporal_hts.io.keys import match_keys, series_name
from temporal_hts.io.numbers import read_numbers
from temporal_hts.io.table import as_list, as_sheet, need_column
from temporal_hts.panel.panel import long_frame
from temporal_hts.reconciliation.custom import function_name
from temporal_hts.typing import Table

Metric: TypeAlias = str | Callable[..., float | Floats]
Metrics: TypeAlias = Metric | Sequence[Metric] | Mapping[str, Metric]

RELATIVE = "relative_mae"
POINT_METRICS = (
    "mae",
    "rmse",
    "bias",
    "smape",
    "mase",
    "rmsse",
    "cumulative_error",
    RELATIVE,
    "wape",
)
QUANTILE_METRICS = ("pinball", "scaled_pinball", "crps", "coverage", "scaled_crps", "wql")
NOT_LOSSES = ("bias", "coverage", RELATIVE, "wrmsse", *JOINT_METRICS)
ABSOLUTE, ZERO_SCALES = "absolute error", "zero scales"  # columns that every table of windows has

_FROM_CRPS = ("crps", "scaled_crps")


def metric_name(metric: Metric) -> str:
    return metric if isinstance(metric, str) else function_name(metric)


def pooled(windows: pd.DataFrame, groups: list[Hashable], names: list[str]) -> pd.DataFrame:
    """The scores of each group of windows."""
    weights = [f"weight of {name}" for name in names]
    sums = windows.groupby(groups, sort=False)[[*names, *weights]].sum()
    scores = metrics.ratio(sums[names].to_numpy(float), sums[weights].to_numpy(float))
    return pd.DataFrame(scores, sums.index, names)


class Scoring:
    """Scores some trials alike. Quantile metrics use the quantiles that all their models share."""

    def __init__(
        self,
        trials: Sequence[Trial],
        *,
        seasonal: bool = True,
        weights: Table | pd.Series | None = None,
    ) -> None:
        self.trials, self.seasonal = trials, seasonal
        self.weights = None if weights is None else as_sheet(weights, "weight")
        sets = [set(trial.quantiles) for trial in trials if trial.quantiles]
        self.quantiles = sorted(set.intersection(*sets)) if sets else []

    def chosen(self, given: Metrics | None, *, joint: bool = False) -> dict[str, Metric]:
        """The metrics by the names of their columns. `joint` ones cannot be split by series."""
        known = [*POINT_METRICS, *QUANTILE_METRICS, "wrmsse", *JOINT_METRICS]
        if given is None:
            return {name: name for name in known if self._lack(name, joint) is None}
        if not isinstance(given, Mapping):
            items = [given] if callable(given) else as_list(given)
            if len(given := {metric_name(metric): metric for metric in items}) < len(set(items)):
                raise InputError(
                    "Two metrics have the same name. Give them in a mapping from names"
                )
        for metric in given.values():
            if not callable(metric):
                check_choice("A metric", metric, known)
                if lack := self._lack(metric, joint):
                    raise InputError(f"The metric {metric!r} {lack}")
        if self.weights is not None and "wrmsse" not in given.values():
            raise InputError("weights= is for the metric 'wrmsse', which is not among these")
        return dict(given)

    def _lack(self, metric: str, joint: bool) -> str | None:
        """Why these trials cannot have a metric, if they cannot."""
        if metric in QUANTILE_METRICS and not self.quantiles:
            return "needs quantiles, the same for every model that has any. Give quantiles="
        if metric in _FROM_CRPS and len(self.quantiles) < metrics.LEAST_QUANTILES:
            return (
                f"needs at least {metrics.LEAST_QUANTILES} quantiles, and is close to CRPS from 9, "
                f"but there are only {listed(self.quantiles)}. Ask for more, or use 'pinball'"
            )
        if metric == "wrmsse" and self.weights is None:
            return "needs weights="
        if metric in JOINT_METRICS and not any(trial.joint for trial in self.trials):
            return "needs sample paths. Run the backtest with joint=True"
        if metric in JOINT_METRICS and not joint:
            return "is of all series and steps together, so it cannot be split by those"
        return None

    def windows(self, chosen: Mapping[str, Metric], labels: Collection[Hashable]) -> pd.DataFrame:
        """A row of amounts and weights for each series in each trial.

        Beside `model`, `level` and `cutoff`, rows have those of the keys that are among `labels`.
        With "step" among them, there is a row for each step ahead.
        """
        frames, steps = [], "step" in labels
        for trial in self.trials:
            outcomes = trial.outcomes
            window = _Window(self, trial, outcomes.y.shape[1] if steps else 1)
            columns = {
                ABSOLUTE: window.mae,
                ZERO_SCALES: np.repeat(~(window.scales[0] > 0), window.pieces, axis=1),
            }
            for name, metric in chosen.items():
                if metric not in (RELATIVE, *JOINT_METRICS):
                    amount, weight = window.measure(metric)
                    columns[name] = amount
                    columns[f"weight of {name}"] = np.where(np.isnan(amount), 0.0, weight)
            keys = outcomes.keys[[key for key in outcomes.keys if key in labels]]
            frame = long_frame(keys, {"step": np.arange(1, window.pieces + 1)}, columns)
            frames.append(
                frame.assign(model=trial.model, level=outcomes.level, cutoff=outcomes.cutoff)
            )
        return pd.concat(frames, ignore_index=True).dropna(subset=ABSOLUTE)

    def joint(self, metric: str, groups: list[Hashable]) -> pd.Series:
        """The mean of a joint score over cutoffs, for each of the `groups`."""
        rows = [
            (trial.model, group, trial.outcomes.level, trial.outcomes.cutoff, scores[metric])
            for trial in self.trials
            for group, scores in trial.joint.items()
            if (group is not None) == ("group" in groups)
        ]
        table = pd.DataFrame(rows, columns=["model", "group", "level", "cutoff", "score"])
        return table.groupby(groups, sort=False)["score"].mean()

    def weights_of(self, outcomes: Outcomes) -> Floats:
        assert self.weights is not None
        frame, structure = self.weights.frame, outcomes.structure
        keys = outcomes.keys
        if structure is not None:
            keys = keys.iloc[structure.uppers :].drop(columns="group")
        if keys.shape[1] == 1 and frame.shape[1] == 2 and "index" in frame:  # an unnamed Series
            frame = frame.rename(columns={"index": keys.columns[0]})
        frame = frame.rename(columns={need_column(frame, key, "key"): key for key in keys})
        given = read_numbers(frame[need_column(frame, "weight", "weight")], self.weights.spelling)
        rows = match_keys(keys, frame)
        weights = np.bincount(rows[rows >= 0], given[rows >= 0], len(keys)).astype(np.float64)
        if (wrong := ~(weights >= 0) | ~np.isin(np.arange(len(keys)), rows)).any():
            name = series_name(keys, int(wrong.argmax()))
            raise InputError(f"weights must have a number of at least zero for {name}")
        return weights if structure is None else (structure.summing != 0) @ weights


class _Window:
    """One trial's arrays as series by `pieces` of the horizon by the steps of a piece."""

    def __init__(self, scoring: Scoring, trial: Trial, pieces: int) -> None:
        self.scoring, self.outcomes, self.pieces = scoring, trial.outcomes, pieces
        self.forecast = self._cut(trial.forecast)
        self.y = np.where(np.isnan(self.forecast), np.nan, self._cut(trial.outcomes.y))
        self.quantiles = {
            q: self._cut(trial.quantiles[q]) for q in scoring.quantiles if trial.quantiles
        }
        self.scales = trial.outcomes.scales(seasonal=scoring.seasonal)[:, :, None]

    def _cut(self, array: Floats) -> Floats:
        return array.reshape(len(array), self.pieces, -1)

    @cached_property
    def mae(self) -> Floats:
        return metrics.mae(self.y, self.forecast)

    @cached_property
    def rmse(self) -> Floats:
        return metrics.rmse(self.y, self.forecast)

    @cached_property
    def pinball(self) -> Floats:
        losses = [metrics.pinball(self.y, own, q) for q, own in self.quantiles.items()]
        return np.asarray(np.mean(losses, axis=0))

    @cached_property
    def crps(self) -> Floats:
        return metrics.crps(self.y, self.quantiles)

    def measure(self, metric: Metric) -> tuple[Floats, Floats | float]:
        """The amount and the weight of each series' pieces."""
        if callable(metric):
            return self._called(metric), 1.0
        if metric in QUANTILE_METRICS and not self.quantiles:
            return np.full_like(self.mae, np.nan), 1.0
        if metric in ("wape", "wql", "scaled_crps"):
            mean = (
                self.mae if metric == "wape" else 2 * self.pinball if metric == "wql" else self.crps
            )
            return mean * (~np.isnan(self.y)).sum(axis=2), np.nansum(np.abs(self.y), axis=2)
        if metric == "wrmsse":
            scale = metrics.naive_scales(metrics.from_first_sale(self.outcomes.history))[1]
            weights = self.scoring.weights_of(self.outcomes)[:, None]
            return weights * metrics.ratio(self.rmse, scale[:, None]), weights
        return self._mean(metric), 1.0

    def _mean(self, metric: str) -> Floats:
        match metric:
            case "mae" | "rmse" | "pinball" | "crps":
                return np.asarray(getattr(self, metric))
            case "mase":
                return metrics.ratio(self.mae, self.scales[0])
            case "rmsse":
                return metrics.ratio(self.rmse, self.scales[1])
            case "scaled_pinball":
                return metrics.ratio(self.pinball, self.scales[0])
            case "coverage":
                *lower, upper = self.quantiles.values()
                return metrics.coverage(
                    self.y, lower[0] if lower else np.fmin(self.y, upper), upper
                )
        return np.asarray(getattr(metrics, metric)(self.y, self.forecast))

    def _called(self, function: Callable[..., float | Floats]) -> Floats:
        """A user's metric, which is shown no NaN."""
        wanted = set(inspect.signature(function).parameters)
        result, history = np.full_like(self.mae, np.nan), self.outcomes.history
        if "quantiles" in wanted and not self.quantiles:
            return result
        for series, piece in zip(*np.nonzero(~np.isnan(self.mae)), strict=True):
            cells = series, piece, ~np.isnan(self.y[series, piece])
            extras: dict[str, object] = {}
            if "history" in wanted:
                extras["history"] = history[series, ~np.isnan(history[series])]
            if "quantiles" in wanted:
                extras["quantiles"] = {q: own[cells] for q, own in self.quantiles.items()}
            made = np.asarray(function(self.y[cells], self.forecast[cells], **extras))
            if made.size != 1 or made.dtype.kind not in "biuf":
                raise InputError(f"The metric {function_name(function)} must return one number")
            result[series, piece] = made.item()
        return result
