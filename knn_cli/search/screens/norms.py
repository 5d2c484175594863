"""Screens for embedded metrics: a matrix product for the 2-norm, plain differences for any norm.

Write r for the embedded distance between a query q and a row x, and ‖q‖ for the query's norm.
Then ‖x‖ ≤ ‖q‖ + r, so every rounding error that is relative to ‖q‖ + ‖x‖ is relative to 2‖q‖ + r:
a `slack` for each query, and a `stretch` of r. A far outlier thus loosens no other row's bound.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Floats, Ints, offsets_of, runs, slices
from knn_cli.runtime.workers import each_strip
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Precision, PreparedQueries, Screen
from knn_cli.search.points import Points, norms, powered
from knn_cli.search.screens.words import WordScreen

# (r + s)² ≤ (1 + SPLIT) r² + (1 + 1 / SPLIT) s², which keeps a limit linear in the estimate.
_SPLIT = 2.0**-10
# Squares below this underflow in the exact step, which then sees no distance.
_UNDERFLOW = 1e-150
# Differences held at once. Fewer would fit a nearer cache; more let threads overlap for longer.
_DIFFERENCE_BYTES = 6 << 20
_PAIRS_PER_RUN = 5
_FAR = 2.0**50
# In usual lengths of a row. Its square must leave float64 enough digits for the other columns.
_CLIPPED_AT = 2.0**12


# Picks a tile's rows out of an array that has one row a position.
Pick = Callable[[Floats], Floats]


def screen_for(metric: EmbeddedMetric, precision: Precision) -> NormScreen:
    if metric.norm == 2:
        return ProductScreen(metric, precision)
    few = metric.norm != 1 or metric.n_dimensions <= Int16Screen.most_dimensions
    return (Int16Screen if few and precision == Precision.FLOAT32 else DifferenceScreen)(
        metric, precision
    )


class NormScreen(Screen[Points]):
    """Estimates are embedded distances in a convenient unit, squared under the 2-norm."""

    # Coordinates are clipped here, so that nothing overflows. Clipping never moves two points
    # apart, so it cannot raise an estimate.
    clip_at: float | Floats = _FAR

    def __init__(self, metric: EmbeddedMetric, precision: Precision) -> None:
        self.metric, self.norm = metric, metric.norm
        self.dtype = np.float32 if precision == Precision.FLOAT32 else np.float64
        self.combine = np.maximum if self.norm == np.inf else np.add
        self.power = 2 if self.norm == 2 else 1
        # A linear map spreads one huge coordinate's error over all, where no clipping removes it.
        finest = Precision.CLIPPED if metric.geometry.linear_map is None else Precision.FLOAT64
        self.has_finer_form, self._is_clipped = precision < finest, precision == Precision.CLIPPED
        if self._is_clipped:
            self.clip_at = _CLIPPED_AT
        if len(metric.code_columns):  # Counting mismatches takes several arrays of a tile's size.
            self.tile_cells //= 4
        self.margin = metric.margin**self.power
        with np.errstate(over="ignore", invalid="ignore"):
            sample = metric.embed(metric.sample)
            self.per_unit = min(max(self._per_unit(sample.clip(-1e150, 1e150)), 1e-150), 1e150)
        self.n_dimensions = max(sample.shape[1], 1)
        # Covers the cast, and a sum of n_dimensions products in any order.
        self.rounding = (
            (self.n_dimensions + len(metric.code_columns) + 8) * 0.505 * np.finfo(self.dtype).eps
        )
        self.stretch = 1 + _SPLIT + 9 * float(self.rounding) + 8 * metric.relative_error
        self._least_one_hot_value = metric.rows.one_hot_values[:, metric.code_columns].min(axis=0)
        self._texts = [WordScreen(text, self._text_cost, self.dtype) for text in metric.rows.texts]
        self.stretch *= 1 + len(self._texts) * float(np.finfo(self.dtype).eps)

    def _text_cost(self, norm: Floats) -> Floats:
        """As for a mismatch of categories: two entries, of which the ∞-norm sees only one."""
        return np.asarray((1 if self.norm == np.inf else 2) * (norm * self.per_unit) ** self.power)

    def _per_unit(self, sample: Floats) -> float:
        lengths = np.sort(norms(sample, self.norm))
        lengths = lengths[lengths > 0]
        # Where some coordinates are huge, most rows may have one.
        usual = len(lengths) // (10 if self._is_clipped else 2)
        return float(1 / lengths[usual]) if len(lengths) else 1.0

    def coordinates_of(self, points: Points, lengths: Floats | None = None) -> Floats:
        """The points' coordinates, (n, n_dimensions). Their norms go to `lengths`."""
        coordinates = np.zeros((len(points), self.n_dimensions), self.dtype)

        def fill(part: slice) -> None:
            exact = self.metric.embed(points.without_texts.take(part))
            exact *= self.per_unit
            # Each coordinate's error is relative to itself, so clipping cuts that down as well.
            if self._is_clipped:
                exact = self._rounded(exact)
            if lengths is not None:
                lengths[part] = norms(exact, self.norm)
            coordinates[part, : exact.shape[1]] = self._rounded(exact)

        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            each_strip(fill, *coordinates.shape)
        return coordinates

    def _rounded(self, exact: Floats) -> Floats:
        return exact.clip(-self.clip_at, self.clip_at, out=exact) if exact.size else exact

    def arrange(self, order: Ints, coordinates: Floats | None = None) -> None:
        super().arrange(order)
        shape = self._as_rows(np.empty((0, self.n_dimensions), self.dtype))
        self._rows = np.empty((len(order), shape.shape[1]), shape.dtype)

        def fill(part: slice) -> None:
            own = (
                self.coordinates_of(self.metric.rows.without_texts.take(order[part]))
                if coordinates is None
                else coordinates[part]
            )
            own[order[part] < 0] = _FAR if self._is_clipped else self.clip_at
            self._rows[part] = self._as_rows(own)

        each_strip(fill, len(order), self.n_dimensions)
        self._codes = self.metric.rows.codes[:, self.metric.code_columns][order].astype(
            self._code_type
        )
        for text in self._texts:
            text.arrange(order)

    def _as_rows(self, coordinates: Floats) -> Floats:
        return self._as_queries(coordinates)

    @property
    def _code_type(self) -> Any:
        return np.min_scalar_type(-int(self.metric.sizes.max(initial=1)) - 1)

    def prepare_queries(self, queries: Points) -> PreparedQueries:
        lengths = np.empty(len(queries))
        coordinates = self.coordinates_of(queries, lengths)
        texts = tuple(map(WordScreen.prepare_queries, self._texts, queries.texts))
        with np.errstate(over="ignore"):
            slack = sum((text.slack for text in texts), self._slack(lengths))
            return PreparedQueries(
                self._as_queries(coordinates), slack, self._mismatches(queries), texts
            )

    def _as_queries(self, coordinates: Floats) -> Floats:
        return coordinates

    def _slack(self, lengths: Floats) -> Floats:
        """The most that rounding, in the embedding and in the cast, adds to an estimate."""
        info = np.finfo(self.dtype)
        relative = self.metric.relative_error + float(info.eps)
        absolute = (self.metric.absolute_error + _UNDERFLOW) * self.per_unit
        misplaced = 2 * (relative * lengths + absolute)
        slack = misplaced**2 * (2 / _SPLIT) if self.power == 2 else 2 * misplaced
        return np.asarray(slack + self.n_dimensions * 2.0**-100)  # Underflow in the screen.

    def estimate_at(self, distance: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray((self.metric.embedded_radius(distance) * self.per_unit) ** self.power)

    def _mismatches(self, queries: Points) -> tuple[Floats, ...]:
        """For the categories compared by code: the queries' codes, and the least that a mismatch
        in each adds to an estimate."""
        if not len(self.metric.code_columns):
            return ()
        mine = queries.one_hot_values[:, self.metric.code_columns] * self.per_unit
        theirs = self._least_one_hot_value * self.per_unit
        cost = np.minimum(self.combine(mine**self.power, theirs**self.power), 2.0**100)
        codes = queries.codes[:, self.metric.code_columns]
        return codes.astype(self._code_type), cost.astype(self.dtype)

    def tile(self, prepared: PreparedQueries, rows: slice) -> Floats:
        parts = [screen.tile(text, rows) for screen, text in zip(self._texts, prepared.texts)]
        if self.metric.geometry.n_dimensions or not parts:
            parts.append(self._with_mismatches(prepared, lambda array: array[rows]))
        for part in parts[1:]:
            self.combine(parts[0], part, out=parts[0])
        return parts[0]

    def tiles(self, prepared: PreparedQueries, runs: Ints, size: int) -> Floats:
        """Many tiles in one call: each run of `size` rows against its own queries.

        The queries' arrays are (n_runs, n_queries, ...), and the result (n_runs, size, n_queries).
        """

        def pick(array: Floats) -> Floats:
            return array.reshape(-1, size, *array.shape[1:]).take(runs, axis=0)

        return self._with_mismatches(prepared, pick)

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        raise NotImplementedError

    def _with_mismatches(self, prepared: PreparedQueries, pick: Pick) -> Floats:
        estimates = self._distances(prepared.coordinates, pick)
        if not prepared.extras:
            return estimates
        estimates = estimates.astype(self.dtype, copy=False)
        codes, costs = (_by_dimension(extra)[..., None, :] for extra in prepared.extras)
        own_codes = _by_dimension(pick(self._codes))[..., None]
        # Columns of equal cost are counted together in bytes, which is five times quicker.
        for group in slices(len(codes), 255 if (costs == costs[0]).all() else 1):
            count = np.zeros(estimates.shape, np.uint8)
            for mine, theirs in zip(codes[group], own_codes[group]):
                self.combine(count, (theirs != mine).view(np.uint8), out=count)
            self.combine(estimates, count * costs[group.start], out=estimates)
        return estimates

    def positions(self, prepared: PreparedQueries) -> Floats:
        """The queries' coordinates, (n_dimensions, n_queries), for the trees' bounds."""
        return _by_dimension(prepared.coordinates[:, : self.n_dimensions]).astype(
            self.dtype, copy=False
        )


class ProductScreen(NormScreen):
    """‖q − x‖² = [x, ‖x‖², 1] · [−2q, 1, ‖q‖²]: one matrix product gives a whole tile."""

    tile_cells = 1 << 20  # One call makes a tile, so smaller tiles add few calls.

    @property
    def row_coordinates(self) -> Floats:
        return self._rows[:, :-2]

    def positions(self, prepared: PreparedQueries) -> Floats:
        positions: Floats = super().positions(prepared) * self.dtype(-0.5)
        return positions

    def pairs(self, prepared: PreparedQueries, query: Ints, position: Ints) -> Floats:
        """The estimates of some pairs, each query's being together."""
        # A query's rows go in runs of equal length, so that one call multiplies many runs.
        counts = np.bincount(query, minlength=len(prepared))
        n_runs = -(-counts // _PAIRS_PER_RUN)
        slots = runs(offsets_of(n_runs)[:-1] * _PAIRS_PER_RUN, counts)[1]
        positions = np.zeros((n_runs.sum(), _PAIRS_PER_RUN), np.intp)
        positions.put(slots, position)
        owners = np.arange(len(prepared)).repeat(n_runs)
        estimates = np.empty((*positions.shape, 1), self.dtype)
        for part in slices(len(owners), 2 * CACHE_CELLS // (_PAIRS_PER_RUN * self._rows.shape[1])):
            queries = prepared.coordinates.take(owners[part], axis=0)[:, :, None]
            np.matmul(self._rows.take(positions[part], axis=0), queries, out=estimates[part])
        listed: Floats = estimates.take(slots)
        return listed

    def tile_width(self, k: int) -> int:
        """For a large k, taller tiles: the first then sets tighter limits, and fewer rows pass."""
        return max(self.tile_queries * 5 // max(k, 5), 64)

    def _as_rows(self, coordinates: Floats) -> Floats:
        rows = np.ones((len(coordinates), self.n_dimensions + 2), self.dtype)
        rows[:, :-2] = coordinates
        rows[:, -2] = np.einsum("ij,ij->i", coordinates, coordinates)
        return rows

    def _as_queries(self, coordinates: Floats) -> Floats:
        queries = np.ones((len(coordinates), self.n_dimensions + 2), self.dtype)
        np.multiply(coordinates, -2, out=queries[:, :-2])
        queries[:, -1] = np.einsum("ij,ij->i", coordinates, coordinates)
        return queries

    def _slack(self, lengths: Floats) -> Floats:
        # The product errs by at most rounding × (2‖q‖ + r)² ≤ rounding × (5‖q‖² + 5r²), and the
        # two squared norms by at most rounding × (‖q‖² + (‖q‖ + r)²) ≤ rounding × (3‖q‖² + 2r²).
        return np.asarray(super()._slack(lengths) + 8 * self.rounding * lengths**2)

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        estimates: Floats = pick(self._rows) @ queries.swapaxes(-1, -2)
        return estimates


class DifferenceScreen(NormScreen):
    """Subtracts coordinates directly."""

    tile_queries = 2560

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        # NumPy is quick only along a long last axis, so the longer side goes there.
        sides = _by_dimension(pick(self._rows)), _by_dimension(queries)
        flip = sides[0].shape[-1] > 8 * sides[1].shape[-1]
        short, long = sides[::-1] if flip else sides
        estimates = np.empty((*short.shape[1:], long.shape[-1]), long.dtype)
        with np.errstate():
            np.setbufsize(1024)  # Broadcasting skips its slow buffer on rows at least this long.
            for part in slices(
                len(estimates), _DIFFERENCE_BYTES // (estimates[0].nbytes * len(long))
            ):
                other = long[:, part, None] if long.ndim == 3 else long[:, None]
                differences = powered(short[:, part, ..., None] - other, self.norm)
                self.combine.reduce(differences, axis=0, out=estimates[part], dtype=estimates.dtype)
                del differences  # The next then reuse this memory, which is still in the cache.
        return np.ascontiguousarray(estimates.swapaxes(-1, -2)) if flip else estimates


class PairScreen(NormScreen):
    """Subtracts coordinates, for a few rows a query. It rounds far less than a product does."""

    def arrange(self, order: Ints, coordinates: Floats | None = None) -> None:
        super().arrange(order, coordinates)
        self._columns = _by_dimension(self._rows)
        self._rows = self._columns.T

    def pairs(self, positions: Floats, runs: Ints, size: int) -> Floats:
        """Each query against its own run of `size` rows: (n_queries, size)."""
        differences = self._columns.reshape(len(positions), -1, size).take(runs, axis=1)
        differences -= positions[:, :, None]
        estimates: Floats = self.combine.reduce(powered(differences, self.norm))
        return estimates


class Int16Screen(DifferenceScreen):
    """The 1- and infinity-norms on coordinates rounded to 16 bits, which doubles the speed.

    Each dimension is clipped so that the dimensions together cannot overflow.
    """

    # With more, each dimension would get too few steps.
    most_dimensions = 80

    def _per_unit(self, sample: Floats) -> float:
        usual = (
            np.sort(np.abs(sample), axis=0)[len(sample) * 99 // 100]
            if sample.shape[1]
            else np.ones(1)
        )
        clip_at = 2.5 * np.maximum(usual, usual.mean() / 2 or 1)
        per_unit = (32000 if self.norm == 1 else 16000) / float(self.combine.reduce(clip_at))
        self.clip_at = np.floor(clip_at * per_unit) if self.norm == 1 else 16000
        return per_unit

    def _rounded(self, exact: Floats) -> Floats:
        rounded: Floats = np.rint(super()._rounded(exact), out=exact)
        return rounded

    def _as_queries(self, coordinates: Floats) -> Floats:
        return coordinates.astype(np.int16)

    def _slack(self, lengths: Floats) -> Floats:
        # Rounding moves each of the two rows by half a unit a dimension at most.
        return super()._slack(lengths) + (self.n_dimensions if self.norm == 1 else 1)

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        estimates = super()._distances(queries, pick).view(np.uint16)
        estimates[pick(self.order) < 0] = np.iinfo(np.uint16).max
        return estimates


def _by_dimension(array: Floats) -> Floats:
    """The array with its last axis first."""
    return np.ascontiguousarray(array.transpose(-1, *range(array.ndim - 1)))
