"""Runs the stages that come before machine code."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen import inline_body
from wengert._compiler.backend.codegen.builder import WORD_BYTES
from wengert._compiler.backend.codegen.column_major import store_by_columns
from wengert._compiler.backend.codegen.custom_call import launch_custom_call
from wengert._compiler.backend.codegen.kernel import Kernel, Launch, Word
from wengert._compiler.backend.codegen.loop import CalledBody, Words, iterations, write_loop
from wengert._compiler.backend.codegen.loop_nest_plan import Describer, launch_nest
from wengert._compiler.backend.codegen.matmul_plan import Product, choose_kernels, launch_matmul
from wengert._compiler.backend.codegen.scalar_block import launch_scalar_block
from wengert._compiler.backend.codegen.scalars import launch_scalars
from wengert._compiler.backend.codegen.transpose import launch_transpose
from wengert._compiler.backend.passes.algebra import Algebra
from wengert._compiler.backend.passes.buffers import (
    ARENA,
    CONSTANTS,
    PARTIALS,
    SCALARS,
    STACKS,
    Address,
    Memory,
    new_row_region,
    whole_lines,
)
from wengert._compiler.backend.passes.fusion import Group, fuse
from wengert._compiler.backend.passes.layouts import choose_layouts, mark_transpositions
from wengert._compiler.backend.passes.nodes import CallSite, CustomCallSite, LoopSite, Node
from wengert._compiler.backend.passes.ops import BackendOp
from wengert._compiler.backend.passes.schedule import put_in_order
from wengert._compiler.backend.passes.simplify import simplify
from wengert._compiler.backend.runtime.numpy_steps import NumpyStep, numpy_step
from wengert._compiler.backend.target import Target
from wengert._compiler.ir import Opcode
from wengert._core.shapes import row_major_strides

_ON_SCALARS = "operations on single numbers"
_KEPT_BYTES = 16 << 10


class LoopStep(NamedTuple):
    """A loop whose kernel calls the steps of its body."""

    kernel: Kernel
    words: Sequence[Word]
    work: float
    body: list[Step]
    rows: list[int]  # the regions that stand for its row of each sequence, and then of each stack
    iterations: int


Step = Launch | NumpyStep | LoopStep


class ExecutionPlan:
    """Everything about a step but its machine code and its addresses."""

    def __init__(self, graph: ir.Graph, target: Target, is_body: bool = False) -> None:
        algebra = Algebra(target.vector_bytes)
        program = simplify(graph, algebra, is_body)
        ordered = put_in_order(program, choose_layouts(program, algebra))
        mark_transpositions(ordered.nodes)
        self.groups = fuse(ordered)
        self.target, self.input_count = target, len(graph.inputs)
        loops = {n: _LoopPlan(n, target) for n in ordered.nodes if n.op is Opcode.LOOP}
        memory = Memory(ordered, self.groups, self.input_count)

        alone = [node for each in self.groups if each.kind == "standalone" for node in each.nodes]
        products = choose_kernels([node for node in alone if node.op is Opcode.MATMUL], target)
        nests = {each: Describer(each, memory) for each in self.groups if each.kind == "nest"}
        store_by_columns(self.groups, list(nests.values()), memory, target.vector_bytes)
        self.steps: list[Step] = []
        self.descriptions: list[str] = []  # of the steps, for users
        for group in self.groups:
            if loop := loops.get(next(iter(group.nodes))):
                description, steps = loop.generate(memory)
            elif group in nests:
                ops = ", ".join({each.op: None for each in group.nodes})
                description = f"loop of {group.count}: {ops}"
                steps = launch_nest(nests[group], target.vector_bytes, is_body)
            else:
                description, steps = _generate(group, products, memory, target.vector_bytes)
            self.steps += steps
            self.descriptions += [description] * len(steps)

        outputs = [ir.Layout(x.shape, row_major_strides(x.shape), x.dtype) for x in graph.outputs]
        self.layouts = graph.inputs + outputs
        self.written = {*graph.writes, *range(self.input_count, len(self.layouts))}
        self.constants, self.region_bytes = bytes(memory.constants), memory.region_bytes()
        self.borrowed_bytes = 0

    def borrow_memory(self) -> None:
        """Move the temporaries into one more array, which each run is given after its outputs."""
        arena, position = self.region_bytes[ARENA], len(self.layouts)
        size = arena + self.region_bytes[PARTIALS]
        if size > _KEPT_BYTES:
            places = {ARENA: Address(position, 0), PARTIALS: Address(position, arena)}
            self.steps = [_relocated(step, places) for step in self.steps]
            self.layouts.append(ir.Layout((size,), (1,), np.dtype(np.uint8)))
            self.region_bytes |= {ARENA: 0, PARTIALS: 0}
            self.borrowed_bytes = size


class _LoopPlan:
    """Making it sets the size of the loop's node, which is the memory that the body works in."""

    def __init__(self, node: Node, target: Target) -> None:
        self._loop, loop = node, node.params_as(LoopSite).loop
        self._inline_work = inline_body.inline_work(loop)
        if self._inline_work is not None:
            node.size = inline_body.SCRATCH_BYTES
            return
        body = copy.copy(loop.body)  # it overwrites its carries, as a step does its parameters
        body.writes = dict(enumerate(body.outputs[: loop.carries]))
        body.outputs = body.outputs[loop.carries :]
        self._body = ExecutionPlan(body, target, is_body=True)
        self._rows = [new_row_region() for _ in range(loop.sequences + len(body.outputs))]
        node.size, self._offsets = whole_lines(1 + len(self._rows) * WORD_BYTES), {}
        for region in (ARENA, SCALARS, PARTIALS):
            self._offsets[region] = node.size
            node.size += whole_lines(self._body.region_bytes[region])

    def generate(self, memory: Memory) -> tuple[str, Sequence[Step]]:
        node, words = self._loop, Words()
        loop, results = node.params_as(LoopSite)
        name = (
            "cond"
            if loop.runs_once
            else "while_loop"
            if loop.length is None
            else f"scan of {loop.length}"
        )
        if self._inline_work is not None:
            inline = inline_body.InlineBody(node, memory, words)
            return f"{name}, inline", [write_loop(node, memory, words, inline, self._inline_work)]
        rows = [Address(region, 0) for region in self._rows]
        arrays = [*map(memory.address, results[: loop.carries]), *rows[: loop.sequences]]
        arrays += [*map(memory.start_of, node.operands[len(arrays) :]), *rows[loop.sequences :]]
        places = dict(enumerate(arrays))
        places |= {region: memory.address(node, offset) for region, offset in self._offsets.items()}
        places[CONSTANTS] = memory.add_constants(self._body.constants)
        places[STACKS] = memory.add_stack_headers(self._body.region_bytes[STACKS])
        steps = [_relocated(step, places) for step in self._body.steps]
        work = sum(step.work + 10 for step in steps)
        kernel, given, work, _ = write_loop(
            node, memory, words, CalledBody(node, memory, words), work
        )
        step = LoopStep(kernel, given, work, steps, self._rows, iterations(loop))
        return f"{name}, with {len(steps)} kernels", [step]


