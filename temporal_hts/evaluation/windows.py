"""One origin of a backtest: forecasts from what was known then, beside what happened."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.evaluation.trials import Outcomes, Trial
from temporal_hts.evaluation.unreconciled import Unreconciled
from temporal_hts.hierarchy.history import Sums
from temporal_hts.io.keys import match_keys
from temporal_hts.metrics import known_mean
from temporal_hts.models.model import Model
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Regressors
from temporal_hts.panel.buckets import first_observed, gather
from temporal_hts.panel.lifecycle import Lifecycle
from temporal_hts.panel.origins import Window
from temporal_hts.panel.panel import Panel
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.options import FitOptions, ReconcileOptions
from temporal_hts.planning.planner import Planner
from temporal_hts.planning.specification import Specification

BASE = "base"


def held_out_regressors(panel: Panel, rows: Ints, origin: int, horizon: int) -> Regressors | None:
    """Regressors are taken as known in advance. An unrecorded value is the mean before `origin`."""
    future = {}
    for name, x in panel.regressors.items():
        known = np.full((len(rows), horizon), np.nan)
        known[:, : x.shape[1] - origin] = x[rows, origin : origin + horizon]
        future[name] = np.where(
            ~np.isnan(known), known, np.nan_to_num(known_mean(x[rows, :origin]))[:, None]
        )
    return future or None


class Histories:
    """The values before each origin, which scores need. Those that agree share their memory.

    Attributes:
        length: The periods before the last origin.
    """

    def __init__(self, length: int) -> None:
        self.length = length
        self._buffers: dict[int, tuple[Floats, int, int]] = {}  # by rows, with the span held

    def kept(self, values: Floats, window: Window) -> Floats:
        """The same values, in the memory of an earlier origin's if they only continue those."""
        start, stop = window.train.start, window.train.stop
        buffer, first, last = self._buffers.get(len(values), (values, 0, 0))
        held = buffer[:, start - first : last - first].view(np.int64)  # so that NaN equals NaN
        follows = first <= start < last <= stop
        if not (follows and np.array_equal(held, values[:, : last - start].view(np.int64))):
            buffer, first, last = np.empty((len(values), self.length - start)), start, start
        buffer[:, last - first : stop - first] = values[:, last - start :]
        self._buffers[len(values)] = buffer, first, stop
        return buffer[:, start - first : stop - first]


