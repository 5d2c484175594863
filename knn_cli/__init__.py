"""Exact, fast k-nearest neighbours."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from knn_cli.errors import KnnError
    from knn_cli.estimators import KNNClassifier, KNNRegressor, NotFittedError
    from knn_cli.saved import SavedModel, load_model

__version__ = "0.2.0"
__all__ = [
    "KNNClassifier",
    "KNNRegressor",
    "KnnError",
    "NotFittedError",
    "SavedModel",
    "load_model",
]

# Imported on first use, so that the command's `--help` need not wait for NumPy.
_MODULES = {"KnnError": "errors", "SavedModel": "saved", "load_model": "saved"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'estimators')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
