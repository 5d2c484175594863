"""The `knn` command's entry point, with the process-wide settings that a library must not make."""

import gc
import os
import sys
from contextlib import suppress

from knn_cli.runtime.heap import keep_some_freed_memory
from knn_cli.runtime.signals import catch_signals
lazy from knn_cli.cli.app import run


def main() -> None:
    # knn calls BLAS from its own threads, so BLAS need not spend time starting a pool of them.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # pandas loads pyarrow, whose allocator would start a thread and complain if memory is short.
    os.environ.setdefault("JE_ARROW_MALLOC_CONF", "background_thread:false")
    # Imports make many objects and no garbage. Collecting less often saves a third of their time.
    gc.set_threshold(200_000)
    keep_some_freed_memory()
    catch_signals()
    try:
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    # A normal exit would wait for an interrupted search, and free each array in turn.
    os._exit(code)


if __name__ == "__main__":
    main()
