"""Native threads that share the parts of a large kernel with the thread that runs the step.

Whoever comes first takes a part, so a worker that is late or missing costs only its help. The parts
are fixed when a step is built, so results depend neither on that nor on the number of threads.
A worker waits busily for the next job, and ends when none has come for a while.
"""

from __future__ import annotations

import ctypes
import os
import sys
import time
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache

import numpy as np

from wengert._compiler.backend.codegen.builder import WORD_BYTES, Code, FunctionBody, Term
from wengert._compiler.backend.codegen.kernel import MAX_THREADS, SCRATCH_BYTES
from wengert._compiler.backend.passes.buffers import Address, aligned
from wengert._compiler.backend.runtime import cpython_abi, float_mode, jit
from wengert._compiler.backend.target import host, llvm_lock
from wengert._ops.support import settings

IDLE_NANOSECONDS = 2_000_000
# A thread that waits lets others have its core this often.
_YIELD_NANOSECONDS = 10_000

_Shared = IntEnum("_Shared", "THREADS JOB JOBS HELPING BUSY CLOCK YIELD START WORKER", start=0)
# A seat for each thread follows, far enough apart not to share a cache line.
_Seat = IntEnum("_Seat", "POOL NUMBER SCRATCH TAKEN NOW SEEN LAST_JOB LAST_YIELD", start=0)
_ROW_WORDS = 16
# These are followed by the job in which each part was last taken, and then by the parts' words.
_Job = IntEnum("_Job", "POOL KERNEL CASE PARTS PART_WORDS NUMBER FLOAT_MODE", start=0)


class _PoolCode(Code):
    """Its accesses are atomic, and all threads see them in one order."""

    def get(self, record: Term, position: int, element: str = "i64") -> Term:
        pointer = self.field(record, position)
        return self.let(element, 1, f"load atomic {element}, {pointer} seq_cst, align {WORD_BYTES}")

    def set(self, record: Term, position: int, value: Term | int) -> None:
        operands = f"{self.integer(value)}, {self.field(record, position)}"
        self.lines.append(f"store atomic {operands} seq_cst, align {WORD_BYTES}")

    def change(self, operation: str, pointer: Term, value: Term | int) -> Term:
        """Gives the old word."""
        return self.let("i64", 1, f"atomicrmw {operation} {pointer}, {self.integer(value)} seq_cst")

    def seat(self, pool: Term, number: Term | int) -> Term:
        return self.field(pool, (self.integer(number) + 1) * _ROW_WORDS)

    def now(self, pool: Term, seat: Term) -> Term:
        function = self.get(pool, _Shared.CLOCK, "ptr")
        return cpython_abi.read_clock(self, function, self.field(seat, _Seat.NOW))

    def wait_while(self, pool: Term, seat: Term, condition: Callable[[Term], Term]) -> None:
        self.set(seat, _Seat.LAST_YIELD, self.now(pool, seat))
        with self.loop_while(lambda: condition(self.get(seat, _Seat.LAST_YIELD))):
            now = self.now(pool, seat)
            with self.only_if(now - self.get(seat, _Seat.LAST_YIELD) > _YIELD_NANOSECONDS):
                self.set(seat, _Seat.LAST_YIELD, now)
                self.call(self.get(pool, _Shared.YIELD, "ptr"), "i32")

    def take_parts(self, job: Term, seat: Term, threads: Term) -> None:
        """Each thread starts at a part of its own, whose data is then mostly in its cache."""
        parts, number = self.get(job, _Job.PARTS), self.get(job, _Job.NUMBER)
        first = (self.get(seat, _Seat.NUMBER) * parts).binary("udiv", threads)
        marks = self.field(job, len(_Job))
        with self.loop(parts) as step:
            part = (first + step).binary("urem", parts)
            with self.only_if(self.change("xchg", self.field(marks, part), number) < number):
                words = self.field(marks, parts + part * self.get(job, _Job.PART_WORDS))
                scratch = self.get(seat, _Seat.SCRATCH, "ptr")
                kernel, case = self.get(job, _Job.KERNEL, "ptr"), self.get(job, _Job.CASE)
                self.call(kernel, "i64", words, scratch, case)


def _share() -> FunctionBody:
    """The kernel that runs a job. Its words are the `_Job`."""
    code = _PoolCode()
    job = code.argument("words")
    pool = code.get(job, _Job.POOL, "ptr")
    seat, busy = code.seat(pool, 0), code.field(pool, _Shared.BUSY)
    with code.loop_while(lambda: code.change("xchg", busy, 1) > 0):  # without a GIL
        code.call(code.get(pool, _Shared.YIELD, "ptr"), "i32")
    number, threads = code.get(pool, _Shared.JOBS) + 1, code.get(pool, _Shared.THREADS)
    code.set(job, _Job.NUMBER, number)
    float_mode.save(code, code.field(job, _Job.FLOAT_MODE))
    code.set(pool, _Shared.JOB, job)
    code.set(pool, _Shared.JOBS, number)
    with code.loop_if_any(threads.at_most(code.get(job, _Job.PARTS)) - 1) as other:
        empty = code.seat(pool, other + 1)
        with code.only_if(code.get(empty, _Seat.TAKEN) < 1):
            code.set(empty, _Seat.TAKEN, 1)
            start, worker = (code.get(pool, f, "ptr") for f in (_Shared.START, _Shared.WORKER))
            with code.only_if(code.call(start, "i32", worker, empty).compare("eq", -1)):
                code.set(empty, _Seat.TAKEN, 0)
    code.take_parts(job, seat, threads)
    code.set(pool, _Shared.JOB, 0)
    code.wait_while(pool, seat, lambda _: code.get(pool, _Shared.HELPING) > 0)
    code.set(pool, _Shared.BUSY, 0)
    return code.finish()


