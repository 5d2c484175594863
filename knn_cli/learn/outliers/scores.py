"""How far rows lie from their neighbours: by mean distance, or by local outlier factor."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from knn_cli.arrays import CACHE_CELLS, TOLERANCE, Array, Floats, Ints, changes, slices
from knn_cli.learn.outliers.partial_rows import score_partial_rows
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points, Rows

# The local outlier factor passes over the neighbour lists several times. It keeps them if they have
# at most this many entries, and otherwise searches again for each pass.
MAX_KEPT = 1 << 22


def mean_distances(
    index: Index[Any], queries: Rows, own_rows: Ints | None, k: int
) -> tuple[Floats, Array]:
    """Return each query's mean distance to its k nearest rows, and the feature most to blame.

    If the queries are distinct rows of the index, `own_rows` says which, so that none is its own
    neighbour.
    """

    def reduce(neighbors: Neighbors, block: Ints) -> tuple[Array, ...]:
        neighbors = neighbors if own_rows is None else neighbors.without(own_rows.take(block))
        votes = neighbors.each_copy(neighbors.tie_votes(k))
        prepared = index.metric.prepare(queries.take(block))
        blame = _blame(index, prepared, neighbors.query, neighbors, votes)
        return _mean_distance(neighbors, votes, k), main_cause(blame)

    scores, reasons = index.gather(queries, k + (own_rows is not None), reduce)
    return scores, reasons


def _mean_distance(neighbors: Neighbors, votes: Floats, k: int) -> Floats:
    return _ratio(neighbors.total(votes * neighbors.distance), neighbors.counts(k))


def _ratio(total: Floats, count: Array) -> Floats:
    """Return a mean, or NaN for a query that conditions left with no neighbour."""
    ratio: Floats = total / np.where(count > 0, count, np.nan)
    return ratio


def partial_mean_distances(
    index: Index[Any], queries: Points, own_rows: Ints | None, k: int
) -> tuple[Floats, Ints]:
    """Return what `mean_distances` does, for queries with gaps.

    If the queries are training rows, `own_rows` says which, so that none is its own neighbour.
    """

    def score(neighbors: Neighbors, votes: Floats, pairs: Points) -> tuple[Floats, Floats]:
        blame = _blame(index, pairs, np.arange(len(pairs)), neighbors, votes)
        return _mean_distance(neighbors, votes, k), blame

    own_distinct = None if own_rows is None else index.copies.of_row.take(own_rows)
    scores, blame = score_partial_rows(index, queries, own_distinct, k, score)
    return scores, main_cause(blame)


class OutlierFactor:
    """The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000) over the distinct rows.

    A row's neighbourhood is every row within its k-th distance. Rows at distance 0 from each other
    count as one, so no density is infinite.
    """

    _first_copy: Array  # For each row, the first row that is at distance 0 from it.

    def __init__(self, index: Index[Any], k: int) -> None:
        self._k, self._of_row = k, index.copies.of_row
        self._search(index, index.distinct)
        # Rows that differ can still be at distance 0, as parallel rows are under the cosine metric.
        # If there are such rows, keep the first of each set and search again.
        if (are_copies := self._first_copy != np.arange(len(self._first_copy))).any():
            while (self._first_copy.take(self._first_copy) != self._first_copy).any():
                self._first_copy = self._first_copy.take(self._first_copy)
            self._of_row = ((~are_copies).cumsum() - 1).take(self._first_copy).take(self._of_row)
            self._search(index, index.distinct.take(np.flatnonzero(~are_copies)))
        self.n_distinct = len(self._index.distinct)

    def _search(self, template: Index[Any], rows: Rows) -> None:
        """Index the rows as `template` would, and find each one's k-th distance and first copy."""
        self._index = template.over(rows)
        kept: list[tuple[Neighbors, Ints]] = []
        sizes: list[int] = []

        def reduce(neighbors: Neighbors, block: Ints) -> tuple[Array, ...]:
            first_copy, has_any = block.copy(), neighbors.counts(1) > 0
            first_copy[has_any] = neighbors.row.take(neighbors.offsets[:-1][has_any])
            neighbors = neighbors.without(block)
            sizes.append(len(neighbors.row))
            if sum(sizes) <= MAX_KEPT:
                kept.append((neighbors, block))
            return neighbors.reach(self._k), first_copy

        self._kth_distance, self._first_copy = self._index.gather(rows, self._k + 1, reduce)
        self._kept = kept if len(kept) == len(sizes) else None

    def _reduce_training_rows(
        self, reduce: Callable[[Neighbors, Ints], tuple[Array, ...]]
    ) -> tuple[Array, ...]:
        """Return `reduce` of every row's neighbours, from the kept lists or a new search."""
        index = self._index
        if self._kept is None:
            return index.gather(
                index.distinct,
                self._k + 1,
                lambda neighbors, block: reduce(neighbors.without(block), block),
            )
        return index.regather(self._kept, reduce)

    def _mean_reachability(self, neighbors: Neighbors) -> Floats:
        """Return each query's mean reachability distance: the inverse of its local density."""
        reach = np.maximum(neighbors.distance, self._kth_distance.take(neighbors.row))
        return _ratio(neighbors.total(reach), neighbors.total(None))

    @cached_property
    def _density(self) -> Floats:
        density: Floats = (
            1
            / self._reduce_training_rows(
                lambda neighbors, _: (self._mean_reachability(neighbors),)
            )[0]
        )
        return density

    def _factors(self, neighbors: Neighbors, density: Floats) -> Floats:
        """Return the mean density of each query's neighbours, divided by its own density."""
        neighbor_density = _ratio(
            neighbors.total(density.take(neighbors.row)), neighbors.total(None)
        )
        factors: Floats = neighbor_density * self._mean_reachability(neighbors)
        return factors

    def partial_scores(self, queries: Points, own_rows: Ints | None) -> tuple[Floats, Ints]:
        """Return what `scores` does, for queries with gaps.

        If the queries are training rows, `own_rows` says which, so that none is its own neighbour.
        """
        density = self._density

        def score(neighbors: Neighbors, _votes: Floats, pairs: Points) -> tuple[Floats, Floats]:
            entries = np.arange(len(pairs))
            blame = _blame(self._index, pairs, entries, neighbors, np.ones(len(entries)))
            return self._factors(neighbors, density), blame

        own_distinct = None if own_rows is None else self._of_row.take(own_rows)
        scores, blame = score_partial_rows(self._index, queries, own_distinct, self._k, score)
        return scores, main_cause(blame)

    def scores(self, queries: Rows | None) -> tuple[Floats, Array]:
        """Return each query's outlier factor, and the feature most to blame.

        If `queries` is None, each training row is measured against the others.
        """
        density = self._density
        asked = self._index.distinct if queries is None else queries

        def reduce(neighbors: Neighbors, block: Ints) -> tuple[Array, ...]:
            prepared = self._index.metric.prepare(asked.take(block))
            blame = _blame(
                self._index, prepared, neighbors.query, neighbors, np.ones(len(neighbors.row))
            )
            return self._factors(neighbors, density), main_cause(blame)

        if queries is not None:
            scores, reasons = self._index.gather(queries, self._k, reduce)
            return scores, reasons
        scores, reasons = self._reduce_training_rows(reduce)
        return scores.take(self._of_row), reasons.take(self._of_row)


