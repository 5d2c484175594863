"""Exact, fast k-nearest neighbours."""

from knn_cli.version import __version__ as __version__

# These are loaded on first use, so that the command's `--help` need not wait for NumPy.
lazy from knn_cli.api.estimators import KNNClassifier, KNNRegressor, NotFittedError
lazy from knn_cli.api.fitting import fit
lazy from knn_cli.api.saved_model import SavedModel, load_model
lazy from knn_cli.errors import KnnError

__all__ = [
    "KNNClassifier",
    "KNNRegressor",
    "KnnError",
    "NotFittedError",
    "SavedModel",
    "fit",
    "load_model",
]
