"""Which kind knn infers for each column when no flag says."""

import numpy as np
import pytest

from tests.conftest import write, write_table

RNG = np.random.default_rng(0)
N = 60


def fitted(knn, *flags, **columns):
    labels = columns.pop("y", ["a", "b"] * (N // 2))
    write_table("t.csv", RNG.normal(size=(N, 1)), **columns, y=labels)
    return knn("fit t.csv -t y -o m.knn --json", *flags)


def test_titanic(knn):
    report = knn("fit titanic.csv -t survived -o m.knn --json").json
    assert report["features"] == ["pclass", "sex", "age", "sibsp", "parch", "fare", "embarked"]
    assert report["left_out"] == dict.fromkeys(
        ["name", "ticket", "cabin", "home.dest"], "free text"
    )
    assert (report["task"], report["rows"], report["k"], report["metric"]) == (
        "classify",
        1309,
        5,
        "euclidean",
    )


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("PassengerId", range(9000, 9000 + N), "identifier"),
        ("user_id", [f"u{n}" for n in range(N)], "identifier"),
        ("ID", [10**18 + n for n in range(N)], "identifier"),
        ("Unnamed: 0", range(9000, 9000 + N), "identifier"),
        ("n", range(0, 2 * N, 2), "identifier"),
        *((name, range(1, N + 1), None) for name in ["day", "Week No", "age_years", "timestep"]),
        ("paid", range(9000, 9000 + N), None),
        ("store_id", [n % 4 for n in range(N)], None),
        ("index", [n + 0.5 for n in range(N)], None),
        ("note", [f"word {chr(65 + n % 26)}{chr(65 + n // 26)}" for n in range(N)], "free text"),
        ("day", [f"2024-01-{n % 9 + 10}" for n in range(N)], "date"),
        ("nothing", ["NA"] * N, "empty"),
        ("same", [7] * N, None),
    ],
)
def test_what_is_left_out(knn, name, cells, reason):
    result = fitted(knn, **{name: cells})
    assert result.json["left_out"].get(name) == reason
    assert (name in result.err) == bool(reason)
    if reason != "empty":
        assert fitted(knn, "--features", name, **{name: cells}).json["features"] == [name]


@pytest.mark.parametrize(
    ("labels", "task"),
    [(["a", "b"] * 30, "classify"), ([0, 1.0] * 30, "classify"), ([0.5, 1] * 30, "regress"),
     (list(range(20)) * 3, "classify"), (list(range(30)) * 2, "regress")],
)  # fmt: skip
def test_the_task_follows_the_target(knn, labels, task):
    result = fitted(knn, y=labels)
    assert result.json["task"] == task
    assert ("--task regress" in result.err) == (len(set(labels)) == 20)


def test_a_few_whole_numbers_that_do_not_repeat_are_numbers(knn):
    write("t.csv", "x,price\n1,100\n2,250\n3,300\n4,300\n5,720\n")
    assert knn("fit t.csv -t price -o m.knn --json").json["task"] == "regress"


def test_labels_come_back_as_typed_and_match_between_files(knn):
    write("t.csv", "x,y\n1,01\n2,01\n8,2\n9,2\n")
    write("q.csv", "x,y\n1,1\n9,2.0\n")
    assert knn("predict q.csv --train t.csv -t y -k 1").column("prediction") == ["01", "2"]
    assert knn("evaluate q.csv --train t.csv -t y -k 1 --json").json["scores"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("values", "flags", "labels"),
    [
        (["Male", "male", "male", "Female"], [], ["Female", "male"]),
        (["Male", "male", "male", "Female"], ["--case-sensitive"], ["Female", "Male", "male"]),
        (["café", "cafe\u0301", "café", "tea"], [], ["café", "tea"]),
        (["Yes", "no", "No", "no"], [], ["Yes", "no"]),
        (["Aa", "AA", "aa", "a"], [], ["AA", "Aa", "a", "aa"]),
        ([10, 2, 2.0, -1], [], ["-1", "2", "10"]),
        (["3.1", "3.10", "1", "1.0"], ["--task", "classify"], ["1", "3.1", "3.10"]),
        (["None", 1, 2, 2], [], ["1", "2", "None"]),
    ],
)
def test_spellings_of_one_value(knn, values, flags, labels):
    assert fitted(knn, *flags, y=values * 15).json["labels"] == labels


def test_a_query_with_fewer_or_unseen_categories(knn):
    write("t.csv", "color,y\nred,1.5\ngreen,2.5\nblue,8\n,100\n")
    command = "predict q.csv --train t.csv -t y -k 1"
    write("q.csv", "color\nblue\n")
    assert knn(command).column("prediction") == ["8"]
    write("q.csv", "color\nBLUE\npink\n")
    result = knn(command)
    assert result.column("prediction") == ["8", "28"]
    assert "never saw" in result.err and "'BLUE' and 'blue'" in result.err


