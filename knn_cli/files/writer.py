"""Rows out: the input's text as typed, with cells added in the input's own style."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from knn_cli.arrays import Floats, changes
from knn_cli.errors import KnnError, UsageError, counted, listed, quoted
from knn_cli.files.cells import Cells
from knn_cli.files.records import SPACES
from knn_cli.files.source import Source

# Fourteen digits are far past the promised 1e-9, hide the last bits' noise, and print quickly.
_NUMBER = b"%.14g"
_FORMULA = re.compile(r"=\s*[\w(\[{'\"+\-@]|[-+@].*[(|]", re.DOTALL)
# A set of numbered labels, such as -1|1, calls nothing.
_NUMBERED_SET = re.compile(r"[-+\d.|]+")


@dataclass(frozen=True)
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

    def cell(self, text: str) -> bytes:
        special = (self.delimiter, '"', "\n", "\r", *"\t" * (self.delimiter == SPACES))
        if any(c in text for c in special) or (not text and self.delimiter == SPACES):
            text = '"' + text.replace('"', '""') + '"'
        return text.encode(errors="replace")

    def defused(self, text: str) -> str:
        """Text from another file, made safe to open in a spreadsheet."""
        if not _FORMULA.match(text) or _NUMBERED_SET.fullmatch(text):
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
        cells = [typed] if typed else map(self.cell, own)
        return self.delimiter.encode().join([*cells, *map(self.cell, added)])

    def own_header(self, added: Sequence[str], shown: Sequence[str]) -> bytes:
        """The names of knn's own columns, then of the neighbours', renamed if they would clash."""
        names = list(added)
        for name in shown:
            while name in names:
                name = f"neighbor_{name}"
            names.append(name)
        return self.delimiter.encode().join(self.cell(self.defused(name)) for name in names)

    def lines(self, records: list[bytes] | None, columns: Sequence[Floats | Cells]) -> bytes:
        """Each record, if there are any, followed by its cell of each column."""
        pieces = [] if records is None else [records]
        for place, column in enumerate(columns, 1):
            before = self.delimiter.encode() if pieces else b""
            after = b"\n" if place == len(columns) else b""
            empty = self.cell("") if pieces or not after else b'""'  # A blank line is no row.
            if isinstance(column, Cells):
                column = column.compact()
                texts = [before + (self.cell(v) or empty) + after for v in [*column.values, ""]]
                pieces.append(np.array(texts, object).take(column.codes).tolist())
            else:
                pieces.append(self._numbers(column, before, after, empty))
        if not columns:
            return b"\n".join([*pieces[0], b""])
        woven = [b""] * (len(pieces) * len(pieces[0]))
        for place, piece in enumerate(pieces):
            woven[place :: len(pieces)] = piece
        return b"".join(woven)

    def number(self, value: float) -> str:
        return (_NUMBER % (value + 0.0)).decode().replace(".", self.mark)

    def _numbers(self, values: Floats, before: bytes, after: bytes, empty: bytes) -> list[bytes]:
        glance = np.sort(values[:2048])
        if len(values) > 64 and np.count_nonzero(changes(glance)) < len(glance) / 2:
            # Vote shares and ranks repeat, so each is printed once.
            ordered = np.sort(values)
            distinct = ordered[changes(ordered)]
            texts = np.array(self._printed(distinct, before, after, empty), object)
            return list(texts.take(distinct.searchsorted(values)).tolist())
        return self._printed(values, before, after, empty)

    def _printed(self, values: Floats, before: bytes, after: bytes, empty: bytes) -> list[bytes]:
        form = b"%d" if values.dtype.kind == "i" else _NUMBER
        text = (form + b"\0") * len(values) % tuple((values + 0).tolist())
        if self.mark != "." or self.delimiter in ".-+e0123456789":
            cells = text.replace(b"nan", b"").decode().replace(".", self.mark).split("\0")[:-1]
            return [before + (self.cell(cell) or empty) + after for cell in cells]
        text = before + text.replace(b"nan", empty).replace(b"\0", after + b"\0" + before)
        return text.split(b"\0")[:-1]

    def edited(self, record: bytes, cells: Mapping[int, bytes]) -> bytes:
        """A record with the cells at some positions replaced, and all else as typed."""
        delimiter = self.delimiter.encode()
        if b'"' in record:
            rest = b"[^" + re.escape(delimiter) + b"]*"
            pattern = rb'( *"(?:[^"]|"")*"' + rest + b"|" + rest + b")" + re.escape(delimiter)
            typed = re.findall(pattern, record + delimiter)
        else:
            typed = record.split(delimiter)
        for place, cell in cells.items():
            indent = len(typed[place]) - len(typed[place].lstrip(b" "))
            typed[place] = b" " * indent + cell
        return delimiter.join(typed)
