"""`knn outliers`: scoring and ranking the rows by how far each lies from its neighbours."""

from collections import Counter
from dataclasses import replace

import numpy as np

from knn_cli.arrays import TOLERANCE, Array, Floats, Ints, slices
from knn_cli.dataset.annotating import FileToAnnotate, read_for_annotating
from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import GateError, KnnError, counted, listed
from knn_cli.features.conditions import as_typed
from knn_cli.features.encoder import usable_rows
from knn_cli.files.read.input import Input
from knn_cli.files.values.stored_values import ranks_with_gaps
from knn_cli.files.write.sink import PREVIEWED_ROWS, Heading, Part, Sink
from knn_cli.model.fit import fit
from knn_cli.model.imputing import with_numbers_imputed
from knn_cli.model.model import Model, check_k
from knn_cli.model.notes import about_training_rows
from knn_cli.model.outliers import Scorer, Scores, at_both_scales, with_constants_counted
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells, take_cells
from knn_cli.validation.false_alarms import p_values_of
from knn_cli.wording import plain_number

_ROWS_PER_PART = 1 << 16
_ABOUT_BOTH_SCALES = (
    "A score says how unusually far a row lies from the others, and a typical row scores about 0. "
    "For the plain mean distance to the nearest rows, give -k."
)


@plain_data
class OutlierRequest:
    data: Input
    train: Input | None  # The rows to compare with. If it is None, `data` is compared with itself.
    method: str
    top: int | None  # Write only this many rows, those with the highest scores.
    threshold: float | None  # Write only the rows that score at least this.
    false_alarms: float | None = None  # Write only the rows whose p-value is at most this.
    max_outliers: int | None = None  # The gate on how many rows may be kept.


@plain_data
class OutlierResult:
    notes: list[str]
    failure: GateError | None


