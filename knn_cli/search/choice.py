"""Building the algorithm asked for, and choosing one for `auto`."""

import math
from collections.abc import Callable
from typing import Any

from knn_cli.errors import UsageError
from knn_cli.search.brute import Algorithm, Brute
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Metric
from knn_cli.search.shortlist import BluntError, CrowdedError, Shortlist
from knn_cli.search.walks import FEW_DIMENSIONS, TileWalk, walk_for
from knn_cli.settings import Search

# Rough costs in nanoseconds. Only their ratios matter, and only to speed.
_BUILD_A_ROW_AND_LEVEL = 6
_PAIR_WALK_A_QUERY = 450
_TILE_WALK_A_QUERY = 900
# A tree that prunes nothing costs this many times what brute force does.
_TILE_WALK_PENALTY = 1.2
# Up to this many dimensions a tree nearly always prunes. Beyond, it is built only to be tried,
# and only if that costs under this share of brute force.
_SURE_DIMENSIONS = 13
_WORTH_TRYING = 0.15
_PROBE_QUERIES = 48


def check_algorithm(metric: type[Metric[Any]], name: str) -> None:
    if name not in ("auto", "brute") and not issubclass(metric, EmbeddedMetric):
        raise UsageError(
            f"{name} has no valid bounds for this distance. The algorithms that work are "
            "brute and auto."
        )


def build_algorithm(metric: Metric[Any], name: str, search: Search, precise: bool) -> Algorithm:
    if name == "brute":
        return Brute(metric.screen(precise), len(metric.rows))
    assert isinstance(metric, EmbeddedMetric)
    return walk_for(metric, name, search.leaf_size, precise, search.jobs)


def choose_algorithm(
    metric: Metric[Any], n_queries: int, k: int, build: Callable[[str], Algorithm]
) -> tuple[str, bool]:
    """The quickest algorithm, and whether it would stay so if more queries came."""
    if not isinstance(metric, EmbeddedMetric):
        return "brute", True
    n_rows, n_dimensions = len(metric.rows), metric.n_dimensions
    a_pair = 0.25 + n_dimensions * (0.014 if metric.norm == 2 else 0.08) + 0.2 * len(metric.coded)
    a_query = n_rows * a_pair
    few = n_dimensions <= FEW_DIMENSIONS and not len(metric.coded)
    walk = (_PAIR_WALK_A_QUERY if few else _TILE_WALK_A_QUERY) * (1 + k / 10)
    if a_query < walk or not n_dimensions:
        return "brute", True
    levels = max(math.log2(n_rows / 32), 1)
    building = 300_000 + n_rows * (levels * _BUILD_A_ROW_AND_LEVEL + 10 * n_dimensions)
    saving = n_queries * (a_query - walk)
    sure = n_dimensions <= _SURE_DIMENSIONS and not len(metric.coded)
    if building > saving * (0.5 if sure else _WORTH_TRYING):
        return "brute", False
    if sure or not isinstance(tree := build("kd_tree"), TileWalk):
        return "kd_tree", True
    pays = _share_scanned(metric, tree, k) * _TILE_WALK_PENALTY * a_query + walk < a_query
    return "kd_tree" if pays else "brute", True


def _share_scanned(metric: EmbeddedMetric, tree: TileWalk, k: int) -> float:
    """How much of the tree a query needs, judged by a few training rows."""
    step = max(len(metric.sample) // _PROBE_QUERIES, 1)
    probe = tree.screen.probe(metric.sample.take(slice(None, None, step)))
    try:
        return tree.share_scanned(Shortlist(tree.screen, probe, k + 1, None))
    except (BluntError, CrowdedError):
        return 0.0  # Many close rows: a tree at least keeps the far ones out.
