"""From lists of near rows to pairs that use each row once, and to groups of linked rows."""

import numpy as np

from knn_cli.arrays import Floats, Ints, slices
from knn_cli.search.finder import Finder, Listing, Wanted
from knn_cli.search.points import Points

_FIRST_K, _MAX_ENTRIES = 4, 1 << 21
_ROWS_AT_ONCE = 4096
# Distances that agree in this many bits are equal, so that rounding does not order them.
_BITS = 32


def one_to_one(
    finder: Finder,
    queries: Points,
    asked: Ints,
    groups: Ints | None,
    radius: float | None,
) -> Listing:
    """Nearest pairs first; of equal ones, the earlier query and then the earlier row.

    Each round lists a few free rows for each waiting query, and ends when one of them runs out.
    """
    row_of, distance_of = np.full(len(queries), -1), np.zeros(len(queries))
    n_rows = len(finder.rows)
    is_taken, k = [False] * n_rows, _FIRST_K
    while len(asked) and len(free := np.flatnonzero(np.logical_not(is_taken))):
        found = (finder if len(free) == n_rows else finder.among(free)).find(
            queries, asked, groups, Wanted(k, radius)
        )
        waiting, rank = set(found.query.tolist()), found.rank
        order = np.argsort(_rounded(found.distance), kind="stable")
        entries = found.query, free.take(found.row), found.distance, rank == k
        for query, row, distance, is_last in zip(*(each.take(order).tolist() for each in entries)):
            if query in waiting and not is_taken[row]:
                row_of[query], distance_of[query], is_taken[row] = row, distance, True
                waiting.remove(query)
            elif query in waiting and is_last:
                break  # Its next row is not listed, and may come before the next pair here.
        else:
            waiting.clear()
        asked = np.array(sorted(waiting), np.intp)
        k = max(min(4 * k, _MAX_ENTRIES // max(len(asked), 1)), _FIRST_K)
    matched = np.flatnonzero(row_of >= 0)
    return Listing(matched, row_of.take(matched), distance_of.take(matched))


def _rounded(distances: Floats) -> Floats:
    fractions, exponents = np.frexp(distances)
    rounded: Floats = np.ldexp(np.rint(np.ldexp(fractions, _BITS)), exponents)
    return rounded


def linked(finder: Finder, radius: float) -> tuple[Ints, Floats]:
    """For each row, the first that it reaches by steps within the radius; and its shortest step."""
    rows, groups = finder.rows, finder.groups
    first, nearest = np.arange(len(rows)), np.full(len(rows), np.nan)
    every = np.arange(len(rows))
    for part in slices(len(rows), _ROWS_AT_ONCE):
        found = finder.find(rows, every[part], groups, Wanted(None, radius), every)
        np.fmin.at(nearest, found.query, found.distance)
        one, other = first.take(found.query), first.take(found.row)
        while (differ := one != other).any():
            one, other = one[differ], other[differ]
            np.minimum.at(first, np.maximum(one, other), np.minimum(one, other))
            while not np.array_equal(further := first.take(first), first):
                first = further
            one, other = first.take(one), first.take(other)
    return first, nearest
