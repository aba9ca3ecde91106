"""Where CPython and NumPy keep what native code reads or calls, and a check that they do."""

from __future__ import annotations

import ctypes
import sys
from functools import cache

import numpy as np

from wengert._compiler.backend.codegen.builder import WORD_BYTES, Code, Term

_POINTER = ctypes.sizeof(ctypes.c_void_p)
_HEADER = ("header", ctypes.c_char * object.__basicsize__)


class Array(ctypes.Structure):
    """The start of NumPy's `PyArrayObject_fields`."""

    _fields_ = (
        _HEADER,
        ("data", ctypes.c_void_p),
        ("nd", ctypes.c_int),
        ("dimensions", ctypes.POINTER(ctypes.c_ssize_t)),
        ("strides", ctypes.POINTER(ctypes.c_ssize_t)),
        ("base", ctypes.c_void_p),
        ("descr", ctypes.c_void_p),
        ("flags", ctypes.c_int),
    )


class Descr(ctypes.Structure):
    """The start of NumPy 2's `PyArray_Descr`."""

    _fields_ = (
        _HEADER,
        ("typeobj", ctypes.c_void_p),
        ("kind", ctypes.c_char),
        ("type", ctypes.c_char),
        ("byteorder", ctypes.c_char),
        ("former_flags", ctypes.c_char),
        ("type_num", ctypes.c_int),
        ("flags", ctypes.c_uint64),
        ("elsize", ctypes.c_ssize_t),
    )


TYPE = object.__basicsize__ - _POINTER  # the header ends with it
TUPLE_LENGTH = object.__basicsize__
TUPLE_ITEMS = tuple.__basicsize__
ALIGNED, WRITEABLE = 0x100, 0x400
SWAPPED = np.dtype("int16").newbyteorder().byteorder.encode()
# The newer clock function writes the time through a pointer, and the older one returns it.
_NEW_CLOCK = sys.version_info >= (3, 13)


@cache
def verify() -> None:
    """Raises where the structs differ, before any pointer read from them is followed."""
    sample = np.zeros((3, 10), np.dtype("int16").newbyteorder())[:, 1::2]
    sample.flags.writeable = False
    holder = (None, sample)
    array, descr = Array.from_address(id(sample)), Descr.from_address(id(sample.dtype))

    def word(owner: object, offset: int) -> int:
        return ctypes.c_size_t.from_address(id(owner) + offset).value

    if not (
        _POINTER == WORD_BYTES
        and word(sample, TYPE) == id(np.ndarray)
        and (word(holder, TUPLE_LENGTH), word(holder, TUPLE_ITEMS + _POINTER)) == (2, id(sample))
        and (array.data, array.nd, array.descr) == (sample.ctypes.data, 2, id(sample.dtype))
        and array.flags & (ALIGNED | WRITEABLE) == ALIGNED
        and Array.from_address(id(sample.base)).flags & WRITEABLE
        and (descr.kind, descr.byteorder, descr.elsize) == (b"i", SWAPPED, 2)
        and (array.dimensions[:2], array.strides[:2]) == ([3, 5], [20, 4])
    ):
        raise RuntimeError("native code cannot read the arrays of this build of Python and NumPy")


def keep_forever(owner: object) -> None:
    ctypes.pythonapi["Py_IncRef"](ctypes.py_object(owner))


@cache
def c_function(name: str, library: ctypes.CDLL = ctypes.pythonapi) -> int:
    """The address of a function, by default of Python's C API."""
    address = ctypes.cast(library[name], ctypes.c_void_p).value
    assert address is not None
    return address


def clock_address() -> int:
    """Of Python's performance counter, which needs no GIL."""
    return c_function("PyTime_PerfCounterRaw" if _NEW_CLOCK else "_PyTime_GetPerfCounter")


def read_clock(code: Code, function: Term, spare_word: Term) -> Term:
    """Nanoseconds."""
    if not _NEW_CLOCK:
        return code.call(function, "i64")
    code.call(function, "i32", spare_word)
    return code.load(spare_word, "i64")
