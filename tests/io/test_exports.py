"""Exports as they come. Each gives the clean result, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

import temporal_hts as th

MONTHS, UNITS = pd.period_range("2022-01", periods=24, freq="M"), list(range(10, 34))
OTHER = [7 + 5 * n % 11 for n in range(24)]
BOTH = np.add(UNITS, OTHER)


def row(values):
    return ",".join(map(str, values))


def header(label=str):
    return row(map(label, MONTHS))


def long(period=str, value=str, names="sku,period,qty"):
    lines = (f"A,{period(m)},{value(y)}\n" for m, y in zip(MONTHS, UNITS, strict=True))
    return f"{names}\n" + "".join(lines)


def wide(*rows, names="sku"):
    return f"{names},{header()}\n" + "".join(f"{keys},{row(values)}\n" for keys, values in rows)


def month_name(month):
    return month.strftime("%b")


ROW, YEAR = row(UNITS), row(map(month_name, MONTHS[:12]))


@pytest.fixture
def read(tmp_path):
    def saved(text, **options):
        (tmp_path / "sales.csv").write_text(text, encoding="utf-8")
        return th.read(tmp_path / "sales.csv", **options)

    return saved


CLEAN = {
    "2022001": long(lambda m: f"{m.year}{m.month:03}"),
    "2022.001": long(lambda m: f"{m.year}.{m.month:03}"),
    "001.2022": long(lambda m: f"{m.month:03}.{m.year}"),
    "2022-P01": long(lambda m: f"{m.year}-P{m.month:02}"),
    "fiscal periods across": f"sku,{header(lambda m: f'{m.year}{m.month:03}')}\nA,{ROW}\n",
    "year and month": long(lambda m: f"{m.year},{m.month}", names="sku,year,month,qty"),
    "year and month's name": long(lambda m: f"{m.year},{month_name(m)}", names="sku,a,b,qty"),
    "year, month and day": long(lambda m: f"{m.year},{m.month},1", names="sku,Jahr,Monat,Tag,y"),
    "fiscal year and period": long(lambda m: f"FY{m.year},{m.month}", names="sku,FY,Period,y"),
    "a merged year": "year,month,qty\n"
    + "".join(
        f"{m.year if m.month == 1 else ''},{m.month},{y}\n"
        for m, y in zip(MONTHS, UNITS, strict=True)
    ),
    "a month beside the date": long(lambda m: f"{m}-01,{m.asfreq('Q')}", names="a,date,quarter,y"),
    "a marked last month": f"sku,{header()}*\nA,{ROW}\n",
    "two header rows": f",{header(lambda m: str(m.year) * (m.month == 1))}\n"
    f"sku,{header(month_name)}\nA,{ROW}\n",
    "three, as pandas writes": f"year,{header(lambda m: m.year)}\n"
    f"month,{header(lambda m: m.month)}\nsku{',' * 24}\nA,{ROW}\n",
    "a pivot table with years' totals": f"Sum of qty,Column Labels{',' * 26}\n"
    f",2022{',' * 12}2022 Total,2023{',' * 12}2023 Total,Grand Total\n"
    f"Row Labels,{YEAR},,{YEAR},,\n"
    + "".join(
        f"{key},{row(UNITS[:12])},186,{row(UNITS[12:])},330,516\n" for key in ("A", "Grand Total")
    ),
    "years down": f"Year,{YEAR},Total\n2022,{row(UNITS[:12])},186\n2023,{row(UNITS[12:])},330\n",
    "years across": "Month,2022,2023,2024\n"
    + "".join(f"{month_name(MONTHS[n])},{UNITS[n]},{UNITS[n + 12]},\n" for n in range(12)),
    "months to come": f"sku,{header()},2024-01,2024-02,2024-03\nA,{ROW},,,\n",
    "a quarter's sum among its months": wide(("A", UNITS))
    .replace("2022-04", "Q1 2022,2022-04")
    .replace(",13,", ",33,13,"),
    "a first row of totals": wide(("Total", UNITS), ("A", UNITS)),
    "subtotals": wide(("N,A", UNITS), ("N,Total", UNITS), names="region,sku"),
    "a total for each year": long().replace("A,2023-01", "A,2022 Total,186\nA,2023-01"),
    "other languages": long(value=lambda y: f"9.5,{y}", names="Producto,Fecha,Precio,Cantidad"),
    "words run together": long(value=lambda y: f"9.5,{y}", names="SKU,DS,UNITPRICE,QTYORDERED"),
    "a remark below": long() + "\nConfidential\n",
}


@pytest.mark.parametrize("kind", CLEAN)
def test_the_clean_result(read, kind):
    panel = read(CLEAN[kind])
    assert panel.values.tolist() == [UNITS]
    assert panel.index.tolist() == MONTHS.to_timestamp().tolist()


def german(month):
    name = {"Mar": "Mrz", "May": "Mai", "Oct": "Okt", "Dec": "Dez"}.get(month_name(month))
    return f"{name or month_name(month)} {month.year}"


REFUSED = {
    "Mrz 2022": f"sku,{header(german)}\nA,{ROW}\n",
    "Dez 23": f"sku,Sep 23,Oct 23,Nov 23,Dez 23\nA,{row(UNITS[:4])}\n",
    r"2023-12 \(est\)": f"sku,{header()} (est)\nA,{ROW}\n",
    "no year": f"sku,{YEAR}\nA,{row(UNITS[:12])}\n",
    "January": "Year,Oct,Nov,Dec,Jan\n2022,1,2,3,4\n2023,5,6,7,8\n",
    "12 periods": long(lambda m: f"{m.year}{m.month + 1:03}"),
    "header": "".join(f"0417,1,035,{2021 + n // 12},{n % 12 + 1},{200 + n}\n" for n in range(48)),
    "no header": "Units\n" + "".join(f"{y:,}\n" for y in range(1030, 7000, 370)),
    "No column holds dates": "Units\n" + "".join(f"{y}\n" for y in UNITS),
    "decimal=": long(value=lambda y: ["987", "1.050", "1.234"][y % 3]).replace(",", "\t"),
    "time='year,zz'": long(lambda m: f"{m.year},{m.month}", names="sku,year,zz,qty"),
    "empty='zero'": wide(("A", ["", 2, "", "", 1, ""] * 4), ("B", UNITS)),
    "column '2022-03', line 2": wide(("A", [1, 2, "x", *UNITS[3:]])),
    "more than the sum": wide(("Total", BOTH), ("A", UNITS)),
    "a day with no year": "day,qty\n"
    + "".join(f"{day:%d-%b},5\n" for day in pd.date_range("2024", periods=70)),
    "whole year": long(lambda m: f"{m.year % 10}-{month_name(m)}"),
    "'North', 'South', from line 2 on, are sums": wide(
        *[("North", BOTH), ("A", UNITS), ("B", OTHER)],
        *[("South", 2 * BOTH), ("C", BOTH), ("D", BOTH)],
    ),
    "EOF inside string": "ds,y,remark\n" + "2024-01,1,\n" * 150 + '2024-02,1,"6 in\n2024-03,1,\n',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(th.InputError, match=cause) as caught:
        read(REFUSED[cause])
    assert "absent" not in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ([("A", UNITS), ("Total Care", OTHER), ("Total", BOTH)], ["A", "Total Care"]),
        ([("A", UNITS), ("Total Care", UNITS)], ["A", "Total Care"]),
        ([("Shell", UNITS), ("Total", OTHER)], ["Shell", "Total"]),
        ([("A", UNITS), ("B", OTHER), ("All", BOTH)], ["A", "B"]),
        ([("A", UNITS), ("B", OTHER), ("Total North", BOTH), ("C", OTHER)], ["A", "B", "C"]),
        ([("A", UNITS), ("Grand Total", BOTH)], ["A"]),
        ([("A", UNITS), ("B", OTHER), ("", BOTH)], ["A", "B"]),
    ],
)
def test_totals_are_known_by_label_and_sum(read, rows, kept):
    assert read(wide(*rows)).keys["sku"].tolist() == kept


def test_totals_stay_series_beside_a_unique_id():
    table = pd.DataFrame({"unique_id": ["a", "a", "total", "total"], "ds": [1, 2] * 2, "y": 3})
    assert len(th.Panel(table)) == 2


def test_merged_keys_but_not_a_missing_one(read):
    rows = [("N,A", UNITS), (",B", OTHER), ("N Total,", BOTH), ("S,A", UNITS), (",B", UNITS)]
    assert read(wide(*rows, names="region,sku")).keys["region"].tolist() == list("NNSS")
    with pytest.raises(th.InputError, match="empty in line 4"):
        read(long().replace("A,2022-03", ",2022-03"), keys="sku")


def test_data_is_not_taken_for_a_header(read):
    lumpy = wide(("A", [2000] + [""] * 23), ("B", range(1, 25)), ("C", UNITS))
    assert read(lumpy, empty="zero").values[:, 0].tolist() == [2000, 1, 10]
    dates = long(lambda m: row([f"{m}-01"] * 6), names="sku,ds,a,b,c,d,e,qty")
    assert read(dates).values.tolist() == [UNITS]


def test_a_dash_is_zero(read):
    panel = read(long(value=lambda y: "-" if y == 12 else y))
    assert panel.values[0, 2] == 0 and "1 dash was read as zero" in set(panel.notes["detail"])


def test_blanks_are_not_doubted_before_a_launch_or_beside_zeros(read):
    late, recorded = [""] * 12 + UNITS[12:], [1, "", 0] * 8
    assert np.isnan(read(wide(("A", late), ("B", UNITS))).values).sum() == 12
    assert np.isnan(read(wide(("A", recorded), ("B", UNITS))).values).sum() == 8
    assert read(REFUSED["empty='zero'"], absent="zero").values[0].sum() == 12


DAYS = pd.date_range("2023-01-01", periods=200)
DAILY = pd.concat(
    pd.DataFrame({"store": store, "date": DAYS, "sales": 50 + np.arange(200) % 9})
    for store in (1, 2)
).reset_index(drop=True)
RANDOM = np.random.default_rng(0)
NOT_KEYS = {
    "weekday": DAILY["date"].dt.day_name(),
    "wd": DAILY["date"].dt.strftime("%a"),
    "quarter": "Q" + DAILY["date"].dt.quarter.astype(str),
    "month": DAILY["date"].dt.month,
    "sky": RANDOM.choice(["sun", "rain"], 400),
    "promo": RANDOM.choice(["yes", "no"], 400),
    "growth": [f"{x}%" for x in RANDOM.integers(9, size=400)],
    "index": RANDOM.choice(["1.5", "2.25", "?"], 400),
    "staff": RANDOM.integers(3, size=400),
}


@pytest.mark.parametrize("name", NOT_KEYS)
@pytest.mark.parametrize("stores", [1, 2])
def test_what_restates_the_date_or_measures_is_no_key(read, name, stores):
    table = DAILY.assign(**{name: NOT_KEYS[name]})[: 200 * stores]
    panel = read(table.drop(columns=["store"] * (stores == 1)).to_csv(index=False))
    assert panel.values.shape == (stores, 200) and name not in panel.keys


@pytest.mark.parametrize(
    ("key", "labels"), [("sku", "AB" * 12), ("Teil", "A" * 12 + "B" * 12), ("Teil", "A.B.." * 4)]
)
def test_series_that_never_meet_stay_apart(read, key, labels):
    lines = (f"{x},{m},1\n" for x, m in zip(labels, MONTHS, strict=False) if x != ".")
    panel = read(f"{key},month,qty\n" + "".join(lines), absent="zero")
    assert panel.keys[key].tolist() == ["A", "B"]


def test_a_label_with_a_measure_s_name_is_a_key_if_it_is_needed(read):
    assert (
        len(
            read(
                DAILY.replace({"store": {1: "Ann", 2: "Bo"}})
                .to_csv(index=False)
                .replace("store", "Sales rep")
            )
        )
        == 2
    )


@pytest.mark.parametrize("clock", [range(24), range(1, 25), [f"{h}:00" for h in range(24)]])
def test_a_date_beside_a_time_of_day(read, clock):
    table = pd.MultiIndex.from_product([DAYS[:3], clock], names=["date", "hour"]).to_frame()
    panel = read(table.assign(load=3).to_csv(index=False))
    assert list(panel.index) == list(pd.date_range(DAYS[0], periods=72, freq="h"))


def test_a_log_with_dates_and_no_times(read):
    text = DAILY.sample(300, replace=True, random_state=0).to_csv(index=False)
    with pytest.raises(th.InputError, match="freq='D'"):
        read(text, keys="store")
    panel = read(text, keys="store", freq="D")
    assert np.nansum(panel.values) == panel.units


def test_numeric_keys_and_series_named_by_numbers(read):
    items = pd.concat([DAILY.assign(item=item) for item in (7, 8)])
    assert read(items.to_csv(index=False)).keys.shape == (4, 2)
    across = DAILY.pivot(index="date", columns="store", values="sales")
    assert read(across.to_csv()).values.shape == (2, 200)


def test_mostly_absent_rows_put_the_reading_in_doubt(read):
    text = DAILY.assign(weekday=NOT_KEYS["weekday"]).to_csv(index=False)
    with pytest.raises(th.InputError, match=r"(?s)'date'.*'sales'.*check it: keys=\['store'\]"):
        read(text, keys=["store", "weekday"])
    wandering = DAYS[np.arange(0, 190, 7) + np.arange(28) % 3]
    with pytest.raises(th.InputError, match="check it: freq='W'"):
        th.Panel(pd.DataFrame({"ds": wandering, "y": 5}))


def test_a_key_in_two_spellings_is_named(read):
    with pytest.raises(th.InputError, match=r"sku='A'.*sku='a\.'.*spell them alike") as caught:
        read(long().replace("A,2022-03", "a.,2022-03"))
    assert not caught.value.likely


def test_all_doubts_come_in_one_message(read):
    lines = [
        f"{sku},C{n % 7},2024-01-{1 + n // 9:02} 09:{n * 7 % 60:02},2024-03-{1 + n // 9:02},2,{n}"
        for n in range(250)
        for sku in "AB"
    ]
    text = "\n".join(["sku,customer,ordered,shipped,qty,sales", *lines])
    with pytest.raises(th.InputError, match="4 things") as caught:
        read(text)
    likely = caught.value.likely
    assert likely == {"time": "ordered", "value": "qty", "freq": "D", "keys": ["sku"]}
    assert read(text, **likely).units == 1000


def test_a_side_table_of_words_keeps_its_rows(read, tmp_path):
    (path := tmp_path / "tree.csv").write_text("child,parent\nfan,air\nhob,heat\nair,all\nheat,all")
    assert len(th.Hierarchy.from_parents(path)) == 5


def test_attributes_are_numbers_unless_they_are_codes(read):
    text = long(value=lambda y: f'{y},"2,50",007,3', names="sku,month,y,price,bin,lead")
    assert read(text, keys="sku").attributes.iloc[0].tolist() == [2.5, "007", 3]


def test_a_regressor_of_categories(read):
    kinds = ["", "flyer", "", "shelf"]
    text = long(value=lambda y: f"{y},{kinds[y % 4]},{y % 2 == 0}", names="sku,ds,y,deal,open")
    panel = read(text, regressors=["deal", "open"])
    assert panel.categories == {"deal": ("(empty)", "flyer", "shelf")}
    assert {name: x[0, :4].tolist() for name, x in panel.regressors.items()} == {
        "deal=flyer": [0, 0, 0, 1],
        "deal=shelf": [0, 1, 0, 0],
        "open": [1, 0, 1, 0],
    }


def test_notes_give_counts_and_dates(read):
    panel = read(DAILY.drop([5, 6, 7]).to_csv(index=False), absent="missing")
    assert panel.notes["detail"].tolist()[1:] == [
        "3 days have no rows and were read as missing (the first on 2023-01-06)"
    ]
    closed = read(DAILY.drop([5, 205]).to_csv(index=False), absent="missing").notes
    assert closed["store"].isna().all() and closed["detail"][1].startswith("1 day has no rows")


def test_rows_that_are_sums_by_chance_or_by_design_stay_series(read):
    small = np.random.default_rng(0).poisson(0.2, (3000, 24))
    assert len(read(wide(*((f"P{n}", own) for n, own in enumerate(small))))) == 3000
    rows = [("N", BOTH), ("A", UNITS), ("B", OTHER), ("S", BOTH), ("C", OTHER), ("D", UNITS)]
    assert len(read(wide(*rows, names="unique_id"))) == 6


def test_a_list_of_orders_is_asked_for_its_product_and_its_period():
    orders = pd.DataFrame(
        {"date": DAYS[5 * n + n % 3], "customer": f"C{n}", "city": f"T{n % 7}", "qty": 1 + n % 4}
        | {"product line": "Cars", "product code": f"P{n}"}
        for n in range(30)
    )
    with pytest.raises(th.InputError) as caught:
        th.Panel(orders)
    assert caught.value.likely == {"keys": ["product code"], "freq": "W"}
    assert th.Panel(orders, **caught.value.likely).units == orders["qty"].sum()


TIDY = pd.DataFrame(
    {"store": store, "sku": sku, "ds": m.start_time, "year": m.year, "month": m.month, "qty": y}
    for store, sku, values in (("N", "A", UNITS), ("N", "B", OTHER), ("S", "A", BOTH))
    for m, y in zip(MONTHS, values, strict=True)
)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    "layout",
    [
        {"index": ["store", "sku"], "columns": ["year", "month"], "values": "qty"},
        {"index": ["store", "sku"], "columns": ["year", "month"], "values": "qty", "margins": True},
        {"index": ["store", "sku"], "columns": "ds", "values": ["qty"]},
        {"index": ["store", "sku"], "columns": "ds", "values": ["qty", "price"]},
        {"index": "ds", "columns": ["store", "sku"], "values": "qty"},
        {"index": "store", "columns": ["sku", "ds"], "values": "qty"},
    ],
)
def test_a_pivot_table_of_pandas(layout, flat):
    pivot = TIDY.assign(price=2.5).pivot_table(**layout, aggfunc="sum")
    panel = th.Panel(pivot.reset_index() if flat else pivot)
    assert panel.values.tolist() == [UNITS, OTHER, BOTH.tolist()]
    assert panel.keys.to_dict("list") == {"store": ["N", "N", "S"], "sku": ["A", "B", "A"]}
    assert panel.index.tolist() == MONTHS.to_timestamp().tolist()


@pytest.mark.parametrize("footer", ["Source: the ERP\n", "\r\nTotal,,0\r\nPrinted: Monday\r\n\r\n"])
def test_a_footer_leaves_a_long_file_to_the_fast_parser(read, footer, monkeypatch):
    text = DAILY.to_csv(index=False)
    clean = read(text)
    monkeypatch.setattr(pd, "read_csv", lambda *_, **__: pytest.fail("the slow parser ran"))
    np.testing.assert_array_equal(read(text + footer).values, clean.values)
    with pytest.raises(th.InputError, match="line 402"):
        read(text + "2,someday\n" + footer)
    with pytest.raises(th.InputError, match="line 304"):
        read("Sales\n\n" + text.replace("\n2,2023-04-11", "\n2,someday\n2,2023-04-11") + footer)


def test_a_pasted_or_padded_key_is_the_same_key(read):
    text = (
        long().replace("A,", "Green tea,").replace(" tea", "\u00a0tea", 3).replace("a,", "a\0,", 5)
    )
    assert read(text).keys["sku"].tolist() == ["Green tea"]


def test_orders_that_are_dated_by_month_are_summed_once_that_is_said(read):
    orders = "".join(f"A,{m},{y}\n" for n, m in enumerate(MONTHS) for y in range(1, 2 + n % 3))
    with pytest.raises(th.InputError, match="check it: freq='M'"):
        read(f"sku,month,qty\n{orders}")
    assert read(f"sku,month,qty\n{orders}", freq="M").values.tolist() == [[1, 3, 6] * 8]
    for pasted_twice in (long() + "A,2023-12,33\n", long() + "".join(long().splitlines(True)[12:])):
        with pytest.raises(th.InputError, match="has 2 rows"):
            read(pasted_twice, freq="M")
