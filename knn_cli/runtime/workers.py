"""Runs work on several threads, within one limit for the whole command.

NumPy releases the global interpreter lock (GIL), so threads can use every core, and unlike
processes they share all their data.
"""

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

# A matrix with fewer cells is not worth sharing among threads.
_MIN_CELLS_FOR_THREADS = 1 << 21
# `in_order` adds threads to wait on a cluster, up to this many in all.
_MAX_WAITING_THREADS = 32

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def threads(jobs: int | None) -> Iterator[None]:
    """Limit the work in the `with` block to this many threads. None keeps the present limit."""
    token = _limit.set(jobs or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def n_threads() -> int:
    return _limit.get() or usable_cores()


class Cluster(Protocol):
    """Other machines that can run searches. `cluster.DaskCluster` documents each member."""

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


def _new_thread(target: Callable[[], None]) -> threading.Thread:
    """Return an unstarted thread that inherits the caller's thread limit and cluster."""
    return threading.Thread(target=copy_context().run, args=(target,), daemon=True)


# The ids of the threads that are busy. Parallel loops nest (batches, folds, blocks of queries), so
# a helper thread takes an item only while fewer threads than the limit are busy. That way the busy
# threads never outnumber the cores for long.
_working: set[int] = set()
_working_changed = threading.Condition()


def _set_working(working: bool) -> None:
    with _working_changed:
        if working:
            _working.add(threading.get_ident())
        else:
            _working.discard(threading.get_ident())
        _working_changed.notify_all()


@contextmanager
def _marked(working: bool) -> Iterator[None]:
    """Count this thread as busy, or as idle, for the length of the `with` block."""
    was_working = threading.get_ident() in _working
    _set_working(working)
    try:
        yield
    finally:
        _set_working(was_working)


def run_all[T, R](work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `[work(item) for item in items]`, helped by other threads if cores are idle."""
    waiting, max_threads = deque(enumerate(items)), n_threads()
    if max_threads == 1 or len(waiting) <= 1:
        return [work(item) for _, item in waiting]
    results: list[Any] = [None] * len(waiting)
    errors: dict[int, BaseException] = {}

    def run_next(caught: type[BaseException]) -> None:
        try:
            position, item = waiting.popleft()
        except IndexError:
            return
        try:
            results[position] = work(item)
        except caught as error:
            waiting.clear()
            errors[position] = error

    def help_out() -> None:
        while waiting:
            with _working_changed:
                _working_changed.wait_for(lambda: not waiting or len(_working) < max_threads)
                _set_working(True)
            run_next(BaseException)
            _set_working(False)

    n_helpers = min(max_threads, len(waiting)) - 1
    helpers = [_new_thread(help_out) for _ in range(n_helpers)]
    with _marked(working=True):
        try:
            for helper in helpers:
                helper.start()
            while waiting:
                run_next(Exception)  # Ctrl-C is not caught, so that it unwinds at once.
        finally:
            waiting.clear()  # After Ctrl-C, the helpers finish only the items they have begun.
    with _marked(working=False):
        for helper in helpers:
            helper.join()
    if errors:
        raise errors[min(errors)]  # A single thread would have raised this one too.
    return results


def each_strip(work: Callable[[slice], None], n_rows: int, width: int) -> None:
    """Call `work` on each strip of a matrix's rows, using every core if the matrix is large.

    Working in strips keeps temporary arrays small, so they stay in the cache and their memory is
    reused. Getting a large array from the system takes longer than the arithmetic on it.
    """
    if n_rows * width < _MIN_CELLS_FOR_THREADS:
        for part in slices(n_rows, CACHE_CELLS // max(width, 1)):
            work(part)
    else:  # The strips are longer here, because with short ones threads mostly wait for the GIL.
        run_all(work, slices(n_rows, 4 * CACHE_CELLS // width))


# A slot receives one item's (result, error), or None if there are no more items.
type _Slot = SimpleQueue[tuple[Any, BaseException | None] | None]


def in_order[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `work(item)` for each item in order, computing only a few ahead on other threads.

    Those threads also read the items. So finished results are still yielded while the next item
    is slow to arrive, as it may be from a pipe.
    """
    max_threads, source, reading = n_threads(), iter(items), threading.Lock()
    # With a cluster, each thread mostly waits for its item's tasks, so more threads are useful.
    if cluster := current_cluster():
        max_threads = max(max_threads, min(cluster.n_threads + 1, _MAX_WAITING_THREADS))
    slots: SimpleQueue[_Slot] = SimpleQueue()  # One slot for each item, in the items' order.
    lookahead, stopped = threading.Semaphore(max_threads + 1), threading.Event()

    def serve() -> None:
        while lookahead.acquire() and not stopped.is_set():
            slot: _Slot = SimpleQueue()
            try:
                with reading:
                    slots.put(slot)
                    next_item = list(islice(source, 1))
                if not next_item:
                    slot.put(None)
                    return
                with _marked(working=True):
                    # Popping the item lets its memory be freed as soon as the work is done.
                    slot.put((work(next_item.pop()), None))
            except BaseException as error:
                slot.put((None, error))
                return

    for _ in range(max_threads):
        _new_thread(serve).start()
    try:
        while (outcome := slots.get().get()) is not None:
            result, error = outcome
            if error is not None:
                raise error
            yield result
            lookahead.release()
    finally:
        stopped.set()
        lookahead.release(max_threads)


@functools.cache
def _thread_pools() -> Any:
    return ThreadpoolController()


_blas_lock = threading.Lock()
_n_blas_holders = 0
_blas_limit = ExitStack()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread, so that its threads do not compete with ours for the cores.

    The limit applies to the whole process, so the first caller to enter sets it, and the last one
    to leave lifts it.
    """
    global _n_blas_holders
    with _blas_lock:
        if not _n_blas_holders:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _n_blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _n_blas_holders -= 1
            if not _n_blas_holders:
                _blas_limit.close()
