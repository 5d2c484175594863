"""Single linkage: two rows within the radius are in one group, directly or through other rows."""

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.matching.distance.nearest import Nearest, Queries
from knn_cli.search.listing import Wanted

# How many neighbours are listed for each row. Listing all within the radius could fill the memory.
LISTED = 12


def linked(nearest: Nearest, radius: float) -> tuple[Ints, Floats]:
    """Return, for each row, the first row of its group and the distance to its nearest other row.

    That distance is NaN if no row is within the radius.
    """
    queries, all_rows = Queries(nearest.rows), np.arange(len(nearest))
    pairs = nearest.find(queries, all_rows, Wanted(LISTED, radius), all_rows)
    distances = np.full(len(nearest), np.nan)
    np.fmin.at(distances, pairs.query, pairs.distance)
    root = _joined(all_rows, pairs.query, pairs.row)

    # A link can have been missed only between two rows whose lists were both full. To find those,
    # number their groups, and let the groups with a 1 in some bit search those with a 0. Any two
    # groups differ in some bit, so the work is done once no bit gives a new link.
    crowded, bit = pairs.query[pairs.rank == LISTED], 0
    while True:
        _, groups = np.unique(root.take(crowded), return_inverse=True)
        has_bit = (groups >> bit & 1).astype(bool)
        if not has_bit.any():
            return root, distances
        others = crowded[~has_bit]
        links = nearest.among(others).find(queries, crowded[has_bit], Wanted(1, radius))
        root = _joined(root, links.query, others.take(links.row))
        bit = 0 if len(links.query) else bit + 1


def _joined(root: Ints, left: Ints, right: Ints) -> Ints:
    """Join the groups of each pair of rows. `root` holds the first row of each row's group."""
    root = root.copy()
    left, right = root.take(left), root.take(right)
    while (differ := left != right).any():
        left, right = left[differ], right[differ]
        # Point the later root of each pair at the earlier, and then every row at its new root.
        np.minimum.at(root, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(next_root := root.take(root), root):
            root = next_root
        left, right = root.take(left), root.take(right)
    return root
