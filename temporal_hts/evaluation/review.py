"""A plan against what happened, and against the plan before it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias, Unpack, cast

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.calendar.frequency import DAY
from temporal_hts.calendar.names import period_count
from temporal_hts.errors import InputError, check_choice, check_count, listed
from temporal_hts.evaluation import exceptions as rules
from temporal_hts.evaluation.actuals import AlignedActuals
from temporal_hts.evaluation.mismatches import aligned, mismatch_notes
from temporal_hts.evaluation.plan_table import read_plan
from temporal_hts.evaluation.stored import StoredPlan
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.io.cells import Spelling
from temporal_hts.io.table import DEFAULT_KEY, as_given, find_column, with_names
from temporal_hts.metrics import coverage, ratio
from temporal_hts.notes import Note, joined, notes_frame, warn_once
from temporal_hts.panel.layout import READ, any_panel
from temporal_hts.panel.panel import Panel, PanelOptions, long_frame
from temporal_hts.panel.prices import Price, read_prices
from temporal_hts.planning.plan import Plan
from temporal_hts.typing import FilePath, How, Table

AnyPlan: TypeAlias = Plan | Table

_LONGEST_MONTH = 36 * DAY  # five weeks, in a fiscal calendar


def review(
    plan: AnyPlan,
    actuals: Panel | Table | pd.Series,
    *,
    previous: AnyPlan | Sequence[AnyPlan] | None = None,
    price: Price | None = None,
    structure: Hierarchy | None = None,
    season_length: int | None = None,
    **reading: Unpack[PanelOptions],
) -> "Review":
    """Compare a plan with what has happened since it was made.

    Args:
        plan: A `Plan`, its frame, or the CSV, Excel or Parquet file that holds the frame.
        actuals: The data as it is now, read with `Panel`'s options as it was for the plan. The new
            periods are enough, but the naive forecast needs the history too.
        previous: The plan before this one, or a list of earlier ones. The latest shows what was
            revised, and all of them show whether errors keep one sign.
        price: With it, exceptions are ranked by money: one number, a column of the actuals, a
            Series by key, or a table of keys and `price`.
        structure: The `Hierarchy` of a stored plan whose keys do not show it, as a tree's do not.
        season_length: That of the seasonal naive forecast, if the dates do not show it.

    Examples:
        >>> months = pd.date_range("2024-01", periods=7, freq="MS")
        >>> sales = pd.DataFrame({"ds": months, "y": [90, 90, 90, 90, 90, 90, 100]})
        >>> plan = th.forecast(sales[:6], 3, levels="M", model=th.Naive())
        >>> th.review(plan, sales).scores()[["level", "periods", "wape", "bias"]]
          level  periods  wape  bias
        0     M        1   0.1  -0.1
    """
    if season_length is not None:
        check_count("season_length", season_length)
    if structure is not None and not isinstance(structure, Hierarchy):
        raise InputError("structure must be a Hierarchy. Sums over keys are read from the plan")
    zone = actuals.grid.zone if isinstance(actuals, Panel) else reading.get("timezone")
    spelling = Spelling(reading.get("decimal"), reading.get("dayfirst"), zone)
    stored = read_plan(plan, spelling)
    how = reading.get("how") or stored.how()
    if isinstance(plan, Plan):
        how = reading.get("how") or cast(How, plan.spec.timeline.how)
        structure = plan.spec.structure if structure is None else structure
        season_length = season_length or plan.spec.options.season_length
    panel = _read_actuals(actuals, stored, how, reading)
    if set(panel.keys.columns) != set(stored.keys.columns):
        raise InputError(
            f"The plan's keys are {listed(stored.keys.columns) or 'none'}, but those of the "
            f"actuals are {listed(panel.keys.columns) or 'none'}"
        )
    others = (
        [] if previous is None else previous if isinstance(previous, list | tuple) else [previous]
    )
    earlier = [read_plan(other, spelling, "The previous plan") for other in others]
    earlier = [replace(other, keys=with_names(other.keys, stored.keys)) for other in earlier]
    for other in earlier:
        other.rows_of(stored.keys)  # which refuses other keys before the actuals can
    own, *before = (aligned(each, panel, how, structure) for each in (stored, *earlier))
    latest_first = sorted(before, key=lambda other: other.origin)[::-1]
    if latest_first and latest_first[0].origin > own.origin:
        raise InputError(
            "The previous plan begins after the plan does. Are they the wrong way round?"
        )
    result = Review(own, latest_first, price, season_length)
    warn_once(result.mismatches)
    return result


def _read_actuals(
    actuals: Panel | Table | pd.Series, plan: StoredPlan, how: How, reading: PanelOptions
) -> Panel:
    """The actuals by the plan's keys. If they are finer than its data was, they are summed."""
    keys = list(plan.keys.columns)
    if isinstance(actuals, READ):
        panel = any_panel(actuals, **reading)
        if set(panel.keys.columns) == set(keys) and not _finer(panel, plan):
            return panel
        actuals, reading = panel.to_frame(), {"absent": "missing"}
    sheet, reading = as_given(actuals), reading | {"how": how}
    # A table with a column for each series has no key column until it is read.
    named = [key for key in keys if key != DEFAULT_KEY or find_column(sheet.frame, key) is not None]
    if named or not keys:
        reading.setdefault("keys", named)
    if plan.frequency is not None and reading.get("freq") is None:
        with suppress(InputError):  # a log or a single period shows no frequency of its own
            if not _finer(panel := Panel(sheet, **reading), plan):
                return panel
        reading["freq"] = plan.freq
    return Panel(sheet, **reading)


