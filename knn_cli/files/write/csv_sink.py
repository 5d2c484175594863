"""Writing CSV: the input's records as typed, with cells added in the input's own style."""

import codecs
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.files.read.compression import COMPRESSORS
from knn_cli.files.read.csv.reader import CsvBatch, CsvReader
from knn_cli.files.read.csv.records import SPACES
from knn_cli.files.values.number_text import encoded_numbers
from knn_cli.files.write.output import Output
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.table.cells import Cells


class CsvSink(Sink):
    def __init__(
        self, output: Output, delimiter: str | None, compression: str, escapes_formulas: bool
    ) -> None:
        """With no `delimiter`, the input's is used. `compression` is .gz, .bz2, .xz or empty."""
        super().__init__()
        self.escapes_formulas = escapes_formulas
        self._output, self._given_delimiter = output, delimiter
        self._compressor = COMPRESSORS[compression]() if compression else None

    def begin(self, heading: Heading) -> None:
        super().begin(heading)
        reader = heading.source and heading.source.reader
        csv = reader if isinstance(reader, CsvReader) else None
        self._delimiter = self._given_delimiter or (csv.layout.delimiter if csv else ",")
        # This is set only if the input's records can be copied, as they have the same delimiter.
        self._layout = csv.layout if csv and csv.layout.delimiter == self._delimiter else None
        # The header waits for the first rows, so that an early error leaves no output at all.
        self._unwritten = codecs.BOM_UTF8 if csv and csv.is_from_excel else b""
        if (header := self._header()) is not None:
            self._unwritten += header + b"\n"

    def write(self, formatted: bytes) -> None:
        for data in filter(None, (self._unwritten, formatted)):
            self._output.write(self._compressor.compress(data) if self._compressor else data)
        self._unwritten = b""

    def end(self) -> None:
        self.write(b"")
        if self._compressor:
            self._output.write(self._compressor.flush())

    def _header(self) -> bytes | None:
        heading, layout = self.heading, self._layout
        if layout and heading.is_copy:
            return layout.header
        if not heading.has_header:
            return None
        names = ["" if name in heading.unnamed else name for name in heading.names]
        cells = [quoted_cell(name, self._delimiter) for name in names]
        if layout and layout.full_header and heading.kept is None:
            cells[: len(heading.kept_places)] = [layout.full_header.decode()]
        return self._delimiter.join(cells).encode(errors="replace")

    def _format(self, part: Part) -> bytes:
        heading, batch = self.heading, part.batch
        if not isinstance(batch, CsvBatch) or not self._layout or heading.kept is not None:
            columns = [*part.kept_cells(heading.kept_places), *part.added]
            return csv_lines(None, columns, self._delimiter, heading.mark)
        records = batch.records.each_as_typed() if heading.is_copy else batch.records.each()
        by_row: dict[int, dict[int, str]] = {}
        for edit in part.edits:
            for row, cell in zip(edit.rows.tolist(), edit.cells):
                by_row.setdefault(row, {})[edit.place] = cell
        if by_row:
            records = records.copy()
            for row, cells in by_row.items():
                records[row] = _edited(records[row], cells, self._delimiter)
        return csv_lines(records, part.added, self._delimiter, heading.mark)


def quoted_cell(text: str, delimiter: str) -> str:
    special = delimiter in text or '"' in text or "\n" in text or "\r" in text
    if special or (delimiter == SPACES and (not text or "\t" in text)):
        return '"' + text.replace('"', '""') + '"'
    return text


def csv_lines(
    records: list[bytes] | None, columns: Sequence[Floats | Cells], delimiter: str, mark: str
) -> bytes:
    """Return the rows as CSV. Each has its record, if given, and then a cell from each column."""
    is_alone = records is None and len(columns) == 1
    empty = '""' if is_alone else ""  # A blank line would not be read as a row.

    def cell(text: str) -> bytes:
        return (quoted_cell(text, delimiter) or empty).encode(errors="replace")

    def encoded(values: Sequence[str]) -> Any:
        """Return the values as CSV cells, followed by an empty one that the code −1 picks."""
        joined = "\0".join([*values, ""])
        needs_care = is_alone or delimiter == SPACES or joined.count("\0") != len(values)
        if needs_care or quoted_cell(joined, delimiter) != joined:
            return np.array([*map(cell, values), cell("")], object)
        return np.array(joined.encode(errors="replace").split(b"\0"), object)

    parts = [] if records is None else [records]
    for column in columns:
        if isinstance(column, Cells):
            text = column.for_writing()
            parts.append(text.cached((delimiter, is_alone), encoded).take(text.codes).tolist())
        else:
            parts.append(encoded_numbers(column, delimiter, mark, cell))
    if len(parts) == 1:
        return b"\n".join([*parts[0], b""])
    # One format call for all the lines is several times quicker than a join for each.
    cells = [b""] * (len(parts) * len(parts[0]))
    for place, part in enumerate(parts):
        cells[place :: len(parts)] = part
    form = delimiter.replace("%", "%%").join(["%b"] * len(parts)) + "\n"
    return form.encode() * len(parts[0]) % tuple(cells)


def _edited(data: bytes, cells: Mapping[int, str], delimiter: str) -> bytes:
    """Return the record with the cells at some places replaced, and everything else as typed."""
    record = data.decode()
    if '"' in record:
        end = re.escape(delimiter)
        typed = re.findall(f'( *"(?:[^"]|"")*"[^{end}]*|[^{end}]*){end}', record + delimiter)
    else:
        typed = record.split(delimiter)
    for place, cell in cells.items():
        indent = len(typed[place]) - len(typed[place].lstrip(" "))
        text = quoted_cell(cell, delimiter)
        # A quoted cell loses its indent, as most programs take a quote after a space for text.
        typed[place] = " " * indent + text if text == cell else text
    return delimiter.join(typed).encode()
