"""Published answers, and real files as they were saved. These run when KNN_DATA is set."""

import json

import pandas as pd
import pytest

from knn_cli.files.formats import open_source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.options import Reading

SHAPES = {
    "adult.data": (32561, 15, 6),
    "adult.test": (16281, 15, 6),
    "airports.csv": (3376, 7, 2),
    "auto-mpg.data": (398, 9, 8),
    "cp1252-QteVie.csv": (36, 24, 22),
    "diamonds.csv": (53940, 10, 7),
    "euro-test1.csv": (32, 6, 5),
    "house-votes-84.data": (435, 17, 0),
    "housing.csv": (20640, 10, 9),
    "iris.data": (150, 5, 4),
    "letter-recognition.data": (20000, 17, 16),
    "magic04.data": (19020, 11, 10),
    "mnist_5k.csv.gz": (5000, 785, 785),
    "outlier-cardio.csv": (1831, 22, 22),
    "pendigits.tra": (7494, 17, 17),
    "r-rownames-Smarket.csv": (1250, 10, 8),
    "r-rownames-USArrests.csv": (50, 5, 4),
    "r-short-header-ozone.txt": (112, 14, 11),
    "sms_spam.csv": (5574, 2, 0),
    "titanic3-empty-last-row.csv": (1309, 14, 7),
    "titanic3-quoted-decimal-comma.csv": (1309, 14, 7),
    "title-gistemp.csv": (138, 19, 19),
    "winequality-white.csv": (4898, 12, 12),
}


@pytest.mark.parametrize("name", SHAPES)
def test_rows_columns_and_numbers(knn, real, name):
    report = knn("inspect --json", real / name).json
    numbers = sum(column["kind"] == "number" for column in report["columns"])
    assert (report["rows"], len(report["columns"]), numbers) == SHAPES[name]


def test_csv_spectrum(real):
    paths = sorted((real / "csv-spectrum/csvs").iterdir())
    assert paths
    for path in paths:
        with open_source(str(path), Reading()) as source:
            table, _ = source.read(dict.fromkeys(source.names.all, ColumnRequest("text")))
        rows = [
            {name: column.text_of(row) for name, column in table.columns.items()}
            for row in range(len(table))
        ]
        assert rows == json.loads((real / "csv-spectrum/json" / f"{path.stem}.json").read_text())


def test_the_stated_errors(knn, real):
    assert "line 38" in knn.fails(1, "fit -t last -o m", real / "poker-train-ragged.data")
    assert "'<=50K.'" in knn.fails(
        1, "evaluate -t last", real / "adult.test", "--train", real / "adult.data"
    )


@pytest.mark.parametrize(
    ("name", "flags", "label"),
    [
        ("toy-athletes.csv", "-t DRAFT --row SPEED=6.75,AGILITY=3 -k 1", "yes"),
        ("toy-athletes.csv", "-t DRAFT --row SPEED=6.75,AGILITY=3 -k 3", "no"),
        ("toy-tshirt.csv", "-t size --row height_cm=162,weight_kg=58", "M"),
    ],
)
def test_textbook_examples(knn, real, name, flags, label):
    assert knn(f"predict --scale none {flags} --train", real / name).column("prediction") == [label]


def test_pendigits(knn, real):
    report = knn(
        "tune-k -t last --scale none --k-max 11 --json",
        real / "pendigits.tra",
        "--validation",
        real / "pendigits.tes",
    ).json
    assert [round(100 * result["score"], 2) for result in report["results"]] == [
        97.74,
        97.83,
        97.71,
        97.57,
        97.54,
        97.43,
    ]


@pytest.mark.parametrize(("k", "confusion"), [(1, [[43, 68], [58, 83]]), (3, [[48, 63], [55, 86]])])
def test_smarket(knn, real, k, confusion):
    knn(
        "split --no-shuffle --test-size 252 --train a.csv --test b.csv",
        real / "r-rownames-Smarket.csv",
    )
    report = knn(
        f"evaluate b.csv --train a.csv -t Direction --features Lag1,Lag2 --scale none -k {k} --json"
    ).json
    assert report["confusion"] == confusion


def test_sms_spam(knn, real):
    report = knn("evaluate -t type --text text --json", real / "sms_spam.csv").json
    assert report["scores"]["accuracy"] == pytest.approx(0.974, abs=0.002)


def test_a_kaggle_submission(knn, real):
    knn(
        "predict -t Survived --keep PassengerId --as Survived -o out.csv",
        real / "titanic-test.csv",
        "--train",
        real / "titanic-train.csv",
    )
    submission = pd.read_csv("out.csv")
    assert submission.columns.tolist() == ["PassengerId", "Survived"]
    assert submission["PassengerId"].tolist() == list(range(892, 1310)) and set(
        submission["Survived"]
    ) == {0, 1}


@pytest.mark.parametrize(
    ("name", "target", "columns"),
    [
        ("titanic3-empty-last-row.csv", "survived", ["boat", "body"]),
        ("r-rownames-Smarket.csv", "Direction", ["Today"]),
        ("titanic-train.csv", "Survived", []),
    ],
)
def test_giveaways(knn, real, name, target, columns):
    assert list(knn(f"evaluate -t {target} --json", real / name).json["giveaways"]) == columns


@pytest.mark.parametrize(
    ("name", "flags"),
    [("housing.csv", "-t median_house_value"), ("winequality-white.csv", "-t quality")],
)
def test_intervals_cover_nine_rows_in_ten(knn, real, name, flags):
    knn(f"split --train a.csv --test b.csv --test-size 0.4 {flags}", real / name)
    rows = knn(f"predict b.csv --train a.csv --interval 0.9 {flags}").rows(
        ";" if "wine" in name else ","
    )
    covered = [
        row["quality"] in row["prediction_set"].split("|")
        if "wine" in name
        else float(row["lower"]) <= float(row["median_house_value"]) <= float(row["upper"])
        for row in rows
    ]
    assert 0.88 <= sum(covered) / len(covered) <= 0.92


@pytest.mark.parametrize(
    ("name", "cell"), [("korean.csv", "서울"), ("russian.csv", "Москва"), ("japanese.csv", "東京")]
)
def test_legacy_encodings(knn, real, name, cell):
    assert cell in knn("inspect --json", real / "cases" / name).json["columns"][1]["commonest"]


def test_years_as_names(knn, real):
    assert knn("evaluate -t last --json", real / "cases/years.tsv").json["scores"]["r2"] > 0.95
    assert (
        knn.attempt("inspect --json", real / "eurostat.tsv").json["columns"][-1]["name"] == "2012"
    )


@pytest.mark.parametrize(
    ("name", "target", "n_rows", "n_classes"),
    [
        ("credit-g.arff", "class", 1000, 2),
        ("superstore.xlsx", "Region", 8399, 4),
        ("survey-steak.csv", "Gender", 550, 2),
    ],
)
def test_other_formats_and_headers(knn, real, name, target, n_rows, n_classes):
    found = knn("inspect --json", real / name, "-t", target).json
    assert (found["rows"], len(found["classes"])) == (n_rows, n_classes)
