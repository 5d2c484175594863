import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import exceptions
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from knn_cli import KNNClassifier, KnnError, KNNRegressor, load_model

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
    ],
)
@pytest.mark.parametrize("outputs", [0, slice(None)])
def test_equals_scikit_learn(options, outputs):
    rows, queries = X, QUERIES
    if options.get("metric") == "precomputed":
        rows, queries = cdist(X, X), cdist(QUERIES, X)
    ours, theirs = (
        kind(**options).fit(rows, NUMBERS[:, outputs])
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
        kind(**options).fit(rows, LABELS[:, outputs])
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


@pytest.mark.parametrize(
    ("flags", "options"),
    [("-t survived --categorical pclass", {"proba": True}), ("-t age", {"interval": 0.8})],
)
def test_a_model_file_predicts_a_frame_as_the_command_does(knn, flags, options):
    knn(f"fit titanic.csv -o m.knn {flags}")
    knn(
        "predict titanic.csv -m m.knn -o out.csv",
        *(["--proba"] if "proba" in options else ["--interval=0.8"]),
    )
    frame = pd.read_csv("titanic.csv").astype({"pclass": float, "sex": "category"}).iloc[::-1, ::-1]
    model = load_model("m.knn")
    predicted = model.predict(frame, **options)
    expected = pd.read_csv(
        "out.csv", dtype={"prediction": str} if "proba" in options else None
    ).iloc[::-1, 12:]
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False)
    assert "median" in predicted.attrs["notes"][0]
    assert model.predict(frame[:0], **options).columns.tolist() == expected.columns.tolist()
    with pytest.raises(KnnError, match="lacks the column 'fare'"):
        model.predict(frame.drop(columns="fare"))
    with pytest.raises(KnnError, match="row 1, column 'fare': 'inf'"):
        model.predict(frame.assign(fare=np.inf))