def test_rows_with_gaps_do_not_vanish(knn):
    write("t.csv", "a,b,y\n1,1,p\n2,2,q\n30,30,r\n5,5,\n")
    write("q.csv", "a,b,z\n1,1,.\n,2,.\n30,,.\n30,30,.\n,,.\n")
    result = knn("predict q.csv --train t.csv -t y -k 1 --scale none")
    assert result.column("prediction") == ["p", "q", "q", "r", ""]
    for note in (
        "no 'y' were left out: 1 row",
        "median: q.csv (1 in a, 1 in b)",
        "1 row with no usable feature",
    ):
        assert note in result.err


def test_a_constant_column_counts_for_nothing_when_scaling(knn):
    write("t.csv", "a,c,y\n" + "".join(f"{n},0.1,{n}.5\n" for n in range(7)))
    result = knn("neighbors --train t.csv -t y -k 1 --row a=3,c=900")
    assert result.column("distance") == ["0"]


def test_a_date_named_in_features_counts_as_days(knn):
    write("t.csv", "day,y\n30/01/2024,1.5\n01/03/2024,2.5\n")
    knn("fit t.csv -t y --features day -k 1 --scale none -o m.knn")
    (row,) = knn("predict -m m.knn --row day=02/03/2024 --explain").rows()
    assert (row["distance"], row["day"]) == ("1", "2024-03-01")


def test_an_identifier_does_not_predict(knn):
    write_table("t.csv", RNG.normal(size=(600, 2)), id=range(600), y=["a"] * 300 + ["b"] * 300)
    assert knn("evaluate t.csv -t y --json").json["scores"]["accuracy"] < 0.6


def test_categorical_forces_codes(knn):
    write("t.csv", "zip,y\n10001,1.5\n10002,2.5\n90210,8\n")
    result = knn("predict --train t.csv -t y -k 1 --categorical zip --row zip=10003")
    assert result.column("prediction") == ["4"]


@pytest.mark.parametrize("name", ["SPECIES", " species ", "5", "last"])
def test_naming_a_column(knn, name):
    assert knn("fit iris.csv -o m.knn --json -t", name).json["target"] == "species"


def test_a_real_header_beats_a_position(knn):
    write("t.csv", "last,x,1\na,5,p\nb,6,q\n")
    assert knn("fit t.csv -k 1 -o m.knn --json -t last").json["target"] == "last"


@pytest.mark.parametrize("query", ["9,1,b\n", "9,1\n", "q,r\n9,1\n"])
def test_headerless_queries_match_by_position(knn, query):
    write("t.csv", "1,9,a\n2,9,a\n9,1,b\n9,2,b\n")
    assert knn("predict --train t.csv -t last -k 1", write("q.csv", query)).column(
        "prediction"
    ) == ["b"]


def test_a_headerless_query_of_categories_loses_no_row(knn):
    write("t.csv", "dem,y,n\ndem,y,n\nrep,n,y\nrep,n,y\n")
    assert knn("predict --train t.csv -t 1 -k 1", write("q.csv", "y,n\nn,y\n")).column(
        "prediction"
    ) == ["dem", "rep"]


def test_what_meant_missing_in_training_still_does(knn):
    write("t.csv", "a,b,y\n1,1,p\n5,1,q\n9,1,r\n-999,1,q\n")
    knn("fit t.csv -t y -k 1 --na -999 -o m.knn")
    assert knn("predict -m m.knn --row a=-999,b=1").column("prediction") == ["q"]


def test_no_usable_feature(knn):
    write("t.csv", "id,y\n1,a\n2,b\n")
    assert "no usable feature" in knn.fails(1, "fit t.csv -t y -k 1 -o m.knn")


@pytest.mark.parametrize("gap", ["\\N", "None", "#VALUE!", ":"])
def test_numbers_with_many_gaps_stay_numbers(knn, gap):
    ages = [gap if n % 7 == 0 else 20 + n * 3 % 61 for n in range(700)]
    write("t.csv", [("age", "y"), *zip(ages, ["a", "b"] * 350)])
    assert knn("neighbors --train t.csv -t y --row age=79.2 -k 1 --show age").column("age") == [
        "79"
    ]


def test_exactly_the_named_columns_are_used_beside_coordinates(knn):
    write("t.csv", "lat,lon,type,y\n1,1,p,a\n2,2,q,b\n")
    result = knn("fit t.csv -t y -k 1 -o m --json --features lat,lon,type")
    assert (result.json["features"], result.json["metric"]) == (["lat", "lon", "type"], "euclidean")
    assert "--lat and --lon" in result.err
    assert knn("fit t.csv -t y -k 1 -o m --json --features lat,lon").json["metric"] == "haversine"
    assert "cannot use 'type'" in knn.fails(
        2, "fit t.csv -t y -o m --features lat,lon,type --metric haversine"
    )


def test_a_typed_number_past_the_last_column_is_a_name(knn):
    write("t.csv", "450,300\n1.5,2\n2.5,3\n")
    assert knn("fit t.csv -t 300 -k 1 -o m --json").json["rows"] == 2
