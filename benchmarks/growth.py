"""How much longer some awkward jobs take for ten times the work.

python -m benchmarks.growth [--only TEXT] [--write]
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.data import SEED, WORK, generated
from benchmarks.processes import median_run
from benchmarks.races import OURS, knn
from benchmarks.report import line, publish, seconds

MAX_TIMES = 15


def saved(name, frame):
    frame.round(6).to_csv(
        path := WORK / f"{name}-{'x'.join(map(str, frame.shape))}.csv", index=False
    )
    return path


def numbers(n_rows, n_columns):
    rng = np.random.default_rng(SEED)
    return rng, pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")


def ratings(n_rows):
    rng = np.random.default_rng(SEED)
    frame = pd.DataFrame(
        {
            "user": rng.integers(0, n_rows // 5, n_rows),
            "item": rng.integers(0, n_rows // 10, n_rows),
        }
    )
    frame["rating"] = frame["user"] % 3 + frame["item"] % 2 + rng.normal(size=n_rows)
    return knn("evaluate -t rating --categorical user,item", saved("ratings", frame))


def gaps(n_rows, n_columns, share):
    rng, frame = numbers(n_rows, n_columns)
    return knn("impute -o", OURS, saved("gaps", frame.mask(rng.random(frame.shape) < share)))


def huge_cells(n_rows):
    rng, frame = numbers(n_rows, 4)
    frame["label"] = np.where(frame["x1"] > 0, "a", "b")
    frame.loc[rng.random(n_rows) < 0.2, "x0"] = 1e20
    return knn("evaluate -t label --scale none", saved("huge", frame))


JOBS = {
    "evaluate, users and items, 5,000 rows": lambda times: ratings(5000 * times),
    "tune-k, 20,000 × 4, --k-max 50": lambda times: knn(
        f"tune-k -t label --k-max {50 * times}", generated(20_000, 4)
    ),
    "tune-k, 5,000 × 4, --weights kernel, --k-max 100": lambda times: knn(
        f"tune-k -t label --weights kernel --k-max {100 * times}", generated(5000, 4)
    ),
    "impute, a fifth missing, 3 columns, 10,000 rows": lambda times: gaps(10_000 * times, 3, 0.2),
    "impute, a fifth missing, 500 rows, 100 columns": lambda times: gaps(500, 100 * times, 0.2),
    "evaluate, a fifth of a column 1e20, 5,000 rows": lambda times: huge_cells(5000 * times),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="part of a job's name")
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options, rows = parser.parse_args(), []
    WORK.mkdir(exist_ok=True)
    for name, command in JOBS.items():
        if options.only in name:
            (base, _, _), (larger, megabytes, _) = (median_run(command(n), 1.5) for n in (1, 10))
            times = f"{larger / base:.1f}"
            times = f"**{times}**" if larger > MAX_TIMES * base else times
            rows.append([name, seconds(base), seconds(larger), times, f"{megabytes:,.0f}"])
            print(line(rows[-1]), flush=True)
    if options.write and not options.only:
        publish("growth", ["Job", "Time", "With ten times the last figure", "Times", "MB"], rows)


if __name__ == "__main__":
    main()
