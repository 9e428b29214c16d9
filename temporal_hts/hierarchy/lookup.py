"""Finding a hierarchy's nodes from what a caller's table calls them."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from temporal_hts.arrays import Array, Ints
from temporal_hts.errors import InputError, listed
from temporal_hts.hierarchy.structure import ALL, TOTAL, labels_or_all
from temporal_hts.io.totals import is_total


def nodes_by_labels(columns: Mapping[Hashable, Array], frame: pd.DataFrame) -> Ints:
    """`columns` has the labels of every node."""
    own = pd.MultiIndex.from_arrays([_text(pd.Series(c)) for c in columns.values()])
    codes, levels = [], []
    for name, known in zip(columns, own.levels, strict=True):
        places, distinct = pd.factorize(frame[name], use_na_sentinel=False)
        text = _text(pd.Series(distinct))
        totals = [label for label in text[known.get_indexer(text) < 0] if is_total(label)]
        merged, labels = pd.factorize(text.mask(text.isin(totals), ALL))
        codes.append(merged[places])
        levels.append(labels)
    given = pd.MultiIndex(levels, codes)
    return _known(own.get_indexer(given), given)


def nodes_by_names(columns: Mapping[Hashable, Array], own: pd.Index, names: pd.Series) -> Ints:
    """`own` has the full name of every node."""
    codes, distinct = pd.factorize(names.astype(object).fillna("").astype(str).str.strip())
    positions = own.get_indexer(distinct)
    if (positions < 0).any():
        labels = zip(*columns.values(), strict=True)
        short = pd.Index(["/".join(str(x) for x in row if x != ALL) or TOTAL for row in labels])
        clear = np.flatnonzero(~short.duplicated(keep=False))
        found = short[clear].get_indexer(distinct.where(distinct.str.lower() != TOTAL, TOTAL))
        root, _, rest = zip(*(name.partition("/") for name in distinct), strict=True)
        if (found < 0).any() and len(set(root)) == 1 < len(root) and "" in rest:
            found = short[clear].get_indexer([name or TOTAL for name in rest])
        positions = np.where(positions < 0, np.append(clear, -1)[found], positions)
    return _known(positions, distinct)[codes]


def _text(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        return (
            column.dt.tz_localize(None)
            .dt.strftime("%Y-%m-%d %H:%M:%S")
            .str.removesuffix(" 00:00:00")
        )
    return labels_or_all(column)


def _known(positions: Ints, labels: pd.Index) -> Ints:
    if (positions < 0).any():
        raise InputError(f"The hierarchy has no node {listed(labels[positions < 0].unique(), 4)}")
    return positions
