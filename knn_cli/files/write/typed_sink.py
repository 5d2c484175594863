"""Writing a format whose columns have types.

A column's type depends on all its cells: one 01234 in the last row makes codes of all those above.
So the parts wait in a temporary file, and are written out at the end.
"""

import pickle
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from knn_cli.arrays import Floats
from knn_cli.errors import KnnError
from knn_cli.files.values.numbers import MissingTokens
from knn_cli.files.write.output import Output
from knn_cli.files.write.sink import Heading, Part, Sink
from knn_cli.files.write.typed_column import TypedColumn, typed_column
from knn_cli.options import Reading
from knn_cli.table.cells import Cells
from knn_cli.table.stored import (
    CellType,
    common_type,
)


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
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115
        self.output.scratch_files.append(self._waiting)

    def _format(self, part: Part) -> tuple[int, list[TypedColumn]]:
        return len(part), [*self._kept(part), *map(self._typed, part.added)]

    def _kept(self, part: Part) -> list[TypedColumn]:
        if (source := self.heading.source) is None:
            return []
        columns = zip(self.names, part.kept_cells(self.heading.kept_places))
        return [self._typed(source.for_output(name, cells)) for name, cells in columns]

    def write(self, formatted: tuple[int, list[TypedColumn]]) -> None:
        n_rows, columns = formatted
        self._n_rows, self._n_parts = self._n_rows + n_rows, self._n_parts + 1
        self.expect(self._n_rows)
        self.types = [common_type(old, new.type) for old, new in zip(self.types, columns)]
        try:
            pickle.dump(columns, self._waiting, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise KnnError(f"Cannot write in {tempfile.gettempdir()}: {error.strerror}.") from None

    def end(self) -> None:
        self._waiting.seek(0)
        self.types = ["text" if kind == "empty" else kind for kind in self.types]
        with self.output.binary() as file:
            self._save(file, (pickle.load(self._waiting) for _ in range(self._n_parts)))

    @abstractmethod
    def _save(self, file: Any, parts: Iterator[list[TypedColumn]]) -> None:
        """Write the columns of every part to the file, with this sink's `names` and `types`."""

    def _typed(self, column: Floats | Cells) -> TypedColumn:
        return typed_column(column, self._missing_tokens)
