"""A file as people really save it reads as the clean one does, or gets a message with the cause."""

import bz2
import csv
import gzip
import io
import lzma
import os
import random
import re
import tarfile
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from knn_cli.errors import KnnError
from knn_cli.files.formats import open_source
from knn_cli.files.read.csv import reader, text_stream
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Reading
from tests.conftest import write

CLEAN = "size,price,town\n1.5,1200,Köln\n-2.25,35000,Zürich\n,950,Köln\n4,1234567,Zürich\n"
EXPECTED = {
    "size": [1.5, -2.25, None, 4],
    "price": [1200, 35000, 950, 1234567],
    "town": ["Köln", "Zürich", "Köln", "Zürich"],
}
HALVES = CLEAN.encode()[:40], CLEAN.encode()[40:]
GAPS = [
    "NA",
    "n/a",
    "NaN",
    "NULL",
    "?",
    "#N/A",
    "-",
    ".",
    "***",
    " ",
    '""',
    "\\N",
    "#NULL!",
    "<NA>",
]
GAPS += ["n.a.", "--", ":", "None", "-nan", "#VALUE!", "..", "-9999", "-999.0"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(folder):
    def read(content, want=ColumnRequest(), **flags):  # noqa: B008
        with open_source(write("file", content), Reading(**flags)) as source:
            table, _ = source.read(dict.fromkeys(source.names.all, want))
        table.check()
        read.notes = " ".join(source.notes)
        return {name: cells(column) for name, column in table.columns.items()}

    return read


def cells(column):
    if column.numbers is not None:
        return [None if np.isnan(number) else number for number in column.numbers.tolist()]
    return [None if code < 0 else column.values[code] for code in column.codes]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return file.getvalue()


def tarred(mode):
    file, entry = io.BytesIO(), tarfile.TarInfo("a.csv")
    entry.size = len(CLEAN.encode())
    with tarfile.open(fileobj=file, mode=mode) as archive:
        archive.addfile(entry, io.BytesIO(CLEAN.encode()))
    return file.getvalue()


def in_two_parts(part):
    top, *rows = CLEAN.splitlines(keepends=True)
    return part(top + "".join(rows[:2])) + part(top + "".join(rows[2:]))


def prices(form):
    return re.sub(r"(?<=,)\d{3,}(?=,)", lambda match: f'"{form(int(match[0]))}"', CLEAN)


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "runs of spaces": CLEAN.replace("\n,", "\nNA,").replace(",", "   "),
    "spaces and a tab": re.sub(r",(\w+)\n", '\t"\\1"\n', CLEAN.replace("\n,", "\n?,")).replace(
        ",", "  "
    ),
    "spaces with decimal commas": EUROPEAN.replace("\n;", "\nNA;").replace(";", " "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces around cells": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces around quotes": re.sub(r"[^,\n]+", r' "\g<0>" ', CLEAN),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR with quotes": CLEAN.replace("\n", "\r").replace("Köln", '"Köln"'),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("h\n", "h\r", 1),
    "no final newline": CLEAN.rstrip(),
    "decimal comma": EUROPEAN,
    "quoted decimal comma": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands": prices("{:,}".format),
    "thousands by spaces": prices(lambda n: f"{n:,}".replace(",", "\u202f")),
    "thousands by apostrophes": prices(lambda n: f"{n:,}".replace(",", "'")),
    "thousands by points": EUROPEAN.replace("1200", "1.200")
    .replace("35000", "35.000")
    .replace("1234567", "1.234.567"),
    "Indian grouping": CLEAN.replace("1234567", '"12,34,567"'),
    "dollars": prices("${:,.2f}".format),
    "euros": prices("{} €".format),
    "per cent": prices("{}%".format),
    "accounting minus": CLEAN.replace("-2.25", "(2.25)"),
    "typographic minus": CLEAN.replace("-", "−"),
    "full-width digits": CLEAN.replace("1.5", "１．５"),
    "exponents": CLEAN.replace("35000", "3.5E+04"),
    "title": "Prices by town\n" + CLEAN,
    "title with a comma": "Exported on Monday, 3 May\n\n" + CLEAN,
    "padded titles": "Prices,,\nExported:,,\n,,\n" + CLEAN,
    "comments": "# one, two, three, four\n# five\n" + CLEAN,
    "many titles": "a line of prose\n" * 9 + CLEAN,
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n", 2) + "\n\n",
    "bare separators": CLEAN.replace("\n", "\n,,\n", 2) + ',,\n"","",""\n',
    "empty last column": CLEAN.replace("\n", ",\n"),
    "empty last cell in rows only": CLEAN.replace("\n", ",\n").replace("town,", "town"),
    "empty last cell in the header only": CLEAN.replace("town", "town,"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "xz in padded streams": b"\0\0\0\0".join([*map(lzma.compress, HALVES), b"\0" * 70_000]),
    "bzip2 in streams": b"".join(map(bz2.compress, HALVES)),
    "gzip in padded streams": b"\0\0".join(map(gzip.compress, HALVES)),
    "dashes under the header": CLEAN.replace("town\n", "town\n-,-,-\n"),
    "a line under the header": CLEAN.replace(",", "|").replace("town\n", "town\n----+-----+----\n"),
    "a trailing comma on some rows": CLEAN.replace("Zürich\n", "Zürich,\n"),
    "trailing commas on one row": CLEAN.replace("Köln\n", "Köln,,\n", 1),
    "a comment below": CLEAN + "\n# exported by the lab\n#done\n",
    "a comment as wide as the table": CLEAN + "# exported, by, us\n",
    "a comment among the rows": CLEAN.replace("\n4", "\n# second batch\n4"),
    "a count of rows": CLEAN + "(4 rows)\n",
    "a padded count of rows": CLEAN + "(4 rows affected),,\n",
    "a source below": CLEAN + "\nSource: the council\n",
    "Ctrl-Z on its own line": CLEAN + "\x1a",
    "Ctrl-Z after the last cell": CLEAN.rstrip() + "\x1a",
    "joined parts": in_two_parts(str),
    "joined parts with titles": in_two_parts("Prices by town\n{}(2 rows)\n".format),
    "joined parts with BOMs": in_two_parts(lambda text: text.encode("utf-8-sig")),
    "joined quoted parts with BOMs": in_two_parts(
        lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text).encode("utf-8-sig")
    ),
    "codes above the names": "X1,X2,Y\n" + CLEAN,
    "a group above the names": "size,Sale,\n" + CLEAN.removeprefix("size"),
    "SurveyMonkey": CLEAN.replace("town\n", "town\n,Open-Ended Response,Response\n"),
    "Qualtrics": CLEAN.replace(
        "town\n",
        "town\nHow big?,Cost?,Where?\n" + ",".join(['"{""ImportId"":""QID1""}"'] * 3) + "\n",
    ),
    "zip": zipped({"data/a.csv": CLEAN, "__MACOSX/data/._a.csv": "x"}),
    **{f"{gap} for a gap": CLEAN.replace("\n,", f"\n{gap},") for gap in GAPS},
}


@pytest.mark.parametrize("form", SAME)
def test_reads_as_the_clean_file(read, form):
    assert read(SAME[form]) == EXPECTED


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("title", "1 title line"),
        ("joined parts", "repeats its header at line 4"),
        ("a count of rows", "remark at line 6, '(4 rows)'"),
        ("Qualtrics", "3 header rows"),
        ("UTF-16", "UTF-16"),
        ("Windows-1252", "1252, which gives cells such as 'Köln'"),
        ("-9999 for a gap", "took -9999 for a missing value in 'size'"),
    ],
)
def test_notes(read, form, note):
    read(SAME[form])
    assert note in read.notes


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1.5,2,a\n3,4,b\n", {"1": [1.5, 3], "2": [2, 4], "3": ["a", "b"]}),
        ("1,5;2,5\n3,5;4\n", {"1": [1.5, 3.5], "2": [2.5, 4]}),
        ("y,n\nn,n\ny,y\n", {"1": ["y", "n", "y"], "2": ["n", "n", "y"]}),
        ("?,2\n3,4\n5,6\n", {"1": [None, 3, 5], "2": [2, 4, 6]}),
        ("0,1\n0,1\n1,0\n", {"1": [0, 0, 1], "2": [1, 1, 0]}),
        ("0,1,a\n2,3,b\n", {"1": [0, 2], "2": [1, 3], "3": ["a", "b"]}),
        ("|A title\n1,2,a\n3,4,b\n", {"1": [1, 3], "2": [2, 4], "3": ["a", "b"]}),
        ("0,1,2\n7,8,9\n", {"0": [7], "1": [8], "2": [9]}),
        (
            "color,shape\nred,round\nred,flat\n",
            {"color": ["red", "red"], "shape": ["round", "flat"]},
        ),
        ("x\n1,5\n2\n3,25\n", {"x": [1.5, 2, 3.25]}),
        ("name\nAda Byron\nAlan Turing\n", {"name": ["Ada Byron", "Alan Turing"]}),
        ('"","a"\n"r1",5\n"r2",6\n', {"1": ["r1", "r2"], "a": [5, 6]}),
        ('"a" "b"\n"r1" 5 6\n"r2" 7 8\n', {"1": ["r1", "r2"], "a": [5, 7], "b": [6, 8]}),
        ("a,b\nNone,TRUE\nx,FALSE\n", {"a": ["None", "x"], "b": ["TRUE", "FALSE"]}),
        ("n,y\n0,1\n1,1\n2,1\n3+,1\n", {"n": ["0", "1", "2", "3+"], "y": [1, 1, 1, 1]}),
        ('a,b\n1,"x,\r\n""y"""\n2,5" pipe\n', {"a": [1, 2], "b": ['x,\r\n"y"', '5" pipe']}),
        ("a;b\n1,234;0,5\n2,345;1\n", {"a": [1.234, 2.345], "b": [0.5, 1]}),
        ("a\tb\n1.200\t0,5\n950\t1\n", {"a": [1200, 950], "b": [0.5, 1]}),
        ('a,b\n1.200,"0,5"\n950,1\n', {"a": [1200, 950], "b": [0.5, 1]}),
        ("a\tb\n1.234\t7\n5.678\t8\n", {"a": [1.234, 5.678], "b": [7, 8]}),
        ("a;b\n1.200;0,5\n950;1\n", {"a": [1200, 950], "b": [0.5, 1]}),
        ("geo\t2010\t2011\nCA\t65\t66\n", {"geo": ["CA"], "2010": [65], "2011": [66]}),
        ("a,2010,2011\nb,2012,2014\n", {"1": ["a", "b"], "2": [2010, 2012], "3": [2011, 2014]}),
        ("geo,2020-01-01\nCA,5\nCB,6\n", {"geo": ["CA", "CB"], "2020-01-01": [5, 6]}),
        ("c,n\nNA,1\nEU,NA\n,2\n", {"c": ["NA", "EU", None], "n": [1, None, 2]}),
        ("c,n\nNA,1\nEurope,2\n", {"c": [None, "Europe"], "n": [1, 2]}),
        ("zip,n\n90210,01\n01001,2\n", {"zip": ["90210", "01001"], "n": [1, 2]}),
        ('a,b\n"5\\" long, zinc",1\n"6\\"",2\n', {"a": ['5" long, zinc', '6"'], "b": [1, 2]}),
        ('a,b\n"5\\", zinc",1\n"x\n\\"y\\"",2\n', {"a": ['5", zinc', 'x\n"y"'], "b": [1, 2]}),
        ('a,b\n"C:\\temp\\",1\n"x\\""y",2\n', {"a": ["C:\\temp\\", 'x\\"y'], "b": [1, 2]}),
        (
            "a,b\nhello,1\n#Monday blues,\n# 1,2\n",
            {"a": ["hello", "#Monday blues", "# 1"], "b": [1, None, 2]},
        ),
        ("x1,x2\nred,1\nblue,2\n", {"x1": ["red", "blue"], "x2": [1, 2]}),
        ("t\n-999\n-1200\n300\n", {"t": [-999, -1200, 300]}),
        ("a,b\n0.1234567890123456789,1e-320\n", {"a": [0.12345678901234568], "b": [1e-320]}),
    ],
)
def test_small_files(read, content, expected):
    assert read(content) == expected


