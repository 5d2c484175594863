"""Dividing rows between training and testing.

An `order` lists every row once: shuffled, by time, or as in the file. `classes`, `groups` and
`repeats` each give every row a code. Rows with equal `repeats` are one observation.
"""

import heapq

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, stable_order
from knn_cli.learn.sampling import permutation


def _by_class(order: Ints, classes: Ints | None) -> Ints:
    """Return the order sorted by class, keeping the order within each class."""
    return order if classes is None else order.take(stable_order(classes.take(order)))


def _groups_in(order: Ints, groups: Ints) -> Ints:
    """Return the groups in the order in which they first appear."""
    distinct, first = np.unique(groups.take(order), return_index=True)
    return distinct.take(first.argsort())


def first_of_each_observation(order: Ints, repeats: Ints) -> Ints:
    """Return the rows of `order` that are the first of their observation, in that order."""
    return order.take(np.sort(np.unique(repeats.take(order), return_index=True)[1]))


def dealt_folds(order: Ints, n_folds: int, classes: Ints | None) -> Ints:
    """Return each row's fold, dealing the rows out in turn like cards.

    The rows are dealt class by class, so that each fold gets its share of every class.
    """
    folds = np.empty(len(order), np.intp)
    folds[_by_class(order, classes)] = np.arange(len(order)) % n_folds
    return folds


def repeat_folds(order: Ints, n_folds: int, repeats: Ints, classes: Ints | None) -> Ints:
    """Return each row's fold, dealing out whole observations as `dealt_folds` deals rows."""
    first = first_of_each_observation(order, repeats)
    first_classes = None if classes is None else classes.take(first)
    folds = np.empty(len(first), np.intp)
    folds[repeats.take(first)] = dealt_folds(np.arange(len(first)), n_folds, first_classes)
    return folds.take(repeats)


def held_together(groups: Ints | None, others: Ints | None) -> Ints | None:
    """Merge two groupings, so that rows that share a group in either one share a merged group.

    For example, if rows 0 and 1 share a group in the first, and rows 1 and 2 in the second, then
    all three are held together. A grouping that is None is ignored.
    """
    if groups is None or others is None:
        return others if groups is None else groups
    while True:
        merged = groups
        for keys in others, groups:
            lowest = np.full(keys.max() + 1, groups.max())
            np.minimum.at(lowest, keys, merged)
            merged = lowest.take(keys)
        if np.array_equal(merged, groups):
            return groups
        groups = merged


def group_folds(order: Ints, n_folds: int, groups: Ints, classes: Ints | None) -> Ints:
    """Return each row's fold, keeping every group whole.

    Within each class, the groups go from the largest down, each to the fold that has the fewest
    rows of that class so far. A group with several classes counts as one of them.
    """
    sizes = np.bincount(groups)
    sequence = _groups_in(order, groups)
    sequence = sequence.take(stable_order(sizes.max() - sizes.take(sequence)))
    group_class = np.zeros(len(sizes), np.intp)
    if classes is not None:
        group_class[groups.take(order)] = classes.take(order)
    group_fold, totals = np.zeros(len(sizes), np.intp), [0] * n_folds
    # The heap holds each fold's (rows of the current class, rows in all, fold).
    heap: list[tuple[int, int, int]] = []
    current_class = -1
    for group in _by_class(sequence, group_class).tolist():
        if group_class[group] != current_class:
            current_class, heap = (
                group_class[group],
                sorted((0, n, f) for f, n in enumerate(totals)),
            )
        n_of_class, _, fold = heap[0]
        group_fold[group] = fold
        totals[fold] += int(sizes[group])
        heapq.heapreplace(heap, (n_of_class + int(sizes[group]), totals[fold], fold))
    return group_fold.take(groups)


def first_times(times: Floats, repeats: Ints | None) -> Floats:
    """Return, for each row, the earliest time at which its observation appears."""
    if repeats is None:
        return times
    earliest: Floats = np.full(repeats.max() + 1, np.inf)
    np.minimum.at(earliest, repeats, times)
    by_row: Floats = earliest.take(repeats)
    return by_row


def along_time(order: Ints, times: Floats, groups: Ints | None) -> tuple[Ints, Ints]:
    """Return the rows from earliest to latest, and codes for the rows that must stay together.

    Those codes are the `groups` if there are any. Otherwise rows with the same time stay together.
    """
    moments = np.unique(times, return_inverse=True)[1]
    return order.take(stable_order(moments.take(order))), moments if groups is None else groups


def ordered_blocks(order: Ints, n_blocks: int, groups: Ints | None) -> Ints:
    """Return each row's block, cutting the order into blocks of equally many groups, or rows.

    The first block also takes any remainder.
    """
    if groups is None:
        groups = np.arange(len(order))
    sequence = _groups_in(order, groups)
    rank = np.zeros(groups.max() + 1, np.intp)
    rank[sequence] = np.arange(len(sequence))
    place = rank.take(groups)
    count = int(place.max()) + 1
    blocks: Ints = np.maximum(n_blocks - 1 - (count - 1 - place) // (count // n_blocks), 0)
    return blocks


def test_rows(order: Ints, n_test: int, classes: Ints | None) -> Bools:
    """Return a mask of `n_test` test rows, taken from the start of the order.

    With `classes`, the split is stratified: each class gives its share of the test rows.
    """
    is_test = np.zeros(len(order), bool)
    if classes is None:
        is_test[order[:n_test]] = True
        return is_test
    sizes = np.bincount(classes)
    exact = sizes * n_test / len(order)
    quotas = exact.astype(np.intp)
    # The test rows that rounding down left over go to the classes with the largest remainders. But
    # a class keeps its last row for training if another class can give one.
    priority = np.where(quotas < sizes, exact - quotas - (quotas + 1 == sizes), -2)
    quotas[np.argsort(-priority, kind="stable")[: n_test - quotas.sum()]] += 1
    by_class = _by_class(order, classes)
    rank = np.arange(len(order)) - offsets_of(sizes)[:-1].repeat(sizes)
    is_test[by_class[rank < quotas.repeat(sizes)]] = True
    return is_test


def test_groups(order: Ints, n_test: int, groups: Ints, seed: int | None) -> Bools:
    """Return a mask of about `n_test` test rows, made of whole groups.

    The groups come from the start of the order, or at random if there is a seed. Training and
    testing each get at least one group.
    """
    sequence = _groups_in(order, groups)
    # In shuffled rows, large groups tend to appear first, so shuffle the groups themselves.
    if seed is not None:
        sequence = sequence.take(permutation(len(sequence), seed))
    sizes = np.bincount(groups)
    n_groups = int(np.abs(sizes.take(sequence).cumsum()[:-1] - n_test).argmin()) + 1
    is_test = np.zeros(len(sizes), bool)
    is_test[sequence[:n_groups]] = True
    return is_test.take(groups)


def test_observations(
    order: Ints, n_test: int, repeats: Ints, classes: Ints | None, seed: int
) -> Bools:
    """Return a mask like that of `test_rows`, but with each observation's repeats on one side."""
    sequence = _groups_in(order, repeats)
    place = np.empty(len(sequence), np.intp)
    # Shuffle the observations themselves, or those with the most repeats would tend to come first.
    place[sequence] = permutation(len(sequence), seed)
    is_test = test_rows(stable_order(place.take(repeats)), n_test, classes)
    # An observation that the split cut through goes to the side that has most of its rows.
    mostly_test: Bools = 2 * np.bincount(repeats, is_test) > np.bincount(repeats)
    return mostly_test.take(repeats) if mostly_test.any() else is_test