class Origin:
    """The forecasts from one cutoff.

    Attributes:
        past: The panel as it was then, whose series are the `rows` of the whole `panel`.
        joint: Whether to draw each forecast's paths, for the scores of all its values together.
    """

    def __init__(
        self,
        panel: Panel,
        window: Window,
        histories: Histories | None = None,
        *,
        joint: bool = False,
    ) -> None:
        self._histories = histories or Histories(window.train.stop)
        self.panel, self.window, self.joint = panel, window, joint
        self.past, self.rows = panel.window(window.train)
        self.horizon = window.test.stop - window.test.start
        self.cutoff = panel.grid.labels(np.array([window.train.stop - 1]))[0]
        self.notes: list[Note] = []
        self._own_outcomes: Outcomes | None = None  # which the models share, with their scales

    def own(self, name: str, model: Model, fitting: FitOptions, options: ReconcileOptions) -> Trial:
        """A model's own forecasts, at the data's level."""
        past, shape, test = self.past, (len(self.past), self.horizon), self.window.test
        if fitting.season_length is not None and model.season() is None:
            model = replace(model, season_length=fitting.season_length)
        forecast = self.known(fitting).forecast(model, past, self.horizon)
        self.notes += [note.moved(self.rows) for note in forecast.remarks]
        self._own_outcomes = outcomes = self._own_outcomes or Outcomes(
            self.cutoff,
            test.start,
            past.freq,
            past.keys,
            None,
            forecast.index,
            np.arange(test.start, test.stop + 1),
            self.panel.values[self.rows, test],
            self._histories.kept(past.values, self.window),
            fitting.season_length or past.season_length,
        )
        quantiles = {q: forecast.quantile(q).reshape(shape) for q in options.quantiles}
        paths = forecast.sample(options.paths, options.seed) if self.joint else None
        return Trial.of(name, outcomes, forecast.mean.reshape(shape), quantiles, paths)

    def known(self, fitting: FitOptions) -> FitOptions:
        """The options for `past`. A series that a life cycle adds has its model's regressors."""
        rows = self.rows
        if fitting.lifecycle is not None and self.panel.regressors:
            rows = rows[Lifecycle.read(fitting.lifecycle, self.past, every_series=False).sources]
        future = held_out_regressors(self.panel, rows, self.window.test.start, self.horizon)
        return replace(fitting, future=future, whole_panel=False)

    def planned(
        self,
        fitting: FitOptions,
        options: ReconcileOptions,
        variants: Mapping[str, ReconcileOptions | None],
        base: BaseForecasts | None = None,
    ) -> Iterator[Trial]:
        """Plans that share their `base` fits, which are made here unless they are given.

        A variant that is None gives the base forecasts themselves.
        """
        if base is None:
            base = BaseForecasts.fit(Specification(self.past, self.horizon, self.known(fitting)))
        spec, values, rows = base.spec, *self._recorded(base.spec)
        levels = list(self._outcomes(spec, values))
        self.notes += filter(None, (_of_the_data(note, rows) for note in base.remarks))
        for name, variant in variants.items():
            own, paths = variant or options, None
            if variant is None:
                unreconciled = Unreconciled(base)
                mean, quantiles = unreconciled.mean, unreconciled.quantiles(own.quantiles)
                if self.joint:
                    paths = unreconciled.sample(own.paths, own.seed)
            else:
                plan = base.planned(Planner(spec, variant))
                mean = plan.columns["forecast"]
                quantiles = {q: plan.columns[f"q{q}"] for q in own.quantiles}
                if self.joint:
                    paths = plan.sample(own.paths, own.seed).reshape(-1, *mean.shape)
            for periods, outcomes in levels:
                at_level = {q: x[:, periods] for q, x in quantiles.items()}
                drawn = None if paths is None else paths[:, :, periods]
                yield Trial.of(name, outcomes, mean[:, periods], at_level, drawn)

    def _recorded(self, spec: Specification) -> tuple[Floats, Ints]:
        """The values of the plan's bottom series, and each series' row in the panel or else -1."""
        history, rows, future = self.past.values, self.rows, self.panel.values[:, self.window.test]
        if spec.lifecycle is not None:  # which may add series that have no rows yet, or none at all
            history, rows = spec.lifecycle.recorded, match_keys(self.panel.keys, spec.panel.keys)
        values = np.hstack([history, np.where(rows[:, None] >= 0, future[rows], np.nan)])
        of_nodes = np.full(len(spec.keys), -1)
        of_nodes[spec.nodes] = rows
        return values, of_nodes

    def _outcomes(self, spec: Specification, values: Floats) -> Iterator[tuple[Ints, Outcomes]]:
        """Each level's rows of the timeline, and what every series did in them."""
        timeline, keys, length = spec.timeline, spec.keys, self.past.values.shape[1]
        if (structure := spec.structure) is not None:
            values = values[np.argsort(spec.nodes)]
            sums = Sums.of(structure.aggregation, values, values)
            values = np.vstack(
                [np.where((sums.gaps > 0) | (sums.children == 0), np.nan, sums.totals), values]
            )
            # Structures that order the same keys differently must name their groups alike.
            names = [
                "/".join(sorted(n.split("/"), key=[*self.past.keys.columns, *n.split("/")].index))
                for n in structure.names
            ]
            keys = keys.assign(group=np.array(names)[structure.groups])
        history, first = values[:, :length], first_observed(values)[:, None]
        waiting = (np.arange(values.shape[1]) < first) & (first < values.shape[1])
        values = np.where(waiting, 0.0, values)
        y = (
            timeline.past @ values[:, length - timeline.back : length].T
            + timeline.ahead @ values[:, length:].T
        ).T
        even, origin = timeline.clock.even(history), self.window.test.start
        for i in np.unique(timeline.level_of):
            own = np.flatnonzero(timeline.level_of == i)
            stage = timeline.stages[timeline.stage_of[own[0]]]
            buckets = (
                self._histories.kept(history, self.window)
                if stage.factor == 1
                else gather(even, stage.past[:-1], stage.past[1:], timeline.how)
            )
            edges = np.floor(np.append(timeline.starts[own], timeline.stops[own[-1]]))
            yield (
                own,
                Outcomes(
                    self.cutoff,
                    origin,
                    timeline.levels[i].name,
                    keys,
                    structure,
                    timeline.columns["ds"][own],
                    edges.astype(np.int64) + origin - length,
                    y[:, own],
                    buckets,
                    stage.season_length,
                ),
            )


def _of_the_data(note: Note, rows: Ints) -> Note | None:
    """A plan's note for the data's own series. `rows` has the row of each, and -1 for a total."""
    if note.series is None:
        return note
    kept = rows[note.series] >= 0
    counts, dates = (None if x is None else x[kept] for x in (note.counts, note.dates))
    series = rows[note.series[kept]]
    return replace(note, series=series, counts=counts, dates=dates) if kept.any() else None
