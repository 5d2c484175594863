"""Durations, times of day, months and short dates, as people write them."""

from datetime import date

import pandas as pd
import pytest

from knn_cli.files.formats import open_source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Reading
from tests.conftest import write

pytestmark = pytest.mark.usefixtures("folder")


def read(cells):
    write("t.csv", [("n", "v"), *enumerate(cells.split("|"))])
    with open_source("t.csv", Reading()) as source:
        return source.read({"v": ColumnRequest("measure")})[0]["v"]


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        ("00:17:07|1:02:03|30:00:00", [1027, 3723, 108000]),
        ("9:15 PM|12:05 am|08:30", [76500, 300, 30600]),
        ("3:05.2|2:59.9", [185.2, 179.9]),
        ("59:10|1:02:03", [3550, 3723]),
        ("15:07|59:07", [907, 3547]),
        ("0 days 01:30:00|-1 days +23:50:00|-0:10:00", [5400, -600, -600]),
    ],
)
def test_a_duration_is_seconds(cells, seconds):
    assert read(cells).floats.tolist() == seconds


def test_a_bare_number_among_durations_is_a_problem():
    assert "'17' is not a time like the rest" in read("|".join(["0:16:00"] * 20 + ["17"])).problem


def test_a_duration_as_a_target_and_in_a_query(knn):
    write("t.csv", "km,time\n3,00:16:00\n4,00:21:30\n5,00:27:00\n")
    assert knn("predict --train t.csv -t time -k 1 --row km=4").column("prediction") == ["1290"]
    knn("fit t.csv -t km --task regress -k 1 -o m.knn")
    found = knn("predict -m m.knn --row time=0:26:00 --row time=1000 --row time=21:00")
    assert found.column("prediction") == ["5", "3", "4"]


def test_a_time_of_day_has_an_hour(knn):
    write("t.csv", "start,y\n00:10,night\n12:00,day\n20:00,evening\n")
    knn("fit t.csv -t y -k 1 --features start.hour -o m.knn")
    assert knn("predict -m m.knn --row start=23:55 --row start=9PM").column("prediction") == [
        "night",
        "evening",
    ]


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        ("2018-01|2018-12", "2018-01-01 2018-12-01"),
        ("Jan-18|Feb-19", "2018-01-01 2019-02-01"),
        ("Jan 2024|September 2024", "2024-01-01 2024-09-01"),
        ("01/2018|11/2018", "2018-01-01 2018-11-01"),
        ("20231231|20240101", "2023-12-31 2024-01-01"),
        ("12/31/65|06/15/68|01/20/69", "1965-12-31 1968-06-15 1969-01-20"),
        ("12/31/99|01/20/01|01/20/26", "1999-12-31 2001-01-20 2026-01-20"),
        ("12/31/30|01/20/45|01/20/70|01/20/95", "1930-12-31 1945-01-20 1970-01-20 1995-01-20"),
    ],
)
def test_short_dates(cells, days):
    expected = [(date.fromisoformat(day) - date(1970, 1, 1)).days for day in days.split()]
    assert read(cells).floats.tolist() == expected


@pytest.mark.parametrize(
    "cells",
    ["20231231|20231301", "2008-09|2009-10|2010-11", "|".join(f"Jan-{n:02}" for n in range(1, 32))],
)
def test_what_only_looks_like_short_dates(cells):
    assert not read(cells).is_date


def test_a_querys_two_digit_year_is_near_the_training_files(knn):
    write("t.csv", "born,y\n1950-01-01,old\n1968-06-01,middle\n1990-01-01,young\n")
    knn("fit t.csv -t y -k 1 --features born -o m.knn")
    assert knn("predict -m m.knn --row born=06/15/68").column("prediction") == ["middle"]


@pytest.mark.parametrize("form", ["%Y-%m", "%b-%y", "%b %Y", "%Y%m%d"])
def test_months_have_a_cycle_and_an_order(knn, form):
    months = [date(2018 + n // 12, n % 12 + 1, 1) for n in range(36)]
    write(
        "t.csv", [("when", "y"), *((f"{day:{form}}", day.month + 0.5) for day in reversed(months))]
    )
    knn("fit t.csv -t y -k 1 --features when.month -o m.knn")
    assert knn("predict -m m.knn --row", f"when={date(2024, 3, 1):{form}}").column(
        "prediction"
    ) == ["3.5"]
    knn("split t.csv --time when --test-size 1 --train a.csv --test b.csv")
    with open("b.csv") as latest:
        assert f"{months[-1]:{form}}" in latest.read()


def test_an_imputed_time_has_the_parts_of_the_others(knn):
    write("t.csv", "x,length\n1,3:16\n2,\n3,4:24\n")
    result = knn("impute t.csv -k 2")
    assert result.column("length") == ["3:16", "3:50", "4:24"] and "(h:mm)" in result.err


def test_a_late_date_settles_the_order_for_every_format_of_output(knn):
    write("first.csv", [("day", "n"), *(("01/02/2020", n) for n in range(300)), ("25/02/2020", 0)])
    write("second.csv", "day,name\n2020-02-01,february\n2020-01-02,january\n")
    knn("match first.csv second.csv --on day -o out.xlsx")
    assert set(pd.read_excel("out.xlsx", engine="openpyxl")["match_name"]) == {"february"}
