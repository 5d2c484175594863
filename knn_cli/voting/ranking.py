"""Counts of the vote shares, from which ROC AUC is computed.

Keeping every row's share for every class would take memory that grows as rows × classes.
"""

from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, offsets_of, unique_keys
from knn_cli.plain_data import plain_data
from knn_cli.voting.targets import Tally

# A share is rounded to twelve digits, so that rounding error cannot break a tie. The rounded share
# fits in 40 bits.
_STEPS, _SHARE_BITS = 1e12, 40


def _keys(labels: Ints, shares: Floats) -> Ints:
    """Return integers that sort by class, and then by share."""
    keys: Ints = labels.astype(np.int64) << _SHARE_BITS | np.rint(shares * _STEPS).astype(np.int64)
    return keys


@plain_data
class ShareCounts:
    """How many scored rows gave each share to each class. A key may be listed more than once."""

    keys: Ints  # A class and a share, packed by `_keys`.
    n_rows: Floats
    n_rows_with_copy: Floats  # How many of those rows have a copy among the training rows.

    @classmethod
    def of(cls, tally: Tally, n_rows: Ints, has_copy: Bools) -> ShareCounts:
        """Count the shares in a tally, each of whose queries stands for `n_rows` scored rows."""
        keys, place = unique_keys(_keys(tally.label, tally.share))
        return cls(
            keys,
            np.bincount(place, n_rows.take(tally.query)),
            np.bincount(place, (n_rows * has_copy).take(tally.query)),
        )

    @classmethod
    def joined(cls, parts: Sequence[ShareCounts]) -> ShareCounts:
        return cls(
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.n_rows for part in parts]),
            np.concatenate([part.n_rows_with_copy for part in parts]),
        )

    def without_copies(self) -> ShareCounts:
        return ShareCounts(self.keys, self.n_rows - self.n_rows_with_copy, 0 * self.n_rows)

    def n_outranked(self, truth: Ints, true_share: Floats) -> Floats:
        """Return, for each row, how many rows of other classes gave its class a lower share.

        An equal share counts as half a row, as in the Mann–Whitney statistic.
        """
        true_keys, sizes = _keys(truth, true_share), np.bincount(truth)
        # Rows that gave a class nothing are not listed, so they are added at a share of 0.
        n_listed = np.bincount(self.keys >> _SHARE_BITS, self.n_rows, len(sizes))[: len(sizes)]
        zeros = _keys(np.arange(len(sizes)), np.zeros(len(sizes)))
        keys, counts = np.append(self.keys, zeros), np.append(self.n_rows, len(truth) - n_listed)
        distinct, place = unique_keys(true_keys)
        among_all = _midranks(keys, counts.astype(np.intp), distinct).take(place)
        among_true = _midranks(distinct, np.bincount(place), distinct).take(place)
        # Keys sort by class first, so both ranks also count the keys of all earlier classes.
        earlier = truth.astype(np.intp) * len(truth) - offsets_of(sizes).take(truth)
        n_outranked: Floats = among_all - among_true - earlier
        return n_outranked


def _midranks(keys: Ints, counts: Ints, wanted: Ints) -> Floats:
    """Return, for each wanted key, the count of all lower keys plus half that of equal ones."""
    order = keys.argsort()
    ordered, below = keys.take(order), offsets_of(counts.take(order))
    low, high = ordered.searchsorted(wanted, "left"), ordered.searchsorted(wanted, "right")
    midranks: Floats = (below.take(low) + below.take(high)) / 2
    return midranks
