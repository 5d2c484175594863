"""An open Parquet or Arrow file, read a batch at a time."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pyarrow as pa
lazy from pyarrow import parquet

from knn_cli.arrays import Ints
from knn_cli.errors import KnnError, is_out_of_memory
from knn_cli.files.read.arrow_columns import cells_of, without_views
from knn_cli.files.reader import FIRST_LINES, Batch, Reader
from knn_cli.table.cells import Cells

CELLS_PER_BATCH = 1 << 19
_MIN_ROWS_PER_BATCH = 1024
PANDAS_INDEX = "__index_level_"
_INDEX_TYPE = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}


class ArrowReader(Reader):
    def __init__(self, name: str, file: io.BufferedIOBase, form: str) -> None:
        self.name, self._file, self._form = name, file, form
        self._n_read = self._n_taken = 0  # Rows given out, and rows taken from the file.
        self.description = {"format": "parquet" if form == "parquet" else "arrow"}
        with self._read_errors():
            schema, self._pieces = self._open()
            fields = [field.with_type(without_views(field.type)) for field in schema]
            self.pandas_metadata = about = schema.pandas_metadata or {}
            indexes = about.get("index_columns", [])
            # pandas stores an index of evenly spaced ids as its start and step, with no column.
            self._range = next((i for i in indexes if isinstance(i, dict) and i["name"]), None)
            if self._range and (label := str(self._range["name"])) not in schema.names:
                fields.append(pa.field(label, pa.int64()))
                about["index_columns"] = [label]
                about["columns"].append(_INDEX_TYPE | {"name": label, "field_name": label})
            self.schema = pa.schema(fields, schema.metadata)
            self._waiting = self._next_piece()
        names = self.schema.names
        self.header = ["" if name.startswith(PANDAS_INDEX) else name.strip() for name in names]
        self.declared = {n: "id" for n, name in enumerate(schema.names) if PANDAS_INDEX in name}
        self.declared |= dict.fromkeys(range(len(schema), len(names)), "id")
        self.n_index_columns = sum(name in about.get("index_columns", ()) for name in names)
        # Parquet keeps only text as a category, but pandas notes which others were.
        columns = about.get("columns", ())
        self.categories = {
            c.get("field_name") for c in columns if c["pandas_type"] == "categorical"
        }
        self.first_cells = [Cells.of([])] * len(fields)
        if self._waiting is not None:
            first = self._waiting.slice(0, FIRST_LINES)
            batch = ArrowBatch(first, np.arange(len(first)), self)
            self.first_cells = batch.cells(range(len(fields)))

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
        about = parquet.read_metadata(self._file)
        groups = map(about.row_group, range(about.num_row_groups))
        chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
        self.expected_rows = about.num_rows
        self._size = _rows_a_batch(sum(c.num_values for c in chunks) // max(about.num_rows, 1))
        # With a buffer, a large group of rows is not read whole. Spark's timestamps are read as
        # microseconds, since nanoseconds end in the year 2262.
        options = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
        opened = parquet.ParquetFile(self._file, metadata=about, **options)
        return opened.schema_arrow, opened.iter_batches(self._size, use_threads=False)

    def _next_piece(self) -> Any:
        if (piece := next((piece for piece in self._pieces if piece.num_rows), None)) is None:
            return None
        rows, self._n_taken = self._n_taken + np.arange(len(piece)), self._n_taken + len(piece)
        if self._range and piece.num_columns < len(self.schema):
            ids = self._range["start"] + self._range["step"] * rows
            piece = piece.append_column(self.schema[-1], pa.array(ids))
        return piece if piece.schema == self.schema else piece.cast(self.schema)

    def next_batch(self, min_rows: int) -> ArrowBatch | None:
        pieces, n_rows = [], 0
        with self._read_errors():
            while self._waiting is not None and n_rows < max(min_rows, self._size):
                pieces.append(self._waiting)
                n_rows += self._waiting.num_rows
                self._waiting = self._next_piece()
        if not pieces:
            return None
        self.has_ended = self._waiting is None
        first, self._n_read = self._n_read + 1, self._n_read + n_rows
        whole = pieces[0] if len(pieces) == 1 else pa.concat_batches(pieces)
        return ArrowBatch(whole, first + np.arange(n_rows), self)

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
    return max(CELLS_PER_BATCH // max(cells_a_row, 1), _MIN_ROWS_PER_BATCH)


class ArrowBatch(Batch):
    def __init__(self, rows: Any, lines: Ints, reader: ArrowReader) -> None:
        self.rows, self.lines, self._reader = rows, lines, reader

    def cells(self, places: Sequence[int]) -> list[Cells]:
        fields, categories = self._reader.schema, self._reader.categories
        return [cells_of(self.rows[n], fields[n], fields[n].name in categories) for n in places]

    def take(self, rows: Ints | slice) -> Self:
        taken = self.rows[rows] if isinstance(rows, slice) else self.rows.take(rows)
        return type(self)(taken, self.lines[rows], self._reader)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        rows = pa.concat_batches([batch.rows for batch in batches])
        return cls(rows, np.concatenate([batch.lines for batch in batches]), batches[0]._reader)
