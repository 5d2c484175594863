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

from benchmarks.searchers import counts, search, vote


def read(path, headerless=False, **options):
    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    if path.endswith(".xlsx"):
        return pd.read_excel(path, engine="calamine")
    frame = pd.read_csv(
        path, header=None if headerless else 0, skipinitialspace=headerless, **options
    )
    return frame.rename(columns=lambda n: str(n + 1)) if headerless else frame


def encoder(train, scale="standard", codes=False):
    """Median for gaps, scaled numbers, and one column for each category value."""
    numeric = train.select_dtypes("number").columns
    levels = {name: train[name].unique() for name in train.columns.difference(numeric)}
    medians = train[numeric].median() if train[numeric].isna().any(axis=None) else None

    def numbers(frame):
        return (frame[numeric] if medians is None else frame[numeric].fillna(medians)).to_numpy(
            float
        )

    fitted = numbers(train)
    center, spread = 0, 1
    if scale == "standard":
        center, spread = fitted.mean(axis=0), fitted.std(axis=0)
    elif scale == "minmax":
        center, spread = fitted.min(axis=0), np.ptp(fitted, axis=0)
    spread = np.where(spread, spread, np.inf)

    def encode(frame):
        parts = [(numbers(frame) - center) / spread]
        for name, values in levels.items():
            place = pd.Index(values).get_indexer(frame[name])[:, None]
            height = 0.5 if scale == "minmax" else 1.0
            parts.append(place if codes else (place == np.arange(len(values))) * height)
        return np.ascontiguousarray(np.hstack(parts) if levels else parts[0])

    return encode


def predict(peer, train, test, out, target="label", k=5, metric="euclidean", p=2, scale="standard",
            regress=False, add=None, drop=(), **reading):  # fmt: skip
    train, test = read(train, **reading).drop(columns=list(drop)), read(test, **reading)
    y = train.pop(target)
    encode = encoder(train, scale, codes=metric == "hamming")
    rows = encode(train)
    distances, near = search(peer, rows, encode(test), k, metric, p)
    if regress:
        test["prediction"] = y.to_numpy()[near].mean(axis=1)
    else:
        codes, labels = pd.factorize(y, sort=True)
        winner, votes = vote(codes[near], len(labels))
        test["prediction"], test["confidence"] = labels[winner], votes / k
    if add == "proba":
        test = test.join(
            pd.DataFrame(counts(codes[near], len(labels)) / k, columns=labels).add_prefix("proba_")
        )
    elif add == "interval":
        others = search(peer, rows, rows[:5000], k + 1, metric, p)[1][:, 1:]
        half = np.quantile(abs(y.to_numpy()[others].mean(axis=1) - y[:5000]), 0.9)
        test["lower"], test["upper"] = test["prediction"] - half, test["prediction"] + half
    elif add == "explain":
        voters = train.iloc[near.ravel()].reset_index(drop=True)
        test = (
            _listing(distances, near)
            .assign(
                prediction=test["prediction"].repeat(k).to_numpy(),
                label=y.to_numpy()[near.ravel()],
                share=1 / k,
            )
            .join(voters)
        )
    test.to_csv(out, index=False)


def _listing(distances, near):
    query, rank = np.indices(near.shape).reshape(2, -1) + 1
    return pd.DataFrame(
        {"query": query, "rank": rank, "neighbor": near.ravel() + 1, "distance": distances.ravel()}
    )


def fit(peer, train, out, more=None, target="label"):
    import pickle

    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame = pd.concat([read(path) for path in (train, more) if path])
    model = make_pipeline(
        StandardScaler(), KNeighborsClassifier(algorithm=peer.split()[1], n_jobs=-1)
    )
    with open(out, "wb") as file:
        pickle.dump(model.fit(frame.drop(columns=target), frame[target]), file)
    print(json.dumps({"rows": len(frame)}))


def saved(peer, model, test, out):
    frame = read(test)
    frame.assign(prediction=predicted(peer, model, frame)).to_csv(out, index=False)


def predicted(peer, model, frame):
    if peer == "knn":
        from knn_cli import load_model

        return load_model(model).predict(frame)["prediction"]
    import pickle

    with open(model, "rb") as file:
        model = pickle.load(file)
    return model.predict(frame[model.feature_names_in_])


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


def tune(peer, train, out, target="label", **reading):
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    frame = read(train, **reading)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(algorithm=peer.split()[1]))
    grid = {"kneighborsclassifier__n_neighbors": range(1, 32, 2)}
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    labels = pd.factorize(frame.pop(target))[0]
    found = GridSearchCV(model, grid, cv=folds, n_jobs=-1, refit=False).fit(
        frame.to_numpy(), labels
    )
    print(json.dumps({"best": {"score": found.cv_results_["mean_test_score"].max()}}))


def neighbors(peer, train, out, ignore=(), radius=None):
    frame = read(train).drop(columns=list(ignore))
    rows = encoder(frame)(frame)
    if radius is None:
        _listing(*(each[:, 1:] for each in search(peer, rows, rows, 6))).to_csv(out, index=False)
        return
    from scipy.spatial import KDTree

    tree = KDTree(rows, balanced_tree=False)
    pairs = tree.sparse_distance_matrix(tree, radius, output_type="ndarray")
    pairs = pairs[pairs["i"] != pairs["j"]]
    pairs = pairs[np.lexsort((pairs["v"], pairs["i"]))]
    listing = pd.DataFrame(
        {"query": pairs["i"] + 1, "neighbor": pairs["j"] + 1, "distance": pairs["v"]}
    )
    listing.insert(1, "rank", listing.groupby("query").cumcount() + 1)
    listing.to_csv(out, index=False)


