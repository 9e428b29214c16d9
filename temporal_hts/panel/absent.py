"""The question that absent rows raise. When most are absent, the reading is doubted first."""

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints, Mask
from temporal_hts.calendar.frequency import Frequency
from temporal_hts.calendar.grid import Grid
from temporal_hts.io import names
from temporal_hts.io.cells import Spelling
from temporal_hts.io.doubts import Doubt
from temporal_hts.io.key_choice import Candidates, likeliest_keys
from temporal_hts.io.keys import series_name, spelled_alike
from temporal_hts.io.spacing import usual_period
from temporal_hts.panel.records import FEW_ROWS, Records

_NEAR_ZERO = 5  # a count with this mean is zero once in 150 periods
_MOSTLY_ABSENT = 0.4  # two series that are really one leave just under half of the rows absent


def ask_about_absent_rows(records: Records, grid: Grid, present: Mask, gaps: Ints) -> Doubt:
    """The question of what absent rows mean or, if most are absent, of how the table was read."""
    series = int(np.argmax(gaps > 0))
    first = int(present[series].argmax())
    position = first + int(present[series, first:].argmin())
    share = gaps.sum() / (gaps.sum() + present.sum())
    found = (
        f"{gaps.sum():,} rows ({share:.0%}) are absent from a table by {grid.noun}, "
        f"the first for {series_name(records.keys, series)} at {grid.label(position)}. It was "
        f"read with {records.roles()}"
    )
    ask = "absent='zero' if nothing was sold then, or absent='missing' if nothing was recorded"
    for other in spelled_alike(records.keys, series):
        if not (present[series] & present[other]).any():
            return Doubt(
                f"{found}. Its keys differ from those of {series_name(records.keys, other)} only "
                f"in letter case or punctuation, and the two never share a {grid.noun}. "
                f"If they are one, spell them alike. If not, pass {ask}"
            )
    # A series that never comes near zero is unlikely to have been zero where it has no row.
    amounts = np.nan_to_num(records.amounts[gaps[records.series] > 0])
    likely = "zero" if np.quantile(amounts, 0.1) <= _NEAR_ZERO else "missing"
    if share < _MOSTLY_ABSENT:
        return Doubt(f"{found}. Pass {ask}", absent=likely)
    keys = list(records.keys.columns)
    scattered = len(keys) > 2 and present.sum() < FEW_ROWS * len(present)
    if scattered and records.whole is None and (fewer := likeliest_keys(keys, log=True)):
        return Doubt(
            f"{found}. So many keys leave a row or two for each series, as in a list of "
            f"orders: name fewer, as in keys={fewer!r}. If they are right, pass {ask}",
            keys=fewer,
        )
    candidates = Candidates(records.frame, keys, records.times, grid, Spelling())
    used = present.any(axis=0).mean()
    for key in keys[::-1] if used > 0.5 else ():
        others = [other for other in keys if other != key]
        if (
            records.whole is None
            and not names.words(key) & names.PRODUCT
            and candidates.count_series(others)
            and candidates.unbroken(others)
        ):
            return Doubt(
                f"{found}. Without {key!r} as a key, hardly a row is absent: pass keys={others!r}. "
                f"If it does tell series apart, pass {ask}",
                keys=others,
            )
    dates = pd.DatetimeIndex(records.times.local.astype("M8[s]"))
    if used < 0.5 and grid.frequency.name == "D" and dates.day.max() <= 12 < len(dates):
        return Doubt(
            f"{found}. No date is past the 12th, so day and month may have changed places. Check "
            "dayfirst=, or correct the dates"
        )
    longer = usual_period(records.times)
    if used < 0.5 and grid.dated and grid.frequency.seconds < Frequency.parse(longer).seconds:
        return Doubt(
            f"{found}. Only {used:.0%} of the periods have any row, so they may be misread: pass "
            f"freq={longer!r} to sum by a longer one. If they are right, pass {ask}",
            freq=longer,
        )
    return Doubt(
        f"{found}. If one of those is wrong, name it with time=, value= or keys=. If they are "
        f"right, pass {ask}",
        absent=likely,
    )
