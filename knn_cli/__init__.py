"""Exact, fast k-nearest neighbours."""

import importlib
from typing import TYPE_CHECKING, Any

from knn_cli.version import __version__ as __version__

if TYPE_CHECKING:
    from knn_cli.api.estimators import KNNClassifier, KNNRegressor, NotFittedError
    from knn_cli.api.fitting import fit
    from knn_cli.api.saved_model import SavedModel, load_model
    from knn_cli.errors import KnnError

__all__ = [
    "KNNClassifier",
    "KNNRegressor",
    "KnnError",
    "NotFittedError",
    "SavedModel",
    "fit",
    "load_model",
]

# Imported on first use, so that the command's `--help` need not wait for NumPy.
_MODULES = {
    "KnnError": "errors",
    "fit": "api.fitting",
    "SavedModel": "api.saved_model",
    "load_model": "api.saved_model",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = _MODULES.get(name, "api.estimators")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
