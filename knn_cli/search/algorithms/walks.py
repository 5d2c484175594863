"""What `pair_walk` and `tile_walk` share. Each takes a whole block of queries through a tree.

Both first scan each query's *home node*, a small node that the query falls into, which gives the
query a limit. They then scan the other leaves whose lower bounds are within that limit.

Under conditions, the tree also splits the rows by the conditions' numbers, and a walk skips any
node that lies outside the query's window.
"""

from collections.abc import Callable

import numpy as np

from knn_cli.arrays import (
    CACHE_CELLS,
    Floats,
    Ints,
    slices,
    stable_order,
)
from knn_cli.runtime.workers import run_all
from knn_cli.search.algorithms import tree as trees
from knn_cli.search.algorithms.bounds import BOUNDS, boxes_of
from knn_cli.search.algorithms.candidates import (
    Candidates,
)
from knn_cli.search.conditions import ConditionRows, Windows
from knn_cli.search.points import Points
from knn_cli.search.screens.base import NormScreen

# For this many queries, and this many pairs of a query and a leaf, bounding every leaf takes fewer
# calls than descending the tree.
_FEW_QUERIES, _FEW_BOUNDS = 4, 1 << 15


class Walk:
    block_size: int

    def __init__(
        self, screen: NormScreen, kind: str, leaf_size: int, conditions: ConditionRows | None
    ) -> None:
        self.screen, self._conditions = screen, conditions
        embedded = screen.embed(screen.metric.rows)
        if conditions is None:
            self.tree = trees.build(embedded, leaf_size)
        else:
            both = np.hstack([embedded, conditions.locations()])
            self.tree = trees.build(both, leaf_size, conditions.values.shape[1])
            self._condition_boxes = boxes_of(self.tree, conditions.at(self.tree.rows))
        embedded = embedded.take(self.tree.rows, axis=0)
        self.bounds = BOUNDS[kind](
            self.tree, np.ascontiguousarray(embedded.T), screen.norm, float(screen.rounding)
        )
        screen.arrange(np.where(self.tree.is_padding, -1, self.tree.rows), embedded)

    def _with_conditions(self, locations: Floats, windows: Windows | None) -> Floats:
        """Return the queries' `locations` in all the tree's dimensions, with any conditions'."""
        if self._conditions is None:
            return locations
        return np.vstack([locations, self._conditions.locations(windows).T])

    def _within_windows(
        self, lowest: Floats, candidates: Candidates, node: Ints, query: Ints
    ) -> Floats:
        """Return the nodes' lower bounds, made infinite where the query admits none of the rows."""
        if candidates.filter is None:
            return lowest
        low, high = (sides.take(node, axis=1) for sides in self._condition_boxes)
        return np.where(candidates.filter.windows.overlap(low, high, query), lowest, np.inf)

    def query_order(self, queries: Points, windows: Windows | None) -> Ints:
        """Return the queries in order of their leaf, since those in one leaf need the same rows."""

        def leaves(chunk: slice) -> Ints:
            locations = np.ascontiguousarray(self.screen.embed(queries.take(chunk)).T)
            own_windows = windows and windows.take(np.arange(chunk.start, chunk.stop))
            return self.tree.leaves_of(self._with_conditions(locations, own_windows))

        chunks = slices(len(queries), CACHE_CELLS // 2)
        return stable_order(np.concatenate(run_all(leaves, chunks)))

    def _has_few_queries(self, candidates: Candidates) -> bool:
        n_queries = len(candidates.prepared)
        are_few = n_queries <= _FEW_QUERIES and n_queries << self.tree.depth <= _FEW_BOUNDS
        # One leaf must be enough to give each query a limit.
        return are_few and candidates.filter is None and 4 * candidates.k <= self.tree.leaf_size

    def _scan_without_descending(
        self,
        candidates: Candidates,
        locations: Floats,
        scan_nodes: Callable[[Ints, Ints, int, bool], None],
    ) -> None:
        """Scan each query's nearest leaf, and then every other leaf that is within its limit.

        `scan_nodes` takes the queries, their nodes, the nodes' level, and whether it sets limits.
        """
        depth = self.tree.depth
        leaves = np.arange(1 << depth, 2 << depth)
        lowest = self.bounds.lowest(leaves[None], locations[:, :, None])  # (n_queries, n_leaves)
        nearest = lowest.argmin(axis=1)
        by_leaf = nearest.argsort()
        scan_nodes(by_leaf, leaves[nearest[by_leaf]], depth, True)
        is_in_reach = lowest <= candidates.cutoff[:-1, None]
        is_in_reach[np.arange(len(nearest)), nearest] = False
        leaf, query = is_in_reach.T.nonzero()
        scan_nodes(np.ascontiguousarray(query), leaves.take(leaf), depth, False)

    def scan(self, candidates: Candidates) -> None:
        raise NotImplementedError
