"""Life cycles: items that replace others, new ones that are like others, and dates of sale."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY
from temporal_hts.errors import listed
from temporal_hts.io.cells import is_text
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.keys import key_text
from temporal_hts.notes import Note, noted
from temporal_hts.panel.lifecycle_table import LifecycleTable
from temporal_hts.panel.matching import rows_and_series
from temporal_hts.panel.panel import Panel
from temporal_hts.typing import Table

# The stated scale of a new item counts for as much as this many of its model's demands, or as two
# weeks of them if that is more.
_SCALE_DEMANDS, _SCALE_SECONDS = 3, 14 * DAY


@dataclass(frozen=True, eq=False)
class Lifecycle:
    """A panel as its life cycles make it. Arrays have a row for each series of `panel`.

    Attributes:
        panel: With histories taken over or borrowed, and with the series that had no rows.
        recorded: The values as they were read. They are NaN for an added series.
        sources: The row of the data that has a series' attributes: its own or, for an added
            series, that of the one that it follows. It is -1 if there is neither.
        added: The series that had no rows.
        starts, ends: When each is on sale, as positions on the grid, with fractions.
        scales: What the forecasts of a wholly borrowed history are multiplied by.
        handovers: Each predecessor's row, its successor's and the scale, the oldest first.
    """

    panel: Panel
    recorded: Floats
    sources: Ints
    added: Mask
    starts: Floats
    ends: Floats
    scales: Floats
    handovers: list[tuple[Ints, Ints, Floats]]

    @classmethod
    def read(
        cls, lifecycle: Table | LifecycleTable, panel: Panel, *, every_series: bool = True
    ) -> "Lifecycle":
        """`every_series` is False if `panel` is a piece of the data, so that some may be absent.

        A `LifecycleTable` is one that was read for a larger panel, of which this is a partition.
        """
        if isinstance(lifecycle, LifecycleTable):
            rows = lifecycle.of_partition(panel.keys)
        else:
            rows = LifecycleTable.read(lifecycle, panel)
        builder = _Builder(panel, rows, every_series)
        for links in builder.rows.in_order():
            builder.follow(links)
        return builder.finish()

    def multipliers(self, horizon: int) -> Floats:
        """What each series' forecasts are multiplied by, in each of the next periods."""
        steps = self.panel.grid.length + np.arange(horizon)
        first, last = (
            np.maximum(self.starts[:, None], steps),
            np.minimum(self.ends[:, None], steps + 1),
        )
        return np.asarray(np.maximum(last - first, 0) * self.scales[:, None])

    def handed_over(self) -> Floats:
        """The recorded values, each under the series that would now have to supply it."""
        values = self.recorded.copy()
        for older, newer, scale in self.handovers:
            later = np.arange(values.shape[1]) + 1 > self.starts[newer, None]
            _add_rows(values, newer, np.where(later, values[older] * scale[:, None], np.nan))
            values[older] = np.where(later, 0.0, values[older])
        return values


