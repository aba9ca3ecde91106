"""Joins compiled kernels, NumPy steps and memory into something that runs."""

from __future__ import annotations

import dataclasses
import sys
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from wengert._compiler.backend.codegen.kernel import Kernel, Launch
from wengert._compiler.backend.passes.buffers import ARENA, CONSTANTS, PARTIALS, SCALARS, aligned
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime import driver, jit
from wengert._compiler.backend.runtime.driver import Run
from wengert._compiler.backend.runtime.numpy_steps import Arrays, BoundNumpyStep, NumpyStep
from wengert._compiler.backend.runtime.table import Table


class Executable:
    """A compiled graph.

    `run(arrays)` takes the inputs followed by a fresh array for each output, and returns the value
    of an `ir.Status`. `kernels` and `numpy_calls` count the native and Python calls of one run.
    `size` is the bytes that it holds.
    """

    def __init__(self, plan: ExecutionPlan) -> None:
        self.numpy_calls = sum(isinstance(step, NumpyStep) for step in plan.steps)
        self.kernels = len(plan.steps) - self.numpy_calls
        linker = _Linker(plan)
        first, self._parts = linker.new_workspace()
        self.size = plan.arena_bytes + plan.scalar_bytes + plan.partial_bytes + len(plan.constants)
        self._descriptions = ["checks of the tensors", *plan.descriptions]
        # While one native call holds the GIL, nobody else can be using its memory.
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        self.run: Run = first[0] if len(first) == 1 and has_gil else _Workspaces(linker, first).run

    def times(self) -> list[tuple[str, int, float]]:
        """For each description of kernels, their number and seconds in a run, slowest first."""
        each: list[int] = []
        for part in self._parts:
            each += (
                [part.least_nanoseconds] if isinstance(part, BoundNumpyStep) else driver.times(part)
            )
        alike = defaultdict(list)
        for description, nanoseconds in zip(self._descriptions, each, strict=True):
            if nanoseconds != driver.NEVER_TIMED:
                alike[description].append(nanoseconds)
        found = [(text, len(times), sum(times) / 1e9) for text, times in alike.items()]
        return sorted(found, key=lambda row: -row[2])


class _Workspaces:
    """Gives each run in progress a workspace of its own."""

    def __init__(self, linker: _Linker, first: list[Run]) -> None:
        self._linker = linker
        self._idle = [first]

    def run(self, arrays: Arrays) -> int:
        try:
            segments = self._idle.pop()
        except IndexError:
            segments = self._linker.new_workspace()[0]
        try:
            with np.errstate(all="ignore"):
                for segment in segments:
                    if status := segment(arrays):
                        return status
            return 0
        finally:
            self._idle.append(segments)


class _Linker:
    def __init__(self, plan: ExecutionPlan) -> None:
        self._plan = dataclasses.replace(plan, groups=[], constants=b"")  # lets those be freed
        work: dict[Kernel, float] = defaultdict(float)
        for step in plan.steps:
            if isinstance(step, Launch):
                work[step.kernel] += step.work
        self._functions = jit.compile_kernels(work, plan.target)
        self._constants = aligned(len(plan.constants))
        self._constants[:] = np.frombuffer(plan.constants, np.uint8)
        self._constants.flags.writeable = False

    def new_workspace(self) -> tuple[list[Run], list[BoundNumpyStep | NDArray[np.int64]]]:
        """The segments of a run, over memory of their own, and where each keeps its times."""
        plan = self._plan
        sizes = {ARENA: plan.arena_bytes, SCALARS: plan.scalar_bytes, PARTIALS: plan.partial_bytes}
        regions = {region: aligned(size) for region, size in sizes.items()}
        regions[CONSTANTS] = self._constants
        table = Table({region: memory.ctypes.data for region, memory in regions.items()})
        # The first segment is native, since it holds the input check.
        segments: list[int | NumpyStep] = [0]
        for step in plan.steps:
            if isinstance(step, NumpyStep):
                segments.append(step)
                continue
            if isinstance(segments[-1], NumpyStep):
                segments.append(table.begin_segment())
            address, words = self._functions[step.kernel].address, step.words
            if step.parts:
                from wengert._compiler.backend.runtime.threads import pool

                address, words = pool().share_address, pool().job(address, words, step.parts)
            table.add_call(address, words)
        entries = table.finish(plan.layouts, plan.input_count, plan.written)
        parts = [entries[s] if isinstance(s, int) else BoundNumpyStep(s, regions) for s in segments]
        kept_alive = regions, self._functions
        runs = [
            p if isinstance(p, BoundNumpyStep) else driver.as_function(p, kept_alive) for p in parts
        ]
        return runs, parts
