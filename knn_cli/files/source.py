"""An open file of any format, as one table or as a stream of them."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Self, TypeVar

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Ints
from knn_cli.errors import KnnError
from knn_cli.files.cells import Cells
from knn_cli.files.column_builder import ColumnBuilder
from knn_cli.files.columns import ColumnRequest, Interpreter
from knn_cli.files.numbers import MissingTokens, plain_numbers
from knn_cli.files.reader import Batch, Parsed, Reader
from knn_cli.files.styles import (
    FileMarks,
    code_length,
    marks_proven_by,
    needs_later_rows,
    only_mark,
)
from knn_cli.files.totals import Totals
from knn_cli.options import Reading
from knn_cli.table import Column, Names, Style, Table
from knn_cli.workers import in_order

T = TypeVar("T")
Requests = Mapping[str, ColumnRequest]

# Rows that are searched for a cell that settles an ambiguous one in the first rows.
_MOST_ROWS_AHEAD = 100_000
_MAYBE_THOUSANDS = re.compile(rb"\.\d{3}(?!\d)")


class Source:
    """Use it in a `with` block, which closes the file."""

    def __init__(self, reader: Reader, reading: Reading) -> None:
        self.reader, self.reading, self.name = reader, reading, reader.name
        self.names = Names(reader.name, reader.names)
        self.has_names = reader.has_header or bool(reading.names)
        self._tokens = MissingTokens(reading)
        first_cells = dict(zip(reader.names, map(self._tokens.filled, reader.first_cells)))
        self._proven_marks = marks_proven_by(first_cells.values())
        marks = FileMarks(reading.decimal, only_mark(self._proven_marks), reader.assumes_point)
        stored = {reader.names[place] for place in reader.stored_as_numbers}
        self._interpreter = Interpreter(self.name, self._tokens, marks, first_cells, stored)
        # The decimal mark that plain numbers are parsed with, and that output is written with.
        self.mark = marks.given or marks.proven or "."
        self._read_ahead: deque[Batch] = deque()
        self.n_rows_read = 0
        # Raised once the rows above it have been checked, so that a file's first fault is named.
        self._fault: KnnError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()

    @property
    def notes(self) -> list[str]:
        """Complete once the rows have been read."""
        notes = self.reader.notes + self._interpreter.notes
        if self.reading.sheet is not None and "sheet" not in self.reader.description:
            notes.append(f"{self.name} is not a workbook, so --sheet does not apply to it.")
        return notes

    @property
    def known_mark(self) -> str | None:
        """The decimal mark, if it was given or has been proven."""
        return self._interpreter.marks.given or self._interpreter.marks.proven

    def count_rows(self, most: int) -> int:
        """How many rows the file has, or more than `most`. It reads ahead, and keeps those rows."""
        while self.n_rows_read <= most and (batch := self._next_batch(0)) is not None:
            self._read_ahead.append(batch)
        return self.n_rows_read

    def sample(self, name: str) -> Column:
        """A column's first cells."""
        cells = Cells.of(self.reader.first_cells[self.names.position[name]])
        own = self._interpreter
        scratch = Interpreter(self.name, self._tokens, own.marks, own.first_cells, own.stored)
        request = self._as_declared({name: ColumnRequest("target")})[name]
        return scratch.of_cells(name, cells, request, np.arange(len(cells.codes)))

    def settle(self, requests: Requests) -> None:
        """Fix how these columns are written, for a file that is read against a model."""
        interpreter, marks = self._interpreter, self._interpreter.marks
        undecided = [
            name
            for name, request in requests.items()
            if request.kind in ("number", "date")
            and needs_later_rows(interpreter.evidence(name, request), marks, request.kind == "date")
        ]
        later = self._later_cells(undecided)
        self._prove_mark(later.values())
        for name, request in requests.items():
            interpreter.settle(name, request, later.get(name, ()))
        settled = {style.mark for style in interpreter.settled.values()} - {None}
        if settled == {","} and not self._proven_marks and not marks.assumes_point:
            self.mark = ","

    def read(self, requests: Requests) -> tuple[Table, list[Batch]]:
        """Some columns of the whole file, and its rows as typed."""
        batches, requests = list[Batch](), self._as_declared(requests)
        builders = {self.names.position[name]: ColumnBuilder() for name in requests}
        expected, parse = self.reader.expected_rows, self._parser(requests)
        # A reader of rows in memory has ended from the start. Threads would slow its one batch.
        each = map if self._has_ended else in_order
        with progress.stage(f"Reading {self.name}", expected) as stage:
            for batch, parsed in each(lambda b: (b, parse(b)), self._batches()):
                for place, piece in parsed.items():
                    builders[place].add(len(batches), piece, expected or 0)
                batches.append(batch)
                stage.done += len(batch)
            if not batches:
                raise self._fault or KnnError(f"{self.name} has a header but no rows.")
            self._add_text(builders, batches, requests)
            whole = {place: builder.whole() for place, builder in builders.items()}
            if not self._interpreter.settled:
                texts = (cells for cells in whole.values() if isinstance(cells, Cells))
                self._prove_mark(self._tokens.filled(cells.values) for cells in texts)
            table = self._table(whole, requests, np.concatenate([b.lines for b in batches]))
        if self._interpreter.settled:  # Otherwise a bad cell matters only if its column is used.
            table.check()
        totals = Totals()
        if self.reader.may_hold_totals:
            totals.add(table, batches)
        self._check_end(totals)
        return table, batches

    def stream(
        self,
        requests: Requests,
        work: Callable[[Batch, Table], T],
        least_rows: int,
        most_rows: int,
        label: str,
    ) -> Iterator[T]:
        """Apply `work` to each batch and its table, in order, with memory for only a few.

        The columns must be settled.
        """
        parse = self._parser(requests)

        def handle(part: tuple[Batch, int, bool]) -> tuple[Batch, Table, T, bool]:
            batch, first, is_last = part
            table = self._table(parse(batch), requests, batch.lines)
            table.check()
            numbered = replace(table, taken=first + np.arange(len(batch)))
            return batch, table, work(batch, numbered), is_last

        def parts() -> Iterator[tuple[Batch, int, bool]]:
            first = 1
            for whole in self._batches(min(least_rows, most_rows)):
                for part in whole.parts(most_rows):
                    yield part, first, self._has_ended and part.lines[-1] == whole.lines[-1]
                    first += len(part)

        totals, held = Totals(), []
        with progress.stage(label, self.reader.expected_rows) as stage:
            for batch, table, result, is_last in in_order(handle, parts()):
                if self.reader.may_hold_totals:
                    totals.add(table, [batch])
                stage.done += len(batch)
                if is_last:  # It waits for the checks below, so a short, bad file gives no rows.
                    held.append(result)
                else:
                    yield result
        self._check_end(totals)
        yield from held

    @property
    def _has_ended(self) -> bool:
        return self.reader.has_ended and not self._read_ahead

    def _check_end(self, totals: Totals) -> None:
        if self._fault:
            raise self._fault
        totals.check()

    def _batches(self, least_rows: int = 0) -> Iterator[Batch]:
        while self._read_ahead:
            yield self._read_ahead.popleft()
        while (batch := self._next_batch(least_rows)) is not None:
            yield batch

    def _next_batch(self, least_rows: int) -> Batch | None:
        try:
            batch = None if self._fault else self.reader.next_batch(least_rows)
        except KnnError as error:
            batch, self._fault = None, error
        self.n_rows_read += len(batch or ())
        return batch

    def _as_declared(self, requests: Requests) -> Requests:
        """A column whose kind is left to its cells takes the kind that the file declares."""
        declared = {
            name: replace(requests[name], kind=kind)
            for place, kind in self.reader.declared.items()
            if (name := self.names.all[place]) in requests
            and requests[name].kind in ("any", "measure", "target")
        }
        return {**requests, **declared}

    def _later_cells(self, names: list[str]) -> dict[str, list[str]]:
        """Read ahead for more of these columns' filled cells."""
        cells: dict[str, dict[str, None]] = {name: {} for name in names}
        places = [self.names.position[name] for name in names]
        n_wanted = _MOST_ROWS_AHEAD if names else 0
        while n_wanted > 0 and (batch := self._next_batch(0)) is not None:
            self._read_ahead.append(batch)
            for name, column in zip(names, next(batch.parts(n_wanted)).cells(places)):
                cells[name] |= dict.fromkeys(column.values)
            n_wanted -= len(batch)
        return {name: self._tokens.filled(cells[name]) for name in names}

    def _prove_mark(self, later: Iterable[Sequence[str]]) -> None:
        """Where the first rows prove no decimal mark for the file, later cells may."""
        marks = self._interpreter.marks
        if not self._proven_marks and not marks.given:
            self._proven_marks = marks_proven_by(later)
            self._interpreter.marks = replace(marks, proven=only_mark(self._proven_marks))
            self.mark = only_mark(self._proven_marks) or "."

    def _parser(self, requests: Requests) -> Callable[[Batch], Parsed]:
        """Parses a batch: as numbers, days or vectors where that needs no judgement, or as text."""
        mark, file = self.mark, self._interpreter.marks
        numbers, texts, unproven = set[int](), set[int](), set[int]()
        vectors: dict[int, int] = {}  # Their lengths.
        dates: list[int] = []
        for name, request in requests.items():
            place, cells = self.names.position[name], self._interpreter.first_cells[name]
            style = self._interpreter.settled.get(name, Style(file.given or file.proven))
            if self._interpreter.takes_iso_dates(name, request):
                texts.add(place)
                dates.append(place)
            elif request.keep_text or request.kind in ("text", "date") or style.unit == "%":
                texts.add(place)
            elif length := self._interpreter.vector_length(request, cells):
                texts.add(place)
                vectors[place] = length
            elif place in self.reader.stored_as_numbers:
                numbers.add(place)
            elif (style.mark or ".") == mark and _are_plain(cells, mark):
                numbers.add(place)
                if style.mark is None and not file.assumes_point:
                    unproven.add(place)
            else:
                texts.add(place)

        def parse(batch: Batch) -> Parsed:
            stored = {place: batch.vectors(place, length) for place, length in vectors.items()}
            stored |= {place: batch.days(place) for place in dates}
            parsed: Parsed = {place: each for place, each in stored.items() if each is not None}
            doubted = unproven if unproven and batch.may_contain(_MAYBE_THOUSANDS) else set()
            parsed |= batch.columns(numbers - doubted, (texts | doubted) - parsed.keys(), mark)
            for place, length in vectors.items():
                if isinstance(cells := parsed[place], Cells):
                    read = self._interpreter.quick_vectors(cells, length)
                    parsed[place] = cells if read is None else read
            return parsed

        return parse

    def _add_text(
        self, builders: dict[int, ColumnBuilder], batches: list[Batch], requests: Requests
    ) -> None:
        """A column that is text in any batch is judged on its text in all of them."""
        as_text = {place for place, builder in builders.items() if builder.texts}
        for name, request in requests.items():
            place = self.names.position[name]
            is_typed = place not in as_text and place not in self.reader.stored_as_numbers
            if is_typed and request.kind in ("any", "measure", "target"):
                # A number shorter than the first rows' may have been written with leading zeros.
                length = code_length(self._interpreter.first_cells[name])
                if length and builders[place].lowest() < 10 ** (length - 1):
                    as_text.add(place)
        for number, batch in enumerate(batches):
            if lacking := [place for place in as_text if number not in builders[place].texts]:
                for place, cells in zip(lacking, batch.cells(lacking)):
                    builders[place].add(number, cells, 0)

    def _table(self, parsed: Parsed, requests: Requests, lines: Ints) -> Table:
        def column(name: str, request: ColumnRequest) -> Column:
            if isinstance(cells := parsed[self.names.position[name]], Cells):
                return self._interpreter.of_cells(name, cells, request, lines)
            if self._interpreter.takes_iso_dates(name, request):
                return self._interpreter.of_days(name, cells)
            return self._interpreter.of_numbers(name, cells)

        columns = {name: column(name, request) for name, request in requests.items()}
        for place, kind in self.reader.declared.items():
            if kind == "number" and (name := self.names.all[place]) in columns:
                columns[name] = replace(columns[name], is_declared_number=True)
        return Table(self.name, columns, lines)


def _are_plain(cells: Sequence[str], mark: str) -> bool:
    """Whether there are cells, and each is a bare number that loses no digits as a float."""
    numbers = plain_numbers(cells, mark) if cells else None
    return numbers is not None and np.abs(numbers).max() < 2**53
