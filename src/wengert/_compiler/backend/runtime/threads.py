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

_Shared = IntEnum("_Shared", "THREADS CLOCK YIELD START WORKER", start=0)
# Moving a cache line between cores takes as long as a small part. So the words that one thread
# writes lie a row apart from all others, and a job reaches a worker in a single line.
_ROW_WORDS = 16
_BUSY = _ROW_WORDS
# A seat for each thread follows. It has a row that others write to, and then one of its own.
_Mail = IntEnum("_Mail", "JOB NEXT_PART SHARERS FLOAT_MODE TAKEN", start=0)
_Seat = IntEnum("_Seat", "POOL NUMBER SCRATCH NOW LAST_JOB LAST_YIELD", start=_ROW_WORDS)
_SEAT_WORDS = 2 * _ROW_WORDS
# In place of the job, once the worker has accepted it.
_WORKING = 1
# The parts' words follow these.
_Job = IntEnum("_Job", "POOL KERNEL CASE PARTS PART_WORDS", start=0)


class _PoolCode(Code):
    """Whoever gets a word that another thread has set also sees all that it wrote before."""

    def get(self, record: Term, position: int, element: str = "i64") -> Term:
        pointer = self.field(record, position)
        return self.let(element, 1, f"load atomic {element}, {pointer} acquire, align {WORD_BYTES}")

    def set(self, record: Term, position: int, value: Term | int) -> None:
        operands = f"{self.integer(value)}, {self.field(record, position)}"
        self.lines.append(f"store atomic {operands} release, align {WORD_BYTES}")

    def change(self, operation: str, pointer: Term, value: Term | int) -> Term:
        """Gives the old word."""
        return self.let("i64", 1, f"atomicrmw {operation} {pointer}, {self.integer(value)} acq_rel")

    def replace(self, pointer: Term, old: Term, new: int) -> Term:
        """Sets the word if it is `old`, and says whether it was."""
        pair = self.let("{i64, i1}", 1, f"cmpxchg {pointer}, {old}, i64 {new} acq_rel acquire")
        return self.let("i1", 1, f"extractvalue {pair}, 1")

    def seat(self, pool: Term, number: Term | int) -> Term:
        return self.field(pool, (self.integer(number) + 1) * _SEAT_WORDS)

    def now(self, pool: Term, seat: Term) -> Term:
        function = self.get(pool, _Shared.CLOCK, "ptr")
        now = cpython_abi.read_clock(self, function, self.field(seat, _Seat.NOW))
        self.store(self.field(seat, _Seat.NOW), now)
        return now

    def wait_while(self, pool: Term, seat: Term, condition: Callable[[], Term]) -> None:
        with self.only_if(condition()):
            self.set(seat, _Seat.LAST_YIELD, self.now(pool, seat))
            with self.loop(condition):
                now = self.now(pool, seat)
                with self.only_if(now - self.get(seat, _Seat.LAST_YIELD) > _YIELD_NANOSECONDS):
                    self.set(seat, _Seat.LAST_YIELD, now)
                    self.call(self.get(pool, _Shared.YIELD, "ptr"), "i32")

    def first_part(self, job: Term, number: Term, sharers: Term) -> Term:
        return (number * self.load_field(job, _Job.PARTS)).binary("udiv", sharers)

    def run_part(self, job: Term, seat: Term, part: Term) -> None:
        words = self.field(job, part * self.load_field(job, _Job.PART_WORDS) + len(_Job))
        kernel, case = self.load_field(job, _Job.KERNEL, "ptr"), self.load_field(job, _Job.CASE)
        self.call(kernel, "i64", words, self.load_field(seat, _Seat.SCRATCH, "ptr"), case)

    def take_parts(self, pool: Term, job: Term, seat: Term, sharers: Term) -> None:
        """A thread takes its own share first, whose data is mostly in its cache, and then helps."""
        with self.loop(sharers) as step:
            number = (self.load_field(seat, _Seat.NUMBER) + step).binary("urem", sharers)
            counter = self.field(self.seat(pool, number), _Mail.NEXT_PART)
            end, taken = self.first_part(job, number + 1, sharers), []

            def take() -> Term:
                taken.append(self.change("add", counter, 1))
                return taken[0] < end

            with self.only_if(end > 1), self.loop_while(take):  # part 0 is the owner's
                self.run_part(job, seat, taken[0])