def _worker() -> FunctionBody:
    """The life of a thread. Its words are its `_Seat`."""
    code = _PoolCode()
    seat = code.argument("words")
    pool = code.get(seat, _Seat.POOL, "ptr")

    def is_wanted() -> Term:
        return code.get(seat, _Seat.NUMBER) < code.get(pool, _Shared.THREADS)

    def has_news() -> Term:
        return code.get(seat, _Seat.SEEN) < code.get(pool, _Shared.JOBS)

    def is_patient(now: Term) -> Term:
        is_recent = now - code.get(seat, _Seat.LAST_JOB) < IDLE_NANOSECONDS
        return is_recent & is_wanted() & ~has_news()

    with code.loop_while(lambda: has_news() & is_wanted()):
        code.set(seat, _Seat.SEEN, code.get(pool, _Shared.JOBS))
        # A worker counts itself before it reads the job, so the job's owner waits for it.
        code.change("add", code.field(pool, _Shared.HELPING), 1)
        job = code.get(pool, _Shared.JOB, "ptr")
        with code.only_if(job.convert("ptrtoint", "i64").compare("ne", 0)):
            float_mode.adopt(code, code.field(job, _Job.FLOAT_MODE))
            code.take_parts(job, seat, code.get(pool, _Shared.THREADS))
        code.change("add", code.field(pool, _Shared.HELPING), -1)
        code.set(seat, _Seat.LAST_JOB, code.now(pool, seat))
        code.wait_while(pool, seat, is_patient)
    code.set(seat, _Seat.TAKEN, 0)
    return code.finish()


class Pool:
    def __init__(self) -> None:
        self.share, self._worker = jit.load([_share(), _worker()], host(), careful=False)
        self._scratch = aligned(MAX_THREADS * SCRATCH_BYTES)
        rows = aligned((1 + MAX_THREADS) * _ROW_WORDS * WORD_BYTES).view(np.int64)
        rows[:] = 0
        self._shared, self._seats = rows[:_ROW_WORDS], rows[_ROW_WORDS:].reshape(-1, _ROW_WORDS)
        self._shared[_Shared.CLOCK] = cpython_abi.clock_address()
        self._shared[_Shared.YIELD] = _yield_address()
        self._shared[_Shared.START] = cpython_abi.c_function("PyThread_start_new_thread")
        self._shared[_Shared.WORKER] = self._worker.address
        self._seats[:, _Seat.POOL] = rows.ctypes.data
        numbers = self._seats[:, _Seat.NUMBER] = np.arange(MAX_THREADS)
        self._seats[:, _Seat.SCRATCH] = self._scratch.ctypes.data + numbers * SCRATCH_BYTES
        settings.follow_num_threads(self._allow)
        cpython_abi.keep_forever(self)  # workers may outlive the interpreter
        if hasattr(os, "register_at_fork"):
            hooks = {"after_in_parent": self._resume, "after_in_child": self._start_afresh}
            os.register_at_fork(before=self._dismiss, **hooks)

    @property
    def workers(self) -> int:
        return int(self._seats[:, _Seat.TAKEN].sum())

    def job(
        self, kernel: jit.LoadedKernel, words: Sequence[int | Address], parts: int
    ) -> list[int | Address]:
        header = [self._shared.ctypes.data, kernel.address, kernel.case, parts, len(words) // parts]
        return [*header, 0, 0, *[0] * parts, *words]

    def _allow(self, threads: int) -> None:
        self._threads = min(threads, MAX_THREADS)
        self._resume()

    def _resume(self) -> None:
        self._shared[_Shared.THREADS] = self._threads

    def _dismiss(self) -> None:
        """Python warns of a fork in a process that has threads."""
        self._shared[_Shared.THREADS] = 1
        for _ in range(1000):
            if not self.workers:
                return
            time.sleep(0.001)

    def _start_afresh(self) -> None:
        self._shared[[_Shared.JOB, _Shared.HELPING, _Shared.BUSY]] = 0
        self._seats[:, _Seat.TAKEN] = 0
        self._resume()


def pool() -> Pool:
    with llvm_lock:
        return _the_pool()


_the_pool = cache(Pool)


def _yield_address() -> int:
    if sys.platform == "win32":
        return cpython_abi.c_function("SwitchToThread", ctypes.windll.kernel32)
    return cpython_abi.c_function("sched_yield", ctypes.CDLL(None))
