"""The data behind the section of a plan's page in which one finds a series and drills down.

Numbers are stored as whole multiples of a power of ten, which keeps the page small. In a large
plan, the largest series get charts, and the others only their totals.
"""

from collections.abc import Hashable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from temporal_hts.arrays import Floats, Ints
from temporal_hts.calendar.levels import Periods
from temporal_hts.calendar.names import axis_labels
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.io.keys import match_keys
from temporal_hts.planning.comparing import is_pinned, set_rows
from temporal_hts.planning.drivers import driver_columns
from temporal_hts.reports.page import PageData, Widget
from temporal_hts.reports.view import LevelView, PlanView

_CHART_BYTES = 5_500_000  # with the rest, a page stays under 10 MB
_LIST_BYTES = 2_000_000  # for names and totals
_NOTE_BYTES = 400_000
_HISTORY = {"hour": 168, "day": 91, "week": 56, "month": 24, "quarter": 16, "year": 8}


def explorer(view: PlanView) -> Widget:
    plan, main = view.plan, view.main
    order = _by_importance(view)
    sizes = np.array([len(view.names[row].encode("unicode_escape")) + 40 for row in order])
    listed = order[: max(1, np.searchsorted(sizes.cumsum(), _LIST_BYTES))]
    drivers = driver_columns(plan.spec, plan.blocks, detail=False)
    drivers = {name: view.with_total(x) for name, x in drivers.items() if x.any()}
    levels, left = {}, float(_CHART_BYTES)
    # The main level is served first, then the coarser ones, which need little.
    waiting = [main, *(level for level in view.levels[::-1] if level is not main)]
    for done, level in enumerate(waiting):
        share = 0.7 if done == 0 and len(waiting) > 1 else 1 / (len(waiting) - done)
        levels[level.index], used = _level(view, level, listed, drivers, share * left)
        left -= used
    totals = view.combined(view.forecast[:, main.rows[view.span]])
    before = view.combined(view.last_year(main.ahead)[:, view.span])
    data = {
        "names": [view.names[row] for row in listed],
        "span": view.span_name(main),
        "totals": totals[listed],
        "lastYear": before[listed],
        "branches": _branches(view, listed),
        "levels": [levels[level.index] for level in view.levels],
        "main": view.levels.index(main),
        "rangeName": view.range_name,
        "drivers": [str(name) for name in drivers],
        "marks": _marks(view, listed),
        "notes": _notes(view, listed),
    }
    return Widget("explorer", data, _left_out(view, len(listed), levels))


def _by_importance(view: PlanView) -> Ints:
    """The first series, then the others from the largest down. No sum comes after its own terms."""
    size = (np.abs(view.forecast) + np.abs(view.statistical))[:, view.main.rows].sum(axis=1)
    size = abs(view.weights) @ size[-view.weights.shape[1] :]
    size[0] = np.inf
    return np.argsort(-size, kind="stable")


def _level(
    view: PlanView, level: LevelView, listed: Ints, drivers: dict[Hashable, Floats], budget: float
) -> tuple[PageData, float]:
    """A level's periods and the numbers of as many series as fit, and the bytes that they take."""
    past, history = view.history(level, _HISTORY.get(level.unit, 36))
    centre, lower, upper = view.ranges
    ahead = {"forecast": view.forecast, "lower": lower, "upper": upper}
    if is_pinned(view.plan) or view.plan.applied is not None:
        ahead["statistical"] = centre if is_pinned(view.plan) else view.statistical
    ahead |= {f"driver {i}": x for i, x in enumerate(drivers.values())}
    columns = {"history": history, "lastYear": view.last_year(level.ahead)}
    columns |= {name: x[:, level.rows] for name, x in ahead.items()}
    values = np.hstack([x[listed] for x in columns.values()])
    typical = np.abs(view.forecast[listed][:, level.rows]).max(axis=1)
    typical = np.where(typical > 0, typical, np.fmax.reduce(np.abs(values), axis=1))
    places = np.clip(2 - np.floor(np.log10(np.where(typical > 0, typical, 100))), 0, 9).astype(int)
    numbers = np.rint(values * 10.0 ** places[:, None])
    digits = np.where(np.isnan(numbers), 0, np.floor(np.log10(np.fmax(np.abs(numbers), 1))) + 1)
    sizes = (digits + 1 + (numbers < 0)).sum(axis=1).cumsum() + 5 * np.arange(len(listed))
    count = max(1, int(np.searchsorted(sizes, budget)))
    edges = np.cumsum([0, *(x.shape[1] for x in columns.values())]).tolist()
    every = Periods(
        past.starts,
        past.stops,
        past.first.append(level.ahead.first),
        past.last.append(level.ahead.last),
    )
    labels = axis_labels(level.name, every.first, every.last)
    result = {
        "title": level.title,
        "x": labels,
        "dated": labels.dtype.kind == "M",
        "periods": level.names(every),
        "rows": level.rows,
        "columns": {name: edges[i : i + 2] for i, name in enumerate(columns)},
        "places": places[:count],
        "series": _joined(numbers[:count]),
    }
    return result, float(sizes[count - 1])


