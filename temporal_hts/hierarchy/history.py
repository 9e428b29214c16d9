"""The history of a structure's upper nodes, from that of its bottom series."""

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Floats, Ints
from temporal_hts.data.buckets import first_observed
from temporal_hts.data.keys import match_keys, series_name
from temporal_hts.errors import InputError, listed


def leaf_rows(leaves: pd.DataFrame, keys: pd.DataFrame) -> Ints:
    """The series of each bottom node. Every node must have one, and every series a node."""
    if leaves.shape[1] == keys.shape[1] == 1:
        leaves = leaves.set_axis(keys.columns, axis="columns")
    if set(leaves.columns) != set(keys.columns):
        raise InputError(
            f"The structure has keys {listed(leaves.columns)}, but the data has "
            f"{listed(keys.columns) or 'none'}. They must be the same"
        )
    if (extra := match_keys(leaves, keys) < 0).any():
        raise InputError(
            f"{series_name(keys, int(extra.argmax()))} is no bottom node of the structure"
        )
    rows = match_keys(keys, leaves)
    if (rows < 0).any():
        raise InputError(f"The structure's {series_name(leaves, int(rows.argmin()))} has no data")
    return rows


def upper_history(
    matrix: sparse.csr_array, values: Floats, estimates: Floats
) -> tuple[Floats, Ints]:
    """Aggregate `values`, taking `estimates` for missing cells and nothing before a launch.

    A cell is missing if under half of its launched children were observed. Also returns how many
    cells of each upper node were completed.
    """
    missing = np.isnan(values)
    if not missing.any():
        return matrix @ values, np.zeros(matrix.shape[0], np.int64)
    launched = np.arange(values.shape[1]) >= first_observed(values)[:, None]
    filled = np.where(missing, estimates, values)
    filled[~launched | np.isnan(filled)] = 0.0
    upper = matrix @ filled
    members = (matrix != 0).astype(np.float32)
    children, gaps = members @ launched, members @ (missing & launched)
    lost = (2 * gaps > children) | (children == 0)
    lost[lost.all(axis=1)] = False  # estimates are better than no history at all
    upper[lost] = np.nan
    return upper, ((gaps > 0) & ~lost).sum(axis=1)
