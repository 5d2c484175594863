from pathlib import Path

import numpy as np
import pytest

from knn_cli.options import CLASS_SCORES
from knn_cli.spec import rule_of_thumb
from tests.conftest import write, write_table


@pytest.mark.parametrize("held", [[], ["--folds", 4], ["--folds", 3, "--no-shuffle"]])
@pytest.mark.parametrize("target", ["survived", "fare"])
def test_each_result_is_what_evaluate_gives(knn, held, target):
    flags = f"titanic.csv -t {target} --json"
    report = knn(
        f"tune-k {flags} --k-max 9 --k-step 4 --metric euclidean,gower --weights uniform,distance --scale minmax",
        *held,
    ).json
    assert len(report["results"]) == 12 and report["best"] in report["results"]
    for result in report["results"][1::2]:
        scale = ["--scale", "minmax"] * (result["metric"] != "gower")
        same = knn(
            f"evaluate {flags} -k {result['k']} --metric {result['metric']} --weights {result['weights']}",
            *scale,
            *held,
        ).json
        assert (result["score"], result["train_score"]) == (
            same["scores"][report["score"]],
            same["train_score"],
        )


@pytest.mark.parametrize("score", CLASS_SCORES)
def test_a_validation_file_and_every_score(knn, score):
    knn("split titanic.csv -t survived --train a.csv --test b.csv")
    report = knn(
        f"tune-k a.csv -t survived --validation b.csv --score {score} --save-model m --json"
    ).json
    assert report["best"]["score"] == max(result["score"] for result in report["results"])
    assert knn("evaluate b.csv -m m --json").json["scores"][score] == report["best"]["score"]


def test_equal_scores_go_to_the_larger_k_and_the_range_is_cut(knn):
    write("t.csv", [("x", "y"), *((n + 100 * (n > 5), n > 5) for n in range(12))])
    result = knn("tune-k t.csv -t y --json")
    assert [trial["k"] for trial in result.json["results"]] == [1, 3, 5, 7, 9, 11]
    assert result.json["best"]["k"] == 9 and "largest k tried is 11" in result.err
    assert "edge of the range" in knn("tune-k t.csv -t y --k-max 5").err


def test_the_marks(knn):
    report = knn("tune-k diabetes.csv -t progression --k-max 99 --json").json
    near = [
        r["k"]
        for r in report["results"]
        if r["score"] <= report["best"]["score"] + report["best"]["stderr"]
    ]
    assert (report["k_within_one_stderr"], report["k_rule_of_thumb"]) == (max(near), 11)
    table = knn("tune-k diabetes.csv -t progression --k-max 99").out
    assert all(mark in table for mark in ("│ best", "1 SE ", "│ √n/2"))


@pytest.mark.parametrize(("n_rows", "k"), [(1, 1), (15, 1), (17, 3), (150, 7), (10_000, 51)])
def test_k_sqrt(n_rows, k):
    assert rule_of_thumb(n_rows) == k


def test_k_auto_is_the_best_of_the_sweep(knn):
    best = knn("tune-k penguins.csv -t body_mass_g --json").json["best"]
    assert knn("fit penguins.csv -t body_mass_g -k auto -o m --json").json["k"] == best["k"]


@pytest.mark.parametrize(
    "flags",
    [
        "-t survived --metric minkowski,gower -p 3",
        "-t survived --thorough",
        "-t fare --thorough --ignore age",
        "-t sex --text name --thorough",
    ],
)
def test_the_saved_config_and_model_reproduce_the_winner(knn, flags):
    report = knn(f"tune-k titanic.csv {flags} --save-config c.yaml --save-model tuned --json").json
    knn("fit titanic.csv -c c.yaml -o fitted")
    assert knn("predict titanic.csv -m tuned").data == knn("predict titanic.csv -m fitted").data
    again = knn("evaluate titanic.csv -c c.yaml --json").json
    assert again["scores"][report["score"]] == report["best"]["score"]
    assert Path("c.yaml").read_text().startswith("target: ")


def test_thorough_beats_a_plain_sweep_on_held_out_rows(knn):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 8))
    y = np.sin(x[:, 0] + x[:, 1]) + x[:, 2] + rng.normal(size=1500) / 10
    write_table("a.csv", x[:1000], y=y[:1000]), write_table("b.csv", x[1000:], y=y[1000:])
    (
        knn("tune-k a.csv -t y --save-model plain"),
        knn("tune-k a.csv -t y --thorough --save-model best"),
    )
    plain, best = (
        knn(f"evaluate b.csv --json -m {name}").json["scores"]["rmse"] for name in ("plain", "best")
    )
    assert best < plain / 3


def test_thorough_finds_nothing_in_noise(knn):
    rng = np.random.default_rng(0)
    write_table("t.csv", rng.normal(size=(400, 15)), y=rng.choice(["a", "b"], 400))
    assert knn("tune-k t.csv -t y --thorough --json").json["best"]["score"] < 0.6


@pytest.mark.parametrize(
    "rows", ["1,2,a\n2,1,b\n", "1,2,0.5\n2,2,1.5\n3,,4\n", "1,p,a\n1,p,b\n1,p,a\n1,q,a\n"]
)
def test_thorough_on_a_handful_of_rows(knn, rows):
    write("t.csv", "u,v,y\n" + rows)
    assert knn("tune-k t.csv -t y --thorough --json").json["best"]["k"] < rows.count("\n")
