"""Rows that depend on each other, through a time or a group."""

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, scrambled
from knn_cli.plain_data import plain_data

# A smaller table has too few rows to hold any out while it learns.
_MIN_ROWS_TO_HOLD_OUT = 200
# A forecast is practised over this share of the rows, from at least the first share of them.
_HORIZON, _MIN_PAST = 0.2, 0.3


@plain_data
class Dependence:
    """Which rows a new row will not have beside it. Training must do without those too.

    Otherwise it learns that the best neighbours are the same day's rows, or the same patient's.
    """

    times: Floats | None = None  # A row is predicted only from earlier rows.
    groups: Ints | None = None  # A row is predicted only from other groups.

    def take(self, rows: Ints) -> Dependence:
        return Dependence(
            None if self.times is None else self.times.take(rows),
            None if self.groups is None else self.groups.take(rows),
        )

    def n_independent(self, n_rows: int) -> int:
        """How many rows these are worth as evidence, if a group or a time counts only once."""
        keys = (each for each in (self.times, self.groups) if each is not None)
        return min((len(np.unique(each)) for each in keys), default=n_rows)

    def random_split(self, n_rows: int, seed: int) -> tuple[Bools, Bools] | None:
        """Give (the rows to score, the rows to predict them from), or None to leave one out."""
        if n_rows < _MIN_ROWS_TO_HOLD_OUT or (self.times is None and self.groups is None):
            return None
        is_scored, is_known = np.ones((2, n_rows), bool)
        if self.times is not None:
            chance = int(scrambled(np.array([seed]))[0]) / 2**64
            start = _MIN_PAST + chance * (1 - _HORIZON / 2 - _MIN_PAST)
            cut, end = np.quantile(self.times, [start, min(start + _HORIZON, 1)], method="lower")
            is_scored, is_known = (self.times > cut) & (self.times <= end), self.times <= cut
        if self.groups is not None:
            is_held = scrambled(scrambled(self.groups) + np.uint64(seed)) % np.uint64(4) == 0
            is_scored, is_known = is_scored & is_held, is_known & ~is_held
        return (is_scored, is_known) if is_scored.any() and is_known.any() else None
