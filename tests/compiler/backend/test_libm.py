"""Native code calls the same C library as Python does."""

import ctypes
import ctypes.util
import re
import sys

import numpy as np
import pytest

from wengert._compiler import ir
from wengert._compiler.backend import listing
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime import libm
from wengert._compiler.backend.target import GENERIC

from compiler.backend.fuzzer import BINARY, INEXACT
from compiler.backend.reference import Builder, assert_same


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_single_numbers_get_the_bits_of_the_systems_library(dtype):
    name = "ucrtbase" if sys.platform == "win32" else ctypes.util.find_library("m")
    library, number = ctypes.CDLL(name), np.ctypeslib.as_ctypes_type(dtype)
    b, wanted = Builder(), []
    for value in np.geomspace(1e-3, 1e30, 40, dtype=dtype):
        x, y = b.input(np.array(value)), b.input(np.array(0.37, dtype))
        for op in sorted(INEXACT):
            operands = (x, y) if op in BINARY else (x,)
            b.graph.outputs.append(b.op(op, *operands))
            prototype = ctypes.CFUNCTYPE(number, *[number] * len(operands))
            function = prototype((op.replace("arc", "a") + "f" * (dtype == "f4"), library))
            wanted.append(function(*[b.known[each].item() for each in operands]))
    assert_same(np.array(b.run()[1]), np.array(wanted, dtype))


def test_every_function_that_kernels_call_is_listed():
    b = Builder()
    for x in [b.input(np.ones(size, dtype)) for size in (1, 8) for dtype in ("f4", "f8")]:
        ops = [op for op in sorted(ir.ELEMENTWISE) if ir.is_native(op, x.dtype)]
        b.graph.outputs += [b.op(op, x, x) if op in BINARY else b.op(op, x) for op in ops]
    assembly = listing.list_assembly(ExecutionPlan(b.graph, GENERIC))
    # How x86-64 and ARM name a function outside the code. macOS puts _ before it.
    called = re.findall(r"(?:movabsq\s+\$|callq?\s+|\bbl\s+|:abs_g3:)_?([a-z]\w+)", assembly)
    assert {"sinf", "pow"} <= set(called) <= set(libm.NAMES)
