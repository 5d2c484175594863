"""Cut-offs, the scores that choose them, gates, and held-out predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from knn_cli import load_model
from knn_cli.scoring.cutoffs import Curve
from knn_cli.scoring.score_intervals import precision_interval
from knn_cli.voting.answers import Answers
from tests.conftest import write, write_table


def buyers(name, n_rows, seed):
    rng = np.random.default_rng(seed)
    buys = rng.random(n_rows) < 0.06
    write_table(name, rng.normal(buys[:, None], size=(n_rows, 3)), y=np.where(buys, "buys", "no"))
    return buys


@pytest.fixture
def buys(folder):
    buyers("t.csv", 3000, 0)
    return buyers("q.csv", 2000, 1)


def test_tuning_finds_the_rare_class_and_saves_how(knn, buys):
    tuning = knn("tune-k t.csv -t y --save-model m --save-config c --json").json
    assert (tuning["score"], tuning["baseline"], tuning["cutoff"]["label"]) == (
        "roc_auc",
        0.5,
        "buys",
    )
    assert knn("evaluate q.csv -m m --json").json["per_class"]["buys"]["f1"] > 0.35
    again = knn("evaluate t.csv -c c --json --predictions p.csv").json
    assert again["per_class"]["buys"]["f1"] == max(row["f1"] for row in again["cutoffs"])
    assert knn("fit t.csv -t y -k auto -o auto --json").json["cutoff"] == tuning["cutoff"]
    assert knn("add m q.csv --json").json["cutoff"] == tuning["cutoff"]


def test_a_typed_score_is_obeyed_and_balanced_has_its_own(knn, buys):
    typed = knn("tune-k t.csv -t y --score accuracy --json").json
    assert (typed["score"], typed["cutoff"]) == ("accuracy", None)
    balanced = knn("tune-k t.csv -t y --class-weight balanced --json").json
    assert balanced["score"] == "balanced_accuracy" and balanced["best"]["k"] > 5


@pytest.mark.parametrize("share", [0.1, 0.2, 0.7, 1])
def test_a_cutoff_beside_a_model_or_in_it(knn, buys, share):
    knn("fit t.csv -t y -k 10 -o plain")
    knn(f"fit t.csv -t y -k 10 -o m --cutoff BUYS={share}")
    result = knn(f"predict q.csv -m plain --proba --cutoff buys={share}")
    expected = ["buys" if p >= share else "no" for p in result.column("proba_buys", float)]
    assert result.column("prediction") == knn("predict q.csv -m m").column("prediction") == expected
    assert load_model("m").predict(pd.read_csv("q.csv"))["prediction"].tolist() == expected


def test_below_its_cutoff_a_label_loses_to_the_best_of_the_others(knn):
    write("t.csv", "x,y\n1,a\n2,a\n3,a\n4,b\n5,b\n6,c\n")
    command = "predict --train t.csv -t y -k 6 --row 0 --cutoff"
    assert [knn(command, c).column("prediction") for c in ("a=0.6", "c=0.16", "c=0.17")] == [
        ["b"],
        ["c"],
        ["a"],
    ]
    assert "the labels are" in knn.fails(1, command, "d=0.5")
    assert "LABEL=P" in knn.fails(2, command, "a=20")
    assert "is a number" in knn.fails(2, "fit iris.csv -t petal_width -o m --cutoff 1=0.5")


def test_average_precision_and_the_table_against_scikit_learn(knn, buys):
    flags = "q.csv --train t.csv -t y -k 15 --weights distance"
    shares = np.array(knn(f"predict {flags} --proba").column("proba_buys", float))
    report = knn(f"evaluate {flags} --json").json
    assert report["scores"]["average_precision"] == pytest.approx(
        metrics.average_precision_score(buys, shares)
    )
    assert report["positive"] == "buys" and 3 < len(report["cutoffs"]) < 9
    for row in report["cutoffs"]:
        expected = metrics.precision_recall_fscore_support(
            buys, shares >= row["cutoff"], average="binary"
        )
        assert (row["precision"], row["recall"], row["f1"]) == pytest.approx(expected[:3])
    precision, recall, _ = metrics.precision_recall_curve(buys, shares)
    best = (2 * precision * recall / np.maximum(precision + recall, 1e-9)).max()
    assert max(row["f1"] for row in report["cutoffs"]) == pytest.approx(best)


@pytest.mark.parametrize(
    ("n_rows", "rate", "shift"), [(200, 0.05, 1.5), (60, 0.4, 3), (1000, 0.1, 1)]
)
def test_the_interval_of_average_precision_covers(n_rows, rate, shift):
    rng = np.random.default_rng(0)

    def sample(count):
        truth = np.arange(count) < rate * count
        shares = np.round(20 / (1 + np.exp(-rng.normal(shift * truth) + 2))) / 20
        answers = Answers(truth, true_share=np.where(truth, shares, 1 - shares))
        return Curve.of(truth, answers, 1).average_precision, truth

    true = sample(400_000)[0]
    bounds = [precision_interval(*sample(n_rows), None, False) for _ in range(500)]
    assert np.mean([low <= true <= high for low, high in bounds]) >= 0.92


def test_gates_take_names(knn, buys):
    command = "evaluate t.csv -t y -k 25"
    knn(f"{command} --min-score 0.9,roc_auc=0.8 --max-error 0.1")
    missed = knn.attempt(f"{command} --min-score roc_auc=0.99 --predictions p.csv")
    assert missed.code == 3 and "ROC AUC" in missed.err and not Path("p.csv").exists()
    assert knn.attempt("evaluate iris.csv -t petal_width --max-error mae=0.01").code == 3
    for flags in (
        "--min-score r2=0.5",
        "--min-score auc=0.5",
        "--min-score 0,75",
        "--max-error mae=1",
    ):
        assert flags.split()[0] in knn.fails(2, f"{command} -q {flags}")


@pytest.mark.parametrize(
    "flags", ["-t y", "-t y --folds 3", "-t y --no-shuffle", "-t y --train q.csv", "-t x0"]
)
def test_predictions_are_the_rows_as_typed_and_give_the_score(knn, buys, flags):
    lines = Path("t.csv").read_text().splitlines()
    lines.insert(5, ",1.50,0.0,")
    write("t.csv", "\n".join(lines))
    report = knn(f"evaluate t.csv {flags} --json --predictions p.csv").json
    written, frame = (
        Path("p.csv").read_text().splitlines(),
        pd.read_csv("p.csv").dropna(subset="prediction"),
    )
    assert all(new.startswith(old + ",") for old, new in zip(lines, written, strict=True))
    assert len(frame) == report["rows"] and 4 not in frame.index
    if "x0" in flags:
        assert (frame.x0 - frame.prediction).abs().mean() == pytest.approx(report["scores"]["mae"])
    else:
        assert (frame.y == frame.prediction).mean() == report["scores"]["accuracy"]


def test_a_model_that_does_not_beat_its_baseline_says_so(knn):
    rng = np.random.default_rng(0)
    write_table("t.csv", rng.normal(size=(300, 2)), y=rng.normal(size=300))
    for command in "evaluate", "tune-k":
        assert "does not beat its baseline" in knn(f"{command} t.csv -t y").err
        assert "baseline" not in knn(f"{command} iris.csv -t species").err


def test_distance_weights_show_no_training_score(knn):
    for command in "evaluate", "tune-k":
        assert "training" in knn(f"{command} iris.csv -t species").out
        assert "training" not in knn(f"{command} iris.csv -t species --weights distance").out
