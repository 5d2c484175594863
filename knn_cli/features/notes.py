"""Counts of what encoding did to the user's cells, and the notes that report them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from knn_cli.errors import count_in_column, counted, first_few, quoted
from knn_cli.table.column import Column
from knn_cli.wording import NoteOfKind, plain_number

# The notes on any one subject mention at most this many columns.
_MAX_COLUMNS = 6
# A column gets a note if at least this share of the rows lie far outside its training range.
_FAR_SHARE = 0.01
# It also gets one if most of the rows, and more than this many, lie outside the range at all.
_FEW_OUTSIDE = 3


@dataclass
class EncodingNotes:
    """Running totals over any number of batches. The mappings are keyed by column name."""

    filled: Counter[str] = field(default_factory=Counter)  # Gaps that took the training median.
    undated: Counter[str] = field(default_factory=Counter)  # Gaps in a cycle, such as `when.hour`.
    unseen: Counter[str] = field(default_factory=Counter)  # Categories that training did not have.
    # One example of a cell, and the differently spelled value that it counts as.
    respelled: dict[str, tuple[str, str]] = field(default_factory=dict)
    outside: Counter[str] = field(default_factory=Counter)  # Numbers outside the training range.
    # Numbers that lie outside the training range by more than its width.
    far_outside: Counter[str] = field(default_factory=Counter)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # Those training ranges.
    n_rows: int = 0  # How many rows were compared with the ranges.
    unusable: int = 0  # How many rows have no usable feature.
    wordless: Counter[str] = field(default_factory=Counter)  # Texts with no known word.
    alone: int = 0  # How many usable rows have no neighbour that meets the `conditions`.
    conditions: str = ""  # The flags that set them.

    def add(self, other: EncodingNotes) -> None:
        self.filled += other.filled
        self.undated += other.undated
        self.unseen += other.unseen
        self.respelled = other.respelled | self.respelled
        self.outside += other.outside
        self.far_outside += other.far_outside
        self.ranges |= other.ranges
        self.n_rows += other.n_rows
        self.unusable += other.unusable
        self.wordless += other.wordless
        self.alone += other.alone
        self.conditions = self.conditions or other.conditions

    def compare_ranges(self, name: str, queries: Column, training: Column) -> None:
        """Count the queries outside the training range, since they may be in another unit."""
        low, high = training.extremes
        if low < high and (queries.extremes[0] < low or queries.extremes[1] > high):
            beyond = np.maximum(low - queries.floats, queries.floats - high)
            self.outside[name] = int(np.count_nonzero(beyond > 0))
            self.far_outside[name] = int(np.count_nonzero(beyond > high - low))
            self.ranges[name] = low, high

    def about(self, source: str, unusable_rows_note: str | None = None) -> list[str]:
        """Return the notes as sentences about the file `source`.

        Unusable rows are mentioned only if `unusable_rows_note` says what became of them, such as
        "could not be scored".
        """
        notes = self.about_ranges(source)
        by_statement = {
            "Missing numbers were filled with the training median": self.filled,
            "Missing dates count as equally far from every hour, weekday or month": self.undated,
            "Categories that training never saw count as equally far from all others": self.unseen,
            "Texts with no word that training saw do not help to find neighbours": self.wordless,
        }
        for statement, counts in by_statement.items():
            if counts.total():
                notes.append(NoteOfKind(statement, f"{source} ({_by_column(counts)})"))
        for name, (cell, value) in list(self.respelled.items())[:_MAX_COLUMNS]:
            notes.append(
                NoteOfKind(
                    "Different spellings count as one value",
                    f"{quoted(cell)} and {quoted(value)} in {quoted(name)}",
                    "--case-sensitive keeps upper and lower case apart.",
                )
            )
        if self.unusable and unusable_rows_note:
            notes.append(
                f"{source}: {counted(self.unusable, 'row')} with no usable feature "
                f"{unusable_rows_note}."
            )
        if self.alone and unusable_rows_note:
            notes.append(
                f"{source}: {counted(self.alone, 'row')} {unusable_rows_note}: no training row "
                f"meets {self.conditions}, or a cell needed for that is missing."
            )
        return notes

    def about_ranges(self, source: str) -> list[str]:
        """Return a note for each column in which many numbers lie outside the training range."""
        notes: list[str] = []
        for name, (low, high) in sorted(self.ranges.items()):
            n_far, n_outside = self.far_outside[name], self.outside[name]
            if n_far and n_far >= _FAR_SHARE * self.n_rows:
                count, place = n_far, "far outside"
            elif n_outside > max(self.n_rows / 2, _FEW_OUTSIDE):
                count, place = n_outside, "outside"
            else:
                continue
            detail = (
                f"in {count:,} of {counted(self.n_rows, 'row')} of {source}, {quoted(name)} is "
                f"{place} {plain_number(low, 6)} to {plain_number(high, 6)}"
            )
            statement, advice = "Numbers lie outside their training range", "Is the unit the same?"
            notes.append(NoteOfKind(statement, detail, advice))
        return notes[:_MAX_COLUMNS]


def _by_column(counts: Counter[str]) -> str:
    items = [count_in_column(name, count) for name, count in counts.most_common() if count]
    return first_few(items, _MAX_COLUMNS)
