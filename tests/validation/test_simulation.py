"""Scores and intervals can be trusted where kinds of column, model and hold-out meet.

By default every pair of choices is tried once. KNN_SIMULATION=all tries every combination, of
which about one in a hundred misses: its folds, with fewer rows, score worse than the model does.
"""

import os
from itertools import combinations, product

import numpy as np
import pytest

from tests.validation.worlds import COLUMNS, DEPENDENCE, world

MODELS = ("-k 15", "-k auto", "-k 15 --feature-weights learn", "-k 30 --local-linear", "--kriging", "--thorough")  # fmt: skip
TARGETS = ("amount", "label", "coin")


def covering(cells):
    """A few of the cells, among which every two choices meet."""
    chosen, unmet = [], {pair for cell in cells for pair in combinations(cell, 2)}
    while unmet:
        chosen.append(max(cells, key=lambda cell: len(unmet & set(combinations(cell, 2)))))
        unmet -= set(combinations(chosen[-1], 2))
    return chosen


EVERY_CELL = list(product(COLUMNS, MODELS, DEPENDENCE, TARGETS))
CELLS = EVERY_CELL if os.environ.get("KNN_SIMULATION") == "all" else covering(EVERY_CELL)


@pytest.mark.parametrize(("kind", "model", "dependence", "target"), CELLS)
def test_the_reported_score_is_what_new_rows_get(knn, kind, model, dependence, target):
    seed = EVERY_CELL.index((kind, model, dependence, target))
    # Only kriging learns how far to trust the last few days, so the others just go along the date.
    learns = model in ("--kriging", "--thorough")
    training, new, flags = world(kind, dependence, seed, is_date_a_feature=learns)
    for name, rows in {
        "all": training,
        "a": training[:400],
        "b": training[400:],
        "new": new,
    }.items():
        rows.to_csv(f"{name}.csv", index=False)
    flags = ["-t", target, *model.split(), *flags]

    folds = "--folds 3" if learns else ""
    reported = knn(f"evaluate all.csv --json {folds}", *flags).json
    knn("fit a.csv -o model", *flags), knn("add model b.csv")
    actual = knn("evaluate new.csv -m model --json").json
    assert reported["rows"] >= 0.7 * len(training)

    # Dependent rows are worth only 120 to 200 independent ones, so their scores are noisier.
    allowed = 0.08 if dependence == "none" else 0.14
    if target == "amount":
        assert reported["scores"]["rmse"] == pytest.approx(
            actual["scores"]["rmse"], rel=2 * allowed
        )
        assert actual["scores"]["rmse"] < 1.1 * actual["baseline"]["rmse"]
    elif target == "label":
        assert reported["scores"]["accuracy"] == pytest.approx(
            actual["scores"]["accuracy"], abs=allowed
        )
        assert actual["scores"]["balanced_accuracy"] > 0.5
    else:
        assert reported["scores"]["balanced_accuracy"] == pytest.approx(0.5, abs=allowed)

    answers = knn("predict new.csv -m model --interval 0.9")
    if target == "amount":
        lower, upper = (np.array(answers.column(name, float)) for name in ("lower", "upper"))
        is_covered = (lower <= new[target]) & (new[target] <= upper)
        assert lower.min() >= 0 and min(answers.column("prediction", float)) >= 0
    else:
        sets = answers.column("prediction_set")
        is_covered = [label in each.split("|") for label, each in zip(new[target], sets)]
    assert np.mean(is_covered) >= 0.9 - allowed * 0.75
