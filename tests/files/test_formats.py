"""Workbooks, Parquet, Arrow and ARFF give what a clean CSV file does."""

import datetime as dt
import resource
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
import xlwt
from pyarrow import feather, parquet

from knn_cli import extras
from knn_cli.files.read import arrow as arrow_reader
from knn_cli.files.read import compression, workbook
from knn_cli.files.values.stored_values import as_float64
from tests.conftest import COMMAND, write


def table():
    rng = np.random.default_rng(0)
    n = 60
    frame = pd.DataFrame(
        {
            "id": np.arange(n) + 500,
            "size": rng.normal(size=n).round(3),
            "count": rng.integers(0, 90, n),
            "zip": rng.choice(["01001", "90210", "00501"], n),
            "town": rng.choice(["Köln", "St. John's", 'a "b", c'], n),
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(d)) for d in rng.integers(0, 300, n)],
            "label": rng.choice(["yes", "no"], n),
        }
    )
    frame.loc[[3, 17], "size"] = np.nan
    frame.loc[5, "town"] = None
    return frame


def cell_rows(frame):
    return [list(frame), *frame.astype(object).where(frame.notna(), None).values.tolist()]


def save_xlsx(name, *sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Part {number + 1}")
        for row in rows:
            sheet.append(row)
    book.save(name)
    return name


def save_xls(frame, name):
    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    sheet = book.add_sheet("one")
    for r, row in enumerate(cell_rows(frame)):
        for c, value in enumerate(row):
            if value is not None:
                sheet.write(r, c, value, *([style] if isinstance(value, dt.date) else []))
    book.save(name)


def save_stream(frame, name):
    rows = pa.Table.from_pandas(frame)
    with pa.ipc.new_stream(name, rows.schema) as writer:
        writer.write_table(rows, max_chunksize=7)


def save_arff(frame, name):
    def cell(value):
        if value is None:
            return "?"
        return "'{}'".format(value.replace("'", "\\'")) if isinstance(value, str) else str(value)

    kinds = [
        "integer",
        "REAL",
        "numeric",
        "{01001, 90210,00501}",
        "string",
        'date "yyyy-MM-dd"',
        "{yes,no}",
    ]
    head = "".join(f"@attribute '{n}'\t{kind}\n" for n, kind in zip(frame, kinds))
    rows = "".join(", ".join(map(cell, row)) + "\n" for row in cell_rows(frame)[1:])
    write(name, f"% It's a test\n\n@RELATION t\n{head}\n@DATA\n% first, 'rows\n{rows}%\n")


SAVERS = {
    "t.xlsx": lambda frame, name: save_xlsx(name, cell_rows(frame)),
    "titled.xlsx": lambda frame, name: save_xlsx(
        name, [[], ["Sales by town"], [None, "May"], [], *([None, *row] for row in cell_rows(frame)), [], [None, "Source: us"]]
    ),
    "t.xls": save_xls,
    "t.ods": lambda frame, name: frame.to_excel(name, index=False),
    "t.parquet": lambda frame, name: frame.to_parquet(name, row_group_size=16),
    "narrow.parquet": lambda frame, name: frame.astype(
        {"size": "float32", "count": "uint8", "town": "category", "day": "datetime64[ns]"}
    ).to_parquet(name),
    "t.arrow": lambda frame, name: feather.write_feather(frame, name, chunksize=16),
    "t.arrows": save_stream,
    "t.arff": save_arff,
}  # fmt: skip
COMMANDS = [
    "predict {0} --train {0} -t label --proba",
    "predict {0} --train {0} -t size --features count,town,day,day.month --explain",
    "evaluate {0} -t label --json",
    "tune-k {0} -t label --k-max 5 --json",
    "neighbors --train {0} -k 2 --show town,size,day",
    "impute {0} --indicator",
    "outliers {0} -k 5 --top 9",
    "match {0} {0} --on town,size",
    "match {0} --on town",
    "split {0} -t label --train - --test /dev/null",
]


@pytest.mark.parametrize("name", SAVERS)
def test_every_command_answers_as_for_the_clean_file(knn, name, monkeypatch):
    monkeypatch.setattr(workbook, "CELLS_PER_BATCH", 100)
    monkeypatch.setattr(arrow_reader, "CELLS_PER_BATCH", 1)
    monkeypatch.setattr(arrow_reader, "MIN_ROWS_PER_BATCH", 25)
    table().to_csv("clean.csv", index=False)
    SAVERS[name](table(), name)
    for command in COMMANDS:
        found, expected = knn(command.format(name)), knn(command.format("clean.csv"))
        if "--json" in command:
            assert found.out.replace(name, "clean.csv") == expected.out
        else:
            rows = [{name: cell.strip("? ") for name, cell in row.items()} for row in found.rows()]
            assert rows == expected.rows()


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet", "t.arrow", "t.arrows", "t.arff"])
def test_from_a_pipe(knn, name):
    SAVERS[name](table(), name)
    command = [COMMAND, "outliers", "-", "-k", "5"]
    piped = subprocess.run(command, input=Path(name).read_bytes(), capture_output=True, check=True)
    assert piped.stdout == knn(f"outliers {name} -k 5").data


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.ods", "t.parquet", "t.arrow"])
def test_a_file_that_was_cut_short(knn, name):
    SAVERS[name](table(), name)
    write(name, Path(name).read_bytes()[:1500])
    assert "damaged" in knn.fails(1, f"inspect {name}")


def test_sheets(knn):
    save_xlsx("b.xlsx", [["a", "b"], [1, 2]], [["c", "d"], [3, 4], [5, 6]])
    first = knn("inspect b.xlsx --json")
    assert first.json["rows"] == 1 and "--sheet names another: 'Part 2'" in first.err
    for wanted in "part 2", "2", "last":
        chosen = knn("inspect b.xlsx --json --sheet", wanted)
        assert chosen.json["read_as"]["sheet"] == "Part 2"
        assert (chosen.json["rows"], chosen.err) == (2, "")
    assert "Its sheets are 'Part 1', 'Part 2'" in knn.fails(1, "inspect b.xlsx --sheet 3")
    assert "--sheet does not apply" in knn("inspect iris.csv --sheet 2").err
    save_xlsx("e.xlsx", [], [["c"], [3]])
    assert "is empty. --sheet names another" in knn.fails(1, "inspect e.xlsx")


def test_cells_come_out_as_a_spreadsheet_shows_them(knn):
    rows = [
        ["n", "when", "flag", "clock", "mixed"],
        [3.0, dt.datetime(2024, 5, 1), True, dt.time(9, 30), 7],
        [0, dt.datetime(2024, 5, 1, 13, 5), False, dt.timedelta(hours=26), "#DIV/0!"],
    ]
    save_xlsx("b.xlsx", rows)
    copied = knn("split b.xlsx --no-shuffle --train - --test b.csv")
    assert copied.out.splitlines()[1] == "3,2024-05-01 00:00:00,TRUE,09:30:00,7"
    held_out = Path("b.csv").read_text()
    assert held_out.splitlines()[1] == "0,2024-05-01 13:05:00,FALSE,26:00:00,#DIV/0!"


def test_stored_numbers_keep_their_point_beside_text_with_commas(knn):
    save_xlsx("b.xlsx", [["a", "b"], [1.234, "0,5"], [2.345, "1,5"]])
    found = knn("neighbors --train b.xlsx -k 1 --features a --show a --scale none --decimal ,")
    assert found.column("distance") == ["1,111", "1,111"]


def test_a_workbook_is_held_to_the_rules_of_csv(knn):
    rows = [["a", "b", "y"], *([n, n % 7, "ab"[n % 2]] for n in range(300))]
    save_xlsx("b.xlsx", [["Title"], *rows, ["oops", 1, "a"]])
    assert "b.xlsx, row 303, column 'a': 'oops'" in knn.fails(1, "fit b.xlsx -t y -o m")
    save_xlsx("b.xlsx", [*rows, [44850, 897, "Total"], *rows[1:]])
    assert "row 302, column 'a': '44850' is the total" in knn.fails(1, "fit b.xlsx -t y -o m")
    save_xlsx("b.xlsx", [*rows, [1, 1, "a", 0]])
    assert "302: a cell lies outside" in knn.fails(1, "fit b.xlsx -t y -o m")
    save_xlsx("b.xlsx", [["X1", "X2", "Y"], *rows, *rows])
    assert knn("inspect b.xlsx -t y --json").json["classes"] == {"a": 300, "b": 300}


def test_the_limits_of_a_workbook(knn, monkeypatch):
    with xlsxwriter.Workbook("far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "stray")
    assert "100,000,000 cells" in knn.fails(1, "inspect far.xlsx")
    monkeypatch.setattr(compression, "MAX_UNPACKED_BYTES", 1000)
    assert "over the limit" in knn.fails(1, "inspect far.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap")
def test_a_workbook_too_large_for_the_memory_gets_a_message(folder):
    with xlsxwriter.Workbook("big.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for row in range(6000):
            sheet.write_string(row, 0, "x" * 30_000)

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))

    ran = subprocess.run([COMMAND, "inspect", "big.xlsx"], capture_output=True, preexec_fn=cap)
    assert ran.returncode == 1 and ran.stderr.startswith(b"Error: Out of memory")


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float64()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 3)]
)
def test_a_list_column_is_a_vector(knn, kind):
    vectors = np.random.default_rng(0).normal(size=(30, 3)).round(4).tolist()
    vectors[4] = None
    parquet.write_table(pa.table({"v": pa.array(vectors, kind), "y": list("ab" * 15)}), "v.parquet")
    pd.DataFrame({"v": vectors, "y": list("ab" * 15)}).to_csv("v.csv", index=False)
    command = "neighbors {0} --train {0} -t y -k 3"
    assert knn(command.format("v.parquet")).out == knn(command.format("v.csv")).out
    parquet.write_table(pa.table({"v": [[1.0, 2.0, 3.0], [1.0, 2.0]]}), "q.parquet")
    assert "q.parquet, row 2, column 'v'" in knn.fails(1, "predict q.parquet --train v.csv -t y")


