"""Where the table is in a file, and what its columns are called."""

import re
from collections import Counter
from typing import NamedTuple

from knn_cli.errors import KnnError, counted, quoted
from knn_cli.files.csv.delimiter import find_delimiter, usual_width
from knn_cli.files.csv.header import is_header
from knn_cli.files.csv.records import SPACES, records_in, tidy_spaces
from knn_cli.files.csv.text_stream import FIRST_LINES, count_lines
from knn_cli.files.numbers import MissingTokens, is_number, number_in
from knn_cli.files.reader import HeaderHints
from knn_cli.options import Reading
from knn_cli.plain_data import plain_data

MOST_COLUMNS = 100_000

# The layout is judged on the first lines, or on fewer if they are long.
_SAMPLE_BYTES = 1 << 17
_LEAST_SAMPLE_LINES, _MOST_SAMPLE_BYTES = 12, 2 << 20
_MOST_TITLE_ROWS = 100


@plain_data
class Layout:
    delimiter: str
    names: list[str]
    unnamed: frozenset[str]  # Columns whose header is empty or absent, such as R's row names.
    header: bytes | None  # As typed.
    full_header: bytes | None  # The same with one cell a column, unless --names replaces it.
    spare: int  # Empty, nameless columns after the last real one.
    first_line: int  # How many of the given lines come before the first row of data.
    n_titles: int
    has_sep_line: bool
    has_underline: bool  # Whether a row of dashes follows the header, as database clients print.
    sample: list[list[str]]  # The cells of the first well-formed rows.


class _Row(NamedTuple):
    start: int
    end: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


def holds_sample(data: bytes) -> bool:
    """Whether `sample_lines` would give the same for any longer text."""
    if len(data) <= _SAMPLE_BYTES:
        return count_lines(data) >= FIRST_LINES
    return len(data) > _MOST_SAMPLE_BYTES or count_lines(data) >= _LEAST_SAMPLE_LINES


def sample_lines(data: bytes) -> list[bytes]:
    lines = data[:_SAMPLE_BYTES].splitlines(keepends=True)
    if len(data) > _SAMPLE_BYTES:
        lines.pop()
        if len(lines) < _LEAST_SAMPLE_LINES or not any(map(bytes.strip, lines)):
            return data.splitlines(keepends=True)[:_LEAST_SAMPLE_LINES]
    return lines[:FIRST_LINES]


def find_layout(source: str, lines: list[bytes], reading: Reading, hints: HeaderHints) -> Layout:
    for line in lines:
        if len(line) > MOST_COLUMNS:
            _check_width(source, line, reading.delimiter)
    sep_line = re.fullmatch(rb'"?sep=([^"\r\n\x80-\xff])"?[\s,;]*', lines[0]) if lines else None
    if sep_line:
        lines = [b"\n", *lines[1:]]
    delimiter = reading.delimiter or (
        sep_line[1].decode() if sep_line else find_delimiter(lines, hints.names)
    )
    rows = [row for found in records_in(lines, delimiter) if (row := _Row(*found)).filled]
    if not rows:
        raise KnnError(f"{source} is empty.")
    if rows[-1].end > len(lines) and len(rows) > 1:
        rows.pop()  # Cut off by the end of the sample.
    missing_tokens = MissingTokens(reading)
    start = (
        0
        if reading.skip_rows is not None
        else _first_row(rows, missing_tokens, hints, reading.header)
    )
    top, rest = rows[start], rows[start + 1 :]
    underline = None
    if rest and reading.header is not False and _is_underline(rest[0], top):
        underline = rest.pop(0)

    body_width = usual_width([row.cells for row in rest])[0] or len(top.cells)
    body = [row.cells for row in rest if len(row.cells) == body_width]
    has_row_names = reading.header is not False and _tops_row_names(top.cells, body)
    cells = ["", *top.cells] if has_row_names else top.cells
    below = [(row + [""] * len(cells))[: len(cells)] for row in body]
    has_header = reading.header
    if has_header is None:
        has_header = (
            has_row_names or bool(underline) or is_header(cells, below, missing_tokens, hints)
        )

    width = len(cells)
    if has_header or width not in hints.widths:
        while width > 1 and not any(row[width - 1].strip() for row in [cells, *below]):
            width -= 1
    spare = max(len(cells) - width, 0)
    if not any(cell.strip() for row in body for cell in row[width:]) and width < body_width:
        spare = max(spare, body_width - width)

    given = [cell.strip() for cell in cells[:width]] if has_header else [""] * width
    names = _names(source, given, reading, hints)
    header = full_header = None
    if has_header:
        header = b"".join(lines[top.start : top.end]).rstrip(b"\r\n")
        full_header = tidy_spaces(header.decode()).encode() if delimiter == SPACES else header
        full_header = full_header.rsplit(delimiter.encode(), len(cells) - width)[0]
        if has_row_names:
            full_header = b'""' + delimiter.encode() + full_header
    sample = [row[:width] for row in (body if has_header else [cells, *body]) if len(row) >= width]
    return Layout(
        delimiter,
        names,
        frozenset(name for name, cell in zip(names, given) if has_header and not cell),
        header,
        None if reading.names else full_header,
        spare,
        (underline or top).end if has_header else top.start,
        start,
        bool(sep_line),
        bool(underline),
        sample,
    )


