"""Read `holidays=` and `events=` for a panel."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.holidays import Occasion, unlisted_holidays, years_of
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import row_name
from temporal_hts.io.keys import key_text, match_keys
from temporal_hts.io.table import as_sheet, find_column, is_sheet, need_column
from temporal_hts.notes import Note
from temporal_hts.panel.matching import by_keys_given, unmatched_notes
from temporal_hts.panel.occasions import LocalEvents, Occasions, days_of
from temporal_hts.panel.panel import Panel
from temporal_hts.panel.spans import SpanTable
from temporal_hts.typing import Table

_MOST_NAMES = 200
_MARGIN = 30  # days outside the history and the horizon, from which an event's window can reach in


def read_occasions(
    holidays: str | Mapping[Hashable, str] | None,
    events: Table | None,
    panel: Panel,
    horizon: int,
    *,
    every_series: bool = True,
) -> tuple[Occasions | None, list[Note]]:
    """`every_series` is false if the panel is a piece of the data, so that keys may name others."""
    if holidays is None and events is None:
        return None, []
    if not panel.grid.dated:
        raise InputError(f"{'events' if holidays is None else 'holidays'} needs dated data")
    occasions, notes = Occasions(), list[Note]()
    starts, stops = days_of(
        panel.grid, np.array([0, panel.grid.length, panel.grid.length + horizon - 1])
    )
    first, origin, stop = int(starts[0]), int(starts[1]), int(stops[2])
    if holidays is not None:
        occasions = _countries(holidays, panel.keys)
        for place in occasions.places_of(panel.keys):
            if lost := unlisted_holidays(place, *years_of(np.array([origin, stop - 1])).tolist()):
                detail = (
                    f"the holidays package has no dates from {lost[0]} for {listed(lost[1], 4)} in "
                    f"{place}, so the plan lacks them. Upgrade it, or give them in events="
                )
                notes.append(Note("holidays", detail))
    if events is not None:
        if not is_sheet(events):
            raise InputError("events must be a table or a file, with the columns name and ds")
        if not (sheet := as_sheet(events)).frame.empty:
            column = find_column(sheet.frame, "name") if "name" not in panel.keys else None
            column = (
                column
                or find_column(sheet.frame, "event")
                or need_column(sheet.frame, "name", "event")
            )
            table = SpanTable.read(sheet, panel, "events", column)
            occasions, remarks = _with_events(occasions, table, column, (first, origin, stop))
            notes += [note for note in remarks if every_series or note.kind != "unmatched"]
    return occasions, notes


def _countries(holidays: object, keys: pd.DataFrame) -> Occasions:
    """A mapping is by the first key whose values it covers."""
    if isinstance(holidays, str) and holidays.strip():
        return Occasions(holidays.strip())
    if not isinstance(holidays, Mapping | pd.Series) or len(holidays) == 0:
        raise InputError(
            "holidays must be a country such as 'IT', or a mapping from a key's values to "
            f"countries, not {holidays!r}"
        )
    values, countries = zip(*holidays.items(), strict=True)
    if wrong := [own for own in countries if not isinstance(own, str | None)]:
        raise InputError(f"holidays must map to countries such as 'IT', not to {listed(wrong)}")
    labels = key_text(pd.Series(values))
    places = {label: (own or "").strip() for label, own in zip(labels, countries, strict=True)}
    covered = {key: key_text(keys[key]).isin(labels).mean() for key in keys.columns}
    if not any(covered.values()):
        raise InputError(
            f"holidays is by {listed(values)}, but no key of the data has those values"
        )
    return Occasions(places, max(covered, key=lambda key: covered[key]))


def _with_events(
    occasions: Occasions, table: SpanTable, column: Hashable, days: tuple[int, int, int]
) -> tuple[Occasions, list[Note]]:
    """`days` are the history's first, the horizon's first, and the one after its last."""
    frame, (first, origin, stop) = table.frame, days
    names = key_text(frame[column]).reset_index(drop=True)
    if (blank := (names.isna() | (names == "")).to_numpy(bool)).any():
        raise InputError(f"The event in {row_name(frame.index, int(blank.argmax()))} has no name")
    names = names.groupby(names.str.casefold()).transform("first")
    if names.nunique() > _MOST_NAMES:
        raise InputError(
            f"events has {names.nunique():,} names, over the limit of {_MOST_NAMES}. Give events "
            "of one kind the same name, so that their effect can be learned"
        )
    begins, ends = table.spans()
    starts, stops = np.clip([begins // DAY, -(-ends // DAY)], first - _MARGIN, stop + _MARGIN)
    common, local, matched = list[Occasion](), list[LocalEvents](), np.ones(len(frame), bool)
    for rows, keys in by_keys_given(frame, table.keys):
        if keys.shape[1]:
            matched[rows] = match_keys(keys, frame.iloc[rows]) >= 0
            given = frame[keys.columns].iloc[rows]
            local.append(LocalEvents(given, names.iloc[rows], starts[rows], stops[rows]))
            continue
        for name, own in pd.Series(rows).groupby(names.iloc[rows].to_numpy()):
            common.append(Occasion(str(name), "event", _every_day(starts[own], stops[own])))
    notes = unmatched_notes("events", frame[table.keys.columns], matched)
    seen = names[(starts < origin) & (stops > first)]
    if len(new := names[(starts < stop) & (stops > origin) & ~names.isin(seen)].unique()):
        detail = f"no event in the history is named {listed(new)}, so it has no effect on the plan"
        notes.append(Note("events", detail))
    return replace(occasions, events=tuple(common), local=tuple(local)), notes


def _every_day(starts: Ints, stops: Ints) -> Ints:
    return np.unique(np.concatenate([np.arange(*span) for span in zip(starts, stops, strict=True)]))