def _joined(numbers: Floats) -> list[str]:
    """Each row of whole numbers as text with commas between, and nothing for NaN."""
    text = pa.array(numbers.ravel() + 0.0, from_pandas=True).cast(pa.string()).fill_null("")
    edges = np.arange(0, numbers.size + 1, numbers.shape[1], dtype=np.int32)
    return list(pc.binary_join(pa.ListArray.from_arrays(edges, text), ",").to_pylist())


def _branches(view: PlanView, listed: Ints) -> list[PageData]:
    """The ways to drill down: each has a name, and pairs of `parents` and `children`."""
    place = np.full(len(view.names), -1)
    place[listed] = np.arange(len(listed))
    structure, found = view.spec.structure, []
    summed = view.keys == ALL
    if view.added:
        every = np.arange(1, len(place))
        found.append(("series", np.zeros_like(every), every))
    elif summed.any(axis=None):
        for key in view.keys.columns:
            children = np.flatnonzero(~summed[key])
            parents = match_keys(view.keys, view.keys.iloc[children].assign(**{str(key): ALL}))
            found.append((str(key), parents, children))
    elif structure is not None:  # a tree: the parent is the last node before it with all its leaves
        inside = ((view.weights != 0) * 1.0) @ (view.weights != 0).T
        pairs = inside.tocoo()
        holds = (pairs.data == inside.diagonal()[pairs.col]) & (pairs.row < pairs.col)
        parents = np.full(len(place), -1)
        np.maximum.at(parents, pairs.col[holds], pairs.row[holds])
        found.append((str(view.keys.columns[0]), parents, np.arange(len(place))))
    branches = []
    for name, parents, children in found:
        kept = (parents >= 0) & (place[parents] >= 0) & (place[children] >= 0)
        pairs = {"parents": place[parents[kept]], "children": place[children[kept]]}
        branches.append({"name": name, **pairs})
    return branches


def _marks(view: PlanView, listed: Ints) -> dict[int, list[tuple[int, str, str]]]:
    """For each series that has any: the rows that were set by hand, how, and why."""
    place, applied = {row: i for i, row in enumerate(listed.tolist())}, view.plan.applied
    marks: dict[int, list[tuple[int, str, str]]] = {}
    for kind, (series, rows) in set_rows(view.plan).items():
        reasons = [""] * len(rows)
        if kind == "overridden" and applied is not None:
            reasons = applied.reasons[applied.pins.series >= 0].tolist()
        ranks = np.array([place.get(own + view.added, -1) for own in series.tolist()], int)
        sizes = np.array([len(reason.encode("unicode_escape")) + 30 for reason in reasons], int)
        order = np.argsort(ranks, kind="stable")[(ranks < 0).sum() :]
        for i in order[sizes[order].cumsum() < _NOTE_BYTES].tolist():
            marks.setdefault(int(ranks[i]), []).append((int(rows[i]), kind, reasons[i]))
    return marks


def _notes(view: PlanView, listed: Ints) -> PageData:
    """The distinct sentences, and the numbers of those of each series, while there is room."""
    place = {row - view.added: i for i, row in enumerate(listed.tolist())}
    pairs = sorted(
        (place[series], detail)
        for note in view.plan.remarks
        if note.series is not None
        for series, detail in zip(note.series.tolist(), note.details(), strict=True)
        if series in place
    )
    sentences: dict[str, int] = {}
    of_series: dict[int, list[int]] = {}
    room = _NOTE_BYTES
    for series, detail in pairs:
        room -= 12 + len(detail) * (detail not in sentences)
        if room < 0:
            return {"sentences": list(sentences), "series": of_series, "cut": series}
        of_series.setdefault(series, []).append(sentences.setdefault(detail, len(sentences)))
    return {"sentences": list(sentences), "series": of_series, "cut": len(listed)}


def _left_out(view: PlanView, listed: int, levels: dict[int, PageData]) -> str:
    total = len(view.names)
    cut = [
        f"{count:,} by {level.unit}"
        for level in view.levels
        if (count := len(levels[level.index]["series"])) < total
    ]
    if not cut:
        return ""
    rest = "The others have only their totals"
    if listed < total:
        rest = f"The largest {listed:,} have their totals, and the others are left out"
    return (
        f"To keep this page small, only the largest of the {total:,} series have charts: "
        f"{', '.join(cut)}. {rest}. The plan's table has everything."
    )
