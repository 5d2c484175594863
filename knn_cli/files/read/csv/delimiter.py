"""Working out what separates a file's cells."""

import re
from collections.abc import Collection

from knn_cli.files.layout.header import is_value
from knn_cli.files.layout.table_layout import usual_width
from knn_cli.files.read.csv.records import SPACES, records_in
from knn_cli.files.values.numbers import is_number
from knn_cli.table.names import folded

# If several fit equally well, the earliest wins. A comma is last, as it is often part of a cell.
_CANDIDATES = ("\t", ";", "|", ",")
_DECIMAL_COMMA = re.compile(rb"\s*[-+]?[\d.]+(,\d+)?\s*")


def find_delimiter(lines: list[bytes], known_names: Collection[str]) -> str:
    """Return the delimiter that most consistently splits the lines into several cells."""
    filled = [line for line in lines if line.strip()]
    text = b"".join(filled)
    if _is_lone_decimal_column(filled):
        return ";"
    if not filled or folded(filled[0].decode()).strip('"') in known_names:
        return ","  # The file has only one column.

    def rows_by(delimiter: str) -> list[list[str]]:
        return [cells for _, _, cells in records_in(filled, delimiter)]

    rows = {d: rows_by(d) for d in _CANDIDATES if d.encode() in text}
    fits = {d: fit for d in rows if (fit := usual_width(rows[d]))[0] > 1}
    best = max(fits, key=lambda delimiter: fits[delimiter][1], default=None)
    if best is None:
        # Title lines may outnumber the rows of a short table.
        if late := [d for d in rows if all(len(cells) > 1 for cells in rows[d][-2:])]:
            return late[0]
        spaced = rows_by(SPACES)
        is_named = any(folded(name) in known_names for name in spaced[0])
        has_known_names = is_named and usual_width(spaced)[1] == 1
        return SPACES if has_known_names or _is_spaced_table(filled, spaced) else ","
    if best in "\t," and _holds_spaced_numbers(rows[best], best):
        width, share = usual_width(rows_by(SPACES))
        if share >= fits[best][1] and width > (fits[best][0] if best == "\t" else 1):
            return SPACES
    return best


def _is_spaced_table(lines: list[bytes], rows: list[list[str]]) -> bool:
    """Return whether spaces make columns, and are not just in names, addresses, phones or dates."""
    width, share = usual_width(rows)
    last = lines[-1].decode().strip()
    if width < 2 or share <= 0.5 or len(rows[0]) < 2 or last[0] in "[+(" or is_value(last):
        return False
    columns = zip(*(cells for cells in rows[1:] or rows if len(cells) == width))
    n_numeric = sum(
        2 * sum(is_number(cell) and not re.match(r"0\d", cell) for cell in column) > len(column)
        for column in columns
    )
    is_laid_out = all(re.search(rb'\S(  |" | ")', line.strip()) for line in lines)
    has_names = len(rows[0]) == width and 10 * share >= 9
    has_decimals = re.search(r"\d[.,]\d", last) is not None
    return is_laid_out or n_numeric >= (1 if has_names or has_decimals else min(width, 3))


def _is_lone_decimal_column(filled: list[bytes]) -> bool:
    """Return whether the file is one name above numbers with decimal commas, such as 1,5."""
    return (
        any(b"," in line for line in filled)
        and b"," not in filled[0]
        and all(b"," not in line or _DECIMAL_COMMA.fullmatch(line) for line in filled)
        and sum(bool(_DECIMAL_COMMA.fullmatch(line)) for line in filled) >= len(filled) / 2
    )


def _holds_spaced_numbers(rows: list[list[str]], delimiter: str) -> bool:
    """Return whether a cell holds several numbers, which suggests that spaces separate cells."""
    if delimiter == "," and any(not re.match(r"\d", cell) for cell in rows[-1][1:]):
        return False
    return any(
        len(words := cell.split()) > 1 and sum(map(is_number, words)) > 1 and not is_number(cell)
        for cell in rows[-1]
        if not cell.startswith("[")  # A vector has several numbers anyway.
    )
