"""Hamming distance: the weighted share of columns that differ."""

import numpy as np

from knn_cli.arrays import Floats, Ints, changes, reduce_rows
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Geometry
from knn_cli.search.points import UNSEEN, Points


class Distance(EmbeddedMetric):
    """Treats every column as a category. In the embedded space, a mismatch is √weight long."""

    default_scale = "none"
    scalable = False
    max_one_hot = 4

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        self._values = [column[changes(column)] for column in np.sort(rows.numbers.T, axis=1)]
        super().__init__(geometry, rows)
        self.factors = np.empty(0)

    @property
    def sizes(self) -> Ints:
        return np.array([*map(len, self._values), *self.geometry.sizes], int)

    def prepare(self, rows: Points) -> Points:
        codes = np.empty((len(rows), rows.width), np.int32)
        for column, (values, cells) in enumerate(zip(self._values, rows.numbers.T)):
            place = values.searchsorted(cells)
            codes[:, column] = np.where(values.take(place, mode="clip") == cells, place, UNSEEN)
        codes[:, len(self._values) :] = rows.codes
        one_hot_values, text_norms = np.split(np.sqrt(self.geometry.weights / 2), [rows.width])
        texts = tuple(text.with_norm(norm) for text, norm in zip(rows.texts, text_norms))
        return Points(
            np.empty((len(rows), 0)), codes, np.broadcast_to(one_hot_values, codes.shape), texts
        )

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        differ = queries.codes.take(query, axis=0) != self.rows.codes.take(row, axis=0)
        weights = self.geometry.weights
        total = reduce_rows(np.add, differ * weights[: self.rows.width])
        if self.rows.texts:
            total += 2 * reduce_rows(
                np.add, queries.text_differences(query, self.rows, row, 2) ** 2
            )
        distance: Floats = total / weights.sum()
        return distance

    def embedded_radius(self, distance: Floats) -> Floats:
        embedded_radius: Floats = np.sqrt(distance * self.geometry.weights.sum())
        return embedded_radius
