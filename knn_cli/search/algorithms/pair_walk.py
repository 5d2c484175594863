"""The walk for few dimensions, where a query reaches only a few small leaves."""

from functools import partial

import numpy as np

from knn_cli.arrays import (
    CACHE_CELLS,
    Floats,
    Ints,
    ranks_within,
    slices,
    stable_order,
)
from knn_cli.search.algorithms.candidates import (
    MAX_CANDIDATES,
    Candidates,
    TooManyCandidates,
)
from knn_cli.search.algorithms.walks import Walk
from knn_cli.search.points import powered
from knn_cli.search.screens.differences import PairScreen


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
        if self._has_few_queries(candidates):
            scan_nodes = partial(self._scan_nodes, candidates, locations)
            self._scan_without_descending(candidates, locations, scan_nodes)
            return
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
        query: Ints = crossed % len(home_nodes)
        node: Ints = path.take(crossed) ^ 1
        if candidates.k and candidates.filter is not None:
            query, node = self._find_limits(candidates, locations, query, node)
        self._descend(candidates, locations, query, node)

    def _find_limits(
        self, candidates: Candidates, locations: Floats, query: Ints, node: Ints
    ) -> tuple[Ints, Ints]:
        """Search some of the nodes, until every query has a limit. Return the pairs that are left.

        A query whose home node held too few admitted rows has no limit, and would reach every leaf.
        So it takes its nodes a few at a time, smallest first. A smaller node has a higher number.
        """
        is_near = np.isfinite(self._bounds(candidates, locations, query, node))
        query, node = query[is_near], node[is_near]
        while True:
            smallest = np.zeros(len(candidates.prepared), np.intp)
            np.maximum.at(smallest, query, node)
            is_small = node * self._STEP > smallest.take(query)
            if not (is_next := is_small & np.isinf(candidates.limit).take(query)).any():
                return query, node
            self._descend(candidates, locations, query[is_next], node[is_next])
            candidates.tighten()
            query, node = query[~is_next], node[~is_next]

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
