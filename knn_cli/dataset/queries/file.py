"""Another file's rows, matched to a dataset's columns."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.derived import TIME, derived
from knn_cli.dataset.queries.columns import features_in_order, match_columns
from knn_cli.dataset.queries.typed_rows import typed_rows
from knn_cli.dataset.schema import Schema
from knn_cli.dataset.training.file import id_like_columns, with_text
from knn_cli.errors import KnnError
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.reader import Batch, HeaderHints
from knn_cli.files.source import Requests, Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.write.sink import Part, Sink
from knn_cli.options import Reading
from knn_cli.table.names import folded
from knn_cli.table.table import Table

# Cells of output made from one batch, which bounds memory when k or the classes are many.
_OUTPUT_CELLS = 1 << 21
# A batch has a query for this many training rows, so that its queries share the leaves of a tree.
_TRAINING_ROWS_PER_QUERY = 8
_MAX_HINTED_VALUES = 1000


class Queries:
    """Its tables have the dataset's names as keys. Each column keeps its own name for messages."""

    def __init__(
        self,
        dataset: Dataset,
        source: Source,
        required: Sequence[str | None] = (),
        optional: Sequence[str | None] = (),
        with_id: bool = False,
    ) -> None:
        """The source must have the features and all that is `required`.

        Any `optional` column that it has is read too, as text.
        """
        schema, self.source, self._n_training = dataset.schema, source, len(dataset)
        needed = list(dict.fromkeys([*schema.features, *filter(None, required)]))
        stored_id = [schema.id] if with_id and schema.id else []
        columns = list(dict.fromkeys(map(schema.source_of, needed)))
        found, self._notes = match_columns(
            schema, source.names, source.has_names, columns, stored_id
        )
        # What the source calls each column, or the column that it is derived from.
        self.own_names = {
            name: found[schema.source_of(name)]
            for name in (*needed, *stored_id)
            if schema.source_of(name) in found
        }
        self._derived = [name for name in needed if name in schema.sources]
        self._requests: dict[str, ColumnRequest] = {}
        for name in sorted(self.own_names, key=lambda name: name in schema.sources):
            own = self.own_names[name]
            self._requests[own] = _request(dataset, name, self._requests.get(own))
        if schema.group in required:
            self._add_text(schema.group, self.own_names.get(str(schema.group)))
        self.numeric = self._numeric_columns(schema, found)
        for name in filter(None, optional):
            self._add_text(name, source.names.named(name))
        # The column that names the queries, if that was asked for and there is one.
        self.id_column = schema.id if schema.id in self.own_names else None
        if with_id and self.id_column is None:
            self.id_column = self._other_identifier(dataset)
            self._add_text(self.id_column, self.id_column)
        source.settle(self._requests)

    @property
    def notes(self) -> list[str]:
        """Complete once the rows have been read."""
        return self.source.notes + self._notes

    @property
    def expected_rows(self) -> int:
        return self.source.reader.expected_rows or 0

    def read(self) -> tuple[Table, list[Batch]]:
        table, batches = self.source.read(self._requests)
        return self._renamed(table), batches

    def first_rows(self, n_rows: int) -> Table:
        """Return the first rows. The rest are checked and counted, but not kept."""
        batches = self.source.stream(
            self._requests, lambda _, table: table.take(slice(n_rows)), n_rows, 1 << 16, "Reading"
        )
        first = next(batches, None)
        deque(batches, maxlen=0)
        if first is None:
            raise KnnError(f"{self.source.name} has a header but no rows.")
        return self._renamed(first)

    def stream(
        self,
        work: Callable[[Batch, Table], tuple[Part, EncodingNotes]],
        sink: Sink,
        cells_a_row: int,
        label: str,
        unusable_rows_note: str,
    ) -> list[str]:
        """Write what `work` makes of each batch, and give all the notes."""
        notes = stream_to_sink(
            self.source,
            self._requests,
            lambda batch, table: work(batch, self._renamed(table)),
            sink,
            self._n_training,
            cells_a_row,
            label,
        )
        return self.notes + notes.about(self.source.name, unusable_rows_note)

    def _renamed(self, table: Table) -> Table:
        columns = {name: table[own] for name, own in self.own_names.items()}
        columns |= {name: derived(name, columns[name], table.source) for name in self._derived}
        return replace(table, columns=columns)

    def _numeric_columns(self, schema: Schema, own_names: dict[str, str]) -> list[str]:
        """Let odd cells be gaps where they were in training, and where --numeric now asks."""
        names = self.source.names
        wanted = self.source.reading.numeric
        earlier = schema.layout.numeric
        if earlier:  # The flag may have been meant for the training file's columns and positions.
            asked = [own for each in wanted if not each.isdecimal() for own in names.matching(each)]
        else:
            asked = list(names.find_all(wanted, "--numeric"))
        numeric = [name for name, own in own_names.items() if name in earlier or own in asked]
        for own in map(own_names.__getitem__, numeric):
            self._requests[own] = replace(self._requests[own], odd_is_gap=True)
        return list(dict.fromkeys([*earlier, *numeric]))

    def _add_text(self, name: str | None, own: str | None) -> None:
        if name and own:
            self.own_names[name] = own
            self._requests = with_text(self._requests, [own])

    def _other_identifier(self, dataset: Dataset) -> str | None:
        """A column that names the queries, although the model stores none like it."""
        layout, source = dataset.schema.layout, self.source
        if layout.had_id is None:
            return None
        same = None
        if layout.id_column and layout.has_header and source.reader.has_header:
            same = source.names.named(layout.id_column)
        taken = {*self._requests, *dataset.table.columns}
        return next(
            (n for n in ([same] if same else id_like_columns(source)) if n not in taken), None
        )


