"""Turns an estimator's `metric`, `p` and `metric_params` into an index of a matrix's rows."""

import math
import numbers
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from knn_cli.api.estimators.sparse import SparseMatrix
from knn_cli.arrays import Floats
from knn_cli.features import scaling
from knn_cli.options import METRICS, Search
from knn_cli.plain_data import plain_data
from knn_cli.search.given import FunctionMetric, Precomputed, PrecomputedIndex
from knn_cli.search.index import Index
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.metrics import haversine, metric_named
from knn_cli.search.points import Points

_ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
_METRIC_BY_POWER = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_ALLOWED_METRIC_PARAMS = {"minkowski": {"p", "w"}, "mahalanobis": {"V", "VI"}, "seuclidean": {"V"}}


class _Radians(haversine.Distance):
    """Haversine distance on a unit sphere, which is the angle, as scikit-learn returns it."""

    radius = 1.0


@plain_data
class Space:
    """A metric with its parameters. It converts matrices to the rows that the search takes."""

    metric: type[Metric[Points]]
    p: float = 2.0
    function: Callable[[Floats, Floats], float] | None = None  # The caller's own metric.
    factors: Floats | None = None  # (n_columns,) multiplies each column's difference
    linear_map: Floats | None = None  # (n_columns, n_columns) is applied to the differences
    is_sparse: bool = False  # Whether rows are kept sparse.

    def adapted_to(self, matrix: Floats | SparseMatrix) -> Space:
        """Check the parameters against the training rows, and decide whether rows stay sparse."""
        for name, given in ("w or V", self.factors), ("V or VI", self.linear_map):
            if given is not None and set(given.shape) != {matrix.shape[1]}:
                raise ValueError(f"metric_params' {name} does not fit {matrix.shape[1]} columns.")
        has_sparse_form = self.metric in (metric_named("euclidean"), metric_named("cosine"))
        is_wide = isinstance(matrix, SparseMatrix) and matrix.is_faster_sparse
        return replace(self, is_sparse=is_wide and has_sparse_form and self.linear_map is None)

    def index_of(self, matrix: Floats | SparseMatrix, search: Search) -> Index[Points]:
        points = self.points_of(matrix)
        if self.metric is Precomputed:
            if matrix.shape[0] != matrix.shape[1]:
                raise ValueError(f"A precomputed X must be square, not of shape {matrix.shape}.")
            return PrecomputedIndex(
                Precomputed, Geometry.plain(0), Precomputed.training_rows(points), search
            )
        geometry = replace(Geometry.plain(points.width, self.p), function=self.function)
        if self.is_sparse:
            return Index(self.metric, geometry, points, replace(search, algorithm="auto"))
        if self.factors is not None:
            geometry = replace(geometry, factors=self.factors)
        elif not self.metric.scalable and self.metric.default_scale != "none":
            # Scaling is part of this metric's definition, as dividing by the range is of gower's.
            columns = np.sort(points.numbers.T, axis=1)
            spreads = [scaling.center_and_spread(c, self.metric.default_scale)[1] for c in columns]
            factors = np.array([1 / spread if spread else 0.0 for spread in spreads])
            geometry = replace(geometry, factors=factors)
        linear_map = self.linear_map
        if linear_map is None:
            linear_map = self.metric.fit_linear_map(geometry, points)
        return Index(self.metric, replace(geometry, linear_map=linear_map), points, search)

    def points_of(self, matrix: Floats | SparseMatrix) -> Points:
        if self.metric is Precomputed:
            return _precomputed_points(matrix)
        if self.is_sparse:
            sparse = matrix if isinstance(matrix, SparseMatrix) else SparseMatrix.of(matrix)
            if self.factors is not None:
                sparse = replace(sparse, value=sparse.value * self.factors.take(sparse.column))
            return sparse.points(for_cosine=self.metric is metric_named("cosine"))
        matrix = matrix.dense() if isinstance(matrix, SparseMatrix) else matrix
        if self.metric.reads == "sets" and ((matrix != 0) & (matrix != 1)).any():
            column = int(((matrix != 0) & (matrix != 1)).any(axis=0).argmax())
            raise ValueError(
                f"jaccard takes only 0 and 1, but column {column} holds other numbers."
            )
        if self.metric.reads == "coordinates":
            if matrix.shape[1] != 2 or (np.abs(matrix).max(axis=0) > [np.pi / 2, 2 * np.pi]).any():
                raise ValueError(
                    "haversine takes two columns, latitude and then longitude, in radians as "
                    "scikit-learn's does. np.radians converts degrees."
                )
            matrix = np.degrees(matrix)
        return Points.of_numbers(matrix)


