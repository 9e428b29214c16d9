"""A caller's series, in any form, as a `Batch`, and the way back to that form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from temporal_hts.io.numbers import LARGEST
from temporal_hts.panel.batch import Batch
from temporal_hts.panel.panel import Panel, as_panel
from temporal_hts.typing import Table

# Dated series in any shape, or bare numbers: one series, a matrix, or a list of unequal series.
Data: TypeAlias = Panel | Table | pd.Series | Array | Sequence[float] | Sequence[Sequence[float]]

READ = (Panel, list, tuple, np.ndarray)  # data that takes none of the options of `Panel`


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


def is_table(y: object) -> bool:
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
