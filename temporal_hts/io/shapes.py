"""From a table of any shape to a long one, with its time and its quantities found."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError, listed
from temporal_hts.io import names
from temporal_hts.io.cells import Cells, Spelling, is_text, sample
from temporal_hts.io.date_columns import (
    clock_column,
    find_date_columns,
    join_clock,
    join_date_columns,
)
from temporal_hts.io.dates import holds_dates, read_times
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.merged import fill_merged
from temporal_hts.io.numbers import count_dashes, read_numbers
from temporal_hts.io.periods import (
    check_month_order,
    names_a_period,
    period_columns,
    within_year,
    year_of,
)
from temporal_hts.io.table import DEFAULT_KEY, find_column, find_time, need_column
from temporal_hts.io.totals import (
    dated_totals,
    is_total,
    mentions_total,
    total_labels,
    undated_totals,
)
from temporal_hts.io.value_choice import find_values
from temporal_hts.io.wide import (
    blanks_may_be_zeros,
    check_among_periods,
    periods_to_come,
    read_block,
    refuse_headings,
    stack,
)
from temporal_hts.notes import Note
from temporal_hts.typing import Columns


@dataclass
class LongTable:
    """A row for each observation.

    Attributes:
        frame: The time, and the columns that are not quantities.
        source: Where the quantities were found, for a message.
        stacked: Whether each series had a column, whose name is now the key `DEFAULT_KEY`.
        sparse: Whether it was a wide table with many blanks and no zero.
    """

    frame: pd.DataFrame
    time: Hashable
    amounts: Floats
    source: str
    stacked: bool = False
    sparse: bool = False


@dataclass
class Shape:
    """Finds the layout of a table, from the columns that the caller has named.

    Attributes:
        keys: The key columns, if they were named.
        reserved: Columns that have other uses than time, value or key.
        whole: Whether all rows are here, so that totals can be told by their sums.
    """

    time: Hashable
    value: Columns
    keys: Sequence[Hashable]
    reserved: Sequence[Hashable]
    spelling: Spelling
    whole: bool = True
    notes: list[Note] = field(default_factory=list)

    def long_table(self, frame: pd.DataFrame) -> LongTable:
        frame = self._renamed(frame)
        if frame.empty:
            raise InputError("The table has no rows")
        # Where a table has a `unique_id`, its totals are series by design.
        by_design = DEFAULT_KEY in frame.columns
        named = [*self.keys, *self.reserved, DEFAULT_KEY]
        free = [column for column in frame.columns if column not in named]
        times, values = self._named_times(frame), self._named_values(frame)
        periods = {} if times or values else self._period_columns(frame, free)
        frame = _coded(frame, [c for c in frame.columns if c not in (*self.reserved, *periods)])
        if periods:
            table = self._from_period_columns(frame, periods, free)
        else:
            table = self._from_time_column(frame, times, values, free)
        chosen = table.stacked and values
        if self.whole and not chosen and (periods or not by_design):
            labels = table.frame.drop(columns=[table.time, *self.reserved])
            time, last = table.frame[table.time], frame.index[-1] if periods else None
            if (totals := dated_totals(labels, time, table.amounts, last, self.notes)).any():
                table.frame, table.amounts = table.frame[~totals], table.amounts[~totals]
        if table.frame.shape[0] == 0:
            raise InputError("The table has no rows but totals")
        return table

    def _renamed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Columns take the caller's spelling, so that results do too."""
        found = {need_column(frame, name, "key"): name for name in self.keys}
        found |= {need_column(frame, name, "such"): name for name in self.reserved}
        if (column := find_column(frame, DEFAULT_KEY)) is not None:
            found.setdefault(column, DEFAULT_KEY)
        return frame.rename(columns=found) if list(found) != list(found.values()) else frame

    def _named_times(self, frame: pd.DataFrame) -> list[Hashable]:
        if (column := find_column(frame, self.time)) is not None:
            return [column]
        if self.time == "ds":
            return []
        columns = self.time.split(",") if isinstance(self.time, str) else [self.time]
        if len(columns) > 3:
            raise InputError("time= takes one column, or those of the year, the month and the day")
        return [need_column(frame, name, "time") for name in columns]

    def _named_values(self, frame: pd.DataFrame) -> list[Hashable]:
        if isinstance(self.value, list | tuple):
            return [need_column(frame, name, "value") for name in self.value]
        if self.value != "y":
            return [need_column(frame, self.value, "value")]
        return [] if (column := find_column(frame, "y")) is None else [column]

    def _period_columns(
        self, frame: pd.DataFrame, free: list[Hashable]
    ) -> Mapping[Hashable, Hashable]:
        periods = period_columns(free)
        if periods and free[0] not in periods and holds_dates(frame[free[0]]):
            counted = all(isinstance(label, int) for label in periods.values())
            if counted and not names.names_key(free[0]):  # series that are named by numbers
                return {}
        return periods

    def _from_period_columns(
        self, frame: pd.DataFrame, periods: Mapping[Hashable, Hashable], free: list[Hashable]
    ) -> LongTable:
        periods, sums = check_among_periods(frame, periods, free)
        frame = self._without_total_columns(frame, sums)
        others = [column for column in frame.columns if column not in periods]
        outer = list(frame.columns[: frame.columns.get_loc(next(iter(periods)))])
        frame = self._filled(frame, outer)
        source = f"columns {_shown(next(iter(periods)))!r} to {_shown(list(periods)[-1])!r}"
        side = self._time_down_the_side(frame, periods, [c for c in others if c in free])
        if side is not None:
            frame = self._without_undated_totals(frame, [side])
        elif not others and len(frame) > 1:
            frame = frame.assign(**{DEFAULT_KEY: frame.index})
        block = self._block(frame[list(periods)])
        if side is None:
            labels = pd.Series(list(periods.values()), name="header")
            order = self._order(labels)
            if self.whole and DEFAULT_KEY not in frame.columns and others:
                plain = ~np.logical_or.reduce([total_labels(frame[name]) for name in others])
                refuse_headings(frame.loc[plain, others], block if plain.all() else block[plain])
            ahead = periods_to_come(block, order)
            sparse = blanks_may_be_zeros(block[:, order[~ahead[order]]])
            long, amounts = stack(frame, periods, self.time, block)
            ahead = ahead.repeat(len(frame))
        else:
            across_years = all(map(year_of, periods))
            long, amounts = stack(frame, {c: str(c) for c in periods}, self.time, block)
            columns = [self.time, side] if across_years else [side, self.time]
            long[self.time] = join_date_columns(long, columns).array
            long = long.drop(columns=side)
            times = read_times(long[self.time], self.spelling)
            when = times.by_row
            known = when[~np.isnan(amounts)]
            # The grid of years by months has cells before the first month and after the last.
            ahead = (when > known.max(initial=when.min())) | (when < known.min(initial=when.max()))
            sparse = blanks_may_be_zeros(block)
        if ahead.any():
            blank = listed(map(_shown, long[self.time][ahead].unique()), 3)
            self.notes.append(Note("columns", f"left out, as no row has an entry there: {blank}"))
            long, amounts = long[~ahead], amounts[~ahead]
        return LongTable(long, self.time, amounts, source, sparse=sparse)

    def _order(self, labels: pd.Series) -> Ints:
        """The places of period labels, from the earliest to the latest."""
        times = read_times(labels, self.spelling)
        when = pd.Series(times.by_row)
        if (twice := when.duplicated(keep=False)).any():
            raise InputError(f"Columns {listed(labels[twice], 2)} name one period. Keep one")
        return np.argsort(when.to_numpy())

    def _time_down_the_side(
        self, frame: pd.DataFrame, periods: Mapping[Hashable, Hashable], columns: list[Hashable]
    ) -> Hashable | None:
        """The column of years where months run across, or of months where years do."""

        def holds(column: Hashable, test: Callable[[object], object]) -> bool:
            labels = [x for x in sample(frame[column]).dropna().unique() if not mentions_total(x)]
            return bool(labels) and all(map(test, labels))

        if all(map(year_of, periods)):
            for column in columns:
                if holds(column, within_year) and (
                    names.names_time(column) or holds(column, names_a_period)
                ):
                    return column
        elif all(map(within_year, periods)):
            for column in columns:
                if not names.names_key(column) and holds(column, year_of):
                    check_month_order(list(periods))
                    return column
            if not isinstance(next(iter(periods.values())), int):
                raise InputError(
                    f"Columns {listed(periods, 3)} name months, but no year. Add it to each, as "
                    "in 'Jan 2024', or give it in a column or in a row above them"
                )
        return None

    def _from_time_column(
        self,
        frame: pd.DataFrame,
        times: list[Hashable],
        values: list[Hashable],
        free: list[Hashable],
    ) -> LongTable:
        free = [column for column in free if column not in (*times, *values)]
        first_value = next(
            (n for n, c in enumerate(frame) if c in values or names.words(c) & names.QUANTITY), -1
        )
        frame = self._filled(frame, list(frame.columns[:first_value]))
        suspects = times or [column for column in free if names.names_time(column)]
        frame = self._without_undated_totals(frame, suspects)
        times = self._find_times(frame, times, free)
        if unchecked := [column for column in times if column not in suspects]:
            frame = self._without_undated_totals(frame, unchecked)
        if frame.empty:
            raise InputError("The table has no rows but totals")
        time = times[0]
        if len(times) > 1:
            dated = len(times) == 2 and holds_dates(frame[time])
            joined = (
                join_clock(frame, time, times[1], self.spelling)
                if dated
                else join_date_columns(frame, times)
            )
            frame, time = frame.drop(columns=times), joined.name
            frame[time] = joined.array
        if not values:
            spare = [column for column in free if column not in times]
            values = find_values(frame, spare, time)
            if len(values) > 1:
                frame = self._without_total_columns(frame, [c for c in spare if is_total(c)])
        if set(values) & set(times) or set(self.keys) & {*times, *values}:
            raise InputError("The time, value and key columns must all be different")
        if len(values) == 1:
            self._note_dashes(count_dashes(frame[values[0]]))
            amounts = read_numbers(frame[values[0]], self.spelling, dash=0.0)
            return LongTable(frame.drop(columns=values), time, amounts, f"column {values[0]!r}")
        if DEFAULT_KEY in frame.columns:
            raise Doubt(
                f"Several columns hold values ({listed(values)}). Name one with value=",
                value=values[0],
            )
        block = self._block(frame[values])
        long, amounts = stack(frame, {c: c for c in values}, DEFAULT_KEY, block)
        source = f"columns {listed(values, 3)}"
        return LongTable(long, time, amounts, source, True, blanks_may_be_zeros(block.T))

    def _find_times(
        self, frame: pd.DataFrame, named: list[Hashable], free: list[Hashable]
    ) -> list[Hashable]:
        """The time column, or the columns of the year, the period in it and the day."""
        if len(named) == 1 and not holds_dates(frame[named[0]]):
            labels = sample(frame[named[0]]).dropna().unique()
            years = [c for c in free if names.names_time(c, names.YEAR)]
            repeating = years and len(labels) <= 53 and all(map(within_year, labels))
            return [years[0], *named] if repeating else named
        if named:
            return named
        dated = [column for column in free if holds_dates(frame[column])]
        if not any(names.names_time(column) for column in dated):
            columns = find_date_columns(frame, [column for column in free if column not in dated])
            # A launch date has fewer values than there are periods. A date of sale has as many.
            periods = len(frame[columns].drop_duplicates()) if columns and dated else 0
            if columns and all(frame[column].nunique() < periods for column in dated):
                return columns
        time = find_time(frame, free)
        clock = clock_column(frame, [c for c in free if c != time]) if time in dated else None
        days_only = (
            clock and not sample(frame[time]).astype(str).str.contains(r"[1-9]:|:0?[1-9]").any()
        )
        return [time, clock] if days_only else [time]

    def _filled(self, frame: pd.DataFrame, columns: list[Hashable]) -> pd.DataFrame:
        labels = [column for column in columns if column not in self.reserved]
        return fill_merged(frame, labels, self.notes) if self.spelling.from_file else frame

    def _without_undated_totals(self, frame: pd.DataFrame, times: list[Hashable]) -> pd.DataFrame:
        if not (rows := undated_totals(frame, times)).any():
            return frame
        count = "1 row is a total, and was" if rows.sum() == 1 else f"{rows.sum():,} totals were"
        self.notes.append(Note("totals", f"{count} left out"))
        return frame[~rows]

    def _without_total_columns(self, frame: pd.DataFrame, sums: list[Hashable]) -> pd.DataFrame:
        if sums:
            self.notes.append(Note("totals", f"totals in column {listed(sums, 4)} were left out"))
        return frame.drop(columns=sums)

    def _block(self, columns: pd.DataFrame) -> Floats:
        block = read_block(columns, self.spelling)
        zeros = (block == 0).any(axis=0)
        self._note_dashes(sum(count_dashes(cells) for _, cells in columns.loc[:, zeros].items()))
        return block

    def _note_dashes(self, count: int) -> None:
        if count:
            dashes = "1 dash was" if count == 1 else f"{count:,} dashes were"
            self.notes.append(Note("columns", f"{dashes} read as zero"))


def _shown(label: object) -> str:
    return str(label).removesuffix(" 00:00:00")


def _coded(frame: pd.DataFrame, columns: list[Hashable]) -> pd.DataFrame:
    """Text as categories, so that each later step looks only at the distinct labels."""
    frame = frame.copy(deep=False)
    for name in columns:
        if not isinstance(frame[name].dtype, pd.CategoricalDtype) and is_text(frame[name]):
            try:
                cells = Cells.of(frame[name], narrow=True)
            except InputError:  # lists or the like, which are an error only if the column is used
                continue
            frame[name] = pd.Categorical.from_codes(cells.codes, cells.distinct, validate=False)
    return frame
