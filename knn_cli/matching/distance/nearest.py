"""Finding the nearest rows of the second file, for queries that may have gaps."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, row_keys, stable_order
from knn_cli.options import Search
from knn_cli.plain_data import plain_data
from knn_cli.search.index import Index
from knn_cli.search.listing import Listing, Wanted, find
from knn_cli.search.metric import Geometry, Metric
from knn_cli.search.points import Points

# A gap adds this to a squared distance. It is the mean squared difference between two random rows
# in a scaled column, so the gap counts neither for a pair nor against it.
_SQUARED_GAP = 2.0


@plain_data
class Queries:
    """Some rows, ready for the search."""

    points: Points
    gaps: Bools | None = None  # (n_rows, n_amounts) where a number or a date is missing

    def __len__(self) -> int:
        return len(self.points)


@plain_data
class Space:
    """How distances are measured."""

    metric: type[Metric[Any]]
    geometry: Geometry
    search: Search
    # (n_amounts,) whether a feature marks the amount's gaps, and so already adds their cost
    is_marked: Bools | None = None


class Nearest:
    """Searches some rows. A query's missing amount is left out, so that no row gains by it."""

    def __init__(self, space: Space, rows: Points) -> None:
        self.space, self.rows = space, rows
        self._complete: Index[Any] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def among(self, rows: Ints) -> Nearest:
        """Return a search of only the given rows, which it renumbers from 0."""
        return Nearest(self.space, self.rows.take(rows))

    def expect(self, n_queries: int, k: int) -> None:
        """Prepare for this many queries in all. Call it before several threads call `find`."""
        self._complete = self._index(self.space.geometry)
        self._complete.expect(n_queries, k)

    def find(
        self, queries: Queries, asked: Ints, wanted: Wanted, own: Ints | None = None
    ) -> Listing:
        """List the nearest rows of the `asked` queries, as `listing.find` does."""

        def search(index: Index[Any], chosen: Ints) -> Listing:
            return find(index, queries.points, chosen, wanted, own)

        self._complete = self._complete or self._index(self.space.geometry)
        if queries.gaps is None or not queries.gaps[asked].any():
            return search(self._complete, asked)
        _, pattern_of = np.unique(row_keys(queries.gaps[asked]), return_inverse=True)
        listings = []
        for pattern in range(pattern_of.max() + 1):
            chosen = asked[pattern_of == pattern]
            listings.append(self._without(queries.gaps[chosen[0]], chosen, search))
        found = Listing.joined(listings)
        found = found.take(stable_order(found.query))
        return found if wanted.radius is None else found.within(wanted.radius)

    def _without(
        self, gaps: Bools, asked: Ints, search: Callable[[Index[Any], Ints], Listing]
    ) -> Listing:
        """Search for queries that all lack the same amounts."""
        geometry, is_marked = self.space.geometry, self.space.is_marked
        assert is_marked is not None and self._complete is not None
        if not gaps.any():
            return search(self._complete, asked)
        factors: Floats = geometry.factors.copy()
        factors[np.flatnonzero(gaps)] = 0
        found = search(self._index(replace(geometry, factors=factors)), asked)
        added = _SQUARED_GAP * np.count_nonzero(gaps & ~is_marked)
        return replace(found, distance=np.sqrt(found.distance**2 + added))

    def _index(self, geometry: Geometry) -> Index[Any]:
        return Index(self.space.metric, geometry, self.rows, self.space.search)
