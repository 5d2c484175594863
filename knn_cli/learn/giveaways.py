"""Finding a column that gives the answer away."""

import numpy as np

from knn_cli.arrays import Floats, Ints, changes, offsets_of, unique_keys

# A suspect column alone scores this, and leaves at most this share of the baseline's errors.
_SCORE = 0.97
_ERRORS_LEFT = 0.1
# Rows with neighbouring values are pooled in about this number to predict one another.
_POOL = 4
_LEAST_ROWS = 20


def giveaway_score(
    column: Floats,
    is_category: bool,
    truth: Floats,
    classes: bool,
    folds: Ints,
    forward: bool = False,
) -> float | None:
    """The accuracy or R² from this column alone, if it is too good to be true.

    Each row is predicted from the rows of other folds, or with `forward` of earlier ones, that have
    its value, or failing those, values next to it.
    """
    scored = folds > 0 if forward else np.ones(len(truth), bool)
    if scored.sum() < _LEAST_ROWS or truth[scored].min() == truth[scored].max():
        return None
    pool = _pools(column, is_category, folds)

    def in_training(keys: Ints, values: Floats | None = None) -> Floats:
        """For each scored row, the sum or count over its training rows with its key."""
        n_folds = int(folds.max()) + 1
        cells, cell = unique_keys(keys * n_folds + folds)
        sums, key = np.bincount(cell, values), cells // n_folds
        if forward:
            before = sums.cumsum() - sums
            outside = before - before.take(offsets_of(np.bincount(key)).take(key))
        else:
            outside = np.bincount(key, sums).take(key) - sums
        found: Floats = outside.take(cell[scored])
        return found

    others = in_training(pool)
    if classes:
        agreeing = in_training(unique_keys(pool * (truth.max() + 1) + truth)[1])
        error = float(np.mean(np.sign(others - 2 * agreeing) + 1)) / 2  # A tie is half an error.
        baseline = 1 - np.bincount(truth).max() / len(truth)
    else:
        truth = truth - truth.mean()
        guesses, truth = in_training(pool, truth) / np.maximum(others, 1), truth[scored]
        error, baseline = float(np.square(guesses - truth).mean() / (truth.var() or np.inf)), 1.0
    return 1 - error if 1 - error >= _SCORE and error <= _ERRORS_LEFT * baseline else None


def _pools(column: Floats, is_category: bool, folds: Ints) -> Ints:
    """Each row's pool. Rows that share a value and a fold count once towards a pool's size."""
    value: Ints = np.unique(column, return_inverse=True)[1]
    if is_category:
        return value
    n_folds = int(folds.max()) + 1
    sizes = np.bincount(unique_keys(value * n_folds + folds)[0] // n_folds)
    # A value with enough rows is a pool of its own.
    plenty = sizes >= _POOL
    opens = changes(offsets_of(sizes)[:-1] // _POOL) | plenty | np.append(False, plenty[:-1])
    pools: Ints = (opens.cumsum() - 1).take(value)
    return pools
