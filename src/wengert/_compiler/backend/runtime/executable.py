"""Joins compiled kernels, NumPy steps and memory into something that runs."""

from __future__ import annotations

import copy
import sys
from collections import defaultdict

import numpy as np

from wengert._compiler.backend.codegen.kernel import Kernel, Launch
from wengert._compiler.backend.passes.buffers import CONSTANTS, aligned
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime import driver, jit
from wengert._compiler.backend.runtime.driver import KernelCall, Run, Table
from wengert._compiler.backend.runtime.numpy_steps import NEVER_TIMED, Arrays, BoundStep, NumpyStep


class Executable:
    """A compiled graph.

    `run(arrays)` takes the inputs followed by a fresh array for each output, and returns the value
    of an `ir.Status`. `kernels` and `numpy_calls` count the native and Python calls of one run.
    `distinct_kernels` counts the different ones, cached or not. `size` is the bytes that it holds.
    """

    def __init__(self, plan: ExecutionPlan) -> None:
        self.numpy_calls = sum(isinstance(step, NumpyStep) for step in plan.steps)
        self.kernels = len(plan.steps) - self.numpy_calls
        workspaces = _Workspaces(plan)
        self.distinct_kernels = len(workspaces.kernels)
        first, self._parts = workspaces.link()
        workspaces.idle.append(first)
        self.size = sum(plan.region_bytes.values()) + len(plan.constants)
        self._descriptions = ["checks of the tensors", *plan.descriptions]
        # While one native call holds the GIL, nobody else can be using its memory.
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        self.run: Run = first[0] if len(first) == 1 and has_gil else workspaces.run

    def times(self) -> list[tuple[str, int, float]]:
        """For each description of kernels, their number and seconds in a run, slowest first."""
        each: list[int] = []
        for part in self._parts:
            each += driver.times(part) if isinstance(part, np.ndarray) else [part.least_nanoseconds]
        alike = defaultdict(list)
        for description, nanoseconds in zip(self._descriptions, each, strict=True):
            if nanoseconds != NEVER_TIMED:
                alike[description].append(nanoseconds)
        found = [(text, len(times), sum(times) / 1e9) for text, times in alike.items()]
        return sorted(found, key=lambda row: -row[2])


class _Workspaces:
    """Compiles the kernels, and gives each run in progress memory of its own."""

    def __init__(self, plan: ExecutionPlan) -> None:
        self.idle: list[list[Run]] = []
        work: dict[Kernel, float] = defaultdict(float)
        for step in plan.steps:
            if isinstance(step, Launch):
                work[step.kernel] += step.work
        self.kernels = jit.compile_kernels(work, plan.target)
        self._constants = aligned(len(plan.constants))
        self._constants[:] = np.frombuffer(plan.constants, np.uint8)
        self._constants.flags.writeable = False
        self._plan = copy.copy(plan)
        self._plan.groups, self._plan.constants = [], b""  # lets those be freed

    def run(self, arrays: Arrays) -> int:
        try:
            segments = self.idle.pop()
        except IndexError:
            segments = self.link()[0]
        try:
            with np.errstate(all="ignore"):
                for segment in segments:
                    if status := segment(arrays):
                        return status
            return 0
        finally:
            self.idle.append(segments)

    def link(self) -> tuple[list[Run], list[BoundStep | Table]]:
        """The segments of a run over new memory, and where each keeps its times."""
        regions = {region: aligned(size) for region, size in self._plan.region_bytes.items()}
        regions[CONSTANTS] = self._constants
        # The first segment is native, since it holds the input check.
        segments: list[list[KernelCall] | BoundStep] = [[]]
        for step in self._plan.steps:
            if isinstance(step, NumpyStep):
                segments.append(BoundStep(step, regions))
            elif isinstance(segments[-1], list):
                segments[-1].append(self._call(step))
            else:
                segments.append([self._call(step)])
        native = [each for each in segments if isinstance(each, list)]
        tables = iter(driver.make_tables(native, regions, self._plan))
        parts = [next(tables) if isinstance(each, list) else each for each in segments]
        held = regions, self.kernels
        runs = [driver.as_function(p, held) if isinstance(p, np.ndarray) else p for p in parts]
        return runs, parts

    def _call(self, launch: Launch) -> KernelCall:
        kernel = self.kernels[launch.kernel]
        if not launch.parts:
            return kernel, launch.words
        from wengert._compiler.backend.runtime.threads import pool

        return pool().share, pool().job(kernel, launch.words, launch.parts)
