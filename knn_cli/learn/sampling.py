"""Seeded choices of rows that do not depend on the order of the rows or the columns."""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Floats, Ints, scrambled, slices


def hashes_of(column: Floats) -> Ints:
    return scrambled((column.astype(np.float64) + 0.0).view(np.uint64))


def content_order(columns: Sequence[Floats]) -> Ints:
    """An order of the rows that only their contents decide."""
    total, hashes = np.zeros((2, len(columns[0])), np.uint64)
    parts = list(slices(len(total), CACHE_CELLS))
    for column in columns:
        for part in parts:
            hashes[part] = hashes_of(column[part])
        identity = hashes.sum()  # Tells columns apart by their values, not their order.
        for part in parts:
            total[part] += scrambled(hashes[part] + identity)
    return total.argsort()


def permutation(count: int, seed: int) -> Ints:
    return scrambled(np.arange(count, dtype=np.uint64) + scrambled(np.array([seed]))).argsort()


def shuffled(columns: Sequence[Floats], seed: int) -> Ints:
    """The rows in a random order that the seed and their contents decide."""
    return content_order(columns).take(permutation(len(columns[0]), seed))
