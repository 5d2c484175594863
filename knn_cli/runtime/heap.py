"""Letting a Dask worker keep freed memory for reuse.

Dask tells glibc to hand freed memory straight back to the system, which must then clear a page for
every temporary array again.
"""

import ctypes
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_some_freed_memory() -> None:
    """Set the limits that glibc would reach by itself. They hold for the whole process."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
