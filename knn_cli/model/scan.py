"""Answering a few queries from a large saved model, without building its index.

The training rows are encoded and searched a strip at a time, so they are never copied whole. On
eight million rows this halves the time of one prediction. It must be done again for every batch of
queries, so callers use it only for their first.
"""

from dataclasses import replace

import numpy as np

from knn_cli.arrays import Ints, code_counts, slices, unique_keys
from knn_cli.features.encoder import Encoded
from knn_cli.model.model import Model
from knn_cli.runtime.workers import run_all, serial_blas, using_cluster
from knn_cli.search.index import Index
from knn_cli.search.metrics import metric_named
from knn_cli.search.points import Copies

CELLS_PER_STRIP, MIN_STRIP_ROWS = 1 << 19, 8192


def model_near(model: Model, queries: Encoded) -> Model:
    """Return a model that gives these queries the same answers, and may hold far fewer rows."""
    if (rows := rows_near(model, queries, model.spec.k)) is None:
        return model
    target = model.dataset.target
    sizes = None if target.labels is None else code_counts(target.values, len(target.labels))
    return replace(model.of_rows(rows), class_sizes=sizes)


def rows_near(model: Model, queries: Encoded, k: int) -> Ints | None:
    """Return training rows that include each query's k nearest, or None if an index is quicker."""
    if not model.should_scan(len(queries)):
        return None
    metric, geometry = metric_named(model.spec.metric), model.geometry
    search = replace(model.search, algorithm="auto")

    def nearest_in(strip: slice) -> Ints:
        rows = model.encoder.encode(model.dataset.table.take(strip)).rows
        index = Index(metric, geometry, rows, search, Copies.none(len(rows)))
        nearest: Ints = strip.start + index.nearest_pairs(queries.rows, k)[1]
        return nearest

    strip_rows = max(CELLS_PER_STRIP // max(len(geometry.weights), 1), MIN_STRIP_ROWS)
    with serial_blas(), using_cluster(None):  # Sending the rows to a cluster would take longer.
        rows = unique_keys(np.concatenate(run_all(nearest_in, slices(len(model), strip_rows))))[0]
    # Conditions may admit no row at all, but a model needs one.
    return rows if len(rows) else np.zeros(1, np.intp)
