"""Pages and workbooks of stock plans, reorder points and replays."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from temporal_hts.inventory.plan import StockPlan
from temporal_hts.inventory.replay import PRESENT, Replay
from temporal_hts.inventory.stock import Stock
from temporal_hts.inventory.summaries import by_level
from temporal_hts.io.output import write
from temporal_hts.notes import Note, notes_frame
from temporal_hts.reports.content import Chart, Format, Headline, Table, Trace, counted, number_text
from temporal_hts.reports.page import write_report
from temporal_hts.reports.workbook import write_workbook
from temporal_hts.typing import FilePath

_SHARES = "service", "service_level", "least_service", "expected_service", "present_service"
_ACHIEVED = "cycle_service", "line_fill", "fill_rate", "value_fill"
_MEASURES = {
    "lines": "of demands met in full from stock",
    "units": "of units met from stock",
    "value": "of the value demanded met from stock",
}
_ORDER = "order", "order_value", "price", "on_hand", "on_order", "reorder_point", "lead_time"
_EXCESS = "excess", "excess_value", "price", "on_hand", "on_order", "last_demand", "obsolete"


def headlines(plan: StockPlan) -> list[Headline]:
    """The money, the service, today's orders and the excess, at the highest level planned."""
    total, rule, frame = plan.summary().iloc[0], plan.rule, plan.to_frame()
    frame = by_level(frame)[0][1]
    held = f"on average, in {total['stocked']:,.0f} of {total['parts']:,.0f} parts"
    if "on_hand_value" in total:
        held += f"; {_money(total['on_hand_value'])} today"
    asked = (
        f"the target is {100 * rule.service_level:.6g}%"
        if rule.budget is None
        else f"the budget is {_money(rule.budget)}"
    )
    weighted = ", by weight" * ("weight" in frame)
    figures = [
        Headline("Planned stock", _money(total["stock_value"]), held),
        Headline(
            "Expected service",
            number_text(total["service"], "share") or "no demand",
            f"{_MEASURES[rule.measure]}{weighted}; {asked}",
        ),
    ]
    if "order" in frame:
        excess = frame[frame["excess"] > 0]
        obsolete = _money(excess["excess_value"][excess["obsolete"]].sum())
        figures += [
            Headline(
                "Today's orders",
                _money(total["order_value"]),
                f"for {counted(total['orders'], 'part')}",
            ),
            Headline(
                "Excess stock",
                _money(total["excess_value"]),
                f"in {counted(len(excess), 'part')}"
                + f"; {obsolete} of it looks obsolete" * (obsolete != "0"),
            ),
        ]
    return figures


def stock_report(plan: StockPlan, path: FilePath, replay: Replay | None) -> None:
    frame, room = plan.to_frame(), plan.stock.room
    sections: dict[str, Table | Chart] = {"Service against money": _curve(plan)}
    sections |= _actions(frame, room.keys)
    sections["By class of demand"] = _table(plan.summary("demand_class"))
    sections |= _replay_sections(replay)
    sections["Parts"] = _table(_largest(frame, "stock_value"), "The most stock first.")
    sections |= _notes_by_part(plan.remarks, room.keys)
    level = "" if room.groups is None else f". The figures are for stock held by {room.groups[0]}"
    subtitle = f"From {room.data.describe()}{level}"
    write_report(
        path, "Stock plan", plan.remarks, sections, subtitle=subtitle, headlines=headlines(plan)
    )


def stock_workbook(plan: StockPlan, path: FilePath, replay: Replay | None) -> None:
    frame = plan.to_frame()
    sheets = {"Parts": _table(frame), "Summary": _table(plan.summary("demand_class"))}
    sheets |= _actions(frame, plan.stock.room.keys)
    sheets |= {"Curve": _table(plan.curve()), **_replay_sheets(replay), "Notes": Table(plan.notes)}
    write_workbook(path, sheets)


