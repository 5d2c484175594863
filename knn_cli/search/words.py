"""A column of text as sparse rows of word weights. Memory grows with the words that occur."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from knn_cli.arrays import (
    CACHE_CELLS,
    Bools,
    Floats,
    Ints,
    changes,
    offsets_of,
    positions_in_runs,
    quick_take,
    runs,
    slices_by_load,
)
from knn_cli.plain_data import plain_data

# At most about this many entries are listed at once, which bounds the size of temporary arrays.
ENTRIES_AT_ONCE = 1 << 18
# Below this distance, computing 1 − cos loses too many digits to cancellation. The distance is then
# computed from the differences of the weights.
_CLOSE = 1e-4
# `dot_products` spreads queries with about this many words in all into one dense matrix.
# A shorter query counts as the second number, which limits the matrix's height too.
_DENSE_WORDS, _MIN_LOAD = 2000, 16


@plain_data
class Words:
    """A sparse matrix in compressed sparse row form, with a row for each text.

    An *entry* is one word of one text. Each row is a unit vector, to be multiplied by its `norm`.
    An empty text holds one placeholder word, which has the last number and occurs in no real text.
    """

    offsets: Ints  # (n + 1,) where each row's entries start, and where the last row's end
    word: Ints  # (n_entries,) word numbers, ascending within each row
    weight: Floats  # (n_entries,)
    n_words: int
    # (n,) the column's weight, like a category's one-hot value. It is NaN for a gap.
    norm: Floats

    @classmethod
    def joined(cls, parts: Sequence[Words]) -> Words:
        """Return the rows of several matrices, which must have the same words, end to end."""
        arrays = zip(*((part.lengths, part.word, part.weight, part.norm) for part in parts))
        lengths, word, weight, norm = map(np.concatenate, arrays)
        return cls(offsets_of(lengths), word, weight, parts[0].n_words, norm)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def with_norm(self, norm: Floats | float) -> Self:
        return replace(self, norm=np.broadcast_to(norm, len(self)))

    def entries(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return (index into `rows`, entry) for every word of the given rows."""
        return runs(self.offsets.take(rows), self.lengths.take(rows))

    def take(self, rows: Ints | slice) -> Self:
        picked = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        lengths = self.lengths.take(picked)
        offsets = offsets_of(lengths)
        word, weight = np.empty(offsets[-1], self.word.dtype), np.empty(offsets[-1])
        for chunk in slices_by_load(lengths, ENTRIES_AT_ONCE):
            entry = positions_in_runs(self.offsets.take(picked[chunk]), lengths[chunk])
            target = slice(*offsets[[chunk.start, chunk.stop]])
            word[target], weight[target] = self.word.take(entry), self.weight.take(entry)
        return type(self)(offsets, word, weight, self.n_words, self.norm[picked])

    def where(self, is_kept: Bools, others: Words) -> Words:
        """Return these rows where `is_kept` is true, and the rows of `others` elsewhere."""
        both = Words.joined([self, others])
        return both.take(np.arange(len(self)) + len(self) * ~is_kept)

    def identities(self) -> Ints:
        """Return a code for each row. Equal texts share a code, and a gap gets −1."""
        seen: dict[bytes, int] = {}
        codes = [
            seen.setdefault(
                self.word[start:end].tobytes() + self.weight[start:end].tobytes(), len(seen)
            )
            for start, end in pairwise(self.offsets.tolist())
        ]
        return np.where(np.isnan(self.norm), -1, codes)

    def content(self) -> Floats:
        """Return a fingerprint of each row: a number that depends only on its words and weights."""
        return np.asarray(
            np.add.reduceat(self.weight * np.sqrt(self.word + 2.0), self.offsets[:-1])
        )

    def weights_of(self, rows: Ints, words: Ints) -> Floats:
        """Return the weight of `words[i]` in `rows[i]`, or 0 where the row lacks the word."""
        keys = rows * self.n_words + words
        place = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        weights: Floats = self.weight.take(place) * (self._keys.take(place) == keys)
        return weights

    @cached_property
    def _keys(self) -> Ints:
        keys: Ints = np.arange(len(self)).repeat(self.lengths) * self.n_words + self.word
        return keys


