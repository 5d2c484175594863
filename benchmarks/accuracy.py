"""Held-out error after `tune-k --thorough`, beside a tuned scikit-learn k-NN and a random forest.

python -m benchmarks.accuracy [--only TEXT] [--write]

Needs $KNN_DATA. Error is the error rate for classes and RMSE for numbers.
"""

import argparse
import json
import subprocess
import time

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from benchmarks import peer
from benchmarks.data import WORK, UnavailableError, real
from benchmarks.races import KNN
from benchmarks.report import TABLES, line, publish

SAMPLES = TABLES.parent.parent / "sample_data"
MOST_ROWS = 13_000
# Small tables are split several times, until about this many rows have been scored.
SCORED_ROWS = 2500


def _real(name, target, drop=(), **reading):
    def load():
        frame = pd.read_csv(real(name), skipinitialspace=True, **reading).rename(columns=str)
        return frame.drop(columns=list(drop)).rename(columns={target: "label"})

    return load


def _sample(name, target, drop=()):
    return lambda: (
        pd.read_csv(SAMPLES / name).drop(columns=list(drop)).rename(columns={target: "label"})
    )


def _packaged(load):
    return lambda: load(as_frame=True).frame.rename(columns={"target": "label"})


# Each table, and whether its target is a class.
TUNED_ON = {
    "California housing": (_real("housing.csv", "median_house_value"), False),
    "white wine": (_real("winequality-white.csv", "quality", sep=";"), False),
    "fuel economy": (
        _real("auto-mpg.data", "0", ["8"], sep=r"\s+", header=None, na_values="?"),
        False,
    ),
    "diabetes": (_sample("diabetes.csv", "progression"), False),
    "letter recognition": (_real("letter-recognition.data", "0", header=None), True),
    "MAGIC telescope": (_real("magic04.data", "10", header=None), True),
    "Titanic": (_sample("titanic.csv", "survived", ["name", "ticket", "cabin", "home.dest"]), True),
    "wine cultivars": (_packaged(datasets.load_wine), True),
    "ozone": (_real("r-short-header-ozone.txt", "maxO3", sep=" "), False),
    "breast cancer": (_packaged(datasets.load_breast_cancer), True),
}
UNSEEN = {
    "diamonds": (_real("diamonds.csv", "price"), False),
    "red wine": (_real("winequality-red.csv", "quality", sep=";"), False),
    "penguin mass": (_sample("penguins.csv", "body_mass_g"), False),
    "census income": (_real("adult.data", "14", header=None), True),
    "pen digits": (_real("pendigits.tra", "16", header=None), True),
    "house votes": (_real("house-votes-84.data", "0", header=None), True),
    "cardiotocography": (_real("outlier-cardio.csv", "label"), True),
    "stock market": (_real("r-rownames-Smarket.csv", "Direction", ["Unnamed: 0", "Today"]), True),
    "MNIST, 5,000": (_real("mnist_5k.csv.gz", "784", header=None), True),
    "8 × 8 digits": (_packaged(datasets.load_digits), True),
}


def loss(truth, predicted, classes):
    return np.mean(truth != predicted) if classes else np.mean((truth - predicted) ** 2)


def by_peers(train, test, classes):
    features = train.drop(columns="label")
    encode = peer.encoder(features)
    kinds = (
        (KNeighborsClassifier, RandomForestClassifier)
        if classes
        else (KNeighborsRegressor, RandomForestRegressor)
    )
    grid = {"n_neighbors": range(1, 32, 2), "weights": ["uniform", "distance"]}
    scoring = "accuracy" if classes else "neg_mean_squared_error"
    folds = KFold(5, shuffle=True, random_state=0)
    models = (
        GridSearchCV(kinds[0](algorithm="brute"), grid, scoring=scoring, cv=folds),
        kinds[1](random_state=0, n_jobs=-1),
    )
    fitted = (model.fit(encode(features), train["label"].to_numpy()) for model in models)
    return [
        loss(test["label"].to_numpy(), model.predict(encode(test)), classes) for model in fitted
    ]


def by_knn(train, test, classes):
    """The loss, and the seconds that --thorough took."""
    train_file, test_file, model = (str(WORK / name) for name in ("a.csv", "b.csv", "best.knn"))
    train.to_csv(train_file, index=False), test.to_csv(test_file, index=False)
    task = "classify" if classes else "regress"
    start = time.perf_counter()
    tune = [
        KNN,
        "tune-k",
        train_file,
        "--header",
        "-t",
        "label",
        "--task",
        task,
        "--thorough",
        "--save-model",
        model,
    ]
    subprocess.run(tune, check=True, capture_output=True)
    taken = time.perf_counter() - start
    predict = [
        KNN,
        "predict",
        test_file,
        "--header",
        "-m",
        model,
        "--keep",
        "label",
        "-o",
        train_file,
    ]
    subprocess.run(predict, check=True, capture_output=True)
    answers = pd.read_csv(train_file)
    return loss(answers["label"], answers["prediction"], classes), taken


def measure(name, load, classes):
    frame = load().dropna(subset="label")
    frame = frame.sample(min(len(frame), MOST_ROWS), random_state=0)
    n_splits = min(-(-4 * SCORED_ROWS // len(frame)), 12)
    splits = [
        (frame.iloc[a], frame.iloc[b])
        for a, b in ShuffleSplit(n_splits, test_size=0.25, random_state=0).split(frame)
    ]
    kept = WORK / f"peers-{name}.json"  # The peers are slow, and their answers do not change.
    if not kept.exists():
        kept.write_text(
            json.dumps(np.mean([by_peers(*split, classes) for split in splits], axis=0).tolist())
        )
    ours, taken = np.mean([by_knn(*split, classes) for split in splits], axis=0)
    tuned, forest, ours = np.array([*json.loads(kept.read_text()), ours]) ** (1 if classes else 0.5)
    return (
        f"{len(splits[0][0]):,} × {frame.shape[1] - 1}",
        tuned,
        ours / tuned,
        forest / tuned,
        taken,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", help="run the tables, or the half, whose name holds this")
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rows, ratios = [], []

    def add(*cells):
        rows.append(cells)
        print(line(cells), flush=True)

    def add_mean(label, ratios):
        if ratios:
            add(
                f"**{label}**",
                "",
                "",
                *(f"**{mean:.3f}**" for mean in np.exp(np.log(ratios).mean(axis=0))),
                "",
            )

    for half, tables in ("tuned on", TUNED_ON), ("unseen", UNSEEN):
        first = len(ratios)
        for name, table in tables.items():
            if options.only is None or options.only in f"{half} {name}":
                try:
                    size, tuned, ours, forest, taken = measure(name, *table)
                except UnavailableError as missing:
                    return print(f"Accuracy is skipped: set KNN_DATA to a folder with {missing}.")
                ratios.append((ours, forest))
                add(
                    name,
                    size,
                    f"{tuned:,.0f}" if tuned > 100 else f"{tuned:.4g}",
                    f"{ours:.3f}",
                    f"{forest:.3f}",
                    f"{taken:.1f} s",
                )
        add_mean(f"Geometric mean, {half}", ratios[first:])
    add_mean("Geometric mean, all", ratios)
    if options.write and options.only is None:
        publish(
            "accuracy",
            [
                "Table",
                "Training rows",
                "Tuned k-NN's error",
                "knn",
                "Random forest",
                "--thorough took",
            ],
            rows,
        )
    return None


if __name__ == "__main__":
    main()
