"""Mahalanobis distance: Euclidean distance after whitening by the training rows' covariance."""

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError
from knn_cli.runtime.workers import serial_blas
from knn_cli.search.metric import Geometry
from knn_cli.search.metrics import euclidean
from knn_cli.search.points import Points

# The covariance matrix grows as the square of the dimensions, and the time to factor it as the
# cube.
MAX_DIMENSIONS = 2000
# The correlation matrix counts as singular if its smallest eigenvalue ÷ its largest is below this.
_SINGULAR = 1e-12
# This is added to the eigenvalues of a singular matrix. A pseudo-inverse would instead ignore how
# far a row lies outside the subspace of the training rows.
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
