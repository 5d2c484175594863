"""Outlier scores, which say how far rows lie from a model's training rows."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Bools, Floats, Ints, offsets_of, stable_order, unique_keys
from knn_cli.features.encoder import Feature
from knn_cli.features.encodings.number import Number
from knn_cli.learn.outliers.scores import (
    OutlierFactor,
    main_cause,
    mean_distances,
    partial_mean_distances,
    standardized,
)
from knn_cli.learn.outliers.wide import WideSpace
from knn_cli.model.model import Model, check_k
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Points
from knn_cli.table.table import Table

# The wide scale takes the nearest tenth of this many rows. A general search is far slower than
# `WideSpace`, so it gets the second number.
_WIDE_SAMPLE, _SEARCHED_WIDE_SAMPLE = 500, 200
# The near scale has the longer tail among normal rows, so it must lead by this much to count.
_NEAR_HANDICAP = 1.0
# A row whose wide score is below this is not strange, and keeps the reason from its nearest rows.
_MIN_WIDE_BLAMED = 1.0


@plain_data
class Scores:
    values: Floats  # NaN for a row that had nothing to be compared with.
    causes: Ints  # The feature most to blame, numbered in the search's order, or −1.


class Scorer:
    """Scores rows by their k nearest training rows. The tables that it is given may have gaps."""

    def __init__(self, model: Model, method: str) -> None:
        self.model, self.method, self._k, self._factor = model, method, model.spec.k, None
        if method == "lof":
            self._factor = OutlierFactor(model.index, self._k)
            check_k(self._k, self._factor.n_distinct - 1, "other distinct row")

    def of_queries(self, table: Table, queries: Points) -> Scores:
        if self._factor is None:
            scores = Scores(*mean_distances(self.model.index, queries, None, self._k))
        else:
            scores = Scores(*self._factor.scores(queries))
        return self._allowing_for_gaps(scores, table, queries, None)

    def of_training_rows(self, table: Table, rows: Ints | None = None) -> Scores:
        """Score each training row, or only some, against the others. `table` holds them all."""
        index, points = self.model.index, self.model.encoded.rows
        if rows is None:
            rows = np.arange(len(table))
        else:
            table, points = table.take(rows), points.take(rows)
        if self._factor is None:
            own, place = unique_keys(index.copies.of_row.take(rows))
            queries = (
                index.distinct if len(own) == len(index.distinct) else index.distinct.take(own)
            )
            values, causes = mean_distances(index, queries, own, self._k)
        else:
            (values, causes), place = self._factor.scores(None), rows
        return self._allowing_for_gaps(Scores(values[place], causes[place]), table, points, rows)

    def _allowing_for_gaps(
        self, scores: Scores, table: Table, points: Points, own_rows: Ints | None
    ) -> Scores:
        """Score the rows with gaps again, in place, on only the features that they have."""
        partial, with_gaps = _rows_with_gaps(self.model, table, points)
        if len(partial):
            own = None if own_rows is None else own_rows.take(partial)
            if self._factor is None:
                again = partial_mean_distances(self.model.index, with_gaps, own, self._k)
            else:
                again = self._factor.partial_scores(with_gaps, own)
            scores.values[partial], scores.causes[partial] = again
        return scores


def at_both_scales(model: Model, table: Table, near: Scores) -> Scores:
    """Return the higher of each training row's standardised near and wide scores."""
    values, causes = standardized(near.values) - _NEAR_HANDICAP, near.causes.copy()
    shuffled, spec, space = model.dataset.shuffled(model.spec.seed), model.spec, None
    points = model.encoded.rows
    if (spec.metric, spec.scale) == ("euclidean", "standard") and not points.texts:
        space = WideSpace(model.geometry, points, shuffled, _gaps_in(model, table))
    for rows in _partitions(points, shuffled, min_rows=10 * (spec.k + 1)):
        sample, rows = rows[: _WIDE_SAMPLE if space else _SEARCHED_WIDE_SAMPLE], np.sort(rows)
        k = len(sample) // 10
        if space:
            wide = Scores(space.distances(rows, sample, k), causes.take(rows))
        else:
            scorer = Scorer(model.of_rows(sample).voting_as(replace(spec, k=k)), "distance")
            wide = scorer.of_queries(table.take(rows), points.take(rows))
        wide_values = standardized(wide.values)
        blamed = np.flatnonzero(wide_values > np.maximum(values[rows], _MIN_WIDE_BLAMED))
        if len(blamed):
            causes[rows[blamed]] = (
                main_cause(space.blame(rows[blamed], sample, k)) if space else wide.causes[blamed]
            )
        values[rows] = np.maximum(values[rows], wide_values)
    # Rounding lets equal rows tie, although subtracting the median has magnified their errors.
    return Scores(values.round(6) + 0.0, causes)


