"""The screens that subtract embedded values directly, as the 1- and infinity-norms require."""

import numpy as np

from knn_cli.arrays import Array, Floats, Ints, slices
from knn_cli.search.points import powered
from knn_cli.search.screens.base import NormScreen, Pick, by_dimension

# The differences are computed this many bytes at a time. Fewer would fit a faster cache, while more
# let threads run side by side for longer.
_DIFFERENCE_BYTES = 6 << 20


class DifferenceScreen(NormScreen):
    """A screen that subtracts every query from every row of a tile."""

    tile_queries = 2560

    def _distances(self, queries: Array, pick: Pick) -> Array:
        # NumPy is quick only along a long last axis. The queries go on that axis, unless the rows
        # far outnumber them.
        by_row, by_query = by_dimension(pick(self._rows)), by_dimension(queries)
        flip = by_row.shape[-1] > 8 * by_query.shape[-1]
        short, long = (by_query, by_row) if flip else (by_row, by_query)
        estimates = np.empty((*short.shape[1:], long.shape[-1]), long.dtype)
        with np.errstate():
            # Broadcasting skips NumPy's slow buffer when the last axis is at least as long as the
            # buffer. Leaving `errstate` restores the buffer's size.
            np.setbufsize(1024)
            for chunk in slices(
                len(estimates), _DIFFERENCE_BYTES // (estimates[0].nbytes * len(long))
            ):
                other = long[:, chunk, None] if long.ndim == 3 else long[:, None]
                differences = powered(short[:, chunk, ..., None] - other, self.norm)
                self.combine.reduce(
                    differences, axis=0, out=estimates[chunk], dtype=estimates.dtype
                )
                # Freeing this lets the next chunk reuse its memory, which is still in the cache.
                del differences
        return np.ascontiguousarray(estimates.swapaxes(-1, -2)) if flip else estimates


class PairScreen(NormScreen):
    """A screen for comparing each query with a few rows, as in a tree with small leaves.

    It subtracts the values directly, which has far less rounding error than a matrix product.
    """

    def arrange(self, order: Ints, embedded: Floats | None = None) -> None:
        super().arrange(order, embedded)
        self._columns = by_dimension(self._rows)
        self._rows = self._columns.T

    def pairs(self, locations: Floats, runs: Ints, size: int) -> Floats:
        """Return the estimates of each query against its own run of rows, as (n_queries, size)."""
        differences = self._columns.reshape(len(locations), -1, size).take(runs, axis=1)
        differences -= locations[:, :, None]
        estimates: Floats = self.combine.reduce(powered(differences, self.norm))
        return estimates


class Int16Screen(DifferenceScreen):
    """A screen for the 1- and infinity-norms that rounds to 16 bits, which doubles the speed.

    Each dimension is clipped, so that the estimate over all dimensions cannot overflow.
    """

    # Under the 1-norm the dimensions share the 16-bit range. With more than this many, each would
    # get too few steps.
    max_dimensions = 80

    def _choose_scale(self, sample: Floats) -> float:
        """Return the factor that fits the values into 16 bits, and set `clip_at` to match."""
        percentile_99 = (
            np.sort(np.abs(sample), axis=0)[len(sample) * 99 // 100]
            if sample.shape[1]
            else np.ones(1)
        )
        clip_at = 2.5 * np.maximum(percentile_99, percentile_99.mean() / 2 or 1)
        scale = (32000 if self.norm == 1 else 16000) / float(self.combine.reduce(clip_at))
        self.clip_at = np.floor(clip_at * scale) if self.norm == 1 else 16000
        return scale

    def _fit_to_range(self, exact: Floats) -> Floats:
        rounded: Floats = np.rint(super()._fit_to_range(exact), out=exact)
        return rounded

    def _as_queries(self, embedded: Floats) -> Array:
        return embedded.astype(np.int16)

    def slack_for(self, lengths: Floats) -> Floats:
        # Rounding to integers moves the query and the row by at most half a unit each, in every
        # dimension.
        return super().slack_for(lengths) + (self.n_dimensions if self.norm == 1 else 1)

    def _distances(self, queries: Array, pick: Pick) -> Array:
        estimates = super()._distances(queries, pick).view(np.uint16)
        # Padding gets the highest possible estimate.
        estimates[pick(self.order) < 0] = np.iinfo(np.uint16).max
        return estimates
