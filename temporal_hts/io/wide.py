"""Tables with a column for each period, or for each series, turned into long ones."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from temporal_hts.arrays import Floats, Ints, Mask
from temporal_hts.errors import InputError, listed
from temporal_hts.io import names
from temporal_hts.io.cells import STACKED, Spelling, row_name, sample
from temporal_hts.io.numbers import numeric_share, read_numbers
from temporal_hts.io.totals import mentions_total

_YEAR = r"(?<!\d)(19|20)\d\d(?!\d)"
_CHANCE = 0.001  # that periods with no entry at all are so by accident
_VARIED = 5  # different numbers in a row, for its being a sum to be no accident
_SPARSE = 0.25  # the share of a series' cells beyond which its blanks are hardly lost records


def stack(
    frame: pd.DataFrame, labels: Mapping[Hashable, Hashable], name: Hashable, amounts: Floats
) -> tuple[pd.DataFrame, Floats]:
    """Turn the columns in `labels` into rows. Each keeps its row's label, for errors to name."""
    long = frame.drop(columns=list(labels)).take(np.tile(np.arange(len(frame)), len(labels)))
    codes, distinct = pd.factorize(pd.Index(list(labels.values())))
    long[name] = pd.Categorical.from_codes(codes.repeat(len(frame)), distinct)
    return long, amounts.T.ravel()


def read_block(frame: pd.DataFrame, spelling: Spelling) -> Floats:
    """Columns of quantities as rows by columns. All of them together show the decimal mark."""
    amounts = np.empty(frame.shape)
    typed = np.array([kind.kind in "iufb" for kind in frame.dtypes])
    for chosen in (typed, ~typed):
        if not chosen.any():
            continue
        columns = [column for _, column in frame.loc[:, chosen].items()]
        numbers = read_numbers(_end_to_end(columns), spelling, dash=0.0)
        amounts[:, chosen] = numbers.reshape(len(columns), -1).T
    return amounts


def _end_to_end(columns: Sequence[pd.Series]) -> pd.Series:
    """The columns as one, whose cells are labelled by their column and their row."""
    rows = columns[0].index
    if all(isinstance(column.dtype, pd.CategoricalDtype) for column in columns):
        labels = [column.array.categories.to_numpy(object) for column in columns]
        places, distinct = pd.factorize(np.concatenate(labels))
        owns = np.split(places, np.cumsum([len(own) for own in labels])[:-1])
        codes = [np.append(own, -1)[c.array.codes] for own, c in zip(owns, columns, strict=True)]
        cells = pd.Categorical.from_codes(np.concatenate(codes), distinct)
    else:
        cells = pd.concat(columns, ignore_index=True).array
    levels = [pd.Index([column.name for column in columns], object), rows]
    return pd.Series(cells, pd.MultiIndex.from_product(levels, names=[STACKED, rows.name]))


def check_among_periods(
    frame: pd.DataFrame, periods: Mapping[Hashable, Hashable], spare: Sequence[Hashable]
) -> tuple[dict[Hashable, Hashable], list[Hashable]]:
    """The periods, and the columns that are totals of them. Any other among them is an error."""
    shapes = Counter(_shape(label) for label in periods.values())
    quarters = [c for c, label in periods.items() if re.search(r"(?i)(?<![a-z])Q\d", str(label))]
    if len(quarters) < len(periods) / 2:
        periods = {c: label for c, label in periods.items() if c not in quarters}
    places = [frame.columns.get_loc(column) for column in periods]
    totals: list[Hashable] = []
    unknown: list[Hashable] = []
    for column in (c for c in spare if c not in periods):
        place = frame.columns.get_loc(column)
        before = [c for c, at in zip(periods, places, strict=True) if at < place]
        shape, follows = _shape(column), place == places[-1] + 1
        dated = "0" in shape and (shape in shapes or bool(re.search(_YEAR, str(column))))
        dated = dated or (follows and bool(names.words(column) & names.TIME))
        alike = dated and not names.words(column) & (names.MEASURE | names.KEY)
        if mentions_total(column) and not names.words(column) & (names.MEASURE - names.QUANTITY):
            totals.append(column)
        elif 0 < len(before) < len(periods) or (alike and _holds_numbers(frame[column])):
            (totals if _sums_up(frame[column], frame[before]) else unknown).append(column)
    if unknown:
        raise InputError(
            f"The columns are periods such as {next(iter(periods))!r}, but {listed(unknown)} "
            "cannot be read as such. Spell any that is a period as the others are, and remove or "
            "rename the rest"
        )
    return dict(periods), totals


