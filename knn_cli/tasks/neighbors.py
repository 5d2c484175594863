"""`knn neighbors`: listing the nearest training rows of each query or of each training row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knn_cli.arrays import Array, Ints, slices
from knn_cli.dataset.queries.file import Queries
from knn_cli.dataset.queries.typed_rows import typed_rows
from knn_cli.dataset.training.file import read_training_file
from knn_cli.dataset.training.naming import hints_from
from knn_cli.dataset.training.resolve import resolve
from knn_cli.errors import KnnError, UsageError, counted, quoted
from knn_cli.features.conditions import as_typed
from knn_cli.features.encoder import Encoded
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.read.input import Input
from knn_cli.files.reader import Batch
from knn_cli.files.source import Source
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.model import listing
from knn_cli.model.model import Model, check_k
from knn_cli.model.scan import rows_near
from knn_cli.options import Options, Reading, Search
from knn_cli.plain_data import plain_data
from knn_cli.runtime import progress
from knn_cli.runtime.workers import in_order
from knn_cli.search.listing import Listing, Wanted, find
from knn_cli.table.cells import Cells
from knn_cli.table.names import folded
from knn_cli.table.table import Table
from knn_cli.validation.choose_k import fit_choosing_k

_OUTPUT_ROWS_PER_PART = 1 << 18
_NO_NEIGHBORS = "got no neighbours"


@plain_data
class ReferenceRows:
    """The training rows among which neighbours are sought, and which neighbours to list."""

    model: Model
    k: int | None  # None means all the rows within the radius.
    radius: float | None
    source: Source | None = None  # The training file, or None if the rows come from a saved model.
    notes: Sequence[str] = ()

    @property
    def neighbors_per_query(self) -> int:
        """Return how many neighbours each query will have, or 0 if only the search can tell."""
        return (self.k or 0) if self.radius is None and not self.model.schema.conditions else 0


def rows_of_file(
    path: Input,
    reading: Reading,
    options: Options,
    search: Search,
    show: Sequence[str],
    radius: float | None,
) -> ReferenceRows:
    """Fit a model on a training file, and keep the columns that --show names."""
    if options.target is None and options.learn_map:
        raise UsageError("--learn-map needs a --target to learn from.")
    has_k = radius is None or options.k is not None
    options = options if has_k else replace(options, k=1)
    with open_source(path, reading, hints_from(options, *show)) as source:
        file = read_training_file(source, options, shown=show, keep_id=True)
    model, notes = fit_choosing_k(*resolve(file), search)
    return ReferenceRows(model, model.spec.k if has_k else None, radius, source, notes)


def rows_of_model(model: Model, k: int | None, radius: float | None) -> ReferenceRows:
    return ReferenceRows(model, k or (model.spec.k if radius is None else None), radius)


def neighbors_of(reference: ReferenceRows, queries: Queries, sink: Sink) -> list[str]:
    """Write one row for each neighbour of each query, and return notes."""
    model = reference.model
    if reference.radius is None:
        check_k(reference.k or 1, len(model))
    sink.expect_for_each_row(queries.source, reference.neighbors_per_query)
    lister = _Lister(reference, queries.source, sink, queries.expected_rows)

    def list_batch(batch: Batch, table: Table) -> tuple[Part, EncodingNotes]:
        encoded = model.encode(table)
        return lister.part(table, queries.id_column, encoded, None), encoded.notes

    cells_per_row = lister.expected_k * len(sink.heading.added)
    notes = queries.stream(list_batch, sink, cells_per_row, "Searching", _NO_NEIGHBORS)
    return notes + lister.notes


def rows_named(model: Model, typed: Sequence[str]) -> Ints | None:
    """Return the training rows that the --row values name by id, as in `--row id=17`.

    Return None if they give anything other than the id. They are then ordinary queries.
    """
    if (name := model.schema.id) is None or not typed or not all("=" in row for row in typed):
        return None
    reader = typed_rows(typed, [])
    if list(map(folded, reader.header)) != [folded(name)]:
        return None
    column, rows = model.dataset.table[name], []
    code_of = {value: code for code, value in enumerate(column.values)}
    for value in map(str.strip, reader.first_cells[0].each(str)):
        rows.append(np.flatnonzero(column.text_codes == code_of.get(value, len(code_of))))
        if not len(rows[-1]):
            raise KnnError(
                f"{model.dataset.table.source} has no row whose {name} is {quoted(value)}."
            )
    return np.concatenate(rows)


def neighbors_within(reference: ReferenceRows, sink: Sink, chosen: Ints | None = None) -> list[str]:
    """Write the neighbours of every training row, or only of those `chosen`, and return notes.

    A row is never listed as its own neighbour.
    """
    model, id_column = reference.model, reference.model.schema.id
    if reference.radius is None:
        check_k(reference.k or 1, len(model) - 1, "other row")
    rows = np.arange(len(model)) if chosen is None else chosen
    sink.expect(len(rows) * reference.neighbors_per_query)
    lister = _Lister(reference, reference.source, sink, len(rows))
    ids = model.dataset.table.only([id_column] if id_column else [])

    def list_and_format(part: slice) -> object:
        query_rows = rows[part]
        queries = model.encoded.take(query_rows)
        return sink.format(lister.part(ids.take(query_rows), id_column, queries, query_rows))

    parts = list(slices(len(rows), max(_OUTPUT_ROWS_PER_PART // lister.expected_k, 64)))
    with progress.stage("Searching", len(parts)) as stage:
        for formatted in in_order(stage.counting(list_and_format), parts):
            sink.write(formatted)
    unusable = EncodingNotes(unusable=int(np.count_nonzero(~model.encoded.usable[rows])))
    return unusable.about(ids.source, _NO_NEIGHBORS) + lister.notes


class _Lister:
    """Turns batches of queries into parts of the output. Making one begins the sink."""

    def __init__(
        self, reference: ReferenceRows, source: Source | None, sink: Sink, n_queries: int
    ) -> None:
        self._reference, model, radius = reference, reference.model, reference.radius
        # The size of a batch depends on the neighbours per query. With only a radius that is not
        # known, so every query is assumed to have about as many as the most crowded training row.
        self.expected_k = reference.k or listing.max_neighbors_within(model, radius or 0) + 1
        names = "query", "rank", listing.neighbor_heading(model), "distance"
        sink.begin(Heading.listing(source, names, list(model.dataset.shown_columns)))
        model.expect(n_queries, self.expected_k)
        # Each batch appends its own count, because threads cannot safely add to one total.
        self._n_without_neighbors: list[int] = []

    def part(
        self, table: Table, id_column: str | None, queries: Encoded, query_rows: Ints | None
    ) -> Part:
        """Return one row of output for each neighbour of each query.

        If the queries are themselves training rows, `query_rows` says which ones they are.
        """
        model = self._reference.model
        neighbors = self._search(table, queries, query_rows)
        rank = neighbors.rank
        self._n_without_neighbors.append(int(queries.usable.sum() - (rank == 1).sum()))
        columns: list[Array | Cells] = [
            listing.names_of_rows(table, id_column, neighbors.query),
            rank,
            listing.names_of_rows(model.dataset.table, model.schema.id, neighbors.row),
            neighbors.distance,
            *listing.shown_cells(model, neighbors.row).values(),
        ]
        return Part(None, columns, row_numbers=table.row_numbers.take(neighbors.query))

    def _search(self, table: Table, queries: Encoded, query_rows: Ints | None) -> Listing:
        model, k = self._reference.model, self._reference.k
        wanted = Wanted(k, self._reference.radius, self.expected_k)
        usable = np.flatnonzero(queries.usable)
        # A scan for the nearby rows can save building an index, but it would have to be repeated
        # for every batch. So it is tried only for the first.
        near = None
        if query_rows is None and k is not None and table.row_numbers[0] == 1:
            near = rows_near(model, queries, k)
        if near is None:
            return find(model.index, queries.rows, usable, wanted, query_rows)
        neighbors = find(model.of_rows(near).index, queries.rows, usable, wanted)
        return replace(neighbors, row=near.take(neighbors.row))

    @property
    def notes(self) -> list[str]:
        model, radius = self._reference.model, self._reference.radius
        notes = listing.about_radius(model, radius)
        if count := sum(self._n_without_neighbors):
            where = "" if radius is None else f" within {radius:g}"
            if model.schema.conditions:
                where += f" under {as_typed(model.schema.conditions)}"
            notes.append(f"{counted(count, 'row')} had no neighbour{where}.")
        return notes