def reorder_report(
    stock: Stock, frame: pd.DataFrame, path: FilePath, replay: Replay | None
) -> None:
    """`frame` has the columns that explain each point."""
    own, valued = by_level(frame)[0][1], "stock_value" in frame
    held = own["stock_value" if valued else "expected_stock"].sum()
    figures = [
        Headline("Parts stocked", f"{(own['reorder_point'] > 0).sum():,}", f"of {len(own):,}"),
        Headline(
            "Expected stock", _money(held), f"on average, in {'value' if valued else 'units'}"
        ),
    ]
    if "order" in own:
        figures.append(Headline("Today's orders", counted((own["order"] > 0).sum(), "part")))
    classes = own["demand_class"].value_counts()
    sections: dict[str, Table | Chart] = {
        **_actions(frame, stock.room.keys),
        **_replay_sections(replay),
        "Parts": _table(_largest(frame, "stock_value" if valued else "reorder_point")),
        "Demand classes": Chart([Trace("parts", classes.index, classes, "bars", "forecast")]),
    }
    sections |= _notes_by_part(stock.remarks, stock.room.keys)
    subtitle = f"From {stock.room.data.describe()}"
    write_report(
        path, "Reorder points", stock.remarks, sections, subtitle=subtitle, headlines=figures
    )


def reorder_workbook(frame: pd.DataFrame, path: FilePath, replay: Replay | None) -> None:
    if replay is None:
        write(frame, path)
    else:
        write_workbook(path, {"Parts": _table(frame), **_replay_sheets(replay)})


def replay_workbook(replay: Replay, path: FilePath) -> None:
    write_workbook(path, _replay_sheets(replay))


def _curve(plan: StockPlan) -> Chart:
    summary, levels = plan.summary(), by_level(plan.nearby_curve())
    traces = [
        Trace(
            name or "the best for the money",
            own["stock_value"],
            own["service"],
            "line",
            None if name else "forecast",
        )
        for name, own in levels
    ]
    traces.append(
        Trace("this plan", summary["stock_value"], summary["service"], "points", "override")
    )
    if "present_service" in summary:
        present = summary["present_stock_value"], summary["present_service"]
        traces.append(Trace("present points", *present, "points", "actual"))
    return Chart(traces, "Mean value of stock on hand", "Expected service", "money", "share")


def _actions(frame: pd.DataFrame, keys: pd.DataFrame) -> dict[str, Table]:
    """What to order and what is in excess, the largest first."""
    if "order" not in frame:
        return {}

    def chosen(columns: tuple[str, ...], caption: str) -> Table:
        shown = [name for name in (*keys, "group", *columns) if name in frame]
        size = columns[1] if columns[1] in frame else columns[0]
        return _table(_largest(frame.loc[frame[columns[0]] > 0, shown], size), caption)

    return {
        "Orders": chosen(_ORDER, "Parts under their reorder point today, the largest order first."),
        "Excess": chosen(_EXCESS, "Stock on hand that the coming years are unlikely to use."),
    }


def _notes_by_part(notes: Sequence[Note], keys: pd.DataFrame) -> dict[str, Table]:
    """Those on the whole run are at the foot of every page already."""
    own = [note for note in notes if note.series is not None]
    return {"Notes by part": Table(notes_frame(own, keys))} if own else {}


def _replay_sheets(replay: Replay | None) -> dict[str, Table]:
    if replay is None:
        return {}
    return {
        "Replay": _table(replay.summary("demand_class")),
        "Replay by part": _table(replay.parts),
    }


def _replay_sections(replay: Replay | None) -> dict[str, Table | Chart]:
    if replay is None:
        return {}
    table = replay.summary()
    caption = "What such points would have achieved in the last periods, set from those before."
    sections: dict[str, Table | Chart] = {"Replay": _table(table, caption)}
    planned = table[table.get("points", pd.Series("", table.index)) != PRESENT]
    if len(own := by_level(planned)[0][1]) > 1:
        held = "stock_value" if "stock_value" in own else "stock"
        traces = [Trace(x.replace("_", " "), own[held], own[x]) for x in _ACHIEVED if x in own]
        sections["Stock against service"] = Chart(traces, "Mean stock on hand", y_format="share")
    return sections


def _table(frame: pd.DataFrame, caption: str = "") -> Table:
    formats: dict[Hashable, Format] = dict.fromkeys((*_SHARES, *_ACHIEVED), "share")
    money = [name for name in frame if str(name).endswith("_value")]
    return Table(frame, formats | dict.fromkeys([*money, "price", "purchases"], "money"), caption)


def _largest(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    return frame.sort_values(column, ascending=False, kind="stable")


def _money(amount: float) -> str:
    return number_text(amount, "money", 0 if np.abs(amount) >= 100 or amount == 0 else 2)
