"""Array types, and small NumPy helpers that every layer of the package uses."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# These types say what an array holds, but not its width in bits, which its maker chooses.
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool]
# An array of any type. A target, for example, holds either class codes or amounts.
type Array = NDArray[Any]

# Two distances or votes are equal when they differ by at most this fraction of their size.
TOLERANCE = 1e-9

# How many cells to process in one NumPy call: enough to hide Python's overhead, yet few enough to
# stay in the CPU's cache.
CACHE_CELLS = 1 << 16

# Below this many columns a loop over the columns beats NumPy's reduction along short rows.
MIN_COLUMNS_TO_REDUCE = 8


def slices(count: int, size: int) -> Iterator[slice]:
    """Split `range(count)` into consecutive slices of `size` items. The last may be shorter."""
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def slices_by_load(loads: Ints, max_load: int) -> list[slice]:
    """Split items into consecutive slices whose loads each add up to about `max_load`.

    `loads` gives each item's cost, such as its number of words. An item is never split, so a slice
    that holds a very heavy one exceeds the limit.
    """
    starts = np.flatnonzero(changes(loads.cumsum() // max_load)).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, len(loads)])]


def offsets_of(counts: Ints) -> Ints:
    """Return where each run of the given lengths starts, and then where the last one ends.

    For example, the counts [2, 0, 3] give [0, 2, 2, 5].
    """
    offsets = np.zeros(len(counts) + 1, np.intp)
    counts.cumsum(out=offsets[1:])
    return offsets


def runs(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Expand the ranges [start, start + count) into two arrays: (range index, position).

    For example, starts [10, 20] and counts [2, 1] give ([0, 0, 1], [10, 11, 20]).
    """
    run = np.arange(len(counts)).repeat(counts)
    return run, np.arange(len(run)) + (starts - offsets_of(counts)[:-1]).take(run)


def positions_in_runs(starts: Ints, counts: Ints) -> Ints:
    """Return only the positions that `runs` would, which is quicker."""
    positions: Ints = (starts - offsets_of(counts)[:-1]).repeat(counts)
    positions += np.arange(len(positions))
    return positions


def quick_take(values: Array, positions: Ints) -> Array:
    """Return `values[positions]` for positions that are known to be in range.

    NumPy takes them about twice as fast if it may wrap around, and need not check for an error.
    """
    return values.take(positions, mode="wrap")


def ranks_within(keys: Ints) -> Ints:
    """Number each key from 0 among the keys equal to it: [3, 3, 5] gives [0, 1, 0].

    The keys must be sorted and non-negative.
    """
    ranks: Ints = np.arange(len(keys)) - offsets_of(np.bincount(keys)).take(keys)
    return ranks


def code_counts(codes: Ints, n_codes: int) -> Ints:
    """Return how often each code from 0 to `n_codes - 1` occurs. Gaps (−1) are not counted."""
    counts = np.zeros(n_codes + 1, np.intp)
    # Counting in slices avoids copying the whole of a long array.
    for part in slices(len(codes), max(4 * CACHE_CELLS, n_codes)):
        counts += np.bincount(codes[part] + 1, minlength=n_codes + 1)
    return counts[1:]


