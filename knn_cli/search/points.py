"""Rows as the search sees them, and the finding of copies among them."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from knn_cli.arrays import (
    CACHE_CELLS,
    Floats,
    Ints,
    changes,
    offsets_of,
    reduce_rows,
    row_hashes,
    slices,
    stable_order,
)
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import each_strip
from knn_cli.search.words import Words, cosine_distances

# The code of a category value that no training row has.
UNSEEN = -1


@plain_data
class Copies:
    """Which rows are equal. Distinct rows are numbered in order of first appearance."""

    first: Ints  # (n_distinct,) the first row of each
    of_row: Ints  # (n_rows,) the distinct row that each row is

    @classmethod
    def none(cls, n_rows: int) -> Self:
        every = np.arange(n_rows)
        return cls(every, every)

    @classmethod
    def of_keys(cls, keys: Ints) -> Self:
        _, first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        order = first.argsort()
        return cls(first[order], order.argsort()[place.ravel()])

    @property
    def any(self) -> bool:
        return len(self.first) < len(self.of_row)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.of_row)

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """(offsets, rows): the rows of each distinct row, in order."""
        return offsets_of(self.counts), stable_order(self.of_row)


class Rows(Protocol):
    """What the search asks of any kind of row."""

    def __len__(self) -> int: ...
    def take(self, rows: Ints | slice) -> Self: ...
    def copies(self) -> Copies: ...


def take_rows(matrix: Floats, rows: Ints | slice) -> Floats:
    if isinstance(rows, slice) or not matrix.flags.c_contiguous:
        return matrix[rows]  # `take` would first copy the whole of a broadcast matrix.
    return matrix.take(rows, axis=0)


@plain_data
class Points:
    """Rows of numbers, categories and texts.

    A category stands for one column a value, all 0 but for the row's own, which holds its
    one-hot value: the column's weight. Two texts differ as two categories do, but by degrees: they
    add 1 − cos of what a mismatch would.
    """

    numbers: Floats  # (n, n_numbers) float64 in C order, unscaled
    codes: Ints  # (n, n_categories)
    one_hot_values: Floats  # (n, n_categories); 0 for an unseen value
    texts: tuple[Words, ...] = ()
    carried: Floats | None = None  # (n, any) for the vote; it must be equal in equal rows

    @classmethod
    def of_numbers(cls, numbers: Floats) -> Self:
        shape = (len(numbers), 0)
        return cls(
            np.ascontiguousarray(numbers, np.float64), np.empty(shape, np.int32), np.empty(shape)
        )

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        """How many numbers and categories a row has."""
        return int(self.numbers.shape[1] + self.codes.shape[1])

    @property
    def without_texts(self) -> Self:
        return replace(self, texts=()) if self.texts else self

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(
            take_rows(self.numbers, rows),
            take_rows(self.codes, rows),
            take_rows(self.one_hot_values, rows),
            tuple(text.take(rows) for text in self.texts),
            None if self.carried is None else take_rows(self.carried, rows),
        )

    def text_differences(self, query: Ints, rows: Self, row: Ints, p: float) -> Floats:
        """(n_pairs, n_texts). Each counts twice in a p-norm, as a mismatch's two entries do."""
        differences = np.empty((len(query), len(self.texts)))
        for place, (mine, theirs) in enumerate(zip(self.texts, rows.texts)):
            share = cosine_distances(mine, query, theirs, row)
            if p != math.inf:
                share **= 1 / p
            differences[:, place] = np.sqrt(mine.norm[query] * theirs.norm[row]) * share
        return differences

    @property
    def words_a_row(self) -> int:
        return sum(len(text.word) for text in self.texts) // max(len(self), 1)

    def one_hot(self, columns: Ints, sizes: Ints) -> Floats:
        """The given categories, one-hot: (n, sum of their sizes). Unseen values are all 0."""
        starts = offsets_of(sizes)
        one_hot = np.zeros((len(self), starts[-1]))
        codes = self.codes[:, columns]
        one_hot_values = self.one_hot_values[:, columns] * (codes != UNSEEN)
        np.put_along_axis(one_hot, np.maximum(codes, 0) + starts[:-1], one_hot_values, axis=1)
        return one_hot

    def copies(self) -> Copies:
        keys = [self._copies_without_texts()] if self.width else []
        if keys and not (self.texts and keys[0].any):
            return keys[0]
        columns = [*(each.of_row for each in keys), *(text.identities() for text in self.texts)]
        return Copies.of_keys(columns[0] if len(columns) == 1 else np.column_stack(columns))

    def _copies_without_texts(self) -> Copies:
        # Most wide tables show within a few columns that no two rows are equal.
        for columns in [slice(4), slice(None)] if self.width > 16 else [slice(None)]:
            hashes = self._hashes(columns)
            if changes(np.sort(hashes)).all():
                return Copies.none(len(self))
        copies = _copies_by_hash(hashes)
        later = np.flatnonzero(copies.first.take(copies.of_row) != np.arange(len(self)))
        for part in slices(len(later), CACHE_CELLS // self.width):
            firsts = copies.first.take(copies.of_row.take(later[part]))
            if not np.array_equal(self._bits(later[part]), self._bits(firsts)):
                return Copies.of_keys(self._bits(slice(None)))  # Two different rows share a hash.
        return copies

    def _bits(self, rows: Ints | slice, columns: slice = slice(None)) -> Ints:
        numbers = take_rows(self.numbers, rows)[:, columns] + 0.0  # Turns −0 into 0.
        if self.codes.size:
            # NaN where a category is missing.
            gaps = take_rows(self.one_hot_values, rows)[:, columns] * 0
            numbers = np.hstack([numbers, take_rows(self.codes, rows)[:, columns] + gaps])
        return numbers.view(np.uint64)

    def _hashes(self, columns: slice) -> Ints:
        hashes = np.empty(len(self), np.uint64)
        width = self._bits(slice(0), columns).shape[1]

        def fill(part: slice) -> None:
            hashes[part] = row_hashes(self._bits(part, columns))

        each_strip(fill, len(self), width)
        return hashes


def _copies_by_hash(hashes: Ints) -> Copies:
    order = hashes.argsort()
    starts = np.flatnonzero(changes(hashes.take(order)))
    leader = np.empty(len(hashes), np.intp)
    leader[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(hashes)))
    leads = leader == np.arange(len(hashes))
    return Copies(np.flatnonzero(leads), (leads.cumsum() - 1).take(leader))


def norms(matrix: Floats, norm: float) -> Floats:
    """The 1-, 2- or infinity-norm of each row."""
    if norm == 2:
        lengths: Floats = np.sqrt(reduce_rows(np.add, np.square(matrix)))
        return lengths
    return reduce_rows(np.add if norm == 1 else np.maximum, np.abs(matrix))


def powered(differences: Floats, norm: float) -> Floats:
    """Each difference's term in that norm, in place: its square or its size."""
    terms: Floats = (np.square if norm == 2 else np.abs)(differences, out=differences)
    return terms
