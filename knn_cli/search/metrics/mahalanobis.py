"""Euclidean after undoing the covariance of the training rows."""

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError
from knn_cli.runtime.workers import serial_blas
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics import euclidean
from knn_cli.search.points import Points

# The covariance grows as the square of this, and its factoring as the cube.
MAX_DIMENSIONS = 2000
# The correlation matrix is singular when its eigenvalues span more than this.
_SINGULAR = 1e-12
# Added to a singular one. A pseudo-inverse would hide rows that leave the data's subspace.
_RIDGE = 1e-4


class Distance(euclidean.Distance):
    scalable = weighable = False

    @classmethod
    def fit_linear_map(cls, geometry: Geometry, rows: Points) -> Floats:
        n_dimensions = geometry.n_dimensions
        if not n_dimensions:
            raise KnnError("mahalanobis needs a number or a category. Use another --metric.")
        if n_dimensions > MAX_DIMENSIONS:
            raise KnnError(
                f"mahalanobis takes up to {MAX_DIMENSIONS:,} numbers and category values, and "
                f"these columns have {n_dimensions:,}. Leave the largest categories out with "
                "--ignore, or use --metric euclidean or gower."
            )
        points, factors = euclidean.with_one_hot_columns(geometry, rows)
        scaled = (points.numbers - points.numbers[0]) * factors
        scaled -= scaled.mean(axis=0)
        deviation = np.sqrt(np.square(scaled).sum(axis=0) / max(len(scaled) - 1, 1))
        constant = deviation == 0
        deviation[constant] = 1
        scaled /= deviation
        with serial_blas():
            correlation = scaled.T @ scaled / max(len(scaled) - 1, 1) + np.diag(constant)
            values, vectors = np.linalg.eigh(correlation)
        if values[0] < _SINGULAR * values[-1]:
            values = values + _RIDGE
        linear_map: Floats = (vectors / np.sqrt(values)).T / deviation
        return linear_map
