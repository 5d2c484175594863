"""The base class of the screens for embedded metrics.

Write r for the embedded distance between a query q and a row x, and ‖q‖ for the query's norm. The
rounding errors are proportional to ‖q‖ + ‖x‖, and by the triangle inequality

    ‖q‖ + ‖x‖ ≤ 2‖q‖ + r.

The error from the first term becomes the query's `slack`, and that from the second the screen's
`stretch`. Neither depends on ‖x‖, so one far outlier does not loosen the bound for any other row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from knn_cli.arrays import Array, Floats, Ints, slices
from knn_cli.runtime.workers import each_strip
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Precision, PreparedQueries, Screen
from knn_cli.search.points import Points, norms
from knn_cli.search.screens.words import WordScreen

# For an error s, (r + s)² ≤ (1 + _SPLIT) r² + (1 + 1 / _SPLIT) s². Splitting the square in this way
# keeps a limit linear in the estimate.
_SPLIT = 2.0**-10
# The square of a smaller difference may underflow when the pair is measured, and so count as 0.
_UNDERFLOW = 1e-150
# Padding is placed this far out, and by default embedded values are clipped here.
_FAR = 2.0**50
# `Precision.CLIPPED` clips values at this many times the length of a typical row. The square of
# this must leave float64 enough digits for the other columns.
_CLIPPED_AT = 2.0**12


# A function that selects a tile's rows from an array with one row for each position.
type Pick = Callable[[Array], Array]


class NormScreen(Screen[Points]):
    """A screen whose estimate is the embedded distance times `scale`, squared under the 2-norm.

    A subclass computes the distance in the embedded space. This class adds the texts, and the
    categories that are compared by code.
    """

    # Embedded values are clipped here, so that nothing overflows. Clipping never moves two points
    # farther apart, so it cannot raise an estimate.
    clip_at: float | Floats = _FAR

    def __init__(self, metric: EmbeddedMetric, precision: Precision) -> None:
        self.metric, self.norm = metric, metric.norm
        self.dtype = np.float32 if precision == Precision.FLOAT32 else np.float64
        self.combine = np.maximum if self.norm == np.inf else np.add
        self.power = 2 if self.norm == 2 else 1
        # A linear map spreads the error of one huge value over all dimensions, where clipping
        # cannot remove it. Such a metric therefore stops at FLOAT64.
        finest = Precision.CLIPPED if metric.geometry.linear_map is None else Precision.FLOAT64
        self.has_finer_form, self._is_clipped = precision < finest, precision == Precision.CLIPPED
        if self._is_clipped:
            self.clip_at = _CLIPPED_AT
        if len(metric.code_columns):  # Counting mismatches takes several arrays of a tile's size.
            self.tile_cells //= 4
        self.margin = metric.margin**self.power
        with np.errstate(over="ignore", invalid="ignore"):
            sample = metric.embed(metric.sample)
            self.scale = min(max(self._choose_scale(sample.clip(-1e150, 1e150)), 1e-150), 1e150)
        self.n_dimensions = max(sample.shape[1], 1)
        # This relative error covers the cast to `dtype`, and a sum of n_dimensions products that
        # are added in any order.
        self.rounding = (
            (self.n_dimensions + len(metric.code_columns) + 8) * 0.505 * np.finfo(self.dtype).eps
        )
        self.stretch = 1 + _SPLIT + 9 * float(self.rounding) + 8 * metric.relative_error
        self._min_one_hot_value = metric.rows.one_hot_values[:, metric.code_columns].min(axis=0)
        self._texts = [WordScreen(text, self._text_cost, self.dtype) for text in metric.rows.texts]
        self.stretch *= 1 + len(self._texts) * float(np.finfo(self.dtype).eps)

    def _text_cost(self, norm: Floats) -> Floats:
        """Return what two texts with no word in common add to an estimate.

        Like a mismatch of categories, they differ in two dimensions. The infinity-norm counts only
        one of those.
        """
        return np.asarray((1 if self.norm == np.inf else 2) * (norm * self.scale) ** self.power)

    def _choose_scale(self, sample: Floats) -> float:
        """Return the factor that gives a typical embedded row a length of 1."""
        lengths = np.sort(norms(sample, self.norm))
        lengths = lengths[lengths > 0]
        # The median is typical, unless there are huge values. Most rows may then have one, so the
        # 10th percentile is used.
        typical = len(lengths) // (10 if self._is_clipped else 2)
        return float(1 / lengths[typical]) if len(lengths) else 1.0

    def embed(self, points: Points, lengths: Floats | None = None) -> Floats:
        """Return the points embedded, scaled and clipped, as (n, n_dimensions).

        If `lengths` is given, the points' norms are written into it.
        """
        embedded = np.zeros((len(points), self.n_dimensions), self.dtype)

        def fill(strip: slice) -> None:
            exact = self.metric.embed(points.without_texts.take(strip))
            exact *= self.scale
            # Each value's rounding error is proportional to the value, so clipping reduces the
            # error too. The lengths, which set the slack, can then be taken after clipping.
            if self._is_clipped:
                exact = self._fit_to_range(exact)
            if lengths is not None:
                lengths[strip] = norms(exact, self.norm)
            embedded[strip, : exact.shape[1]] = self._fit_to_range(exact)

        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            each_strip(fill, len(points), self.n_dimensions)
        return embedded

    def _fit_to_range(self, exact: Floats) -> Floats:
        return exact.clip(-self.clip_at, self.clip_at, out=exact) if exact.size else exact

    def arrange(self, order: Ints, embedded: Floats | None = None) -> None:
        """Lay out the rows in `order`. Pass `embedded` if it is at hand, already in that order."""
        super().arrange(order)
        template = self._as_rows(np.empty((0, self.n_dimensions), self.dtype))
        self._rows = np.empty((len(order), template.shape[1]), template.dtype)

        def fill(strip: slice) -> None:
            values = (
                self.embed(self.metric.rows.without_texts.take(order[strip]))
                if embedded is None
                else embedded[strip]
            )
            # Padding is placed far out, so that it is seldom a candidate.
            values[order[strip] < 0] = _FAR if self._is_clipped else self.clip_at
            self._rows[strip] = self._as_rows(values)

        each_strip(fill, len(order), self.n_dimensions)
        self._codes = self.metric.rows.codes[:, self.metric.code_columns][order].astype(
            self._code_type
        )
        for text in self._texts:
            text.arrange(order)

    def _as_rows(self, embedded: Floats) -> Array:
        """Convert embedded training rows to the form that `_distances` reads."""
        return self._as_queries(embedded)

    @property
    def _code_type(self) -> Any:
        """Return the smallest signed integer type that holds every category's codes."""
        return np.min_scalar_type(-int(self.metric.sizes.max(initial=1)) - 1)

    def prepare_queries(self, queries: Points) -> PreparedQueries:
        lengths = np.empty(len(queries))
        embedded = self.embed(queries, lengths)
        texts = tuple(map(WordScreen.prepare_queries, self._texts, queries.texts))
        with np.errstate(over="ignore"):
            slack = sum((text.slack for text in texts), self.slack_for(lengths))
            return PreparedQueries(
                self._as_queries(embedded), slack, self._codes_and_costs(queries), texts
            )

    def _as_queries(self, embedded: Floats) -> Array:
        """Convert embedded queries to the form that `_distances` reads."""
        return embedded

    def slack_for(self, lengths: Floats) -> Floats:
        """Return the most that rounding can add to an estimate, for queries of these lengths.

        This covers the rounding in the embedding and in the cast to `dtype`.
        """
        info = np.finfo(self.dtype)
        relative = self.metric.relative_error + float(info.eps)
        absolute = (self.metric.absolute_error + _UNDERFLOW) * self.scale
        misplaced = 2 * (relative * lengths + absolute)
        slack = misplaced**2 * (2 / _SPLIT) if self.power == 2 else 2 * misplaced
        # The last term covers underflow in the screen itself.
        return np.asarray(slack + self.n_dimensions * 2.0**-100)

    def estimate_at(self, distance: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray((self.metric.embedded_radius(distance) * self.scale) ** self.power)

    def _codes_and_costs(self, queries: Points) -> tuple[Array, ...]:
        """Return the queries' codes, and the least that a mismatch of each adds to an estimate.

        This is for the categories that are compared by code. If there are none, the result is
        empty.
        """
        if not len(self.metric.code_columns):
            return ()
        query_values = queries.one_hot_values[:, self.metric.code_columns] * self.scale
        row_values = self._min_one_hot_value * self.scale
        cost = np.minimum(self.combine(query_values**self.power, row_values**self.power), 2.0**100)
        codes = queries.codes[:, self.metric.code_columns]
        return codes.astype(self._code_type), cost.astype(self.dtype)

    def tile(self, prepared: PreparedQueries, rows: slice) -> Array:
        terms = [screen.tile(text, rows) for screen, text in zip(self._texts, prepared.texts)]
        if self.metric.geometry.n_dimensions or not terms:
            terms.append(self._with_mismatches(prepared, lambda array: array[rows]))
        for term in terms[1:]:
            self.combine(terms[0], term, out=terms[0])
        return terms[0]

    def tiles(self, prepared: PreparedQueries, runs: Ints, size: int) -> Array:
        """Compute many tiles in one call, each being a run of `size` rows against its own queries.

        Run i starts at position `runs[i] * size`. The arrays in `prepared` have the shape
        (n_runs, n_queries, ...), and the result has the shape (n_runs, size, n_queries).
        """

        def pick(array: Array) -> Array:
            return array.reshape(-1, size, *array.shape[1:]).take(runs, axis=0)

        return self._with_mismatches(prepared, pick)

    def _distances(self, queries: Array, pick: Pick) -> Array:
        """Return the estimates in the embedded space, for the rows that `pick` selects."""
        raise NotImplementedError

    def _with_mismatches(self, prepared: PreparedQueries, pick: Pick) -> Array:
        """Return `_distances`, plus the cost of mismatches in the categories compared by code."""
        estimates = self._distances(prepared.values, pick)
        if not prepared.extras:
            return estimates
        estimates = estimates.astype(self.dtype, copy=False)
        codes, costs = (by_dimension(extra)[..., None, :] for extra in prepared.extras)
        row_codes = by_dimension(pick(self._codes))[..., None]
        # If all columns cost the same, their mismatches are counted together in bytes, up to 255
        # columns at a time. That is five times quicker.
        for columns in slices(len(codes), 255 if (costs == costs[0]).all() else 1):
            count = np.zeros(estimates.shape, np.uint8)
            for query_code, row_code in zip(codes[columns], row_codes[columns]):
                self.combine(count, (row_code != query_code).view(np.uint8), out=count)
            self.combine(estimates, count * costs[columns.start], out=estimates)
        return estimates

    def query_locations(self, prepared: PreparedQueries) -> Floats:
        """Return the embedded queries as (n_dimensions, n_queries), the form that trees read."""
        return by_dimension(prepared.values[:, : self.n_dimensions]).astype(self.dtype, copy=False)


def by_dimension(array: Array) -> Array:
    """Return a contiguous array with the last axis moved to the front."""
    return np.ascontiguousarray(array.transpose(-1, *range(array.ndim - 1)))
