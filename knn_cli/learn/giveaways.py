"""Finding a column that gives the answer away."""

import numpy as np

from knn_cli.arrays import Floats, Ints, changes, unique_keys

# A suspect column alone scores this, and leaves at most this share of the baseline's errors.
_SCORE = 0.97
_ERRORS_LEFT = 0.1
# Rows with neighbouring values are pooled in about this number to predict one another.
_POOL = 4
_LEAST_ROWS = 20


def giveaway_score(column: Floats, is_category: bool, truth: Floats, classes: bool) -> float | None:
    """The accuracy or R² from this column alone, if it is too good to be true.

    Each row is predicted from the others with its value, or failing those, with values next to it.
    """
    n_rows = len(truth)
    if n_rows < _LEAST_ROWS or truth.min() == truth.max():
        return None
    order = column.argsort(kind="stable")
    truth = truth.take(order)
    pool = _pools(column.take(order), is_category)
    others = np.bincount(pool).take(pool) - 1
    if classes:
        alike = unique_keys(pool * (truth.max() + 1) + truth)[1]
        agreeing = np.bincount(alike).take(alike) - 1
        error = float(np.mean(np.sign(others - 2 * agreeing) + 1)) / 2  # A tie is half an error.
        baseline = 1 - np.bincount(truth).max() / n_rows
    else:
        truth = truth - truth.mean()
        guesses = (np.bincount(pool, truth).take(pool) - truth) / np.maximum(others, 1)
        error, baseline = float(np.square(guesses - truth).mean() / (truth.var() or np.inf)), 1.0
    return 1 - error if 1 - error >= _SCORE and error <= _ERRORS_LEFT * baseline else None


def _pools(ordered: Floats, is_category: bool) -> Ints:
    new = changes(ordered)
    value: Ints = new.cumsum() - 1
    if is_category:
        return value
    starts = np.flatnonzero(new)
    # A value with enough rows is a pool of its own.
    plenty = np.diff(starts, append=len(ordered)) >= _POOL
    opens = changes(starts // _POOL) | plenty | np.append(False, plenty[:-1])
    pools: Ints = (opens.cumsum() - 1).take(value)
    return pools
