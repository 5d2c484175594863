"""Comparing rows that have gaps with complete rows, so that a gap adds nothing to any distance."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.search.gap_patterns import GapIndex
from knn_cli.search.gaps import AnyGapEuclidean, present_in
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points

# A scorer is given some queries' neighbours, each neighbour's vote, and for each neighbour the
# query with its gaps filled from that neighbour. It returns the queries' scores, and how much each
# feature adds to them: (n_queries, n_features).
Scorer = Callable[[Neighbors, Floats, Points], tuple[Floats, Floats]]


def score_partial_rows(
    index: Index[Points], queries: Points, own_rows: Ints | None, k: int, score: Scorer
) -> tuple[Floats, ...]:
    """Return the scores of queries whose gaps are NaN, and how much each feature adds to them.

    The neighbours are the k nearest by Euclidean distance over the query's filled cells. Each is
    then measured by the index's metric, against the query with that neighbour's cells in its gaps.
    If the queries are in the index, `own_rows` gives their distinct rows, which are left out.
    """
    rows = index.distinct.take(index.copies.of_row)
    geometry = replace(index.metric.geometry, linear_map=None)
    search = replace(index.search, algorithm="auto")
    gap_index = GapIndex(AnyGapEuclidean, geometry, rows, search, index.copies)

    def reduce(neighbors: Neighbors, block: Ints) -> tuple[Floats, ...]:
        if own_rows is not None:
            neighbors = neighbors.without(own_rows.take(block)).nearest(k)
        votes = neighbors.each_copy(neighbors.tie_votes(k))
        pairs = _completed(
            queries.take(block.take(neighbors.query)), index.distinct.take(neighbors.row)
        )
        pairs = index.metric.prepare(pairs)
        distance = index.metric.measure(pairs, np.arange(len(pairs)), neighbors.row)
        scores, blame = score(replace(neighbors, distance=distance), votes, pairs)
        return scores, blame * gap_index.metric.features_of(present_in(queries.take(block)))

    return gap_index.gather(queries, k if own_rows is None else k + 1, reduce)


def _completed(queries: Points, rows: Points) -> Points:
    """Return the queries with each one's gaps filled from the row at the same position."""
    is_gap = np.isnan(queries.one_hot_values)
    return Points(
        np.where(np.isnan(queries.numbers), rows.numbers, queries.numbers),
        np.where(is_gap, rows.codes, queries.codes),
        np.where(is_gap, rows.one_hot_values, queries.one_hot_values),
        tuple(
            query_text.where(~np.isnan(query_text.norm), row_text)
            for query_text, row_text in zip(queries.texts, rows.texts)
        ),
    )
