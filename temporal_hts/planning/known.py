"""What the caller knows beside the data: regressors, holidays, and days to close or ignore."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple, TypeAlias

import numpy as np

from temporal_hts.arrays import Floats, Mask
from temporal_hts.distributions.forecast import CALENDAR, Named
from temporal_hts.errors import InputError, check_choice, listed
from temporal_hts.models.fitted import Forecast
from temporal_hts.models.model import Model
from temporal_hts.notes import Note
from temporal_hts.panel.batch import Batch, Regressors, ahead_in_even_time
from temporal_hts.panel.closed import closed_periods
from temporal_hts.panel.events import read_occasions
from temporal_hts.panel.ignored import ignored_periods
from temporal_hts.panel.layout import Layout, as_batch
from temporal_hts.panel.panel import Panel
from temporal_hts.panel.regressors import Future, future_or_usual
from temporal_hts.typing import Table

Holidays: TypeAlias = str | Mapping[Hashable, str]
Closed: TypeAlias = Table | date | Sequence[str | date]
Ignored: TypeAlias = Table | date | Sequence[str | date | tuple[str | date, str | date]]


class Inputs(NamedTuple):
    """A panel and what is known of it, as models take them. Periods are the calendar's.

    Attributes:
        batch: The history, with NaN where a period was closed or is to be ignored.
        future: The regressors over the horizon.
        closed: Series by the periods of the history and the horizon.
        multipliers: What the forecasts are multiplied by whatever the model, as series by periods.
    """

    batch: Batch
    layout: Layout
    future: Regressors
    closed: Mask
    multipliers: Named
    notes: list[Note]


@dataclass(frozen=True, kw_only=True, eq=False)
class Known:
    """The options that plans, stock and backtests share. `th.forecast` explains them."""

    future: Future = None
    holidays: Holidays | None = None
    events: Table | None = None
    closed: Closed | None = None
    ignore: Ignored | None = None
    whole_panel: bool = True  # and not a partition or a window, in which a key may be absent

    def inputs(self, panel: Panel, horizon: int, model: Model | None = None) -> Inputs:
        """`model` is the one that will clean the series, if that is known."""
        (batch, layout), length, whole = as_batch(panel), panel.grid.length, self.whole_panel
        future, notes = future_or_usual(
            self.future, batch.regressors, layout, horizon, every_series=whole
        )
        occasions, remarks = read_occasions(
            self.holidays, self.events, panel, horizon, every_series=whole
        )
        past = dict(batch.regressors)
        reads_days = model is not None and not model.plan_needs.occasion_regressors
        if occasions is not None and not (reads_days and batch.nonnegative.all()):
            for name, x in occasions.as_regressors(panel.keys, panel.grid, horizon).items():
                past[name], future[name] = x[:, :length], x[:, length:]
        batch = replace(batch, regressors=past, occasions=occasions)
        closed = closed_periods(self.closed, panel, horizon, occasions, every_series=whole)
        multipliers: dict[Hashable, Floats] = {}
        if self.closed is not None or self.ignore is not None:
            ignored = ignored_periods(self.ignore, panel, every_series=whole)
            ignored = ignored | closed[:, :length]
            if batch.ignored is not None:
                ignored |= batch.ignored
            ignored &= (~ignored & ~np.isnan(batch.values)).any(axis=1, keepdims=True)
            batch = replace(batch, values=np.where(ignored, np.nan, batch.values), ignored=ignored)
        if closed[:, length:].any():
            multipliers[CALENDAR] = np.where(closed[:, length:], 0.0, 1.0)
        return Inputs(batch, layout, future, closed, multipliers, [*notes, *remarks])

    def forecast(self, model: Model, panel: Panel, horizon: int) -> Forecast:
        """A model's own forecast, at the data's level and without warnings."""
        inputs = self.inputs(panel, horizon, model)
        fitted = model.fit_batch(inputs.batch, inputs.layout)
        fitted.remarks += inputs.notes
        ahead = ahead_in_even_time(horizon, inputs.future, inputs.layout.clock)
        return Forecast(fitted, horizon, ahead, inputs.multipliers)


def read_upper_rules(
    rules: str | Mapping[Hashable, str] | None, names: list[Hashable]
) -> dict[Hashable, str | None]:
    """How each regressor is taken to upper nodes: "mean" (the default), "sum", or None."""
    by_name: dict[Hashable, str | None]
    by_name = dict(rules) if isinstance(rules, Mapping) else dict.fromkeys(names, rules)
    if unknown := [name for name in by_name if name not in names]:
        raise InputError(
            f"upper_regressors names {listed(unknown)}, but the regressors are "
            f"{listed(names) or 'none'}"
        )
    for name, rule in by_name.items():
        check_choice(f"upper_regressors of {name!r}", rule, ("mean", "sum", "drop", None))
    return by_name
