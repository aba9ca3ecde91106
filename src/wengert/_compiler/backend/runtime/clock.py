"""Python's performance counter, for native code. It needs no GIL."""

from __future__ import annotations

import sys

from wengert._compiler.backend.codegen.builder import Code, Term
from wengert._compiler.backend.runtime import cpython_abi

# The newer function writes the time through a pointer, and the older one returns it.
_WRITES = sys.version_info >= (3, 13)


def address() -> int:
    return cpython_abi.c_function("PyTime_PerfCounterRaw" if _WRITES else "_PyTime_GetPerfCounter")


def read(code: Code, function: Term, spare_word: Term) -> Term:
    """Nanoseconds."""
    if not _WRITES:
        return code.call(function, "i64")
    code.call(function, "i32", spare_word)
    return code.load(spare_word, "i64")
