"""Repeated observations are held out together; rows that are equal by chance still vote."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests import oracle
from tests.conftest import write, write_table


def noisy(name, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 3))
    write_table(name, x[rows], id=np.arange(len(rows)), y=(x[:, 0] + rng.normal(size=1000))[rows])
    return name


@pytest.mark.parametrize("flags", ["", "--folds 5", "--no-shuffle", "--feature-weights learn"])
def test_a_doubled_file_scores_as_the_plain_one(knn, flags):
    once, twice = noisy("once.csv", np.r_[:1000]), noisy("twice.csv", np.r_[:1000, :1000])
    plain, doubled = (knn(f"evaluate {name} -t y -k 1 --json {flags}") for name in (once, twice))
    assert doubled.json["scores"]["r2"] == pytest.approx(plain.json["scores"]["r2"], abs=0.06)
    assert "1,000 rows repeat other rows" in doubled.err and "repeat" not in plain.err
    (warning,) = doubled.json["warnings"]  # The target is noise.
    assert doubled.json["giveaways"] == {} and "does not beat its baseline" in warning


def test_k_is_chosen_as_without_repeats(knn):
    noisy("t.csv", np.r_[:1000, :1000])
    assert knn("fit t.csv -t y -k auto -o m --json").json["k"] == 31
    assert knn.attempt("evaluate t.csv -t y -k 1 --min-score 0.5").code == 3


@pytest.mark.parametrize("task", ["regress", "classify"])
@pytest.mark.parametrize("k", [1, 4])
def test_leaving_repeats_out_equals_the_oracle(knn, task, k):
    rng = np.random.default_rng(k)
    x, y = rng.normal(size=(80, 2)), rng.integers(0, 12, 80)
    x[:10] = x[10:20]  # Equal features with another target are another observation.
    y[:10] = (y[10:20] + 1) % 12
    rows = np.r_[np.arange(80).repeat(rng.integers(1, 4, 80)), [50] * 40]
    write_table("t.csv", x[rows], y=y[rows])
    report = knn(f"evaluate t.csv -t y -k {k} --scale none --task {task} --json").json
    errors = []
    for row in rows:
        others = rows[rows != row]
        distance = np.linalg.norm(x[others] - x[row], axis=1)
        if task == "regress":
            errors.append(abs(oracle.regress(distance, y[others], k) - y[row]))
        else:
            errors.append(oracle.classify(distance, y[others].tolist(), k)[0] != y[row])
    found = report["scores"]["mae"] if task == "regress" else 1 - report["scores"]["accuracy"]
    assert found == pytest.approx(np.mean(errors))


def test_copies_by_chance_still_vote(knn):
    flags = np.random.default_rng(0).integers(0, 2, (400, 3))
    result = knn(f"evaluate {write_table('t.csv', flags, y=flags.sum(axis=1) % 2)} -t y --json")
    assert result.json["scores"]["accuracy"] == 1
    towns = np.random.default_rng(0).zipf(1.5, 3000) % 500
    write("t.csv", [("town", "y"), *((f"t{town}", f"c{town % 7}") for town in towns)])
    for command in (
        "evaluate t.csv -t y -k 1",
        "evaluate titanic.csv -t survived",
        "evaluate titanic.csv -t survived --features sex,age",
        "evaluate titanic.csv -t survived --features pclass,sibsp,parch,fare",
        "evaluate iris.csv -t 5",
    ):
        assert "repeat" not in knn(command).err


def test_a_doubled_file_that_has_chance_copies_too(knn):
    header, *rows = Path("titanic.csv").read_text().splitlines(True)
    write("t.csv", header + "".join(rows * 2))
    plain, doubled = (
        knn(f"evaluate {name} -t survived -k 1 --json").json["scores"]["accuracy"]
        for name in ("titanic.csv", "t.csv")
    )
    assert doubled == pytest.approx(plain, abs=0.01)


def test_an_oversampled_class_is_held_out_together(knn):
    rng = np.random.default_rng(0)
    rows = np.r_[:900, rng.integers(900, 1000, 900)]
    write_table("t.csv", rng.normal(size=(1000, 4))[rows], y=rows >= 900)
    assert knn("evaluate t.csv -t y --json").json["scores"]["roc_auc"] < 0.6


@pytest.mark.parametrize("flags", ["", "-t y", "--group id"])
def test_split_keeps_repeats_on_one_side(knn, flags):
    knn(f"split {noisy('t.csv', np.r_[:1000, :400])} --train a.csv --test b.csv {flags}")
    train, test = pd.read_csv("a.csv"), pd.read_csv("b.csv")
    assert set(train["y"]).isdisjoint(test["y"]) and abs(len(test) - 350) <= 1
