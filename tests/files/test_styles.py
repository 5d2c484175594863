"""A cell is read one way: by its file's first rows, or else as the training file was written."""

import random
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from knn_cli import KnnError, load_model
from knn_cli.files.formats import open_source
from knn_cli.files.read.csv import reader, text_stream
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Reading
from knn_cli.runtime.workers import threads
from knn_cli.table.column import Style
from tests.conftest import write

HOUSES = "price;area;y\n1.200;50,5;mid\n950;40,5;mid\n2;10,5;low\n25.000;90,5;high\n"


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 2000)
    monkeypatch.setattr(reader, "BATCH_BYTES", 1500)
    monkeypatch.setattr(reader, "BATCH_BYTES_PER_COLUMN", 1)


def fit(knn, content, *flags):
    knn("fit -t y -k 1 --scale none -o m", write("t.csv", content), *flags)


def predicted(knn, content, *flags, delimiter=","):
    return knn("predict -m m", write("q.csv", content), *flags).column("prediction", str, delimiter)


@pytest.mark.parametrize("below", ["", "950;40,5\n"])
def test_a_model_remembers_its_decimal_mark(knn, below):
    fit(knn, HOUSES)
    assert predicted(knn, "price;area\n25.000;12\n" + below, delimiter=";")[0] == "high"
    assert knn("predict -m m --row price=25.000,area=12").column("prediction") == ["high"]
    frame = pd.DataFrame({"price": ["25.000"], "area": [12]})
    assert load_model("m").predict(frame)["prediction"].tolist() == ["high"]


