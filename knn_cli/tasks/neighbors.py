"""The nearest training rows of each row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Ints, slices
from knn_cli.dataset.derived import TIME
from knn_cli.dataset.naming import hints_from
from knn_cli.dataset.queries import Queries
from knn_cli.dataset.resolve import other_columns, resolve
from knn_cli.dataset.training_file import read_training_file
from knn_cli.errors import KnnError, UsageError, counted
from knn_cli.features.encoder import Encoded
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch
from knn_cli.files.sink import Heading, Part, Sink
from knn_cli.files.source import Source
from knn_cli.model import listing
from knn_cli.model.model import Model, check_k
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.table import Names, Table
from knn_cli.validation.choose_k import fit_choosing_k
from knn_cli.workers import in_order

_LINES_A_BATCH = 1 << 18
_NO_NEIGHBORS = "got no neighbours"


@plain_data
class ReferenceRows:
    """The rows to look in, and their columns to show."""

    model: Model
    shown: Table
    k: int
    radius: float | None
    source: Source | None = None  # Their file, unless they come from a model.
    notes: Sequence[str] = ()


def rows_of_file(
    path: str,
    reading: Reading,
    options: Options,
    search: Search,
    show: Sequence[str],
    radius: float | None,
) -> ReferenceRows:
    if options.target is None and options.learn_map:
        raise UsageError("--learn-map needs a --target to learn from.")
    options = options if radius is None else replace(options, k=1)
    with open_source(path, reading, hints_from(options, *show)) as source:
        shown = source.names.find_all(show, "--show")
        file, _ = read_training_file(source, options, shown, keep_id=True)
    model, notes = fit_choosing_k(*resolve(file), search)
    table = other_columns(file, model.dataset.table, shown)
    return ReferenceRows(model, table, model.spec.k, radius, source, notes)


def rows_of_model(
    model: Model, show: Sequence[str], k: int | None, radius: float | None
) -> ReferenceRows:
    table = model.dataset.table
    try:
        shown = Names(table.source, [n for n in table.columns if n != TIME]).find_all(
            show, "--show"
        )
    except KnnError as error:
        raise KnnError(f"{error} A model stores no others; --train can show any column.") from None
    return ReferenceRows(model, table.only(shown), k or model.spec.k, radius)


def neighbors_of(reference: ReferenceRows, queries: Queries, sink: Sink) -> list[str]:
    model = reference.model
    if reference.radius is None:
        check_k(reference.k, len(model))
    lister = _Lister(reference, queries.source, sink, queries.expected_rows)

    def work(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        encoded = model.encode(table)
        return lister.part(table, queries.id_column, encoded, None), encoded.notes

    cells_a_row = lister.k * len(sink.heading.added)
    return queries.stream(work, sink, cells_a_row, "Searching", _NO_NEIGHBORS) + lister.notes


def neighbors_within(reference: ReferenceRows, sink: Sink) -> list[str]:
    """Each training row against the others."""
    model, id_column = reference.model, reference.model.schema.id
    if reference.radius is None:
        check_k(reference.k, len(model) - 1, "other row")
    lister = _Lister(reference, reference.source, sink, len(model))
    named = model.dataset.table.only(filter(None, [id_column]))

    def work(rows: slice) -> object:
        own = np.arange(rows.start, rows.stop)
        return sink.format(lister.part(named.take(rows), id_column, model.encoded.take(rows), own))

    parts = list(slices(len(model), max(_LINES_A_BATCH // lister.k, 64)))
    with progress.stage("Searching", len(parts)) as stage:
        for formatted in in_order(stage.counting(work), parts):
            sink.write(formatted)
    unusable = EncodingNotes(unusable=model.encoded.notes.unusable)
    return unusable.about(named.source, _NO_NEIGHBORS) + lister.notes


class _Lister:
    def __init__(
        self, reference: ReferenceRows, source: Source | None, sink: Sink, n_queries: int
    ) -> None:
        self._reference, model, radius = reference, reference.model, reference.radius
        # For a radius, batches are sized as if each query had about the most neighbours there are.
        self.k = reference.k if radius is None else listing.most_within(model, radius) + 1
        own = "query", "rank", listing.neighbor_heading(model), "distance"
        sink.begin(Heading.listing(source, own, list(reference.shown.columns)))
        model.expect(n_queries, self.k)
        self._n_without_neighbors: list[int] = []  # One for each batch, since threads add to it.

    def part(self, table: Table, id_column: str | None, queries: Encoded, own: Ints | None) -> Part:
        model, shown = self._reference.model, self._reference.shown.columns.values()
        found = listing.nearest_rows(model, queries, self.k, self._reference.radius, own)
        rank = found.rank
        self._n_without_neighbors.append(int(queries.usable.sum() - (rank == 1).sum()))
        columns = [
            listing.names_of_rows(table, id_column, found.query),
            rank,
            listing.names_of_rows(model.dataset.table, model.schema.id, found.row),
            found.distance,
            *(listing.training_cells(model, column, found.row) for column in shown),
        ]
        return Part(None, columns)

    @property
    def notes(self) -> list[str]:
        if not (count := sum(self._n_without_neighbors)):
            return []
        return [f"{counted(count, 'row')} had no neighbour within {self._reference.radius:g}."]
