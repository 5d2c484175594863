"""Turning near rows into one-to-one matches, or into groups of duplicates."""

import numpy as np

from knn_cli.arrays import Floats, Ints, slices
from knn_cli.search.finder import Finder, Listing, Wanted
from knn_cli.search.points import Points

# The first round of `one_to_one` lists this many rows for each query. Later rounds list more, as
# long as the pairs of a query and a row stay within the second limit.
_FIRST_K = 4
_MAX_LISTED_PAIRS = 1 << 21
_ROWS_PER_SEARCH = 4096
# Distances are compared to this many significant bits, so that rounding errors do not break ties.
_SIGNIFICANT_BITS = 32


def one_to_one(
    finder: Finder,
    queries: Points,
    asked: Ints,
    partitions: Ints | None,
    radius: float | None,
) -> Listing:
    """Match the `asked` queries to rows greedily, nearest pair first, using each row at most once.

    Of pairs at equal distances, the earlier query goes first, and then the earlier row.

    Listing every pair would take too long, so the work goes in rounds. A round lists the k nearest
    free rows for each waiting query, and accepts pairs in order of distance. It ends early if all
    k rows of a query have been taken, and the next round lists more.
    """
    row_of, distance_of = np.full(len(queries), -1), np.zeros(len(queries))
    n_rows = len(finder.rows)
    is_taken, k = [False] * n_rows, _FIRST_K
    while len(asked) and len(free_rows := np.flatnonzero(np.logical_not(is_taken))):
        free_finder = finder if len(free_rows) == n_rows else finder.among(free_rows)
        pairs = free_finder.find(queries, asked, partitions, Wanted(k, radius))
        del free_finder  # Free its index before the next round builds another.
        waiting = set(pairs.query.tolist())
        order = np.argsort(_rounded(pairs.distance), kind="stable")
        columns = pairs.query, free_rows.take(pairs.row), pairs.distance, pairs.rank == k
        nearest_first = zip(*(column.take(order).tolist() for column in columns))
        for query, row, distance, is_last_listed in nearest_first:
            if query in waiting and not is_taken[row]:
                row_of[query], distance_of[query], is_taken[row] = row, distance, True
                waiting.remove(query)
            elif query in waiting and is_last_listed:
                break  # This query's next row is not listed, and may be nearer than the next pair.
        else:
            waiting.clear()  # Any query that is still waiting has no free row within reach.
        asked = np.array(sorted(waiting), np.intp)
        k = max(min(4 * k, _MAX_LISTED_PAIRS // max(len(asked), 1)), _FIRST_K)
    matched = np.flatnonzero(row_of >= 0)
    return Listing(matched, row_of.take(matched), distance_of.take(matched))


def _rounded(distances: Floats) -> Floats:
    fractions, exponents = np.frexp(distances)
    rounded: Floats = np.ldexp(np.rint(np.ldexp(fractions, _SIGNIFICANT_BITS)), exponents)
    return rounded


def linked(finder: Finder, radius: float) -> tuple[Ints, Floats]:
    """Group the rows by single linkage: two rows within the radius are in the same group.

    Return, for each row, the first row of its group and the distance to its nearest other row.
    That distance is NaN if no row is within the radius.
    """
    rows, partitions = finder.rows, finder.partitions
    all_rows = np.arange(len(rows))
    # This is a union-find structure, in which the root of each group is its first row.
    root, nearest = np.arange(len(rows)), np.full(len(rows), np.nan)
    for block in slices(len(rows), _ROWS_PER_SEARCH):
        pairs = finder.find(rows, all_rows[block], partitions, Wanted(None, radius), all_rows)
        np.fmin.at(nearest, pairs.query, pairs.distance)
        left, right = root.take(pairs.query), root.take(pairs.row)
        while (differ := left != right).any():
            left, right = left[differ], right[differ]
            # Point the later root of each pair at the earlier, and then every row at its new root.
            np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
            while not np.array_equal(next_root := root.take(root), root):
                root = next_root
            left, right = root.take(left), root.take(right)
    return root, nearest
