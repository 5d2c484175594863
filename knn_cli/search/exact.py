"""The one step that decides: measure the candidates directly in float64, and order them.

Every algorithm ends here, which is why they all agree to the byte.
"""

from typing import Any

import numpy as np

from knn_cli.arrays import CACHE_CELLS, TOLERANCE, Floats, Ints, changes, slices
from knn_cli.errors import KnnError
from knn_cli.search.metric import Metric
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows


def measured(
    metric: Metric[Any], queries: Rows, query: Ints, row: Ints, copies: Ints | None
) -> Neighbors:
    """The candidate pairs (query[i], row[i]), with their distances, in order."""
    distance = _distances(metric, queries, query, row)
    order = _order(len(queries), query, row, distance)
    row = row.take(order)
    return Neighbors(
        len(queries),
        query.take(order),
        row,
        distance.take(order),
        None if copies is None else copies.take(row),
    )


def nearest_pairs(metric: Metric[Any], queries: Rows, k: int) -> tuple[Ints, Ints]:
    """Candidates with no screen at all, for a job too small to repay one."""
    n_rows = len(metric.rows)
    every = np.arange(n_rows)
    distance = _distances(
        metric, queries, np.arange(len(queries)).repeat(n_rows), np.tile(every, len(queries))
    )
    distance = distance.reshape(-1, n_rows)
    kth = np.partition(distance, min(k, n_rows) - 1, axis=1)[:, min(k, n_rows) - 1, None]
    query, row = np.divmod(np.flatnonzero(distance <= kth * (1 + TOLERANCE)), n_rows)
    return query, row


def _distances(metric: Metric[Any], queries: Rows, query: Ints, row: Ints) -> Floats:
    distance = np.empty(len(query))
    try:
        with np.errstate(over="raise", invalid="raise", under="ignore"):
            for part in slices(len(query), 2 * CACHE_CELLS // max(metric.width, 1)):
                distance[part] = metric.measure(queries, query[part], row[part])
    except FloatingPointError:
        raise KnnError(
            "Some rows are so far apart that their distance overflows. "
            "Rescale the column with the largest values."
        ) from None
    return distance


def _order(n_queries: int, query: Ints, row: Ints, distance: Floats) -> Ints:
    """`np.lexsort((row, distance, query))`, at a twentieth of its cost.

    Non-negative floats sort as their bits do. One integer sort of (query, top bits of the distance,
    position) places nearly every pair; only those that share their top bits need the slow sort.
    """
    position_bits, query_bits = len(query).bit_length(), n_queries.bit_length()
    keys = (distance + 0.0).view(np.int64) >> (query_bits + position_bits)
    keys <<= position_bits
    keys |= query << (63 - query_bits)
    keys |= np.arange(len(query))
    keys.sort()
    order: Ints = keys & ((1 << position_bits) - 1)
    new = changes(keys >> position_bits)
    if not new.all():
        close = np.flatnonzero(~(new & np.append(new[1:], True)))
        pairs = order.take(close)
        run = new.take(close).cumsum()
        by_row = (run << 32 | row.take(pairs)).argsort()
        pairs = pairs.take(by_row)
        order[close] = pairs.take(np.lexsort((distance.take(pairs), run)))
    return order
