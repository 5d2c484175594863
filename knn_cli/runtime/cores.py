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
    """The cores' worth of time that Linux's control groups allow, as in `docker run --cpus 2`."""
    quotas = [math.inf]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            # Version 2 names no controller. A group is also held to the quotas of those above it.
            mount, own = root / "sys/fs/cgroup" / controllers, Path(group.lstrip("/"))
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            quotas += [_quota_in(mount / folder, files) for folder in (own, *own.parents)]
    return min(quotas)


def _quota_in(folder: Path, files: tuple[str, ...]) -> float:
    try:
        quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
    except OSError, ValueError:  # No such group here, or a quota of "max".
        return math.inf
    return quota / period if quota > 0 else math.inf
