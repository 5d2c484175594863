"""Threads: NumPy releases the interpreter's lock, so they use every core and share all data."""

import functools
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[T], R], items: Iterable[T], jobs: int | None) -> Iterator[R]:
    """`map` on up to `jobs` threads, reading only a few items ahead.

    A thread of its own reads the items, so results come out while a pipe keeps it waiting.
    """
    jobs = jobs or usable_cores()
    if isinstance(items, Sequence) and (jobs == 1 or len(items) <= 1):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(jobs)
    pending: queue.SimpleQueue[Future[R] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(2 * jobs)

    def feed() -> None:
        try:
            for item in items:
                pending.put(pool.submit(work, item))
                room.acquire()
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (result := pending.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result.result()
            room.release()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        room.release()  # The feeder wakes, finds the pool closed and ends.


def run_all(work: Callable[[T], R], items: Iterable[T], jobs: int | None) -> list[R]:
    return list(in_order(work, list(items), jobs))


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


_blas_lock = threading.Lock()
_blas_holders: list[None] = []
_blas_limit = ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that it does not fight ours for the cores.

    The limit is the whole process's: the first caller in sets it, and the last one out lifts it.
    """
    with _blas_lock:
        if not _blas_holders:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _blas_holders.append(None)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders.pop()
            if not _blas_holders:
                _blas_limit.close()
