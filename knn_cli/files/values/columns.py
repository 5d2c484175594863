"""A column's cells to its meaning: numbers, dates, vectors or text, and what is missing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np

from knn_cli.arrays import Floats, Ints
from knn_cli.files.values import complaints, dates, durations, styles, units, vectors
from knn_cli.files.values.notes import ReadingNotes
from knn_cli.files.values.numbers import MissingTokens, plain_numbers, read_numbers, usual_unit
from knn_cli.files.values.numbers_or_text import is_text, mostly, mostly_words
from knn_cli.files.values.styles import FileStyles
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells
from knn_cli.table.column import MISSING, Column, Style
from knn_cli.table.stored import CLOCK_TYPES, DATE_TYPES, NUMBER_TYPES, TEXT_TYPES, Stored
from knn_cli.table.table import about_cell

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
    def is_free(self) -> bool:
        """Whether the cells decide what the column is."""
        return self.kind in ("any", "measure", "target")

    def vector_length(self, cells: Sequence[str]) -> int:
        """Given some of a column's filled cells. It is 0 if the column is not vectors."""
        if self.kind not in ("any", "measure", "vector"):
            return 0
        return vectors.usual_length(cells) if self.training is None else self.training.length


@dataclass
class Interpreter:
    """Reads one file's columns.

    A column whose style is settled is read in that style, in batches of any size. Any other must be
    given whole, since all its rows are evidence of its kind and style.
    """

    source: str
    missing_tokens: MissingTokens
    styles: FileStyles
    advice: Mapping[int, str]  # For a line that may be part of the header, what to do.
    met: ReadingNotes = field(default_factory=ReadingNotes)

    def of_numbers(self, name: str, numbers: Floats) -> Column:
        """A column whose cells were all plain numbers, or all vectors."""
        if numbers.ndim == 2:
            return Column(name, vectors=numbers, style=Style(length=numbers.shape[1]))
        style = self.styles.settled.get(name) or Style(self.styles.known_mark, "")
        column = self._without_codes(Column(name, numbers, style=style))
        if style.mark is None and name not in self.styles.settled and not column.is_whole:
            return column.styled(mark=".")
        return column

    def of_cells(self, name: str, cells: Cells, request: ColumnRequest, lines: Ints) -> Column:
        if (column := self._without_text(name, cells, request)) is not None:
            return column
        cells = cells.distinct()
        column, kind = self._as_text(name, cells, request), cells.stored_type
        if request.kind == "text" and request.keep_text and not column.style.stored_as:
            passed_on = self.styles.for_output(name, column.values, self.missing_tokens)
            return column.styled(mark=passed_on.mark, unit=passed_on.unit)
        is_free = request.is_free
        if request.kind in ("text", "flag") or (is_free and kind == "category"):
            return column
        glanced = self._glance(column)
        if length := request.vector_length(glanced):
            return self._as_vectors(column, length, request, lines)
        if request.kind == "date" or (is_free and self._are_dates(column, glanced, request, kind)):
            column = replace(column, is_date=True)
            is_measured = request.kind in ("measure", "date")
            return self._as_dates(column, request, lines, cells) if is_measured else column
        if is_free and kind == "text" and glanced and plain_numbers(column.values, ".") is not None:
            self.met.strings.add(name)
            return column
        clock = request.training.clock if request.training else ""
        if request.training is None and mostly(durations.is_duration, glanced):
            clock = durations.clock_of(column.values)
        if is_free and not clock and mostly_words(glanced):
            return column
        known = _stored_numbers(column, cells, CLOCK_TYPES if clock else NUMBER_TYPES)
        return self._as_numbers(column, request, lines, known, clock)

    def _without_text(self, name: str, cells: Cells, request: ColumnRequest) -> Column | None:
        """Stored times and ISO dates need no judging, which for a million of them is slow."""
        values, gaps = cells.values, self.missing_tokens.reading.na
        if request.keep_text or any(":" in gap or dates.is_date(gap) for gap in gaps):
            return None
        empty = Column(name, style=self.styles.settled.get(name, Style()))
        if not isinstance(values, Stored) or values.type == "text":
            is_wanted = request.kind in ("measure", "date") and any(values[:_GLANCE])
            days = dates.iso_days(values) if is_wanted else None
            return None if days is None else self._with_days(empty, days, None, cells.codes)
        if values.is_text.any():
            return None
        if values.type in DATE_TYPES and request.kind in ("measure", "date"):
            zones = None if values.zones is None else values.zones / 86400
            return self._with_days(empty, values.numbers / 86400, zones, cells.codes)
        if values.type not in CLOCK_TYPES or request.kind in ("text", "date"):
            return None
        longest = durations.duration_text(float(np.nanmax(values.numbers, initial=0)))
        style = request.training or Style(unit="s", clock=durations.clock_of([longest]))
        if style.clock:
            self.met.durations[name] = f"a stored {values.type}"
            return Column(name, values.numbers.take(cells.codes), style=style)
        return None

    def _as_vectors(
        self, column: Column, length: int, request: ColumnRequest, lines: Ints
    ) -> Column:
        column, cells = column.styled(length=length), column.values
        read, unread = vectors.read_with_gaps(cells, length, self.missing_tokens)
        if found := complaints.about_vectors(cells, unread, length, request.training is not None):
            return self._with_problem(column, np.arange(len(cells)), lines, found)
        return replace(column, vectors=read.take(column.text_codes, axis=0))

    def _as_text(self, name: str, cells: Cells, request: ColumnRequest) -> Column:
        distinct, tokens = Cells.of(list(map(str.strip, cells.values))), self.missing_tokens
        values, moved, words = distinct.values, distinct.codes, tokens.words
        stored_as, is_category = cells.stored_type, cells.stored_type == "category"
        if is_category:  # The file has its own way to store a gap.
            words = frozenset(["", *(gap.strip().lower() for gap in tokens.reading.na)])
        style = self.styles.settled.get(name) or Style(
            na_is_value=("NA" in values and is_category)
            or styles.are_region_codes(value for value in values if value.lower() not in words),
            stored_as=stored_as if stored_as in (*TEXT_TYPES, *CLOCK_TYPES) else "",
        )
        column = Column(name, style=style, declared="category" if is_category else "")
        # Numbered classes are read as text, but write their gaps as numbers do.
        was_numbers = request.training is not None and request.training.unit is not None
        if request.kind == "flag" or (request.kind == "text" and was_numbers):
            codes = {f"{code:g}" for code in style.missing_codes}
            filled = [not (tokens.among_numbers(value) or value in codes) for value in values]
        elif words.isdisjoint(map(str.lower, values)):
            return replace(column, codes=moved[cells.codes], values=values)
        else:
            kept = "NA" if style.na_is_value and "NA" not in tokens.reading.na else None
            filled = [value.lower() not in words or value == kept for value in values]
        moved = np.where(filled, np.cumsum(filled, dtype=np.int32) - 1, MISSING).take(moved)
        return replace(column, codes=moved[cells.codes], values=list(compress(values, filled)))

    def _filled_among_numbers(self, column: Column) -> tuple[Ints, list[str]]:
        """The places of the values that are not a way of writing "missing", and those values."""
        filled = self.missing_tokens.are_filled(column.values)
        return np.flatnonzero(filled), list(compress(column.values, filled))

    def _as_numbers(
        self, column: Column, request: ColumnRequest, lines: Ints, known: Floats, clock: str
    ) -> Column:
        """`known` has the number of each of the column's values that was stored as one."""
        (places, typed), name = self._filled_among_numbers(column), column.name
        counts, is_known = column.counts[places], request.kind == "number"
        shared = request.training or units.shared_style(typed, counts.tolist(), request.odd_is_gap)
        if clock:
            shared = replace(shared, unit="s", clock=clock)
            seconds = [durations.seconds_in(cell, clock) for cell in column.values]
            known = np.where(np.isnan(known), seconds, known)
        elif shared.unit:
            has_number = [not units.is_unit_alone(cell, shared.unit) for cell in typed]
            places, counts = places[has_number], counts[has_number]
            typed = list(compress(typed, has_number))
        bare, is_written = units.bare(typed, shared), np.isnan(known[places])
        if (style := self.styles.settled.get(name)) is None:
            written = list(compress(bare.cells, is_written))
            style = self.styles.number_style(name, written, shared)
            style = replace(style, unit=shared.unit or usual_unit(written or bare.cells))
        read = read_numbers(bare.cells, style.mark)
        if self.styles.assumes_point and read.ambiguous.any():
            read = replace(read, ambiguous=read.ambiguous & ["," in cell for cell in bare.cells])
        if clock and request.training is None:  # A bare 17 might be minutes as well as seconds.
            read = replace(read, numeric=read.values == 0)
        values = np.where(is_written, read.values, known[places])
        numeric, ambiguous = read.numeric | ~is_written, read.ambiguous & is_written
        read = replace(read, values=values, numeric=numeric, ambiguous=ambiguous)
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
        if clock and not is_query:
            self.met.durations[name] = clock if typed[0].count(":") == 1 else "h:mm:ss"
        elif bare.example and not is_query:
            self.met.units[name] = bare.example
        column = replace(column, numbers=numbers.take(column.text_codes), style=style)
        column = self._without_codes(column)
        return replace(column, codes=np.where(column.missing, MISSING, column.text_codes))

    def _without_codes(self, column: Column) -> Column:
        """Numbers that mean missing become NaN: those given to --na, and far-off ones like −999."""
        column = column.without(self.missing_tokens.numbers)
        if self.missing_tokens.reading.no_default_na:
            return column
        may_hold_codes = column.extremes[0] <= max(styles.MISSING_CODES)
        if column.name not in self.styles.settled:
            others = column.without(styles.MISSING_CODES) if may_hold_codes else column
            column = column.styled(missing_codes=styles.far_missing_codes(*others.extremes))
        if not may_hold_codes:
            return column
        met = [code for code in column.style.missing_codes if code in column.floats]
        self.met.missing_codes.update((code, column.name) for code in met)
        return column.without(met)

    def _are_dates(
        self, column: Column, glanced: Sequence[str], request: ColumnRequest, stored_type: str
    ) -> bool:
        if stored_type in DATE_TYPES or mostly(dates.is_date, glanced):
            return True
        if request.training is not None:
            return request.training.has_short_dates
        if request.kind == "target" or stored_type in NUMBER_TYPES or not glanced:
            return False
        is_short = dates.spelled_out(glanced[0]) != glanced[0]
        return is_short and dates.are_short_dates(self._filled_among_numbers(column)[1])

    def _as_dates(
        self, column: Column, request: ColumnRequest, lines: Ints, cells: Cells
    ) -> Column:
        places, typed = self._filled_among_numbers(column)
        has_short = not all(map(dates.is_date, typed[:_GLANCE]))
        typed = list(map(dates.spelled_out, typed)) if has_short else typed
        if (style := self.styles.settled.get(column.name)) is None:
            style = self.styles.date_style(column.name, typed, request.training)
            style = replace(style, has_short_dates=has_short)
        days, zones = np.full((2, len(column.values) + 1), np.nan)
        days[places], zones[places], ambiguous = dates.read_dates(typed, style)
        known = _stored_numbers(column, cells, DATE_TYPES) / 86400
        days[:-1] = np.where(np.isnan(known), days[:-1], known)
        is_query, unread = request.training is not None, np.isnan(days[places])
        if found := complaints.about_dates(typed, unread, ambiguous, style, is_query):
            return self._with_problem(column, places, lines, found)
        own_zones = np.nan_to_num(zones) if zones[places].any() else None
        return self._with_days(replace(column, style=style), days, own_zones, column.text_codes)

    def _with_days(self, column: Column, days: Floats, zones: Floats | None, codes: Ints) -> Column:
        own_zones = None if zones is None else zones.take(codes)
        column = replace(column, numbers=days.take(codes), zones=own_zones, is_date=True)
        if column.name in self.styles.settled or column.missing.all():
            return column
        # Another file's two-digit years are then read as the years that are nearest to these.
        return column.styled(first_year=1970 + round(sum(column.extremes) / 2 / 365.25) - 50)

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
        if lines[row] in self.advice:
            complaint = f"{complaint.partition('. ')[0]}. {self.advice[lines[row]]}"
        elif row == 0 and complaint.startswith("is not a number"):
            complaint += " If this row holds the names, --skip-rows passes over those above it."
        problem = about_cell(self.source, lines[row], column.name, column.text_of(row), complaint)
        return replace(column, problem=problem, problem_line=int(lines[row]))

    def _glance(self, column: Column) -> list[str]:
        """The filled cells of rows from all through the column."""
        codes = column.text_codes[~column.missing] if column.missing.any() else column.text_codes
        cells = [column.values[code] for code in codes[:: len(codes) // _GLANCE + 1].tolist()]
        missing_tokens = set(filter(self.missing_tokens.among_numbers, set(cells)))
        return [cell for cell in cells if cell not in missing_tokens]


def _stored_numbers(column: Column, cells: Cells, types: Collection[str]) -> Floats:
    """For each of the column's values: its number if it is stored as one of these types, or NaN."""
    numbers = np.full(len(column.values) + 1, np.nan)
    if isinstance(cells.values, Stored) and cells.values.type in types:
        np.fmax.at(numbers, column.text_codes, cells.values.numbers.take(cells.codes))
    return numbers[:-1]
