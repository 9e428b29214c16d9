"""Numbers that differ from part to part, such as lead times and prices."""

import re
from collections.abc import Hashable, Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import Frequency
from temporal_hts.errors import MAX_HORIZON, InputError, listed
from temporal_hts.inventory.options import PerPart
from temporal_hts.inventory.quantities import DURATION, plain_numbers, read_periods
from temporal_hts.inventory.stockroom import Stockroom
from temporal_hts.io.cells import Spelling
from temporal_hts.io.keys import match_keys, series_name
from temporal_hts.io.numbers import LARGEST
from temporal_hts.io.table import as_sheet, find_column
from temporal_hts.notes import Note, noted

_UNIT_IN_NAME = r"(?i)(?<![a-z])(?:lead|time|leadtime|lt)?(hour|day|week|month|year)s?(?![a-z])"
_MOST_LISTED = 200  # bad rows in a message


class _Rule(NamedTuple):
    """What an option may be.

    Attributes:
        blank: What an empty cell means, or None if it is a fault.
        upper: How a structure's upper node gets it from the series under it.
    """

    low: float
    high: float
    wording: str
    blank: float | None
    upper: Literal["max", "mean", "sum"]


_TIME = 0, MAX_HORIZON, f"from 0 to {MAX_HORIZON:,} periods"
_AMOUNT = 0, LARGEST, "0 or more"
_RULES = {
    "lead_time": _Rule(*_TIME, None, "max"),
    "lead_time_sd": _Rule(*_TIME, 0, "max"),
    "review_period": _Rule(*_TIME, None, "max"),
    "price": _Rule(*_AMOUNT, None, "mean"),
    "weight": _Rule(*_AMOUNT, 1, "max"),
    "least_service": _Rule(0, 1 - 1e-12, "0 or more and under 1, as in 0.8", 0, "max"),
    "pack": _Rule(*_AMOUNT, 0, "max"),
    "minimum_order": _Rule(*_AMOUNT, 0, "max"),
    "on_hand": _Rule(-LARGEST, LARGEST, "a number", None, "sum"),
    "on_order": _Rule(*_AMOUNT, 0, "sum"),
    "present": _Rule(*_AMOUNT, np.nan, "sum"),
    "service_level": _Rule(1e-12, 1 - 1e-12, "between 0 and 1, as in 0.95", None, "max"),
}
_TIMES = ("lead_time", "lead_time_sd", "review_period")


class BadParts(InputError):
    """Some parts have a blank or wrong value. `rows` has their keys, `option` and `fault`."""

    rows: pd.DataFrame


