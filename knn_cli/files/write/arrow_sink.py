"""Writing a Parquet or Arrow file."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow import parquet

from knn_cli.arrays import Floats
from knn_cli.files.read.arrow import PANDAS_INDEX, ArrowBatch, ArrowReader
from knn_cli.files.values.stored_values import of_written, one_per_row
from knn_cli.files.write.output import Output
from knn_cli.files.write.sink import Edit, Part
from knn_cli.files.write.typed_column import TypedColumn
from knn_cli.files.write.typed_sink import TypedSink
from knn_cli.table.cells import Cells
from knn_cli.table.stored import TEXT_TYPES, CellType, Stored

# Each cell type has an Arrow type, and a factor that converts `Stored.numbers` to that type's unit.
_TYPES = {
    "whole": (pa.int64(), 1),
    "boolean": (pa.bool_(), 1),
    "date": (pa.date32(), 1 / 86400),
    "datetime": (pa.timestamp("us"), 1e6),
    "time": (pa.time64("us"), 1e6),
    "duration": (pa.duration("us"), 1e6),
}


class ArrowSink(TypedSink):
    def __init__(self, output: Output, is_parquet: bool) -> None:
        super().__init__(output)
        self._is_parquet = is_parquet
        # Each column's categories are collected here, since all parts of a file must share them.
        self._categories: dict[int, Any] = {}

    def _kept(self, part: Part) -> list[TypedColumn]:
        if not isinstance(batch := part.batch, ArrowBatch):
            return super()._kept(part)
        places = self.heading.kept_places
        # This copies each column, since a slice would be pickled with the whole array behind it.
        arrays = {place: pa.concat_arrays([batch.rows[place]]) for place in places}
        for edit in part.edits:
            (old,) = batch.cells([edit.place])
            arrays[edit.place] = self._edited(arrays[edit.place], old, edit)
        field = batch.rows.field
        return [TypedColumn("text", arrow=arrays[n], metadata=field(n).metadata) for n in places]

    def _edited(self, array: Any, cells: Cells, edit: Edit) -> Any:
        """Return the array with the edit's cells cast to its type, and the others unchanged."""
        assert isinstance(cells.values, Stored)
        new = self._typed(one_per_row(of_written(edit.cells, cells.values.type)))
        plain = getattr(array.type, "value_type", getattr(array.type, "storage_type", array.type))
        added = _array(new, new.type).cast(plain, safe=False).cast(array.type)
        rows = np.arange(len(array))
        rows[edit.rows] = len(array) + np.arange(len(added))
        return pa.concat_arrays([array, added]).take(rows)

    def _typed(self, column: Floats | Cells) -> TypedColumn:
        stored = column.values if isinstance(column, Cells) else None
        if not (isinstance(column, Cells) and isinstance(stored, Stored)) or stored.arrow is None:
            return super()._typed(column)
        array = stored.arrow.take(pa.array(column.codes, mask=column.codes < 0))
        kind: CellType = "category" if stored.type == "category" else "text"
        return TypedColumn(kind, arrow=array, metadata=stored.arrow_field.metadata)

    def write(self, formatted: tuple[int, list[TypedColumn]]) -> None:
        super().write(formatted)
        for place, column in enumerate(formatted[1]):
            if column.type == "category" or isinstance(column.arrow, pa.DictionaryArray):
                array = _array(column, "text")
                in_part = getattr(array, "dictionary", array).drop_null()
                known = self._categories.get(place, in_part)
                self._categories[place] = pa.concat_arrays([known, in_part]).unique()

    def _save(self, file: Any, parts: Iterator[list[TypedColumn]]) -> None:
        batches = map(self._batch, parts)
        first = list(islice(batches, 1))
        schema = first[0].schema if first else pa.schema(dict.fromkeys(self._names, "string"))
        open_writer = parquet.ParquetWriter if self._is_parquet else pa.ipc.new_file
        with open_writer(file, schema) as writer:
            for batch in chain(first, batches):
                writer.write_batch(batch)

    def _batch(self, columns: list[TypedColumn]) -> Any:
        arrays = list(map(_array, columns, self.types))
        for place, categories in self._categories.items():
            array = arrays[place]
            codes = pc.index_in(array.cast(categories.type), value_set=categories)
            is_ordered = getattr(array.type, "ordered", False)
            arrays[place] = pa.DictionaryArray.from_arrays(codes, categories, ordered=is_ordered)
        fields = (
            pa.field(name, array.type, metadata=column.metadata)
            for name, array, column in zip(self._names, arrays, columns)
        )
        return pa.record_batch(arrays, pa.schema(fields, self._pandas_metadata()))

    def _pandas_metadata(self) -> dict[str, str] | None:
        """Return the input's pandas metadata, its index and types, for the columns that remain."""
        reader = self.heading.source and self.heading.source.reader
        if not isinstance(reader, ArrowReader) or not (metadata := dict(reader.pandas_metadata)):
            return None
        kept = self._names[: len(self.heading.kept_places)]
        metadata["index_columns"] = [name for name in metadata["index_columns"] if name in kept]
        metadata["columns"] = [c for c in metadata["columns"] if c.get("field_name") in kept]
        return {"pandas": json.dumps(metadata | {"column_indexes": []})}

    @property
    def _names(self) -> list[str]:
        """Return the column names, where an unnamed column gets pandas' name for an index."""
        unnamed = [name for name in self.names if name in self.heading.unnamed]
        return [f"{PANDAS_INDEX}{unnamed.index(n)}__" if n in unnamed else n for n in self.names]


def _array(column: TypedColumn, kind: CellType) -> Any:
    if column.arrow is not None:
        return column.arrow
    if kind in TEXT_TYPES:
        cells = column.as_cells()
        values = pa.array([*(text or None for text in cells.values), None], pa.string())
        return values.take(np.where(cells.codes < 0, len(cells.values), cells.codes))
    numbers = column.numbers
    if kind == "number":
        return pa.array(numbers, mask=np.isnan(numbers))
    arrow_type, ticks = _TYPES[kind]
    whole = np.rint(np.nan_to_num(numbers) * ticks).astype(np.int32 if kind == "date" else np.int64)
    return pa.array(whole, mask=np.isnan(numbers)).cast(arrow_type)