def _precomputed_points(matrix: Floats | SparseMatrix) -> Points:
    if (matrix.value if isinstance(matrix, SparseMatrix) else matrix).min(initial=0) < 0:
        raise ValueError("Negative values in data: a precomputed X must hold distances.")
    if not isinstance(matrix, SparseMatrix):
        return Points.of_numbers(matrix)
    return replace(Points.of_numbers(np.empty((len(matrix), 0))), texts=(matrix.as_words(),))


def space_for(metric: Any, p: Any, parameters: Mapping[str, Any]) -> Space:
    """Validate an estimator's `metric`, `p` and `metric_params`, and return their `Space`."""
    if callable(metric):
        return Space(FunctionMetric, function=partial(metric, **parameters))
    name = _ALIASES.get(metric, metric) if isinstance(metric, str) else None
    if name not in (*METRICS, "seuclidean", "precomputed"):
        raise ValueError(
            f"metric must be one of {METRICS}, 'seuclidean', 'precomputed' or a function, "
            f"not {metric!r}."
        )
    if unknown := set(parameters) - _ALLOWED_METRIC_PARAMS.get(name, set()):
        raise ValueError(f"The metric {name!r} takes no metric_params {sorted(unknown)}.")
    if name == "minkowski":
        return _minkowski(p, parameters)
    if name == "seuclidean":
        return Space(
            metric_named("euclidean"), factors=_positive_parameter(parameters, "V") ** -0.5
        )
    if name == "mahalanobis" and parameters:
        # Mahalanobis distance is Euclidean distance after mapping by a square root of VI, the
        # inverse of the covariance matrix.
        inverse = parameters["VI"] if "VI" in parameters else np.linalg.inv(parameters["V"])
        eigenvalues, eigenvectors = np.linalg.eigh(
            (np.asarray(inverse, float) + np.transpose(inverse)) / 2
        )
        if eigenvalues[0] < -1e-9 * eigenvalues[-1]:
            raise ValueError("metric_params' V or VI must be positive semi-definite.")
        square_root = (eigenvectors * np.sqrt(eigenvalues.clip(0))).T
        return Space(metric_named("euclidean"), linear_map=square_root)
    special: dict[str, type[Metric[Points]]] = {"haversine": _Radians, "precomputed": Precomputed}
    return Space(special.get(name) or metric_named(name))


def _minkowski(p: Any, parameters: Mapping[str, Any]) -> Space:
    if "p" in parameters and p is not None:
        message = "Parameter p is found in metric_params, so the estimator's own p is ignored."
        warnings.warn(message, SyntaxWarning, stacklevel=4)
    p = parameters.get("p", p)
    if not isinstance(p, numbers.Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number, 1 or more, not {p!r}.")
    space = Space(metric_named(_METRIC_BY_POWER.get(float(p), "minkowski")), float(p))
    if parameters.get("w") is None:
        return space
    weights = np.asarray(parameters["w"], float)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("metric_params' w must be weights of 0 or more.")
    return replace(space, factors=np.where(weights > 0, weights ** (1 / space.p), 0))


def _positive_parameter(parameters: Mapping[str, Any], name: str) -> Floats:
    values = np.asarray(parameters.get(name, np.nan), float)
    if not (values > 0).all():
        raise ValueError(f"This metric needs metric_params={{{name!r}: ...}}, all above 0.")
    return values
