"""Scoring how strange each row is."""

from collections import Counter
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Floats, Ints, slices
from knn_cli.dataset.annotating import FileToAnnotate, read_for_annotating
from knn_cli.errors import counted
from knn_cli.features.encoder import usable_rows
from knn_cli.files.values.stored_values import each_row, of_numbers
from knn_cli.files.write.sink import PREVIEWED_ROWS, Heading, Part, Sink
from knn_cli.model.fit import fit
from knn_cli.model.imputing import with_numbers_imputed
from knn_cli.model.model import Model, check_k
from knn_cli.model.notes import about_training_rows
from knn_cli.model.outliers import outlier_scores
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells, take_cells

_COLUMNS = ("outlier_score", "outlier_rank", "outlier_reason")
_ROWS_PER_PART = 1 << 16


@plain_data
class OutlierRequest:
    data: str
    train: str | None
    method: str
    top: int | None
    threshold: float | None


def outliers(
    request: OutlierRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    file, dataset, spec = read_for_annotating(request.data, request.train, reading, options)
    if request.threshold is None:
        sink.expect(min(len(file.table), request.top or len(file.table)))
    # A row of gaps would become a typical row of medians, so it is no neighbour.
    if not (usable := usable_rows(dataset.table, dataset.schema.features)).all():
        dataset = dataset.take(np.flatnonzero(usable))
    spec = spec.for_rows(len(dataset))
    check_k(spec.k, len(dataset))
    model = fit(with_numbers_imputed(dataset, search), spec, search)
    notes = file.notes + about_training_rows(model)
    sink.begin(Heading.annotating(file.source, _COLUMNS))
    scores, reasons, about_scores = _scores(model, file, request.method)
    notes += about_scores

    order = _strangest_first(scores)
    places = np.zeros(len(scores), np.intp)
    places[order] = np.arange(1, len(order) + 1)
    # Only stored values can be whole numbers and have gaps, for the rows with no score.
    ranks = places if places.all() else each_row(of_numbers(places, places == 0))
    rows = np.arange(len(scores))
    if (threshold := request.threshold) is not None:
        order = order[scores.take(order) >= threshold - abs(threshold) * TOLERANCE]
    if request.top is not None or threshold is not None:
        rows = order[: request.top]
        notes.append(f"Kept the strangest {len(rows):,} of {counted(len(scores), 'row')}.")
    elif sink.is_preview:
        rows = np.concatenate([order, np.flatnonzero(np.isnan(scores))])

    if sink.is_preview:
        blamed = Counter(Cells(reasons.codes.take(rows[:PREVIEWED_ROWS]), reasons.values).each(str))
        sink.highlight(
            [name for name, _ in blamed.most_common() if name in file.source.names.position]
        )
    whole = file.batches[0].joined(file.batches)
    for part in slices(len(rows), _ROWS_PER_PART):
        added = [take_cells(column, rows[part]) for column in (scores, ranks, reasons)]
        sink.write(sink.format(Part(whole.take(rows[part]), added)))
    return notes


def _scores(model: Model, file: FileToAnnotate, method: str) -> tuple[Floats, Cells, list[str]]:
    """Return each row's score and reason, which are empty if it cannot be compared, and notes."""
    queries, rows, notes = None, model.dataset.table.row_numbers - 1, list[str]()
    if not file.is_training_file:
        encoded = model.encode(file.table)
        # A text of unknown words cannot be predicted from, but it is certainly strange.
        rows = np.flatnonzero(usable_rows(file.table, model.schema.features))
        queries = encoded.take(rows)
        notes += replace(encoded.notes, filled=Counter(), undated=Counter()).about(file.source.name)
    scores, codes = np.full(len(file.table), np.nan), np.full(len(file.table), -1)
    if n_unscored := len(scores) - len(rows):
        notes.append(f"{counted(n_unscored, 'row')} with no usable feature got no score.")
    if not len(rows):
        return scores, Cells(codes, ()), notes
    scores[rows], reasons = outlier_scores(model, file.table.take(rows), queries, method)
    codes[rows] = reasons.codes
    names = [n if n in model.schema.sources else file.own_names[n] for n in reasons.values]
    return scores, Cells(codes, names), notes


def _strangest_first(scores: Floats) -> Ints:
    """The rows that have a score, highest first, with equal scores in row order."""
    order: Ints = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]
    ordered = scores.take(order)
    level = np.append(0, ordered[1:] < ordered[:-1] * (1 - TOLERANCE))[: len(order)].cumsum()
    return np.asarray(order[np.argsort(level * len(scores) + order)])
