"""Notes on what reading did to a file's cells, gathered over any number of batches and threads."""

from collections import defaultdict

import numpy as np

from knn_cli.arrays import Ints
from knn_cli.errors import counted, first_few, listed, quoted
from knn_cli.table.column import Column

_MAX_NAMED = 8


class _CellTally(defaultdict[str, list[tuple[int, str, int]]]):
    """For each column and batch: the line and text of the first counted cell, and the count."""

    def add(self, column: Column, places: Ints, lines: Ints) -> None:
        """Count the cells that hold one of the column's values at `places`."""
        if len(places):
            rows = np.flatnonzero(np.isin(column.text_codes, places)).tolist()
            self[column.name].append((int(lines[rows[0]]), column.text_of(rows[0]), len(rows)))

    def summary(self) -> str:
        by_column = [
            f"{counted(sum(count for _, _, count in batches), 'cell')} of {quoted(name)}, such as "
            f"{quoted(min(batches)[1])}"
            for name, batches in sorted(self.items())
        ]
        return first_few(by_column, _MAX_NAMED, "; ")


class ReadingNotes:
    def __init__(self) -> None:
        self.missing_codes: set[tuple[float, str]] = set()  # Pairs such as (−999, "height").
        self.units: dict[str, str] = {}  # For each column with a unit, a cell that shows it.
        self.durations: dict[str, str] = {}  # For each column of durations, how it was read.
        self.strings: set[str] = set()  # Columns of numbers that are stored as text.
        self.footnoted, self.made_gaps = _CellTally(list), _CellTally(list)

    def about(self, source: str) -> list[str]:
        pairs = sorted(self.missing_codes)
        notes = [
            f"{source}: took {code:g} for a missing value in "
            f"{listed((name for other, name in pairs if other == code), _MAX_NAMED)}, since it "
            "lies far outside the other values; --no-default-na keeps it."
            for code in sorted({code for code, _ in pairs})
        ]
        for how, what in (self.units, "numbers"), (self.durations, "seconds"):
            if named := first_few([f"{quoted(name)} ({how[name]})" for name in how], _MAX_NAMED):
                notes.append(f"{source}: read {named} as {what}; --categorical keeps the text.")
        if self.strings:
            named = listed(sorted(self.strings), _MAX_NAMED)
            notes.append(f"{source} stores {named} as text; --numeric reads the cells as numbers.")
        if self.footnoted:
            notes.append(f"{source}: ignored a footnote mark in {self.footnoted.summary()}.")
        if self.made_gaps:
            notes.append(f"{source}: --numeric treated as missing {self.made_gaps.summary()}.")
        return notes
