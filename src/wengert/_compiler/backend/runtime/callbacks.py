"""What native code needs Python for in mid-run: NumPy steps, Ctrl-C, and memory that grows."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from enum import IntEnum
from functools import cache

import numpy as np

from wengert._compiler.backend.codegen.builder import Code, FunctionBody
from wengert._compiler.backend.codegen.kernel import Runtime
from wengert._compiler.backend.passes.buffers import Address, StackHeader
from wengert._compiler.backend.runtime import cpython_abi, jit
from wengert._compiler.backend.runtime.driver import RAISED, KernelCall
from wengert._compiler.backend.runtime.numpy_steps import BoundStep
from wengert._compiler.backend.target import host
from wengert._core.shapes import Array

# Giving up the GIL may cost a thread's whole turn, so a loop does not do it more often than this.
POLL_NANOSECONDS = 20_000_000

# The step's own words follow these.
_Call = IntEnum("_Call", "CALL AS_INTEGER RELEASE STEP", start=0)
_Poll = IntEnum("_Poll", "CLOCK RELEASE_GIL TAKE_GIL CHECK_SIGNALS NOW LAST", start=0)


def _call_python() -> FunctionBody:
    code = Code()
    result = code.call(code.word(_Call.CALL, "ptr"), "ptr", code.word(_Call.STEP, "ptr"))
    code.return_unless(result.convert("ptrtoint", "i64").compare("ne", 0), RAISED)
    status = code.call(code.word(_Call.AS_INTEGER, "ptr"), "i64", result)
    code.call_void(code.word(_Call.RELEASE, "ptr"), result)
    return code.finish(status)


def _poll() -> FunctionBody:
    """Now and then, it lets other threads and the handlers of signals run."""
    code = Code()
    state = code.argument("words")
    now = cpython_abi.read_clock(code, code.word(_Poll.CLOCK, "ptr"), code.field(state, _Poll.NOW))
    code.return_unless(now - code.word(_Poll.LAST) > POLL_NANOSECONDS, 0)
    thread = code.call(code.word(_Poll.RELEASE_GIL, "ptr"), "ptr")
    code.call_void(code.word(_Poll.TAKE_GIL, "ptr"), thread)
    now = cpython_abi.read_clock(code, code.word(_Poll.CLOCK, "ptr"), code.field(state, _Poll.NOW))
    code.store(code.field(state, _Poll.LAST), now)
    code.return_unless(code.call(code.word(_Poll.CHECK_SIGNALS, "ptr"), "i32") > -1, RAISED)
    return code.finish()


class _Callbacks:
    def __init__(self) -> None:
        self.call_python, self.poll = jit.load([_call_python(), _poll()], host(), careful=False)
        names = "PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"
        functions = [cpython_abi.clock_address(), *map(cpython_abi.c_function, names)]
        self.poll_state = np.array([*functions, 0, 0], np.int64)
        cpython_abi.keep_forever(self)


_callbacks = cache(_Callbacks)


def call_of(step: BoundStep, words: Sequence[int | Address]) -> KernelCall:
    names = "PyObject_CallNoArgs", "PyLong_AsLongLong", "Py_DecRef"
    return _callbacks().call_python, [*map(cpython_abi.c_function, names), step, *words]


def address_of(name: Runtime) -> int:
    if name is Runtime.REALLOC:
        return cpython_abi.c_function("PyMem_RawRealloc")
    return (
        _callbacks().poll.address if name is Runtime.POLL else _callbacks().poll_state.ctypes.data
    )


def free_stacks(headers: Array) -> None:
    free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(cpython_abi.c_function("PyMem_RawFree"))
    for header in headers.view(np.int64).reshape(-1, len(StackHeader)).tolist():
        free(header[StackHeader.DATA])
