"""Headers of several rows: codes above names, and the exports of Qualtrics and SurveyMonkey."""

import re
from collections import Counter
from collections.abc import Sequence

from knn_cli.files.layout.header import holds_values, is_value
from knn_cli.files.reader import HeaderHints
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.table.names import folded

# What SurveyMonkey writes under a question that has one column.
_PLACEHOLDERS = ("Response", "Open-Ended Response")
_QUALTRICS = re.compile(r"""\{["']ImportId["']""")
_CODE = re.compile(r"[A-Za-z]{1,3}[_.]?\d[\d_.]*")
# A word over numbers counts twice as much as a new word over a few categories.
_EVIDENCE_NEEDED = 3
_MIN_ROWS_OF_CATEGORIES = 10


def is_above_header(upper: list[str], header: list[str]) -> bool:
    """Whether a sparse row is part of the header below it, and no title."""
    filled = [cell.strip() for cell in header if cell.strip()]
    needs_more = len(set(filled)) < len(filled) or any(cell in _PLACEHOLDERS for cell in filled)
    is_title = upper[0].rstrip().endswith(":")  # As in "Updated on:".
    is_as_wide = len(upper) == len(header) and sum(bool(c.strip()) for c in upper) > 1
    return needs_more and is_as_wide and not is_title


def count_header_rows(
    rows: list[list[str]], missing_tokens: MissingTokens, hints: HeaderHints
) -> int:
    """The first of these rows, which are all of one width, is known to be a header."""
    for place, row in enumerate(rows[1:3], 2):
        if _QUALTRICS.match(row[0]):
            return place
    if len(rows) < 3:
        return 1
    top, second = ([cell.strip() for cell in row] for row in rows[:2])
    typed = {folded(cell) for cell in second}.intersection(hints.names).difference(hints.values)
    is_typed = bool(typed.difference(map(folded, top)))
    has_placeholder = any(cell in _PLACEHOLDERS for cell in second)
    # Without one of these signs, a row of words may as well be units, or a mistake.
    if not (is_typed or has_placeholder or _are_codes(top) or not all(top[1:])):
        return 1
    columns = [[cell.strip() for cell in column] for column in zip(*rows[2:])]
    if has_placeholder:
        return 1 if any(c in _PLACEHOLDERS and c in col for c, col in zip(second, columns)) else 2
    evidence, has_firm_evidence = 2 if is_typed else 0, is_typed
    for place, (cell, column) in enumerate(zip(second, columns)):
        if missing_tokens.among_numbers(cell):
            continue
        if is_value(cell) or cell in column:
            return 1
        if holds_values(column, missing_tokens):
            evidence, has_firm_evidence = evidence + 2, True
        elif len(column) >= max(_MIN_ROWS_OF_CATEGORIES, 4 * len(set(column))):
            evidence += 1
        elif place:
            evidence += not top[place]  # The column would otherwise have no name.
    return 2 if has_firm_evidence and evidence >= _EVIDENCE_NEEDED else 1


def merged_names(rows: list[list[str]], hints: HeaderHints) -> list[str]:
    """One name a column. Where the user typed a cell of either row, that is the name."""
    upper, lower = ([cell.strip() for cell in row] for row in (rows[0], rows[:2][-1]))
    if len(rows) == 1 or _QUALTRICS.match(lower[0]):
        return upper
    lower = ["" if cell in _PLACEHOLDERS else cell for cell in lower]
    n_typed = [sum(folded(cell) in hints.names for cell in row) for row in (upper, lower)]
    # Qualtrics' second row is the whole text of each question.
    prefers_upper = n_typed[0] > n_typed[1] or (len(rows) == 3 and n_typed[0] == n_typed[1])
    counts = Counter(upper + lower)
    names, group = [], ""
    for place, (above, below) in enumerate(zip(upper, lower)):
        group = above or group  # A cell over several columns is written in the first of them.
        is_group = counts[above] > 1 or upper[place + 1 : place + 2] == [""]
        choices = [above, below] if prefers_upper and not is_group else [below, above]
        typed = [c for c in choices if folded(c) in hints.names and counts[c] == 1]
        name = next(filter(None, [*typed, *choices]), "")
        is_shared = name == below != above and counts[below] > 1
        names.append(f"{group} - {below}" if is_shared and group and below else name)
    return names


def _are_codes(cells: Sequence[str]) -> bool:
    """Such as X1 or Q12_3, in half of the cells."""
    filled = list(filter(None, cells))
    return 2 * sum(_CODE.fullmatch(cell) is not None for cell in filled) >= len(filled)
