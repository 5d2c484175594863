"""Writing arrays to an uncompressed zip file, and reading them back without copying them."""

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

from knn_cli.arrays import Array
from knn_cli.model.file.checks import require
from knn_cli.runtime.workers import run_all, threads

# The size of the fixed part of a zip member's header. The member's name and extra fields follow it,
# and its last four bytes give their two lengths.
HEADER_BYTES = 30
# The size of the extra field that `force_zip64` adds to each header.
_ZIP64_BYTES = 20
# Each member's data starts at a multiple of `_ALIGNMENT` bytes. The padding before it is an extra
# field with this id.
_PADDING_FIELD, _ALIGNMENT = 0xD935, 64
# The checksums of a smaller file are tested on one thread.
_MIN_THREADED_BYTES = 1 << 24


def add_array(
    archive: zipfile.ZipFile,
    name: str,
    dtype: str,
    rows: Sequence[Array],
    shape: tuple[int, ...] = (),
) -> None:
    """Write one array to the archive as a .npy member.

    The array is given in pieces, `rows`, so that a table's columns need not be copied into one
    matrix. If there is just one piece and it is the whole array, `shape` may be left out.
    """
    header = {"descr": dtype, "fortran_order": False, "shape": shape or rows[0].shape}
    # Every entry is dated 1980 and marked as made on Unix, so the same input gives the same bytes.
    entry = zipfile.ZipInfo(name)
    entry.create_system = 3
    # Padding puts the numbers at an address at which NumPy can use them without a copy.
    n_padding = -(archive.start_dir + HEADER_BYTES + len(name) + 4 + _ZIP64_BYTES) % _ALIGNMENT
    entry.extra = struct.pack("<HH", _PADDING_FIELD, n_padding) + bytes(n_padding)
    with archive.open(entry, "w", force_zip64=True) as member:
        np.lib.format.write_array_header_1_0(member, header)
        for row in rows:
            member.write(np.ascontiguousarray(row, dtype).data)


def contents_of(file: io.BufferedReader, may_map: bool) -> bytes | mmap.mmap:
    """Return the file's bytes, memory-mapped if that is allowed and possible."""
    if may_map and file.seekable():
        with suppress(OSError):  # Some network and container disks cannot be mapped.
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return file.read()


class Archive:
    """The arrays in a zip file.

    Every member's checksum is tested on opening. An array's declared size is checked against the
    file before the array is made, so a damaged header cannot cause a huge allocation.
    """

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

        with threads(1 if len(data) < _MIN_THREADED_BYTES else None):
            run_all(check, entries)

    @property
    def names(self) -> list[str]:
        return list(self._members)

    def array(self, name: str, dtype: str, n_axes: int) -> Array:
        """Return the named array, after checking its type, its number of axes and its size."""
        data = self._members[name]
        header = io.BytesIO(data[:1024])
        np.lib.format.read_magic(header)
        shape, is_fortran, declared = np.lib.format.read_array_header_1_0(header)
        is_expected = declared == np.dtype(dtype) and len(shape) == n_axes and not is_fortran
        require(is_expected, f"{name}'s type")
        require(math.prod(shape) * declared.itemsize == len(data) - header.tell(), f"{name}'s size")
        array = np.frombuffer(data, declared, offset=header.tell()).reshape(shape)
        return array if array.flags.aligned else array.copy()


def _member(data: memoryview, entry: zipfile.ZipInfo) -> memoryview:
    """Return a view of one member's bytes, without its header."""
    require(entry.compress_type == zipfile.ZIP_STORED, f"{entry.filename}'s compression")
    start = entry.header_offset + HEADER_BYTES
    start += sum(struct.unpack("<HH", data[start - 4 : start]))
    return data[start : start + entry.file_size]
