"""Where a plan and the actuals do not line up: what is refused, and what is noted."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from temporal_hts.arrays import Ints
from temporal_hts.errors import InputError, listed
from temporal_hts.evaluation.actuals import AlignedActuals
from temporal_hts.evaluation.stored import StoredPlan
from temporal_hts.hierarchy.hierarchy import Hierarchy
from temporal_hts.hierarchy.members import selection
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.io.keys import bare_labels, key_text, match_keys, series_name
from temporal_hts.io.totals import is_total
from temporal_hts.notes import Note, noted
from temporal_hts.panel.panel import Panel

_SPELL_ALIKE = "If they are one, spell them alike. If not, give one a name of its own"
_MOST_SUSPECTS = 20  # series that are compared with all the others
_ALIKE_IN_SIZE = 3  # times as much, within which a new series may be an old one renamed
_TELLING_SHARE = 0.01  # of all sales; in a large range, smaller ones stop by chance


def aligned(
    plan: StoredPlan, panel: Panel, how: str, structure: Hierarchy | None
) -> AlignedActuals:
    """The actuals beside a plan, unless a key was evidently mistyped in either."""
    totals = np.zeros(len(plan.keys), bool)
    for name in plan.keys.columns:
        own, known = key_text(plan.keys[name]), key_text(panel.keys[name]).drop_duplicates()
        if (own == ALL).any():
            known = pd.concat([known, own[own == ALL].head(1)], ignore_index=True)
        unknown = own[pd.Index(known).unique().get_indexer(own) < 0].drop_duplicates()
        if len(unknown):
            _refuse_respelled(plan, name, unknown, known)
            totals |= own.isin(list(filter(is_total, unknown))).to_numpy() & plan.bottom
    if totals.any() and not totals.all():
        plan = plan.without_totals(totals)
    actuals = AlignedActuals(plan, panel, how, structure)
    _refuse_stray_rows(actuals)
    _refuse_lookalikes(actuals)
    return actuals


def _refuse_respelled(
    plan: StoredPlan, key: Hashable, unknown: pd.Series, known: pd.Series
) -> None:
    """Refuse an `unknown` label that is `known` in another spelling, as "n1" is as "N1".

    Two labels that the plan has side by side, in one period, are different series.
    """
    own, spellings = key_text(plan.keys[key]), dict(zip(bare_labels(known), known, strict=True))
    for label, bare in zip(unknown, bare_labels(unknown), strict=True):
        if (other := spellings.get(bare)) is None:
            continue
        rows = np.flatnonzero((own == label) | (own == other))
        twins = plan.keys.iloc[rows].drop(columns=key)
        counts = pd.DataFrame(plan.planned[rows]).groupby(match_keys(twins, twins)).sum()
        if counts.to_numpy().max() < 2:
            raise InputError(
                f"{plan.name} has {key}={label!r}, where the actuals have {other!r}. {_SPELL_ALIKE}"
            )


def _refuse_stray_rows(actuals: AlignedActuals) -> None:
    """Refuse a series that the actuals lack, if its only rows are some that another one lacks."""
    plan, unknown = actuals.plan, actuals.unknown | actuals.childless
    partial = ~plan.planned.all(axis=1)
    for stray in np.flatnonzero(unknown & partial)[:_MOST_SUSPECTS].tolist():
        fits = partial & ~unknown & ~plan.planned[:, plan.planned[stray]].any(axis=1)
        if plan.groups is not None:
            fits &= plan.groups.isin([plan.groups[stray]]).to_numpy()
        if fits.any():
            raise InputError(
                f"{plan.name} has rows for {series_name(plan.keys, stray)}, which the actuals "
                f"lack, just where it has none for {series_name(plan.keys, int(fits.argmax()))}. "
                "Correct their keys, or delete them"
            )


def _refuse_lookalikes(actuals: AlignedActuals) -> None:
    """Refuse a series that is new in the actuals, if it is a planned one in another spelling.

    If planned series differ from one another only in such ways, a new one may too.
    """
    if not len(new := _newcomers(actuals)):
        return
    planned, keys = actuals.plan.keys[actuals.plan.bottom], actuals.panel.keys.iloc[new]
    known, bare = (pd.DataFrame({key: bare_labels(x[key]) for key in x}) for x in (planned, keys))
    found = match_keys(known, bare)
    if len(rows := np.flatnonzero(found >= 0).tolist()) and not known.duplicated().any():
        more = f" (and so for {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        raise InputError(
            f"The actuals have a new {series_name(keys, rows[0])}, and {actuals.plan.name.lower()} "
            f"has {series_name(planned, found[rows[0]])}{more}. {_SPELL_ALIKE}"
        )


def _newcomers(actuals: AlignedActuals) -> Ints:
    """The unplanned series of the actuals that first sold after the plan was made."""
    sold, origin = (
        np.nan_to_num(actuals.values[actuals.unplanned]) != 0,
        max(int(actuals.origin), 0),
    )
    return actuals.unplanned[sold[:, origin:].any(axis=1) & ~sold[:, :origin].any(axis=1)]


def mismatch_notes(actuals: AlignedActuals, earlier: Sequence[AlignedActuals]) -> list[Note]:
    """What the scores leave out. Notes on series count the plan's."""
    plan, grid, notes = actuals.plan, actuals.grid, []
    if plan.totals:
        rows = "1 row is a total" if plan.totals == 1 else f"{plan.totals:,} rows are totals"
        notes.append(Note("totals", f"left out of the plan's table: {rows} that a reader added"))
    closed = np.flatnonzero(actuals.closed)
    if len(closed := closed[(closed >= actuals.origin) & (closed < actuals.stops.max())]):
        days = listed(grid.labels(closed).astype(str), 5).replace("'", "")
        notes.append(Note("closed", f"no series has a value on {days}, which count as closed"))
    notes += _unplanned_notes(actuals)
    for other in earlier:
        if other.unknown.any() and (new := other.plan.rows_of(plan.keys) < 0).any():
            detail = (
                f"check the keys: a previous plan has "
                f"{series_name(other.plan.keys, int(other.unknown.argmax()))}, which the actuals "
                f"lack, and lacks {series_name(plan.keys, int(new.argmax()))}. If one is the other "
                "under a new name, its revisions and its bias are missed"
            )
            notes.append(Note("unmatched", detail))
    detail = "not scored, as the series under it are not known. Check its keys, or give structure="
    notes += noted("gaps", detail, actuals.childless)
    detail = "not in the actuals, so not scored. If it sold nothing, pass absent='zero'"
    notes += noted("gaps", detail, actuals.absent)
    detail = "not in the actuals, so scored as having sold nothing"
    notes += noted("review", detail, actuals.unknown & ~actuals.absent)
    scored = ~np.isnan(actuals.actual)
    scorable, known = scored.any(axis=0), ~(actuals.childless | actuals.absent)
    detail = "{count} {period is|periods are} not scored, as actuals are missing"
    notes += noted("gaps", detail, (plan.planned & ~scored)[:, scorable].sum(axis=1) * known)
    detail = "{count} {period is|periods are} not scored, as the plan's table has no row"
    return notes + noted("gaps", detail, (~plan.planned)[:, scorable].sum(axis=1))


