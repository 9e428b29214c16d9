"""One table, saved as people save it."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
from oracles import frame, seasonal

import temporal_hts as th

VALUES = np.round(seasonal(0, 26, count=3) * 12, 2)
TABLE = frame(VALUES, part=["007", "NA", "é b"])


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


def dated(form):
    return csv(TABLE.assign(ds=TABLE["ds"].dt.strftime(form)))


def grouped(thousands, decimal):
    return TABLE.assign(y=[f"{y:,.2f}".translate({44: thousands, 46: decimal}) for y in TABLE["y"]])


TEXTS = {
    "plain": csv(),
    "tabs": csv(sep="\t"),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "thousands": csv(grouped(",", ".")),
    "continental thousands": csv(grouped(".", ","), sep=";"),
    "spaced thousands": csv(grouped("\u00a0", ","), sep=";"),
    "byte-order mark and CRLF": "\ufeff" + csv(lineterminator="\r\n"),
    "title": "Sales by part, 2019 to 2021\n\n" + csv(),
    "padded title": "Sales,,\n,,\n" + csv() + ",,\n",
    "blank rows": csv().replace("\nNA", "\n\nNA"),
    "spaces": csv().replace(",", " , "),
    "capitals": csv().replace("part,ds,y", "PART,DS,Y"),
    "other names": csv().replace("part,ds,y", "Part,Date,Quantity"),
    "accents stored apart in one row": csv().replace("é", "e\u0301", 1),
    "full-width digits": csv(TABLE.assign(y=TABLE["y"].astype(str).str.replace("1", "\uff11"))),
    "remarks": csv(TABLE.assign(remark=[f"seen by {n} staff" for n in range(len(TABLE))])),
    "row numbers": TABLE.to_csv(),
    "total": csv() + f"Total,,{VALUES.sum():.2f}\n",
    "wide": TABLE.pivot(index="part", columns="ds", values="y")
    .rename(columns=lambda d: d.strftime("%b-%y"))
    .to_csv(),
    "a column for each series": TABLE.pivot(index="ds", columns="part", values="y").to_csv(),
    **{
        form: dated(form)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%Y/%m")
    },
}


def check(panel):
    np.testing.assert_allclose(panel.values, VALUES)
    assert panel.keys.squeeze().tolist() == ["007", "NA", "é b"]
    assert panel.index.tolist() == TABLE["ds"].unique().tolist()


@pytest.mark.parametrize("name", TEXTS)
def test_text(name, tmp_path):
    (path := tmp_path / "sales.csv").write_bytes(TEXTS[name].encode())
    check(th.read(path))


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.xlsx", "a.parquet"])
def test_what_is_written_reads_back(name, tmp_path):
    th.write(TABLE, tmp_path / name)
    check(th.read(tmp_path / name))
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_encoding_is_named_and_never_guessed(tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(csv().encode("cp1252")))
    with pytest.raises(th.InputError, match="encoding="):
        th.read(path)
    check(th.read(path, encoding="cp1252"))


@pytest.mark.parametrize(
    ("text", "cause", "option", "expected"),
    [
        ('ds,y\n2024-01,"1,234"\n2024-02,"2,345"\n', "decimal=", {"decimal": "."}, [1234, 2345]),
        (
            "ds,y\n01/02/2024,1\n02/01/2024,2\n",
            "dayfirst=",
            {"dayfirst": True, "freq": "M"},
            [2, 1],
        ),
    ],
)
def test_what_is_ambiguous_names_the_option(text, cause, option, expected, tmp_path):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(th.InputError, match=cause):
        th.read(path)
    assert th.read(path, **option).values[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table"),
        ("ds,y\n", "no rows"),
        ("ds,y\n2024-01,1\n2024-02,x\n2024-03,2", "line 3"),
        ("ds,y\n2024-01,1\n2024-02,1,500\n", "Line 3"),
    ],
)
def test_bad_files(text, cause, tmp_path):
    (path := tmp_path / "a.csv").write_text(text)
    with pytest.raises(th.InputError, match=cause):
        th.read(path)


def test_keys_that_look_like_formulas_stay_text(tmp_path):
    table = frame(np.ones((2, 3)), part=["=1+1", "@SUM(A1)"])
    th.write(table, tmp_path / "a.xlsx")
    th.write(table, tmp_path / "a.csv")
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    assert pd.read_csv(tmp_path / "a.csv")["part"][0] == "'=1+1"
    assert th.read(tmp_path / "a.csv").keys["part"].tolist() == ["=1+1", "@SUM(A1)"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(th.InputError, match="character"):
        th.write(pd.DataFrame({"part": ["\x07"]}), path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("by_date", [False, True])
def test_a_table_that_is_read_in_pieces_is_the_same(monkeypatch, by_date):
    values = np.random.default_rng(0).poisson(9, (300, 40)).astype(float)
    rows = pd.DataFrame(
        {
            "sku": np.repeat([f"s{n:03}" for n in range(300)], 40),
            "ds": np.tile(pd.date_range("2020-01", periods=40, freq="MS"), 300),
            "y": values.ravel(),
            "price": np.tile([*range(39), np.nan], 300),
        }
    )
    for module in ("cells", "grouping"):
        monkeypatch.setattr(f"temporal_hts.io.{module}.ROWS_AT_ONCE", 777)
    panel = th.Panel(rows.sort_values("ds") if by_date else rows)
    np.testing.assert_array_equal(panel.values, values)
    assert (panel.attributes["price"] == 38).all()