def positions_by_key(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each distinct key, in ascending order, with the positions that hold it.

    The keys must be non-negative. Each costs a pass over the array, so they should be few.
    """
    for key in np.flatnonzero(np.bincount(keys)).tolist():
        yield key, np.flatnonzero(keys == key)


def row_keys(flags: Bools) -> NDArray[np.void]:
    """Pack each row of a boolean matrix into one value, so that `np.unique` can compare rows."""
    packed = np.packbits(flags, axis=1)
    return packed.view(f"V{packed.shape[1]}").ravel()


def changes(values: Array) -> Bools:
    """Return a mask of the values that differ from the one before. The first is always True."""
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def stable_order(keys: Ints) -> Ints:
    """Return a stable argsort of non-negative integers.

    NumPy's `sort` is several times faster than its `argsort`, so this packs each index into the low
    bits of its key, and sorts those values.
    """
    bits = len(keys).bit_length()
    if not len(keys) or int(keys.max()).bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    packed: Ints = (keys.astype(np.int64, copy=False) << bits) | np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def first_and_inverse(numbers: Floats) -> tuple[Ints, Ints]:
    """Return the `index` and the `inverse` of `np.unique`, quickly for small whole numbers."""
    if len(numbers) > CACHE_CELLS and 0 <= numbers.min() <= numbers.max() < CACHE_CELLS:
        codes = numbers.astype(np.intp)
        if (codes == numbers).all():
            first = np.full(codes.max() + 1, len(codes))
            np.minimum.at(first, codes, np.arange(len(codes)))
            is_used = first < len(codes)
            return first[is_used], (is_used.cumsum() - 1).take(codes)
    _, first, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return first, inverse


def unique_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return `np.unique(keys, return_inverse=True)` for non-negative keys, but faster."""
    order = stable_order(keys)
    ordered = keys.take(order)
    is_new = changes(ordered)
    inverse = np.empty(len(keys), np.intp)
    inverse[order] = is_new.cumsum() - 1
    return ordered[is_new], inverse


def sum_by(keys: Ints, n_keys: int, *values: Array) -> tuple[Array, ...]:
    """Sum each array of `values` by key, and return (distinct keys, sums, more sums, ...).

    The keys lie in `range(n_keys)`, and come back in ascending order. A key is left out unless
    its sum in the first array is above 0.
    """
    bins, distinct = keys, None
    # If few of the possible keys occur, renumber them to avoid a long and mostly empty array.
    # Values are added in their given order either way, so the rounding is the same.
    if n_keys > 8 * len(keys):
        distinct, bins = unique_keys(keys)
    sums = [np.bincount(bins, weights) for weights in values]
    used = (sums[0] > 0).nonzero()[0]
    used_keys = used if distinct is None else distinct.take(used)
    return used_keys, *(totals.take(used) for totals in sums)


def scrambled(bits: Ints) -> Ints:
    """Hash 64-bit integers with SplitMix64, alike on every machine and NumPy version."""
    mixed = bits.astype(np.uint64, copy=False) + np.uint64(0x9E3779B97F4A7C15)
    shifted = np.empty_like(mixed)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= np.right_shift(mixed, np.uint64(shift), out=shifted)
        mixed *= np.uint64(factor)
    mixed ^= np.right_shift(mixed, np.uint64(31), out=shifted)
    return mixed


def row_hashes(bits: Ints) -> Ints:
    """Return a hash of each row of a uint64 matrix. The matrix is overwritten."""
    # Floats that are whole numbers differ only in their top bits, so mix those into the low ones.
    bits ^= bits >> np.uint64(31)
    hashes: Ints = bits @ np.full(bits.shape[1], 0x9E3779B97F4A7C15, np.uint64).cumprod()
    return hashes


def reduce_rows(operation: np.ufunc, matrix: Floats) -> Floats:
    """Reduce each row of a C-ordered matrix to one number, such as its sum or its maximum.

    A row's result, rounding included, does not depend on the other rows in the matrix.
    """
    if not 0 < matrix.shape[1] < MIN_COLUMNS_TO_REDUCE:
        reduced: Floats = operation.reduce(matrix, axis=1, initial=0)
        return reduced
    reduced = matrix[:, 0].copy()
    for column in range(1, matrix.shape[1]):
        operation(reduced, matrix[:, column], out=reduced)
    return reduced


def spaced(count: int, max_positions: int) -> Ints:
    """Return up to `max_positions` positions that are spread evenly over `range(count)`."""
    n_positions = min(count, max_positions)
    return (np.arange(n_positions) * count + count // 2) // max(n_positions, 1)


def column_medians(sample: Floats) -> Floats:
    """Return each column's median, taking the upper of two middle values.

    `np.median` is avoided because it imports `numpy.ma`, which takes far longer than this.
    """
    middle: Floats = np.sort(sample, axis=0)[len(sample) // 2]
    return middle
