"""What encoding did to the user's cells, counted over any number of batches."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from knn_cli.errors import count_in, counted, first_few, quoted
from knn_cli.table.column import Column

_MAX_COLUMNS = 6
# A column is named if this share of the rows is far outside its training range, or if most of the
# rows, and more than a few, are outside it at all.
_FAR_SHARE, _FEW_OUTSIDE = 0.01, 3


@dataclass
class EncodingNotes:
    filled: Counter[str] = field(default_factory=Counter)  # Missing numbers, by column.
    undated: Counter[str] = field(default_factory=Counter)  # Missing dates, by cycle.
    unseen: Counter[str] = field(default_factory=Counter)  # Unknown category values, by column.
    respelled: dict[str, tuple[str, str]] = field(default_factory=dict)  # One example a column.
    # Numbers outside the training range, and those more than its width outside, by column.
    outside: Counter[str] = field(default_factory=Counter)
    far_outside: Counter[str] = field(default_factory=Counter)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    n_rows: int = 0  # Those that were compared with the ranges.
    unusable: int = 0
    wordless: Counter[str] = field(default_factory=Counter)  # Texts with no known word, by column.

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

    def compare_ranges(self, name: str, queries: Column, training: Column) -> None:
        """Count the numbers outside the training range, which may be in another unit."""
        low, high = training.extremes
        if low < high and (queries.extremes[0] < low or queries.extremes[1] > high):
            beyond = np.maximum(low - queries.floats, queries.floats - high)
            self.outside[name] = int(np.count_nonzero(beyond > 0))
            self.far_outside[name] = int(np.count_nonzero(beyond > high - low))
            self.ranges[name] = low, high

    def about(self, source: str, unusable_rows_note: str | None = None) -> list[str]:
        """The notes as sentences. Unusable rows are mentioned only if their fate is given."""
        notes = self.about_ranges(source)
        if +self.filled:
            notes.append(
                f"{source}: filled {counted(self.filled.total(), 'missing number')} with the "
                f"training median ({_by_column(self.filled)})."
            )
        if +self.undated:
            notes.append(
                f"{source}: took each missing date as equally far from all the others on a cycle "
                f"({_by_column(self.undated)})."
            )
        if +self.unseen:
            notes.append(
                f"{source}: {counted(self.unseen.total(), 'cell')} held a value unseen in "
                f"training, taken as equally far from all ({_by_column(self.unseen)})."
            )
        for name, (cell, value) in list(self.respelled.items())[:_MAX_COLUMNS]:
            notes.append(
                f"{source}: in {quoted(name)}, spellings such as {quoted(cell)} and "
                f"{quoted(value)} count as one value; --case-sensitive keeps cases apart."
            )
        for name, count in sorted((+self.wordless).items())[:_MAX_COLUMNS]:
            notes.append(
                f"{source}: {counted(count, 'row')} had no known word in {quoted(name)}, which "
                "then shows nothing about which rows are near."
            )
        if self.unusable and unusable_rows_note:
            notes.append(
                f"{source}: {counted(self.unusable, 'row')} with no usable feature "
                f"{unusable_rows_note}."
            )
        return notes

    def about_ranges(self, source: str) -> list[str]:
        notes = []
        for name, (low, high) in sorted(self.ranges.items()):
            n_far, n_outside = self.far_outside[name], self.outside[name]
            if n_far and n_far >= _FAR_SHARE * self.n_rows:
                count, place = n_far, "far outside"
            elif n_outside > max(self.n_rows / 2, _FEW_OUTSIDE):
                count, place = n_outside, "outside"
            else:
                continue
            notes.append(
                f"{source}: in {count:,} of {counted(self.n_rows, 'row')}, {quoted(name)} is "
                f"{place} its training range, {low:.6g} to {high:.6g}. Is it in another unit?"
            )
        return notes[:_MAX_COLUMNS]


def _by_column(counts: Counter[str]) -> str:
    return first_few([count_in(*pair) for pair in (+counts).most_common()], _MAX_COLUMNS)
