"""The model file: an uncompressed .npz of JSON and plain arrays.

See docs/reference/model-format.md.
"""

import io
import json
import zipfile
from functools import partial
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from knn_cli.arrays import offsets_of
from knn_cli.errors import KnnError, is_out_of_memory
from knn_cli.files.read.input import display_name, open_binary
from knn_cli.files.write.output import Output
from knn_cli.model.file.archive import HEADER_BYTES, Archive, add_array, contents_of
from knn_cli.model.file.checks import require
from knn_cli.model.file.description import Description, description_of, model_of, optional_arrays
from knn_cli.model.file.migration import from_format_1
from knn_cli.model.model import Model
from knn_cli.options import Search
from knn_cli.table.cells import Cells
from knn_cli.table.column import Column
from knn_cli.table.table import Table

FORMAT_VERSION = 3

_FORMAT = "knn-model"
_DESCRIPTION = "knn_model.npy"
_ZIP_MAGIC = b"PK\x03\x04"
SIGNATURE_BYTES = HEADER_BYTES + len(_DESCRIPTION)


def is_model(start: bytes) -> bool:
    """Return whether a file that starts with these bytes is a model, even a damaged one."""
    return start[HEADER_BYTES:SIGNATURE_BYTES] == _DESCRIPTION.encode()


def save_model(model: Model, output: Output) -> None:
    with output.binary() as file:
        write_model(model, file)


def write_model(model: Model, file: BinaryIO) -> None:
    """Write the model to a file, which must be seekable: `zipfile` writes other bytes to a pipe."""
    table = model.dataset.table
    description: Description = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        **description_of(model),
        "rows": len(table),
        "numbers": [name for name, column in table.columns.items() if column.numbers is not None],
        "texts": [name for name, column in table.columns.items() if column.is_text],
        "vectors": [name for name, column in table.columns.items() if column.vectors is not None],
    }
    columns = (table[name] for name in description["texts"])
    # Compacting drops any value that occurs only in rows that were left out of the model.
    texts = [Cells(column.text_codes, column.values).compact() for column in columns]
    values = [value.encode() for column in texts for value in column.values]
    numbers = [table[name].floats for name in description["numbers"]]
    description_json = json.dumps(description, allow_nan=False).encode()
    with zipfile.ZipFile(file, "w") as archive:
        add = partial(add_array, archive)
        add(_DESCRIPTION, "|u1", [np.frombuffer(description_json, "u1")])
        add("numbers.npy", "<f8", numbers, (len(numbers), len(table)))
        add("codes.npy", "<i4", [text.codes for text in texts], (len(texts), len(table)))
        add("value_counts.npy", "<i8", [np.array([len(text.values) for text in texts])])
        add("value_offsets.npy", "<i8", [offsets_of(np.array(list(map(len, values)), int))])
        add("value_bytes.npy", "|u1", [np.frombuffer(b"".join(values), "u1")])
        add("row_numbers.npy", "<i8", [table.row_numbers])
        for place, name in enumerate(description["vectors"]):
            add(f"vectors_{place}.npy", "<f8", [table[name].matrix])
        for name, array in optional_arrays(model).items():
            dtype, _ = _dtype_and_axes(name)
            add(f"{name}.npy", dtype, [array] if array.size else [], array.shape)


def _dtype_and_axes(name: str) -> tuple[str, int]:
    """Return the type and the number of axes of one of the `optional_arrays`."""
    short = name.removeprefix("kriging_")
    is_integer = short in ("groups", "shape", "column", "dimension", "common_words")
    is_matrix = short in ("mixing", "linear_map", "common_words", "effects", "training_scores")
    return "<i8" if is_integer else "<f8", 2 if is_matrix else 1


def load_model(path: str, search: Search, is_mapped: bool = False) -> Model:
    """Read a model from a path.

    With `is_mapped`, the file is memory-mapped, so it must not be overwritten while the model is in
    use.
    """
    with open_binary(path) as file:
        return read_model(display_name(path), file, search, is_mapped)


