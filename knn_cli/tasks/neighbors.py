"""The nearest training rows of each row."""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Floats, Ints, ranks_within, slices, spaced
from knn_cli.errors import KnnError, UsageError, counted
from knn_cli.features.encoder import Encoded
from knn_cli.features.remarks import EncodingNotes
from knn_cli.files.records import Batch
from knn_cli.files.source import opened
from knn_cli.files.writer import Rows, Writer
from knn_cli.model.model import Model, check_k
from knn_cli.plain_data import plain_data
from knn_cli.search.neighbors import Neighbors
from knn_cli.settings import Reading, Search, Settings
from knn_cli.table import Names, Table
from knn_cli.tasks.listing import cells_of, names_of_rows, neighbor_heading
from knn_cli.tasks.loading import hints_from, read
from knn_cli.tasks.queries import Queries
from knn_cli.tasks.train import train
from knn_cli.tasks.training import rows_of, training_set
from knn_cli.workers import in_order

# Batches are sized as if every query had as many rows within the radius as the most crowded of this
# many training rows has.
_SAMPLED_ROWS = 256
_LINES_A_BATCH = 1 << 18


@plain_data
class Library:
    """The rows to look in, and their columns to show."""

    model: Model
    shown: Table
    k: int
    radius: float | None
    writer: Writer = field(default_factory=Writer)
    notes: list[str] = field(default_factory=list)


def library_of_file(
    path: str,
    reading: Reading,
    settings: Settings,
    search: Search,
    show: Sequence[str],
    radius: float | None,
) -> Library:
    if settings.target is None and settings.learn_map:
        raise UsageError("--learn-map needs a --target to learn from.")
    with opened(path, reading, hints_from(settings, *show)) as source:
        shown = source.names.find_all(show, "--show")
        data = read(
            source, settings if radius is None else replace(settings, k=1), shown, keep_id=True
        )
    training = training_set(data)
    fitted = train(training, search)
    table, k = rows_of(data, training, shown), fitted.model.settings.n_neighbors
    return Library(fitted.model, table, k, radius, Writer.like(source), fitted.notes)


def library_of_model(
    path: str, show: Sequence[str], k: int | None, radius: float | None
) -> Library:
    from knn_cli.model.storage import load_model

    model = load_model(path)
    try:
        shown = Names(model.table.source, list(model.table.columns)).find_all(show, "--show")
    except KnnError as error:
        raise KnnError(f"{error} A model stores no others; --train can show any column.") from None
    return Library(model, model.table.only(shown), k or model.settings.n_neighbors, radius)


class _Finder:
    def __init__(self, library: Library, writer: Writer, search: Search) -> None:
        self.library, self.radius, self.writer = library, library.radius, writer
        self.index = library.model.index(search)
        self.k = library.k if self.radius is None else self._most_within(self.radius)
        own = "query", "rank", neighbor_heading(library.model), "distance"
        self.header = writer.own_header(own, list(library.shown.columns))
        self.width = len(own) + len(library.shown.columns)
        self._lonely: list[int] = []

    def _most_within(self, radius: float) -> int:
        sample = self.index.distinct.take(spaced(len(self.index.distinct), _SAMPLED_ROWS))
        counts = self.index.map(
            sample,
            1,
            lambda found, _: found.total(found.copies).max(),
            np.full(len(sample), radius),
        )
        return max(int(most) for _, most in counts) + 1

    def lines(
        self, table: Table, id_column: str | None, encoded: Encoded, own: Ints | None
    ) -> bytes:
        """`own` is the training row that each query is, if they are training rows."""
        searched = self.k + (own is not None)

        def listing(found: Neighbors, block: Ints) -> tuple[Floats, ...]:
            most = searched if self.radius is None else None
            each, _ = found.with_copies_listed(self.index.copies, most)
            keep = encoded.usable.take(block).take(each.query)
            if own is not None:
                keep &= each.row != own.take(block).take(each.query)
            each = each.where(keep) if self.radius is not None else each.where(keep).first(self.k)
            return each.query, each.row, each.distance

        radius = None if self.radius is None else np.full(len(table), self.radius)
        query, row, distance = self.index.collect(encoded.rows, searched, listing, radius)
        ranks = ranks_within(query) + 1
        self._lonely.append(int(encoded.usable.sum() - (ranks == 1).sum()))
        model, encodings = self.library.model, self.library.model.encoder.encodings
        shown = self.library.shown.columns.items()
        theirs = [
            names_of_rows(model.table, model.settings.id, row),
            distance,
            *(cells_of(column, row, encodings.get(name) == "date") for name, column in shown),
        ]
        mine = names_of_rows(table, id_column, query)
        return self.writer.lines(None, list(map(self.writer.brought_in, [mine, ranks, *theirs])))

    def notes(self) -> list[str]:
        if not sum(self._lonely):
            return []
        return [f"{counted(sum(self._lonely), 'row')} had no neighbour within {self.radius:g}."]


def neighbors_of(library: Library, queries: Queries, search: Search) -> Rows:
    model, source = library.model, queries.source
    if library.radius is None:
        check_k(library.k, len(model.table))
    finder = _Finder(library, Writer.like(source), search)
    finder.index.expect(source.expected_rows or 0, finder.k)

    def work(batch: Batch, table: Table) -> tuple[bytes, EncodingNotes]:
        encoded = model.encode_queries(table)
        return finder.lines(table, queries.id_column, encoded, None), encoded.remarks

    def notes() -> list[str]:
        return queries.all_notes + remarks.notes(source.name, "got no neighbours") + finder.notes()

    remarks = EncodingNotes()
    cells_a_row = finder.k * finder.width
    results = queries.stream(work, cells_a_row, "Searching", remarks)
    return finder.writer.rows(finder.header, results, notes)


def neighbors_within(library: Library, search: Search) -> Rows:
    """Each training row against the others."""
    model, whole = library.model, library.model.encoded
    if library.radius is None:
        check_k(library.k, len(model.table) - 1, "other row")
    finder = _Finder(library, library.writer, search)
    finder.index.expect(len(model.table), finder.k)
    named = model.table.only(filter(None, [model.settings.id]))

    def work(rows: slice) -> bytes:
        encoded = Encoded(whole.rows.take(rows), whole.usable[rows], EncodingNotes())
        return finder.lines(
            named.take(rows), model.settings.id, encoded, np.arange(rows.start, rows.stop)
        )

    def chunks() -> Iterator[bytes]:
        parts = list(slices(len(model.table), max(_LINES_A_BATCH // finder.k, 64)))
        with progress.stage("Searching", len(parts)) as stage:
            yield from in_order(stage.counting(work), parts)

    unusable = EncodingNotes(unusable=whole.remarks.unusable).notes(
        named.source, "got no neighbours"
    )
    return finder.writer.rows(finder.header, chunks(), lambda: unusable + finder.notes())
