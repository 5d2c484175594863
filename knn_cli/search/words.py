"""Sparse rows of word weights under cosine distance. Memory follows the number of words."""

from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from knn_cli.arrays import Floats, Ints, by_load, offsets_of, runs, stable_order
from knn_cli.plain_data import plain_data
from knn_cli.search.metric import BruteForceMetric, Geometry, PreparedQueries, Screen
from knn_cli.search.points import Copies

# A word in more than this share of the rows is cheaper in a matrix product than looked up.
_COMMON_SHARE = 1 / 40
# So many go in the product, or twice the words of an average row, so that memory follows the words.
_MOST_COMMON = 96
# Words, or pairs of a row's and a query's equal words, that are listed at once.
_ENTRIES_AT_ONCE = 1 << 18
# Below this distance 1 − cos has cancelled too many digits, and differences are taken instead.
_CLOSE = 1e-4


@plain_data
class Words:
    """Unit vectors. A row with no word holds the last word, which no text has."""

    offsets: Ints  # (n + 1,)
    word: Ints  # (n_entries,) rising within each row
    weight: Floats  # (n_entries,)
    n_words: int

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def entries(self, rows: Ints) -> tuple[Ints, Ints]:
        """(place in `rows`, entry) for every word of the given rows."""
        return runs(self.offsets.take(rows), self.lengths.take(rows))

    def take(self, rows: Ints | slice) -> Self:
        picked = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        lengths = self.lengths.take(picked)
        offsets = offsets_of(lengths)
        word, weight = np.empty(offsets[-1], self.word.dtype), np.empty(offsets[-1])
        for part in by_load(lengths, _ENTRIES_AT_ONCE):
            entry, own = self.entries(picked[part])[1], slice(*offsets[[part.start, part.stop]])
            word[own], weight[own] = self.word.take(entry), self.weight.take(entry)
        return type(self)(offsets, word, weight, self.n_words)

    def copies(self) -> Copies:
        seen: dict[bytes, int] = {}
        keys = [
            seen.setdefault(self.word[a:b].tobytes() + self.weight[a:b].tobytes(), len(seen))
            for a, b in pairwise(self.offsets.tolist())
        ]
        return Copies.of_keys(np.array(keys))

    def weights_of(self, rows: Ints, words: Ints) -> Floats:
        """The weight of each word in its row; 0 where the row lacks it."""
        keys = rows * self.n_words + words
        place = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        weights: Floats = self.weight.take(place) * (self._keys.take(place) == keys)
        return weights

    @cached_property
    def _keys(self) -> Ints:
        keys: Ints = np.arange(len(self)).repeat(self.lengths) * self.n_words + self.word
        return keys


class WordCosine(BruteForceMetric[Words]):
    def __init__(self, geometry: Geometry, rows: Words) -> None:
        super().__init__(geometry, rows)
        self.width = 2 * len(rows.word) // len(rows)

    def measure(self, queries: Words, query: Ints, row: Ints) -> Floats:
        # `width` is an average, and one long text may be in all of the pairs.
        parts = by_load(queries.lengths.take(query), _ENTRIES_AT_ONCE)
        return np.concatenate([self._measure(queries, query[part], row[part]) for part in parts])

    def _measure(self, queries: Words, query: Ints, row: Ints) -> Floats:
        pair, mine, theirs = _aligned(queries, query, self.rows, row)
        distance: Floats = 1 - np.bincount(pair, mine * theirs, len(query))
        if len(close := np.flatnonzero(distance < _CLOSE)):
            pair, mine, theirs = _aligned(queries, query[close], self.rows, row[close])
            squares = np.bincount(pair, (mine - theirs) ** 2, len(close))
            pair, theirs, mine = _aligned(self.rows, row[close], queries, query[close])
            squares += np.bincount(pair, theirs**2 * (mine == 0), len(close))
            distance[close] = np.where(squares < 2e-30, 0, squares / 2)
        return distance

    def screen(self, in_float64: bool) -> "WordScreen":
        return WordScreen(self.rows)


def _aligned(one: Words, rows: Ints, other: Words, others: Ints) -> tuple[Ints, Floats, Floats]:
    """For each word of `one`'s rows: its pair, its weight, and its weight in the other row."""
    pair, entry = one.entries(rows)
    return pair, one.weight.take(entry), other.weights_of(others.take(pair), one.word.take(entry))


class WordScreen(Screen[Words]):
    """1 − cos in float32: common words by a matrix product, the rest by lists of queries."""

    tile_queries = 256

    def __init__(self, rows: Words) -> None:
        self._rows = rows
        counts = np.bincount(rows.word, minlength=rows.n_words)
        common = np.argsort(-counts)[: max(_MOST_COMMON, 2 * len(rows.word) // len(rows))]
        common = common[counts[common] > _COMMON_SHARE * len(rows)]
        self._n_common = len(common)
        self._column = np.full(rows.n_words, -1, np.int32)
        self._column[common] = np.arange(len(common))

    def _parts(self, words: Words) -> tuple[Floats, Ints, Ints, Floats]:
        """The common words as a matrix, last column all ones; (row, word, weight) of the rest."""
        row = np.arange(len(words), dtype=np.int32).repeat(words.lengths)
        column = self._column.take(words.word)
        rare = column < 0
        dense = np.zeros((len(words), self._n_common + 1), np.float32)
        dense[row, column] = words.weight
        dense[:, -1] = 1
        return dense, row[rare], words.word[rare], words.weight[rare].astype(np.float32)

    def arrange(self, order: Ints) -> None:
        super().arrange(order)
        self._dense, self._row, self._word, self._weight = self._parts(self._rows.take(order))
        self._dense[:, :-1] *= -1

    def prepare_queries(self, queries: Words) -> PreparedQueries:
        dense, query, word, weight = self._parts(queries)
        by_word = stable_order(word)
        counts = np.bincount(word, minlength=queries.n_words)
        # An estimate adds one product for each of the query's words, and no partial sum is above 1.
        slack = (queries.lengths + 8) * 2.0**-22
        lists = offsets_of(counts), counts, query.take(by_word), weight.take(by_word)
        return _PreparedWords(dense, slack, lists, queries, self)

    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        estimates: Floats = self._dense[rows] @ prepared.coordinates.T
        starts, counts, query, weight = prepared.extras
        own = slice(*self._row.searchsorted([rows.start, rows.stop]))
        shared = own.start + np.flatnonzero(counts.take(self._word[own]))
        word = self._word.take(shared)
        first_cell = (self._row.take(shared) - rows.start).astype(np.intp) * len(prepared)
        n_queries, own_weight = counts.take(word), self._weight.take(shared)
        for part in by_load(n_queries, _ENTRIES_AT_ONCE):
            mine, theirs = runs(starts.take(word[part]), n_queries[part])
            cell = first_cell[part].take(mine) + query.take(theirs)
            np.subtract.at(
                estimates.ravel(), cell, own_weight[part].take(mine) * weight.take(theirs)
            )
        return estimates

    def estimate_at(self, distance: Floats) -> Floats:
        return distance


@plain_data
class _PreparedWords(PreparedQueries):
    """Its extras list the queries by word, so a subset of it is made afresh."""

    queries: Words | None = None
    screen: WordScreen | None = None

    def take(self, queries: Ints) -> PreparedQueries:
        assert self.screen is not None and self.queries is not None
        return self.screen.prepare_queries(self.queries.take(queries))
