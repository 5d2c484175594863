"""A real Dask scheduler and workers, each a process of its own, on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from distributed import Client

DASK = str(Path(sys.executable).parent / "dask")
_LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def wait_until(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.02)


class DaskCluster:
    def __init__(self, folder):
        self._folder, self.workers = Path(folder), []
        file = self._folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close(timeout=2)
        for process in [*self.workers, self.scheduler]:
            process.terminate() if "--no-nanny" not in process.args else process.kill()
            process.wait()

    def _start(self, *words, **environment):
        return subprocess.Popen(
            [DASK, *map(str, words), *_LOCAL],
            cwd=self._folder,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def add_workers(self, count, *flags, **environment):
        words = "worker", self.address, "--nthreads", 1, "--local-directory", self._folder, *flags
        self.workers += [self._start(*words, **environment) for _ in range(count)]
        self._wait_for_workers()

    def kill_worker(self):
        """It must have been started with --no-nanny."""
        (process := self.workers.pop(0)).kill()
        process.wait()
        self._wait_for_workers()

    def _wait_for_workers(self):
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))

    def tasks_by_worker(self):
        """How many each has run."""
        return list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def n_held(self):
        """Tasks and results that the scheduler or a worker still has."""
        on_workers = self.client.run(lambda dask_worker: len(dask_worker.data)).values()
        return sum(on_workers) + self.client.run_on_scheduler(
            lambda dask_scheduler: len(dask_scheduler.tasks)
        )
