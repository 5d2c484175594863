"""Filling missing cells from the nearest rows that have a value."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from knn_cli import progress
from knn_cli.arrays import TOLERANCE, Bools, Floats, Ints
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.features.encoder import Encoder, Feature
from knn_cli.files.dates import date_text
from knn_cli.files.numbers import marked, unit_around
from knn_cli.files.numerals import numeral
from knn_cli.files.records import Batch
from knn_cli.files.source import Source
from knn_cli.files.writer import Rows, Writer
from knn_cli.learn.imputation import imputed
from knn_cli.model.model import Model, check_k, rule_of
from knn_cli.plain_data import plain_data
from knn_cli.search.points import Points
from knn_cli.settings import Reading, Search, Settings
from knn_cli.table import Column
from knn_cli.tasks.subject import Subject, read_subject
from knn_cli.tasks.train import with_k
from knn_cli.tasks.training import Training
from knn_cli.workers import run_all


@plain_data
class _Fill:
    name: str  # As the file being filled calls the column.
    rows: Ints
    cells: list[str]
    n_left: int


def impute(
    path: str,
    train: str | None,
    reading: Reading,
    settings: Settings,
    search: Search,
    columns: Sequence[str],
    indicator: bool,
) -> Rows:
    def fit(training: Training) -> Model:
        chosen = with_k(training, search)[0]
        check_k(chosen.n_neighbors, len(training.table))
        encoder = Encoder.fit(training.table, training.roles.features, chosen, keep_gaps=True)
        return Model(chosen, encoder, training.table, training.origin)

    # Haversine would otherwise be chosen for places, and it leaves out rows with gaps.
    subject = read_subject(path, train, reading, replace(settings, metric="euclidean"), fit)
    model, source, writer = subject.model, subject.source, Writer.like(subject.source)
    features = _to_fill(subject, columns, indicator)
    donors = model.encoder.encode(model.table, keep_gaps=True).rows
    queries = model.encoder.encode(subject.table, keep_gaps=True).rows if train else donors
    notes = subject.notes + (model.range_remarks(subject.table).notes(source.name) if train else [])
    assert isinstance(donors, Points) and isinstance(queries, Points)
    added = [f"{subject.own_names[feature.name]}_imputed" for feature in features if indicator]
    header = writer.header(source, None, added) if added or source.layout.header else None

    def fill(feature: Feature) -> _Fill:
        rows = np.flatnonzero(subject.table[feature.name].missing)
        values = _values(model, feature, donors, queries.take(rows), search)
        found, own = ~np.isnan(values), subject.own_names[feature.name]
        column = subject.table[feature.name]
        texts = _texts(model, feature, values[found], column, writer, bool(train))
        return _Fill(own, rows[found], list(map(writer.cell, texts)), int((~found).sum()))

    with progress.stage("Imputing", len(features)) as stage:
        fills = run_all(stage.counting(fill), features)
    chunks = _edited(subject.batches, fills, source, writer, indicator)
    return writer.rows(header, chunks, lambda: notes + _notes(subject, fills))


def _to_fill(subject: Subject, columns: Sequence[str], indicator: bool) -> list[Feature]:
    features = subject.model.encoder.features
    if not columns:
        # A file gets the indicators that its training file would, so that one model fits both.
        tables = [subject.table, subject.model.table] if indicator else [subject.table]
        return [f for f in features if any(table[f.name].missing.any() for table in tables)]
    chosen = subject.source.names.find_all(columns, "--columns")
    for name in chosen:
        if name not in subject.own_names.values():
            reason = subject.left_out.get(name, "not in the training file")
            error = UsageError if reason == "ignored" else KnnError
            why = (
                "no row has a value to give" if reason == "empty" else f"it is left out ({reason})"
            )
            advice = " Add it to --categorical to fill it by vote." * (reason == "free text")
            raise error(f"Cannot fill {quoted(name)}: {why}.{advice}")
    return [feature for feature in features if subject.own_names[feature.name] in chosen]


def _values(
    model: Model, feature: Feature, rows: Points, queries: Points, search: Search
) -> Floats:
    column = model.table[feature.name]
    donors = np.flatnonzero(~column.missing)
    categories = model.encoder.categories.get(feature.name)
    target = column.numbers if categories is None else categories.codes(column)
    assert target is not None
    n_classes = None if categories is None else len(categories)
    geometry = model.encoder.geometry
    return imputed(
        geometry,
        rows.take(donors),
        target.take(donors),
        n_classes,
        queries,
        rule_of(model.settings),
        search,
    )


def _texts(
    model: Model,
    feature: Feature,
    values: Floats,
    column: Column,
    writer: Writer,
    foreign: bool,
) -> list[str]:
    """The cells to write, in the style of the column's other cells."""
    if feature.encoding == "category":
        texts = [feature.values[int(value)] for value in values.tolist()]
        return list(map(writer.defused, texts)) if foreign else texts
    if model.table[feature.name].is_whole:
        values = np.floor(values + 0.5 + TOLERANCE)
    if feature.encoding == "date":
        return list(map(date_text, values.tolist()))
    before, after = "", "%" if column.style.unit == "%" else ""
    if column.style.unit:
        with_units = (around for around in map(unit_around, column.values) if any(around))
        before, after = next(with_units, (before, after))
    mark = column.style.mark if marked(column.values) else None
    return [before + numeral(value, mark or writer.mark) + after for value in values.tolist()]


def _edited(
    batches: list[Batch], fills: list[_Fill], source: Source, writer: Writer, indicator: bool
) -> Iterator[bytes]:
    first = 0
    for batch in batches:
        edits: dict[int, dict[int, str]] = {}
        marks: list[Bools] = []
        for fill in fills:
            own = slice(*fill.rows.searchsorted([first, first + len(batch)]))
            rows, place = fill.rows[own] - first, source.names.position[fill.name]
            for row, cell in zip(rows.tolist(), fill.cells[own]):
                edits.setdefault(row, {})[place] = cell
            if indicator:
                marks.append(np.bincount(rows, minlength=len(batch)))
        records = batch.records
        for row, cells in edits.items():
            records[row] = writer.edited(records[row], cells)
        yield writer.lines(records, marks)
        first += len(batch)


def _notes(subject: Subject, fills: list[_Fill]) -> list[str]:
    done = [fill for fill in fills if len(fill.rows)]
    where = ", ".join(f"{fill.name} {len(fill.rows):,}" for fill in done[:8])
    where += ", …" * (len(done) > 8)
    total = counted(sum(len(fill.rows) for fill in done), "cell")
    notes = [f"Filled {total} ({where})." if done else "Nothing was filled."]
    if n_left := sum(fill.n_left for fill in fills):
        notes.append(
            f"Left {counted(n_left, 'cell')} missing: no donor shares a column with their rows."
        )
    if empty := [name for name, reason in subject.left_out.items() if reason == "empty"]:
        notes.append(f"Left {listed(empty)} missing: there is no donor, as no row has a value.")
    return notes