def test_arrows_other_types(knn):
    stamp = dt.datetime(2024, 5, 1, 13, 5, 0, 500_000)
    columns = {
        "big": pa.array([2**62 + 1] * 2),
        "price": [Decimal("1.50")] * 2,
        "flag": [True, None],
        "when": pa.array([stamp, stamp.replace(microsecond=0)], pa.timestamp("ns", "UTC")),
        "tags": [["a"], []],
        "nothing": [None, None],
        "half": np.array([0.5, 1], np.float16),
    }
    parquet.write_table(pa.table(columns), "t.parquet")
    copied = knn("split t.parquet --no-shuffle --train - --test b.csv").out.splitlines()[1]
    assert copied == '4611686018427387905,1.50,True,2024-05-01 13:05:00.500000Z,"[""a""]",,0.5'
    assert Path("b.csv").read_text().endswith("1.50,,2024-05-01 13:05:00Z,[],,1\n")


def test_a_pandas_index_is_an_id(knn):
    table().drop(columns="id").sample(40, random_state=0).to_parquet("t.parquet")
    assert knn("inspect t.parquet --json").json["columns"][-1]["kind"] == "id"


def test_without_pyarrow(knn, monkeypatch):
    table().to_parquet("t.parquet")
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert "pip install pyarrow" in knn.fails(1, "inspect t.parquet")
    assert "pip install pyarrow" in knn.fails(1, "outliers iris.csv -o o.parquet")


