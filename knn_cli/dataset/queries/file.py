"""Reading a file of queries so that its columns match a dataset's."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from knn_cli.arrays import slices
from knn_cli.dataset.conditions import request_for
from knn_cli.dataset.dataset import Dataset
from knn_cli.dataset.derived import TIME, derived
from knn_cli.dataset.queries.batches import in_batches, max_batch_rows, write_each
from knn_cli.dataset.queries.columns import match_columns, query_columns
from knn_cli.dataset.queries.typed_rows import typed_rows
from knn_cli.dataset.schema import Schema
from knn_cli.dataset.training.file import id_like_columns, with_text
from knn_cli.errors import KnnError
from knn_cli.features.notes import EncodingNotes
from knn_cli.files.formats import open_source
from knn_cli.files.read.input import Input
from knn_cli.files.reader import Batch, HeaderHints
from knn_cli.files.source import Source
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.write.sink import Part, Sink
from knn_cli.options import Reading
from knn_cli.runtime.workers import in_order
from knn_cli.table.names import folded
from knn_cli.table.table import Table

# How many of each column's training values are used to tell a row of data from a header.
_MAX_HINTED_VALUES = 1000


class Queries:
    """An open source of queries, whose columns have been matched to a dataset's.

    The tables that it gives are keyed by the dataset's column names. Each `Column` in them keeps
    the name that it has in the source, so that messages use the user's spelling.
    """

    def __init__(
        self,
        dataset: Dataset,
        source: Source,
        required: Sequence[str | None] = (),
        optional: Sequence[str | None] = (),
        with_id: bool = False,
    ) -> None:
        """Find the columns in the source, and decide how each is to be read.

        The source must have the features, the conditions' columns and those `required`. Any
        `optional` column that it has is read too, as text. `with_id` also looks for a column that
        identifies the queries.
        """
        schema = dataset.schema
        self.source, self._n_training = source, len(dataset)
        needed = list(
            dict.fromkeys([*schema.features, *schema.condition_columns, *filter(None, required)])
        )
        self._derived = [name for name in needed if name in schema.sources]
        # The source's name for each column. For a derived column, it names the one it comes from.
        self.names_in_file, self._notes = _find_columns(schema, source, needed, with_id)
        self._requests = _requests_as_in_training(dataset, self.names_in_file)
        # The columns of --numeric, whether it was given in training or for this source.
        self.numeric = self._apply_numeric(schema)
        self._request_text_columns(schema, required, optional)
        # The column that identifies the queries, if there is one.
        self.id_column = self._request_identifier(dataset, with_id)
        source.settle(self._requests)
        self._narrowed: tuple[Batch, Table] | None = None

    @property
    def notes(self) -> list[str]:
        """The notes on the source. They are complete only once its rows have been read."""
        return self.source.notes + self._notes

    @property
    def expected_rows(self) -> int:
        if self._narrowed is not None:
            return len(self._narrowed[0])
        return self.source.reader.expected_rows or 0

    def expect_in(self, sink: Sink, rows_per_query: int = 1) -> None:
        """Refuse, before the work is done, an output that will have too many rows for the sink."""
        if self._narrowed is None:
            sink.expect_for_each_row(self.source, rows_per_query)
        else:
            sink.expect(self.expected_rows * rows_per_query)

    def read(self) -> tuple[Table, list[Batch]]:
        table, batches = self.source.read(self._requests)
        return self._renamed(table), batches

    def narrow_to(self, batch: Batch, table: Table, notes: Sequence[str]) -> None:
        """From now on give only these rows. The source must have been read to its end.

        The `notes` are on all its rows, so they replace any that the narrowed rows would get.
        """
        self._narrowed = batch, table
        self._notes += notes

    @property
    def is_narrowed(self) -> bool:
        return self._narrowed is not None

    def first_rows(self, n_rows: int) -> Table:
        """Return the first rows. The rest are checked and counted, but not kept."""
        tables = self.map(lambda _, table: table.take(slice(n_rows)), 32, "Reading")
        first = next(tables, None)
        deque(tables, maxlen=0)
        if first is None:
            lack = "no row that can be predicted" if self.is_narrowed else "a header but no rows"
            raise KnnError(f"{self.source.name} has {lack}.")
        return first

    def map[T](
        self, work: Callable[[Batch, Table], T], cells_per_row: int, label: str
    ) -> Iterator[T]:
        """Yield `work(batch, table)` for each batch, in order.

        `cells_per_row` is roughly how many cells of output each query makes, which limits the size
        of a batch. `label` names the progress bar.
        """
        if self._narrowed is None:
            return in_batches(
                self.source,
                self._requests,
                lambda batch, table: work(batch, self._renamed(table)),
                self._n_training,
                cells_per_row,
                label,
            )
        batch, table = self._narrowed
        parts = slices(len(batch), max_batch_rows(cells_per_row))
        return in_order(lambda rows: work(batch.take(rows), table.take(rows)), parts)

    def stream(
        self,
        work: Callable[[Batch, Table], tuple[Part, EncodingNotes]],
        sink: Sink,
        cells_per_row: int,
        label: str,
        unusable_rows_note: str,
    ) -> list[str]:
        """Run `work` on each batch, write its results to the sink, and return all the notes."""
        notes = write_each(sink, work, lambda formatted: self.map(formatted, cells_per_row, label))
        return self.notes_with(notes, unusable_rows_note)

    def notes_with(self, notes: EncodingNotes, unusable_rows_note: str) -> list[str]:
        """Return the notes on the source, and those from encoding its rows."""
        return self.notes + (
            [] if self.is_narrowed else notes.about(self.source.name, unusable_rows_note)
        )

    def _renamed(self, table: Table) -> Table:
        """Return the table under the dataset's column names, with the derived columns computed."""
        columns = {name: table[in_file] for name, in_file in self.names_in_file.items()}
        columns |= {name: derived(name, columns[name], table.source) for name in self._derived}
        return replace(table, columns=columns)

    def _apply_numeric(self, schema: Schema) -> list[str]:
        """Have non-numbers read as gaps in the columns of --numeric, and return their names."""
        names, typed = self.source.names, self.source.reading.numeric
        in_training = schema.training_columns.numeric
        if in_training:
            # The flag may have been meant for the training file. So ignore positions, which may
            # differ here, and names that this source lacks.
            by_name = (wanted for wanted in typed if not wanted.isdecimal())
            asked = [in_file for wanted in by_name for in_file in names.matching(wanted)]
        else:
            asked = list(names.find_all(typed, "--numeric"))
        numeric = list(in_training)
        for name, in_file in self.names_in_file.items():
            if schema.source_of(name) in in_training or in_file in asked:
                self._requests[in_file] = replace(self._requests[in_file], odd_is_gap=True)
                numeric.append(schema.source_of(name))
        return list(dict.fromkeys(numeric))

    def _request_text_columns(
        self, schema: Schema, required: Sequence[str | None], optional: Sequence[str | None]
    ) -> None:
        """Have the `optional` columns read as text, and the --group too if it is required."""
        if schema.group is not None and schema.group in required:
            self._request_text(schema.group, self.names_in_file.get(schema.group))
        for name in filter(None, optional):
            self._request_text(name, self.source.names.named(name))

    def _request_text(self, name: str | None, in_file: str | None) -> None:
        if name and in_file:
            self.names_in_file[name] = in_file
            self._requests = with_text(self._requests, [in_file])

    def _request_identifier(self, dataset: Dataset, with_id: bool) -> str | None:
        """Return the name of the column that identifies the queries, and have it read."""
        if dataset.schema.id in self.names_in_file:
            return dataset.schema.id
        identifier = self._guess_identifier(dataset) if with_id else None
        self._request_text(identifier, identifier)
        return identifier

    def _guess_identifier(self, dataset: Dataset) -> str | None:
        """Find an identifier among the columns of the source that the model does not use.

        The first choice is a column with the same name as the training file's identifier.
        """
        training, source = dataset.schema.training_columns, self.source
        if training.had_id is None:
            return None
        namesake = None
        if training.id_column and training.has_header and source.reader.has_header:
            namesake = source.names.named(training.id_column)
        choices = [namesake] if namesake else id_like_columns(source)
        used = {*self._requests, *dataset.table.columns}
        return next((name for name in choices if name not in used), None)


