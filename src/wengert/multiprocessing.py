"""The standard library's `multiprocessing`, with `spawn` for a group of processes.

A tensor in shared memory reaches another process as that same memory, and any other as a copy.
"""

from __future__ import annotations

import contextlib
import multiprocessing
import signal
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from multiprocessing import *  # noqa: F403
from multiprocessing.connection import wait
from typing import Any

from wengert._support.module_paths import add_paths

__all__ = [
    "ProcessContext",
    "ProcessException",
    "ProcessExitedException",
    "ProcessRaisedException",
    "get_all_sharing_strategies",
    "get_sharing_strategy",
    "set_sharing_strategy",
    "spawn",
    "start_processes",
]
__all__ += multiprocessing.__all__

_GUARDED_GLOBALS = ("_strategy",)
_strategy = "file_descriptor" if sys.platform == "linux" else "file_system"


def get_all_sharing_strategies() -> set[str]:
    """The names that `set_sharing_strategy` takes."""
    return {"file_descriptor", "file_system"}


def get_sharing_strategy() -> str:
    """The strategy that was last set."""
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Programs choose "file_system" so that batches use up no file descriptors.

    wengert's loaders use none for that under either strategy, so the choice changes nothing else.
    """
    global _strategy
    if new_strategy not in get_all_sharing_strategies():
        raise ValueError(f"the strategy must be one of {sorted(get_all_sharing_strategies())}")
    _strategy = new_strategy


class ProcessException(Exception):
    """The process with the number `error_index` has failed."""

    def __init__(self, msg: str, error_index: int, error_pid: int) -> None:
        super().__init__(msg, error_index, error_pid)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """Its function raised. The message holds the traceback."""


class ProcessExitedException(ProcessException):
    """It ended with `exit_code`, perhaps through a signal."""

    def __init__(
        self,
        msg: str,
        error_index: int,
        error_pid: int,
        exit_code: int,
        signal_name: str | None = None,
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.args += (exit_code, signal_name)  # which pickle passes to this method
        self.exit_code, self.signal_name = exit_code, signal_name


class ProcessContext:
    """The `processes` that `spawn` has started."""

    def __init__(self, processes: list[Any], error_pipes: list[Any]) -> None:
        self.processes, self._error_pipes = processes, error_pipes
        self._running = {process.sentinel: index for index, process in enumerate(processes)}
        self._tracebacks: dict[int, str] = {}

    def pids(self) -> list[int]:
        """Their process ids."""
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait for one to end, and say whether all have.

        If one has failed, the others are ended after `grace_period` seconds, and this raises.
        """
        while self._running:
            # A traceback may not fit in its pipe, so it is read before its process can end.
            pipes = {pipe: n for n, pipe in enumerate(self._error_pipes) if not pipe.closed}
            ready: list[Any] = wait([*pipes, *self._running], timeout)
            for pipe in pipes.keys() & ready:
                with pipe, contextlib.suppress(EOFError):
                    self._tracebacks[pipes[pipe]] = pipe.recv()
            if pipes.keys().isdisjoint(ready):
                for sentinel in ready:
                    self._finish(self._running.pop(sentinel), grace_period or 0)
                break
        return not self._running

    def _finish(self, index: int, grace_period: float) -> None:
        self.processes[index].join()
        self._error_pipes[index].close()
        if self.processes[index].exitcode:
            self._end_all(grace_period)
            raise self._failure(index)

    def _end_all(self, grace_period: float) -> None:
        for seconds, action in ((grace_period, "terminate"), (30, "kill")):
            deadline = time.monotonic() + seconds
            for process in self.processes:
                process.join(max(deadline - time.monotonic(), 0))
                getattr(process, action)()
        for process, pipe in zip(self.processes, self._error_pipes, strict=True):
            process.join()
            pipe.close()
        self._running.clear()

    def _failure(self, index: int) -> ProcessException:
        pid, code = self.processes[index].pid, self.processes[index].exitcode
        if index in self._tracebacks:
            lead = f"\n\n-- Process {index} terminated with the following error:\n"
            return ProcessRaisedException(lead + self._tracebacks[index], index, pid)
        name = signal.Signals(-code).name if code < 0 else None
        cause = f"exit code {code}" if name is None else f"signal {name}"
        message = f"process {index} terminated with {cause}"
        return ProcessExitedException(message, index, pid, code, name)


def _run(fn: Callable[..., Any], index: int, args: Sequence[Any], error_pipe: Any) -> None:
    try:
        fn(index, *args)
    except KeyboardInterrupt:
        pass  # the parent has got it too, and reports it
    except Exception:
        error_pipe.send(traceback.format_exc())
        sys.exit(1)


def start_processes(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in each of `nprocs` processes.

    With `join`, wait for all, and if one fails, end the others and raise. Without, return at once.
    """
    context: Any = multiprocessing.get_context(start_method)
    processes, pipes = [], []
    for index in range(nprocs):
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_run, args=(fn, index, args, theirs), daemon=daemon)
        with theirs:
            process.start()
        processes.append(process)
        pipes.append(ours)
    group = ProcessContext(processes, pipes)
    while join and not group.join():
        pass
    return None if join else group


spawn = start_processes


add_paths(__name__)
