"""Threads keep to their limit, and never decide which error is reported."""

import math
import os
import threading

import numpy as np
import pytest

from knn_cli.files.read.csv import reader, text_stream
from knn_cli.runtime import cores, progress, workers
from tests.conftest import write_table


def test_nested_loops_inherit_the_limit():
    with workers.threads(3), workers.threads(None):
        seen = workers.in_order(lambda _: workers.run_all(limit_now, range(5)), range(4))
        assert list(seen) == [[3] * 5] * 4
    assert workers.n_threads() == workers.usable_cores()


def limit_now(_):
    return workers.n_threads()


def test_the_first_item_to_fail_is_reported_even_if_it_fails_last():
    second_failed = threading.Event()

    def fail(item):
        if item == 0:
            assert second_failed.wait(60)
        second_failed.set()
        raise ValueError(f"item {item}")

    with workers.threads(2), pytest.raises(ValueError, match="item 0"):
        workers.run_all(fail, range(2))


@pytest.mark.parametrize("command", ["inspect t.csv", "fit t.csv -t y -o m.knn"])
def test_one_job_reads_on_one_thread(knn, monkeypatch, command):
    write_table("t.csv", np.arange(4000.0).reshape(-1, 2) / 7, y=["a", "b"] * 1000)
    monkeypatch.setattr(text_stream, "HEAD_BYTES", 5000)
    monkeypatch.setattr(reader, "BATCH_BYTES", 3000)
    start, started = threading.Thread.start, []

    def record_and_start(thread):
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", record_and_start)
    knn(command, "--jobs", 1)
    assert len(started) == 1


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "100000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("4:cpu,cpuacct:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "300000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)  # fmt: skip
def test_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, groups, files, quota):
    files = {"proc/self/cgroup": groups} | {
        f"sys/fs/cgroup/{name}": text for name, text in files.items()
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.cpu_quota(tmp_path) == quota
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert workers.n_threads() == math.ceil(min(quota, 64))


def test_a_step_under_way_on_another_thread_moves_the_progress_bar():
    seen = []

    def step(_):
        for _ in progress.each("Inner", range(4)):
            seen.append((progress.current().label, progress.current().share_done))

    with progress.stage("Outer", 2) as outer:
        list(workers.in_order(outer.counting(step), [0]))
    assert seen == [("Outer", share) for share in (0, 1 / 8, 2 / 8, 3 / 8)]
    assert outer.share_done == 0.5 and progress.current() is None
