"""The model file: an uncompressed .npz of JSON and plain arrays. See docs/model-format.md."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import MISSING, asdict, fields, replace
from itertools import pairwise
from types import UnionType
from typing import Any, Literal, get_args, get_origin

import numpy as np

from knn_cli.arrays import Floats, offsets_of
from knn_cli.errors import KnnError
from knn_cli.features.encoder import Encoder, Feature
from knn_cli.files.cells import Cells
from knn_cli.files.stream import display_name, open_binary
from knn_cli.model.model import Model, Origin, n_dimensions
from knn_cli.settings import Settings
from knn_cli.table import Column, Table

FORMAT_VERSION = 1

_FORMAT = "knn-model"
_DESCRIPTION = "knn_model.npy"
_ZIP_MAGIC = b"PK\x03\x04"
# The first member's name comes this far into a zip file.
_NAME_OFFSET = 30
SIGNATURE_BYTES = _NAME_OFFSET + len(_DESCRIPTION)


def is_model(start: bytes) -> bool:
    """Whether a file that starts like this is a model, whole or not."""
    return start[_NAME_OFFSET:SIGNATURE_BYTES] == _DESCRIPTION.encode()


def model_bytes(model: Model) -> memoryview:
    settings = asdict(replace(model.settings, ignore=()))  # Not even the names of such columns.
    if settings["p"] == math.inf:
        settings["p"] = "inf"  # JSON has no infinity.
    description: dict[str, Any] = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "settings": settings,
        "k_rule": model.k_rule,
        "origin": asdict(model.origin),
        "features": [_without_defaults(feature) for feature in model.encoder.features],
        "rows": len(model.table),
        "numbers": [name for name, c in model.table.columns.items() if c.codes is None],
        "texts": [name for name, c in model.table.columns.items() if c.codes is not None],
    }
    columns = (model.table[name] for name in description["texts"])
    # Compacting drops the values of rows that were left out.
    texts = [Cells(column.text_codes, column.values).compact() for column in columns]
    values = [value.encode() for column in texts for value in column.values]
    numbers = [model.table[name].floats for name in description["numbers"]]
    shape = (-1, len(model.table))
    members = {
        _DESCRIPTION: np.frombuffer(json.dumps(description, allow_nan=False).encode(), "u1"),
        "numbers.npy": np.array(numbers, "<f8").reshape(shape),
        "codes.npy": np.array([column.codes for column in texts], "<i4").reshape(shape),
        "value_counts.npy": np.array([len(column.values) for column in texts], "<i8"),
        "value_offsets.npy": offsets_of(np.array(list(map(len, values)), int)).astype("<i8"),
        "value_bytes.npy": np.frombuffer(b"".join(values), "u1"),
        "row_numbers.npy": model.table.row_numbers.astype("<i8"),
    }  # fmt: skip
    if model.encoder.mixing is not None:
        members["mixing.npy"] = np.ascontiguousarray(model.encoder.mixing, "<f8")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            entry = zipfile.ZipInfo(
                name
            )  # Dated 1980, so that the same input gives the same bytes.
            entry.create_system = 3
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
    return file.getbuffer()


def _without_defaults(feature: Feature) -> dict[str, Any]:
    pairs = ((field, getattr(feature, field.name)) for field in fields(feature))
    return {
        field.name: value
        for field, value in pairs
        if field.default is MISSING or (value != field.default and value != [])
    }


def load_model(path: str) -> Model:
    with open_binary(path) as file:
        return read_model(display_name(path), file)


def read_model(name: str, file: io.BufferedReader) -> Model:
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
            return _model(name, description, archive)
    except KnnError:
        raise
    except Exception as error:  # Damage can surface as nearly any error, in zipfile or in JSON.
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
    _require(found == np.dtype(dtype) and len(shape) == n_axes and not is_fortran, f"{name}'s type")
    _require(math.prod(shape) * found.itemsize == len(data) - header.tell(), f"{name}'s size")
    return np.frombuffer(data, found, offset=header.tell()).reshape(shape)


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is not as declared")


def _model(name: str, description: dict[str, Any], archive: zipfile.ZipFile) -> Model:
    _require(description["format"] == _FORMAT and description["version"] == 1, "the format")
    saved: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in description["settings"].items()
    }
    saved["p"] = saved["p"] and float(saved["p"])
    settings = Settings(**saved)
    assert settings.metric is not None
    mixed = settings.learn_map or settings.metric == "mahalanobis"
    encoder = Encoder(
        [Feature(**feature) for feature in description["features"]],
        settings.metric,
        settings.p or 2.0,
        settings.case_sensitive,
        _array(archive, "mixing.npy", "<f8", 2).copy() if mixed else None,
    )
    table = _table(name, description, archive)
    for feature in encoder.features:
        table.columns[feature.name] = replace(table[feature.name], date_order=feature.date_order)
    model = Model(settings, encoder, table, Origin(**description["origin"]), description["k_rule"])
    _check(model)
    return model


def _table(name: str, description: dict[str, Any], archive: zipfile.ZipFile) -> Table:
    n_rows = description["rows"]
    numbers, codes = (
        _array(archive, "numbers.npy", "<f8", 2),
        _array(archive, "codes.npy", "<i4", 2),
    )
    rows = _array(archive, "row_numbers.npy", "<i8", 1)
    counts = _array(archive, "value_counts.npy", "<i8", 1)
    offsets = _array(archive, "value_offsets.npy", "<i8", 1)
    text = _array(archive, "value_bytes.npy", "u1", 1).tobytes()
    _require(numbers.shape == (len(description["numbers"]), n_rows), "the table of numbers")
    _require(codes.shape == (len(description["texts"]), n_rows), "the table of text")
    _require(len(rows) == n_rows > 0 and len(counts) == len(codes), "the number of rows")
    _require(len(offsets) == counts.sum() + 1 and offsets[-1] == len(text), "the text")
    _require((np.diff(offsets) >= 0).all() and (counts >= 0).all(), "the text")
    _require(((codes >= -1) & (codes < counts[:, None])).all(), "the text")
    values = [text[start:end].decode() for start, end in pairwise(offsets.tolist())]
    columns = {name: Column(name, cells) for name, cells in zip(description["numbers"], numbers)}
    spans = pairwise(offsets_of(counts).tolist())
    for column, cells, (start, end) in zip(description["texts"], codes, spans):
        columns[column] = Column(column, None, cells, values[start:end])
    return Table(name, columns, rows, rows)


def _check(model: Model) -> None:
    """A file with good checksums may still have been written wrongly. Find out before any use."""
    settings, encoder, origin, table = model.settings, model.encoder, model.origin, model.table
    _require(all(map(_is_well_typed, [settings, origin, *encoder.features])), "a value's type")
    for field in fields(settings):
        choices, value = field.metadata["flag"].choices, getattr(settings, field.name)
        _require(not choices or value in (*choices, field.default), field.name)
    _require(settings.task and model.k_rule in (None, "sqrt", "auto"), "a setting")
    _require(1 <= settings.n_neighbors <= len(table) and encoder.p >= 1, "k or p")
    _require(0 <= settings.seed < 2**63 and len(table) <= origin.n_rows < 2**62, "a count")
    _require(all(0 <= origin.positions[name] < origin.width for name in table.columns), "a column")
    kept = [*encoder.encodings, settings.target, *filter(None, [settings.id])]
    _require(sorted(map(str, kept)) == sorted(table.columns), "the columns")
    for feature in encoder.features:
        column = table[feature.name]
        letters = column.values if feature.encoding == "letters" else ["1"]
        is_text = feature.encoding in ("category", "letters", "words")
        _require(is_text == (column.codes is not None), feature.name)
        _require(feature.length == len(letters[0]) and feature.weight >= 0, feature.name)
        _require(all(1 <= idf < 100 for idf in feature.idf), feature.name)
    _require(not table[str(settings.target)].missing.any() and model.target, "the target")
    geometry = encoder.geometry
    numbers = [geometry.center, geometry.factors, geometry.weights]
    _require(
        all(np.isfinite(each).all() for each in numbers)
        and any(f.weight for f in encoder.features),
        "a scale",
    )
    _require(not model.encoded.remarks.unseen.total(), "a category")
    if encoder.mixing is not None:
        square = encoder.mixing.shape == (n_dimensions(encoder),) * 2
        _require(square and (np.abs(encoder.mixing) < 1e50).all(), "the map")


def _is_well_typed(instance: Any) -> bool:
    return all(_fits(getattr(instance, field.name), field.type) for field in fields(instance))


def _fits(value: Any, hint: Any) -> bool:
    kind, parts = get_origin(hint), get_args(hint)
    if kind is Literal:
        return value in parts
    if kind is UnionType:
        return any(_fits(value, part) for part in parts)
    if kind is Mapping:
        return isinstance(value, dict) and all(_fits(item, parts[1]) for item in value.values())
    if kind is not None:
        return isinstance(value, list | tuple) and {type(item) for item in value} <= {parts[0]}
    return type(value) is hint and value == value  # NaN is not equal to itself.
