"""Nodes whose steps depend on each other: running sums, and elimination on small matrices.

Each sees its operands and its result as stacks of matrices.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from wengert._compiler import ir
from wengert._compiler.backend.passes import access_patterns
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.nodes import BOOL, Access


class Routine(NamedTuple):
    op: str
    options: tuple[Any, ...]
    shapes: tuple[ir.Shape, ...]  # of the result, then of the operands


def routine(algebra: Algebra, value: ir.Value, operands: tuple[Access, ...]) -> Access:
    """A factoring's node has one more element, which is 1 if all its pivots were safe."""
    shapes, options = [each.shape for each in (value, *value.inputs)], value.params
    if value.op in ir.SCANS:
        (axis,), options = options, ()
        shapes = [(*s[:axis], s[axis], math.prod(s[axis + 1 :])) for s in shapes]
    stacks = tuple((math.prod(shape[:-2]), *shape[-2:]) for shape in shapes)
    operands = tuple(map(algebra.shaped, operands, stacks[1:]))
    count, detail = math.prod(value.shape), Routine(value.op, options, stacks)
    size = count + (value.op in ir.FACTORINGS)
    node = algebra.node("routine", operands, size, value.dtype, detail).node
    return Access(node, access_patterns.dense(count), 0)


def had_safe_pivots(algebra: Algebra, factoring: Access) -> Access:
    node = factoring.node
    return algebra.pointwise("cast", (Access(node, (), node.size - 1),), BOOL)
