"""Writing an .xlsx workbook, by XlsxWriter."""

import tempfile
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any, get_args

import numpy as np
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from knn_cli.errors import KnnError, quoted
from knn_cli.files.values.dates import DAYS_AT_1970
from knn_cli.files.write.sink import Heading
from knn_cli.files.write.typed_column import TypedColumn
from knn_cli.files.write.typed_sink import TypedSink
from knn_cli.table.stored import DATE_TYPES, CellType

_MAX_COLUMNS, _MAX_CHARACTERS = 16_384, 32_767
_FORMATS = {
    "date": "yyyy-mm-dd",
    "datetime": "yyyy-mm-dd hh:mm:ss",
    "time": "hh:mm:ss",
    "duration": "[h]:mm:ss",
}
# This is the serial number of 1 March 1900. Spreadsheets disagree about earlier days.
_FIRST_SURE_DAY = 61


class XlsxSink(TypedSink):
    max_rows = 1_048_575  # This leaves one row for the header.

    def begin(self, heading: Heading) -> None:
        super().begin(heading)
        if len(self.names) > _MAX_COLUMNS:
            raise self._too_large(
                f"{len(self.names):,} columns, and a sheet holds {_MAX_COLUMNS:,}"
            )

    def write(self, formatted: tuple[int, list[TypedColumn]]) -> None:
        for name, column in zip(self.names, formatted[1]):
            values = column.cells.compact().values if column.cells else ()
            if (longest := max(map(len, values), default=0)) > _MAX_CHARACTERS:
                raise self._too_large(
                    f"{longest:,} characters in a cell of {quoted(name)}, and a sheet's cell "
                    f"holds {_MAX_CHARACTERS:,}"
                )
        super().write(formatted)

    def _save(self, file: Any, parts: Iterator[list[TypedColumn]]) -> None:
        # After a failure XlsxWriter's file is still open, and Windows will not remove it. That
        # second error must not hide the first.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
            book = xlsxwriter.Workbook(file, options)
            book.set_properties({"created": datetime(1980, 1, 1)})  # Keep the bytes reproducible.
            sheet = book.add_worksheet()
            if self.heading.has_header:
                self._write_header(book, sheet)
            writers = _cell_writers(book, sheet)
            row = 1 if self.heading.has_header else 0
            for columns in parts:
                # In a column of mixed types, cells that were stored with a type keep it.
                kinds = [
                    column.stored_type if kind == "text" and column.stored_type else kind
                    for column, kind in zip(columns, self.types)
                ]
                for cells in zip(*map(_values, columns, kinds)):
                    for place, cell in enumerate(cells):
                        if cell is not None:
                            kind = "text" if isinstance(cell, str) else kinds[place]
                            writers[kind](row, place, cell)
                    row += 1
            try:
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None  # `Output` turns this OSError into a message.

    def _write_header(self, book: Any, sheet: Any) -> None:
        bold = book.add_format({"bold": True})
        for place, (name, kind) in enumerate(zip(self.names, self.types)):
            # A date in too narrow a column shows as ####.
            width = max(len(_FORMATS.get(kind, "")), min(len(name), 30), 8) + 2
            sheet.set_column(place, place, width)
            if name not in self.heading.unnamed:
                sheet.write_string(0, place, name, bold)
        sheet.freeze_panes(1, 0)

    def _too_large(self, what: str) -> KnnError:
        return KnnError(f"{self.output.name} would have {what}. Write it as .csv or .parquet.")


def _values(column: TypedColumn, kind: CellType) -> list[Any]:
    """Return each row's value: a number, text, or None for an empty cell."""
    if kind in ("text", "category"):
        return list(column.as_cells().each(lambda text: text or None))
    numbers = column.numbers
    if kind in _FORMATS:
        numbers = numbers / 86400 + DAYS_AT_1970 * (kind in DATE_TYPES)
    values = np.where(np.isfinite(numbers), numbers.astype(object), None)  # type: ignore[call-overload]
    is_text = (numbers < _FIRST_SURE_DAY) & (kind in DATE_TYPES)
    if column.stored_type and column.cells:
        is_text |= np.isnan(numbers)
    if is_text.any():
        values[is_text] = column.as_cells().each(lambda text: text or None)[is_text]
    return list(values)


def _cell_writers(book: Any, sheet: Any) -> dict[str, Any]:
    """Return the function that writes a cell of each type, given its row, column and value."""
    writers = dict.fromkeys(get_args(CellType), sheet.write_number)
    for kind, pattern in _FORMATS.items():
        style = book.add_format({"num_format": pattern})
        writers[kind] = partial(sheet.write_number, cell_format=style)
    # Unlike `write`, `write_string` never takes text for a formula, a link or a number.
    return writers | {"text": sheet.write_string, "boolean": sheet.write_boolean}
