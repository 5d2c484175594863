"""Threads: NumPy releases the interpreter's lock, so they use every core and share all data."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from itertools import islice
from queue import SimpleQueue
from typing import Any, Protocol

lazy from threadpoolctl import ThreadpoolController

from knn_cli.arrays import CACHE_CELLS, slices
from knn_cli.runtime.cores import usable_cores

_MIN_SHARED_CELLS = 1 << 21
_MAX_WAITING_THREADS = 32


_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """Hold all the work inside to this many threads. None leaves the limit as it is."""
    token = _limit.set(jobs or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def n_threads() -> int:
    return _limit.get() or usable_cores()


class Cluster(Protocol):
    """Other machines. `cluster.DaskCluster` says what each member does."""

    @property
    def n_threads(self) -> int: ...

    def share(self, value: object) -> Any: ...

    def results[T](
        self, shared: Any, next_job: Callable[[], tuple[T, object] | None]
    ) -> Iterator[tuple[T, Any]]: ...


_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def using_cluster(cluster: Cluster | None) -> Iterator[None]:
    token = _cluster.set(cluster)
    try:
        yield
    finally:
        _cluster.reset(token)


def current_cluster() -> Cluster | None:
    return _cluster.get()


def _thread(target: Callable[[], None]) -> threading.Thread:
    """A thread that works under its maker's limit."""
    return threading.Thread(target=copy_context().run, args=(target,), daemon=True)


# The threads that are at work. Loops nest (batches, folds, blocks of queries), and an inner loop
# takes on help only while a core is idle, so the threads never outnumber the cores for long.
_working: set[int] = set()
_change = threading.Condition()


def _mark(working: bool) -> None:
    with _change:
        (_working.add if working else _working.discard)(threading.get_ident())
        _change.notify_all()


@contextmanager
def _counted(working: bool) -> Iterator[None]:
    was_working = threading.get_ident() in _working
    _mark(working)
    try:
        yield
    finally:
        _mark(was_working)


def run_all[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map` on this thread, and on others while a core is idle."""
    waiting, most = deque(enumerate(items)), n_threads()
    if most == 1 or len(waiting) <= 1:
        return [work(item) for _, item in waiting]
    results: list[Any] = [None] * len(waiting)
    errors: dict[int, BaseException] = {}

    def take_one(caught: type[BaseException]) -> None:
        try:
            place, item = waiting.popleft()
        except IndexError:
            return
        try:
            results[place] = work(item)
        except caught as error:
            waiting.clear()
            errors[place] = error

    def help_out() -> None:
        while waiting:
            with _change:
                _change.wait_for(lambda: not waiting or len(_working) < most)
                _mark(True)
            take_one(BaseException)
            _mark(False)

    n_helpers = min(most, len(waiting)) - 1
    helpers = [_thread(help_out) for _ in range(n_helpers)]
    with _counted(True):
        try:
            for helper in helpers:
                helper.start()
            while waiting:
                take_one(Exception)
        finally:
            waiting.clear()  # After Ctrl-C, the helpers finish only what they hold.
    with _counted(False):
        for helper in helpers:
            helper.join()
    if errors:
        raise errors[min(errors)]  # The one that a single thread would have met.
    return results


def each_strip(work: Callable[[slice], None], n_rows: int, width: int) -> None:
    """Work through a matrix in strips of rows that stay in cache, on every core if it is large.

    Temporary arrays are then small and reused. Getting a large one from the system takes longer
    than the arithmetic on it.
    """
    if n_rows * width < _MIN_SHARED_CELLS:
        for part in slices(n_rows, CACHE_CELLS // max(width, 1)):
            work(part)
    else:  # Longer calls, or the threads would mostly wait for the interpreter's lock.
        run_all(work, slices(n_rows, 4 * CACHE_CELLS // width))


def in_order[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """A lazy `map` on other threads, reading only a few items ahead.

    The threads read the items themselves, so results come out while a pipe keeps them waiting.
    """
    most, source, reading = n_threads(), iter(items), threading.Lock()
    if cluster := current_cluster():  # The threads then mostly wait, each for its item's tasks.
        most = max(most, min(cluster.n_threads + 1, _MAX_WAITING_THREADS))
    # One slot for each item, in order. It is given (result, error), or None after the last item.
    slots: SimpleQueue[SimpleQueue[tuple[Any, BaseException | None] | None]] = SimpleQueue()
    room, stopped = threading.Semaphore(most + 1), threading.Event()

    def serve() -> None:
        while room.acquire() and not stopped.is_set():
            slot: SimpleQueue[tuple[Any, BaseException | None] | None] = SimpleQueue()
            try:
                with reading:
                    slots.put(slot)
                    item = list(islice(source, 1))
                if not item:
                    return slot.put(None)
                with _counted(True):
                    slot.put((work(item.pop()), None))
            except BaseException as error:
                return slot.put((None, error))
        return None

    for _ in range(most):
        _thread(serve).start()
    try:
        while (outcome := slots.get().get()) is not None:
            result, error = outcome
            if error is not None:
                raise error
            yield result
            room.release()
    finally:
        stopped.set()
        room.release(most)


@functools.cache
def _thread_pools() -> Any:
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
