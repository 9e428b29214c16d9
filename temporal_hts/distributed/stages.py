"""A plan's first stage on partitions: learning from a sample, and the fits of a structure."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import dask
import numpy as np
from dask.delayed import Delayed

from temporal_hts.distributed.table import PartitionedTable
from temporal_hts.distributed.tasks import shared, task
from temporal_hts.errors import InputError
from temporal_hts.io.keys import match_keys
from temporal_hts.models.model import Model
from temporal_hts.panel.batch import Batch, in_even_time
from temporal_hts.panel.lifecycle import Lifecycle
from temporal_hts.panel.panel import Panel
from temporal_hts.planning.base import BaseForecasts
from temporal_hts.planning.bottom import BottomSeries
from temporal_hts.planning.known import Known
from temporal_hts.planning.models import named_models
from temporal_hts.planning.options import FitOptions, Models
from temporal_hts.planning.specification import Specification
from temporal_hts.planning.upper import Partition, UpperFits, UpperSeries

# What is fitted of a partition's panel, and with which options. None if there is nothing.
View: TypeAlias = Callable[[Panel, FitOptions], tuple[Panel, FitOptions] | None]


def as_it_is(panel: Panel, options: FitOptions) -> tuple[Panel, FitOptions]:
    return panel, options


def learned(
    table: PartitionedTable, model: Model, seen: Callable[..., Batch | None], *more: Delayed
) -> Model:
    """The model with what it would learn from the whole panel, as that is `seen`."""
    if not model.learns:
        return model

    def sample(panel: Panel, *more: object) -> Batch | None:
        batch = seen(panel, *more)
        return None if batch is None else batch.take(model.sample(batch))

    samples = [batch for batch in dask.compute(*table.each(sample, *more)) if batch is not None]
    result = model.learn(Batch.stacked(samples))
    if result.learns:
        raise InputError(f"{model.name} learns at each level, so it cannot run in partitions")
    return result


def own_level(panel: Panel, known: Known, model: Model, horizon: int) -> Batch:
    """The series as a model gets them outside a plan."""
    inputs = known.inputs(panel, horizon, model)
    batch = replace(inputs.batch, season_length=model.season() or panel.season_length)
    return in_even_time(batch, inputs.layout.clock)


def learned_spec(
    table: PartitionedTable, outline: Panel, horizon: int | str, options: FitOptions, view: View
) -> Specification:
    """The specification of the whole table, with models that have nothing left to learn.

    Its series include those that life cycles add. Its options are for any of the partitions.
    """

    def living(panel: Panel, options: FitOptions) -> Panel | None:
        if (seen := view(panel, options)) is None:
            return None
        life = _lifecycle(*seen)
        return seen[0] if life is None else life.panel

    def seen(panel: Panel, spec: Specification) -> Batch | None:
        series = _series(spec, panel, view)
        return None if series is None else series.batch

    options = replace(options, lifecycle=table.lifecycle(outline))
    if options.lifecycle is not None:
        outline = table.outline_of(living, shared(options))
    spec = Specification(outline, horizon, replace(options, lifecycle=None))
    spec.options = options = replace(options, whole_panel=False)
    given = named_models(options.model)
    named = {name: learned(table, own, seen, shared(spec)) for name, own in given.items()}
    models: Models = named if isinstance(options.model, Mapping) else named["default"]
    spec.options, spec.models = replace(options, model=models), replace(spec.models, named=named)
    return spec


def structure_forecasts(
    table: PartitionedTable, spec: Specification, view: View, *, history: bool
) -> Delayed:
    """`BaseForecasts`. Bottom series are fitted where they lie, and upper ones in as many tasks."""

    def fit_bottom(panel: Panel, spec: Specification) -> Partition | None:
        assert spec.structure is not None
        series = _series(spec, panel, view)
        return None if series is None else Partition.fit(series, spec.structure, history=history)

    def sum_up(spec: Specification, partitions: Sequence[Partition | None]) -> UpperSeries:
        return UpperSeries.of(spec, [own.parents for own in partitions if own is not None])

    def fit_upper(series: UpperSeries, spec: Specification) -> UpperFits:
        return series.fit(spec, spec.models)

    def join(
        spec: Specification, partitions: list[Partition | None], uppers: list[UpperFits]
    ) -> BaseForecasts:
        fits = [fit for own in uppers for fit in own]
        return BaseForecasts.of_partitions(spec, list(filter(None, partitions)), fits)

    whole, count = shared(spec), len(table)
    partitions = table.each(fit_bottom, whole)
    upper = task(sum_up, whole, partitions)
    shares = [task(UpperSeries.take, upper, shared(slice(i, None, count))) for i in range(count)]
    fits = [task(fit_upper, own, whole, among=count) for own in shares]
    bottoms = [task(lambda own: own and own.without_sums(), own) for own in partitions]
    return task(join, whole, bottoms, fits)


def _series(spec: Specification, panel: Panel, view: View) -> BottomSeries | None:
    if (seen := view(panel, spec.options)) is None:
        return None
    own = copy.copy(spec)
    panel, own.options = seen
    own.lifecycle = _lifecycle(*seen)
    panel = panel if own.lifecycle is None else own.lifecycle.panel
    if spec.structure is None:
        own.keys, nodes = panel.keys, np.arange(len(panel))
    else:
        nodes = spec.nodes[match_keys(spec.panel.keys, panel.keys)]
    return BottomSeries(own, panel, nodes, learn=False)


def _lifecycle(panel: Panel, options: FitOptions) -> Lifecycle | None:
    if options.lifecycle is None:
        return None
    return Lifecycle.read(options.lifecycle, panel, every_series=options.whole_panel)
