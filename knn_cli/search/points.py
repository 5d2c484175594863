"""Rows as the search sees them, and how to find the copies among them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from knn_cli.arrays import (
    CACHE_CELLS,
    Array,
    Floats,
    Ints,
    changes,
    offsets_of,
    reduce_rows,
    row_hashes,
    slices,
    stable_order,
    unique_keys,
)
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import each_strip
from knn_cli.search.words import Words, cosine_distances

# The code of a category value that no training row has.
UNSEEN = -1


@plain_data
class Copies:
    """A mapping between rows and distinct rows, where equal rows share one distinct row.

    Distinct rows are numbered in order of first appearance. For the rows A, B, A, C,
    `first` is [0, 1, 3] and `of_row` is [0, 1, 0, 2].
    """

    first: Ints  # (n_distinct,) the row at which each distinct row first appears
    of_row: Ints  # (n_rows,) the number of each row's distinct row

    @classmethod
    def none(cls, n_rows: int) -> Self:
        """Return the mapping for rows that are all different."""
        all_rows = np.arange(n_rows)
        return cls(all_rows, all_rows)

    @classmethod
    def of_keys(cls, keys: Ints) -> Self:
        """Return the mapping in which rows with equal keys are copies. `keys` may be a matrix."""
        _, first, place = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        order = first.argsort()
        return cls(first[order], order.argsort()[place.ravel()])

    @classmethod
    def of_columns(cls, columns: Sequence[Ints]) -> Self:
        """Return the mapping in which rows are copies if all their codes agree. −1 is a code."""
        keys: Ints = np.zeros(len(columns[0]), np.intp)
        for codes in columns:
            _, keys = unique_keys(keys * (int(codes.max(initial=0)) + 2) + codes + 1)
        return cls.of_keys(keys)

    @property
    def any(self) -> bool:
        return len(self.first) < len(self.of_row)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.of_row)

    @cached_property
    def members(self) -> tuple[Ints, Ints]:
        """Return (offsets, rows). Distinct row i's copies are `rows[offsets[i]:offsets[i+1]]`."""
        return offsets_of(self.counts), stable_order(self.of_row)


class Rows(Protocol):
    """The operations that the search needs from a collection of rows."""

    @property
    def condition_values(self) -> Floats | None: ...
    def __len__(self) -> int: ...
    def take(self, rows: Ints | slice) -> Self: ...
    def copies(self) -> Copies: ...


def take_rows(matrix: Array, rows: Ints | slice) -> Array:
    if isinstance(rows, slice) or not matrix.flags.c_contiguous:
        return matrix[rows]  # `take` would first copy the whole of a broadcast matrix.
    return matrix.take(rows, axis=0)


