"""Subtotals under names of their own, such as "Food retailing", which a structure counts twice.

Only their values show them. They are sought among siblings: series that differ in one key alone.
"""

from collections.abc import Hashable, Iterator
from contextlib import suppress

import numpy as np
from scipy import optimize

from temporal_hts.arrays import Floats, Ints
from temporal_hts.errors import InputError, listed
from temporal_hts.io.grouping import group_rows
from temporal_hts.io.totals import ROUNDING
from temporal_hts.panel.panel import Panel

_PERIODS = 120  # the last ones, in all of which a subtotal must be its sum
_FAMILIES = 12  # of siblings under each key, that are looked at
_CLEAR = 5.0  # times what a sum leaves unexplained, by which each term must differ from the others
# A gasket may sell exactly as often as its two pumps do. Subtotals are much of a table's units.
_LEAST_SHARE = 0.1


def refuse_subtotals(panel: Panel) -> None:
    """Refuse series that are sums of their siblings. An outline has no values, and passes."""
    recent = panel.values[:, -_PERIODS:]
    for key in panel.keys.columns if len(recent) else ():
        sums, doubled, units = [], 0.0, 0.0
        for rows in _families(panel, key):
            values = np.nan_to_num(recent[rows])
            sizes = np.abs(values).sum(axis=1)
            units += sizes.sum()
            for own, terms in _sums_among(values, sizes):
                sums.append((rows[own], rows[terms]))
                doubled += sizes[own]
        if doubled > _LEAST_SHARE * units:
            labels, (first, terms) = panel.keys[key].astype(str).to_numpy(), sums[0]
            names = dict.fromkeys(labels[row] for row, _ in sums)
            raise InputError(
                f"Column {key!r} holds subtotals, which the structure would count twice: "
                f"{listed(names)}. For example, {labels[first]!r} is the sum of "
                f"{listed(labels[terms], 4)}. Remove their rows. If they are series of their own, "
                "give the structure as a th.Hierarchy, or with --parents"
            )


def _families(panel: Panel, key: Hashable) -> list[Ints]:
    """The rows of some sets of three or more series that differ only in `key`."""
    others = [other for other in panel.keys.columns if other != key]
    family = group_rows(panel.keys, others)[0] if others else np.zeros(len(panel), np.int64)
    large = np.flatnonzero(np.bincount(family) > 2)
    return [np.flatnonzero(family == own) for own in large[:: len(large) // _FAMILIES + 1]]


def _sums_among(values: Floats, sizes: Floats) -> Iterator[tuple[int, Ints]]:
    """Each series that is the sum of two or more others, with those.

    With nearly as many series as periods anything is some sum, so the smallest then count as one.
    """
    order, most = np.argsort(-sizes)[: np.count_nonzero(sizes)], values.shape[1] // 2
    members = np.split(order, range(1, min(len(order), most)))
    if len(members) < 3:
        return
    columns = np.column_stack([values[rows].sum(axis=0) for rows in members])
    # What a regression on all the others leaves of each, which is nearly nothing for a sum.
    unit = columns / np.linalg.norm(columns, axis=0).clip(min=1e-300)
    left = np.diag(np.linalg.inv(unit.T @ unit + 1e-10 * np.eye(len(members)))) ** -0.5
    for own in np.flatnonzero(left[:-2] < ROUNDING):
        with suppress(RuntimeError, np.linalg.LinAlgError):  # as series of one shape may give
            weights = optimize.nnls(columns[:, own + 1 :], columns[:, own])[0]
            terms = own + 1 + np.flatnonzero(weights > 0.5)
            if len(terms) > 1 and _is_sum(columns[:, own], columns[:, terms]):
                yield int(members[own][0]), np.concatenate([members[term] for term in terms])


def _is_sum(total: Floats, terms: Floats) -> bool:
    """Constants, straight lines and multiples of one shape add up by accident, and do not count."""
    unexplained = total - terms.sum(axis=1)
    distinct = np.linalg.svd(np.diff(terms, 2, axis=0), compute_uv=False)[-1]
    noise = np.linalg.norm(np.diff(unexplained, 2)) + 1e-9 * np.linalg.norm(total)
    return bool(
        (np.abs(unexplained) <= ROUNDING * np.abs(total)).all() and distinct > _CLEAR * noise
    )
