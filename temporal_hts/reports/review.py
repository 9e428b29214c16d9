"""The page of a review: how the plan did, how it is doing, and what deserves a look."""

from typing import Literal

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.calendar.names import axis_labels, level_title, level_unit
from temporal_hts.evaluation.review import Review
from temporal_hts.hierarchy.names import series_names
from temporal_hts.reports.content import (
    Chart,
    Format,
    Headline,
    Table,
    Trace,
    counted,
    number_text,
    periods_in_words,
)
from temporal_hts.reports.page import MOST_ROWS, write_report
from temporal_hts.typing import FilePath

_SCORES: dict[str, tuple[str, Format]] = {
    "series": ("Series", "count"),
    "periods": ("Periods", "count"),
    "actual": ("Actual", "number"),
    "forecast": ("Plan", "number"),
    "wape": ("Error", "share"),
    "bias": ("Bias", "change"),
    "coverage": ("In range", "share"),
    "model_value_added": ("Added by the model", "change"),
    "override_value_added": ("Added by overrides", "change"),
}
_PROGRESS: dict[str, tuple[str, Format]] = {
    "to_date": ("So far", "number"),
    "planned_to_date": ("Planned by now", "number"),
    "pace": ("Pace", "change"),
    "forecast": ("Plan", "number"),
    "outlook": ("Outlook", "number"),
}
_CHANGES: dict[str, tuple[str, Format]] = {
    "previous": ("Previous plan", "number"),
    "forecast": ("This plan", "number"),
    "change": ("Change", "number"),
    "share": ("Change, %", "change"),
}
_EXCEPTIONS: dict[str, tuple[str, Format]] = {
    "exception": ("Exception", "number"),
    "units": ("Units", "number"),
    "money": ("Money", "money"),
    "detail": ("What happened", "number"),
}


def review_report(review: Review, path: FilePath) -> None:
    plan, grid, scores = review.plan, review.actuals.grid, review.scores()
    scored = [level for level in review.usual_levels if level in set(scores["level"])]
    level = (scored or review.usual_levels)[0]
    unit = level_unit(level) or "period"
    sections: dict[str, Table | Chart] = {
        f"The total by {unit}": _total(review, level),
        "Exceptions": _table(review, review.exceptions(), _EXCEPTIONS, "The largest come first."),
    }
    if len(progress := review.progress()):
        gap = (progress["to_date"] - progress["planned_to_date"]).abs()
        caption = "The outlook is what has been sold so far, plus the rest of the plan."
        ranked = progress.loc[gap.sort_values(ascending=False, kind="stable").index]
        sections["Periods that are still open"] = _table(review, ranked, _PROGRESS, caption)
    if len(scores):
        sections["Accuracy"] = _accuracy(review, scores)
    if review.previous is not None:
        changes = review.changes()
        changes = changes[(changes["level"] == review.usual_levels[0]) & (changes["change"] != 0)]
        ranked = changes.sort_values("change", key=abs, ascending=False, kind="stable")
        sections["Changes since the previous plan"] = _table(review, ranked, _CHANGES, "")
    begins = plan.periods["ds"].astype(str).iloc[0]
    write_report(
        path,
        "Review of the plan",
        review.remarks,
        sections,
        keys=plan.keys,
        subtitle=f"The plan from {begins}, against the actuals up to {grid.label(grid.length - 1)}",
        headlines=_headlines(review, scores[scores["level"] == level], unit),
    )


