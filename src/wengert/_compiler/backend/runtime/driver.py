"""Runs a table of kernel calls, as a built-in Python function.

The calls are data, so a step of ten thousand of them has no more code to compile than a step of
ten. A table is a `Header`, and then for each call a `CallHeader` and the kernel's words.
The runs whose number is a power of two are timed, which is too few to slow the step.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wengert._compiler.backend.codegen.builder import Code, FunctionBody, Term, Variable
from wengert._compiler.backend.runtime import check_inputs, clock, cpython_abi, jit
from wengert._compiler.backend.target import host

Header = IntEnum("Header", "TO_PYTHON CLOCK NOW RUNS CALLS", start=0)
CallHeader = IntEnum("CallHeader", "KERNEL LEAST_NANOSECONDS WORD_COUNT", start=0)
NEVER_TIMED = 2**62
_METH_O = 8

Run = Callable[[tuple[NDArray[Any], ...]], int]


def _driver() -> FunctionBody:
    """A `PyCFunction`. In place of words it gets its `self`: a tuple that starts with the table."""
    code = Code()
    array = code.load(code.advance(code.argument("words"), cpython_abi.TUPLE_ITEMS), "ptr")
    table = code.load(code.advance(array, cpython_abi.Array.data.offset), "ptr")

    def now() -> Term:
        function = code.load_field(table, Header.CLOCK, "ptr")
        return clock.read(code, function, code.field(table, Header.NOW))

    to_python = code.load_field(table, Header.TO_PYTHON, "ptr")
    runs = code.load_field(table, Header.RUNS)
    code.store(code.field(table, Header.RUNS), runs + 1)
    is_timed = (runs & (runs + 1)) < 1
    call, start = Variable(code.field(table, len(Header))), Variable(code.integer(0))
    with code.loop(code.load_field(table, Header.CALLS), [call]):
        with code.only_if(is_timed, [start]):
            start.value = now()
        words, kernel = code.field(call.value, len(CallHeader)), code.load(call.value, "ptr")
        status = code.call(kernel, "i64", words, code.argument("arrays"))
        with code.only_if(status > 0):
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
        bodies = [check_inputs.source(), _driver()]
        self.input_check, self.driver = jit.load(bodies, host(), careful=True)
        self.method = _MethodDef(b"run", self.driver.address, _METH_O, None)
        py_object, pointer = ctypes.py_object, ctypes.c_void_p
        prototype = ctypes.PYFUNCTYPE(py_object, pointer, py_object, pointer)
        self.new_function = prototype(cpython_abi.c_function("PyCFunction_NewEx"))
        # A function reads its definition while it is being freed, which may be as Python exits.
        cpython_abi.keep_forever(self)


_runtime = cache(_Runtime)


def input_check_address() -> int:
    return _runtime().input_check.address


def header(calls: int) -> list[int]:
    return [cpython_abi.c_function("PyLong_FromLongLong"), clock.address(), 0, 0, calls]


def call(kernel_address: int, word_count: int) -> list[int]:
    return [kernel_address, NEVER_TIMED, word_count]


def times(table: NDArray[np.int64]) -> list[int]:
    """The least nanoseconds that each call has taken."""
    found, start = [], len(Header)
    for _ in range(table[Header.CALLS]):
        found.append(int(table[start + CallHeader.LEAST_NANOSECONDS]))
        start += len(CallHeader) + table[start + CallHeader.WORD_COUNT]
    return found


def as_function(table: NDArray[np.int64], kept_alive: object) -> Run:
    """Calling this costs a tenth of a call through ctypes. It holds the GIL while it runs."""
    method = ctypes.addressof(_runtime().method)
    function: Run = _runtime().new_function(method, (table, kept_alive), None)
    return function
