"""Joining the process group. There is one: all the ranks of the job."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
from datetime import timedelta
from types import SimpleNamespace

from wengert._core.devices import check_device
from wengert.distributed._world import World

__all__ = [
    "destroy_process_group",
    "get_backend",
    "get_rank",
    "get_world_size",
    "group",
    "init_process_group",
    "is_available",
    "is_initialized",
]

group = SimpleNamespace(WORLD=None)
_GUARDED_GLOBALS = ("group",)
_world = functools.cache(World)  # MPI starts once in a process
_DEFAULT_TIMEOUT = timedelta(minutes=30)


def _join_to_leave(pid: int) -> None:
    if os.getpid() == pid and "mpi4py.MPI" not in sys.modules:
        with contextlib.suppress(ImportError):
            _world().leave()


# Starting MPI waits for every rank, so one that ends before it has joined must still show up.
# The variable tells a rank's own subprocesses that they are no ranks.
if "PMI_RANK" in os.environ and "_WENGERT_RANK_PID" not in os.environ:
    os.environ["_WENGERT_RANK_PID"] = str(os.getpid())
    atexit.register(_join_to_leave, os.getpid())


def joined(given: object = None) -> World:
    world: World | None = group.WORLD
    if world is None:
        raise ValueError(
            "Default process group has not been initialized, please make sure to call "
            "init_process_group."
        )
    if given not in (None, world):
        raise NotImplementedError("wengert has no process group but that of all ranks")
    return world


def is_available() -> bool:
    """True. `init_process_group` says what to install, if MPI is missing."""
    return True


def is_initialized() -> bool:
    """Whether `init_process_group` has been called, and its group not destroyed."""
    return group.WORLD is not None


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
) -> None:
    """Join the ranks that `mpiexec` started. From now on, a rank that fails ends them all.

    "gloo" runs on MPI too. The launcher connects the ranks, so `init_method` is not needed. RANK,
    LOCAL_RANK and WORLD_SIZE are set in the environment. `timeout` bounds the wait in each call.
    """
    if is_initialized():
        raise ValueError("trying to initialize the default process group twice!")
    if backend not in (None, "mpi", "gloo"):
        check_device("cuda" if backend == "nccl" else None)
        raise ValueError(f"Unknown backend {backend!r}: use 'mpi'")
    world = _world()
    expected = int(os.environ.get("WORLD_SIZE", world.size)) if world_size == -1 else world_size
    if expected != world.size or rank not in (-1, world.rank):
        raise RuntimeError(
            f"this is rank {world.rank} of {world.size}, but the program expects {expected} ranks "
            f"or another rank. Start it with `mpiexec -n {expected} python ...`."
        )
    world.timeout = (timeout or _DEFAULT_TIMEOUT).total_seconds()
    os.environ.update(
        RANK=str(world.rank), LOCAL_RANK=str(world.local_rank), WORLD_SIZE=str(world.size)
    )
    group.WORLD = world


def destroy_process_group(group: object = None) -> None:
    """Leave the group. It waits for nobody, so it is safe in a `finally` clause."""
    joined(group)
    globals()["group"].WORLD = None


def get_rank(group: object = None) -> int:
    """This process's number, from 0."""
    return joined(group).rank


def get_world_size(group: object = None) -> int:
    """The number of processes."""
    return joined(group).size


def get_backend(group: object = None) -> str:
    """Always "mpi"."""
    joined(group)
    return "mpi"
