"""Headers of several rows: ids such as Q1 above names, and Qualtrics or SurveyMonkey exports."""

import re
from collections import Counter

from knn_cli.files.layout.header import holds_values, is_value
from knn_cli.files.reader import HeaderHints
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.table.names import folded

# SurveyMonkey writes one of these under a question that has one column.
_PLACEHOLDERS = ("Response", "Open-Ended Response")
_QUALTRICS = re.compile(r"""\{["']ImportId["']""")
_COLUMN_ID = re.compile(r"[A-Za-z]{1,3}[_.]?\d[\d_.]*")  # Such as X1 or Q12_3.
# A second header row needs this score. A word above numbers adds 2, and one above categories 1.
_EVIDENCE_NEEDED = 3
_MIN_ROWS_OF_CATEGORIES = 10


def is_above_header(upper: list[str], header: list[str]) -> bool:
    """Return whether a sparse row is part of the header below it, rather than a title."""
    filled = [cell.strip() for cell in header if cell.strip()]
    is_unclear = len(set(filled)) < len(filled) or any(cell in _PLACEHOLDERS for cell in filled)
    is_title = upper[0].rstrip().endswith(":")  # As in "Updated on:".
    is_as_wide = len(upper) == len(header) and sum(bool(c.strip()) for c in upper) > 1
    return is_unclear and is_as_wide and not is_title


def count_header_rows(rows: list[list[str]], tokens: MissingTokens, hints: HeaderHints) -> int:
    """Return how many of these rows of equal width make the header, given that the first does."""
    for place, row in enumerate(rows[1:3], 2):
        if _QUALTRICS.match(row[0]):
            return place
    if len(rows) < 3:
        return 1
    top, second = ([cell.strip() for cell in row] for row in rows[:2])
    expected = set(map(folded, second)).intersection(hints.names).difference(hints.values)
    is_expected = bool(expected.difference(map(folded, top)))
    has_ids = 2 * sum(bool(_COLUMN_ID.fullmatch(cell)) for cell in top) >= sum(map(bool, top))
    has_placeholder = any(cell in _PLACEHOLDERS for cell in second)
    # Without one of these signs, a row of words could just as well be units, or a mistake.
    if not (is_expected or has_placeholder or has_ids or not all(top[1:])):
        return 1
    columns = [[cell.strip() for cell in column] for column in zip(*rows[2:])]
    if has_placeholder:
        return 1 if any(c in _PLACEHOLDERS and c in col for c, col in zip(second, columns)) else 2
    evidence, has_firm_evidence = 2 if is_expected else 0, is_expected
    for place, (cell, column) in enumerate(zip(second, columns)):
        if tokens.is_gap(cell):
            continue
        if is_value(cell) or cell in column:
            return 1
        if holds_values(column, tokens):
            evidence, has_firm_evidence = evidence + 2, True
        elif len(column) >= max(_MIN_ROWS_OF_CATEGORIES, 4 * len(set(column))):
            evidence += 1
        elif place:
            evidence += not top[place]  # The column would otherwise have no name.
    return 2 if has_firm_evidence and evidence >= _EVIDENCE_NEEDED else 1


def merged_names(rows: list[list[str]], hints: HeaderHints) -> list[str]:
    """Return one name for each column, preferring a header cell that the user's command names."""
    upper, *others = ([cell.strip() for cell in row] for row in rows)
    if not others or _QUALTRICS.match(others[0][0]):
        return upper
    lower = ["" if cell in _PLACEHOLDERS else cell for cell in others[0]]
    n_upper, n_lower = (sum(folded(c) in hints.names for c in row) for row in (upper, lower))
    # Of Qualtrics' three rows, the second holds each question's whole text, which is a poor name.
    prefers_upper = n_upper > n_lower or (len(rows) == 3 and n_upper == n_lower)
    counts = Counter(upper + lower)
    names, group = [], ""
    for place, (above, below) in enumerate(zip(upper, lower)):
        group = above or group  # A heading that spans columns is written only in the first.
        is_group = counts[above] > 1 or upper[place + 1 : place + 2] == [""]
        choices = [above, below] if prefers_upper and not is_group else [below, above]
        expected = [c for c in choices if folded(c) in hints.names and counts[c] == 1]
        name = next(filter(None, [*expected, *choices]), "")
        is_shared = name == below != above and counts[below] > 1
        names.append(f"{group} - {below}" if is_shared and group and below else name)
    return names