def _finer(panel: Panel, plan: StoredPlan) -> bool:
    own = plan.frequency
    return own is not None and panel.grid.dated and panel.grid.frequency.seconds < own.seconds


class Review:
    """What `th.review` returns. In its tables, `actual` is what happened in the whole period.

    Examples:
        >>> months = pd.date_range("2024-01", periods=7, freq="MS")
        >>> sales = pd.DataFrame({"ds": months, "y": [90, 90, 90, 90, 90, 90, 140]})
        >>> plan = th.forecast(sales[:6], 3, levels="M", model=th.Naive())
        >>> th.review(plan, sales).exceptions()["detail"].tolist()
        ['140 against a plan of 90']
    """

    def __init__(
        self,
        actuals: AlignedActuals,
        earlier: Sequence[AlignedActuals],
        price: Price | None,
        season_length: int | None,
    ) -> None:
        self.actuals, self.earlier, self.plan = actuals, earlier, actuals.plan
        plan, self._season_length = self.plan, season_length
        self.prices = None if price is None else self._prices(price)
        self.previous = plan.forecasts_of(earlier[0].plan) if earlier else None
        self.mismatches = mismatch_notes(actuals, earlier)

    def _prices(self, price: Price) -> Floats:
        """Each series' price. That of a sum is the mean of its terms', weighted by the plan."""
        plan, actuals = self.plan, self.actuals
        leaves, prices = actuals.leaf[plan.bottom], np.full(len(plan.keys), np.nan)
        prices[plan.bottom] = read_prices(price, actuals.panel, plan.keys[plan.bottom])
        units = np.nansum(np.abs(plan.columns["forecast"][plan.bottom]), axis=1) + 1e-12
        members = abs(actuals.summing[:, leaves]) * units
        means = ratio(members @ prices[plan.bottom], members.sum(axis=1))
        return np.where(plan.bottom, prices, means)

    @cached_property
    def naive(self) -> Floats:
        """The seasonal naive forecast of each series and period that is scored."""
        scored = ~np.isnan(self.actuals.actual)
        return np.where(scored, self.actuals.naive(self._season_length), np.nan)

    def scores(self) -> pd.DataFrame:
        """A row for each level (and group), over the periods that are over.

        `wape` is the absolute error, and `bias` the forecast less the actual, as shares of the
        actual. `coverage` is the share of actuals within the outermost quantiles.
        `model_value_added` is the WAPE of a seasonal naive forecast less that of the statistical
        one, and `override_value_added` is the latter less `wape`. Both are positive for a gain.
        """
        plan, rows = self.plan, []
        groups = [None] if plan.groups is None else plan.groups.unique()
        arrays = plan.columns | {"actual": self.actuals.actual, "naive": self.naive}
        for group in groups:
            series = (
                np.arange(len(plan.keys)) if group is None else np.flatnonzero(plan.groups == group)
            )
            for level in plan.periods["level"].unique():
                cells = np.ix_(series, self._periods(level))
                scored = ~np.isnan(arrays["actual"][cells])
                if scored.any():
                    own = {name: x[cells][scored] for name, x in arrays.items()}
                    counts = scored.any(axis=1).sum(), scored.any(axis=0).sum()
                    rows.append((group, level, *counts, *_scores(own)))
        frame = pd.DataFrame(rows, columns=["group", "level", "series", "periods", *_SCORES])
        return frame.drop(columns="group") if plan.groups is None else frame

    def to_frame(self) -> pd.DataFrame:
        """A row for each series and period that is scored. `error` is forecast less actual."""
        plan, actual = self.plan, self.actuals.actual
        shown = ["forecast", "statistical", *(["lower", "upper"] if plan.nominal else [])]
        columns = {name: plan.columns[name] for name in shown} | {"naive": self.naive}
        columns |= {"actual": actual, "error": plan.columns["forecast"] - actual}
        over = self.actuals.over
        return self._long(over, {name: x[:, over] for name, x in columns.items()}, "error")

    def progress(self) -> pd.DataFrame:
        """How each period that has begun, but is not over, is running against the plan.

        `to_date` is what it has had so far, and `planned_to_date` what the plan expected by now.
        `pace` is their ratio less one. `outlook` is `to_date` plus the rest of the plan.
        """
        running, so_far, left = self.actuals.to_date()
        forecast = self.plan.columns["forecast"][:, running]
        columns = {
            "forecast": forecast,
            "planned_to_date": forecast - left,
            "to_date": so_far,
            "pace": ratio(so_far, forecast - left) - 1,
            "outlook": so_far + left,
        }
        return self._long(running, columns, "outlook")

    def changes(self) -> pd.DataFrame:
        """A row for each series and period that both plans have, with the `change` since."""
        if self.previous is None:
            raise InputError("Changes need the plan before this one. Give it with previous=")
        forecast, every = self.plan.columns["forecast"], np.ones(len(self.plan.periods), bool)
        change = forecast - self.previous
        columns = {"previous": self.previous, "forecast": forecast, "change": change}
        return self._long(
            every, columns | {"share": ratio(change, np.abs(self.previous))}, "change"
        )

    def exceptions(self, *, level: str | None = None, group: str | None = None) -> pd.DataFrame:
        """What deserves a look, from the most `units` down or, with a price, the most `money`.

        `exception` is "outside range" (or "large miss", if the plan has no range), "biased",
        "silent" or "revised", and `detail` says it in words.

        Args:
            level: By default, the coarsest up to a month that has enough periods for each rule.
            group: A level of the structure. By default the bottom, so that nothing counts twice.
        """
        plan, actuals = self.plan, self.actuals
        check_choice("level", level, (None, *plan.periods["level"].unique()))
        check_choice("group", group, (None, *([] if plan.groups is None else plan.groups.unique())))
        levels = self.usual_levels if level is None else [level]
        scored = np.count_nonzero(~np.isnan(actuals.actual), axis=0)
        over = next((own for own in levels if scored[self._periods(own)].any()), levels[0])
        found = [rules.misses(actuals, self._periods(over))]
        records = (rules.biased(actuals, self.earlier, own) for own in levels)
        found.append(next((rows for rows in records if rows.shape[1]), pd.DataFrame()))
        quiet = rules.silent(actuals, [actuals, *self.earlier][-1].origin)
        if len(quiet):  # which explains any other miss of theirs
            found = [rows[~rows["series"].isin(quiet["series"])] for rows in found if rows.shape[1]]
            found.append(quiet)
        if self.previous is not None:
            found.append(rules.revised(plan, self.previous, self._periods(levels[0])))
        frame = pd.concat([found[0], *(rows for rows in found[1:] if len(rows))], ignore_index=True)
        wanted = (
            plan.bottom | ~plan.bottom.any() if group is None else np.asarray(plan.groups == group)
        )
        frame = frame[wanted[frame["series"]]]
        size = frame["units"]
        if self.prices is not None:
            size = size * self.prices[frame["series"]]
            frame.insert(frame.columns.get_loc("detail"), "money", size)
        frame = frame.iloc[np.argsort(-size.to_numpy(), kind="stable")].reset_index(drop=True)
        keys = plan.keys.iloc[frame.pop("series")].reset_index(drop=True)
        return pd.concat([keys, frame], axis="columns")

    @cached_property
    def usual_levels(self) -> list[str]:
        """The levels of up to a month, coarsest first, or else the finest."""
        actuals, levels = self.actuals, self.plan.periods["level"]
        lengths = pd.Series(actuals.stops - actuals.starts).groupby(levels, sort=False).mean()
        short = (lengths * actuals.grid.frequency.seconds <= _LONGEST_MONTH) & actuals.grid.dated
        return list(lengths.index[short][::-1]) or [levels.iloc[0]]

    @cached_property
    def remarks(self) -> list[Note]:
        """The notes as data. Those on series count the plan's."""
        plan, grid = self.plan, self.actuals.grid
        notes = [note for note in self.actuals.panel.remarks if note.series is None]
        if np.isnan(self.actuals.actual).all():
            first, last = (
                plan.periods["ds"].astype(str).iloc[0],
                plan.periods["end"].astype(str).max(),
            )
            detail = (
                f"no period of the plan can be scored yet: the plan is for {first} to {last}, and "
                f"the actuals are from {grid.label(0)} to {grid.label(grid.length - 1)}"
            )
            notes.append(Note("review", detail))
        elif np.isnan(self.naive).all():
            detail = "the actuals have nothing from before the plan, so there is no naive forecast"
            notes.append(Note("review", f"{detail} to compare with"))
        return notes + self.mismatches

    @property
    def notes(self) -> pd.DataFrame:
        """What was assumed or left out, by series. Keys are empty for the whole review."""
        return notes_frame(self.remarks, self.plan.keys)

    def report(self, path: FilePath) -> None:
        """Write one self-contained web page that shows the review."""
        from temporal_hts.reports.review import review_report

        review_report(self, path)

    def _periods(self, level: str) -> Ints:
        return np.flatnonzero(self.plan.periods["level"] == level)

    def _long(self, periods: Mask, columns: dict[str, Floats], needed: str) -> pd.DataFrame:
        """A long table of some periods, without the rows in which `needed` is unknown."""
        plan, known = self.plan, ~np.isnan(columns[needed])
        if not periods.any():
            empty = self._long(~periods, dict.fromkeys(columns, plan.columns["forecast"]), needed)
            return empty.iloc[:0]
        frame = long_frame(plan.keys, dict(plan.periods[periods].items()), columns)
        if plan.groups is not None:
            frame["group"] = plan.groups.array.repeat(periods.sum())
        return frame[known.ravel()].reset_index(drop=True)

    def __repr__(self) -> str:
        over = self.plan.periods["level"][self.actuals.over].value_counts(sort=False)
        periods = joined([period_count(level, count) for level, count in over.items()])
        return f"<Review: {len(self.plan.keys):,} series, {periods or 'no period'} completed>"


_SCORES = (
    "actual",
    "forecast",
    "wape",
    "bias",
    "coverage",
    "naive_wape",
    "statistical_wape",
    "model_value_added",
    "override_value_added",
)


def _scores(cells: dict[str, Floats]) -> tuple[float, ...]:
    """The values of `_SCORES`. The naive forecast and the model meet where both have a value."""
    actual, forecast, both = cells["actual"], cells["forecast"], ~np.isnan(cells["naive"])

    def wape(name: str, among: Mask | slice = slice(None)) -> float:
        return float(ratio(np.abs(cells[name] - actual)[among].sum(), np.abs(actual[among]).sum()))

    inside = np.array(np.nan)
    if "lower" in cells:  # a row that was typed in may have no range
        lower, upper = cells["lower"], cells["upper"]
        inside = coverage(np.where(np.isnan(lower + upper), np.nan, actual), lower, upper)
    return (
        actual.sum(),
        forecast.sum(),
        wape("forecast"),
        float(ratio((forecast - actual).sum(), np.abs(actual).sum())),
        float(inside),
        wape("naive", both),
        wape("statistical"),
        wape("naive", both) - wape("statistical", both),
        wape("statistical") - wape("forecast"),
    )
