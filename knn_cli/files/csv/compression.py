"""Unpacking gzip, bzip2, xz and zip, and packing the first three."""

import io
import re
from collections.abc import Callable
from typing import Any, cast

from knn_cli.errors import KnnError, listed

COMPRESSED_ENDINGS = (".gz", ".bz2", ".xz")

_PACKED_BYTES_A_READ = 1 << 16


def unpacked(name: str, file: io.BufferedReader) -> io.BufferedIOBase:
    """The file's contents, unpacked if its first bytes say so."""
    magic = file.peek(8)
    if magic.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.open(file)
    if re.match(rb"BZh\d(1AY|\x17rE)", magic):
        import bz2

        return _EveryStream(file, bz2.BZ2Decompressor)
    if magic.startswith(b"\xfd7zXZ"):
        import lzma

        return _EveryStream(file, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ))
    if magic.startswith(b"PK\x03\x04"):
        return _only_member(name, file)
    return file


def compressor_for(ending: str) -> Any:
    """It has `compress` and `flush`."""
    if ending == "bz2":
        import bz2

        return bz2.BZ2Compressor()
    if ending == "xz":
        import lzma

        return lzma.LZMACompressor()
    import zlib

    return zlib.compressobj(wbits=31)  # gzip's form, with no date in it.


class _EveryStream(io.BufferedIOBase):
    """Compressed streams end to end, with any zero padding between them.

    `lzma.open` and `bz2.open` would stop in silence at padding, or at damage where a stream starts.
    """

    def __init__(self, file: io.BufferedReader, new_decompressor: Callable[[], Any]) -> None:
        self._file, self._new_decompressor = file, new_decompressor
        self._decompressor = new_decompressor()

    def read1(self, size: int = -1, /) -> bytes:
        data = b""
        while not data:
            packed = b""
            if self._decompressor.eof:
                if not (packed := self._after_padding()):
                    break
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (packed := self._more()):
                raise EOFError("it ends in the middle of a stream")
            data = self._decompressor.decompress(packed, size)
        return data

    def _after_padding(self) -> bytes:
        """The start of the next stream; nothing at the end of the file."""
        packed: bytes = self._decompressor.unused_data.lstrip(b"\0")
        while not packed and (more := self._more()):
            packed = more.lstrip(b"\0")
        return packed

    def _more(self) -> bytes:
        return self._file.read1(_PACKED_BYTES_A_READ)


def _only_member(name: str, file: io.BufferedIOBase) -> io.BufferedIOBase:
    import zipfile

    archive = zipfile.ZipFile(file)
    names = [each for each in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", each)]
    if len(names) != 1:
        raise KnnError(f"{name} must hold one file, but holds {listed(names) or 'none'}.")
    return cast(io.BufferedIOBase, archive.open(names[0]))
