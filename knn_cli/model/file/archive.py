"""Arrays in an uncompressed zip file, which are used where they lie."""

import io
import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, cast

import numpy as np

from knn_cli.arrays import Floats
from knn_cli.model.file.checks import require
from knn_cli.runtime.workers import run_all, threads

# A member's header is this long before its name and its extra fields, and ends in their lengths.
HEADER_BYTES = 30
_ZIP64_BYTES, _PADDING_FIELD, _ALIGNMENT = 20, 0xD935, 64
_MIN_SHARED_BYTES = 1 << 24


def add_array(
    archive: zipfile.ZipFile,
    name: str,
    dtype: str,
    rows: Sequence[Floats],
    shape: tuple[int, ...] = (),
) -> None:
    """The array is given row by row, so that the table is never copied whole."""
    header = {"descr": dtype, "fortran_order": False, "shape": shape or rows[0].shape}
    entry = zipfile.ZipInfo(name)  # Dated 1980: the same input gives the same bytes.
    entry.create_system = 3
    # Padding puts the numbers at an address at which NumPy can use them without a copy.
    n_padding = -(archive.start_dir + HEADER_BYTES + len(name) + 4 + _ZIP64_BYTES) % _ALIGNMENT
    entry.extra = struct.pack("<HH", _PADDING_FIELD, n_padding) + bytes(n_padding)
    with archive.open(entry, "w", force_zip64=True) as member:
        np.lib.format.write_array_header_1_0(member, header)
        for row in rows:
            member.write(np.ascontiguousarray(row, dtype).data)


def contents_of(file: io.BufferedReader, may_map: bool) -> bytes | mmap.mmap:
    """Map the file into memory if that is wanted and possible, or else read it."""
    if may_map and file.seekable():
        with suppress(OSError):  # Some network and container disks cannot be mapped.
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return file.read()


class Archive:
    """Every member's checksum is tested on opening. Nothing is allocated on a header's word."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        index = zipfile.ZipFile(
            io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data)
        )
        entries = index.infolist()
        require(sum(entry.file_size for entry in entries) <= len(data), "the arrays' size")
        self._members = {entry.filename: _member(memoryview(data), entry) for entry in entries}

        def check(entry: zipfile.ZipInfo) -> None:
            is_intact = zlib.crc32(self._members[entry.filename]) == entry.CRC
            require(is_intact, f"the checksum of {entry.filename}")

        with threads(1 if len(data) < _MIN_SHARED_BYTES else None):
            run_all(check, entries)

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def array(self, name: str, dtype: str, n_axes: int) -> Floats:
        data = self._members[name]
        header = io.BytesIO(data[:1024])
        np.lib.format.read_magic(header)
        shape, is_fortran, found = np.lib.format.read_array_header_1_0(header)
        is_right = found == np.dtype(dtype) and len(shape) == n_axes and not is_fortran
        require(is_right, f"{name}'s type")
        require(math.prod(shape) * found.itemsize == len(data) - header.tell(), f"{name}'s size")
        array = np.frombuffer(data, found, offset=header.tell()).reshape(shape)
        return array if array.flags.aligned else array.copy()


def _member(data: memoryview, entry: zipfile.ZipInfo) -> memoryview:
    require(entry.compress_type == zipfile.ZIP_STORED, f"{entry.filename}'s compression")
    start = entry.header_offset + HEADER_BYTES
    start += sum(struct.unpack("<HH", data[start - 4 : start]))
    return data[start : start + entry.file_size]
