"""Screens for embedded metrics: a matrix product for the 2-norm, plain differences for any norm.

Write r for the embedded distance between a query q and a row x, and ‖q‖ for the query's norm.
Then ‖x‖ ≤ ‖q‖ + r, so every rounding error that is relative to ‖q‖ + ‖x‖ is relative to 2‖q‖ + r:
a `slack` for each query, and a `stretch` of r. A far outlier thus loosens no other row's bound.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from knn_cli.arrays import Floats, Ints, middle_of, slices
from knn_cli.search.metric import Probe, Screen
from knn_cli.search.points import Points, norms
from knn_cli.workers import each_strip

if TYPE_CHECKING:
    from knn_cli.search.embedded import EmbeddedMetric

# (r + s)² ≤ (1 + SPLIT) r² + (1 + 1 / SPLIT) s², which keeps a limit linear in the score.
_SPLIT = 2.0**-10
# Squares below this underflow in the exact step, which then sees no distance.
_UNDERFLOW = 1e-150
# Differences held at once: past the first caches, but long enough calls for threads to overlap.
_DIFFERENCE_BYTES = 6 << 20


# Picks the rows to score out of an array that has one row a position.
Pick = Callable[[Floats], Floats]


def screen_for(metric: "EmbeddedMetric", precise: bool) -> "NormScreen":
    if metric.norm == 2:
        return ProductScreen(metric, precise)
    few = metric.norm != 1 or metric.n_dimensions <= WholeScreen.most_dimensions
    return (WholeScreen if few and not precise else DifferenceScreen)(metric, precise)


class NormScreen(Screen[Points]):
    """Scores are embedded distances in a convenient unit, squared under the 2-norm."""

    # Coordinates are clipped here, so that nothing overflows. Clipping never moves two points
    # apart, so it cannot lift a score.
    edge: float | Floats = 2.0**50

    def __init__(self, metric: "EmbeddedMetric", precise: bool) -> None:
        self.metric, self.norm = metric, metric.norm
        self.dtype = np.float64 if precise else np.float32
        self.combine = np.maximum if self.norm == np.inf else np.add
        self.power = 2 if self.norm == 2 else 1
        self.is_coarse = not precise
        if len(metric.coded):  # Counting mismatches takes several arrays of a tile's size.
            self.tile_cells //= 4
        self.margin = metric.margin**self.power
        with np.errstate(over="ignore", invalid="ignore"):
            sample = metric.embed(metric.sample)
            self.per_unit = min(max(self._per_unit(sample.clip(-1e150, 1e150)), 1e-150), 1e150)
        self.n_dimensions = max(sample.shape[1], 1)
        # Covers the cast, and a sum of n_dimensions products in any order.
        self.rounding = (
            (self.n_dimensions + len(metric.coded) + 8) * 0.505 * np.finfo(self.dtype).eps
        )
        self.stretch = 1 + _SPLIT + 9 * float(self.rounding) + 8 * metric.relative_error
        self._least_height = metric.rows.heights[:, metric.coded].min(axis=0)

    def _per_unit(self, sample: Floats) -> float:
        lengths = norms(sample, self.norm)
        return float(1 / middle_of(lengths[lengths > 0])) if lengths.any() else 1.0

    def place(self, points: Points, lengths: Floats | None = None) -> Floats:
        """The points' coordinates, (n, n_dimensions). Their norms go to `lengths`."""
        placed = np.zeros((len(points), self.n_dimensions), self.dtype)

        def fill(part: slice) -> None:
            exact = self.metric.embed(points.take(part))
            exact *= self.per_unit
            if lengths is not None:
                lengths[part] = norms(exact, self.norm)
            placed[part, : exact.shape[1]] = self._rounded(exact)

        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            each_strip(fill, *placed.shape)
        return placed

    def _rounded(self, exact: Floats) -> Floats:
        return exact.clip(-self.edge, self.edge, out=exact) if exact.size else exact

    def arrange(self, order: Ints, placed: Floats | None = None) -> None:
        super().arrange(order)
        shape = self._as_rows(np.empty((0, self.n_dimensions), self.dtype))
        self._rows = np.empty((len(order), shape.shape[1]), shape.dtype)

        def fill(part: slice) -> None:
            own = self.place(self.metric.rows.take(order[part])) if placed is None else placed[part]
            own[order[part] < 0] = self.edge
            self._rows[part] = self._as_rows(own)

        each_strip(fill, len(order), self.n_dimensions)
        self._codes = self.metric.rows.codes[:, self.metric.coded][order].astype(self._code_type)

    def _as_rows(self, placed: Floats) -> Floats:
        return self._as_queries(placed)

    @property
    def _code_type(self) -> Any:
        return np.min_scalar_type(-int(self.metric.sizes.max(initial=1)) - 1)

    def probe(self, queries: Points) -> Probe:
        lengths = np.empty(len(queries))
        placed = self.place(queries, lengths)
        with np.errstate(over="ignore"):
            return Probe(self._as_queries(placed), self._slack(lengths), self._mismatches(queries))

    def _as_queries(self, placed: Floats) -> Floats:
        return placed

    def _slack(self, lengths: Floats) -> Floats:
        """From the misplacing of the two rows, by the embedding and by the cast."""
        info = np.finfo(self.dtype)
        relative = self.metric.relative_error + float(info.eps)
        absolute = (self.metric.absolute_error + _UNDERFLOW) * self.per_unit
        misplaced = 2 * (relative * lengths + absolute)
        slack = misplaced**2 * (2 / _SPLIT) if self.power == 2 else 2 * misplaced
        return np.asarray(slack + self.n_dimensions * 2.0**-100)  # Underflow in the screen.

    def score_at(self, distance: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (self.metric.reach(distance) * self.per_unit) ** self.power

    def _mismatches(self, queries: Points) -> tuple[Floats, ...]:
        """For the categories compared by code: the queries' codes, and the least that a mismatch
        in each adds to a score."""
        if not len(self.metric.coded):
            return ()
        mine = queries.heights[:, self.metric.coded] * self.per_unit
        theirs = self._least_height * self.per_unit
        cost = np.minimum(self.combine(mine**self.power, theirs**self.power), 2.0**100)
        codes = queries.codes[:, self.metric.coded]
        return codes.astype(self._code_type), cost.astype(self.dtype)

    def tile(self, probe: Probe, rows: slice) -> Floats:
        return self._with_mismatches(probe, lambda array: array[rows])

    def tiles(self, probe: Probe, runs: Ints, size: int) -> Floats:
        """Many tiles in one call: each run of `size` rows against its own queries.

        The probe's arrays are (n_runs, n_queries, ...), and the scores (n_runs, size, n_queries).
        """

        def pick(array: Floats) -> Floats:
            return array.reshape(-1, size, *array.shape[1:]).take(runs, axis=0)

        return self._with_mismatches(probe, pick)

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        raise NotImplementedError

    def _with_mismatches(self, probe: Probe, pick: Pick) -> Floats:
        scores = self._distances(probe.coordinates, pick)
        if not probe.extras:
            return scores
        scores = scores.astype(self.dtype, copy=False)
        codes, costs = (_by_dimension(extra)[..., None, :] for extra in probe.extras)
        own_codes = _by_dimension(pick(self._codes))[..., None]
        # Columns of equal cost are counted together in bytes, which is five times quicker.
        for group in slices(len(codes), 255 if (costs == costs[0]).all() else 1):
            count = np.zeros(scores.shape, np.uint8)
            for mine, theirs in zip(codes[group], own_codes[group]):
                self.combine(count, (theirs != mine).view(np.uint8), out=count)
            self.combine(scores, count * costs[group.start], out=scores)
        return scores

    def positions(self, probe: Probe) -> Floats:
        """The queries' coordinates, (n_dimensions, n_queries), for the trees' bounds."""
        return _by_dimension(probe.coordinates[:, : self.n_dimensions]).astype(
            self.dtype, copy=False
        )


class ProductScreen(NormScreen):
    """‖q − x‖² = [−2x, ‖x‖², 1] · [q, 1, ‖q‖²]: one matrix product scores a whole tile."""

    def tile_width(self, k: int) -> int:
        """For a large k, taller tiles: the first then sets tighter limits, and fewer rows pass."""
        return max(self.tile_queries * 5 // max(k, 5), 64)

    def _as_rows(self, placed: Floats) -> Floats:
        rows = np.ones((len(placed), self.n_dimensions + 2), self.dtype)
        np.multiply(placed, -2, out=rows[:, :-2])
        rows[:, -2] = np.einsum("ij,ij->i", placed, placed)
        return rows

    def _as_queries(self, placed: Floats) -> Floats:
        queries = np.ones((len(placed), self.n_dimensions + 2), self.dtype)
        queries[:, :-2] = placed
        queries[:, -1] = np.einsum("ij,ij->i", placed, placed)
        return queries

    def _slack(self, lengths: Floats) -> Floats:
        # The product errs by at most rounding × (2‖q‖ + r)² ≤ rounding × (5‖q‖² + 5r²), and the
        # two squared norms by at most rounding × (‖q‖² + (‖q‖ + r)²) ≤ rounding × (3‖q‖² + 2r²).
        return np.asarray(super()._slack(lengths) + 8 * self.rounding * lengths**2)

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        scores: Floats = pick(self._rows) @ queries.swapaxes(-1, -2)
        return scores


class DifferenceScreen(NormScreen):
    """Subtracts coordinates directly."""

    tile_queries = 2560

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        # NumPy is quick only along a long last axis, so the longer side goes there.
        sides = _by_dimension(pick(self._rows)), _by_dimension(queries)
        flip = sides[0].shape[-1] > 8 * sides[1].shape[-1]
        short, long = sides[::-1] if flip else sides
        scores = np.empty((*short.shape[1:], long.shape[-1]), long.dtype)
        with np.errstate():
            np.setbufsize(1024)  # Broadcasting skips its slow buffer on rows at least this long.
            for part in slices(len(scores), _DIFFERENCE_BYTES // (scores[0].nbytes * len(long))):
                other = long[:, part, None] if long.ndim == 3 else long[:, None]
                gaps = powered(short[:, part, ..., None] - other, self.norm)
                self.combine.reduce(gaps, axis=0, out=scores[part], dtype=scores.dtype)
                del gaps  # So that the next are made in the same, still cached, memory.
        return np.ascontiguousarray(scores.swapaxes(-1, -2)) if flip else scores


class PairScreen(NormScreen):
    """Subtracts coordinates too, for a few rows a query. It resolves rows that a product cannot."""

    def arrange(self, order: Ints, placed: Floats | None = None) -> None:
        super().arrange(order, placed)
        self._columns = _by_dimension(self._rows)
        self._rows = self._columns.T

    def pairs(self, positions: Floats, runs: Ints, size: int) -> Floats:
        """Each query against its own run of `size` rows: (n_queries, size)."""
        gaps = self._columns.reshape(len(positions), -1, size).take(runs, axis=1)
        gaps -= positions[:, :, None]
        scores: Floats = self.combine.reduce(powered(gaps, self.norm))
        return scores


class WholeScreen(DifferenceScreen):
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
        edges = 2.5 * np.maximum(usual, usual.mean() / 2 or 1)
        per_unit = (32000 if self.norm == 1 else 16000) / float(self.combine.reduce(edges))
        self.edge = np.floor(edges * per_unit) if self.norm == 1 else 16000
        return per_unit

    def _rounded(self, exact: Floats) -> Floats:
        rounded: Floats = np.rint(super()._rounded(exact), out=exact)
        return rounded

    def _as_queries(self, placed: Floats) -> Floats:
        return placed.astype(np.int16)

    def _slack(self, lengths: Floats) -> Floats:
        # Rounding moves each of the two rows by half a unit a dimension at most.
        return super()._slack(lengths) + (self.n_dimensions if self.norm == 1 else 1)

    def _distances(self, queries: Floats, pick: Pick) -> Floats:
        scores = super()._distances(queries, pick).view(np.uint16)
        scores[pick(self.order) < 0] = np.iinfo(np.uint16).max
        return scores


def _by_dimension(array: Floats) -> Floats:
    """The array with its last axis first."""
    return np.ascontiguousarray(array.transpose(-1, *range(array.ndim - 1)))


def powered(gaps: Floats, norm: float) -> Floats:
    """Each gap's term in a score, in place."""
    terms: Floats = (np.square if norm == 2 else np.abs)(gaps, out=gaps)
    return terms
