"""The partitions of --same: sets of rows that agree on some columns."""

import math
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import KnnError
from knn_cli.features.categories import Categories
from knn_cli.table.column import Column

# Every key is below this, so keys fit in 64-bit integers.
_KEY_LIMIT = 2**62


class Partitions:
    """Numbers the partitions of the training rows, and finds the partition of each query.

    Two cells agree if they would be the same category. A gap agrees with nothing, not even another
    gap, so a row with one is in no partition.
    """

    def __init__(self, columns: Sequence[Column], case_sensitive: bool) -> None:
        self._categories = [Categories.of(column, case_sensitive) for column in columns]
        if math.prod(map(len, self._categories)) >= _KEY_LIMIT:
            raise KnnError("The columns of --same have too many combinations. Name fewer.")
        # The limit goes last as a sentinel, so that a binary search always lands on an entry.
        self._keys = np.append(np.unique(self._keys_of(columns)), _KEY_LIMIT)

    def partitions_of(self, columns: Sequence[Column]) -> Ints:
        """Return each row's partition, or −1 if it has a gap or agrees with no training row."""
        keys = self._keys_of(columns)
        place = self._keys.searchsorted(keys)
        return np.where((keys >= 0) & (self._keys.take(place) == keys), place, -1)

    def _keys_of(self, columns: Sequence[Column]) -> Ints:
        """Combine each row's codes into one integer. A gap or an unknown value makes it −1."""
        keys: Ints = np.zeros(len(columns[0].text_codes), np.int64)
        for categories, column in zip(self._categories, columns):
            codes = categories.codes(column)
            keys = np.where((keys < 0) | (codes < 0), -1, keys * len(categories) + codes)
        return keys