def test_a_files_own_first_rows_outrank_the_model(knn):
    fit(knn, HOUSES)
    assert predicted(knn, "price,area\n25.000,12.5\n") == ["low"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_late_cell_that_fits_or_contradicts(knn, small_batches, jobs):
    fit(knn, HOUSES)
    rows = "price;area\n" + "25.000;12\n" * 300 + "{};12\n" + "25.000;12\n" * 3000
    found = predicted(knn, rows.format("1.200,50"), "-j", jobs, delimiter=";")
    assert found == ["high"] * 300 + ["mid"] + ["high"] * 3000
    write("q.csv", rows.format("1,200.50"))
    message = knn.fails(1, f"predict q.csv -m m -j {jobs} -o out.csv")
    assert "line 302, column 'price'" in message and "the mark is a comma" in message


def test_one_order_of_day_and_month_holds_for_the_whole_file(knn, small_batches):
    fit(
        knn,
        "day,y\n01/13/2024,jan\n01/02/2024,jan\n02/14/2024,feb\n02/01/2024,feb\n",
        "--features",
        "day",
    )
    assert set(predicted(knn, "day\n13/02/2024\n" + "01/02/2024\n" * 3000)) == {"feb"}
    assert set(predicted(knn, "day\n" + "01/02/2024\n" * 3000)) == {"jan"}
    write("q.csv", "day\n" + "01/02/2024\n" * 3000 + "13/02/2024\n")
    assert "line 3002" in (message := knn.fails(1, "predict q.csv -m m -o out.csv"))
    assert "does not put the month first" in message


def test_later_rows_settle_what_neither_the_first_nor_the_model_do(knn, small_batches):
    fit(knn, "day,y\n2024-01-02,jan\n2024-02-01,feb\n", "--features", "day")
    assert set(predicted(knn, "day\n" + "01/02/2024\n" * 3000 + "13/02/2024\n")) == {"feb"}


@pytest.mark.parametrize(
    ("trained", "asked", "message"),
    [
        ("{}%", "0.85", "has no % sign, but the training file has percentages"),
        ("0.{}", "85%", "is a percentage, but the training file has no % signs"),
        ("${}", "€85", "is in another currency than the training file, which has $"),
    ],
)
def test_another_unit_than_trainings_is_refused(knn, trained, asked, message):
    fit(knn, f"rate,y\n{trained.format(5)},low\n{trained.format(90)},high\n")
    assert predicted(knn, f"rate\n{trained.format(85)}\n") == ["high"]
    assert message in knn.fails(1, "predict -m m", write("q.csv", f"rate\n{asked}\n"))
    with pytest.raises(KnnError, match=message[:20]):
        load_model("m").predict(pd.read_csv("q.csv"))


def test_impute_writes_the_mark_that_late_rows_prove(knn):
    rows = "".join(f"{n};{1000 + 7 * n}\n" for n in range(250))
    write("t.csv", f"a;b\n{rows}1,5;30\n;31\n2,25;32\n")
    assert knn("impute t.csv -k 2").out.endswith("\n1,875;31\n2,25;32\n")


def test_impute_writes_the_training_files_per_cent_sign(knn):
    write("t.csv", "x,rate\n1,10%\n9,90%\n")
    assert knn("impute --train t.csv -k 1", write("q.csv", "x,rate\n8,\n")).out == "x,rate\n8,90%\n"


def test_a_code_that_is_far_from_the_training_rows_is_missing_in_queries(knn):
    fit(knn, "t,u,y\n10,1,cold\n20,1,mild\n30,1,warm\n")
    assert predicted(knn, "t,u\n-9999,1\n") == ["mild"]
    assert "took -9999 for a missing value in 't'" in knn("predict q.csv -m m").err
    assert predicted(knn, "t,u\n-9999,1\n", "--no-default-na") == ["cold"]


def test_na_stays_a_value_in_a_query_of_nothing_else(knn):
    fit(knn, "c,x,y\nNA,1,america\nEU,1,europe\n,1,unknown\n")
    assert predicted(knn, "c,x\nNA,1\n") == ["america"]


def messy_file(rng):
    """(text, requests, the cells that it means, or None if a change was made part of the way down)."""
    delimiter, mark = rng.choice(",;\t"), rng.choice(".,")
    order, unit = rng.choice(["day_first", "month_first"]), rng.choice(["", "", "%"])
    n_rows, n_plain = rng.randrange(1, 700), rng.choice([0, 0, 150, 320])

    def number(row, mark=mark):
        value = rng.randrange(1, 900) if row < n_plain else rng.randrange(1, 400_000) / 4
        text = f"{value:,}" if grouped else str(value)
        return value, text.translate(str.maketrans(".,", ".," if mark == "." else ",.")) + unit

    def day(row, order=order):
        found = date(2024, rng.randint(1, 12), 1) + timedelta(
            rng.randrange(12 if row < n_plain else 28)
        )
        text = found.strftime("%d/%m/%Y" if order == "day_first" else "%m/%d/%Y")
        return (found - date(1970, 1, 1)).days, text

    def word(_):
        return (rng.choice(["red", 'a "b"', "x,y;z", "two\nlines", "é"]),) * 2

    def quoted(text):
        must = any(letter in text for letter in f'{delimiter}"\n') or rng.random() < 0.05
        return '"' + text.replace('"', '""') + '"' if must else text

    grouped, gap = rng.random() < 0.3, rng.choice(["", "NA", "?"])
    makers = {"n": number, "m": number, "d": day, "w": word}
    rows = [
        [
            make(row) if name == "w" or rng.random() > 0.05 else (None, gap)
            for name, make in makers.items()
        ]
        for row in range(n_rows)
    ]
    meant = {name: [row[place][0] for row in rows] for place, name in enumerate(makers)}
    lines = [[quoted(text) for _, text in row] for row in rows]
    changes = [
        lambda: (0, quoted(number(999, ".,".replace(mark, ""))[1])),
        lambda: (2, day(999, "day_first" if order == "month_first" else "month_first")[1]),
        lambda: (rng.randrange(3), rng.choice(["oops", "1.250", "5%", "-9999", "\\N"])),
        lambda: (3, rng.choice(['"open', f"a{delimiter}b", "Total", "\0"])),
    ]
    for _ in range(rng.choice([0, 0, 1, 2, 3])):
        place, text = rng.choice(changes)()
        lines[rng.randrange(min(250, n_rows - 1), n_rows)][place], meant = text, None
    known = rng.random() < 0.6
    numbers = ColumnRequest(
        "number", training=Style(mark if known else None, unit, missing_codes=[-9999.0])
    )
    dates = ColumnRequest("date", training=Style(date_order=order if known else ""))
    requests = {
        "n": numbers,
        "m": numbers,
        "d": dates,
        "w": ColumnRequest("text", training=Style()),
    }
    text = "".join(delimiter.join(line) + "\n" for line in [list(makers), *lines])
    return text, requests, meant if known else None


def outcome(requests, max_rows):
    """The cells, or the error. Without `max_rows` the file is read whole."""

    def cells(column):
        if column.numbers is None:
            return [column.text_of(row) or None for row in range(len(column.codes))]
        return [None if np.isnan(number) else number for number in column.numbers.tolist()]

    try:
        with open_source("file", Reading()) as source:
            source.settle(requests)
            if max_rows:
                tables = list(source.stream(requests, lambda _, table: table, 0, max_rows, ""))
            else:
                tables = [source.read(requests)[0]]
    except KnnError as error:
        return str(error)
    return {name: [cell for table in tables for cell in cells(table[name])] for name in requests}


@pytest.mark.parametrize("seed", range(120))
def test_whole_or_streamed_a_file_gives_the_same_cells_or_the_same_error(folder, monkeypatch, seed):
    rng = random.Random(seed)
    text, requests, meant = messy_file(rng)
    write("file", text)
    whole = outcome(requests, None)
    assert meant is None or whole == meant
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 100)
    monkeypatch.setattr(reader, "BATCH_BYTES_PER_COLUMN", 1)
    for max_rows in None, 37, 10**6:
        monkeypatch.setattr(reader, "BATCH_BYTES", rng.choice([300, 1501, 7000]))
        with threads(rng.choice([1, 2, 4])):
            assert outcome(requests, max_rows) == whole
