"""Telling a column of numbers with some stray words from a column of text with some numbers."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from knn_cli.arrays import Bools, Ints
from knn_cli.files.values import units
from knn_cli.files.values.numbers import is_number
from knn_cli.files.values.styles import fixed_digit_count

# A column is numeric when this share of its filled cells is, or all of them but one.
NUMERIC_SHARE = 0.9
# A column of up to this many grades, such as 0, 1, 2 and 3+, holds categories.
_MAX_GRADES = 20
# In a short column, this many distinct numbers count as many, if they seldom recur.
_MIN_MANY = 8


def is_text(cells: Sequence[str], counts: Ints, numeric: Bools, has_none_label: bool) -> bool:
    """Judge a column by its distinct filled cells, their counts, and which of them are numbers."""
    n_words, n_numbers = int(counts[~numeric].sum()), int(counts[numeric].sum())
    if not n_numbers or are_phones(cells):
        return True
    if fixed_digit_count(cells) and any(cell.startswith("0") for cell in cells):
        return True
    n_distinct = int(np.count_nonzero(numeric))
    has_many = n_distinct > _MAX_GRADES or n_distinct >= max(_MIN_MANY, n_numbers / 2)
    if has_none_label and not has_many:
        return True
    if not n_words:
        return False
    words = list(compress(cells, (~numeric).tolist()))
    if len(cells) <= _MAX_GRADES and all(_is_grade(word, n_words) for word in words):
        # Grades are small whole numbers. Among many measurements, <1 is a value below a limit.
        numbers = set(compress(cells, numeric.tolist()))
        return n_distinct < _MIN_MANY or numbers <= set(map(str, range(_MAX_GRADES + 1)))
    if n_words == 1 or n_numbers >= NUMERIC_SHARE * (n_numbers + n_words):
        return False
    if not has_many or n_numbers <= n_words:
        return True
    # Tickets such as "PC 17609" beside "113803" are mostly numbers, but name things.
    numbered = [word for word in words if any(map(str.isdigit, word))]
    are_varied = len(cells) >= 0.4 * counts.sum() and len(numbered) > len(words) / 2
    return are_varied or sum(word[0].isupper() for word in numbered) > _MAX_GRADES


def are_phones(cells: Sequence[str]) -> bool:
    """Return whether every cell is a plus sign and eight digits or more, as +447700900123 is."""
    return all(cell[:1] == "+" and len(cell) > 8 and cell[1:].isdecimal() for cell in cells)


def _is_grade(cell: str, n_words: int) -> bool:
    """Accept a value such as 3+ or <10, but not #DIV/0!, nor a column's only word "about 40"."""
    is_remark = n_words == 1 and any(map(str.isalpha, cell))
    return any(map(str.isdigit, cell)) and not cell.startswith("#") and not is_remark


def mostly_words(sample: Sequence[str]) -> bool:
    tally = Counter(sample)
    cells, counts = list(tally), list(tally.values())
    # A unit that a quarter of the cells share is enough here, since all rows are judged afterwards.
    bare = units.bare(cells, units.shared_style(cells, counts, is_forced=True)).cells
    return sum(counts) > 10 and sum(compress(counts, map(is_number, bare))) < sum(counts) / 4


def mostly(test: Callable[[str], bool], cells: Sequence[str], share: float = NUMERIC_SHARE) -> bool:
    passed = set(filter(test, set(cells)))
    return bool(passed) and sum(cell in passed for cell in cells) >= share * len(cells)
