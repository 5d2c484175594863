import copy
import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import clone, config_context, exceptions
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from knn_cli import KNNClassifier, KNNRegressor
from tests.conftest import ROOT

RNG = np.random.default_rng(0)
X, QUERIES = RNG.uniform(-1, 1, (300, 2)), RNG.uniform(-1, 1, (40, 2))
NUMBERS = RNG.normal(size=(300, 2))
LABELS = np.where(NUMBERS > 0, "up", "down")


@pytest.mark.parametrize("metric", ["minkowski", "precomputed"])
@pytest.mark.parametrize("estimator", [KNNClassifier, KNNRegressor])
def test_scikit_learns_own_checks(estimator, metric):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        results = check_estimator(estimator(metric=metric), on_fail=None, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    # That check wants a tied vote to go to the first class. Here it goes to the nearer one.
    assert failed == ({"check_classifiers_train"} if estimator is KNNClassifier else set())
    assert len(results) > 40


def test_only_tied_votes_fail_the_check_on_training():
    labels = RNG.integers(0, 3, len(X))
    model = KNNClassifier().fit(X, labels)
    shares, predicted = model.predict_proba(X), model.predict(X)
    assert (shares[np.arange(len(X)), predicted] == shares.max(axis=1)).all()
    assert (shares.argmax(axis=1) != predicted).any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "distance", "p": 1},
        {"weights": lambda distances: np.exp(-distances) / distances.sum(axis=1, keepdims=True)},
        {"p": 3, "algorithm": "ball_tree", "leaf_size": 10, "n_jobs": -1},
        {"metric": "chebyshev", "n_neighbors": 1},
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"metric": lambda a, b: abs(a - b).sum() ** 2, "algorithm": "brute"},
        {"metric": "precomputed"},
        {"p": 3, "metric_params": {"w": np.array([0.2, 5])}},
        {"metric": "seuclidean", "metric_params": {"V": np.array([0.2, 5])}},
        {"metric": "mahalanobis", "metric_params": {"VI": np.array([[2, 1], [1, 3.0]])}},
        {
            "metric": lambda a, b, by: by * abs(a - b).max(),
            "metric_params": {"by": 3},
            "algorithm": "brute",
        },
    ],
)
@pytest.mark.parametrize("outputs", [0, slice(None)])
def test_equals_scikit_learn(options, outputs):
    rows, queries = X, QUERIES
    if options.get("metric") == "precomputed":
        rows, queries = cdist(X, X), cdist(QUERIES, X)
    ours, theirs = (
        kind(**copy.deepcopy(options)).fit(rows, NUMBERS[:, outputs])
        for kind in (KNNRegressor, KNeighborsRegressor)
    )
    np.testing.assert_allclose(ours.predict(queries), theirs.predict(queries), rtol=1e-9)
    truth = NUMBERS[:40, outputs]
    assert ours.score(queries, truth) == pytest.approx(theirs.score(queries, truth))
    for asked in [queries] + [None] * (not callable(options.get("metric"))):
        np.testing.assert_allclose(
            ours.kneighbors(asked, 3), theirs.kneighbors(asked, 3), atol=1e-7
        )
    ours, theirs = (
        kind(**copy.deepcopy(options)).fit(rows, LABELS[:, outputs])
        for kind in (KNNClassifier, KNeighborsClassifier)
    )
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_allclose(
        ours.predict_proba(queries), theirs.predict_proba(queries), rtol=1e-9
    )
    np.testing.assert_array_equal(ours.classes_, theirs.classes_)


def test_changing_the_import_is_all_it_takes():
    frame, labels = load_wine(return_X_y=True, as_frame=True)
    scores = []
    for kind in KNNClassifier, KNeighborsClassifier:
        model = make_pipeline(StandardScaler(), kind(weights="distance"))
        search = GridSearchCV(model, {f"{kind.__name__.lower()}__n_neighbors": [1, 9]}).fit(
            frame, labels
        )
        scores.append(
            [
                *search.cv_results_["mean_test_score"],
                *cross_val_score(model, frame, labels, scoring="roc_auc_ovr"),
            ]
        )
    assert scores[0] == pytest.approx(scores[1])


def test_scikit_learns_suite_for_its_own_neighbours():
    command = "-m pytest -q -c /dev/null -p no:cacheprovider -p tests.sklearn_plugin --pyargs"
    suite = "sklearn.neighbors.tests.test_neighbors"
    ran = subprocess.run([sys.executable, *command.split(), suite], cwd=ROOT, capture_output=True)
    assert ran.returncode == 0, ran.stdout.decode()[-3000:]
    assert int(re.findall(rb"(\d+) passed", ran.stdout)[-1]) > 100


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("n_columns", [20, 3000])
def test_sparse_rows_answer_as_dense_ones(metric, n_columns):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(400, n_columns)) * (rng.random((400, n_columns)) < 12 / n_columns)
    dense[[3, 7, 390]], dense[5], dense[6], dense[9] = 0, dense[380], 2 * dense[380], 1e8 * dense[9]
    target = rng.normal(size=300)
    expected = KNNRegressor(metric=metric).fit(dense[:300], target)
    model = KNNRegressor(metric=metric).fit(sparse.coo_array(dense[:300]), target)
    for queries, same in (
        (sparse.csr_matrix(dense[300:]), dense[300:]),
        (dense, dense),
        (None, None),
    ):
        np.testing.assert_allclose(model.predict(queries), expected.predict(same), rtol=1e-9)
        np.testing.assert_allclose(
            model.kneighbors(queries), expected.kneighbors(same), atol=1e-9, rtol=1e-9
        )


