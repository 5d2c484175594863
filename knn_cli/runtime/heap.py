"""Lets the command, or a Dask worker, keep freed memory for reuse.

glibc may hand freed memory straight back to the system, and Dask tells it to. The system must then
zero fresh pages for every temporary array, which is slow.
"""

import ctypes
import sys

# The numbers by which glibc's `mallopt` knows these two settings.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_some_freed_memory() -> None:
    """Set glibc's thresholds, for the whole process, to the values it would reach by itself."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
