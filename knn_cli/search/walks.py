"""Two ways to take a block of queries through a tree. Neither loops over rows or queries."""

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
from knn_cli.search import tree as trees
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.points import Points
from knn_cli.search.screens import NormScreen, PairScreen, powered, screen_for
from knn_cli.search.shortlist import BUDGET, MOST_QUERIES, NOBODY, CrowdedError, Shortlist
from knn_cli.workers import run_all

# Up to this many dimensions a query reaches only a few leaves, so small leaves pay.
FEW_DIMENSIONS = 3
SMALL_LEAF = 48
LARGE_LEAF = 384


def walk_for(
    metric: EmbeddedMetric, algorithm: str, leaf_size: int | None, precise: bool
) -> "Walk":
    few = metric.n_dimensions <= FEW_DIMENSIONS and not len(metric.coded)
    leaf_size = leaf_size or (SMALL_LEAF if few else LARGE_LEAF)
    if leaf_size <= 64 and few:
        screen = PairScreen(metric, precise)
        return PairWalk(screen, algorithm, leaf_size)
    return TileWalk(screen_for(metric, precise), algorithm, leaf_size)


class Walk:
    block_size: int

    def __init__(self, screen: NormScreen, kind: str, leaf_size: int) -> None:
        self.screen = screen
        placed = screen.place(screen.metric.rows)
        self.tree = trees.build(placed, leaf_size)
        placed = placed.take(self.tree.rows, axis=0)
        self.bounds = trees.BOUNDS[kind](
            self.tree, np.ascontiguousarray(placed.T), screen.norm, float(screen.rounding)
        )
        screen.arrange(np.where(self.tree.is_padding, -1, self.tree.rows), placed)

    def sequence(self, queries: Points) -> Ints:
        """Queries that share a home go together, and then need the same few leaves."""

        def homes(part: slice) -> Ints:
            return self.tree.homes(np.ascontiguousarray(self.screen.place(queries.take(part)).T))

        parts = slices(len(queries), CACHE_CELLS // 2)
        return stable_order(np.concatenate(run_all(homes, parts)))

    def scan(self, shortlist: Shortlist) -> None:
        raise NotImplementedError


class PairWalk(Walk):
    """For small leaves: a frontier of (query, node) pairs goes down a level at a time."""

    screen: PairScreen
    block_size = 16384
    # A query that reaches more leaves than this has a poor limit.
    _USUAL_LEAVES = 32

    def scan(self, shortlist: Shortlist) -> None:
        tree, positions = self.tree, self.screen.positions(shortlist.probe)
        level = tree.level_holding(max(3 * shortlist.k, 1))
        homes = tree.homes(positions) >> (tree.depth - level)
        self._score(shortlist, positions, np.arange(len(homes)), homes, level, seed=True)

        # Every other row lies under the sibling of some ancestor, and beyond that ancestor's split.
        path = homes >> np.arange(level)[:, None]
        beyond = powered(tree.offsets(path >> 1, positions), self.screen.norm)
        crossed = (beyond <= shortlist.cutoff[:-1]).ravel().nonzero()[0]
        query, node = crossed % len(homes), path.take(crossed) ^ 1
        reached = [(query[:0], node[:0], beyond.ravel()[:0])]
        n_reached = 0
        while len(query):
            if len(query) + n_reached > 2 * BUDGET and len(homes) > 1:
                raise CrowdedError
            lowest = self.bounds.lowest(node, positions.take(query, axis=1))
            near = lowest <= shortlist.cutoff.take(query)
            is_leaf = node >= 1 << tree.depth
            leaves, inner = (near & is_leaf).nonzero()[0], (near & ~is_leaf).nonzero()[0]
            reached.append((query.take(leaves), node.take(leaves), lowest.take(leaves)))
            n_reached += len(leaves)
            query, left = query.take(inner), 2 * node.take(inner)
            query, node = np.concatenate([query, query]), np.concatenate([left, left + 1])
        self._score_leaves(shortlist, positions, *map(np.concatenate, zip(*reached)))

    def _score_leaves(
        self, shortlist: Shortlist, positions: Floats, query: Ints, leaf: Ints, lowest: Floats
    ) -> None:
        """A query with a poor home reaches many leaves, and its nearest few rule out the rest."""
        most = self._USUAL_LEAVES * (1 + 3 * shortlist.k // self.tree.leaf_size)
        while shortlist.k and len(query) and (counts := np.bincount(query)).max() > most:
            lost = np.flatnonzero(counts.take(query) > most)
            lost = lost.take(lowest.take(lost).argsort())
            lost = lost.take(stable_order(query.take(lost)))
            later = np.zeros(len(query), bool)
            later[lost] = ranks_within(query.take(lost)) >= most // 2
            self._score(shortlist, positions, query[~later], leaf[~later], self.tree.depth, False)
            shortlist.tighten()
            later &= lowest <= shortlist.cutoff.take(query)
            query, leaf, lowest, most = query[later], leaf[later], lowest[later], 4 * most
        self._score(shortlist, positions, query, leaf, self.tree.depth, seed=False)

    def _score(
        self,
        shortlist: Shortlist,
        positions: Floats,
        query: Ints,
        node: Ints,
        level: int,
        seed: bool,
    ) -> None:
        """Score each query against the rows of its node, all nodes being of one level."""
        size = self.tree.size_at(level)
        for part in slices(len(query), 8 * CACHE_CELLS // size):
            run = node[part] - (1 << level)
            scores = self.screen.pairs(positions.take(query[part], axis=1), run, size)
            shortlist.add_runs(scores, run * size, query[part], seed)


class TileWalk(Walk):
    """For large leaves: each leaf is screened, as in brute force, by the queries that reach it."""

    block_size = MOST_QUERIES
    # Levels descended at once. More means fewer calls, but bounds for nodes that were out of reach.
    _STRIDE = 4
    # Rows around a query's home that set its first limit.
    _HOME_ROWS = 256
    # A home is widened only while the tree would still hold this many.
    _LEAST_HOMES = 16
    # Leaves whose bound is within this share of the limit go first, and may rule the others out.
    _CLOSE = 0.3
    _TILE_CELLS = 1 << 20

    def scan(self, shortlist: Shortlist) -> None:
        positions = self.screen.positions(shortlist.probe)
        homes, home_level = self._scan_homes(shortlist, positions)
        if not home_level:
            return
        reached: list[tuple[Ints, Ints, Floats]] = []
        n_reached = 0
        for found in self._leaves(shortlist, positions, homes, home_level):
            reached.append(found)
            n_reached += len(found[0])
            if n_reached > BUDGET:
                self._score_leaves(shortlist, reached)
                reached, n_reached = [], 0
        if n_reached:
            self._score_leaves(shortlist, reached)

    def _scan_homes(self, shortlist: Shortlist, positions: Floats) -> tuple[Ints, int]:
        """Scan the node around each query. Gives those nodes and their level."""
        # The tree cannot see a category of many values. A home with a few rows of each value still
        # gives a tight limit, and is worth scanning if it is a small part of the whole.
        metric = self.screen.metric
        mixed = 2 * shortlist.k * int(metric.sizes[metric.coded].max(initial=0))
        if mixed * self._LEAST_HOMES > len(self.tree.rows):
            mixed = 0
        level = self.tree.level_holding(max(self._HOME_ROWS, 16 * shortlist.k, mixed))
        homes = self.tree.homes(positions) >> (self.tree.depth - level)
        by_home = stable_order(homes)
        self._score(shortlist, by_home, homes.take(by_home), level, seed=True)
        return homes, level

    def _leaves(
        self, shortlist: Shortlist, positions: Floats, homes: Ints, home_level: int
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """(query, leaf, bound) for the leaves in reach, those at home aside, a leaf at a time."""
        depth, waiting = self.tree.depth, [(1, 0, np.arange(len(homes)))]
        while waiting:
            node, level, queries = waiting.pop()
            stride = (depth - level - 1) % self._STRIDE + 1
            level += stride
            below = np.arange(node << stride, (node + 1) << stride)[:, None]
            lowest = self._lowest(below, positions, queries)
            near = lowest <= shortlist.cutoff.take(queries)
            if level >= home_level:
                near &= below >> (level - home_level) != homes.take(queries)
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

    def _score_leaves(self, shortlist: Shortlist, reached: list[tuple[Ints, Ints, Floats]]) -> None:
        query, leaf, lowest = map(np.concatenate, zip(*reached))
        close = lowest <= self._CLOSE * shortlist.cutoff.take(query)
        first = close.nonzero()[0]
        self._score(shortlist, query.take(first), leaf.take(first), self.tree.depth, seed=False)
        shortlist.tighten()
        rest = (~close & (lowest <= shortlist.cutoff.take(query))).nonzero()[0]
        self._score(shortlist, query.take(rest), leaf.take(rest), self.tree.depth, seed=False)

    def _score(self, shortlist: Shortlist, query: Ints, node: Ints, level: int, seed: bool) -> None:
        """Score each query against the rows of its node. Pairs of one node are next to each other.

        Each node's queries are dealt into tiles of one width, so that one call scores many nodes.
        """
        if not len(query):
            return
        starts = np.flatnonzero(changes(node))
        counts = np.diff(starts, append=len(node))
        width = 1 << min(max(round(np.log2(len(query) / len(starts)) / 2) + 2, 0), 8)
        width = min(width, int(counts.max()))
        n_tiles = -(-counts // width)
        lanes = np.full((n_tiles.sum(), width), NOBODY)
        lanes.ravel()[runs((n_tiles.cumsum() - n_tiles) * width, counts)[1]] = query
        run = (node.take(starts) - (1 << level)).repeat(n_tiles)
        size, n_dimensions = self.tree.size_at(level), self.screen.n_dimensions
        for part in slices(len(run), self._TILE_CELLS // (size * max(width, n_dimensions))):
            tiles = self.screen.tiles(shortlist.probe.take(lanes[part]), run[part], size)
            shortlist.add_tiles(tiles, run[part] * size, lanes[part], seed)
            del tiles  # So that the next ones are made in the same, still cached, memory.

    def share_scanned(self, shortlist: Shortlist) -> float:
        """The share of the leaves that the queries cannot rule out, once they have searched."""
        self.scan(shortlist)
        shortlist.tighten()
        leaves = (1 << self.tree.depth) + spaced(1 << self.tree.depth, 512)[:, None]
        positions = self.screen.positions(shortlist.probe)
        lowest = self._lowest(leaves, positions, np.arange(len(shortlist.probe)))
        return float((lowest <= shortlist.cutoff[:-1]).mean())