def stream_to_sink(
    source: Source,
    requests: Requests,
    work: Callable[[Batch, Table], tuple[Part, EncodingNotes]],
    sink: Sink,
    n_training: int,
    cells_a_row: int,
    label: str,
) -> EncodingNotes:
    def formatted(batch: Batch, table: Table) -> tuple[Any, EncodingNotes]:
        part, notes = work(batch, table)
        return sink.format(part), notes

    min_rows = n_training // _TRAINING_ROWS_PER_QUERY
    max_rows = max(_OUTPUT_CELLS // cells_a_row, 64)
    total = EncodingNotes()
    for part, notes in source.stream(requests, formatted, min_rows, max_rows, label):
        sink.write(part)
        total.add(notes)
    return total


@contextmanager
def open_queries(
    dataset: Dataset,
    path: str | None,
    reading: Reading,
    rows: Sequence[str] = (),
    required: Sequence[str | None] = (),
    optional: Sequence[str | None] = (),
    with_id: bool = False,
) -> Iterator[Queries]:
    """A file, or else typed `rows`."""
    reading = with_training_gaps(reading, dataset.schema)
    if path is None:
        reader = typed_rows(rows, features_in_order(dataset.schema))
        source = Source(reader, replace(reading, names=()))
    else:
        source = open_source(path, reading, _hints(dataset))
    with source:
        yield Queries(dataset, source, required, optional, with_id)


def with_training_gaps(reading: Reading, schema: Schema) -> Reading:
    """What meant missing in training still does."""
    na = tuple(dict.fromkeys([*reading.na, *schema.layout.na]))
    no_default_na = reading.no_default_na or schema.layout.no_default_na
    return replace(reading, na=na, no_default_na=no_default_na)


def _request(dataset: Dataset, name: str, other: ColumnRequest | None) -> ColumnRequest:
    """`other` is what is already asked of the same column of the file."""
    if name not in dataset.table.columns:  # The --group, of which a model stores only hashes.
        return ColumnRequest("text")
    column = dataset.table[name]
    if name in dataset.schema.sources:
        if other is not None and other.kind != "text":
            return other
        kind: Any = "number" if column.style.clock else "measure" if name == TIME else "date"
        return ColumnRequest(kind, other is not None, column.style)
    if encoding := dataset.schema.features.get(name):
        return ColumnRequest(encoding.reads, training=column.style)
    return ColumnRequest("number" if column.codes is None else "text", training=column.style)


def _hints(dataset: Dataset) -> HeaderHints:
    schema, layout, columns = dataset.schema, dataset.schema.layout, dataset.table.columns
    values = {
        folded(value)
        for name, column in columns.items()
        if name != schema.id
        for value in column.values[:_MAX_HINTED_VALUES]
    }
    names = {folded(schema.source_of(name)) for name in columns} if layout.has_header else set()
    widths = {layout.width, layout.width if schema.target is None else layout.width - 1}
    return HeaderHints(names, values, widths, droppable=schema.target)
