"""`Source`, which reads an open file of any format as one table or as a stream of tables."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, Self, cast

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError, quoted
from knn_cli.files.layout.column_names import column_names
from knn_cli.files.layout.totals import Totals
from knn_cli.files.reader import Batch, HeaderHints, Parsed, Reader
from knn_cli.files.values.columns import ColumnRequest, Interpreter
from knn_cli.files.values.dates import are_short_dates
from knn_cli.files.values.notes import ReadingNotes
from knn_cli.files.values.numbers import MissingTokens, plain_numbers
from knn_cli.files.values.numbers_or_text import are_phones
from knn_cli.files.values.styles import FileStyles, fixed_digit_count
from knn_cli.files.values.vectors import quick_vectors
from knn_cli.options import Reading
from knn_cli.runtime import progress
from knn_cli.runtime.workers import in_order
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column, Style
from knn_cli.table.names import Names
from knn_cli.table.stored import NUMBER_TYPES, Stored
from knn_cli.table.table import Table

Requests = Mapping[str, ColumnRequest]
type Work[T] = Callable[[Batch, Table], T]

# If a first row has an ambiguous cell, such as 1/2/2024, this many rows are searched for a clue.
_MAX_LOOKAHEAD_ROWS = 100_000
_MAYBE_THOUSANDS = re.compile(rb"\.\d{3}(?!\d)")


class Source:
    """A file with named columns and interpreted cells. A `with` block closes the file."""

    def __init__(self, reader: Reader, reading: Reading, hints: HeaderHints | None = None) -> None:
        self.reader, self.reading, self.name = reader, reading, reader.name
        names = column_names(self.name, reader.header, reading, hints or HeaderHints())
        self.names = Names(self.name, names, reader.n_index_columns)
        self.has_names = reader.has_header or bool(reading.names)
        # The columns that the header leaves without a name, as pandas leaves its index.
        uses_header = reader.has_header and not reading.names
        self.unnamed = {name for name, top in zip(names, reader.header) if uses_header and not top}
        self._tokens = MissingTokens(reading)
        first_cells = {n: self._tokens.filled(_texts(c)) for n, c in zip(names, reader.first_cells)}
        self._styles = FileStyles(first_cells, reading.decimal, reader.assumes_point)
        self._interpreter = Interpreter(self.name, self._tokens, self._styles, reader.advice)
        self._checks_totals = reader.may_hold_totals and not reading.all_rows
        self._read_ahead: deque[Batch] = deque()
        self.n_rows_read = 0
        # A reader's error waits here until the rows above it are checked, in case one is bad too.
        self._fault: KnnError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()

    @property
    def mark(self) -> str:
        return self._styles.mark

    @property
    def notes(self) -> list[str]:
        """Return the notes on how the file was read, which are complete once all rows are read."""
        notes = self.reader.notes + self._interpreter.met.about(self.name)
        if self.reading.sheet is not None and "sheet" not in self.reader.description:
            notes.append(f"{self.name} is not a workbook, so --sheet does not apply to it.")
        return notes

    def for_output(self, name: str, cells: Cells) -> Cells:
        """Return the cells with their style attached, so that a typed sink can parse numbers."""
        if isinstance(cells.values, Stored):
            return cells
        return replace(cells, style=self._styles.for_output(name, cells.values, self._tokens))

    def count_rows(self, limit: int) -> int:
        """Count the rows, stopping once past `limit`. The rows read are kept for later use."""
        while self.n_rows_read <= limit and (batch := self._next_batch(0)) is not None:
            self._read_ahead.append(batch)
        return self.n_rows_read

    def sample(self, name: str, kind: Literal["any", "target"] = "any") -> Column:
        """Return a column made from the first rows only, without adding to the file's notes."""
        cells = self.reader.first_cells[self.names.position[name]]
        scratch = replace(self._interpreter, met=ReadingNotes())
        if (numbers := cells.stored_numbers()) is not None and (numbers % 1 > 0).any():
            return self._declared(scratch.of_numbers(name, numbers))  # These are surely amounts.
        request = self._as_declared({name: ColumnRequest(kind)})[name]
        return self._declared(scratch.of_cells(name, cells, request, np.arange(len(cells.codes))))

    def settle(self, requests: Requests) -> None:
        """Fix these columns' styles before reading, as a file of queries for a model needs."""
        undecided = [
            n for n, r in requests.items() if self._styles.is_undecided(n, r.kind, r.training)
        ]
        later = self._later_cells(undecided)
        self._styles.prove_mark(later.values())
        for name, request in requests.items():
            self._styles.settle(name, request.kind, request.training, later.get(name, ()))

    def read(self, requests: Requests) -> tuple[Table, list[Batch]]:
        """Return the requested columns of the whole file, and the batches that they came from."""
        table, batches, faults = self.read_despite_faults(requests)
        if self._styles.settled:  # Otherwise a bad cell matters only if its column is used.
            table.check()
        if faults:
            raise faults[0]
        return table, batches

    def read_despite_faults(self, requests: Requests) -> tuple[Table, list[Batch], list[KnnError]]:
        """Like `read`, but stop at a malformed row and return errors about whole rows in a list."""
        batches, pieces, requests = list[Batch](), list[Parsed](), self._as_declared(requests)
        parse = self._parser(requests)
        # A reader of rows in memory has only one batch, which threads would just slow down.
        mapper = map if self._has_ended else in_order
        with progress.stage(f"Reading {self.name}", self.reader.expected_rows) as stage:
            for batch, parsed in mapper(lambda b: (b, parse(b)), self._batches()):
                batches.append(batch)
                pieces.append(parsed)
                stage.done += len(batch)
            if not batches:
                misfit = next(iter((self.reader.misfits or {}).values()), None)
                raise misfit or self._fault or KnnError(f"{self.name} has a header but no rows.")
            whole = self._joined(pieces, batches, requests)
            if not self._styles.settled:
                texts = (_texts(cells) for cells in whole.values() if isinstance(cells, Cells))
                self._styles.prove_mark(map(self._tokens.filled, texts))
            table = self._table(whole, requests, np.concatenate([b.lines for b in batches]))
        totals = Totals()
        if self._checks_totals:
            totals.add(table, batches)
        return table, batches, list(filter(None, [self._fault, totals.fault()]))

    def stream[T](
        self, requests: Requests, work: Work[T], min_rows: int, max_rows: int, label: str
    ) -> Iterator[T]:
        """Yield `work(batch, table)` for each batch in order, holding only a few in memory.

        Call `settle` first, so that a cell means the same in every batch.
        """
        parse = self._parser(requests)

        def handle(job: tuple[Batch, int, bool]) -> tuple[Batch, Table, T, bool]:
            batch, first_row, is_last = job
            table = self._table(parse(batch), requests, batch.lines)
            table.check()
            numbered = replace(table, taken=first_row + np.arange(len(batch)))
            return batch, table, work(batch, numbered), is_last

        def jobs() -> Iterator[tuple[Batch, int, bool]]:
            first_row = 1
            for whole in self._batches(min(min_rows, max_rows)):
                for batch in whole.parts(max_rows):
                    yield batch, first_row, self._has_ended and batch.lines[-1] == whole.lines[-1]
                    first_row += len(batch)

        totals, held = Totals(), []
        # Starting threads would take longer than a few rows in memory do.
        is_one_batch = self.reader.is_in_memory and (self.reader.expected_rows or 0) <= max_rows
        mapper = map if is_one_batch else in_order
        with progress.stage(label, self.reader.expected_rows) as stage:
            for batch, table, result, is_last in mapper(handle, jobs()):
                if self._checks_totals:
                    totals.add(table, [batch])
                stage.done += len(batch)
                if is_last:  # Hold it until the checks below, so a short, bad file gives no output.
                    held.append(result)
                else:
                    yield result
        if fault := self._fault or totals.fault():
            raise fault
        yield from held

    @property
    def _has_ended(self) -> bool:
        return self.reader.has_ended and not self._read_ahead

    def _batches(self, min_rows: int = 0) -> Iterator[Batch]:
        while self._read_ahead:
            yield self._read_ahead.popleft()
        while (batch := self._next_batch(min_rows)) is not None:
            yield batch

    def _next_batch(self, min_rows: int) -> Batch | None:
        try:
            batch = None if self._fault else self.reader.next_batch(min_rows)
        except KnnError as error:
            batch, self._fault = None, error
        self.n_rows_read += len(batch or ())
        return batch

    def _as_declared(self, requests: Requests) -> Requests:
        """Return the requests, asking for a number where one is declared and the kind is open."""
        declared = self.reader.declared
        numbers = [name for name in requests if declared.get(self.names.position[name]) == "number"]
        changed = {n: replace(requests[n], kind="number") for n in numbers if requests[n].is_free}
        return {**requests, **changed}

    def _later_cells(self, names: list[str]) -> dict[str, list[str]]:
        """Read further rows, and return these columns' distinct cells in them, without gaps."""
        cells: dict[str, dict[str, None]] = {name: {} for name in names}
        places = [self.names.position[name] for name in names]
        n_wanted = _MAX_LOOKAHEAD_ROWS if names else 0
        self.count_rows(n_wanted - 1)
        for batch in self._read_ahead:
            if n_wanted > 0:
                for name, column in zip(names, next(batch.parts(n_wanted)).cells(places)):
                    cells[name] |= dict.fromkeys(_texts(column))
            n_wanted -= len(batch)
        return {name: self._tokens.filled(cells[name]) for name in names}

    def _parser(self, requests: Requests) -> Callable[[Batch], Parsed]:
        """Return a function that parses plain numbers and vectors, and leaves the rest as text."""
        mark = self.mark
        places = {self.names.position[name] for name in requests}
        numbers = set[int]()
        unproven = set[int]()  # Columns of numbers in which 1.200 may yet turn out to mean 1200.
        vector_lengths: dict[int, int] = {}
        for name, request in requests.items():
            place, cells = self.names.position[name], self._styles.first_cells[name]
            style = self._styles.settled.get(name, Style(self._styles.known_mark))
            stored = self.reader.first_cells[place].values
            if request.keep_text or request.kind in ("text", "date") or style.unit == "%":
                continue
            if length := request.vector_length(cells):
                vector_lengths[place] = length
            elif isinstance(stored, Stored):
                if stored.type in NUMBER_TYPES:
                    numbers.add(place)
            elif (style.mark or ".") == mark and _are_plain(cells, mark):
                if request.kind in ("any", "measure") and are_short_dates(cells):
                    continue
                numbers.add(place)
                if style.mark is None and not self._styles.assumes_point:
                    unproven.add(place)

        def parse(batch: Batch) -> Parsed:
            is_doubtful = unproven and batch.may_contain(_MAYBE_THOUSANDS)
            as_numbers = numbers - unproven if is_doubtful else numbers
            parsed = batch.columns(as_numbers, places - as_numbers, mark)
            for place, length in vector_lengths.items():
                if isinstance(cells := parsed[place], Cells):
                    parsed[place] = quick_vectors(cells, length, self._tokens)
            return parsed

        return parse

    def _joined(self, pieces: list[Parsed], batches: list[Batch], requests: Requests) -> Parsed:
        """Concatenate each column's pieces. If any piece is text, they are all read as text."""
        whole: Parsed = {}
        for name, request in requests.items():
            place = self.names.position[name]
            if any(isinstance(piece[place], Cells) for piece in pieces):
                continue
            parts = cast(list[Floats], [piece.pop(place) for piece in pieces])
            whole[place] = numbers = np.concatenate(parts)
            # Among codes such as 90210, a shorter number may be 01001, which must keep its zero.
            length = fixed_digit_count(self._styles.first_cells[name])
            if length and request.kind != "number" and (numbers < 10 ** (length - 1)).any():
                del whole[place]
        as_text = [place for name in requests if (place := self.names.position[name]) not in whole]
        for batch, piece in zip(batches, pieces):
            lacking = [place for place in as_text if not isinstance(piece.get(place), Cells)]
            piece |= zip(lacking, batch.cells(lacking))
        texts = {place: cast(list[Cells], [piece[place] for piece in pieces]) for place in as_text}
        return whole | {place: Cells.end_to_end(parts) for place, parts in texts.items()}

    def _table(self, parsed: Parsed, requests: Requests, lines: Ints) -> Table:
        columns = {}
        for name, request in requests.items():
            if isinstance(cells := parsed[self.names.position[name]], Cells):
                column = self._interpreter.of_cells(name, cells, request, lines)
            else:
                column = self._interpreter.of_numbers(name, cells)
            columns[name] = self._declared(column)
        return Table(self.name, columns, lines)

    def _declared(self, column: Column) -> Column:
        """Return the column with any problem, type or kind that the reader reports for it."""
        place = self.names.position[column.name]
        if problem := self.reader.problems.get(place):
            return replace(column, problem=f"{self.name}: {quoted(column.name)} {problem}")
        if column.codes is not None or not self._styles.settled:  # A query's numbers need none.
            frame_type = self.reader.frame_type(place)
            if frame_type is not column.style.frame_type:  # A query starts with training's style.
                column = column.styled(frame_type=frame_type)
        kind = self.reader.declared.get(place)
        return replace(column, declared=kind) if kind else column


def _texts(cells: Cells) -> Sequence[str]:
    """Return the values that are evidence of a style, which stored numbers and dates are not."""
    if not isinstance(stored := cells.values, Stored):
        return stored
    if stored.type == "vector":
        return stored.print_at(np.flatnonzero(~np.isnan(stored.numbers[:, 0]))[:1])
    if stored.type == "category" or not stored.is_text.any():
        return []
    return stored.print_at(np.flatnonzero(stored.is_text))


def _are_plain(cells: Sequence[str], mark: str) -> bool:
    """Return whether there are cells, and each is a bare number that loses no digits as a float."""
    numbers = plain_numbers(cells, mark) if not are_phones(cells) else None
    return numbers is not None and bool(np.abs(numbers).max() < 2**53)
