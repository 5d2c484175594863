"""A column of text as sparse rows of word weights. Memory follows the number of words."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, by_load, offsets_of, runs
from knn_cli.plain_data import plain_data

# Words, or pairs of a row's and a query's equal words, that are listed at once.
ENTRIES_AT_ONCE = 1 << 18
# Below this distance 1 − cos has cancelled too many digits, and differences are taken instead.
_CLOSE = 1e-4


@plain_data
class Words:
    """Each row is a unit vector times its `norm`. One with no word holds the last word, which no
    text has."""

    offsets: Ints  # (n + 1,)
    word: Ints  # (n_entries,) rising within each row
    weight: Floats  # (n_entries,)
    n_words: int
    norm: Floats  # (n,) the column's weight, as a category's one-hot value is; NaN for a gap

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def with_norm(self, norm: Floats | float) -> Self:
        return replace(self, norm=np.broadcast_to(norm, len(self)))

    def entries(self, rows: Ints) -> tuple[Ints, Ints]:
        """(place in `rows`, entry) for every word of the given rows."""
        return runs(self.offsets.take(rows), self.lengths.take(rows))

    def take(self, rows: Ints | slice) -> Self:
        picked = np.arange(len(self))[rows] if isinstance(rows, slice) else rows
        lengths = self.lengths.take(picked)
        offsets = offsets_of(lengths)
        word, weight = np.empty(offsets[-1], self.word.dtype), np.empty(offsets[-1])
        for part in by_load(lengths, ENTRIES_AT_ONCE):
            entry, own = self.entries(picked[part])[1], slice(*offsets[[part.start, part.stop]])
            word[own], weight[own] = self.word.take(entry), self.weight.take(entry)
        return type(self)(offsets, word, weight, self.n_words, self.norm[picked])

    def where(self, is_kept: Bools, others: Words) -> Words:
        """Each row from these words where `is_kept`, and from the others elsewhere."""
        both = Words(
            np.append(self.offsets, others.offsets[1:] + self.offsets[-1]),
            np.append(self.word, others.word),
            np.append(self.weight, others.weight),
            self.n_words,
            np.append(self.norm, others.norm),
        )
        return both.take(np.arange(len(self)) + len(self) * ~is_kept)

    def identities(self) -> Ints:
        """A number for each row, equal for equal rows."""
        seen: dict[bytes, int] = {}
        numbers = [
            seen.setdefault(self.word[a:b].tobytes() + self.weight[a:b].tobytes(), len(seen))
            for a, b in pairwise(self.offsets.tolist())
        ]
        return np.where(np.isnan(self.norm), -1, numbers)

    def content(self) -> Floats:
        """A number for each row that only its words decide."""
        return np.asarray(
            np.add.reduceat(self.weight * np.sqrt(self.word + 2.0), self.offsets[:-1])
        )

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


def unit_rows(
    row: Ints, word: Ints, weight: Floats, n_rows: int, blank: int
) -> tuple[Words, Floats]:
    """Entries in (row, word) order as unit vectors, and their lengths before. An empty row gets the
    `blank` word, which is the last."""
    lengths = np.sqrt(np.bincount(row, weight**2, n_rows))
    counts = np.bincount(row, minlength=n_rows)
    places = offsets_of(counts)[:-1][counts == 0]
    word, weight = np.insert(word, places, blank), np.insert(weight / lengths.take(row), places, 1)
    offsets = offsets_of(np.maximum(counts, 1))
    return Words(offsets, word, weight, blank + 1, np.ones(n_rows)), lengths


def cosine_distances(queries: Words, query: Ints, rows: Words, row: Ints) -> Floats:
    """1 − cos of each pair (queries[query[i]], rows[row[i]])."""
    # One long text may be in all of the pairs.
    parts = by_load(queries.lengths.take(query), ENTRIES_AT_ONCE)
    return np.concatenate([_cosine_distances(queries, query[p], rows, row[p]) for p in parts])


def _cosine_distances(queries: Words, query: Ints, rows: Words, row: Ints) -> Floats:
    pair, mine, theirs = _aligned(queries, query, rows, row)
    distance: Floats = 1 - np.bincount(pair, mine * theirs, len(query))
    if len(close := np.flatnonzero(distance < _CLOSE)):
        pair, mine, theirs = _aligned(queries, query[close], rows, row[close])
        squares = np.bincount(pair, (mine - theirs) ** 2, len(close))
        pair, theirs, mine = _aligned(rows, row[close], queries, query[close])
        squares += np.bincount(pair, theirs**2 * (mine == 0), len(close))
        distance[close] = np.where(squares < 2e-30, 0, squares / 2)
    return distance


def _aligned(one: Words, rows: Ints, other: Words, others: Ints) -> tuple[Ints, Floats, Floats]:
    """For each word of `one`'s rows: its pair, its weight, and its weight in the other row."""
    pair, entry = one.entries(rows)
    return pair, one.weight.take(entry), other.weights_of(others.take(pair), one.word.take(entry))
