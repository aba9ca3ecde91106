"""Where native code finds the C library's mathematical functions."""

from __future__ import annotations

import ctypes
import sys
from functools import cache

from llvmlite import binding as llvm

from wengert._compiler.backend.runtime import cpython_abi

# Kernels call some of these by name. LLVM calls others where a CPU lacks an instruction.
_FOR_DOUBLES = """
    acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor
    fma fmax fmin fmod frexp hypot ldexp lgamma log log10 log1p log2 nearbyint pow remainder rint
    round sin sinh sqrt tan tanh tgamma trunc
"""
NAMES = [name + suffix for name in _FOR_DOUBLES.split() for suffix in ("", "f")]


@cache
def register() -> None:
    """On Windows, LLVM would search all loaded libraries, and might find the legacy msvcrt.dll.

    Python and NumPy use the Universal C Runtime, whose results differ from that one's.
    """
    if sys.platform == "win32":
        runtime = ctypes.CDLL("ucrtbase")
        for name in NAMES:
            if hasattr(runtime, name):  # a few, such as ldexpf, exist only in its headers
                llvm.add_symbol(name, cpython_abi.c_function(name, runtime))
