"""Brute force for wide rows whose variance lies mostly in a few directions.

Let V be an orthonormal basis of those directions, P = xV the projection of a row x, and ρ the
length of its residual. Then

    ‖x − q‖² ≥ ‖P_x − P_q‖² + (ρ_x − ρ_q)²,

by Pythagoras and the triangle inequality. So (P, ρ) places the rows in a narrow space in which no
two are farther apart than they really are. A scan of that space rules out most rows, and only the
rest get an estimate from all their columns. The bound holds for any V, and a good V makes it tight.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints, ranks_within, spaced, stable_order
from knn_cli.search.algorithms.brute import Brute
from knn_cli.search.algorithms.candidates import Candidates, TooManyCandidates
from knn_cli.search.embedded import EmbeddedMetric
from knn_cli.search.metric import Geometry, Precision, PreparedQueries
from knn_cli.search.points import Points
from knn_cli.search.screens.product import ProductScreen

MIN_DIMENSIONS = 64

# The directions are learned from `_SAMPLED_ROWS` rows, and tried on as many others. Of those
# others, `_SAMPLED_QUERIES` act as queries.
_SAMPLED_ROWS, _SAMPLED_QUERIES = 2500, 96
# These are the numbers of directions that are tried.
_SIZES = (16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256)
# The unit of these costs is one dimension of one pair in a matrix product. In order, they are the
# fixed cost of a pair, the cost of keeping a pair that passes the bound, and the cost of each
# dimension of that pair's full estimate.
_PAIR_COST, _HOLDING_COST, _FULL_COST = 12, 6000, 24
# The number of rows that pass the bound grows as about this power of the number of rows.
_GROWTH = 0.3
# This share of the rows is scanned first, in all dimensions, to set the limits.
_FIRST_SHARE = 1 / 64


class _NarrowMetric(EmbeddedMetric):
    """A metric that embeds another screen's rows in the narrow space, as (P, ρ)."""

    def __init__(self, basis: Floats, embedded: Floats) -> None:
        self._basis = basis
        n_columns, size = basis.shape
        # Let u = 2⁻⁵³. The computed P is within η‖x‖ of the P for an exactly orthonormal basis,
        # where η adds ‖VᵀV − I‖ for the basis to n_columns √size u for the product. Then
        # ρ² = ‖x‖² − ‖P‖² has an error of at most 5η‖x‖², and so ρ has one of at most √(5η) ‖x‖.
        eta = float(np.linalg.norm(basis.T @ basis - np.eye(size))) + n_columns * size * 2.0**-52
        self.relative_error = eta + (5 * eta) ** 0.5
        super().__init__(Geometry.plain(n_columns), _as_points(embedded))

    def embed(self, points: Points) -> Floats:
        return project(points.numbers.astype(np.float64), self._basis)


def _as_points(embedded: Floats) -> Points:
    """Wrap embedded rows as `Points`, without copying them or converting them from float32."""
    return replace(Points.of_numbers(embedded[:, :0]), numbers=embedded)


def project(embedded: Floats, basis: Floats) -> Floats:
    """Return (P, ρ) for each row: its projection, followed by the length of its residual."""
    projection = embedded @ basis
    squared_residual = np.einsum("ij,ij->i", embedded, embedded) - np.einsum(
        "ij,ij->i", projection, projection
    )
    return np.column_stack([projection, np.sqrt(squared_residual.clip(0))])


