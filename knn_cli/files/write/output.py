"""Writing output files so that each appears whole or not at all."""

import errno
import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, BinaryIO

from knn_cli.errors import KnnError, UsageError, is_closed_pipe


class Output:
    """One destination. A regular file is written under a temporary name, and renamed at the end."""

    def __init__(self, path: str | None) -> None:
        """With no path, anything written goes to standard output."""
        self.path = path
        self.name = "standard output" if path in ("-", None) else path
        self.is_stdout = False
        # Whether to carry on if this pipe's reader closes it, because other outputs are wanted.
        self.outlives_reader = False
        self._temporary: str | None = None
        self._file: BinaryIO | None = None
        self.scratch_files: list[IO[bytes]] = []  # A sink's own files, which `discard` closes too.

    def open(self) -> None:
        if self.path is None:
            return
        status, stdout = _status(self.path), _status(1)
        names_stdout = status and stdout and os.path.samestat(status, stdout)
        if self.path == "-" or (names_stdout and self.path != os.devnull):
            self.is_stdout = True
            return
        with self._errors():
            if status and not stat.S_ISREG(status.st_mode):  # A pipe or device is written through.
                self._file = open(self.path, "wb")  # noqa: SIM115
                return
            if status:
                os.close(os.open(self.path, os.O_WRONLY))  # A read-only file is not replaced.
            elif not os.path.basename(self.path):
                raise KnnError(f"Cannot write {self.path!r}: that is not a file's name.")
            self._real_path = os.path.realpath(self.path)  # Replace a link's target, not the link.
            self._temporary = os.path.join(
                os.path.dirname(self._real_path), f".knn-{os.urandom(6).hex()}.tmp"
            )
            mode = 0o600 if status else 0o666
            self._file = open(self._temporary, "xb", opener=lambda p, f: os.open(p, f, mode))  # noqa: SIM115
            if status:
                _copy_permissions(status, self._temporary)

    def write(self, data: bytes | memoryview) -> None:
        with self._errors():
            if self._file is None and sys.stdout is None:
                raise OSError(errno.EBADF, os.strerror(errno.EBADF))
            file = self._file or sys.stdout.buffer
            rest = memoryview(data).cast("B") if len(data) else b""
            while rest:  # An unbuffered stdout may take only a part.
                rest = rest[file.write(rest) :]
            if not self._temporary:
                file.flush()

    @contextmanager
    def binary(self) -> Iterator[BinaryIO]:
        """Yield a seekable file, as a model, a plot or a workbook needs."""
        if self.is_stdout and sys.stdout.isatty():
            raise UsageError("A model or a plot is not text. Send it to a file or a pipe.")
        if self._temporary and self._file:
            with self._errors():
                yield self._file
        else:
            yield (buffer := io.BytesIO())
            self.write(buffer.getbuffer())

    def finish(self, durable: bool) -> None:
        """Close the file. With `durable`, its data reaches the disk first."""
        if self._file:
            with self._errors():
                self._file.flush()
                if durable and self._temporary:
                    os.fsync(self._file.fileno())
                self._file.close()

    def publish(self) -> None:
        if self._temporary:
            with self._errors():
                os.replace(self._temporary, self._real_path)
            self._temporary = None

    def discard(self) -> None:
        for file in filter(None, [self._file, *self.scratch_files]):
            with suppress(OSError):  # Windows cannot remove a file that is open.
                file.close()
        if self._temporary:
            with suppress(OSError):
                os.unlink(self._temporary)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self._temporary or not is_closed_pipe(error):
                raise KnnError(f"Cannot write {self.name}: {error.strerror}.") from None
            if not self.outlives_reader:
                raise BrokenPipeError from None


def _copy_permissions(old: os.stat_result, path: str) -> None:
    """Give the new file the old one's mode, and its group and owner where that is allowed."""
    mode = stat.S_IMODE(old.st_mode)
    if hasattr(os, "chown"):
        try:
            os.chown(path, -1, old.st_gid)
        except OSError:  # The new file's own group gets no more than everyone had.
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
        with suppress(OSError):
            os.chown(path, old.st_uid, -1)
    os.chmod(path, mode)


@contextmanager
def outputs(
    *paths: str | None, inputs: Iterable[object], prints: bool = False
) -> Iterator[list[Output]]:
    """Open every destination before the work begins, and publish them all only if it succeeds.

    The caller must call `finish` on each output before the block ends. No output may be one of the
    paths among the `inputs`. `prints` says whether standard output is written too.
    """
    named = [path for path in paths if path is not None]
    # Standard output is checked too, since `knn predict data.csv >> data.csv` would never end.
    if prints and not {"-", "/dev/stdout"} & set(named):
        named.append("-")
    _check_distinct(named, [path for path in inputs if isinstance(path, str)])
    destinations = [Output(path) for path in paths]
    try:
        for output in destinations:
            output.open()
            output.outlives_reader = sum(path is not None for path in paths) > 1
        yield destinations
        for output in destinations:
            output.publish()
    finally:
        for output in destinations:
            output.discard()


def _check_distinct(paths: list[str], inputs: list[str]) -> None:
    if inputs.count("-") > 1:
        raise UsageError("Standard input (-) can be read only once.")
    read = [_status(0 if path == "-" else path) for path in inputs]
    real_paths = set()
    for path in paths:
        status = _status(1 if path == "-" else path)
        if status and not stat.S_ISREG(status.st_mode):
            continue
        if status and any(os.path.samestat(status, other) for other in read if other):
            raise UsageError(
                f"{Output(path).name} is one of the inputs; writing to it would destroy it."
            )
        if os.path.realpath(path) in real_paths:
            raise UsageError(f"{path} is named for two outputs. Give each its own file.")
        real_paths.add(os.path.realpath(path))


def _status(path: str | int) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError, ValueError:
        return None
