"""An open CSV file: its layout, and its rows as one table or as a stream of them."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from knn_cli import progress
from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError, counted
from knn_cli.files.cells import Cells
from knn_cli.files.columns import Interpreter, Want
from knn_cli.files.gather import Gathered
from knn_cli.files.header import Hints
from knn_cli.files.layout import SAMPLE_LINES, find_layout, sample_lines
from knn_cli.files.numbers import Gaps, is_number, plain_numbers, proven_mark
from knn_cli.files.parsers import Dialect, Parser, parser_for
from knn_cli.files.records import Batch, Shape, split_cells
from knn_cli.files.splitter import Splitter
from knn_cli.files.stream import Stream, count_lines, display_name, open_binary
from knn_cli.files.totals import Totals
from knn_cli.settings import Reading
from knn_cli.table import Column, Names, Table
from knn_cli.workers import in_order

T = TypeVar("T")
Wants = Mapping[str, Want]

# Text in one batch. Wide tables get more, since every batch has a fixed cost a column.
_BATCH_BYTES = 2 << 20
_BATCH_BYTES_A_COLUMN = 32 << 10
_MOST_BATCH_BYTES = 48 << 20


def opened(
    path: str, reading: Reading, hints: Hints | None = None
) -> AbstractContextManager["Source"]:
    return Source.of_file(display_name(path), open_binary(path), reading, hints or Hints())


def in_memory(name: str, text: str, reading: Reading, hints: Hints) -> "Source":
    data: Any = io.BufferedReader(io.BytesIO(text.encode(errors="replace")))
    return Source(name, data, replace(reading, encoding="utf-8"), hints)


class Source:
    def __init__(self, name: str, file: io.BufferedReader, reading: Reading, hints: Hints) -> None:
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
        gaps = Gaps(reading)
        self._sample = [list(cells) for cells in zip(*layout.sample)] or [[]] * len(layout.names)
        self._filled = [
            [cell for cell in cells if cell[-1:].isdigit() or not gaps.among_numbers(cell)]
            for cells in self._sample
        ]
        usual_mark = reading.decimal or self._usual_mark()
        self.dialect = Dialect(layout.delimiter, usual_mark or ".", len(layout.names), gaps)
        self._interpreter = Interpreter(name, gaps, usual_mark)
        self._plain = [self._is_plain(cells, usual_mark) for cells in self._filled]
        self._last_line: int | None = None
        self.parser: Parser | None = None  # Chosen by the file's size unless set.

    @classmethod
    @contextmanager
    def of_file(
        cls, name: str, file: io.BufferedReader, reading: Reading, hints: Hints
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
        excel = self.encoding in ("utf-8-sig", "cp1252") or self.encoding.startswith("utf-16")
        return excel or self.layout.has_sep_line

    @property
    def expected_rows(self) -> int | None:
        size = self._stream.expected_bytes
        return size and round(size / self._bytes_a_row)

    @property
    def notes(self) -> list[str]:
        notes = []
        if not self.reading.encoding and not self.encoding.startswith("utf-8"):
            name = {"cp1252": "Windows-1252"}.get(self.encoding, self.encoding.upper())
            notes.append(f"Read {self.name} as {name}; --encoding names another encoding.")
        if self.layout.n_titles:
            skipped = counted(self.layout.n_titles, "title line")
            notes.append(f"Skipped {skipped} above the table in {self.name}.")
        named = self.layout.full_header and self.reading.header is None
        if named and all(map(is_number, self.layout.names)):
            notes.append(
                f"Took the first row of {self.name} as its header; if it is data, add --no-header."
            )
        return notes

    def sample(self, name: str) -> Column:
        """A column's first cells."""
        cells = Cells.of(self._sample[self.names.position[name]])
        scratch = replace(self._interpreter, marks={})
        return scratch.of_cells(name, cells, Want(), np.arange(len(cells.codes)))

    def read(self, wants: Wants, kept: list[Batch] | None = None) -> Table:
        """The wanted columns of the whole file. Its batches go to `kept`, if that is given."""
        batches = [] if kept is None else kept
        gathered = {self.names.position[name]: Gathered() for name in wants}
        expected = self.expected_rows
        with progress.stage(f"Reading {self.name}", expected) as stage:
            for batch, parsed in in_order(lambda b: (b, self._parse(b, wants)), self._batches()):
                for place, piece in parsed.items():
                    gathered[place].add(len(batches), piece, expected or 0)
                batches.append(batch)
                stage.done += len(batch)
            if not batches:
                raise KnnError(f"{self.name} has a header but no rows.")
            # A column that is text in any batch is judged on its text in all of them.
            texts = {place: column.texts for place, column in gathered.items() if column.texts}
            for number, batch in enumerate(batches):
                if stale := [place for place in texts if number not in texts[place]]:
                    for place, piece in self._parser(batch, self.dialect, (), stale).items():
                        gathered[place].add(number, piece, 0)
            lines = np.concatenate([batch.lines for batch in batches])
            table = self._table({p: column.whole() for p, column in gathered.items()}, wants, lines)
        totals = Totals()
        totals.add(table)
        totals.check(self._last_cells(batches[-1]))
        return table

    def stream(
        self,
        wants: Wants,
        work: Callable[[Batch, Table], T],
        rows: tuple[int, int],
        label: str,
    ) -> Iterator[T]:
        """Apply `work` to each batch and its table, in order, with memory for only a few.

        `rows` is how many a batch had best have at least, and how many it may have at most.
        """

        def handle(numbered: tuple[Batch, int]) -> tuple[Batch, Table, T]:
            batch, first = numbered
            table = self._table(self._parse(batch, wants), wants, batch.lines)
            table.check()
            return batch, table, work(batch, replace(table, taken=first + np.arange(len(batch))))

        def parts() -> Iterator[tuple[Batch, int]]:
            first = 1
            for whole in self._batches(min(rows)):
                for part in whole.parts(rows[1]):
                    yield part, first
                    first += len(part)

        # Batches are read out of order, so they all start from what the first rows show.
        for name in wants:
            place = self.names.position[name]
            if not self._plain[place] and (mark := proven_mark(self._filled[place])):
                self._interpreter.marks[name] = mark
        totals, batch = Totals(), None
        with progress.stage(label, self.expected_rows) as stage:
            for batch, table, result in in_order(handle, parts()):
                totals.add(table)
                stage.done += len(batch)
                if batch.lines[-1] == self._last_line:  # Before the rows go out, where it is known.
                    totals.check(self._last_cells(batch))
                yield result
        if batch is not None:
            totals.check(self._last_cells(batch))

    def cells(self, batch: Batch, names: Iterable[str]) -> list[Cells]:
        """Some columns of a batch, as typed."""
        places = [self.names.position[name] for name in names]
        parsed = self._parser(batch, self.dialect, (), set(places))
        return [cells for place in places if isinstance(cells := parsed[place], Cells)]

    def _head(self, skip: int) -> tuple[bytes, int]:
        """Enough text to judge the layout, after `skip` lines, and the number of its first line."""
        head, line = b"", 1
        while data := self._stream.next_lines(_BATCH_BYTES, line + count_lines(head)):
            head += data
            if line <= skip or head[:1] in b"\r\n":
                lines = head.splitlines(keepends=True)
                dropped = min(max(skip + 1 - line, 0), len(lines))
                while dropped < len(lines) and not lines[dropped].strip():
                    dropped += 1
                head, line = b"".join(lines[dropped:]), line + dropped
            if len(head) > _BATCH_BYTES or count_lines(head[: 1 << 16]) > SAMPLE_LINES // 8:
                break
        return head, line

    def _batches(self, least_rows: int = 0) -> Iterator[Batch]:
        wanted = _BATCH_BYTES_A_COLUMN * self.dialect.width, int(least_rows * self._bytes_a_row)
        size = min(max(_BATCH_BYTES, *wanted), _MOST_BATCH_BYTES)
        splitter, data, self._head_rows = self._splitter, self._head_rows, b""
        while data := data or self._stream.next_lines(
            size, splitter.line + count_lines(splitter.open_record)
        ):
            if len(batch := splitter.batch(data)):
                self._last_line = batch.lines[-1] if self._stream.is_spent else None
                yield batch
            data = b""
        splitter.finish()

    def _usual_mark(self) -> str | None:
        """The decimal mark that the first rows prove; None if a locale's is likely but unknown."""
        marks: set[str | None] = set()
        for cells in self._filled:
            text = "".join(cells)
            if "," in text or ("." in text and "." not in marks):
                marks.add(proven_mark(cells))
        if "," in marks:
            return "," if "." not in marks else "."
        return "." if "." in marks or self.layout.delimiter not in ";\t" else None

    def _is_plain(self, cells: list[str], usual_mark: str | None) -> bool:
        """Whether a column starts with numbers that need no interpreting and lose no digits."""
        numbers = plain_numbers(cells, usual_mark or ".") if cells else None
        if numbers is None or np.abs(numbers).max() >= 2**53:
            return False
        return usual_mark is not None or "." not in "".join(cells)

    @property
    def _parser(self) -> Parser:
        size = self._stream.expected_bytes or 2 * self._stream.bytes_read
        return self.parser or parser_for(size, size / self._bytes_a_row, self.dialect.width)

    def _parse(self, batch: Batch, wants: Wants) -> dict[int, Floats | Cells]:
        numbers, texts = set[int](), set[int]()
        for name, want in wants.items():
            place = self.names.position[name]
            plain = self._plain[place] and not want.keep_text and want.kind not in ("text", "date")
            (numbers if plain else texts).add(place)
        return self._parser(batch, self.dialect, numbers, texts)

    def _table(self, parsed: dict[int, Floats | Cells], wants: Wants, lines: Ints) -> Table:
        def column(name: str, want: Want) -> Column:
            if isinstance(cells := parsed[self.names.position[name]], Cells):
                return self._interpreter.of_cells(name, cells, want, lines)
            return self._interpreter.of_numbers(name, cells)

        return Table(self.name, {name: column(name, want) for name, want in wants.items()}, lines)

    def _last_cells(self, batch: Batch) -> list[str]:
        last = batch.listed[-1] if batch.listed else batch.data[:-1].rpartition(b"\n")[2]
        return next(split_cells([last.decode()], self.dialect.delimiter))
