"""Records: each row's text and line number."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from knn_cli.arrays import Ints, slices
from knn_cli.plain_data import plain_data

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


@plain_data
class Shape:
    """What every record of a file must be like."""

    delimiter: str
    width: int
    spare: int  # Empty, nameless columns at the end of each record, which are dropped.
    header: bytes | None  # Which no record may repeat.

    @property
    def blank(self) -> bytes:
        """What an empty row is made of."""
        return b' \t\r\n"\x1a' + self.delimiter.encode()


@plain_data
class Batch:
    """Whole records, each with the right number of cells."""

    data: bytes  # UTF-8, each record followed by LF
    lines: Ints
    listed: list[bytes] | None = None  # The records, if splitting `data` would not give them.
    untidied: list[bytes] | None = None  # The records as typed, if that differs.
    quotes_open_cells: bool = False  # Whether it is known that no space comes before a quoted cell.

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
            part = Batch.of(records[rows], self.lines[rows], self.untidied and self.untidied[rows])
            yield replace(part, quotes_open_cells=self.quotes_open_cells)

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
