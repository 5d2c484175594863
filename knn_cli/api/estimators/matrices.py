"""Validates the arrays and data frames that callers pass to the estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.api.estimators.sparse import SparseMatrix, is_sparse
from knn_cli.arrays import Floats


def column_names(X: Any) -> Any:
    """Return a data frame's column names as an array if all are strings, or else None."""
    names = list(getattr(X, "columns", ()))
    return np.array(names, object) if names and all(isinstance(n, str) for n in names) else None


def _as_floats(values: Any, name: str, copy: bool) -> Floats:
    if is_sparse(values):
        raise TypeError(f"{name} is sparse, which only X may be. Pass {name}.toarray().")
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


def as_matrix(X: Any, copy: bool) -> Floats | SparseMatrix:
    """Return X as a non-empty, two-dimensional matrix of finite floats, dense or sparse."""
    # As in scikit-learn, X may be a KDTree, a BallTree or a fitted neighbours estimator, whose
    # training rows are then used.
    X = X.data if hasattr(X, "query_radius") else getattr(X, "_fit_X", X)
    matrix = X if is_sparse(X) else _as_floats(X, "X", copy)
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
    if not is_sparse(matrix):
        return matrix
    sparse = SparseMatrix.of(matrix)
    return replace(sparse, value=_as_floats(sparse.value, "X's filled cells", False))


def as_targets(y: Any, n_rows: int, classifies: bool, estimator_name: str) -> Any:
    """Return y as an array of class labels or of floats, with one row for each row of X."""
    if y is None:
        raise ValueError(f"{estimator_name} requires y to be passed, but the target y is None.")
    targets = np.asarray(y) if classifies and not is_sparse(y) else _as_floats(y, "y", False)
    if targets.ndim not in (1, 2) or len(targets) != n_rows or not targets.size:
        raise ValueError(f"X has {n_rows} rows, so y cannot have shape {targets.shape}.")
    if classifies and targets.dtype.kind in "fc" and (_as_floats(targets, "y", False) % 1).any():
        raise ValueError("Unknown label type: continuous. For a number, use KNNRegressor.")
    if classifies and targets.dtype == object and set(map(type, targets.flat)) - {str, np.str_}:
        raise ValueError(
            "Unknown label type: y must be all text or all whole numbers, with no gaps."
        )
    return targets
