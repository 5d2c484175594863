"""Threads keep to their limit, and never decide which error is reported."""

import threading

import numpy as np
import pytest

from knn_cli import workers
from knn_cli.files import source, stream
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
    monkeypatch.setattr(stream, "_HEAD_BYTES", 5000)
    monkeypatch.setattr(source, "_BATCH_BYTES", 3000)
    make, made = workers._thread, []
    monkeypatch.setattr(workers, "_thread", lambda target: made.append(target) or make(target))
    knn(command, "--jobs", 1)
    assert len(made) == 1
