from pathlib import Path

import pytest

from tests.conftest import write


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
