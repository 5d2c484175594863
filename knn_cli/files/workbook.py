"""Reading a sheet of an .xlsx, .xls or .ods workbook, by python-calamine."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import chain, islice
from typing import Any

import numpy as np
import python_calamine as calamine

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError, LineError, counted, listed, quoted, suggestion
from knn_cli.files.cells import Cells
from knn_cli.files.layout import FIRST_LINES, Row, find_layout
from knn_cli.files.memory import ColumnBatch
from knn_cli.files.reader import Description, HeaderHints, Reader
from knn_cli.options import Reading
from knn_cli.table import Names

MOST_UNPACKED_BYTES = 1 << 30
MOST_CELLS = 100_000_000  # calamine's own limit, from a sheet's first filled cell to its last.

_CELLS_A_BATCH = 1 << 18
# What calamine needs for each byte that it unpacks, at most.
_MEMORY_A_BYTE = 4

# A row's number on the sheet, and its values.
_SheetRow = tuple[int, list[Any]]


class WorkbookReader(Reader):
    def __init__(
        self, name: str, file: io.BufferedIOBase, reading: Reading, hints: HeaderHints
    ) -> None:
        self.name, self._reading = name, reading
        sheet, self._sheet_names = _open_sheet(name, file, reading.sheet)
        self._sheet_name, self._height, self._width = sheet.name, sheet.height, sheet.width
        if not sheet.height:
            raise KnnError(f"{name}: the sheet {quoted(sheet.name)} is empty.{self._other_sheets}")
        rows = _filled_rows(sheet, reading.skip_rows or 0)
        first = list(islice(rows, FIRST_LINES))
        self._margin = _margin([values for _, values in first])
        texts = [Row(n, n + 1, self._within_margin(list(map(_text, row)))) for n, row in first]
        self._layout = layout = find_layout(name, texts, reading, hints)
        self.names, self.unnamed = layout.names, layout.unnamed
        self.has_header = bool(layout.header_rows)
        self._skipped = layout.skipped_rows(name)
        self._rows = self._data_rows(chain(first, rows))
        first = list(islice(self._rows, FIRST_LINES))
        self._rows = chain(first, self._rows)
        columns = list(zip(*(row for _, row in first))) or [()] * len(self.names)
        types = [{type(value) for value in column if value is not None} for column in columns]
        self.stored_as_numbers = {place for place, t in enumerate(types) if t and t <= {int, float}}
        self.stored_as_text = {place for place, each in enumerate(types) if each == {str}}
        self._has_times = [datetime in each for each in types]
        self.first_cells = [
            [_text(value, has_times) for value in column]
            for column, has_times in zip(columns, self._has_times)
        ]

    def next_batch(self, least_rows: int) -> ColumnBatch | None:
        size = max(_CELLS_A_BATCH // len(self.names), least_rows, 1)
        if not (found := list(islice(self._rows, size))):
            return None
        self.has_ended = len(found) < size
        numbers, rows = zip(*found)
        columns = map(_column, zip(*rows), self._has_times)
        return ColumnBatch(list(columns), np.array(numbers))

    @property
    def expected_rows(self) -> int:
        return self._height

    @property
    def description(self) -> Description:
        titles = len(self._layout.titles)
        return {"format": "workbook", "sheet": self._sheet_name, "title_lines": titles}

    @property
    def notes(self) -> list[str]:
        notes = self._layout.notes(self.name, self._reading) + self._skipped.notes
        if self._reading.sheet is None and self._other_sheets:
            first = f"Read the sheet {quoted(self._sheet_name)} of {self.name}.{self._other_sheets}"
            notes.insert(0, first)
        return notes

    @property
    def _other_sheets(self) -> str:
        others = [name for name in self._sheet_names if name != self._sheet_name]
        return f" --sheet names another: {listed(others)}." if others else ""

    def _within_margin(self, cells: list[Any]) -> list[Any]:
        """A title that stands to the left of the table is moved into its first column."""
        if not any(cells[: self._margin]):
            return cells[self._margin :]
        return [next(filter(None, cells)), *cells[self._margin + 1 :]]

    def _data_rows(self, rows: Iterator[_SheetRow]) -> Iterator[_SheetRow]:
        start, end = self._margin, self._margin + len(self.names)
        nothing_outside = [None] * (self._width - len(self.names))
        for number, row in rows:
            if number < self._layout.first_line:
                continue
            has_outside = row[:start] + row[end:] != nothing_outside
            if has_outside or self._skipped.may_skip(row[start]):
                if self._skipped.skips(self._within_margin(list(map(_text, row))), number):
                    continue
                if "".join(map(_text, row[:start] + row[end:])).strip():
                    width = counted(len(self.names), "column")
                    complaint = f"a cell lies outside the table's {width}. Move or remove it."
                    raise LineError(self.name, number, complaint)
            yield number, row if len(row) == len(self.names) else row[start:end]


def _open_sheet(
    name: str, file: io.BufferedIOBase, wanted: str | None
) -> tuple[calamine.CalamineSheet, list[str]]:
    """The sheet, and the names of all those that a user sees."""
    _check_size(name, file)
    try:
        with file, calamine.CalamineWorkbook.from_filelike(file) as book:
            shown = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
                and sheet.typ == calamine.SheetTypeEnum.WorkSheet
            ] or book.sheet_names
            wanted = "1" if wanted is None and not shown else wanted
            chosen = shown[0] if wanted is None else _sheet_named(name, wanted, shown, book)
            return book.get_sheet_by_name(chosen, load_merged_cells=False), shown
    except calamine.PasswordError:
        raise KnnError(f"{name} has a password. Save a copy without one.") from None
    except calamine.CalamineError as error:
        if "limit" in str(error):
            raise KnnError(
                f"{name} has a sheet of more than the limit of {MOST_CELLS:,} cells, counted up to "
                "its farthest one. Remove any stray cell, or save it as CSV."
            ) from None
        raise KnnError(f"{name} is damaged, or is not a workbook ({error}).") from None


def _sheet_named(name: str, wanted: str, shown: list[str], book: calamine.CalamineWorkbook) -> str:
    if wanted in book.sheet_names:
        return wanted
    if (found := Names(name, shown).lookup(wanted)) is None:
        raise KnnError(
            f"{name} has no sheet {quoted(wanted)} (given to --sheet).{suggestion(wanted, shown)} "
            f"Its sheets are {listed(shown)}."
        )
    return found


def _check_size(name: str, file: io.BufferedIOBase) -> None:
    size = file.seek(0, io.SEEK_END)
    if zipfile.is_zipfile(file):
        members = zipfile.ZipFile(file).infolist()
        size = sum(each.file_size for each in members if each.filename.endswith((".xml", ".bin")))
    file.seek(0)
    if size > MOST_UNPACKED_BYTES:
        raise KnnError(
            f"{name} unpacks to {size >> 20:,} MB, over the limit of {MOST_UNPACKED_BYTES >> 20:,} "
            "MB. Save the sheet as CSV."
        )
    # calamine ends the process when it runs out of memory. Asking first gives a MemoryError.
    np.empty(_MEMORY_A_BYTE * size, np.uint8)


def _filled_rows(sheet: calamine.CalamineSheet, skip: int) -> Iterator[_SheetRow]:
    """The rows start at the top of the sheet, and at its first filled column."""
    rows = enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1)
    return (
        (number, row)
        for number, row in islice(rows, skip, None)
        if any(row) or row.count(None) + row.count("") < len(row)
    )


def _margin(rows: list[list[Any]]) -> int:
    """How many columns on the left hold nothing but lone cells, such as titles."""
    filled = ([place for place, value in enumerate(row) if value is not None] for row in rows)
    return min((places[0] for places in filled if len(places) > 1), default=0)


def _column(values: Sequence[Any], has_times: bool) -> Floats | Cells:
    types = set(map(type, values))
    if types <= {float, int, type(None)}:
        return np.array(values, float)
    if types & {bool, calamine.CellError}:  # As keys, True is 1 and errors are all unlike.
        return Cells.of([_text(value, has_times) for value in values])
    distinct = Cells.of(values)
    return Cells(distinct.codes, [_text(value, has_times) for value in distinct.values])


def _text(value: Any, has_times: bool = False) -> str:
    """A cell as a spreadsheet shows it. A date among times is a midnight."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "TRUE" if value else "FALSE"
        case float():
            return repr(value + 0.0).removesuffix(".0")
        case calamine.CellError():
            return value.value
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case date() if has_times and not isinstance(value, datetime):
            return f"{value} 00:00:00"
    return str(value)
