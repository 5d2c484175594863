"""Two ways to take a block of queries through a tree. Neither loops over rows or queries.

Both first scan each query's *own node*, a small one that it falls in, which gives it a limit. Then
they scan the other leaves whose bounds are within that limit.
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
from knn_cli.search.algorithms.candidates import (
    MAX_CANDIDATES,
    MAX_QUERIES,
    NO_QUERY,
    Candidates,
    TooManyCandidates,
)
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Precision
from knn_cli.search.points import Points, powered
from knn_cli.search.screens.norms import NormScreen, PairScreen, screen_for

# Up to this many dimensions a query reaches only a few leaves, so small leaves pay.
FEW_DIMENSIONS = 3
SMALL_LEAF = 48
LARGE_LEAF = 384


def walk_for(
    metric: EmbeddedMetric, algorithm: str, leaf_size: int | None, precision: Precision
) -> Walk:
    few = metric.n_dimensions <= FEW_DIMENSIONS and not len(metric.code_columns)
    leaf_size = leaf_size or (SMALL_LEAF if few else LARGE_LEAF)
    if leaf_size <= 64 and few:
        screen = PairScreen(metric, precision)
        return PairWalk(screen, algorithm, leaf_size)
    return TileWalk(screen_for(metric, precision), algorithm, leaf_size)


class Walk:
    block_size: int

    def __init__(self, screen: NormScreen, kind: str, leaf_size: int) -> None:
        self.screen = screen
        coordinates = screen.coordinates_of(screen.metric.rows)
        self.tree = trees.build(coordinates, leaf_size)
        coordinates = coordinates.take(self.tree.rows, axis=0)
        self.bounds = trees.BOUNDS[kind](
            self.tree, np.ascontiguousarray(coordinates.T), screen.norm, float(screen.rounding)
        )
        screen.arrange(np.where(self.tree.is_padding, -1, self.tree.rows), coordinates)

    def sequence(self, queries: Points) -> Ints:
        """Queries that fall in one leaf go together, since they need the same few leaves."""

        def leaves(part: slice) -> Ints:
            return self.tree.leaves_of(
                np.ascontiguousarray(self.screen.coordinates_of(queries.take(part)).T)
            )

        parts = slices(len(queries), CACHE_CELLS // 2)
        return stable_order(np.concatenate(run_all(leaves, parts)))

    def scan(self, candidates: Candidates) -> None:
        raise NotImplementedError


class PairWalk(Walk):
    """For small leaves: a frontier of (query, node) pairs goes down a level at a time."""

    screen: PairScreen
    block_size = 16384
    # A query that reaches more leaves than this has a poor limit.
    _USUAL_LEAVES = 32

    def scan(self, candidates: Candidates) -> None:
        tree, positions = self.tree, self.screen.positions(candidates.prepared)
        level = tree.level_holding(max(3 * candidates.k, 1))
        own_nodes = tree.leaves_of(positions) >> (tree.depth - level)
        self._scan_nodes(
            candidates, positions, np.arange(len(own_nodes)), own_nodes, level, is_first=True
        )

        # Every other row lies under the sibling of some ancestor, and beyond that ancestor's split.
        path = own_nodes >> np.arange(level)[:, None]
        beyond = powered(tree.offsets(path >> 1, positions), self.screen.norm)
        crossed = (beyond <= candidates.cutoff[:-1]).ravel().nonzero()[0]
        query, node = crossed % len(own_nodes), path.take(crossed) ^ 1
        reached = [(query[:0], node[:0], beyond.ravel()[:0])]
        n_reached = 0
        while len(query):
            if len(query) + n_reached > 2 * MAX_CANDIDATES and len(own_nodes) > 1:
                raise TooManyCandidates
            lowest = self.bounds.lowest(node, positions.take(query, axis=1))
            near = lowest <= candidates.cutoff.take(query)
            is_leaf = node >= 1 << tree.depth
            leaves, inner = (near & is_leaf).nonzero()[0], (near & ~is_leaf).nonzero()[0]
            reached.append((query.take(leaves), node.take(leaves), lowest.take(leaves)))
            n_reached += len(leaves)
            query, left = query.take(inner), 2 * node.take(inner)
            query, node = np.concatenate([query, query]), np.concatenate([left, left + 1])
        self._scan_leaves(candidates, positions, *map(np.concatenate, zip(*reached)))

    def _scan_leaves(
        self, candidates: Candidates, positions: Floats, query: Ints, leaf: Ints, lowest: Floats
    ) -> None:
        """Where a query reaches many leaves, scan its nearest few first: they rule out the rest."""
        most = self._USUAL_LEAVES * (1 + 3 * candidates.k // self.tree.leaf_size)
        while candidates.k and len(query) and (counts := np.bincount(query)).max() > most:
            far_reaching = np.flatnonzero(counts.take(query) > most)
            far_reaching = far_reaching.take(lowest.take(far_reaching).argsort())
            far_reaching = far_reaching.take(stable_order(query.take(far_reaching)))
            later = np.zeros(len(query), bool)
            later[far_reaching] = ranks_within(query.take(far_reaching)) >= most // 2
            self._scan_nodes(
                candidates, positions, query[~later], leaf[~later], self.tree.depth, False
            )
            candidates.tighten()
            later &= lowest <= candidates.cutoff.take(query)
            query, leaf, lowest, most = query[later], leaf[later], lowest[later], 4 * most
        self._scan_nodes(candidates, positions, query, leaf, self.tree.depth, is_first=False)

    def _scan_nodes(
        self,
        candidates: Candidates,
        positions: Floats,
        query: Ints,
        node: Ints,
        level: int,
        is_first: bool,
    ) -> None:
        """Screen each query against the rows of its node, all nodes being of one level."""
        size = self.tree.size_at(level)
        for part in slices(len(query), 8 * CACHE_CELLS // size):
            run = node[part] - (1 << level)
            estimates = self.screen.pairs(positions.take(query[part], axis=1), run, size)
            candidates.add_runs(estimates, run * size, query[part], is_first)


class TileWalk(Walk):
    """For large leaves: each leaf is screened, as in brute force, by the queries that reach it."""

    block_size = MAX_QUERIES
    # Levels descended at once. More means fewer calls, but bounds for nodes that were out of reach.
    _STRIDE = 4
    # Rows in a query's own node. More give a tighter first limit, but take longer to scan.
    OWN_NODE_ROWS = 256
    # An own node is at most one of this many parts of the tree, or it would be most of the work.
    _MIN_NODES = 16
    # Leaves whose bound is within this share of the limit go first, and may rule the others out.
    _CLOSE = 0.3
    _TILE_CELLS = 1 << 20

    def scan(self, candidates: Candidates) -> None:
        positions = self.screen.positions(candidates.prepared)
        own_nodes, own_level = self._scan_own_nodes(candidates, positions)
        if not own_level:
            return
        reached: list[tuple[Ints, Ints, Floats]] = []
        n_reached = 0
        for found in self._leaves(candidates, positions, own_nodes, own_level):
            reached.append(found)
            n_reached += len(found[0])
            if n_reached > MAX_CANDIDATES:
                self._scan_leaves(candidates, reached)
                reached, n_reached = [], 0
        if n_reached:
            self._scan_leaves(candidates, reached)

    def _scan_own_nodes(self, candidates: Candidates, positions: Floats) -> tuple[Ints, int]:
        """Scan the node around each query. Gives those nodes and their level."""
        # The tree does not split on a category of many values. A tight limit then needs rows with
        # the query's value, so the node is made large enough to hold a few rows of each.
        metric = self.screen.metric
        for_categories = 2 * candidates.k * int(metric.sizes[metric.code_columns].max(initial=0))
        if for_categories * self._MIN_NODES > len(self.tree.rows):
            for_categories = 0
        level = self.tree.level_holding(max(self.OWN_NODE_ROWS, 16 * candidates.k, for_categories))
        own_nodes = self.tree.leaves_of(positions) >> (self.tree.depth - level)
        by_node = stable_order(own_nodes)
        self._scan_nodes(candidates, by_node, own_nodes.take(by_node), level, is_first=True)
        return own_nodes, level

    def _leaves(
        self, candidates: Candidates, positions: Floats, own_nodes: Ints, own_level: int
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """(query, leaf, bound) for the leaves in reach, except the own nodes', a leaf at a time."""
        depth, waiting = self.tree.depth, [(1, 0, np.arange(len(own_nodes)))]
        while waiting:
            node, level, queries = waiting.pop()
            stride = (depth - level - 1) % self._STRIDE + 1
            level += stride
            below = np.arange(node << stride, (node + 1) << stride)[:, None]
            lowest = self._lowest(below, positions, queries)
            near = lowest <= candidates.cutoff.take(queries)
            if level >= own_level:
                near &= below >> (level - own_level) != own_nodes.take(queries)
            if level < depth:
                children = np.flatnonzero(near.any(axis=1)).tolist()
                waiting += [((node << stride) + c, level, queries[near[c]]) for c in children]
            else:
                kept = near.ravel().nonzero()[0]
                child = kept // len(queries)
                yield queries.take(kept - child * len(queries)), child + below[0], lowest.take(kept)

    def _lowest(self, nodes: Ints, positions: Floats, queries: Ints) -> Floats:
        """(n_nodes, n_queries)."""
        parts = slices(len(queries), 8 * CACHE_CELLS // (len(nodes) * len(positions)))
        every = [
            self.bounds.lowest(nodes, positions.take(queries[p], axis=1)[:, None]) for p in parts
        ]
        return every[0] if len(every) == 1 else np.hstack(every)

    def _scan_leaves(
        self, candidates: Candidates, reached: list[tuple[Ints, Ints, Floats]]
    ) -> None:
        query, leaf, lowest = map(np.concatenate, zip(*reached))
        close = lowest <= self._CLOSE * candidates.cutoff.take(query)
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
        """Screen each query against the rows of its node. Pairs of one node are next to each other.

        Each node's queries are put into tiles of one width, so that one call screens many nodes.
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
        for part in slices(len(run), self._TILE_CELLS // (size * max(width, n_dimensions))):
            tiles = self.screen.tiles(candidates.prepared.take(slots[part]), run[part], size)
            candidates.add_tiles(tiles, run[part] * size, slots[part], is_first)
            del tiles  # The next then reuse this memory, which is still in the cache.

    def share_scanned(self, candidates: Candidates) -> float:
        """The share of the leaves that the queries cannot rule out, once they have searched."""
        self.scan(candidates)
        candidates.tighten()
        leaves = (1 << self.tree.depth) + spaced(1 << self.tree.depth, 512)[:, None]
        positions = self.screen.positions(candidates.prepared)
        lowest = self._lowest(leaves, positions, np.arange(len(candidates.prepared)))
        return float((lowest <= candidates.cutoff[:-1]).mean())
