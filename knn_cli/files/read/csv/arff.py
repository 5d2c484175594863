"""Reading Weka's ARFF format: declarations, and then rows that are CSV but for their quoting."""

import codecs
import re
from dataclasses import replace

import numpy as np
lazy import pandas as pd

from knn_cli.errors import LineError, quoted
from knn_cli.files.read.csv.reader import CsvReader
from knn_cli.files.read.csv.text_stream import TextStream, count_lines
from knn_cli.files.reader import HeaderHints, Parsed, Places
from knn_cli.options import Reading
from knn_cli.table.cells import Cells
from knn_cli.table.stored import Stored

_QUOTED = rb"""'(?:[^'\\\r\n]++|\\.)*+'|"(?:[^"\\\r\n]++|\\.)*+\""""
_ATTRIBUTE = rb"(?i)\s*@attribute\s+(" + _QUOTED + rb"|[^\s{]+)\s*(\{|[a-z]+)[ \t]*([^%\r\n]*)"
# Quotes count only at the start of a cell. Outside them, % starts a comment and a tab separates.
_SPECIAL = rb"[ \t]*+(?<![^\s,])(" + _QUOTED + rb"|%[^\r\n]*)"
_TABS = rb'("[^"]*")|(?<=[^\s,])[ ]*\t[ \t]*(?=[^\s,])'
_NUMERIC, _OTHER_KINDS = (b"numeric", b"real", b"integer"), (b"{", b"string", b"date")
_ESCAPES = {b"n": b" ", b"r": b" ", b"t": b"\t"}  # A line break would shift the lines' numbers.
# ARFF uses Java's date formats, which are runs of one letter, and literal text in quotes.
_DATE_FIELD = re.compile(r"'(.*?)'|(\w)\2*")
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p",
    "Z": "%z",
}  # fmt: skip


def is_arff(start: bytes) -> bool:
    start = start.removeprefix(codecs.BOM_UTF8).lstrip()
    if start[:1] not in (b"%", b"@"):
        return False
    return re.match(rb"(?i)(?:%[^\r\n]*+\s*+)*+@relation\s", start) is not None


class ArffReader(CsvReader):
    """Rewrites each line as CSV. `@data` becomes the header, and lines above it become blank."""

    may_hold_totals = False

    def __init__(self, stream: TextStream, reading: Reading) -> None:
        self._attributes: list[tuple[bytes, bytes, str]] = []  # Each one's name, kind and format.
        self._in_data = False
        reading = replace(reading, delimiter=",", header=True, skip_rows=0, all_rows=True)
        super().__init__(stream, reading, HeaderHints())
        self.description |= {"format": "arff"}
        self.declared = {n: "number" for n, a in enumerate(self._attributes) if a[1] in _NUMERIC}
        self.first_cells = [self._typed(n, cells) for n, cells in enumerate(self.first_cells)]

    def parse(self, data: bytes, numbers: Places, texts: Places, mark: str) -> Parsed:
        parsed = super().parse(data, numbers, texts, mark)
        return {n: self._typed(n, c) if isinstance(c, Cells) else c for n, c in parsed.items()}

    def _typed(self, place: int, cells: Cells) -> Cells:
        _, kind, java_format = self._attributes[place]
        if kind in _NUMERIC or (kind == b"date" and not java_format):
            return cells
        texts = ["" if text.strip() == "?" else text for text in cells.values]
        if kind != b"date":
            stored = Stored.of_texts(texts, "category" if kind == b"{" else "text")
            return Cells(cells.codes, stored)
        form = _DATE_FIELD.sub(lambda m: m[1] or _DATE_FIELDS.get(m[0], m[0]), java_format)
        dates = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
        seconds = np.array((dates - pd.Timestamp(0, tz="UTC")).total_seconds())
        stored = Stored.of_texts(texts, "datetime" if "%M" in form else "date", seconds)
        return Cells(cells.codes, stored)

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
            data = re.sub(_SPECIAL, lambda m: m[0].partition(m[1])[0] + self._as_csv(m[1]), data)
            data = re.sub(rb'("[^"]*")|(?<=,)[ \t]+(?=")', rb"\1", data) or b"\n"
        if b"\t" in data:
            data = re.sub(_TABS, lambda match: match[1] or b",", data)
        return b"".join(declarations) + data

    def _declaration(self, text: bytes, line: int) -> bytes:
        keyword = text.strip().lower()
        if keyword.startswith(b"@data"):
            self._in_data = True
            return b",".join(name for name, *_ in self._attributes)
        if keyword.startswith(b"@attribute"):
            match = re.match(_ATTRIBUTE, text)
            if not match or match[2].lower() not in (*_NUMERIC, *_OTHER_KINDS):
                raise LineError(
                    self.name,
                    line,
                    f"{quoted(text.decode().strip())} is not numeric, nominal, string or date, "
                    "which are the ARFF types that knn reads.",
                )
            name = match[1] if match[1][:1] in b"'\"" else b"'%b'" % match[1]
            java_format = re.sub(r"""^(['"])(.*)\1$""", r"\2", match[3].decode().strip())
            self._attributes.append((self._as_csv(name), match[2].lower(), java_format))
        return b""

    @staticmethod
    def _as_csv(token: bytes) -> bytes:
        """Return a quoted cell with CSV's quoting, or nothing if the token is a comment."""
        if token.startswith(b"%"):
            return b""
        text = token[1:-1]
        if b"\\" in text:
            text = re.sub(rb"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)
        return b'"%b"' % text.replace(b'"', b'""')
