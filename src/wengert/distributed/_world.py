"""The ranks of a job, and seeing to it that they fail together."""

from __future__ import annotations

import atexit
import os
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from wengert._ops import get_num_threads, set_num_threads

_HEADER_BYTES = 96
_EXIT = "the end of the program"
# A short wait spins, for low latency. A long one sleeps, and leaves the core to the others.
_SPIN_SECONDS, _NAP_SECONDS = 0.02, 0.001
# The launcher drops what it has not yet passed on of a rank's output when the job is aborted.
_OUTPUT_SECONDS = 0.3


class World:
    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise ImportError(
                "wengert.distributed needs MPI: install wengert's `mpi` extra, or run "
                f"`pip install mpi4py mpich` ({str(error).splitlines()[0]})"
            ) from None
        self.mpi, self.comm = MPI, MPI.COMM_WORLD.Dup()
        self.rank, self.size = self.comm.Get_rank(), self.comm.Get_size()
        neighbours = self.comm.Split_type(MPI.COMM_TYPE_SHARED)
        self.local_rank = neighbours.Get_rank()
        self.timeout = float("inf")
        self._is_in_step, self._pid = True, os.getpid()
        if self.size > 1:
            if "OMP_NUM_THREADS" not in os.environ:
                set_num_threads(max(1, get_num_threads() // neighbours.Get_size()))
            sys.excepthook = self._aborting(sys.excepthook)
            atexit.register(self.leave)

    def _aborting(self, report: Callable[..., Any]) -> Callable[..., NoReturn]:
        def hook(*error: Any) -> NoReturn:
            try:
                report(*error)
            finally:
                self._abort(f"rank {self.rank} failed")

        return hook

    def _abort(self, reason: str) -> NoReturn:
        try:
            sys.stdout.flush()
            print(f"wengert.distributed: {reason}. Ending the job.", file=sys.stderr, flush=True)
            time.sleep(_OUTPUT_SECONDS)
        finally:
            self.comm.Abort(1)

    def leave(self) -> None:
        """Shutting MPI down would wait for ever for a rank that is waiting for this one."""
        if os.getpid() != self._pid or self.mpi.Is_finalized():
            return
        atexit.unregister(self.leave)
        if not self._is_in_step:
            self._abort(f"rank {self.rank} ended after a collective call had failed")
        self.timeout = float("inf")  # another rank may have much left to do by itself
        try:
            self.agree(_EXIT)
        except BaseException as error:
            self._abort(str(error))

    def agree(self, call: str) -> None:
        """Wait until all ranks have come to a collective call, and check that it is the same."""
        if not self._is_in_step:
            raise RuntimeError("an earlier collective call failed, so the ranks are out of step")
        self._is_in_step = False
        own = np.array([call.encode()], f"S{_HEADER_BYTES}")
        calls = np.empty(self.size, own.dtype)
        self._wait(self.comm.Iallgather(own.view(np.uint8), calls.view(np.uint8)), call)
        if (calls != own).any():
            other = int(np.argmax(calls != own))
            raise RuntimeError(
                f"the ranks are out of step: rank {self.rank} is at {call}, but rank {other} is at "
                f"{calls[other].decode()}"
            )
        self._is_in_step = True

    def _wait(self, request: Any, call: str) -> None:
        start = time.monotonic()
        while not request.Test():
            waited = time.monotonic() - start
            if waited > self.timeout:
                self._unfinished = request  # MPI may still write to its buffers
                raise RuntimeError(
                    f"Timed out after {self.timeout:g} s: rank {self.rank} is at {call}, and "
                    "another has not come"
                )
            time.sleep(_NAP_SECONDS if waited > _SPIN_SECONDS else 0)
