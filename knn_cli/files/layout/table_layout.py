"""Where the table is among a file's first rows, and what its columns are called."""

import re
import shlex
from collections import Counter
from itertools import compress, takewhile
from typing import NamedTuple

from knn_cli.errors import KnnError, counted
from knn_cli.files.layout.header import holds_values, is_header, is_value
from knn_cli.files.layout.header_rows import count_header_rows, is_above_header, merged_names
from knn_cli.files.layout.skipped_rows import SkippedRows, is_remark
from knn_cli.files.reader import HeaderHints
from knn_cli.files.values.numbers import MissingTokens, is_number, number_in
from knn_cli.options import Reading
from knn_cli.plain_data import plain_data

MAX_COLUMNS = 100_000

_MAX_TITLE_ROWS = 100
_DASHES = re.compile(r"\s*:?[-=][-=+]*:?\s*")
# A separator at the end of this share of the rows is a habit of whatever wrote them.
_HABIT_SHARE = 0.1


class Row(NamedTuple):
    start: int  # Its first line, from 0.
    end: int  # The line after its last.
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


@plain_data
class Layout:
    header: list[str]  # Each column's name, which is empty if the file gives none.
    titles: list[Row]
    header_rows: list[Row]
    underline: Row | None  # A row of dashes under the header, as database clients print.
    has_row_names: bool  # Whether the header is one cell short, as R writes it.
    spare: int  # Empty, nameless columns after the last real one.
    allows_trailing: bool  # Whether a row may end in further empty cells.
    first_line: int  # That of the first row of data.
    sample: list[list[str]]  # The cells of the first well-formed rows.
    wordy_rows: list[Row]  # First rows of data that have words where the others have numbers.

    @property
    def above_table(self) -> list[Row]:
        return [*self.titles, *self.header_rows, *filter(None, [self.underline])]

    def skipped_rows(self, source: str, reading: Reading) -> SkippedRows:
        above = [row.cells for row in self.above_table]
        return SkippedRows(source, len(self.header), above, self.sample, reading)

    def advice(self, first_line: int) -> dict[int, str]:
        """What to do about each line that may be more of the header, such as a row of units."""
        if not (rows := self.wordy_rows):
            return {}
        names = shlex.quote(",".join(f'"{n}"' if "," in n else n for n in self.header))
        skip_all = f"--skip-rows {first_line + rows[-1].end - 1} --names {names}"
        return {
            first_line + row.start: f"This row seems to be part of the header. To skip it, add "
            f"{skip_all}; if it holds the names, add --skip-rows {first_line + row.start - 1}."
            for row in rows
        }

    def notes(self, source: str, reading: Reading) -> list[str]:
        notes = []
        if self.titles:
            skipped = counted(len(self.titles), "title line")
            notes.append(f"Skipped {skipped} above the table in {source}.")
        if len(self.header_rows) > 1:
            notes.append(
                f"{source} has {len(self.header_rows)} header rows; a flag can name a column by "
                "any of them."
            )
        was_guessed = self.header_rows and reading.header is None and not reading.names
        if was_guessed and all(map(is_number, self.header)):
            notes.append(
                f"Took the first row of {source} as its header; if it is data, add --no-header."
            )
        if self.underline:
            notes.append(f"Skipped the row of dashes under the header of {source}.")
        return notes


def usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells (the first of equals, one aside), and its share of the rows."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width > 1), default=0)
    return width, widths[width] / max(len(rows), 1)


