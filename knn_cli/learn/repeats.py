"""Telling records that were entered twice from rows that are equal by chance.

A record is a row's features and its target together. If a held-out row's repeat stays in training,
the row is predicted from itself, so repeats must be held out together. Rows that are equal by
chance, as they are in three yes/no columns, are different cases: a new row would meet such copies
too, so they go on voting.

The two are told apart by the records whose values are too rare to meet by chance. If far more of
those have copies than chance would give, the file has repeats.
"""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Floats, Ints, changes, ranks_within, scrambled, stable_order
from knn_cli.learn.sampling import hashes_of

# A record is rare if chance would give it fewer copies than the first, and common from the second.
_RARE, _COMMON = 0.1, 0.5
# The file has repeats if its rare records have this many times the copies that chance would give.
# The factor is large, since columns that move together make chance copies more common than our
# estimate. A smaller one is enough if the numbers of copies are not those of a random sample.
_SURE_EXCESS, _LIKELY_EXCESS = 20, 3
# In a table of mostly common records, the rare ones are odd cases, such as one large family.
_MIN_RARE_SHARE = 0.4
# So few repeats prove nothing, and change no score.
_FEW = 3
# A few records that each occur more often than this are cases that recur, such as products.
_MAX_MEAN_COPIES = 10


def find_repeats(columns: Sequence[Floats], has_fine_columns: bool) -> Ints | None:
    """A number for each row, equal for the repeats of one record; None if there are none.

    Equal cells must be equal numbers. Without `has_fine_columns`, rarity shows nothing: a lone
    column of messages or towns has copies, with equal labels, because some values are popular.
    """
    if not _may_have_copies(columns):
        return None
    hashes = np.zeros(len(columns[0]), np.uint64)
    for place, column in enumerate(columns):
        hashes += _cell_hashes(column, place)
    hashes, first, record, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if np.count_nonzero(counts > 1) <= _FEW:
        return None
    by_chance = _copies_by_chance([column.take(first) for column in columns], hashes, counts)
    if (size := _repeats_a_record(counts, by_chance, has_fine_columns)) is None:
        return None
    order = stable_order(record)
    ordered = record.take(order)
    repeats = np.empty(len(record), np.intp)
    repeats[order] = (ranks_within(ordered) % size.take(ordered) == 0).cumsum() - 1
    return repeats


def _repeats_a_record(counts: Ints, by_chance: Floats, has_fine_columns: bool) -> Ints | None:
    """For each distinct record, how many of its rows make one case; None if always one."""
    is_rare = by_chance < _RARE
    excess = (np.count_nonzero(counts[is_rare] > 1) - _FEW) / max(by_chance[is_rare].sum(), 1e-9)
    is_sure = (
        has_fine_columns
        and excess > _SURE_EXCESS
        and counts[is_rare].sum() >= _MIN_RARE_SHARE * counts.sum()
        and counts.mean() <= _MAX_MEAN_COPIES
    )
    if not (is_sure or (excess > _LIKELY_EXCESS and _are_unlike_a_sample(counts))):
        return None
    if (times := int(np.gcd.reduce(counts))) > 1:  # The whole file was repeated.
        within = _repeats_a_record(counts // times, by_chance / times, has_fine_columns)
        return np.full(len(counts), times) if within is None else within * times
    # A common record has chance copies too, so its rows go in sets of a rare record's usual size.
    usual = int(np.bincount(counts[is_rare]).argmax())
    return np.where(by_chance / counts[is_rare].mean() < _COMMON, counts, usual)


def _cell_hashes(column: Floats, place: int) -> Ints:
    return scrambled(hashes_of(column) + np.uint64(place))


def _may_have_copies(columns: Sequence[Floats]) -> bool:
    """Most tables show within a few columns, by a quick hash, that no two rows are equal."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for place, column in enumerate(columns):
        bits = (column + 0.0).view(np.uint64)
        hashes ^= bits
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= np.right_shift(hashes, np.uint64(32), out=bits)
        if place in (1, 7, len(columns) - 1) and changes(np.sort(hashes)).all():
            return False
    return True


def _copies_by_chance(columns: Sequence[Floats], hashes: Ints, counts: Ints) -> Floats:
    """How many copies chance would give each distinct record, judged by the other records.

    It is the largest of three estimates. The first takes the columns to be independent. The second
    starts from the rows that differ in just one column. The third is 1 for a record that has such
    rows along two columns, since it lies in a crowded part of the table.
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
        n_near = other_rows_sharing(hashes - cells)
        if_independent *= share
        from_near_rows = np.maximum(from_near_rows, n_near * share / np.maximum(1 - share, 1e-9))
        n_crowded_columns += (n_near > 0) & (share > 0)
    estimate: Floats = np.max([if_independent, from_near_rows, n_crowded_columns >= 2], axis=0)
    return estimate


def _are_unlike_a_sample(counts: Ints) -> bool:
    """Whether too many records occur just j times, for some j.

    In a sample from any population, the expected numbers f(j) of such records satisfy
    j f(j)² ≤ (j + 1) f(j − 1) f(j + 1), by the Cauchy–Schwarz inequality. Each observed number is
    moved two standard errors in favour of that.
    """
    observed = np.append(np.bincount(counts), 0)[1:]
    low, high = observed - 2 * np.sqrt(observed), observed + 2 * np.sqrt(observed) + 2
    j = np.arange(2, len(observed))
    return bool((j * np.maximum(low[1:-1], 0) ** 2 > (j + 1) * high[:-2] * high[2:]).any())
