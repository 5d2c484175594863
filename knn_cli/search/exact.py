"""The one step that decides: measure the candidates directly in float64, and sort them.

Every algorithm ends here, which is why they all agree to the byte.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from knn_cli.arrays import CACHE_CELLS, TOLERANCE, Bools, Floats, Ints, changes, slices
from knn_cli.errors import KnnError
from knn_cli.search.metric import Metric
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Rows


def measured(
    metric: Metric[Any], queries: Rows, query: Ints, row: Ints, copies: Ints | None
) -> Neighbors:
    """Measure the candidate pairs (query[i], row[i]), and return them sorted.

    `copies` is the number of copies of each distinct row, or None if no row has a copy.
    """
    return _sorted(len(queries), query, row, _distances(metric, queries, query, row), copies)


def _sorted(
    n_queries: int, query: Ints, row: Ints, distance: Floats, copies: Ints | None
) -> Neighbors:
    order = _order(n_queries, query, row, distance)
    row = row.take(order)
    return Neighbors(
        n_queries,
        query.take(order),
        row,
        distance.take(order),
        None if copies is None else copies.take(row),
    )


def nearest(
    metric: Metric[Any], queries: Rows, k: int, copies: Ints | None, is_admitted: Bools | None
) -> Neighbors:
    """Measure every pair, and return each query's k nearest rows and ties.

    This is for a job so small that building a screen would take longer. Under conditions,
    `is_admitted` marks the pairs that count, as (n_queries, n_rows).
    """
    n_rows = len(metric.rows)
    with _overflow_as_error():
        distance = metric.measure_all(queries)
    if distance is None:
        query, row = (
            np.arange(len(queries)).repeat(n_rows),
            np.tile(np.arange(n_rows), len(queries)),
        )
        distance = _distances(metric, queries, query, row).reshape(-1, n_rows)
    if is_admitted is not None:
        distance[~is_admitted] = np.inf
    kth = np.partition(distance, min(k, n_rows) - 1, axis=1)[:, min(k, n_rows) - 1, None]
    is_near = distance <= kth * (1 + TOLERANCE)
    if is_admitted is not None:
        is_near &= is_admitted
    query, row = np.divmod(np.flatnonzero(is_near), n_rows)
    return _sorted(len(queries), query, row, distance[is_near], copies).nearest(k)


def _distances(metric: Metric[Any], queries: Rows, query: Ints, row: Ints) -> Floats:
    distance = np.empty(len(query))
    with _overflow_as_error():
        for chunk in slices(len(query), 2 * CACHE_CELLS // max(metric.width, 1)):
            distance[chunk] = metric.measure(queries, query[chunk], row[chunk])
    return distance


@contextmanager
def _overflow_as_error() -> Iterator[None]:
    try:
        with np.errstate(over="raise", invalid="raise", under="ignore"):
            yield
    except FloatingPointError:
        raise KnnError(
            "Some rows are so far apart that their distance overflows. "
            "Rescale the column with the largest values."
        ) from None


def _order(n_queries: int, query: Ints, row: Ints, distance: Floats) -> Ints:
    """Return `np.lexsort((row, distance, query))`, at a twentieth of its cost.

    Non-negative floats sort in the same order as their bits. So the query, the top bits of the
    distance and the pair's index are packed into one integer, and sorting those places nearly every
    pair. Only pairs that share their query and top bits need the slow sort.
    """
    index_bits, query_bits = len(query).bit_length(), n_queries.bit_length()
    keys = (distance + 0.0).view(np.int64) >> (query_bits + index_bits)
    keys <<= index_bits
    keys |= query << (63 - query_bits)
    keys |= np.arange(len(query))
    keys.sort()
    order: Ints = keys & ((1 << index_bits) - 1)
    starts_run = changes(keys >> index_bits)
    if not starts_run.all():
        unresolved = np.flatnonzero(~(starts_run & np.append(starts_run[1:], True)))
        pairs = order.take(unresolved)
        run = starts_run.take(unresolved).cumsum()
        by_row = (run << 32 | row.take(pairs)).argsort()
        pairs = pairs.take(by_row)
        order[unresolved] = pairs.take(np.lexsort((distance.take(pairs), run)))
    return order
