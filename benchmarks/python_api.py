"""Time each Python function on data frames, beside the pandas and scikit-learn code for its job.

python -m benchmarks.python_api [--only TEXT] [--write]
"""

import argparse
import itertools
import pickle
import statistics
import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.impute import KNNImputer
from sklearn.model_selection import GridSearchCV, cross_val_predict, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import knn_cli
from benchmarks import data
from benchmarks.processes import ratio
from benchmarks.report import line, publish, published, seconds

SMALL, LARGE = 500, 100_000
NUMBERS = [f"x{place}" for place in range(6)]


def timed(work, patience=1):
    """(the median seconds, the result)."""
    times = []
    while sum(times) < patience and len(times) < 500:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def table(n_rows, seed=0, has_category=False):
    """Gaussian columns, and a label that depends on two of them."""
    rng = np.random.default_rng([data.SEED, seed])
    frame = pd.DataFrame(rng.normal(size=(n_rows, len(NUMBERS))), columns=NUMBERS)
    if has_category:
        frame["region"] = rng.choice(["north", "south", "east", "west"], n_rows)
    return frame.assign(label=(frame.x0 * frame.x1 + rng.normal(0, 0.3, n_rows) > 0).astype(int))


def pipeline(n_queries, has_category=False):
    # scikit-learn's threads only slow a small job.
    classifier = KNeighborsClassifier(n_jobs=-1 if n_queries > 1000 else None)
    if not has_category:
        return make_pipeline(StandardScaler(), classifier)
    columns = (StandardScaler(), NUMBERS), (OneHotEncoder(sparse_output=False), ["region"])
    return make_pipeline(make_column_transformer(*columns), classifier)


def nearest(train, queries, k):
    scaler = StandardScaler().fit(train[NUMBERS])
    index = NearestNeighbors(n_neighbors=k, n_jobs=-1 if len(train) > 1000 else None)
    index.fit(scaler.transform(train[NUMBERS]))
    return index.kneighbors(None if queries is None else scaler.transform(queries[NUMBERS]))


# Each job returns knn's function and the peer's. Both give numbers that must agree.


def split(n_rows):
    frame = table(n_rows)
    return (
        lambda: knn_cli.split(frame, "label")[1].label.mean(),
        lambda: train_test_split(frame, stratify=frame.label)[1].label.mean(),
    )


