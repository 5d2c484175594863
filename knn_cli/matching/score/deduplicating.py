"""Scoring pairs of records in one file, and joining them into groups of duplicates."""

from collections.abc import Mapping

import numpy as np

from knn_cli.arrays import Floats, Ints, unique_keys
from knn_cli.matching.score import candidates, fellegi_sunter
from knn_cli.matching.score.evidence import Pairs, Signs, logistic, weighed
from knn_cli.matching.score.missing_words import missing_word_signs
from knn_cli.matching.score.records import Records
from knn_cli.matching.score.relatives import without_relatives
from knn_cli.options import Search
from knn_cli.search.listing import Listing, Wanted

# A record is scored against this many of its nearest, down to this cosine.
_N_CANDIDATES, _MIN_COSINE = 20, 0.2
# The lists of candidates cannot hold every pair of a group that is larger than this. So for such
# groups, the mean over the pairs is scaled up.
_WELL_LISTED_SIZE = 22
# Pairs below this probability are left out of the linkage, which they would only slow down.
_NEGLIGIBLE = 0.02
# In estimating how common duplicates are, a pair counts as half of one at these log odds.
_SURE_LOG_ODDS = 2.0


def candidate_pairs(records: Records, search: Search) -> tuple[Pairs, Signs]:
    """Return each pair of records that might be duplicates once, with its signs."""
    usable, wanted = (
        candidates.searchable(records, np.arange(len(records))),
        Wanted(_N_CANDIDATES, 1 - _MIN_COSINE),
    )
    found = candidates.most_similar(records, usable, usable, wanted, search)
    keys = np.minimum(found.query, found.row) * len(records) + np.maximum(found.query, found.row)
    once = found.take(np.unique(keys, return_index=True)[1])
    left, right = np.minimum(once.query, once.row), np.maximum(once.query, once.row)
    pairs = Pairs(records, left, right, 1 - once.distance)
    signs = pairs.signs() | missing_word_signs(pairs) | _signs_from_lists(found, pairs)
    signs["Fellegi-Sunter"] = np.tanh(fellegi_sunter.log_odds(pairs) / 8)
    return pairs, signs


def _signs_from_lists(found: Listing, pairs: Pairs) -> Signs:
    """Describe where a pair stands in the lists of its two records.

    A record's duplicates tend to come first in its list, with a sharp drop in cosine after them.
    """
    lists = np.full((len(pairs.records), _N_CANDIDATES), _MIN_COSINE)
    lists[found.query, found.rank - 1] = 1 - found.distance
    drops = -np.diff(lists, append=lists[:, -1:])
    largest_later = np.maximum.accumulate(drops[:, ::-1], axis=1)[:, ::-1]
    later, behind = [], []
    for side in pairs.left, pairs.right:
        n_ahead = sum(column.take(side) > pairs.cosine + 1e-9 for column in lists.T[:-1])
        later.append(largest_later[side, n_ahead])
        behind.append(lists[side, 0] - pairs.cosine)
    return {
        "larger drop after": np.maximum(*later),
        "smaller drop after": np.minimum(*later),
        "behind either best": np.maximum(*behind),
    }


def signs_in_file(pairs: Pairs, signs: Signs, weights: Mapping[str, float]) -> Signs:
    """Return the signs of a second round, which knows how common duplicates are in the file.

    Where few records seem to have a duplicate, a doubtful pair is probably not one either.
    """
    log_odds, n_records = weighed(signs, weights), len(pairs.records)

    def share_of_records(values: Floats, highest: Floats) -> Floats:
        """Return the mean over the records of the highest value among each one's pairs."""
        for side in pairs.left, pairs.right:
            np.maximum.at(highest, side, values)
        return np.full(len(values), (highest.sum() + 0.5) / (n_records + 3))

    has_copy, is_sure = (pairs.records.copies.counts > 1) * 1.0, logistic(log_odds - _SURE_LOG_ODDS)
    # Two shops word a product so differently that few pairs are sure. Its model number still shows.
    has_same_numbers = (signs["behind either best"] < 1e-9) & (signs["long number shared"] == 1)
    return signs | {
        "first round": log_odds,
        "rate of duplicates": np.log(share_of_records(is_sure, has_copy)),
        "rate of shared numbers": share_of_records(has_same_numbers * 1.0, np.zeros(n_records)),
    }


def scores_of(pairs: Pairs, signs: Signs, weights: Mapping[str, float]) -> Floats:
    """Return the pairs' scores, which are the square roots of their probabilities.

    A group's weaker pairs pull its mean down, so the best cut for the mean is 0.25 and not 0.5. The
    root puts that cut at the same score as for two files.
    """
    return np.sqrt(without_relatives(pairs, logistic(weighed(signs, weights))))


def grouped(pairs: Pairs, scores: Floats, threshold: float) -> Ints:
    """Join records by average linkage, and return the first record of each one's group.

    Two groups are joined only if their records match on average, so one doubtful pair cannot chain
    them. Each round joins every two groups that are each other's best.
    """
    n_records = len(pairs.records)
    group, size = np.arange(n_records), np.ones(n_records)
    kept = scores**2 > min(_NEGLIGIBLE, threshold**2)
    left, right, total = pairs.left[kept], pairs.right[kept], scores[kept] ** 2
    while True:
        mean = total / (size[left] * size[right])
        mean *= np.maximum(1, (size[left] + size[right]) / _WELL_LISTED_SIZE)
        passing = np.flatnonzero(mean >= threshold**2)
        if not len(passing):
            return group
        passing = passing.take(np.argsort(mean[passing].round(9), kind="stable"))
        rank, best_rank = np.arange(len(passing)), np.full(n_records, -1)
        for side in left, right:
            np.maximum.at(best_rank, side[passing], rank)
        mutual = passing[(best_rank[left[passing]] == rank) & (best_rank[right[passing]] == rank)]
        new_group = np.arange(n_records)
        new_group[right[mutual]] = left[mutual]
        size[left[mutual]] += size[right[mutual]]
        group, left, right = new_group[group], new_group[left], new_group[right]
        apart = left != right
        keys = np.minimum(left, right) * n_records + np.maximum(left, right)
        distinct, place = unique_keys(keys[apart])
        total = np.bincount(place, total[apart])
        left, right = np.divmod(distinct, n_records)
