"""Outlier scores, which say how far rows lie from a model's training rows."""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.features.encoder import Encoded
from knn_cli.learn.outlier_scores import OutlierFactor, mean_distances, partial_mean_distances
from knn_cli.model.model import Model, check_k
from knn_cli.search.points import Points
from knn_cli.table.cells import Cells
from knn_cli.table.table import Table


def outlier_scores(
    model: Model, table: Table, queries: Encoded | None, method: str
) -> tuple[Floats, Cells]:
    """Return each row's outlier score, and the name of the feature that adds most to it.

    `queries` are the table's encoded rows, or None if they are the training rows themselves.
    """
    k, rows = model.spec.k, None if queries is None else queries.rows
    # Rows with gaps are scored a second time, on only the features that they have.
    partial, with_gaps = _rows_with_gaps(model, table, (queries or model.encoded).rows)
    own_rows = partial if queries is None else None  # A training row is not its own neighbour.
    if method == "lof":
        factor = OutlierFactor(model.index, k)
        check_k(k, factor.n_distinct - 1, "other distinct row")
        scores, causes = factor.scores(rows)
        if len(partial):
            scores[partial], causes[partial] = factor.partial_scores(with_gaps, own_rows)
    else:
        check_k(k, len(model) - 1 if queries is None else len(model), "other row")
        scores, causes = mean_distances(model.index, rows, k)
        if len(partial):
            scores[partial], causes[partial] = partial_mean_distances(
                model.index, with_gaps, own_rows, k
            )
    return scores, Cells(causes, [feature.name for feature in model.encoder.in_search_order])


def _rows_with_gaps(model: Model, table: Table, points: Points) -> tuple[Ints, Points]:
    """Return the rows that have a gap in any feature, and their points with NaN in each gap."""
    is_gap = np.column_stack([table[f.name].missing for f in model.encoder.in_search_order])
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