def _relocated(step: Step, places: dict[int, Address]) -> Step:
    """A step of a body, with addresses in the regions of the plan around it."""
    words: Any = [
        places[x.region].plus(x.offset) if isinstance(x, Address) and x.region in places else x
        for x in step.words
    ]
    if isinstance(step, LoopStep):
        step = step._replace(body=[_relocated(each, places) for each in step.body])
    return step._replace(words=words)


def _generate(
    group: Group, products: dict[Node, Product], memory: Memory, vector_bytes: int
) -> tuple[str, Sequence[Step]]:
    """The group's description, and its steps."""
    node = next(iter(group.nodes))
    if group.kind == "scalars":
        return _ON_SCALARS, [launch_scalars(group, memory)]
    if node.op is BackendOp.SCALAR_BLOCK:
        return _ON_SCALARS, launch_scalar_block(node, memory)
    if node.op is BackendOp.TRANSPOSE:
        return f"transpose of {node.size}", [launch_transpose(node, memory, vector_bytes)]
    if isinstance(node.params, CallSite):
        return f"NumPy: {node.params.call.name}", [numpy_step(node, memory)]
    if isinstance(node.params, CustomCallSite):
        shape = "x".join(map(str, node.params.shapes[-1]))
        return f"{node.params.name} of {shape}", [launch_custom_call(node, memory, vector_bytes)]
    batch, m, k, n = node.sizes
    product = f"matmul {m}x{k} @ {k}x{n}" + (f", batch of {batch}" if batch > 1 else "")
    if node.op is BackendOp.BLAS:
        return f"NumPy: {product}", [numpy_step(node, memory)]
    return product, launch_matmul(node, products[node], memory, vector_bytes)
