"""Dividing rows between training and testing."""

import heapq

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, stable_order
from knn_cli.learn.sampling import permutation


def _by_class(order: Ints, classes: Ints | None) -> Ints:
    return order if classes is None else order.take(stable_order(classes.take(order)))


def _groups_in(order: Ints, groups: Ints) -> Ints:
    """The groups, in the order in which they first appear."""
    found, first = np.unique(groups.take(order), return_index=True)
    return found.take(first.argsort())


def first_of_each(order: Ints, repeats: Ints) -> Ints:
    """The rows of the order that are the first of their record."""
    return order.take(np.sort(np.unique(repeats.take(order), return_index=True)[1]))


def dealt_folds(order: Ints, n_folds: int, classes: Ints | None) -> Ints:
    """Each row's fold. Rows go to the folds in turn, class by class, so each gets its share."""
    folds = np.empty(len(order), np.intp)
    folds[_by_class(order, classes)] = np.arange(len(order)) % n_folds
    return folds


def repeat_folds(order: Ints, n_folds: int, repeats: Ints, classes: Ints | None) -> Ints:
    """As `dealt_folds`, with each record dealt once and its repeats following it."""
    first = first_of_each(order, repeats)
    own_classes = None if classes is None else classes.take(first)
    folds = np.empty(len(first), np.intp)
    folds[repeats.take(first)] = dealt_folds(np.arange(len(first)), n_folds, own_classes)
    return folds.take(repeats)


def held_together(groups: Ints | None, others: Ints | None) -> Ints | None:
    """Groups that keep together the rows that either of these does."""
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
    """Each row's fold, with whole groups going to the fold that has fewest rows of their class."""
    sizes = np.bincount(groups)
    sequence = _groups_in(order, groups)
    sequence = sequence.take(stable_order(sizes.max() - sizes.take(sequence)))
    class_of = np.zeros(len(sizes), np.intp)
    if classes is not None:
        class_of[groups.take(order)] = classes.take(order)
    fold_of, totals = np.zeros(len(sizes), np.intp), [0] * n_folds
    heap: list[tuple[int, int, int]] = []
    current = -1
    for group in _by_class(sequence, class_of).tolist():
        if class_of[group] != current:
            current, heap = class_of[group], sorted((0, n, f) for f, n in enumerate(totals))
        held, _, fold = heap[0]
        fold_of[group] = fold
        totals[fold] += int(sizes[group])
        heapq.heapreplace(heap, (held + int(sizes[group]), totals[fold], fold))
    return fold_of.take(groups)


def first_times(times: Floats, repeats: Ints | None) -> Floats:
    """Give each row the time at which its record first appeared."""
    if repeats is None:
        return times
    earliest = np.full(repeats.max() + 1, np.inf)
    np.minimum.at(earliest, repeats, times)
    return earliest.take(repeats)


def along_time(order: Ints, times: Floats, groups: Ints | None) -> tuple[Ints, Ints]:
    """The rows from the earliest on, and those that stay together: a group's, or one time's."""
    moments = np.unique(times, return_inverse=True)[1]
    return order.take(stable_order(moments.take(order))), moments if groups is None else groups


def ordered_blocks(order: Ints, n_blocks: int, groups: Ints | None) -> Ints:
    """Each row's block, going along the order. The first block takes what is left over."""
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
    """The first `n_test` rows of the order, or of each class its share of them."""
    is_test = np.zeros(len(order), bool)
    if classes is None:
        is_test[order[:n_test]] = True
        return is_test
    sizes = np.bincount(classes)
    exact = sizes * n_test / len(order)
    quotas = exact.astype(np.intp)
    # What is left goes by largest remainder, but a class's last row is kept for training if it can.
    claims = np.where(quotas < sizes, exact - quotas - (quotas + 1 == sizes), -2)
    quotas[np.argsort(-claims, kind="stable")[: n_test - quotas.sum()]] += 1
    by_class = _by_class(order, classes)
    rank = np.arange(len(order)) - offsets_of(sizes)[:-1].repeat(sizes)
    is_test[by_class[rank < quotas.repeat(sizes)]] = True
    return is_test


def test_groups(order: Ints, n_test: int, groups: Ints, seed: int | None) -> Bools:
    """Whole groups from the start of the order, as near `n_test` rows as leaves each side one."""
    sequence = _groups_in(order, groups)
    if seed is not None:  # Large groups tend to appear first, so the groups are shuffled again.
        sequence = sequence.take(permutation(len(sequence), seed))
    sizes = np.bincount(groups)
    n_groups = int(np.abs(sizes.take(sequence).cumsum()[:-1] - n_test).argmin()) + 1
    is_test = np.zeros(len(sizes), bool)
    is_test[sequence[:n_groups]] = True
    return is_test.take(groups)


def test_records(order: Ints, n_test: int, repeats: Ints, classes: Ints | None, seed: int) -> Bools:
    """As `test_rows`, as nearly as keeping each record's repeats on one side allows."""
    sequence = _groups_in(order, repeats)
    place = np.empty(len(sequence), np.intp)
    place[sequence] = permutation(len(sequence), seed)  # Or the most repeated would come first.
    is_test = test_rows(stable_order(place.take(repeats)), n_test, classes)
    mostly_test: Bools = 2 * np.bincount(repeats, is_test) > np.bincount(repeats)
    return mostly_test.take(repeats) if mostly_test.any() else is_test
