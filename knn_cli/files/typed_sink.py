"""Writing a format whose columns have types.

A column's type depends on all its cells: one 01234 in the last row makes codes of all those above.
So the parts wait in a temporary file, and are written out at the end.
"""

import pickle
import re
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any, Literal

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError
from knn_cli.files.cells import Cells
from knn_cli.files.number_text import as_written
from knn_cli.files.numbers import MissingTokens, read_numbers
from knn_cli.files.output import Output
from knn_cli.files.sink import Heading, Part, Sink
from knn_cli.files.stored_numbers import number_cells
from knn_cli.options import Reading
from knn_cli.plain_data import plain_data

MICROSECONDS_A_DAY = 86_400_000_000
# A "stored" column keeps the type that the input gave it.
CellType = Literal["empty", "whole", "number", "boolean", "date", "datetime", "text", "stored"]

_WIDER: dict[frozenset[CellType], CellType] = {
    frozenset(["whole", "number"]): "number",
    frozenset(["date", "datetime"]): "datetime",
}
# A leading zero or plus, or more digits than a float holds, makes a code.
_DIGITS = r"-?(?!0\d|\d{16})\d"
_DAY = r"(?:19|[2-9]\d)\d\d-\d\d-\d\d"
_PATTERNS: dict[CellType, str] = {
    "whole": _DIGITS + r"++",
    "number": rf"(?:{_DIGITS}|-?[.,]\d)[\d.,]*+(?:[eE][-+]\d+|(?<=[.,]\d)[eE]\d+|e\d+)?",
    "boolean": r"TRUE|FALSE|True|False|true|false",
    "date": _DAY,
    "datetime": _DAY + r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?",
}


@plain_data
class TypedColumn:
    """One part's cells of a column."""

    type: CellType
    # (n_rows,) Floats, with NaN where missing; dates count microseconds since 1970. None for text.
    values: Any
    cells: Cells | None = None  # For if the column turns out to be text.

    def numbers(self, n_rows: int) -> Floats:
        return np.full(n_rows, np.nan) if self.values is None else self.values

    def as_cells(self) -> Cells:
        return number_cells(self.values) if self.cells is None else self.cells


class TypedSink(Sink):
    escapes_formulas = False

    def __init__(self, output: Output) -> None:
        super().__init__()
        self.output = output
        self._n_rows = self._n_parts = 0

    def begin(self, heading: Heading) -> None:
        super().begin(heading)
        source, self.names = heading.source, heading.names
        self.types: list[CellType] = ["empty"] * len(self.names)
        self._missing_tokens = MissingTokens(source.reading if source else Reading())
        self._waiting = self.output.closing(tempfile.TemporaryFile())  # noqa: SIM115

    def _format(self, part: Part) -> tuple[int, list[TypedColumn]]:
        added = [self._typed(column, is_text=False) for column in part.added]
        return len(part), [*self._kept(part, self.heading.kept_places), *added]

    def _kept(self, part: Part, places: Sequence[int]) -> list[TypedColumn]:
        source = self.heading.source
        texts = source.reader.stored_as_text if source else ()
        return [self._typed(c, place in texts) for place, c in zip(places, part.kept_cells(places))]

    def write(self, formatted: tuple[int, list[TypedColumn]]) -> None:
        n_rows, columns = formatted
        self._n_rows, self._n_parts = self._n_rows + n_rows, self._n_parts + 1
        self.expect(self._n_rows)
        self.types = [_common_type(old, new.type) for old, new in zip(self.types, columns)]
        try:
            pickle.dump(formatted, self._waiting, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise KnnError(f"Cannot write in {tempfile.gettempdir()}: {error.strerror}.") from None

    def end(self) -> None:
        self._waiting.seek(0)
        self.types = ["text" if each == "empty" else each for each in self.types]
        with self.output.binary() as file:
            self._save(file, (pickle.load(self._waiting) for _ in range(self._n_parts)))

    @abstractmethod
    def _save(self, file: Any, parts: Iterator[tuple[int, list[TypedColumn]]]) -> None:
        """Write every part, each with its number of rows, under `names` and `types`."""

    def _typed(self, column: Floats | Cells, is_text: bool) -> TypedColumn:
        if not isinstance(column, Cells):
            if column.dtype.kind == "f":
                return TypedColumn("number", as_written(column))
            return TypedColumn("whole", column.astype(np.float64))
        # A few values are judged together, so that the labels' type is that of all of them.
        cells = (
            column.compact() if len(column.values) > 1000 else Cells(column.codes, column.values)
        )
        if is_text:
            return TypedColumn("text", None, cells)
        is_filled = self._missing_tokens.are_filled(cells.values)
        filled = list(map(str.strip, compress(cells.values, is_filled)))
        if not filled:
            return TypedColumn("empty", None, cells)
        kind, found = self._values_of(filled)
        if found is None:
            return TypedColumn("text", None, cells)
        values = np.full(len(cells.values) + 1, np.nan)
        values[np.flatnonzero(is_filled)] = found
        return TypedColumn(kind, values.take(cells.codes), cells)

    def _values_of(self, filled: list[str]) -> tuple[CellType, Floats | None]:
        """The first type that fits all these cells, and their values as that type."""
        text = "\0".join([*filled, ""])
        fitting = (k for k, p in _PATTERNS.items() if re.fullmatch(f"(?:(?:{p})\0)++", text, re.A))
        kind: CellType = next(fitting, "text")
        if kind in ("whole", "number"):
            return kind, self._numbers_of(filled)
        if kind == "boolean":
            return kind, np.array([cell.lower() == "true" for cell in filled], float)
        if kind != "text":
            try:
                return kind, np.array(filled, "datetime64[us]").astype(np.int64).astype(float)
            except ValueError:  # Such as the 30th of February.
                pass
        return "text", None

    def _numbers_of(self, filled: list[str]) -> Floats | None:
        """None unless each is one number beyond doubt."""
        source = self.heading.source
        mark = source.known_mark if source else "."
        if source and source.reader.assumes_point and "," not in "".join(filled):
            mark = mark or "."
        read = read_numbers(filled, mark)
        return None if np.isnan(read.values).any() or read.ambiguous.any() else read.values


def _common_type(one: CellType, other: CellType) -> CellType:
    types = frozenset([one, other]) - {"empty"} or frozenset([one])
    return next(iter(types)) if len(types) == 1 else _WIDER.get(types, "text")
