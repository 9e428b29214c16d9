"""Base forecasts for a whole structure, from the fits of its bottom series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import TypeAlias

import numpy as np

from temporal_hts.arrays import Floats, Ints
from temporal_hts.compute.threads import blocks, each
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.metrics import ratio
from temporal_hts.models.cleaning import Cleaned
from temporal_hts.models.cycles import LEAST_CYCLES, week_and_year
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Ahead, Batch, Regressors
from temporal_hts.planning.bottom import BaseBlock, BottomSeries, Constraints
from temporal_hts.planning.levels import LevelForecasts, fit_levels, in_rows
from temporal_hts.planning.models import LevelModels
from temporal_hts.planning.parents import ParentSums, latest_noise
from temporal_hts.planning.specification import Specification
from temporal_hts.planning.twins import shared

UpperFits: TypeAlias = list[tuple[Ints, LevelForecasts]]  # some nodes, and their forecasts

_DISTRUST_OF_YOUNG = 3.0  # under seasonal churn it cut the total's error by two thirds


@dataclass(frozen=True, eq=False)
class Partition:
    """The base forecasts of some or all of a structure's bottom series.

    Attributes:
        blocks: The nodes of each block of them, and its forecasts.
    """

    blocks: list[tuple[Ints, BaseBlock]]
    parents: ParentSums
    models: LevelModels
    notes: list[Note]

    @classmethod
    def fit(cls, series: BottomSeries, structure: Hierarchy, *, history: bool) -> "Partition":
        """A block's history is let go once it is added, in order, to the parents'."""
        aggregation = structure.aggregation.tocsc()
        nodes = np.unique(aggregation[:, series.ids - structure.uppers].indices)
        parents = ParentSums.empty(nodes, series.batch.values.shape[1])
        slices, waiting, lock = series.blocks(), dict[int, ParentSums](), Lock()
        turn = 0

        def work(index: int) -> tuple[Ints, BaseBlock]:
            nonlocal turn
            fit = series.fit(slices[index])
            waiting[index] = ParentSums.of(fit, aggregation)
            with lock:
                while turn in waiting:
                    parents.add(waiting.pop(turn))
                    turn += 1
            kept = fit.finest.values if history else None
            levels = fit.levels
            if fit.cleaned.for_parents is not None:
                levels = _wary_of_the_young(levels, fit.cleaned.batch)
            return series.ids[slices[index]], BaseBlock(0, levels, fit.constraints, kept)

        return cls(each(work, range(len(slices)), "fitting"), parents, series.models, series.notes)

    def without_sums(self) -> "Partition":
        """What is still needed once the upper nodes have been fitted."""
        return replace(self, parents=ParentSums.empty(np.arange(0), 0))


@dataclass(frozen=True, eq=False)
class UpperSeries:
    """Some or all of a structure's upper nodes, as models see them.

    Attributes:
        unseen: The variance that each lacks in a usual period, since its children have gaps.
        dated: Whether it is known when their children began.
    """

    batch: Batch
    ahead: Ahead
    unseen: Floats
    dated: bool

    @classmethod
    def of(cls, spec: Specification, sums: Sequence[ParentSums]) -> "UpperSeries":
        """All of them, from what each partition adds."""
        parents, timeline = sums[0], spec.timeline
        if sums[1:] or len(parents.nodes) < spec.uppers:
            parents = ParentSums.empty(np.arange(spec.uppers), parents.sums.totals.shape[1])
            for own in sums:
                parents.add(own)
        season, grid = timeline.stages[-1].season_length, timeline.clock.grid
        values, past, future = parents.history(season), Regressors(), Regressors()
        for name, (totals, counts) in parents.regressors.items():
            if (rule := spec.rules.get(name, "mean")) in ("mean", "sum"):
                divisor = np.maximum(counts, 1) if rule == "mean" else 1
                x = np.where(counts > 0, totals / divisor, np.nan)
                past[name], future[name] = np.hsplit(x, [values.shape[1]])
        batch = Batch(values, season, spec.keys, np.arange(spec.uppers), past, grid=grid)
        unseen, dated = parents.usual_unseen(values), parents.turnover is not None
        return cls(batch, Ahead(timeline.reach, future, grid), unseen, dated)

    def take(self, rows: Ints | slice) -> "UpperSeries":
        return UpperSeries(
            self.batch.take(rows), self.ahead.take(rows), self.unseen[rows], self.dated
        )

    def fit(self, spec: Specification, models: LevelModels) -> UpperFits:
        """Groups are fitted together unless they have models of their own, and twins only once."""
        assert spec.structure is not None
        twins = spec.structure.twins[self.batch.ids]

        def work(task: tuple[str, Ints]) -> tuple[Ints, LevelForecasts]:
            group, rows = task
            _, first, fit = np.unique(twins[rows], return_index=True, return_inverse=True)
            own = self.take(rows[first])
            levels, finest = fit_levels(models, group, Cleaned(own.batch), own.ahead, spec.timeline)
            if own.unseen.any():
                seen = latest_noise(finest.values, finest.estimates)
                levels = levels.noisier(
                    np.sqrt(1 + np.nan_to_num(ratio(own.unseen, seen))), spec.timeline
                )
            levels = _wary_of_the_young(levels, own.batch) if self.dated else levels
            return self.batch.ids[rows], shared(levels, first, fit)

        names = np.array([name if name in models.named else "" for name in spec.structure.names])
        named = names[spec.structure.groups[self.batch.ids]]
        order = np.argsort(twins, kind="stable")
        groups = {name: order[named[order] == name] for name in np.unique(named).tolist()}
        tasks = [
            (name, rows[block])
            for name, rows in groups.items()
            for block in blocks(len(rows), len(rows) * self.batch.values.shape[1])
        ]
        return each(work, tasks, "fitting totals")


def whole_structure(
    spec: Specification, partitions: Sequence[Partition], uppers: UpperFits | None = None
) -> BaseBlock:
    """Put every node in its place. The upper ones are fitted here, unless that has been done."""
    if uppers is None:
        series = UpperSeries.of(spec, [partition.parents for partition in partitions])
        uppers = series.fit(spec, partitions[0].models)
    nodes, bottoms = zip(*(pair for own in partitions for pair in own.blocks), strict=True)
    pieces = [(rows, block.levels) for rows, block in zip(nodes, bottoms, strict=True)]
    rows = [own - spec.uppers for own in nodes]
    histories = [block.history for block in bottoms if block.history is not None]
    return BaseBlock(
        0,
        LevelForecasts.stacked([*uppers, *pieces]),
        Constraints.stacked(rows, [block.constraints for block in bottoms]),
        in_rows(rows, histories) if histories else None,
    )


def _wary_of_the_young(levels: LevelForecasts, batch: Batch) -> LevelForecasts:
    """A series too young to know its season errs by far more than its residuals show.

    Larger residuals make reconciliation move it, and not its parent or its older siblings.
    """
    age = batch.values.shape[1] - batch.first
    young = age < LEAST_CYCLES * week_and_year(batch.season_length)[1]
    if not young.any():
        return levels
    factors = np.where(young, _DISTRUST_OF_YOUNG, 1.0)
    return replace(levels, residuals=levels.residuals * factors[:, None, None])
