"""Gathers and scatters, as a bounds check and arithmetic on indices that is safe without it."""

from __future__ import annotations

import math

from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.access_patterns import AccessPattern, length, merged
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.nodes import Access, Node
from wengert._compiler.ir import BOOL, INT64, Opcode, Scatter
from wengert._core.shapes import Shape, row_major_strides


def in_range(algebra: Algebra, index: Access, extent: int) -> Access:
    count = length(index.pattern)
    low = algebra.pointwise(Opcode.GE, (index, algebra.full(count, -extent, INT64)), BOOL)
    high = algebra.pointwise(Opcode.LT, (index, algebra.full(count, extent, INT64)), BOOL)
    return algebra.pointwise(Opcode.BITWISE_AND, (low, high), BOOL)


def gather(algebra: Algebra, x: Access, shape: Shape, indices: list[Access]) -> Access:
    x = algebra.shaped(x, shape)
    strides = access_patterns.strides_of(x.pattern, shape)
    pattern, shifts = _addresses(algebra, shape, strides, indices)
    source = Access(x.node, pattern, x.offset)
    if not any(strides[: len(indices)]):
        return source
    operands = (source, *algebra.in_one_nest((shifts,), pattern))
    return algebra.node(Opcode.GATHER, operands, length(pattern), x.node.dtype)


def scatter(
    algebra: Algebra, x: Access, shape: Shape, part: Access, indices: list[Access], params: Scatter
) -> Access:
    pattern, shifts = _addresses(algebra, shape, row_major_strides(shape), indices)
    operands = (x, *algebra.in_one_nest((part, shifts), pattern))
    node = Node(Opcode.SCATTER, operands, math.prod(shape), x.node.dtype, params)
    return algebra.placed(node, pattern, 0)


def _addresses(
    algebra: Algebra, shape: Shape, strides: Shape, indices: list[Access]
) -> tuple[AccessPattern, Access]:
    """The pattern of the first slice, repeated for each index, and the shift of each step."""
    count = length(indices[0].pattern)

    def apply(op: Opcode, *operands: Access | int) -> Access:
        accesses = (algebra.full(count, a, INT64) if isinstance(a, int) else a for a in operands)
        return algebra.pointwise(op, tuple(accesses), BOOL if op is Opcode.LT else INT64)

    shifts = algebra.full(count, 0, INT64)
    for index, extent, stride in zip(indices, shape, strides, strict=False):
        is_negative = apply(Opcode.LT, index, 0)
        wrapped = apply(Opcode.WHERE, is_negative, apply(Opcode.ADD, index, extent), index)
        safe = apply(Opcode.WHERE, in_range(algebra, index, extent), wrapped, 0)
        shifts = apply(Opcode.ADD, apply(Opcode.MUL, safe, stride), shifts)
    trailing = list(zip(shape, strides, strict=True))[len(indices) :]
    each_step = merged([(count, 1), (math.prod(shape[len(indices) :]), 0)])
    return merged([(count, 0), *trailing]), algebra.view(shifts, each_step, 0)
