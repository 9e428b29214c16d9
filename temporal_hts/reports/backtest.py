"""The page of a backtest: which model did best, by how much, and how sure that is."""

from collections.abc import Hashable
from contextlib import suppress
from functools import partial

import pandas as pd

from temporal_hts.errors import InputError
from temporal_hts.evaluation.results import Backtest
from temporal_hts.evaluation.scoring import NOT_LOSSES
from temporal_hts.evaluation.trials import JOINT_METRICS
from temporal_hts.reports.content import Chart, Format, Headline, Table, Trace, counted, number_text
from temporal_hts.reports.page import write_report
from temporal_hts.typing import FilePath
from temporal_hts.typing import Table as AnyTable

_SHARES: dict[Hashable, Format] = dict.fromkeys(["wape", "wql", "scaled_crps", "coverage"], "share")
_BENCHMARK = "SeasonalNaive"


def backtest_report(
    result: Backtest,
    path: FilePath,
    scores: pd.DataFrame,
    metric: str,
    weights: AnyTable | None,
) -> None:
    """Headlines and the chart are of `metric`, at the finest level and over any groups."""
    level, form = result.trials[0].outcomes.level, _SHARES.get(metric, "number")
    weighted = metric == "wrmsse"  # which ranks models, though it has no loss for each series
    scored = partial(result.scores, metric, overall=True, weights=weights if weighted else None)
    overall = scored().loc[lambda x: x["level"] == level]
    sections: dict[str, Table | Chart] = {"Scores": Table(scores, _SHARES)}
    if metric not in JOINT_METRICS:
        by_step = scored(by="step").loc[lambda x: x["level"] == level]
        traces = [
            Trace(str(model), own["step"], own[metric])
            for model, own in by_step.groupby("model", sort=False)
        ]
        sections["By step ahead"] = Chart(traces, "Steps ahead", metric, "count", form)
    headlines, losses = [], overall.set_index("model")[metric].dropna()
    if (weighted or metric not in NOT_LOSSES) and len(losses):
        best = losses.idxmin()
        headlines = [Headline("Best model", best, f"{metric} {number_text(losses[best], form)}")]
        benchmarks = losses[losses.index.str.startswith(_BENCHMARK)]
        if benchmarks.min() > 0:
            gain = number_text(1 - losses[best] / benchmarks.min(), "share")
            headlines.append(Headline("Less error than seasonal naive", gain))
    with suppress(InputError):  # one series, one model, or a metric that is not a loss
        caption = "A model is worse if its mean rank trails the best one's by more than chance."
        sections["Ranks"] = Table(result.compare(metric=metric), caption=caption)
    subtitle = f"Level {level}, from {counted(len(result.cutoffs), 'cutoff')}"
    write_report(path, "Backtest", result.remarks, sections, subtitle=subtitle, headlines=headlines)
