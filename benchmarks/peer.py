"""The script that a capable user would write: pandas reads, a peer searches on every core, pandas
writes. Each job imports only what it needs.

    python -m benchmarks.peer JOB '{"option": value, ...}'
"""

import json
import sys

import numpy as np

# pandas starts sooner without pyarrow, which is installed only for the races on Parquet.
if hides_pyarrow := __name__ == "__main__" and "parquet" not in sys.argv[2]:
    sys.modules["pyarrow"] = None
import pandas as pd

if hides_pyarrow:
    del sys.modules["pyarrow"]

from benchmarks.searchers import counts, search


def read(path, headerless=False):
    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    if path.endswith(".xlsx"):
        return pd.read_excel(path, engine="calamine")
    frame = pd.read_csv(path, header=None if headerless else 0, skipinitialspace=headerless)
    return frame.rename(columns=lambda n: str(n + 1)) if headerless else frame


def encoder(train, scale="standard"):
    """Scaled numbers, and one column for each category value."""
    numeric = train.select_dtypes("number").columns
    levels = {name: train[name].unique() for name in train.columns.difference(numeric)}
    center, spread = 0, 1
    if scale == "standard":
        fitted = train[numeric].to_numpy(float)
        center, spread = fitted.mean(axis=0), fitted.std(axis=0)
    spread = np.where(spread, spread, np.inf)

    def encode(frame):
        parts = [(frame[numeric].to_numpy(float) - center) / spread]
        for name, values in levels.items():
            place = pd.Index(values).get_indexer(frame[name])[:, None]
            parts.append(place == np.arange(len(values)))
        return np.ascontiguousarray(np.hstack(parts) if levels else parts[0])

    return encode


def predict(
    peer, train, test, out, target="label", metric="euclidean", scale="standard", **reading
):
    train, test = read(train, **reading), read(test, **reading)
    codes, labels = pd.factorize(train.pop(target), sort=True)
    encode = encoder(train, scale)
    votes = counts(codes[search(peer, encode(train), encode(test), 5, metric)[1]], len(labels))
    test["prediction"], test["confidence"] = labels[votes.argmax(axis=1)], votes.max(axis=1) / 5
    test.to_csv(out, index=False)


def fit(peer, train, out, target="label"):
    import pickle

    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame = read(train)
    model = make_pipeline(
        StandardScaler(), KNeighborsClassifier(algorithm=peer.split()[1], n_jobs=-1)
    )
    with open(out, "wb") as file:
        pickle.dump(model.fit(frame.drop(columns=target), frame[target]), file)
    print(json.dumps({"rows": len(frame)}))


def saved(peer, model, test, out):
    import pickle

    with open(model, "rb") as file:
        model, frame = pickle.load(file), read(test)
    frame.assign(prediction=model.predict(frame[model.feature_names_in_])).to_csv(out, index=False)


def evaluate(peer, train, test, out, target="label"):
    from sklearn import metrics

    train, test = read(train), read(test)
    (codes, labels), truth = pd.factorize(train.pop(target), sort=True), test.pop(target)
    encode, truth = encoder(train), labels.get_indexer(truth)
    near = search(peer, encode(train), np.vstack([encode(test), encode(train)]), 5)[1]
    shares = counts(codes[near], len(labels)) / 5
    guess, own = np.split(shares.argmax(axis=1), [len(test)])
    metrics.classification_report(truth, guess), metrics.confusion_matrix(truth, guess)
    auc = metrics.roc_auc_score(truth, shares[: len(test), 1])
    scores = {"accuracy": (truth == guess).mean(), "roc_auc": auc, "train": (own == codes).mean()}
    print(json.dumps({"scores": scores}))


def tune(peer, train, out, target="label"):
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame = read(train)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(algorithm=peer.split()[1]))
    grid = {"kneighborsclassifier__n_neighbors": range(1, 32, 2)}
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    labels = pd.factorize(frame.pop(target))[0]
    found = GridSearchCV(model, grid, cv=folds, n_jobs=-1, refit=False).fit(
        frame.to_numpy(), labels
    )
    print(json.dumps({"best": {"score": found.cv_results_["mean_test_score"].max()}}))


def neighbors(peer, train, out):
    frame = read(train).drop(columns="label")
    rows = encoder(frame)(frame)
    distances, near = (each[:, 1:] for each in search(peer, rows, rows, 6))
    query, rank = np.indices(near.shape).reshape(2, -1) + 1
    pd.DataFrame(
        {"query": query, "rank": rank, "neighbor": near.ravel() + 1, "distance": distances.ravel()}
    ).to_csv(out, index=False)


def outliers(peer, train, out):
    from sklearn.neighbors import LocalOutlierFactor

    frame = read(train)
    features = frame.drop(columns="label")
    model = LocalOutlierFactor(20, algorithm=peer.split()[1], n_jobs=-1)
    frame["outlier_score"] = -model.fit(encoder(features)(features)).negative_outlier_factor_
    frame["outlier_rank"] = frame["outlier_score"].rank(method="first", ascending=False).astype(int)
    frame.to_csv(out, index=False)


def impute(peer, train, out):
    from sklearn.impute import KNNImputer
    from sklearn.preprocessing import StandardScaler

    frame, scaler = read(train), StandardScaler()
    numbers = frame.drop(columns="label")
    filled = scaler.inverse_transform(KNNImputer().fit_transform(scaler.fit_transform(numbers)))
    frame.fillna(pd.DataFrame(filled, columns=numbers.columns)).to_csv(out, index=False)


def text_and_numbers(peer, train, test, out):
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.preprocessing import StandardScaler

    train, test = read(train), read(test)
    columns = make_column_transformer(
        (TfidfVectorizer(), "text"), (StandardScaler(), ["x0", "x1", "x2"])
    )
    model = KNeighborsClassifier(n_jobs=-1).fit(columns.fit_transform(train), train["label"])
    shares = model.predict_proba(columns.transform(test))
    test["prediction"], test["confidence"] = (
        model.classes_[shares.argmax(axis=1)],
        shares.max(axis=1),
    )
    test.to_csv(out, index=False)


def boosted(peer, train, test, out):
    from skrub import tabular_pipeline

    train, test = read(train), read(test)
    model = tabular_pipeline("classification").fit(train.drop(columns="label"), train["label"])
    test.assign(prediction=model.predict(test.drop(columns="label"))).to_csv(out, index=False)


def split(peer, train, out):
    frame = read(train)
    test = frame.groupby("label").sample(frac=0.25, random_state=0)
    test.to_csv(out, index=False)
    frame.drop(test.index).to_csv(f"{out}.train", index=False)
    print(json.dumps({"test_rows": len(test)}))


if __name__ == "__main__":
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