class Projected(Brute):
    """Brute force that scans the narrow space first, and fully estimates the rows that pass."""

    screen: ProductScreen

    def __init__(self, screen: ProductScreen, basis: Floats) -> None:
        n_rows = len(screen.metric.rows)
        super().__init__(screen, n_rows)
        self.block_size = 512
        narrow = ProductScreen(
            _NarrowMetric(basis, screen.embedded_rows), precision=Precision.FLOAT32
        )
        narrow.has_finer_form = False
        self._narrow = Brute(narrow, n_rows, keeps_order=True)

    def scan(self, candidates: Candidates, rows: slice = slice(None)) -> None:
        screen, n_rows = self._narrow.screen, len(self.screen.order)
        n_first = min(max(int(n_rows * _FIRST_SHARE), 32 * candidates.k, 32), n_rows)
        super().scan(candidates, slice(n_first))
        embedded = self.screen.query_locations(candidates.prepared).T
        prepared = screen.prepare_queries(_as_points(embedded))
        deferred = []
        for run in _growing_runs(n_first, n_rows):
            candidates.tighten()
            passing = Candidates(
                screen,
                prepared,
                candidates.k,
                self._narrow_limit(prepared, candidates),
                candidates.filter,
            )
            try:
                self._narrow.scan(passing, run)
            except TooManyCandidates:  # The directions rule out too few rows for these queries.
                super().scan(candidates, run)
                continue
            query, position, bound = passing.by_query()
            # The pairs with the lowest bounds are estimated first, since they lower the limits and
            # so rule out many of the rest.
            is_likely = ranks_within(query) < 2 * candidates.k
            self._estimate(candidates, query[is_likely], position[is_likely])
            deferred.append((query[~is_likely], position[~is_likely], bound[~is_likely]))
        if deferred:
            candidates.tighten()
            query, position, bound = map(np.concatenate, zip(*deferred))
            kept = np.flatnonzero(bound <= self._narrow_limit(prepared, candidates).take(query))
            kept = kept.take(stable_order(query.take(kept)))
            self._estimate(candidates, query.take(kept), position.take(kept))

    def _narrow_limit(self, prepared: PreparedQueries, candidates: Candidates) -> Floats:
        """Convert the full screen's limits into limits for the narrow screen.

        A full limit already allows for the rounding of the embedded values. So any row that it must
        keep lies, as embedded, within the limit's square root of the query.
        """
        return self._narrow.screen.limit(prepared, np.sqrt(candidates.limit))

    def _estimate(self, candidates: Candidates, query: Ints, position: Ints) -> None:
        candidates.add_pairs(
            query, position, self.screen.pairs(candidates.prepared, query, position)
        )


def _growing_runs(start: int, end: int) -> Iterator[slice]:
    """Yield runs of rows, each about three times as long as all the rows before it.

    The limits are tightened between runs, so they keep pace with the number of rows scanned.
    """
    while start < end:
        stop = end if 6 * start > end else 4 * start
        yield slice(start, stop)
        start = stop


def best_basis(screen: ProductScreen, k: int) -> Floats | None:
    """Return the directions that make the search quickest, as (n_dimensions, size).

    Return None if no projection promises to beat plain brute force.
    """
    rows, n_dimensions = screen.metric.rows, screen.n_dimensions
    sample = screen.embed(rows.take(spaced(len(rows), 2 * _SAMPLED_ROWS)))
    sizes = [size for size in _SIZES if size <= min(0.6 * n_dimensions, len(sample) / 4)]
    if not sizes or 8 * k > len(sample):
        return None
    basis = principal_axes(sample[::2], sizes[-1])
    trial_rows = sample[1::2].astype(np.float64)
    distances = _squared_distances(trial_rows)
    kth = np.partition(distances, k, axis=1)[:, k, None]  # Index 0 is the row itself.
    projection, squares = trial_rows @ basis, np.einsum("ij,ij->i", trial_rows, trial_rows)
    # The key None stands for no projection. Its cost is discounted because the costs are rough, so
    # a projection must promise a clear gain.
    cost_by_size: dict[int | None, float] = {None: 0.85 * len(rows) * (n_dimensions + _PAIR_COST)}
    for size in sizes:
        residual = np.sqrt((squares - np.square(projection[:, :size]).sum(axis=1)).clip(0))
        bounds = _squared_distances(np.column_stack([projection[:, :size], residual]))
        n_passing = (bounds <= kth).sum(axis=1).mean() * (len(rows) / len(trial_rows)) ** _GROWTH
        cost_by_size[size] = len(rows) * (
            size + _PAIR_COST + n_dimensions * _FIRST_SHARE
        ) + n_passing * (_HOLDING_COST + _FULL_COST * n_dimensions)
    best = min(cost_by_size, key=cost_by_size.__getitem__)
    return None if best is None else np.ascontiguousarray(basis[:, :best])


def principal_axes(sample: Floats, size: int) -> Floats:
    """Return the sample's principal axes, widest first, by two rounds of subspace iteration."""
    # The rows are scaled to length 1, so that no outlier takes a direction for itself.
    sample = sample / (np.linalg.norm(sample, axis=1, keepdims=True) + np.float32(1e-30))
    basis = sample[:size].T
    for dtype in np.float32, np.float64:
        basis = np.linalg.qr((sample.T @ (sample @ basis)).astype(dtype))[0]
    projection = sample @ basis
    directions: Floats = basis @ np.linalg.eigh(projection.T @ projection)[1][:, ::-1]
    return directions


def _squared_distances(rows: Floats) -> Floats:
    """Return the squared distances from the first `_SAMPLED_QUERIES` rows to all the rows."""
    squares, queries = np.einsum("ij,ij->i", rows, rows), slice(_SAMPLED_QUERIES)
    distances: Floats = squares[queries, None] + squares - 2 * rows[queries] @ rows.T
    return distances
