"""Runs a table of kernel calls, as a built-in Python function.

The calls are data, so a step of ten thousand of them has no more code to compile than a step of
ten. A table is a `Header`, and then for each call a `CallHeader` and the kernel's words.
The runs whose number is a power of two are timed, which is too few to slow the step.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wengert._compiler.backend.codegen.builder import Code, FunctionBody, Term, Variable
from wengert._compiler.backend.codegen.kernel import CallHeader
from wengert._compiler.backend.passes.buffers import Address
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime import check_inputs, cpython_abi, jit
from wengert._compiler.backend.runtime.numpy_steps import BoundStep
from wengert._compiler.backend.target import host

Header = IntEnum("Header", "TO_PYTHON CLOCK NOW RUNS CALLS", start=0)
NEVER_TIMED = 2**62  # in place of the least nanoseconds so far
RAISED = -1  # a kernel's status when Python has an exception to raise
_METH_O = 8

Table = NDArray[np.int64]
Arrays = tuple[NDArray[Any], ...]
Word = int | Address | BoundStep
KernelCall = tuple[jit.LoadedKernel, Sequence[Word]]  # with its words
Run = Callable[[Arrays], int]


def _driver() -> FunctionBody:
    """A `PyCFunction`. In place of words it gets its `self`: a tuple that starts with the table."""
    code = Code()
    array = code.load(code.advance(code.argument("words"), cpython_abi.TUPLE_ITEMS), "ptr")
    table = code.load(code.advance(array, cpython_abi.Array.data.offset), "ptr")

    def now() -> Term:
        function = code.load_field(table, Header.CLOCK, "ptr")
        return cpython_abi.read_clock(code, function, code.field(table, Header.NOW))

    to_python = code.load_field(table, Header.TO_PYTHON, "ptr")
    runs = code.load_field(table, Header.RUNS)
    code.store(code.field(table, Header.RUNS), runs + 1)
    is_timed = (runs & (runs + 1)) < 1
    call, start = Variable(code.field(table, len(Header))), Variable(code.integer(0))
    with code.loop(code.load_field(table, Header.CALLS), [call]):
        with code.only_if(is_timed, [start]):
            start.value = now()
        words, kernel = code.field(call.value, len(CallHeader)), code.load(call.value, "ptr")
        case = code.load_field(call.value, CallHeader.CASE)
        status = code.call(kernel, "i64", words, code.argument("arrays"), case)
        with code.only_if(status.compare("ne", 0)):
            code.return_unless(status > 0, 0)  # a null pointer
            code.return_unless(status < 0, code.call(to_python, "i64", status))
        with code.only_if(is_timed):
            least = code.field(call.value, CallHeader.LEAST_NANOSECONDS)
            code.store(least, (now() - start.value).at_most(code.load(least, "i64")))
        call.value = code.field(words, code.load_field(call.value, CallHeader.WORD_COUNT))
    return code.finish(code.call(to_python, "i64", code.integer(0)))


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _Runtime:
    """The native code that all steps share."""

    def __init__(self) -> None:
        cpython_abi.verify()
        bodies = [check_inputs.InputCheck().finish(), _driver()]
        self.input_check, self.driver = jit.load(bodies, host(), careful=True)
        self.method = _MethodDef(b"run", self.driver.address, _METH_O, None)
        py_object, pointer = ctypes.py_object, ctypes.c_void_p
        prototype = ctypes.PYFUNCTYPE(py_object, pointer, py_object, pointer)
        self.new_function = prototype(cpython_abi.c_function("PyCFunction_NewEx"))
        # A function reads its definition while it is being freed, which may be as Python exits.
        cpython_abi.keep_forever(self)


_runtime = cache(_Runtime)


def words_of(calls: Sequence[KernelCall]) -> list[Word]:
    words: list[Word] = []
    for kernel, arguments in calls:
        words += [kernel.address, kernel.case, NEVER_TIMED, len(arguments), *arguments]
    return words


def make_table(
    calls: Sequence[KernelCall], regions: Mapping[int, NDArray[Any]], plan: ExecutionPlan
) -> tuple[Table, list[BoundStep]]:
    """The table, which starts with the input check, and the steps that it points to."""
    starts = {region: memory.ctypes.data for region, memory in regions.items()}
    words: list[int] = []  # after the input check, which must know where each array is used
    uses: list[list[tuple[int, int]]] = [[] for _ in plan.layouts]
    steps: dict[BoundStep, int] = {}
    for word in words_of(calls):
        if isinstance(word, Address):
            if word.region in starts:
                word = starts[word.region] + word.offset
            else:
                uses[word.region].append((len(words), word.offset))
                word = 0
        elif isinstance(word, BoundStep):
            steps[word], word = len(words) + 1, id(word)
        words.append(word)
    check = check_inputs.words_for(plan, uses)
    front = [cpython_abi.c_function("PyLong_FromLongLong"), cpython_abi.clock_address(), 0, 0]
    front += [1 + len(calls), _runtime().input_check.address, 0, NEVER_TIMED, len(check), *check]
    table = np.array(front + words, np.int64)
    for step, start in steps.items():
        step.bind(table[len(front) + start :])
    return table, list(steps)


def times(table: Table) -> list[int]:
    """The least nanoseconds that each call has taken."""
    found, start = [], len(Header)
    for _ in range(table[Header.CALLS]):
        found.append(int(table[start + CallHeader.LEAST_NANOSECONDS]))
        start += len(CallHeader) + table[start + CallHeader.WORD_COUNT]
    return found


def as_function(table: Table, kept_alive: object) -> Run:
    """Calling this costs a tenth of a call through ctypes. It holds the GIL while it runs."""
    method = ctypes.addressof(_runtime().method)
    function: Run = _runtime().new_function(method, (table, kept_alive), None)
    return function
