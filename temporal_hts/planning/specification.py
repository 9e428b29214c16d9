"""What a plan is of: its series, its periods and its models."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Mask
from temporal_hts.compute.products import times_each
from temporal_hts.errors import InputError, check_cells
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.history import leaf_rows
from temporal_hts.hierarchy.subtotals import refuse_subtotals
from temporal_hts.io.calendars import CalendarTable
from temporal_hts.io.keys import check_key_names
from temporal_hts.models.model import Model
from temporal_hts.notes import NOTE_COLUMNS
from temporal_hts.panel.lifecycle import Lifecycle
from temporal_hts.panel.panel import Panel, long_frame
from temporal_hts.planning.known import read_upper_rules
from temporal_hts.planning.models import LevelModels
from temporal_hts.planning.options import FitOptions, ReconcileOptions, Structure
from temporal_hts.planning.timeline import Timeline
from temporal_hts.planning.weights import OVER_HORIZON
from temporal_hts.reconciliation.cross import BLOCK_SHRINK
from temporal_hts.reconciliation.engine import Method

COLUMNS = ("level", "ds", "end", "forecast", "base", "actual")

_MOST_LINKED = 300_000  # forecasts, past which links between series take minutes to solve


class Specification:
    """A panel and the options of its base forecasts, checked. Nothing is fitted yet.

    Attributes:
        keys: A row for each series of the plan, upper ones first.
        nodes: The row in `keys` of each of the panel's series.
    """

    def __init__(self, panel: Panel, horizon: int | str, options: FitOptions) -> None:
        if isinstance(options.structure, str):
            refuse_subtotals(panel)
        self.lifecycle = None
        if options.lifecycle is not None:
            self.lifecycle = Lifecycle.read(
                options.lifecycle, panel, every_series=options.whole_panel
            )
            panel = self.lifecycle.panel
        self.panel, self.options = panel, options
        self.structure = structure = _structure(options.structure, panel)
        self.keys, self.nodes = panel.keys, np.arange(len(panel))
        if structure is not None:
            self.keys = pd.DataFrame(structure.columns)
            self.nodes = structure.uppers + np.argsort(
                leaf_rows(self.keys.iloc[structure.uppers :], panel.keys)
            )
        groups = [] if structure is None else structure.names
        check_key_names(self.keys, [*COLUMNS, *NOTE_COLUMNS, *["group"][: len(groups)]])
        named = options.model.season() if isinstance(options.model, Model) else None
        season = options.season_length or named or panel.season_length
        calendar = None if options.calendar is None else CalendarTable(options.calendar)
        self.timeline = timeline = Timeline(
            panel.grid, season, horizon, options.levels, calendar, options.how or panel.how
        )
        if panel.unfinished is not None:
            timeline.shares[0] -= panel.unfinished.share
        check_cells("The plan", len(self.keys), 4 * int(timeline.stages[-1].ahead[-1]))
        self.models = LevelModels.read(options.model, groups, timeline)
        self.rules = read_upper_rules(options.upper_regressors, list(panel.regressors))

    @property
    def uppers(self) -> int:
        """The number of upper series, which come first."""
        return 0 if self.structure is None else int(self.structure.uppers)

    @property
    def by_period(self) -> bool:
        """Whether there is a structure and one level of time, so that periods are only columns."""
        return self.structure is not None and self.timeline.hierarchy.uppers == 0

    @property
    def hierarchy(self) -> Hierarchy:
        """What is reconciled: one cycle of the levels of time, the structure, or both crossed."""
        if self.structure is None:
            return self.timeline.hierarchy
        return self.structure if self.by_period else self.structure.cross(self.timeline.hierarchy)

    def method(self, options: ReconcileOptions) -> Method:
        """The method asked for, or the default. `docs/choosing.md` has the reasons for it."""
        if (chosen := options.chosen_method()) is not None:
            return chosen
        if self.structure is not None:
            time = self.timeline.hierarchy
            vast = time.uppers and len(self.keys) * len(time) * self.timeline.cycles > _MOST_LINKED
            return "wls_horizon" if vast else "mint_horizon"
        unit = self.panel.grid.frequency.unit
        if unit in ("month", "step") or self.timeline.how not in ("sum", "mean"):
            return "wls_var"
        return "wls_struct" if unit == "second" else "wls_root"

    def solvable(self, method: Method) -> Method:
        """The engine's name for a method.

        A plan has too few past cycles for `mint_shrink` to link its temporal nodes.
        """
        method = OVER_HORIZON.get(method, method) if isinstance(method, str) else method
        return BLOCK_SHRINK if method == "mint_shrink" and self.structure is not None else method

    def summed(self, bottom: Floats) -> Floats:
        """Every series' values from the bottom series', which are the first axis."""
        if self.structure is None:
            return bottom
        flat = self.structure.spread(bottom.reshape(1, len(bottom), -1))
        return flat.reshape(-1, *bottom.shape[1:])

    def nonnegative(self, bottom: Mask) -> Mask:
        """A sum cannot be negative if none of its terms and weights can."""
        if self.structure is None:
            return bottom
        return self.structure.all_of(bottom, self.structure.summing.data > 0)

    def whole(self, bottom: Mask) -> Mask:
        """A sum is a count if all of its terms and weights are."""
        if self.structure is None:
            return bottom
        return self.structure.all_of(bottom, self.structure.summing.data % 1 == 0)

    def rows(self, cells: Floats) -> Floats:
        """Every series by the timeline's rows by columns, from the bottom cells by columns."""
        return self.summed(times_each(self.timeline.ahead, cells))

    def frame(self, columns: Iterable[tuple[object, Floats]]) -> pd.DataFrame:
        """A row for each series, level and period, from arrays of series by the timeline's rows."""
        frame = long_frame(self.keys, self.timeline.columns, dict(columns))
        if self.structure is not None:
            groups = self.structure.groups.repeat(len(self.timeline))
            frame["group"] = pd.Index(self.structure.names)[groups]
        return frame

    def describe(self) -> str:
        levels = ", ".join(level.name for level in self.timeline.levels)
        horizon = self.timeline.horizon
        return f"{len(self.keys):,} series, {horizon:,} periods ahead, at levels {levels}"


def _structure(given: Structure | None, panel: Panel) -> Hierarchy | None:
    if given is None:
        return None
    structure = given if isinstance(given, Hierarchy) else Hierarchy.structural(panel.keys, given)
    if structure.timed or type(structure) is not Hierarchy:
        raise InputError("structure must be over products or places. Name the periods with levels=")
    return structure
