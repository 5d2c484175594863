"""A file, pipe or archive as pieces of UTF-8 that end at the end of a line."""

import codecs
import importlib
import io
import os
import re
import select
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from knn_cli.errors import KnnError, listed

MOST_RECORD_BYTES = 16 << 20

# The encoding is judged on this much of the file.
_HEAD_BYTES = 4 << 20
# A pipe that stays silent for this long has its rows passed on, so that results follow its pace.
_PATIENCE_SECONDS = 0.3
# Even from a slow pipe, the layout is judged on at least this many lines.
_LEAST_HEAD_LINES = 50

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY|\x17rE)": "bz2", rb"\xfd7zXZ": "lzma"}


def encoding_of(head: bytes) -> str | None:
    """The encoding of a file that starts like this, or None if it is not text."""
    import chardet

    found = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=_HEAD_BYTES)["encoding"]
    return found and codecs.lookup("utf-8" if found == "ascii" else found).name


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def open_binary(path: str) -> io.BufferedReader:
    try:
        return open(0 if path == "-" else path, "rb", closefd=path != "-")
    except OSError as error:
        raise KnnError(f"Cannot read {display_name(path)}: {error.strerror}.") from None


def too_long(name: str, line: int) -> KnnError:
    return KnnError(
        f"{name}, line {line}: this row is over the limit of {MOST_RECORD_BYTES >> 20} MB. "
        "Is a quote left open, or is this not a CSV file?"
    )


def count_lines(data: bytes) -> int:
    if b"\r" not in data:
        return data.count(b"\n")
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


class Stream:
    def __init__(self, name: str, file: io.BufferedReader, encoding: str | None) -> None:
        self.name, self._file = name, file
        try:
            status = os.fstat(file.fileno())
            self._is_pipe = not stat.S_ISREG(status.st_mode)
            self._size = None if self._is_pipe else status.st_size
        except io.UnsupportedOperation:  # Bytes in memory.
            self._is_pipe, self._size = False, None
        self.bytes_read = 0
        self.ended = False
        with self._read_errors():
            self._unpacked = self._unpack()
        head = self._read(_HEAD_BYTES)
        while not self.ended and len(head) < _HEAD_BYTES and count_lines(head) < _LEAST_HEAD_LINES:
            head += self._read(_HEAD_BYTES - len(head))
        self.encoding = encoding or encoding_of(head) or self._refuse_binary()
        if self.encoding == "utf-8" and head.startswith(codecs.BOM_UTF8):
            self.encoding = "utf-8-sig"
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        self._unread, self._partial = head, b""

    def close(self) -> None:
        if not self._is_pipe or self.ended:  # Closing would wait for a thread that waits to read.
            self._file.close()

    @property
    def expected_bytes(self) -> int | None:
        """About how long the whole text is, if that can be known."""
        if self.ended:
            return self.bytes_read
        return self._size and self.bytes_read * self._size // max(self._file.tell(), 1)

    def next_lines(self, size: int, line: int) -> bytes:
        """About `size` more bytes of whole lines, or nothing at the end. `line` is the first's."""
        while True:
            raw, self._unread = self._unread[:size] or self._read(size), self._unread[size:]
            data = self._partial + self._as_utf8(raw, line)
            if self.is_spent:
                self._partial = b""
                return data
            end = data.rfind(b"\n") + 1
            end = max(end, data.rfind(b"\r", end, -1) + 1)  # A last CR may be half of a CRLF.
            self._partial = data[end:]
            if len(self._partial) > MOST_RECORD_BYTES:
                raise too_long(self.name, line + count_lines(data[:end]))
            if end:
                return data[:end]

    @property
    def is_spent(self) -> bool:
        return self.ended and not self._unread

    def _as_utf8(self, raw: bytes, line: int) -> bytes:
        try:
            text = self._decoder.decode(raw, self.is_spent)
            unchanged = self.encoding == "utf-8" and len(text) == len(raw) and text.isascii()
            data = raw if unchanged else text.encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                before = error.object[: error.start].decode(error.encoding.replace("charmap", "l1"))
                line += count_lines(self._partial + before.encode())
            raise KnnError(
                f"{self.name}, line {line}: the text is not valid {self.encoding}. "
                "Name the file's encoding with --encoding, such as --encoding cp1252."
            ) from None
        if (zero := data.find(b"\0")) >= 0:
            raise KnnError(
                f"{self.name}, line {line + count_lines(self._partial + data[:zero])}: a zero "
                "byte, so the file is binary or damaged. For UTF-16, add --encoding utf-16-le."
            )
        return data

    def _read(self, size: int) -> bytes:
        pieces: list[bytes] = []
        with self._read_errors():
            while size > 0 and not self.ended and not (pieces and self._is_silent()):
                pieces.append(self._unpacked.read1(size))
                self.ended = not pieces[-1]
                self.bytes_read += len(pieces[-1])
                size -= len(pieces[-1])
        return b"".join(pieces)

    def _is_silent(self) -> bool:
        if not self._is_pipe or os.name != "posix":
            return False
        return not select.select([self._file], [], [], _PATIENCE_SECONDS)[0]

    def _unpack(self) -> io.BufferedIOBase:
        magic = self._file.peek(8)
        for pattern, module in _COMPRESSIONS.items():
            if re.match(pattern, magic):
                return cast(io.BufferedIOBase, importlib.import_module(module).open(self._file))
        return self._unzip() if magic.startswith(b"PK\x03\x04") else self._file

    def _unzip(self) -> Any:
        import zipfile

        archive = zipfile.ZipFile(io.BytesIO(self._file.read()) if self._is_pipe else self._file)
        names = [
            name for name in archive.namelist() if not re.search(r"/$|^__MACOSX|(^|/)\.", name)
        ]
        if {"[Content_Types].xml", "mimetype"} & set(names):
            raise KnnError(
                f"{self.name} is a spreadsheet (.xlsx or .ods), not text. Save it as CSV first."
            )
        if len(names) != 1:
            raise KnnError(f"{self.name} must hold one file, but holds {listed(names) or 'none'}.")
        return archive.open(names[0])

    def _refuse_binary(self) -> str:
        raise KnnError(
            f"{self.name} is a binary file, not CSV text. Save or export it as CSV; if it is text "
            "after all, name its --encoding."
        )

    @contextmanager
    def _read_errors(self) -> Iterator[None]:
        try:
            yield
        except KnnError:
            raise
        except Exception as error:  # Each decompressor has error classes of its own.
            if isinstance(error, OSError) and error.errno:
                raise KnnError(f"Cannot read {self.name}: {error.strerror}.") from None
            raise KnnError(
                f"{self.name} cannot be unpacked; it is truncated or damaged ({error})."
            ) from None
