"""Cutting a file into batches of records, and refusing a record that does not fit the table."""

import codecs
import csv
import re
from dataclasses import dataclass

import numpy as np

from knn_cli.errors import LineError, counted
from knn_cli.files.layout.skipped_rows import SkippedRows
from knn_cli.files.read.csv.escapes import with_doubled_quotes
from knn_cli.files.read.csv.quick_split import quick_split
from knn_cli.files.read.csv.records import SPACES, Records, Shape, records_in, tidy_spaces
from knn_cli.files.read.csv.text_stream import MAX_RECORD_BYTES, too_long


@dataclass
class Splitter:
    source: str
    shape: Shape
    skipped: SkippedRows
    line: int  # The number of the next line.
    open_record: bytes = b""  # The start of a record that continues in the next piece.
    # A bad record ends its batch, and its error waits here until the rows above it have been read.
    # So the file's first error is the one reported, wherever the batches happen to end.
    fault: LineError | None = None
    misfits: dict[int, LineError] | None = None  # See `Reader.misfits`.

    def batch(self, data: bytes) -> Records:
        if self.open_record and b'"' not in data.replace(b'""', b""):  # The quote stays open.
            self.open_record += data
            if len(self.open_record) > MAX_RECORD_BYTES:
                raise too_long(self.source, self.line)
            return Records(np.empty(0, np.intp), b"")
        data, unfinished = with_doubled_quotes(self.open_record + data)
        if not self.skipped.needs_every_row and (split := quick_split(data, self.line, self.shape)):
            records, self.line, self.open_record = split
        else:
            records = self._up_to_fault(data)
        self.open_record += unfinished
        return records

    def _up_to_fault(self, data: bytes) -> Records:
        while True:
            try:
                return self._by_record(data)
            except LineError as error:
                self.fault = error
                data = b"".join(data.splitlines(keepends=True)[: error.line - self.line])

    def finish(self) -> None:
        if self.open_record:
            raise self._unclosed(self.line)

    def _by_record(self, data: bytes) -> Records:
        lines, shape = data.splitlines(keepends=True), self.shape
        typed: list[bytes] = []
        starts, uneven = [], []
        blank, width, n_done = shape.blank, shape.width + shape.spare, len(lines)
        # A record of the right width can be a remark or a repeated header only with these starts.
        skippable_starts = (b"#", b"(", codecs.BOM_UTF8, *shape.above_table)
        for start, end, cells in records_in(lines, shape.delimiter):
            record = lines[start] if end == start + 1 else b"".join(lines[start:end])
            if len(record) > MAX_RECORD_BYTES:
                raise too_long(self.source, self.line + start)
            if end > start + 1:
                if end > len(lines):  # The record goes on in the next piece.
                    n_done = start
                    break
                self._check_quotes(record, self.line + start)
            if not (record.strip(blank) or "".join(cells).strip(" \t\x1a")):
                continue
            may_skip = len(cells) != width or record.startswith(skippable_starts)
            may_skip = may_skip or self.skipped.needs_every_row
            if may_skip and self.skipped.skips(cells, self.line + start):
                continue
            if len(cells) != width or shape.spare:
                if not self._fits(cells, self.line + start):
                    continue
                uneven.append((len(typed), len(cells) - shape.width))
            typed.append(record.rstrip(b"\r\n"))
            starts.append(start)
        numbers = np.array(starts, np.intp) + self.line
        self.line, self.open_record = self.line + n_done, b"".join(lines[n_done:])
        records = typed.copy() if uneven else typed
        if shape.delimiter == SPACES:
            records = list(map(tidy_spaces, typed))
        for place, n_extra in uneven:
            records[place] = records[place].rsplit(shape.delimiter.encode(), n_extra)[0]
        return Records(numbers, None, records, None if records is typed else typed)

    def _check_quotes(self, record: bytes, line: int) -> None:
        """Check that a record of several lines is not the result of a quote left open."""
        # Such a quote is closed by the next opening quote, which has text straight after it.
        tight, delimiter = record.decode(), self.shape.delimiter
        if delimiter != SPACES:
            tight = re.sub(r'" +', '"', tight)
        try:
            next(csv.reader([tight], delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            raise self._unclosed(line) from None

    def _unclosed(self, line: int) -> LineError:
        remedy = 'Close it, or write a quote inside a quoted cell as "".'
        complaint = f"a quote opens in this row and is never closed. {remedy}"
        return LineError(self.source, line, complaint)

    def _fits(self, cells: list[str], line: int) -> bool:
        width = self.shape.width
        length_allowed = self.shape.allows_trailing or len(cells) <= width + self.shape.spare
        if len(cells) >= width and length_allowed and not "".join(cells[width:]).strip():
            return True
        advice = (
            "Put quotes round a cell that holds the separator, or name the separator with -d."
            if len(cells) > width
            else "Mend or remove the row; a missing value still needs its separator. If the table "
            "has ended and this is a note below it, add --skip-footer."
        )
        found, wanted = counted(len(cells), "cell"), counted(width, "column")
        error = LineError(self.source, line, f"{found} where the table has {wanted}. {advice}")
        if self.misfits is None:
            raise error
        self.misfits[line] = error
        return False
