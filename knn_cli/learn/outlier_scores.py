"""How far rows lie from their neighbours: by mean distance, or by local outlier factor."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from knn_cli.arrays import CACHE_CELLS, TOLERANCE, Floats, Ints, changes, slices
from knn_cli.learn.partial_rows import score_partial_rows
from knn_cli.search.index import Index
from knn_cli.search.neighbors import Neighbors
from knn_cli.search.points import Points, Rows

# Neighbour lists are kept between LOF's passes up to this many entries, and searched again beyond.
MAX_KEPT = 1 << 22


def mean_distances(index: Index[Any], queries: Rows | None, k: int) -> tuple[Floats, Ints]:
    """Each query's mean distance to its k nearest, and the feature most to blame.

    Without queries, each training row is measured against the others.
    """
    asked = index.distinct if queries is None else queries

    def reduce(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
        found = found.without(block) if queries is None else found
        votes = found.each_copy(found.tie_votes(k))
        blame = _blame(index, index.metric.prepare(asked.take(block)), found.query, found, votes)
        return found.total(votes * found.distance) / k, _main_cause(blame)

    scores, reasons = index.gather(asked, k + (queries is None), reduce)
    rows = index.copies.of_row if queries is None else np.arange(len(asked))
    return scores.take(rows), reasons.take(rows)


def partial_mean_distances(
    index: Index[Any], queries: Points, own_rows: Ints | None, k: int
) -> tuple[Floats, ...]:
    """The same for queries with gaps. `own_rows` are their training rows, if they are such."""

    def score(found: Neighbors, votes: Floats, pairs: Points) -> tuple[Floats, Floats]:
        blame = _blame(index, pairs, np.arange(len(pairs)), found, votes)
        return found.total(votes * found.distance) / k, blame

    own = None if own_rows is None else index.copies.of_row.take(own_rows)
    scores, blame = score_partial_rows(index, queries, own, k, score)
    return scores, _main_cause(blame)


class OutlierFactor:
    """The local outlier factor (Breunig, Kriegel, Ng and Sander, 2000) over the distinct rows.

    A row's neighbourhood is every row within its k-th distance. Rows at distance 0 from each other
    count as one, so no density is infinite.
    """

    _first_copy: Ints  # For each row, the first that is at distance 0 from it.

    def __init__(self, index: Index[Any], k: int) -> None:
        self._k, self._of_row = k, index.copies.of_row
        self._search(index, index.distinct)
        if (are_copies := self._first_copy != np.arange(len(self._first_copy))).any():
            while (self._first_copy.take(self._first_copy) != self._first_copy).any():
                self._first_copy = self._first_copy.take(self._first_copy)
            self._of_row = ((~are_copies).cumsum() - 1).take(self._first_copy).take(self._of_row)
            self._search(index, index.distinct.take(np.flatnonzero(~are_copies)))
        self.n_distinct = len(self._index.distinct)

    def _search(self, like: Index[Any], rows: Rows) -> None:
        self._index = like.over(rows)
        kept: list[tuple[Neighbors, Ints]] = []
        sizes: list[int] = []

        def reduce(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
            first_copy = found.row.take(found.offsets[:-1])
            found = found.without(block)
            sizes.append(len(found.row))
            if sum(sizes) <= MAX_KEPT:
                kept.append((found, block))
            return found.kth_distance(self._k), first_copy

        self._kth_distance, self._first_copy = self._index.gather(rows, self._k + 1, reduce)
        self._kept = kept if len(kept) == len(sizes) else None

    def _each_row(
        self, reduce: Callable[[Neighbors, Ints], tuple[Floats, ...]]
    ) -> tuple[Floats, ...]:
        index = self._index
        if self._kept is None:
            return index.gather(index.distinct, self._k + 1, lambda f, b: reduce(f.without(b), b))
        return index.regather(self._kept, reduce)

    def _mean_reachability(self, found: Neighbors) -> Floats:
        """The mean reachability distance: the inverse of the local density."""
        reach = np.maximum(found.distance, self._kth_distance.take(found.row))
        mean: Floats = found.total(reach) / found.total(None)
        return mean

    @cached_property
    def _density(self) -> Floats:
        density: Floats = 1 / self._each_row(lambda found, _: (self._mean_reachability(found),))[0]
        return density

    def _factors(self, found: Neighbors, density: Floats) -> Floats:
        around = found.total(density.take(found.row)) / found.total(None)
        factors: Floats = around * self._mean_reachability(found)
        return factors

    def partial_scores(self, queries: Points, own_rows: Ints | None) -> tuple[Floats, ...]:
        """As `scores`, for queries with gaps. `own_rows` are as in `partial_mean_distances`."""
        density = self._density

        def score(found: Neighbors, _votes: Floats, pairs: Points) -> tuple[Floats, Floats]:
            entries = np.arange(len(pairs))
            blame = _blame(self._index, pairs, entries, found, np.ones(len(entries)))
            return self._factors(found, density), blame

        own = None if own_rows is None else self._of_row.take(own_rows)
        scores, blame = score_partial_rows(self._index, queries, own, self._k, score)
        return scores, _main_cause(blame)

    def scores(self, queries: Rows | None) -> tuple[Floats, Ints]:
        """Each query's factor, or each training row's, and the feature most to blame."""
        density = self._density
        asked = self._index.distinct if queries is None else queries

        def reduce(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
            prepared = self._index.metric.prepare(asked.take(block))
            blame = _blame(self._index, prepared, found.query, found, np.ones(len(found.row)))
            return self._factors(found, density), _main_cause(blame)

        if queries is not None:
            scores, reasons = self._index.gather(queries, self._k, reduce)
            return scores, reasons
        scores, reasons = self._each_row(reduce)
        return scores.take(self._of_row), reasons.take(self._of_row)


def _blame(
    index: Index[Any], prepared: Rows, compared: Ints, found: Neighbors, votes: Floats
) -> Floats:
    """How much each feature adds to each query's distances: (n_queries, n_features).

    `compared` says which of the `prepared` rows each entry of `found` was measured from.
    """
    metric, totals = index.metric, None
    for part in slices(len(found.row), 4 * CACHE_CELLS // max(metric.width, 1)):
        query = found.query[part]
        terms = metric.contributions(prepared, compared[part], found.row[part]) * votes[part, None]
        totals = np.zeros((found.n_queries, terms.shape[1])) if totals is None else totals
        starts = np.flatnonzero(changes(query))
        totals[query.take(starts)] += np.add.reduceat(terms, starts)
    assert totals is not None
    return metric.geometry.by_feature(totals)


def _main_cause(totals: Floats) -> Ints:
    """The feature that adds most for each query; −1 if none adds anything."""
    top = totals.max(axis=1, keepdims=True)
    return np.where(top[:, 0] > 0, (totals >= top * (1 - TOLERANCE)).argmax(axis=1), -1)
