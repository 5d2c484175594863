"""Records: each row's text and line number."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from knn_cli.arrays import Ints
from knn_cli.plain_data import plain_data

# As a delimiter: any run of spaces and tabs.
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
    """What every record of a file must be like."""

    delimiter: str
    width: int
    spare: int  # Empty, nameless columns at the end of each record, which are dropped.
    above_table: Sequence[bytes] = ()  # Lines that are skipped where they come again.
    allows_trailing: bool = False  # Whether a record may end in further empty cells.

    @property
    def blank(self) -> bytes:
        """What an empty row is made of."""
        return b' \t\r\n"\x1a' + self.delimiter.encode()


@plain_data
class Records:
    """Whole records, each with the right number of cells. Either form gives the other."""

    lines: Ints
    joined: bytes | None = None  # UTF-8, each record followed by LF
    listed: list[bytes] | None = None  # Needed if a cell holds a line break.
    untidied: list[bytes] | None = None  # The records as typed, if that differs.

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