def outliers(peer, train, out, lof=False, k=5):
    frame = read(train)
    features = frame.drop(columns="label")
    rows = encoder(features)(features)
    if lof:
        from sklearn.neighbors import LocalOutlierFactor

        model = LocalOutlierFactor(k, algorithm=peer.split()[1], n_jobs=-1).fit(rows)
        frame["outlier_score"] = -model.negative_outlier_factor_
    else:
        frame["outlier_score"] = search(peer, rows, rows, k + 1)[0][:, 1:].mean(axis=1)
    frame["outlier_rank"] = frame["outlier_score"].rank(method="first", ascending=False).astype(int)
    frame.to_csv(out, index=False)


def impute(peer, train, out):
    from sklearn.impute import KNNImputer
    from sklearn.preprocessing import StandardScaler

    frame, scaler = read(train), StandardScaler()
    numbers = frame.drop(columns="label")
    filled = scaler.inverse_transform(KNNImputer().fit_transform(scaler.fit_transform(numbers)))
    frame.fillna(pd.DataFrame(filled, columns=numbers.columns)).to_csv(out, index=False)


def text(peer, train, test, out, target="type"):
    from sklearn.feature_extraction.text import TfidfVectorizer

    train, test, words = read(train), read(test), TfidfVectorizer()
    rows, queries = words.fit_transform(train["text"]), words.transform(test["text"])
    _classify(rows, train[target], queries, test, out, peer, metric="cosine")


def text_and_numbers(peer, train, test, out):
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import StandardScaler

    train, test = read(train), read(test)
    columns = make_column_transformer(
        (TfidfVectorizer(), "text"), (StandardScaler(), ["x0", "x1", "x2"])
    )
    _classify(columns.fit_transform(train), train["label"], columns.transform(test), test, out)


def vectors(peer, train, test, out):
    train, test = read(train), read(test)
    rows, queries = (np.array(list(map(json.loads, each["vector"]))) for each in (train, test))
    _classify(rows, train["label"], queries, test, out)


def parsed(peer, train, test, out):
    """Times as points on a clock, and weights without their unit."""

    def numbers(frame):
        when = pd.to_datetime(frame["when"])
        angle = (when.dt.hour + when.dt.minute / 60) * np.pi / 12
        weight = frame["weight"].str.removesuffix(" kg").astype(float)
        return np.column_stack([np.cos(angle), np.sin(angle), weight, frame["x0"]])

    train, test = read(train), read(test)
    rows, queries = numbers(train), numbers(test)
    spread = np.array([1, 1, *rows[:, 2:].std(axis=0)])
    codes, labels = pd.factorize(train["label"], sort=True)
    winner, votes = vote(codes[search(peer, rows / spread, queries / spread, 5)[1]], len(labels))
    test.assign(prediction=labels[winner], confidence=votes / 5).to_csv(out, index=False)


def frames(peer, train, test, out, **flags):
    """What a notebook does: fit on a mixed data frame, and predict another."""
    train, test = read(train), read(test)
    if peer == "knn":
        import knn_cli

        predicted = knn_cli.fit(train, "label", **flags).predict(test)["prediction"]
        test.assign(prediction=predicted).to_csv(out, index=False)
        return
    labels = train.pop("label")
    encode = encoder(train)
    _classify(encode(train), labels, encode(test), test, out)


def boosted(peer, train, test, out):
    from skrub import tabular_pipeline

    train, test = read(train), read(test)
    model = tabular_pipeline("classification").fit(train.drop(columns="label"), train["label"])
    test.assign(prediction=model.predict(test.drop(columns="label"))).to_csv(out, index=False)


def _classify(rows, labels, queries, test, out, peer="sklearn", **options):
    if peer == "knn":
        from knn_cli import KNNClassifier as Classifier
    else:
        from sklearn.neighbors import KNeighborsClassifier as Classifier

    model = Classifier(n_jobs=-1, **options).fit(rows, labels)
    shares = model.predict_proba(queries)
    test.assign(
        prediction=model.classes_[shares.argmax(axis=1)], confidence=shares.max(axis=1)
    ).to_csv(out, index=False)


def split(peer, train, out):
    frame = read(train)
    test = frame.groupby("label").sample(frac=0.25, random_state=0)
    test.to_csv(out, index=False)
    frame.drop(test.index).to_csv(f"{out}.train", index=False)
    print(json.dumps({"test_rows": len(test)}))


def inspect(peer, train, out):
    frame = read(train)
    (
        frame.describe(include="all"),
        frame.isna().sum(),
        frame.nunique(),
        frame["label"].value_counts(),
    )
    print(json.dumps({"rows": len(frame)}))


def copy(peer, test, out):
    read(test).to_csv(out, index=False)


if __name__ == "__main__":
    globals()[sys.argv[1]](**json.loads(sys.argv[2]))
