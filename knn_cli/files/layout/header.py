"""Working out whether a row names the columns."""

from collections.abc import Sequence
from itertools import islice, pairwise

from knn_cli.files.reader import HeaderHints
from knn_cli.files.values.dates import is_date
from knn_cli.files.values.durations import is_duration
from knn_cli.files.values.numbers import MissingTokens, is_number, number_in
from knn_cli.files.values.numbers_or_text import mostly
from knn_cli.table.names import folded

# The evidence of this many columns, over this many rows, is plenty.
_COLUMNS = 40
_ROWS = 30


def is_header(
    top: list[str], below: list[list[str]], missing_tokens: MissingTokens, hints: HeaderHints
) -> bool:
    """Whether `top` names the columns of the rows `below`, all being of its width."""
    top = [cell.strip() for cell in top]
    named = set(map(folded, top)).intersection(hints.names).difference(hints.values)
    if named:  # A header that is repeated further down is no evidence against itself.
        below = [row for row in below if [cell.strip() for cell in row] != top]
    if any(number in top and int(number) > len(top) for number in hints.numbers):
        return True
    if len(top) > _COLUMNS:
        top, *below = (row[: _COLUMNS // 2] + row[-_COLUMNS // 2 :] for row in [top, *below])
    columns = [[row[place].strip() for row in below] for place in range(len(top))]

    numeric = [holds_values(column, missing_tokens) for column in columns]
    over_numbers = [c for c, n in zip(top, numeric) if n and not missing_tokens.among_numbers(c)]
    over_text = [(c, column) for c, column, n in zip(top, columns, numeric) if not n and c]
    recurring = sum(c in column or folded(c) in hints.values for c, column in over_text)
    words = [cell for cell in over_numbers if not is_value(cell)]
    # Dates over numbers name periods, as words would.
    words += [c for c, rest in zip(top, columns) if is_date(c) and mostly(is_number, rest, 0.5)]

    if words:  # Unless it is one stray word, in a row that is otherwise like those below.
        alike = len(over_numbers) > 2 and (recurring or any("." in c for c in over_numbers))
        return len(words) > 1 or not alike or bool(named)
    if any(not is_number(name) for name in named) and recurring <= len(over_text) / 2:
        return True
    if not below:
        return not recurring and not any(map(is_value, top))
    if not any(numeric):
        return recurring < len(over_text) / 2 and not any(map(is_number, top))
    if len(named) == len(hints.names) > 1:
        return True
    return not recurring and _numbers_name_columns(top, columns, over_text)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_duration(cell)


def holds_values(column: list[str], missing_tokens: MissingTokens) -> bool:
    filled = [cell for cell in column[:_ROWS] if not missing_tokens.among_numbers(cell)]
    return sum(map(is_value, filled)) > len(filled) / 2


def _is_year(cell: str) -> bool:
    return cell.isdecimal() and len(cell) == 4 and 1800 <= int(cell) <= 2100


def _are_years_over_other_numbers(top: list[str], columns: list[list[str]]) -> bool:
    """Whether the row's numbers are all years, in order, and the rows below are not like that."""

    def run_of_years(row: Sequence[str]) -> bool:
        cells = [cell for cell, name in zip(row, top) if is_number(name)]
        if len(cells) < 2 or not all(map(_is_year, cells)):
            return False
        steps = [int(b) - int(a) for a, b in pairwise(cells)]
        return all(0 < step <= 10 for step in steps) or all(-10 <= step < 0 for step in steps)

    return run_of_years(top) and not any(map(run_of_years, islice(zip(*columns), _ROWS)))


def _numbers_name_columns(
    top: list[str], columns: list[list[str]], over_text: list[tuple[str, list[str]]]
) -> bool:
    """Names such as pandas' 0, 1, 2, or rising years or wavelengths beside a label's name."""
    numbers = [cell for cell in top if is_number(cell)]
    counts_up = numbers[: _COLUMNS // 2] == [str(n) for n in range(len(numbers))][: _COLUMNS // 2]
    if counts_up and len(numbers) == len(top) == 2:
        return not all(cell in column for cell, column in zip(top, columns))
    if _are_years_over_other_numbers(top, columns):
        return True
    if len(numbers) < 3:
        return False
    rising = all(a < b for a, b in pairwise(map(number_in, numbers)))
    labels = any(len(set(column)) <= len(column) / 4 for _, column in over_text)
    if not (counts_up or (rising and labels)):
        return False
    # The first row of a table in which every row rises is no header.
    below = [number_in(column[0]) for cell, column in zip(top, columns) if is_number(cell)]
    return counts_up or not all(a < b for a, b in pairwise(below))
