"""What a column of text adds to a screen's estimates."""

from collections.abc import Callable

import numpy as np

from knn_cli.arrays import Floats, Ints, by_load, offsets_of, stable_order
from knn_cli.plain_data import plain_data
from knn_cli.search.metric import PreparedQueries
from knn_cli.search.words import Words

# A word in more than this share of the rows is cheaper in a matrix product than looked up.
_COMMON_SHARE = 1 / 25
# So many go in the product, or twice the words of an average row, so that memory follows the words.
_MAX_COMMON = 96
# Pairs of equal words that are listed at once, so that they stay in the cache.
_PAIRS_AT_ONCE = 1 << 16
# Clipping a cost here prevents overflow, and can only lower an estimate.
_MAX_COST = 2.0**100


class WordScreen:
    """Gives √(cost of the query × cost of the row) × (1 − cos): common words by a matrix product,
    and the rest by lists of the queries that have them."""

    def __init__(self, rows: Words, cost_of: Callable[[Floats], Floats], dtype: type) -> None:
        """`cost_of` turns a row's norm into the estimate for two rows that share no word."""
        self._rows, self._cost_of, self._dtype = rows, cost_of, dtype
        counts = np.bincount(rows.word, minlength=rows.n_words)
        common = np.argsort(-counts)[: max(_MAX_COMMON, 2 * len(rows.word) // len(rows))]
        common = common[counts[common] > _COMMON_SHARE * len(rows)]
        self._n_common = len(common)
        self._column = np.full(rows.n_words, -1, np.int32)
        self._column[common] = np.arange(len(common))
        self._largest_factor = self._factors(rows).max()

    def _factors(self, words: Words) -> Floats:
        with np.errstate(over="ignore"):
            costs = self._cost_of(np.nan_to_num(words.norm))
        factors: Floats = np.sqrt(np.minimum(costs, _MAX_COST))
        return factors

    def _parts(self, words: Words) -> tuple[Floats, Ints, Ints, Floats]:
        """The common words as a matrix, with the factors last; (row, word, weight) of the rest."""
        row = np.arange(len(words), dtype=np.int32).repeat(words.lengths)
        factors = self._factors(words)
        weight: Floats = (words.weight * factors.take(row)).astype(self._dtype)
        column = self._column.take(words.word)
        dense: Floats = np.zeros((len(words), self._n_common + 1), self._dtype)
        dense[row, column] = weight
        dense[:, -1] = factors
        rare = column < 0
        return dense, row[rare], words.word[rare], weight[rare]

    def arrange(self, order: Ints) -> None:
        self._dense, self._row, self._word, self._weight = self._parts(self._rows.take(order))
        self._dense[:, :-1] *= -1
        self._offsets = offsets_of(np.bincount(self._row, minlength=len(order)))

    def prepare_queries(self, queries: Words) -> PreparedQueries:
        dense, query, word, weight = self._parts(queries)
        by_word = stable_order(word)
        counts = np.bincount(word, minlength=queries.n_words)
        # An estimate adds one product for each of the query's words, and no partial sum is above
        # the two factors' product.
        rounding = (queries.lengths + 8) * 2 * float(np.finfo(dense.dtype).eps)
        slack = rounding * self._factors(queries) * self._largest_factor
        lists = offsets_of(counts), counts, counts > 0, query.take(by_word), weight.take(by_word)
        return _PreparedWords(dense, slack, lists, (), queries, self)

    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        estimates: Floats = self._dense[rows] @ prepared.coordinates.T
        end = self._offsets[rows.stop]
        # Long texts have many rare words, so those are taken a part at a time.
        for start in range(self._offsets[rows.start], end, _PAIRS_AT_ONCE):
            self._add_rare(
                estimates, prepared, rows, slice(start, min(start + _PAIRS_AT_ONCE, end))
            )
        return estimates

    def _add_rare(
        self, estimates: Floats, prepared: PreparedQueries, rows: slice, own: slice
    ) -> None:
        starts, counts, is_asked, query, weight = prepared.extras
        shared = own.start + np.flatnonzero(is_asked.take(self._word[own]))
        word, own_weight = self._word.take(shared), self._weight.take(shared)
        first_cell = (self._row.take(shared) - rows.start).astype(np.intp) * len(prepared)
        n_queries = counts.take(word)
        for part in by_load(n_queries, _PAIRS_AT_ONCE):
            # Each of the rows' words is paired with every query that has it.
            each = n_queries[part]
            theirs = (starts.take(word[part]) - offsets_of(each)[:-1]).repeat(each)
            theirs += np.arange(len(theirs))
            cells, products = first_cell[part].repeat(each), own_weight[part].repeat(each)
            cells += query.take(theirs)
            products *= weight.take(theirs)
            np.subtract.at(estimates.ravel(), cells, products)


@plain_data
class _PreparedWords(PreparedQueries):
    """Its extras list the queries by word, so a subset of it is made afresh."""

    queries: Words | None = None
    screen: WordScreen | None = None

    def take(self, queries: Ints) -> PreparedQueries:
        assert self.screen is not None and self.queries is not None
        return self.screen.prepare_queries(self.queries.take(queries))
