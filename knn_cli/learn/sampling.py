"""Seeded choices of rows that do not depend on the order of the rows or the columns."""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Floats, Ints, scrambled


def fingerprints(column: Floats) -> Ints:
    return scrambled((column.astype(np.float64) + 0.0).view(np.uint64))


def content_order(columns: Sequence[Floats]) -> Ints:
    """An order of the rows that only their contents decide."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        prints = fingerprints(column)
        total += scrambled(prints + prints.sum())  # A column is known by its values, not its place.
    return total.argsort()


def permutation(count: int, seed: int) -> Ints:
    return scrambled(np.arange(count, dtype=np.uint64) + scrambled(np.array([seed]))).argsort()


def shuffled(columns: Sequence[Floats], seed: int) -> Ints:
    """The rows in a random order that the seed and their contents decide."""
    return content_order(columns).take(permutation(len(columns[0]), seed))