def test_rising_numbers_beside_a_name_are_a_header(read):
    rows = "".join(f"{9 - n % 7},{n % 3},{n % 5},{'ab'[n % 2]}\n" for n in range(20))
    assert list(read("400,410,420,kind\n" + rows)) == ["400", "410", "420", "kind"]


ROWS = "".join(f"{n}.5,{n % 7},kind{'ab'[n % 2]}\n" for n in range(300))
HEADER = "a,b,c\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + ROWS + "oops,1,kinda\n", "line 302, column 'a': 'oops' is not a number"),
        (HEADER + ROWS + "inf,1,kinda\n", "line 302, column 'a': 'inf'"),
        (HEADER + ROWS + "1e999,1,kinda\n", "line 302, column 'a': '1e999'"),
        (HEADER + ROWS + "1_0,1,kinda\n", "line 302, column 'a': '1_0'"),
        (HEADER + ROWS + "TRUE,1,kinda\n", "line 302, column 'a': 'TRUE'"),
        (HEADER + ROWS + "1,#DIV/0!,kinda\n", "line 302, column 'b': '#DIV/0!'"),
        (
            HEADER + ROWS + '"1,5",1,kinda\n',
            "line 302, column 'a': '1,5' has another unit or decimal",
        ),
        (HEADER + ROWS + "5%,1,kinda\n", "line 302, column 'a': '5%'"),
        (HEADER + ROWS + "1,about 4,kinda\n", "line 302, column 'b': 'about 4'"),
        (HEADER + "cm,kg,\n" + ROWS, "line 2, column 'a': 'cm'"),
        ("oops,1,2,kinda\n" + ROWS.replace("kind", "2,kind"), "line 1, column '1': 'oops'"),
        (HEADER + ROWS + "45000,897,Total\n", "line 302, column 'a': '45000' is the total"),
        (HEADER + ROWS + "45000,897,\n", "line 302, column 'a': '45000' is the total"),
        (HEADER + "45000,897,Total\n" + ROWS, "line 2, column 'a': '45000' is the total"),
        (HEADER + "45000,897,\n" + ROWS, "line 2, column 'a': '45000' is the total"),
        (HEADER + ROWS + "45000,897,Subtotal\n" + ROWS, "line 302, column 'a': '45000' is the"),
        (HEADER + ROWS + "90000,1794,TOTAL:\n" + ROWS, "line 302, column 'a': '90000' is the"),
        (HEADER + (ROWS + "45000,897,Sum\n") * 3, "line 302, column 'a': '45000' is the total"),
        (HEADER + ROWS + "unknown,1,kinda\n" * 60, "line 302, column 'a': 'unknown' is not a"),
        (HEADER + "1,2,\n" + ROWS + "1,2,Smith,\n", "line 303: 4 cells"),
        (HEADER + ROWS + "#12,3\n", "line 302: 2 cells"),
        (HEADER + "len,wt,kind\n" + ROWS, "'len' is not a number.*--skip-rows"),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "JSON lines, .*read_json"),
        ('[\n  {"a": 1}\n]', "JSON, .*read_json"),
        (b"\x28\xb5\x2f\xfd" + bytes(40), "zstd, .*zstd -dc"),
        (tarred("w:gz"), "a tar archive, .*tar -xOf"),
        (tarred("w"), "a tar archive"),
        ("<html><table><tr><td>1", "HTML"),
        (gzip.compress(zipped({"xl/workbook.xml": ""})), "damaged, or is not a workbook"),
        (HEADER + ROWS + "1,2,3,4\n", "line 302: 4 cells where the table has 3 columns"),
        (HEADER + ROWS + "1,2\n1,2,3,4\n", "line 302: 2 cells"),
        (HEADER + '1,2,"x\ny"\n\n1,2\n' + ROWS, "line 5: 2 cells"),
        ("1,2\n" + ROWS, "line 2: 3 cells"),
        (HEADER + ROWS.replace("\n", ",9\n"), "line 2: 4 cells"),
        (HEADER + '1,2,"open\n' + ROWS, "line 2: a quote opens"),
        (HEADER + '1,2,"open\n3,4,"shut"\n' + ROWS, "line 2: a quote opens"),
        ('a,b\n"1,234",1\n"5,678",2\n', "line 2, column 'a': '1,234' is ambiguous.*--decimal"),
        ("a;b\n1.200;x\n950;y\n", "line 2, column 'a': '1.200' is ambiguous"),
        ("a,b,a\n1,2,3\n", "2 columns named 'a'"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "a header but no rows"),
        (
            zipped({"[Content_Types].xml": "<x/>", "xl/workbook.xml": ""}),
            "damaged, or is not a workbook",
        ),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "must hold one file"),
        (bytes(range(256)) * 9, "binary"),
        (gzip.compress((HEADER + ROWS).encode())[:-30], "truncated or damaged"),
        (lzma.compress((HEADER + ROWS).encode())[:-30], "truncated or damaged"),
        *(
            (pack(HALVES[0]) + damage(pack(HALVES[1])), "truncated or damaged")
            for pack in (gzip.compress, bz2.compress, lzma.compress)
            for damage in (lambda data: b"?" + data[1:], lambda data: data[:3])
        ),
        (CLEAN.encode() + b"5,5,K\xf6ln\n", "line 6: the text is not valid utf-8"),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals(read, content, message):
    with pytest.raises(KnnError, match=message):
        read(content)


