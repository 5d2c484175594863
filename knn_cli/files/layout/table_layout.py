"""Finding where the table is among a file's first rows, and what its columns are called."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from knn_cli.errors import KnnError, counted
from knn_cli.files.layout.header import holds_values, is_header, is_value
from knn_cli.files.layout.header_rows import count_header_rows, is_above_header, merged_names
from knn_cli.files.layout.skipped_rows import SkippedRows, is_remark
from knn_cli.files.reader import HeaderHints
from knn_cli.files.values.numbers import MissingTokens, is_number, parse_number
from knn_cli.options import Reading
from knn_cli.plain_data import plain_data

MAX_COLUMNS = 100_000

_MAX_TITLE_ROWS = 100
_DASHES = re.compile(r"\s*:?[-=][-=+]*:?\s*")
# If this share of the rows end in a separator, the program that wrote them does so by habit.
_HABIT_SHARE = 0.1


class Row(NamedTuple):
    start: int  # The row's first line, counted from 0.
    end: int  # The line after its last.
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    def fits(self, width: int) -> bool:
        return len(self.cells) >= width and not "".join(self.cells[width:]).strip()


@plain_data
class Layout:
    header: list[str]  # Each column's name, which is empty if the file gives none.
    titles: list[Row]
    header_rows: list[Row]
    underline: Row | None  # A row of dashes under the header, as database clients print.
    has_row_names: bool  # Whether the header is one cell short, as R writes it.
    spare: int  # How many empty, nameless columns follow the last real one.
    allows_trailing: bool  # Whether a row may end in further empty cells.
    first_line: int  # The line on which the data starts, counted from 0.
    sample: list[list[str]]  # The cells of the first well-formed rows.
    wordy_rows: list[Row]  # First rows of data that have words where the others have numbers.

    @property
    def above_table(self) -> list[Row]:
        return [*self.titles, *self.header_rows, *filter(None, [self.underline])]

    def skipped_rows(self, source: str, reading: Reading) -> SkippedRows:
        above = [row.cells for row in self.above_table]
        return SkippedRows(source, len(self.header), above, self.sample, reading)

    def advice(self, first_line: int) -> dict[int, str]:
        """Return advice for each line that may be part of the header, such as a row of units."""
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
    """Return the commonest width and its share of rows. A tie goes to the first width above 1."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width > 1), default=0)
    return width, widths[width] / max(len(rows), 1)


def find_layout(source: str, rows: list[Row], reading: Reading, hints: HeaderHints) -> Layout:
    if not (rows := [row for row in rows if row.filled]):
        raise KnnError(f"{source} is empty.")
    while len(rows) > 1 and len(rows[-1].filled) == 1 and is_remark(rows[-1].cells[0]):
        rows.pop()  # `SkippedRows` judges a last remark later. It must not shape the table.
    tokens = MissingTokens(reading)
    start = _table_start(rows, tokens, hints) if reading.skip_rows is None else 0
    if start and is_above_header(rows[start - 1].cells, rows[start].cells):
        start -= 1
    top, *rest = rows[start:]
    may_skip = reading.header is not False and not reading.all_rows
    underline = rest.pop(0) if may_skip and rest and _is_underlined(top, rest, tokens) else None

    body_width = usual_width([row.cells for row in rest])[0]
    body = [row.cells for row in rest if len(row.cells) == body_width]
    has_row_names = reading.header is not False and _tops_row_names(top.cells, body)
    cells = ["", *top.cells] if has_row_names else top.cells
    below = [_padded(row, len(cells)) for row in body]
    if (has_header := reading.header) is None:
        has_header = has_row_names or bool(underline) or is_header(cells, below, tokens, hints)

    width = len(cells)
    if has_header or width not in hints.widths:
        while width > 1 and not any(row[width - 1].strip() for row in [cells, *below]):
            width -= 1
    overflows = any(cell.strip() for row in body for cell in row[width:])
    spare = (len(cells) if overflows else max(len(cells), body_width)) - width

    header_rows, names = [], [""] * width
    if has_header:
        others = [row for row in rest if row.cells != cells]
        stack = [cells[:width], *(_padded(row.cells, width) for row in others)]
        count = count_header_rows(stack, tokens, hints) if may_skip and not underline else 1
        header_rows, names = [top, *others][:count], merged_names(stack[:count], hints)
    header_cells = [row.cells for row in header_rows]
    data = [row for row in [top, *rest] if row.fits(width) and row.cells not in header_cells]
    return Layout(
        header=names,
        titles=rows[:start],
        header_rows=header_rows,
        underline=underline,
        has_row_names=has_row_names,
        spare=spare,
        allows_trailing=_allows_trailing([row.cells for row in data], width, spare),
        first_line=(underline or header_rows[-1]).end if has_header else top.start,
        sample=[row.cells[:width] for row in data],
        wordy_rows=list(_wordy_rows(data, width, tokens)) if all(names) else [],
    )