def read_model(
    name: str, file: io.BufferedReader, search: Search, is_mapped: bool = False
) -> Model:
    """Read a model from an open file. `name` is what error messages call the file."""
    start = file.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES]
    is_truncated = start.startswith(_ZIP_MAGIC) and len(start) < SIGNATURE_BYTES
    if not is_model(start) and not is_truncated:
        raise KnnError(
            f"{name} is not a knn model. `knn fit` makes one; a CSV file goes to --train."
        )
    try:
        data = contents_of(file, is_mapped)
    except OSError as error:
        raise KnnError(f"Cannot read {name}: {error.strerror}.") from None
    try:
        archive = Archive(data)
        description = json.loads(archive.array(_DESCRIPTION, "u1", 1).tobytes())
        if description["version"] > FORMAT_VERSION:
            raise KnnError(
                f"{name} is in model format {description['version']}, from a newer knn; this "
                f"one reads up to format {FORMAT_VERSION}. Upgrade knn, or fit the model again."
            )
        return _model_from(name, description, archive, search)
    except Exception as error:  # Damage can surface as nearly any error, in zipfile or in JSON.
        if isinstance(error, KnnError) or is_out_of_memory(error):
            raise
        raise KnnError(
            f"{name} is a damaged knn model ({str(error)[:80] or type(error).__name__}). "
            "Copy it again, or fit it again."
        ) from None


def _model_from(name: str, description: Description, archive: Archive, search: Search) -> Model:
    require(description["format"] == _FORMAT and description["version"] >= 1, "the format")
    table = _table_from(name, description, archive)
    if description["version"] == 1:
        description, table = from_format_1(description, table)
    arrays = {}
    for member in archive.names:
        if member.startswith(("mixing", "groups", "kriging_")):
            key = member.removesuffix(".npy")
            dtype, n_axes = _dtype_and_axes(key)
            arrays[key] = archive.array(f"{key}.npy", dtype, n_axes)
    return model_of(description, table, arrays, search)


def _table_from(name: str, description: Description, archive: Archive) -> Table:
    """Return the training rows, after checking that their arrays agree with each other."""
    n_rows = description["rows"]
    numbers = archive.array("numbers.npy", "<f8", 2)
    codes = archive.array("codes.npy", "<i4", 2)
    row_numbers = archive.array("row_numbers.npy", "<i8", 1)
    counts = archive.array("value_counts.npy", "<i8", 1)
    offsets = archive.array("value_offsets.npy", "<i8", 1)
    text = archive.array("value_bytes.npy", "u1", 1).tobytes()
    require(numbers.shape == (len(description["numbers"]), n_rows), "the table of numbers")
    require(codes.shape == (len(description["texts"]), n_rows), "the table of text")
    require(len(row_numbers) == n_rows > 0 and len(counts) == len(codes), "the number of rows")
    require(len(offsets) == counts.sum() + 1 and offsets[-1] == len(text), "the text")
    require((np.diff(offsets) >= 0).all() and (counts >= 0).all(), "the text")
    require(codes.min(initial=0) >= -1 and (codes.max(axis=1) < counts).all(), "the text")
    values = [text[start:end].decode() for start, end in pairwise(offsets.tolist())]
    columns = {name: Column(name, cells) for name, cells in zip(description["numbers"], numbers)}
    spans = pairwise(offsets_of(counts).tolist())
    for column, cells, (start, end) in zip(description["texts"], codes, spans):
        columns[column] = Column(column, None, cells, values[start:end])
    for place, column in enumerate(description.get("vectors", ())):
        vectors = archive.array(f"vectors_{place}.npy", "<f8", 2)
        require(len(vectors) == n_rows and vectors.size, "a column of vectors")
        columns[column] = Column(column, vectors=vectors)
    return Table(name, columns, row_numbers, row_numbers)
