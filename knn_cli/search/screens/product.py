"""The screen for the 2-norm, which uses a matrix product.

The notation, and the scheme for rounding errors, are explained in `base`.
"""

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Array, Floats, Ints, offsets_of, runs, slices
from knn_cli.search.metric import PreparedQueries
from knn_cli.search.screens.base import NormScreen, Pick

# `ProductScreen.pairs` multiplies a query with this many rows at a time.
_PAIRS_PER_RUN = 5


class ProductScreen(NormScreen):
    """A screen that gets a whole tile of squared distances from one matrix product.

    For a row x and a query q, ‖q − x‖² = [x, ‖x‖², 1] · [−2q, 1, ‖q‖²].
    """

    # A tile takes only one NumPy call, so smaller tiles add little overhead.
    tile_cells = 1 << 20

    @property
    def embedded_rows(self) -> Floats:
        return self._rows[:, :-2]

    def query_locations(self, prepared: PreparedQueries) -> Floats:
        # The prepared queries hold −2q.
        locations: Floats = super().query_locations(prepared) * self.dtype(-0.5)
        return locations

    def pairs(self, prepared: PreparedQueries, query: Ints, position: Ints) -> Floats:
        """Return the estimate for each pair (query[i], position[i]), given in order of query."""
        # Each query's rows are padded into runs of equal length, so that one call can multiply many
        # runs.
        counts = np.bincount(query, minlength=len(prepared))
        n_runs = -(-counts // _PAIRS_PER_RUN)
        slots = runs(offsets_of(n_runs)[:-1] * _PAIRS_PER_RUN, counts)[1]
        positions = np.zeros((n_runs.sum(), _PAIRS_PER_RUN), np.intp)
        positions.put(slots, position)
        query_of_run = np.arange(len(prepared)).repeat(n_runs)
        estimates = np.empty((*positions.shape, 1), self.dtype)
        for chunk in slices(
            len(query_of_run), 2 * CACHE_CELLS // (_PAIRS_PER_RUN * self._rows.shape[1])
        ):
            queries = prepared.values.take(query_of_run[chunk], axis=0)[:, :, None]
            np.matmul(self._rows.take(positions[chunk], axis=0), queries, out=estimates[chunk])
        pair_estimates: Floats = estimates.take(slots)
        return pair_estimates

    def tile_width(self, k: int) -> int:
        """Return fewer queries for a large k, so that each tile has more rows.

        The first tile then sets tighter limits, and fewer rows become candidates.
        """
        return max(self.tile_queries * 5 // max(k, 5), 64)

    def _as_rows(self, embedded: Floats) -> Floats:
        rows = np.ones((len(embedded), self.n_dimensions + 2), self.dtype)
        rows[:, :-2] = embedded
        rows[:, -2] = np.einsum("ij,ij->i", embedded, embedded)
        return rows

    def _as_queries(self, embedded: Floats) -> Floats:
        queries = np.ones((len(embedded), self.n_dimensions + 2), self.dtype)
        np.multiply(embedded, -2, out=queries[:, :-2])
        queries[:, -1] = np.einsum("ij,ij->i", embedded, embedded)
        return queries

    def slack_for(self, lengths: Floats) -> Floats:
        # In units of `rounding`, the errors are at most:
        #   for the product,            (2‖q‖ + r)² ≤ 5‖q‖² + 5r²
        #   for the two squared norms,  ‖q‖² + (‖q‖ + r)² ≤ 3‖q‖² + 2r²
        # The terms in ‖q‖² are added here, and `stretch` covers the terms in r².
        return np.asarray(super().slack_for(lengths) + 8 * self.rounding * lengths**2)

    def _distances(self, queries: Array, pick: Pick) -> Array:
        estimates: Floats = pick(self._rows) @ queries.swapaxes(-1, -2)
        return estimates
