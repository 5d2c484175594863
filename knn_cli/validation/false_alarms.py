"""P-values for outlier scores, from the scores that normal rows get when they are held out."""

import math

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints, offsets_of
from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import KnnError
from knn_cli.learn.folds import first_of_each_observation
from knn_cli.learn.outliers.scores import p_values
from knn_cli.model.outliers import Scorer, partitions_of
from knn_cli.options import DEFAULT_FOLDS
from knn_cli.table.table import Table

# A p-value is judged on at most this many training rows, or on as many more as it takes for the
# second number of them to lie beyond the rate of --false-alarms.
NORMAL_ROWS, _ROWS_BEYOND_RATE = 10_000, 100
# A partition's own median score is trusted if it comes from this many rows.
_MIN_ROWS_FOR_MEDIAN = 10


def p_values_of(
    scorer: Scorer, training: Dataset, queries: Table, scores: Floats, rate: float | None
) -> Floats:
    """Return the p-value of each query's score. `training` is the scorer's rows, with their gaps.

    It is an error if the training rows are too few for any p-value to reach the `rate`.
    """
    n_rows = max(NORMAL_ROWS, math.ceil(_ROWS_BEYOND_RATE / (rate or 1)))
    rows, normal = _held_out_scores(scorer, training, n_rows)
    rows, normal = rows[~np.isnan(normal)], normal[~np.isnan(normal)]
    if rate is not None and len(normal) < (needed := math.ceil(1 / rate - 1 - TOLERANCE)):
        raise KnnError(
            f"There are too few training rows for --false-alarms {rate:g}, so no row could be "
            f"kept. It needs at least {needed:,}, and {training.table.source} has {len(normal):,}"
            f"{'' if training.repeats is None else ', apart from repeats'}."
        )
    if (conditions := scorer.model.encoder.conditions) is not None and len(normal):
        # Otherwise nearly all the alarms would come from the noisiest or the smallest partition.
        of_normal = partitions_of(conditions.values(training.table.take(rows)))
        of_queries = partitions_of(conditions.values(queries))
        typical = _medians(normal, of_normal, int(of_queries.max(initial=0)) + 1)
        normal, scores = normal / typical.take(of_normal), scores / typical.take(of_queries)
    return p_values(scores, normal)


def _held_out_scores(scorer: Scorer, training: Dataset, n_rows: int) -> tuple[Ints, Floats]:
    """Return up to `n_rows` training rows, and their scores without themselves or their repeats."""
    model, table, order = scorer.model, training.table, training.shuffled(0)
    if (repeats := training.repeats) is None:
        rows = np.sort(order[:n_rows])
        return rows, scorer.of_training_rows(table, rows).values
    firsts = first_of_each_observation(order, repeats)
    fold_of = np.zeros(repeats.max() + 1, np.intp)
    fold_of[repeats.take(firsts)] = np.arange(len(firsts)) % DEFAULT_FOLDS
    folds = [
        firsts[:n_rows][fold::DEFAULT_FOLDS] for fold in range(min(DEFAULT_FOLDS, len(firsts)))
    ]
    scores = []
    for fold, rows in enumerate(folds):
        others = model.of_rows(np.flatnonzero(fold_of.take(repeats) != fold))
        held_out = Scorer(others, scorer.method).of_queries(
            table.take(rows), model.encoded.rows.take(rows)
        )
        scores.append(held_out.values)
    return np.concatenate(folds), np.concatenate(scores)


def _medians(scores: Floats, partitions: Ints, min_length: int) -> Floats:
    """Return each partition's median score, or that of all the rows if its own is of no use."""
    counts = np.bincount(partitions, minlength=min_length)
    ordered = scores.take(np.lexsort((scores, partitions)))
    own = ordered.take(offsets_of(counts)[:-1] + counts // 2, mode="clip")
    overall = np.sort(scores)[len(scores) // 2] or 1
    return np.where((counts >= _MIN_ROWS_FOR_MEDIAN) & (own > 0), own, overall)
