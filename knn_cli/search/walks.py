"""Two ways to take a block of queries through a tree. Neither loops over rows or queries."""

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Floats, Ints, changes, slices, spaced, stable_order
from knn_cli.search import tree as trees
from knn_cli.search.brute import scan_rows
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.points import Points
from knn_cli.search.screens import DifferenceScreen, NormScreen, powered, screen_for
from knn_cli.search.shortlist import BUDGET, CrowdedError, Shortlist
from knn_cli.workers import run_all

# Up to this many dimensions a query reaches only a few leaves, so small leaves pay.
FEW_DIMENSIONS = 4
SMALL_LEAF = 32
LARGE_LEAF = 384


def walk_for(
    metric: EmbeddedMetric, algorithm: str, leaf_size: int | None, precise: bool, jobs: int | None
) -> "Walk":
    few = metric.n_dimensions <= FEW_DIMENSIONS and not len(metric.coded)
    leaf_size = leaf_size or (SMALL_LEAF if few else LARGE_LEAF)
    pairwise = leaf_size <= 2 * SMALL_LEAF and not len(metric.coded)
    screen = screen_for(metric, precise, pairwise)
    return (PairWalk if pairwise else TileWalk)(screen, algorithm, leaf_size, jobs)


class Walk:
    block_size: int

    def __init__(self, screen: NormScreen, kind: str, leaf_size: int, jobs: int | None) -> None:
        self.screen, self.jobs = screen, jobs
        placed = screen.place(screen.metric.rows)
        self.tree = trees.build(placed, leaf_size, jobs)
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
        return stable_order(np.concatenate(run_all(homes, parts, self.jobs)))

    def positions(self, shortlist: Shortlist) -> Floats:
        return self.screen.positions(shortlist.probe).astype(self.screen.dtype, copy=False)

    def scan(self, shortlist: Shortlist) -> None:
        raise NotImplementedError


class PairWalk(Walk):
    """For small leaves: a frontier of (query, node) pairs goes down a level at a time."""

    screen: DifferenceScreen
    block_size = 8192

    def scan(self, shortlist: Shortlist) -> None:
        tree, positions = self.tree, self.positions(shortlist)
        level = tree.level_holding(max(3 * shortlist.k, 1))
        homes = tree.homes(positions) >> (tree.depth - level)
        self._score(shortlist, positions, np.arange(len(homes)), homes, level, seed=True)

        # Every other row lies under the sibling of some ancestor, and beyond that ancestor's split.
        path = homes >> np.arange(level)[:, None]
        beyond = powered(tree.offsets(path >> 1, positions), self.screen.norm)
        crossed = (beyond <= shortlist.cutoff).ravel().nonzero()[0]
        query, node = crossed % len(homes), path.take(crossed) ^ 1
        reached = [(query[:0], node[:0])]
        n_reached = 0
        while len(query):
            if (len(query) + n_reached) * len(positions) > 8 * BUDGET and len(homes) > 1:
                raise CrowdedError
            lowest = self.bounds.lowest(node, positions.take(query, axis=1))
            near = lowest <= shortlist.cutoff.take(query)
            is_leaf = node >= 1 << tree.depth
            leaves, inner = (near & is_leaf).nonzero()[0], (near & ~is_leaf).nonzero()[0]
            reached.append((query.take(leaves), node.take(leaves)))
            n_reached += len(leaves)
            query, left = query.take(inner), 2 * node.take(inner)
            query, node = np.concatenate([query, query]), np.concatenate([left, left + 1])
        query, node = map(np.concatenate, zip(*reached))
        self._score(shortlist, positions, query, node, tree.depth, seed=False)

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
        size = self.tree.leaf_size << (self.tree.depth - level)
        for part in slices(len(query), 4 * CACHE_CELLS // size):
            runs = node[part] - (1 << level)
            scores = self.screen.pairs(positions.take(query[part], axis=1), runs, size)
            if seed:
                shortlist.seed(part, scores)
            shortlist.add_runs(scores, runs * size, query[part])


class TileWalk(Walk):
    """For large leaves: each leaf is screened, as in brute force, by the queries that reach it."""

    block_size = 8192
    # Levels descended at once. More means fewer calls, but bounds for nodes that were out of reach.
    _STRIDE = 4
    # Rows around a query's home that set its first limit.
    _HOME_ROWS = 1024

    def scan(self, shortlist: Shortlist) -> None:
        tree, positions = self.tree, self.positions(shortlist)
        homes, home_level = self.scan_homes(shortlist, positions)

        def visit(node: int, level: int, queries: Ints) -> None:
            stride = (tree.depth - level - 1) % self._STRIDE + 1
            level += stride
            below = np.arange(node << stride, (node + 1) << stride)[:, None]
            near = self._within_reach(shortlist, below, positions, queries)
            if level >= home_level:
                near &= below >> (level - home_level) != homes.take(queries)
            counts = np.count_nonzero(near, axis=1)
            for child in np.argsort(-counts)[: np.count_nonzero(counts)].tolist():
                if level < tree.depth:
                    visit((node << stride) + child, level, queries[near[child]])
                else:
                    span = tree.span((node << stride) + child)
                    scan_rows(shortlist, span, queries[near[child]], seed=False)

        if home_level:
            visit(1, 0, np.arange(len(homes)))

    def scan_homes(self, shortlist: Shortlist, positions: Floats) -> tuple[Ints, int]:
        """Scan the node around each query. Gives those nodes and their level."""
        tree = self.tree
        level = tree.level_holding(max(self._HOME_ROWS, 16 * shortlist.k))
        homes = tree.homes(positions) >> (tree.depth - level)
        by_home = stable_order(homes)
        for queries in np.split(by_home, np.flatnonzero(changes(homes.take(by_home)))[1:]):
            scan_rows(shortlist, tree.span(int(homes[queries[0]])), queries, seed=True)
        return homes, level

    def _within_reach(
        self, shortlist: Shortlist, nodes: Ints, positions: Floats, queries: Ints
    ) -> Ints:
        """(n_nodes, n_queries): whether a node may hold a row within the query's limit."""
        near = np.empty((len(nodes), len(queries)), bool)
        for part in slices(len(queries), 8 * CACHE_CELLS // (len(nodes) * len(positions))):
            lowest = self.bounds.lowest(nodes, positions.take(queries[part], axis=1)[:, None])
            near[:, part] = lowest <= shortlist.cutoff.take(queries[part])
        return near

    def share_scanned(self, shortlist: Shortlist) -> float:
        """The share of the leaves that queries with these limits cannot rule out."""
        leaves = (1 << self.tree.depth) + spaced(1 << self.tree.depth, 512)[:, None]
        queries = np.arange(len(shortlist.probe))
        return float(
            self._within_reach(shortlist, leaves, self.positions(shortlist), queries).mean()
        )
