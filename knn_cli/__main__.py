"""The `knn` process: what is right for a short-lived command, and would be rude in a library."""

import gc
import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    # knn runs BLAS on threads of its own; a pool that is never started costs no time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Imports make many objects and no garbage, and collecting among them is a third of their time.
    gc.set_threshold(200_000)
    for name in ("SIGTERM", "SIGHUP"):  # Unwinding removes half-written files.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        from knn_cli.cli.app import run

        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 130
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(
        code
    )  # Neither waits for a search that was interrupted nor frees memory piece by piece.


if __name__ == "__main__":
    main()
