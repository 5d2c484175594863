"""Lines to records: each row's text and line number, with its cells counted."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from knn_cli.arrays import Ints, slices
from knn_cli.errors import KnnError, counted
from knn_cli.files.stream import MOST_RECORD_BYTES, too_long
from knn_cli.frozen import frozen

# As a delimiter: any run of spaces and tabs.
SPACES = " "

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # Records have a limit of their own.


def split_cells(records: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(records, delimiter=delimiter, skipinitialspace=True)


def tidy_spaces(record: str) -> str:
    """A record whose cells are separated by single spaces."""
    if '"' not in record:
        return re.sub(r"[ \t]+", " ", record.strip(" \t"))
    return re.sub(r'("[^"]*")|[ \t]+', lambda match: match[1] or " ", record.strip(" \t"))


@frozen
class Batch:
    """Whole records, each with the right number of cells."""

    data: bytes  # UTF-8, each record followed by LF
    lines: Ints
    listed: list[bytes] | None = None  # The records, if splitting `data` would not give them.
    untidied: list[bytes] | None = None  # The records as typed, if that differs.

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def records(self) -> list[bytes]:
        """A list of the caller's own."""
        if self.listed is not None:
            return self.listed.copy()
        records = self.data.split(b"\n")
        records.pop()
        return records

    @property
    def typed(self) -> list[bytes]:
        return self.untidied or self.records

    def parts(self, most_rows: int) -> Iterator["Batch"]:
        if len(self) <= most_rows:
            yield self
            return
        records = self.records
        for rows in slices(len(self), most_rows):
            yield Batch.of(records[rows], self.lines[rows], self.untidied and self.untidied[rows])

    @classmethod
    def of(cls, records: list[bytes], lines: Ints, untidied: list[bytes] | None) -> "Batch":
        data = b"\n".join([*records, b""])
        return cls(data, lines, None if data.count(b"\n") == len(records) else records, untidied)


def records_in(lines: list[bytes], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """(first line, line after the last, cells) of each record, counting lines from 0.

    A record whose quote is still open at the end reaches past the last line.
    """
    text: Iterable[str] = map(bytes.decode, [*lines, b"\n"])
    if delimiter == SPACES:
        text = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in text)
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    start = 0
    for cells in reader:
        if start < len(lines):
            yield start, reader.line_num, cells
        start = reader.line_num


