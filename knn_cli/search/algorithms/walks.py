"""Two ways to take a block of queries through a tree. Neither loops over rows or queries.

Both first scan each query's *home node*, a small node that the query falls into, which gives the
query a limit. They then scan the other leaves whose lower bounds are within that limit.

Under conditions, the tree also splits the rows by the conditions' numbers, and a walk skips any
node that lies outside the query's window.
"""

from collections.abc import Iterator

import numpy as np

from knn_cli.arrays import (
    CACHE_CELLS,
    Floats,
    Ints,
    changes,
    ranks_within,
    runs,
    slices,
    spaced,
    stable_order,
)
from knn_cli.runtime.workers import run_all
from knn_cli.search.algorithms import tree as trees
from knn_cli.search.algorithms.bounds import BOUNDS, boxes_of
from knn_cli.search.algorithms.candidates import (
    MAX_CANDIDATES,
    MAX_QUERIES,
    NO_QUERY,
    Candidates,
    TooManyCandidates,
)
from knn_cli.search.conditions import ConditionRows, Windows
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Precision
from knn_cli.search.points import Points, powered
from knn_cli.search.screens.base import NormScreen
from knn_cli.search.screens.choice import screen_for
from knn_cli.search.screens.differences import PairScreen

# Up to this many dimensions a query reaches only a few leaves, so small leaves pay.
FEW_DIMENSIONS = 3
SMALL_LEAF = 48
LARGE_LEAF = 384
# If a query admits fewer rows than a large leaf holds, most of such a leaf would be wasted on it.
_NARROW_WINDOW_LEAF = 128


def walk_for(
    metric: EmbeddedMetric,
    algorithm: str,
    leaf_size: int | None,
    precision: Precision,
    conditions: ConditionRows | None,
) -> Walk:
    has_few_dimensions = metric.n_dimensions <= FEW_DIMENSIONS and not len(metric.code_columns)
    if conditions is not None and not has_few_dimensions and conditions.n_admitted < LARGE_LEAF:
        leaf_size = leaf_size or _NARROW_WINDOW_LEAF
    leaf_size = leaf_size or (SMALL_LEAF if has_few_dimensions else LARGE_LEAF)
    if leaf_size <= 64 and has_few_dimensions:
        screen = PairScreen(metric, precision)
        return PairWalk(screen, algorithm, leaf_size, conditions)
    return TileWalk(screen_for(metric, precision), algorithm, leaf_size, conditions)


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

    def scan(self, candidates: Candidates) -> None:
        raise NotImplementedError


