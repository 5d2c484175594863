"""The error and the time of `impute`, beside iterated random forests, as in missForest.

python -m benchmarks.imputing [--only TEXT] [--write]

Needs $KNN_DATA. Of up to 2,000 rows of each table, 15% of the known cells are hidden.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import SEED, WORK
from benchmarks.processes import timed
from benchmarks.races import OURS, THEIRS, knn
from benchmarks.report import line, publish, seconds
from benchmarks.tables import KEPT_ASIDE, STAR, TUNED_ON

HEADINGS = [
    "Table",
    "Forests' error",
    "Mean or mode",
    "Default",
    "--thorough",
    "Forests' time",
    "Times as fast",
]
GAPS = str(WORK / "gaps.csv")
MAX_ROWS, MAX_COLUMNS, MAX_VALUES, HIDDEN = 2000, 32, 100, 0.15


def with_gaps(table):
    """Return the table's numbers and categories, the same with cells hidden, and their mask."""
    frame = table.load()
    frame = frame.sample(min(len(frame), MAX_ROWS), random_state=SEED).reset_index(drop=True)
    frame = frame.drop(columns=["Id", "rownames"], errors="ignore")
    numbers = frame.select_dtypes("number")
    is_used = frame.columns.isin(numbers) | (frame.nunique() <= MAX_VALUES)
    frame = frame.loc[:, is_used & (frame.nunique() > 1) & (frame.isna().mean() < 0.5)].iloc[
        :, :MAX_COLUMNS
    ]
    frame = frame.rename(columns=lambda name: f"c{frame.columns.get_loc(name)}")
    is_hidden = frame.notna() & (np.random.default_rng(SEED).random(frame.shape) < HIDDEN)
    return frame, frame.mask(is_hidden), is_hidden


def error_of(filled, truth, is_hidden):
    """The mean over the columns of RMSE ÷ the deviation, or of a category's share wrong."""

    def of_column(name):
        ours, known = filled[name][is_hidden[name]], truth[name][is_hidden[name]]
        if not pd.api.types.is_numeric_dtype(known):
            return (ours != known).mean()
        # knn keeps whole numbers whole, so every method is held to that.
        ours = ours.round() if (truth[name].dropna() % 1 == 0).all() else ours
        return np.sqrt(np.square(ours - known).mean()) / truth[name].std()

    return np.mean(list(map(of_column, truth)))


def measure(table):
    """Return the errors of the forests, the mean, the default and --thorough, and two times."""
    truth, gaps, is_hidden = with_gaps(table)
    gaps.to_csv(GAPS, index=False)
    categories = truth.select_dtypes(exclude="number").columns
    usual = {
        name: cells.mode()[0] if name in categories else cells.mean()
        for name, cells in gaps.items()
    }

    def run(command, output):
        taken = timed(command)[0]
        filled = pd.read_csv(output, dtype=dict.fromkeys(categories, str)).fillna(usual)
        return error_of(filled, truth, is_hidden), taken

    ours = f"impute --header --features {','.join(truth)}"
    forests, their_time = run(
        [sys.executable, str(Path(__file__).with_name("imputing_peer.py")), GAPS, THEIRS], THEIRS
    )
    default, _ = run(knn(ours, GAPS, "-o", OURS), OURS)
    thorough, our_time = run(knn(f"{ours} --thorough", GAPS, "-o", OURS), OURS)
    return (
        forests,
        error_of(gaps.fillna(usual), truth, is_hidden),
        default,
        thorough,
        their_time,
        our_time,
    )


def row_of(name, forests, mean, default, thorough, their_time, our_time):
    ratios = (f"{error / forests:.3f}" for error in (mean, default, thorough))
    row = [name, f"{forests:.3f}", *ratios, seconds(their_time), f"{their_time / our_time:.1f}×"]
    print(line(row), flush=True)
    return row


def tables_in(group):
    """Leave out the tables that are mostly text."""
    kept = ("Titanic", "Melbourne", "Seoul")
    return {
        name.removesuffix(f" {STAR}").removesuffix(", forecast"): table
        for name, table in group.items()
        if STAR not in name or name.startswith(kept)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="part of a table's name")
    parser.add_argument("--write", action="store_true", help="write the rows to the docs")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rows = []
    for title, group in ("tuned on", TUNED_ON), ("kept aside", KEPT_ASIDE):
        measured = []
        for name, table in tables_in(group).items():
            if options.only in name:
                measured.append(measure(table))
                rows.append(row_of(name, *measured[-1]))
        if measured:
            rows.append(
                row_of(f"**Geometric mean, {title}**", *np.exp(np.log(measured).mean(axis=0)))
            )
    if options.write:
        publish("imputing", HEADINGS, rows)


if __name__ == "__main__":
    main()
