"""The output's name decides its format."""

import bz2
import datetime as dt
import gzip
import lzma
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from knn_cli.files.read.csv import reader
from knn_cli.files.write.xlsx_sink import XlsxSink
from knn_cli.model.model import Model
from tests.conftest import write

PREDICT = "predict titanic.csv --train titanic.csv -t survived --proba"
CELLS = {
    "x": (["1", "2.5", "NA"], [1, 2.5, None]),
    "whole": (["7", "", "-3"], [7, None, -3]),
    "zip": (["90210", "12345", "01001"], ["90210", "12345", "01001"]),
    "long": (["1", "2", "1234567890123456789"], ["1", "2", "1234567890123456789"]),
    "phone": (["+441", "+442", "+443"], ["+441", "+442", "+443"]),
    "text": (["=1+1", "http://a.example", "NA"], ["=1+1", "http://a.example", "NA"]),
    "flag": (["TRUE", "FALSE", ""], [True, False, None]),
    "when": (["2024-05-01", "2024-05-01T13:05", ""], [dt.datetime(2024, 5, 1), dt.datetime(2024, 5, 1, 13, 5), None]),
    "y": (["=a", "=a", "=a"], ["=a", "=a", "=a"]),
}  # fmt: skip


def saved_columns(name):
    if not name.endswith(".xlsx"):
        return (parquet if name.endswith(".parquet") else feather).read_table(name).to_pydict()
    sheet = openpyxl.load_workbook(name).active
    assert all(cell.data_type != "f" and not cell.hyperlink for row in sheet for cell in row)
    return {top: rest for top, *rest in sheet.iter_cols(values_only=True)}


@pytest.mark.parametrize("name", ["o.xlsx", "o.parquet", "o.arrow"])
def test_each_column_gets_the_type_of_all_its_cells(knn, monkeypatch, name):
    monkeypatch.setattr(reader, "BATCH_BYTES", 2000)
    monkeypatch.setattr(reader, "BATCH_BYTES_PER_COLUMN", 1)
    first, second, last = zip(*(typed for typed, _ in CELLS.values()))
    write("t.csv", [CELLS, *[first] * 300, second, last])
    result = knn(f"predict t.csv --train t.csv -t y --features x,whole -o {name}")
    assert "apostrophe" not in result.err
    columns = saved_columns(name)
    for column, (_, expected) in CELLS.items():
        assert columns[column][-3:] == expected
        assert list(map(type, columns[column][-2:])) == list(map(type, expected[1:]))
    assert (set(columns["prediction"]), set(columns["confidence"])) == ({"=a"}, {1})


@pytest.mark.parametrize("name", ["o.xlsx", "o.parquet", "o.tsv"])
@pytest.mark.parametrize(
    "command",
    [
        f"{PREDICT} -o",
        "evaluate iris.csv -t species --predictions",
        "impute penguins.csv --indicator -o",
        "neighbors --train iris.csv --show species -o",
        "outliers iris.csv -o",
        "match iris.csv --on species -o",
        "split penguins.csv --test /dev/null --train",
    ],
)
def test_it_holds_what_the_csv_does(knn, command, name):
    knn(command, "o.csv")
    knn(command, name)
    readers = {
        "xlsx": partial(pd.read_excel, engine="openpyxl"),
        "parquet": pd.read_parquet,
        "tsv": pd.read_table,
    }
    found = readers[name[2:]](name).replace("NA", None)
    pd.testing.assert_frame_equal(found, pd.read_csv("o.csv"), check_dtype=False, check_exact=True)
    before = Path(name).read_bytes()
    knn(command, name)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(knn, ending, module):
    knn(f"{PREDICT} -o o.csv.{ending}")
    assert module.decompress(Path(f"o.csv.{ending}").read_bytes()) == knn(PREDICT).data


def test_european_numbers(knn):
    write("t.csv", "a;b;y\n1,5;1.200;p\n2;3.400,5;q\n")
    knn("predict t.csv --train t.csv -t y -k 1 -o o.parquet")
    columns = saved_columns("o.parquet")
    assert (columns["a"], columns["b"]) == ([1.5, 2], [1200, 3400.5])


def test_parquet_keeps_its_own_types(knn):
    columns = {"x": pa.array([1, None, 3], pa.float32()), "n": pa.array([1, 2, 3], pa.int8())}
    columns |= {"code": ["1", "2", "3"], "v": [[1.0, 2.0]] * 3}
    parquet.write_table(given := pa.table(columns), "t.parquet")
    knn("outliers t.parquet -k 1 -o o.parquet")
    assert parquet.read_table("o.parquet").select(list(columns)) == given
    knn("impute t.parquet -k 1 --features x,n -o o.xlsx")
    assert saved_columns("o.xlsx")["code"] == ["1", "2", "3"]
    knn("impute t.parquet -k 1 --features x,n -o o.parquet")
    assert saved_columns("o.parquet")["x"] == [1, 2, 3]


@pytest.mark.parametrize("name", ["o.xlsx", "o.parquet"])
def test_no_rows_and_no_header(knn, name):
    knn("outliers iris.csv --threshold 1e9 -o", name)
    assert saved_columns(name)["outlier_score"] == []
    write("bare.csv", [[n, n % 5, "ab"[n % 2]] for n in range(20)])
    knn("split bare.csv --test b.csv --train", name)
    assert knn("predict b.csv -t last --train", name).out.startswith("1,2,3,prediction")


@pytest.mark.parametrize(
    "command",
    [
        f"{PREDICT} -o",
        "predict iris.csv --train iris.csv -t species --explain -o",
        "neighbors iris.csv --train iris.csv -o",
        "neighbors --train iris.csv -o",
        "evaluate titanic.csv -t survived --predictions",
        "outliers titanic.csv -o",
        "impute titanic.csv -o",
        "match titanic.csv titanic.csv --on name -o",
        "split titanic.csv --test b.csv --train",
    ],
)
def test_too_long_for_a_sheet_is_refused_before_any_search(knn, monkeypatch, command):
    monkeypatch.setattr(XlsxSink, "max_rows", 500)
    monkeypatch.setattr(Model, "encode", None)
    monkeypatch.setattr(Model, "leave_one_out", None)
    monkeypatch.setattr(XlsxSink, "format", None)
    assert "500 rows that a sheet can hold" in knn.fails(1, command, "o.xlsx")


def test_what_a_sheet_cannot_hold_is_never_cut(knn, monkeypatch):
    write("t.csv", [["a", "b"], [1, "x" * 40_000], [2, "y"], [4, "z"]])
    assert "40,000 characters" in knn.fails(1, "outliers t.csv -k 1 -o o.xlsx")
    monkeypatch.setattr(XlsxSink, "max_rows", 500)
    assert "500 rows" in knn.fails(1, "neighbors --train iris.csv --radius 9 -o o.xlsx")


@pytest.mark.parametrize(
    "name", ["o.xls", "o.ods", "o.arff", "o.jsonl", "o.csv.zst", "o.tar.gz", "o.xlsx.gz"]
)
def test_a_format_that_is_not_written(knn, name):
    assert "does not write" in knn.fails(2, f"{PREDICT} -o {name}")


def test_a_report_is_no_workbook(knn):
    assert "report" in knn.fails(2, "evaluate iris.csv -t species -o o.xlsx")
