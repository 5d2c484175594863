"""How far rows lie from a model's training rows."""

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
    """Give each row of the table a score, and the name of the feature most to blame.

    `queries` are the table's encoded rows, or None if they are the training rows themselves.
    """
    k, rows = model.spec.k, None if queries is None else queries.rows
    partial, with_gaps = _rows_with_gaps(model, table, (queries or model.encoded).rows)
    own = partial if queries is None else None
    if method == "lof":
        factor = OutlierFactor(model.index, k)
        check_k(k, factor.n_distinct - 1, "other distinct row")
        scores, columns = factor.scores(rows)
        if len(partial):
            scores[partial], columns[partial] = factor.partial_scores(with_gaps, own)
    else:
        check_k(k, len(model) - 1 if queries is None else len(model), "other row")
        scores, columns = mean_distances(model.index, rows, k)
        if len(partial):
            scores[partial], columns[partial] = partial_mean_distances(
                model.index, with_gaps, own, k
            )
    return scores, Cells(columns, [feature.name for feature in model.encoder.in_search_order])


def _rows_with_gaps(model: Model, table: Table, points: Points) -> tuple[Ints, Points]:
    """Find the rows that lack a feature, and give their points with NaN in each gap."""
    is_gap = np.column_stack([table[f.name].missing for f in model.encoder.in_search_order])
    rows = np.flatnonzero(is_gap.any(axis=1))
    widths = np.diff(model.geometry.first_columns, append=len(model.geometry.weights))
    marks = np.where(is_gap[rows], np.nan, 1).repeat(widths, axis=1)
    points = points.take(rows)
    numbers, categories, texts = np.split(marks, [points.numbers.shape[1], points.width], axis=1)
    return rows, replace(
        points,
        numbers=points.numbers * numbers,
        one_hot_values=points.one_hot_values * categories,
        texts=tuple(text.with_norm(text.norm * mark) for text, mark in zip(points.texts, texts.T)),
    )