def unit_rows(
    row: Ints, word: Ints, weight: Floats, n_rows: int, blank: int
) -> tuple[Words, Floats]:
    """Build `Words` of unit length from entries that are sorted by row and then by word.

    Also return each row's length before it was normalised. An empty row gets the word `blank`,
    which must be the last word number.
    """
    lengths = np.sqrt(np.bincount(row, weight**2, n_rows))
    counts = np.bincount(row, minlength=n_rows)
    places = offsets_of(counts)[:-1][counts == 0]
    weight = weight / lengths[row]
    word, weight = np.insert(word, places, blank), np.insert(weight, places, 1)
    offsets = offsets_of(np.maximum(counts, 1))
    return Words(offsets, word, weight, blank + 1, np.ones(n_rows)), lengths


def dot_products(queries: Words, query: Ints, rows: Words, row: Ints) -> Floats:
    """Return the dot product of each pair (queries[query[i]], rows[row[i]]). `query` is sorted.

    A few queries at a time are spread into a dense matrix, in which the rows' words are looked up.
    """
    products, is_first = np.empty(len(query)), changes(query)
    number, firsts = is_first.cumsum() - 1, np.append(np.flatnonzero(is_first), len(query))
    distinct = query[is_first]
    n_words = queries.lengths.take(distinct)
    # Each word's column in the dense matrix. Column 0 is for the words that no query has.
    column = np.zeros(queries.n_words, np.intp)
    for block in slices_by_load(np.maximum(n_words, _MIN_LOAD), _DENSE_WORDS):
        entry = positions_in_runs(queries.offsets.take(distinct[block]), n_words[block])
        word, width = queries.word.take(entry), len(entry) + 1
        column[word] = np.arange(1, width)
        row_starts = np.arange(block.stop - block.start) * width
        dense = np.zeros(len(row_starts) * width)
        dense[row_starts.repeat(n_words[block]) + column.take(word)] = queries.weight.take(entry)
        first = firsts[block.start]
        lengths = rows.lengths.take(row[first : firsts[block.stop]])
        for part in slices_by_load(lengths, CACHE_CELLS // 2):
            pairs = slice(first + part.start, first + part.stop)
            entry = positions_in_runs(rows.offsets.take(row[pairs]), lengths[part])
            cell = ((number[pairs] - block.start) * width).repeat(lengths[part])
            cell += quick_take(column, quick_take(rows.word, entry))
            terms = quick_take(dense, cell)
            terms *= quick_take(rows.weight, entry)
            products[pairs] = np.add.reduceat(terms, offsets_of(lengths[part])[:-1])
        column[word] = 0
    return products


def cosine_distances(queries: Words, query: Ints, rows: Words, row: Ints) -> Floats:
    """Return 1 − cos for each pair (queries[query[i]], rows[row[i]])."""
    # The pairs are chunked by their number of words, since one long text may be in all of them.
    chunks = slices_by_load(queries.lengths.take(query), ENTRIES_AT_ONCE)
    return np.concatenate(
        [_cosine_distances(queries, query[chunk], rows, row[chunk]) for chunk in chunks]
    )


def _cosine_distances(queries: Words, query: Ints, rows: Words, row: Ints) -> Floats:
    pair, query_weight, row_weight = _aligned(queries, query, rows, row)
    distance: Floats = 1 - np.bincount(pair, query_weight * row_weight, len(query))
    if len(close := np.flatnonzero(distance < _CLOSE)):
        # For unit vectors, 1 − cos is half the squared distance. Sum that over the query's words,
        # and then over the words that only the row has.
        pair, query_weight, row_weight = _aligned(queries, query[close], rows, row[close])
        squares = np.bincount(pair, (query_weight - row_weight) ** 2, len(close))
        pair, row_weight, query_weight = _aligned(rows, row[close], queries, query[close])
        squares += np.bincount(pair, row_weight**2 * (query_weight == 0), len(close))
        distance[close] = np.where(squares < 2e-30, 0, squares / 2)
    return distance


def _aligned(one: Words, rows: Ints, other: Words, others: Ints) -> tuple[Ints, Floats, Floats]:
    """Return (pair, weight in `one`, weight in `other`) for each word of `one`'s rows."""
    pair, entry = one.entries(rows)
    return pair, one.weight.take(entry), other.weights_of(others.take(pair), one.word.take(entry))
