"""What ROC AUC needs of the vote shares, in memory that does not grow as rows × classes."""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, unique_keys
from knn_cli.plain_data import plain_data
from knn_cli.voting.votes import Tally

# A share is kept to twelve digits, so that its last bits break no tie. That takes 40 bits.
_STEPS, _SHARE_BITS = 1e12, 40


def _keys(labels: Ints, shares: Floats) -> Ints:
    """Integers that sort by class, and then by share."""
    keys: Ints = labels.astype(np.int64) << _SHARE_BITS | np.rint(shares * _STEPS).astype(np.int64)
    return keys


@plain_data
class ShareCounts:
    """How many scored rows gave each share to each class. A key may be listed more than once."""

    keys: Ints
    n_rows: Floats
    n_rows_with_copy: Floats  # Those among them that have a copy in training.

    @classmethod
    def of(cls, tally: Tally, n_rows: Ints, has_copy: Bools) -> ShareCounts:
        """Each query of the tally stands for `n_rows` rows."""
        keys, place = unique_keys(_keys(tally.label, tally.share))
        weights = (each.take(tally.query) for each in (n_rows, n_rows * has_copy))
        return cls(keys, *(np.bincount(place, each) for each in weights))

    @classmethod
    def joined(cls, parts: Sequence[ShareCounts]) -> ShareCounts:
        arrays = zip(*((part.keys, part.n_rows, part.n_rows_with_copy) for part in parts))
        return cls(*map(np.concatenate, arrays))

    def without_copies(self) -> ShareCounts:
        return ShareCounts(self.keys, self.n_rows - self.n_rows_with_copy, 0 * self.n_rows)

    def n_outranked(self, truth: Ints, true_share: Floats) -> Floats:
        """For each row, how many rows of other classes gave its class less than it did.

        Equal shares count half.
        """
        own, sizes = _keys(truth, true_share), np.bincount(truth)
        # Rows that gave a class nothing are not listed, so they are added at a share of 0.
        n_listed = np.bincount(self.keys >> _SHARE_BITS, self.n_rows, len(sizes))[: len(sizes)]
        zeros = _keys(np.arange(len(sizes)), np.zeros(len(sizes)))
        keys, counts = np.append(self.keys, zeros), np.append(self.n_rows, len(truth) - n_listed)
        distinct, place = unique_keys(own)
        among_all = _midranks(keys, counts.astype(np.intp), distinct).take(place)
        among_own = _midranks(distinct, np.bincount(place), distinct).take(place)
        # Both ranks also count the earlier classes' rows.
        earlier = truth.astype(np.intp) * len(truth) - offsets_of(sizes).take(truth)
        n_outranked: Floats = among_all - among_own - earlier
        return n_outranked


def _midranks(keys: Ints, counts: Ints, wanted: Ints) -> Floats:
    """For each wanted key, the count of all lower keys and half that of equal ones."""
    order = keys.argsort()
    ordered, below = keys.take(order), offsets_of(counts.take(order))
    low, high = ordered.searchsorted(wanted, "left"), ordered.searchsorted(wanted, "right")
    midranks: Floats = (below.take(low) + below.take(high)) / 2
    return midranks
