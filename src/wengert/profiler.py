"""Timing each op of a block, or of chosen steps of a long run."""

from __future__ import annotations

import enum
import os
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any, Self

from wengert.autograd import profiler as _block
from wengert.autograd.profiler import record_function
from wengert.autograd.profiler_util import DeviceType, EventList

__all__ = [
    "DeviceType",
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]


class ProfilerActivity(enum.Enum):
    """A device to profile. All but the CPU are passed over with a warning."""

    CPU = 0
    XPU = 1
    CUDA = 2
    HPU = 3
    MTIA = 4
    PrivateUse1 = 5


class ProfilerAction(enum.Enum):
    """What a schedule asks for in a step. RECORD_AND_SAVE ends a cycle."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)


def supported_activities() -> set[ProfilerActivity]:
    """The CPU alone."""
    return {ProfilerActivity.CPU}


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, `repeat` cycles (or with 0, no end of them) that each record their
    last `active` steps. With `skip_first_wait`, the first cycle does not wait."""
    if min(wait, warmup, active - 1, repeat, skip_first) < 0:
        raise ValueError(
            "Invalid profiler schedule arguments: `active` must be positive, and the others must "
            "not be negative."
        )
    length = wait + warmup + active

    def action(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < length - 1 else ProfilerAction.RECORD_AND_SAVE

    return action


def tensorboard_trace_handler(
    dir_name: str, worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle's Chrome trace to a new file in `dir_name`."""

    def write(finished: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        finished.export_chrome_trace(os.path.join(dir_name, name))

    return write


class profile(_block._Results):
    """A block in which this thread's ops are timed, those of backward passes too.

    With a `schedule`, call `step()` after each step. `on_trace_ready` gets this object at the end
    of each cycle, with that cycle's events, or with `acc_events` with all so far. The other options
    are those of `autograd.profiler.profile`.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        acc_events: bool = False,
        use_cuda: bool | None = None,
    ) -> None:
        self.activities = set(activities or supported_activities())
        if use_cuda:
            self.activities.add(ProfilerActivity.CUDA)
        for activity in self.activities - supported_activities():
            _block._warn_of_device(activity.name)
        self.schedule, self.on_trace_ready, self.acc_events = schedule, on_trace_ready, acc_events
        self.profile_memory = profile_memory
        self.step_num = 0
        self.current_action = ProfilerAction.NONE
        self._cycle = _block.profile(
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_stack=with_stack,
            with_flops=with_flops,
        )
        self._step = record_function("ProfilerStep*")
        self._finished: list[Any] | None = None
        self._is_recording = False

    def start(self) -> None:
        """Begin, as entering the `with` block does."""
        if self._is_recording:
            raise RuntimeError("Profiler context manager is not reentrant")
        self._begin_step()

    def stop(self) -> None:
        """End, as leaving the `with` block does."""
        self._step.__exit__()
        self._end_cycle()

    def step(self) -> None:
        """Say that the next step begins."""
        self._step.__exit__()
        self.step_num += 1
        if self.current_action is not ProfilerAction.RECORD or self._action() not in _RECORDING:
            self._end_cycle()
        self._begin_step()

    def _action(self) -> ProfilerAction:
        return ProfilerAction.RECORD if self.schedule is None else self.schedule(self.step_num)

    def _begin_step(self) -> None:
        self.current_action = self._action()
        if self.current_action in _RECORDING:
            if not self._is_recording:
                self._cycle.__enter__()
                self._is_recording = True
            if self.schedule is not None:
                self._step.__enter__()

    def _end_cycle(self) -> None:
        if self._is_recording:
            self._cycle.__exit__()
            self._is_recording = False
            earlier = self._finished if self._finished and self.acc_events else []
            self._finished = [*earlier, *self._cycle.function_events]
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _events(self) -> EventList:
        if self._finished is None:
            raise RuntimeError(
                "Profiler didn't finish running. Read it after its `with` block, and give its "
                "schedule enough steps to record one."
            )
        return EventList(self._finished, profile_memory=self.profile_memory)

    def events(self) -> EventList:
        """The events of the last cycle, in the order of their starts."""
        return self._events()