def refuse_headings(labels: pd.DataFrame, amounts: Floats) -> None:
    """Refuse subtotals that only their sums show, each above its rows as in a compact pivot table.

    One row may equal a sum by chance, as may rows with few different numbers. Two others hardly do.
    """
    # With any positive weights for the periods, a row that is a sum has the weighted sum too.
    weights = np.random.default_rng(0).uniform(1, 2, amounts.shape[1])
    sizes = np.nan_to_num(amounts) @ weights
    ends = np.cumsum(sizes)
    wanted = ends + sizes
    lasts = np.searchsorted(ends, wanted * (1 - 1e-12)).clip(max=len(ends) - 1)
    several = lasts > np.arange(len(ends)) + 1
    headings: list[int] = []
    for row in np.flatnonzero(several & np.isclose(ends[lasts], wanted, rtol=1e-12, atol=0)):
        own, terms = np.nan_to_num(amounts[row]), np.nan_to_num(amounts[row + 1 : lasts[row] + 1])
        telling = len(np.unique(own)) >= _VARIED and terms.any(axis=1).sum() > 1
        if telling and np.allclose(terms.sum(axis=0), own):
            headings.append(int(row))
    if len(headings) > 1:
        rows = (" ".join(labels.iloc[row].dropna().astype(str).iloc[:3]) for row in headings)
        raise InputError(
            f"Rows {listed(rows, 3)}, from {row_name(labels.index, headings[0])} on, are sums of "
            "the rows below them, and would count twice. Remove every such subtotal, and put its "
            "name in a column beside its rows. To keep them as series, use a key 'unique_id'"
        )


def periods_to_come(amounts: Floats, order: Ints) -> Mask:
    """The last periods, if they are blank in every row and that is no accident of sparse demand."""
    filled = ~np.isnan(amounts[:, order])
    stop = len(order) - int(np.argmax(np.flip(filled.any(axis=0))))
    blanks = filled[:, stop:].size
    ahead = np.zeros(len(order), bool)
    ahead[order[stop:]] = blanks >= 3 and (1 - filled[:, :stop].mean()) ** blanks < _CHANCE
    return ahead


def blanks_may_be_zeros(amounts: Floats) -> bool:
    """Whether series by periods have no zero at all, and blanks between the sales."""
    blank = np.isnan(amounts)
    if not blank.any() or (amounts == 0).any():
        return False
    started = np.maximum.accumulate(~blank, axis=1)
    pauses = (blank[:, 1:] & ~blank[:, :-1]).sum(axis=1)
    often = (blank & started).sum(axis=1) >= _SPARSE * started.sum(axis=1)
    return bool((often & ((pauses > 1) | ((~blank).sum(axis=1) == 1) & (pauses > 0))).any())


def _shape(label: object) -> str:
    """A label's pattern of letters and digits, which "Dez 23" shares with "Jan 22"."""
    return re.sub(r"\d", "0", re.sub(r"[^\W\d_]+\.?", "a", str(label)))


def _holds_numbers(column: pd.Series) -> bool:
    return numeric_share(sample(column)) > 0.5


def _sums_up(column: pd.Series, before: pd.DataFrame) -> bool:
    """Whether a column is the sum of the few periods before it."""
    try:
        block = read_block(sample(pd.concat([before, column], axis="columns")), Spelling())
    except InputError:
        return False
    block = np.nan_to_num(block)
    own, sums = block[:, -1:], np.cumsum(block[:, -2::-1], axis=1)[:, 2:]
    return bool(own.any() and np.isclose(sums, own).all(axis=0).any())
