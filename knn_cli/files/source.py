"""An open CSV file: its layout, and its rows as one table or as a stream of them."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError, counted, quoted
from knn_cli.files.cells import Cells
from knn_cli.files.columns import ColumnRequest, Interpreter
from knn_cli.files.gather import Gathered
from knn_cli.files.header import HeaderHints
from knn_cli.files.layout import find_layout, holds_sample, sample_lines
from knn_cli.files.numbers import MissingTokens, is_number, plain_numbers
from knn_cli.files.parsers import Dialect, Parser, parser_for
from knn_cli.files.records import Batch, Shape
from knn_cli.files.splitter import Splitter
from knn_cli.files.stream import Stream, count_lines, display_name, open_binary
from knn_cli.files.styles import (
    FileMarks,
    code_length,
    marks_proven_by,
    needs_later_rows,
    only_mark,
)
from knn_cli.files.totals import Totals
from knn_cli.settings import Reading
from knn_cli.table import Column, Names, Style, Table
from knn_cli.workers import in_order

T = TypeVar("T")
Requests = Mapping[str, ColumnRequest]

# Text in one batch. Wide tables get more, since every batch has a fixed cost a column.
_BATCH_BYTES = 2 << 20
_BATCH_BYTES_A_COLUMN = 32 << 10
_MOST_BATCH_BYTES = 48 << 20
# Rows that are searched for a cell that settles an ambiguous one in the first rows.
_MOST_ROWS_AHEAD = 100_000
_MAYBE_THOUSANDS = re.compile(rb"\.\d{3}(?!\d)")


def opened(
    path: str, reading: Reading, hints: HeaderHints | None = None
) -> AbstractContextManager["Source"]:
    return Source.of_file(display_name(path), open_binary(path), reading, hints or HeaderHints())


def in_memory(name: str, text: str, reading: Reading, hints: HeaderHints) -> "Source":
    data: Any = io.BufferedReader(io.BytesIO(text.encode(errors="replace")))
    return Source(name, data, replace(reading, encoding="utf-8"), hints)


class Source:
    def __init__(
        self, name: str, file: io.BufferedReader, reading: Reading, hints: HeaderHints
    ) -> None:
        self.name, self.reading = name, reading
        self._stream = Stream(name, file, reading.encoding)
        head, line = self._head(reading.skip_rows or 0)
        lines = sample_lines(head)
        self.layout = layout = find_layout(name, lines, reading, hints)
        self.names = Names(name, layout.names)
        self._head_rows = head[sum(map(len, lines[: layout.first_line])) :]
        self._bytes_a_row = sum(map(len, lines)) / len(lines)
        shape = Shape(layout.delimiter, len(layout.names), layout.spare, layout.header)
        self._splitter = Splitter(name, shape, line + layout.first_line)
        missing_tokens = MissingTokens(reading)
        self._sample = [list(cells) for cells in zip(*layout.sample)] or [[]] * len(layout.names)
        first_cells = {
            name: missing_tokens.filled(cells) for name, cells in zip(layout.names, self._sample)
        }
        self._proven_marks = marks_proven_by(first_cells.values())
        marks = FileMarks(
            reading.decimal, only_mark(self._proven_marks), layout.delimiter not in ";\t"
        )
        self._interpreter = Interpreter(name, missing_tokens, marks, first_cells)
        # The mark that the parsers read plain numbers with, and that output is written with.
        self.dialect = Dialect(
            layout.delimiter, marks.given or marks.proven or ".", len(layout.names), missing_tokens
        )
        self._read_ahead: deque[Batch] = deque()
        self._fault: KnnError | None = None
        self.parser: Parser | None = None  # Chosen by the file's size unless set.

    @classmethod
    @contextmanager
    def of_file(
        cls, name: str, file: io.BufferedReader, reading: Reading, hints: HeaderHints
    ) -> Iterator["Source"]:
        """A source that closes the file after use."""
        with ExitStack() as on_failure:
            on_failure.push(file)
            source = cls(name, file, reading, hints)
            on_failure.pop_all()
        try:
            yield source
        finally:
            source._stream.close()

    @property
    def encoding(self) -> str:
        return self._stream.encoding

    @property
    def is_from_excel(self) -> bool:
        """Excel takes a file with no BOM to be in its own legacy encoding."""
        guessed_legacy = self.encoding != "utf-8" and not self.reading.encoding
        excel = self.encoding in ("utf-8-sig", "cp1252") or self.encoding.startswith("utf-16")
        return excel or guessed_legacy or self.layout.has_sep_line

    @property
    def expected_rows(self) -> int | None:
        size = self._stream.expected_bytes
        return size and round(size / self._bytes_a_row)

    @property
    def notes(self) -> list[str]:
        notes = []
        if not self.reading.encoding and not self.encoding.startswith("utf-8"):
            name = self.encoding.upper().replace("CP125", "Windows-125")
            if example := self._stream.example.strip():
                name += f", which gives cells such as {quoted(example)}"
            notes.append(f"Read {self.name} as {name}; --encoding names another encoding.")
        if self.layout.n_titles:
            skipped = counted(self.layout.n_titles, "title line")
            notes.append(f"Skipped {skipped} above the table in {self.name}.")
        named = self.layout.full_header and self.reading.header is None
        if named and all(map(is_number, self.layout.names)):
            notes.append(
                f"Took the first row of {self.name} as its header; if it is data, add --no-header."
            )
        if self.layout.has_underline:
            notes.append(f"Skipped the row of dashes under the header of {self.name}.")
        return notes + self._interpreter.notes

    def sample(self, name: str) -> Column:
        """A column's first cells."""
        cells = Cells.of(self._sample[self.names.position[name]])
        scratch = Interpreter(
            self.name,
            self.dialect.missing_tokens,
            self._interpreter.marks,
            self._interpreter.first_cells,
        )
        return scratch.of_cells(name, cells, ColumnRequest("target"), np.arange(len(cells.codes)))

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
            self.dialect = replace(self.dialect, mark=",")

    def read(self, requests: Requests, kept: list[Batch] | None = None) -> Table:
        """The wanted columns of the whole file. Its batches go to `kept`, if that is given."""
        batches = [] if kept is None else kept
        gathered = {self.names.position[name]: Gathered() for name in requests}
        expected, parse = self.expected_rows, self._parsing(requests)
        with progress.stage(f"Reading {self.name}", expected) as stage:
            for batch, parsed in in_order(lambda b: (b, parse(b)), self._batches()):
                for place, piece in parsed.items():
                    gathered[place].add(len(batches), piece, expected or 0)
                batches.append(batch)
                stage.done += len(batch)
            if not batches:
                raise self._fault or KnnError(f"{self.name} has a header but no rows.")
            self._gather_text(gathered, batches, requests)
            whole = {place: column.whole() for place, column in gathered.items()}
            if not self._interpreter.settled:
                missing_tokens = self.dialect.missing_tokens
                texts = (cells for cells in whole.values() if isinstance(cells, Cells))
                self._prove_mark(missing_tokens.filled(cells.values) for cells in texts)
            table = self._table(whole, requests, np.concatenate([batch.lines for batch in batches]))
        if self._interpreter.settled:
            table.check()
        if self._fault:
            raise self._fault
        totals = Totals()
        totals.add(table, batches, self.dialect.delimiter)
        totals.check()
        return table

    def stream(
        self,
        requests: Requests,
        work: Callable[[Batch, Table], T],
        rows: tuple[int, int],
        label: str,
    ) -> Iterator[T]:
        """Apply `work` to each batch and its table, in order, with memory for only a few.

        The columns must be settled. `rows` is how many a batch had best have at least, and how many
        it may have at most.
        """
        parse = self._parsing(requests)

        def handle(part: tuple[Batch, int, bool]) -> tuple[Batch, Table, T, bool]:
            batch, first, is_last = part
            table = self._table(parse(batch), requests, batch.lines)
            table.check()
            numbered = replace(table, taken=first + np.arange(len(batch)))
            return batch, table, work(batch, numbered), is_last

        def parts() -> Iterator[tuple[Batch, int, bool]]:
            first = 1
            for whole in self._batches(min(rows)):
                has_ended = not self._read_ahead and (self._stream.is_spent or bool(self._fault))
                for part in whole.parts(rows[1]):
                    yield part, first, has_ended and part.lines[-1] == whole.lines[-1]
                    first += len(part)

        totals, held = Totals(), []
        with progress.stage(label, self.expected_rows) as stage:
            for batch, table, result, is_last in in_order(handle, parts()):
                totals.add(table, [batch], self.dialect.delimiter)
                stage.done += len(batch)
                if is_last:  # It waits for the checks below, so a short, bad file gives no rows.
                    held.append(result)
                else:
                    yield result
        if self._fault:
            raise self._fault
        totals.check()
        yield from held

    def cells(self, batch: Batch, names: Iterable[str]) -> list[Cells]:
        """Some columns of a batch, as typed."""
        places = [self.names.position[name] for name in names]
        parsed = self._parser(batch, self.dialect, (), set(places))
        return [cells for place in places if isinstance(cells := parsed[place], Cells)]

    def _head(self, skip: int) -> tuple[bytes, int]:
        """The first lines after `skip`, whatever a pipe's pace, and the number of the first."""
        head, line = b"", 1
        while data := self._stream.next_lines(_BATCH_BYTES, line + count_lines(head)):
            head += data
            if line <= skip or head[:1] in b"\r\n":
                lines = head.splitlines(keepends=True)
                dropped = min(max(skip + 1 - line, 0), len(lines))
                while dropped < len(lines) and not lines[dropped].strip():
                    dropped += 1
                head, line = b"".join(lines[dropped:]), line + dropped
            if holds_sample(head):
                break
        return head, line

    def _batches(self, least_rows: int = 0) -> Iterator[Batch]:
        """The batches before the file's end, or before a fault, which is left in `_fault`."""
        wanted = _BATCH_BYTES_A_COLUMN * self.dialect.width, int(least_rows * self._bytes_a_row)
        size = min(max(_BATCH_BYTES, *wanted), _MOST_BATCH_BYTES)
        while self._read_ahead:
            yield self._read_ahead.popleft()
        while (batch := self._next_batch(size)) is not None:
            yield batch

    def _next_batch(self, size: int) -> Batch | None:
        splitter = self._splitter
        try:
            while not self._fault:
                line = splitter.line + count_lines(splitter.open_record)
                data, self._head_rows = self._head_rows or self._stream.next_lines(size, line), b""
                if not data:
                    splitter.finish()
                    break
                batch, self._fault = splitter.batch(data), splitter.fault
                if len(batch):
                    return batch
        except KnnError as error:
            self._fault = error
        return None

    def _later_cells(self, names: list[str]) -> dict[str, list[str]]:
        """Read ahead for more of these columns' filled cells."""
        cells: dict[str, dict[str, None]] = {name: {} for name in names}
        n_wanted = _MOST_ROWS_AHEAD if names else 0
        while n_wanted > 0 and (batch := self._next_batch(_BATCH_BYTES)) is not None:
            self._read_ahead.append(batch)
            for name, column in zip(names, self.cells(next(batch.parts(n_wanted)), names)):
                cells[name] |= dict.fromkeys(column.values)
            n_wanted -= len(batch)
        return {name: self.dialect.missing_tokens.filled(cells[name]) for name in names}

    def _prove_mark(self, later: Iterable[Sequence[str]]) -> None:
        """Where the first rows prove no decimal mark for the file, later cells may."""
        marks = self._interpreter.marks
        if not self._proven_marks and not marks.given:
            self._proven_marks = marks_proven_by(later)
            self._interpreter.marks = replace(marks, proven=only_mark(self._proven_marks))
            self.dialect = replace(self.dialect, mark=only_mark(self._proven_marks) or ".")

    def _gather_text(
        self, gathered: dict[int, Gathered], batches: list[Batch], requests: Requests
    ) -> None:
        """A column that is text in any batch is judged on its text in all of them."""
        as_text = {place for place, column in gathered.items() if column.texts}
        for name, request in requests.items():
            place = self.names.position[name]
            if place not in as_text and request.kind in ("any", "measure", "target"):
                # A number shorter than the first rows' may have been written with leading zeros.
                length = code_length(self._interpreter.first_cells[name])
                if length and gathered[place].lowest() < 10 ** (length - 1):
                    as_text.add(place)
        for number, batch in enumerate(batches):
            if stale := [place for place in as_text if number not in gathered[place].texts]:
                for place, piece in self._parser(batch, self.dialect, (), stale).items():
                    gathered[place].add(number, piece, 0)

    @property
    def _parser(self) -> Parser:
        size = self._stream.expected_bytes or 2 * self._stream.bytes_read
        return self.parser or parser_for(size, size / self._bytes_a_row, self.dialect.width)

    def _parsing(self, requests: Requests) -> Callable[[Batch], dict[int, Floats | Cells]]:
        """Parses a batch: as numbers where that needs no interpreting, and otherwise as text."""
        dialect, file = self.dialect, self._interpreter.marks
        numbers, texts, unproven = set[int](), set[int](), set[int]()
        for name, request in requests.items():
            place, cells = self.names.position[name], self._interpreter.first_cells[name]
            style = self._interpreter.settled.get(name, Style(file.given or file.proven))
            is_plain = (
                not request.keep_text
                and request.kind not in ("text", "date")
                and style.unit != "%"
                and (style.mark or ".") == dialect.mark
                and _are_plain(cells, dialect.mark)
            )
            (numbers if is_plain else texts).add(place)
            if is_plain and style.mark is None and not file.assumes_point:
                unproven.add(place)

        def parse(batch: Batch) -> dict[int, Floats | Cells]:
            if unproven and _MAYBE_THOUSANDS.search(batch.data):
                return self._parser(batch, dialect, numbers - unproven, texts | unproven)
            return self._parser(batch, dialect, numbers, texts)

        return parse

    def _table(self, parsed: dict[int, Floats | Cells], requests: Requests, lines: Ints) -> Table:
        def column(name: str, request: ColumnRequest) -> Column:
            if isinstance(cells := parsed[self.names.position[name]], Cells):
                return self._interpreter.of_cells(name, cells, request, lines)
            return self._interpreter.of_numbers(name, cells)

        return Table(
            self.name, {name: column(name, request) for name, request in requests.items()}, lines
        )


def _are_plain(cells: Sequence[str], mark: str) -> bool:
    """Whether there are cells, and each is a bare number that loses no digits as a float."""
    numbers = plain_numbers(cells, mark) if cells else None
    return numbers is not None and np.abs(numbers).max() < 2**53
