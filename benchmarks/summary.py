"""Write the short table and the chart of docs/benchmarks.md, from the full tables.

python -m benchmarks.summary
"""

import re

import numpy as np
from matplotlib.figure import Figure

from benchmarks.races import GOAL
from benchmarks.report import SUMMARY, publish, published

# Each job's description, and its row in the full tables.
JOBS = {
    "predict, 400 × 150 × 6": "400 × 150 × 6",
    "predict, census income": "census income",
    "predict, 800,000 × 800,000 × 3": "800,000 × 800,000 × 3",
    "predict, 90,000 × 30,000 × 9": "90,000 × 30,000 × 9",
    "predict, 90,000 × 40,000 × 28": "90,000 × 40,000 × 28",
    "predict, digits, 50,000 × 10,000 × 784": "digits, 50,000 × 10,000 × 784",
    "predict, Gaussian, 20,000 × 5,000 × 800": "Gaussian, 20,000 × 5,000 × 800",
    "predict, one row from a model of 800,000": "--model, 800,000 × 1 × 5",
    "predict, SMS messages": "--text, SMS messages",
    "evaluate, 45,000 × 15,000 × 12": "evaluate, 45,000 × 15,000 × 12",
    "tune-k, 5 folds, 25,000 × 18": "tune-k, 5 folds, 25,000 × 18",
    "neighbors, 200,000 × 4": "neighbors, 200,000 × 4",
    "outliers, 50,000 × 20": "outliers, 50,000 × 20",
    "impute, 20,000 × 15": "impute, 20,000 × 15",
}


def times(cell):
    """The number in a cell such as `**3.6×** of 4`."""
    return float(re.search(r"[\d.]+", cell)[0])


def draw(rows):
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(rows))
    for shift, column, label in (-0.2, 3, "the fastest peer"), (0.2, 4, "scikit-learn"):
        axes.barh(places + shift, [times(row[column]) for row in rows], 0.4, label=label)
    axes.axvline(GOAL, color="black", linestyle="--", linewidth=1, label="the goal")
    axes.set_yticks(places, [row[0] for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("knn is this many times as fast as")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(SUMMARY.with_name("speed.png"), dpi=100)


def main():
    full, rows = published("processes"), []
    for job, name in JOBS.items():
        _, ours, peer, ratio, _, sklearn, *_ = full[name]
        rows.append([job, ours, peer, ratio, f"{times(sklearn):.1f}×"])
    headings = ["Job", "knn", "Fastest peer", "Times as fast", "Against scikit-learn"]
    publish("summary", headings, rows, SUMMARY)
    draw(rows)


if __name__ == "__main__":
    main()
