"""The metrics. Each is the class `Distance` in the module of its name: to add one, add a module."""

import functools
import importlib

from knn_cli.search.embedded import EmbeddedMetric


@functools.cache
def metric_named(name: str) -> type[EmbeddedMetric]:
    metric: type[EmbeddedMetric] = importlib.import_module(f"{__name__}.{name}").Distance
    return metric
