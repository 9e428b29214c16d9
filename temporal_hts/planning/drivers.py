"""Why a plan's forecasts are what they are: columns that add up to them."""

from collections.abc import Hashable, Sequence

import numpy as np

from temporal_hts.arrays import Floats
from temporal_hts.distributions.forecast import CALENDAR, LEVEL, SEASON, TREND
from temporal_hts.errors import InputError, listed
from temporal_hts.planning.coherent import CoherentForecasts
from temporal_hts.planning.reconciling import RECONCILIATION, REPAIR
from temporal_hts.planning.specification import COLUMNS, Specification

PINS, OVERRIDES = "pins", "overrides"
UNRECORDED = "unrecorded"

# Each column of an explanation, and the components that it gathers. The regressors' come between.
_BEFORE: dict[Hashable, tuple[Hashable, ...]] = {
    "actual": ("actual",),
    "baseline": (UNRECORDED, LEVEL, TREND),
    SEASON: (SEASON,),
    CALENDAR: (CALENDAR,),
}
_AFTER: dict[Hashable, tuple[Hashable, ...]] = {
    RECONCILIATION: (RECONCILIATION, REPAIR),
    "override": (PINS, OVERRIDES),
}


def driver_columns(
    spec: Specification, blocks: Sequence[CoherentForecasts], *, detail: bool
) -> dict[Hashable, Floats]:
    """Series by the timeline's rows, for each driver. In `detail`, none are gathered."""
    regressors, groups = list(spec.panel.regressors), [*_BEFORE.items(), *_AFTER.items()]
    taken = {*COLUMNS, *spec.keys.columns, *(n for name, own in groups for n in (name, *own))}
    if clash := [name for name in regressors if name in taken]:
        raise InputError(f"Regressor {listed(clash)} has the name of another column. Rename it")
    groups[len(_BEFORE) : len(_BEFORE)] = [(name, (name,)) for name in regressors]
    column = {own: own if detail else name for name, gathered in groups for own in gathered}
    shape = len(spec.keys), len(spec.timeline)
    result: dict[Hashable, Floats] = {name: np.zeros(shape) for name in column.values()}
    for block in blocks:
        rows = block.span
        result["actual"][rows] = spec.summed(block.constraints.actual)
        result[column[UNRECORDED]][rows] += spec.summed(block.constraints.unrecorded)
        for name, cells in block.drivers().items():
            # What is neither a known component nor a regressor is a holiday or an event.
            result[column.get(name, CALENDAR)][rows] += block.rows(cells[:, :, None])[:, :, 0]
    # The column `level` is the level of time, so a series' own level is called its baseline.
    return {"baseline" if name == LEVEL else name: x for name, x in result.items()}
