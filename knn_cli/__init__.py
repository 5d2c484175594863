"""Exact, fast k-nearest neighbours, for data frames and files.

Each function does what the `knn` command of its name does, with the flags as keywords. `fit` and
`load_model` return a model, which has `predict`, `explain`, `evaluate`, `add` and `save`.
`KNNClassifier` and `KNNRegressor` stand in for scikit-learn's estimators.
"""

from knn_cli.version import __version__ as __version__

# These are loaded on first use, so that the command's `--help` need not wait for NumPy.
lazy from knn_cli.api.estimators import KNNClassifier, KNNRegressor, NotFittedError
lazy from knn_cli.api.functions import (
    evaluate,
    fit,
    impute,
    match,
    neighbors,
    outliers,
    split,
    tune_k,
)
lazy from knn_cli.api.results import Evaluation
lazy from knn_cli.api.saved_model import SavedModel, load_model
lazy from knn_cli.api.tuning import Tuning
lazy from knn_cli.errors import KnnError

__all__ = [
    "Evaluation",
    "KNNClassifier",
    "KNNRegressor",
    "KnnError",
    "NotFittedError",
    "SavedModel",
    "Tuning",
    "evaluate",
    "fit",
    "impute",
    "load_model",
    "match",
    "neighbors",
    "outliers",
    "split",
    "tune_k",
]
