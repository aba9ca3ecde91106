"""Turns the recorded graph into nodes, one value at a time, leaving out what is dead."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.passes import indexing, matmul, nodes, scalar_blocks
from wengert._compiler.backend.passes.access_patterns import (
    dense,
    length,
    merged,
    packed,
    strides_along,
)
from wengert._compiler.backend.passes.algebra import Algebra, literal
from wengert._compiler.backend.passes.nodes import Access, Node, Program
from wengert._compiler.backend.passes.ops import POINTWISE, REDUCTIONS, BackendOp
from wengert._compiler.ir import BOOL, INT32, INT64, Opcode
from wengert._core.shapes import extent, row_major_strides


def simplify(graph: ir.Graph, algebra: Algebra, is_body: bool = False) -> Program:
    translator = _Translator(graph, algebra)
    accesses = translator.accesses
    runs = scalar_blocks.find_runs(graph, values := graph.live_values())

    def needs(item: Any) -> Sequence[Any]:
        return (runs[item],) if item in runs else item.inputs

    # Fallible values come first in any case, as calls keep their order.
    keeps_order = any(value.op is Opcode.BARRIER for value in values)
    in_blocks = {value for run in set(runs.values()) for value in run.values}
    ordered = [value for value in values if value not in in_blocks] if keeps_order else []
    item: Any
    for item in nodes.dependencies_first(graph.fallible + ordered + graph.roots(), needs):
        if isinstance(item, scalar_blocks.Run):
            accesses |= scalar_blocks.make_block(item, accesses, algebra)
        elif item not in runs:
            accesses[item] = translator.translate(item)
    checks = [translator.check(accesses[value], ir.Status.CHECK_FAILED) for value in graph.checks]
    fallible = [node for node in checks + translator.fallible if node is not None]
    writes = {position: accesses[value] for position, value in graph.writes.items()}
    outputs = [accesses[x] for x in graph.outputs]
    gathers = [x for x in values if x.op is Opcode.GATHER] if is_body else []
    early = [accesses[x].node for x in gathers]
    return Program(translator.inputs, outputs, writes, fallible, early, is_body, keeps_order)


class _Translator:
    def __init__(self, graph: ir.Graph, algebra: Algebra) -> None:
        self.algebra = algebra
        self.accesses: dict[ir.Value, Access] = {}
        self.fallible: list[Node | None] = []
        self.last_call: Node | None = None
        self.concatenations: dict[Hashable, Access] = {}  # the memory of each distinct one
        self.inputs = [
            Node(Opcode.INPUT, (), extent(shape, strides), dtype, ir.Input(position))
            for position, (shape, strides, dtype) in enumerate(graph.inputs)
        ]

    def check(self, condition: Access, status: ir.Status) -> Node | None:
        count = length(condition.pattern)
        if count == 0:
            return None
        throughout = self.algebra.reduce(Opcode.AMIN, condition, (count,), (0,))
        if literal(throughout):
            return None
        return self.algebra.node(BackendOp.CHECK, (throughout,), 1, BOOL, status).node

    def translate(self, value: ir.Value) -> Access:
        op, params, algebra = value.op, value.params, self.algebra
        operands = tuple([self.accesses[x] for x in value.inputs])
        if type(params) is ir.Call:
            return self._call(value, params, operands)
        if type(params) is ir.Loop:
            return self._loop(value, params, operands)
        if type(params) is ir.Result:
            return operands[0].node.params_as(nodes.LoopSite).results[params.number].read()
        if op in ir.INDEXED:
            return self._indexed(value, operands)
        if 0 in value.shape:
            return Node(BackendOp.EMPTY, (), 0, value.dtype).read()
        if op is Opcode.BARRIER:
            size = math.prod(value.shape)
            return Node(BackendOp.COPY, operands, size, value.dtype, nodes.Barrier()).read()
        if op in POINTWISE:
            return algebra.pointwise(op, operands, value.dtype)
        if isinstance(params, ir.Strided):
            shape = value.shape if op is Opcode.VIEW else value.inputs[1].shape
            pattern = merged(zip(shape, params.strides, strict=True))
            if len(operands) == 1:
                return algebra.view(operands[0], pattern, params.offset)
            base, part = operands
            return base if 0 in shape else algebra.update(base, part, pattern, params.offset)
        if isinstance(params, np.ndarray):
            return algebra.constant(params)
        if isinstance(params, ir.Input):
            return self.inputs[params.position].read()
        if isinstance(params, ir.CustomCall):
            return self._custom_call(value, params, operands)
        if op is Opcode.CONCATENATE:
            return self._concatenate(value, operands)
        if 0 in value.inputs[0].shape:
            return algebra.full(math.prod(value.shape), 1 if op is Opcode.PROD else 0, value.dtype)
        if op is Opcode.MATMUL:
            *batch, m, k = value.inputs[0].shape
            sizes = nodes.Sizes(math.prod(batch), m, k, value.shape[-1])
            return matmul.matmul(algebra, operands[0], operands[1], sizes)
        if op in REDUCTIONS:
            axes = value.params_as(ir.Axes).axes
            return algebra.reduce(op, operands[0], value.inputs[0].shape, axes)
        assert op in (Opcode.ARGMAX, Opcode.ARGMIN), op
        return self._position_of_extreme(value, operands[0])

    def _call(self, value: ir.Value, call: ir.Call, operands: tuple[Access, ...]) -> Access:
        shapes = tuple(each.shape for each in (value, *value.inputs))
        operands = tuple(map(self.algebra.shaped, operands, shapes[1:]))
        site = nodes.CallSite(call, shapes, self.last_call)
        self.last_call = Node(Opcode.CALL, operands, math.prod(value.shape), value.dtype, site)
        self.fallible.append(self.last_call)
        return self.last_call.read()

    def _loop(self, value: ir.Value, loop: ir.Loop, operands: tuple[Access, ...]) -> Access:
        """The body finds each of its inputs in one piece of memory."""
        given = []
        for position, (x, (shape, _, dtype)) in enumerate(
            zip(operands, loop.body.inputs, strict=True)
        ):
            size = math.prod(shape)
            if position < loop.carries:
                x = Node(BackendOp.COPY, (x,), size, dtype).read()
            elif position >= loop.carries + loop.sequences:
                x = x if x.pattern == dense(size) else self.algebra.copy(x)
            elif loop.length is not None:
                strides = strides_along(x.pattern, (loop.length, size))
                x = x if strides and (strides[1] == 1 or size == 1) else self.algebra.copy(x)
            given.append(x)
        site = nodes.LoopSite(loop, [])
        node = Node(Opcode.LOOP, tuple(given), 1, np.dtype(np.uint8), site)
        for each in ir.results_of(value):
            size = 1 if ir.UNKNOWN in each.shape else math.prod(each.shape)
            site.results.append(Node(Opcode.RESULT, (node.read(),), size, each.dtype))
        self.fallible.append(node)  # Ctrl-C may end it too
        return node.read()

    def _custom_call(
        self, value: ir.Value, call: ir.CustomCall, operands: tuple[Access, ...]
    ) -> Access:
        (name, _, generator, axis), count = call, math.prod(value.shape)
        shapes = [each.shape for each in (value, *value.inputs)]
        stacks = tuple((math.prod(s[:axis]), s[axis], math.prod(s[axis + 1 :])) for s in shapes)
        operands = tuple(map(self.algebra.shaped, operands, stacks[1:]))
        if generator.is_tiled:
            operands = (operands[0], *map(self.algebra.copy, operands[1:]))
        site = nodes.CustomCallSite(name, generator, stacks)
        size = count + 1 if generator.can_fail else count
        node = self.algebra.node(Opcode.CUSTOM_CALL, operands, size, value.dtype, site).node
        if generator.can_fail:
            succeeded = self.algebra.pointwise(Opcode.CAST, (Access(node, (), count),), BOOL)
            self.fallible.append(self.check(succeeded, ir.Status.CHECK_FAILED))
        return Access(node, dense(count), 0)

    def _indexed(self, value: ir.Value, operands: tuple[Access, ...]) -> Access:
        algebra, x, shape, params = self.algebra, operands[0], value.inputs[0].shape, value.params
        indices = list(operands[1 if value.op is Opcode.GATHER else 2 :])
        any_index = 0 not in value.inputs[-1].shape
        if any_index:
            for index, size in zip(indices, shape, strict=False):
                valid = indexing.in_range(algebra, index, size)
                self.fallible.append(self.check(valid, ir.Status.OP_FAILED))
        is_empty = not any_index or 0 in shape
        if isinstance(params, ir.Scatter):
            part = operands[1]
            return x if is_empty else indexing.scatter(algebra, x, shape, part, indices, params)
        if is_empty:  # either the result is empty too, or the check fails
            return algebra.full(math.prod(value.shape), 0, value.dtype)
        return indexing.gather(algebra, x, shape, indices)

    def _concatenate(self, value: ir.Value, parts: tuple[Access, ...]) -> Access:
        (axis,), strides = value.params_as(ir.Axes).axes, row_major_strides(value.shape)
        memory = Node(BackendOp.EMPTY, (), math.prod(value.shape), value.dtype).read()
        result = self.concatenations.setdefault((parts, value.shape, axis), memory)
        start = 0
        for part, source in zip(parts, value.inputs, strict=True):
            if source.shape[axis]:
                pattern = merged(zip(source.shape, strides, strict=True))
                result = self.algebra.update(result, part, pattern, start * strides[axis])
            start += source.shape[axis]
        return result

    def _position_of_extreme(self, value: ir.Value, x: Access) -> Access:
        """The least position that holds the extreme or NaN. With a NaN, the extreme is NaN."""
        algebra, shape, (axis,) = self.algebra, value.inputs[0].shape, value.params_as(ir.Axes).axes
        along = [other == axis for other in range(len(shape))]
        op = Opcode.AMAX if value.op is Opcode.ARGMAX else Opcode.AMIN
        extreme = algebra.reduce(op, x, shape, (axis,))
        extreme = algebra.view(extreme, packed(shape, [not a for a in along]), 0)
        found = algebra.pointwise(Opcode.EQ, (x, extreme), BOOL)
        if x.node.dtype.kind == "f":
            is_nan = algebra.pointwise(Opcode.NE, (x, x), BOOL)
            found = algebra.pointwise(Opcode.BITWISE_OR, (found, is_nan), BOOL)
        dtype = INT32 if shape[axis] < 2**31 else INT64  # more fit into a vector
        positions = algebra.constant(np.arange(shape[axis], dtype=dtype))
        positions = algebra.view(positions, packed(shape, along), 0)
        last = algebra.full(math.prod(shape), shape[axis] - 1, dtype)
        candidates = algebra.pointwise(Opcode.WHERE, (found, positions, last), dtype)
        first = algebra.reduce(Opcode.AMIN, candidates, shape, (axis,))
        return algebra.pointwise(Opcode.CAST, (first,), INT64)
