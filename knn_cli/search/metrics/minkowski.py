"""Minkowski distance: the p-norm of the differences.

It is screened by whichever of the 1-, 2- and infinity-norms is closest to the p-norm.
"""

import math

import numpy as np

from knn_cli.arrays import Floats, Ints, reduce_rows
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points


class Distance(EmbeddedMetric):
    takes_p = True

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        super().__init__(geometry, rows)
        p = geometry.p
        self.norm = 1.0 if p < 2 else 2.0 if p < 7 else math.inf
        # The screen uses the s-norm, where s is `norm`. For a vector v of n entries, ‖v‖_s ≤ ‖v‖_p
        # if s ≥ p. Otherwise ‖v‖_s ≤ n^(1/s − 1/p) ‖v‖_p, by Hölder's inequality.
        self._widening = self.n_differences ** max(0.0, 1 / self.norm - 1 / p)
        if p != self.norm:
            self.margin = 1.2

    @property
    def p(self) -> float:
        return self.geometry.p

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        if self.geometry.p == self.norm:
            return super().measure(queries, query, row)
        magnitudes = np.abs(self.differences(queries, query, row))
        largest = reduce_rows(np.maximum, magnitudes)
        # Dividing by the largest difference first keeps a large p from overflowing.
        magnitudes /= np.where(largest > 0, largest, 1)[:, None]
        total = reduce_rows(np.add, np.power(magnitudes, self.geometry.p, out=magnitudes))
        distance: Floats = largest * total ** (1 / self.geometry.p)
        return distance

    def embedded_radius(self, distance: Floats) -> Floats:
        embedded_radius: Floats = distance * self._widening
        return embedded_radius