def test_a_repeated_header_over_categories(knn):
    write("t.csv", "u,v\nx,y\nx,z\nu,v\nx,y\n")
    assert knn("inspect t.csv -t v --json").json["classes"] == {"y": 2, "z": 1}


@pytest.mark.parametrize("size", [37, 101, 1 << 20])
def test_backslashes_that_start_late_and_cross_batches(read, monkeypatch, size):
    monkeypatch.setattr(reader, "BATCH_BYTES", size)
    monkeypatch.setattr(reader, "BATCH_BYTES_PER_COLUMN", 1)
    cells = ["plain"] * 300 + ['a "b", c', 'two\n"lines"\nhere', '"'] * 30
    text = "".join('"{}",1\n'.format(cell.replace('"', '\\"')) for cell in cells)
    assert read("name,n\n" + text)["name"] == cells


SURVEY = "Id,Rank these,,Rate these,,Smoke?\n,Cat,Dog,Cat,Frog,Response\n"
QUALTRICS = 'Q1,Q2\nAge?,Again?\n"{""ImportId"":""1""}","{""ImportId"":""2""}"\n'


@pytest.mark.parametrize(
    ("header", "flags", "names"),
    [
        (",X1,Y\nID,age,late\n", ["-t", "late"], ["ID", "age", "late"]),
        (",X1,Y\nID,age,late\n", ["-t", "Y"], ["ID", "X1", "Y"]),
        (",X1,Y\nID,age,late\n", ["-t", "late", "--features", "X1"], ["ID", "X1", "late"]),
        ("Years,Paid\nage,late\n", ["-t", "late"], ["age", "late"]),
        (QUALTRICS, [], ["Q1", "Q2"]),
        (QUALTRICS, ["-t", "Again?"], ["Age?", "Again?"]),
        (SURVEY, ["-t", "Smoke?"], ["Id", "Rank these - Cat", "Dog", "Rate these - Cat", "Frog", "Smoke?"]),
    ],
)  # fmt: skip
def test_the_names_of_several_header_rows(knn, header, flags, names):
    rows = [[*(n * 7 % 11 + c for c in range(len(names) - 1)), "ab"[n % 2]] for n in range(12)]
    write("t.csv", header + "".join(",".join(map(str, row)) + "\n" for row in rows))
    found = knn("inspect t.csv --json", *flags).json
    assert ([column["name"] for column in found["columns"]], found["rows"]) == (names, 12)
    knn("split t.csv --train a.csv --test b.csv", *flags)
    assert Path("a.csv").read_text().startswith(header)
    if flags:
        predicted = knn("predict b.csv --train a.csv -k 1", *flags)
        assert list(predicted.rows()[0]) == [*names, "prediction", "confidence"]


