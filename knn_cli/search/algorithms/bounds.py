"""Lower bounds on the estimates of the rows in a tree's node: by its box, or by its ball."""

from typing import Protocol

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Floats, Ints, slices
from knn_cli.search.algorithms.tree import Tree
from knn_cli.search.conditions import extremes_of_runs
from knn_cli.search.points import powered


class Bounds(Protocol):
    def __init__(self, tree: Tree, columns: Floats, norm: float, rounding: float) -> None:
        """`columns` holds the embedded rows in the tree's order, as (n_dimensions, n_positions)."""

    def lowest(self, nodes: Ints, locations: Floats) -> Floats:
        """Return a lower bound on the estimate of every row in each node.

        `nodes` broadcasts against `locations[0]`.
        """


def _estimate(differences: Floats, norm: float) -> Floats:
    estimate: Floats = (np.maximum if norm == np.inf else np.add).reduce(powered(differences, norm))
    return estimate


def boxes_of(tree: Tree, columns: Floats) -> tuple[Floats, Floats]:
    """Return each node's lowest and highest values, as (n_dimensions, n_nodes), ignoring gaps."""
    low, high = np.zeros((2, len(columns), 2 << tree.depth), columns.dtype)
    leaves = extremes_of_runs(columns, tree.leaf_size)
    for sides, of_leaves, extreme in zip((low, high), leaves, (np.fmin, np.fmax)):
        sides[:, 1 << tree.depth :] = of_leaves
        for level in reversed(range(tree.depth)):
            below = sides[:, 2 << level : 4 << level]
            sides[:, 1 << level : 2 << level] = extreme(below[:, ::2], below[:, 1::2])
    return low, high


class Boxes:
    """The k-d tree's bound: the distance to the smallest box around a node's rows."""

    def __init__(self, tree: Tree, columns: Floats, norm: float, rounding: float) -> None:
        self.norm = norm
        self.low, self.high = boxes_of(tree, columns)

    def lowest(self, nodes: Ints, locations: Floats) -> Floats:
        # In each dimension a row is at least as far from the query as the box's nearest point.
        nearest = np.maximum(self.low.take(nodes, axis=1), locations)
        np.minimum(nearest, self.high.take(nodes, axis=1), out=nearest)
        nearest -= locations
        return _estimate(nearest, self.norm)


class Balls:
    """The ball tree's bound: the distance to a node's centre, minus its radius."""

    def __init__(self, tree: Tree, columns: Floats, norm: float, rounding: float) -> None:
        self.norm, self.rounding = norm, rounding
        self.centers = np.zeros((len(columns), 2 << tree.depth), columns.dtype)
        self.radii = np.zeros(2 << tree.depth, columns.dtype)
        for level in range(tree.depth + 1):
            members = columns.reshape(len(columns), 1 << level, -1)
            centers = self.centers[:, 1 << level : 2 << level]
            centers[:] = members.mean(axis=2)
            lengths = np.empty(members.shape[1:], columns.dtype)
            for chunk in slices(members.shape[2], 16 * CACHE_CELLS // centers.size):
                lengths[:, chunk] = self._length(members[:, :, chunk] - centers[:, :, None])
            self.radii[1 << level : 2 << level] = lengths.max(axis=1) * (1 + 2 * rounding)

    def _length(self, differences: Floats) -> Floats:
        estimate = _estimate(differences, self.norm)
        return np.sqrt(estimate, out=estimate) if self.norm == 2 else estimate

    def lowest(self, nodes: Ints, locations: Floats) -> Floats:
        # This bound is the triangle inequality, with the distance rounded down and the radius up.
        # The last term is the most that a length can lose when its squares underflow.
        distance = self._length(self.centers.take(nodes, axis=1) - locations) * (
            1 - 2 * self.rounding
        )
        distance -= self.radii.take(nodes) + 2.0**-50
        return powered(np.maximum(distance, 0, out=distance), self.norm)


BOUNDS: dict[str, type[Bounds]] = {"kd_tree": Boxes, "ball_tree": Balls}
