"""One balanced tree in flat arrays. The k-d tree and the ball tree differ only in their bounds.

Nodes are numbered as in a heap: the root is 1, and node i has children 2i and 2i + 1. Every node
of a level holds equally many rows, so a level is a (n_nodes, size) view and is split in one call.
"""

import math
from functools import partial

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, spaced
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import run_all

# One task splits about this many rows. With fewer, threads cost more time than they save.
TASK_ROWS = 1 << 17
# If at least this share of a dimension's values are distinct, its ties are too few to matter.
_VARIED = 0.9
# This is far beyond the value at which screens clip, so adding it outweighs any embedded value.
_BEYOND = 2.0**60
# Rows that are spread evenly over one window have this variance. Any such spread is multiplied by
# the second number, to outweigh the spread of the features.
_WIDE_VARIANCE, _PRIORITY = 1 / 12, 2.0**40


@plain_data
class Tree:
    depth: int
    leaf_size: int
    rows: Ints  # (n_leaves × leaf_size,) the row at each position
    # (n_leaves × leaf_size,) true where a row appears again only to fill the leaves
    is_padding: Bools
    # Both arrays are (2, n_leaves), indexed by key and inner node. Key 0 is the node's split: in
    # that dimension, the left child's rows are at most the value, and the right child's at least.
    # Key 1 is a second split, which breaks ties among the rows that equal the first value.
    split_dimensions: Ints
    split_values: Floats

    def size_at(self, level: int) -> int:
        """Return how many rows each node of this level holds."""
        return self.leaf_size << (self.depth - level)

    def level_holding(self, n_rows: int) -> int:
        """Return the deepest level whose nodes hold at least this many rows, or 0 if none does."""
        return max(0, self.depth - max(0, math.ceil(math.log2(n_rows / self.leaf_size))))

    def past_split(self, nodes: Ints, locations: Floats, key: int = 0) -> Floats:
        """Return how far each query lies to the right of its node's split (negative if left).

        `nodes` has the shape (..., n_queries).
        """
        n_queries = locations.shape[1]
        values = locations.take(
            self.split_dimensions[key].take(nodes) * n_queries + np.arange(n_queries)
        )
        offsets: Floats = values - self.split_values[key].take(nodes)
        return offsets

    def leaves_of(self, locations: Floats) -> Ints:
        """Return the leaf that each query falls into. `locations` is (n_dimensions, n_queries)."""
        nodes = np.ones(locations.shape[1], np.intp)
        for _ in range(self.depth):
            offsets = self.past_split(nodes, locations)
            if len(tied := (offsets == 0).nonzero()[0]):
                offsets[tied] = self.past_split(
                    nodes.take(tied), locations.take(tied, axis=1), key=1
                )
            nodes += nodes + (offsets >= 0)
        return nodes


def build(embedded: Floats, leaf_size: int, n_conditions: int = 0) -> Tree:
    """Build a tree over the embedded rows.

    Each node is cut at its median into two halves of equal size, so equal or sorted values cannot
    unbalance the tree.

    The last `n_conditions` dimensions are the rows' `ConditionRows.locations`. A node is cut along
    those for as long as it is wider than a window, and after that along the others.
    """
    n_rows = len(embedded)
    depth = min(max(0, math.ceil(math.log2(n_rows / leaf_size))), n_rows.bit_length() - 1)
    leaf_size = -(-n_rows >> depth)
    if leaf_size > 64:
        leaf_size += -leaf_size % 8  # `Candidates.add_tiles` takes rows in bundles of 8.
    source = np.arange(leaf_size << depth)
    source[n_rows:] = np.resize(spaced(n_rows, len(source) - n_rows), len(source) - n_rows)
    padded = np.concatenate([embedded, embedded.take(source[n_rows:], axis=0)])
    order = np.arange(len(source))
    variety = _variety(embedded)
    split_dimensions = np.zeros((2, 1 << depth), np.intp)
    split_values = np.zeros((2, 1 << depth), embedded.dtype)

    def grow(root: int, last_level: int) -> None:
        first_level = root.bit_length() - 1
        members = order.reshape(1 << first_level, -1)[root - (1 << first_level)]
        for below in range(last_level - first_level):
            nodes = slice(root << below, (root + 1) << below)
            by_node = members.reshape(1 << below, -1)
            split_dimensions[:, nodes], split_values[:, nodes] = _split(
                padded, by_node, variety, n_conditions
            )

    # In the top levels, each task splits one node. Below them, each task grows a whole subtree,
    # which stays in the cache.
    n_top_levels = min(depth, (len(order) // TASK_ROWS).bit_length())
    for level in range(n_top_levels + 1):
        task = partial(grow, last_level=level + 1 if level < n_top_levels else depth)
        run_all(task, range(1 << level, 2 << level))
    return Tree(
        depth, leaf_size, source.take(order), order >= n_rows, split_dimensions, split_values
    )


def _variety(embedded: Floats) -> Floats:
    """Return each dimension's share of distinct values, in a sample."""
    sample = np.sort(embedded.take(spaced(len(embedded), 256), axis=0), axis=0)
    variety: Floats = (1 + (sample[1:] != sample[:-1]).sum(axis=0)) / len(sample)
    return variety


def _split(
    embedded: Floats, members: Ints, variety: Floats, n_conditions: int
) -> tuple[Ints, Floats]:
    """Halve each node along the dimension in which a sample of its rows varies most.

    `members` has the rows of one node in each of its rows, and is reordered in place. Return the
    nodes' split dimensions and split values, each as (2, n_nodes).

    Rows that equal the median, as most do in a yes/no column, are split along a second dimension.
    If they were split at random, both halves would cover the same space, and neither could ever be
    ruled out.
    """
    n_nodes, size = members.shape
    sample = embedded.take(members[:, spaced(size, max(16, 256 // n_nodes))].T, axis=0)
    sample -= sample.mean(axis=0)
    spread = np.square(sample, out=sample).sum(axis=0)
    if n_conditions:
        variance = spread[:, -n_conditions:] / len(sample)
        spread[:, -n_conditions:] = np.where(variance > _WIDE_VARIANCE, variance * _PRIORITY, 0)

    def values_along(rows: Ints, dimensions: Ints) -> Floats:
        values: Floats = embedded.take(rows * embedded.shape[1] + dimensions[:, None])
        return values

    dimensions = np.tile(spread.argmax(axis=1), (2, 1))
    keys = values_along(members, dimensions[0])
    if len(tied := np.flatnonzero(variety.take(dimensions[0]) < _VARIED)):
        spread[tied, dimensions[0, tied]] = 0
        dimensions[1, tied] = (spread[tied] * variety**2).argmax(axis=1)
        first_keys = keys[tied]
        side = np.sign(first_keys - np.partition(first_keys, size // 2, axis=1)[:, size // 2, None])
        # Rows off the median stay on their side, and only the rest sort by the second dimension.
        keys[tied] = values_along(members[tied], dimensions[1, tied]) + side * _BEYOND
    moves = keys.argpartition(size // 2, axis=1)
    moves += np.arange(0, members.size, size)[:, None]
    members[:] = members.take(moves)
    return dimensions, embedded[members[:, size // 2], dimensions]
