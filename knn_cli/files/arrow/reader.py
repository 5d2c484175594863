"""An open Parquet or Arrow file, read a batch at a time."""

import io
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pyarrow as pa

from knn_cli.arrays import Floats, Ints
from knn_cli.errors import KnnError, is_out_of_memory
from knn_cli.files.arrow import columns
from knn_cli.files.layout import FIRST_LINES, column_names
from knn_cli.files.reader import Batch, Description, HeaderHints, Parsed, Reader
from knn_cli.options import Reading

_CELLS_A_BATCH = 1 << 19
_LEAST_ROWS_A_BATCH = 1024
PANDAS_INDEX = "__index_level_"


class ArrowReader(Reader):
    has_header, may_hold_totals = True, False

    def __init__(
        self, name: str, file: io.BufferedIOBase, form: str, reading: Reading, hints: HeaderHints
    ) -> None:
        self.name, self._file, self._form = name, file, form
        self._n_rows: int | None = None
        self._n_read = 0
        with self._read_errors():
            schema, self._pieces = self._open()
            self._waiting = self._next_piece()
        given = ["" if each.startswith(PANDAS_INDEX) else each.strip() for each in schema.names]
        self.names = column_names(name, given, reading, hints)
        self.unnamed = {own for own, cell in zip(self.names, given) if not cell}
        types = list(map(columns.value_type, schema.types))
        self.stored_as_numbers = {place for place, t in enumerate(types) if columns.is_number(t)}
        self.stored_as_text = {place for place, t in enumerate(types) if columns.is_text(t)}
        first = [] if self._waiting is None else self._waiting.slice(0, FIRST_LINES).columns
        self.holds_days = list(map(columns.holds_days, first))
        self.first_cells = [
            columns.as_cells(column, holds_days).each(str).tolist()
            for column, holds_days in zip(first, self.holds_days)
        ] or [[]] * len(self.names)

    def _open(self) -> tuple[Any, Iterator[Any]]:
        if self._form == "parquet":
            return self._open_parquet()
        if self._form == "arrow":
            opened = pa.ipc.open_file(self._file)
            pieces = map(opened.get_batch, range(opened.num_record_batches))
        else:
            pieces = opened = pa.ipc.open_stream(self._file)
        self._size = _rows_a_batch(len(opened.schema))
        return opened.schema, iter(pieces)

    def _open_parquet(self) -> tuple[Any, Iterator[Any]]:
        from pyarrow import parquet

        about = parquet.read_metadata(self._file)
        groups = map(about.row_group, range(about.num_row_groups))
        chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
        self._n_rows = about.num_rows
        self._size = _rows_a_batch(sum(c.num_values for c in chunks) // max(about.num_rows, 1))
        # Text that takes under two bytes a cell is stored as codes, and is best read as codes.
        coded = [
            chunk.path_in_schema
            for chunk in chunks[: about.num_columns]
            if chunk.physical_type == "BYTE_ARRAY"
            and chunk.total_uncompressed_size < 2 * chunk.num_values
            and "." not in chunk.path_in_schema  # Not inside a list.
        ]
        # With a buffer, a large group of rows is not read whole.
        opened = parquet.ParquetFile(
            self._file, metadata=about, read_dictionary=coded, buffer_size=1 << 16, pre_buffer=False
        )
        return opened.schema_arrow, opened.iter_batches(self._size, use_threads=False)

    def _next_piece(self) -> Any:
        return next((piece for piece in self._pieces if piece.num_rows), None)

    def next_batch(self, least_rows: int) -> "ArrowBatch | None":
        pieces, n_rows = [], 0
        with self._read_errors():
            while self._waiting is not None and n_rows < max(least_rows, self._size):
                pieces.append(self._waiting)
                n_rows += self._waiting.num_rows
                self._waiting = self._next_piece()
        if not pieces:
            return None
        self.has_ended = self._waiting is None
        first, self._n_read = self._n_read + 1, self._n_read + n_rows
        whole = pieces[0] if len(pieces) == 1 else pa.concat_batches(pieces)
        return ArrowBatch(whole, first + np.arange(n_rows), self)

    @property
    def expected_rows(self) -> int | None:
        return self._n_rows

    @property
    def description(self) -> Description:
        return {"format": "parquet" if self._form == "parquet" else "arrow"}

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _read_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            if is_out_of_memory(error):
                raise
            reason = str(error).partition("\n")[0][:120]
            raise KnnError(f"{self.name} is truncated or damaged ({reason}).") from None


def _rows_a_batch(cells_a_row: int) -> int:
    return max(_CELLS_A_BATCH // max(cells_a_row, 1), _LEAST_ROWS_A_BATCH)


class ArrowBatch(Batch):
    def __init__(self, rows: Any, lines: Ints, reader: ArrowReader) -> None:
        self.rows, self.lines, self._reader = rows, lines, reader

    def columns(self, numbers: Collection[int], texts: Collection[int], mark: str) -> Parsed:
        parsed: Parsed = {}
        for place in (*numbers, *texts):
            column = self.rows.column(place)
            floats = columns.as_floats(column) if place in numbers else None
            holds_days = self._reader.holds_days[place]
            parsed[place] = columns.as_cells(column, holds_days) if floats is None else floats
        return parsed

    def vectors(self, place: int, length: int) -> Floats | None:
        return columns.as_vectors(self.rows.column(place), length)

    def take(self, rows: Ints | slice) -> Self:
        taken = self.rows[rows] if isinstance(rows, slice) else self.rows.take(rows)
        return type(self)(taken, self.lines[rows], self._reader)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        rows = pa.concat_batches([batch.rows for batch in batches])
        return cls(rows, np.concatenate([batch.lines for batch in batches]), batches[0]._reader)
