"""The page of a plan. It opens with the total against last year, and any series can be found."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from temporal_hts.hierarchy.names import series_names
from temporal_hts.metrics import ratio
from temporal_hts.planning.plan import Plan
from temporal_hts.reports.content import Format, Headline, Table, number_text, periods_in_words
from temporal_hts.reports.explorer import explorer
from temporal_hts.reports.page import Widget, write_report
from temporal_hts.reports.view import PlanView
from temporal_hts.typing import FilePath

_MOVERS = 100


def plan_report(plan: Plan, path: FilePath) -> None:
    view = PlanView(plan)
    sections: dict[str, Table | Widget] = {"The plan against last year": explorer(view)}
    if len(plan.overrides):
        sections["Overrides"] = _overrides(plan)
    if len(view.names) > 1:
        sections["The largest changes on last year"] = _movers(view)
    sections[f"{view.names[0]} by {view.main.unit}"] = summary(view)
    write_report(
        path,
        "Demand plan",
        plan.remarks,
        sections,
        subtitle=f"{len(plan.spec.panel):,} series, from data up to {view.last_recorded}",
        keys=plan.keys,
        headlines=_headlines(view),
    )


def summary(view: PlanView) -> Table:
    """The first series, which is the total if there is one, at the main level."""
    level, (_, lower, upper) = view.main, view.ranges
    forecast, before = view.forecast[0, level.rows], view.last_year(level.ahead)[0]
    columns = {
        level.unit.capitalize(): level.names(level.ahead),
        "Plan": forecast,
        f"{view.range_name}, from": lower[0, level.rows],
        "up to": upper[0, level.rows],
        "Last year": before,
        "Change": ratio(forecast - before, np.abs(before)),
    }
    if (actual := view.with_total(view.plan.columns["actual"])[0, level.rows]).any():
        columns["Of which actual"] = actual
    if view.plan.applied is not None:
        columns["Before overrides"] = view.statistical[0, level.rows]
    return Table(pd.DataFrame(columns).dropna(axis="columns", how="all"), {"Change": "change"})


def _headlines(view: PlanView) -> list[Headline]:
    level, span, (_, lower, upper) = view.main, view.span, view.ranges
    rows, first = level.rows[span], level.rows[0]
    total, before = view.combined(view.forecast[:1, rows])[0], view.last_year(level.ahead)[:1, span]
    kind = "" if view.spec.timeline.how == "sum" else ", on average"
    figures = [Headline(f"{view.names[0]}{kind}", number_text(total), view.span_name(level))]
    if (earlier := view.combined(before)[0]) > 0:
        remark = f"the same time last year had {number_text(earlier)}"
        figures.append(Headline("Against last year", f"{total / earlier - 1:+z.1%}", remark))
    ends = f"{number_text(lower[0, first])} to {number_text(upper[0, first])}"
    name, value = level.names(level.ahead)[0], number_text(view.forecast[0, first])
    if len(span) > 1:
        figures.append(Headline(name, value, f"{view.range_name}: {ends}"))
    else:
        figures[0] = Headline(f"{view.names[0]}, {name}", value, f"{view.range_name}: {ends}")
    if count := len(view.plan.overrides):
        added = total - view.combined(view.statistical[:1, rows])[0]
        remark = f"{count:,} in force, against the statistical forecast"
        figures.append(Headline("Overrides", f"{'+' * int(added > 0)}{number_text(added)}", remark))
    return figures


def _overrides(plan: Plan) -> Table:
    frame = plan.overrides
    assert plan.applied is not None
    ends = plan.spec.timeline.columns["end"][plan.applied.pins.rows]
    change = frame["forecast"] - frame["statistical"]
    columns = {
        "Series": series_names(frame[plan.keys.columns]),
        "Period": periods_in_words(frame["level"], frame["ds"], ends),
        "Statistical": frame["statistical"],
        "Final": frame["forecast"],
        "Change": change,
        "Change, %": ratio(change, frame["statistical"].abs()),
        "Reason": frame["reason"],
    }
    ranked = pd.DataFrame(columns).sort_values("Change", key=abs, ascending=False, kind="stable")
    return Table(ranked, {"Change, %": "change"})


def _movers(view: PlanView) -> Table:
    level, bottom = view.main, slice(view.added + view.spec.uppers, None)
    forecast = view.combined(view.forecast[bottom, level.rows[view.span]])
    before = view.combined(view.last_year(level.ahead)[bottom, view.span])
    columns = {"Series": view.names[bottom], "Plan": forecast, "Last year": before}
    frame = pd.DataFrame(columns | {"Change": forecast - before})
    frame["Change, %"] = ratio(forecast - before, np.abs(before))
    order = np.argsort(-np.abs(forecast - np.nan_to_num(before)), kind="stable")[:_MOVERS]
    formats: dict[Hashable, Format] = {"Change, %": "change"}
    return Table(frame.iloc[order], formats, f"{view.span_name(level)}, at the bottom level.")
