"""--cluster, against a real scheduler and workers."""

import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from knn_cli import extras
from knn_cli.runtime import cluster as connection
from knn_cli.search import index
from tests.conftest import COMMAND, write, write_table
from tests.dask_cluster import DaskCluster, wait_until

pytestmark = pytest.mark.xdist_group("cluster")

PREDICT = "predict titanic.csv --train titanic.csv -t survived"
LONG_JOB = "predict q.csv --train t.csv -t y --metric manhattan"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture
def cluster(running):
    """With two workers."""
    running.add_workers(2 - len(running.workers), "--no-nanny")
    return running


@pytest.fixture
def empty(running):
    while running.workers:
        running.kill_worker()
    yield running
    while running.workers:
        running.kill_worker()


@pytest.mark.parametrize(
    "command",
    [
        f"{PREDICT} --proba --interval 0.9",
        f"{PREDICT} --explain --metric gower",
        "predict titanic.csv --train titanic.csv -t sex --text name",
        "evaluate titanic.csv -t age --json",
        "evaluate penguins.csv -t species --kriging --folds 2 --json",
        "tune-k titanic.csv -t survived --folds 3 --json",
        "neighbors --train titanic.csv --radius 0.2 --same sex --algorithm kd_tree",
        "match titanic.csv titanic.csv --on name,age --one-to-one --radius 5",
        "match titanic.csv titanic.csv --on name,age -k 2",
        "match titanic.csv --on name,age",
        "match titanic.csv --on name --radius 0.3",
        f"{PREDICT} --same sex --within age=5 --before fare --reasons",
        "outliers titanic.csv --method lof",
        "impute titanic.csv",
    ],
)
def test_the_same_bytes_as_on_one_machine(knn, cluster, monkeypatch, command):
    expected, before = knn(command), sum(cluster.tasks_by_worker())
    monkeypatch.setattr(index, "SMALL_JOB", 1 << 16)
    found = knn(command, "--cluster", cluster.address)
    assert (found.data, found.err) == (expected.data, expected.err)
    assert sum(cluster.tasks_by_worker()) > before
    wait_until(lambda: not cluster.n_held())


def test_very_many_ties(knn, cluster):
    rng = np.random.default_rng(0)
    write_table("t.csv", rng.normal(size=(2500, 2)), y=rng.integers(0, 3, 2500))
    command = "evaluate t.csv -t y --metric hamming --json"
    assert knn(command, "--cluster", cluster.address).data == knn(command).data


@pytest.fixture
def long_job(knn, cluster):
    """A command under way, once each worker has done some of it."""
    rng = np.random.default_rng(0)
    write_table("t.csv", rng.integers(0, 100, (16_000, 90)), y=rng.integers(0, 3, 16_000))
    write_table("q.csv", rng.integers(0, 100, (32_000, 90)))
    words = [COMMAND, *LONG_JOB.split(), "-q", "-o", "out.csv", "--cluster", cluster.address]
    before = cluster.tasks_by_worker()
    with subprocess.Popen(words, stderr=subprocess.PIPE) as job:
        # On a slow and busy machine, each worker's first task can take over half a minute.
        wait_until(lambda: all(np.greater(cluster.tasks_by_worker(), before)), 180)
        assert job.poll() is None
        yield job
        job.kill()


def test_workers_may_die_and_join(knn, cluster, long_job):
    cluster.kill_worker()
    cluster.kill_worker()
    cluster.add_workers(2, "--no-nanny")
    assert (long_job.wait(), long_job.stderr.read()) == (0, b"")
    assert sum(cluster.tasks_by_worker()) > 0
    assert Path("out.csv").read_bytes() == knn(LONG_JOB).data


def test_ctrl_c_frees_the_cluster(cluster, long_job):
    long_job.send_signal(signal.SIGINT)
    assert (long_job.wait(10), long_job.stderr.read()) == (130, b"")
    wait_until(lambda: not cluster.n_held(), 10)
    assert not [*Path().glob("out.csv"), *Path().glob(".knn-*")]


def test_no_scheduler(knn, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:  # Bound but not listening, so nothing else can answer there.
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert "Cannot reach" in knn.fails(1, f"{PREDICT} -o out.csv --cluster {address}")


def test_no_workers(knn, empty, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WORKER_SECONDS", 0.2)
    assert "has no workers" in knn.fails(1, f"{PREDICT} -o out.csv --cluster", empty.address)


def test_another_version(knn, empty):
    preload = Path(write("older.py", "import knn_cli; knn_cli.__version__ = '0.0.1'")).resolve()
    empty.add_workers(1, "--no-nanny", "--preload", preload)
    assert "has knn 0.0.1" in knn.fails(1, f"{PREDICT} -o out.csv --cluster", empty.address)


def test_a_scheduler_without_numpy(knn, tmp_path):
    with DaskCluster(tmp_path) as bare:
        bare.add_workers(1, "--no-nanny")
        bare.client.run_on_scheduler(lambda: sys.modules.update(numpy=None))
        assert "has no NumPy" in knn.fails(1, f"{PREDICT} -o out.csv --cluster", bare.address)


def test_too_little_memory(knn, empty):
    empty.add_workers(1, "--no-nanny", "--memory-limit", "70MB")
    assert "--memory-limit" in knn.fails(1, f"{PREDICT} -o out.csv --cluster", empty.address)


def test_without_dask(knn, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert '".[cluster]"' in knn.fails(1, f"{PREDICT} --cluster anywhere")


def test_another_python(knn, empty):
    preload = Path(
        write(
            "other.py",
            "from distributed import versions; versions.get_package_info = lambda _: {'python': '3.99.0'}",
        )
    ).resolve()
    empty.add_workers(1, "--no-nanny", "--preload", preload)
    message = knn.fails(1, f"{PREDICT} -o out.csv --cluster", empty.address)
    assert "runs Python 3.99, but this knn runs Python 3." in message