@plain_data
class Points:
    """Rows of numbers, categories and texts.

    A category is held as a code, but it behaves as if it were one-hot encoded: it has one dimension
    for each value, and all are 0 except that of the row's value. That one holds the row's *one-hot
    value*, which is the column's weight.

    Two texts with no word in common are as far apart as two different categories. Otherwise they
    add a share of that mismatch: 1 − cos, where cos is their cosine similarity.
    """

    numbers: Floats  # (n, n_numbers) float64 in C order, unscaled
    codes: Ints  # (n, n_categories)
    one_hot_values: Floats  # (n, n_categories); 0 for an unseen value
    texts: tuple[Words, ...] = ()
    # (n, any width) values that the vote needs and the search ignores. They must be equal in rows
    # that are copies.
    carried: Floats | None = None
    # (n, n_conditions) each row's numbers for `Geometry.conditions`, if there are any
    condition_values: Floats | None = None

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
        """Return how many numbers and categories a row has."""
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
            None if self.condition_values is None else take_rows(self.condition_values, rows),
        )

    def text_differences(self, query: Ints, rows: Self, row: Ints, p: float) -> Floats:
        """Return the difference that each text column makes in each pair, as (n_pairs, n_texts).

        The caller must count each difference twice in its p-norm, because a mismatch of categories
        differs in two one-hot dimensions.
        """
        differences = np.empty((len(query), len(self.texts)))
        for column, (query_text, row_text) in enumerate(zip(self.texts, rows.texts)):
            share = cosine_distances(query_text, query, row_text, row)
            if p != math.inf:
                share **= 1 / p
            differences[:, column] = np.sqrt(query_text.norm[query] * row_text.norm[row]) * share
        return differences

    @property
    def words_per_row(self) -> int:
        return sum(len(text.word) for text in self.texts) // max(len(self), 1)

    def one_hot(self, columns: Ints, sizes: Ints) -> Floats:
        """Return the given categories one-hot encoded, as (n, sum of `sizes`).

        An unseen value is 0 in all of its category's dimensions.
        """
        starts = offsets_of(sizes)
        one_hot = np.zeros((len(self), starts[-1]))
        codes = self.codes[:, columns]
        one_hot_values = self.one_hot_values[:, columns] * (codes != UNSEEN)
        np.put_along_axis(one_hot, np.maximum(codes, 0) + starts[:-1], one_hot_values, axis=1)
        return one_hot

    def copies(self) -> Copies:
        """Return which rows are equal, both in their features and in any conditions' numbers."""
        keys = []
        if self.condition_values is not None:
            numbers = np.hstack([self.condition_values, self.numbers])
            return replace(self, numbers=numbers, condition_values=None).copies()
        if self.width:
            copies = self._copies_without_texts()
            if not self.texts or not copies.any:
                return copies
            keys.append(copies.of_row)
        keys += [text.identities() for text in self.texts]
        return Copies.of_keys(keys[0] if len(keys) == 1 else np.column_stack(keys))

    def _copies_without_texts(self) -> Copies:
        # In most wide tables the first few columns already prove that no two rows are equal, so
        # those are hashed first.
        for columns in [slice(4), slice(None)] if self.width > 16 else [slice(None)]:
            hashes = self._hashes(columns)
            if changes(np.sort(hashes)).all():
                return Copies.none(len(self))
        copies = _copies_by_hash(hashes)
        # Check each supposed copy against its first row, since different rows can share a hash.
        supposed_copies = np.flatnonzero(copies.first.take(copies.of_row) != np.arange(len(self)))
        for chunk in slices(len(supposed_copies), CACHE_CELLS // self.width):
            first_rows = copies.first.take(copies.of_row.take(supposed_copies[chunk]))
            if not np.array_equal(self._bits(supposed_copies[chunk]), self._bits(first_rows)):
                return Copies.of_keys(self._bits(slice(None)))
        return copies

    def _bits(self, rows: Ints | slice, columns: slice = slice(None)) -> Ints:
        """Return the rows' numbers and codes as 64-bit patterns, which are equal in equal rows."""
        # Adding 0 turns −0 into 0, whose bits differ.
        numbers = take_rows(self.numbers, rows)[:, columns] + 0.0
        if self.codes.size:
            # This is NaN for a gap and 0 elsewhere. Adding it to the codes keeps a gap apart from
            # an unseen value, which has the same code.
            gaps = take_rows(self.one_hot_values, rows)[:, columns] * 0
            numbers = np.hstack([numbers, take_rows(self.codes, rows)[:, columns] + gaps])
        return numbers.view(np.uint64)

    def _hashes(self, columns: slice) -> Ints:
        hashes = np.empty(len(self), np.uint64)
        width = self._bits(slice(0), columns).shape[1]

        def fill(strip: slice) -> None:
            hashes[strip] = row_hashes(self._bits(strip, columns))

        each_strip(fill, len(self), width)
        return hashes


def _copies_by_hash(hashes: Ints) -> Copies:
    order = hashes.argsort()
    starts = np.flatnonzero(changes(hashes.take(order)))
    first_row = np.empty(len(hashes), np.intp)
    first_row[order] = np.minimum.reduceat(order, starts).repeat(
        np.diff(starts, append=len(hashes))
    )
    is_first = first_row == np.arange(len(hashes))
    return Copies(np.flatnonzero(is_first), (is_first.cumsum() - 1).take(first_row))


def norms(matrix: Floats, norm: float) -> Floats:
    """Return the 1-, 2- or infinity-norm of each row."""
    if norm == 2:
        lengths: Floats = np.sqrt(reduce_rows(np.add, np.square(matrix)))
        return lengths
    return reduce_rows(np.add if norm == 1 else np.maximum, np.abs(matrix))


def powered(differences: Floats, norm: float) -> Floats:
    """Square the differences for the 2-norm, or else take their absolute values, in place."""
    terms: Floats = (np.square if norm == 2 else np.abs)(differences, out=differences)
    return terms
