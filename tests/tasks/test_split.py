from collections import Counter
from pathlib import Path

import pytest

from tests.conftest import write


def split(knn, name, *flags):
    report = knn(f"split {name} --train a.csv --test b.csv --json", *flags).json
    sides = [Path(side).read_text().splitlines() for side in ("a.csv", "b.csv")]
    return report, *sides


def test_every_row_lands_once_as_typed_and_in_order(knn):
    header, *rows = Path("titanic.csv").read_text().splitlines()
    report, train, test = split(knn, "titanic.csv", "-t", "survived")
    assert (report["train_rows"], report["test_rows"]) == (981, 328)
    assert train[0] == test[0] == header
    assert [row for row in rows if row not in set(test)] == train[1:]
    assert [row for row in rows if row in set(test)] == test[1:]
    assert Counter(row.split(",")[1] for row in test[1:]) == {"0": 203, "1": 125}


def test_the_seed_decides_and_row_order_does_not(knn):
    header, *rows = Path("titanic.csv").read_text().splitlines(True)
    test = set(split(knn, "titanic.csv")[2])
    assert set(split(knn, write("back.csv", header + "".join(rows[::-1])))[2]) == test
    assert set(split(knn, "titanic.csv", "--seed", 1)[2]) != test


def test_the_last_rows_of_a_headerless_file(knn):
    _, train, test = split(
        knn, write("t.csv", "1  2\n3  4\n5\t6\n"), "--no-shuffle", "--test-size", 1
    )
    assert (train, test) == (["1  2", "3  4"], ["5\t6"])


@pytest.mark.parametrize("flags", [[], ["--no-shuffle"]])
def test_a_group_stays_on_one_side(knn, flags):
    write("t.csv", [("who", "x"), *((f"p{n % 20}", n) for n in range(200))])
    _, train, test = split(knn, "t.csv", "--group", "who", *flags)
    people = [{row.split(",")[0] for row in side[1:]} for side in (train, test)]
    assert (len(people[0]), len(people[1])) == (15, 5)


def test_a_class_of_one_row_stays_in_training(knn):
    write("t.csv", "x,y\n1,rare\n" + "".join(f"{n},usual\n" for n in range(2, 7)))
    assert "1,rare" in split(knn, "t.csv", "-t", "y", "--test-size", 0.5)[1]


def test_refusals(knn):
    command = "split iris.csv --train a --test b"
    assert "none to train on" in knn.fails(1, command, "--test-size", 150)
    assert "--test-size" in knn.fails(2, command, "--test-size", 1.5)
    write("iris.csv", "a,b\n1,2\n2,3\n3,oops\n4,5\n")
    assert "line 4, column 'b'" in knn.fails(1, command)
    knn(command, "--ignore", "b")
