"""A connection to a Dask cluster. Dask schedules the tasks, moves the data, and mends failures.

Tasks are pickled bytes and functions of the standard library, so the scheduler never imports knn.
"""

import logging
import pickle
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from operator import methodcaller
from queue import Empty, SimpleQueue
from typing import Any

import dask
import distributed
import numpy as np

from knn_cli.errors import KnnError, is_out_of_memory
from knn_cli.runtime.workers import using_cluster
from knn_cli.version import __version__

CONNECT_SECONDS = 4
# How long the cluster may be without a working worker. Restarting one takes a second or two.
FIRST_WORKER_SECONDS, _NO_WORKER_SECONDS = 3, 8
_CHECK_SECONDS = 1
# A worker holds the rows as they came, as arrays, and as a screen; and some memory for each thread.
_COPIES_OF_ROWS, _BYTES_PER_THREAD = 3, 60 << 20
_PAUSE_SHARE = 0.8  # Dask pauses a worker that uses this share of its memory limit.


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Searches inside run on this cluster. Leaving cancels its tasks and frees their memory."""
    for logger in "distributed", "distributed.client":  # Failures get messages of our own.
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="distributed")
    # The scheduler keeps the rows, so that it can give them out again if every worker restarts.
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"})
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, name="knn")
    except Exception as error:  # Sockets, TLS and addresses each have errors of their own.
        raise KnnError(
            f"Cannot reach a Dask scheduler at {address} ({error}). `dask scheduler` starts one, "
            "and prints its address."
        ) from None
    try:
        with using_cluster(DaskCluster(client, address)):
            yield
    finally:
        with suppress(Exception):  # The scheduler may be gone.
            client.close(timeout=CONNECT_SECONDS)


class DaskCluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._task_name = f"knn-{uuid.uuid4().hex[:8]}"
        self._last_working = self._last_checked = time.monotonic()
        with self._failures():
            with suppress(TimeoutError):
                client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
            self._workers = self._list_workers()
            if not self._workers:
                raise self._no_workers()
            self._check_versions()

    @property
    def n_threads(self) -> int:
        return max(sum(worker["nthreads"] for worker in self._workers.values()), 1)

    def share(self, value: object) -> Any:
        """Send a value to every worker. They keep it as long as the result of this is kept."""
        # Dask passes an array on as it is, but copies bytes several times.
        data = np.frombuffer(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)
        with self._failures():
            self._check_memory(len(data))
            shared = self._client.submit(pickle.loads, data, key=f"knn-rows-{uuid.uuid4().hex}")
            done: SimpleQueue[Any] = SimpleQueue()
            shared.add_done_callback(done.put)
            if (error := self._next(done).exception()) is not None:
                raise error
            # Dask would otherwise send the first tasks all to the one worker that has the rows.
            self._client.replicate([shared])
        return shared

    def results[J](
        self, shared: Any, next_job: Callable[[], tuple[J, object] | None]
    ) -> Iterator[tuple[J, Any]]:
        """Call the shared value's `run` on the pickled argument of each (tag, argument).

        Gives (tag, result) as they finish. A few for each thread are under way at any time.
        """
        running: dict[Any, J] = {}
        done: SimpleQueue[Any] = SimpleQueue()
        while True:
            with self._failures():
                while len(running) <= 2 * self.n_threads and (job := next_job()):
                    task = methodcaller("run", pickle.dumps(job[1], pickle.HIGHEST_PROTOCOL))
                    future = self._client.submit(
                        task, shared, key=(self._task_name, uuid.uuid4().hex)
                    )
                    running[future] = job[0]
                    future.add_done_callback(done.put)
                if not running:
                    return
                result = (future := self._next(done)).result()
            yield running.pop(future), result

    def _next(self, done: SimpleQueue[Any]) -> Any:
        """Dask would wait for ever for a worker to join or to go on."""
        while True:
            if time.monotonic() > self._last_checked + _CHECK_SECONDS:
                self._check_progress()
            with suppress(Empty):
                return done.get(timeout=_CHECK_SECONDS)

    def _check_progress(self) -> None:
        was_away = time.monotonic() > self._last_checked + _NO_WORKER_SECONDS
        self._last_checked, self._workers = time.monotonic(), self._list_workers()
        if was_away or any(worker["status"] == "running" for worker in self._workers.values()):
            self._last_working = self._last_checked
        elif self._last_checked > self._last_working + _NO_WORKER_SECONDS:
            raise self._out_of_memory() if self._workers else self._no_workers()

    def _list_workers(self) -> dict[str, Any]:
        identity = self._client.sync(self._client.scheduler.identity, n_workers=-1)
        workers: dict[str, Any] = identity["workers"]
        return workers

    def _check_pythons(self) -> None:
        """Ask Dask for the versions, since a function of ours would be sent as bytecode, which
        crashes another version of Python."""
        found = self._client.get_versions()
        scheduler = f"The Dask scheduler at {self._address}"
        workers = {f"The worker {address}": each for address, each in found["workers"].items()}
        own_python = "{}.{}".format(*sys.version_info)
        for name, versions in ({scheduler: found["scheduler"]} | workers).items():
            python = ".".join(versions["packages"]["python"].split(".")[:2])
            if python != own_python:
                raise KnnError(
                    f"{name} runs Python {python}, but this knn runs Python {own_python}. Dask "
                    "needs the same version of Python on every machine."
                )

    def _check_versions(self) -> None:
        self._check_pythons()
        if not self._client.run_on_scheduler(lambda: find_spec("numpy") is not None):
            raise KnnError(
                f"The Dask scheduler at {self._address} has no NumPy, which it needs to pass the "
                "rows on. Install knn there too, and restart it."
            )

        def version() -> str:  # A local function is sent whole, so it runs where knn is missing.
            try:
                return f"knn {__import__('knn_cli').__version__}"
            except ImportError:
                return "no knn"

        for worker, knn in self._client.run(version, on_error="ignore").items():
            if knn != f"knn {__version__}":
                raise KnnError(
                    f"The worker {worker} has {knn}, but this is knn {__version__}. Install the "
                    "same version on every worker, and restart them."
                )

    def _check_memory(self, n_bytes: int) -> None:
        for address, worker in self._list_workers().items():
            needed = _COPIES_OF_ROWS * n_bytes + _BYTES_PER_THREAD * worker["nthreads"]
            limit = worker["memory_limit"]
            if limit and needed > _PAUSE_SHARE * limit:
                raise KnnError(
                    f"The worker {address} has a memory limit of {limit / 1e6:,.0f} MB, and these "
                    f"rows need {needed / _PAUSE_SHARE / 1e6:,.0f} MB more than Dask itself does. "
                    "Raise its --memory-limit: every worker holds all the training rows."
                )

    def _no_workers(self) -> KnnError:
        return KnnError(
            f"The Dask scheduler at {self._address} has no workers. Start some with "
            f"`dask worker {self._address}`."
        )

    def _out_of_memory(self) -> KnnError:
        return KnnError(
            f"The workers of {self._address} ran out of memory, or were stopped again and again. "
            "Raise their --memory-limit: every worker holds all the training rows."
        )

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except KnnError:
            raise
        except Exception as error:
            if isinstance(error, distributed.KilledWorker) or is_out_of_memory(error):
                raise self._out_of_memory() from None
            if self._client.status != "running" or isinstance(error, OSError | CancelledError):
                raise KnnError(f"Lost the Dask scheduler at {self._address} ({error}).") from None
            self._check_versions()  # A worker that joined may have another.
            raise
