"""Building the algorithm that the user named, and choosing one for `auto`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from knn_cli.arrays import column_medians
from knn_cli.errors import UsageError
from knn_cli.options import Search
from knn_cli.search.algorithms import projection
from knn_cli.search.algorithms.brute import Algorithm, Brute
from knn_cli.search.algorithms.candidates import Candidates, NeedsFinerScreen, TooManyCandidates
from knn_cli.search.algorithms.pair_walk import PairWalk
from knn_cli.search.algorithms.rare_values import RareValuesFirst, rare_columns
from knn_cli.search.algorithms.tile_walk import TileWalk
from knn_cli.search.algorithms.within_windows import WithinWindows
from knn_cli.search.conditions import ConditionRows
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import BruteForceMetric, Metric, Precision, Screen
from knn_cli.search.screens.choice import screen_for
from knn_cli.search.screens.differences import PairScreen
from knn_cli.search.screens.product import ProductScreen

# These are two short cuts for brute force. Only `auto` takes them, and only if a sample shows that
# they pay.
PROJECTED, RARE_VALUES = "projected", "rare values"

# Up to this many dimensions a query reaches only a few leaves, so small leaves pay.
FEW_DIMENSIONS = 3
SMALL_LEAF = 48
LARGE_LEAF = 384
# If a query admits fewer rows than a large leaf holds, most of such a leaf would be wasted on it.
_NARROW_WINDOW_LEAF = 128

# These are rough costs in nanoseconds. Only their ratios matter, and they affect only the speed.
_BUILD_PER_ROW_AND_LEVEL = 6
_PAIR_WALK_PER_QUERY = 450
_TILE_WALK_PER_QUERY = 900
# A tree that prunes nothing costs this many times what brute force does.
_TILE_WALK_PENALTY = 1.2
# A tree nearly always prunes well if `_contrast` is below this. That holds for Gaussian data of up
# to about 13 dimensions, and for most real tables.
_PRUNING_CONTRAST = 0.555
# With a higher contrast, a tree is built only as a trial, and only if the trial costs under this
# share of the time that a tree could save over brute force.
_WORTH_TRYING = 0.02
# Under conditions, brute force costs as much as screening this many rows for each that is admitted.
_WINDOW_PENALTY = 4
_WINDOW_PER_QUERY = 15_000
# If a query admits less than this share of the rows, a tree pays by the conditions alone.
_NARROW_SHARE = 0.02
_MAX_DIMENSIONS = 256
_SAMPLED_QUERIES = 48
# The search by rare values is tried only for at least this many pairs of a query and a row.
_MIN_RARE_VALUE_PAIRS = 3_000_000
# On wide rows that a tree can prune, a projection costs about this share of brute force.
_PROJECTED_SHARE = 0.3
# With fewer queries or pairs, finding the directions and projecting the rows takes longer than it
# saves.
_MIN_PROJECTED_QUERIES, _MIN_PROJECTED_PAIRS = 1000, 30_000_000


def usable_algorithm(metric: Metric[Any], name: str) -> str:
    """Return `name`, or "brute" if the metric cannot use a tree.

    Texts beside other columns are searched by brute force, whichever algorithm is named. For any
    other metric without tree bounds, naming a tree is an error.
    """
    if metric.has_tree_bounds or name == "brute":
        return name
    has_dimensions = isinstance(metric, EmbeddedMetric) and metric.geometry.n_dimensions
    if name != "auto" and not has_dimensions:
        raise UsageError(
            f"{name} cannot search under this distance. The algorithms that work are "
            "brute and auto."
        )
    return "brute"


def build_algorithm(
    metric: Metric[Any],
    name: str,
    search: Search,
    k: int,
    precision: Precision,
    conditions: ConditionRows | None,
) -> Algorithm:
    def brute(screen: Screen[Any]) -> Algorithm:
        return (
            Brute(screen, len(metric.rows))
            if conditions is None
            else WithinWindows(screen, conditions)
        )

    if isinstance(metric, BruteForceMetric):
        return brute(metric.screen(precision))
    assert isinstance(metric, EmbeddedMetric)
    if name == RARE_VALUES:
        fallback = Brute(screen_for(metric, precision), len(metric.rows))
        return RareValuesFirst(fallback, rare_columns(metric))
    if name == PROJECTED and precision == Precision.FLOAT32:
        screen = ProductScreen(metric, precision)
        if (basis := projection.best_basis(screen, k)) is not None:
            return projection.Projected(screen, basis)
    if name in ("brute", PROJECTED):
        return brute(screen_for(metric, precision))
    return _walk_for(metric, name, search.leaf_size, precision, conditions)


def _walk_for(
    metric: EmbeddedMetric,
    algorithm: str,
    leaf_size: int | None,
    precision: Precision,
    conditions: ConditionRows | None,
) -> Algorithm:
    has_few_dimensions = metric.n_dimensions <= FEW_DIMENSIONS and not len(metric.code_columns)
    if conditions is not None and not has_few_dimensions and conditions.n_admitted < LARGE_LEAF:
        leaf_size = leaf_size or _NARROW_WINDOW_LEAF
    leaf_size = leaf_size or (SMALL_LEAF if has_few_dimensions else LARGE_LEAF)
    if leaf_size <= 64 and has_few_dimensions:
        screen = PairScreen(metric, precision)
        return PairWalk(screen, algorithm, leaf_size, conditions)
    return TileWalk(screen_for(metric, precision), algorithm, leaf_size, conditions)


def choose_algorithm(
    metric: Metric[Any],
    n_queries: int,
    k: int,
    build: Callable[[str], Algorithm],
    share: float | None,
) -> tuple[str, bool]:
    """Return the name of the quickest algorithm, and whether that is final.

    A choice is not final if more queries could make another algorithm quicker. `share` is the share
    of the rows that a query admits, or None if there are no conditions.
    """
    assert isinstance(metric, EmbeddedMetric)
    if share is not None and share < _PROJECTED_SHARE:  # The short cuts would screen every row.
        return _tree_or_brute(metric, n_queries, k, build, share)
    is_large = n_queries * len(metric.rows) >= _MIN_RARE_VALUE_PAIRS
    if (
        is_large
        and rare_columns(metric)
        and _rare_values_settle_most(metric, k, build(RARE_VALUES))
    ):
        return RARE_VALUES, True
    name, is_final = _tree_or_brute(metric, n_queries, k, build, share)
    can_project = metric.norm == 2 and not len(metric.code_columns)
    if name != "brute" or not can_project or metric.n_dimensions < projection.MIN_DIMENSIONS:
        return name, is_final
    if n_queries < _MIN_PROJECTED_QUERIES or n_queries * len(metric.rows) < _MIN_PROJECTED_PAIRS:
        return name, False
    return PROJECTED, True


def _tree_or_brute(
    metric: EmbeddedMetric,
    n_queries: int,
    k: int,
    build: Callable[[str], Algorithm],
    share: float | None,
) -> tuple[str, bool]:
    n_rows, n_dimensions = len(metric.rows), metric.n_dimensions
    pair_cost = (
        0.25 + n_dimensions * (0.014 if metric.norm == 2 else 0.08) + 0.2 * len(metric.code_columns)
    )
    query_cost = n_rows * pair_cost
    if share is not None:
        query_cost = min(query_cost * _WINDOW_PENALTY * share + _WINDOW_PER_QUERY, query_cost)
    has_few_dimensions = n_dimensions <= FEW_DIMENSIONS and not len(metric.code_columns)
    walk_cost = (_PAIR_WALK_PER_QUERY if has_few_dimensions else _TILE_WALK_PER_QUERY) * (
        1 + k / 10
    )
    if query_cost < walk_cost or not 0 < n_dimensions <= _MAX_DIMENSIONS:
        return "brute", True
    levels = max(math.log2(n_rows / 32), 1)
    build_cost = 300_000 + n_rows * (levels * _BUILD_PER_ROW_AND_LEVEL + 10 * n_dimensions)
    saving = n_queries * (query_cost - walk_cost)
    if build_cost > saving / 2:
        return "brute", False
    prunes = has_few_dimensions or _contrast(metric) < _PRUNING_CONTRAST
    has_projection = metric.norm == 2 and n_dimensions >= projection.MIN_DIMENSIONS
    # A tree cannot split on categories compared by code.
    if prunes and not len(metric.code_columns) and not has_projection:
        return "kd_tree", True
    if share is not None:  # A trial would need the windows of its queries.
        return "kd_tree" if prunes or share < _NARROW_SHARE else "brute", True
    # The factor 4 is there because a search of so few queries is slow for its size.
    trial_cost = build_cost + 4 * _SAMPLED_QUERIES * query_cost
    if not prunes and trial_cost > saving * _WORTH_TRYING:
        return "brute", False
    if not isinstance(tree := build("kd_tree"), TileWalk):
        return "kd_tree", True
    tree_cost = _share_scanned(metric, tree, k) * _TILE_WALK_PENALTY * query_cost + walk_cost
    pays = tree_cost < query_cost * (_PROJECTED_SHARE if has_projection else 1)
    return "kd_tree" if pays else "brute", True


def _rare_values_settle_most(metric: EmbeddedMetric, k: int, algorithm: Algorithm) -> bool:
    """Say whether most sampled rows find all their neighbours among rows with a shared value."""
    assert isinstance(algorithm, RareValuesFirst)
    prepared = algorithm.screen.prepare_queries(metric.sample)
    try:
        _, is_settled = algorithm.scan_shared_values(prepared, k + 1, np.empty(0))
    except NeedsFinerScreen, TooManyCandidates:
        return False
    return bool(is_settled.mean() > 0.5)


def _contrast(metric: EmbeddedMetric) -> float:
    """Return the typical ratio of a row's nearest distance to its median distance, in a sample.

    The nearer this is to 1, the more alike all distances are, and the less a tree can prune.
    """
    with np.errstate(all="ignore"):
        sample = metric.embed(metric.sample)
        squares = np.einsum("ij,ij->i", sample, sample)
        squared_distances = np.sort(
            squares[:64, None] + squares - 2 * sample[:64] @ sample.T, axis=1
        )
        return float(
            np.sqrt(
                column_medians(
                    squared_distances[:, 1:2] / squared_distances[:, [len(sample) // 2]]
                )[0]
            )
        )


def _share_scanned(metric: EmbeddedMetric, tree: TileWalk, k: int) -> float:
    """Return the share of the leaves that a query must scan, judging by a few training rows."""
    step = max(len(metric.sample) // _SAMPLED_QUERIES, 1)
    prepared = tree.screen.prepare_queries(metric.sample.take(slice(None, None, step)))
    try:
        return tree.share_scanned(Candidates(tree.screen, prepared, k + 1, None))
    except NeedsFinerScreen, TooManyCandidates:
        return 0.0  # Many rows are close together, and a tree at least keeps the far ones out.
