"""Reading a file, pipe or archive as pieces of UTF-8, each of which is made of whole lines."""

import codecs
import io
import os
import select
import stat

from knn_cli.errors import KnnError, LineError
from knn_cli.files.read.charsets import encoding_of, non_ascii_cells
from knn_cli.files.read.signatures import refuse_foreign
from knn_cli.files.reader import FIRST_LINES

MAX_RECORD_BYTES = 16 << 20

# The encoding is detected from this much of the file.
HEAD_BYTES = 4 << 20
# If a pipe is silent for this long, the rows so far are passed on, so results keep up with it.
_PATIENCE_SECONDS = 0.3


def too_long(name: str, line: int) -> LineError:
    return LineError(
        name,
        line,
        f"this row is over the limit of {MAX_RECORD_BYTES >> 20} MB. "
        "Is a quote left open, or is this not a CSV file?",
    )


def count_lines(data: bytes) -> int:
    if b"\r" not in data:
        return data.count(b"\n")
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


class TextStream:
    def __init__(self, name: str, file: io.BufferedReader, encoding: str | None) -> None:
        self.name, self._file = name, file
        try:
            status = os.fstat(file.fileno())
            self._is_pipe = not stat.S_ISREG(status.st_mode)
            self._size = None if self._is_pipe else status.st_size
        except io.UnsupportedOperation:  # The bytes are in memory.
            self._is_pipe, self._size = False, None
        self.bytes_read = 0
        self.ended = False
        head = self._read(HEAD_BYTES)
        while not self.ended and len(head) < HEAD_BYTES and count_lines(head) < FIRST_LINES:
            head += self._read(HEAD_BYTES - len(head))
        refuse_foreign(name, head)
        whole_lines = head if self.ended else head[: head.rfind(b"\n") + 1] or head
        if not (codec := encoding or encoding_of(whole_lines)):
            raise KnnError(
                f"{name} is a binary file, not CSV text. Save or export it as CSV; if it is text "
                "after all, name its --encoding."
            )
        has_bom = codec == "utf-8" and head.startswith(codecs.BOM_UTF8)
        self.encoding = "utf-8-sig" if has_bom else codec
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        self.start = self._unread = head
        self._partial = b""
        # A decoding error waits here until the lines above it are read, in case one is bad too.
        self._fault: KnnError | None = None
        self.example = ""  # A cell from which the user can check a guessed legacy encoding.
        if not encoding and not self.encoding.startswith("utf"):
            self.example = b"".join(non_ascii_cells(head)[:1]).decode(self.encoding, "replace")

    def close(self) -> None:
        if not self._is_pipe or self.ended:  # Closing would hang if a thread is blocked reading.
            self._file.close()

    @property
    def expected_bytes(self) -> int | None:
        """Estimate the size of the whole text, after any decompression. Return None if unknown."""
        if self.ended:
            return self.bytes_read
        if not self._size:
            return None
        position = os.lseek(self._file.fileno(), 0, os.SEEK_CUR)  # This counts compressed bytes.
        return self.bytes_read * self._size // max(position, 1)

    def next_lines(self, size: int, line: int) -> bytes:
        """Return about `size` bytes of whole lines, or b"" at the end. `line` numbers the first."""
        while self._fault is None:
            raw, self._unread = self._unread[:size] or self._read(size), self._unread[size:]
            data = self._partial + self._as_utf8(raw, line)
            if self.is_spent and self._fault is None:
                self._partial = b""
                return data.rstrip(b"\x1a")  # DOS ends a file with Ctrl-Z.
            end = data.rfind(b"\n") + 1
            end = max(end, data.rfind(b"\r", end, -1) + 1)  # A last CR may be half of a CRLF.
            self._partial = data[end:]
            if len(self._partial) > MAX_RECORD_BYTES:
                raise too_long(self.name, line + count_lines(data[:end]))
            if end:
                return data[:end]
        raise self._fault

    @property
    def is_spent(self) -> bool:
        return self.ended and not self._unread

    def _as_utf8(self, raw: bytes, line: int) -> bytes:
        """Return the text as UTF-8. At an invalid or zero byte, stop and keep the error."""
        complaint, state = None, self._decoder.getstate()
        try:
            is_unchanged = self.encoding == "utf-8" and not state[0] and raw.isascii()
            data = raw if is_unchanged else self._decoder.decode(raw, self.is_spent).encode()
        except UnicodeError as error:
            data = b""
            if isinstance(error, UnicodeDecodeError):
                self._decoder.setstate(state)
                n_good = max(len(raw) - (len(error.object) - error.start), 0)
                data = self._decoder.decode(raw[:n_good]).encode()
            other = "cp1250" if self.encoding == "cp1252" else "cp1252"
            complaint = (
                f"the text is not valid {self.encoding.removesuffix('-sig')}. Mend that line, or "
                f"name the file's encoding with --encoding, such as --encoding {other}."
            )
        if (zero := data.find(b"\0")) >= 0:
            data = data[:zero]
            remedy = "For UTF-16, add --encoding utf-16-le."
            complaint = f"a zero byte, so the file is binary or damaged. {remedy}"
        if complaint:
            line += count_lines(self._partial + data)
            self._fault = LineError(self.name, line, complaint)
        return data

    def _read(self, size: int) -> bytes:
        pieces: list[bytes] = []
        try:
            while size > 0 and not self.ended and not (pieces and self._is_silent()):
                pieces.append(self._file.read1(size))
                self.ended = not pieces[-1]
                self.bytes_read += len(pieces[-1])
                size -= len(pieces[-1])
        except OSError as error:
            raise KnnError(f"Cannot read {self.name}: {error.strerror}.") from None
        return b"".join(pieces)

    def _is_silent(self) -> bool:
        if not self._is_pipe or os.name != "posix":
            return False
        return not select.select([self._file], [], [], _PATIENCE_SECONDS)[0]
