"""Opening a file or standard input."""

import io
from typing import Any

from knn_cli.errors import KnnError

# A file's first bytes say what it is, so even a slow pipe is waited on for this many.
_SIGNATURE_BYTES = 64


class _File(io.FileIO):
    """A file whose first read gives its whole signature."""

    _n_read, _has_ended = 0, False

    def readinto(self, buffer: Any, /) -> int:
        view, filled = memoryview(buffer).cast("B"), 0
        while not self._has_ended and (not filled or self._n_read < _SIGNATURE_BYTES):
            count = super().readinto(view[filled:]) or 0
            filled, self._n_read, self._has_ended = filled + count, self._n_read + count, not count
        return filled


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def open_binary(path: str) -> io.BufferedReader:
    try:
        return io.BufferedReader(_File(0 if path == "-" else path, closefd=path != "-"))
    except OSError as error:
        raise KnnError(f"Cannot read {display_name(path)}: {error.strerror}.") from None
