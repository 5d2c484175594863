"""What reading did to a file's cells, counted over any number of batches and threads."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import counted, first_few, listed, quoted
from knn_cli.table.column import Column

_MAX_NAMED = 8

# By column, and for each batch: the first such cell's line, its text, and how many there were.
_Found = dict[str, list[tuple[int, str, int]]]


@dataclass
class ReadingNotes:
    missing_codes: set[tuple[float, str]] = field(default_factory=set)  # Each with its column.
    units: dict[str, str] = field(default_factory=dict)  # A cell that shows each column's unit.
    durations: dict[str, str] = field(default_factory=dict)  # How each column was read.
    strings: set[str] = field(default_factory=set)  # Columns of numbers that are stored as text.
    footnoted: _Found = field(default_factory=lambda: defaultdict(list))
    odd: _Found = field(default_factory=lambda: defaultdict(list))

    def count(self, found: _Found, column: Column, places: Ints, lines: Ints) -> None:
        """Count the cells that hold any of these of the column's values."""
        if len(places):
            rows = np.flatnonzero(np.isin(column.text_codes, places)).tolist()
            found[column.name].append((int(lines[rows[0]]), column.text_of(rows[0]), len(rows)))

    def about(self, source: str) -> list[str]:
        met = sorted(self.missing_codes)
        notes = [
            f"{source}: took {code:g} for a missing value in "
            f"{listed((name for each, name in met if each == code), _MAX_NAMED)}, since it lies "
            "far outside the other values; --no-default-na keeps it."
            for code in sorted({code for code, _ in met})
        ]
        for how, what in (self.units, "numbers"), (self.durations, "seconds"):
            if named := first_few([f"{quoted(n)} ({how[n]})" for n in how], _MAX_NAMED):
                notes.append(f"{source}: read {named} as {what}; --categorical keeps the text.")
        if self.strings:
            named = listed(sorted(self.strings), _MAX_NAMED)
            notes.append(f"{source} stores {named} as text; --numeric reads the cells as numbers.")
        if self.footnoted:
            notes.append(f"{source}: read past a footnote's mark in {_counted(self.footnoted)}.")
        if self.odd:
            notes.append(f"{source}: --numeric made gaps of {_counted(self.odd)}.")
        return notes


def _counted(found: _Found) -> str:
    by_column = [
        f"{counted(sum(count for _, _, count in batches), 'cell')} of {quoted(name)}, such as "
        f"{quoted(min(batches)[1])}"
        for name, batches in sorted(found.items())
    ]
    return first_few(by_column, _MAX_NAMED, "; ")
