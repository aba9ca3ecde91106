"""Gathers and scatters, as a bounds check and arithmetic on indices that is safe without it."""

from __future__ import annotations

import math

from wengert._compiler import ir
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.nodes import BOOL, INT64, Access


def in_range(algebra: Algebra, index: Access, extent: int) -> Access:
    count = access_patterns.length(index.pattern)
    low = algebra.pointwise("ge", (index, algebra.full(count, -extent, INT64)), BOOL)
    high = algebra.pointwise("lt", (index, algebra.full(count, extent, INT64)), BOOL)
    return algebra.pointwise("bitwise_and", (low, high), BOOL)


def gather(algebra: Algebra, x: Access, shape: ir.Shape, indices: list[Access]) -> Access:
    x = algebra.shaped(x, shape)
    strides = access_patterns.strides_of(x.pattern, shape)
    pattern, shifts = _addresses(algebra, shape, strides, indices)
    source = Access(x.node, pattern, x.offset)
    if not any(strides[: len(indices)]):
        return source
    operands = (source, *algebra.in_one_nest((shifts,), pattern))
    return algebra.node("gather", operands, access_patterns.length(pattern), x.node.dtype)


def scatter(
    algebra: Algebra, x: Access, shape: ir.Shape, part: Access, indices: list[Access], add: bool
) -> Access:
    pattern, shifts = _addresses(algebra, shape, access_patterns.row_major(shape), indices)
    operands = (x, *algebra.in_one_nest((part, shifts), pattern))
    return algebra.placed("scatter", operands, math.prod(shape), x.node.dtype, (pattern, 0), add)


def _addresses(
    algebra: Algebra, shape: ir.Shape, strides: ir.Shape, indices: list[Access]
) -> tuple[access_patterns.AccessPattern, Access]:
    """The pattern of the first slice, repeated for each index, and the shift of each step."""
    count = access_patterns.length(indices[0].pattern)

    def apply(op: str, *operands: Access | int) -> Access:
        accesses = (algebra.full(count, a, INT64) if isinstance(a, int) else a for a in operands)
        return algebra.pointwise(op, tuple(accesses), BOOL if op == "lt" else INT64)

    shifts = algebra.full(count, 0, INT64)
    for index, extent, stride in zip(indices, shape, strides, strict=False):
        wrapped = apply("where", apply("lt", index, 0), apply("add", index, extent), index)
        safe = apply("where", in_range(algebra, index, extent), wrapped, 0)
        shifts = apply("add", apply("mul", safe, stride), shifts)
    trailing = list(zip(shape, strides, strict=True))[len(indices) :]
    each_step = access_patterns.merged([(count, 1), (math.prod(shape[len(indices) :]), 0)])
    return access_patterns.merged([(count, 0), *trailing]), algebra.view(shifts, each_step, 0)
