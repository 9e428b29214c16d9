"""One web page that needs nothing beside it: its style, script, data and charts are all inside."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
import numpy as np
import pandas as pd

from temporal_hts.io.output import replacing
from temporal_hts.notes import Note, digest
from temporal_hts.reports.content import (
    COLOURS,
    Chart,
    Headline,
    Table,
    Trace,
    Values,
    decimals,
    number_text,
)
from temporal_hts.typing import FilePath

PageData: TypeAlias = dict[str, Any]  # for a template or a script

MOST_ROWS = 2_000  # of a table. The page says how many were left out
_FIRST_ROWS = 15  # shown until the reader asks for more
_LONG_TEXT = 40  # characters, beyond which a column's text wraps


@dataclass(frozen=True)
class Widget:
    """A section that a script in `assets` builds, from a template of the same `name` and `data`."""

    name: str
    data: PageData
    caption: str = ""


def write_report(
    path: FilePath,
    heading: str,
    notes: Sequence[Note],
    sections: Mapping[str, pd.DataFrame | Table | Chart | Widget],
    *,
    subtitle: str = "",
    headlines: Sequence[Headline] = (),
    keys: pd.DataFrame | None = None,
) -> None:
    """Write headline figures, then the sections under their names, and then a digest of notes.

    Tables can be searched and sorted. Put the rows that matter most first, as a long one is cut.
    `keys` lets the notes name their series.
    """
    shown = {name: _section(section) for name, section in sections.items()}
    widgets = [section.name for section in sections.values() if isinstance(section, Widget)]
    scripts = [_asset("page.js")]
    if any("data" in section for section in shown.values()):
        scripts += [*_bokeh(), *(_asset(f"{name}.js") for name in ("charts", *widgets))]
    templates = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = templates.get_template("page.html").render(
        heading=heading,
        subtitle=subtitle,
        headlines=headlines,
        sections=shown,
        notes=[line[:1].upper() + line[1:] for line in digest(notes, keys)],
        colours=COLOURS,
        first_rows=_FIRST_ROWS,
        scripts=scripts,
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8")


def _asset(name: str) -> str:
    return files("temporal_hts.reports").joinpath("assets", name).read_text("utf-8")


def _bokeh() -> list[str]:
    """BokehJS, from the installed package, whose slow import is not needed for it."""
    folder = Path(str(distribution("bokeh").locate_file("bokeh/server/static/js")))
    return [(folder / name).read_text("utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js")]


def _section(section: pd.DataFrame | Table | Chart | Widget) -> PageData:
    if isinstance(section, pd.DataFrame):
        section = Table(section)
    if isinstance(section, Table):
        return {"kind": "table", "caption": section.caption, **_table(section)}
    if isinstance(section, Chart):
        return {"kind": "chart", "caption": section.caption, "data": _json(section)}
    return {"kind": section.name, "caption": section.caption, "data": _json(section.data)}


def _table(table: Table) -> PageData:
    head, columns, styles = table.frame.head(MOST_ROWS), [], []
    for name, column in head.items():
        if (form := table.format_of(name)) is None or form == "code":
            cells = column.astype(str).where(column.notna(), "").tolist()
            long = max(map(len, cells), default=0) > _LONG_TEXT
            styles.append("n" if form else "prose" if long else "")
        else:
            values = column.to_numpy(np.float64, na_value=np.nan)
            places = decimals(values, form)
            cells = [number_text(value, form, places) for value in values.tolist()]
            styles.append("n")
        columns.append(cells)
    return {
        "names": head.columns,
        "styles": styles,
        "rows": [list(zip(styles, row, strict=True)) for row in zip(*columns, strict=True)],
        "count": len(table.frame),
    }


def _json(data: Chart | PageData) -> str:
    """JSON in which no text can end the element that holds it."""
    return json.dumps(data, default=_plain, separators=(",", ":")).replace("<", "\\u003c")


def _plain(item: Trace | Chart | np.generic | Values) -> object:
    """What `json` cannot write by itself, as lists and mappings."""
    if isinstance(item, Trace):
        arrays = {name: getattr(item, name) for name in ("x", "y", "upper")}
        lists = {name: _listed(values) for name, values in arrays.items() if values is not None}
        dated = isinstance(pd.Index(item.x), pd.DatetimeIndex | pd.PeriodIndex)
        return {"name": item.name, "kind": item.kind, "colour": item.colour, "dated": dated} | lists
    if isinstance(item, Chart):
        return {field.name: getattr(item, field.name) for field in fields(item)}
    return item.item() if isinstance(item, np.generic) else _listed(item)


def _listed(values: Values) -> list[object]:
    """Numbers to seven digits with null for NaN, and anything else as text."""
    index = pd.Index(values)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        index = index.tz_localize(None)
    if index.dtype.kind == "f":
        numbers = index.to_numpy(np.float64, na_value=np.nan).tolist()
        return [float(f"{x:.7g}") if np.isfinite(x) else None for x in numbers]
    return list((index if index.dtype.kind in "iub" else index.astype(str)).tolist())