class _Builder:
    """The series so far, to which each round of links adds."""

    def __init__(self, panel: Panel, rows: LifecycleTable, every_series: bool) -> None:
        self.panel, self.rows, self.every_series = panel, rows, every_series
        self.labels = pd.DataFrame({key: key_text(panel.keys[key]) for key in panel.keys})
        self.values, self.sources = panel.values.copy(), np.arange(len(panel))
        self.scales, self.notes = np.ones(len(panel)), list[Note]()
        self.handovers: list[tuple[Ints, Ints, Floats]] = []
        self.item = rows.labels.columns[0]
        self.places = rows.places
        self.traits = [key for key in panel.keys if key not in (self.item, *rows.places)]

    def matches(self, rows: Ints, items: pd.Series) -> tuple[Ints, Ints]:
        """Pairs of one of `rows` and a series of its entry in `items`, in the places named."""
        labels = self.rows.labels.filter(self.places)
        labels[self.item] = items
        row, series = rows_and_series(labels.iloc[rows], self.labels[labels.columns])
        return rows[row], series

    def find(self, labels: pd.DataFrame, sources: Ints) -> Ints:
        """The series with these labels. Those that do not exist yet are added."""
        columns = [self.item, *self.places]
        both = pd.concat([self.labels, labels], ignore_index=True)
        series, known = both.groupby(columns, sort=False).ngroup().to_numpy(), len(self.labels)
        new = np.flatnonzero(~both.duplicated(columns).to_numpy()[known:])
        self.labels = pd.concat([self.labels, labels.iloc[new]], ignore_index=True)
        self.values = np.pad(self.values, ((0, len(new)), (0, 0)), constant_values=np.nan)
        self.sources = np.append(self.sources, sources[new])
        self.scales = np.append(self.scales, np.ones(len(new)))
        return np.asarray(series[known:])

    def follow(self, links: Ints) -> None:
        rows = self.rows
        row, donor = self.matches(links, rows.donors)
        if self.every_series and len(lost := np.setdiff1d(links, row)):
            unknown = listed(rows.donors[lost].unique())
            rows.refuse(
                np.isin(range(len(rows.index)), lost), f"follows {unknown}, not in the data"
            )
        labels = self.labels.iloc[donor].reset_index(drop=True)
        labels[self.item] = rows.items.array[row]
        own = self.labels.drop_duplicates(self.item).set_index(self.item)
        for key in self.traits:
            given = rows.labels[key].array[row] if key in rows.labels else pd.NA
            stated = pd.Series(given, labels.index, "string").fillna(labels[key])
            labels[key] = labels[self.item].map(own[key]).astype("string").fillna(stated)
        series = self.find(labels, self.sources[donor])
        once = ~pd.DataFrame({"donor": donor, "series": series}).duplicated().to_numpy()
        for kind, take in ((rows.replaces, self.take_over), (~rows.replaces, self.borrow)):
            if (chosen := once & kind[row]).any():
                take(row[chosen], donor[chosen], series[chosen])

    def take_over(self, row: Ints, donor: Ints, series: Ints) -> None:
        """Successors with no scale share their predecessor's demand equally."""
        rows = self.rows
        links = pd.DataFrame({"donor": rows.donors, "item": rows.items})[rows.replaces]
        heirs = rows.donors.map(links.groupby("donor")["item"].nunique()).to_numpy(float)
        scale = np.where(np.isnan(rows.scales), 1 / heirs, rows.scales)[row]
        _add_rows(self.values, series, _scaled(self.values[donor], scale * self.scales[donor]))
        self.handovers.append((donor, series, scale))
        names = self.labels[self.item].to_numpy(object)
        self.notes += [
            Note("lifecycle", "takes over the history of {date}", series, dates=names[donor]),
            Note("lifecycle", "is replaced by {date}", donor, dates=names[series]),
        ]

    def borrow(self, row: Ints, donor: Ints, series: Ints) -> None:
        """The model's history stands in for the time before the launch, at the scale seen since."""
        twice = row[pd.Index(series).duplicated(keep=False)]
        self.rows.refuse(np.isin(range(len(self.rows.index)), twice), "is like more than one item")
        own, model, grid = self.values[series], self.values[donor], self.panel.grid
        stated = np.nan_to_num(self.rows.scales[row], nan=1.0) * self.scales[donor]
        launched = np.cumsum(own > 0, axis=1) > 0
        launched |= np.arange(grid.length) >= self.rows.starts[row, None]
        both = launched & ~np.isnan(own + model)
        total = np.nansum(np.maximum(model, 0), axis=1)
        prior = 1e-12 + np.maximum(
            _SCALE_DEMANDS * total / np.maximum((model > 0).sum(axis=1), 1),
            _SCALE_SECONDS / grid.frequency.seconds * total / grid.length if grid.dated else 0,
        )
        sold, expected = (np.maximum(x, 0).sum(axis=1, where=both) for x in (own, model))
        seen = both.any(axis=1)
        scale = np.where(seen, (sold + stated * prior) / (expected + prior), 1.0)
        kept = launched & ~np.isnan(own)
        self.values[series] = np.where(kept, own, _scaled(model, scale))
        self.scales[series] = np.where(kept.any(axis=1), 1.0, stated)
        names = self.labels[self.item].to_numpy(object)[donor]
        self.notes.append(
            Note("lifecycle", "starts from the history of {date}", series, dates=names)
        )

    def dates(self) -> tuple[Floats, Floats]:
        """Each series' start and end. An unknown item with a start is added, as yet unsold."""
        rows, every = self.rows, np.arange(len(self.rows.index))
        absent = ~np.isin(every, self.matches(every, rows.items)[0]) & rows.donors.isna().to_numpy()
        labels = rows.labels.reindex(columns=self.labels.columns).astype("string")
        new = absent & labels.notna().all(axis="columns").to_numpy() & ~np.isnan(rows.starts)
        if self.every_series:
            rows.refuse(
                absent & ~new, "is not in the data. A new item needs like, or a start and every key"
            )
        self.find(labels[new], np.full(new.sum(), -1))
        row, series = self.matches(every, rows.items)
        starts, ends = np.full((2, len(self.labels)), np.nan)
        np.fmin.at(starts, series, rows.starts[row])
        np.fmax.at(ends, series, rows.ends[row])
        stated, sold = ends.copy(), np.zeros(len(ends), bool)
        sold[: len(self.panel)] = (self.panel.values > 0).any(axis=1)
        for older, newer, _ in self.handovers:
            waiting = np.isnan(starts[newer]) & ~sold[newer]
            starts[newer[waiting]] = stated[older[waiting]]
            np.fmin.at(ends, older, np.nan_to_num(starts[newer], nan=-np.inf))
        return np.where(np.isnan(starts), -np.inf, starts), np.where(np.isnan(ends), np.inf, ends)

    def finish(self) -> Lifecycle:
        data, (starts, ends) = self.panel, self.dates()
        values, grid, known = self.values, data.grid, len(data)
        values[np.isnan(values).all(axis=1)] = 0.0
        # Zeros before a launch are no evidence of the rate.
        early = np.arange(grid.length) + 1 <= np.minimum(starts, grid.length - 1)[:, None]
        early &= ~((values > 0) & early).any(axis=1, keepdims=True)
        early &= (~np.isnan(values) & ~early).any(axis=1, keepdims=True)
        values[early] = np.nan
        added = pd.DataFrame(
            {key: _typed(self.labels[key][known:], x) for key, x in data.keys.items()}
        )
        keys = pd.concat([data.keys, added], ignore_index=True) if len(added) else data.keys
        place, panel = np.arange(known), copy.copy(data)
        if len(added):
            place, panel.keys = group_rows(keys, list(keys.columns))
        order = np.argsort(place)
        sources, own = self.sources[order], np.where(order < known, order, -1)
        panel.values, panel.first_rows = values[order], None
        panel.attributes = data.attributes.reindex(sources).reset_index(drop=True)
        panel.regressors = {name: _rows_of(x, sources) for name, x in data.regressors.items()}
        if data.unfinished is not None:
            actual = np.nan_to_num(_rows_of(data.unfinished.actual, own))
            panel.unfinished = data.unfinished._replace(actual=actual)
        notes = [*data.remarks, *self.notes, *_dated_notes(starts, ends, data)]
        panel.remarks = [note.moved(place) for note in notes]
        return Lifecycle(
            panel,
            _rows_of(data.values, own),
            sources,
            own < 0,
            starts[order],
            ends[order],
            self.scales[order],
            [(place[older], place[newer], scale) for older, newer, scale in self.handovers],
        )


