"""Euclidean distance: the straight line, after the geometry's linear map if it has one."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import MIN_COLUMNS_TO_REDUCE, Floats, Ints, offsets_of
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points, norms


def with_one_hot_columns(geometry: Geometry, points: Points) -> tuple[Points, Floats]:
    """Return the points with categories as one-hot numbers, and the factors of all the columns."""
    if not len(geometry.sizes):
        return points, geometry.factors
    one_hot = points.one_hot(np.arange(len(geometry.sizes)), geometry.sizes)
    factors = np.append(geometry.factors, np.ones(one_hot.shape[1]))
    wide = Points.of_numbers(np.hstack([points.numbers, one_hot]))
    return replace(wide, texts=points.texts), factors


class Distance(EmbeddedMetric):
    def __init__(self, geometry: Geometry, rows: Points) -> None:
        if geometry.linear_map is not None:
            geometry = replace(geometry, linear_map=np.ascontiguousarray(geometry.linear_map))
        super().__init__(geometry, rows)
        if geometry.linear_map is not None:
            self.factors = with_one_hot_columns(geometry, rows.take(slice(0)))[1]
            # The map's rounding error is proportional to ‖map‖ ‖x‖, and ‖x‖ is at most ‖map x‖
            # divided by the map's smallest singular value.
            singular = np.linalg.svd(geometry.linear_map, compute_uv=False)
            self.relative_error *= len(singular) * float(
                np.linalg.norm(singular) / max(singular[-1], 1e-50)
            )

    def prepare(self, rows: Points) -> Points:
        if self.geometry.linear_map is None:
            return rows
        return with_one_hot_columns(self.geometry, rows)[0]

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        differences = self.differences(queries, query, row)
        if (linear_map := self.geometry.linear_map) is not None:
            mapped = differences[:, : len(linear_map)]  # Texts are not mapped.
            # `einsum` avoids BLAS, whose rounding depends on which other pairs are in the call.
            mapped[:] = np.einsum("pj,ij->pi", np.ascontiguousarray(mapped), linear_map, order="C")
        return norms(differences, 2)

    def measure_all(self, queries: Points) -> Floats | None:
        width = self.rows.numbers.shape[1]
        is_plain = self.n_differences == width and self.geometry.linear_map is None
        # `norms` adds up a few columns one by one, so their layout cannot change its rounding.
        if not is_plain or not 0 < width < MIN_COLUMNS_TO_REDUCE:
            return None
        rows = np.ascontiguousarray(self.rows.numbers.T)
        differences = np.subtract(queries.numbers.T[:, :, None], rows[:, None], order="C")
        if self._needs_scaling:
            differences *= self.factors[:, None, None]
        return norms(differences.reshape(width, -1).T, 2).reshape(len(queries), -1)

    def contributions(self, queries: Points, query: Ints, row: Ints) -> Floats:
        if (linear_map := self.geometry.linear_map) is None:
            return super().contributions(queries, query, row)
        differences = self.differences_without_texts(queries, query, row)
        terms = differences * np.einsum("pj,ij->pi", differences, linear_map.T @ linear_map)
        widths = np.append(np.ones(len(self.geometry.factors), int), self.geometry.sizes)
        texts = 2 * queries.text_differences(query, self.rows, row, 2) ** 2
        return np.hstack([np.add.reduceat(terms, offsets_of(widths)[:-1], axis=1), texts])

    def embed(self, points: Points) -> Floats:
        embedded = super().embed(points)
        if self.geometry.linear_map is None:
            return embedded
        mapped: Floats = embedded @ self.geometry.linear_map.T
        return mapped
