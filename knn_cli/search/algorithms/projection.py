"""Brute force for wide rows whose spread lies mostly in a few directions.

Let V be an orthonormal basis of those directions, P = xV, and ρ the length of the rest of x. Then

    ‖x − q‖² ≥ ‖P_x − P_q‖² + (ρ_x − ρ_q)²,

by Pythagoras and the triangle inequality. So (P, ρ) places the rows in a narrow space in which no
two are farther apart than they really are. A scan of that space rules out most rows, and only the
rest get an estimate from all their columns. The bound holds for any V; a good one makes it tight.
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
from knn_cli.search.screens.norms import ProductScreen

MIN_DIMENSIONS = 64

# Rows from which the directions are learned, and as many others on which they are tried.
_SAMPLED_ROWS, _SAMPLED_QUERIES = 2500, 96
_SIZES = (16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256)
# Costs, in dimensions of one pair in a matrix product: of a pair besides its dimensions, of
# holding a pair that passes the bound, and of each dimension of that pair's full estimate.
_PAIR_COST, _HOLDING_COST, _FULL_COST = 12, 6000, 24
# The rows that pass the bound grow as about this power of all the rows.
_GROWTH = 0.3
# The first rows, scanned in all dimensions to set the limits, are this share of all.
_FIRST_SHARE = 1 / 64


class _Narrow(EmbeddedMetric):
    """Embeds the rows of a screen as their projections."""

    def __init__(self, basis: Floats, coordinates: Floats) -> None:
        self._basis = basis
        n_columns, size = basis.shape
        # With u = 2⁻⁵³, the computed P is within η‖x‖ of that for a truly orthonormal basis, where
        # η is ‖VᵀV − I‖ for the basis and n_columns √size u for the product. ρ² = ‖x‖² − ‖P‖² is
        # then within 5η‖x‖², and so ρ within √(5η) ‖x‖.
        eta = float(np.linalg.norm(basis.T @ basis - np.eye(size))) + n_columns * size * 2.0**-52
        self.relative_error = eta + (5 * eta) ** 0.5
        super().__init__(Geometry.plain(n_columns), _as_points(coordinates))

    def embed(self, points: Points) -> Floats:
        return _projected(points.numbers.astype(np.float64), self._basis)


def _as_points(coordinates: Floats) -> Points:
    """They stay in float32, and are not copied."""
    return replace(Points.of_numbers(coordinates[:, :0]), numbers=coordinates)


def _projected(coordinates: Floats, basis: Floats) -> Floats:
    along = coordinates @ basis
    rest = np.einsum("ij,ij->i", coordinates, coordinates) - np.einsum("ij,ij->i", along, along)
    return np.column_stack([along, np.sqrt(rest.clip(0))])


class Projected(Brute):
    screen: ProductScreen

    def __init__(self, screen: ProductScreen, basis: Floats) -> None:
        n_rows = len(screen.metric.rows)
        super().__init__(screen, n_rows)
        self.block_size = 512
        narrow = ProductScreen(_Narrow(basis, screen.row_coordinates), precision=Precision.FLOAT32)
        narrow.has_finer_form = False
        self._narrow = Brute(narrow, n_rows, keeps_order=True)

    def scan(self, candidates: Candidates, rows: slice = slice(None)) -> None:
        screen, n_rows = self._narrow.screen, len(self.screen.order)
        n_first = min(max(int(n_rows * _FIRST_SHARE), 32 * candidates.k, 32), n_rows)
        super().scan(candidates, slice(n_first))
        coordinates = self.screen.positions(candidates.prepared).T
        prepared = screen.prepare_queries(_as_points(coordinates))
        waiting = []
        for part in _growing(n_first, n_rows):
            candidates.tighten()
            near = Candidates(screen, prepared, candidates.k, self._limit(prepared, candidates))
            try:
                self._narrow.scan(near, part)
            except TooManyCandidates:  # These queries lie where the directions tell little.
                super().scan(candidates, part)
                continue
            query, position, bound = near.by_query()
            # The likeliest go first, since they lower the limits and so rule out many of the rest.
            is_likely = ranks_within(query) < 2 * candidates.k
            self._estimate(candidates, query[is_likely], position[is_likely])
            waiting.append((query[~is_likely], position[~is_likely], bound[~is_likely]))
        if waiting:
            candidates.tighten()
            query, position, bound = map(np.concatenate, zip(*waiting))
            kept = np.flatnonzero(bound <= self._limit(prepared, candidates).take(query))
            kept = kept.take(stable_order(query.take(kept)))
            self._estimate(candidates, query.take(kept), position.take(kept))

    def _limit(self, prepared: PreparedQueries, candidates: Candidates) -> Floats:
        """A limit covers the rounding of the coordinates, so any row that it is meant for has its
        coordinates within the limit's square root of the query's."""
        return self._narrow.screen.limit(prepared, np.sqrt(candidates.limit))

    def _estimate(self, candidates: Candidates, query: Ints, position: Ints) -> None:
        candidates.add_pairs(
            query, position, self.screen.pairs(candidates.prepared, query, position)
        )


def _growing(start: int, end: int) -> Iterator[slice]:
    """Each run is three times all the rows before it, so that the limits keep up."""
    while start < end:
        stop = end if 6 * start > end else 4 * start
        yield slice(start, stop)
        start = stop


def best_basis(screen: ProductScreen, k: int) -> Floats | None:
    """(n_dimensions, size): the directions that make the search quickest, if any do."""
    rows, n_dimensions = screen.metric.rows, screen.n_dimensions
    sample = screen.coordinates_of(rows.take(spaced(len(rows), 2 * _SAMPLED_ROWS)))
    sizes = [size for size in _SIZES if size <= min(0.6 * n_dimensions, len(sample) / 4)]
    if not sizes or 8 * k > len(sample):
        return None
    basis = _main_directions(sample[::2], sizes[-1])
    tried = sample[1::2].astype(np.float64)
    distances = _squared_distances(tried)
    kth = np.partition(distances, k, axis=1)[:, k, None]  # The nearest is the row itself.
    along, squares = tried @ basis, np.einsum("ij,ij->i", tried, tried)
    # The costs are rough, so a projection must promise a clear gain.
    by_size: dict[int | None, float] = {None: 0.85 * len(rows) * (n_dimensions + _PAIR_COST)}
    for size in sizes:
        rest = np.sqrt((squares - np.square(along[:, :size]).sum(axis=1)).clip(0))
        bounds = _squared_distances(np.column_stack([along[:, :size], rest]))
        n_passing = (bounds <= kth).sum(axis=1).mean() * (len(rows) / len(tried)) ** _GROWTH
        by_size[size] = len(rows) * (
            size + _PAIR_COST + n_dimensions * _FIRST_SHARE
        ) + n_passing * (_HOLDING_COST + _FULL_COST * n_dimensions)
    best = min(by_size, key=by_size.__getitem__)
    return None if best is None else np.ascontiguousarray(basis[:, :best])


def _main_directions(sample: Floats, size: int) -> Floats:
    """The sample's principal axes, widest first, by two rounds of subspace iteration."""
    # At length 1, no outlier takes a direction for itself.
    sample = sample / (np.linalg.norm(sample, axis=1, keepdims=True) + np.float32(1e-30))
    basis = sample[:size].T
    for dtype in np.float32, np.float64:
        basis = np.linalg.qr((sample.T @ (sample @ basis)).astype(dtype))[0]
    along = sample @ basis
    directions: Floats = basis @ np.linalg.eigh(along.T @ along)[1][:, ::-1]
    return directions


def _squared_distances(rows: Floats) -> Floats:
    """From the first few rows to all."""
    squares, queries = np.einsum("ij,ij->i", rows, rows), slice(_SAMPLED_QUERIES)
    distances: Floats = squares[queries, None] + squares - 2 * rows[queries] @ rows.T
    return distances
