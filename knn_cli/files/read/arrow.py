"""Reading a Parquet or Arrow file, a batch at a time."""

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
MIN_ROWS_PER_BATCH = 1024
PANDAS_INDEX = "__index_level_"
_INDEX_TYPE = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}


class ArrowReader(Reader):
    def __init__(self, name: str, file: io.BufferedIOBase, form: str) -> None:
        self.name, self._file = name, file
        self.description = {"format": "parquet" if form == "parquet" else "arrow"}
        with self._read_errors():
            schema, pieces = self._open_parquet() if form == "parquet" else self._open_ipc(form)
            fields = [field.with_type(without_views(field.type)) for field in schema]
            self.pandas_metadata = recorded = schema.pandas_metadata or {}
            indexes = recorded.get("index_columns", [])
            # pandas stores an index of evenly spaced ids as its start and step, with no column.
            self._range = next((i for i in indexes if isinstance(i, dict) and i["name"]), None)
            if self._range and (label := str(self._range["name"])) not in schema.names:
                fields.append(pa.field(label, pa.int64()))
                recorded["index_columns"] = [label]
                recorded["columns"].append(_INDEX_TYPE | {"name": label, "field_name": label})
            self.schema = pa.schema(fields, schema.metadata)
            self._batches = self._as_batches(pieces)
            self._upcoming = next(self._batches, None)
        names = self.schema.names
        self.header = ["" if name.startswith(PANDAS_INDEX) else name.strip() for name in names]
        self.declared = {n: "id" for n, name in enumerate(schema.names) if PANDAS_INDEX in name}
        self.declared |= dict.fromkeys(range(len(schema), len(names)), "id")
        self.n_index_columns = sum(name in recorded.get("index_columns", ()) for name in names)
        # Parquet stores only text as categories, but pandas records which other columns were too.
        categorical = (c for c in recorded.get("columns", ()) if c["pandas_type"] == "categorical")
        self.categories = {column.get("field_name") for column in categorical}
        self.first_cells = [Cells.of([])] * len(fields)
        if self._upcoming is not None:
            self.first_cells = next(self._upcoming.parts(FIRST_LINES)).cells(range(len(fields)))

    def _open_ipc(self, form: str) -> tuple[Any, Iterator[Any]]:
        if form == "arrow":
            opened = pa.ipc.open_file(self._file)
            pieces = map(opened.get_batch, range(opened.num_record_batches))
        else:
            pieces = opened = pa.ipc.open_stream(self._file)
        self._batch_rows = _rows_per_batch(len(opened.schema))
        return opened.schema, iter(pieces)

    def _open_parquet(self) -> tuple[Any, Iterator[Any]]:
        metadata = parquet.read_metadata(self._file)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(place) for group in groups for place in range(group.num_columns)]
        self.expected_rows = metadata.num_rows
        n_cells = sum(chunk.num_values for chunk in chunks)
        self._batch_rows = _rows_per_batch(n_cells // max(metadata.num_rows, 1))
        # The buffer stops a large row group from being read whole. Spark's timestamps are read as
        # microseconds, since nanoseconds overflow in the year 2262.
        options = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
        opened = parquet.ParquetFile(self._file, metadata=metadata, **options)
        return opened.schema_arrow, opened.iter_batches(self._batch_rows, use_threads=False)

    def _as_batches(self, pieces: Iterator[Any]) -> Iterator[ArrowBatch]:
        """Yield each piece that has rows, cast to `schema` and with any range index added."""
        n_rows = 0
        for piece in filter(len, pieces):
            rows = np.arange(n_rows, n_rows + len(piece))
            n_rows += len(piece)
            if self._range and piece.num_columns < len(self.schema):
                ids = self._range["start"] + self._range["step"] * rows
                piece = piece.append_column(self.schema[-1], pa.array(ids))
            piece = piece if piece.schema == self.schema else piece.cast(self.schema)
            yield ArrowBatch(piece, rows + 1, self)

    def next_batch(self, min_rows: int) -> ArrowBatch | None:
        batches, n_rows = [], 0
        with self._read_errors():
            while self._upcoming is not None and n_rows < max(min_rows, self._batch_rows):
                batches.append(self._upcoming)
                n_rows += len(self._upcoming)
                self._upcoming = next(self._batches, None)
        if not batches:
            return None
        self.has_ended = self._upcoming is None
        return batches[0] if len(batches) == 1 else ArrowBatch.joined(batches)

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


def _rows_per_batch(cells_per_row: int) -> int:
    return max(CELLS_PER_BATCH // max(cells_per_row, 1), MIN_ROWS_PER_BATCH)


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
