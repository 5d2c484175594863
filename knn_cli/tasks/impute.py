"""Filling missing cells from the nearest rows that have a value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from knn_cli.dataset.annotating import FileToAnnotate, read_for_annotating
from knn_cli.dataset.dataset import Dataset
from knn_cli.errors import KnnError, UsageError, count_in, counted, first_few, listed, quoted
from knn_cli.files.reader import Batch, with_rows
from knn_cli.files.write.sink import Edit, Heading, Part, Sink
from knn_cli.model.fit import fit
from knn_cli.model.imputing import imputed_cells
from knn_cli.model.model import check_k
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data

_MAX_NAMED = 8


@plain_data
class ImputeRequest:
    data: str
    train: str | None
    columns: Sequence[str]
    indicator: bool


def impute(
    request: ImputeRequest, reading: Reading, options: Options, search: Search, sink: Sink
) -> list[str]:
    columns, indicator = request.columns, request.indicator
    # Haversine would otherwise be chosen for places, and it leaves out rows with gaps.
    options = replace(options, metric="euclidean")
    file, dataset, spec = read_for_annotating(request.data, request.train, reading, options)
    check_k(spec.k, len(dataset))
    sink.expect(len(file.table))
    model, source = fit(dataset, spec, search, keeps_gaps=True), file.source
    names = _features_to_fill(file, dataset, columns, indicator)
    queries = model.encoded if file.is_training_file else model.encode(file.table)
    added = [f"{file.own_names[name]}_imputed" for name in names] if indicator else []
    sink.begin(Heading.annotating(source, added))

    edits, filled = [], imputed_cells(model, names, queries, file.table, source.mark)
    for name, (rows, cells) in zip(names, filled):
        if not file.is_training_file:  # The file's own values stay as it has them.
            cells = list(map(sink.escape_formula, cells))
        edits.append(Edit(source.names.position[file.own_names[name]], rows, cells))
    for part in _parts(file.batches, edits, indicator):
        sink.write(sink.format(part))
    n_filled = {file.own_names[name]: len(each.rows) for name, each in zip(names, edits)}
    n_gaps = sum(int(file.table[name].missing.sum()) for name in names)
    notes = queries.notes.about_ranges(source.name)
    if not columns:
        others = (
            n for n in dataset.schema.features if n not in names and file.table[n].missing.any()
        )
        if unfilled := {file.own_names[name] for name in others}.difference(n_filled):
            notes.append(
                f"Left {listed(sorted(unfilled))} unfilled: knn uses such a column only to find "
                "similar rows. Add it to --categorical to fill it by vote."
            )
    return file.notes + notes + _about_filling(n_filled, n_gaps, dataset.left_out)


def _features_to_fill(
    file: FileToAnnotate, dataset: Dataset, columns: Sequence[str], indicator: bool
) -> list[str]:
    features, schema = dataset.schema.features, dataset.schema
    fillable = [n for n, each in features.items() if not (each.is_block or n in schema.sources)]
    if not columns:
        # A file gets the indicators that its training file would, so that one model fits both.
        tables = [file.table, dataset.table] if indicator else [file.table]
        return [name for name in fillable if any(table[name].missing.any() for table in tables)]
    chosen = file.source.names.find_all(columns, "--columns")
    for name in chosen:
        if name not in map(file.own_names.get, fillable):
            used = (each for n, each in features.items() if file.own_names[n] == name)
            if encoding := next(used, None):
                raise KnnError(
                    f"Cannot fill {quoted(name)}: a {encoding.label or encoding.name} only helps "
                    "to find similar rows. Add it to --categorical to fill it by vote."
                )
            raise _cannot_fill(name, dataset.left_out.get(name, "not in the training file"))
    return [name for name in fillable if file.own_names[name] in chosen]


def _cannot_fill(name: str, reason: str) -> KnnError:
    why = "no row has a value to give" if reason == "empty" else f"it is left out ({reason})"
    can_vote = reason in ("free text", "date")
    advice = " Add it to --categorical to fill it by vote." if can_vote else ""
    error = UsageError if reason == "ignored" else KnnError
    return error(f"Cannot fill {quoted(name)}: {why}.{advice}")


def _parts(batches: list[Batch], edits: list[Edit], indicator: bool) -> Iterator[Part]:
    """Each batch with its share of the whole file's edits."""
    for batch, rows in with_rows(batches):
        own = []
        for edit in edits:
            inside = slice(*edit.rows.searchsorted([rows.start, rows.stop]))
            own.append(Edit(edit.place, edit.rows[inside] - rows.start, edit.cells[inside]))
        marks = [np.bincount(edit.rows, minlength=len(batch)) for edit in own] if indicator else []
        yield Part(batch, marks, own)


def _about_filling(n_filled: dict[str, int], n_gaps: int, left_out: Mapping[str, str]) -> list[str]:
    by_column = [count_in(name, count) for name, count in n_filled.items() if count]
    total = sum(n_filled.values())
    filled = f"Filled {counted(total, 'cell')} ({first_few(by_column, _MAX_NAMED)})."
    notes = [filled if total else "Nothing was filled."]
    if n_left := n_gaps - total:
        notes.append(
            f"Left {counted(n_left, 'cell')} missing: no row with a value shares another "
            "filled column with theirs."
        )
    if empty := [name for name, reason in left_out.items() if reason == "empty"]:
        notes.append(f"Left {listed(empty)} missing: no row has a value to give.")
    return notes
