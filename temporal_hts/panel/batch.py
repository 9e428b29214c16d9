"""What a model sees of its input: numbers, and the little it needs to know about them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.calendar.clock import Clock
from temporal_hts.calendar.frequency import Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.errors import InputError, check_cells
from temporal_hts.io.keys import series_name
from temporal_hts.io.numbers import LARGEST
from temporal_hts.panel.buckets import first_observed
from temporal_hts.panel.occasions import Occasions
from temporal_hts.panel.panel import Panel, as_panel
from temporal_hts.typing import Table

Regressors = dict[Hashable, Floats]

# Dated series in any shape, or bare numbers: one series, a matrix, or a list of unequal series.
Data: TypeAlias = Panel | Table | pd.Series | Array | Sequence[float] | Sequence[Sequence[float]]

READ = (Panel, list, tuple, np.ndarray)  # data that takes none of the options of `Panel`


@dataclass(frozen=True, eq=False)
class Batch:
    """Series that end at the same period.

    Attributes:
        values: Series by periods. NaN is a missing value, or a time before the series began.
            Every series has at least one value.
        season_length: Periods in a seasonal cycle, or 1.
        keys: A row that names each series of the caller's input.
        ids: Each series' row in `keys`.
        regressors: Arrays shaped like `values`, by name.
        factor: How many of the caller's periods each period here stands for.
        grid: The calendar of the caller's periods, if it is known.
        positions: Where on `grid` each period begins, if they are buckets of its own periods.
        static: What else is known of each row of `keys`, such as a price or a category.
        occasions: Holidays and events, over the history and the horizon.
        ignored: The values that are NaN because the caller closed them or set them aside.
        counts: The series that were counts before effects were divided out of them.

    Examples:
        >>> class Last(th.Model):
        ...     def estimate(self, batch):
        ...         print(batch.values.shape, batch.season_length, batch.dates[0].date())
        ...         return th.Naive().estimate(batch)
        >>> _ = Last().fit(th.read("examples/synthetic_sales.csv"))
        (6, 65) 12 2020-01-01
    """

    values: Floats
    season_length: int
    keys: pd.DataFrame
    ids: Ints
    regressors: Regressors = field(default_factory=dict)
    factor: float = 1
    grid: Grid | None = None
    positions: Ints | None = None
    static: pd.DataFrame | None = None
    occasions: Occasions | None = None
    ignored: Mask | None = None
    counts: Mask | None = None

    @property
    def dates(self) -> pd.Index | None:
        """The date of each period, or of the first period of each bucket. None if undated."""
        length = self.values.shape[1]
        return dates_at(self.grid, np.arange(length) if self.positions is None else self.positions)

    @property
    def attributes(self) -> pd.DataFrame:
        """A row for each series: its keys, and what else does not change over time."""
        tables = [table.iloc[self.ids] for table in (self.keys, self.static) if table is not None]
        return pd.concat([table.reset_index(drop=True) for table in tables], axis="columns")

    @cached_property
    def first(self) -> Ints:
        """The position of each series' first value."""
        return first_observed(self.values)

    @cached_property
    def observed(self) -> Ints:
        """The number of values in each series."""
        return np.asarray((~np.isnan(self.values)).sum(axis=1))

    @cached_property
    def lowest(self) -> Floats:
        return np.asarray(np.fmin.reduce(self.values, axis=1))

    @cached_property
    def highest(self) -> Floats:
        return np.asarray(np.fmax.reduce(self.values, axis=1))

    @cached_property
    def nonnegative(self) -> Mask:
        """Whether each series is demand: never negative, but for occasional returns."""
        result = self.lowest >= 0
        y = self.values[~result]
        negative, counts = y < 0, ~(np.floor(y) < y).any(axis=1)
        few = negative.sum(axis=1) <= np.maximum(
            np.where(counts, 0.2, 0.1) * self.observed[~result], 1
        )
        # A smooth series that has just crossed zero is no case of returns.
        crossed = negative[:, -2:].all(axis=1) & (negative[:, -3:].all(axis=1) | ~counts)
        result[~result] = few & ~crossed
        return result

    @cached_property
    def whole(self) -> Mask:
        """Whether each series holds counts."""
        if self.counts is not None:
            return self.counts
        return ~(np.floor(self.values) < self.values).any(axis=1) & self.nonnegative

    def take(self, rows: Array | slice) -> "Batch":
        """Some of the series."""
        ids = self.ids[rows]
        if len(ids) == len(self) and (ids == self.ids).all():
            return self
        regressors = {name: x[rows] for name, x in self.regressors.items()}
        values = np.ascontiguousarray(self.values[rows])
        ignored = None if self.ignored is None else self.ignored[rows]
        counts = None if self.counts is None else self.counts[rows]
        return replace(
            self, values=values, ids=ids, regressors=regressors, ignored=ignored, counts=counts
        )

    def holding(self, values: Floats, season_length: int | None = None) -> "Batch":
        """The same series with other values, and no regressors."""
        return replace(
            self,
            values=np.ascontiguousarray(values),
            season_length=season_length or self.season_length,
            regressors={},
            ignored=self.ignored if values.shape == self.values.shape else None,
        )

    @classmethod
    def stacked(cls, batches: Sequence["Batch"]) -> "Batch":
        """The series of several batches over the same periods."""
        first, values = batches[0], np.vstack([batch.values for batch in batches])
        attributes = pd.concat([batch.attributes for batch in batches], ignore_index=True)
        shared = [n for n in first.regressors if all(n in b.regressors for b in batches)]
        ignored = [batch.ignored for batch in batches if batch.ignored is not None]
        return replace(
            first,
            values=values,
            keys=attributes[list(first.keys.columns)],
            ids=np.arange(len(values)),
            regressors={n: np.vstack([b.regressors[n] for b in batches]) for n in shared},
            static=attributes.drop(columns=list(first.keys.columns)),
            ignored=np.vstack(ignored) if ignored else None,
            counts=None if first.counts is None else np.concatenate([b.whole for b in batches]),
        )

    def name(self, row: int) -> str:
        return series_name(self.keys, int(self.ids[row]))

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Ahead:
    """The periods to forecast.

    Attributes:
        horizon: Their number.
        regressors: The regressors' values over them, as series by steps.
        grid, positions: As in `Batch`.

    Examples:
        >>> fit = th.Naive().fit([[3, 4, 5]]).fit
        >>> fit.predict(th.Ahead(2)).mean
        array([[5., 5.]])
    """

    horizon: int
    regressors: Regressors = field(default_factory=dict)
    grid: Grid | None = None
    positions: Ints | None = None

    @property
    def dates(self) -> pd.Index | None:
        """The date of each step, or None if the data has none."""
        if self.grid is None or self.positions is not None:
            return dates_at(self.grid, self.positions)
        return dates_at(self.grid, self.grid.length + np.arange(self.horizon))

    def take(self, rows: Array | slice) -> "Ahead":
        return replace(self, regressors={name: x[rows] for name, x in self.regressors.items()})

    def extended(self, horizon: int) -> "Ahead":
        """The same with more steps, or fewer. A regressor is NaN where it was not given."""
        more = ((0, 0), (0, max(horizon - self.horizon, 0)))
        regressors = {
            name: np.pad(x[:, :horizon], more, constant_values=np.nan)
            for name, x in self.regressors.items()
        }
        positions = self.positions
        if positions is not None:
            step = positions[-1] - positions[-2] if len(positions) > 1 else 1
            positions = np.append(positions, positions[-1] + step * np.arange(1, more[1][1] + 1))
        return Ahead(
            horizon, regressors, self.grid, None if positions is None else positions[:horizon]
        )

    def only(self, names: Iterable[Hashable]) -> "Ahead":
        """The same with some of the regressors."""
        return replace(self, regressors={name: self.regressors[name] for name in names})


