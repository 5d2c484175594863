"""Finding a CSV file's delimiter, layout and header from its first lines."""

import re

from knn_cli.errors import KnnError
from knn_cli.files.layout.table_layout import MAX_COLUMNS, Layout, Row, find_layout
from knn_cli.files.read.csv.delimiter import find_delimiter
from knn_cli.files.read.csv.escapes import with_doubled_quotes
from knn_cli.files.read.csv.records import SPACES, records_in, tidy_spaces
from knn_cli.files.read.csv.text_stream import count_lines
from knn_cli.files.reader import FIRST_LINES, HeaderHints
from knn_cli.options import Reading
from knn_cli.plain_data import plain_data

# The layout is inferred from `FIRST_LINES` lines, or from fewer if they exceed this many bytes.
_SAMPLE_BYTES = 1 << 17
_MIN_SAMPLE_LINES, _MAX_SAMPLE_BYTES = 12, 2 << 20


@plain_data
class CsvLayout:
    table: Layout
    delimiter: str
    has_sep_line: bool  # Whether the file starts with Excel's hint, such as "sep=;".
    header: bytes | None  # All the header's rows, as typed.
    full_header: bytes | None  # A one-row header with one cell a column; None under --names.
    above_table: list[bytes]  # The first line of each title and header row.


def holds_sample(data: bytes) -> bool:
    """Return whether there is so much text that more would not change `sample_lines`."""
    if len(data) <= _SAMPLE_BYTES:
        return count_lines(data) >= FIRST_LINES
    return len(data) > _MAX_SAMPLE_BYTES or count_lines(data) >= _MIN_SAMPLE_LINES


def sample_lines(data: bytes) -> list[bytes]:
    lines = data[:_SAMPLE_BYTES].splitlines(keepends=True)
    if len(data) > _SAMPLE_BYTES:
        lines.pop()
        if len(lines) < _MIN_SAMPLE_LINES or not any(map(bytes.strip, lines)):
            return data.splitlines(keepends=True)[:_MIN_SAMPLE_LINES]
    return lines[:FIRST_LINES]


def find_csv_layout(
    source: str, lines: list[bytes], reading: Reading, hints: HeaderHints
) -> CsvLayout:
    for line in lines:
        if len(line) > MAX_COLUMNS:
            _check_width(source, line, reading.delimiter)
    lines = b"".join(with_doubled_quotes(b"".join(lines))).splitlines(keepends=True)
    sep_line = re.fullmatch(rb'"?sep=([^"\r\n\x80-\xff])"?[\s,;]*', lines[0]) if lines else None
    if sep_line:
        lines = [b"\n", *lines[1:]]
    named = reading.delimiter or (sep_line and sep_line[1].decode())
    delimiter = named or find_delimiter(lines, hints.names)
    rows = [Row(start, end, cells) for start, end, cells in records_in(lines, delimiter)]
    if len(rows) > 1 and rows[-1].end > len(lines):
        rows.pop()  # The end of the sample has cut this row short.
    table = find_layout(source, rows, reading, hints)
    header = full_header = None
    if table.header_rows:
        top, last = table.header_rows[0], table.header_rows[-1]
        header = b"".join(lines[top.start : last.end]).rstrip(b"\r\n")
        if top is last and not reading.names:
            full_header = _one_cell_a_column(header, table, delimiter)
    above = [lines[row.start].rstrip(b"\r\n") for row in table.above_table]
    return CsvLayout(table, delimiter, bool(sep_line), header, full_header, above)


def _one_cell_a_column(header: bytes, table: Layout, delimiter: str) -> bytes:
    if delimiter == SPACES:
        header = tidy_spaces(header)
    n_cells = len(table.header_rows[0].cells)
    if table.has_row_names:
        header, n_cells = b'""' + delimiter.encode() + header, n_cells + 1
    return header.rsplit(delimiter.encode(), n_cells - len(table.header))[0]


def _check_width(source: str, line: bytes, delimiter: str | None) -> None:
    bare = re.sub(rb'"[^"]*"', b"q", line) if line.count(b'"') < 8 * MAX_COLUMNS else line
    n_delimiters = max(bare.count(candidate.encode()) for candidate in delimiter or "\t;|,")
    if delimiter == SPACES or not (n_delimiters or delimiter):
        n_delimiters = len(bare.split(None, MAX_COLUMNS)) - 1
    if n_delimiters >= MAX_COLUMNS:
        raise KnnError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns.")
