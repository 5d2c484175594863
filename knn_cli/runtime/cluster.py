"""A connection to a Dask cluster. Dask schedules tasks, moves data and recovers from failures.

Each task consists only of pickled bytes and functions from the standard library, so the scheduler
never has to import knn.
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
# How long to wait for the first worker, and how long the cluster may later have no running worker.
# Restarting a worker takes a second or two.
FIRST_WORKER_SECONDS, _NO_WORKER_SECONDS = 3, 8
_CHECK_SECONDS = 1
# A worker holds the training rows three times: as pickled bytes, as arrays and as a screen. Each of
# its threads also needs some working memory.
_COPIES_OF_ROWS, _BYTES_PER_THREAD = 3, 60 << 20
_PAUSE_SHARE = 0.8  # Dask pauses a worker that uses this share of its memory limit.


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Run the searches in the `with` block on the cluster at this address.

    Leaving the block cancels any remaining tasks and frees their memory on the workers.
    """
    for logger in "distributed", "distributed.client":  # knn reports failures in its own words.
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="distributed")
    # The rows are put in the task graph on purpose, so that the scheduler can send them out again
    # if every worker restarts. Dask would warn that such a graph is large.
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
        """Send a value to every worker, and return a handle to pass to `results`.

        The workers keep the value for as long as the caller keeps the handle.
        """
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
        """Run jobs on the workers, and yield (tag, result) for each as it finishes.

        `next_job` returns (tag, argument), or None if it has no job to give. A worker runs the job
        by calling the shared value's `run` method with the pickled argument. About two jobs for
        each of the cluster's threads are under way at any time.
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
        """Wait for the next finished future, checking meanwhile that some worker is running.

        Dask itself would wait for ever for a worker to join, or for a paused one to resume.
        """
        while True:
            if time.monotonic() > self._last_checked + _CHECK_SECONDS:
                self._check_progress()
            with suppress(Empty):
                return done.get(timeout=_CHECK_SECONDS)

    def _check_progress(self) -> None:
        """Raise an error if no worker has been running for too long."""
        # After a long time without a check, it is not known how long the workers have been down.
        is_overdue = time.monotonic() > self._last_checked + _NO_WORKER_SECONDS
        self._last_checked, self._workers = time.monotonic(), self._list_workers()
        if is_overdue or any(worker["status"] == "running" for worker in self._workers.values()):
            self._last_working = self._last_checked
        elif self._last_checked > self._last_working + _NO_WORKER_SECONDS:
            raise self._out_of_memory() if self._workers else self._no_workers()

    def _list_workers(self) -> dict[str, Any]:
        identity = self._client.sync(self._client.scheduler.identity, n_workers=-1)
        workers: dict[str, Any] = identity["workers"]
        return workers

    def _check_pythons(self) -> None:
        """Check that the scheduler and the workers run the same version of Python as we do.

        This uses Dask's own report of versions. A function of ours would be sent as bytecode, which
        crashes any other version of Python.
        """
        report = self._client.get_versions()
        scheduler = f"The Dask scheduler at {self._address}"
        workers = {
            f"The worker {address}": versions for address, versions in report["workers"].items()
        }
        local_python = "{}.{}".format(*sys.version_info)
        for name, versions in ({scheduler: report["scheduler"]} | workers).items():
            python = ".".join(versions["packages"]["python"].split(".")[:2])
            if python != local_python:
                raise KnnError(
                    f"{name} runs Python {python}, but this knn runs Python {local_python}. Dask "
                    "needs the same version of Python on every machine."
                )

    def _check_versions(self) -> None:
        self._check_pythons()
        if not self._client.run_on_scheduler(lambda: find_spec("numpy") is not None):
            raise KnnError(
                f"The Dask scheduler at {self._address} has no NumPy, which it needs to pass the "
                "rows on. Install knn there too, and restart it."
            )

        # A local function is pickled with its code, so it runs even where knn is not installed.
        def version() -> str:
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
        """Turn Dask's errors into messages that tell the user what went wrong."""
        try:
            yield
        except KnnError:
            raise
        except Exception as error:
            if isinstance(error, distributed.KilledWorker) or is_out_of_memory(error):
                raise self._out_of_memory() from None
            if self._client.status != "running" or isinstance(error, OSError | CancelledError):
                raise KnnError(f"Lost the Dask scheduler at {self._address} ({error}).") from None
            self._check_versions()  # A worker that joined later may have the wrong version.
            raise