@dataclass
class Splitter:
    """Cuts successive pieces of a file into batches."""

    source: str
    delimiter: str
    width: int
    spare: int  # Empty, nameless columns at the end of each record, which are dropped.
    header: bytes | None
    line: int  # The number of the next line.
    open_record: bytes = b""  # The start of a record that goes on in the next piece.

    def batch(self, data: bytes) -> Batch:
        if self.open_record and b'"' not in data.replace(b'""', b""):  # Nothing here closes it.
            self.open_record += data
            if len(self.open_record) > MOST_RECORD_BYTES:
                raise too_long(self.source, self.line)
            return Batch.of([], np.empty(0, np.intp), None)
        data, self.open_record = self.open_record + data, b""
        return self._regular(data) or self._by_record(data)

    def finish(self) -> None:
        if self.open_record:
            raise self._unclosed(self.line)

    def _regular(self, data: bytes) -> Batch | None:
        """Where lines are records, counting delimiters checks them all at once."""
        if self.spare or self.delimiter == SPACES:
            return None
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if data.endswith(b"\n\n") or not data.endswith(b"\n"):
            blank_lines = max(len(data) - len(data := data.rstrip(b"\n")) - 1, 0)
            data += b"\n"
        else:
            blank_lines = 0
        text = np.frombuffer(data, np.uint8)
        is_end = text == ord("\n")
        breaks = (is_end | (text == ord(self.delimiter))).nonzero()[0]
        if b'"' in data:
            quotes = (text == ord('"')).nonzero()[0]
            # Quotes pair off only if each pair opens at the start of a cell, or after another.
            if len(quotes) % 2 or not self._opens_cell.take(text.take(quotes[::2] - 1)).all():
                return None
            breaks = breaks[quotes.searchsorted(breaks) % 2 == 0]
        ends = breaks[self.width - 1 :: self.width]
        if len(breaks) != np.count_nonzero(is_end) * self.width or not is_end.take(ends).all():
            return None
        starts = np.append(0, ends[:-1] + 1)
        if (ends - starts).max() > MOST_RECORD_BYTES:
            return None
        # Empty rows and repeated headers give themselves away by their first and last bytes.
        first, last = text.take(starts), text.take(ends - 1)
        odd = self._is_blank_byte.take(first) & self._is_blank_byte.take(last)
        odd &= self._is_blank_byte.take(text.take(np.minimum(starts + 1, ends)))
        if self.header:
            same_end = (first == self.header[0]) & (last == self.header[-1])
            odd |= same_end & (ends - starts == len(self.header))
        for start, end in zip(starts[odd].tolist(), ends[odd].tolist()):
            if data[start:end] == self.header or not data[start:end].strip(self._blank):
                return None
        self.line += len(ends) + blank_lines
        return Batch(data, np.arange(len(ends)) + (self.line - len(ends) - blank_lines))

    @cached_property
    def _blank(self) -> bytes:
        return b' \t\r\n"\x1a' + self.delimiter.encode()

    @cached_property
    def _opens_cell(self) -> Ints:
        return np.array([chr(byte) in f'\n"{self.delimiter}' for byte in range(256)])

    @cached_property
    def _is_blank_byte(self) -> Ints:
        return np.array([byte in self._blank for byte in range(256)])

    def _by_record(self, data: bytes) -> Batch:
        lines = data.splitlines(keepends=True)
        typed: list[bytes] = []
        starts, uneven = [], []
        blank, width, done = self._blank, self.width + self.spare, len(lines)
        for start, end, cells in records_in(lines, self.delimiter):
            record = lines[start] if end == start + 1 else self._spanning(lines, start, end)
            if record is None:
                done = start
                break
            if len(record) > MOST_RECORD_BYTES:
                raise too_long(self.source, self.line + start)
            if record.strip(blank) or "".join(cells).strip(" \t\x1a"):
                if len(cells) != width or self.spare:
                    self._check_width(cells, self.line + start)
                    uneven.append((len(typed), len(cells) - self.width))
                typed.append(record.rstrip(b"\r\n"))
                starts.append(start)
        numbers = np.array(starts, np.intp) + self.line
        self.line, self.open_record = self.line + done, b"".join(lines[done:])
        if self.header and self.header in typed:
            raise KnnError(
                f"{self.source}, line {numbers[typed.index(self.header)]}: the header is repeated "
                f"here, starting {self.header.decode()[:60]!r}. Remove that line."
            )
        records = typed.copy() if uneven else typed
        if self.delimiter == SPACES:
            records = [tidy_spaces(record.decode()).encode() for record in typed]
        for place, extra in uneven:
            records[place] = records[place].rsplit(self.delimiter.encode(), extra)[0]
        return Batch.of(records, numbers, None if records is typed else typed)

    def _spanning(self, lines: list[bytes], start: int, end: int) -> bytes | None:
        """A record of several lines, or None if it goes on in the next piece."""
        record = b"".join(lines[start:end])
        if len(record) > MOST_RECORD_BYTES:
            raise too_long(self.source, self.line + start)
        if end > len(lines):
            return None
        # A quote left open is closed by the next one, which then has text straight after it.
        tight = record.decode()
        if self.delimiter != SPACES:
            tight = re.sub(r'" +', '"', tight)
        try:
            next(csv.reader([tight], delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise self._unclosed(self.line + start) from None
        return record

    def _unclosed(self, line: int) -> KnnError:
        return KnnError(
            f"{self.source}, line {line}: a quote opens in this row and is never closed. "
            'Close it, or write a quote inside a quoted cell as "".'
        )

    def _check_width(self, cells: list[str], line: int) -> None:
        fits = self.width <= len(cells) <= self.width + self.spare
        if fits and not "".join(cells[self.width :]).strip():
            return
        advice = (
            "Put quotes round a cell that holds the separator, or name the separator with -d."
            if len(cells) > self.width
            else "Mend or remove the row; a missing value still needs its separator."
        )
        raise KnnError(
            f"{self.source}, line {line}: {counted(len(cells), 'cell')} where the table has "
            f"{counted(self.width, 'column')}. {advice}"
        )