def find_layout(source: str, rows: list[Row], reading: Reading, hints: HeaderHints) -> Layout:
    if not (rows := [row for row in rows if row.filled]):
        raise KnnError(f"{source} is empty.")
    while len(rows) > 1 and len(rows[-1].filled) == 1 and is_remark(rows[-1].cells[0]):
        rows.pop()  # It is judged with the other rows later, but must not shape the table.
    missing_tokens, start = MissingTokens(reading), 0
    if reading.skip_rows is None:
        start = _first_row(rows, missing_tokens, hints, reading.header)
        if start and is_above_header(rows[start - 1].cells, rows[start].cells):
            start -= 1
    top, rest = rows[start], rows[start + 1 :]
    underline = None
    may_skip = reading.header is not False and not reading.all_rows
    if rest and may_skip and _is_underline(rest[0], top, rest[1:], missing_tokens):
        underline = rest.pop(0)

    body_width = usual_width([row.cells for row in rest])[0] or len(top.cells)
    body = [row.cells for row in rest if len(row.cells) == body_width]
    has_row_names = reading.header is not False and _tops_row_names(top.cells, body)
    cells = ["", *top.cells] if has_row_names else top.cells
    below = [_padded(row, len(cells)) for row in body]
    has_header = reading.header
    if has_header is None:
        is_marked = has_row_names or bool(underline)
        has_header = is_marked or is_header(cells, below, missing_tokens, hints)

    width = len(cells)
    if has_header or width not in hints.widths:
        while width > 1 and not any(row[width - 1].strip() for row in [cells, *below]):
            width -= 1
    spare = max(len(cells) - width, 0)
    if not any(cell.strip() for row in body for cell in row[width:]) and width < body_width:
        spare = max(spare, body_width - width)

    def fits(row: Row) -> bool:
        return len(row.cells) >= width and not "".join(row.cells[width:]).strip()

    header_rows, given = [], [""] * width
    if has_header:
        stack = [cells[:width], *(_padded(row.cells, width) for row in rest if row.cells != cells)]
        may_be_several = may_skip and not underline
        n_header_rows = count_header_rows(stack, missing_tokens, hints) if may_be_several else 1
        header_rows = [top, *[row for row in rest if row.cells != cells][: n_header_rows - 1]]
        given = merged_names(stack[:n_header_rows], hints)
    repeats = [row.cells for row in header_rows]
    data = [r for r in ([top, *rest]) if fits(r) and r.cells not in repeats]
    numeric = [holds_values(list(c), missing_tokens) for c in zip(*(r.cells[:width] for r in data))]

    def is_wordy(row: Row) -> bool:
        cells = missing_tokens.filled(list(compress(row.cells, numeric)))
        return len(cells) >= min(max(sum(numeric), 1), 2) and not any(map(is_value, cells))

    return Layout(
        given,
        rows[:start],
        header_rows,
        underline,
        has_row_names,
        spare,
        _allows_trailing([row.cells for row in data], width, spare),
        (underline or header_rows[-1]).end if has_header else top.start,
        [row.cells[:width] for row in data],
        list(takewhile(is_wordy, data)) if has_header and all(given) else [],
    )


def _padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _allows_trailing(rows: list[list[str]], width: int, spare: int) -> bool:
    """Where the last column has gaps, a rare extra cell may come from an unquoted separator."""
    n_longer = sum(len(row) > width + spare for row in rows)
    is_habit = n_longer >= max(2, _HABIT_SHARE * len(rows))
    return is_habit or all(row[width - 1].strip() for row in rows)


def _is_underline(row: Row, top: Row, below: list[Row], missing_tokens: MissingTokens) -> bool:
    """Dashes in every cell, under a row with no number. Lone dashes may be data, such as signs."""
    if is_number(top.filled[0]) or not all(map(_DASHES.fullmatch, row.filled)):
        return False
    if all(len(cell.strip()) > 2 for cell in row.filled):
        return True
    columns = [list(map(str.strip, column)) for column in zip(*(each.cells for each in below))]
    recurs = any(cell.strip() in column for cell, column in zip(row.cells, columns))
    has_numbers = any(holds_values(column, missing_tokens) for column in columns)
    return len(row.filled) == len(top.filled) > 1 and has_numbers and not recurs


def _first_row(
    rows: list[Row], missing_tokens: MissingTokens, hints: HeaderHints, has_header: bool | None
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

    def is_title(row: Row) -> bool:
        """Words that fill little of the table's width, or a comment."""
        if row.cells[0].startswith("#") and len(row.cells) != width:
            return True
        if row.cells[0].rstrip().endswith(":") and len(row.filled) < n_used:  # As in "Year:,2024".
            return True
        padded = len(row.cells) >= width
        few = len(row.filled) == 1 < n_used or (len(row.filled) <= n_used / 2 and not padded)
        return few and bool(row.cells[0].strip()) and not is_number(row.cells[0])

    candidates = rows[:_MAX_TITLE_ROWS]
    has_numbers = any(is_number(cell) for cells in full[-5:] for cell in cells)
    for place, row in enumerate(candidates):
        # Rows with gaps, then an empty line, then a full header: the first rows were titles.
        stands_apart = place > 0 and row.start > rows[place - 1].end and len(row.filled) >= n_used
        if stands_apart and has_header is not False and heads_table(place) and has_numbers:
            return place
        if len(row.filled) >= n_used:
            break
    # The first row that is mostly full starts the table, if it looks like a header.
    for place, row in enumerate(candidates):
        if len(row.cells) == width and len(row.filled) > n_used / 2 and not is_title(row):
            if has_header is not False and place and heads_table(place) and width > 1:
                above = rows[place - 1]
                if has_numbers or is_title(above) or len(above.cells) < width - 1:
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
