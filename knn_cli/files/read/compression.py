"""Decompressing gzip, bzip2, xz and zip files, and compressing to the first three formats."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from knn_cli.errors import KnnError, is_out_of_memory, listed

# What makes a compressor for each file name ending. A compressor has `compress` and `flush`.
COMPRESSORS: dict[str, Callable[[], Any]] = {
    ".gz": lambda: zlib.compressobj(wbits=31),  # This writes gzip's format, with no timestamp.
    ".bz2": bz2.BZ2Compressor,
    ".xz": lzma.LZMACompressor,
}
ZIP = b"PK\x03\x04"
# This limits a file that must be decompressed whole into memory, as a workbook must.
MAX_UNPACKED_BYTES = 1 << 30

_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_PACKED_BYTES_PER_READ = 1 << 16


def unpacked(name: str, file: io.BufferedReader) -> io.BufferedReader:
    """Return the file, decompressed if need be. A workbook is a zip file, but is left as it is."""
    magic = file.peek(8)
    read: Callable[[int], bytes] | None = None
    if magic.startswith(b"\x1f\x8b"):
        read = gzip.open(file).read1  # noqa: SIM115
    elif re.match(rb"BZh\d(1AY|\x17rE)", magic):
        read = _EveryStream(file, bz2.BZ2Decompressor).read
    elif magic.startswith(b"\xfd7zXZ"):
        read = _EveryStream(file, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ)).read
    elif magic.startswith(ZIP):
        read = _only_member(name, file := seekable(name, file))
    return file if read is None else io.BufferedReader(_Unpacked(name, file, read))


def seekable(name: str, file: io.BufferedReader) -> io.BufferedReader:
    """Return the file, read into memory if it cannot seek. Some formats are indexed at the end."""
    if file.seekable():
        return file
    with file:
        data = io.BytesIO()
        while piece := file.read(1 << 20):
            data.write(piece)
            check_unpacked_size(name, data.tell() if isinstance(file.raw, _Unpacked) else 0)
    data.seek(0)
    return io.BufferedReader(data)


def check_unpacked_size(name: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise KnnError(
            f"{name} unpacks to {size >> 20:,} MB or more, over the limit of "
            f"{MAX_UNPACKED_BYTES >> 20:,} MB. Unpack it first, or save a sheet as CSV."
        )


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each decompressor has error classes of its own.
        if is_out_of_memory(error) or getattr(error, "errno", None):
            raise
        raise KnnError(
            f"{name} cannot be unpacked; it is truncated or damaged ({error})."
        ) from None


class _Unpacked(io.RawIOBase):
    """A stream of decompressed bytes, whose `fileno` is that of the compressed file."""

    def __init__(self, name: str, packed: io.BufferedReader, read: Callable[[int], bytes]) -> None:
        self._name, self._packed, self._read = name, packed, read

    def readinto(self, buffer: Any, /) -> int:
        with _reporting_damage(self._name):
            data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._packed.fileno()

    def close(self) -> None:
        self._packed.close()


class _EveryStream:
    """Decompresses several streams that follow one another, skipping any zeros between them.

    `lzma.open` and `bz2.open` would silently stop at the zeros, or at a stream's damaged start.
    """

    def __init__(self, file: io.BufferedReader, new_decompressor: Callable[[], Any]) -> None:
        self._file, self._new_decompressor = file, new_decompressor
        self._decompressor = new_decompressor()

    def read(self, size: int) -> bytes:
        data = b""
        while not data:
            packed = b""
            if self._decompressor.eof:
                packed = self._decompressor.unused_data.lstrip(b"\0")
                while not packed:
                    if not (more := self._file.read1(_PACKED_BYTES_PER_READ)):
                        return b""
                    packed = more.lstrip(b"\0")
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input:
                packed = self._file.read1(_PACKED_BYTES_PER_READ)
                if not packed:
                    raise EOFError("it ends in the middle of a stream")
            data = self._decompressor.decompress(packed, size)
        return data


def _only_member(name: str, file: io.BufferedReader) -> Callable[[int], bytes] | None:
    """Return the `read` method of the only file in a zip, or None if the zip is a workbook."""
    with _reporting_damage(name):
        archive = zipfile.ZipFile(file)
        names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", n)]
        if _WORKBOOK_MEMBERS.intersection(member.replace("\\", "/") for member in names):
            file.seek(0)
            return None
        if len(names) == 1:
            return archive.open(names[0]).read
    raise KnnError(f"{name} must hold one file, but holds {listed(names) or 'none'}.")
