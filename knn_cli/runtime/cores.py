"""How many cores this process may use."""

import functools
import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


@functools.cache
def cpu_quota(root: Path = Path("/")) -> float:
    """Return how many cores' worth of time Linux's cgroups allow, or infinity if unlimited.

    For example, the quota is 2 under `docker run --cpus 2`, though all the cores are visible.
    """
    quotas = [math.inf]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # cgroups version 2 leaves `controllers` empty, and keeps the quota in another file.
            mount, cgroup = root / "sys/fs/cgroup" / controllers, Path(group.lstrip("/"))
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            # A cgroup is also bound by the quotas of all its ancestors.
            quotas += [_quota_in(mount / folder, files) for folder in (cgroup, *cgroup.parents)]
    return min(quotas)


def _quota_in(folder: Path, files: tuple[str, ...]) -> float:
    try:
        quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
    except OSError, ValueError:  # The cgroup is not visible here, or its quota is "max".
        return math.inf
    return quota / period if quota > 0 else math.inf
