import numpy as np
import pandas as pd
import pytest

import temporal_hts as th

MONTHS = pd.date_range("2020-01-01", periods=48, freq="MS")


def sales(series):
    """A long table from a mapping of (store, item) to values."""
    return pd.concat(
        pd.DataFrame({"store": store, "item": item, "ds": MONTHS, "y": y})
        for (store, item), y in series.items()
    )


def shelves(items, seed, mean=200):
    rng = np.random.default_rng(seed)
    return {
        (store, f"item {n}"): rng.gamma(40, mean * rng.uniform(0.3, 3) / 40, len(MONTHS))
        for store in "NST"
        for n in range(items)
    }


def plan(table, structure="store*item"):
    return th.forecast(table, 1, levels="M", structure=structure, model=th.Naive())


@pytest.mark.parametrize("seed", range(5))
def test_a_subtotal_is_known_by_its_sum_wherever_it_stands_and_though_rounded(seed):
    series = shelves(7, seed)
    terms = np.random.default_rng(seed).permutation(7)[: 2 + seed]
    for store in "NST":
        series[store, "Food"] = sum(series[store, f"item {n}"] for n in terms)
    table = sales(series).sample(frac=1, random_state=seed).round({"y": 1})
    with pytest.raises(th.InputError, match=r"'item' holds subtotals.*twice: 'Food'\."):
        plan(table)
    with pytest.raises(th.InputError, match="subtotals"):
        th.reorder_points(table, 1, structure="store*item", at="store")
    assert len(plan(table, structure=None).keys) == 24
    assert len(plan(table, th.Hierarchy.structural(table, "store*item")).keys) == 36


def test_a_total_of_more_series_than_there_are_periods():
    series = shelves(100, 0)
    for store in "NST":
        series[store, "Range"] = sum(series[store, f"item {n}"] for n in range(100))
    with pytest.raises(th.InputError, match=r"'Range' is the sum of .* and 96 more"):
        plan(sales(series))


def test_a_country_among_its_stores():
    series = shelves(2, 0)
    for item in "item 0", "item 1":
        series["Italy", item] = sum(series[store, item] for store in "NST")
    with pytest.raises(th.InputError, match=r"'store' holds subtotals.*'Italy'"):
        plan(sales(series))


def test_a_gasket_that_sells_with_two_pumps_is_a_series():
    series = shelves(20, 0, mean=50)
    series["N", "gasket"] = series["N", "item 0"] + series["N", "item 1"]
    assert "gasket" in set(plan(sales(series)).keys["item"])


@pytest.mark.parametrize(
    "shape",
    [
        lambda n, t: np.full(len(t), 10.0 * n),
        lambda n, t: 5 * n + n**2 % 5 * t,
        lambda n, t: n * (100 + 20 * np.sin(t)),
        lambda n, t: np.random.default_rng(n).poisson(0.05, len(t)),
    ],
)
def test_plain_shapes_that_add_up_by_accident_are_series(shape):
    table = sales({("N", f"item {n}"): shape(n, np.arange(48)) for n in range(1, 9)})
    assert len(plan(table, "item").keys) == 9