def test_a_float32_is_the_decimal_that_prints_it():
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 2**32, 20_000).astype(np.uint32).view(np.float32)
    usual = [
        rng.normal(size=20_000),
        rng.integers(-9999, 9999, 20_000) / 100,
        10.0 ** np.arange(-9, 9),
    ]
    narrow = np.concatenate([anything, *usual, [0, np.inf, np.nan]], dtype=np.float32)
    np.testing.assert_array_equal(as_float64(narrow), [float(str(each)) for each in narrow])


ARFF = "@relation r\n@attribute grade {1,2,3}\n@attribute x real\n@attribute y numeric\n@data\n"


def test_arff_keeps_its_declared_types(knn):
    write("t.arff", ARFF + "".join(f"{n % 3 + 1},{n}.5,{n % 2}\n" for n in range(20)))
    found = knn("inspect t.arff -t y --json").json
    assert [column["kind"] for column in found["columns"]] == ["category", "number", "number"]
    assert found["task"] == "regress"
    assert knn("inspect t.arff -t grade --json").json["task"] == "classify"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF + "{0 1, 2 5}\n", "line 6: this is sparse ARFF"),
        (ARFF + "1,2,3\n% note\n1,2\n", "line 8: 2 cells"),
        (ARFF.replace("real", "relational"), "line 3: '@attribute x relational' is not numeric"),
        (ARFF.removesuffix("@data\n"), "before its @data"),
    ],
)
def test_arff_that_is_refused(knn, content, message):
    assert message in knn.fails(1, "evaluate -t y", write("t.arff", content))
