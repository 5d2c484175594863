"""Rows that depend on each other, through a time or a group."""

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, scrambled
from knn_cli.plain_data import plain_data

# A table with fewer rows than this cannot spare any to hold out during learning.
_MIN_ROWS_TO_HOLD_OUT = 200
# A practice forecast scores up to about the first share of the rows. It predicts them from the
# earlier rows, which are at least the second share.
_HORIZON, _MIN_PAST = 0.2, 0.3


@plain_data
class Dependence:
    """The times and groups that limit which rows a row may be predicted from.

    A new row will have no training rows from its own time or group, so learning must do without
    those too. Otherwise it learns that the best neighbours are the same day's rows, or the same
    patient's.
    """

    times: Floats | None = None  # A row is predicted only from earlier rows.
    groups: Ints | None = None  # A row is predicted only from other groups.

    def take(self, rows: Ints) -> Dependence:
        return Dependence(
            None if self.times is None else self.times.take(rows),
            None if self.groups is None else self.groups.take(rows),
        )

    def n_independent(self, n_rows: int) -> int:
        """Return how many independent rows there are, counting each group or time only once."""
        keys = (key for key in (self.times, self.groups) if key is not None)
        return min((len(np.unique(key)) for key in keys), default=n_rows)

    def random_split(self, n_rows: int, seed: int) -> tuple[Bools, Bools] | None:
        """Return masks of the rows to score and of the rows to predict them from.

        Return None if no split is needed or possible. The caller then uses leave-one-out.
        """
        if n_rows < _MIN_ROWS_TO_HOLD_OUT or (self.times is None and self.groups is None):
            return None
        is_scored, is_known = np.ones((2, n_rows), bool)
        if self.times is not None:
            uniform = int(scrambled(np.array([seed]))[0]) / 2**64
            start = _MIN_PAST + uniform * (1 - _HORIZON / 2 - _MIN_PAST)
            cut, end = np.quantile(self.times, [start, min(start + _HORIZON, 1)], method="lower")
            is_scored, is_known = (self.times > cut) & (self.times <= end), self.times <= cut
        if self.groups is not None:
            is_held_out = scrambled(scrambled(self.groups) + np.uint64(seed)) % np.uint64(4) == 0
            is_scored, is_known = is_scored & is_held_out, is_known & ~is_held_out
        return (is_scored, is_known) if is_scored.any() and is_known.any() else None
