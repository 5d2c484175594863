"""Euclidean distance between rows with missing cells, for imputing."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints, reduce_rows
from knn_cli.search.metric import Geometry, Metric, Probe, Screen
from knn_cli.search.points import Points

# Categories with more values are compared by code, not spelled out.
_MOST_SPELLED = 24
# Standardised values beyond this are clipped in the screen, which never lifts a score.
_EDGE = 2.0**40


def present(points: Points) -> Bools:
    """(n, width). A missing number is NaN, and a missing category has a height of NaN."""
    return np.asarray(~np.isnan(np.hstack([points.numbers, points.heights])))


class GapEuclidean(Metric[Points]):
    """Over the columns that both rows have, scaled up by the share that they do not.

    A row that shares under half of the query's columns, or none, is infinitely far.
    """

    least_share = 0.5

    def __init__(self, geometry: Geometry, rows: Points) -> None:
        super().__init__(geometry, rows)
        self.width = 2 * rows.width

    def needed(self, n_present: Ints) -> Ints:
        """How many columns a row must share with a query that has this many."""
        return np.maximum(np.ceil(n_present * self.least_share), 1)

    def measure(self, queries: Points, query: Ints, row: Ints) -> Floats:
        mine, theirs = queries.take(query), self.rows.take(row)
        terms = np.square((mine.numbers - theirs.numbers) * self.geometry.factors)
        if mine.codes.shape[1]:
            mismatches = (mine.heights**2 + theirs.heights**2) * (mine.codes != theirs.codes)
            terms = np.hstack([terms, mismatches])
        shared = ~np.isnan(terms)
        n_shared = shared.sum(axis=1)
        total = reduce_rows(np.add, np.where(shared, terms, 0))
        distance = np.sqrt(total * mine.width / np.maximum(n_shared, 1))
        return np.where(n_shared >= self.needed(present(mine).sum(axis=1)), distance, np.inf)

    def screen(self, precise: bool) -> "GapScreen":
        return GapScreen(self, np.float64 if precise else np.float32)


class AnyGapEuclidean(GapEuclidean):
    """The same, but one shared column is enough."""

    least_share = 0.0


class GapScreen(Screen[Points]):
    """With masks m and n, Σ m n (q − x)² = [m q², m, m q] · [n, n x², −2 n x]."""

    tile_cells = 1 << 19

    def __init__(self, metric: GapEuclidean, dtype: type[np.floating]) -> None:
        self.metric, self.dtype = metric, dtype
        self.is_coarse = dtype == np.float32
        sizes = metric.geometry.sizes
        self._spelled = np.flatnonzero(sizes <= _MOST_SPELLED)
        self._coded = np.flatnonzero(sizes > _MOST_SPELLED)
        n_terms = 3 * metric.rows.width + sizes[self._spelled].sum() + 8
        self._rounding = float(n_terms * np.finfo(dtype).eps)
        self.stretch = 1 + 2.0**-10 + 5 * self._rounding

    def _terms(self, points: Points) -> tuple[Floats, Floats, Floats]:
        """The mask and the square of each column, and the coordinates."""
        geometry = self.metric.geometry
        with np.errstate(over="ignore"):
            numbers = ((points.numbers - geometry.center) * geometry.factors).clip(-_EDGE, _EDGE)
        numbers, heights = np.nan_to_num(numbers), np.nan_to_num(points.heights)
        spelled = replace(points, heights=heights).one_hot(
            self._spelled, geometry.sizes[self._spelled]
        )
        squares = np.hstack([numbers, heights]) ** 2
        return present(points).astype(self.dtype), squares, np.hstack([numbers, spelled])

    def arrange(self, order: Ints) -> None:
        super().arrange(order)
        rows = self.metric.rows.take(order)
        self._mask, squares, coordinates = self._terms(rows)
        self._rows = np.hstack([self._mask, squares, -2 * coordinates], dtype=self.dtype)
        self._codes = rows.codes[:, self._coded]
        self._heights = np.nan_to_num(rows.heights[:, self._coded]).astype(self.dtype)

    def probe(self, queries: Points) -> Probe:
        mask, squares, coordinates = self._terms(queries)
        needed = self.metric.needed(mask.sum(axis=1)).astype(self.dtype)
        # Over the shared columns the product errs by at most rounding × (2‖q‖ + r)², as for any
        # Euclidean screen, and the score divides that by at least `needed`.
        slack = 5 * self._rounding * squares.sum(axis=1) / needed + 2.0**-100
        heights = np.nan_to_num(queries.heights[:, self._coded]).astype(self.dtype)
        extras = mask, needed, queries.codes[:, self._coded], heights
        return Probe(np.hstack([squares, mask, coordinates], dtype=self.dtype), slack, extras)

    def tile(self, probe: Probe, rows: slice) -> Floats:
        mask, needed, codes, heights = probe.extras
        scores: Floats = self._rows[rows] @ probe.coordinates.T
        for column in range(len(self._coded)):
            same = self._codes[rows, column, None] == codes[:, column]
            scores -= same * (2 * self._heights[rows, column, None]) * heights[:, column]
        n_shared = self._mask[rows] @ mask.T
        with np.errstate(divide="ignore", invalid="ignore"):
            scores /= n_shared
        np.copyto(scores, np.inf, where=n_shared < needed)
        return scores

    def score_at(self, distance: Floats) -> Floats:
        score: Floats = distance**2 / self.metric.rows.width
        return score