def _wordy_rows(data: list[Row], width: int, tokens: MissingTokens) -> Iterator[Row]:
    numeric = [holds_values(column, tokens) for column in zip(*(r.cells[:width] for r in data))]
    min_words = 2 if sum(numeric) > 1 else 1
    for row in data:
        cells = tokens.filled(list(compress(row.cells, numeric)))
        if len(cells) < min_words or any(map(is_value, cells)):
            return
        yield row


def _padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _allows_trailing(rows: list[list[str]], width: int, spare: int) -> bool:
    """Allow extra empty cells, unless an unquoted separator may have pushed a last gap out."""
    n_longer = sum(len(row) > width + spare for row in rows)
    is_habit = n_longer >= max(2, _HABIT_SHARE * len(rows))
    return is_habit or all(row[width - 1].strip() for row in rows)


def _is_underlined(top: Row, rest: list[Row], tokens: MissingTokens) -> bool:
    """Return whether dashes underline `top`. One or two dashes in a cell may be data instead."""
    dashes, *below = rest
    if is_number(top.filled[0]) or not all(map(_DASHES.fullmatch, dashes.filled)):
        return False
    if all(len(cell.strip()) > 2 for cell in dashes.filled):
        return True
    columns = [list(map(str.strip, column)) for column in zip(*(row.cells for row in below))]
    recurs = any(cell.strip() in column for cell, column in zip(dashes.cells, columns))
    has_numbers = any(holds_values(column, tokens) for column in columns)
    return len(dashes.filled) == len(top.filled) > 1 and has_numbers and not recurs


def _table_start(rows: list[Row], tokens: MissingTokens, hints: HeaderHints) -> int:
    """Return how many rows are titles. A row is a title only if it cannot be damaged data."""
    width = usual_width([row.cells for row in rows[len(rows) // 2 :]])[0]
    full = [row.cells for row in rows if len(row.cells) == width]
    n_used = sum(any(cell.strip() for cell in column) for column in zip(*full[:40]))

    def heads_table(place: int) -> bool:
        cells = rows[place].cells
        body = [row.cells for row in rows[place + 1 :] if len(row.cells) == width]
        if len(cells) == width - 1:
            cells = ["", *cells] if _tops_row_names(cells, body) else [*cells, ""]
        may_be_header = tokens.reading.header is not False and len(cells) == width
        return may_be_header and is_header(cells, body, tokens, hints)

    def is_title(row: Row) -> bool:
        """Recognise a comment, or words that fill little of the table's width."""
        first, n_filled = row.cells[0], len(row.filled)
        if first.startswith("#") and len(row.cells) != width:
            return True
        if first.rstrip().endswith(":") and n_filled < n_used:  # As in "Year:,2024".
            return True
        is_sparse = n_filled == 1 < n_used or (n_filled <= n_used / 2 and len(row.cells) < width)
        return is_sparse and bool(first.strip()) and not is_number(first)

    candidates = rows[:_MAX_TITLE_ROWS]
    has_numbers = any(is_number(cell) for cells in full[-5:] for cell in cells)
    # The first full row starts the table if it follows an empty line and looks like a header.
    place = next((n for n, row in enumerate(candidates) if len(row.filled) >= n_used), 0)
    if place and rows[place].start > rows[place - 1].end and has_numbers and heads_table(place):
        return place
    # Failing that, the first row that is mostly full starts the table if it looks like a header.
    dense = (n for n, row in enumerate(candidates) if len(row.filled) > n_used / 2)
    place = next((n for n in dense if len(rows[n].cells) == width and not is_title(rows[n])), 0)
    if place and width > 1 and heads_table(place):
        above = rows[place - 1]
        if has_numbers or is_title(above) or len(above.cells) < width - 1:
            return place
    # A sparse row of the table's width is data or a header if the first column holds words.
    starts_with_words = not any(is_number(cells[0]) for cells in full[-5:])
    for place, row in enumerate(candidates[: len(rows) - 1]):
        if not is_title(row) or (len(row.cells) == width and starts_with_words):
            return place
    return 0


def _tops_row_names(top: list[str], body: list[list[str]]) -> bool:
    """Recognise R's header, which is one cell short above a first column of distinct row names."""
    if not body or len(top) != len(body[0]) - 1 or any(map(is_number, top)):
        return False
    first = [row[0].strip() for row in body]
    return (
        any(row[-1].strip() for row in body)
        and len(set(first)) == len(first)
        and not any(is_number(cell) and (parse_number(cell) % 1 or "." in cell) for cell in first)
    )
