"""Finding columns that give the answer away: by value, by being filled, or by adding up to it."""

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, changes, offsets_of, unique_keys

# A suspect column alone scores this, and leaves at most this share of the baseline's errors.
_SCORE = 0.97
_ERRORS_LEFT = 0.1
# Rows with neighbouring values are pooled in about this number to predict one another.
_POOL = 4
_MIN_ROWS = 20
# Rows that all share one label show a leak only if chance would have given this many another.
_MIN_EXPECTED_OTHERS = 15
# Features that reach this R² by a formula were almost surely used to compute the target.
_FORMULA_R2 = 0.999
_MAX_FORMULA_COLUMNS, _ROWS_PER_COLUMN = 100, 5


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
    if scored.sum() < _MIN_ROWS or truth[scored].min() == truth[scored].max():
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
        baseline = float(1 - np.bincount(truth).max() / len(truth))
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


def target_shown_by_filling(is_filled: Bools, truth: Floats) -> tuple[bool, float] | None:
    """Find whether a column's filled cells, or its empty ones, nearly always go with one target.

    A leaving date, for example, is filled only for customers who left. The result says which cells
    those are (True for the filled ones), and gives the target's value.
    """
    for side in True, False:
        values, counts = np.unique(truth[is_filled == side], return_counts=True)
        if (n_rows := int(counts.sum())) < _MIN_ROWS:
            continue
        value, n_others = float(values[counts.argmax()]), n_rows - int(counts.max())
        expected_others = n_rows * float(np.mean(truth != value))
        is_pure = n_others <= min((1 - _SCORE) * n_rows, _ERRORS_LEFT * expected_others)
        if is_pure and expected_others >= _MIN_EXPECTED_OTHERS:
            return side, value
    return None


def formula_columns(columns: Floats, truth: Floats) -> tuple[Ints, float] | None:
    """Find a few columns whose weighted sum is the target, and that sum's R².

    `columns` is (n_rows, n_columns), with NaN for a gap. To find a product, pass logarithms.
    """
    used, is_complete = list[int](), ~np.isnan(truth)
    is_gap = np.isnan(columns)
    for place in np.argsort(is_gap.sum(axis=0), kind="stable")[:_MAX_FORMULA_COLUMNS].tolist():
        n_needed = max(_MIN_ROWS + _ROWS_PER_COLUMN * len(used), len(truth) // 10)
        if np.count_nonzero(is_complete & ~is_gap[:, place]) >= n_needed:
            used.append(place)
            is_complete &= ~is_gap[:, place]
    if len(used) < 2:
        return None
    table = np.column_stack([columns[:, used], truth])[is_complete]
    table /= np.abs(table).max(axis=0) + 1e-300  # Or the squares might overflow.
    table -= table.mean(axis=0)
    table /= np.linalg.norm(table, axis=0) + 1e-300
    correlation = table.T @ table + 1e-10 * np.eye(len(used) + 1)
    kept, found = list(range(len(used))), None
    # Drop the least useful column again and again, for as long as the rest still give the target.
    while kept and table[:, -1].any():
        inverse, with_truth = np.linalg.inv(correlation[np.ix_(kept, kept)]), correlation[kept, -1]
        slopes = inverse @ with_truth
        if (r2 := float(slopes @ with_truth)) < _FORMULA_R2:
            break
        found = np.sort(np.take(used, kept)), min(r2, 1.0)
        del kept[int(np.argmin(slopes**2 / inverse.diagonal()))]
    return found if found is not None and len(found[0]) > 1 else None