@contextmanager
def open_queries(
    dataset: Dataset,
    path: Input | None,
    reading: Reading,
    rows: Sequence[str] = (),
    required: Sequence[str | None] = (),
    optional: Sequence[str | None] = (),
    with_id: bool = False,
) -> Iterator[Queries]:
    """Open the file at `path` as queries. If `path` is None, use `rows`, the values of --row."""
    reading = with_training_gaps(reading, dataset.schema)
    if path is None:
        reader = typed_rows(rows, query_columns(dataset.schema))
        source = Source(reader, replace(reading, names=()))
    else:
        source = open_source(path, reading, _header_hints(dataset))
    with source:
        yield Queries(dataset, source, required, optional, with_id)


def with_training_gaps(reading: Reading, schema: Schema) -> Reading:
    """Add the training file's --na and --no-default-na, so that the same cells count as gaps."""
    na = tuple(dict.fromkeys([*reading.na, *schema.training_columns.na]))
    no_default_na = reading.no_default_na or schema.training_columns.no_default_na
    return replace(reading, na=na, no_default_na=no_default_na)


def _find_columns(
    schema: Schema, source: Source, needed: Sequence[str], with_id: bool
) -> tuple[dict[str, str], list[str]]:
    """Map the `needed` columns, and the id if it is wanted and there, to their names in the source.

    A derived column maps to the column that it comes from. Any notes are returned too.
    """
    ids = [schema.id] if with_id and schema.id else []
    columns = list(dict.fromkeys(map(schema.source_of, needed)))
    matched, notes = match_columns(schema, source.names, source.has_names, columns, ids)
    present = (name for name in (*needed, *ids) if schema.source_of(name) in matched)
    return {name: matched[schema.source_of(name)] for name in present}, notes


