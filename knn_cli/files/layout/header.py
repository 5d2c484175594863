"""Working out whether a row names the columns. A *value* here is a number, date or duration."""

from collections.abc import Sequence
from itertools import islice, pairwise

from knn_cli.files.reader import HeaderHints
from knn_cli.files.values.dates import is_date
from knn_cli.files.values.durations import is_duration
from knn_cli.files.values.numbers import MissingTokens, is_number, parse_number
from knn_cli.files.values.numbers_or_text import mostly
from knn_cli.table.names import folded

# This many columns at each end of the table, and this many rows, are enough evidence.
_END_COLUMNS = 20
_MAX_ROWS = 30


def is_header(
    top: list[str], below: list[list[str]], tokens: MissingTokens, hints: HeaderHints
) -> bool:
    """Return whether `top` names the columns of the rows `below`, which all have its width."""
    top = [cell.strip() for cell in top]
    expected = set(map(folded, top)).intersection(hints.names).difference(hints.values)
    if expected:  # A repeat of the header further down must not make it look like data.
        below = [row for row in below if [cell.strip() for cell in row] != top]
    if any(number in top and int(number) > len(top) for number in hints.numbers):
        return True
    if len(top) > 2 * _END_COLUMNS:
        top, *below = (row[:_END_COLUMNS] + row[-_END_COLUMNS:] for row in [top, *below])
    columns = [[row[place].strip() for row in below] for place in range(len(top))]

    numeric = [holds_values(column, tokens) for column in columns]
    over_numbers = [c for c, n in zip(top, numeric) if n and not tokens.is_gap(c)]
    over_text = [(c, column) for c, column, n in zip(top, columns, numeric) if not n and c]
    n_recurring = sum(c in column or folded(c) in hints.values for c, column in over_text)
    words = [cell for cell in over_numbers if not is_value(cell)]
    # A date above a column of numbers names a period, so it counts as a word.
    words += [c for c, rest in zip(top, columns) if is_date(c) and mostly(is_number, rest, 0.5)]

    if words:  # Words above numbers make a header, except one stray word in a row like the rest.
        is_like_data = len(over_numbers) > 2 and (n_recurring or "." in "".join(over_numbers))
        return len(words) > 1 or not is_like_data or bool(expected)
    if any(not is_number(name) for name in expected) and n_recurring <= len(over_text) / 2:
        return True
    if not below:
        return not n_recurring and not any(map(is_value, top))
    if not any(numeric):
        return n_recurring < len(over_text) / 2 and not any(map(is_number, top))
    if len(expected) == len(hints.names) > 1:
        return True
    has_labels = any(len(set(column)) <= len(column) / 4 for _, column in over_text)
    return not n_recurring and _numbers_are_names(top, columns, has_labels)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_duration(cell)


def holds_values(column: Sequence[str], tokens: MissingTokens) -> bool:
    filled = [cell for cell in column[:_MAX_ROWS] if not tokens.is_gap(cell)]
    return sum(map(is_value, filled)) > len(filled) / 2


def _numbers_are_names(top: list[str], columns: list[list[str]], has_labels: bool) -> bool:
    """Recognise pandas' names 0, 1, 2; years; and rising wavelengths beside a column of labels."""
    numbers = [cell for cell in top if is_number(cell)]
    counts_up = all(cell == str(n) for n, cell in enumerate(numbers[:_END_COLUMNS]))
    if counts_up and len(numbers) == len(top) == 2:
        return not all(cell in column for cell, column in zip(top, columns))
    under_numbers = (column for cell, column in zip(top, columns) if is_number(cell))
    below = list(islice(zip(*under_numbers), _MAX_ROWS))
    if _is_run_of_years(numbers) and not any(map(_is_run_of_years, below)):
        return True
    if len(numbers) < 3:
        return False
    # Rising numbers are no sign of a header if those of the next row rise too.
    return counts_up or (has_labels and _rise(numbers) and not _rise(below[0]))


def _rise(cells: Sequence[str]) -> bool:
    return all(a < b for a, b in pairwise(map(parse_number, cells)))


def _is_run_of_years(cells: Sequence[str]) -> bool:
    if not all(len(c) == 4 and c.isdecimal() and 1800 <= int(c) <= 2100 for c in cells):
        return False
    steps = [int(b) - int(a) for a, b in pairwise(cells)]
    return bool(steps) and (all(0 < s <= 10 for s in steps) or all(-10 <= s < 0 for s in steps))
