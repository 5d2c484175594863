"""Arrays and data frames from Python callers: checking them, and measuring them as they are."""

import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.features import scaling
from knn_cli.options import METRICS
from knn_cli.plain_data import plain_data
from knn_cli.search.given import FunctionMetric, Precomputed
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.metrics import haversine, metric_named
from knn_cli.search.points import Points

_ALIASES = {"l1": "manhattan", "cityblock": "manhattan", "l2": "euclidean", "infinity": "chebyshev"}
_BY_POWER = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


def column_names(X: Any) -> Any:
    """A data frame's column names, if they are all text."""
    names = list(getattr(X, "columns", ()))
    return np.array(names, object) if names and all(isinstance(n, str) for n in names) else None


def _as_floats(values: Any, name: str, copy: bool) -> Floats:
    if hasattr(values, "nnz"):
        raise TypeError(f"{name} is sparse, which is not supported. Pass {name}.toarray().")
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    try:
        floats = np.array(array, np.float64, order="C", copy=copy or None)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name} must hold only numbers, with none missing: {error}") from None
    if not np.isfinite(floats).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(floats)))[0].tolist()
        raise ValueError(f"Input {name} contains NaN or infinity, first at {place}.")
    return floats


def as_matrix(X: Any, copy: bool) -> Floats:
    matrix = _as_floats(X, "X", copy)
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of (rows, columns), but X has shape {matrix.shape}. Reshape your "
            "data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    for size, what in zip(matrix.shape, ("sample", "feature")):
        if not size:
            raise ValueError(
                f"X has 0 {what}(s) (shape={matrix.shape}) while a minimum of 1 is required."
            )
    return matrix


def as_targets(y: Any, n_rows: int, classes: bool, owner: str) -> Any:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    targets = np.asarray(y) if classes and not hasattr(y, "nnz") else _as_floats(y, "y", False)
    if targets.ndim not in (1, 2) or len(targets) != n_rows or not targets.size:
        raise ValueError(f"X has {n_rows} rows, so y cannot have shape {targets.shape}.")
    if classes and targets.dtype.kind in "fc" and (_as_floats(targets, "y", False) % 1).any():
        raise ValueError("Unknown label type: continuous. For a number, use KNNRegressor.")
    if classes and targets.dtype == object and set(map(type, targets.flat)) - {str, np.str_}:
        raise ValueError(
            "Unknown label type: y must be all text or all whole numbers, with no gaps."
        )
    return targets


class _Radians(haversine.Distance):
    """scikit-learn's haversine gives the angle."""

    radius = 1.0


@plain_data
class Space:
    """A metric on a plain matrix."""

    metric: type[Metric[Points]]
    p: float = 2.0
    function: Callable[[Floats, Floats], float] | None = None

    def of_training(self, matrix: Floats) -> tuple[type[Metric[Points]], Geometry, Points]:
        points = self.of_queries(matrix)
        geometry = replace(Geometry.plain(matrix.shape[1], self.p), function=self.function)
        if self.metric is Precomputed:
            if matrix.shape[0] != matrix.shape[1]:
                raise ValueError(f"A precomputed X must be square, not of shape {matrix.shape}.")
            return self.metric, geometry, Precomputed.training_rows(matrix)
        if not self.metric.scalable and self.metric.default_scale != "none":
            columns = np.sort(matrix.T, axis=1)
            spreads = [scaling.center_and_spread(c, self.metric.default_scale)[1] for c in columns]
            geometry = replace(geometry, factors=np.array([s and 1 / s for s in spreads], float))
        return (
            self.metric,
            replace(geometry, linear_map=self.metric.fit_linear_map(geometry, points)),
            points,
        )

    def of_queries(self, matrix: Floats) -> Points:
        if self.metric is Precomputed and matrix.min() < 0:
            raise ValueError("Negative values in data: a precomputed X must hold distances.")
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


def metric_for(metric: Any, p: Any) -> Space:
    if callable(metric):
        return Space(FunctionMetric, function=metric)
    if metric == "precomputed":
        return Space(Precomputed)
    name = _ALIASES.get(metric, metric) if isinstance(metric, str) else None
    if name not in METRICS:
        raise ValueError(
            f"metric must be one of {METRICS}, 'precomputed' or a function, not {metric!r}."
        )
    if name != "minkowski":
        return Space(_Radians if name == "haversine" else metric_named(name))
    if not isinstance(p, numbers.Real) or not float(p) >= 1:
        raise ValueError(f"p must be a number, 1 or more, not {p!r}.")
    return Space(metric_named(_BY_POWER.get(float(p), name)), float(p))