def test_a_bad_byte_after_the_head_names_its_line(read, monkeypatch):
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 1000)
    with pytest.raises(KnnError, match=r"line 302: .*--encoding"):
        read((HEADER + ROWS).encode() + b"1,2,caf\xe9\n")


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("a:b\n1:2\n", {"delimiter": ":"}, {"a": [1], "b": [2]}),
        ('a\n"1,234"\n', {"decimal": "."}, {"a": [1234]}),
        ('a\n"1,234"\n', {"decimal": ","}, {"a": [1.234]}),
        ("a,b\n1,東京\n".encode("shift_jis"), {"encoding": "shift_jis"}, {"a": [1], "b": ["東京"]}),
        ("7,8\n1,2\n", {"header": True}, {"7": [1], "8": [2]}),
        ("p,q\nr,s\n", {"header": False}, {"1": ["p", "r"], "2": ["q", "s"]}),
        ("1,2\n", {"names": ("a", "b")}, {"a": [1], "b": [2]}),
        ("p,q\n1,2\n", {"names": ("a", "b")}, {"a": [1], "b": [2]}),
        ('9,"9\n\na,b\n1,2\n', {"skip_rows": 2}, {"a": [1], "b": [2]}),
        ("a,b\n-999.0,x\n1,Gone\n", {"na": ("-999", "gone")}, {"a": [None, 1], "b": ["x", None]}),
        ("a,b\n1,NA\n,EU\n", {"no_default_na": True}, {"a": [1, None], "b": ["NA", "EU"]}),
    ],
)
def test_reading_flags(read, content, flags, expected):
    assert read(content, **flags) == expected


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-01-31", "2024-02-01T12:00:00Z"),
        ("2024-01-31", "2024-02-01 12:00"),
        ("31/01/2024", "1/2/2024 12:00"),
        ("1/31/24", "2/1/24 12:00 PM"),
        ("31.01.2024", "1 Feb 2024 13:00+01:00"),
    ],
)
def test_dates_count_in_days(read, dates):
    assert read("day,n\n{},1\n{},2\n".format(*dates), ColumnRequest("measure"))["day"] == [
        19753,
        19754.5,
    ]


