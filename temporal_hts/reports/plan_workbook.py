"""The workbook of a plan, for finance: series down, periods across, and last year beside."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, isnan

import numpy as np
import pandas as pd
from xlsxwriter.format import Format as Style
from xlsxwriter.worksheet import Worksheet

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.names import as_dates
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.metrics import ratio
from temporal_hts.notes import Note, notes_frame
from temporal_hts.panel.prices import Price, read_prices
from temporal_hts.planning.comparing import last_year, past_periods, recorded, set_rows
from temporal_hts.planning.handover import (
    OVERRIDES_SHEET,
    REASON,
    SUMMED,
    TABLE_SHEET,
    WRITTEN_HEADER,
    WRITTEN_SHEET,
)
from temporal_hts.planning.plan import Plan
from temporal_hts.reports.content import COLOURS, Format, Table, decimals
from temporal_hts.reports.plan import summary
from temporal_hts.reports.view import LevelView, PlanView
from temporal_hts.reports.workbook import HEADER, TEXT, Workbook, number_format, open_workbook
from temporal_hts.typing import FilePath

_MOST_TABLE_ROWS = 50_000  # of the long table and of the notes, which take long to write and open
_ACTUALS = {"hour": 24, "day": 14, "week": 8, "quarter": 4, "year": 2}  # shown before the plan
_HEADER_ROWS = 4
_DEEPEST = 7  # of Excel's outline levels
_SET_BY_HAND = "#ffe0b8"


@dataclass(frozen=True, eq=False)
class _Band:
    """Neighbouring columns under one heading, with values as series by columns."""

    heading: str
    titles: Sequence[str]
    values: Floats
    colour: str
    look: Mapping[str, object]
    form: Format | None = None
    marked: Mask | bool = False  # the cells that were set by hand


def plan_workbook(plan: Plan, path: FilePath, price: Price | None) -> None:
    view, spec = PlanView(plan), plan.spec
    prices = None
    if price is not None:
        prices = np.empty(len(spec.panel))
        prices[spec.nodes - spec.uppers] = read_prices(price, spec.panel, spec.panel.keys)
    levels = sorted(view.levels, key=lambda level: level.index < view.main.index)
    with open_workbook(path) as book:
        book.add_table("Summary", _summary(view, prices))
        sheets = [_level_sheet(book, view, level, None) for level in levels]
        for level in levels if prices is not None else ():
            if level.index >= view.main.index:
                _level_sheet(book, view, level, prices)
        _overrides_sheet(book, view)
        book.add_table("Notes", Table(_notes(plan)))
        if plan.columns["forecast"].size <= _MOST_TABLE_ROWS:
            book.add_table(TABLE_SHEET, Table(plan.to_frame()))
        _written_sheet(book, view, levels, sheets)


def _summary(view: PlanView, prices: Floats | None) -> Table:
    table = summary(view)
    frame = table.frame.copy()
    frame.insert(0, "Series", view.names[0])
    if prices is None:
        return Table(frame, table.formats)
    weights, ahead = view.weights[[0]] * prices, view.main.ahead
    frame["Revenue"] = (weights @ view.forecast[-len(prices) :, view.main.rows])[0]
    frame["Last year, at these prices"] = last_year(
        view.spec, weights.tocsr(), ahead.starts, ahead.stops
    )[0]
    money: dict[Hashable, Format] = dict.fromkeys(frame.columns[-2:], "money")
    return Table(frame, {**table.formats, **money})


def _bands(view: PlanView, level: LevelView, prices: Floats | None) -> list[_Band]:
    spec, ahead, span = view.spec, level.ahead, view.within_a_year(level)
    weights, forecast = view.weights, view.forecast[:, level.rows]
    marked = np.zeros(view.forecast.shape, bool)
    for series, rows in set_rows(view.plan).values():
        marked[series + view.added, rows] = prices is None
    if prices is not None:
        weights = (weights * prices).tocsr()
        forecast = weights @ forecast[-len(prices) :]
    past = past_periods(spec, level.index, _ACTUALS.get(level.unit, 6))
    before = last_year(spec, weights, ahead.starts, ahead.stops)[:, span]
    total, earlier = view.combined(forecast[:, span]), view.combined(before)
    names, name = level.names(ahead), "Total" if spec.timeline.how == "sum" else "Mean"
    begun = ahead.starts[0] < spec.panel.grid.length or spec.panel.unfinished is not None
    heading = f"Plan ({names[0]} includes its actuals so far)" if begun else "Plan"
    grey, dark = "#6b7682", COLOURS["actual"]
    history = recorded(spec, weights, past.starts, past.stops)
    bands = [
        _Band("Actual", level.names(past), history, grey, {"bg_color": "#eceff2"}),
        _Band(heading, names, forecast, COLOURS["forecast"], {}, None, marked[:, level.rows]),
        _Band(view.span_name(level), [name], total[:, None], dark, {"left": 1}),
    ]
    if not np.isnan(before).all():
        change = ratio(total - earlier, np.abs(earlier))
        titles = level.names_last_year()[: len(span)]
        bands += [
            _Band("", ["Last year"], earlier[:, None], dark, {}),
            _Band("", ["Change"], change[:, None], dark, {"right": 1}, "change"),
            _Band("The same periods last year", titles, before, grey, {"font_color": grey}),
        ]
    return [band for band in bands if len(band.titles)]


def _level_sheet(book: Workbook, view: PlanView, level: LevelView, prices: Floats | None) -> str:
    """Write a level's units or, with prices, its revenue. Returns the sheet's name."""
    bands, keys = _bands(view, level, prices), _shown_keys(view)
    width = keys.shape[1] + sum(len(band.titles) for band in bands)
    name = level.title if prices is None else f"{level.title}, revenue"
    sheet = book.add_sheet(name, _HEADER_ROWS + len(keys), width + 1)
    bottom = view.forecast[-view.weights.shape[1] :, level.rows]
    form: Format = "number" if prices is None else "money"
    places = decimals(bottom if prices is None else bottom * prices[:, None], form)
    hint = (
        f"Type over a number under Plan to override it, and give the {REASON} in the last column. "
        "Totals follow once this file is read back. Orange cells were set by hand."
        if prices is None
        else "Units times one price for each series, in every period. This sheet is not read back."
    )
    title = f"{'Units' if prices is None else 'Revenue'} by {level.unit}"
    sheet.write_string(0, 0, title, book.style(bold=True, font_size=14))
    sheet.write_string(1, 0, hint, book.style(font_color="#5b6671"))
    _write_header(book, sheet, keys, bands, reasons=prices is None)
    sheet.freeze_panes(_HEADER_ROWS, keys.shape[1])
    sheet.repeat_rows(2, _HEADER_ROWS - 1)
    sheet.outline_settings(symbols_below=False)
    _write_rows(book, sheet, view, bands, number_format(form, places))
    return str(sheet.name)


def _write_rows(
    book: Workbook, sheet: Worksheet, view: PlanView, bands: list[_Band], code: str
) -> None:
    """`code` is the number format of the bands that have none of their own."""

    def styles(**look: object) -> list[Style]:
        """One for each key, and then for each column of numbers."""
        found = [book.style(num_format=TEXT, **look)] * view.keys.shape[1]
        for band in bands:
            own = code if band.form is None else number_format(band.form, 1)
            found += [book.style(**{"num_format": own, **band.look, **look})] * len(band.titles)
        return found

    looks: list[dict[str, object]] = [{}, {"bold": True, "top": 4}]  # of bottom series, and of sums
    usual = [styles(**look) for look in looks]
    by_hand = [styles(**look, bg_color=_SET_BY_HAND) for look in looks]
    labels, values = _shown_keys(view).to_numpy(object), np.hstack([x.values for x in bands])
    marked = np.hstack([np.broadcast_to(band.marked, band.values.shape) for band in bands])
    (order, depths), first = _row_order(view), labels.shape[1]
    for line, series in enumerate(order.tolist(), _HEADER_ROWS):
        is_sum = series < view.added + view.spec.uppers
        own = usual[is_sum].copy()
        for column in first + np.flatnonzero(marked[series]):
            own[column] = by_hand[is_sum][column]
        sheet.set_row(line, None, None, {"level": min(int(depths[series]), _DEEPEST)})
        for column, label in enumerate(labels[series]):
            sheet.write_string(line, column, label, own[column])
        for column, value in enumerate(values[series].tolist(), first):
            if isnan(value):
                sheet.write_blank(line, column, None, own[column])
            else:
                sheet.write_number(line, column, value, own[column])


def _write_header(
    book: Workbook, sheet: Worksheet, keys: pd.DataFrame, bands: list[_Band], *, reasons: bool
) -> None:
    columns = [("", str(key), COLOURS["actual"]) for key in keys.columns]
    for place, key in enumerate(keys.columns):
        sheet.set_column(place, place, min(max(keys[key].str.len().max(), len(str(key))) + 2, 40))
    for band in bands:
        largest = np.nan_to_num(np.abs(band.values)).max()
        width = max(len(f"{largest:,.2f}") + 1, 11)
        sheet.set_column(len(columns), len(columns) + len(band.titles) - 1, width)
        columns += [
            (band.heading * (i == 0), own, band.colour) for i, own in enumerate(band.titles)
        ]
    if reasons:
        sheet.set_column(len(columns), len(columns), 40, book.style(num_format=TEXT))
        columns.append(("", REASON, COLOURS["override"]))
    for place, (heading, _, colour) in enumerate(columns):
        style = book.style(**HEADER | {"bg_color": colour})
        (sheet.write_string if heading else sheet.write_blank)(2, place, heading, style)
    lines = min(ceil(max(len(title) for _, title, _ in columns) / 10), 4)
    sheet.set_row(_HEADER_ROWS - 1, 15 * lines)
    for place, (_, title, colour) in enumerate(columns):
        align = "left" if place < keys.shape[1] or title == REASON else "right"
        style = book.style(**HEADER | {"bg_color": colour}, align=align, text_wrap=True)
        sheet.write_string(_HEADER_ROWS - 1, place, title, style)


def _shown_keys(view: PlanView) -> pd.DataFrame:
    return view.keys.mask(view.keys == ALL, SUMMED)


def _row_order(view: PlanView) -> tuple[Ints, Ints]:
    """Each subtotal above its terms, along the keys in their order, and each series' depth.

    Sums across that order, such as an item's over all stores, follow at the end.
    """
    named = (view.keys != ALL).to_numpy(bool)
    if named.all():
        return np.arange(len(named)), np.zeros(len(named), np.int64)
    nested = (named.cumprod(axis=1) == named).all(axis=1)
    ranks = np.where(named.T, [pd.factorize(view.keys[key])[0] for key in view.keys.columns], -1)
    pattern = np.where(nested, 0, named @ 2 ** np.arange(named.shape[1]))
    order = np.lexsort([*ranks[::-1], pattern])
    depths = np.unique(named.sum(axis=1), return_inverse=True)[1]
    return order, np.where(nested, depths, 0)


def _overrides_sheet(book: Workbook, view: PlanView) -> None:
    """The overrides in force, as `adjust` reads them, with room for more."""
    frame, keys = view.plan.overrides, list(view.keys.columns)
    asked = frame["asked"] != ""
    frame = frame.assign(forecast=frame["forecast"].mask(asked), change=frame["asked"].where(asked))
    frame[keys] = frame[keys].mask(frame[keys] == ALL, SUMMED)
    frame["ds"] = as_dates(frame["ds"])
    shown = frame[[*keys, "level", "ds", "forecast", "change", "reason"]]
    sheet = book.add_table(OVERRIDES_SHEET, Table(shown))
    tips = {
        "level": f"One of {', '.join(level.name for level in view.levels)}.",
        "ds": "Any date in the period.",
        "forecast": "The period's total. Or leave it empty, and give a change.",
        "change": "Such as +10%, or -50 for units.",
    }
    for name, tip in tips.items():
        column = shown.columns.get_loc(name)
        rule = {"validate": "any", "input_message": tip[:255]}
        sheet.data_validation(1, column, len(shown) + 1000, column, rule)
    sheet.set_column(shown.shape[1] - 1, shown.shape[1] - 1, 60, book.style(num_format=TEXT))


def _notes(plan: Plan) -> pd.DataFrame:
    notes, remarks = plan.notes, []
    if plan.columns["forecast"].size > _MOST_TABLE_ROWS:
        remarks.append(
            "the plan's long table is too large to be a sheet here. Keep it for the review"
        )
    if len(notes) > _MOST_TABLE_ROWS:
        remarks.append(f"these are the first {_MOST_TABLE_ROWS:,} of {len(notes):,} notes")
    own = notes_frame([Note("workbook", remark) for remark in remarks], plan.keys)
    frame = pd.concat([own, notes.head(_MOST_TABLE_ROWS)], ignore_index=True)
    return frame.astype("string")


def _written_sheet(
    book: Workbook, view: PlanView, levels: list[LevelView], sheets: list[str]
) -> None:
    """The forecasts as they were written, hidden, for `adjust` to find what was typed over."""
    keys, rows = _shown_keys(view), np.concatenate([level.rows for level in levels])
    header: list[tuple[str | None, ...]] = [(None, str(key), None, None) for key in keys.columns]
    for level, name in zip(levels, sheets, strict=True):
        dates = as_dates(level.ahead.first).astype(str)
        header += [
            (name, title, level.name, ds)
            for title, ds in zip(level.names(level.ahead), dates, strict=True)
        ]
    sheet = book.add_sheet(WRITTEN_SHEET, WRITTEN_HEADER + len(keys), len(header))
    lines = zip(keys.to_numpy(object).tolist(), view.forecast[:, rows].tolist(), strict=True)
    for line, cells in enumerate([*zip(*header, strict=True), *(a + b for a, b in lines)]):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                sheet.write_string(line, column, cell)
            elif cell is not None:
                sheet.write_number(line, column, cell)
    sheet.hide()
