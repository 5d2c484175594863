from pathlib import Path

import numpy as np
import pytest

from knn_cli.model.file.storage import load_model
from knn_cli.options import Search
from tests.conftest import ROOT, write


@pytest.mark.parametrize(
    "flags",
    [
        "-t species -k sqrt",
        "-t body_mass_g -k auto --metric mahalanobis",
        "-t sex --feature-weights learn",
        "-t species --text island",
    ],
)
def test_adding_rows_is_a_fit_on_both_files(knn, flags):
    header, *rows = Path("penguins.csv").read_text().splitlines(True)
    write("a.csv", header + "".join(rows[:200])), write("b.csv", header + "".join(rows[200:]))
    knn(f"fit a.csv -o part {flags}"), knn(f"fit penguins.csv -o whole {flags}")
    before = Path("part").read_bytes()
    knn("add part b.csv -o larger")
    assert Path("part").read_bytes() == before
    knn("add part b.csv")
    assert Path("part").read_bytes() == Path("larger").read_bytes()
    for command in "predict penguins.csv -m", "predict penguins.csv --explain -m":
        assert knn(command, "part").data == knn(command, "whole").data


def test_a_constant_column_comes_to_count_once_it_varies(knn):
    knn("fit -t y -k 1 -o m", write("a.csv", "x,c,y\n1,0,a\n2,0,a\n"))
    result = knn("add m --json", write("b.csv", "y,c,x,more\nb,9,1,z\n"))
    assert result.json["rows"] == 3 and "'more'" in result.err
    assert knn("predict -m m --row x=1,c=8").column("prediction") == ["b"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x\n3\n", "lacks the column 'y'"),
        ("z,y\n3,a\n", "lacks the column 'x'"),
        ("x,y\n3,a\nbad,a\n", "line 3"),
        ("x,y\n3,\n", "every row"),
    ],
)
def test_a_failed_add_leaves_the_model(knn, rows, message):
    knn("fit -t y -k 1 -o m", write("a.csv", "x,y\n1,a\n2,b\n"))
    assert message in knn.fails(1, "add m", write("b.csv", rows))


def test_a_new_na_holds_from_then_on(knn):
    knn(
        "fit -t y -k 1 -o m", write("a.csv", "x,u,y\n-500,1,low\n0,1,mid\n500,1,high\n-999,1,mid\n")
    )
    knn("add m --na -999", write("b.csv", "x,u,y\n-999,1,mid\n"))
    (row, *_) = knn("neighbors -m m --row x=-999,u=1").rows()
    assert (row["neighbor"], row["distance"]) == ("2", "0")
    assert "-500 to 500" in knn("inspect m").out


def test_added_rows_bring_their_groups_and_their_style(knn):
    knn("fit -t y -k 1 --group g -o m", write("a.csv", "x;g;y\n1;p;a\n2;p;a\n3;q;b\n"))
    knn("add m", write("b.csv", "x;g;y\n2,5;r;a\n2.000;r;c\n"))
    groups = load_model("m", Search()).dataset.groups.tolist()
    assert list(map(groups.index, groups)) == [0, 0, 2, 3, 3]
    assert knn("predict -m m --row x=1.900").column("prediction") == ["c"]


@pytest.mark.parametrize("header", ["patient,x,y\n", ""])
def test_added_rows_join_their_groups(knn, header):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 150))
    visits = [
        "".join(f"{p}atient {n},{x[n] + rng.normal() / 99:.4f},{y[n]:.4f}\n" for n in range(150))
        for p in "Pp"
    ]
    write("a.csv", header + visits[0]), write("b.csv", header + visits[1])
    flags = "-t last --group first -k auto"
    knn(f"fit a.csv -o part {flags}"), knn("add part b.csv")
    knn(f"fit -o whole {flags}", write("both.csv", header + "".join(visits)))
    assert knn("inspect part --json").json["k"] > 9
    command = "predict b.csv --interval 0.9 -m"
    assert knn(command, "part").data == knn(command, "whole").data
    assert b"atient 7" not in Path("part").read_bytes()


def test_added_rows_need_the_group(knn):
    knn("fit -t y -k 1 --group g -o m", write("a.csv", "x,g,y\n1,p,a\n2,q,b\n"))
    assert "lacks the column 'g'" in knn.fails(1, "add m", write("b.csv", "x,y\n3,a\n"))


def test_an_older_model_does_not_know_its_groups(knn):
    saved = ROOT / "tests/model/saved"
    command = "add -o larger.knn", saved / "v2-learned.knn", saved / "queries.csv"
    assert "did not record the values of the --group 'shop'" in knn.fails(1, *command)
    assert (
        knn("add --json -o larger.knn", saved / "v2-mixed.knn", saved / "queries.csv").json["added"]
        == 12
    )
