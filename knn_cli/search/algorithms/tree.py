"""One balanced tree in flat arrays. The k-d tree and the ball tree differ only in their bounds.

Nodes are numbered as in a heap: the root is 1, and node i has children 2i and 2i + 1. Every node
of a level holds equally many rows, so a level is a (n_nodes, size) view and is split in one call.
"""

import math
from functools import partial
from typing import Protocol

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Floats, Ints, slices, spaced
from knn_cli.plain_data import plain_data
from knn_cli.runtime.workers import run_all
from knn_cli.search.points import powered

# Rows split by one task. Below this, threads cost more than they give.
TASK_ROWS = 1 << 17
# In a dimension with this share of distinct values, too few are equal to matter.
_VARIED = 0.9
# Far past the value at which screens clip their coordinates.
_BEYOND = 2.0**60


@plain_data
class Tree:
    depth: int
    leaf_size: int
    rows: Ints  # (n_leaves × leaf_size,) the row at each position
    is_padding: Ints  # (n_leaves × leaf_size,) positions that repeat a row to fill the leaves
    # Both (2, n_leaves). In the first row: the dimension on which each inner node is split,
    # and a value that its left child's rows are at most, and its right child's at least. In the
    # second: the same for the rows that have just that value.
    columns: Ints
    splits: Floats

    def size_at(self, level: int) -> int:
        return self.leaf_size << (self.depth - level)

    def level_holding(self, n_rows: int) -> int:
        """The deepest level whose nodes hold at least this many rows, or the root's."""
        return max(0, self.depth - max(0, math.ceil(math.log2(n_rows / self.leaf_size))))

    def offsets(self, nodes: Ints, positions: Floats, key: int = 0) -> Floats:
        """How far each query lies to the right of its node's split. `nodes` is (..., n_queries)."""
        n_queries = positions.shape[1]
        own = positions.take(self.columns[key].take(nodes) * n_queries + np.arange(n_queries))
        offsets: Floats = own - self.splits[key].take(nodes)
        return offsets

    def leaves_of(self, positions: Floats) -> Ints:
        """The leaf that each query falls into. `positions` is (n_dimensions, n_queries)."""
        nodes = np.ones(positions.shape[1], np.intp)
        for _ in range(self.depth):
            offsets = self.offsets(nodes, positions)
            if len(on := (offsets == 0).nonzero()[0]):
                offsets[on] = self.offsets(nodes.take(on), positions.take(on, axis=1), key=1)
            nodes += nodes + (offsets >= 0)
        return nodes