def fit_and_predict(n_rows):
    train, test = table(n_rows), table(n_rows // 2, 1).drop(columns="label")
    return (
        lambda: knn_cli.fit(train, "label").predict(test).prediction,
        lambda: pipeline(len(test)).fit(train[NUMBERS], train.label).predict(test),
    )


def evaluate(n_rows):
    frame = table(n_rows)

    def theirs():
        shares = cross_val_predict(
            pipeline(n_rows), frame[NUMBERS], frame.label, method="predict_proba"
        )
        metrics.classification_report(frame.label, predicted := shares.argmax(axis=1))
        metrics.confusion_matrix(frame.label, predicted)
        pipeline(n_rows).fit(frame[NUMBERS], frame.label).score(frame[NUMBERS], frame.label)
        return metrics.roc_auc_score(frame.label, shares[:, 1])

    return lambda: knn_cli.evaluate(frame, "label", folds=5).scores["roc_auc"], theirs


def tune_k(n_rows):
    frame = table(n_rows)
    grid = {"kneighborsclassifier__n_neighbors": range(1, 32, 2)}
    return (
        lambda: knn_cli.tune_k(frame, "label", folds=5).best["score"],
        lambda: GridSearchCV(pipeline(n_rows), grid).fit(frame[NUMBERS], frame.label).best_score_,
    )


def neighbors(n_rows):
    frame = table(n_rows)[NUMBERS]

    def theirs():
        distances, rows = nearest(frame, None, 5)
        columns = {"neighbor": frame.index[rows.ravel()], "distance": distances.ravel()}
        return pd.DataFrame(columns, frame.index.repeat(5)).distance

    return lambda: knn_cli.neighbors(frame).distance, theirs


def match(n_rows):
    other, frame = table(n_rows), table(n_rows // 2, 1)

    def theirs():
        distances, rows = nearest(other, frame, 1)
        partners = other.iloc[rows[:, 0]].add_prefix("match_").set_axis(frame.index)
        return frame.join(partners).assign(distance=distances[:, 0]).match_x0

    return lambda: knn_cli.match(frame, other, on=NUMBERS).match_x0, theirs


def impute(n_rows):
    frame = table(n_rows)[NUMBERS]
    frame = frame.mask(np.random.default_rng(data.SEED).random(frame.shape) < 0.05)

    def theirs():
        scaler = StandardScaler().set_output(transform="pandas")
        filled = scaler.inverse_transform(KNNImputer().fit_transform(scaler.fit_transform(frame)))
        return pd.DataFrame(filled, frame.index, frame.columns)

    return lambda: knn_cli.impute(frame), theirs


def outliers(n_rows):
    frame = table(n_rows)[NUMBERS]

    def theirs():
        score = pd.Series(nearest(frame, None, 5)[0].mean(axis=1), frame.index)
        return frame.assign(score=score, rank=score.rank(ascending=False)).score

    return lambda: knn_cli.outliers(frame, k=5).outlier_score, theirs


def explain(n_rows):
    train, test = table(n_rows), table(n_rows // 2, 1)

    def theirs():
        distances, rows = nearest(train, test, 5)
        voters = train.iloc[rows.ravel()].reset_index(names="neighbor")
        return voters.set_axis(test.index.repeat(5)).assign(distance=distances.ravel()).neighbor

    return lambda: knn_cli.fit(train, "label").explain(test).neighbor, theirs


def add(n_rows):
    train, more = table(n_rows), table(n_rows // 10, 1)
    model = knn_cli.fit(train, "label")

    def theirs():
        every = pd.concat([train, more])
        return pipeline(1).fit(every[NUMBERS], every.label).predict(more[NUMBERS][:1])

    return lambda: model.add(more).predict(more[:1]).prediction, theirs


def one_row(n_rows, as_dict=False, has_category=False):
    """A new row in each call, to a model that was saved and loaded."""
    train, test = table(n_rows, 0, has_category), table(50, 1, has_category).drop(columns="label")
    data.WORK.mkdir(exist_ok=True)
    knn_cli.fit(train, "label").save(path := data.WORK / "one-row.knn")
    model = knn_cli.load_model(path)
    fitted = pipeline(1, has_category).fit(train.drop(columns="label"), train.label)
    peer = pickle.loads(pickle.dumps(fitted))
    rows = test.to_dict("records") if as_dict else [test[n : n + 1] for n in range(len(test))]
    as_frame = (lambda row: pd.DataFrame([row])) if as_dict else (lambda row: row)
    ours, theirs = itertools.cycle(rows), itertools.cycle(rows)
    assert model.predict(test).prediction.tolist() == peer.predict(test).tolist()
    return lambda: len(model.predict(next(ours))), lambda: len(peer.predict(as_frame(next(theirs))))


def estimator(n_queries, method):
    """Fit on Iris, and predict some of its rows."""
    X, y = load_iris(return_X_y=True)
    queries = X[:n_queries] + np.sqrt([2, 3, 5, 7]) / 50
    classes = knn_cli.KNNClassifier, KNeighborsClassifier
    if method == "regress":
        classes, method = (knn_cli.KNNRegressor, KNeighborsRegressor), "predict"
    return [lambda kind=kind: getattr(kind().fit(X, y), method)(queries) for kind in classes]


def jobs():
    for job in (
        split,
        fit_and_predict,
        evaluate,
        tune_k,
        neighbors,
        match,
        impute,
        outliers,
        explain,
        add,
    ):
        # These peers take minutes on the large table.
        for n_rows in SMALL, LARGE // 5 if job in (tune_k, impute) else LARGE:
            yield f"{job.__name__.replace('_and_', ' and ')}, {n_rows:,} rows", partial(job, n_rows)
    for n_rows in SMALL, LARGE * 3:
        name = f"one row from a loaded model of {n_rows:,}"
        yield f"{name}, as a frame", partial(one_row, n_rows)
        yield f"{name}, as a dict", partial(one_row, n_rows, as_dict=True)
        yield f"{name}, with a category", partial(one_row, n_rows, has_category=True)
    for method, n_queries in itertools.product(("predict", "predict_proba", "regress"), (150, 1)):
        call = "KNNRegressor.predict" if method == "regress" else f"KNNClassifier.{method}"
        yield f"{call}, Iris, {n_queries} queried", partial(estimator, n_queries, method)


def goal_of(name):
    """How many times as fast knn should be. A small table has no goal."""
    if not name.endswith(" rows"):
        return 1
    return 0 if name.endswith(f" {SMALL} rows") else 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the jobs whose name has this text")
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options, rows = parser.parse_args(), []
    for name, job in jobs():
        if options.only in name:
            (ours, answer), (theirs, expected) = map(timed, job())
            # A score differs a little with the folds, and any other answer only where rows tie.
            tolerance = 0.05 if np.ndim(answer) == 0 else 1e-6
            assert np.isclose(answer, expected, atol=tolerance).mean() > 0.9, name
            rows.append([name, seconds(ours), seconds(theirs), ratio(ours, theirs, goal_of(name))])
            print(line(rows[-1]), flush=True)
    if options.write:
        table = published("api") | {row[0]: row for row in rows}
        publish("api", ["Job", "knn", "pandas and scikit-learn", "Times as fast"], table.values())


if __name__ == "__main__":
    main()
