"""--same: groups of rows that agree on some columns."""

import math
from collections.abc import Sequence

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import KnnError
from knn_cli.features.categories import Categories
from knn_cli.table.column import Column


class Same:
    """Values agree as a category's do. A gap agrees with nothing, and its group is −1."""

    def __init__(self, columns: Sequence[Column], case_sensitive: bool) -> None:
        self._values = [Categories.of(column, case_sensitive) for column in columns]
        if math.prod(map(len, self._values)) >= 2**62:
            raise KnnError("The columns of --same have too many combinations. Name fewer.")
        self._keys = np.append(np.unique(self._keys_of(columns)), 2**62)
        self.groups = self.groups_of(columns)

    def groups_of(self, columns: Sequence[Column]) -> Ints:
        keys = self._keys_of(columns)
        place = self._keys.searchsorted(keys)
        return np.where((keys >= 0) & (self._keys.take(place) == keys), place, -1)

    def _keys_of(self, columns: Sequence[Column]) -> Ints:
        keys: Ints = np.zeros(len(columns[0].text_codes), np.int64)
        for values, column in zip(self._values, columns):
            codes = values.codes(column)
            keys = np.where((keys < 0) | (codes < 0), -1, keys * len(values) + codes)
        return keys
