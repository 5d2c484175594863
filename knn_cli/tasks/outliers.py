"""`knn outliers`: scoring and ranking the rows by how far each lies from its neighbours."""

from collections import Counter
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Array, Floats, Ints, slices
from knn_cli.dataset.annotating import FileToAnnotate, read_for_annotating
from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import counted
from knn_cli.features.conditions import as_typed
from knn_cli.features.encoder import usable_rows
from knn_cli.files.values.stored_values import of_numbers, one_per_row
from knn_cli.files.write.sink import PREVIEWED_ROWS, Heading, Part, Sink
from knn_cli.model.fit import fit
from knn_cli.model.imputing import with_numbers_imputed
from knn_cli.model.model import Model, check_k
from knn_cli.model.notes import about_training_rows
from knn_cli.model.outliers import outlier_scores
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.spec import Spec
from knn_cli.table.cells import Cells, take_cells

_COLUMNS = ("outlier_score", "outlier_rank", "outlier_reason")
_ROWS_PER_PART = 1 << 16


@plain_data
class OutlierRequest:
    data: str
    train: str | None  # The rows to compare with. If it is None, `data` is compared with itself.
    method: str
    top: int | None  # Write only this many rows, those with the highest scores.
    threshold: float | None  # Write only the rows that score at least this.


def outliers(
    request: OutlierRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write the rows, each with its score, its rank and the feature most to blame. Return notes.

    Rows keep their order, except that the highest scores come first under --top or --threshold,
    and in a preview.
    """
    file, dataset, spec = read_for_annotating(request.data, request.train, reading, options)
    if request.threshold is None:
        sink.expect(min(len(file.table), request.top or len(file.table)))
    model = _fit_on_usable_rows(dataset, spec, search)
    notes = file.notes + about_training_rows(model)
    sink.begin(Heading.annotating(file.source, _COLUMNS))
    scores, reasons, score_notes = _score_rows(model, file, request.method)
    notes += score_notes

    order = _highest_first(scores)
    if request.top is not None or request.threshold is not None:
        rows = _at_least(request.threshold, scores, order)[: request.top]
        notes.append(f"Kept the strangest {len(rows):,} of {counted(len(scores), 'row')}.")
    elif sink.is_preview:
        rows = np.concatenate([order, np.flatnonzero(np.isnan(scores))])
    else:
        rows = np.arange(len(scores))
    if sink.is_preview:
        sink.highlight(_most_blamed_columns(file, reasons, rows[:PREVIEWED_ROWS]))
    _write_rows(file, rows, [scores, _ranks(order, len(scores)), reasons], sink)
    return notes


def _fit_on_usable_rows(dataset: Dataset, spec: Spec, search: Search) -> Model:
    # A row with nothing but gaps would be filled with medians, and so pass for a typical row. It
    # must not be a neighbour.
    is_usable = usable_rows(dataset.table, dataset.schema.features)
    if not is_usable.all():
        dataset = dataset.take(np.flatnonzero(is_usable))
    spec = spec.for_rows(len(dataset))
    check_k(spec.k, len(dataset))
    return fit(with_numbers_imputed(dataset, search), spec, search)


def _score_rows(model: Model, file: FileToAnnotate, method: str) -> tuple[Floats, Cells, list[str]]:
    """Return each row's score, its reason (the feature most to blame), and notes.

    A row with no usable feature gets a gap for both its score and its reason.
    """
    queries, rows, notes = None, model.dataset.table.row_numbers - 1, list[str]()
    if not file.is_training_file:
        encoded = model.encode(file.table)
        # `encoded.usable` would leave out a text whose words are all unknown. Such a text is no use
        # for a prediction, but it is certainly an outlier.
        rows = np.flatnonzero(usable_rows(file.table, model.schema.features))
        queries = encoded.take(rows)
        # A row with gaps is scored on the features that it has, so no note says they were filled.
        notes += replace(encoded.notes, filled=Counter(), undated=Counter()).about(file.source.name)
    scores, codes = np.full(len(file.table), np.nan), np.full(len(file.table), -1)
    if n_unscored := len(scores) - len(rows):
        notes.append(f"{counted(n_unscored, 'row')} with no usable feature got no score.")
    if not len(rows):
        return scores, Cells(codes, ()), notes
    scores[rows], reasons = outlier_scores(model, file.table.take(rows), queries, method)
    codes[rows] = np.where(np.isnan(scores[rows]), -1, reasons.codes)
    if n_alone := int(np.isnan(scores[rows]).sum()):
        notes.append(
            f"{counted(n_alone, 'row')} got no score: too few rows to compare with meet "
            f"{as_typed(model.schema.conditions)}, or a cell needed for that is missing."
        )
    # A reason is spelled as this file spells it, unless it is a derived feature such as when.hour.
    names = [n if n in model.schema.sources else file.names_in_file[n] for n in reasons.values]
    return scores, Cells(codes, names), notes


def _highest_first(scores: Floats) -> Ints:
    """Return the rows that have a score, from the highest score down.

    Scores that differ only by rounding error are tied, and tied rows keep their order in the file.
    """
    order: Ints = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]
    ordered = scores.take(order)
    is_lower = ordered[1:] < ordered[:-1] * (1 - TOLERANCE)
    dense_ranks = np.append(0, is_lower)[: len(order)].cumsum()  # Tied rows share one of these.
    return np.asarray(order[np.argsort(dense_ranks * len(scores) + order)])


def _at_least(threshold: float | None, scores: Floats, rows: Ints) -> Ints:
    """Return those of the rows whose score reaches the threshold, allowing for rounding error."""
    if threshold is None:
        return rows
    return rows[scores.take(rows) >= threshold - abs(threshold) * TOLERANCE]


def _ranks(order: Ints, n_rows: int) -> Array | Cells:
    """Return each row's position in the order, from 1, or a gap if it is not in the order."""
    ranks: Array = np.zeros(n_rows, np.intp)
    ranks[order] = np.arange(1, len(order) + 1)
    if ranks.all():
        return ranks
    # An array of integers cannot hold a gap, but cells of stored values can.
    return one_per_row(of_numbers(ranks, ranks == 0))


def _most_blamed_columns(file: FileToAnnotate, reasons: Cells, rows: Ints) -> list[str]:
    """Return the file's columns that are the reason for any of these rows, the commonest first."""
    counts = Counter(Cells(reasons.codes.take(rows), reasons.values).each(str))
    return [name for name, _ in counts.most_common() if name in file.source.names.position]


def _write_rows(file: FileToAnnotate, rows: Ints, columns: list[Array | Cells], sink: Sink) -> None:
    """Write these rows of the file in the order given, each followed by its cells of `columns`."""
    whole_file = file.batches[0].joined(file.batches)
    for part in slices(len(rows), _ROWS_PER_PART):
        added = [take_cells(column, rows[part]) for column in columns]
        sink.write(sink.format(Part(whole_file.take(rows[part]), added)))