def dates_at(grid: Grid | None, positions: Ints | None) -> pd.Index | None:
    if grid is None or positions is None or not grid.dated:
        return None
    return pd.DatetimeIndex(grid.starts(positions).astype("M8[s]"))


@dataclass(frozen=True, eq=False)
class Layout:
    """The form in which series came, so that results can go back in it."""

    keys: pd.DataFrame
    length: int
    single: bool = False
    lengths: Ints | None = None  # of a list of arrays
    panel: Panel | None = None

    def future(self, array: Array) -> Array:
        """An array whose first axis is the series, without that axis if there is just one."""
        return array[0] if self.single else array

    def past(self, array: Floats) -> Any:
        """Series by periods, with each as long as its input."""
        if self.lengths is None or (self.lengths == self.length).all():
            return self.future(array)
        return [row[self.length - n :] for row, n in zip(array, self.lengths, strict=True)]

    def labels(self, positions: Ints) -> pd.Index:
        """Labels of periods. Those of an array count from 1 at the first step ahead."""
        if self.panel is None:
            return pd.Index(positions - self.length + 1)
        return self.panel.grid.labels(positions)

    @cached_property
    def clock(self) -> Clock:
        return Clock(
            Grid(Frequency("step"), 0, self.length) if self.panel is None else self.panel.grid
        )


