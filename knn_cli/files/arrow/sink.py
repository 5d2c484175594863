"""Writing a Parquet or Arrow file."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from knn_cli.files.arrow.reader import PANDAS_INDEX, ArrowBatch
from knn_cli.files.output import Output
from knn_cli.files.sink import Part
from knn_cli.files.typed_sink import MICROSECONDS_A_DAY, CellType, TypedColumn, TypedSink

_TYPES = {
    "whole": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "text": pa.string(),
}


class ArrowSink(TypedSink):
    def __init__(self, output: Output, is_parquet: bool) -> None:
        super().__init__(output)
        self._is_parquet = is_parquet

    def _kept(self, part: Part, places: Sequence[int]) -> list[TypedColumn]:
        """A column that comes from Arrow keeps its type, unless cells of it were filled in."""
        if not isinstance(part.batch, ArrowBatch):
            return super()._kept(part, places)
        edited = [edit.place for edit in part.edits]
        columns = dict(zip(edited, super()._kept(part, edited)))
        for place in set(places).difference(edited):
            # A slice would be pickled with all of the array that it is cut from.
            columns[place] = TypedColumn("stored", pa.concat_arrays([part.batch.rows[place]]))
        return [columns[place] for place in places]

    def _save(self, file: Any, parts: Iterator[tuple[int, list[TypedColumn]]]) -> None:
        batches = (
            pa.record_batch([_array(c, t, n) for c, t in zip(columns, self.types)], self._names)
            for n, columns in parts
        )
        first = next(batches, None)
        schema = (
            pa.schema(dict.fromkeys(self._names, pa.string())) if first is None else first.schema
        )
        if self._is_parquet:
            from pyarrow import parquet

            writer = parquet.ParquetWriter(file, schema)
        else:
            writer = pa.ipc.new_file(file, schema)
        with writer:
            for batch in chain([] if first is None else [first], batches):
                writer.write_batch(batch)

    @property
    def _names(self) -> list[str]:
        """A column with no name gets the one that pandas gives to an index."""
        unnamed = [name for name in self.names if name in self.heading.unnamed]
        return [f"{PANDAS_INDEX}{unnamed.index(n)}__" if n in unnamed else n for n in self.names]


def _array(column: TypedColumn, kind: CellType, n_rows: int) -> Any:
    if kind == "stored":
        is_coded = pa.types.is_dictionary(column.values.type)  # Each part has codes of its own.
        return column.values.dictionary_decode() if is_coded else column.values
    if kind == "text":
        cells = column.as_cells()
        values = pa.array([*(text or None for text in cells.values), None], pa.string())
        return values.take(np.where(cells.codes < 0, len(cells.values), cells.codes))
    numbers = column.numbers(n_rows)
    is_missing = np.isnan(numbers)
    if kind != "number":
        numbers = np.where(is_missing, 0, numbers).astype(np.int64)
    if kind == "date":
        numbers = (numbers // MICROSECONDS_A_DAY).astype(np.int32)
    return pa.array(numbers, mask=is_missing).cast(_TYPES[kind])