class PartReader:
    """Reads options for each part of a stockroom, and gathers the faults of all of them."""

    def __init__(self, room: Stockroom) -> None:
        self.room, self.options, self.notes = room, room.options, list[Note]()
        self.defaults = dict(self.options.defaults or {})
        uppers = room.keys.iloc[: room.sums.shape[0]]
        # Values are looked up for the upper nodes and for every bottom series, stocked or not.
        self.keys = room.panel.keys
        if len(uppers):
            bottom = (
                room.panel.keys.set_axis(room.keys.columns, axis=1)
                if uppers.shape[1] == 1
                else room.panel.keys
            )
            self.keys = pd.concat([uppers, bottom], ignore_index=True)
        self.uppers = len(uppers)
        self.parts = np.append(np.arange(self.uppers), self.uppers + room.bottom)
        self.tables = [(room.panel.attributes, room.panel.spelling, self.uppers)]
        self.tables.append((room.panel.keys, room.panel.spelling, self.uppers))
        if self.options.attributes is not None:
            sheet = as_sheet(self.options.attributes)
            self.tables.insert(
                0, (self._joined(sheet.frame), room.panel.spelling_of(sheet.spelling), 0)
            )

    def read(self, **more: PerPart | None) -> pd.DataFrame:
        """A column for each option that was given. Times are in periods of the data."""
        given = {name: getattr(self.options, name, None) for name in _RULES} | more
        given = {name: value for name, value in given.items() if value is not None}
        if unknown := [name for name in self.defaults if name not in given]:
            raise InputError(
                f"defaults names {listed(unknown)}, but can fill only {listed(given, 20)}"
            )
        faults: list[tuple[int, str, str]] = []
        table = {name: self._read(name, value, faults) for name, value in given.items()}
        if faults:
            raise self._error(faults)
        return pd.DataFrame(table)

    def attributes(self) -> pd.DataFrame:
        """What else the data and `attributes` say of each part."""
        columns: dict[Hashable, pd.Series] = {}
        for table, _, offset in self.tables[-2::-1]:
            columns |= dict(table.reindex(self.parts - offset).reset_index(drop=True).items())
        return pd.DataFrame(columns, pd.RangeIndex(len(self.parts)))

    def _joined(self, frame: pd.DataFrame) -> pd.DataFrame:
        found = {name: key for key in self.keys if (name := find_column(frame, key)) is not None}
        if not found and self.keys.shape[1] == 1:  # a tree has its own name for the data's one key
            name = find_column(frame, self.room.panel.keys.columns[0])
            found = {} if name is None else {name: self.keys.columns[0]}
        if not found:
            raise InputError(
                f"attributes needs a key of the data ({listed(self.keys) or 'it has none'}). "
                f"Its columns are {listed(frame, 20)}"
            )
        frame = frame.rename(columns=found).dropna(subset=list(found.values())).drop_duplicates()
        labels = frame[list(found.values())].reset_index(drop=True)
        if (twice := match_keys(labels, labels) != np.arange(len(labels))).any():
            raise InputError(
                f"attributes has different rows for {series_name(labels, int(twice.argmax()))}"
            )
        others = frame.drop(columns=labels.columns).reset_index(drop=True)
        return others.reindex(self._matched(labels, "attributes")).reset_index(drop=True)

    def _matched(self, labels: pd.DataFrame, name: str) -> Ints:
        rows = match_keys(labels, self.keys) if len(labels) else np.full(len(self.keys), -1)
        if len(labels) and (rows < 0).all():
            raise InputError(
                f"{name} names no part of the data: it has {series_name(labels, 0)}, where the "
                f"data has {series_name(self.room.panel.keys, 0)}"
            )
        return rows

    def _column(self, name: str, given: PerPart) -> tuple[pd.Series, Spelling, bool]:
        """A cell for each of `keys`, its spelling, and whether it is a column of the data."""
        spelling, index = self.room.panel.spelling, pd.RangeIndex(len(self.keys))
        if isinstance(given, str):
            for table, own, offset in self.tables:
                if (column := find_column(table, given)) is not None:
                    cells = table[column].reindex(index - offset).set_axis(index)
                    return cells, own, table is self.room.panel.attributes
            if not re.fullmatch(rf"{DURATION}|\s*[-+]?[\d.]+\s*", given):
                others = [column for table, _, _ in self.tables[:-1] for column in table]
                raise InputError(
                    f"{name}={given!r} is no number{', duration' * (name in _TIMES)} or column. "
                    f"The other columns are {listed(others, 20) or 'none'}"
                    + ". Give a second table as attributes="
                    * (self.options.attributes is None)
                )
            spelling = Spelling(decimal=".")
        if isinstance(given, Mapping):
            given = pd.Series(given)
        if isinstance(given, pd.Series) and self.keys.shape[1]:
            labels = given.index.to_frame(index=False)
            if not set(labels.columns) <= set(self.keys.columns) and len(labels):
                if labels.shape[1] != self.keys.shape[1]:
                    raise InputError(f"{name} must be indexed by {listed(self.keys.columns)}")
                labels.columns = (
                    self.room.panel.keys.columns if self.keys.shape[1] > 1 else self.keys.columns
                )
            same = match_keys(labels, labels) if len(labels) else np.arange(0)
            if (same != np.arange(len(same))).any() and given.groupby(same).nunique().max() > 1:
                raise InputError(f"{name} gives one part different values")
            cells = given.reset_index(drop=True).reindex(self._matched(labels, name))
            return cells.set_axis(index), spelling, False
        if not pd.api.types.is_list_like(given):
            return pd.Series(given, index), spelling, False
        values = np.asarray(given)
        if values.shape != (len(self.room.panel),):
            raise InputError(
                f"{name} has {values.size:,} values for {len(self.room.panel):,} parts"
            )
        return pd.Series(values).reindex(index - self.uppers).set_axis(index), spelling, False

    def _read(self, name: str, given: PerPart, faults: list[tuple[int, str, str]]) -> Floats:
        rule, room = _RULES[name], self.room
        cells, spelling, of_data = self._column(name, given)
        values, garbled = self._numbers(name, cells, spelling)
        if isinstance(given, str) and cells.name is not None and name in _TIMES[:2]:
            self._check_unit(name, cells, spelling)
        bottom = values[self.uppers :]
        if room.life is not None:  # a new item is like its model in all but the stock that it has
            added, sources = room.life.added, room.life.sources
            if rule.upper == "sum":
                bottom[added & (of_data | np.isnan(bottom))] = np.nan if name == "present" else 0.0
            else:
                lent = added & np.isnan(bottom) & (sources >= 0)
                bottom[lent] = bottom[match_keys(room.panel.keys, room.data.keys)[sources[lent]]]
        default = self._default(name)
        blank = np.isnan(values) & ~garbled
        bottom[blank[self.uppers :]] = default
        if self.uppers:
            gathered = self._gathered(bottom, rule)
            values[: self.uppers] = np.where(blank[: self.uppers], gathered, values[: self.uppers])
        values, garbled, blank = values[self.parts], garbled[self.parts], blank[self.parts]
        if name in self.defaults:
            detail = f"has no {name}, so it gets the default of {self.defaults[name]}"
            self.notes += noted("defaults", detail, blank & (room.series >= 0))
        wrong = (values < rule.low) | (values > rule.high)
        if wrong.all() and len(values) > 1 and (values == values[0]).all():
            raise InputError(f"{name}= must be {rule.wording}, but is {values[0]:g}")
        for row in np.flatnonzero(
            wrong | garbled | (np.isnan(values) & (rule.blank is None))
        ).tolist():
            shown = (
                repr(str(cells.iloc[self.parts[row]])[:40]) if garbled[row] else f"{values[row]:g}"
            )
            fault = f"{name} must be {rule.wording}, but is {shown} for {{}}"
            faults.append(
                (row, name, fault if wrong[row] or garbled[row] else f"{{}} has no {name}")
            )
        return values

    def _check_unit(self, name: str, cells: pd.Series, spelling: Spelling) -> None:
        """Plain numbers are periods of the data, which a column of days must not pass for."""
        grid, numbers = self.room.panel.grid, plain_numbers(cells, spelling)[0]
        if self.options.lead_time_unit is not None or not grid.dated or np.isnan(numbers).all():
            return
        named = re.search(_UNIT_IN_NAME, str(cells.name))
        unit = None if named is None else named[1].upper()
        if unit is None and np.nanmedian(numbers) <= grid.length:
            return
        if unit is not None and Frequency.parse(unit).seconds == grid.frequency.seconds:
            return
        raise InputError(
            f"Column {cells.name!r} has plain numbers up to {np.nanmax(numbers):,g}, so {name} "
            f"would be that many periods of the data ({grid.frequency.name}). Say what they count, "
            f"as in lead_time_unit={(unit or 'D')[0].replace('H', 'h')!r}, or write them as 45D"
        )

    def _default(self, name: str) -> float:
        if name not in self.defaults:
            blank = _RULES[name].blank
            return np.nan if blank is None else blank
        value = self._numbers(name, pd.Series([self.defaults[name]]), Spelling(decimal="."))[0][0]
        if not _RULES[name].low <= value <= _RULES[name].high:
            raise InputError(
                f"The default {name} must be {_RULES[name].wording}, not {self.defaults[name]!r}"
            )
        return float(value)

    def _numbers(self, name: str, cells: pd.Series, spelling: Spelling) -> tuple[Floats, Mask]:
        """The cells as numbers, and those that are neither numbers nor empty."""
        cells = cells.rename(name)
        if name not in _TIMES:
            return plain_numbers(cells, spelling)
        unit = None if name == "review_period" else self.options.lead_time_unit
        return read_periods(cells, self.room.panel.grid, spelling, unit)

    def _gathered(self, bottom: Floats, rule: _Rule) -> Floats:
        """A mean is weighted by demand."""
        sums = self.room.sums
        if rule.upper == "max":
            return np.asarray(np.maximum.reduceat(bottom[sums.indices], sums.indptr[:-1]))
        if rule.upper == "sum":
            return np.asarray(sums @ bottom)
        weights = np.nansum(np.abs(self.room.panel.values), axis=1) + 1e-9
        return np.asarray(sums @ (weights * bottom) / (sums @ weights))

    def _error(self, faults: list[tuple[int, str, str]]) -> BadParts:
        keys, (rows, names, texts) = self.room.keys, zip(*sorted(faults), strict=True)
        lines = [
            series_name(keys, row).join(text.rsplit("{}", 1))
            for row, text in zip(rows[:_MOST_LISTED], texts, strict=False)
        ]
        if len(faults) > _MOST_LISTED:
            lines.append(f"and {len(faults) - _MOST_LISTED:,} more, which the error's .rows lists")
        if len(faults) > 1:
            lines.insert(0, f"{len(faults):,} values are missing or wrong:")
        if blank := next((n for n, text in zip(names, texts, strict=True) if text[0] == "{"), None):
            lines.append(
                f"To fill blanks, pass {{{blank!r}: ...}} as defaults, or on the command line "
                f"--default '{blank}=...'"
            )
        error = BadParts("\n".join(lines))
        worded = [text.removeprefix("{} ").removesuffix(" for {}") for text in texts]
        error.rows = keys.iloc[list(rows)].assign(option=names, fault=worded).reset_index(drop=True)
        return error
