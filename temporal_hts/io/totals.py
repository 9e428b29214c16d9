"""Total and subtotal rows, known by their labels and by their sums."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.errors import InputError, listed
from temporal_hts.io.cells import Cells, Spelling, fullmatch, row_name, stripped
from temporal_hts.io.names import names_time
from temporal_hts.io.numbers import read_numbers
from temporal_hts.notes import Note

_WORD = (
    r"(?:grand |overall |sub[ -]?)?(?:totals?|totaal|totale|result)|sum|"
    r"(?:gesamt|zwischen)?(?:summe|ergebnis)|gesamt|合計|合计|総計|总计|小計|小计"
)
_BARE = rf"(?i)(?:{_WORD}|total g[eé]n[eé]ral):?"
_WITH_NAME = rf"(?i)(?:{_WORD})(?: for| of)?[ :-]+(.+)|(.+?)[ :-]+(?:{_WORD}):?"
_PERHAPS = rf"(?i)(?:{_WORD})(?:[ :-].*)?|.+[ :-](?:{_WORD}):?|all(?: .+)?|\*+|\(blank\)"
_BLANK = "(blank)"
_NO_PRODUCT = r"(?i)grand|overall|sub|zwischen"

_FEW = 500  # labels that a loop gets through before Arrow has compiled its pattern
ROUNDING = 0.005  # a report rounds each row apart, so its total may be a little off their sum
_AGREEING = 0.9  # the share of a label's rows that must be sums, for it to mark totals


def is_total(label: object) -> bool:
    """Whether a label says "total" and no more."""
    return bool(re.fullmatch(_BARE, str(label).strip()))


def mentions_total(label: object) -> bool:
    return bool(re.fullmatch(_WITH_NAME, str(label).strip())) or is_total(label)


def total_labels(column: pd.Series) -> Mask:
    """The rows whose label may be that of a total."""
    if not isinstance(column.dtype, pd.CategoricalDtype):  # as all text is by now
        return np.zeros(len(column), bool)
    cells = column.array
    if len(cells.categories) > _FEW:
        marked = fullmatch(stripped(cells.categories), _PERHAPS).to_numpy(bool)
    else:
        marked = np.array([bool(re.fullmatch(_PERHAPS, str(x).strip())) for x in cells.categories])
    return (
        np.append(marked, False).astype(bool)[cells.codes]
        if marked.any()
        else np.zeros(len(column), bool)
    )


def undated_totals(frame: pd.DataFrame, times: Sequence[Hashable]) -> Mask:
    """The rows that say "Total" in place of their time, or beside an empty one."""
    rows = np.zeros(len(frame), bool)
    for time in times:
        rows |= total_labels(frame[time])
        if (empty := frame[time].isna().to_numpy()).any():
            for name in frame.columns:
                marked = np.flatnonzero(empty & total_labels(frame[name]))
                known = set(frame[name].unique()) if len(marked) else set()
                rows[marked] |= np.array(
                    [is_total(x) or _subject(x) in known for x in frame[name].iloc[marked]], bool
                )
    return rows


def ends_in_total(frame: pd.DataFrame, spelling: Spelling) -> bool:
    """Whether the last row of a dated table says "Total", has no time, and is a column's sum."""
    times = [name for name in frame.columns if names_time(name) and frame[name].count()]
    if len(frame) < 3 or not times:
        return False
    last = frame.iloc[-1].dropna()
    if not any(map(is_total, last)) or not all(is_total(last[t]) for t in times if t in last):
        return False
    for name in last.index:
        with suppress(InputError):  # a column of labels
            numbers = np.nan_to_num(read_numbers(frame[name], spelling))
            rounding = ROUNDING * np.abs(numbers).max()
            if abs(numbers[:-1].sum() - numbers[-1]) <= rounding:
                return True
    return False


def dated_totals(
    labels: pd.DataFrame, time: pd.Series, amounts: Floats, last: Hashable, notes: list[Note]
) -> Mask:
    """The rows of a long table that are sums of others.

    Args:
        labels: The columns that are neither time nor value.
        last: The label of a wide table's last row, where a total is expected.
    """
    if len(labels.columns) and all(column.hasnans for _, column in labels.items()):
        unlabelled = labels.isna().all(axis="columns").to_numpy(np.int8) - 1
        labels = labels.assign(
            **{_BLANK: pd.Categorical.from_codes(unlabelled, pd.Index([_BLANK]))}
        )
    marks = {name: mask for name in labels if (mask := total_labels(labels[name])).any()}
    totals = np.zeros(len(labels), bool)
    if not marks:
        return totals
    table = _Rows(labels, Cells.of(time).codes, np.nan_to_num(amounts))
    pending = np.logical_or.reduce(list(marks.values()))
    # The least likely labels go first, so that "Total Care" is counted in the real totals.
    found = {name: table.classify(name, rows) for name, rows in marks.items()}
    for likelihood in range(3):
        own = {name: (kinds == likelihood) & pending for name, (kinds, _) in found.items()}
        later = np.logical_or.reduce([kinds > likelihood for kinds, _ in found.values()])
        for name, marked in own.items():
            if not len(rows := np.flatnonzero(marked & pending & ~later)):
                continue
            details = ~pending & ~totals
            sums = table.are_sums(rows, name, found[name][1][rows], details, likelihood == 0)
            if likelihood == 2:
                sums = _despite_sums(table, rows, name, sums, details, last, notes)
            totals[rows], pending[rows] = sums, False
    if totals.any():
        named = (labels[name][totals & rows].unique() for name, rows in marks.items())
        said = listed((label for own in named for label in own), 4)
        notes.append(Note("totals", f"rows labelled {said} are totals, and were left out"))
    return totals


