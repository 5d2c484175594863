"""Naming an input, and opening a file or standard input."""

import io
import os
from typing import Any, Protocol

from knn_cli.errors import KnnError
lazy from knn_cli.files.reader import Reader

# A format is recognised by its first bytes, so knn waits for this many even from a slow pipe.
_SIGNATURE_BYTES = 64


class RowsInMemory(Protocol):
    """Rows that a Python caller has given in place of a file."""

    @property
    def name(self) -> str: ...

    def reader(self) -> Reader: ...


# A string is a file's path, or "-" for standard input.
type Input = str | RowsInMemory


class _Pipe(io.FileIO):
    """A pipe whose first read waits for the whole signature, however slowly that arrives."""

    _n_read, _has_ended = 0, False

    def readinto(self, buffer: Any, /) -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while not self._has_ended and (not filled or self._n_read < _SIGNATURE_BYTES):
            count = super().readinto(view[filled:]) or 0
            filled, self._n_read, self._has_ended = filled + count, self._n_read + count, not count
        return filled


def display_name(path: Input) -> str:
    if not isinstance(path, str):
        return path.name
    return "standard input" if path == "-" else path


def open_binary(path: str) -> io.BufferedReader:
    file = 0 if path == "-" else path
    if os.path.isdir(file):
        raise KnnError(
            f"{path} is a folder, and knn reads one file. If it holds the parts of a Parquet "
            "table, join them with `pandas.read_parquet(FOLDER).to_parquet(FILE)`."
        )
    try:
        kind = io.FileIO if os.path.isfile(file) else _Pipe
        return io.BufferedReader(kind(file, closefd=path != "-"))
    except OSError as error:
        raise KnnError(f"Cannot read {display_name(path)}: {error.strerror}.") from None
