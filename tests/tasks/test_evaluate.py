from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import LeaveOneOut, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

from knn_cli.learn import feature_weights as weights
from tests.conftest import write, write_table


def noise(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, n_columns)), rng.choice(["a", "b"], n_rows)


def test_a_held_out_file_against_scikit_learn(knn):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 3))
    y = np.array(["low", "mid", "top"])[np.digitize(x[:, 0] + rng.normal(size=500), [-0.2, 1])]
    write_table("t.csv", x[:300], y=y[:300]), write_table("q.csv", x[300:], y=y[300:])
    report = knn("evaluate q.csv --train t.csv -t y --weights distance --json").json
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(weights="distance")).fit(
        x[:300], y[:300]
    )
    truth, guess = y[300:], peer.predict(x[300:])
    assert report["labels"] == ["low", "mid", "top"]
    assert report["confusion"] == metrics.confusion_matrix(truth, guess).tolist()
    assert report["scores"]["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(truth, peer.predict_proba(x[300:]), multi_class="ovr")
    )
    by_class = [list(report["per_class"][label].values()) for label in report["labels"]]
    np.testing.assert_allclose(
        np.transpose(by_class), metrics.precision_recall_fscore_support(truth, guess, average=None)
    )
    assert (report["baseline"]["accuracy"], report["train_score"]) == (np.mean(truth == "low"), 1)


