"""`knn impute`: filling each gap from its donors, the nearest rows that have a value."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array
from knn_cli.dataset.annotating import FileToAnnotate, read_for_annotating
from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import KnnError, UsageError, count_in_column, counted, first_few, listed, quoted
from knn_cli.features.conditions import as_typed
from knn_cli.files.read.input import Input
from knn_cli.files.reader import Batch, with_rows
from knn_cli.files.write.sink import Edit, Heading, Part, Sink
from knn_cli.model.fit import fit
from knn_cli.model.imputing import MAX_REPORTED, Errors, Filler, Method, filled_cells
from knn_cli.model.model import check_k
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.wording import plain_number

_MAX_COLUMNS_NAMED = 8


@plain_data
class ImputeRequest:
    data: Input
    train: Input | None  # The file of donors. If it is None, they come from `data` itself.
    columns: Sequence[str]  # The columns to fill. If it is empty, all that can be are filled.
    indicator: bool  # Whether to add columns that mark the filled cells with a 1.
    method: Method = Method()


def impute(
    request: ImputeRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    """Write the file with its gaps filled, and return notes."""
    columns, indicator = request.columns, request.indicator
    # Coordinates would otherwise get the haversine metric, which drops the rows that lack them.
    options = replace(options, metric="euclidean")
    file, dataset, spec = read_for_annotating(request.data, request.train, reading, options)
    if not request.method.thorough:
        check_k(spec.k, len(dataset))
    sink.expect(len(file.table))
    is_textbook = request.method == Method()
    if not is_textbook:  # The other methods break ties by row, so the file's order must not matter.
        dataset = dataset.take(dataset.shuffled(spec.seed))
    model, source = fit(dataset, spec, search, keeps_gaps=True), file.source
    names = _features_to_fill(file, dataset, columns, indicator)
    queries = model.encoded if file.is_training_file and is_textbook else model.encode(file.table)
    added = [f"{file.names_in_file[name]}_imputed" for name in names] if indicator else []
    sink.begin(Heading.annotating(source, added))

    edits, fills = [], Filler(model, names, queries, file.table, request.method).fills()
    for name, filled in zip(names, fills):
        rows, cells = filled_cells(model, name, filled.values, file.table[name], source.mark)
        # Values from another file are escaped. Those that this file already holds stay as typed.
        if not file.is_training_file:
            cells = list(map(sink.escape_formula, cells))
        edits.append(Edit(source.names.position[file.names_in_file[name]], rows, cells))
    for part in _parts(file.batches, edits, indicator):
        sink.write(sink.format(part))
    n_filled = {file.names_in_file[name]: len(edit.rows) for name, edit in zip(names, edits)}
    n_gaps = sum(int(file.table[name].missing.sum()) for name in names)
    notes = file.notes + queries.notes.about_ranges(source.name)
    if not columns:
        notes += _about_unfillable(file, dataset, names)
    errors = {
        name: each.errors for name, each in zip(n_filled, fills) if each.errors and n_filled[name]
    }
    return (
        notes
        + _about_filling(n_filled, n_gaps, dataset)
        + _about_errors(errors, len(names), request.method)
    )


def _features_to_fill(
    file: FileToAnnotate, dataset: Dataset, columns: Sequence[str], indicator: bool
) -> list[str]:
    """Return the features that --columns names, or else those that have gaps and can be filled."""
    features, derived = dataset.schema.features, dataset.schema.sources
    fillable = [n for n, encoding in features.items() if not (encoding.is_block or n in derived)]
    if not columns:
        # A column with gaps in the training file gets an indicator even if it has none here. Both
        # files then come out with those columns, so a model fitted on one can predict the other.
        tables = [file.table, dataset.table] if indicator else [file.table]
        return [name for name in fillable if any(table[name].missing.any() for table in tables)]
    chosen = file.source.names.find_all(columns, "--columns")
    for name in chosen:
        if name not in map(file.names_in_file.get, fillable):
            encodings = (features[n] for n in features if file.names_in_file[n] == name)
            if encoding := next(encodings, None):
                raise KnnError(
                    f"Cannot fill {quoted(name)}: a {encoding.label or encoding.name} only helps "
                    "to find similar rows. Add it to --categorical to fill it by vote."
                )
            raise _cannot_fill(name, dataset.left_out.get(name, "not in the training file"))
    return [name for name in fillable if file.names_in_file[name] in chosen]


def _cannot_fill(name: str, reason: str) -> KnnError:
    why = "no row has a value to give" if reason == "empty" else f"it is left out ({reason})"
    can_vote = reason in ("free text", "date")
    advice = " Add it to --categorical to fill it by vote." if can_vote else ""
    error = UsageError if reason == "ignored" else KnnError
    return error(f"Cannot fill {quoted(name)}: {why}.{advice}")


def _parts(batches: list[Batch], edits: list[Edit], indicator: bool) -> Iterator[Part]:
    """Yield each batch with the edits that fall within it, and any indicator columns."""
    for batch, rows in with_rows(batches):
        batch_edits = []
        for edit in edits:
            inside = slice(*edit.rows.searchsorted([rows.start, rows.stop]))
            batch_edits.append(Edit(edit.place, edit.rows[inside] - rows.start, edit.cells[inside]))
        indicators: list[Array] = []
        if indicator:
            indicators = [np.bincount(edit.rows, minlength=len(batch)) for edit in batch_edits]
        yield Part(batch, indicators, batch_edits)


def _about_unfillable(file: FileToAnnotate, dataset: Dataset, filled: Sequence[str]) -> list[str]:
    """Return a note on the columns that have gaps, but are of a kind that cannot be filled."""
    with_gaps = {
        file.names_in_file[name]
        for name in dataset.schema.features
        if name not in filled and file.table[name].missing.any()
    }
    unfilled = with_gaps.difference(file.names_in_file[name] for name in filled)
    if not unfilled:
        return []
    return [
        f"Left {listed(sorted(unfilled))} unfilled: knn uses such a column only to find "
        "similar rows. Add it to --categorical to fill it by vote."
    ]


def _about_filling(n_filled: dict[str, int], n_gaps: int, dataset: Dataset) -> list[str]:
    by_column = [count_in_column(name, count) for name, count in n_filled.items() if count]
    total = sum(n_filled.values())
    filled = f"Filled {counted(total, 'cell')} ({first_few(by_column, _MAX_COLUMNS_NAMED)})."
    notes = [filled if total else "Nothing was filled."]
    if n_left := n_gaps - total:
        conditions = dataset.schema.conditions
        also = f" meets {as_typed(conditions)} and" if conditions else ""
        notes.append(
            f"Left {counted(n_left, 'cell')} missing: no row with a value{also} shares another "
            "filled column with theirs."
        )
    if empty := [name for name, reason in dataset.left_out.items() if reason == "empty"]:
        notes.append(f"Left {listed(empty)} missing: no row has a value to give.")
    return notes


def _about_errors(errors: dict[str, Errors], n_columns: int, method: Method) -> list[str]:
    """Return a note on the errors in some of the `n_columns` that were filled."""

    def described(name: str, each: Errors) -> str:
        if each.is_category:
            return f"{quoted(name)} {each.own:.0%} wrong (by the mode: {each.baseline:.0%})"
        own, baseline = plain_number(each.own, 3), plain_number(each.baseline, 3)
        return f"{quoted(name)} RMSE {own} (by the mean: {baseline})"

    if not errors:
        return []
    columns = [described(name, each) for name, each in errors.items()][:MAX_REPORTED]
    if n_columns > MAX_REPORTED:
        columns.append(f"and {counted(n_columns - len(columns), 'more column')}")
    note = f"Errors on known cells, each hidden in turn: {'; '.join(columns)}."
    if method.draws:
        return [f"{note} A draw keeps a column's spread, at the price of a larger error."]
    if not method.thorough and any(each.own > each.baseline for each in errors.values()):
        return [f"{note} --thorough is usually more accurate."]
    return [note]
