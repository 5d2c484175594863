"""A search under conditions, beside the same search with none and beside a pandas script.

python -m benchmarks.conditions [--only TEXT] [--write]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import SEED, WORK
from benchmarks.processes import median_of, ratio, timed
from benchmarks.races import GOAL, OURS, THEIRS, knn
from benchmarks.report import line, publish, seconds

HEADINGS = ["Condition", "Features", "knn", "Of no condition", "Script", "Times as fast"]
TRAIN, QUERIES = str(WORK / "sales.csv"), str(WORK / "houses.csv")
FEATURES = ["x0", "x1", "x2", "x3", "x4", "x5"]
# Each job has the flags, the number of features, and any script of `conditions_peer.py`.
JOBS = [
    ("--same street", 6, None),
    ("--within age=0.5", 6, None),
    *(("--within 2km", n, "ball_tree") for n in (2, 6)),
    ("--before sold", 6, None),
    ("--same kind --within 3km,sold=180d --before sold", 6, "ball_tree"),
]
LAST_READING = "--on sold --same kind --before sold --within sold=10min"


def write_sales(path, n_rows, rng):
    """Sales over 100 km square and three years. A street has one row in 10,000."""
    frame = pd.DataFrame(rng.normal(size=(n_rows, 6)).round(6), columns=FEATURES)
    frame.assign(
        price=(frame.sum(axis=1) + rng.normal(size=n_rows)).round(4),
        street=rng.integers(10_000, size=n_rows),
        kind=rng.choice(["house", "flat", "unit"], n_rows),
        age=rng.uniform(0, 100, n_rows).round(4),
        sold=pd.Timestamp("2022-01-01")
        + pd.to_timedelta(rng.choice(94_608_000, n_rows, False), "s"),
        lat=rng.uniform(0, 0.9, n_rows).round(6),
        lon=rng.uniform(0, 0.9, n_rows).round(6),
    ).to_csv(path, index=False)


def peer(*arguments):
    script = str(Path(__file__).with_name("conditions_peer.py"))
    return [sys.executable, script, TRAIN, QUERIES, THEIRS, *map(str, arguments)]


def measure(name, n_features, plain, ours, theirs, column):
    """The commands take turns, three times over."""
    commands = [plain, ours, *filter(None, [theirs])]
    runs = zip(*([timed(command) for command in commands] for _ in range(3)))
    plain_time, our_time, *their_times = (median_of(own)[0] for own in runs)
    slowdown = f"{our_time / plain_time:.2f}×"
    row = [
        f"`{name}`",
        n_features,
        seconds(our_time),
        slowdown if our_time <= 2 * plain_time else f"**{slowdown}**",
    ]
    if not theirs:
        return [*row, "", ""]
    answers = (pd.read_csv(path)[column] for path in (OURS, THEIRS))
    if np.isclose(*answers, equal_nan=True).mean() < 0.999:
        sys.exit(f"{name}: the answers differ")
    return [*row, seconds(their_times[0]), ratio(our_time, their_times[0], GOAL)]


def races():
    for flags, n_features, script in JOBS:
        plain = f"predict -t price --features {','.join(FEATURES[:n_features])}"
        files = QUERIES, "--train", TRAIN, "-o", OURS
        theirs = script and peer(script, n_features, flags)
        yield (
            flags,
            n_features,
            knn(plain, *files),
            knn(f"{plain} {flags}", *files),
            theirs,
            "prediction",
        )
    files = QUERIES, TRAIN, "--show", "price", "-o", OURS
    plain, ours = knn("match --on sold", *files), knn(f"match {LAST_READING}", *files)
    yield f"match {LAST_READING}", 1, plain, ours, peer("merge_asof"), "match_price"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="part of a job's flags")
    parser.add_argument("--write", action="store_true", help="write the rows to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rng, rows = np.random.default_rng(SEED), []
    write_sales(TRAIN, 200_000, rng), write_sales(QUERIES, 50_000, rng)
    for race in races():
        if options.only in race[0]:
            rows.append(measure(*race))
            print(line(rows[-1]), flush=True)
    if options.write:
        publish("conditions", HEADINGS, rows)


if __name__ == "__main__":
    main()