def test_leave_one_out_against_scikit_learn(knn):
    frame = pd.read_csv("diabetes.csv")
    y, x = frame.pop("progression"), scale(frame)
    guess = cross_val_predict(KNeighborsRegressor(), x, y, cv=LeaveOneOut())
    report = knn("evaluate diabetes.csv -t progression --json").json
    assert report["scores"]["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, guess))
    assert report["baseline"]["rmse"] == pytest.approx(np.std(y))
    own = KNeighborsRegressor().fit(x, y).predict(x)
    assert report["train_score"] == pytest.approx(metrics.root_mean_squared_error(y, own))
    assert (report["method"], report["labels"], report["confusion"]) == (
        "leave-one-out",
        None,
        None,
    )


def test_unshuffled_folds_relearn_from_earlier_rows_only(knn):
    frame = pd.read_csv("diabetes.csv")
    y, errors = frame.pop("progression"), []
    for past, block in TimeSeriesSplit(4).split(frame):
        peer = make_pipeline(StandardScaler(), KNeighborsRegressor()).fit(frame.iloc[past], y[past])
        errors += list(abs(peer.predict(frame.iloc[block]) - y[block]))
    report = knn("evaluate diabetes.csv -t progression --folds 4 --no-shuffle --json").json
    assert (report["rows"], report["scores"]["mae"]) == (
        len(errors),
        pytest.approx(np.mean(errors)),
    )


def test_folds_follow_the_seed_and_not_the_row_order(knn):
    def scores(name, *flags):
        return knn(f"evaluate {name} -t survived --folds 5 --json", *flags).json["scores"]

    pd.read_csv("titanic.csv").iloc[::-1, ::-1].to_csv("back.csv", index=False)
    assert scores("back.csv") == pytest.approx(scores("titanic.csv"), rel=1e-9)
    assert scores("titanic.csv", "--seed", 1) != scores("titanic.csv")


@pytest.mark.parametrize(
    "flags", ["--feature-weights learn", "--feature-weights learn --learn-map"]
)
def test_noise_scores_as_noise_with_learned_weights(knn, flags):
    x, y = noise(300, 30)
    report = knn(f"evaluate {write_table('t.csv', x, y=y)} -t y --json {flags}").json
    assert report["method"] == "5-fold"
    assert report["scores"]["accuracy"] < 0.58 and report["train_score"] > 0.75


def test_repeated_subjects_score_as_noise_by_group(knn):
    x, y = noise(150, 4)
    who = np.arange(150).repeat(5)
    write_table("t.csv", x[who] + noise(750, 4, 1)[0] / 100, who=who, y=y[who])
    assert knn("evaluate t.csv -t y --json").json["scores"]["accuracy"] > 0.95
    assert knn("evaluate t.csv -t y --group who --json").json["scores"]["accuracy"] < 0.6
    assert (
        knn("tune-k t.csv -t y --group who --json --save-config c.yaml").json["best"]["score"]
        < 0.62
    )
    assert "who" not in knn("fit t.csv -c c.yaml -o m --json").json["features"]


def test_learned_weights_find_the_columns_that_matter(knn):
    x, _ = noise(800, 12)
    write_table("t.csv", x, y=x[:, 3] * x[:, 7] > 0)
    weights = knn("fit t.csv -t y --feature-weights learn -o m --json").json["feature_weights"]
    assert set(sorted(weights, key=weights.get)[-2:]) == {"x3", "x7"}
    assert knn("inspect m --json").json["feature_weights"] == weights
    assert (
        knn("evaluate t.csv -t y --feature-weights learn --json").json["scores"]["accuracy"] > 0.9
    )


def test_copies_in_training_are_reported(knn):
    x, y = noise(300, 3)
    write_table("t.csv", x[:200], y=y[:200]), write_table("q.csv", x[100:], y=y[100:])
    result = knn("evaluate q.csv --train t.csv -t y -k 1 --json")
    assert "100 of the 200 scored rows (50%) have a copy in training" in result.err
    assert result.json["scores"]["accuracy"] > 0.7 and result.json["score_without_copies"] < 0.6
    result = knn("tune-k t.csv -t y --validation q.csv --score roc_auc --k-max 1")
    write_table("fresh.csv", x[200:], y=y[200:])
    fresh = knn("evaluate fresh.csv --train t.csv -t y -k 1 --json").json["scores"]["roc_auc"]
    assert f"On the 100 other rows, the ROC AUC is {fresh:.4g}." in result.err


def test_a_giveaway_is_judged_on_the_reports_own_folds(knn):
    x, y = noise(60, 2)
    who = np.arange(60).repeat(8)
    write_table("t.csv", x[who], visit=np.resize(range(8), 480), who=who, told=y[who], y=y[who])
    assert set(knn("evaluate t.csv -t y --ignore who --json").json["giveaways"]) == {
        "x0",
        "x1",
        "told",
    }
    assert set(knn("evaluate t.csv -t y --group who --json").json["giveaways"]) == {"told"}


@pytest.mark.parametrize("kind", ["number", "category", "regression"])
def test_a_column_that_gives_the_answer_away_is_named(knn, kind):
    x, _ = noise(400, 4)
    y = 3 * x[:, 2] + 0.5 if kind == "regression" else x[:, 2] > 0
    more = {"boat": np.where(y, np.resize(list("pqrs"), 400), "")} if kind == "category" else {}
    result = knn(f"evaluate {write_table('t.csv', x, **more, y=y)} -t y --json")
    assert set(result.json["giveaways"]) == {"x2", *more}
    assert "'x2' alone" in result.err


def test_a_rare_class_is_no_giveaway(knn):
    write_table("t.csv", noise(500, 3)[0], y=np.arange(500) < 5)
    assert knn("evaluate t.csv -t y --json").json["giveaways"] == {}


@pytest.mark.parametrize(
    ("flags", "code"),
    [("iris.csv -t species --min-score 0.9", 0), ("iris.csv -t species --min-score 0.99", 3),
     ("iris.csv -t species --max-error 0.01", 3), ("diabetes.csv -t last --max-error 70", 0),
     ("diabetes.csv -t last --max-error 50", 3), ("diabetes.csv -t last --min-score 0.9", 3)],
)  # fmt: skip
def test_a_missed_gate_prints_the_report_and_writes_nothing(knn, flags, code):
    result = knn.attempt(f"evaluate {flags} --json -o report.json")
    assert (result.code, Path("report.json").exists(), "scores" in result.out) == (
        code,
        not code,
        bool(code),
    )


def test_labels_that_training_lacks(knn):
    write("t.csv", "x,y\n1,a\n9,b\n")
    report = knn("evaluate --train t.csv -t y -k 1 --json", write("q.csv", "x,y\n1,a\n9,c\n")).json
    assert (report["labels"], report["confusion"]) == (
        ["a", "b", "c"],
        [[1, 0, 0], [0, 0, 0], [0, 1, 0]],
    )
    assert "None of the labels" in knn.fails(
        1, "evaluate --train t.csv -t y -k 1", write("q.csv", "x,y\n1,a.\n")
    )
    assert "lacks the column 'y'" in knn.fails(
        1, "evaluate --train t.csv -t y -k 1", write("q.csv", "x\n1\n")
    )


def test_too_little_data(knn):
    write("t.csv", "x,y\n1,a\n2,a\n3,a\n")
    assert knn("evaluate t.csv -t y -k 1 --json").json["scores"]["roc_auc"] is None
    assert "only one class" in knn.fails(1, "tune-k t.csv -t y")
    assert "5 folds need at least 5 rows" in knn.fails(1, "evaluate t.csv -t y -k 1 --folds 5")
    assert "k is 3, but there are only 2" in knn.fails(1, "evaluate t.csv -t y -k 3")
    write("t.csv", "x,y\n1,a\n2,a\n3,b\n")
    assert "only one row" in knn("evaluate t.csv -t y -k 1 --folds 3").err
    write("t.csv", "x,y\n1,0.5\n2,0.5\n")
    assert knn("evaluate t.csv -t y -k 1 --json").json["scores"] == {
        "rmse": 0,
        "mae": 0,
        "r2": None,
    }


def test_weights_are_learned_once_for_each_set_of_training_rows(knn, monkeypatch):
    X, y = noise(100, 3)
    write_table("t.csv", X, y=y)
    monkeypatch.setattr(weights, "learn_weights", learn := Mock(wraps=weights.learn_weights))
    knn("evaluate t.csv -t y -k auto --folds 5 --feature-weights learn")
    assert learn.call_count == 6  # Each fold's, and the whole file's for the k that is reported.
