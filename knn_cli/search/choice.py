"""Building the algorithm asked for, and choosing one for `auto`."""

from collections.abc import Callable
from typing import Any

from knn_cli.errors import UsageError
from knn_cli.search.brute import Algorithm, Brute
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Metric
from knn_cli.search.walks import walk_for
from knn_cli.settings import Search


def build_algorithm(metric: Metric[Any], name: str, search: Search, precise: bool) -> Algorithm:
    if name == "brute":
        return Brute(metric.screen(precise), len(metric.rows))
    return walk_for(metric, name, search.leaf_size, precise, search.jobs)


def choose_algorithm(metric, n_queries, k, build):
    return "brute", True
