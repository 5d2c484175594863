"""Free text beside numbers and categories, checked against distances computed by brute force."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from knn_cli import load_model
from tests import oracle
from tests.conftest import write

WORDS = np.array([f"w{place}" for place in range(300)])
FEATURES = "--features x,color,title,body"
WEIGHTS = {"x": 0.5, "color": 0.7, "title": 2.0, "body": 1.0}


def tickets(n_rows, seed):
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, 301)

    def texts(most):
        lengths = rng.integers(1, most, n_rows)
        return [" ".join(rng.choice(WORDS, n, p=shares / shares.sum())) for n in lengths]

    x, color = rng.normal(size=n_rows).round(1), rng.choice(["red", "blue", "green"], n_rows)
    frame = pd.DataFrame({"x": x, "color": color, "title": texts(6), "body": texts(15)})
    return frame.assign(y=rng.normal(size=n_rows).round(3))


def distances(metric, train, test, weights):
    """Return the (n_queries, n_rows) distances, computed directly from their definitions.

    Two texts with no word in common are as far apart as two different categories. Other pairs of
    texts add a fraction of that, namely 1 − their cosine similarity.
    """
    apart = {"color": (test.color.to_numpy()[:, None] != train.color.to_numpy()) * 1.0}
    for name in "title", "body":
        words = TfidfVectorizer().fit(train[name])
        cos = (words.transform(test[name]) @ words.transform(train[name]).T).toarray()
        apart[name] = np.where(1 - cos < 1e-12, 0, 1 - cos)
    gap, w = np.abs(test.x.to_numpy()[:, None] - train.x.to_numpy()), weights
    if metric in ("gower", "hamming"):
        apart["x"] = gap / np.ptp(train.x) if metric == "gower" else gap > 0
        return sum(w[name] * apart[name] for name in w) / sum(w.values())
    if metric == "cosine":
        mine, theirs = (w["x"] * each.x.to_numpy() for each in (test, train))
        rest = sum(w[name] ** 2 for name in apart)
        dot = np.outer(mine, theirs) + sum(w[name] ** 2 * (1 - apart[name]) for name in apart)
        return 1 - dot / np.sqrt(np.outer(mine**2 + rest, theirs**2 + rest))
    gap = w["x"] * gap / train.x.std(ddof=0)
    if metric == "chebyshev":
        return np.max([gap, *(w[name] * apart[name] for name in apart)], axis=0)
    p = {"euclidean": 2, "manhattan": 1}.get(metric) or float(metric.split()[-1])
    return (gap**p + sum(2 * w[name] ** p * apart[name] for name in apart)) ** (1 / p)


@pytest.fixture
def files(folder):
    train, test = tickets(900, 0), tickets(60, 1)
    test = pd.concat([test, train[:5]], ignore_index=True)
    train.to_csv("t.csv", index=False)
    test.to_csv("q.csv", index=False)
    return train, test


METRICS = ["euclidean", "manhattan", "chebyshev", "cosine", "gower", "hamming"]
METRICS += [f"minkowski -p {p}" for p in (1.5, 3, 8)]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("text_weight", [2.0, 1e-4, 1e4])
def test_every_metric_against_the_oracle(knn, files, metric, text_weight):
    weights = WEIGHTS | {"title": text_weight}
    pairs = ",".join(f"{name}={weight}" for name, weight in weights.items())
    flags = f"q.csv --train t.csv -t y {FEATURES} --feature-weights {pairs} --metric {metric}"
    expected = distances(metric, *files, weights)
    found = knn(f"neighbors {flags}").column("distance", float)
    assert found == pytest.approx(np.sort(expected)[:, :5].ravel(), rel=1e-7, abs=1e-12)
    if text_weight == 2:
        predicted = knn(f"predict {flags}")
        votes = [oracle.regress(np.where(e < 1e-14, 0, e), files[0].y, 5) for e in expected]
        assert predicted.column("prediction", float) == pytest.approx(votes)
        assert knn(f"predict {flags} --algorithm kd_tree -j 1").data == predicted.data


def test_several_text_columns_take_the_mean_cosine_distance(knn, files):
    weights = {"x": 0, "color": 0, "title": 1, "body": 1}
    found = knn("neighbors q.csv --train t.csv --text title,body").column("distance", float)
    assert found == pytest.approx(np.sort(distances("cosine", *files, weights))[:, :5].ravel())


@pytest.mark.parametrize(
    "flags", ["", "--feature-weights learn --learn-map", "--metric mahalanobis"]
)
def test_a_model_answers_as_its_file_does_in_any_order_and_from_python(knn, files, flags):
    knn(f"fit t.csv -t y {FEATURES} {flags} -o m.knn")
    expected = knn("predict q.csv -m m.knn").column("prediction", float)
    files[0].iloc[::-1, ::-1].to_csv("reversed.csv", index=False)
    again = knn(f"predict q.csv --train reversed.csv -t y {FEATURES} {flags}")
    assert again.column("prediction", float) == pytest.approx(expected)
    assert load_model("m.knn").predict(files[1])["prediction"].tolist() == pytest.approx(expected)


def test_learning_finds_the_text_that_matters(knn, files):
    train = files[0]
    train.assign(y=train.title.str.contains(r"\bw1\b")).to_csv("t.csv", index=False)
    weights = knn(f"fit t.csv -t y {FEATURES} --feature-weights learn -o m --json").json
    weights = weights["feature_weights"]
    assert weights.pop("title") == 1 and max(weights.values()) < 0.5


def test_imputing_finds_donors_by_words(knn, files):
    train, test = files
    test.assign(y=np.nan).to_csv("q.csv", index=False)
    filled = knn(f"impute q.csv --train t.csv {FEATURES},y").column("y", float)
    expected = distances("euclidean", train, test, dict.fromkeys(WEIGHTS, 1))
    assert filled == pytest.approx([oracle.regress(each, train.y, 5) for each in expected])


def test_a_missing_text_is_not_filled_and_not_compared(knn):
    write(
        "t.csv", "x,note,y\n0,a red fast car,10\n9,the slow blue boat,20\n8,,\n,one red fast car,\n"
    )
    result = knn("impute t.csv --features x,note,y -k 1")
    assert result.column("y") == ["10", "20", "20", "10"] and result.column("note")[2] == ""
    assert "Left 'note' unfilled" in result.err


def test_outliers_blame_the_text(knn):
    rows = [f"{n % 3 / 10},{n % 2},the usual daily report number w{n}" for n in range(40)]
    write("t.csv", "\n".join(["x,z,note", *rows, "0,0,smoke in server room"]))
    (row,) = knn("outliers t.csv --features x,z,note --top 1").rows()
    assert (row["note"], row["outlier_reason"]) == ("smoke in server room", "note")


def test_categorical_gives_an_exact_match(knn, files):
    command = "neighbors --train t.csv --features title -k 1 --row"
    row = f"title={files[0].title[0]} unseen"
    assert knn(command, row).column("distance", float) == [0]
    assert knn(command, row, "--categorical", "title").column("distance", float) == [1]


def test_jaccard_refuses_words(knn, files):
    assert "'title' (free text)" in knn.fails(
        2, "fit t.csv -t y --features title --metric jaccard -o m"
    )


def test_cosine_names_a_column_that_swamps_the_rest(knn, files):
    files[0].assign(year=2020 + files[0].x).to_csv("t.csv", index=False)
    command = "fit t.csv -t y --features x,year,title --metric cosine -o m"
    assert (
        "'year' has the largest numbers, so it swamps the other columns: it decides 100%"
        in knn(command).err
    )
    assert "swamps" not in knn(command + " --scale standard").err
    assert math.isfinite(knn("evaluate t.csv -m m --json").json["scores"]["rmse"])