def _typed(labels: pd.Series, like: pd.Series) -> pd.Series:
    """New labels as numbers, if they and the data's own all are."""
    numbered = not is_text(like) and labels.str.fullmatch(r"-?(0|[1-9]\d*)").all()
    return labels.astype(like.dtype) if numbered else labels.astype(str)


def _dated_notes(starts: Floats, ends: Floats, panel: Panel) -> list[Note]:
    grid = panel.grid

    def dates(positions: Floats) -> Array:
        periods = np.nan_to_num(positions, posinf=0, neginf=0).astype(np.int64)
        return np.asarray(grid.labels(periods).astype(str))

    coming, ending = starts > grid.length, np.isfinite(ends) & (ends > grid.length)
    return [
        *noted("lifecycle", "goes on sale in the period of {date}", coming, dates(starts)),
        *noted("lifecycle", "ends with the period of {date}", ending, dates(np.ceil(ends) - 1)),
        *noted("lifecycle", "has ended, so its forecast is zero", ends <= grid.length),
    ]


def _scaled(values: Floats, scales: Floats) -> Floats:
    """Counts stay counts, with the same running total as nearly as can be."""
    scaled = values * scales[:, None]
    whole = ~(np.floor(values) < values).any(axis=1, keepdims=True)
    rounded = np.diff(np.floor(np.nancumsum(scaled, axis=1) + 0.5), axis=1, prepend=0.0)
    return np.where(whole & ~np.isnan(values), rounded, scaled)


def _add_rows(values: Floats, rows: Ints, more: Floats) -> None:
    """Add in place, where a sum is missing only if all its terms are."""
    at, period = np.nonzero(~np.isnan(more))
    values[rows[at], period] = np.nan_to_num(values[rows[at], period])
    np.add.at(values, (rows[at], period), more[at, period])


def _rows_of(array: Floats, rows: Ints) -> Floats:
    """Those rows, with NaN for -1."""
    taken = array[rows]
    taken[rows < 0] = np.nan
    return taken
