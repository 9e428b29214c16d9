"""What is written reads back."""

import csv
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from oracles import assert_adds_up, frame, stores

import temporal_hts as th

FORMATS = ["a.csv", "a.xlsx", "a.parquet"]


@pytest.mark.parametrize("name", FORMATS)
def test_long_keys_and_a_named_index(name, tmp_path):
    keys = [123456789012345678, 123456789012345679]
    th.write(frame(np.ones((2, 4)), sku=keys).set_index(["sku", "ds"]), tmp_path / name)
    assert th.read(tmp_path / name).keys["sku"].map(int).tolist() == keys


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("freq", ["W", "W-SAT", "Q-MAR", "2M"])
def test_periods_keep_their_dates(name, freq, tmp_path):
    periods = pd.period_range("2023-02-10", periods=9, freq=freq)
    th.write(pd.DataFrame({"ds": periods, "y": range(9)}), tmp_path / name)
    panel = th.read(tmp_path / name)
    starts = panel.grid.starts(np.arange(9)).astype("M8[s]")
    assert pd.DatetimeIndex(starts).tolist() == periods.start_time.tolist()


@pytest.mark.parametrize("freq", ["2M", "2W", "3D"])
@pytest.mark.parametrize("start", ["2023-01-04", "2023-02-08"])
def test_a_frame_s_multiple_periods(freq, start):
    periods = pd.period_range(start, periods=12, freq=freq)
    panel = th.Panel(pd.DataFrame({"ds": periods[:9], "y": range(9)}))
    assert panel.grid.labels(np.arange(12)).tolist() == periods.tolist()


def test_partitions_keep_their_zeros(tmp_path):
    table = frame(np.ones((2, 4)), sku=["007", "7"])
    table.to_parquet(tmp_path / "run=1" / "sales", partition_cols=["sku"])
    assert th.read(tmp_path / "run=1" / "sales").keys["sku"].tolist() == ["007", "7"]


@pytest.mark.parametrize("kind", [pa.string_view(), pa.dictionary(pa.int32(), pa.string())])
def test_arrow_keys(kind):
    table = frame(np.ones((2, 2)))
    keys = pa.array(["é", unicodedata.normalize("NFD", " é"), "b", "b"], kind)
    table["unique_id"] = pd.arrays.ArrowExtensionArray(keys)
    assert th.Panel(table).keys["unique_id"].tolist() == ["b", "é"]


def test_dask_joins_both_spellings_of_an_accent():
    frames = pytest.importorskip("dask.dataframe")
    sales = frame(np.ones((6, 4)), sku=["Café", "Crème", "Éclair", "Müsli", "Piñata", "Açaí"])
    sales.loc[::2, "sku"] = sales["sku"].str.normalize("NFD")
    plan = th.distributed.forecast(
        frames.from_pandas(sales, 4), 1, keys="sku", levels="M", model=th.Naive()
    )
    assert len(plan.compute()) == 6


@pytest.mark.parametrize("key", ["a\r=1+1", "\n=1+1", " =1", "\uff1d1+1", "'=1", 'a";=1', "-a"])
def test_a_key_never_starts_a_cell_as_a_formula(key, tmp_path):
    th.write(frame(np.ones((1, 2)), sku=[key]), path := tmp_path / "a.csv")
    with open(path, newline="", encoding="utf-8") as file:
        _, first, _ = csv.reader(file)
    assert not first[0].lstrip().startswith(("=", "\uff1d", "-"))
    assert th.read(path).keys["sku"][0] == key.strip().replace("\r", "\n")


def test_a_plan_has_few_digits_and_still_adds_up(tmp_path):
    plan = th.forecast(stores(40), 12, structure="state/store", model=th.Naive()).to_frame()
    th.write(plan, tmp_path / "a.csv")
    digits = pd.read_csv(tmp_path / "a.csv", dtype=str)["forecast"].str.replace(".", "")
    assert digits.str.len().max() == 10
    assert_adds_up(pd.read_csv(tmp_path / "a.csv"))


@pytest.mark.parametrize(
    "values", [[123456789.12, 0.5], [1.125, 0], [98765432109876.0, np.nan, 1], [1e-30, -2]]
)
def test_entered_numbers_are_kept(values, tmp_path):
    th.write(frame(values), tmp_path / "a.csv")
    np.testing.assert_array_equal(th.read(tmp_path / "a.csv").values, [values])


def test_csv_is_what_pandas_would_write(tmp_path):
    table = pd.DataFrame(
        {
            "text": ['a "b", c', None, "é"],
            "whole": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "day": pd.to_datetime(["2024-01-01", None, "2024-01-02"]),
            "hour": pd.date_range("2024-03-31", periods=3, freq="h", tz="Europe/Rome"),
            "kind": pd.Categorical(["x", "y", None]),
            "single": np.array([0.1, np.nan, np.inf], np.float32),
        }
    )
    th.write(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8") == table.to_csv(index=False, lineterminator="\n")
