"""A value that a file stores with a type arrives as that, and leaves as that."""

import gzip
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import feather, parquet

import knn_cli
from tests.conftest import write


def save_sheet(name, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"  # openpyxl takes any text that starts with = for a formula.
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(name)
    return name


def columns_of(name):
    if name.endswith(".xlsx"):
        return {first: rest for first, *rest in zip(*openpyxl.load_workbook(name).active.values)}
    return (parquet if name.endswith(".parquet") else feather).read_table(name).to_pydict()


def save_columns(name, columns):
    if name.endswith(".xlsx"):
        return save_sheet(name, [list(columns), *zip(*columns.values())])
    (parquet.write_table if name.endswith(".parquet") else feather.write_feather)(
        pa.table(columns), name
    )
    return name


def inspected(knn, name, *flags):
    return {each["name"]: each for each in knn("inspect --json", name, *flags).json["columns"]}


def typed_table(rng):
    def some(choices):
        return [
            None if rng.random() < 0.2 else choices[n] for n in rng.integers(len(choices), size=29)
        ] + choices[:1]

    start = datetime(2020, 2, 28, 13, 5)
    return {
        "x": rng.normal(size=30).round(6).tolist(),
        "price": some([1.799, 25.001, -0.5, 1e-7]),
        "count": some([0, -999, 999, 20231201]),
        "code": some(["12345", "1.10", "1.1", "007"]),
        "word": some(["None", "1,2", "=A1", "#tag", "2020-01-01", "TRUE", "12:30"]),
        "flag": some([True, False]),
        "day": some([date(2020, 2, 29), date(1950, 1, 1), date(9999, 12, 31)]),
        "moment": some([start + timedelta(seconds=int(n)) for n in rng.integers(10**8, size=5)]),
        "clock": some([time(0, 0, 1), time(23, 59), time(9, 15)]),
        "length": some([timedelta(minutes=90), timedelta(hours=30, seconds=1)]),
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("source", ["xlsx", "parquet", "arrow"])
@pytest.mark.parametrize("output", ["xlsx", "parquet", "arrow"])
def test_a_typed_table_keeps_its_values_and_types(knn, seed, source, output):
    table = typed_table(np.random.default_rng(seed))
    expected = columns_of(save_columns(f"expected.{output}", table))
    name, out = save_columns(f"t.{source}", table), f"out.{output}"
    for command, prefix in [
        (f"outliers {name} --features x", ""),
        (f"predict {name} --train {name} -t count --features x", ""),
        (f"match {name} {name} --on x", "match_"),
    ]:
        knn(f"{command} -o {out}")
        found = columns_of(out)
        for column, values in expected.items():
            assert list(map(repr, found[prefix + column])) == list(map(repr, values)), (
                command,
                column,
            )


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_imputed_cells_take_their_columns_type(knn, ending):
    table = typed_table(np.random.default_rng(0))
    names = ["price", "code", "flag", "moment", "clock", "length"]
    knn(
        f"impute {save_columns(f't.{ending}', table)} -o out.{ending} --features x,{','.join(names)}"
    )
    found = columns_of(f"out.{ending}")
    for name in names:
        assert {type(value) for value in found[name]} == {type(table[name][-1])}, name
        assert all(old in (None, new) for old, new in zip(table[name], found[name])), name


def test_a_stored_number_is_not_read_by_the_mark_of_a_text_cell(knn):
    save_sheet("t.xlsx", [["price"], [1.799], [1.659], ["1,5"], [1.701]])
    assert inspected(knn, "t.xlsx")["price"]["range"] == [1.5, 1.799]


def test_stored_strings_are_text_unless_numeric(knn):
    save_columns("t.parquet", {"zip": ["12345", "90210"] * 3, "x": range(6)})
    assert inspected(knn, "t.parquet")["zip"]["kind"] == "category"
    assert "--numeric" in knn("inspect t.parquet").err
    assert inspected(knn, "t.parquet", "--numeric", "zip")["zip"]["range"] == [12345, 90210]
    knn("fit t.parquet -t zip -k 1 -o m.knn")
    knn("predict -m m.knn --row x=1 -o out.parquet")
    assert columns_of("out.parquet")["prediction"] == ["90210"]


def test_each_file_of_a_match_keeps_its_own_decimal_mark(knn):
    write("us.csv", "name,score\nAcme,1.500\nBolt,2.25\n")
    write("de.csv", "name;sales;share\nAcme;1.234;12,5\nBolt;25.000;3,25\n")
    knn("match us.csv de.csv --on name -o out.xlsx")
    found = columns_of("out.xlsx")
    assert (found["score"], found["match_sales"]) == ([1.5, 2.25], [1234, 25000])


def test_labels_and_look_alikes_are_written_as_typed(knn):
    write("t.csv", "x,y\n1,None\n2,None\n11,1\n12,1\n")
    write("q.csv", 'x,start,version,options\n1,1900-01-01,1.10,"1,2"\n12,2020-01-01,1.1,"2,3"\n')
    knn("predict q.csv --train t.csv -t y -k 1 -o out.xlsx")
    found = columns_of("out.xlsx")
    assert (found["prediction"], found["start"][0]) == (["None", "1"], "1900-01-01")
    assert (found["version"], found["options"]) == (["1.10", "1.1"], ["1,2", "2,3"])


def test_a_merged_cell_fills_its_range(knn):
    rows = [["kind", "x"], *([None if n % 3 else "ab"[n // 3], n] for n in range(6))]
    save_sheet("t.xlsx", rows, ["A2:A4", "A5:A7"])
    assert knn("inspect t.xlsx -t kind --json").json["classes"] == {"a": 3, "b": 3}


def test_the_index_of_pandas_is_an_id_and_stays_the_index(knn):
    frame = pd.DataFrame({"x": np.arange(40) / 7, "y": list("ab") * 20}, index=[*range(20)] * 2)
    frame.to_parquet("t.parquet")
    assert [each["kind"] for each in inspected(knn, "t.parquet").values()] == [
        "number",
        "category",
        "id",
    ]
    knn("predict t.parquet --train t.parquet -t y -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[["x", "y"]], frame)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_durations_and_periods(knn, unit):
    lengths = pd.to_timedelta([90, 30, 45], "min").as_unit(unit)
    frame = pd.DataFrame(
        {"length": lengths, "month": pd.period_range("2020-01", periods=3, freq="M")}
    )
    frame.to_parquet("t.parquet")
    found = inspected(knn, "t.parquet")
    assert (found["length"]["range"], found["month"]["kind"]) == ([1800, 5400], "date")
    assert knn("outliers t.parquet -k 1").column("month") == ["2020-01", "2020-02", "2020-03"]
    model = knn_cli.fit(frame, "length", features=["month.month"], k=1)
    assert model.predict(frame)["prediction"].tolist() == [5400, 1800, 2700]


def test_sparks_far_dates(knn):
    moments = [datetime(9999, 12, 31), datetime(2020, 1, 2)]
    table = pa.table({"x": [1, 2], "until": moments})
    parquet.write_table(
        table, "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert knn("outliers t.parquet -k 1").column("until") == ["9999-12-31", "2020-01-02"]


def test_categories_are_categories_whatever_their_values(knn):
    zone = pd.Categorical([3, 1, 2] * 10, categories=[3, 2, 1, 0], ordered=True)
    frame = pd.DataFrame(
        {"zone": zone, "area": pd.Categorical(["NA", "Asia"] * 15), "x": np.arange(30) / 7}
    )
    frame.to_feather("t.feather")
    found = inspected(knn, "t.feather")
    assert (found["zone"]["kind"], found["area"]["missing"]) == ("category", 0)
    knn("split t.feather --train a.feather --test b.feather --no-shuffle --test-size 10")
    pd.testing.assert_frame_equal(pd.read_feather("a.feather"), frame[:20])


def test_decimals_are_printed_in_full(knn):
    save_columns("t.parquet", {"x": range(6), "y": [Decimal("0E-10"), Decimal("1.0000000000")] * 3})
    assert knn("predict --train t.parquet -t y -k 1 --row x=0").column("prediction") == [
        "0.0000000000"
    ]


@pytest.mark.parametrize(
    "column",
    [
        pa.array(list("abab"), pa.string_view()),
        pa.array([Decimal("1.5")] * 4, pa.decimal32(3, 1)),
        pa.StructArray.from_arrays([pa.array([10**7] * 4, pa.date32())], ["until"]),
    ],
)
def test_rare_types_are_read(knn, column):
    save_columns("t.arrow", {"x": [1, 2, 4, 8], "rare": column})
    assert all(knn("outliers t.arrow -k 1").column("rare"))
    knn("split t.arrow --train a.arrow --test b.arrow --test-size 1")
    assert feather.read_table("a.arrow").num_rows == 3


def test_a_frames_column_of_dicts(folder):
    frame = pd.DataFrame({"x": range(6), "about": [{"a": 1}, {"a": 2}] * 3, "y": list("ab") * 3})
    assert knn_cli.fit(frame, "y", k=1).predict(frame)["prediction"].tolist() == list("ab") * 3


def test_strings_stored_as_differences(knn):
    table = pa.table({"word": ["yes", "no"] * 5, "x": range(10)})
    parquet.write_table(
        table, "t.parquet", use_dictionary=False, column_encoding={"word": "DELTA_BYTE_ARRAY"}
    )
    assert inspected(knn, "t.parquet")["word"]["commonest"] == {"yes": 5, "no": 5}


def test_a_workbook_with_backslashes_or_in_a_gzip(knn):
    save_sheet("t.xlsx", [["x"], [1], [5]])
    write("t.gz", gzip.compress(Path("t.xlsx").read_bytes()))
    with zipfile.ZipFile("t.xlsx") as old, zipfile.ZipFile("new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name.replace("/", "\\"), old.read(name))
    assert (
        inspected(knn, "new.xlsx")["x"]["range"] == inspected(knn, "t.gz")["x"]["range"] == [1, 5]
    )


def test_a_folder_of_parts_is_refused_with_a_remedy(knn):
    pd.DataFrame({"part": [1, 1, 2], "x": [1, 2, 3]}).to_parquet("parts", partition_cols=["part"])
    assert "pandas.read_parquet(FOLDER).to_parquet(FILE)" in knn.fails(1, "inspect parts")
    pd.read_parquet("parts").to_parquet("t.parquet")
    assert inspected(knn, "t.parquet")["x"]["range"] == [1, 3]


def test_arff_as_its_specification_has_it(knn):
    header = '@relation r\n@attribute day date "dd/MM/yyyy"\n@attribute y {NA,Asia}\n@data\n'
    write("t.arff", header + "01/02/2024\tNA\n02/01/2024\tAsia\n03/01/2024\t?\n")
    assert knn("inspect t.arff -t y --json").json["classes"] == {"Asia": 1, "NA": 1}
    found = knn("predict --train t.arff -t y -k 1 --features day --row day=2024-01-31")
    assert found.column("prediction") == ["NA"]


def test_formulas_that_were_never_computed(knn):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(
            [["x", "z", "y"], *([n, n % 3, f"=A{n + 2}*2"] for n in range(9))]
        ):
            sheet.write_row(row, 0, cells)
    assert "'y' holds formulas that were never computed" in knn.fails(1, "evaluate t.xlsx -t y")
    knn("outliers t.xlsx --ignore y")


def test_a_workbook_with_a_password(knn):
    write(
        "t.xlsx",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600) + "EncryptedPackage".encode("utf-16-le"),
    )
    assert "has a password" in knn.fails(1, "inspect t.xlsx")


def test_a_count_of_days_among_dates(knn):
    save_sheet("t.xlsx", [["day"], [date(2017, 1, 5)], [42757], [date(2017, 2, 8)]])
    assert "42757 is 2017-01-22" in knn.fails(1, "outliers t.xlsx --features day -k 1")


def test_a_neighbours_columns_keep_their_types(knn):
    table = typed_table(np.random.default_rng(0))
    names = ["code", "flag", "day", "moment", "clock", "length"]
    save_columns("t.parquet", table)
    knn(
        f"neighbors t.parquet --train t.parquet --features x -k 1 --show {','.join(names)} -o out.parquet"
    )
    found = columns_of("out.parquet")
    assert {name: found[name] for name in names} == {name: table[name] for name in names}


def test_a_text_merged_across_the_table_is_a_remark(knn):
    save_sheet("t.xlsx", [["x", "y"], [1, 2], [3, 4], ["Figures are unaudited"]], ["A4:B4"])
    result = knn("outliers t.xlsx -k 1")
    assert result.column("y") == ["2", "4"] and "unaudited" in result.err


def test_an_index_of_evenly_spaced_ids_is_kept(knn):
    ids = pd.RangeIndex(1000, 1060, 2, name="customer")
    frame = pd.DataFrame({"x": np.arange(30.0) % 7, "y": list("ab") * 15}, index=ids)
    frame.to_parquet("t.parquet", row_group_size=7)
    assert parquet.read_schema("t.parquet").names == ["x", "y"]
    knn("split t.parquet -t last --train a.parquet --test b.parquet")
    both = pd.concat(map(pd.read_parquet, ["a.parquet", "b.parquet"])).sort_index()
    pd.testing.assert_frame_equal(both, frame, check_index_type=False)
    assert knn("outliers t.parquet").column("customer", int) == list(ids)
    assert set(knn("predict t.parquet --train t.parquet -t last").column("prediction")) <= {*"ab"}


def test_last_is_the_last_column_of_the_frame_and_not_its_index(knn):
    frame = pd.DataFrame({"x": np.arange(30.0), "y": list("ab") * 15})
    frame.sample(frac=1, random_state=0).to_parquet("t.parquet")
    assert knn("predict --train t.parquet -t last -k 1 --row x=3").column("prediction") == ["b"]


def test_a_query_of_two_parts_is_minutes_beside_stored_race_times(knn):
    times = pd.to_timedelta(np.arange(30, 60), "min")
    pd.DataFrame({"time": times, "place": np.arange(30, 60) + 0.5}).to_parquet("t.parquet")
    found = knn("predict --train t.parquet -t place -k 1 --row time=45:10")
    assert found.column("prediction", float) == [45.5]


@pytest.mark.parametrize("last", [2.5, None])
def test_ranks_are_whole_numbers_in_a_typed_output(knn, last):
    pd.DataFrame({"x": [*np.arange(20) ** 1.5, last]}).to_parquet("t.parquet")
    knn("outliers t.parquet -o out.parquet")
    ranks = parquet.read_table("out.parquet")["outlier_rank"]
    assert ranks.type == pa.int64() and ranks.null_count == (last is None)


def test_the_remedy_for_filling_a_date_works(knn):
    write(
        "t.csv", [("x", "day"), *((n / 2, f"2024-01-0{1 + n // 10}") for n in range(29)), (15, "")]
    )
    assert "--categorical" in knn.fails(1, "impute t.csv --columns day")
    assert knn("impute t.csv --columns day --categorical day").column("day")[-1] == "2024-01-03"


def test_a_count_of_days_is_explained_for_the_cell_that_is_named(knn):
    days = [date(2024, 1, 1) + timedelta(n) for n in range(40)]
    save_sheet("t.xlsx", [("day", "y"), *zip([*days, 45500, 45400], "ab" * 21)])
    message = knn.fails(1, "evaluate t.xlsx -t y --features day")
    assert "'45500'" in message and "45500 is 2024-07-27" in message