class PairWalk(Walk):
    """A walk for small leaves, in which (query, node) pairs descend one level at a time."""

    screen: PairScreen
    block_size = 16384
    # A query that reaches more leaves than this has a poor limit.
    _USUAL_LEAVES = 32
    # A query with no limit takes in about this many times more rows at each step.
    _STEP = 4

    def scan(self, candidates: Candidates) -> None:
        """Add candidates from each query's home node, and then from the leaves that are near.

        The home node is the node that the query falls in, on a level whose nodes hold enough rows.
        """
        tree, locations = self.tree, self.screen.query_locations(candidates.prepared)
        level = tree.level_holding(max(3 * candidates.k, 1))
        in_tree = self._with_conditions(locations, candidates.windows)
        home_nodes = tree.leaves_of(in_tree) >> (tree.depth - level)
        self._scan_nodes(
            candidates, locations, np.arange(len(home_nodes)), home_nodes, level, is_first=True
        )

        # Every row outside the home node lies under a sibling of that node or of one of its
        # ancestors. It is therefore on the far side of the split between those siblings.
        path = home_nodes >> np.arange(level)[:, None]
        to_split = powered(tree.past_split(path >> 1, in_tree), self.screen.norm)
        if candidates.filter is not None:  # A split along a condition says nothing of distance.
            to_split[tree.split_dimensions[0].take(path >> 1) >= len(locations)] = 0
        crossed = (to_split <= candidates.cutoff[:-1]).ravel().nonzero()[0]
        query, node = crossed % len(home_nodes), path.take(crossed) ^ 1
        # A query that found too few admitted rows has no limit, and would reach every leaf. So it
        # goes up its path a little at a time, until it has one.
        while candidates.k and candidates.filter is not None and len(query):
            is_near = np.isfinite(self._bounds(candidates, locations, query, node))
            query, node = query[is_near], node[is_near]
            lowest_node = np.zeros(len(home_nodes), np.intp)
            np.maximum.at(lowest_node, query, node)
            is_next = np.isinf(candidates.limit).take(query) & (
                node * self._STEP > lowest_node.take(query)
            )
            if not is_next.any():
                break
            self._descend(candidates, locations, query[is_next], node[is_next])
            candidates.tighten()
            query, node = query[~is_next], node[~is_next]
        self._descend(candidates, locations, query, node)

    def _bounds(self, candidates: Candidates, locations: Floats, query: Ints, node: Ints) -> Floats:
        lowest = self.bounds.lowest(node, locations.take(query, axis=1))
        return self._within_windows(lowest, candidates, node, query)

    def _descend(self, candidates: Candidates, locations: Floats, query: Ints, node: Ints) -> None:
        """Scan the leaves below each query's nodes that are within its limit."""
        tree, reached = self.tree, [(query[:0], node[:0], locations.ravel()[:0])]
        n_reached = 0
        while len(query):
            if len(query) + n_reached > 2 * MAX_CANDIDATES and len(candidates.prepared) > 1:
                raise TooManyCandidates
            lowest = self._bounds(candidates, locations, query, node)
            near = lowest <= candidates.cutoff.take(query)
            is_leaf = node >= 1 << tree.depth
            leaves, inner = (near & is_leaf).nonzero()[0], (near & ~is_leaf).nonzero()[0]
            reached.append((query.take(leaves), node.take(leaves), lowest.take(leaves)))
            n_reached += len(leaves)
            query, left = query.take(inner), 2 * node.take(inner)
            query, node = np.concatenate([query, query]), np.concatenate([left, left + 1])
        query, leaf, lowest = map(np.concatenate, zip(*reached))
        self._scan_leaves(candidates, locations, query, leaf, lowest)

    def _scan_leaves(
        self, candidates: Candidates, locations: Floats, query: Ints, leaf: Ints, lowest: Floats
    ) -> None:
        """Scan the leaves that the queries reach.

        A query that reaches many leaves scans its nearest few first, which may rule out the rest.
        """
        max_leaves = self._USUAL_LEAVES * (1 + 3 * candidates.k // self.tree.leaf_size)
        while candidates.k and len(query) and (counts := np.bincount(query)).max() > max_leaves:
            far_reaching = np.flatnonzero(counts.take(query) > max_leaves)
            far_reaching = far_reaching.take(lowest.take(far_reaching).argsort())
            far_reaching = far_reaching.take(stable_order(query.take(far_reaching)))
            is_deferred = np.zeros(len(query), bool)
            is_deferred[far_reaching] = ranks_within(query.take(far_reaching)) >= max_leaves // 2
            self._scan_nodes(
                candidates,
                locations,
                query[~is_deferred],
                leaf[~is_deferred],
                self.tree.depth,
                is_first=False,
            )
            candidates.tighten()
            is_deferred &= lowest <= candidates.cutoff.take(query)
            query, leaf, lowest, max_leaves = (
                query[is_deferred],
                leaf[is_deferred],
                lowest[is_deferred],
                4 * max_leaves,
            )
        self._scan_nodes(candidates, locations, query, leaf, self.tree.depth, is_first=False)

    def _scan_nodes(
        self,
        candidates: Candidates,
        locations: Floats,
        query: Ints,
        node: Ints,
        level: int,
        is_first: bool,
    ) -> None:
        """Screen each query against the rows of its node. All the nodes must be on `level`."""
        size = self.tree.size_at(level)
        for chunk in slices(len(query), 8 * CACHE_CELLS // size):
            run = node[chunk] - (1 << level)
            estimates = self.screen.pairs(locations.take(query[chunk], axis=1), run, size)
            candidates.add_runs(estimates, run * size, query[chunk], is_first)


class TileWalk(Walk):
    """A walk for large leaves, which screens each leaf in tiles with the queries that reach it."""

    block_size = MAX_QUERIES
    # The walk descends this many levels at once. A longer stride needs fewer calls, but computes
    # bounds for nodes whose parents could have been ruled out.
    _STRIDE = 4
    # A home node holds at least this many rows. More give a tighter first limit, but take longer to
    # scan.
    HOME_NODE_ROWS = 256
    # A home node is enlarged for categories only if the tree has room for this many such nodes.
    # Otherwise scanning it would be most of the work.
    _MIN_NODES = 16
    # Leaves whose bound is within this share of the limit are scanned first, since they may rule
    # the others out.
    _CLOSE = 0.3
    _TILE_CELLS = 1 << 20

    def scan(self, candidates: Candidates) -> None:
        locations = self.screen.query_locations(candidates.prepared)
        home_nodes, home_level = self._scan_home_nodes(candidates, locations)
        if not home_level:
            return
        reached: list[tuple[Ints, Ints, Floats]] = []
        n_reached = 0
        for entries in self._leaves_in_reach(candidates, locations, home_nodes, home_level):
            reached.append(entries)
            n_reached += len(entries[0])
            if n_reached > MAX_CANDIDATES:
                self._scan_leaves(candidates, reached)
                reached, n_reached = [], 0
        if n_reached:
            self._scan_leaves(candidates, reached)

    def _scan_home_nodes(self, candidates: Candidates, locations: Floats) -> tuple[Ints, int]:
        """Scan each query's home node, and return those nodes and their level."""
        # The tree does not split on a category that has many values. A tight limit then needs rows
        # that share the query's value, so the node is made large enough to hold a few rows of every
        # value.
        metric = self.screen.metric
        rows_for_categories = (
            2 * candidates.k * int(metric.sizes[metric.code_columns].max(initial=0))
        )
        if rows_for_categories * self._MIN_NODES > len(self.tree.rows):
            rows_for_categories = 0
        home_rows = self.HOME_NODE_ROWS
        if self._conditions is not None:
            home_rows = min(home_rows, self._conditions.n_admitted + 1)
        level = self.tree.level_holding(max(home_rows, 16 * candidates.k, rows_for_categories))
        leaves = self.tree.leaves_of(self._with_conditions(locations, candidates.windows))
        home_nodes = leaves >> (self.tree.depth - level)
        by_node = stable_order(home_nodes)
        self._scan_nodes(candidates, by_node, home_nodes.take(by_node), level, is_first=True)
        return home_nodes, level

    def _leaves_in_reach(
        self, candidates: Candidates, locations: Floats, home_nodes: Ints, home_level: int
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield arrays (query, leaf, lower bound) for the leaves within each query's limit.

        Leaves in the query's home node are left out. The pairs of one leaf are adjacent.
        """
        depth, waiting = self.tree.depth, [(1, 0, np.arange(len(home_nodes)))]
        while waiting:
            node, level, queries = waiting.pop()
            stride = (depth - level - 1) % self._STRIDE + 1
            level += stride
            descendants = np.arange(node << stride, (node + 1) << stride)[:, None]
            lowest = self._lowest(descendants, locations, queries)
            lowest = self._within_windows(lowest, candidates, descendants, queries)
            near = lowest <= candidates.cutoff.take(queries)
            if level >= home_level:
                near &= descendants >> (level - home_level) != home_nodes.take(queries)
            if level < depth:
                children = np.flatnonzero(near.any(axis=1)).tolist()
                waiting += [
                    ((node << stride) + child_index, level, queries[near[child_index]])
                    for child_index in children
                ]
            else:
                kept = near.ravel().nonzero()[0]
                child = kept // len(queries)
                yield (
                    queries.take(kept - child * len(queries)),
                    child + descendants[0],
                    lowest.take(kept),
                )

    def _lowest(self, nodes: Ints, locations: Floats, queries: Ints) -> Floats:
        """Return the lower bound of each node for each query, as (n_nodes, n_queries)."""
        chunks = slices(len(queries), 8 * CACHE_CELLS // (len(nodes) * len(locations)))
        bounds = [
            self.bounds.lowest(nodes, locations.take(queries[chunk], axis=1)[:, None])
            for chunk in chunks
        ]
        return bounds[0] if len(bounds) == 1 else np.hstack(bounds)

    def _scan_leaves(
        self, candidates: Candidates, reached: list[tuple[Ints, Ints, Floats]]
    ) -> None:
        query, leaf, lowest = map(np.concatenate, zip(*reached))
        # A query with no limit yet is taken to have the highest of the others' limits.
        highest = candidates.limit[np.isfinite(candidates.limit)].max(initial=0)
        close = lowest <= np.minimum(self._CLOSE * candidates.cutoff.take(query), highest)
        first = close.nonzero()[0]
        self._scan_nodes(
            candidates, query.take(first), leaf.take(first), self.tree.depth, is_first=False
        )
        candidates.tighten()
        rest = (~close & (lowest <= candidates.cutoff.take(query))).nonzero()[0]
        self._scan_nodes(
            candidates, query.take(rest), leaf.take(rest), self.tree.depth, is_first=False
        )

    def _scan_nodes(
        self, candidates: Candidates, query: Ints, node: Ints, level: int, is_first: bool
    ) -> None:
        """Screen each query against the rows of its node. The pairs of one node must be adjacent.

        Each node's queries are packed into tiles of one width, so that one call screens many nodes.
        """
        if not len(query):
            return
        starts = np.flatnonzero(changes(node))
        counts = np.diff(starts, append=len(node))
        width = 1 << min(max(round(np.log2(len(query) / len(starts)) / 2) + 2, 0), 8)
        width = min(width, int(counts.max()))
        n_tiles = -(-counts // width)
        slots = np.full((n_tiles.sum(), width), NO_QUERY)
        slots.ravel()[runs((n_tiles.cumsum() - n_tiles) * width, counts)[1]] = query
        run = (node.take(starts) - (1 << level)).repeat(n_tiles)
        size, n_dimensions = self.tree.size_at(level), self.screen.n_dimensions
        for chunk in slices(len(run), self._TILE_CELLS // (size * max(width, n_dimensions))):
            tiles = self.screen.tiles(candidates.prepared.take(slots[chunk]), run[chunk], size)
            candidates.add_tiles(tiles, run[chunk] * size, slots[chunk], is_first)
            # Freeing these lets the next tiles reuse their memory, which is still in the cache.
            del tiles

    def share_scanned(self, candidates: Candidates) -> float:
        """Search for the queries, and return the share of leaves that their limits still reach."""
        self.scan(candidates)
        candidates.tighten()
        leaves = (1 << self.tree.depth) + spaced(1 << self.tree.depth, 512)[:, None]
        locations = self.screen.query_locations(candidates.prepared)
        lowest = self._lowest(leaves, locations, np.arange(len(candidates.prepared)))
        return float((lowest <= candidates.cutoff[:-1]).mean())
