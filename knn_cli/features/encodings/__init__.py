"""The kinds of column. Every `Encoding` subclass in these modules is found by itself."""

import functools
import importlib
import inspect
import pkgutil

from knn_cli.features.encoding import Encoding


@functools.cache
def all_encodings() -> dict[str, type[Encoding]]:
    """By name, highest priority first."""
    modules = [
        importlib.import_module(f"{__name__}.{module.name}")
        for module in pkgutil.iter_modules(__path__)
    ]
    found = {
        each.name: each
        for module in modules
        for each in vars(module).values()
        if inspect.isclass(each) and issubclass(each, Encoding) and not inspect.isabstract(each)
    }
    return dict(sorted(found.items(), key=lambda pair: -pair[1].priority))
