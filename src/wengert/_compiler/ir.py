"""The functional graph that a recording becomes, and that the backend turns into native code.

A value is an immutable array. Its elements are numbered in row-major order of its shape, whatever
layout the backend gives it. Operands never broadcast or promote: views and casts are explicit.

=============  ==========================  =====================  ================================
op             inputs                      params                 result
=============  ==========================  =====================  ================================
input                                      position               the memory of `Graph.inputs[i]`
constant                                   array                  that row-major array
view           x                           strides, offset        element `i` is element number
                                                                  `offset + i . strides` of x
update         x, part                     strides, offset        x, with that view set to `part`
ELEMENTWISE    same shape and dtype                               as NumPy's function
where          bool, a, b                                         a where true, else b
cast           x                                                  x in the result's dtype
REDUCTIONS     x                           axes (sorted)          x without those axes
matmul         (*batch, m, k), (*batch, k, n)                     (*batch, m, n)
concatenate    parts                       axis                   the parts joined along the axis
gather         x, *indices                                        `x[indices]`
scatter        x, part, *indices           accumulate             x, with `[indices]` set or added
SCANS          x                           axis                   running sums or products
cholesky       (*batch, n, n)              reads_upper            the lower factor
lu             (*batch, n, n)                                     (L and U).T above a row of pivots
substitute     a, b, of one batch          lower, unit            x, where a's triangle @ x = b
solve_by_lu    lu of a, b, of one batch    transposed             x, where a @ x = b or a.T @ x = b
call           arrays                      function               `function(*arrays)`, in Python
=============  ==========================  =====================  ================================

Indices are int64 values of one shape that address the leading axes of x. They may be negative, and
one that is out of range fails the run. Of repeated indices in a plain scatter, the last wins. The
view of an update never overlaps itself. A call returns an array of the value's dtype, neither
changes nor keeps an argument, and fails the run by raising. A result of another shape counts as a
failed check, and so does a pivot that is not safe. Calls are never merged.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]

# `maximum` and `minimum` propagate NaN, `round` goes to even, and `sign` of NaN is 0.
# The bitwise operations are the logical ones on bool, where `add` is "or" and `mul` is "and".
ANY_DTYPE = frozenset({"add", "mul", "maximum", "minimum", "eq", "ne", "lt", "le", "gt", "ge"})
NUMBERS_ONLY = frozenset({"sub", "neg", "abs", "sign"})
FLOATS_ONLY = frozenset(
    {"div", "pow", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "erf"}
    | {"floor", "ceil", "round", "trunc"}
)
INTEGERS_ONLY = frozenset({"bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"})
ELEMENTWISE = ANY_DTYPE | NUMBERS_ONLY | FLOATS_ONLY | INTEGERS_ONLY

# The result has x's dtype, but for `argmax` and `argmin`: those take one axis, give int64, and
# find the first NaN or else the first extreme. Only `sum` and `prod` meet empty axes.
REDUCTIONS = frozenset({"sum", "prod", "amax", "amin", "argmax", "argmin"})

# Each with the op that it repeats. Floats are carried in float64.
SCANS = {"cumsum": "add", "cumprod": "mul"}
FACTORINGS = frozenset({"cholesky", "lu"})
SOLVES = frozenset({"substitute", "solve_by_lu"})
# A pivot is safe above this share of its column of U, or of its element of a Cholesky's input.
# It has then kept half of its digits.
SAFE_PIVOT = {np.dtype("float32"): 2.0**-12, np.dtype("float64"): 2.0**-26}

NATIVE_DTYPES = frozenset(
    map(np.dtype, ("bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64"))
)


def is_native(op: str, dtype: np.dtype[Any]) -> bool:
    """Whether the backend computes this elementwise op, reduction or scan on operands of `dtype`.

    Values of other dtypes may still be moved about, and passed to calls.
    """
    if dtype not in NATIVE_DTYPES:
        return False
    if op in FLOATS_ONLY:
        return dtype.kind == "f"
    if op in INTEGERS_ONLY:
        return dtype.kind != "f"
    if op in NUMBERS_ONLY or op in SCANS:
        return dtype.kind != "b"
    return op in ANY_DTYPE or op in REDUCTIONS


_next_serial = itertools.count().__next__


class Value:
    """One array in the graph, and how it is computed. Compared by identity."""

    __slots__ = ("dtype", "inputs", "op", "params", "serial", "shape")

    def __init__(
        self,
        op: str,
        inputs: tuple[Value, ...],
        params: tuple[Any, ...],
        shape: Shape,
        dtype: np.dtype[Any],
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.params = params
        self.shape = shape
        self.dtype = dtype
        self.serial = _next_serial()  # values in this order come after their inputs


class Layout(NamedTuple):
    """What an array passed for an input must look like. Strides count elements, and are >= 0.

    The input's value is the memory from the array's first element to its last: it has the array's
    shape if that is row-major, and is flat otherwise.
    """

    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]


@dataclass
class Graph:
    """A whole step. Inputs are read as they were on entry; writes happen only if all goes well."""

    inputs: list[Layout] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # The final value of each input that is written, by position.
    writes: dict[int, Value] = field(default_factory=dict)
    # Bool values that must be true throughout.
    checks: list[Value] = field(default_factory=list)
    # Gathers, scatters, factorings and calls, which must succeed even where nothing uses them.
    fallible: list[Value] = field(default_factory=list)


class Status(IntEnum):
    """How a run ended. With any status but DONE, no input has been written."""

    DONE = 0
    OTHER_LAYOUT = 1  # an input is not an aligned array of its layout, or is written but read-only
    OVERLAP = 2  # an input that is written shares memory with another
    CHECK_FAILED = 3
    OP_FAILED = 4  # an index out of range, or a call that raised
