"""What `th.backtest` returns: forecasts beside outcomes, their scores, and tests between models."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
import pandas as pd

from temporal_hts.errors import InputError, check_choice, listed
from temporal_hts.evaluation import significance
from temporal_hts.evaluation.outside import outside_trials
from temporal_hts.evaluation.scoring import (
    ABSOLUTE,
    NOT_LOSSES,
    RELATIVE,
    ZERO_SCALES,
    Metric,
    Metrics,
    Scoring,
    pooled,
)
from temporal_hts.evaluation.trials import JOINT_METRICS, Trial
from temporal_hts.io.table import as_list
from temporal_hts.metrics import ratio
from temporal_hts.notes import Note, notes_frame
from temporal_hts.panel.panel import Panel, long_frame
from temporal_hts.typing import Columns, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Test = Literal["mcb", "nemenyi", "wilcoxon", "diebold_mariano"]
TESTS = get_args(Test)


class Backtest:
    """The forecasts of every model from every cutoff.

    Examples:
        >>> models = {"naive": th.Naive(), "seasonal": th.SeasonalNaive()}
        >>> result = th.backtest("examples/synthetic_sales.csv", models, 6)
        >>> result.scores(["wape", "mase"]).columns.tolist()
        ['model', 'level', 'wape', 'mase', 'zero_scales']
    """

    def __init__(self, trials: Sequence[Trial], remarks: Sequence[Note], panel: Panel) -> None:
        self.trials, self.remarks, self._panel = trials, remarks, panel
        self.models = list(dict.fromkeys(trial.model for trial in trials))
        self.series = list(dict.fromkeys(name for t in trials for name in t.outcomes.keys.columns))

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """Keys, `model`, `cutoff`, `level`, `ds`, `y`, `forecast`, quantiles and `group`."""
        frames = []
        for trial in self.trials:
            own = trial.outcomes
            periods = {"model": [trial.model], "cutoff": [own.cutoff], "level": [own.level]}
            labels = {name: pd.Index(x).repeat(len(own.dates)) for name, x in periods.items()}
            columns = {"y": own.y, "forecast": trial.forecast} | {
                f"q{q}": x for q, x in trial.quantiles.items()
            }
            frame = long_frame(own.keys, labels | {"ds": own.dates}, columns)
            frames.append(frame[~np.isnan(trial.forecast).ravel()])
        frame = pd.concat(frames, ignore_index=True)
        return frame[sorted(frame.columns, key=lambda name: name == "group")]

    @property
    def cutoffs(self) -> list[pd.Timestamp | int]:
        """The last period that each window trained on."""
        return list(dict.fromkeys(trial.outcomes.cutoff for trial in self.trials))

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or changed at any cutoff, by series."""
        return notes_frame(self.remarks, self._panel.keys).drop_duplicates(ignore_index=True)

    def add(
        self, forecasts: Table, name: str | None = None, *, value: Columns | None = None
    ) -> "Backtest":
        """The same with forecasts that were made elsewhere, to be scored and compared beside these.

        They must be for the same cutoffs, but may leave out whole levels and groups.

        Args:
            forecasts: A table of keys, `cutoff`, `ds` and a column for each model, as from
                statsforecast's `cross_validation`, or of `model` and `forecast`, as `.forecasts`
                is. It may have `level`, quantile columns, and sample paths numbered by `path`.
            name: What to call its one model.
            value: The columns that hold forecasts. By default, "forecast" or all numbers but `y`.
        """
        first = [trial for trial in self.trials if trial.model == self.models[0]]
        outcomes, quantiles = [trial.outcomes for trial in first], list(first[0].quantiles)
        added = outside_trials(forecasts, self._panel, outcomes, quantiles, name, value)
        if taken := sorted({trial.model for trial in added} & set(self.models)):
            raise InputError(f"There is already a model {listed(taken)}. Give it another name")
        return Backtest([*self.trials, *added], self.remarks, self._panel)

    def scores(
        self,
        metrics: Metrics | None = None,
        *,
        by: Columns = (),
        seasonal: bool = True,
        benchmark: str | None = None,
        weights: Table | pd.Series | None = None,
        overall: bool = False,
    ) -> pd.DataFrame:
        """Each metric over series and cutoffs, for each model, level and group.

        Args:
            metrics: Names from `docs/comparisons.md`, by default all that apply, or functions, or a
                mapping from column names to either. A function `f(y, forecast)` gets one series'
                window at a time, and also its `history` and `quantiles` if it has such parameters.
            by: More columns to keep apart: "step", "cutoff" or any key.
            seasonal: Scale by the seasonal naive error, and not by that at lag 1.
            benchmark: The model that `relative_mae` is against. By default, the first. It is a
                geometric mean over series (Davydenko and Fildes, 2013).
            weights: For `wrmsse`: a Series by key, or a table of keys and `weight`, for the bottom
                series. An upper node weighs as much as they do together.
            overall: Give the mean over a structure's groups, as M5 does, in place of each group.
                The energy and variogram scores are then of all its series together.

        The column `zero_scales` counts the windows of series that a scaled metric had to leave out.
        """
        for name in (apart := as_list(by)):
            check_choice("by", name, ["model", "level", "step", "cutoff", *self.series])
        groups = list(
            dict.fromkeys(["model", *["group"] * ("group" in self.series), "level", *apart])
        )
        scoring = Scoring(self.trials, seasonal=seasonal, weights=weights)
        chosen = scoring.chosen(metrics, joint=set(apart) <= {"cutoff", "group", "level", "model"})
        relative = RELATIVE in chosen.values()
        if benchmark is not None and not relative:
            raise InputError(f"benchmark= is for the metric {RELATIVE!r}, which is not among these")
        table = scoring.windows(chosen, [*groups, *self.series] if relative else groups)
        result = pooled(table, groups, [name for name in chosen if name in table])
        for name, metric in chosen.items():
            if metric == RELATIVE:
                result[name] = self._relative(table, groups, benchmark or self.models[0])
        result["zero_scales"] = table.groupby(groups, sort=False)[ZERO_SCALES].sum()
        if overall and "group" in groups:
            groups.remove("group")
            whole = result.groupby(groups, sort=False)
            result = whole.mean().assign(zero_scales=whole["zero_scales"].sum())
            counts = whole.size()  # a model that has only some of the groups has no such mean
            partial = counts < counts.groupby("level").transform("max")
            result.loc[partial, result.columns[:-1]] = np.nan
        for name, metric in chosen.items():
            if metric in JOINT_METRICS:
                result[name] = scoring.joint(str(metric), groups)
        result = result[[*chosen, "zero_scales"]].reset_index()
        order = np.argsort(result["model"].map(self.models.index), kind="stable")
        return result.iloc[order].reset_index(drop=True)

    def _relative(self, table: pd.DataFrame, groups: list[Hashable], benchmark: str) -> pd.Series:
        check_choice("benchmark", benchmark, self.models)
        units = [name for name in dict.fromkeys([*groups, *self.series]) if name != "model"]
        errors = table.groupby(["model", *units], sort=False)[ABSOLUTE].mean().reset_index()
        against = errors[errors["model"] == benchmark].drop(columns="model")
        errors = errors.merge(against, on=units, suffixes=("", " of"))
        ratios = pd.Series(ratio(errors[ABSOLUTE], errors[f"{ABSOLUTE} of"]))
        return np.exp(
            np.log(ratios.where(ratios > 0)).groupby([errors[name] for name in groups]).mean()
        )

    def compare(
        self,
        test: Test = "mcb",
        *,
        metric: Metric = "mase",
        level: str | None = None,
        group: str | None = None,
        correction: str | None = "holm",
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Test the differences between models at one `level` (by default the finest).

        The unit is the series: each one's `metric` is taken over all cutoffs first. "mcb" gives a
        row for each model, with Friedman's test and whether it ranks worse than the best.
        "nemenyi" and "wilcoxon" give a row for each pair. "diebold_mariano" gives one for each pair
        and series, over the cutoffs. For the last two, `correction` is any of statsmodels'
        corrections for many tests, or None.
        """
        check_choice("test", test, TESTS)
        if test in ("mcb", "nemenyi") and correction not in ("holm", None):
            raise InputError(f"{test!r} allows for the number of models, and takes no correction=")
        if metric in NOT_LOSSES:
            raise InputError(f"A test needs a loss for each series, which {metric!r} is not")
        scoring = Scoring(self.trials)
        table = scoring.windows(scoring.chosen({"loss": metric}), self.series)
        for name, value in (
            ("level", table["level"].iloc[0] if level is None else str(level)),
            ("group", group),
        ):
            if value is not None:
                check_choice(name, value, list(table[name].unique()) if name in table else [None])
                table = table[table[name] == value]
        models = [name for name in self.models if table["loss"][table["model"] == name].count()]
        if len(models) < 2:
            raise InputError(f"A comparison needs two models, but there is only {listed(models)}")
        units = self.series or ["level"]
        table = table.dropna(subset="loss")
        windows = table.groupby([*units, "cutoff"], sort=False)["model"].transform("size")
        table = table[windows == len(models)]

        def losses(*index: Hashable) -> pd.DataFrame:
            wide = pooled(table, [*index, "model"], ["loss"])["loss"].unstack("model")
            return wide.reindex(columns=models).dropna()

        if test == "diebold_mariano":
            return self._within_series(losses(*units, "cutoff"), correction, alpha)
        if test == "wilcoxon":
            return significance.wilcoxon(losses(*units), correction=correction, alpha=alpha)
        ranking = significance.mcb if test == "mcb" else significance.nemenyi
        return ranking(losses(*units), alpha=alpha)

    def _within_series(
        self, wide: pd.DataFrame, correction: str | None, alpha: float
    ) -> pd.DataFrame:
        # Windows that overlap make the losses of neighbouring cutoffs alike.
        first = self.trials[0].outcomes
        overlap = 1 + sum(first.cutoff < cutoff < first.dates[-1] for cutoff in self.cutoffs)
        tables = []
        for a, b in combinations(wide.columns, 2):
            differences = (wide[a] - wide[b]).unstack("cutoff")
            statistic, p_value = significance.diebold_mariano(
                differences.to_numpy(), horizon=overlap
            )
            columns = {
                "model": a,
                "other": b,
                "difference": differences.mean(axis=1),
                "statistic": statistic,
                "p_value": p_value,
            }
            tables.append(pd.DataFrame(columns).reset_index())
        return significance.corrected(pd.concat(tables, ignore_index=True), correction, alpha)

    def plot(self, metric: Metric = "mase", *, level: str | None = None) -> "Figure":
        """The metric by step ahead and, for several series and models, their ranks."""
        from temporal_hts.plots.comparisons import plot_backtest

        return plot_backtest(self, metric, level)

    def __repr__(self) -> str:
        return f"<Backtest of {listed(self.models)} from {len(self.cutoffs)} cutoffs>"
