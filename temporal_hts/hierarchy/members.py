"""Which bottom series a row of keys stands for."""

import numpy as np
import pandas as pd
from scipy import sparse

from temporal_hts.arrays import Ints
from temporal_hts.hierarchy.structure import ALL
from temporal_hts.panel.matching import rows_and_series


def members(labels: pd.DataFrame, bottom: pd.DataFrame) -> sparse.csr_array:
    """Rows of `labels` by rows of `bottom`, with a 1 where all keys but those summed over agree."""
    pairs = rows_and_series(labels.mask(labels.astype(str) == ALL), bottom[labels.columns])
    return sparse.csr_array((np.ones(len(pairs[0])), pairs), (len(labels), len(bottom)))


def selection(columns: Ints, width: int) -> sparse.csr_array:
    """A row for each of `columns`, with a 1 there. The row of a -1 is empty."""
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns[rows])), (len(columns), width))
