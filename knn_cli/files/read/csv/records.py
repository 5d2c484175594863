"""Records, which hold each row of a CSV file as its text and its line number."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from knn_cli.arrays import Ints
from knn_cli.plain_data import plain_data

# This delimiter stands for any run of spaces and tabs.
SPACES = " "

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))  # Records have a limit of their own.


def split_cells(records: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(records, delimiter=delimiter, skipinitialspace=True)


def tidy_spaces(record: bytes) -> bytes:
    """Return the record with one space between its cells, and none at either end."""
    if b'"' not in record:
        return re.sub(rb"[ \t]+", b" ", record.strip(b" \t"))
    return re.sub(rb'("[^"]*")|[ \t]+', lambda match: match[1] or b" ", record.strip(b" \t"))


@plain_data
class Shape:
    """The delimiter and the number of cells that every record of a file must have."""

    delimiter: str
    width: int
    spare: int  # How many empty, nameless columns end each record. They are dropped.
    above_table: Sequence[bytes] = ()  # Title and header lines, which are skipped if they recur.
    allows_trailing: bool = False  # Whether a record may end in further empty cells.

    @property
    def blank(self) -> bytes:
        """Return the bytes that a row may contain and still count as empty."""
        return b' \t\r\n"\x1a' + self.delimiter.encode()


@plain_data
class Records:
    """Complete records of the right width. Either `joined` or `listed` is enough."""

    lines: Ints
    joined: bytes | None = None  # All the records in UTF-8, each followed by LF.
    listed: list[bytes] | None = None  # One item a record. Required if a cell has a line break.
    untidied: list[bytes] | None = None  # The records as typed, if spaces or spare cells were cut.

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def data(self) -> bytes:
        return b"\n".join([*self.each(), b""]) if self.joined is None else self.joined

    def each(self) -> list[bytes]:
        if self.listed is not None:
            return self.listed
        records = self.data.split(b"\n")
        records.pop()
        return records

    def each_as_typed(self) -> list[bytes]:
        return self.untidied or self.each()

    def take(self, rows: Ints | slice) -> Records:
        def taken(records: list[bytes]) -> list[bytes]:
            return records[rows] if isinstance(rows, slice) else [records[n] for n in rows.tolist()]

        untidied = self.untidied and taken(self.untidied)
        return Records(self.lines[rows], None, taken(self.each()), untidied)


def records_in(lines: list[bytes], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield each record's first line, the line after its last, and its cells. Lines count from 0.

    If the last record's quote is still open, its end is greater than `len(lines)`.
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