def test_a_wide_sparse_matrix_is_never_made_dense():
    rows = sparse.random_array((2000, 1_000_000), density=1e-5, rng=np.random.default_rng(0))
    assert (KNNRegressor(1).fit(rows, np.arange(2000)).kneighbors(rows)[0] == 0).all()
    with pytest.raises(ValueError, match="too large to make dense"):
        KNNRegressor(p=1).fit(rows, np.arange(2000))


def test_pipelines_that_give_sparse_rows():
    texts, labels = ["red apple", "green apple", "red car", "fast car"], list("ffvv")
    by_words = make_pipeline(TfidfVectorizer(), KNNClassifier(1)).fit(texts, labels)
    assert by_words.predict(["apple", "a car"]).tolist() == ["f", "v"]
    pairs = list(map(str.split, texts))
    assert (
        make_pipeline(OneHotEncoder(), KNNClassifier(1)).fit(pairs, labels).score(pairs, labels)
        == 1
    )


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
def test_the_graph(mode):
    ours, theirs = (
        kind().fit(X, NUMBERS).kneighbors_graph(QUERIES, 3, mode).toarray()
        for kind in (KNNRegressor, KNeighborsRegressor)
    )
    np.testing.assert_allclose(ours, theirs)


def test_metadata_routing():
    labels, weights = LABELS[:, 0], np.arange(len(X))
    expected = KNNClassifier().fit(X, labels).score(X, labels, weights)
    with config_context(enable_metadata_routing=True):
        assert make_pipeline(KNNClassifier()).fit(X, labels).score(X, labels) != expected
        pipeline = clone(make_pipeline(KNNClassifier().set_score_request(sample_weight=True)))
        assert pipeline.fit(X, labels).score(X, labels, sample_weight=weights) == expected


def test_an_unfitted_models_error_can_be_pickled():
    with pytest.raises(exceptions.NotFittedError) as caught:
        KNNClassifier().predict(X)
    copied = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copied, exceptions.NotFittedError) and copied.args == caught.value.args


def test_a_fitted_model_is_its_own():
    rows = X.copy()
    model = KNNRegressor(algorithm="kd_tree").fit(rows, NUMBERS)
    expected = model.predict(QUERIES)
    rows[:] = 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(QUERIES), expected)


def test_a_weights_function_may_divide_by_zero():
    with np.errstate(divide="ignore"):
        assert KNNRegressor(2, weights=lambda d: 1 / d).fit([[0], [0], [1]], [1, 3, 9]).predict(
            [[0]]
        ) == [2]


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: KNNClassifier().predict(X), exceptions.NotFittedError, "not fitted"),
        (
            lambda: KNNRegressor().fit([[1, np.nan]], [1]),
            ValueError,
            r"NaN or infinity, first at \[0, 1\]",
        ),
        (lambda: KNNRegressor().fit(X, NUMBERS[:5]), ValueError, "300 rows"),
        (lambda: KNNRegressor().fit(X, NUMBERS).predict([1, 2]), ValueError, "Reshape"),
        (lambda: KNNRegressor().fit(X, NUMBERS).predict([[1]]), ValueError, "1 features, but .* 2"),
        (lambda: KNNRegressor(301).fit(X, NUMBERS).predict(X), ValueError, "301.* 300"),
        (lambda: KNNRegressor(0).fit(X, NUMBERS), ValueError, "n_neighbors"),
        (lambda: KNNRegressor(metric="near").fit(X, NUMBERS), ValueError, "metric must be"),
        (
            lambda: KNNRegressor(metric=max, algorithm="kd_tree").fit(X, NUMBERS),
            ValueError,
            "brute and auto",
        ),
        (lambda: KNNRegressor(metric="haversine").fit(X * 80, NUMBERS), ValueError, "radians"),
        (lambda: KNNClassifier().fit(X, LABELS).score(X, NUMBERS > 0), ValueError, "Mix of label"),
        (lambda: KNNRegressor(metric_params={"q": 1}).fit(X, NUMBERS), ValueError, "takes no"),
        (lambda: KNNRegressor(metric_params={"w": [1]}).fit(X, NUMBERS), ValueError, "2 columns"),
        (lambda: KNNClassifier().fit(X, NUMBERS), ValueError, "KNNRegressor"),
        (
            lambda: KNNRegressor().fit(FRAME, NUMBERS).predict(FRAME[["b", "a"]]),
            ValueError,
            "names should match",
        ),
    ],
)
def test_clear_errors(action, error, message):
    with pytest.raises(error, match=message):
        action()


FRAME = pd.DataFrame(X, columns=["a", "b"])


def test_the_score_of_one_row_is_undefined():
    model = KNNRegressor(1).fit([[0], [1]], [0, 1])
    with pytest.warns(UserWarning, match="fewer than two rows"):
        assert np.isnan(model.score([[0]], [0]))
