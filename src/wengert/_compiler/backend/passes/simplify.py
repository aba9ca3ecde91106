"""Turns the recorded graph into nodes, one value at a time, leaving out what is dead."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes import (
    access_patterns,
    indexing,
    matmul,
    routines,
    scalar_blocks,
)
from wengert._compiler.backend.passes.algebra import Algebra, literal
from wengert._compiler.backend.passes.nodes import (
    BOOL,
    INT32,
    INT64,
    POINTWISE,
    Access,
    CallSite,
    Node,
    Program,
    dependencies_first,
)


def simplify(graph: ir.Graph, algebra: Algebra) -> Program:
    translator = _Translator(graph, algebra)
    accesses = translator.accesses
    roots = [*graph.fallible, *graph.checks, *graph.outputs, *graph.writes.values()]
    runs = scalar_blocks.find_runs(roots)

    def needs(item: Any) -> Sequence[Any]:
        return (runs[item],) if item in runs else item.inputs

    item: Any
    for item in dependencies_first(roots, needs):
        if isinstance(item, scalar_blocks.Run):
            accesses |= scalar_blocks.make_block(item, accesses, algebra)
        elif item not in runs:
            accesses[item] = translator.translate(item)
    checks = [translator.check(accesses[value], ir.Status.CHECK_FAILED) for value in graph.checks]
    return Program(
        translator.inputs,
        [accesses[value] for value in graph.outputs],
        {position: accesses[value] for position, value in graph.writes.items()},
        [node for node in checks + translator.fallible if node is not None],
    )


def memory_size(layout: ir.Layout) -> int:
    """How many elements lie from an input's first to its last."""
    if 0 in layout.shape:
        return 0
    return 1 + sum((n - 1) * s for n, s in zip(layout.shape, layout.strides, strict=True))


