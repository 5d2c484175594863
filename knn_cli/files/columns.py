"""A column's cells to its meaning: numbers, dates, vectors or text, and what is missing."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.files import complaints, styles, units, vectors
from knn_cli.files.cells import Cells
from knn_cli.files.dates import are_iso, is_date, read_dates
from knn_cli.files.notes import ReadingNotes
from knn_cli.files.numbers import MissingTokens, is_number, read_numbers
from knn_cli.files.numbers_or_text import NUMERIC_SHARE, is_text
from knn_cli.files.styles import Evidence, FileMarks
from knn_cli.plain_data import plain_data
from knn_cli.table import MISSING, Column, Style, about_cell

# Distinct cells looked at to rule out numbers or dates without reading them all.
_GLANCE = 200


@plain_data
class ColumnRequest:
    """How a column is to be read."""

    # "any" takes what the cells are; "measure" is the same but counts dates in days, and "target"
    # the same but keeps None as a label. The others know the kind: a cell that is not a "number",
    # "date" or "vector" is then a problem, and a "flag" may be 0/1 or a word.
    kind: Literal["any", "measure", "target", "number", "date", "vector", "flag", "text"] = "any"
    keep_text: bool = False  # Keep the cells as typed even if they are plain numbers.
    training: Style | None = None  # How the training file wrote it, if this is another file.
    odd_is_gap: bool = False  # As --numeric asks: a cell that is not a number is then no problem.

    @property
    def takes_vectors(self) -> bool:
        return self.kind in ("any", "measure", "vector")


@dataclass
class Interpreter:
    """Reads one file's columns.

    A column that is in `settled` is read in that style, in batches of any size. Any other must be
    given whole, since all its rows are evidence of its kind and style.
    """

    source: str
    missing_tokens: MissingTokens
    marks: FileMarks
    first_cells: Mapping[str, Sequence[str]]  # The filled cells of each column's first rows.
    stored: Collection[str] = ()  # Columns of stored numbers, whose text always has a point.
    settled: dict[str, Style] = field(default_factory=dict)
    met: ReadingNotes = field(default_factory=ReadingNotes)

    @property
    def notes(self) -> list[str]:
        return self.met.about(self.source)

    def evidence(self, name: str, request: ColumnRequest, later: Sequence[str] = ()) -> Evidence:
        cells = self.first_cells[name], later
        if request.kind == "number" and request.training is not None:
            first, later = (units.bare(each, request.training).cells for each in cells)
            return Evidence(first, later, request.training)
        return Evidence(*cells, request.training)

    def settle(self, name: str, request: ColumnRequest, later: Sequence[str] = ()) -> None:
        """Fix the style of a column whose kind is known, before any of it is read."""
        evidence = self.evidence(name, request, later)
        if request.kind == "number":
            self.settled[name] = styles.number_style(evidence, self._marks_for(name))
        elif request.kind == "date":
            self.settled[name] = styles.date_style(evidence)
        else:
            self.settled[name] = request.training or Style()

    def takes_iso_dates(self, name: str, request: ColumnRequest) -> bool:
        """Whether the column's days are all that is wanted, and its first cells are ISO dates."""
        if request.kind not in ("measure", "date") or request.keep_text:
            return False
        cells, gaps = self.first_cells[name], self.missing_tokens.reading.na
        return bool(cells) and are_iso(cells) and not any(map(is_date, gaps))

    def of_days(self, name: str, days: Floats) -> Column:
        return Column(name, days, is_date=True, style=self.settled.get(name, Style()))

    def of_numbers(self, name: str, numbers: Floats) -> Column:
        """A column whose cells were all plain numbers, or all vectors."""
        if numbers.ndim == 2:
            return Column(name, vectors=numbers, style=Style(length=numbers.shape[1]))
        style = self.settled.get(name) or Style(self.marks.given or self.marks.proven, "")
        column = self._without_codes(Column(name, numbers, style=style))
        if style.mark is None and name not in self.settled and not column.is_whole:
            return column.styled(mark=".")
        return column

    def of_cells(self, name: str, cells: Cells, request: ColumnRequest, lines: Ints) -> Column:
        # Numbered classes are read as text, but write their gaps as numbers do.
        was_numbers = request.training is not None and request.training.unit is not None
        is_numbered = request.kind == "flag" or (request.kind == "text" and was_numbers)
        column = self._as_text(name, cells, among_numbers=is_numbered)
        if request.kind in ("text", "flag"):
            return column
        if request.takes_vectors and (length := self.vector_length(request, self._glance(column))):
            return self._as_vectors(column, length, request, lines)
        if request.kind != "number" and (request.kind == "date" or self._mostly_dates(column)):
            column = replace(column, is_date=True)
            return (
                column
                if request.kind in ("any", "target")
                else self._as_dates(column, request, lines)
            )
        if request.kind != "number" and self._mostly_words(column):
            return column
        return self._as_numbers(column, request, lines)

    def vector_length(self, request: ColumnRequest, cells: Sequence[str]) -> int:
        """Given some of a column's filled cells. It is 0 if the column is not vectors."""
        if not request.takes_vectors:
            return 0
        return vectors.usual_length(cells) if request.training is None else request.training.length

    def quick_vectors(self, cells: Cells, length: int) -> Floats | None:
        """A batch's cells as vectors, so that their text need not be kept; None if one is bad."""
        read = vectors.read_vectors([*cells.values, ""], length)
        unread = compress(cells.values, np.isnan(read[:-1, 0]))
        if not all(map(self._is_missing_vector, unread)):
            return None
        return read.take(cells.codes, axis=0)

    def _marks_for(self, name: str) -> FileMarks:
        return replace(self.marks, given=".") if name in self.stored else self.marks

    def _is_missing_vector(self, cell: str) -> bool:
        return cell.strip() == "[]" or self.missing_tokens.among_numbers(cell)

    def _as_vectors(
        self, column: Column, length: int, request: ColumnRequest, lines: Ints
    ) -> Column:
        column, cells = column.styled(length=length), column.values
        read = vectors.read_vectors([*cells, ""], length)
        unread = np.isnan(read[:-1, 0])
        unread[unread] = [not self._is_missing_vector(cell) for cell in compress(cells, unread)]
        if found := complaints.about_vectors(cells, unread, length, request.training is not None):
            return self._with_problem(column, np.arange(len(cells)), lines, found)
        return replace(column, vectors=read.take(column.text_codes, axis=0))

    def _as_text(self, name: str, cells: Cells, among_numbers: bool) -> Column:
        distinct = Cells.of(list(map(str.strip, cells.values)))
        values, moved, words = distinct.values, distinct.codes, self.missing_tokens.words
        style = self.settled.get(name) or Style(
            na_is_value=styles.are_two_letter_codes(v for v in values if v.lower() not in words)
        )
        if among_numbers:
            codes = {f"{code:g}" for code in style.missing_codes}
            filled = [not (self.missing_tokens.among_numbers(v) or v in codes) for v in values]
        elif words.isdisjoint(map(str.lower, values)):
            return Column(name, None, moved[cells.codes], values, style=style)
        else:
            kept = (
                "NA" if style.na_is_value and "NA" not in self.missing_tokens.reading.na else None
            )
            filled = [value.lower() not in words or value == kept for value in values]
        moved = np.where(filled, np.cumsum(filled, dtype=np.int32) - 1, MISSING).take(moved)
        values = list(compress(values, filled))
        return Column(name, None, moved[cells.codes], values, style=style)

    def _filled_among_numbers(self, column: Column) -> tuple[Ints, list[str]]:
        """The places of the values that are not a way of writing "missing", and those values."""
        filled = self.missing_tokens.are_filled(column.values)
        return np.flatnonzero(filled), list(compress(column.values, filled))

    def _as_numbers(self, column: Column, request: ColumnRequest, lines: Ints) -> Column:
        (places, typed), name = self._filled_among_numbers(column), column.name
        counts, is_known = column.counts[places], request.kind == "number"
        shared = request.training or units.shared_style(typed, counts.tolist(), request.odd_is_gap)
        bare = units.bare(typed, shared)
        style = self.settled.get(name) or self._number_style(name, bare.cells, shared)
        read = read_numbers(bare.cells, style.mark)
        if self.marks.assumes_point and read.ambiguous.any():
            read = replace(read, ambiguous=read.ambiguous & ["," in cell for cell in bare.cells])
        if not (is_known or shared.unit) and column.values:
            has_none_label = request.kind == "target" and "none" in map(str.lower, column.values)
            if is_text(bare.cells, counts, read.numeric, has_none_label):
                return column
        is_query, numbers = request.training is not None, np.full(len(column.values) + 1, np.nan)
        numbers[places] = read.values
        found = complaints.about_numbers(name, bare.cells, read, style, is_query, is_known)
        if found and request.odd_is_gap and complaints.AMBIGUOUS_MARK not in found:
            odd = places[np.logical_or.reduce(list(found.values()))]
            numbers[odd] = np.nan
            self.met.count(self.met.odd, column, odd, lines)
        elif found:
            if request.odd_is_gap:
                found = {complaints.AMBIGUOUS_MARK: read.ambiguous}
            return self._with_problem(column, places, lines, found)
        self.met.count(self.met.footnoted, column, places[list(bare.footnoted)], lines)
        if bare.example and not is_query:
            self.met.units[name] = bare.example
        column = replace(column, numbers=numbers.take(column.text_codes), style=style)
        column = self._without_codes(column)
        return replace(column, codes=np.where(column.missing, MISSING, column.text_codes))

    def _number_style(self, name: str, cells: Sequence[str], shared: Style) -> Style:
        """Of a training file's column, whose cells are without the unit that they share."""
        first = units.bare(self.first_cells[name], shared).cells
        style = styles.number_style(Evidence(first, cells), self._marks_for(name))
        return replace(
            style, unit=shared.unit or style.unit, has_multipliers=shared.has_multipliers
        )

    def _without_codes(self, column: Column) -> Column:
        """Numbers that mean missing become NaN: those given to --na, and far-off ones like −999."""
        column = column.without(self.missing_tokens.numbers)
        if self.missing_tokens.reading.no_default_na:
            return column
        may_hold_codes = column.extremes[0] <= max(styles.MISSING_CODES)
        if column.name not in self.settled:
            others = column.without(styles.MISSING_CODES) if may_hold_codes else column
            column = column.styled(missing_codes=styles.far_missing_codes(*others.extremes))
        if not may_hold_codes:
            return column
        met = [code for code in column.style.missing_codes if code in column.floats]
        self.met.missing_codes.update((code, column.name) for code in met)
        return column.without(met)

    def _as_dates(self, column: Column, request: ColumnRequest, lines: Ints) -> Column:
        places, cells = self._filled_among_numbers(column)
        style = self.settled.get(column.name) or styles.date_style(
            self.evidence(column.name, request, cells)
        )
        days, ambiguous = read_dates(cells, style.date_order)
        is_query = request.training is not None
        if found := complaints.about_dates(cells, np.isnan(days), ambiguous, style, is_query):
            return self._with_problem(column, places, lines, found)
        numbers = np.full(len(column.values) + 1, np.nan)
        numbers[places] = days
        return replace(column, numbers=numbers.take(column.text_codes), style=style)

    def _with_problem(
        self, column: Column, places: Ints, lines: Ints, made: complaints.Complaints
    ) -> Column:
        """Complain of the first bad row. Each mask covers the column's values at `places`."""
        found = np.full(len(column.values) + 1, -1)
        for number, bad in reversed(list(enumerate(made.values()))):
            found[places[bad]] = number
        by_row = found.take(column.text_codes)
        row = int((by_row >= 0).argmax())
        complaint = list(made)[by_row[row]]
        if row == 0 and complaint.startswith("is not a number"):
            complaint += " If this row holds the names, --skip-rows passes over those above it."
        problem = about_cell(self.source, lines[row], column.name, column.text_of(row), complaint)
        return replace(column, problem=problem, problem_line=int(lines[row]))

    def _glance(self, column: Column) -> list[str]:
        """The filled cells of rows from all through the column."""
        codes = column.text_codes[~column.missing] if column.missing.any() else column.text_codes
        cells = [column.values[code] for code in codes[:: len(codes) // _GLANCE + 1].tolist()]
        missing_tokens = set(filter(self.missing_tokens.among_numbers, set(cells)))
        return [cell for cell in cells if cell not in missing_tokens]

    def _mostly_words(self, column: Column) -> bool:
        glanced = Counter(self._glance(column))
        cells, counts = list(glanced), list(glanced.values())
        # Any unit that a quarter of them share will do, since all the rows are judged afterwards.
        bare = units.bare(cells, units.shared_style(cells, counts, is_forced=True)).cells
        return sum(counts) > 10 and sum(compress(counts, map(is_number, bare))) < sum(counts) / 4

    def _mostly_dates(self, column: Column) -> bool:
        cells = self._glance(column)
        dates = set(filter(is_date, set(cells)))
        return bool(dates) and sum(cell in dates for cell in cells) >= NUMERIC_SHARE * len(cells)
