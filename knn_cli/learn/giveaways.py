"""Finding columns that give the answer away, which is known as target leakage.

A column may do so by its values, by whether it is filled, or by adding up to the target together
with other columns.
"""

import numpy as np

from knn_cli.arrays import Array, Bools, Floats, Ints, changes, offsets_of, unique_keys

# A column is suspect if, alone, it scores at least the first number, and makes at most the second
# number's share of the baseline's errors.
_MIN_SCORE = 0.97
_MAX_ERRORS_LEFT = 0.1
# Rows with adjacent values are put in pools of about this many, and predict one another.
_POOL_SIZE = 4
_MIN_ROWS = 20
# Rows that all share one label show a leak only if, by chance, at least this many of them would
# have had another label.
_MIN_EXPECTED_OTHERS = 15
# Features that reach this R² by a formula were almost surely used to compute the target.
_FORMULA_R2 = 0.999
_MAX_FORMULA_COLUMNS, _ROWS_PER_COLUMN = 100, 5


def giveaway_score(
    column: Array,
    is_category: bool,
    truth: Array,
    classes: bool,
    folds: Ints,
    forward: bool = False,
) -> float | None:
    """Return the accuracy or R² from this column alone if it is too good to be true, else None.

    Each row is predicted from the rows in its pool: those with its value or, if they are few, with
    adjacent values. Only rows of other folds are used, or with `forward` only those of earlier
    folds.
    """
    scored = folds > 0 if forward else np.ones(len(truth), bool)
    if scored.sum() < _MIN_ROWS or truth[scored].min() == truth[scored].max():
        return None
    pool = _pools(column, is_category, folds)

    def training_sums(keys: Ints, values: Floats | None = None) -> Floats:
        """Return, for each scored row, the sum of `values` over its training rows with its key.

        Without `values`, count those rows.
        """
        n_folds = int(folds.max()) + 1
        cells, cell = unique_keys(keys * n_folds + folds)
        sums, key = np.bincount(cell, values), cells // n_folds
        if forward:
            before = sums.cumsum() - sums
            outside: Array = before - before.take(offsets_of(np.bincount(key)).take(key))
        else:
            outside = np.bincount(key, sums).take(key) - sums
        by_row: Floats = outside.take(cell[scored])
        return by_row

    n_in_pool = training_sums(pool)
    if classes:
        n_agreeing = training_sums(unique_keys(pool * (truth.max() + 1) + truth)[1])
        # A row is right if most of its pool has its class. Exactly half counts as half an error.
        error = float(np.mean(np.sign(n_in_pool - 2 * n_agreeing) + 1)) / 2
        baseline = float(1 - np.bincount(truth).max() / len(truth))
    else:
        truth = truth - truth.mean()
        predicted, truth = training_sums(pool, truth) / np.maximum(n_in_pool, 1), truth[scored]
        error, baseline = float(np.square(predicted - truth).mean() / (truth.var() or np.inf)), 1.0
    return 1 - error if 1 - error >= _MIN_SCORE and error <= _MAX_ERRORS_LEFT * baseline else None


def _pools(column: Array, is_category: bool, folds: Ints) -> Ints:
    """Return each row's pool: a category's value, or a run of adjacent numbers.

    Rows that share a value and a fold cannot predict each other, so they count only once towards a
    pool's size.
    """
    value: Ints = np.unique(column, return_inverse=True)[1]
    if is_category:
        return value
    n_folds = int(folds.max()) + 1
    sizes = np.bincount(unique_keys(value * n_folds + folds)[0] // n_folds)
    # A value with enough rows is a pool of its own.
    is_large = sizes >= _POOL_SIZE
    starts_pool = (
        changes(offsets_of(sizes)[:-1] // _POOL_SIZE) | is_large | np.append(False, is_large[:-1])
    )
    pools: Ints = (starts_pool.cumsum() - 1).take(value)
    return pools


def target_shown_by_filling(is_filled: Bools, truth: Array) -> tuple[bool, float] | None:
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
        is_pure = n_others <= min((1 - _MIN_SCORE) * n_rows, _MAX_ERRORS_LEFT * expected_others)
        if is_pure and expected_others >= _MIN_EXPECTED_OTHERS:
            return side, value
    return None


def formula_columns(columns: Floats, truth: Floats) -> tuple[Ints, float] | None:
    """Return a few columns whose weighted sum is the target, and that sum's R², or else None.

    `columns` is (n_rows, n_columns), with NaN for a gap. To find a product, pass logarithms.
    """
    used, is_complete = list[int](), ~np.isnan(truth)
    is_gap = np.isnan(columns)
    # Take columns, those with the fewest gaps first, as long as enough rows stay complete.
    for place in np.argsort(is_gap.sum(axis=0), kind="stable")[:_MAX_FORMULA_COLUMNS].tolist():
        n_needed = max(_MIN_ROWS + _ROWS_PER_COLUMN * len(used), len(truth) // 10)
        if np.count_nonzero(is_complete & ~is_gap[:, place]) >= n_needed:
            used.append(place)
            is_complete &= ~is_gap[:, place]
    if len(used) < 2:
        return None
    table = np.column_stack([columns[:, used], truth])[is_complete]
    table /= np.abs(table).max(axis=0) + 1e-300  # This stops the squares overflowing.
    table -= table.mean(axis=0)
    table /= np.linalg.norm(table, axis=0) + 1e-300
    correlation = table.T @ table + 1e-10 * np.eye(len(used) + 1)
    kept, formula = list(range(len(used))), None
    # Drop the least useful column again and again, for as long as the rest still give the target.
    while kept and table[:, -1].any():
        inverse, with_target = np.linalg.inv(correlation[np.ix_(kept, kept)]), correlation[kept, -1]
        slopes = inverse @ with_target
        if (r2 := float(slopes @ with_target)) < _FORMULA_R2:
            break
        formula = np.sort(np.take(used, kept)), min(r2, 1.0)
        del kept[int(np.argmin(slopes**2 / inverse.diagonal()))]
    return formula if formula is not None and len(formula[0]) > 1 else None
