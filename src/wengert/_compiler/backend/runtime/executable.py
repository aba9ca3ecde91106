"""Joins compiled kernels, NumPy steps and memory into something that runs."""

from __future__ import annotations

import copy
import functools
import sys
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from wengert._compiler.backend.codegen.kernel import Kernel, Runtime
from wengert._compiler.backend.passes.buffers import CONSTANTS, STACKS, Address, aligned
from wengert._compiler.backend.plan import ExecutionPlan, LoopStep, Step
from wengert._compiler.backend.runtime import callbacks, driver, jit, twister
from wengert._compiler.backend.runtime.driver import Arrays, KernelCall, Run, Table
from wengert._compiler.backend.runtime.numpy_steps import BoundStep, NumpyStep
from wengert._core.engine_ops import engine_ops
from wengert._core.shapes import Array

# Fresh memory costs a page fault for every 4 kB, so what one run has borrowed is kept for the next.
_spare_memory: list[Array] = []
_MOST_SPARE_BYTES = 128 << 20


class Executable:
    """A compiled graph.

    `run(arrays)` takes the inputs followed by a fresh array for each output, and returns the value
    of an `ir.Status`. `kernels` and `numpy_calls` count the native and Python calls of one run,
    and those in a loop once. `distinct_kernels` counts the different ones, cached or not, which
    stay loaded while `code` lives. `size` is the bytes that it holds.
    """

    def __init__(self, plan: ExecutionPlan) -> None:
        steps = [step for step, _ in _all_steps(plan.steps)]
        self.numpy_calls = sum(isinstance(step, NumpyStep) for step in steps)
        self.kernels = len(steps) - self.numpy_calls
        workspaces = _Workspaces(plan)
        self.code, self.distinct_kernels = workspaces.kernels, len(workspaces.kernels)
        first, self._table = workspaces.link()
        workspaces.idle.append(first)
        engine_ops.twister = twister
        self.size = sum(plan.region_bytes.values()) + len(plan.constants)
        self._descriptions = ["checks of the tensors", *plan.descriptions]
        # While one native call holds the GIL, nobody else can be using its memory.
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        polls = any(Runtime.POLL in step.words for step in steps)
        self.run: Run = first if has_gil and not (self.numpy_calls or polls) else workspaces.run
        if plan.borrowed_bytes:
            self.run = functools.partial(_with_borrowed_memory, self.run, plan.borrowed_bytes)

    def times(self) -> list[tuple[str, int, float]]:
        """For each description of kernels, their number and seconds in a run, slowest first."""
        alike = defaultdict(list)
        for text, nanoseconds in zip(self._descriptions, driver.times(self._table), strict=True):
            if nanoseconds != driver.NEVER_TIMED:
                alike[text].append(nanoseconds)
        found = [(text, len(times), sum(times) / 1e9) for text, times in alike.items()]
        return sorted(found, key=lambda row: -row[2])


def _with_borrowed_memory(run: Run, size: int, arrays: Arrays) -> int:
    try:
        memory = _spare_memory.pop()
    except IndexError:
        memory = aligned(size)
    if memory.size < size:
        memory = aligned(size)
    try:
        return run((*arrays, memory[:size]))
    finally:
        if memory.size <= _MOST_SPARE_BYTES:
            _spare_memory.append(memory)


def _all_steps(steps: Sequence[Step], repeats: int = 1) -> Iterator[tuple[Step, int]]:
    """Those inside loops too, each with about how often it runs."""
    for step in steps:
        yield step, repeats
        if isinstance(step, LoopStep):
            yield from _all_steps(step.body, repeats * step.iterations)


class _Workspaces:
    """Compiles the kernels, and gives each run in progress memory of its own."""

    def __init__(self, plan: ExecutionPlan) -> None:
        self.idle: list[Run] = []
        work: dict[Kernel, float] = defaultdict(float)
        for step, repeats in _all_steps(plan.steps):
            if isinstance(step, LoopStep):
                work[step.kernel] += repeats * step.iterations * 10 * len(step.body)
            elif not isinstance(step, NumpyStep):
                work[step.kernel] += repeats * step.work
        self.kernels = jit.compile_kernels(work, plan.target)
        self._constants = aligned(len(plan.constants))
        self._constants[:] = np.frombuffer(plan.constants, np.uint8)
        self._constants.flags.writeable = False
        self._plan = copy.copy(plan)
        self._plan.groups, self._plan.constants = [], b""  # lets those be freed

    def run(self, arrays: Arrays) -> int:
        try:
            run = self.idle.pop()
        except IndexError:
            run = self.link()[0]
        try:
            with np.errstate(all="ignore"):
                return run(arrays)
        finally:
            self.idle.append(run)

    def link(self) -> tuple[Run, Table]:
        """A run over new memory, and its table."""
        regions = {region: aligned(size) for region, size in self._plan.region_bytes.items()}
        regions[CONSTANTS], regions[STACKS][:] = self._constants, 0
        calls = list(map(self._call, self._plan.steps))
        table, steps = driver.make_table(calls, regions, self._plan)
        run = driver.as_function(table, (regions, self.kernels, steps))
        if regions[STACKS].size:
            weakref.finalize(run, callbacks.free_stacks, regions[STACKS]).atexit = False
        return run, table

    def _call(self, step: Step) -> KernelCall:
        if isinstance(step, NumpyStep):
            return callbacks.call_of(BoundStep(step), step.words)
        kernel = self.kernels[step.kernel]
        words = [callbacks.address_of(x) if isinstance(x, Runtime) else x for x in step.words]
        if isinstance(step, LoopStep):
            return kernel, [*words, *self._body_table(step)]
        if not step.parts:
            return kernel, words
        from wengert._compiler.backend.runtime.threads import pool

        return pool().share, pool().job(kernel, words, step.parts)

    def _body_table(self, loop: LoopStep) -> list[driver.Word]:
        """`codegen/loop.py` describes it."""
        calls, patches = driver.words_of(list(map(self._call, loop.body))), list[int]()
        for place, word in enumerate(calls):
            if isinstance(word, Address) and word.region in loop.rows:
                patches += place, loop.rows.index(word.region), word.offset
                calls[place] = 0
        return [len(patches) // 3, *patches, len(loop.body), *calls]
