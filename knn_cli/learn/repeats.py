"""Telling observations that were entered twice from rows that are equal by chance.

An observation is a row's features and its target together. If a held-out row's repeat stays in
training, the row is predicted from itself, so repeats must be held out together. Rows that are
equal by chance, as they are in a table of three yes/no columns, are separate observations. A new
row would meet such equal rows too, so they go on voting.

The two are told apart by the observations whose values are too rare to coincide by chance. If far
more of those occur twice than chance would explain, the file has repeats.
"""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Array, Floats, Ints, changes, ranks_within, scrambled, stable_order
from knn_cli.learn.sampling import hashes_of

# An observation is rare if the number of other rows expected to equal it by chance is below the
# first number. It is common if that number is at least the second.
_RARE, _COMMON = 0.1, 0.5
# The file has repeats if rare observations recur this many times as often as chance would explain.
# The first factor is large because correlated columns make equal rows more common than estimated.
# The second is enough if the observations' counts could not have come from a random sample.
_SURE_EXCESS, _LIKELY_EXCESS = 20, 3
# `_SURE_EXCESS` applies only if rare observations make up this share of the rows. In a table of
# mostly common ones, the rare ones are odd cases, such as the members of one large family.
_MIN_RARE_SHARE = 0.4
# Nor does `_SURE_EXCESS` apply if the mean count is above this. Such a table holds a few things
# that truly recur, such as products.
_MAX_MEAN_COUNT = 10
# This many repeated observations, or fewer, prove nothing and change no score.
_FEW_REPEATS = 3


def find_repeats(columns: Sequence[Array], has_fine_columns: bool) -> Ints | None:
    """Return a code for each row, equal for the repeats of one observation, or else None.

    Equal cells must be given as equal numbers. `has_fine_columns` says whether the columns are
    detailed enough for rarity to be evidence. A lone column of messages or towns is not: it has
    equal rows, with equal labels, just because some values are popular.
    """
    if not _may_have_equal_rows(columns):
        return None
    hashes = np.zeros(len(columns[0]), np.uint64)
    for place, column in enumerate(columns):
        hashes += _cell_hashes(column, place)
    hashes, first, observation, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if np.count_nonzero(counts > 1) <= _FEW_REPEATS:
        return None
    by_chance = _equal_rows_by_chance([column.take(first) for column in columns], hashes, counts)
    if (size := _rows_per_observation(counts, by_chance, has_fine_columns)) is None:
        return None
    # Cut each set of equal rows into observations of `size` rows, and number those.
    order = stable_order(observation)
    ordered = observation.take(order)
    repeats = np.empty(len(observation), np.intp)
    repeats[order] = (ranks_within(ordered) % size.take(ordered) == 0).cumsum() - 1
    return repeats


def _rows_per_observation(counts: Ints, by_chance: Floats, has_fine_columns: bool) -> Ints | None:
    """Return, for each set of equal rows, how many of them make one observation.

    `counts` gives each set's size. Return None if every row is an observation of its own.
    """
    is_rare = by_chance < _RARE
    n_expected = max(float(by_chance[is_rare].sum()), 1e-9)
    excess = (np.count_nonzero(counts[is_rare] > 1) - _FEW_REPEATS) / n_expected
    is_sure = (
        has_fine_columns
        and excess > _SURE_EXCESS
        and counts[is_rare].sum() >= _MIN_RARE_SHARE * counts.sum()
        and counts.mean() <= _MAX_MEAN_COUNT
    )
    if not (is_sure or (excess > _LIKELY_EXCESS and _are_unlike_a_sample(counts))):
        return None
    if (n_times := int(np.gcd.reduce(counts))) > 1:  # The whole file was repeated.
        within = _rows_per_observation(counts // n_times, by_chance / n_times, has_fine_columns)
        return np.full(len(counts), n_times) if within is None else within * n_times
    # Some rows equal a common observation by chance, so its rows are not all repeats of one
    # another. They are cut into sets of the size that rare observations usually have.
    usual_count = int(np.bincount(counts[is_rare]).argmax())
    return np.where(by_chance / counts[is_rare].mean() < _COMMON, counts, usual_count)


def _cell_hashes(column: Array, place: int) -> Ints:
    return scrambled(hashes_of(column) + np.uint64(place))


def _may_have_equal_rows(columns: Sequence[Array]) -> bool:
    """Return False if a quick hash shows that no two rows are equal.

    Most tables show that within their first few columns.
    """
    hashes = np.zeros(len(columns[0]), np.uint64)
    for place, column in enumerate(columns):
        bits = (column + 0.0).view(np.uint64)
        hashes ^= bits
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= np.right_shift(hashes, np.uint64(32), out=bits)
        if place in (1, 7, len(columns) - 1) and changes(np.sort(hashes)).all():
            return False
    return True


def _equal_rows_by_chance(columns: Sequence[Array], hashes: Ints, counts: Ints) -> Floats:
    """Return how many other rows are expected to equal each distinct observation by chance.

    This is the largest of three estimates, each made from the other observations. The first takes
    the columns to be independent. The second starts from the rows that differ in just one column.
    The third is 1 for an observation that has such rows along two columns, since it lies in a
    crowded part of the table.
    """

    def other_rows_sharing(keys: Ints) -> Floats:
        place = np.unique(keys, return_inverse=True)[1]
        sharing: Floats = np.bincount(place, counts).take(place) - counts
        return sharing

    n_others = counts.sum() - counts
    if_independent = n_others.astype(float)
    from_near_rows, n_crowded_columns = np.zeros((2, len(counts)))
    for place, column in enumerate(columns):
        cells = _cell_hashes(column, place)
        share = other_rows_sharing(cells) / n_others
        # A row's hash is the sum of its cells' hashes, so this compares all the other columns.
        n_near = other_rows_sharing(hashes - cells)
        if_independent *= share
        from_near_rows = np.maximum(from_near_rows, n_near * share / np.maximum(1 - share, 1e-9))
        n_crowded_columns += (n_near > 0) & (share > 0)
    estimate: Floats = np.max([if_independent, from_near_rows, n_crowded_columns >= 2], axis=0)
    return estimate


def _are_unlike_a_sample(counts: Ints) -> bool:
    """Return whether, for some j, too many observations occur just j times for a random sample.

    In a sample from any population, the expected numbers f(j) of such observations satisfy j f(j)²
    ≤ (j + 1) f(j − 1) f(j + 1), by the Cauchy–Schwarz inequality. To allow for noise, each observed
    number is first moved two standard errors towards satisfying it.
    """
    observed = np.append(np.bincount(counts), 0)[1:]
    low, high = observed - 2 * np.sqrt(observed), observed + 2 * np.sqrt(observed) + 2
    j = np.arange(2, len(observed))
    return bool((j * np.maximum(low[1:-1], 0) ** 2 > (j + 1) * high[:-2] * high[2:]).any())
