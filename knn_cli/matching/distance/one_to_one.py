"""Matching greedily, nearest pair first, so that no row of the second file is used twice."""

import heapq
from collections import deque
from itertools import pairwise

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints, changes, stable_order
from knn_cli.matching.distance.nearest import Nearest, Queries
from knn_cli.search.listing import Listing, Wanted

# The first round of `_by_searching` lists this many rows for each query. Later rounds list more, as
# long as the pairs of a query and a row stay within the second limit.
_FIRST_K = 4
_MAX_LISTED_PAIRS = 1 << 21
# Distances are compared to this many significant bits, so that rounding errors do not break ties.
_SIGNIFICANT_BITS = 32
_SPLITTER = 2.0 ** (53 - _SIGNIFICANT_BITS) + 1


def one_to_one(
    nearest: Nearest, queries: Queries, asked: Ints, radius: float | None, n_each: int = 1
) -> Listing:
    """Give each of the `asked` queries up to `n_each` rows of its own.

    Every query gets its first row before any gets a second. Of pairs at equal distances, the
    earlier query goes first, and then the earlier row.
    """
    rows = nearest.rows
    is_one_number = rows.numbers.shape[1] == 1 and not rows.codes.size and not rows.texts
    conditions = nearest.space.geometry.conditions
    only_partitions = conditions is None or (
        conditions.reach.tolist() == [0] and not conditions.is_before.any()
    )
    match = _along_a_line if is_one_number and only_partitions else _by_searching
    free_rows, turns = np.arange(len(nearest)), [Listing.empty()]
    while len(turns) <= n_each and len(asked) and len(free_rows):
        found = match(nearest.among(free_rows), queries, asked, radius)
        turns.append(Listing(found.query, free_rows.take(found.row), found.distance))
        asked, free_rows = np.sort(found.query), np.delete(free_rows, found.row)
    matches = Listing.joined(turns)
    return matches.take(stable_order(matches.query))


def _by_searching(nearest: Nearest, queries: Queries, asked: Ints, radius: float | None) -> Listing:
    """Match in any space.

    Listing every pair would take too long, so the work goes in rounds. A round lists the k nearest
    free rows for each waiting query, and accepts pairs in order of distance. It ends early if all
    k rows of a query have been taken, and the next round lists more.
    """
    row_of, distance_of = np.full(len(queries), -1), np.zeros(len(queries))
    is_taken, k = [False] * len(nearest), _FIRST_K
    while len(asked) and len(free_rows := np.flatnonzero(np.logical_not(is_taken))):
        pairs = nearest.among(free_rows).find(queries, asked, Wanted(k, radius))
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


def _along_a_line(nearest: Nearest, queries: Queries, asked: Ints, radius: float | None) -> Listing:
    """Match on a single number, such as a propensity score, with no search.

    In sorted order, the nearest free pair always stands side by side. So it is enough to keep the
    adjacent pairs in a heap. Queries of equal value form one node of the line, and so do rows.
    """
    values = np.append(queries.points.numbers[asked, 0], nearest.rows.numbers[:, 0])
    members = np.append(asked, np.arange(len(nearest)))
    is_row = np.arange(len(values)) >= len(asked)
    partitions: Floats = np.zeros(len(values))
    of_queries, of_rows = queries.points.condition_values, nearest.rows.condition_values
    if of_queries is not None and of_rows is not None:
        partitions = np.append(of_queries[asked], of_rows)
    order = np.lexsort((is_row, values, partitions))
    order = order[~np.isnan(partitions[order])]
    is_new = changes(values[order]) | changes(is_row[order]) | changes(partitions[order])
    starts, in_order = np.flatnonzero(is_new), members[order].tolist()
    nodes = [deque(in_order[a:b]) for a, b in pairwise([*starts.tolist(), len(order)])]
    value, has_rows, partition = (a[order[starts]].tolist() for a in (values, is_row, partitions))
    before, after = list(range(-1, len(nodes))), list(range(1, len(nodes) + 2))
    factor = float(nearest.space.geometry.factors[0])
    reach = np.inf if radius is None else radius * (1 + TOLERANCE)
    heap: list[tuple[float, int, int, int, int]] = []

    def offer(left: int, right: int) -> None:
        """Put two adjacent nodes in the heap, if one holds queries and the other holds rows."""
        if left < 0 or right >= len(nodes) or has_rows[left] == has_rows[right]:
            return
        distance = (value[right] - value[left]) * factor
        if partition[left] == partition[right] and distance <= reach:
            asking, asked_for = (right, left) if has_rows[left] else (left, right)
            entry = _rounded(distance), nodes[asking][0], nodes[asked_for][0], asking, asked_for
            heapq.heappush(heap, entry)

    for left in np.flatnonzero(np.diff(has_rows)).tolist():
        offer(left, left + 1)
    matches: list[tuple[int, int, float]] = []
    while heap:
        _, query, row, asking, asked_for = heapq.heappop(heap)
        if not (nodes[asking] and nodes[asked_for]):
            continue
        left, right = sorted((asking, asked_for))
        if (nodes[asking][0], nodes[asked_for][0]) == (query, row):
            nodes[asking].popleft(), nodes[asked_for].popleft()
            matches.append((query, row, (value[right] - value[left]) * factor))
            left = left if nodes[left] else before[left]
            right = right if nodes[right] else after[right]
            after[left], before[right] = right, left  # The lists' spare last items take the ends.
        offer(left, right)  # If the entry was out of date, this offers the two nodes' next members.
    table = np.array(matches).reshape(-1, 3)
    return Listing(table[:, 0].astype(np.intp), table[:, 1].astype(np.intp), table[:, 2])


def _rounded[T: (float, Floats)](distance: T) -> T:
    """Drop the last bits by Veltkamp's splitting, which works on floats and arrays alike."""
    shifted = distance * _SPLITTER
    return shifted - (shifted - distance)
