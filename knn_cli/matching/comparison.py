"""Deciding how each pair of columns is compared, from the cells of the second file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from knn_cli.errors import KnnError, listed, quoted
from knn_cli.features.kinds import kind_of, looks_like_row_numbers
from knn_cli.files.values.columns import ColumnRequest
from knn_cli.files.values.numbers import is_number
from knn_cli.matching.pairing import Pairing, Pairs
from knn_cli.matching.ways import Way, rows_with_odd_dates, way_of_numbers, way_of_text
from knn_cli.plain_data import plain_data
from knn_cli.table.column import Column
from knn_cli.table.table import Table

_DESCRIPTIONS: Mapping[Way, str] = {
    "spelling": "by spelling",
    "digits": "by digits",
    "category": "as equal or not",
    "number": "as numbers",
    "vector": "as numbers",
    "date": "as dates",
    "latitude": "in kilometres",
    "longitude": "in kilometres",
}


@plain_data
class Comparison:
    """How two files' rows are compared. Columns go by their names in the second file."""

    pairing: Pairing
    pairs: Pairs  # The pairing's pairs, without empty columns and identifiers.
    ways: Mapping[str, Way]
    # How the first file's columns are to be read, so that they agree with the second's.
    first_requests: Mapping[str, ColumnRequest]

    @classmethod
    def of(cls, pairing: Pairing, second_table: Table) -> Comparison:
        pairs = _usable_pairs(pairing, second_table)
        ways = _ways_of(pairing, {name: second_table[name] for name in pairs})
        requests = {}
        for name, way in ways.items():
            column = second_table[name]
            # Within one file, the digits of 03/04/1980 can be compared without knowing their order.
            needs_order = column.is_date and column.problem and pairing.first is not pairing.second
            if way not in ("spelling", "digits") or needs_order:
                _check_every_cell(second_table, name)
            if way != "digits" and not column.problem:
                _check_kinds_agree(pairing, name, column)
            requests[pairs[name]] = _first_request(
                pairing, column, way, "spelling" in ways.values()
            )
        return cls(pairing, pairs, ways, pairing.with_first_conditions(requests, second_table))

    def named(self, *ways: Way) -> list[str]:
        """Return the columns that are compared in any of these ways."""
        return [name for name, way in self.ways.items() if way in ways]

    def decides(self, radius: float | None) -> bool:
        """Return whether a score decides which rows match. If not, their distance does."""
        return radius is None and bool(self.named("spelling")) and not self.named("vector")

    def renamed(self, first_table: Table) -> Table:
        """Return the first file's compared columns, under their names in the second file."""
        columns = {name: first_table[first_name] for name, first_name in self.pairs.items()}
        return replace(first_table, columns=columns)

    def description(self) -> str:
        """Return a note that tells the user which columns were compared, and how."""
        names: dict[str, list[str]] = {}
        for name, way in self.ways.items():
            typed = name if name == self.pairs[name] else f"{self.pairs[name]}={name}"
            names.setdefault(_DESCRIPTIONS[way], []).append(typed)
        advice = "" if self.pairing.is_named else " --on chooses the columns."
        return f"Compared {'; '.join(f'{listed(n)} {how}' for how, n in names.items())}.{advice}"


def _usable_pairs(pairing: Pairing, second_table: Table) -> Pairs:
    pairs = dict(pairing.pairs)
    for name in pairing.pairs:
        column = second_table[name]
        kind = kind_of(column, name in pairing.second.unnamed, False)
        is_id = not pairing.is_on_map and (kind == "id" or looks_like_row_numbers(column))
        if kind == "empty" or (is_id and not pairing.is_named and len(pairs) > 1):
            del pairs[name]
    if not pairs or (pairing.is_on_map and len(pairs) < 2):
        raise KnnError(
            f"{pairing.first.name} and {pairing.second.name} have no filled column to be "
            "compared by, identifiers aside. Name some with --on a,b or --on a=b."
        )
    return pairs


def _ways_of(pairing: Pairing, columns: Mapping[str, Column]) -> dict[str, Way]:
    if pairing.is_on_map:
        latitude, longitude = columns
        return {latitude: "latitude", longitude: "longitude"}
    ways: dict[str, Way] = dict.fromkeys(pairing.numeric, "number")
    for name, column in columns.items():
        if column.is_text and not (column.problem or column.is_date):
            ways[name] = way_of_text(
                column, len(columns) == 1, pairing.pairs[name] in pairing.categorical
            )
    has_text = "spelling" in ways.values()
    return {name: ways.get(name) or way_of_numbers(columns[name], has_text) for name in columns}


def _first_request(pairing: Pairing, second: Column, way: Way, has_text: bool) -> ColumnRequest:
    if second.is_date and way != "spelling":
        return ColumnRequest("date", training=second.style, keeps_odd_dates=way == "digits")
    if way in ("spelling", "digits", "category"):
        return ColumnRequest("text", keep_text=True)
    kind: Literal["vector", "number"] = "vector" if way == "vector" else "number"
    # Beside text, a price such as "on request" is no reason to refuse the file.
    odd_is_gap = has_text or second.name in pairing.numeric
    return ColumnRequest(kind, training=second.style, odd_is_gap=odd_is_gap)


def _check_every_cell(table: Table, name: str) -> None:
    column = table[name]
    if column.problem:
        raise KnnError(column.problem)
    if column.is_date and (odd_rows := rows_with_odd_dates(column)).size:
        raise table.error_at(int(odd_rows[0]), name, "is not a date.")


def _check_kinds_agree(pairing: Pairing, name: str, second: Column) -> None:
    """Refuse to compare words with numbers. The first file is judged by its first rows."""
    first = pairing.first.sample(pairing.pairs[name])
    if second.is_text:
        has_numbers = first.numbers is not None and not first.missing.all()
        # A cell such as "12 Broadway" is read as a number with a unit, but may be an address.
        may_be_address = any(map(str.isalpha, first.style.unit or ""))
        differ = has_numbers and not may_be_address and not any(map(is_number, second.values))
    else:
        has_words = first.is_text and bool(first.values) and not any(map(is_number, first.values))
        differ = has_words and second.vectors is None and not first.is_date
    if differ:
        first_kind, second_kind = ("numbers", "words") if second.is_text else ("words", "numbers")
        raise KnnError(
            f"{quoted(first.name)} holds {first_kind} in {pairing.first.name}, but {quoted(name)} "
            f"holds {second_kind} in {pairing.second.name}. Choose other columns with --on."
        )
