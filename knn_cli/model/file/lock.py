"""A lock that stops two processes from changing one model file at the same time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

lazy from filelock import FileLock

from knn_cli.errors import KnnError


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Wait until no other process holds the lock for this path, and then hold it."""
    if path == "-" or not os.path.isfile(path):  # No existing file's contents could be lost.
        yield
        return
    folder, name = os.path.split(os.path.realpath(path))
    lock = FileLock(os.path.join(folder, f".{name}.lock"))
    try:
        lock.acquire()
    except OSError as error:
        raise KnnError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        # It is safe to remove the lock file only while the lock is held. filelock then makes any
        # waiting process start again with a new file.
        with suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()
