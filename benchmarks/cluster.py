"""--cluster with one and two workers on this machine, beside its own threads.

python -m benchmarks.cluster [--write]
"""

import argparse
import resource
import tempfile
from pathlib import Path

from benchmarks.processes import median_run
from benchmarks.races import OURS, knn, pair
from benchmarks.report import line, publish, seconds
from tests.dask_cluster import DaskCluster


def cpu_seconds(work):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="write the table to the docs")
    options, (train, test) = parser.parse_args(), pair(120_000, 100_000, 32)
    command = knn("predict -t label", test, "--train", train, "-o", OURS)
    rows = [["Two local threads", seconds(median_run([*command, "-j2"], 6)[0]), "", "", ""]]
    expected = Path(OURS).read_bytes()
    with tempfile.TemporaryDirectory() as folder, DaskCluster(folder) as cluster:
        command += ["--cluster", cluster.address]

        def scheduler_seconds():
            return cluster.client.run_on_scheduler(lambda: __import__("time").process_time())

        for name in "One worker of one thread", "Two such workers":
            cluster.add_workers(1)
            taken = median_run(command, 6)[0]
            n_tasks, busy = sum(cluster.tasks_by_worker()), scheduler_seconds()
            own = cpu_seconds(lambda: median_run(command, 0))
            n_tasks, busy = sum(cluster.tasks_by_worker()) - n_tasks, scheduler_seconds() - busy
            assert Path(OURS).read_bytes() == expected
            rows.append([name, seconds(taken), seconds(own), n_tasks, seconds(busy)])
    print(*map(line, rows), sep="\n")
    if options.write:
        publish("cluster", ["On", "Time", "knn's own CPU", "Tasks", "The scheduler's CPU"], rows)


if __name__ == "__main__":
    main()
