"""Reading a sheet of an .xlsx, .xls or .ods workbook, by python-calamine."""

import io
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import python_calamine as calamine

from knn_cli.errors import KnnError, LineError, counted, listed, quoted
from knn_cli.files.layout.table_layout import Row, find_layout
from knn_cli.files.read.memory import ColumnBatch
from knn_cli.files.read.sheet import MergedRange, open_sheet
from knn_cli.files.reader import FIRST_LINES, HeaderHints, Reader
from knn_cli.files.values.stored_values import described, of_objects
from knn_cli.options import Reading

CELLS_PER_BATCH = 1 << 18
_BOOLEANS = "FALSE", "TRUE"
_NEVER_COMPUTED = (
    "holds formulas that were never computed. Open the workbook in a spreadsheet program and save "
    "it, or leave the column out with --ignore."
)

# This pairs a row's number on the sheet, counted from 1, with its values.
_SheetRow = tuple[int, list[Any]]


class WorkbookReader(Reader):
    may_hold_totals = True

    def __init__(
        self, name: str, file: io.BufferedIOBase, reading: Reading, hints: HeaderHints
    ) -> None:
        self.name, self._reading = name, reading
        with file:
            self._sheet = sheet = open_sheet(name, file, reading.sheet)
        others = [other for other in sheet.visible_names if other != sheet.name]
        self._other_sheets = f" --sheet names another: {listed(others)}." if others else ""
        rows = _filled_rows(sheet.cells, reading.skip_rows or 0)
        if not (first := list(islice(rows, FIRST_LINES))):
            raise KnnError(f"{name}: the sheet {quoted(sheet.name)} is empty.{self._other_sheets}")
        self._margin = _margin([values for _, values in first])
        texts = [Row(n - 1, n, self._texts(row)) for n, row in first]
        self._layout = layout = find_layout(name, texts, reading, hints)
        self.header, self.has_header = layout.header, bool(layout.header_rows)
        self.advice, self.expected_rows = layout.advice(1), sheet.cells.height
        n_titles = len(layout.titles)
        self.description = {"format": "workbook", "sheet": sheet.name, "title_lines": n_titles}
        self._skipped = layout.skipped_rows(name, reading)
        self._rows = self._data_rows(chain(first, rows))
        first = list(islice(self._rows, FIRST_LINES))
        self._rows = chain(first, self._rows)
        columns = list(zip(*(row for _, row in first))) or [()] * len(self.header)
        self.first_cells = [of_objects(column, _BOOLEANS) for column in columns]
        self.problems = {
            place: _NEVER_COMPUTED
            for place, column in enumerate(columns)
            if not any(column) and sheet.has_uncomputed_formulas(self._margin + place)
        }

    def next_batch(self, min_rows: int) -> ColumnBatch | None:
        size = max(CELLS_PER_BATCH // len(self.header), min_rows, 1)
        if not (numbered := list(islice(self._rows, size))):
            return None
        self.has_ended = len(numbered) < size
        lines, rows = zip(*numbered)
        return ColumnBatch(
            [of_objects(column, _BOOLEANS) for column in zip(*rows)], np.array(lines)
        )

    @property
    def notes(self) -> list[str]:
        notes = self._layout.notes(self.name, self._reading) + self._skipped.notes
        if self._reading.sheet is None and self._other_sheets:
            first = f"Read the sheet {quoted(self._sheet.name)} of {self.name}.{self._other_sheets}"
            notes.insert(0, first)
        return notes

    def _texts(self, row: list[Any]) -> list[str]:
        """Return a row's text, with any title left of the table moved into its first column."""
        cells = [text for _, _, text, _ in (described(value, _BOOLEANS) for value in row)]
        if not any(cells[: self._margin]):
            return cells[self._margin :]
        return [next(filter(None, cells)), *cells[self._margin + 1 :]]

    def _data_rows(self, rows: Iterator[_SheetRow]) -> Iterator[_SheetRow]:
        start, end = self._margin, self._margin + len(self.header)
        merged, merging = self._sheet.merged_ranges(), list[tuple[MergedRange, Any]]()
        for number, row in rows:
            if number <= self._layout.first_line:
                continue
            outside = [value for value in row[:start] + row[end:] if value is not None]
            spans = (area.columns for area in merged.get(number, ()))
            is_banner = any(s.start <= start < end - 1 < s.stop for s in spans)
            if outside or is_banner or self._skipped.may_skip(row[start]):
                if self._skipped.skips(self._texts(row), number, is_banner):
                    continue
                if any(str(value).strip() for value in outside):
                    width = counted(len(self.header), "column")
                    complaint = f"a cell lies outside the table's {width}. Move or remove it."
                    raise LineError(self.name, number, complaint)
            # A merged range has its value in its first cell only.
            merging += [(area, row[area.columns.start]) for area in merged.get(number, ())]
            merging = [(area, value) for area, value in merging if number <= area.last_row]
            for area, value in merging:
                row[area.columns] = [value] * len(row[area.columns])
            yield number, row[start:end]


def _filled_rows(sheet: calamine.CalamineSheet, skip: int) -> Iterator[_SheetRow]:
    """Yield the non-empty rows after the first `skip`, from the sheet's first filled column on."""
    rows = enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1)
    return (
        (number, row)
        for number, row in islice(rows, skip, None)
        if any(row) or row.count(None) + row.count("") < len(row)
    )


def _margin(rows: list[list[Any]]) -> int:
    """Return how many columns lie left of the table. A lone cell, such as a title, is ignored."""
    filled = ([place for place, value in enumerate(row) if value is not None] for row in rows)
    return min((places[0] for places in filled if len(places) > 1), default=0)
