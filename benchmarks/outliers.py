"""How well `outliers` finds labelled outliers and planted typos, and how often it cries wolf.

python -m benchmarks.outliers [--write]

Needs $KNN_DATA.
"""

import argparse
import subprocess

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from benchmarks.data import SEED, WORK, real
from benchmarks.races import OURS, knn
from benchmarks.report import line, publish

HEADINGS = ["Table", "IsolationForest", "knn", "knn -k 5", "Typos", "Typos, -k 5", "False alarms"]
DATA, TRAIN = str(WORK / "rows.csv"), str(WORK / "normal.csv")
N_TYPOS, RATE = 10, 0.05


def by_knn(rows, flags=""):
    rows.to_csv(DATA, index=False)
    subprocess.run(
        knn(f"outliers -q --features {','.join(rows)} {flags}", DATA, "-o", OURS), check=True
    )
    return pd.read_csv(OURS)


def with_typos(rows, rng):
    """Slip the decimal point of one cell in each of the first rows."""
    numbers = rows.to_numpy(float, copy=True)
    for row in numbers[:N_TYPOS]:
        row[rng.choice(np.flatnonzero(row))] *= 10
    return pd.DataFrame(numbers, columns=rows.columns)


def measure(frame):
    rng, rows = np.random.default_rng(SEED), frame.drop(columns="y")
    forests = (IsolationForest(random_state=seed).fit(rows) for seed in range(5))
    of_forests = np.mean(
        [roc_auc_score(frame.y, -forest.score_samples(rows)) for forest in forests]
    )
    ours = [roc_auc_score(frame.y, by_knn(rows, flags).outlier_score) for flags in ("", "-k 5")]
    normal = rows[frame.y == 0].sample(frac=1, random_state=SEED)
    typos = with_typos(normal, rng)
    found = [
        (by_knn(typos, flags).outlier_rank[:N_TYPOS] <= 2 * N_TYPOS).mean()
        for flags in ("", "-k 5")
    ]
    normal[::2].to_csv(TRAIN, index=False)
    kept = by_knn(normal[1::2], f"--train {TRAIN} --false-alarms {RATE}")
    return [of_forests, *ours, *found, len(kept) / len(normal[1::2])]


def row_of(name, figures):
    row = [
        name,
        *(f"{auc:.3f}" for auc in figures[:3]),
        *(f"{share:.0%}" for share in figures[3:5]),
        f"{figures[5]:.1%}",
    ]
    print(line(row), flush=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="write the rows to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rows, measured = [], []
    for path in sorted(real("outliers").glob("*.csv")):
        measured.append(measure(pd.read_csv(path)))
        rows.append(row_of(path.stem, measured[-1]))
    rows.append(row_of("**Mean**", np.mean(measured, axis=0)))
    if options.write:
        publish("outliers", HEADINGS, rows)


if __name__ == "__main__":
    main()
