"""The model file: an uncompressed .npz of JSON and plain arrays. See docs/model-format.md."""

import io
import json
import math
import zipfile
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np

from knn_cli.arrays import Floats, offsets_of
from knn_cli.errors import KnnError, is_out_of_memory
from knn_cli.files.cells import Cells
from knn_cli.files.input import display_name, open_binary
from knn_cli.files.output import Output
from knn_cli.model.checks import require
from knn_cli.model.model import Model
from knn_cli.model.record import arrays_of, model_of, record_of
from knn_cli.options import Search
from knn_cli.table import Column, Table

FORMAT_VERSION = 2

_FORMAT = "knn-model"
_DESCRIPTION = "knn_model.npy"
_ZIP_MAGIC = b"PK\x03\x04"
# The first member's name comes this far into a zip file.
_NAME_OFFSET = 30
SIGNATURE_BYTES = _NAME_OFFSET + len(_DESCRIPTION)


def is_model(start: bytes) -> bool:
    """Whether a file that starts like this is a model, whole or not."""
    return start[_NAME_OFFSET:SIGNATURE_BYTES] == _DESCRIPTION.encode()


def save_model(model: Model, output: Output) -> None:
    with output.binary() as file:
        write_model(model, file)


def write_model(model: Model, file: BinaryIO) -> None:
    """The file must be seekable, or its bytes would differ."""
    table = model.dataset.table
    description: dict[str, Any] = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        **record_of(model),
        "rows": len(table),
        "numbers": [name for name, column in table.columns.items() if column.numbers is not None],
        "texts": [name for name, column in table.columns.items() if column.is_text],
        "vectors": [name for name, column in table.columns.items() if column.vectors is not None],
    }
    columns = (table[name] for name in description["texts"])
    # Compacting drops the values of rows that were left out.
    texts = [Cells(column.text_codes, column.values).compact() for column in columns]
    values = [value.encode() for column in texts for value in column.values]
    numbers = [table[name].floats for name in description["numbers"]]
    described = json.dumps(description, allow_nan=False).encode()
    with zipfile.ZipFile(file, "w") as archive:

        def add(name: str, dtype: str, rows: Sequence[Floats], shape: tuple[int, ...] = ()) -> None:
            """An array given row by row, so that the table is never copied whole."""
            header = {"descr": dtype, "fortran_order": False, "shape": shape or rows[0].shape}
            entry = zipfile.ZipInfo(name)  # Dated 1980: the same input gives the same bytes.
            entry.create_system = 3
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                for row in rows:
                    member.write(np.ascontiguousarray(row, dtype).data)

        add(_DESCRIPTION, "|u1", [np.frombuffer(described, "u1")])
        add("numbers.npy", "<f8", numbers, (len(numbers), len(table)))
        add("codes.npy", "<i4", [text.codes for text in texts], (len(texts), len(table)))
        add("value_counts.npy", "<i8", [np.array([len(text.values) for text in texts])])
        add("value_offsets.npy", "<i8", [offsets_of(np.array(list(map(len, values)), int))])
        add("value_bytes.npy", "|u1", [np.frombuffer(b"".join(values), "u1")])
        add("row_numbers.npy", "<i8", [table.row_numbers])
        for place, name in enumerate(description["vectors"]):
            add(f"vectors_{place}.npy", "<f8", [table[name].matrix])
        for name, array in arrays_of(model).items():
            add(f"{name}.npy", _type_of(name)[0], [array] if array.size else [], array.shape)


def _type_of(name: str) -> tuple[str, int]:
    """The type of an array that only some models have, and how many axes it has."""
    short = name.removeprefix("kriging_")
    is_whole = short in ("groups", "shape", "column", "dimension", "common_words")
    is_matrix = short in ("mixing", "linear_map", "common_words", "effects", "training_scores")
    return "<i8" if is_whole else "<f8", 2 if is_matrix else 1


def load_model(path: str, search: Search) -> Model:
    with open_binary(path) as file:
        return read_model(display_name(path), file, search)