def _share() -> FunctionBody:
    """The kernel that runs a job. Its words are the `_Job`."""
    code = _PoolCode()
    job = code.argument("words")
    pool = code.word(_Job.POOL, "ptr")
    seat, posted = code.seat(pool, 0), job.convert("ptrtoint", "i64")
    with code.loop_while(lambda: code.change("xchg", code.field(pool, _BUSY), 1) > 0):  # no GIL
        code.call(code.get(pool, _Shared.YIELD, "ptr"), "i32")
    sharers = code.get(pool, _Shared.THREADS).at_most(code.word(_Job.PARTS))
    with code.loop(sharers) as number:
        first = code.first_part(job, number, sharers).at_least(1)
        code.set(code.seat(pool, number), _Mail.NEXT_PART, first)
    with code.loop_if_any(sharers - 1) as number:
        other = code.seat(pool, number + 1)
        code.set(other, _Mail.SHARERS, sharers)
        float_mode.save(code, code.field(other, _Mail.FLOAT_MODE))
        code.set(other, _Mail.JOB, posted)
        with code.only_if(code.get(other, _Mail.TAKEN) < 1):
            code.set(other, _Mail.TAKEN, 1)
            start, worker = (code.get(pool, f, "ptr") for f in (_Shared.START, _Shared.WORKER))
            with code.only_if(code.call(start, "i32", worker, other).compare("eq", -1)):
                code.set(other, _Mail.TAKEN, 0)
    code.run_part(job, seat, code.integer(0))
    code.take_parts(pool, job, seat, sharers)
    with code.loop_if_any(sharers - 1) as number:
        other = code.seat(pool, number + 1)
        code.replace(code.field(other, _Mail.JOB), posted, 0)  # unless it has been accepted
        code.wait_while(pool, seat, lambda: code.get(other, _Mail.JOB) > 0)
    code.set(pool, _BUSY, 0)
    return code.finish()


def _worker() -> FunctionBody:
    """The life of a thread. Its words are its seat."""
    code = _PoolCode()
    seat = code.argument("words")
    pool = code.word(_Seat.POOL, "ptr")

    def is_patient() -> Term:
        waited = code.word(_Seat.NOW) - code.word(_Seat.LAST_JOB)
        is_wanted = code.word(_Seat.NUMBER) < code.get(pool, _Shared.THREADS)
        return (waited < IDLE_NANOSECONDS) & is_wanted

    with code.loop(is_patient):
        job = code.get(seat, _Mail.JOB)
        with code.only_if(job > 0), code.only_if(code.replace(seat, job, _WORKING)):
            float_mode.adopt(code, code.field(seat, _Mail.FLOAT_MODE))
            sharers = code.get(seat, _Mail.SHARERS)
            code.take_parts(pool, job.convert("inttoptr", "ptr"), seat, sharers)
            code.set(seat, _Mail.JOB, 0)
        code.set(seat, _Seat.LAST_JOB, code.now(pool, seat))
        code.wait_while(pool, seat, lambda: (code.get(seat, _Mail.JOB) < 1) & is_patient())
    code.set(seat, _Mail.TAKEN, 0)
    return code.finish()


class Pool:
    def __init__(self) -> None:
        self.share, self._worker = jit.load([_share(), _worker()], host(), careful=False)
        self._scratch = aligned(MAX_THREADS * SCRATCH_BYTES)
        rows = aligned((1 + MAX_THREADS) * _SEAT_WORDS * WORD_BYTES).view(np.int64)
        rows[:] = 0
        self._shared, self._seats = rows[:_SEAT_WORDS], rows[_SEAT_WORDS:].reshape(-1, _SEAT_WORDS)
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
        return int(self._seats[:, _Mail.TAKEN].sum())

    def job(
        self, kernel: jit.LoadedKernel, words: Sequence[int | Address], parts: int
    ) -> list[int | Address]:
        header = [self._shared.ctypes.data, kernel.address, kernel.case, parts, len(words) // parts]
        return [*header, *words]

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
        self._shared[_BUSY] = self._seats[:, :_ROW_WORDS] = 0
        self._resume()


def pool() -> Pool:
    with llvm_lock:
        return _the_pool()


_the_pool = cache(Pool)


def _yield_address() -> int:
    if sys.platform == "win32":
        return cpython_abi.c_function("SwitchToThread", ctypes.windll.kernel32)
    return cpython_abi.c_function("sched_yield", ctypes.CDLL(None))
