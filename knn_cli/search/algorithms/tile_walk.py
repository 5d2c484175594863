"""The walk for more dimensions, where leaves are large and many queries share each one."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from knn_cli.arrays import (
    CACHE_CELLS,
    Floats,
    Ints,
    changes,
    runs,
    slices,
    spaced,
    stable_order,
)
from knn_cli.search.algorithms.candidates import (
    MAX_CANDIDATES,
    MAX_QUERIES,
    NO_QUERY,
    Candidates,
)
from knn_cli.search.algorithms.walks import Walk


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
        if self._has_few_queries(candidates):
            self._scan_without_descending(
                candidates, locations, partial(self._scan_nodes, candidates)
            )
            return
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
        slots, node = (
            _packed(query, node) if len(candidates.prepared) > 1 else (query[:, None], node)
        )
        run, width = node - (1 << level), slots.shape[1]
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


def _packed(query: Ints, node: Ints) -> tuple[Ints, Ints]:
    """Return the queries of each tile, as (n_tiles, width), and the node of each tile."""
    starts = np.flatnonzero(changes(node))
    counts = np.diff(starts, append=len(node))
    width = 1 << min(max(round(np.log2(len(query) / len(starts)) / 2) + 2, 0), 8)
    width = min(width, int(counts.max()))
    n_tiles = -(-counts // width)
    slots = np.full((n_tiles.sum(), width), NO_QUERY)
    slots.ravel()[runs((n_tiles.cumsum() - n_tiles) * width, counts)[1]] = query
    return slots, node.take(starts).repeat(n_tiles)