@pytest.mark.parametrize("date", ["2023-02-29", "2024-13-01", "2024-01-01T24:00"])
def test_a_date_that_never_was_is_refused(read, date):
    with pytest.raises(KnnError, match=f"line 3, column 'day': '{date}' is not a date"):
        read(f"day\n2024-01-31\n{date}\n", ColumnRequest("date"))


def test_an_ambiguous_date_is_refused(read):
    with pytest.raises(KnnError, match="'01/02/2024' is ambiguous"):
        read("day,n\n01/02/2024,1\n03/04/2024,2\n", ColumnRequest("measure"))


@pytest.mark.parametrize("seed", range(80))
def test_a_random_table_in_a_random_dialect_reads_back(read, monkeypatch, seed):
    rng = random.Random(seed)
    delimiter, mark = rng.choice([",", ";", "\t", "|"]), rng.choice(".,")
    words = ["red", "two words", 'say "hi"', "a,b;c|d", "line\nbreak", "é€", "None"]
    makers = [
        lambda: float(rng.randrange(-50, 5000)),
        lambda: rng.uniform(-1, 1) * 10 ** rng.randrange(-3, 6),
        lambda: rng.choice(words),
    ]
    kinds, n_rows = makers + rng.choices(makers, k=rng.randrange(4)), rng.randrange(5, 400)
    table = {
        f"column {name}": [
            make() if row < 3 or rng.random() > 0.1 or name == "a" else None
            for row in range(n_rows)
        ]
        for name, make in zip("abcdefg", kinds)
    }
    gap, file = rng.choice(["", "NA", "?"]), io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\r\n")
    writer.writerow(table)
    for row in zip(*table.values()):
        writer.writerow(
            gap if c is None else c if isinstance(c, str) else repr(c).replace(".", mark)
            for c in row
        )
    text = file.getvalue().replace("\r\n", rng.choice(["\n", "\r\n", "\r"]))
    data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    # Small pieces put the ends of batches inside quotes, line ends and characters.
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 3001)
    monkeypatch.setattr(reader, "BATCH_BYTES", rng.choice([101, 1001]))
    monkeypatch.setattr(reader, "BATCH_BYTES_PER_COLUMN", 1)
    assert read(rng.choice([bytes, gzip.compress])(data)) == table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"a,b\n1," + b"x" * (17 << 20) + b"\n", "line 2: .* 16 MB"),
        (lambda: b'a,b\n1,2\n1,"' + (b"x" * 999 + b"\n") * 18_000, "line 3: .* 16 MB"),
        (lambda: gzip.compress(b"x" * (40 << 20), 1), "line 1: .* 16 MB"),
        (lambda: b"1," * 100_000 + b"1\n", "100,000 columns"),
    ],
)
def test_limits(read, content, message):
    with pytest.raises(KnnError, match=message):
        read(content())


