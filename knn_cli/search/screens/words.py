"""What a column of text adds to a screen's estimates."""

from collections.abc import Callable

import numpy as np

from knn_cli.arrays import Floats, Ints, offsets_of, positions_in_runs, slices_by_load, stable_order
from knn_cli.plain_data import plain_data
from knn_cli.search.metric import PreparedQueries
from knn_cli.search.words import Words

# A word is common if it is in more than this share of the rows. A common word is cheaper to handle
# in a matrix product than to look up.
_COMMON_SHARE = 1 / 25
# The product takes at most this many words, or twice as many as an average row has if that is more.
# Its memory thus stays in proportion to the text.
_MAX_COMMON = 96
# Matches between a row's word and a query's word are listed this many at a time, so that they stay
# in the cache.
_PAIRS_AT_ONCE = 1 << 16
# Clipping a cost here prevents overflow, and can only lower an estimate.
_MAX_COST = 2.0**100


class WordScreen:
    """Estimates √(the query's cost × the row's cost) × (1 − cos) for one column of text.

    Common words go through a matrix product. Rare words go through an inverted index, which lists
    the queries that have each word.
    """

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

    def _split_words(self, words: Words) -> tuple[Floats, Ints, Ints, Floats]:
        """Split the words into a dense matrix of common words, and entries for the rare ones.

        Return (matrix, row, word, weight). The matrix's last column holds each row's factor, which
        is the square root of its cost.
        """
        row = np.arange(len(words), dtype=np.int32).repeat(words.lengths)
        factors = self._factors(words)
        weight: Floats = (words.weight * factors.take(row)).astype(self._dtype)
        column = self._column.take(words.word)
        dense: Floats = np.zeros((len(words), self._n_common + 1), self._dtype)
        # Rare words land in column −1, which the factors then overwrite.
        dense[row, column] = weight
        dense[:, -1] = factors
        rare = column < 0
        return dense, row[rare], words.word[rare], weight[rare]

    def arrange(self, order: Ints) -> None:
        self._dense, self._row, self._word, self._weight = self._split_words(self._rows.take(order))
        # With the words negated, the product is the two factors × (1 − cos).
        self._dense[:, :-1] *= -1
        self._offsets = offsets_of(np.bincount(self._row, minlength=len(order)))

    def prepare_queries(self, queries: Words) -> PreparedQueries:
        dense, query, word, weight = self._split_words(queries)
        by_word = stable_order(word)
        counts = np.bincount(word, minlength=queries.n_words)
        # An estimate adds up one product for each of the query's words, and no partial sum exceeds
        # the product of the two factors. That bounds the rounding error.
        rounding = (queries.lengths + 8) * 2 * float(np.finfo(dense.dtype).eps)
        slack = rounding * self._factors(queries) * self._largest_factor
        inverted_index = (
            offsets_of(counts),
            counts,
            counts > 0,
            query.take(by_word),
            weight.take(by_word),
        )
        return _PreparedWords(dense, slack, inverted_index, (), queries, self)

    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        estimates: Floats = self._dense[rows] @ prepared.values.T
        end = self._offsets[rows.stop]
        # Long texts have many rare words, so those are taken a chunk at a time.
        for start in range(self._offsets[rows.start], end, _PAIRS_AT_ONCE):
            self._subtract_rare(
                estimates, prepared, rows, slice(start, min(start + _PAIRS_AT_ONCE, end))
            )
        return estimates

    def _subtract_rare(
        self, estimates: Floats, prepared: PreparedQueries, rows: slice, entries: slice
    ) -> None:
        """Subtract from `estimates` the products of the rare words in the rows' given `entries`."""
        starts, counts, is_in_a_query, query, weight = prepared.extras
        shared = entries.start + np.flatnonzero(is_in_a_query.take(self._word[entries]))
        word, row_weight = self._word.take(shared), self._weight.take(shared)
        first_cell = (self._row.take(shared) - rows.start).astype(np.intp) * len(prepared)
        n_queries = counts.take(word)
        for chunk in slices_by_load(n_queries, _PAIRS_AT_ONCE):
            # Each of the rows' words is paired with every query that has it.
            n_matches = n_queries[chunk]
            query_entry = positions_in_runs(starts.take(word[chunk]), n_matches)
            cells, products = (
                first_cell[chunk].repeat(n_matches),
                row_weight[chunk].repeat(n_matches),
            )
            cells += query.take(query_entry)
            products *= weight.take(query_entry)
            np.subtract.at(estimates.ravel(), cells, products)


@plain_data
class _PreparedWords(PreparedQueries):
    """Queries prepared for a `WordScreen`.

    Here `extras` is an inverted index, which has no row for each query. So `take` cannot select
    from it, and prepares the chosen queries again.
    """

    queries: Words | None = None
    screen: WordScreen | None = None

    def take(self, queries: Ints) -> PreparedQueries:
        assert self.screen is not None and self.queries is not None
        return self.screen.prepare_queries(self.queries.take(queries))
