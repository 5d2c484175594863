"""Array types, and the few operations on ragged arrays that every level needs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The names say what an array holds. Its width in bits is chosen where it is made.
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool]
# An array whose type depends on the job, as a target is class codes or amounts.
type Array = NDArray[Any]

# Two distances or votes are equal when they differ by at most this share of their size.
TOLERANCE = 1e-9

# Cells in one pass of elementwise work: enough to hide Python's overhead, few enough for the cache.
CACHE_CELLS = 1 << 16

# Below this many columns a loop over the columns beats NumPy's reduction along short rows.
_NARROW = 8


def slices(count: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def by_load(loads: Ints, most: int) -> list[slice]:
    """Runs of items whose loads add up to about `most`, or to one item's if that is more."""
    starts = np.flatnonzero(changes(loads.cumsum() // most)).tolist()
    return [slice(start, end) for start, end in pairwise([*starts, len(loads)])]


def offsets_of(counts: Ints) -> Ints:
    """Where each run of the given lengths starts, and where the last one ends."""
    offsets = np.zeros(len(counts) + 1, np.intp)
    counts.cumsum(out=offsets[1:])
    return offsets


def runs(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Every position in the runs [start, start + count), as (which run, position)."""
    run = np.arange(len(counts)).repeat(counts)
    return run, np.arange(len(run)) + (starts - offsets_of(counts)[:-1]).take(run)


def ranks_within(keys: Ints) -> Ints:
    """For sorted, non-negative keys: each one's place among its equals, from 0."""
    ranks: Ints = np.arange(len(keys)) - offsets_of(np.bincount(keys)).take(keys)
    return ranks


def code_counts(codes: Ints, n_codes: int) -> Ints:
    """How often each code from 0 occurs; −1 is not counted. A long array is not copied whole."""
    counts = np.zeros(n_codes + 1, np.intp)
    for part in slices(len(codes), max(4 * CACHE_CELLS, n_codes)):
        counts += np.bincount(codes[part] + 1, minlength=n_codes + 1)
    return counts[1:]


def by_value(keys: Ints) -> Iterator[tuple[int, Ints]]:
    """Each of a few distinct, non-negative keys in order, with the positions that hold it."""
    for key in np.flatnonzero(np.bincount(keys)).tolist():
        yield key, np.flatnonzero(keys == key)


def row_keys(flags: Bools) -> NDArray[np.void]:
    """One value for each row of a boolean matrix, equal for equal rows, for `np.unique`."""
    packed = np.packbits(flags, axis=1)
    return packed.view(f"V{packed.shape[1]}").ravel()


def changes(values: Array) -> Bools:
    """True wherever a value differs from the one before it."""
    changed = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def stable_order(keys: Ints) -> Ints:
    """A stable argsort of non-negative integers.

    NumPy sorts values several times faster than it sorts indices, so each index is packed into
    the low bits of its key.
    """
    bits = len(keys).bit_length()
    if not len(keys) or int(keys.max()).bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    packed: Ints = (keys.astype(np.int64, copy=False) << bits) | np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def unique_keys(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct non-negative keys in order, and each key's place among them."""
    order = stable_order(keys)
    ordered = keys.take(order)
    new = changes(ordered)
    place = np.empty(len(keys), np.intp)
    place[order] = new.cumsum() - 1
    return ordered[new], place


def sum_by(keys: Ints, n_keys: int, *values: Array) -> tuple[Array, ...]:
    """The keys whose first values sum to more than 0, in order, and each one's sums.

    Values are added in the order given, whichever way is taken.
    """
    places, distinct = keys, None
    if n_keys > 8 * len(keys):
        distinct, places = unique_keys(keys)
    sums = [np.bincount(places, each) for each in values]
    used = (sums[0] > 0).nonzero()[0]
    return used if distinct is None else distinct.take(used), *(each.take(used) for each in sums)


def scrambled(bits: Ints) -> Ints:
    """SplitMix64's mixing of 64-bit integers: the same on every machine and NumPy version."""
    mixed = bits.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def row_hashes(bits: Ints) -> Ints:
    """A hash of each row of a uint64 matrix, which is overwritten."""
    bits ^= bits >> np.uint64(31)  # Whole numbers differ only in their top bits.
    hashes: Ints = bits @ np.full(bits.shape[1], 0x9E3779B97F4A7C15, np.uint64).cumprod()
    return hashes


def reduce_rows(operation: np.ufunc, matrix: Floats) -> Floats:
    """Reduce each row of a C-ordered matrix, with rounding that no other row can change."""
    if not 0 < matrix.shape[1] < _NARROW:
        reduced: Floats = operation.reduce(matrix, axis=1, initial=0)
        return reduced
    reduced = matrix[:, 0].copy()
    for column in range(1, matrix.shape[1]):
        operation(reduced, matrix[:, column], out=reduced)
    return reduced


def spaced(count: int, most: int) -> Ints:
    """Up to `most` positions spread evenly over `count`."""
    most = min(count, most)
    return (np.arange(most) * count + count // 2) // max(most, 1)


def middle_of(sample: Floats) -> Floats:
    """A middle value of each column. `np.median` imports `numpy.ma`, which takes far longer."""
    middle: Floats = np.sort(sample, axis=0)[len(sample) // 2]
    return middle