def _partitions(points: Points, shuffled: Ints, min_rows: int) -> Iterator[Ints]:
    """Yield the shuffled rows of each large partition of --same. Without it, there is only one."""
    keys: Ints = np.ones(len(shuffled), np.intp)
    if points.condition_values is not None:
        keys = partitions_of(points.condition_values).take(shuffled)
    counts, rows = np.bincount(keys), shuffled.take(stable_order(keys))
    offsets = offsets_of(counts)
    for key in np.flatnonzero(counts[1:] >= min_rows) + 1:
        yield rows[offsets[key] : offsets[key + 1]]


def partitions_of(condition_values: Floats) -> Ints:
    """Return each row's partition under --same, numbered from 1, or 0 if it is in none."""
    return np.asarray(np.nan_to_num(condition_values[:, 0] + 1), np.intp)


def with_constants_counted(model: Model) -> Model:
    """Make a number that is constant in training count. The model must have no index yet.

    Such a column has no spread to scale by, yet any other value in it is strange. Had one training
    row differed, by any amount, it would lie about √n standard deviations out. So a query that
    differs is put just that far out, which keeps it comparable with the training rows.
    """

    def counted(feature: Feature) -> Feature:
        encoding = feature.encoding
        if not isinstance(encoding, Number) or encoding.spread:
            return feature
        value, step = encoding.fill, max(abs(encoding.fill), 1) * TOLERANCE
        knots, places = [value - step, value, value + step], [-1.0, 0.0, 1.0]
        spread = 1 / math.sqrt(len(model))
        return replace(
            feature,
            encoding=replace(encoding, center=0.0, spread=spread, knots=knots, ranks=places),
        )

    encoder = replace(model.encoder, features=list(map(counted, model.encoder.features)))
    if encoder.features == list(model.encoder.features):
        return model
    encoded = replace(encoder.encode(model.dataset.table), notes=model.encoded.notes)
    return replace(model, encoder=encoder, encoded_rows=encoded)


def _gaps_in(model: Model, table: Table) -> Bools:
    return np.column_stack([table[f.name].missing for f in model.encoder.in_search_order])


def _rows_with_gaps(model: Model, table: Table, points: Points) -> tuple[Ints, Points]:
    """Return the rows that have a gap in any feature, and their points with NaN in each gap."""
    is_gap = _gaps_in(model, table)
    rows = np.flatnonzero(is_gap.any(axis=1))
    widths = np.diff(model.geometry.first_columns, append=len(model.geometry.weights))
    # Multiplying by these marks turns a gap's encoded columns to NaN, and leaves the rest alone.
    marks = np.where(is_gap[rows], np.nan, 1).repeat(widths, axis=1)
    points = points.take(rows)
    numbers, categories, texts = np.split(marks, [points.numbers.shape[1], points.width], axis=1)
    return rows, replace(
        points,
        numbers=points.numbers * numbers,
        one_hot_values=points.one_hot_values * categories,
        texts=tuple(text.with_norm(text.norm * mark) for text, mark in zip(points.texts, texts.T)),
    )