def is_table(y: Any) -> bool:
    """Whether `y` is for `Panel` to read, as opposed to bare numbers."""
    if isinstance(y, pd.Series):
        return y.index.dtype.kind not in "iu"
    return isinstance(y, Panel | pd.DataFrame | str | PathLike) or (
        hasattr(y, "to_pandas") and hasattr(y, "columns")
    )


def as_batch(y: Any) -> tuple[Batch, Layout]:
    """Check one series, a matrix of them, a list of unequal ones, or dated data."""
    if is_table(y):
        panel = as_panel(y)
        layout = Layout(panel.keys, panel.grid.length, panel.keys.shape[1] == 0, panel=panel)
        ids, season = np.arange(len(panel)), panel.season_length
        batch = Batch(panel.values, season, panel.keys, ids, panel.regressors)
        ignored = _blank_tail(panel.values, panel.recorded_elsewhere())
        return replace(batch, grid=panel.grid, static=panel.attributes, ignored=ignored), layout
    lengths, single = None, False
    if isinstance(y, list | tuple) and len(y) and np.ndim(y[0]) > 0:
        rows = [as_floats(row, f"series {i}", 1) for i, row in enumerate(y)]
        lengths = np.array([len(row) for row in rows])
        check_cells("The batch", len(rows), int(lengths.max()))
        values = np.full((len(rows), lengths.max()), np.nan)
        values[np.arange(lengths.max(), 0, -1) <= lengths[:, None]] = np.concatenate(rows)
    else:
        values = as_floats(y, "y", 2)
        single = values.ndim == 1
        values = np.array(values, order="C", ndmin=2)
    if len(values) == 0:
        raise InputError("y is empty: it has no series")
    keys = pd.DataFrame({} if single else {"series": np.arange(len(values))}, range(len(values)))
    batch = Batch(values, 1, keys, np.arange(len(values)), ignored=_blank_tail(values))
    if (empty := batch.first == values.shape[1]).any():
        raise InputError(f"{batch.name(int(empty.argmax()))} is empty: it has no values")
    if (huge := np.maximum(batch.highest, -batch.lowest) > LARGEST).any():
        raise InputError(f"{batch.name(int(huge.argmax()))} has an infinite or too large value")
    return batch, Layout(keys, values.shape[1], single, lengths)


def _blank_tail(values: Floats, recorded: Mask | bool = False) -> Mask | None:
    """The last periods, if no series has a value in them. They are no sign that any has ended.

    `recorded` marks the periods in which series that are not here have one.
    """
    if not np.isnan(values[:, -1:]).all() or np.ravel(recorded)[-1]:
        return None
    blank = np.isnan(values).all(axis=0) & np.logical_not(recorded)
    return np.broadcast_to(np.logical_and.accumulate(blank[::-1])[::-1], values.shape)


def any_panel(data: Any, **options: Any) -> Panel:
    """A `Panel` of dated data or, as `Model.fit` takes them, of bare numbers."""
    if options or not isinstance(data, list | tuple | np.ndarray):
        return as_panel(data, **options)
    batch, layout = as_batch(data)
    return Panel.of(batch.values, layout.keys)


def as_floats(y: Any, name: str, most_axes: int) -> Floats:
    try:
        if isinstance(y, pd.Series):
            y = y.to_numpy(na_value=np.nan) if y.hasnans else y.to_numpy()
        array = (
            np.ma.filled(y.astype(np.float64), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
        )
        if array.dtype.kind not in "iufbO":
            raise ValueError(f"it holds {'text' if array.dtype.kind in 'US' else array.dtype}")
        values = np.asarray(array, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from error
    if not 1 <= values.ndim <= most_axes:
        raise InputError(f"{name} must be a series or a batch of them, not of shape {values.shape}")
    return values


def in_even_time(batch: Batch, clock: Clock) -> Batch:
    regressors = {name: clock.even(x, flow=False) for name, x in batch.regressors.items()}
    ignored = (
        None if batch.ignored is None else clock.even(batch.ignored.astype(float), flow=False) > 0
    )
    values = clock.even(batch.values)
    return replace(batch, values=values, regressors=regressors, grid=clock.grid, ignored=ignored)


def ahead_in_even_time(horizon: int, regressors: Regressors, clock: Clock) -> Ahead:
    """The steps of even time that the next `horizon` periods take."""
    even = {name: clock.even(x, clock.real.length, flow=False) for name, x in regressors.items()}
    return Ahead(int(clock.ahead(horizon)[0].max()) + 1, even, clock.grid)
