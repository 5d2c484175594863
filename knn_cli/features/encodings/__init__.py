"""The kinds of column. Each `Encoding` subclass in this folder is discovered automatically."""

import functools
import importlib
import inspect
import pkgutil

from knn_cli.features.encoding import Encoding


@functools.cache
def all_encodings() -> dict[str, type[Encoding]]:
    """Return every class of encoding by its name, with the highest priority first."""
    modules = [
        importlib.import_module(f"{__name__}.{module.name}")
        for module in pkgutil.iter_modules(__path__)
    ]
    by_name = {
        member.name: member
        for module in modules
        for member in vars(module).values()
        if inspect.isclass(member)
        and issubclass(member, Encoding)
        and not inspect.isabstract(member)
    }
    return dict(sorted(by_name.items(), key=lambda pair: -pair[1].priority))
