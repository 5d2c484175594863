import json

import numpy as np
import pandas as pd
import pytest

from knn_cli import load_model
from knn_cli.files.read.csv import reader, text_stream
from tests import oracle
from tests.conftest import write

FORMS = {
    "json": json.dumps,
    "numpy": lambda row: str(np.array(row)),
    "postgres": lambda row: "{" + ",".join(map(str, row)) + "}",
    "scalars": lambda row: str(list(np.array(row))),
}


def save(name, n_rows, seed, form=json.dumps, **how):
    rng = np.random.default_rng(seed)
    vectors = (rng.normal(size=(n_rows, 12)) * np.arange(1, 13)).round(3)
    x, y = rng.normal(size=(2, n_rows)).round(3)
    frame = pd.DataFrame({"x": x, "v": list(map(form, vectors.tolist())), "y": y})
    frame.to_csv(name, index=False, **how)
    return vectors, x, y


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("how", [{}, {"sep": "\t"}], ids=["csv", "tsv"])
def test_a_vector_weighs_as_one_number(knn, monkeypatch, form, how):
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 3000)
    monkeypatch.setattr(reader, "BATCH_BYTES", 3000)
    monkeypatch.setattr(reader, "BATCH_BYTES_PER_COLUMN", 1)
    (rows, x, y), (queries, their_x, _) = save("t", 400, 0, FORMS[form], **how), save("q", 30, 1)
    scale = np.append(1 / x.std(), np.full(12, rows.var(axis=0).sum() ** -0.5))
    train, test = np.column_stack([x, rows]), np.column_stack([their_x, queries])
    expected = [
        oracle.regress(oracle.distances("euclidean", train, q, scale=scale), y, 5) for q in test
    ]
    assert knn("predict q --train t -t y").column("prediction", float) == pytest.approx(expected)


def test_gower_counts_a_vector_as_one_column(knn):
    write("t.csv", 'x,v\n0,"[0, 0, 0]"\n1,"[1, 2, 5]"\n')
    found = knn("neighbors --train t.csv --metric gower -k 1 --row", "x=0,v=[1, 2, 5]")
    assert found.column("distance", float) == [0.5]


def test_a_cell_equals_its_columns_named_by_pattern_or_range(knn):
    vectors, _, y = save("t.csv", 200, 0)
    wide = pd.DataFrame(vectors).add_prefix("e").assign(emotion=y, other=1)
    wide.to_csv("wide.csv", index=False)
    expected = knn("evaluate t.csv -t y --features v --metric cosine --json").json["scores"]
    for flags in "--features e*", "--features e0:e11", "--features 1:12", "--ignore o?her":
        found = knn(f"evaluate wide.csv -t emotion --metric cosine --json {flags}").json
        assert found["scores"] == pytest.approx(expected)
    assert "no column 'z*'" in knn.fails(1, "evaluate wide.csv -t emotion --features z*")


def test_a_real_name_beats_a_pattern_or_a_range(knn):
    write("t.csv", "a,a*,ab,a:ab,y\n1,2,3,4,p\n2,3,4,5,q\n")
    assert knn("fit t.csv -t y -k 1 --features a*,a:ab -o m --json").json["features"] == [
        "a*",
        "a:ab",
    ]


def test_a_model_holds_vectors_and_their_gaps(knn):
    save("t.csv", 100, 0), save("more.csv", 20, 2)
    queries, x, _ = save("q.csv", 10, 1)
    with open("t.csv", "a") as file:
        file.write("0.5,,1\n0.7,[],2\n")
    knn("fit t.csv -t y --feature-weights learn -o m.knn")
    predicted = knn("predict q.csv -m m.knn")
    assert predicted.data == knn("predict q.csv --train t.csv -t y --feature-weights learn").data
    for cells in list(queries), queries.tolist():
        found = load_model("m.knn").predict(pd.DataFrame({"x": x, "v": cells}))
        assert found["prediction"].tolist() == pytest.approx(predicted.column("prediction", float))
    assert knn("add m.knn more.csv --json").json["rows"] == 122
    nearest = knn("neighbors more.csv -m m.knn -k 1 --show v").rows()[0]
    assert (nearest["distance"], nearest["v"]) == ("0", pd.read_csv("more.csv").v[0])
    assert knn("predict more.csv -m m.knn --explain").rows()[0]["v"].endswith(", …]")


def test_the_other_commands(knn):
    save("t.csv", 100, 0)
    with open("t.csv", "a") as file:
        file.write(f'0,"{[90] * 12}",0\n,"{pd.read_csv("t.csv").v[0]}",\n')
    column = knn("inspect t.csv --json").json["columns"][1]
    assert (column["kind"], column["length"], column["distinct"]) == ("vector", 12, 101)
    assert knn("outliers t.csv --top 1").column("outlier_reason") == ["v"]
    filled = knn("impute t.csv -k 1").rows()
    assert filled[-1] == filled[0]
    assert knn("split t.csv --train a --test b --json").json["test_rows"] == 26


@pytest.mark.parametrize(
    ("cell", "complaint"),
    [
        ("[1, 2]", "is a vector of 2, but"),
        ("oops", "is not a list of 12 finite numbers"),
        (str([float("nan")] * 12), "is not a list of 12 finite numbers"),
        ("[1 2 ... 4]", "was cut short"),
    ],
)
def test_a_bad_cell_is_named_in_training_and_in_queries(knn, cell, complaint):
    save("t.csv", 300, 0), save("bad.csv", 300, 0)
    with open("bad.csv", "a") as file:
        file.write(f'0,"{cell}",1\n')
    for command in "fit bad.csv -t y -o m", "predict bad.csv --train t.csv -t y -q -o out":
        error = knn.fails(1, command)
        assert "bad.csv, line 302, column 'v'" in error and complaint in error


def test_lists_of_many_lengths_are_text(knn):
    write("t.csv", "\n".join(["genres", *(f'"{list(range(n % 4 + 1))}"' for n in range(40))]))
    assert knn("inspect t.csv --json").json["columns"][0]["kind"] == "category"