def _unplanned_notes(actuals: AlignedActuals) -> list[Note]:
    """What series outside the plan sold, and whether one may be a planned series renamed."""
    plan, keys = actuals.plan, actuals.panel.keys
    sold = np.nansum(actuals.values[actuals.unplanned, max(int(actuals.origin), 0) :], axis=1)
    if not sold.any():
        return []
    largest = series_name(keys, row := int(actuals.unplanned[sold.argmax()]))
    detail = f"{np.count_nonzero(sold):,} series not in the plan sold {sold.sum():,.12g}"
    notes = [Note("review", f"{detail}, which no total counts. The largest is {largest}")]
    if actuals.unknown.any():
        sign: str | None = (
            f"the actuals lack {actuals.unknown.sum():,} of the plan's series, such as "
            f"{series_name(plan.keys, int(actuals.unknown.argmax()))}, and the plan lacks {largest}"
        )
    elif (sign := _handover(actuals, row)) is None:
        return notes
    risk = "If one is the other under a new name, the scores are wrong until both have the same"
    return [*notes, Note("unmatched", f"check the keys: {sign}. {risk}")]


def _handover(actuals: AlignedActuals, new: int) -> str | None:
    """In words, any label that stopped selling as one of the series `new` began, at a like rate."""
    values = np.abs(np.nan_to_num(actuals.panel.values))
    for key, column in actuals.panel.keys.items():
        codes, labels = pd.factorize(column)
        sales = selection(codes, len(labels)).T @ values
        first = int((sales[codes[new]] > 0).argmax())
        if first < max(actuals.origin, 1):
            continue
        span = min(first, values.shape[1] - first)
        before = sales[:, first - span : first].sum(axis=1)
        after = sales[codes[new], first : first + span].sum()
        stopped = ~sales[:, first + (span > 1) :].any(axis=1)  # they may share the first period
        alike = (before < _ALIKE_IN_SIZE * after) & (after < _ALIKE_IN_SIZE * before)
        if (found := stopped & alike & (before > _TELLING_SHARE * before.sum())).any():
            old = labels[(before * found).argmax()]
            return f"{key}={str(old)!r} stopped selling just as {str(labels[codes[new]])!r} began"
    return None