def test_total_may_be_an_ordinary_value(read):
    rng = random.Random(0)
    rows = [f"{rng.randrange(1, 4)},{rng.choice(['Total', 'Part', 'Part'])}\n" for _ in range(400)]
    assert len(read("n,loss\n" + "".join(rows))["n"]) == 400


def test_leading_zeros_count_wherever_they_first_appear(read):
    assert read("zip,n\n" + "90210,1\n" * 500 + "01001,2\n")["zip"][-2:] == ["90210", "01001"]


def test_a_late_cell_settles_the_mark_of_a_whole_file(read):
    table = read("a;b\n" + "7;1\n" * 300 + "1.200;2\n950;2,5\n")
    assert (table["a"][-2:], table["b"][-1]) == ([1200, 950], 2.5)
    with pytest.raises(KnnError, match=r"line 302, column 'a': '1\.200' is ambiguous"):
        read("a;b\n" + "7;1\n" * 300 + "1.200;2\n950;2\n")


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("cp949", ["서울", "부산"]),
        ("cp1251", ["Москва", "Казань"]),
        ("cp932", ["東京", "大阪"]),
        ("gbk", ["吴江", "温江", "北京"]),
        ("big5", ["台北", "高雄"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp1254", ["İstanbul", "Muğla", "Eskişehir"]),
        ("cp1252", ["Málaga", "Logroño", "A Coruña", "Peña"]),
        ("cp1252", ["città", "Forlì", "più"]),
        ("cp1252", ["Tromsø", "Århus", "Næstved"]),
        ("cp1252", ["café", "tea"]),
        *(("cp1252", [form.format(n) for n in range(300)]) for form in ["ab £{}", "{} €/kg", "{}°C", "{} µg", "{} m²"]),
    ],
    ids=lambda value: value if isinstance(value, str) else ascii(value[0]),
)  # fmt: skip
def test_legacy_encodings(read, encoding, cells):
    text = "x,name\n" + "".join(f"{n}.5,{cell}\n" for n, cell in enumerate(cells * 20))
    assert read(text.encode(encoding), ColumnRequest("text"))["name"] == cells * 20
    assert f"cells such as '{cells[0]}'" in read.notes


def test_a_pipe_whose_first_write_is_short(knn):
    def dribble(data):
        with open("pipe", "wb", buffering=0) as pipe:
            for part in data[:2], data[2:5], data[5:]:
                pipe.write(part)
                time.sleep(0.05)

    os.mkfifo("pipe")
    knn("fit iris.csv -t species -o m")
    for data in Path("m").read_bytes(), lzma.compress(Path("iris.csv").read_bytes()):
        (writer := threading.Thread(target=dribble, args=(data,))).start()
        assert knn("inspect pipe --json").json["rows"] == 150
        writer.join()