def _blame(
    index: Index[Any], prepared: Rows, compared: Ints, neighbors: Neighbors, votes: Floats
) -> Floats:
    """Return how much each feature adds to each query's distances: (n_queries, n_features).

    `compared` says which of the `prepared` rows each entry of `neighbors` was measured from.
    """
    metric, totals = index.metric, None
    for part in slices(len(neighbors.row), 4 * CACHE_CELLS // max(metric.width, 1)):
        query = neighbors.query[part]
        terms = (
            metric.contributions(prepared, compared[part], neighbors.row[part]) * votes[part, None]
        )
        totals = np.zeros((neighbors.n_queries, terms.shape[1])) if totals is None else totals
        starts = np.flatnonzero(changes(query))
        totals[query.take(starts)] += np.add.reduceat(terms, starts)
    if totals is None:  # No query has a neighbour.
        return np.zeros((neighbors.n_queries, len(metric.geometry.first_columns)))
    return metric.geometry.by_feature(totals)


def main_cause(totals: Floats) -> Ints:
    """Return the feature that adds most for each query, or −1 if none adds anything."""
    top = totals.max(axis=1, keepdims=True)
    return np.where(top[:, 0] > 0, (totals >= top * (1 - TOLERANCE)).argmax(axis=1), -1)


def standardized(scores: Floats) -> Floats:
    """Return how far each score lies above the median, in interquartile ranges. NaN stays NaN.

    If half of the scores are equal, that range is 0, and their mean deviation stands in for it.
    """
    ordered = np.sort(scores[~np.isnan(scores)])
    if not len(ordered):
        return scores
    low, median, high = np.interp([0.25, 0.5, 0.75], np.linspace(0, 1, len(ordered)), ordered)
    negligible = 1000 * TOLERANCE * median  # Such a spread may be only rounding error.
    for spread in high - low, np.abs(ordered - median).mean():
        if spread > negligible:
            return np.asarray((scores - median) / spread)
    return scores * 0


def p_values(scores: Floats, normal_scores: Floats) -> Floats:
    """Return the share of normal rows that score at least as high, counting the row itself as one.

    Counting it is what keeps false alarms at or under the rate (Bates and others, 2023).
    """
    n_lower = np.sort(normal_scores).searchsorted(scores * (1 - TOLERANCE))
    shares = (1 + len(normal_scores) - n_lower) / (1 + len(normal_scores))
    return np.where(np.isnan(scores), np.nan, shares)
