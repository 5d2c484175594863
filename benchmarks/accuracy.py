"""Held-out error of `--thorough`, of knn's default and of a tuned LightGBM, over that of skrub.

python -m benchmarks.accuracy [--only TEXT] [--write]

Needs $KNN_DATA. Error is the error rate for classes and RMSE for numbers.
"""

import argparse
import json
import subprocess
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import ShuffleSplit

from benchmarks.data import WORK, UnavailableError
from benchmarks.races import KNN
from benchmarks.report import line, publish
from benchmarks.tables import KEPT_ASIDE, STAR, TUNED_ON

HEADINGS = ["Table", "Training rows", "Test rows", "skrub's error", "--thorough", "Default"]
HEADINGS += ["LightGBM", "Brier, --thorough", "Brier, LightGBM", "Seconds"]
MAX_ROWS = 6000
# A small table is split up to three times, until about this many rows have been scored.
SCORED_ROWS = 1000


def losses(truth, answers, labels=None):
    """The mean squared error; or, from each label's shares, the error rate and the Brier score."""
    if labels is None:
        return [np.mean((truth.to_numpy() - answers) ** 2), np.nan]
    is_true = truth.astype(str).to_numpy()[:, None] == np.array(list(map(str, labels)))
    is_right = is_true[np.arange(len(truth)), answers.argmax(axis=1)]
    return [1 - is_right.mean(), np.square(answers - is_true).sum(axis=1).mean()]


def by_peers(train, test, has_classes):
    import lightgbm
    import skrub

    def scored(model, queries):
        if has_classes:
            return losses(test["label"], model.predict_proba(queries), model.classes_)
        return losses(test["label"], model.predict(queries))

    y, rows, queries = train["label"], train.drop(columns="label"), test.drop(columns="label")
    pipeline = skrub.tabular_pipeline("classification" if has_classes else "regression")
    pipeline[-1].set_params(random_state=0)
    rows = pipeline[:-1].fit_transform(rows, y)
    queries = pipeline[:-1].transform(queries)
    of_skrub = scored(pipeline[-1].fit(rows, y), queries)

    # On the same columns, with the leaves and the number of trees chosen on a fifth of the rows.
    rows.columns = queries.columns = [f"x{place}" for place in range(rows.shape[1])]
    kind = lightgbm.LGBMClassifier if has_classes else lightgbm.LGBMRegressor
    is_held = np.arange(len(y)) % 5 == 0
    if has_classes:  # Every label must be trained on.
        is_held &= y.duplicated().to_numpy()
    tried = [
        kind(num_leaves=leaves, n_estimators=600, colsample_bytree=0.7, verbose=-1).fit(
            rows[~is_held],
            y[~is_held],
            eval_set=[(rows[is_held], y[is_held])],
            callbacks=[lightgbm.early_stopping(20, verbose=False)],
        )
        for leaves in (6, 31)
    ]
    best = min(tried, key=lambda model: min(model.best_score_["valid_0"].values()))
    best.set_params(n_estimators=best.best_iteration_ or 600).fit(rows, y)
    return [of_skrub, scored(best, queries)]


def by_knn(train, test, table, flags):
    """A class is that with the highest share, as it is for the peers; no cut-off is used."""
    files = [str(WORK / name) for name in ("train.csv", "test.csv", "answers.csv")]
    train.to_csv(files[0], index=False), test.to_csv(files[1], index=False)
    flags += " --task classify --proba" if table.has_classes else " --task regress"
    command = [KNN, "predict", files[1], "--train", files[0], "-o", files[2]]
    command += f"--header -t label --keep label {flags} {table.flags}".split()
    done = subprocess.run(command, capture_output=True, text=True)
    if "no usable feature" in done.stderr and done.returncode:  # The default leaves text out.
        return [np.nan, np.nan]
    assert not done.returncode, done.stderr
    answers = pd.read_csv(files[2])
    if not table.has_classes:
        return losses(test["label"], answers["prediction"].to_numpy())
    shares = answers.filter(like="proba_")
    # A row with no feature at all gets no prediction, so it is given the training shares.
    shares = shares.fillna(train["label"].value_counts(normalize=True).add_prefix("proba_"))
    return losses(test["label"], shares.to_numpy(), shares.columns.str.removeprefix("proba_"))


def splits_of(table):
    frame = table.load().dropna(subset="label")
    if table.is_forecast:
        return [(frame[: len(frame) * 9 // 10], frame[len(frame) * 9 // 10 :])]
    frame = frame.sample(min(len(frame), MAX_ROWS), random_state=0)
    n_splits = min(-(-4 * SCORED_ROWS // len(frame)), 3)
    parts = ShuffleSplit(n_splits, test_size=0.25, random_state=0).split(frame)
    return [(frame.iloc[train], frame.iloc[test]) for train, test in parts]


def measure(name, table):
    """A row's first cells, its five ratios, and the seconds to fit and predict."""
    splits = splits_of(table)
    kept = WORK / f"peers-{name.split(' ' + STAR)[0]}.json"  # The peers are slow.
    if not kept.exists():
        found = np.mean([by_peers(*split, table.has_classes) for split in splits], axis=0)
        kept.write_text(json.dumps(found.tolist()))
    start = time.perf_counter()
    thorough = np.mean([by_knn(*split, table, "--thorough") for split in splits], axis=0)
    taken = (time.perf_counter() - start) / len(splits)
    default = np.mean([by_knn(*split, table, "") for split in splits], axis=0)
    skrub, lightgbm = np.array(json.loads(kept.read_text()))
    power = 1 if table.has_classes else 0.5
    errors = [(each[0] / skrub[0]) ** power for each in (thorough, default, lightgbm)]
    (train, test), error = splits[0], skrub[0] ** power
    cells = [name, f"{len(train):,} × {train.shape[1] - 1}", f"{len(test) * len(splits):,}"]
    cells.append(f"{error:,.0f}" if error > 100 else f"{error:.3g}")
    return cells, [*errors, thorough[1] / skrub[1], lightgbm[1] / skrub[1]], taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="a half, or part of a table's name")
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    rows, ratios = [], []

    def add(first, figures, last="", form="{:.2f}"):
        rows.append(
            [*first, *("" if np.isnan(each) else form.format(each) for each in figures), last]
        )
        print(line(rows[-1]), flush=True)

    def add_mean(label, chosen):
        if chosen:
            means = np.exp(np.nanmean(np.log(chosen), axis=0))
            add([f"**Geometric mean, {label}**", "", "", ""], means, form="**{:.3f}**")

    for half, tables in ("tuned on", TUNED_ON), ("kept aside", KEPT_ASIDE):
        first = len(ratios)
        for name, table in tables.items():
            if options.only and not any(text == half or text in name for text in options.only):
                continue
            try:
                cells, figures, taken = measure(name, table)
            except UnavailableError as missing:
                print(f"Accuracy is skipped: set KNN_DATA to a folder with {missing}.")
                return
            ratios.append(figures)
            add(cells, figures, f"{taken:.1f}")
        add_mean(half, ratios[first:])
    add_mean("all", ratios)
    if options.write and not options.only:
        publish("accuracy", HEADINGS, rows)


if __name__ == "__main__":
    main()