def read_model(name: str, file: io.BufferedReader, search: Search) -> Model:
    start = file.peek(SIGNATURE_BYTES)[:SIGNATURE_BYTES]
    cut_short = start.startswith(_ZIP_MAGIC) and len(start) < SIGNATURE_BYTES
    if not is_model(start) and not cut_short:
        raise KnnError(
            f"{name} is not a knn model. `knn fit` makes one; a CSV file goes to --train."
        )
    try:
        seekable = file if file.seekable() else io.BytesIO(file.read())
        size = seekable.seek(0, io.SEEK_END)
        with zipfile.ZipFile(seekable) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > size:
                raise ValueError("its arrays are larger than the file")
            description = json.loads(_array(archive, _DESCRIPTION, "u1", 1).tobytes())
            if description["version"] > FORMAT_VERSION:
                raise KnnError(
                    f"{name} is in model format {description['version']}, from a newer knn; this "
                    f"one reads up to format {FORMAT_VERSION}. Upgrade knn, or fit the model again."
                )
            return _model(name, description, archive, search)
    except Exception as error:  # Damage can surface as nearly any error, in zipfile or in JSON.
        if isinstance(error, KnnError) or is_out_of_memory(error):
            raise
        raise KnnError(
            f"{name} is a damaged knn model ({str(error)[:80] or type(error).__name__}). "
            "Copy it again, or fit it again."
        ) from None


def _array(archive: zipfile.ZipFile, name: str, dtype: str, n_axes: int) -> Floats:
    """Read a member whole, which checks its checksum, and allocate nothing on its header's word."""
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    data = archive.read(name)
    header = io.BytesIO(data)
    np.lib.format.read_magic(header)
    shape, is_fortran, found = np.lib.format.read_array_header_1_0(header)
    require(found == np.dtype(dtype) and len(shape) == n_axes and not is_fortran, f"{name}'s type")
    require(math.prod(shape) * found.itemsize == len(data) - header.tell(), f"{name}'s size")
    return np.frombuffer(data, found, offset=header.tell()).reshape(shape)


def _model(
    name: str, description: dict[str, Any], archive: zipfile.ZipFile, search: Search
) -> Model:
    require(description["format"] == _FORMAT and description["version"] >= 1, "the format")
    table = _table(name, description, archive)
    if description["version"] == 1:
        from knn_cli.model.migration import from_format_1

        description, table = from_format_1(description, table)
    names = (member.removesuffix(".npy") for member in archive.namelist())
    optional = (key for key in names if key.startswith(("mixing", "groups", "kriging_")))
    arrays = {key: _array(archive, f"{key}.npy", *_type_of(key)) for key in optional}
    return model_of(description, table, arrays, search)


def _table(name: str, description: dict[str, Any], archive: zipfile.ZipFile) -> Table:
    n_rows = description["rows"]
    numbers = _array(archive, "numbers.npy", "<f8", 2)
    codes = _array(archive, "codes.npy", "<i4", 2)
    rows = _array(archive, "row_numbers.npy", "<i8", 1)
    counts = _array(archive, "value_counts.npy", "<i8", 1)
    offsets = _array(archive, "value_offsets.npy", "<i8", 1)
    text = _array(archive, "value_bytes.npy", "u1", 1).tobytes()
    require(numbers.shape == (len(description["numbers"]), n_rows), "the table of numbers")
    require(codes.shape == (len(description["texts"]), n_rows), "the table of text")
    require(len(rows) == n_rows > 0 and len(counts) == len(codes), "the number of rows")
    require(len(offsets) == counts.sum() + 1 and offsets[-1] == len(text), "the text")
    require((np.diff(offsets) >= 0).all() and (counts >= 0).all(), "the text")
    require(((codes >= -1) & (codes < counts[:, None])).all(), "the text")
    values = [text[start:end].decode() for start, end in pairwise(offsets.tolist())]
    columns = {name: Column(name, cells) for name, cells in zip(description["numbers"], numbers)}
    spans = pairwise(offsets_of(counts).tolist())
    for column, cells, (start, end) in zip(description["texts"], codes, spans):
        columns[column] = Column(column, None, cells, values[start:end])
    for place, column in enumerate(description.get("vectors", ())):
        vectors = _array(archive, f"vectors_{place}.npy", "<f8", 2)
        require(len(vectors) == n_rows and vectors.size, "a column of vectors")
        columns[column] = Column(column, vectors=vectors)
    return Table(name, columns, rows, rows)
