import numpy as np
import pandas as pd
import pytest

from temporal_hts.panel.matching import rows_and_series


@pytest.mark.parametrize("seed", range(5))
def test_a_row_is_for_the_series_that_have_every_label_it_gives(seed):
    rng = np.random.default_rng(seed)
    keys = pd.DataFrame(rng.integers(3, size=(20, 3)), columns=list("abc"))
    labels = pd.DataFrame(rng.integers(4, size=(15, 3)), columns=list("abc"))
    labels = labels.mask(rng.random(labels.shape) < 0.4)
    agree = (labels.to_numpy()[:, None] == keys.to_numpy()) | labels.isna().to_numpy()[:, None]
    pairs = np.column_stack(rows_and_series(labels, keys)).tolist()
    assert sorted(pairs) == np.argwhere(agree.all(axis=2)).tolist()
