"""Seeded choices of rows that do not depend on the order of the rows or the columns."""

import zlib
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Array, Floats, Ints, scrambled, slices


def hashes_of(column: Array) -> Ints:
    """Return a 64-bit hash of each cell. Adding 0.0 turns −0 into 0, so the two hash alike."""
    return scrambled(np.add(column, 0.0, dtype=np.float64).view(np.uint64))


def content_order(columns: Sequence[Array]) -> Ints:
    """Return an order of the rows that depends only on their contents."""
    total, hashes = np.zeros((2, len(columns[0])), np.uint64)
    parts = list(slices(len(total), CACHE_CELLS // 4))
    for column in columns:
        for part in parts:
            hashes[part] = hashes_of(column[part])
        # This tells the columns apart by their values, so that their order does not matter.
        column_hash = hashes.sum()
        for part in parts:
            total[part] += scrambled(hashes[part] + column_hash)
    return total.argsort()


def permutation(count: int, seed: int) -> Ints:
    """Return a shuffle of `range(count)` that is the same on every machine and NumPy version."""
    return scrambled(np.arange(count, dtype=np.uint64) + scrambled(np.array([seed]))).argsort()


def draws_for(order: Ints, seed: int, name: str) -> Floats:
    """Return a number from 0 to 1 for each row, from its place in `order`, the seed and a name."""
    start = scrambled(
        scrambled(np.array([seed])) + np.uint64(zlib.crc32(name.encode(errors="replace")))
    )
    draws = np.empty(len(order))
    draws[order] = (
        scrambled(np.arange(len(order), dtype=np.uint64) + start) >> np.uint64(11)
    ) / 2**53
    return draws


def shuffled(columns: Sequence[Array], seed: int) -> Ints:
    """Return the rows in a random order that depends only on the seed and their contents."""
    return content_order(columns).take(permutation(len(columns[0]), seed))
