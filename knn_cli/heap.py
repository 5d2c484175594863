"""Telling glibc to keep freed memory, or each temporary array is handed back and faulted in again.

The setting holds for the whole process, so the Python API never makes it.
"""

import ctypes
import sys

# M_ARENA_MAX is left alone: with one heap for all threads, each reuses memory that is in another
# core's cache, and Gower distance takes two fifths longer.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4


def keep_all_freed_memory() -> None:
    """For a command, which soon ends."""
    _set({_TRIM_THRESHOLD: 2**31 - 1, _MMAP_MAX: 0})


def keep_some_freed_memory() -> None:
    """For a Dask worker, which starts with a setting that keeps none. These are the limits that
    glibc would reach by itself."""
    _set({_TRIM_THRESHOLD: 64 << 20, _MMAP_THRESHOLD: 32 << 20})


def _set(options: dict[int, int]) -> None:
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in options.items():
            mallopt(option, value)
