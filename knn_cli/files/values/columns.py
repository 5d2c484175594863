"""Reading a column's cells as numbers, dates, vectors or text, and finding its gaps."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal

import numpy as np

from knn_cli.arrays import Bools, Floats, Ints
from knn_cli.files.values import complaints, dates, durations, styles, units, vectors
from knn_cli.files.values.notes import ReadingNotes
from knn_cli.files.values.numbers import MissingTokens, plain_numbers, read_numbers, usual_unit
from knn_cli.files.values.numbers_or_text import is_text, mostly, mostly_words
from knn_cli.files.values.styles import FileStyles
from knn_cli.plain_data import plain_data
from knn_cli.table.cells import Cells
from knn_cli.table.column import MISSING, Column, Style
from knn_cli.table.names import is_frame
from knn_cli.table.stored import CLOCK_TYPES, DATE_TYPES, NUMBER_TYPES, TEXT_TYPES, Stored
from knn_cli.table.table import cell_message

# A sample of this many cells can rule out numbers or dates, so that the rest need not be parsed.
_SAMPLE_SIZE = 200


@plain_data
class ColumnRequest:
    """How a column is to be read."""

    # "any" lets the cells decide. So do "measure", which also converts dates to days, and "target",
    # which keeps None as a label. With "number", "date" or "vector", a cell of another kind is a
    # problem. A "flag" may hold 0 and 1, or words.
    kind: Literal["any", "measure", "target", "number", "date", "vector", "flag", "text"] = "any"
    keep_text: bool = False  # Keep the cells as typed even if they are plain numbers.
    training: Style | None = None  # The column's style in the training file, if this is another.
    odd_is_gap: bool = False  # Read a cell that is not a number as a gap, as --numeric asks.
    # Give a date that does not exist no number, but keep its text, and make no problem of it.
    keeps_odd_dates: bool = False

    @property
    def is_free(self) -> bool:
        """Whether the cells decide what the column is."""
        return self.kind in ("any", "measure", "target")

    def vector_length(self, cells: Sequence[str]) -> int:
        """Return the length of the column's vectors, or 0, given some of its filled cells."""
        if self.kind not in ("any", "measure", "vector"):
            return 0
        return vectors.usual_length(cells) if self.training is None else self.training.length


@dataclass
class Interpreter:
    """Reads one file's columns.

    A column whose style is settled can be read in batches of any size. Any other column must be
    given whole, since all its rows are evidence of its kind and style.
    """

    source: str
    missing_tokens: MissingTokens
    styles: FileStyles
    advice: Mapping[int, str]  # What to tell the user of each line that may be part of the header.
    met: ReadingNotes = field(default_factory=ReadingNotes)

    def of_cells(self, name: str, cells: Cells, request: ColumnRequest, lines: Ints) -> Column:
        return _ColumnReader(self, name, cells, request, lines).read()

    def of_numbers(self, name: str, numbers: Floats) -> Column:
        """Return the column for cells that were all plain numbers, or all vectors."""
        if numbers.ndim == 2:
            return Column(name, vectors=numbers, style=Style(length=numbers.shape[1]))
        style = self.styles.settled.get(name) or Style(self.styles.known_mark, "")
        column = self.without_missing_codes(Column(name, numbers, style=style))
        if style.mark is None and name not in self.styles.settled and not column.is_whole:
            return column.styled(mark=".")
        return column

    def without_missing_codes(self, column: Column) -> Column:
        """Make gaps of the numbers given to --na, and of those like −999 if far from the rest."""
        column = column.without(self.missing_tokens.numbers)
        if self.missing_tokens.reading.no_default_na:
            return column
        may_hold_codes = column.extremes[0] <= max(styles.MISSING_CODES)
        if column.name not in self.styles.settled:
            others = column.without(styles.MISSING_CODES) if may_hold_codes else column
            column = column.styled(missing_codes=styles.far_missing_codes(*others.extremes))
        codes = [c for c in column.style.missing_codes if may_hold_codes and c in column.floats]
        self.met.missing_codes.update((code, column.name) for code in codes)
        return column.without(codes)


