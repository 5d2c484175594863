"""Scoring how strange each row is."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints, slices
from knn_cli.errors import counted
from knn_cli.files.cells import Cells
from knn_cli.files.writer import Rows, Writer
from knn_cli.learn.outlier_scores import OutlierFactor, mean_distances
from knn_cli.model.model import Model, check_k
from knn_cli.plain_data import plain_data
from knn_cli.settings import Reading, Search, Settings
from knn_cli.tasks.subject import Subject, read_subject
from knn_cli.tasks.train import about, train
from knn_cli.tasks.training import Training

_COLUMNS = ("outlier_score", "outlier_rank", "outlier_reason")
_ROWS_A_CHUNK = 1 << 16


@plain_data
class Selection:
    top: int | None
    threshold: float | None
    strangest_first: bool


def outliers(
    path: str,
    train_path: str | None,
    reading: Reading,
    settings: Settings,
    search: Search,
    method: str,
    selection: Selection,
) -> Rows:
    def fit(training: Training) -> Model:
        """A row of gaps would become a typical row of medians, so it is no neighbour."""
        columns = (training.table[name].missing for name in training.roles.features)
        filled = np.flatnonzero(~np.logical_and.reduce(list(columns)))
        table = (
            training.table if len(filled) == len(training.table) else training.table.take(filled)
        )
        return train(replace(training, table=table), search).model

    subject = read_subject(path, train_path, reading, settings, fit)
    model, writer = subject.model, Writer.like(subject.source)
    notes = subject.notes + about(model)
    header = writer.header(subject.source, None, _COLUMNS)
    scores, reasons = _scores(subject, train_path is None, method, search, notes)

    order = _strangest_first(scores)
    ranks = np.full(len(scores), np.nan)
    ranks[order] = np.arange(1, len(order) + 1)
    rows = np.arange(len(scores))
    if selection.threshold is not None:
        order = order[
            scores.take(order) >= selection.threshold - abs(selection.threshold) * TOLERANCE
        ]
    if selection.top is not None or selection.threshold is not None:
        rows = order[: selection.top]
        notes.append(f"Kept the strangest {len(rows):,} of {counted(len(scores), 'row')}.")
    elif selection.strangest_first:
        rows = np.concatenate([order, np.flatnonzero(np.isnan(scores))])

    def chunks() -> Iterator[bytes]:
        records = [record for batch in subject.batches for record in batch.records]
        features = model.encoder.numeric + model.encoder.categorical or model.encoder.features
        names = [subject.own_names[feature.name] for feature in features]
        for part in slices(len(rows), _ROWS_A_CHUNK):
            own = rows[part]
            columns = (
                scores.take(own),
                ranks.take(own),
                writer.brought_in(Cells(reasons.take(own), names)),
            )
            yield writer.lines([records[row] for row in own.tolist()], columns)

    return writer.rows(header, chunks(), lambda: notes)


def _scores(
    subject: Subject, is_own: bool, method: str, search: Search, notes: list[str]
) -> tuple[Floats, Ints]:
    """For every row of the file; NaN and −1 for one that cannot be compared."""
    model, k = subject.model, subject.model.settings.n_neighbors
    index, queries, rows = model.index(search), None, model.table.row_numbers - 1
    if not is_own:
        encoded = model.encode_queries(subject.table)
        rows = np.flatnonzero(encoded.usable)
        queries = encoded.rows.take(rows)
        notes += replace(encoded.remarks, unusable=0).notes(subject.source.name)
    scores, reasons = np.full(len(subject.table), np.nan), np.full(len(subject.table), -1)
    if len(rows) < len(scores):
        notes.append(
            f"{counted(len(scores) - len(rows), 'row')} with no usable feature got no score."
        )
    if len(rows) and method == "lof":
        factor = OutlierFactor(index, k)
        check_k(k, factor.n_distinct - 1, "other distinct row")
        scores[rows], reasons[rows] = factor.scores(queries)
    elif len(rows):
        check_k(k, len(model.table) - is_own, "other row")
        scores[rows], reasons[rows] = mean_distances(index, queries, k)
    return scores, reasons


def _strangest_first(scores: Floats) -> Ints:
    """The rows that have a score, highest first, with equal scores in row order."""
    order: Ints = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]
    ordered = scores.take(order)
    level = np.append(0, ordered[1:] < ordered[:-1] * (1 - TOLERANCE))[: len(order)].cumsum()
    return order[np.argsort(level * len(scores) + order)]
