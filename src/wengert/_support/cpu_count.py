"""How many threads a process should keep busy."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def default_thread_count() -> int:
    """`OMP_NUM_THREADS`, or else a container's CPU quota, up to the cores that may be used."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # The variable may list a number for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = [int(asked)] if asked.isdecimal() and int(asked) else _quotas()
    return min([cores or 1, *limits])


def _quotas() -> Iterator[int]:
    """In whole cores, of each of Linux's control groups that holds this process."""
    for folder in _cgroup_folders():
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # v2, and v1
            with contextlib.suppress(OSError):
                quota, period = b" ".join((folder / name).read_bytes() for name in names).split()
                if quota not in (b"max", b"-1"):
                    yield math.ceil(int(quota) / int(period))


def _cgroup_folders() -> Iterator[Path]:
    try:
        lines = os.fsdecode(_MEMBERSHIPS.read_bytes()).splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            mount = _CGROUPS / "cpu" if controllers else _CGROUPS
            # A parent's quota holds too. In a container, the mount itself may be the group.
            group = PurePosixPath(name.lstrip("/"))
            yield from (mount / each for each in (group, *group.parents))
