"""Rows out: the input's text as typed, with cells added in the input's own style."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.files.cells import Cells
from knn_cli.files.numbers import is_number
from knn_cli.files.numerals import numeral_rows
from knn_cli.files.records import SPACES
from knn_cli.files.source import Source
from knn_cli.plain_data import plain_data

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@plain_data
class Rows:
    """CSV output, produced as it is read."""

    delimiter: str
    header: bytes | None
    chunks: Iterator[bytes]
    notes: Callable[[], list[str]]  # Complete once the chunks have been read.
    preamble: bytes = b""
    n_added: int | None = None  # How many columns follow the input's own; None if it has none.

    def as_file(self) -> Iterator[bytes]:
        """The header waits for the first rows, so that an early error leaves no output at all."""
        first = next(self.chunks, b"")
        yield self.preamble + (b"" if self.header is None else self.header + b"\n")
        yield first
        yield from self.chunks


@dataclass
class Writer:
    delimiter: str = ","
    mark: str = "."
    preamble: bytes = b""
    _defused: set[str] = field(default_factory=set)
    _n_added: int | None = None

    @classmethod
    def like(cls, source: Source) -> "Writer":
        preamble = codecs.BOM_UTF8 * source.is_from_excel
        return cls(source.dialect.delimiter, source.dialect.mark, preamble)

    def rows(
        self, header: bytes | None, chunks: Iterator[bytes], notes: Callable[[], list[str]]
    ) -> Rows:
        def all_notes() -> list[str]:
            return notes() + self._notes()

        return Rows(self.delimiter, header, chunks, all_notes, self.preamble, self._n_added)

    def _notes(self) -> list[str]:
        if not self._defused:
            return []
        return [
            f"Wrote {counted(len(self._defused), 'value')} such as {quoted(min(self._defused))} "
            "with a leading apostrophe, so that a spreadsheet does not run it as a formula."
        ]

    def cell(self, text: str) -> str:
        special = self.delimiter in text or '"' in text or "\n" in text or "\r" in text
        if special or (self.delimiter == SPACES and (not text or "\t" in text)):
            return '"' + text.replace('"', '""') + '"'
        return text

    def defused(self, text: str) -> str:
        """Text from another file, made safe to open in a spreadsheet."""
        if not text.startswith(_FORMULA_STARTS) or len(text) == 1:
            return text
        if all(map(is_number, text.split("|"))):  # A number, or a set of labels such as -1|1.
            return text
        self._defused.add(text)
        return "'" + text

    def brought_in(self, column: Floats | Cells) -> Floats | Cells:
        """A column whose text comes from another file than the one passed through."""
        if not isinstance(column, Cells):
            return column
        used = column.compact()
        return Cells(used.codes, [self.defused(value) for value in used.values])

    def header(self, source: Source, kept: Sequence[str] | None, added: Sequence[str]) -> bytes:
        """The names of the input's columns, or of those `kept`, and then those `added`."""
        own = source.names.all if kept is None else kept
        if clash := next((name for name in added if name in own), None):
            raise KnnError(
                f"{source.name} already has a column {quoted(clash)}, which the output would add. "
                "Choose the columns to pass through with --keep, or, for a prediction, "
                "another name with --as."
            )
        if len(set(added)) < len(added):
            raise UsageError(f"The output would have two columns of one name: {listed(added)}.")
        self._n_added = len(added)
        typed = source.layout.full_header if kept is None else None
        cells = [typed.decode()] if typed else map(self.cell, own)
        new = (self.cell(self.defused(name)) for name in added)
        return self.delimiter.join([*cells, *new]).encode(errors="replace")

    def own_header(self, added: Sequence[str], shown: Sequence[str]) -> bytes:
        """The names of knn's own columns, then of the neighbours', renamed if they would clash."""
        names = list(added)
        for name in shown:
            while name in names:
                name = f"neighbor_{name}"
            names.append(name)
        return self.delimiter.join(self.cell(self.defused(name)) for name in names).encode()

    def lines(self, records: list[bytes] | None, columns: Sequence[Floats | Cells]) -> bytes:
        """Each record, if there are any, followed by its cell of each column."""
        alone = records is None and len(columns) == 1
        empty = '""' if alone else ""  # A blank line would be no row.

        def cell(text: str) -> bytes:
            return (self.cell(text) or empty).encode(errors="replace")

        parts = [] if records is None else [records]
        for is_text, run in groupby(columns, lambda column: isinstance(column, Cells)):
            alike: list[Any] = list(run)
            if is_text:
                parts += [column.compact().each(cell).tolist() for column in alike]
            else:
                parts.append(numeral_rows(alike, self.delimiter, self.mark, cell))
        if len(parts) == 1:
            return b"\n".join([*parts[0], b""])
        woven = [b""] * (len(parts) * len(parts[0]))
        for place, part in enumerate(parts):
            woven[place :: len(parts)] = part
        form = self.delimiter.replace("%", "%%").join(["%b"] * len(parts)) + "\n"
        return form.encode() * len(parts[0]) % tuple(woven)

    def edited(self, data: bytes, cells: Mapping[int, str]) -> bytes:
        """A record with the cells at some positions replaced, and all else as typed."""
        record = data.decode()
        if '"' in record:
            rest, delimiter = f"[^{re.escape(self.delimiter)}]*", re.escape(self.delimiter)
            typed = re.findall(
                f'( *"(?:[^"]|"")*"{rest}|{rest}){delimiter}', record + self.delimiter
            )
        else:
            typed = record.split(self.delimiter)
        for place, cell in cells.items():
            indent = len(typed[place]) - len(typed[place].lstrip(" "))
            typed[place] = " " * indent + cell
        return self.delimiter.join(typed).encode()