class _Translator:
    def __init__(self, graph: ir.Graph, algebra: Algebra) -> None:
        self.algebra = algebra
        self.accesses: dict[ir.Value, Access] = {}
        self.fallible: list[Node | None] = []
        self.last_call: Node | None = None
        self.inputs = [
            Node("input", (), memory_size(layout), layout.dtype, position)
            for position, layout in enumerate(graph.inputs)
        ]

    def check(self, condition: Access, status: ir.Status) -> Node | None:
        count = access_patterns.length(condition.pattern)
        if count == 0:
            return None
        throughout = self.algebra.reduce("amin", condition, (count,), (0,))
        if literal(throughout):
            return None
        return self.algebra.node("check", (throughout,), 1, BOOL, status).node

    def translate(self, value: ir.Value) -> Access:
        op, algebra = value.op, self.algebra
        operands = tuple([self.accesses[x] for x in value.inputs])
        if op == "call":
            return self._call(value, operands)
        if op in ("gather", "scatter"):
            return self._indexed(value, operands)
        if 0 in value.shape:
            return Node("empty", (), 0, value.dtype).read()
        if op in POINTWISE:
            return algebra.pointwise(op, operands, value.dtype)
        if op == "view":
            strides, offset = value.params
            pattern = access_patterns.merged(zip(value.shape, strides, strict=True))
            return algebra.view(operands[0], pattern, offset)
        if op == "constant":
            return algebra.constant(np.asarray(value.params[0]))
        if op == "input":
            return self.inputs[value.params[0]].read()  # type: ignore[no-any-return]
        if op == "update":
            (strides, offset), shape = value.params, value.inputs[1].shape
            pattern = access_patterns.merged(zip(shape, strides, strict=True))
            base, part = operands
            return base if 0 in shape else algebra.update(base, part, pattern, offset)
        if op == "concatenate":
            return self._concatenate(value, operands)
        if op in ir.SCANS or op in ir.SOLVES or op in ir.FACTORINGS:
            return self._routine(value, operands)
        if 0 in value.inputs[0].shape:
            return algebra.full(math.prod(value.shape), op == "prod", value.dtype)
        if op == "matmul":
            *batch, m, k = value.inputs[0].shape
            sizes = matmul.Sizes(math.prod(batch), m, k, value.shape[-1])
            return matmul.matmul(algebra, operands[0], operands[1], sizes)
        if op in ("argmax", "argmin"):
            return self._position_of_extreme(value, operands[0])
        if op in ir.REDUCTIONS:
            return algebra.reduce(op, operands[0], value.inputs[0].shape, tuple(value.params[0]))
        raise ValueError(f"the backend has no op {op!r}")

    def _call(self, value: ir.Value, operands: tuple[Access, ...]) -> Access:
        shapes = tuple(x.shape for x in value.inputs)
        arguments = tuple(
            access if 0 in shape else self.algebra.shaped(access, shape)
            for access, shape in zip(operands, shapes, strict=True)
        )
        call = CallSite(value.params[0], shapes, value.shape, self.last_call)
        self.last_call = Node("call", arguments, math.prod(value.shape), value.dtype, call)
        self.fallible.append(self.last_call)
        return self.last_call.read()

    def _routine(self, value: ir.Value, operands: tuple[Access, ...]) -> Access:
        result = routines.routine(self.algebra, value, operands)
        if value.op in ir.FACTORINGS:
            safe = routines.had_safe_pivots(self.algebra, result)
            self.fallible.append(self.check(safe, ir.Status.CHECK_FAILED))
        return result

    def _indexed(self, value: ir.Value, operands: tuple[Access, ...]) -> Access:
        algebra, x, shape = self.algebra, operands[0], value.inputs[0].shape
        indices = list(operands[1 if value.op == "gather" else 2 :])
        any_index = 0 not in value.inputs[-1].shape
        if any_index:
            for index, extent in zip(indices, shape, strict=False):
                valid = indexing.in_range(algebra, index, extent)
                self.fallible.append(self.check(valid, ir.Status.OP_FAILED))
        if any_index and 0 not in shape:
            if value.op == "gather":
                return indexing.gather(algebra, x, shape, indices)
            return indexing.scatter(algebra, x, shape, operands[1], indices, bool(value.params[0]))
        if value.op == "scatter":
            return x
        # There is nothing to read, so either the result is empty or the check fails.
        return algebra.full(math.prod(value.shape), 0, value.dtype)

    def _concatenate(self, value: ir.Value, parts: tuple[Access, ...]) -> Access:
        axis, strides = value.params[0], access_patterns.row_major(value.shape)
        # The detail gives each distinct concatenation memory of its own.
        detail = (parts, value.shape, axis)
        result = self.algebra.node("empty", (), math.prod(value.shape), value.dtype, detail)
        start = 0
        for part, source in zip(parts, value.inputs, strict=True):
            if source.shape[axis]:
                pattern = access_patterns.merged(zip(source.shape, strides, strict=True))
                result = self.algebra.update(result, part, pattern, start * strides[axis])
            start += source.shape[axis]
        return result

    def _position_of_extreme(self, value: ir.Value, x: Access) -> Access:
        """The least position that holds the extreme or NaN. With a NaN, the extreme is NaN."""
        algebra, shape, (axis,) = self.algebra, value.inputs[0].shape, value.params[0]
        along = [other == axis for other in range(len(shape))]
        extreme = algebra.reduce("amax" if value.op == "argmax" else "amin", x, shape, (axis,))
        extreme = algebra.view(extreme, access_patterns.packed(shape, [not a for a in along]), 0)
        found = algebra.pointwise("eq", (x, extreme), BOOL)
        if x.node.dtype.kind == "f":
            is_nan = algebra.pointwise("ne", (x, x), BOOL)
            found = algebra.pointwise("bitwise_or", (found, is_nan), BOOL)
        dtype = INT32 if shape[axis] < 2**31 else INT64  # more fit into a vector
        positions = algebra.constant(np.arange(shape[axis], dtype=dtype))
        positions = algebra.view(positions, access_patterns.packed(shape, along), 0)
        last = algebra.full(math.prod(shape), shape[axis] - 1, dtype)
        candidates = algebra.pointwise("where", (found, positions, last), dtype)
        first = algebra.reduce("amin", candidates, shape, (axis,))
        return algebra.pointwise("cast", (first,), INT64)
