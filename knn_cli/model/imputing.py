"""Filling gaps, from a model that was fitted with its own gaps kept."""

import numpy as np

from knn_cli.arrays import TOLERANCE, Ints
from knn_cli.features.categories import Categories
from knn_cli.features.encoder import Encoded
from knn_cli.files.numbers import marked
from knn_cli.learn.imputation import imputed
from knn_cli.model.model import Model
from knn_cli.table import Column


def imputed_cells(
    model: Model, name: str, queries: Encoded, column: Column, mark: str
) -> tuple[Ints, list[str]]:
    """The rows whose gap in a feature could be filled, and the text for each.

    `column` is the queries' own, whose style the text follows, and `mark` is their file's.
    """
    stored = model.dataset.table[name]
    encoding = next(f.encoding for f in model.encoder.features if f.name == name)
    categories = None
    if encoding.reads == "text":
        categories = Categories.of(stored, model.schema.case_sensitive)
    donors, rows = np.flatnonzero(~stored.missing), np.flatnonzero(column.missing)
    donor_points, query_points = model.encoded.rows.take(donors), queries.rows.take(rows)
    values = imputed(
        model.geometry,
        donor_points,
        (stored.floats if categories is None else categories.codes(stored)).take(donors),
        None if categories is None else len(categories),
        query_points,
        model.rule,
        model.search,
    )
    rows, values = rows[~np.isnan(values)], values[~np.isnan(values)]
    if categories is not None:
        return rows, [categories.values[int(value)] for value in values.tolist()]
    if stored.is_whole:
        values = np.floor(values + 0.5 + TOLERANCE)
    own_mark = column.style.mark if marked(column.values) else None
    return rows, encoding.written(values, column, own_mark or mark)