class _Rows:
    """A long table as codes, in which some rows are compared with sums of the others."""

    def __init__(self, labels: pd.DataFrame, time: Ints, amounts: Floats) -> None:
        self.cells = {
            name: Cells.of(column) for name, column in labels.items() if column.dtype != object
        }
        self.time, self.amounts = time, amounts

    def classify(self, name: Hashable, marked: Mask) -> tuple[Ints, Ints]:
        """How like a total each row's label is, and the code of the label that it names, or -1.

        "Total" is 2, "North total" is 1 if there is a "North", "Total Care" is 0, and others -1.
        """
        cells = self.cells[name]
        text = pd.Index(stripped(cells.distinct))
        kinds, subjects = np.full((2, len(text) + 1), -1)
        places = {label: code for code, label in enumerate(text)}
        for code in np.unique(cells.codes[marked]):
            subjects[code] = places.get(_subject(text[code]), -1)
            kinds[code] = 2 if is_total(text[code]) else int(subjects[code] >= 0)
        return kinds[cells.codes], subjects[cells.codes]

    def are_sums(
        self, rows: Ints, name: Hashable, subjects: Ints, details: Mask, several: bool
    ) -> Mask:
        """Whether each of `rows` has a label whose rows are, nearly all, sums of `details`."""
        own = self.amounts[rows]
        agree = np.zeros(len(rows), bool)
        for sums, counts in self._sums(rows, name, subjects, details):
            agree |= np.isclose(sums, own, rtol=ROUNDING) & (counts > several)
        label = self.cells[name].codes[rows]
        telling = np.bincount(label, own != 0)
        agreeing = np.bincount(label, agree & (own != 0))
        # A label that could be a product's needs more evidence than a few small numbers give.
        enough = telling >= (3 if several else 0)
        return np.asarray(((agreeing >= _AGREEING * telling) & enough)[label])

    def _sums(
        self, rows: Ints, name: Hashable, subjects: Ints, details: Mask
    ) -> Iterator[tuple[Floats, Ints]]:
        """The sums that `rows` might be: over rows with the same outer labels, or next to them."""
        own = {other: cells.codes[rows] for other, cells in self.cells.items()} | {name: subjects}
        shared = [other for other, codes in own.items() if (codes >= 0).mean() > 0.5]
        for count in range(len(shared), -1, -1):
            by = shared[:count]
            yield self.sum_by(
                [self.cells[c].codes for c in by], [own[c] for c in by], rows, details
            )
        if (subjects >= 0).any():
            yield self.sum_by([self.cells[name].codes], [subjects], rows, details)
        line = pd.factorize(self.cells[name].column.index)[0]
        is_detail = np.bincount(line, details) > 0
        run = np.cumsum(np.diff(is_detail, prepend=is_detail[0]))[line]
        for side in (-1, 1):
            yield self.sum_by([run], [run[rows] + side], rows, details)

    def sum_by(
        self, groups: list[Ints], wanted: list[Ints], rows: Ints, details: Mask
    ) -> tuple[Floats, Ints]:
        """For each of `rows`, the sum and count of its period's details in the `wanted` group."""
        pairs = zip([self.time, *groups], [self.time[rows], *wanted], strict=True)
        both = pd.DataFrame({n: np.append(a[details], b) for n, (a, b) in enumerate(pairs)})
        group = both.groupby(list(both.columns), sort=False).ngroup().to_numpy()
        members, asked = group[: -len(rows)], group[-len(rows) :]
        size = group.max() + 1
        sums = np.bincount(members, self.amounts[details], size)
        return sums[asked], np.bincount(members, minlength=size)[asked]


def _despite_sums(
    table: _Rows,
    rows: Ints,
    name: Hashable,
    sums: Mask,
    details: Mask,
    last: Hashable,
    notes: list[Note],
) -> Mask:
    """Settle the rows that say "Total" but are not the sum of others, as when rows were hidden."""
    cells, totals = table.cells[name], sums.copy()
    for code in np.unique(cells.codes[rows[~sums]]):
        among = cells.codes[rows] == code
        own, label = rows[among], str(cells.distinct[code])
        everything = table.sum_by([], [], own, details)[0]
        larger = details.any() and (table.amounts[own] >= everything).all()
        if re.match(_NO_PRODUCT, label) or (larger and (cells.column.index[own] == last).all()):
            totals[among] = True
        elif larger:
            raise InputError(
                f"{label!r} in {row_name(cells.column.index, own[0])} is more than the sum of the "
                "other rows. Remove it if it is a total, or rename it if it is a series"
            )
        elif details.any():
            notes.append(Note("keys", f"{label!r} is not the sum of other rows, so it is a series"))
    return totals


def _subject(label: object) -> str | None:
    """The "North" of "North total" or "Total North"."""
    match = re.fullmatch(_WITH_NAME, str(label).strip())
    return (match[1] or match[2]) if match else None