def _headlines(review: Review, scores: pd.DataFrame, unit: str) -> list[Headline]:
    """The figures of the bottom series at one level."""
    if scores.empty:
        return []
    row, plan = scores.iloc[-1], review.plan
    periods = counted(row["periods"], unit)
    against = f"against a plan of {number_text(row['forecast'])}, over {periods}"
    figures = [Headline("Actual", number_text(row["actual"]), against)]
    if np.isnan(row["wape"]):
        return figures
    lean = f"the plan was {abs(row['bias']):.1%} too {'high' if row['bias'] > 0 else 'low'} in all"
    figures.append(Headline(f"Error by series and {unit}", f"{row['wape']:.1%}", lean))
    if plan.nominal is not None:
        expected = f"{plan.nominal:.0%} should be"
        figures.append(Headline("Within the range", f"{row['coverage']:.0%}", expected))
    if not np.isnan(row["model_value_added"]):
        naive = f"a seasonal naive forecast's error was {row['naive_wape']:.1%}"
        figures.append(Headline("Added by the model", _points(row["model_value_added"]), naive))
    if plan.adjusted:
        before = f"without them the error was {row['statistical_wape']:.1%}"
        figures.append(Headline("Added by overrides", _points(row["override_value_added"]), before))
    return figures


def _points(share: float) -> str:
    return f"{100 * share:+z.1f} points"


def _total(review: Review, level: str) -> Chart:
    plan, periods = review.plan, np.flatnonzero(review.plan.periods["level"] == level)
    rows: Ints = np.flatnonzero(plan.bottom)
    if plan.groups is not None:
        rows = np.flatnonzero(plan.groups == plan.groups.iloc[0])
    actual = review.actuals.actual[np.ix_(rows, periods)]
    # Like with like: once a period is scored, every line counts only the series that were.
    scored = ~np.isnan(actual).all(axis=0)
    included = ~np.isnan(actual) | ~scored
    x = axis_labels(level, plan.periods["ds"].iloc[periods], plan.periods["end"].iloc[periods])

    def total(values: Floats) -> Floats:
        return np.asarray(
            pd.DataFrame(values[np.ix_(rows, periods)]).where(included).sum(min_count=1)
        )

    traces = []
    if plan.nominal is not None and len(rows) == 1:
        lower, upper = total(plan.columns["lower"]), total(plan.columns["upper"])
        traces.append(Trace(f"{plan.nominal:.0%} range", x, lower, "range", "forecast", upper))
    if review.previous is not None:
        traces.append(Trace("Previous plan", x, total(review.previous), "dashed", "comparison"))
    if plan.adjusted:
        before = total(plan.columns["statistical"])
        traces.append(Trace("Before overrides", x, before, "dashed", "override"))
    traces.append(Trace("Plan", x, total(plan.columns["forecast"]), "line", "forecast"))
    kind: Literal["points", "line"] = "points" if scored.sum() < 4 else "line"
    return Chart([*traces, Trace("Actual", x, total(review.actuals.actual), kind, "actual")])


def _accuracy(review: Review, scores: pd.DataFrame) -> Table:
    shown = scores.drop(columns=[] if review.plan.adjusted else "override_value_added")
    shown = shown.dropna(axis="columns", how="all")
    labels = {"Group": scores["group"]} if review.plan.groups is not None else {}
    caption = (
        "Error and bias are shares of the actual, and a positive bias means that the plan was too "
        "high. Value added is the fall in the error, from a seasonal naive forecast to the "
        "model's, and from that to the final plan."
    )
    return _titled(labels | {"Level": scores["level"].map(level_title)}, shown, _SCORES, caption)


def _table(
    review: Review, frame: pd.DataFrame, titles: dict[str, tuple[str, Format]], caption: str
) -> Table:
    """A table of series and periods, with both named in words."""
    if len(frame) > MOST_ROWS:
        caption += f" These are the largest {MOST_ROWS:,} of {len(frame):,} rows."
    frame = frame.head(MOST_ROWS).reset_index(drop=True)
    periods = periods_in_words(frame["level"], frame["ds"], frame["end"])
    labels = {"Series": series_names(frame[review.plan.keys.columns]), "Period": periods}
    return _titled(labels, frame, titles, caption)


def _titled(
    labels: dict[str, pd.Series | list[str]],
    frame: pd.DataFrame,
    titles: dict[str, tuple[str, Format]],
    caption: str,
) -> Table:
    columns = {title: frame[name] for name, (title, _) in titles.items() if name in frame}
    return Table(pd.DataFrame(labels | columns), dict(titles.values()), caption)
