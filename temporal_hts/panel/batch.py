"""What a model sees of its input: numbers, and the little it needs to know about them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.calendar.clock import Clock
from temporal_hts.calendar.grid import Grid
from temporal_hts.io.keys import series_name
from temporal_hts.panel.buckets import first_observed
from temporal_hts.panel.occasions import Occasions

Regressors = dict[Hashable, Floats]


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
