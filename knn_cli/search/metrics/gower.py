"""Gower distance: the weighted mean of the columns' differences.

A number's difference is divided by the column's range. A category's is 1 for a mismatch, and 0 for
a match.
"""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.points import Points


class Distance(EmbeddedMetric):
    default_scale = "minmax"
    scalable = False
    norm = 1.0

    def prepare(self, rows: Points) -> Points:
        # Each of the two rows contributes half of a mismatch, even if its value is unseen.
        halves = self.geometry.weights[rows.numbers.shape[1] :] / 2
        category_halves, text_halves = np.split(halves, [rows.codes.shape[1]])
        texts = tuple(text.with_norm(half) for text, half in zip(rows.texts, text_halves))
        return replace(rows, one_hot_values=np.tile(category_halves, (len(rows), 1)), texts=texts)

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        distance: Floats = super().measure(queries, query, row) / self.geometry.weights.sum()
        return distance

    def embedded_radius(self, distance: Floats) -> Floats:
        embedded_radius: Floats = distance * self.geometry.weights.sum()
        return embedded_radius