def _requests_as_in_training(
    dataset: Dataset, names_in_file: Mapping[str, str]
) -> dict[str, ColumnRequest]:
    """Say how to read each column of the source, so that it agrees with the training rows."""
    requests: dict[str, ColumnRequest] = {}
    # Derived columns go last, since each builds on any request for the column that it comes from.
    for name in sorted(names_in_file, key=lambda name: name in dataset.schema.sources):
        in_file = names_in_file[name]
        requests[in_file] = _request(dataset, name, requests.get(in_file))
    return requests


def _request(dataset: Dataset, name: str, earlier: ColumnRequest | None) -> ColumnRequest:
    """Say how to read one column. `earlier` is any request for the same column of the source."""
    if name not in dataset.table.columns:  # It is the --group, of which a model has only hashes.
        return ColumnRequest("text")
    column = dataset.table[name]
    for condition in dataset.schema.conditions:
        if condition.stored_name == name:
            return request_for(condition, column.style, earlier)
    if name in dataset.schema.sources:
        if earlier is not None and earlier.kind != "text":
            return earlier
        keep_text = earlier is not None
        if column.style.clock:
            return ColumnRequest("number", keep_text, column.style)
        return ColumnRequest("measure" if name == TIME else "date", keep_text, column.style)
    if encoding := dataset.schema.features.get(name):
        return ColumnRequest(encoding.reads, training=column.style)
    return ColumnRequest("number" if column.codes is None else "text", training=column.style)


def _header_hints(dataset: Dataset) -> HeaderHints:
    """Return what the dataset can tell a reader about whether a file's first row is a header."""
    schema, training, columns = (
        dataset.schema,
        dataset.schema.training_columns,
        dataset.table.columns,
    )
    values = {
        folded(value)
        for name, column in columns.items()
        if name != schema.id
        for value in column.values[:_MAX_HINTED_VALUES]
    }
    names = {folded(schema.source_of(name)) for name in columns} if training.has_header else set()
    widths = {training.width}
    if schema.target is not None:
        widths.add(training.width - 1)
    return HeaderHints(names, values, widths, droppable=schema.target)