class _ColumnReader:
    """Reads one column as text, and then converts its distinct values if they are not words."""

    def __init__(
        self, file: Interpreter, name: str, cells: Cells, request: ColumnRequest, lines: Ints
    ) -> None:
        self.file, self.name, self.cells, self.request = file, name, cells, request
        self.lines, self.tokens, self.notes = lines, file.missing_tokens, file.met
        self.settled, self.is_query = file.styles.settled.get(name), request.training is not None

    def read(self) -> Column:
        if (column := self._as_dates_or_durations()) is not None:
            return column
        self.cells, request, stored_as = self.cells.distinct(), self.request, self.cells.stored_type
        column = self._as_text()
        if request.kind == "text" and request.keep_text and not column.style.stored_as:
            output_style = self.file.styles.for_output(self.name, column.values, self.tokens)
            return column.styled(mark=output_style.mark, unit=output_style.unit)
        if request.kind in ("text", "flag") or (request.is_free and stored_as == "category"):
            return column
        sample = self._sample(column)
        if length := request.vector_length(sample):
            return self._as_vectors(column.styled(length=length))
        if request.kind == "date" or (request.is_free and self._are_dates(column, sample)):
            column = replace(column, is_date=True)
            return self._as_dates(column) if request.kind in ("measure", "date") else column
        if request.is_free and stored_as == "text" and sample and self._are_meant_as_text(column):
            self.notes.strings.add(self.name)
            return column
        clock = request.training.clock if request.training else ""
        if not self.is_query and mostly(durations.is_duration, sample):
            clock = durations.clock_of(column.values)
        if request.is_free and not clock and mostly_words(sample):
            return column
        return self._as_numbers(column, clock)

    def _are_meant_as_text(self, column: Column) -> bool:
        """Say whether these stored strings are plain numbers that somebody chose to keep as text.

        A gap that is written out, such as a space or a question mark, is enough to make pandas hold
        a column of numbers as strings. So it shows no such choice.
        """
        if plain_numbers(column.values, ".") is None:
            return False
        return not any(cell and self.tokens.is_gap(cell.strip()) for cell in self.cells.values)

    def _as_dates_or_durations(self) -> Column | None:
        """Convert stored dates, stored durations and ISO dates directly, which is far quicker.

        Return None if the column must be read as text instead.
        """
        values, request, gaps = self.cells.values, self.request, self.tokens.reading.na
        if request.keep_text or any(":" in gap or dates.is_date(gap) for gap in gaps):
            return None
        empty = Column(self.name, style=self.settled or Style())
        wants_days = request.kind in ("measure", "date")
        if not isinstance(values, Stored) or values.type == "text":
            days = dates.iso_days(values) if wants_days and any(values[:_SAMPLE_SIZE]) else None
            return None if days is None else self._with_days(empty, days, None, self.cells.codes)
        if values.is_text.any():
            return None
        if values.type in DATE_TYPES and wants_days:
            zones = None if values.zones is None else values.zones / 86400
            return self._with_days(empty, values.numbers / 86400, zones, self.cells.codes)
        if values.type not in CLOCK_TYPES or request.kind in ("text", "date"):
            return None
        longest = durations.duration_text(float(np.nanmax(values.numbers, initial=0)))
        style = request.training or Style(unit="s", clock=durations.clock_of([longest]))
        if not style.clock:
            return None
        self.notes.durations[self.name] = f"a stored {values.type}"
        return Column(self.name, values.numbers.take(self.cells.codes), style=style)

    def _as_text(self) -> Column:
        cells, request, tokens = self.cells, self.request, self.tokens
        stripped, gap_words = Cells.of(list(map(str.strip, cells.values))), tokens.words
        values, new_codes = stripped.values, stripped.codes
        stored_as, is_category = cells.stored_type, cells.stored_type == "category"
        if is_category:  # The file stores its gaps as nulls, so a category such as NA is a value.
            gap_words = frozenset(["", *(gap.strip().lower() for gap in tokens.reading.na)])
        style = self.settled or Style(
            na_is_value=("NA" in values and is_category)
            or styles.are_region_codes(value for value in values if value.lower() not in gap_words),
            stored_as=stored_as if stored_as in (*TEXT_TYPES, *CLOCK_TYPES) else "",
        )
        column = Column(self.name, style=style, declared="category" if is_category else "")
        # Numbered classes are read as text, but their gaps are written as in a column of numbers.
        was_numbers = request.training is not None and request.training.unit is not None
        if request.kind == "flag" or (request.kind == "text" and was_numbers):
            missing_codes = {f"{code:g}" for code in style.missing_codes}
            filled = [not (tokens.is_gap(value) or value in missing_codes) for value in values]
        elif gap_words.isdisjoint(map(str.lower, values)):
            return replace(column, codes=new_codes[cells.codes], values=values)
        else:
            kept = "NA" if style.na_is_value and "NA" not in tokens.reading.na else None
            filled = [value.lower() not in gap_words or value == kept for value in values]
        new_codes = np.where(filled, np.cumsum(filled, dtype=np.int32) - 1, MISSING).take(new_codes)
        return replace(column, codes=new_codes[cells.codes], values=list(compress(values, filled)))

    def _as_vectors(self, column: Column) -> Column:
        length = column.style.length
        matrix, is_bad = vectors.read_with_gaps(column.values, length, self.tokens)
        if is_bad.any():
            row, place = _first_bad_row(column, np.arange(len(is_bad)), is_bad)
            complaint = complaints.about_vector(column.values[place], length, self.is_query)
            return self._with_problem(column, row, complaint)
        return replace(column, vectors=matrix.take(column.text_codes, axis=0))

    def _as_numbers(self, column: Column, clock: str) -> Column:
        """Convert the values to numbers, or with a `clock` to seconds, unless they prove text."""
        name, request, (places, typed) = self.name, self.request, self._filled_values(column)
        counts, is_required = column.counts[places], request.kind == "number"
        shared = request.training or units.shared_style(typed, counts.tolist(), request.odd_is_gap)
        known = self._stored_numbers(column, CLOCK_TYPES if clock else NUMBER_TYPES)
        if clock:
            shared = replace(shared, unit="s", clock=clock)
            seconds = [durations.parse_seconds(cell, clock) for cell in column.values]
            known = np.where(np.isnan(known), seconds, known)
        elif shared.unit:
            has_number = [not units.is_unit_alone(cell, shared.unit) for cell in typed]
            places, counts = places[has_number], counts[has_number]
            typed = list(compress(typed, has_number))
        bare, is_unknown = units.bare(typed, shared), np.isnan(known[places])
        if (style := self.settled) is None:
            written = list(compress(bare.cells, is_unknown))
            style = self.file.styles.number_style(name, written, shared)
            style = replace(style, unit=shared.unit or usual_unit(written or bare.cells))

        read = read_numbers(bare.cells, style.mark)
        # Among durations, only 0 may be a bare number: 17 might be minutes as well as seconds.
        numeric = read.values == 0 if clock and not self.is_query else read.numeric
        ambiguous = read.ambiguous & is_unknown
        if self.file.styles.assumes_point and ambiguous.any():
            ambiguous &= ["," in cell for cell in bare.cells]
        values = np.where(is_unknown, read.values, known[places])
        read = replace(read, values=values, numeric=numeric | ~is_unknown, ambiguous=ambiguous)
        if not (is_required or shared.unit) and column.values:
            has_none_label = request.kind == "target" and "none" in map(str.lower, column.values)
            if is_text(bare.cells, counts, read.numeric, has_none_label):
                return column

        is_bad = read.misfits(style.unit or "")
        if (is_problem := ambiguous if request.odd_is_gap else is_bad).any():
            row, place = _first_bad_row(column, places, is_problem)
            if read.numeric[place] or request.odd_is_gap:
                complaint = complaints.about_number(read, place, style, self.is_query)
            else:
                cell, is_query = bare.cells[place], self.is_query
                complaint = complaints.about_non_number(name, cell, style, is_query, is_required)
            return self._with_problem(column, row, complaint)
        self.notes.made_gaps.add(column, places[is_bad], self.lines)
        self.notes.footnoted.add(column, places[list(bare.footnoted)], self.lines)
        if clock and not self.is_query:
            self.notes.durations[name] = clock if typed[0].count(":") == 1 else "h:mm:ss"
        elif bare.example and not self.is_query:
            self.notes.units[name] = bare.example
        numbers = np.full(len(column.values) + 1, np.nan)  # The code −1 takes the last.
        numbers[places] = np.where(is_bad, np.nan, values)
        column = replace(column, numbers=numbers.take(column.text_codes), style=style)
        column = self.file.without_missing_codes(column)
        return replace(column, codes=np.where(column.missing, MISSING, column.text_codes))

    def _are_dates(self, column: Column, sample: Sequence[str]) -> bool:
        if self.cells.stored_type in DATE_TYPES or mostly(dates.is_date, sample):
            return True
        if self.request.training is not None:
            return self.request.training.has_short_dates
        if self.request.kind == "target" or self.cells.stored_type in NUMBER_TYPES or not sample:
            return False
        is_short = dates.spelled_out(sample[0]) != sample[0]
        return is_short and dates.are_short_dates(self._filled_values(column)[1])

    def _as_dates(self, column: Column) -> Column:
        places, typed = self._filled_values(column)
        has_short = not all(map(dates.is_date, typed[:_SAMPLE_SIZE]))
        typed = list(map(dates.spelled_out, typed)) if has_short else typed
        if (style := self.settled) is None:
            style = self.file.styles.date_style(self.name, typed, self.request.training)
            style = replace(style, has_short_dates=has_short)
        days, zones = np.full((2, len(column.values) + 1), np.nan)
        days[places], zones[places], ambiguous = dates.read_dates(typed, style)
        known = self._stored_numbers(column, DATE_TYPES) / 86400
        days[:-1] = np.where(np.isnan(known), days[:-1], known)
        is_odd = np.isnan(days[places]) & (not self.request.keeps_odd_dates)
        if (is_bad := is_odd | ambiguous).any():
            row, place = _first_bad_row(column, places, is_bad)
            complaint = complaints.about_date(typed[place], ambiguous[place], style, self.is_query)
            return self._with_problem(column, row, complaint)
        offsets = np.nan_to_num(zones) if zones[places].any() else None
        return self._with_days(replace(column, style=style), days, offsets, column.text_codes)

    def _with_days(self, column: Column, days: Floats, zones: Floats | None, codes: Ints) -> Column:
        zones = None if zones is None else zones.take(codes)
        column = replace(column, numbers=days.take(codes), zones=zones, is_date=True)
        if self.settled or column.missing.all():
            return column
        # Another file's two-digit years will be read as lying in the century centred on these.
        return column.styled(first_year=1970 + round(sum(column.extremes) / 2 / 365.25) - 50)

    def _with_problem(self, column: Column, row: int, complaint: str) -> Column:
        line = int(self.lines[row])
        if line in self.file.advice:
            complaint = f"{complaint.partition('. ')[0]}. {self.file.advice[line]}"
        elif (
            row == 0 and complaint.startswith("is not a number") and not is_frame(self.file.source)
        ):
            complaint += " If this row holds the names, --skip-rows passes over those above it."
        problem = cell_message(self.file.source, line, self.name, column.text_of(row), complaint)
        return replace(column, problem=problem, problem_line=line)

    def _sample(self, column: Column) -> list[str]:
        """Return the filled cells of rows that are spread evenly through the column."""
        codes = column.text_codes[~column.missing] if column.missing.any() else column.text_codes
        cells = [column.values[code] for code in codes[:: len(codes) // _SAMPLE_SIZE + 1].tolist()]
        gaps = set(filter(self.tokens.is_gap, set(cells)))
        return [cell for cell in cells if cell not in gaps]

    def _filled_values(self, column: Column) -> tuple[Ints, list[str]]:
        """Return the places and the text of the values that would not be gaps among numbers."""
        filled = self.tokens.are_filled(column.values)
        return np.flatnonzero(filled), list(compress(column.values, filled))

    def _stored_numbers(self, column: Column, types: Collection[str]) -> Floats:
        """Return each value's number if the file stores it as one of these types, or else NaN."""
        numbers, stored = np.full(len(column.values) + 1, np.nan), self.cells.values
        if isinstance(stored, Stored) and stored.type in types:
            np.fmax.at(numbers, column.text_codes, stored.numbers.take(self.cells.codes))
        return numbers[:-1]


def _first_bad_row(column: Column, places: Ints, is_bad: Bools) -> tuple[int, int]:
    """Return the first row with a value at `places[is_bad]`, and that value's index in `places`."""
    row = int(np.isin(column.text_codes, places[is_bad]).argmax())
    return row, int(places.searchsorted(column.text_codes[row]))
