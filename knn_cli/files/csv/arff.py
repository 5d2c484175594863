"""Weka's ARFF: declarations, and then rows that are CSV but for their quotes."""

import codecs
import re
from dataclasses import replace

from knn_cli.errors import LineError, quoted
from knn_cli.files.csv.reader import CsvReader
from knn_cli.files.csv.text_stream import TextStream, count_lines
from knn_cli.files.reader import DeclaredKind, Description, HeaderHints
from knn_cli.options import Reading

_QUOTED = rb"""'(?:[^'\\\r\n]++|\\.)*+'|"(?:[^"\\\r\n]++|\\.)*+\""""
_ATTRIBUTE = rb"(?i)\s*@attribute\s+(" + _QUOTED + rb"|[^\s{]+)\s*(\{|[a-z]+)"
# Quotes count only at the start of a cell, and a comment only outside them.
_QUOTED_OR_COMMENT = rb"[ \t]*+(?<![^\s,])(" + _QUOTED + rb"|%[^\r\n]*)"
_KINDS: dict[bytes, DeclaredKind | None] = {
    b"numeric": "number", b"real": "number", b"integer": "number",
    b"{": "text", b"string": "text", b"date": None,
}  # fmt: skip
_ESCAPES = {b"n": b" ", b"r": b" ", b"t": b"\t"}  # A line break would shift the lines' numbers.


def is_arff(start: bytes) -> bool:
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    if start[:1] not in (b"%", b"@"):
        return False
    return re.match(rb"(?i)(?:%[^\r\n]*+\s*+)*+@relation\s", start) is not None


class ArffReader(CsvReader):
    """Each line is turned into a line of CSV: `@data` into the header, and the others above it
    into empty lines."""

    may_hold_totals = False

    def __init__(self, stream: TextStream, reading: Reading) -> None:
        self._attributes: list[tuple[bytes, DeclaredKind | None]] = []
        self._in_data = False
        reading = replace(reading, delimiter=",", header=True, skip_rows=0)
        super().__init__(stream, reading, HeaderHints())
        self.declared = {place: kind for place, (_, kind) in enumerate(self._attributes) if kind}
        self.stored_as_text = {place for place, kind in self.declared.items() if kind == "text"}

    @property
    def description(self) -> Description:
        return super().description | {"format": "arff"}

    def _next_lines(self, size: int, line: int) -> bytes:
        data, declarations = super()._next_lines(size, line), list[bytes]()
        if not self._in_data:
            if not data:
                raise LineError(self.name, line, "this ARFF file ends before its @data line.")
            lines = data.splitlines(keepends=True)
            while len(declarations) < len(lines) and not self._in_data:
                place = len(declarations)
                declarations.append(self._declaration(lines[place], line + place) + b"\n")
            data = b"".join(lines[len(declarations) :])
        if b"{" in data and (sparse := re.search(rb"(?m)^[ \t]*\{", data)):
            raise LineError(
                self.name,
                line + len(declarations) + count_lines(data[: sparse.start()]),
                "this is sparse ARFF, which knn does not read. Convert it with Weka's "
                "SparseToNonSparse filter.",
            )
        if b"'" in data or b'"' in data or b"%" in data:
            data = re.sub(_QUOTED_OR_COMMENT, lambda found: self._as_csv(found[1]), data) or b"\n"
        return b"".join(declarations) + data

    def _declaration(self, text: bytes, line: int) -> bytes:
        keyword = text.strip().lower()
        if keyword.startswith(b"@data"):
            self._in_data = True
            return b",".join(name for name, _ in self._attributes)
        if keyword.startswith(b"@attribute"):
            found = re.match(_ATTRIBUTE, text)
            if not found or found[2].lower() not in _KINDS:
                raise LineError(
                    self.name,
                    line,
                    f"{quoted(text.decode().strip())} is not numeric, nominal, string or date, "
                    "which are the ARFF types that knn reads.",
                )
            name = found[1] if found[1][:1] in b"'\"" else b"'%b'" % found[1]
            self._attributes.append((self._as_csv(name), _KINDS[found[2].lower()]))
        return b""

    @staticmethod
    def _as_csv(token: bytes) -> bytes:
        """A quoted cell in CSV's quotes; nothing for a comment."""
        if token.startswith(b"%"):
            return b""
        text = token[1:-1]
        if b"\\" in text:
            text = re.sub(rb"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)
        return b'"%b"' % text.replace(b'"', b'""')
