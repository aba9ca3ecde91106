"""Timing each op in a block. `wengert.profiler` adds a schedule for long runs."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from typing import Any, Self, TypeVar

from wengert._core.grad_mode import decorate
from wengert._core.recorder import cannot_replay, followed
from wengert._core.source_location import depth_of_user
from wengert._core.state import thread
from wengert.autograd._op_timer import Mark, OpTimer
from wengert.autograd.profiler_util import EventList, FunctionEvent, FunctionEventAvg

__all__ = ["EventList", "FunctionEvent", "profile", "record_function"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _timers() -> list[OpTimer]:
    return [each for each in thread.observers if isinstance(each, OpTimer)]


def _is_profiling() -> bool:
    return bool(_timers())


class record_function:
    """A block or a function that a profile shows under `name`. Without a profile it does nothing.

    `args` is for the tracers of a GPU.
    """

    # A recording follows these, and finds no profile: under one, compiled functions run eagerly.

    @followed
    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args
        self._open: list[list[tuple[OpTimer, Mark]]] = []

    @followed
    def __enter__(self) -> Self:
        if _is_profiling():
            self._open.append([(timer, timer.open()) for timer in _timers()])
        return self

    @followed
    def __exit__(self, *exception: object) -> None:
        if self._open:
            for timer, mark in self._open.pop():
                timer.close(self.name, mark)

    @followed
    def __call__(self, function: _Function) -> _Function:
        return decorate(lambda: record_function(self.name, self.args), function)


class _Results:
    """What both profilers can say of their events."""

    def _events(self) -> EventList:
        raise NotImplementedError

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        """A row for each name, or also for each set of shapes or of n innermost calls."""
        return self._events().key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the JSON that Perfetto and chrome://tracing show, zipped if `path` ends in .gz."""
        self._events().export_chrome_trace(path)

    def export_stacks(self, path: str, metric: str = "self_cpu_time_total") -> None:
        """Write a flame graph's input. The profile needs `with_stack=True`."""
        self._events().export_stacks(path, metric)


class profile(_Results):
    """A block in which this thread's ops are timed, those of backward passes too.

    The options add each op's input shapes, the size of its result, the user's calls that led to
    it, and the floating-point operations of products. `with_modules` concerns TorchScript only,
    and `use_kineto` chooses between PyTorch's two tracers.
    """

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        with_flops: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_modules: bool = False,
        use_kineto: bool = False,
    ) -> None:
        if enabled and (use_cuda or use_device not in (None, "cpu")):
            _warn_of_device(use_device or "cuda")
        self.enabled = enabled
        self._options = record_shapes, profile_memory, with_stack, with_flops
        self._timer: OpTimer | None = None

    def __enter__(self) -> Self | None:
        cannot_replay("it starts a profile")
        if not self.enabled:
            return None
        if self._timer in thread.observers:
            raise RuntimeError("Profiler context manager is not reentrant")
        self._timer = OpTimer(*self._options)
        self._timer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._timer is not None:
            self._timer.stop()

    def _events(self) -> EventList:
        if self._timer is None or self._timer in thread.observers:
            raise RuntimeError("Profiler didn't finish running. Read it after its `with` block.")
        return EventList(self._timer.events(), profile_memory=self._timer.profile_memory)

    @property
    def function_events(self) -> EventList:
        """The events, in the order of their starts."""
        return self._events()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that the events cover together."""
        return self._events().self_cpu_time_total

    def table(self, *args: Any, **kwargs: Any) -> str:
        """`EventList.table`, with a row for each event."""
        return self._events().table(*args, **kwargs)

    def total_average(self) -> FunctionEventAvg:
        """The sums over all events."""
        return self._events().total_average()

    def __str__(self) -> str:
        is_done = self._timer is not None and self._timer not in thread.observers
        return self.table() if is_done else "<unfinished wengert.autograd.profile>"


def _warn_of_device(device: str) -> None:
    name = device.upper()
    warnings.warn(
        f"{name} is not available, disabling {name} profiling", stacklevel=depth_of_user()
    )
