"""Reading a CSV file, a batch of records at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import quoted
from knn_cli.files.layout.totals import LABEL
from knn_cli.files.read.csv.first_lines import find_csv_layout, holds_sample, sample_lines
from knn_cli.files.read.csv.parser import Parser
from knn_cli.files.read.csv.records import Records, Shape, split_cells
from knn_cli.files.read.csv.splitter import Splitter
from knn_cli.files.read.csv.text_stream import TextStream, count_lines
from knn_cli.files.reader import Batch, HeaderHints, Parsed, Places, Reader
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.options import Reading
from knn_cli.table.cells import Cells

# A batch has this much text. Wide tables get more, since each column has a fixed cost per batch.
BATCH_BYTES = 2 << 20
BATCH_BYTES_PER_COLUMN = 24 << 10
_MAX_BATCH_BYTES = 48 << 20
# `min_rows` lets many queries share a search tree. Longer rows use no tree, so count as this long.
_MAX_ROW_BYTES = 1024
# Every label for a row of totals, such as Total, Sum or Gesamt, contains one of these.
_LABEL_STEMS = (b"ota", b"OTA", b"um", b"UM", b"samt", b"SAMT")


class CsvReader(Reader):
    may_hold_totals = True

    def __init__(self, stream: TextStream, reading: Reading, hints: HeaderHints) -> None:
        self.name, self._reading, self._stream = stream.name, reading, stream
        head, line = self._head(reading.skip_rows or 0)
        lines = sample_lines(head)
        self.layout = layout = find_csv_layout(self.name, lines, reading, hints)
        table = layout.table
        self.header, self.advice = table.header, table.advice(line)
        self.first_cells = list(map(Cells.of, list(zip(*table.sample)) or [()] * len(self.header)))
        self.has_header = layout.header is not None
        self.assumes_point = layout.delimiter not in ";\t"
        self._head_rows = head[sum(map(len, lines[: table.first_line])) :]
        rows = lines[table.first_line :] or lines
        self._bytes_per_row = sum(map(len, rows)) / len(rows)
        size = stream.expected_bytes
        self.expected_rows = size and round(size / self._bytes_per_row)
        self.description = {"format": "csv", "encoding": stream.encoding}
        self.description |= {"delimiter": layout.delimiter, "title_lines": len(table.titles)}
        width, above = len(self.header), layout.above_table
        shape = Shape(layout.delimiter, width, table.spare, above, table.allows_trailing)
        skipped = table.skipped_rows(self.name, reading)
        self._splitter = Splitter(self.name, shape, skipped, line + table.first_line)
        gaps = MissingTokens(reading).spellings
        with_gaps = {n for n, c in enumerate(self.first_cells) if set(gaps) & set(c.values)}
        self._parser = Parser(layout.delimiter, width, gaps, with_gaps)

    def next_batch(self, min_rows: int) -> CsvBatch | None:
        row_bytes = min(self._bytes_per_row, _MAX_ROW_BYTES)
        wanted = BATCH_BYTES_PER_COLUMN * len(self.header), int(min_rows * row_bytes)
        size, splitter = min(max(BATCH_BYTES, *wanted), _MAX_BATCH_BYTES), self._splitter
        splitter.misfits = self.misfits
        while not splitter.fault:
            line = splitter.line + count_lines(splitter.open_record)
            data, self._head_rows = self._head_rows or self._next_lines(size, line), b""
            if not data:
                splitter.finish()
                return None
            if len(records := splitter.batch(data)):
                self.has_ended = self._stream.is_spent or splitter.fault is not None
                return CsvBatch(records, self)
        raise splitter.fault

    def parse(self, data: bytes, numbers: Places, texts: Places, mark: str) -> Parsed:
        return self._parser.parse(data, numbers, texts, mark)

    def close(self) -> None:
        self._stream.close()

    @property
    def is_from_excel(self) -> bool:
        """Return whether Excel may have saved the file. It misreads UTF-8 output with no BOM."""
        encoding = self._stream.encoding
        guessed_legacy = encoding != "utf-8" and not self._reading.encoding
        excel = encoding in ("utf-8-sig", "cp1252") or encoding.startswith("utf-16")
        return excel or guessed_legacy or self.layout.has_sep_line

    @property
    def notes(self) -> list[str]:
        notes, encoding = [], self._stream.encoding
        if not self._reading.encoding and not encoding.startswith("utf-8"):
            name = encoding.upper().replace("CP125", "Windows-125")
            if example := self._stream.example.strip():
                name += f", which gives cells such as {quoted(example)}"
            notes.append(f"Read {self.name} as {name}; --encoding names another encoding.")
        notes += self.layout.table.notes(self.name, self._reading)
        return notes + self._splitter.skipped.notes

    def _next_lines(self, size: int, line: int) -> bytes:
        return self._stream.next_lines(size, line)

    def _head(self, skip: int) -> tuple[bytes, int]:
        """Return the first lines after `skip` and any blanks, and the first one's line number."""
        head, line = b"", 1
        while data := self._next_lines(BATCH_BYTES, line + count_lines(head)):
            head += data
            if line <= skip or head[:1] in b"\r\n":
                lines = head.splitlines(keepends=True)
                dropped = min(max(skip + 1 - line, 0), len(lines))
                while dropped < len(lines) and not lines[dropped].strip():
                    dropped += 1
                head, line = b"".join(lines[dropped:]), line + dropped
            if holds_sample(head):  # Wait for a full sample, so a pipe's pace changes nothing.
                break
        return head, line


class CsvBatch(Batch):
    def __init__(self, records: Records, reader: CsvReader) -> None:
        self.records, self._reader, self.lines = records, reader, records.lines

    def columns(self, numbers: Places, texts: Places, mark: str) -> Parsed:
        return self._reader.parse(self.records.data, numbers, texts, mark)

    def cells(self, places: Sequence[int]) -> list[Cells]:
        parsed = self.columns((), set(places), ".")
        return [cells for place in places if isinstance(cells := parsed[place], Cells)]

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.records.take(rows), self._reader)

    def parts(self, max_rows: int) -> Iterator[Self]:
        if len(self) > max_rows:  # Split the text into records once, and not again for each part.
            self.records = replace(self.records, listed=self.records.each())
        return super().parts(max_rows)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        listed = [record for batch in batches for record in batch.records.each()]
        lines = np.concatenate([batch.lines for batch in batches])
        return cls(Records(lines, None, listed), batches[0]._reader)

    def may_contain(self, pattern: re.Pattern[bytes]) -> bool:
        return pattern.search(self.records.data) is not None

    def labelled_totals(self) -> Iterator[int]:
        data, delimiter = self.records.data, self._reader.layout.delimiter
        stems = [stem for stem in _LABEL_STEMS if _ends_a_cell(stem, data, delimiter)]
        for row, record in enumerate(self.records.each() if stems else ()):
            if any(stem in record for stem in stems):
                cells = next(split_cells([record.decode()], delimiter))
                if any(LABEL.fullmatch(cell.strip()) for cell in cells):
                    yield row


def _ends_a_cell(stem: bytes, text: bytes, delimiter: str) -> bool:
    """Return whether a label with this stem may end a cell. Testing its letters first is faster."""
    if not all(letter in text for letter in stem):
        return False
    before = rb"(?<=[sStT]" + stem + rb")" if len(stem) < 4 else b""
    ending = rb'(?i:a?l[es]?|me)?[ :"]*[\n' + re.escape(delimiter).encode() + rb"]"
    return re.search(stem + before + ending, text) is not None