def outliers(
    request: OutlierRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> OutlierResult:
    """Write the rows, each with its score, its rank and the feature most to blame.

    Rows keep their order, except that the highest scores come first if only some rows are kept, and
    in a preview.
    """
    file, dataset, spec = read_for_annotating(request.data, request.train, reading, options)
    has_limit = request.threshold is not None or request.false_alarms is not None
    if not has_limit:
        sink.expect(min(len(file.table), request.top or len(file.table)))
    dataset = _usable_rows_of(dataset)
    spec = spec.for_rows(len(dataset))
    check_k(spec.k, len(dataset))
    model = fit(with_numbers_imputed(dataset, search), spec, search)
    if not file.is_training_file and options.k is None and spec.scale == "standard":
        model = with_constants_counted(model)
    notes = file.notes + about_training_rows(model)
    names = ["outlier_score", "outlier_rank", "outlier_reason"]
    if not file.is_training_file:
        names.append("knn_p_value" if "p_value" in file.source.names.all else "p_value")
    sink.begin(Heading.annotating(file.source, names))

    scorer, shares = Scorer(model, request.method), None
    if file.is_training_file:
        check_k(spec.k, len(model) - 1, "other row")
        rows, found = dataset.table.row_numbers - 1, scorer.of_training_rows(dataset.table)
        if request.method == "distance" and options.k is None:
            found = at_both_scales(model, dataset.table, found)
            notes.append(_ABOUT_BOTH_SCALES)
    else:
        rows, found, query_notes = _score_queries(scorer, model, file)
        notes += query_notes + _about_empty_columns(dataset, file)
    scores, reasons, unscored_notes = _for_every_row(model, file, rows, found)
    notes += unscored_notes
    if not file.is_training_file:
        shares = p_values_of(scorer, dataset, file.table, scores, request.false_alarms)
    if request.max_outliers is not None and np.isnan(scores).all():
        raise KnnError(f"--max-outliers has nothing to check. {' '.join(unscored_notes)}")

    order = _highest_first(scores)
    kept = _at_least(request.threshold, scores, order)
    if request.false_alarms is not None and shares is not None:
        kept = kept[shares.take(kept) <= request.false_alarms * (1 + TOLERANCE)]
    if has_limit or request.top is not None:
        rows = kept[: request.top]
        notes.append(f"Kept the strangest {len(rows):,} of {counted(len(scores), 'row')}.")
    elif sink.is_preview:
        rows = np.concatenate([order, np.flatnonzero(np.isnan(scores))])
    else:
        rows = np.arange(len(scores))
    if request.false_alarms is not None:
        expected = plain_number(request.false_alarms * len(order), 2)
        notes.append(
            f"If every row were normal, about {expected} would pass --false-alarms by chance."
        )
    if sink.is_preview:
        blamed = _most_blamed_columns(file, reasons, rows[:PREVIEWED_ROWS])
        sink.highlight(blamed)
        if shares is not None:  # The rank gives way, to leave room for the row's own cells.
            sink.lead_with([file.source.names.all[0], names[0], *names[2:], *blamed])
    columns: list[Array | Cells] = [scores, _ranks(order, len(scores)), reasons]
    _write_rows(file, rows, columns if shares is None else [*columns, shares], sink)
    return OutlierResult(notes, _missed_gate(kept if has_limit else rows, request.max_outliers))


def _usable_rows_of(dataset: Dataset) -> Dataset:
    # A row with nothing but gaps would be filled with medians, and so pass for a typical row. It
    # must not be a neighbour.
    is_usable = usable_rows(dataset.table, dataset.schema.features)
    return dataset if is_usable.all() else dataset.take(np.flatnonzero(is_usable))


def _score_queries(
    scorer: Scorer, model: Model, file: FileToAnnotate
) -> tuple[Ints, Scores, list[str]]:
    """Return the rows of a file that have a usable feature, their scores, and notes."""
    encoded = model.encode(file.table)
    # `encoded.usable` would leave out a text whose words are all unknown. Such a text is no use for
    # a prediction, but it is certainly an outlier.
    rows = np.flatnonzero(usable_rows(file.table, model.schema.features))
    # A row with gaps is scored on the features that it has, so no note says they were filled.
    notes = replace(encoded.notes, filled=Counter(), undated=Counter()).about(file.source.name)
    if not len(rows):
        return rows, Scores(np.empty(0), rows), notes
    return rows, scorer.of_queries(file.table.take(rows), encoded.rows.take(rows)), notes


def _for_every_row(
    model: Model, file: FileToAnnotate, rows: Ints, found: Scores
) -> tuple[Floats, Cells, list[str]]:
    """Return a score and a reason for each row of the file, and notes on those that have gaps."""
    scores, codes = np.full(len(file.table), np.nan), np.full(len(file.table), -1)
    is_alone, notes = np.isnan(found.values), []
    scores[rows], codes[rows] = found.values, np.where(is_alone, -1, found.causes)
    if n_unusable := len(scores) - len(rows):
        notes.append(f"{counted(n_unusable, 'row')} with no usable feature got no score.")
    if is_alone.any():
        notes.append(
            f"{counted(int(is_alone.sum()), 'row')} got no score: no other row meets "
            f"{as_typed(model.schema.conditions)}, or a cell needed for that is missing."
        )
    # A reason is spelled as this file spells it, unless it is a derived feature such as when.hour.
    features = (feature.name for feature in model.encoder.in_search_order)
    names = [n if n in model.schema.sources else file.names_in_file[n] for n in features]
    return scores, Cells(codes, names), notes


def _about_empty_columns(training: Dataset, file: FileToAnnotate) -> list[str]:
    """Return a note on features that have gone missing, since a gap is never strange in itself."""
    names = [
        file.names_in_file[name]
        for name in training.schema.features
        if file.table[name].missing.mean() > 0.5 > 2 * training.table[name].missing.mean()
    ]
    if not names:
        return []
    return [
        f"{file.source.name} has far more gaps than the training rows in "
        f"{listed(dict.fromkeys(names))}. "
        "A gap adds nothing to a score, so check that this is expected."
    ]


def _missed_gate(kept: Ints, max_outliers: int | None) -> GateError | None:
    if max_outliers is None or len(kept) <= max_outliers:
        return None
    return GateError(
        f"Found {counted(len(kept), 'outlier')}, which is more than --max-outliers "
        f"{max_outliers}. The strangest is row {kept[0] + 1} of the data."
    )


def _highest_first(scores: Floats) -> Ints:
    """Return the rows that have a score, from the highest score down.

    Scores that differ only by rounding error are tied, and tied rows keep their order in the file.
    """
    order: Ints = np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))]
    ordered = scores.take(order)
    is_lower = ordered[1:] < ordered[:-1] - np.abs(ordered[:-1]) * TOLERANCE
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
    return ranks_with_gaps(ranks)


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
