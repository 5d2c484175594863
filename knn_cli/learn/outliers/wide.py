"""The wide scale: how far each row lies from the nearest tenth of a sample of the rows.

Outliers that come in a group are each other's nearest neighbours, but they cannot make up a tenth
of the table. At this scale standard deviations serve poorly, since such a group inflates them. So a
number is placed by where it lies in its column's range, and by its rank.

The places are rounded to whole numbers, small enough for float32 to hold every sum exactly. One
matrix product then gives exact squared distances, the same on any machine and in any batch.
"""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from knn_cli.arrays import CACHE_CELLS, Bools, Floats, Ints, code_counts, slices
from knn_cli.runtime.workers import run_all, serial_blas
from knn_cli.search.metric import Geometry
from knn_cli.search.points import Points

# Ranks are judged from this many rows. They enter as normal scores, times the second number.
_RANKED_ROWS, _RANK_WEIGHT = 4000, 0.2
# Between these quantiles, which are even steps of the normal score, a rank is interpolated.
_QUANTILES = np.array([NormalDist().cdf(step / 8) for step in range(-30, 31)])
# A category has a 0/1 column for each of this many values, and one for all the others. The second
# number puts two values about as far apart as the ends of a number's range.
_MAX_VALUES, _ONE_HOT = 32, 0.9
# No sum in a product exceeds four times a row's squared length, and float32 is exact below 2²⁴.
_MAX_SQUARED_LENGTH = 2**21


class WideSpace:
    def __init__(self, geometry: Geometry, rows: Points, shuffled: Ints, is_gap: Bools) -> None:
        """`is_gap` is (n_rows, n_features). The rows must have no text."""
        widths = np.diff(geometry.first_columns, append=len(geometry.weights))
        weights = geometry.weights * np.sqrt(
            widths.repeat(widths)
        )  # A vector weighs as one number.
        blocks = [_placed(numbers, shuffled[:_RANKED_ROWS])[:, None] for numbers in rows.numbers.T]
        blocks += [_one_hot(codes) for codes in rows.codes.T]
        largest = np.array([np.abs(block).max() for block in blocks]) * weights
        step = np.sqrt(_MAX_SQUARED_LENGTH / (np.square(largest).sum() or 1))
        self._places = np.hstack(
            [np.rint(block * (weight * step)) for block, weight in zip(blocks, weights)],
            dtype=np.float32,
        )
        feature_of_block = np.arange(len(widths)).repeat(widths)
        self._feature_of = feature_of_block.repeat([block.shape[1] for block in blocks])
        self._is_gap = is_gap if is_gap.any() else None

    def distances(self, rows: Ints, sample: Ints, k: int) -> Floats:
        """Return the root mean square of each row's distances to the k nearest of the sample."""

        def of_strip(strip: slice) -> Floats:
            squares = self._squares(rows[strip], sample)
            squares.partition(k - 1, axis=1)
            distances: Floats = np.sqrt(squares[:, :k].mean(axis=1, dtype=float))
            return distances

        with serial_blas():
            return np.concatenate(run_all(of_strip, self._strips(rows, sample)))

    def blame(self, rows: Ints, sample: Ints, k: int) -> Floats:
        """Return how much each feature adds to those distances, as (n_rows, n_features)."""
        others = self._places.take(sample, axis=0).astype(float)
        starts = np.flatnonzero(np.diff(self._feature_of, prepend=-1))

        def of_strip(strip: slice) -> Floats:
            squares, own = (
                self._squares(rows[strip], sample),
                self._places[rows[strip]].astype(float),
            )
            is_near = (squares <= np.partition(squares, k - 1, axis=1)[:, [k - 1]]).astype(float)
            terms = is_near.sum(axis=1)[:, None] * own**2 - 2 * own * (is_near @ others)
            blame: Floats = np.add.reduceat(terms + is_near @ others**2, starts, axis=1)
            return blame if self._is_gap is None else blame * ~self._is_gap[rows[strip]]

        with serial_blas():
            return np.concatenate(run_all(of_strip, self._strips(rows, sample)))

    def _strips(self, rows: Ints, sample: Ints) -> Iterator[slice]:
        return slices(len(rows), 8 * CACHE_CELLS // max(len(sample), self._places.shape[1]))

    def _squares(self, rows: Ints, sample: Ints) -> Floats:
        """Return the squared distances as (n_rows, n_sample). A row's gaps add nothing."""
        own, others = self._places.take(rows, axis=0), self._places.take(sample, axis=0)
        is_present: Floats = np.ones((len(rows), 1), np.float32)
        other_squares = np.square(others)
        if self._is_gap is None:
            other_squares = other_squares.sum(axis=1, keepdims=True)
        else:
            is_present = (~self._is_gap[rows][:, self._feature_of]).astype(np.float32)
            own *= is_present
        left = np.hstack([own, is_present, np.square(own).sum(axis=1, keepdims=True)])
        right = np.hstack([-2 * others, other_squares, np.ones((len(sample), 1), np.float32)])
        squares: Floats = left @ right.T
        return squares


def _placed(numbers: Floats, ranked_rows: Ints) -> Floats:
    """Return each number's place in the range, from −½ to ½, plus a share of its normal score."""
    low, high = numbers.min(), numbers.max()
    if low == high:
        return np.zeros(len(numbers))
    ordered = np.sort(numbers.take(ranked_rows))
    knots = np.unique(np.append(ordered.take((_QUANTILES * len(ordered)).astype(int)), [low, high]))
    ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right") + 1) / 2
    scores = np.array(list(map(NormalDist().inv_cdf, (ranks / (len(ordered) + 1)).tolist())))
    placed: Floats = np.interp(
        numbers, knots, (knots - low) / (high - low) - 0.5 + _RANK_WEIGHT * scores
    )
    return placed


def _one_hot(codes: Ints) -> Floats:
    counts = code_counts(codes, int(codes.max()) + 1)
    column_of = np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MAX_VALUES)
    return (
        np.eye(column_of.max() + 1, dtype=np.float32).take(column_of.take(codes), axis=0) * _ONE_HOT
    )