def _is_underline(row: _Row, top: _Row) -> bool:
    """Dashes in every cell, under a row with no number. A lone one is a missing value."""
    dashes = all(re.fullmatch(r"\s*:?[-=][-=+]*:?\s*", cell) for cell in row.filled)
    is_long = len(row.filled) == len(top.filled) > 1 or len(row.filled[0].strip()) > 2
    return dashes and is_long and not is_number(top.filled[0])


def _check_width(source: str, line: bytes, delimiter: str | None) -> None:
    bare = re.sub(rb'"[^"]*"', b"q", line) if line.count(b'"') < 8 * MOST_COLUMNS else line
    most = max(bare.count(candidate.encode()) for candidate in delimiter or "\t;|,")
    if delimiter == SPACES or not (most or delimiter):
        most = len(bare.split(None, MOST_COLUMNS)) - 1
    if most >= MOST_COLUMNS:
        raise KnnError(f"{source} has more than the limit of {MOST_COLUMNS:,} columns.")


def _first_row(
    rows: list[_Row], missing_tokens: MissingTokens, hints: HeaderHints, has_header: bool | None
) -> int:
    """Where the table starts. A row above it is a title only if it cannot be a damaged row."""
    width = usual_width([row.cells for row in rows[len(rows) // 2 :]])[0]
    full = [row.cells for row in rows if len(row.cells) == width]
    n_used = sum(any(cell.strip() for cell in column) for column in zip(*full[:40]))

    def heads_table(place: int) -> bool:
        cells = rows[place].cells
        body = [row.cells for row in rows[place + 1 :] if len(row.cells) == width]
        if len(cells) == width - 1:
            cells = ["", *cells] if _tops_row_names(cells, body) else [*cells, ""]
        return len(cells) == width and is_header(cells, body, missing_tokens, hints)

    def is_title(row: _Row) -> bool:
        """Words that fill little of the table's width, or a comment."""
        if row.cells[0].startswith("#") and len(row.cells) != width:
            return True
        padded = len(row.cells) >= width
        few = len(row.filled) == 1 < n_used or (len(row.filled) <= n_used / 2 and not padded)
        return few and bool(row.cells[0].strip()) and not is_number(row.cells[0])

    candidates = rows[:_MOST_TITLE_ROWS]
    # The lowest row with a header's look, if nothing above it is as wide and as full as the table.
    for place, row in enumerate(candidates):
        if len(row.cells) == width and len(row.filled) > n_used / 2:
            if has_header is not False and place and heads_table(place) and width > 1:
                above = rows[place - 1]
                all_text = not any(is_number(cell) for cells in full[-5:] for cell in cells)
                if not all_text or is_title(above) or len(above.cells) < width - 1:
                    return place
            break
    for place, row in enumerate(candidates[: len(rows) - 1]):
        if not is_title(row):
            return place
        # A row with little in it is data or a header if its words fit their column.
        if len(row.cells) == width and not any(is_number(cells[0]) for cells in full[-5:]):
            return place
    return 0


def _tops_row_names(top: list[str], body: list[list[str]]) -> bool:
    """R leaves the header one cell short, over a first column of distinct row names."""
    if not body or len(top) != len(body[0]) - 1 or any(map(is_number, top)):
        return False
    first = [row[0].strip() for row in body]
    return (
        any(row[-1].strip() for row in body)
        and len(set(first)) == len(first)
        and not any(is_number(cell) and (number_in(cell) % 1 or "." in cell) for cell in first)
    )


def _names(source: str, given: list[str], reading: Reading, hints: HeaderHints) -> list[str]:
    if reading.names:
        names = list(reading.names)
        if len(names) == len(given) + 1 and hints.droppable in names:
            names.remove(hints.droppable)
        if len(names) != len(given):
            raise KnnError(
                f"--names gives {counted(len(names), 'name')}, but {source} has "
                f"{counted(len(given), 'column')}."
            )
    else:
        taken = set(given)
        names = [
            name or (f"column {place}" if str(place) in taken else str(place))
            for place, name in enumerate(given, 1)
        ]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise KnnError(
            f"{source} has {count} columns named {quoted(name)}; duplicate names are ambiguous. "
            "Rename them, give every name with --names, or add --no-header if that row is data."
        )
    return names