def build(coordinates: Floats, leaf_size: int) -> Tree:
    """Split at the median by position, so that equal or sorted values cost nothing extra."""
    n_rows = len(coordinates)
    depth = min(max(0, math.ceil(math.log2(n_rows / leaf_size))), n_rows.bit_length() - 1)
    leaf_size = -(-n_rows >> depth)
    if leaf_size > 64:
        leaf_size += -leaf_size % 8  # `Candidates.add_tiles` takes rows in groups of 8.
    source = np.arange(leaf_size << depth)
    source[n_rows:] = np.resize(spaced(n_rows, len(source) - n_rows), len(source) - n_rows)
    padded = np.concatenate([coordinates, coordinates.take(source[n_rows:], axis=0)])
    order = np.arange(len(source))
    variety = _variety(coordinates)
    columns = np.zeros((2, 1 << depth), np.intp)
    splits = np.zeros((2, 1 << depth), coordinates.dtype)

    def grow(root: int, last_level: int) -> None:
        first_level = root.bit_length() - 1
        members = order.reshape(1 << first_level, -1)[root - (1 << first_level)]
        for below in range(last_level - first_level):
            nodes = slice(root << below, (root + 1) << below)
            by_node = members.reshape(1 << below, -1)
            columns[:, nodes], splits[:, nodes] = _split(padded, by_node, variety)

    # The top levels go a node to a task; below them a task grows a whole subtree, in cache.
    shared = min(depth, (len(order) // TASK_ROWS).bit_length())
    for level in range(shared + 1):
        task = partial(grow, last_level=level + 1 if level < shared else depth)
        run_all(task, range(1 << level, 2 << level))
    return Tree(depth, leaf_size, source.take(order), order >= n_rows, columns, splits)


def _variety(coordinates: Floats) -> Floats:
    """Each dimension's share of distinct values, in a sample."""
    sample = np.sort(coordinates.take(spaced(len(coordinates), 256), axis=0), axis=0)
    variety: Floats = (1 + (sample[1:] != sample[:-1]).sum(axis=0)) / len(sample)
    return variety


def _split(coordinates: Floats, members: Ints, variety: Floats) -> tuple[Ints, Floats]:
    """Halve each row of `members`, in place, along the dimension where a sample varies most.

    Rows at the median itself, as most are in a yes/no column, are split along a second dimension.
    Split at random, each half would cover the same space, and neither could ever be ruled out.
    """
    n_nodes, size = members.shape
    sample = coordinates.take(members[:, spaced(size, max(16, 256 // n_nodes))].T, axis=0)
    sample -= sample.mean(axis=0)
    spread = np.square(sample, out=sample).sum(axis=0)

    def along(rows: Ints, columns: Ints) -> Floats:
        values: Floats = coordinates.take(rows * coordinates.shape[1] + columns[:, None])
        return values

    columns = np.tile(spread.argmax(axis=1), (2, 1))
    keys = along(members, columns[0])
    if len(tied := np.flatnonzero(variety.take(columns[0]) < _VARIED)):
        spread[tied, columns[0, tied]] = 0
        columns[1, tied] = (spread[tied] * variety**2).argmax(axis=1)
        coarse = keys[tied]
        side = np.sign(coarse - np.partition(coarse, size // 2, axis=1)[:, size // 2, None])
        keys[tied] = along(members[tied], columns[1, tied]) + side * _BEYOND
    moves = keys.argpartition(size // 2, axis=1)
    moves += np.arange(0, members.size, size)[:, None]
    members[:] = members.take(moves)
    return columns, coordinates[members[:, size // 2], columns]


class Bounds(Protocol):
    def __init__(self, tree: Tree, columns: Floats, norm: float, rounding: float) -> None:
        """`columns` is (n_dimensions, n_positions), in the tree's order."""

    def lowest(self, nodes: Ints, positions: Floats) -> Floats:
        """No row of a node has a lower estimate. `nodes` broadcasts against `positions[0]`."""


def _estimate(differences: Floats, norm: float) -> Floats:
    estimate: Floats = (np.maximum if norm == np.inf else np.add).reduce(powered(differences, norm))
    return estimate


class Boxes:
    """The k-d tree's bound: the distance to the smallest box around a node's rows."""

    def __init__(self, tree: Tree, columns: Floats, norm: float, rounding: float) -> None:
        self.norm = norm
        self.low, self.high = np.zeros((2, len(columns), 2 << tree.depth), columns.dtype)
        starts = np.arange(0, columns.shape[1], tree.leaf_size)
        for sides, extreme in (self.low, np.minimum), (self.high, np.maximum):
            sides[:, 1 << tree.depth :] = extreme.reduceat(columns, starts, axis=1)
            for level in reversed(range(tree.depth)):
                below = sides[:, 2 << level : 4 << level]
                sides[:, 1 << level : 2 << level] = extreme(below[:, ::2], below[:, 1::2])

    def lowest(self, nodes: Ints, positions: Floats) -> Floats:
        # In each dimension a row is at least as far from the query as the box's nearest point.
        nearest = np.maximum(self.low.take(nodes, axis=1), positions)
        np.minimum(nearest, self.high.take(nodes, axis=1), out=nearest)
        nearest -= positions
        return _estimate(nearest, self.norm)


class Balls:
    """The ball tree's bound: the distance to a node's centre, less its radius."""

    def __init__(self, tree: Tree, columns: Floats, norm: float, rounding: float) -> None:
        self.norm, self.rounding = norm, rounding
        self.centers = np.zeros((len(columns), 2 << tree.depth), columns.dtype)
        self.radii = np.zeros(2 << tree.depth, columns.dtype)
        for level in range(tree.depth + 1):
            members = columns.reshape(len(columns), 1 << level, -1)
            centers = self.centers[:, 1 << level : 2 << level]
            centers[:] = members.mean(axis=2)
            lengths = np.empty(members.shape[1:], columns.dtype)
            for part in slices(members.shape[2], 16 * CACHE_CELLS // centers.size):
                lengths[:, part] = self._length(members[:, :, part] - centers[:, :, None])
            self.radii[1 << level : 2 << level] = lengths.max(axis=1) * (1 + 2 * rounding)

    def _length(self, differences: Floats) -> Floats:
        estimate = _estimate(differences, self.norm)
        return np.sqrt(estimate, out=estimate) if self.norm == 2 else estimate

    def lowest(self, nodes: Ints, positions: Floats) -> Floats:
        # By the triangle inequality, with both lengths rounded the safe way. The last term is the
        # most that a length loses when its squares underflow.
        distance = self._length(self.centers.take(nodes, axis=1) - positions) * (
            1 - 2 * self.rounding
        )
        distance -= self.radii.take(nodes) + 2.0**-50
        return powered(np.maximum(distance, 0, out=distance), self.norm)


BOUNDS: dict[str, type[Bounds]] = {"kd_tree": Boxes, "ball_tree": Balls}
